//! Lays out a tile of given extents: its runs, its shared memory and its grid.

use super::kernels::CAST_CHUNK;
use super::params::{Count, GridAxis, MAX_AXES, MAX_CARRIES, Numbering, TileParams, Xor, divisor};
use super::shape::{Axes, Extents};
use super::walk::{CHUNK_BYTES, Walk, alignment};
use crate::codegen::{In, Out};
use crate::layout::index::Divisor;
use crate::static_array::StaticallyIndexedArray as Array;

/// The source's gaps are loaded too, up to this size.
const BRIDGED_BYTES: u64 = 32;
/// The longest period of a destination run's places, which sets the size of their table.
const MAX_PERIOD: u32 = 256;
const MAX_RUNS: u32 = 2 << MAX_CARRIES;
/// The swizzle of shared memory moves chunks within rows of this size.
const BANK_ROW_BYTES: u32 = 128;
const RUN_ENTRY_BYTES: u32 = 8;

/// A tile, and how the tensor is cut into such tiles.
#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    axes: &'a Axes<'a>,
    pub extents: Extents,
    /// The distance between tiles: the extents, less any halo.
    steps: Extents,
    pub src: Source,
    pub dst: Destination,
}

/// A tile's source runs, and where they go in shared memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Source {
    pub run_bytes: u32,
    pub runs: u32,
    /// What divides the address of every run, up to a line.
    pub alignment: u32,
    /// A bit for each axis that lies within a run.
    in_run: u32,
    /// Each axis's stride in shared memory, whatever its direction.
    pitches: [u32; MAX_AXES],
    bytes: u32,
}

/// A tile's destination runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Destination {
    pub run_length: u32,
    pub runs: u32,
    /// What divides the offset at which a tile's share of a run starts, up to a line.
    pub alignment: u32,
    /// The run spans the axes up to this one.
    axis: usize,
    /// The elements in one step of that axis.
    period: u32,
    /// Whether tiles overlap along the run, so that they can meet at the edges of sectors.
    pub halo: bool,
}

/// The elements that a thread stores at once.
pub(super) fn chunk_length(walk: &Walk) -> u32 {
    if walk.cast.is_some() { CAST_CHUNK } else { CHUNK_BYTES / walk.dst.bytes }
}

impl<'a> Tile<'a> {
    /// The first axis must be contiguous in the destination.
    pub fn new(axes: &'a Axes<'a>, extents: Extents) -> Self {
        let (src, dst) = Default::default();
        let mut tile = Self { axes, extents, steps: extents, src, dst };
        tile.find_dst_runs();
        tile.find_src_runs();
        tile
    }

    fn walk(&self) -> &'a Walk {
        self.axes.walk
    }

    fn is_cut(&self, d: usize) -> bool {
        u64::from(self.extents[d]) < self.walk().axes()[d].length
    }

    /// The extent, less any padding.
    fn src_extent(&self, d: usize) -> u32 {
        let (before, after) = self.walk().border;
        self.extents[d] - if d == 0 { before + after } else { 0 }
    }

    /// The coordinate of the last tile.
    fn last(&self, d: usize) -> u64 {
        self.walk().axes()[d].length - u64::from(self.extents[d])
    }

    fn tiles_along(&self, d: usize) -> u64 {
        self.last(d).div_ceil(self.steps[d].into()) + 1
    }

    pub fn count(&self) -> u64 {
        (0..self.walk().axes().len()).map(|d| self.tiles_along(d)).fold(1, u64::saturating_mul)
    }

    pub fn volume(&self) -> u32 {
        self.dst.runs * self.dst.run_length
    }

    fn sector(&self) -> u32 {
        (self.axes.tuning.sector / self.walk().dst.bytes).max(chunk_length(self.walk()))
    }

    fn find_dst_runs(&mut self) {
        let (walk, mut axis, mut period) = (self.walk(), 0, 1);
        while let Some(next) = walk.axes().get(axis + 1) {
            let length = period * self.extents[axis];
            let goes_on = next.dst == length.into() && self.extents[axis + 1] > 1;
            if self.is_cut(axis) || !goes_on || length > MAX_PERIOD {
                break;
            }
            (axis, period) = (axis + 1, length);
        }
        let outer = walk.axes()[axis + 1..].iter().map(|axis| axis.dst);
        let mut starts = outer.fold(walk.dst.offset, |bits, stride| bits | stride) as u64;
        let (sector, mut halo) = (self.sector(), false);
        if self.is_cut(axis) {
            let (length, extent) = (walk.axes()[axis].length, self.extents[axis]);
            let overlap = (sector - alignment(starts | u64::from(period), sector)).div_ceil(period);
            let ragged = alignment(starts | u64::from(period * extent), sector) < sector;
            halo = ragged && overlap * self.axes.tuning.halo <= extent && self.axes.tuning.halo > 0;
            if halo {
                self.steps[axis] =
                    self.axes.cut(axis, length - u64::from(overlap), extent - overlap, period);
                self.extents[axis] = self.steps[axis] + overlap;
            }
            starts |= u64::from(period * self.steps[axis]);
        }
        self.dst = Destination {
            run_length: period * self.extents[axis],
            runs: self.extents[axis + 1..].iter().product(),
            alignment: alignment(starts, 128 / walk.dst.bytes),
            axis,
            period,
            halo,
        };
    }

    fn find_src_runs(&mut self) {
        let (walk, mut src) = (self.walk(), Source { runs: 1, ..Source::default() });
        let size = u64::from(walk.src.bytes);
        let (mut span, mut starts) = (size, self.src_offset() as u64);
        for d in self.axes.by_src() {
            let (stride, extent) = (walk.axes()[d].src.unsigned_abs() * size, self.src_extent(d));
            if self.is_cut(d) {
                starts |= stride.wrapping_mul(self.steps[d].into()) | (stride * self.last(d));
            }
            if stride <= span + BRIDGED_BYTES && src.runs == 1 {
                src.in_run |= 1 << d;
                src.pitches[d] = stride as u32;
                span += stride * u64::from(extent - 1);
            } else if extent > 1 && stride != 0 {
                starts |= stride;
                src.runs *= extent;
            }
        }
        (src.run_bytes, src.alignment) = (span as u32, alignment(starts, 128));
        // Two runs never share a chunk, wherever the tile starts.
        let slack = CHUNK_BYTES.saturating_sub(src.alignment);
        let mut span = src.run_bytes + slack;
        for d in self.axes.by_src().filter(|&d| self.is_src_row(&src, d)).collect::<Vec<_>>() {
            let stride = (walk.axes()[d].src.unsigned_abs() * size) as u32;
            src.pitches[d] = span + stride.wrapping_sub(span) % CHUNK_BYTES;
            span += src.pitches[d] * (self.src_extent(d) - 1);
        }
        src.bytes = span.next_multiple_of(BANK_ROW_BYTES);
        self.src = src;
    }

    /// Whether the tile has several source runs along axis `d`.
    fn is_src_row(&self, src: &Source, d: usize) -> bool {
        src.in_run >> d & 1 == 0 && self.src_extent(d) > 1 && self.walk().axes()[d].src != 0
    }

    /// The axes along which the source runs backward, with the steps that a tile takes on each.
    fn reversed(&self) -> impl Iterator<Item = (usize, i64)> {
        let axes = self.walk().axes().iter().enumerate();
        axes.filter(|(_, axis)| axis.src < 0).map(|(d, _)| (d, i64::from(self.src_extent(d)) - 1))
    }

    /// The first tile's least offset, in bytes.
    fn src_offset(&self) -> i64 {
        let walk = self.walk();
        let back: i64 = self.reversed().map(|(d, steps)| steps * walk.axes()[d].src).sum();
        (walk.src.offset + back) * i64::from(walk.src.bytes)
    }

    /// Axis `d`'s stride in shared memory.
    fn place_stride(&self, d: usize) -> i64 {
        i64::from(self.src.pitches[d]) * self.walk().axes()[d].src.signum()
    }

    fn window_pitch(&self) -> u32 {
        // Odd, for the banks of the threads that fill the table.
        (self.dst.period.div_ceil(chunk_length(self.walk())) + 1) | 1
    }

    /// Where the windows, the source's runs and the destination's start, and where they end.
    fn tables(&self) -> [u32; 4] {
        let chunk = chunk_length(self.walk());
        let windows =
            (chunk * self.window_pitch() * chunk.min(8) * 2).next_multiple_of(RUN_ENTRY_BYTES);
        let src = self.src.bytes + windows;
        let dst = src + self.src.runs * RUN_ENTRY_BYTES;
        [self.src.bytes, src, dst, dst + self.dst.runs * RUN_ENTRY_BYTES]
    }

    pub fn shared_bytes(&self) -> u32 {
        if self.src.runs.max(self.dst.runs) > MAX_RUNS { u32::MAX } else { self.tables()[3] }
    }

    /// The most chunks that a tile's share of a run touches, counted from the start of a sector.
    pub fn dst_chunks(&self) -> u32 {
        let Destination { run_length, axis, period, .. } = self.dst;
        let (sector, step) = (self.sector(), period * self.steps[axis]);
        let lead = sector.saturating_sub(self.dst.alignment);
        let reach = match self.dst.halo {
            true => (lead + step).next_multiple_of(sector).max(run_length - self.last_begin()),
            false => lead + run_length,
        };
        (reach / chunk_length(self.walk())).max(1)
    }

    fn last_begin(&self) -> u32 {
        let axis = self.dst.axis;
        let own = (self.tiles_along(axis) - 1) * u64::from(self.steps[axis]);
        (own - self.last(axis)) as u32 * self.dst.period
    }

    /// The parameters, but for the choices that `banks` makes.
    pub fn params(&self) -> TileParams {
        let (walk, src, dst) = (self.walk(), &self.src, &self.dst);
        let (axes, size, chunk) = (walk.axes(), i64::from(walk.src.bytes), chunk_length(walk));
        let pack = |offset: i64, place: i64| (offset << 16).wrapping_add(place);
        let src_rows =
            self.axes.by_src().filter(|&d| self.is_src_row(src, d)).map(|d| {
                (self.src_extent(d), pack(axes[d].src.abs() * size, src.pitches[d].into()))
            });
        // In the source's order, so that neighbouring runs read the same words of shared memory.
        let dst_rows = self.axes.by_src().filter(|&d| d > dst.axis && self.extents[d] > 1);
        let dst_rows = dst_rows.map(|d| (self.extents[d], pack(axes[d].dst, self.place_stride(d))));
        let origin = self.reversed().map(|(d, steps)| steps * i64::from(src.pitches[d])).sum();
        let along = (0..=dst.axis).map(|d| (self.extents[d], self.place_stride(d)));
        let src_runs = Numbering::new(0, src_rows);
        let [window_table, src_table, dst_table, _] = self.tables();
        let lead = CHUNK_BYTES.saturating_sub(src.alignment);
        let whole_run = axes[dst.axis].length * u64::from(dst.period);
        let (grid, grid_rank, run_axis) = self.grid();
        TileParams {
            src: In::from_address(walk.src.base),
            dst: Out::from_address(walk.dst.base),
            src_offset: self.src_offset(),
            dst_offset: walk.dst.offset,
            src_end: walk.src.end,
            src_reach: (src_runs.at(src.runs - 1) >> 16) + i64::from(src.run_bytes + CHUNK_BYTES),
            src_swizzle: Xor { mask: walk.src.swizzle.mask.wrapping_mul(size), ..walk.src.swizzle },
            dst_swizzle: walk.dst.swizzle,
            cast: walk.cast.unwrap_or_default(),
            padding: Array::splat(0),
            row: Count::new(self.extents[0]),
            first_read: walk.border.0,
            count_read: self.src_extent(0),
            src_run_bytes: src.run_bytes as i32,
            src_chunks: Count::new((lead + src.run_bytes).div_ceil(CHUNK_BYTES)),
            dst_run_length: dst.run_length as i32,
            dst_run_step: (dst.period * self.steps[dst.axis]) as i32,
            last_begin: self.last_begin() as i32,
            seam_mask: if dst.halo { self.sector() as i32 - 1 } else { 0 },
            sector_mask: self.sector() as i32 - 1,
            ragged_seams: dst.alignment < chunk && !dst.halo,
            ragged_ends: alignment(whole_run, dst.alignment) < chunk,
            store_items: dst.runs * self.dst_chunks(),
            group: Count::new(self.dst_chunks()),
            period: Count::new(dst.period),
            period_step: self.place_stride(dst.axis) as u32,
            bank_shift: 0,
            bank_mask: 0,
            window_table,
            src_table,
            dst_table,
            window_pitch: self.window_pitch(),
            run_axis,
            grid_rank,
            hint: self.axes.tuning.hint,
            src_runs,
            dst_runs: Numbering::new(origin, dst_rows),
            places: Numbering::new(-i64::from(walk.border.0) * self.place_stride(0), along),
            grid,
        }
    }

    /// The axes that are cut, from the fastest; their number; and which of them continues the runs.
    fn grid(&self) -> (Array<GridAxis, MAX_AXES>, u32, u32) {
        let (walk, mut order, mut rank) = (self.walk(), [0; MAX_AXES], 0);
        for d in (0..walk.axes().len()).filter(|&d| self.is_cut(d)) {
            order[rank] = d;
            rank += 1;
        }
        let order = &mut order[..rank];
        let src_key = |d: usize| walk.axes()[d].src.unsigned_abs() * u64::from(self.steps[d]);
        let dst_key = |d: usize| walk.axes()[d].dst.unsigned_abs() * u64::from(self.steps[d]);
        match self.axes.tuning.order {
            0 => {}
            1 => order.sort_unstable_by_key(|&d| src_key(d)),
            mode => {
                let first_dst = order.first().copied();
                let first_src = order.iter().copied().min_by_key(|&d| src_key(d));
                let (a, b) =
                    if mode == 2 { (first_dst, first_src) } else { (first_src, first_dst) };
                order.sort_unstable_by_key(|&d| {
                    (Some(d) != a, Some(d) != b, src_key(d).min(dst_key(d)))
                });
            }
        }
        let unused =
            GridAxis { tiles: Divisor::ONE, src_step: 0, dst_step: 0, src_last: 0, dst_last: 0 };
        let mut grid = Array::splat(unused);
        for (slot, &d) in grid.as_mut_slice().iter_mut().zip(&*order) {
            let (axis, step, last) =
                (walk.axes()[d], i64::from(self.steps[d]), self.last(d) as i64);
            let src = axis.src * i64::from(walk.src.bytes);
            *slot = GridAxis {
                tiles: divisor(self.tiles_along(d) as u32),
                src_step: src * step,
                dst_step: axis.dst * step,
                src_last: src * last,
                dst_last: axis.dst * last,
            };
        }
        let run_axis = order.iter().position(|&d| d == self.dst.axis).unwrap_or(rank);
        (grid, rank as u32, run_axis as u32)
    }
}
