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
    head: i32,
    body: i32,
    tail: i32,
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
            shared,
        };
        block.locate(index);
        block.load();
        let shares: Vec<_> = (0..p.dst_runs.count.value).map(|run| block.share(run)).collect();
        if !p.evenly_spaced {
            block.fill_windows();
        }
        block.store_bodies(&shares);
        if p.ragged_seams || p.ragged_ends && (block.first || block.last) {
            block.store_ends(&shares);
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
            let jump = p.fold.at(self.position + p.row.div_rem(index).1);
            let (start, place) =
                self.unpack(self.src, p.src_runs.at(index) + (jump << 16) + (jump & 15));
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

    fn share_at(&self, run: u32) -> u32 {
        FIRST_PLACE + self.p.share_table + 16 * run
    }

    fn share(&mut self, run: u32) -> Share {
        let p = self.p;
        self.touch(Use::WriteShare, [run / THREADS, 0, 0], run % THREADS, self.share_at(run), 16);
        let (start, run_place) = self.unpack(self.dst, p.dst_runs.at(run));
        let round_up = |at: i32, mask: i32| at + (-(start + i64::from(at)) as i32 & mask);
        let seam = |position| round_up(position, p.seam_mask);
        let begin = if self.first { 0 } else { seam(if self.last { p.last_begin } else { 0 }) };
        let end = if self.last { p.dst_run_length } else { seam(p.dst_run_step) };
        let position = round_up(begin, p.sector_mask).min(end);
        let (head, tail) = (position - begin, (end - position) & p.sector_mask);
        let (offset, body) = (start + i64::from(position), end - position - tail);
        Share { offset, run_place, position, head, body, tail }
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
            self.touch(Use::WriteWindow, [turn / warps, 0, 0], thread, at, 2 * width);
            for (i, position) in (0..width).zip(position..) {
                let place = p.places.at(position) + (p.fold.at(self.position + position) & 15);
                self.put(at + 2 * i, place as u8);
                self.put(at + 2 * i + 1, (place >> 8) as u8);
            }
        }
    }

    /// The places of `count` units, before the swizzle.
    fn find(
        &mut self,
        step: [u32; 2],
        thread: u32,
        run: u32,
        position: u32,
        count: u32,
    ) -> [u32; 16] {
        let (p, width) = (self.p, self.chunk.min(8).min(count));
        let (turns, phase) = p.period.div_rem(position);
        let shift = run.wrapping_add(turns.wrapping_mul(p.period_step));
        let mut places = [0; 16];
        for (i, place) in (0..count).zip(&mut places) {
            if p.evenly_spaced {
                // Two share a word, so neither may carry.
                *place = shift.wrapping_add(i.wrapping_mul(p.period_step));
                assert!(*place <= 0xFFFF);
                continue;
            }
            let at = self.window_at(phase + i / width * width) + i % width * 2;
            if i % width == 0 {
                self.touch(Use::ReadWindow, [step[0], step[1], i], thread, at, 2 * width);
            }
            let listed =
                u16::from_le_bytes([at, at + 1].map(|at| self.shared[at as usize].unwrap()));
            *place = shift.wrapping_add(listed.into()) & 0xFFFF;
        }
        places
    }

    fn store(&mut self, step: [u32; 2], thread: u32, share: &Share, along: i32, count: u32) {
        let (p, position) = (self.p, (share.position + along) as u32);
        let places = self.find(step, thread, share.run_place, position, count);
        let mut chunk = [0; 16];
        let chunk = &mut chunk[..(count * self.to) as usize];
        for (i, unit) in (0..).zip(chunk.chunks_mut(self.to as usize)) {
            if p.row.div_rem(position + i).1.wrapping_sub(p.first_read) >= p.count_read {
                unit.copy_from_slice(&p.padding.as_slice()[..unit.len()]);
                continue;
            }
            let place = self.spread(places[i as usize]);
            self.touch(Use::ReadTile, [step[0], step[1], i], thread, place, self.from);
            let bytes = &self.shared[place as usize..][..self.from as usize];
            resize(bytes.iter().map(|byte| byte.unwrap()), unit);
        }
        let offset = swizzled(share.offset + i64::from(along), p.dst_swizzle) as usize;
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
                if along < shares[run as usize].body {
                    self.store([0, step], thread, &shares[run as usize], along, self.chunk);
                }
                group = (group + p.group_step) % p.groups.value;
            }
        }
    }

    fn store_ends(&mut self, shares: &[Share]) {
        let (sector, count) = (self.p.sector_mask + 1, self.p.end_units);
        let lanes = sector as u32 / count;
        for (run, share) in (0..).zip(shares) {
            for lane in 0..lanes {
                let (step, thread) =
                    ((run * lanes + lane) / THREADS, (run * lanes + lane) % THREADS);
                self.touch(Use::ReadShare, [1, step, 0], thread, self.share_at(run), 16);
                let (front, apart) = ((lane * count) as i32, share.head + share.tail <= sector);
                let (in_head, in_tail) = (front + share.head >= sector, front < share.tail);
                if in_head || in_tail && apart {
                    let along = if in_head { front - sector } else { share.body + front };
                    self.store([1, step], thread, share, along, count);
                }
                if in_tail && !apart {
                    self.store([2, step], thread, share, share.body + front, count);
                }
            }
        }
    }
}
