//! The kernels of kernels-cu/relayout, followed on the host. It panics at any access that is
//! misaligned, out of bounds, or reads what nothing wrote.

use tilewright::kernels::specs::relayout::{
    DirectParams, Launch, Params, SHARED_BYTES, TileParams, Xor,
};

/// Device memory, by address. A cast is modelled as a cut or a zero extension of the bytes.
pub struct Memory<'a> {
    pub src: &'a [u8],
    pub dst: &'a mut [u8],
}

impl Memory<'_> {
    pub fn run(&mut self, launch: &Launch) {
        match &launch.params {
            Params::Direct(params) => self.direct(params, launch),
            Params::Tiled(params, bytes) => {
                let cast = [params.cast.from_bytes, params.cast.to_bytes, *bytes];
                let [from, to, chunk] =
                    if launch.casts { cast } else { [*bytes, *bytes, 16 / bytes] };
                for block in 0..launch.blocks {
                    let tile = Tile::load(params, block, self.src);
                    tile.store(from as usize, to as usize, chunk as i32, self.dst);
                }
            }
        }
    }

    fn direct(&mut self, p: &DirectParams, launch: &Launch) {
        assert!(p.units <= u64::from(launch.blocks) * 1024);
        let (word, pieces) = (p.word_bytes as usize, p.pieces as usize);
        let from = if launch.casts { p.cast.from_bytes as usize } else { word };
        for mut rest in 0..p.units as u32 {
            let (mut src, mut dst) = (p.src_offset, p.dst_offset);
            for axis in &p.axes.as_slice()[..p.rank as usize] {
                let (outer, coordinate) = axis.divisor.div_rem(rest);
                src += i64::from(coordinate) * axis.src_stride;
                dst += i64::from(coordinate) * axis.dst_stride;
                rest = outer;
            }
            for piece in 0..pieces {
                let at = |base: u64, offset: i64, bytes: usize| {
                    aligned(base as usize + (offset as usize * pieces + piece) * bytes, bytes)
                };
                let value = match p.pads {
                    true => &p.padding.as_slice()[piece * word % 16..][..word],
                    false => {
                        &self.src[at(p.src.address(), swizzled(src, p.src_swizzle), from)..][..from]
                    }
                };
                let to = at(p.dst.address(), swizzled(dst, p.dst_swizzle), word);
                resize(value.iter().copied(), &mut self.dst[to..][..word]);
            }
        }
    }
}

pub fn resize(from: impl Iterator<Item = u8>, to: &mut [u8]) {
    to.iter_mut().zip(from.chain(std::iter::repeat(0))).for_each(|(to, from)| *to = from);
}

fn aligned(address: usize, bytes: usize) -> usize {
    assert_eq!(address % bytes, 0, "a misaligned access");
    address
}

fn swizzled(offset: i64, swizzle: Xor) -> i64 {
    offset ^ ((offset & swizzle.mask) >> swizzle.down << swizzle.up)
}

struct Tile<'a> {
    p: &'a TileParams,
    src: i64,
    dst: i64,
    position: u32,
    first: bool,
    last: bool,
    shared: Vec<Option<u8>>,
}

impl<'a> Tile<'a> {
    fn load(p: &'a TileParams, mut block: u32, src: &[u8]) -> Self {
        assert!(p.run_table + 8 * p.src_runs.count.value < SHARED_BYTES);
        let shared = vec![None; p.share_table as usize];
        let mut tile = Self {
            p,
            src: p.src_offset,
            dst: p.dst_offset,
            position: 0,
            first: true,
            last: true,
            shared,
        };
        for (d, axis) in (0..p.grid_rank).zip(p.grid.as_slice()) {
            let (outer, index) = axis.tiles.div_rem(block);
            let last = index + 1 == axis.tiles.get();
            tile.src += if last { axis.src_last } else { i64::from(index) * axis.src_step };
            tile.dst += if last { axis.dst_last } else { i64::from(index) * axis.dst_step };
            if d == p.run_axis {
                tile.position =
                    index * p.dst_run_step as u32 - if last { p.last_begin as u32 } else { 0 };
                (tile.first, tile.last) = (index == 0, last);
            }
            block = outer;
        }
        for item in 0..p.src_runs.count.value * p.src_chunks.value {
            let (run, chunk) = p.src_chunks.div_rem(item);
            let jump = p.fold.at(tile.position + p.fold_runs.div_rem(run).0);
            let run = p.src_runs.at(run) + (jump << 16) + (jump & 15);
            let start = tile.src + (run >> 16);
            let along = i64::from(chunk) * 16 - (start & 15);
            let offset = swizzled(start + along, p.src_swizzle);
            if along < p.src_run_bytes.into() && offset < p.src_end {
                assert!(
                    start + along + 16
                        <= p.src_reach + if p.fold.rank > 0 { start } else { tile.src }
                );
                let place = aligned(tile.place(run + along), 16);
                let address = aligned((p.src.address() as i64 + offset) as usize, 16);
                for i in 0..16.min(p.src_end - offset) as usize {
                    assert!(tile.shared[place + i].replace(src[address + i]).is_none(), "a race");
                }
            }
        }
        tile
    }

    fn place(&self, unswizzled: i64) -> usize {
        let place = u32::from((unswizzled + (self.src & i64::from(self.p.place_mask))) as u16);
        (place ^ (place >> self.p.bank_shift & self.p.bank_mask)) as usize
    }

    /// Where a run starts, and the positions in it that this tile writes.
    fn share(&self, run: u32) -> (i64, i32, i32) {
        let (p, start) = (self.p, self.dst + (self.p.dst_runs.at(run) >> 16));
        let seam = |position| round_up(start, position, p.seam_mask);
        let begin = if self.first { 0 } else { seam(if self.last { p.last_begin } else { 0 }) };
        (start, begin, if self.last { p.dst_run_length } else { seam(p.dst_run_step) })
    }

    fn store(&self, from: usize, to: usize, chunk: i32, dst: &mut [u8]) {
        let p = self.p;
        let mut store = |run: u32, start: i64, position: i32, count: i32| {
            let offset = swizzled(start + i64::from(position), p.dst_swizzle) as usize;
            let address =
                aligned(p.dst.address() as usize + offset * to, (count as usize * to).min(16));
            let (turns, phase) = p.period.div_rem(position as u32);
            let base = p.dst_runs.at(run) + i64::from(turns.wrapping_mul(p.period_step));
            for (i, element) in (0..count as u32).zip(dst[address..].chunks_mut(to)) {
                if p.row.div_rem(position as u32 + i).1.wrapping_sub(p.first_read) >= p.count_read {
                    element.copy_from_slice(&p.padding.as_slice()[..to]);
                    continue;
                }
                let shift = p.fold.at(self.position + phase + i) & 15;
                let place = aligned(self.place(base + p.places.at(phase + i) + shift), from);
                resize(self.shared[place..][..from].iter().map(|byte| byte.unwrap()), element);
            }
        };
        for item in 0..p.groups.value * p.group.value {
            let (turn, lane) = p.group.div_rem(item);
            let (lap, run) = p.dst_runs.count.div_rem(p.groups.div_rem(turn * p.group_stride).1);
            let (start, begin, end) = self.share(run);
            let first = round_up(start, begin, p.sector_mask);
            let along = (lap * p.group.value + lane) as i32 * chunk;
            if first + (along | p.sector_mask) < end {
                store(run, start, first + along, chunk);
            }
        }
        if p.ragged_seams || p.ragged_ends && (self.first || self.last) {
            for run in 0..p.dst_runs.count.value {
                let (start, begin, end) = self.share(run);
                let head = begin..round_up(start, begin, p.sector_mask).min(end);
                let tail = end - ((end - head.end) & p.sector_mask)..end;
                head.chain(tail).for_each(|position| store(run, start, position, 1));
            }
        }
    }
}

fn round_up(start: i64, position: i32, mask: i32) -> i32 {
    position + (-(start + i64::from(position)) as i32 & mask)
}
