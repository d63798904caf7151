//! What the relayout kernels take.

use super::kernels::THREADS;
use super::walk::{CHUNK_BYTES, alignment};
use crate::codegen::{In, Out};
use crate::layout::Strided;
use crate::layout::index::Divisor;
use crate::static_array::StaticallyIndexedArray as Array;

/// A view's dimensions, and one for the bytes of its element.
pub(super) const MAX_AXES: usize = Strided::MAX_RANK + 1;
/// Enough for 2048 runs, in dimensions of 2.
pub(super) const MAX_CARRIES: usize = 10;
pub(super) const MAX_WRAPS: usize = 8;

crate::params! {
    /// A swizzle of offsets: `offset ^ ((offset & mask) >> down << up)`.
    #[derive(Debug, Default)]
    pub struct Xor { mask: i64, down: u32, up: u32 }

    /// Two `ScalarKind`s and their sizes.
    #[derive(Debug, Default, PartialEq, Eq, Hash)]
    pub struct Cast { from: u32, to: u32, from_bytes: u32, to_bytes: u32 }

    /// A dimension of a direct copy, in units.
    #[derive(Debug)]
    pub struct DirectAxis {
        /// `length`, for a copy of fewer than 2³¹ units.
        divisor: Divisor,
        length: u64,
        src_stride: i64,
        dst_stride: i64,
    }

    /// What the direct kernels take. Offsets count units, each of `pieces` words.
    #[derive(Debug)]
    pub struct DirectParams {
        /// The padding's bytes, repeated.
        padding: Array<u8, 16>,
        src: In<u8>,
        dst: Out<u8>,
        src_offset: i64,
        dst_offset: i64,
        /// Nothing is read from this byte on.
        src_end: i64,
        src_swizzle: Xor,
        dst_swizzle: Xor,
        cast: Cast,
        units: u64,
        /// As in [`TileParams`].
        early_blocks: u32,
        src_unit_bytes: u32,
        word_bytes: u32,
        pieces: u32,
        /// Whether it writes `padding`, and reads nothing.
        pads: bool,
        rank: u32,
        /// From the fastest.
        axes: Array<DirectAxis, MAX_AXES>,
    }

    /// What the kernel for unaligned rows takes.
    #[derive(Debug)]
    pub struct RowParams {
        /// In bytes. Its units are the destination's aligned chunks, and its first axis is a row.
        chunks: DirectParams,
        row_bytes: i64,
    }

    /// A number of things in a tile. It divides in two instructions where a [`Divisor`] takes five,
    /// but only indices below `2³¹ / value`.
    #[derive(Debug)]
    pub struct Count { value: u32, reciprocal: u32 }

    /// A block's threads, as `at_once` groups that each move consecutive chunks. The rest are idle.
    #[derive(Debug)]
    pub struct Team { lanes: Count, at_once: u32 }

    /// What a [`Numbering`] gains each time that its index passes a multiple of `every`.
    #[derive(Debug)]
    pub struct Carry { every: Count, jump: i64 }

    /// The offsets of a box's coordinates, by their index: `start + index * step`, plus carries.
    #[derive(Debug)]
    pub struct Numbering {
        count: Count,
        rank: u32,
        start: i64,
        step: i64,
        carries: Array<Carry, MAX_CARRIES>,
    }

    /// Each time that a position in a [`Fold`] passes a multiple of `every`, the source jumps.
    #[derive(Debug)]
    pub struct Wrap { every: Divisor, jump: i64 }

    /// Several dimensions that a destination run crosses as if they were one, so that tiles can
    /// cut it anywhere. The jumps are in bytes, and come on top of the first dimension's stride.
    #[derive(Debug)]
    pub struct Fold { rank: u32, wraps: Array<Wrap, MAX_WRAPS> }

    /// A dimension along which there are several tiles. The last lies at `*_last`.
    #[derive(Debug)]
    pub struct GridAxis {
        tiles: Divisor,
        src_step: i64,
        dst_step: i64,
        src_last: i64,
        dst_last: i64,
    }

    /// What the tiled kernels take. The source is counted in bytes and the destination in elements.
    /// A *run* is a stretch of a tile that is contiguous on one side, and a *place* is an address
    /// in shared memory.
    #[derive(Debug)]
    pub struct TileParams {
        src: In<u8>,
        dst: Out<u8>,
        /// The least offset of the first tile.
        src_offset: i64,
        dst_offset: i64,
        /// Nothing is read from here on.
        src_end: i64,
        /// A tile reads less than this far from its least offset; with a fold, each run does.
        src_reach: i64,
        src_swizzle: Xor,
        dst_swizzle: Xor,
        cast: Cast,
        /// The padding's bytes.
        padding: Array<u8, 16>,
        /// Of each `row` elements of a destination run, all but these are padding.
        row: Count,
        first_read: u32,
        count_read: u32,
        /// Which elements are not padding, from a row's `first_read` on.
        read_bits: u32,
        /// This many first blocks fetch their source into the cache while the previous kernel ends.
        early_blocks: u32,
        /// Of this many first blocks, each starts to load `stagger / 256` cycles after the last.
        staggered_blocks: u32,
        stagger: u32,
        src_run_bytes: i32,
        /// The most 16-byte chunks that a source run touches.
        src_chunks: u32,
        loaders: Team,
        /// The bits in which a place equals its source's address.
        place_mask: u32,
        /// Whether the cache should fetch the rest of each line, which other tiles will want.
        fetches_lines: bool,
        dst_run_length: i32,
        /// How far apart two tiles are along a destination run.
        dst_run_step: i32,
        /// How much of the last tile's runs belongs to the tile before.
        last_begin: i32,
        /// Two tiles meet where a run's offset has none of these bits.
        seam_mask: i32,
        /// One less than the elements in a sector.
        sector_mask: i32,
        /// Whether a sector may be cut where two tiles meet, and where the runs end.
        ragged_seams: bool,
        ragged_ends: bool,
        /// How many elements a lane stores there.
        end_units: u32,
        /// This many runs in a row continue each other. Each also writes the start of the next, so
        /// that they meet at a sector's edge.
        chain: Count,
        /// The groups of chunks are numbered with the runs taking turns. Modulo their number,
        /// neighbouring lanes' are `group_stride` apart, and a thread's next is `group_step` on.
        storers: Team,
        groups: Count,
        group_stride: u32,
        group_step: u32,
        /// Lanes with this bit, 8 or none, gather the second half of a chunk of bytes first.
        flip: u32,
        /// After this many elements of a destination run, the places repeat `period_step` on.
        period: Count,
        period_step: u32,
        /// Whether the period is 1 and no element is padding, so that there is no table of windows.
        evenly_spaced: bool,
        /// The swizzle of places, with the mask in both halves.
        bank_shift: u32,
        bank_mask: u32,
        /// Where the tables lie in shared memory, after the tile.
        share_table: u32,
        window_table: u32,
        run_table: u32,
        location: u32,
        window_pitch: u32,
        /// The axis of the grid along which destination runs go on, if there is one.
        run_axis: u32,
        /// The same for a chain of runs.
        chain_axis: u32,
        grid_rank: u32,
        /// Each run's offset in the tile, times 2¹⁶, plus its place.
        src_runs: Numbering,
        dst_runs: Numbering,
        /// The places of a destination run's elements, from the run's own.
        places: Numbering,
        grid: Array<GridAxis, MAX_AXES>,
        fold: Fold,
    }
}

impl Count {
    pub(super) fn new(value: u32) -> Self {
        Self { value, reciprocal: (1_u32 << 31).div_ceil(value) }
    }

    /// The quotient and the remainder of `index`.
    #[inline]
    pub fn div_rem(self, index: u32) -> (u32, u32) {
        let quotient = ((u64::from(index) * u64::from(self.reciprocal)) >> 31) as u32;
        (quotient, index - quotient * self.value)
    }
}

impl Team {
    pub(super) fn new(lanes: u32) -> Self {
        Self { lanes: Count::new(lanes), at_once: THREADS / lanes }
    }
}

impl Numbering {
    /// Numbers the coordinates of `(extent, stride)`s, the first fastest.
    pub(super) fn new(start: i64, axes: impl Iterator<Item = (u32, i64)>) -> Self {
        let mut carries = Array::splat(Carry { every: Count::new(1), jump: 0 });
        let (mut count, mut rank, mut step, mut reached) = (1, 0, 0, 0);
        for (extent, stride) in axes {
            if count == 1 {
                step = stride;
            } else if stride != reached {
                let jump = stride.wrapping_sub(reached);
                carries.as_mut_slice()[rank] = Carry { every: Count::new(count), jump };
                rank += 1;
            }
            count *= extent;
            reached = stride.wrapping_mul(extent.into());
        }
        Self { count: Count::new(count), rank: rank as u32, start, step, carries }
    }

    /// The offset of the coordinate with this index.
    #[inline]
    pub fn at(&self, index: u32) -> i64 {
        let carries = self.carries.as_slice()[..self.rank as usize].iter();
        // The terms may overflow, though their sum does not.
        let term = |count: u32, step: i64| step.wrapping_mul(count.into());
        let jumps = carries.map(|carry| term(carry.every.div_rem(index).0, carry.jump));
        jumps.fold(self.start.wrapping_add(term(index, self.step)), i64::wrapping_add)
    }
}

impl Fold {
    pub(super) const NONE: Self =
        Self { rank: 0, wraps: Array::splat(Wrap { every: Divisor::ONE, jump: 0 }) };

    pub(super) fn push(&mut self, every: u32, jump: i64) {
        self.wraps.as_mut_slice()[self.rank as usize] = Wrap { every: divisor(every), jump };
        self.rank += 1;
    }

    #[inline]
    fn wraps(&self) -> impl Iterator<Item = &Wrap> {
        self.wraps.as_slice().iter().take(self.rank as usize)
    }

    /// The sum of the jumps before this position.
    #[inline]
    pub fn at(&self, position: u32) -> i64 {
        self.wraps().map(|wrap| i64::from(wrap.every.quotient(position)) * wrap.jump).sum()
    }

    /// Every bit that is set in a jump.
    pub(super) fn jump_bits(&self) -> u64 {
        self.wraps().fold(0, |bits, wrap| bits | wrap.jump as u64)
    }

    /// The furthest that a run moves in shared memory, to keep its place in a chunk.
    pub(super) fn most_shift(&self) -> u32 {
        CHUNK_BYTES - alignment(self.jump_bits(), CHUNK_BYTES)
    }
}

/// Division by a count that is known not to be 0.
pub(super) fn divisor(count: u32) -> Divisor {
    Divisor::new(count).unwrap_or(Divisor::ONE)
}
