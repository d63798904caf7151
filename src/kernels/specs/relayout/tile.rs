//! Lays out a tile of given extents: its runs on both sides, and its shared memory.

use super::kernels::{LOCATION_BYTES, most_end_units};
use super::params::{MAX_AXES, MAX_CARRIES};
use super::shape::{Axes, Extents, cut_evenly};
use super::tables::{RUN_BYTES, SHARE_BYTES, window_count, window_pitch};
use super::walk::{CHUNK_BYTES, LINE_BYTES, SECTOR_BYTES, Walk, alignment};

/// The source's gaps are loaded too, up to this size.
const BRIDGED_BYTES: u64 = 32;
/// Limits the period of a destination run's places.
const MAX_WINDOW_BYTES: u32 = 8192;
/// Loading more than this twice costs more than sharing a sector does.
const MAX_HALO_SECTORS: u32 = 4;
const MAX_RUNS: u32 = 2 << MAX_CARRIES;
/// The swizzle of shared memory moves chunks within rows of this size.
pub(super) const BANK_ROW_BYTES: u32 = 128;

/// A tile, and how the tensor is cut into such tiles.
#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    pub axes: &'a Axes<'a>,
    pub extents: Extents,
    /// The distance between tiles: the extents, less any halo.
    pub steps: Extents,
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
    /// Places equal addresses modulo this.
    pub modulus: u32,
    /// A bit for each axis along which there are several runs.
    pub row_axes: u32,
    /// Each axis's stride in shared memory, whatever its direction.
    pub pitches: [u32; MAX_AXES],
    pub bytes: u32,
}

/// A tile's destination runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Destination {
    pub run_length: u32,
    pub runs: u32,
    /// What divides the offset at which a tile's share of a run starts, up to a line.
    pub alignment: u32,
    /// The run spans the axes up to this one.
    pub axis: usize,
    /// The elements in one step of that axis.
    pub period: u32,
    /// Whether tiles overlap along the run, so that they can meet at the edges of sectors.
    pub halo: bool,
}

/// Where the tables start in shared memory, after the tile.
pub(super) struct Tables {
    pub shares: u32,
    pub windows: u32,
    pub runs: u32,
    pub location: u32,
}

/// The most bytes from the start of a source run's first chunk to its end.
pub(super) const fn reach(run_bytes: u32, alignment: u32) -> u32 {
    CHUNK_BYTES.saturating_sub(alignment) + run_bytes
}

/// Sectors load faster where they stay whole in shared memory, which only long runs repay.
pub(super) const fn modulus(run_bytes: u32, folded: bool) -> u32 {
    if run_bytes >= LINE_BYTES && !folded { SECTOR_BYTES } else { CHUNK_BYTES }
}

impl<'a> Tile<'a> {
    /// The first axis must be contiguous in the destination.
    #[inline]
    pub fn new(axes: &'a Axes<'a>, extents: Extents) -> Self {
        let (src, dst) = Default::default();
        let mut tile = Self { axes, extents, steps: extents, src, dst };
        tile.find_dst_runs();
        tile.find_src_runs();
        tile.place_src_runs();
        tile
    }

    pub fn walk(&self) -> &'a Walk {
        self.axes.walk
    }

    pub fn is_cut(&self, d: usize) -> bool {
        self.last(d) > 0
    }

    /// The extent, less any padding.
    pub fn src_extent(&self, d: usize) -> u32 {
        let (before, after) = self.walk().border;
        self.extents[d] - if d == 0 { before + after } else { 0 }
    }

    /// The coordinate of the last tile.
    pub fn last(&self, d: usize) -> u64 {
        self.walk().axes()[d].length - u64::from(self.extents[d])
    }

    pub fn tiles_along(&self, d: usize) -> u64 {
        match self.steps[d] {
            _ if !self.is_cut(d) => 1,
            1 => self.last(d) + 1,
            step => self.last(d).div_ceil(step.into()) + 1,
        }
    }

    pub fn count(&self) -> u64 {
        (0..self.walk().axes().len()).map(|d| self.tiles_along(d)).product()
    }

    pub fn volume(&self) -> u32 {
        self.dst.runs * self.dst.run_length
    }

    fn find_dst_runs(&mut self) {
        let (walk, mut axis, mut period) = (self.walk(), 0, 1);
        while let Some(next) = walk.axes().get(axis + 1) {
            let length = period * self.extents[axis];
            let goes_on = next.dst == length.into() && self.extents[axis + 1] > 1;
            if self.is_cut(axis) || !goes_on || length * walk.window_bytes() > MAX_WINDOW_BYTES {
                break;
            }
            (axis, period) = (axis + 1, length);
        }
        let outer = walk.axes()[axis + 1..].iter().map(|axis| axis.dst);
        let mut starts = outer.fold(walk.dst.offset, |bits, stride| bits | stride) as u64;
        let halo = self.is_cut(axis) && self.add_halo(axis, period, starts);
        if self.is_cut(axis) {
            starts |= u64::from(period * self.steps[axis]);
        }
        self.dst = Destination {
            run_length: period * self.extents[axis],
            runs: self.extents[axis + 1..].iter().product(),
            alignment: alignment(starts, LINE_BYTES / walk.dst.bytes),
            axis,
            period,
            halo,
        };
    }

    /// Extends the tile along its runs to the next sector's edge, if two tiles would otherwise
    /// share a sector and that is no dearer. `starts` has the bits of the runs' offsets.
    fn add_halo(&mut self, axis: usize, period: u32, starts: u64) -> bool {
        let (sector, extent) = (self.walk().sector(), self.extents[axis]);
        let overlap = (sector - alignment(starts | u64::from(period), sector)).div_ceil(period);
        let ragged = alignment(starts | u64::from(period * extent), sector) < sector;
        if !ragged || 2 * overlap > extent || overlap * period > MAX_HALO_SECTORS * sector {
            return false;
        }
        if self.last(axis) <= overlap.into() {
            self.extents[axis] += self.last(axis) as u32;
            return false;
        }
        let rest = self.walk().axes()[axis].length - u64::from(overlap);
        self.steps[axis] = cut_evenly(rest, extent, sector / alignment(period.into(), sector));
        self.extents[axis] = self.steps[axis] + overlap;
        true
    }

    fn find_src_runs(&mut self) {
        let walk = self.walk();
        self.src.runs = 1;
        let size = u64::from(walk.src.bytes);
        let (mut span, mut starts) = (size, self.src_offset() as u64 | walk.fold.jump_bits());
        for d in self.axes.by_src() {
            let (stride, extent) = (walk.axes()[d].src.unsigned_abs() * size, self.src_extent(d));
            if self.is_cut(d) {
                starts |= (stride * u64::from(self.steps[d])) | (stride * self.last(d));
            }
            if stride <= span + BRIDGED_BYTES && self.src.runs == 1 && !walk.is_folded(d) {
                self.src.pitches[d] = stride as u32;
                span += stride * u64::from(extent - 1);
            } else if extent > 1 && stride != 0 {
                starts |= stride;
                self.src.runs *= extent;
                self.src.row_axes |= 1 << d;
            }
        }
        (self.src.run_bytes, self.src.alignment) = (span as u32, alignment(starts, LINE_BYTES));
    }

    fn place_src_runs(&mut self) {
        let walk = self.walk();
        let modulus = modulus(self.src.run_bytes, walk.is_folded(0));
        // Two runs never share a chunk, wherever the tile starts and however far a fold moves them.
        let mut span = reach(self.src.run_bytes, self.src.alignment) + walk.fold.most_shift();
        // In the destination's order, which often makes the places of its runs evenly spaced.
        for (d, axis) in walk.axes().iter().enumerate() {
            if self.src.row_axes >> d & 1 == 1 {
                let stride = (axis.src.unsigned_abs() as u32).wrapping_mul(walk.src.bytes);
                self.src.pitches[d] = span + (stride.wrapping_sub(span) & (modulus - 1));
                span += self.src.pitches[d] * (self.src_extent(d) - 1);
            }
        }
        self.src.modulus = modulus;
        self.src.bytes = (span + modulus - CHUNK_BYTES).next_multiple_of(BANK_ROW_BYTES);
    }

    /// The axes along which the source runs backward, with the steps that a tile takes on each.
    pub fn reversed(&self) -> impl Iterator<Item = (usize, i64)> {
        let axes = self.walk().axes().iter().enumerate();
        axes.filter(|(_, axis)| axis.src < 0).map(|(d, _)| (d, i64::from(self.src_extent(d)) - 1))
    }

    /// The first tile's least offset, in bytes.
    pub fn src_offset(&self) -> i64 {
        let walk = self.walk();
        let back: i64 = self.reversed().map(|(d, steps)| steps * walk.axes()[d].src).sum();
        (walk.src.offset + back) * i64::from(walk.src.bytes)
    }

    /// The most chunks that a source run touches.
    pub fn src_chunks(&self) -> u32 {
        reach(self.src.run_bytes, self.src.alignment).div_ceil(CHUNK_BYTES)
    }

    /// What divides the offsets at which the tensor's runs start and end, up to a line.
    pub fn end_alignment(&self) -> u32 {
        alignment(self.whole_run(), self.dst.alignment)
    }

    /// How many units a lane stores at the ends of a run.
    pub fn end_units(&self) -> u32 {
        let walk = self.walk();
        if walk.is_plain() { self.end_alignment().min(most_end_units(walk.dst.bytes)) } else { 1 }
    }

    /// The length of a destination run in all the tiles that it crosses.
    pub fn whole_run(&self) -> u64 {
        self.walk().length(self.dst.axis) * u64::from(self.dst.period)
    }

    /// An overhang needs a halo. Only the last tile may reach it: it alone knows where a chain ends.
    pub fn suits_a_chain(&self) -> bool {
        let (overhang, length) = (u64::from(self.walk().overhang), self.walk().length(0));
        overhang == 0
            || self.dst.halo
                && (self.tiles_along(0) - 1) * u64::from(self.steps[0]) + overhang <= length
    }

    /// Whether two tiles, or two runs, may each write a part of one sector.
    pub fn has_ragged_seams(&self) -> bool {
        self.dst.alignment < self.walk().sector() && !self.dst.halo
    }

    /// Axis `d`'s stride in shared memory.
    pub fn place_stride(&self, d: usize) -> i64 {
        i64::from(self.src.pitches[d]) * self.walk().axes()[d].src.signum()
    }

    /// After how many elements the places of a destination run repeat, and how much further on.
    pub fn place_period(&self) -> (u32, i64) {
        let goes_on =
            |d| self.place_stride(d + 1) == self.place_stride(d) * i64::from(self.extents[d]);
        if self.walk().fold.most_shift() > 0 {
            (self.dst.run_length, 0)
        } else if (0..self.dst.axis).all(goes_on) {
            (1, self.place_stride(0))
        } else {
            (self.dst.period, self.place_stride(self.dst.axis))
        }
    }

    pub fn is_evenly_spaced(&self) -> bool {
        self.place_period().0 == 1 && self.walk().border == (0, 0)
    }

    pub fn window_pitch(&self) -> u32 {
        let chunk = self.walk().chunk();
        window_pitch(chunk, window_count(chunk, self.place_period().0).div_ceil(chunk))
    }

    pub fn tables(&self) -> Tables {
        let window_bytes = self.walk().chunk() * self.window_pitch() * self.walk().window_bytes();
        let windows = self.src.bytes + self.dst.runs * SHARE_BYTES;
        let runs = windows + window_bytes.next_multiple_of(RUN_BYTES);
        let location = (runs + self.src.runs * RUN_BYTES).next_multiple_of(CHUNK_BYTES);
        Tables { shares: self.src.bytes, windows, runs, location }
    }

    pub fn shared_bytes(&self) -> u32 {
        let too_many = self.src.runs.max(self.dst.runs) > MAX_RUNS;
        if too_many { u32::MAX } else { self.tables().location + LOCATION_BYTES }
    }
}
