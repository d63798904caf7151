//! One block of the tiled kernel, followed warp by warp on the host. It mirrors
//! kernels-cu/relayout/tile.cuh, and keeps its names.

use std::array::from_fn;

use super::instruction::{Instruction, LANES, SharedAccess, WARP};
use super::kernels::{SYSTEM_BYTES, THREADS};
use super::launch::{Launch, Params};
use super::params::TileParams;
use super::tables::{RUN_BYTES, SHARE_BYTES, window_bytes, window_count, window_team};
use super::walk::CHUNK_BYTES;

const WARPS: u32 = THREADS / WARP;
const MOST_UNITS: usize = CHUNK_BYTES as usize;

/// Is told what a block does. Offsets are those before a swizzle of global memory.
pub trait Observer {
    /// A warp uses shared memory. Writing and reading the tile's location are left out.
    fn instruction(&mut self, instruction: &Instruction);
    /// The chunk at this byte of the source goes to `place`.
    fn load(&mut self, _offset: i64, _place: u32) {}
    /// The units at `places`, or else padding, go side by side to this unit of the destination.
    fn store(&mut self, _offset: i64, _places: &[Option<u32>]) {}
}

/// A block of a tiled launch.
pub struct Block<'a> {
    p: &'a TileParams,
    /// The bytes of a unit of the source, and the units in a chunk.
    unit_bytes: u32,
    chunk: u32,
    /// The rest is the kernel's `Tile`.
    src: i64,
    dst: i64,
    position: u32,
    first: bool,
    last: bool,
    first_run: bool,
    last_run: bool,
}

/// Blocks of one launch and one kind give the same [`Instruction`]s.
///
/// Blocks differ only in their `Tile`, and this is all that reaches a place or a lane's condition
/// from it. `src` does so through `place_mask`. `dst` does so where a share is rounded to seams and
/// sectors, and `seam_mask` has no bit that `sector_mask` lacks. `position` does so through the low
/// bits of a fold's jumps. The flags are kept as they are.
///
/// At the end of a buffer, a plain store takes the cut chunk from a `cp.async`, at the same place.
/// Neither part of that instruction can have a higher degree than the whole.
#[derive(PartialEq, Eq, Hash)]
pub struct Kind {
    leads: [i64; 2],
    flags: [bool; 4],
    shifts: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Share {
    offset: i64,
    run_place: u32,
    position: i32,
    body: i32,
}

/// What one lane stores at once.
struct Piece {
    offset: i64,
    /// Each unit's place, unless it is padding.
    places: [Option<u32>; MOST_UNITS],
    flip: u32,
}

/// A block on its way.
struct Execution<'a, O> {
    block: &'a Block<'a>,
    p: &'a TileParams,
    observer: &'a mut O,
    shares: Vec<Share>,
    /// The place at each position that the windows hold.
    listed: Vec<u16>,
}

impl<'a> Block<'a> {
    /// Block `index` of `launch`, if that is tiled.
    pub fn locate(launch: &'a Launch, index: u32) -> Option<Self> {
        let Params::Tiled { params: ref p, variant, .. } = launch.params else { return None };
        let (unit_bytes, chunk) = match launch.casts {
            true => (p.cast.from_bytes, variant),
            false => (variant, CHUNK_BYTES / variant),
        };
        let (mut src, mut dst, mut position, mut rest) = (p.src_offset, p.dst_offset, 0, index);
        let (mut along_run, mut along_chain) = ((true, true), (true, true));
        for (d, axis) in (0..p.grid_rank).zip(p.grid.as_slice()) {
            let (outer, index) = axis.tiles.div_rem(rest);
            let last = index + 1 == axis.tiles.get();
            src += if last { axis.src_last } else { i64::from(index) * axis.src_step };
            dst += if last { axis.dst_last } else { i64::from(index) * axis.dst_step };
            if d == p.run_axis {
                // Only a fold uses this, and only a longer run wraps around.
                let start = index.wrapping_mul(p.dst_run_step as u32);
                position = start.wrapping_sub(if last { p.last_begin as u32 } else { 0 });
                along_run = (index == 0, last);
            }
            if d == p.chain_axis {
                along_chain = (index == 0, last);
            }
            rest = outer;
        }
        let ((first, last), (first_run, last_run)) = (along_run, along_chain);
        Some(Self { p, unit_bytes, chunk, src, dst, position, first, last, first_run, last_run })
    }

    /// All that sets its use of shared memory apart from another block's.
    pub fn kind(&self) -> Kind {
        let p = self.p;
        let shifted = if p.fold.most_shift() > 0 { p.row.value } else { 0 };
        Kind {
            leads: [self.src & i64::from(p.place_mask), self.dst & i64::from(p.sector_mask)],
            flags: [self.first, self.last, self.first_run, self.last_run],
            shifts: (0..shifted).map(|index| self.jump(index) as u8 & 15).collect(),
        }
    }

    /// Tells `observer` all that the block does.
    pub fn move_tile(&self, observer: &mut impl Observer) {
        let p = self.p;
        let shares = (0..p.dst_runs.count.value).map(|run| self.share(run)).collect();
        let mut execution = Execution { block: self, p, observer, shares, listed: Vec::new() };
        execution.list(SharedAccess::WriteRun, p.run_table, RUN_BYTES, p.src_runs.count.value);
        execution.load_tile();
        execution.list(
            SharedAccess::WriteShare,
            p.share_table,
            SHARE_BYTES,
            p.dst_runs.count.value,
        );
        if !p.evenly_spaced {
            execution.fill();
        }
        execution.store_bodies();
        for (heads, at_end) in
            [(true, self.first && self.first_run), (false, self.last && self.last_run)]
        {
            if p.ragged_seams || p.ragged_ends && at_end {
                execution.store_ends(heads);
            }
        }
    }

    /// A run's offset and place, given the tile's offset on its side.
    fn unpack(&self, tile: i64, run: i64) -> (i64, u32) {
        let run = run + i64::from(SYSTEM_BYTES) + (self.src & i64::from(self.p.place_mask));
        (tile + (run >> 16), u32::from(run as u16))
    }

    fn jump(&self, run: u32) -> i64 {
        self.p.fold.at(self.position.wrapping_add(self.p.row.div_rem(run).1))
    }

    fn listed_run(&self, index: u32) -> i64 {
        let jump = self.jump(index);
        self.p.src_runs.at(index) + (jump << 16) + (jump & 15)
    }

    /// The part of each run that is this tile's, before it is rounded to sectors.
    fn part(&self) -> (i32, i32) {
        let p = self.p;
        if self.last { (p.last_begin, p.dst_run_length) } else { (0, p.dst_run_step) }
    }

    fn share(&self, run: u32) -> Share {
        let p = self.p;
        let (start, run_place) = self.unpack(self.dst, p.dst_runs.at(run));
        let round_up = |at: i32, mask: i32| at + (-(start + i64::from(at)) as i32 & mask);
        let seam = |position, exact| round_up(position, if exact { 0 } else { p.seam_mask });
        let ((begin, end), link) = (self.part(), p.chain.div_rem(run).1);
        let begin = seam(begin, self.first && self.first_run && link == 0);
        let end = seam(end, self.last && self.last_run && link == p.chain.value - 1);
        let position = round_up(begin, p.sector_mask).min(end);
        Share { offset: start, run_place, position, body: (end - position) & !p.sector_mask }
    }
}

/// A value for each lane of a warp that is not idle, from the thread's number.
fn each_lane<T>(warp: u32, mut value: impl FnMut(u32) -> Option<T>) -> [Option<T>; LANES] {
    from_fn(|lane| value(warp * WARP + lane as u32))
}

/// Each warp, at each of the turns in which the block takes `count` things `at_once`.
fn turns(count: u32, at_once: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..count).step_by(at_once as usize).flat_map(|done| (0..WARPS).map(move |warp| (done, warp)))
}

fn entry(table: u32, bytes: u32, index: u32) -> u32 {
    SYSTEM_BYTES + table + bytes * index
}

impl<O: Observer> Execution<'_, O> {
    fn issue<T>(
        &mut self,
        (access, warp, bytes): (SharedAccess, u32, u32),
        lanes: &[Option<T>; LANES],
        place: impl Fn(&T) -> Option<u32>,
    ) {
        let places = from_fn(|lane| lanes[lane].as_ref().and_then(&place).map(i64::from));
        if places.iter().any(Option::is_some) {
            self.observer.instruction(&Instruction { access, warp, bytes, places });
        }
    }

    fn spread(&self, place: u32) -> u32 {
        place ^ (place >> self.p.bank_shift & self.p.bank_mask)
    }

    fn list(&mut self, access: SharedAccess, table: u32, bytes: u32, count: u32) {
        for (done, warp) in turns(count, THREADS) {
            let lanes = each_lane(warp, |thread| Some(done + thread).filter(|&at| at < count));
            self.issue((access, warp, bytes), &lanes, |&index| Some(entry(table, bytes, index)));
        }
    }

    /// The offset and the place of the chunk that lies `along` a run, if the run reaches it.
    fn load_chunk(&self, (start, place): (i64, u32), along: u32) -> Option<(i64, u32)> {
        let (p, offset) = (self.p, (start & !15) + i64::from(along));
        let reaches = (place & 15) as i32 > along as i32 - p.src_run_bytes;
        let least = if p.fold.rank > 0 { start } else { self.block.src };
        debug_assert!(!reaches || offset + i64::from(CHUNK_BYTES) <= least + p.src_reach);
        reaches.then(|| (offset, self.spread((place & !15) + along)))
    }

    fn load_tile(&mut self) {
        let (block, p, team) = (self.block, self.p, self.p.loaders);
        let runs = (0..p.src_runs.count.value).map(|at| block.listed_run(at));
        let runs = Vec::from_iter(runs.map(|run| block.unpack(block.src, run)));
        for chunks_done in (0..p.src_chunks).step_by(team.lanes.value as usize) {
            for (done, warp) in turns(p.src_runs.count.value, team.at_once) {
                let lanes = each_lane(warp, |thread| {
                    let (first, lane) = team.lanes.div_rem(thread);
                    let (index, chunk) = (done + first, chunks_done + lane);
                    let active = first < team.at_once && chunk < p.src_chunks;
                    let run = runs.get(index as usize).filter(|_| active)?;
                    Some((index, self.load_chunk(*run, CHUNK_BYTES * chunk)))
                });
                self.issue((SharedAccess::ReadRun, warp, RUN_BYTES), &lanes, |&(index, _)| {
                    Some(entry(p.run_table, RUN_BYTES, index))
                });
                let write = (SharedAccess::WriteTile, warp, CHUNK_BYTES);
                self.issue(write, &lanes, |(_, load)| load.map(|(_, place)| place));
                for (offset, place) in lanes.iter().filter_map(|lane| lane.as_ref()?.1) {
                    self.observer.load(offset, place);
                }
            }
        }
    }

    /// Where the window of a position lies.
    fn window(&self) -> impl Fn(u32) -> u32 + Copy + use<O> {
        let (chunk, table, pitch) = (self.block.chunk, self.p.window_table, self.p.window_pitch);
        move |at| entry(table, window_bytes(chunk), at % chunk * pitch + at / chunk)
    }

    fn fill(&mut self) {
        let (block, p, window) = (self.block, self.p, self.window());
        let (bytes, count) = (window_bytes(block.chunk), window_count(block.chunk, p.period.value));
        let (width, run) = (bytes / 2, |position: u32| position.min(p.row.value - 1));
        let filled = if width == 1 { WARP } else { WARP - width };
        for (turn, first) in (0..).zip((0..count).step_by(filled as usize)) {
            let (warp, lanes) = (WARPS - 1 - turn % WARPS, each_lane(0, |lane| Some(first + lane)));
            if p.fold.rank > 0 {
                self.issue((SharedAccess::ReadFoldedRun, warp, 2), &lanes, |&position| {
                    Some(entry(p.run_table, RUN_BYTES, run(position)))
                });
            }
            self.issue((SharedAccess::WriteWindow, warp, bytes), &lanes, |&position| {
                (position < count.min(first + filled)).then(|| window(position))
            });
        }
        let place = |at| if p.fold.rank > 0 { block.listed_run(run(at)) } else { p.places.at(at) };
        self.listed = (0..count + width - 1).map(|position| place(position) as u16).collect();
    }

    /// A position's phase in the table of windows, and what its period adds to the listed place.
    /// The period is that of the position `lag` earlier.
    fn find(&self, position: u32, lag: u32) -> (u32, u32) {
        let lag = if self.p.evenly_spaced { 0 } else { lag };
        let (periods, phase) = self.p.period.div_rem(position - lag);
        (phase + lag, periods.wrapping_mul(self.p.period_step))
    }

    /// The `count` units from `position` of a share's run on. `find` is as [`Self::find`], for each.
    fn piece(
        &self,
        (share, position, count): (&Share, u32, u32),
        flip: u32,
        find: impl Fn(u32) -> (u32, u32),
    ) -> Piece {
        let (p, mut places) = (self.p, [None; MOST_UNITS]);
        let first_column = (p.row.div_rem(position).1 + p.row.value - p.first_read) % p.row.value;
        for (unit, place) in (0..count).zip(&mut places) {
            let (column, (phase, shift)) = (first_column + unit, find(unit));
            let later = column.checked_sub(p.row.value);
            let read = column < p.count_read || later.is_some_and(|at| p.read_bits >> at & 1 == 1);
            let listed = match p.evenly_spaced {
                true => phase.wrapping_mul(p.period_step),
                false => self.listed[phase as usize].into(),
            };
            let unswizzled = share.run_place.wrapping_add(shift).wrapping_add(listed);
            debug_assert!(unswizzled <= 0xFFFF || !p.evenly_spaced, "two places share a word");
            *place = read.then(|| self.spread(unswizzled & 0xFFFF));
        }
        Piece { offset: share.offset + i64::from(position), places, flip }
    }

    /// The kernel's `Mover::move`.
    fn store(&mut self, warp: u32, pieces: &[Option<Piece>; LANES], count: u32) {
        let gather = (SharedAccess::ReadTile, warp, self.block.unit_bytes);
        for unit in 0..count {
            self.issue(gather, pieces, |piece| piece.places[(unit ^ piece.flip) as usize]);
        }
        for piece in pieces.iter().flatten() {
            self.observer.store(piece.offset, &piece.places[..count as usize]);
        }
    }

    fn read_shares(&mut self, warp: u32, runs: &[Option<u32>; LANES]) {
        let place = |&run: &u32| Some(entry(self.p.share_table, SHARE_BYTES, run));
        self.issue((SharedAccess::ReadShare, warp, SHARE_BYTES), runs, place);
    }

    fn store_bodies(&mut self) {
        let (p, team, chunk, window) = (self.p, self.p.storers, self.block.chunk, self.window());
        let bytes = window_bytes(chunk);
        for (done, warp) in turns(p.groups.value, team.at_once) {
            let groups = each_lane(warp, |thread| {
                let (first, lane) = team.lanes.div_rem(thread);
                let start = p.groups.div_rem(first * p.group_stride).1;
                let group = (start + done / team.at_once * p.group_step) % p.groups.value;
                let active = first < team.at_once && done + first < p.groups.value;
                active.then(|| (p.dst_runs.count.div_rem(group), lane, thread & p.flip))
            });
            self.read_shares(warp, &groups.map(|group| group.map(|((_, run), ..)| run)));
            let chunks = groups.map(|group| {
                let ((lap, run), lane, flip) = group?;
                let (share, along) =
                    (self.shares[run as usize], (lap * team.lanes.value + lane) * chunk);
                let (position, lag) =
                    (share.position as u32 + along, lane % window_team(chunk) * chunk);
                ((along as i32) < share.body)
                    .then(|| (share, position, self.find(position, lag), flip))
            });
            for unit in (0..chunk).step_by(bytes as usize / 2).filter(|_| !p.evenly_spaced) {
                let place = |&(.., (phase, _), flip): &(Share, u32, (u32, u32), u32)| {
                    Some(window(phase + (unit ^ flip)))
                };
                self.issue((SharedAccess::ReadWindow, warp, bytes), &chunks, place);
            }
            let pieces = chunks.map(|found| {
                let (share, position, (phase, shift), flip) = found?;
                Some(self.piece((&share, position, chunk), flip, |unit| (phase + unit, shift)))
            });
            self.store(warp, &pieces, chunk);
        }
    }

    fn store_ends(&mut self, heads: bool) {
        let (p, window, (begin, end)) = (self.p, self.window(), self.block.part());
        let (sector, count, chain) = (p.sector_mask + 1, p.end_units, p.chain.value);
        let (lanes, runs) = (sector as u32 / count, p.dst_runs.count.value);
        let start = if heads { begin } else { end - sector };
        let position = |thread: u32| u32::try_from(start + (thread % lanes * count) as i32).ok();
        for (done, warp) in turns(runs, THREADS / lanes * chain) {
            for unit in (0..count).filter(|_| done == 0 && !p.evenly_spaced) {
                let phases =
                    each_lane(warp, |thread| Some(self.find(position(thread)? + unit, 0).0));
                self.issue((SharedAccess::ReadWindow, warp, 2), &phases, |&at| Some(window(at)));
            }
            let run = |thread: u32| {
                let run = done + thread / lanes * chain + if heads { 0 } else { chain - 1 };
                position(thread).and((run < runs).then_some(run))
            };
            self.read_shares(warp, &each_lane(warp, run));
            let pieces = each_lane(warp, |thread| {
                let (share, position) = (&self.shares[run(thread)? as usize], position(thread)?);
                let along = position as i32 - share.position;
                let outside = if heads { along < 0 } else { along >= share.body };
                let find = |unit| self.find(position + unit, 0);
                outside.then(|| self.piece((share, position, count), 0, find))
            });
            self.store(warp, &pieces, count);
        }
    }
}
