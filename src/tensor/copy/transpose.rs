//! Transposes in registers, for elements of 1, 2, 4 and 8 bytes.
//!
//! A block loads one vector from each of several rows of the source, and interleaves them until the
//! registers hold its columns, which are pieces of the destination's rows.

use core::{array, ptr, slice};

use fearless_simd::*;

use super::ahead::{Ahead, LINE};
use super::job::Job;
use crate::layout::strided_detail::walk;
use crate::layout::{Loop, LoopPlan, Strided};

/// More rows than this do not fit the registers.
pub(super) const MOST_ROWS: usize = 16;
/// What one side of a copy can count on in each cache.
const FIRST_CACHE_BYTES: usize = 16 << 10;
pub(super) const SECOND_CACHE_BYTES: usize = 256 << 10;
/// Addresses this far apart share a set of the first cache.
pub(super) const PAGE: usize = 4096;
/// Rows a multiple of this many bytes apart share a few sets of it.
pub(super) const CROWDED_PITCH: usize = 1024;

/// Where each row of one side starts, in bytes.
#[derive(Clone, Copy)]
pub(super) enum Starts<'a> {
    Even { count: usize, pitch: isize },
    Listed(&'a [isize]),
}

impl Starts<'_> {
    fn count(&self) -> usize {
        match self {
            Self::Even { count, .. } => *count,
            Self::Listed(starts) => starts.len(),
        }
    }

    /// Every bit that is set in a distance between rows.
    fn pitches(&self) -> usize {
        match self {
            Self::Even { pitch, .. } => *pitch as usize,
            Self::Listed(starts) => starts.iter().fold(0, |bits, start| bits | *start as usize),
        }
    }
}

/// Element `j` of the source's row `i` goes to element `i` of the destination's row `j`, for each
/// visit of `batches`, whose strides are in bytes.
pub(super) struct Transpose<'a> {
    pub size: usize,
    pub dst_rows: Starts<'a>,
    pub src_rows: Starts<'a>,
    pub batches: &'a [Loop<2>],
}

impl Transpose<'_> {
    /// Whether the smallest block fits. One of 2x2 elements would be slower than a plain loop.
    #[inline]
    pub fn fits(&self) -> bool {
        self.fits_vectors(if self.size == 8 { 32 } else { 16 })
    }

    #[inline]
    pub fn fits_vectors(&self, vector: usize) -> bool {
        matches!(self.size, 1 | 2 | 4 | 8)
            && self.dst_rows.count() * self.size >= vector
            && self.src_rows.count() * self.size >= vector.min(MOST_ROWS * self.size)
    }

    /// Blocks overlap where they do not divide a row. For elements of 8 bytes, that soon costs more
    /// than wide vectors gain.
    #[cfg(target_arch = "x86_64")]
    #[inline]
    fn suits_wide_vectors(&self) -> bool {
        let counts = [self.dst_rows.count(), self.src_rows.count()];
        let moved = |side| counts[0].next_multiple_of(side) * counts[1].next_multiple_of(side);
        self.fits_vectors(64) && (self.size < 8 || 4 * moved(8) <= 5 * moved(4))
    }

    /// # Safety
    /// It [`fits`](Self::fits), the rows are valid, and the two sides do not overlap.
    pub unsafe fn run(&self, level: Level, dst: *mut u8, src: *const u8, ahead: &Ahead) {
        macro_rules! by_size {
            ($simd:ident: $($size:pat => $Vector:ident, $rows:literal x $lanes:literal;)*) => {
                match self.size {
                    // SAFETY: the caller's promise.
                    $($size => $simd.vectorize(#[inline(always)] || unsafe {
                        self.blocks::<_, $Vector<_>, $rows, $lanes>($simd, dst, src, ahead)
                    }),)*
                }
            };
        }
        #[cfg(target_arch = "x86_64")]
        if let (Level::Avx512(simd), true) = (level, self.suits_wide_vectors()) {
            return by_size!(simd: 1 => u8x64, 16 x 64; 2 => u16x32, 16 x 32; 4 => u32x16, 16 x 16; _ => u64x8, 8 x 8;);
        }
        dispatch!(level, simd => by_size!(simd: 1 => u8x16, 16 x 16; 2 => u16x8, 8 x 8; 4 => u32x4, 4 x 4; _ => u64x4, 4 x 4;));
    }

    #[inline(always)]
    unsafe fn blocks<S: Simd, V: SimdBase<S>, const ROWS: usize, const LANES: usize>(
        &self,
        simd: S,
        dst: *mut u8,
        src: *const u8,
        ahead: &Ahead,
    ) {
        let size = size_of::<V::Element>();
        let (dst_even, src_even) = (self.dst_rows.first::<LANES>(), self.src_rows.first::<ROWS>());
        let (columns, rows) = (self.dst_rows.count(), self.src_rows.count());
        // A line that two blocks share may leave the cache between them, if its rows are crowded.
        // So blocks start at the destination's lines, or follow each other along the source's.
        let whole_lines = ROWS * size == LINE;
        let aligns =
            whole_lines && rows >= 4 * ROWS && self.dst_rows.pitches().is_multiple_of(LINE);
        let along_source = whole_lines
            && rows > 4 * ROWS
            && self.src_rows.pitches().is_multiple_of(CROWDED_PITCH)
            && !self.dst_rows.pitches().is_multiple_of(CROWDED_PITCH);
        walk(
            self.batches,
            [0; 2],
            #[inline(always)]
            |[to, from], _| {
                let (dst, src) = (dst.wrapping_add(to), src.wrapping_add(from));
                let early = if aligns { dst.addr() / size % ROWS } else { 0 };
                let turns = (rows + early).div_ceil(ROWS);
                let strip = if along_source { 1 } else { turns };
                for first in 0..=turns - strip {
                    for j in starts(columns, LANES) {
                        let (dst_base, dst_starts) = self.dst_rows.block(j, &dst_even);
                        let dst = dst.wrapping_offset(dst_base);
                        for turn in first..first + strip {
                            let i = (turn * ROWS).saturating_sub(early).min(rows - ROWS);
                            if (turn * ROWS * LANES * size).is_multiple_of(512) {
                                ahead.keep_pace((ROWS * LANES * size).max(512));
                            }
                            let (src_base, src_starts) = self.src_rows.block(i, &src_even);
                            let src = src.wrapping_offset(src_base).wrapping_add(j * size);
                            // SAFETY: the block lies within the rows.
                            unsafe {
                                block::<S, V, ROWS, LANES>(
                                    simd,
                                    dst.wrapping_add(i * size),
                                    dst_starts,
                                    src,
                                    src_starts,
                                )
                            };
                        }
                    }
                }
            },
        );
    }
}

impl Starts<'_> {
    #[inline(always)]
    fn first<const N: usize>(&self) -> [isize; N] {
        let pitch = if let Self::Even { pitch, .. } = self { *pitch } else { 0 };
        array::from_fn(|row| row as isize * pitch)
    }

    /// A base, and the starts of `N` rows from it. `even` comes from [`first`](Self::first).
    #[inline(always)]
    fn block<'a, const N: usize>(
        &'a self,
        row: usize,
        even: &'a [isize; N],
    ) -> (isize, &'a [isize; N]) {
        match self {
            Self::Even { pitch, .. } => (row as isize * pitch, even),
            Self::Listed(starts) => (0, starts[row..].first_chunk().expect("a block fits")),
        }
    }
}

/// Where blocks of `block` start so as to cover `length`: the last moves back to fit.
#[inline(always)]
pub(super) fn starts(length: usize, block: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    (0..length.div_ceil(block)).map(move |i| (i * block).min(length - block))
}

/// # Safety
/// `bytes` holds a vector. It need not be aligned.
#[inline(always)]
pub(super) unsafe fn load<S: Simd, V: SimdBase<S>>(simd: S, bytes: *const u8) -> V {
    // SAFETY: the caller's promise.
    V::from_bytes(V::ByteVector::from_slice(simd, unsafe {
        slice::from_raw_parts(bytes, V::ByteVector::LEN)
    }))
}

#[inline(always)]
unsafe fn block<S: Simd, V: SimdBase<S>, const ROWS: usize, const LANES: usize>(
    simd: S,
    dst: *mut u8,
    dst_starts: &[isize; LANES],
    src: *const u8,
    src_starts: &[isize; ROWS],
) {
    // SAFETY: the caller's promise.
    let mut vectors = [unsafe { load::<S, V>(simd, src.wrapping_offset(src_starts[0])) }; ROWS];
    for row in 1..ROWS {
        // SAFETY: the caller's promise.
        vectors[row] = unsafe { load(simd, src.wrapping_offset(src_starts[row])) };
    }
    for _ in 0..ROWS.ilog2() {
        let old = vectors;
        for pair in 0..ROWS / 2 {
            (vectors[2 * pair], vectors[2 * pair + 1]) = old[pair].interleave(old[pair + ROWS / 2]);
        }
    }
    let piece = ROWS * size_of::<V::Element>();
    for (vector, starts) in vectors.iter().zip(dst_starts.chunks_exact(LANES / ROWS)) {
        let bytes = vector.as_slice().as_ptr().cast::<u8>();
        for (part, start) in starts.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                ptr::copy_nonoverlapping(
                    bytes.add(part * piece),
                    dst.wrapping_offset(*start),
                    piece,
                )
            };
        }
    }
}

/// Whether a transpose to this many crowded rows would lose their lines before it had filled them.
/// A block writes `piece` bytes to each.
pub(super) fn loses_lines(piece: usize, rows: usize) -> bool {
    piece < LINE && rows >= 32
}

/// Whether rows lie a few bytes more or less than whole pages apart. A block's rows then share a set
/// or two of the first cache, and its stores leave their lines unfinished. A block of 8-byte
/// elements has few enough rows for that.
pub(super) fn is_nearly_crowded(size: usize, pitch: usize, rows: usize) -> bool {
    let off = (pitch % PAGE).min(PAGE - pitch % PAGE);
    size < 8 && pitch > PAGE / 2 && (1..=LINE / 4).contains(&off) && rows >= MOST_ROWS
}

/// Transposes straight from the source to the destination, if one loop is contiguous in each, a
/// block fits them and the caches need no tiles. Otherwise returns false.
///
/// # Safety
/// As [`Job::run`], and both sides are [plain](Job::is_plain).
#[inline]
pub(super) unsafe fn directly(level: Level, job: &Job, plan: &LoopPlan<2>, bytes: usize) -> bool {
    let (inner, outer, size) = (plan.inner(), plan.outer(), job.conversion.sizes[0]);
    let Some(across) = outer.iter().position(|level| level.strides[1] == 1) else { return false };
    let rows = |level: Loop<2>, side: usize| Starts::Even {
        count: level.length,
        pitch: level.strides[side] * size as isize,
    };
    let transpose = Transpose {
        size,
        dst_rows: rows(outer[across], 0),
        src_rows: rows(inner, 1),
        batches: &[],
    };
    if inner.strides[0] != 1 || !transpose.fits() {
        return false;
    }
    if bytes > FIRST_CACHE_BYTES {
        // What the source takes up in a cache before a line is used again. Rows that lie a power of
        // two apart share its sets, and so take up more.
        let pitch = inner.strides[1].unsigned_abs() * size;
        let each = (1 << (pitch | PAGE).trailing_zeros()).max(pitch.min(LINE));
        let held = outer[across].strides[0].unsigned_abs().saturating_mul(each);
        let dst_pitch = outer[across].strides[0].unsigned_abs() * size;
        let piece = size * inner.length.min(MOST_ROWS);
        let crowded = loses_lines(piece, outer[across].length)
            && dst_pitch.is_multiple_of(CROWDED_PITCH)
            || is_nearly_crowded(size, dst_pitch, outer[across].length);
        if crowded || held >= FIRST_CACHE_BYTES && held.max(bytes) >= SECOND_CACHE_BYTES {
            return false;
        }
    }
    let [to, from] = plan.offsets();
    let (dst, src) = (job.dst.wrapping_add(to * size), job.src.wrapping_add(from * size));
    // SAFETY: the caller's promise.
    let run = |batches: &[Loop<2>]| unsafe {
        Transpose { batches, ..transpose }.run(level, dst, src, &Ahead::default())
    };
    if outer.len() == 1 {
        run(&[]);
    } else {
        let mut batches = [Loop::ONCE; Strided::MAX_RANK];
        let others = outer[..across].iter().chain(&outer[across + 1..]);
        batches.iter_mut().zip(others).for_each(|(batch, level)| *batch = in_bytes(level, size));
        run(&batches[..outer.len() - 1]);
    }
    true
}

pub(super) fn in_bytes(level: &Loop<2>, size: usize) -> Loop<2> {
    Loop { strides: level.strides.map(|stride| stride * size as isize), ..*level }
}
