//! Bounds on the tiled kernel's bank conflicts that hold for every shape.
//!
//! Each proof goes through all the values that a shape can give to what decides the banks. Tables
//! have no swizzle, so where one starts changes no degree. The gathers are the permutation itself,
//! and are counted for one plan at a time, in conflicts.rs.

use super::banks::{LEAST_STRIDED_LANES, MOST_LANES, SWIZZLES};
use super::instruction::SharedAccess::{self, ReadFoldedRun, ReadRun, ReadShare};
use super::instruction::{Instruction, LANES, WARP};
use super::kernels::THREADS;
use super::tables::{RUN_BYTES, SHARE_BYTES, window_bytes, window_pitch, window_team};
use super::tile::{BANK_ROW_BYTES, modulus, reach};
use super::walk::{CHUNK_BYTES, LINE_BYTES, SECTOR_BYTES};
use crate::error::Error;
use crate::layout::analysis::Access;
use crate::layout::{Layout, SwizzledLayout};
use crate::{ensure, prove, tri};

// Listing the runs, and reading where the tile lies. One lane writes that.
prove!(in_turn(RUN_BYTES, 1));
prove!(in_turn(16, THREADS));
prove!(runs_are_read_without_conflicts());
// Along a fold, the lanes that fill windows each read two bytes of the next run.
prove!(Entries::of(ReadFoldedRun).read().keeps_to(2));
prove!(windows_fill_without_conflicts());
prove!(chunks_find_their_windows(16, 4));
prove!(chunks_find_their_windows(8, 4));
prove!(chunks_find_their_windows(4, 6));
prove!(chunks_find_their_windows(2, 8));
prove!(chunks_find_their_windows(1, 8));
prove!(ends_find_their_windows(6));
prove!(shares_are_conflict_free());
prove!(chunks_find_their_shares(3));
prove!(tile_is_written(4));

/// Each group of `lanes` threads takes the next entry of a table.
const fn in_turn(entry_bytes: u32, lanes: u32) -> Result<(), Error> {
    conflict_free(entry_bytes, (lanes, 0), (THREADS / lanes, 1))
}

const fn conflict_free(bytes: u32, fast: (u32, u32), slow: (u32, u32)) -> Result<(), Error> {
    let fast = tri!(Layout::leaf(fast.0 as i64, fast.1 as i64));
    let threads = tri!(Layout::tuple(&[fast, tri!(Layout::leaf(slow.0 as i64, slow.1 as i64))]));
    Access::starts(&tri!(Layout::tuple(&[threads])).unswizzled(), bytes as i64, 1).conflict_free()
}

/// The lanes that store the ends of one run read its share: one lane, or up to a warp.
const fn shares_are_conflict_free() -> Result<(), Error> {
    let mut lanes = 1;
    while lanes <= 32 {
        tri!(in_turn(SHARE_BYTES, lanes));
        lanes *= 2;
    }
    Ok(())
}

/// Each lane fills the window of the next position. Only a pitch's remainder by the banks matters.
const fn windows_fill_without_conflicts() -> Result<(), Error> {
    let mut chunk = 1;
    while chunk <= 16 {
        let (bytes, mut length) = (window_bytes(chunk), 1);
        while length * bytes <= 128 {
            let pitch = window_pitch(chunk, length);
            tri!(conflict_free(bytes, (chunk, pitch), (32 / chunk, 1)));
            length = pitch + 1;
        }
        chunk *= 2;
    }
    Ok(())
}

/// A team's windows are adjacent, so the degree is at most the teams that a phase reaches. Groups
/// of lanes store whole sectors, so their size is even.
const fn chunks_find_their_windows(chunk: u32, degree: u32) -> Result<(), Error> {
    let (bytes, team, mut lanes) = (window_bytes(chunk), window_team(chunk), 2);
    let phase = phase_lanes(bytes);
    tri!(conflict_free(bytes, (team, 1), (WARP / team, 0)));
    // Groups this small take whole runs, whose heads are less than two chunks long. So they read the
    // first few windows of each row of the table, and the degree is also at most the rows.
    while lanes < LEAST_STRIDED_LANES && chunk <= degree && (lanes + 2) * bytes <= BANK_ROW_BYTES {
        lanes += 2;
    }
    while lanes <= MOST_LANES {
        let (in_group, mut first) = (lanes.div_ceil(team), 0);
        while first < THREADS {
            let last = first + phase - 1;
            let teams = (last / lanes - first / lanes) * in_group + last % lanes / team + 1
                - first % lanes / team;
            ensure!(teams <= degree, Hardware, "a phase reads the windows of ", teams, " teams");
            first += phase;
        }
        lanes += 2;
    }
    Ok(())
}

/// At the ends of runs, a warp reads windows of one sector's positions: some up to the period's end,
/// and the rest from its start. Those that one phase fills have no conflict with each other.
const fn ends_find_their_windows(degree: u32) -> Result<(), Error> {
    let (filled, mut before) = (phase_lanes(window_bytes(CHUNK_BYTES)), 1);
    while before <= SECTOR_BYTES {
        let fills = (before - 1).div_ceil(filled) + 1 + (SECTOR_BYTES - before).div_ceil(filled);
        ensure!(fills <= degree, Hardware, "a sector has the windows of ", fills, " phases");
        before += 1;
    }
    Ok(())
}

const fn phase_lanes(bytes: u32) -> u32 {
    if bytes < 4 { WARP } else { BANK_ROW_BYTES / bytes }
}

/// The entries of a table that groups of `lanes` take, from lane `start` of the first group on.
struct Entries {
    access: SharedAccess,
    lanes: u32,
    start: u32,
    /// Each group's entry is `stride` after the last one's, modulo `count`.
    stride: u32,
    count: u32,
}

impl Entries {
    /// Each lane takes the next.
    const fn of(access: SharedAccess) -> Self {
        Self { access, lanes: 1, start: 0, stride: 1, count: u32::MAX }
    }

    /// The first phase of their reads.
    const fn read(self) -> Instruction {
        let (pitch, bytes) = match self.access {
            ReadShare => (SHARE_BYTES, SHARE_BYTES),
            ReadFoldedRun => (RUN_BYTES, 2),
            _ => (RUN_BYTES, RUN_BYTES),
        };
        let (mut places, mut lane) = ([None; LANES], 0);
        while lane < phase_lanes(bytes) {
            let entry = (self.start + lane) / self.lanes * self.stride % self.count;
            places[lane as usize] = Some((entry * pitch) as i64);
            lane += 1;
        }
        Instruction { access: self.access, warp: 0, bytes, places }
    }
}

/// The lanes that load one run read its entry. A phase sees groups of more than 16 as those of 16.
const fn runs_are_read_without_conflicts() -> Result<(), Error> {
    let mut lanes = 1;
    while lanes <= 16 {
        let mut start = 0;
        while start < lanes {
            tri!(Entries { lanes, start, ..Entries::of(ReadRun) }.read().keeps_to(1));
            start += 1;
        }
        lanes += 1;
    }
    Ok(())
}

/// The lanes that store a group of chunks read the share of its run. A phase sees groups of more
/// than 8 as those of 8, and the banks repeat after 8 shares.
const fn chunks_find_their_shares(degree: i64) -> Result<(), Error> {
    let mut lanes = 1;
    while lanes <= 8 {
        let mut start = 0;
        if lanes >= LEAST_STRIDED_LANES {
            // These take any runs: at worst, those whose shares have the same banks.
            while start < lanes {
                tri!(
                    Entries { lanes, start, stride: 8, ..Entries::of(ReadShare) }
                        .read()
                        .keeps_to(degree)
                );
                start += 1;
            }
        } else {
            // The others take them in turn, and start again after the last.
            let mut count = 1;
            while count <= 16 {
                tri!(
                    Entries { lanes, start, count, ..Entries::of(ReadShare) }
                        .read()
                        .keeps_to(degree)
                );
                start = (start + 1) % (count * lanes);
                count += (start == 0) as u32;
            }
        }
        lanes += 1;
    }
    Ok(())
}

/// No two chunks of one row of banks conflict, under any swizzle. So the degree is at most the rows
/// that a phase reaches, and its eight lanes write neighbouring chunks of neighbouring runs.
const fn tile_is_written(degree: u32) -> Result<(), Error> {
    let (chunks_in_row, mut swizzle) = (BANK_ROW_BYTES / CHUNK_BYTES, 0);
    while swizzle < SWIZZLES.len() {
        let lanes = tri!(Layout::leaf(chunks_in_row as i64, CHUNK_BYTES as i64));
        let rows = tri!(Layout::leaf(65536 / BANK_ROW_BYTES as i64, BANK_ROW_BYTES as i64));
        let rows =
            tri!(SwizzledLayout::new(SWIZZLES[swizzle], 0, &tri!(Layout::tuple(&[lanes, rows]))));
        tri!(Access::starts(&rows, 1, CHUNK_BYTES as i64).conflict_free());
        swizzle += 1;
    }
    // A chunk more in a run of eight or more changes nothing. A fold moves a run by up to `shift`.
    let (mut case, shift) = (0, CHUNK_BYTES - 1);
    while case < (LINE_BYTES + CHUNK_BYTES) * 5 {
        let (run_bytes, alignment) = (case / 5 + 1, 1 << (case % 5));
        let reach = reach(run_bytes, alignment);
        let (chunks, pitch) =
            (reach.div_ceil(CHUNK_BYTES), reach + shift + modulus(run_bytes, false) - 1);
        let gaps = (chunks_in_row - 1).div_ceil(chunks) * (pitch - chunks * CHUNK_BYTES) + shift;
        let rows = 1 + (chunks_in_row - 1 + gaps.div_ceil(CHUNK_BYTES)).div_ceil(chunks_in_row);
        ensure!(
            rows <= degree,
            Hardware,
            "a phase writes runs of ",
            run_bytes,
            " bytes to ",
            rows,
            " rows of banks"
        );
        case += 1;
    }
    Ok(())
}
