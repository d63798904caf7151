//! One block of the tiled kernel, followed thread by thread on the host.

use tilewright::kernels::specs::relayout::{Launch, Params, THREADS, TileParams};

use super::model::{aligned, resize, swizzled};

/// Where a block's own shared memory starts.
const FIRST_PLACE: u32 = 1024;

/// What an instruction does in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    WriteRun,
    ReadRun,
    ReadFoldedRun,
    WriteTile,
    WriteShare,
    ReadShare,
    WriteWindow,
    ReadWindow,
    ReadTile,
}

/// One thread's part in an instruction. Those of a warp with the same `what` and `step` are one.
#[derive(Clone, Copy)]
pub struct Touch {
    pub what: Use,
    pub step: [u32; 3],
    pub thread: u32,
    pub place: u32,
    pub bytes: u32,
}

/// All that is outside the block.
pub trait World {
    fn read(&self, address: usize) -> u8;
    fn write(&mut self, address: usize, bytes: &[u8]);
    fn touch(&mut self, _: Touch) {}
}

#[derive(Clone, Copy)]
struct Share {
    offset: i64,
    run_place: u32,
    position: i32,
    body: i32,
}

/// A thread at one turn of a loop that stores.
#[derive(Clone, Copy)]
struct Lane {
    thread: u32,
    turn: [u32; 2],
    flip: u32,
}

impl Lane {
    /// When it gets to this unit of its chunk.
    fn step(self, unit: u32) -> [u32; 3] {
        [self.turn[0], self.turn[1], unit ^ self.flip]
    }
}

pub struct Block<'a, W> {
    p: &'a TileParams,
    world: &'a mut W,
    /// The bytes of a unit on each side, and the units in a chunk.
    from: u32,
    to: u32,
    chunk: u32,
    src: i64,
    dst: i64,
    position: u32,
    first: bool,
    last: bool,
    first_run: bool,
    last_run: bool,
    /// The tile and the windows.
    shared: Vec<Option<u8>>,
}

impl<'a, W: World> Block<'a, W> {
    pub fn run(launch: &'a Launch, index: u32, world: &'a mut W) {
        let Params::Tiled { params: ref p, variant, shared_bytes } = launch.params else {
            panic!("{:?}", launch.path)
        };
        assert!(p.run_table + 8 * p.src_runs.count.value <= p.location);
        assert!(p.location + 32 <= shared_bytes && FIRST_PLACE + shared_bytes <= 1 << 16);
        let cast = [p.cast.from_bytes, p.cast.to_bytes, variant];
        let [from, to, chunk] = if launch.casts { cast } else { [variant, variant, 16 / variant] };
        let (src, dst) = (p.src_offset, p.dst_offset);
        let shared = vec![None; (FIRST_PLACE + p.run_table) as usize];
        let mut block = Self {
            p,
            world,
            from,
            to,
            chunk,
            src,
            dst,
            position: 0,
            first: true,
            last: true,
            first_run: true,
            last_run: true,
            shared,
        };
        block.locate(index);
        block.load();
        let shares: Vec<_> = (0..p.dst_runs.count.value).map(|run| block.share(run)).collect();
        if !p.evenly_spaced {
            block.fill_windows();
        }
        block.store_bodies(&shares);
        for (heads, at_end) in
            [(true, block.first && block.first_run), (false, block.last && block.last_run)]
        {
            if p.ragged_seams || p.ragged_ends && at_end {
                block.store_ends(&shares, heads);
            }
        }
    }

    fn touch(&mut self, what: Use, step: [u32; 3], thread: u32, place: u32, bytes: u32) {
        aligned(place as usize, bytes as usize);
        self.world.touch(Touch { what, step, thread, place, bytes });
    }

    fn put(&mut self, place: u32, byte: u8) {
        assert!(self.shared[place as usize].replace(byte).is_none(), "a race");
    }

    fn locate(&mut self, mut rest: u32) {
        let p = self.p;
        for (d, axis) in (0..p.grid_rank).zip(p.grid.as_slice()) {
            let (outer, index) = axis.tiles.div_rem(rest);
            let last = index + 1 == axis.tiles.get();
            self.src += if last { axis.src_last } else { i64::from(index) * axis.src_step };
            self.dst += if last { axis.dst_last } else { i64::from(index) * axis.dst_step };
            if d == p.run_axis {
                self.position =
                    index * p.dst_run_step as u32 - if last { p.last_begin as u32 } else { 0 };
                (self.first, self.last) = (index == 0, last);
            }
            if d == p.chain_axis {
                (self.first_run, self.last_run) = (index == 0, last);
            }
            rest = outer;
        }
    }

    /// A run's offset and place, given the tile's offset on its side.
    fn unpack(&self, tile: i64, run: i64) -> (i64, u32) {
        let run = run + i64::from(FIRST_PLACE) + (self.src & i64::from(self.p.place_mask));
        (tile + (run >> 16), u32::from(run as u16))
    }

    fn spread(&self, places: u32) -> u32 {
        places ^ (places >> self.p.bank_shift & self.p.bank_mask)
    }

    fn listed_run(&self, index: u32) -> i64 {
        let jump = self.p.fold.at(self.position + self.p.row.div_rem(index).1);
        self.p.src_runs.at(index) + (jump << 16) + (jump & 15)
    }

    fn load(&mut self) {
        let (p, runs) = (self.p, self.p.src_runs.count.value);
        let entry = |index| FIRST_PLACE + p.run_table + 8 * index;
        for index in 0..runs {
            self.touch(Use::WriteRun, [index / THREADS, 0, 0], index % THREADS, entry(index), 8);
        }
        let (lanes, at_once) = (p.loaders.lanes.value, p.loaders.at_once);
        assert!(lanes * at_once <= THREADS);
        for (index, chunk) in (0..runs).flat_map(|run| (0..p.src_chunks).map(move |c| (run, c))) {
            let thread = index % at_once * lanes + chunk % lanes;
            let step = [chunk / lanes, index / at_once, 0];
            self.touch(Use::ReadRun, step, thread, entry(index), 8);
            let (start, place) = self.unpack(self.src, self.listed_run(index));
            if (place & 15) as i32 <= 16 * chunk as i32 - p.src_run_bytes {
                continue;
            }
            let (offset, place) =
                ((start & !15) + i64::from(16 * chunk), (place & !15) + 16 * chunk);
            assert!(offset + 16 <= p.src_reach + if p.fold.rank > 0 { start } else { self.src });
            let (offset, place) = (swizzled(offset, p.src_swizzle), self.spread(place));
            assert!(place + 16 <= FIRST_PLACE + p.share_table);
            self.touch(Use::WriteTile, step, thread, place, 16);
            let address = aligned((p.src.address() as i64 + offset) as usize, 16);
            for i in 0..(p.src_end - offset).clamp(0, 16) as u32 {
                self.put(place + i, self.world.read(address + i as usize));
            }
        }
    }

    /// The part of each run that is this tile's, before it is rounded to sectors.
    fn part(&self) -> (i32, i32) {
        if self.last {
            (self.p.last_begin, self.p.dst_run_length)
        } else {
            (0, self.p.dst_run_step)
        }
    }

    fn share_at(&self, run: u32) -> u32 {
        FIRST_PLACE + self.p.share_table + 16 * run
    }

    fn share(&mut self, run: u32) -> Share {
        let p = self.p;
        self.touch(Use::WriteShare, [run / THREADS, 0, 0], run % THREADS, self.share_at(run), 16);
        let (start, run_place) = self.unpack(self.dst, p.dst_runs.at(run));
        let round_up = |at: i32, mask: i32| at + (-(start + i64::from(at)) as i32 & mask);
        let seam = |position, exact| round_up(position, if exact { 0 } else { p.seam_mask });
        let ((begin, end), link) = (self.part(), p.chain.div_rem(run).1);
        let begin = seam(begin, self.first && self.first_run && link == 0);
        let end = seam(end, self.last && self.last_run && link == p.chain.value - 1);
        let position = round_up(begin, p.sector_mask).min(end);
        Share { offset: start, run_place, position, body: (end - position) & !p.sector_mask }
    }

    fn window_at(&self, position: u32) -> u32 {
        let index = position % self.chunk * self.p.window_pitch + position / self.chunk;
        FIRST_PLACE + self.p.window_table + index * self.chunk.min(8) * 2
    }

    fn fill_windows(&mut self) {
        let (p, width, warps) = (self.p, self.chunk.min(8), THREADS / 32);
        let filled = if width == 1 { 32 } else { 32 - width };
        for position in 0..p.period.value + self.chunk - width {
            let (turn, at) = (position / filled, self.window_at(position));
            let thread = (warps - 1 - turn % warps) * 32 + position % filled;
            if p.fold.rank > 0 {
                let entry = FIRST_PLACE + p.run_table + 8 * position.min(p.row.value - 1);
                self.touch(Use::ReadFoldedRun, [turn / warps, 0, 0], thread, entry, 2);
            }
            self.touch(Use::WriteWindow, [turn / warps, 0, 0], thread, at, 2 * width);
            for (i, position) in (0..width).zip(position..) {
                let run = position.min(p.row.value - 1);
                let place =
                    if p.fold.rank > 0 { self.listed_run(run) } else { p.places.at(position) };
                self.put(at + 2 * i, place as u8);
                self.put(at + 2 * i + 1, (place >> 8) as u8);
            }
        }
    }

    /// The places of `count` units, before the swizzle.
    fn find(&mut self, lane: Lane, run: u32, position: u32, count: u32) -> [u32; 16] {
        let (p, width) = (self.p, self.chunk.min(8).min(count));
        let (turns, phase) = p.period.div_rem(position);
        let shift = run.wrapping_add(turns.wrapping_mul(p.period_step));
        let mut places = [0; 16];
        for (i, place) in (0..count).zip(&mut places) {
            if p.evenly_spaced {
                // Two share a word, so neither may carry.
                *place = shift.wrapping_add(i.wrapping_mul(p.period_step));
                assert!(*place <= 0xFFFF || count == 1);
                continue;
            }
            let at = self.window_at(phase + i / width * width) + i % width * 2;
            if i % width == 0 {
                self.touch(Use::ReadWindow, lane.step(i), lane.thread, at, 2 * width);
            }
            let listed =
                u16::from_le_bytes([at, at + 1].map(|at| self.shared[at as usize].unwrap()));
            *place = shift.wrapping_add(listed.into());
        }
        places
    }

    fn store(&mut self, lane: Lane, share: &Share, along: i32, places: &[u32]) {
        let (p, position, count) = (self.p, (share.position + along) as u32, places.len() as u32);
        let mut chunk = [0; 16];
        let chunk = &mut chunk[..(count * self.to) as usize];
        for (i, unit) in (0..).zip(chunk.chunks_mut(self.to as usize)) {
            let column = (p.row.div_rem(position).1 + p.row.value - p.first_read) % p.row.value + i;
            let later =
                column.checked_sub(p.row.value).is_some_and(|at| p.read_bits >> at & 1 == 1);
            if column >= p.count_read && !later {
                unit.copy_from_slice(&p.padding.as_slice()[..unit.len()]);
                continue;
            }
            let place = self.spread(places[i as usize] & 0xFFFF);
            self.touch(Use::ReadTile, lane.step(i), lane.thread, place, self.from);
            let bytes = &self.shared[place as usize..][..self.from as usize];
            resize(bytes.iter().map(|byte| byte.unwrap()), unit);
        }
        let offset = swizzled(share.offset + i64::from(position), p.dst_swizzle) as usize;
        let address = p.dst.address() as usize + offset * self.to as usize;
        self.world.write(aligned(address, chunk.len()), chunk);
    }

    fn store_bodies(&mut self, shares: &[Share]) {
        let (p, lanes, at_once) = (self.p, self.p.storers.lanes, self.p.storers.at_once);
        assert!(lanes.value * at_once <= THREADS && p.group_step < p.groups.value);
        for thread in 0..lanes.value * at_once {
            let (first, lane) = lanes.div_rem(thread);
            let mut group = p.groups.div_rem(first * p.group_stride).1;
            for step in 0..p.groups.value.saturating_sub(first).div_ceil(at_once) {
                let (lap, run) = p.dst_runs.count.div_rem(group);
                self.touch(Use::ReadShare, [0, step, 0], thread, self.share_at(run), 16);
                let along = ((lap * lanes.value + lane) * self.chunk) as i32;
                let share = &shares[run as usize];
                if along < share.body {
                    let lane = Lane { thread, turn: [0, step], flip: thread & p.flip };
                    let position = (share.position + along) as u32;
                    let places = self.find(lane, share.run_place, position, self.chunk);
                    self.store(lane, share, along, &places[..self.chunk as usize]);
                }
                group = (group + p.group_step) % p.groups.value;
            }
        }
    }

    fn store_ends(&mut self, shares: &[Share], heads: bool) {
        let (p, sector, count) = (self.p, self.p.sector_mask + 1, self.p.end_units);
        let ((begin, end), chain) = (self.part(), p.chain.value);
        let (lanes, pass) = (sector as u32 / count, 1 + 2 * u32::from(heads));
        for thread in 0..THREADS {
            let position =
                if heads { begin } else { end - sector } + (thread % lanes * count) as i32;
            if position < 0 {
                continue;
            }
            let from_run = Vec::from_iter((0..count).map(|i| {
                let lane = Lane { thread, turn: [pass, i], flip: 0 };
                self.find(lane, 0, position as u32 + i, 1)[0]
            }));
            let first = thread / lanes * chain + if heads { 0 } else { chain - 1 };
            let runs = (first..p.dst_runs.count.value).step_by((THREADS / lanes * chain) as usize);
            for (step, run) in (0..).zip(runs) {
                self.touch(Use::ReadShare, [pass, step, 0], thread, self.share_at(run), 16);
                let (share, lane) =
                    (&shares[run as usize], Lane { thread, turn: [pass + 1, step], flip: 0 });
                let along = position - share.position;
                if if heads { along < 0 } else { along >= share.body } {
                    let places = from_run.iter().map(|place| place.wrapping_add(share.run_place));
                    self.store(lane, share, along, &Vec::from_iter(places));
                }
            }
        }
    }
}
