//! Bounds on the tiled kernel's bank conflicts that hold for every shape.
//!
//! Each proof goes through all the values that a shape can give to what decides the banks. Tables
//! have no swizzle, so where one starts changes no degree.

use super::banks::{LEAST_STRIDED_LANES, SWIZZLES};
use super::kernels::THREADS;
use super::tables::{RUN_BYTES, SHARE_BYTES, window_bytes, window_pitch};
use super::tile::{BANK_ROW_BYTES, modulus, reach};
use super::walk::{CHUNK_BYTES, LINE_BYTES};
use crate::error::Error;
use crate::layout::analysis::{Access, listed_conflicts};
use crate::layout::{Layout, Swizzle, SwizzledLayout};
use crate::{ensure, prove, tri};

// Listing the runs, and reading where the tile lies. One lane writes that.
prove!(in_turn(RUN_BYTES, 1));
prove!(in_turn(16, THREADS));
prove!(runs_are_read_without_conflicts());
// Along a fold, the lanes that fill windows each read two bytes of the next run.
prove!(at_most(2, 2, Entries { bytes: RUN_BYTES, ..Entries::IN_TURN }));
prove!(windows_fill_without_conflicts());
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

/// The entries of a table that groups of `lanes` take, from lane `start` of the first group on.
struct Entries {
    bytes: u32,
    lanes: u32,
    start: u32,
    /// Each group's entry is `stride` after the last one's, modulo `count`.
    stride: u32,
    count: u32,
}

impl Entries {
    const IN_TURN: Self =
        Self { bytes: SHARE_BYTES, lanes: 1, start: 0, stride: 1, count: u32::MAX };
}

/// Proves the degree of the first phase of an access of `bytes` bytes.
const fn at_most(degree: i64, bytes: u32, entries: Entries) -> Result<(), Error> {
    let (mut places, mut lane) = ([None; 32], 0);
    while lane < 32 && lane * bytes < BANK_ROW_BYTES {
        let entry = (entries.start + lane) / entries.lanes * entries.stride % entries.count;
        places[lane as usize] = Some((entry * entries.bytes) as i64);
        lane += 1;
    }
    let phase = places.split_at(lane as usize).0;
    let found = tri!(listed_conflicts(phase, bytes as i64, Swizzle::NONE)).degree;
    ensure!(
        found <= degree,
        Hardware,
        found,
        "-way bank conflict in groups of ",
        entries.lanes,
        " lanes"
    );
    Ok(())
}

/// The lanes that load one run read its entry. A phase sees groups of more than 16 as those of 16.
const fn runs_are_read_without_conflicts() -> Result<(), Error> {
    let mut lanes = 1;
    while lanes <= 16 {
        let mut start = 0;
        while start < lanes {
            tri!(at_most(
                1,
                RUN_BYTES,
                Entries { bytes: RUN_BYTES, lanes, start, ..Entries::IN_TURN }
            ));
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
                tri!(at_most(
                    degree,
                    SHARE_BYTES,
                    Entries { lanes, start, stride: 8, ..Entries::IN_TURN }
                ));
                start += 1;
            }
        } else {
            // The others take them in turn, and start again after the last.
            let mut count = 1;
            while count <= 16 {
                tri!(at_most(
                    degree,
                    SHARE_BYTES,
                    Entries { lanes, start, count, ..Entries::IN_TURN }
                ));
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
