//! An operand of the kernel for bands: how its slices are copied, and where they lie.

use super::CHUNK;
use super::banks::band_gather_conflicts;
use super::lines::{LineSwizzle, Lines};
use super::modes::{Input, input_span};
use super::small_operand::CACHE_LINE;
use crate::codegen::In;
use crate::error::Error;
use crate::kernels::specs::gemm::{Mode, Problem};
use crate::layout::index::Divisor;
use crate::params;

/// The depth of a stage.
pub(super) const SLICE_DEPTH: u32 = 64;
/// The most elements of a line in a stage.
pub(super) const LONGEST_LINE: u32 = 256;
/// The bytes that the L2 cache hands over at once.
const SECTOR: u32 = 32;

params! {
    /// An operand, as lines of contiguous elements. Strides and places are in bytes.
    pub struct BandOperand {
        data: In<u8>,
        /// From `data` to its lowest element, and to the end of its highest.
        start: i64,
        end: i64,
        /// The first and last offsets at which a block's part may start, if its chunks are to stay
        /// between those.
        first_inner: i64,
        last_inner: i64,
        mn_stride: i64,
        slice_stride: i64,
        line_stride: u32,
        /// Those of a line.
        chunks: Divisor,
        /// The lines that a block's threads cover with a chunk each, and their stride in global
        /// memory and in shared memory.
        lines_at_once: i32,
        source_step: u32,
        step: u32,
        /// Its rows or columns: all, and those of a block.
        size: u32,
        tile: u32,
        /// In a stage.
        offset: u32,
        pitch: u32,
        swizzle: LineSwizzle,
        /// The low bits in which an unaligned element's addresses in the two memories agree.
        kept_bits: u32,
        /// Of a matrix without gaps, or else 0; and the part that each of its blocks prefetches.
        dense_bytes: u32,
        part_bytes: u32,
        mn_major: bool,
        /// Whether every line starts a chunk.
        aligned: bool,
    }
}

/// In shared memory, of unaligned lines with `len` elements that are `stride` bytes apart in global
/// memory. They keep their place within a chunk. Where gathers then conflict no worse than 2-way, they keep it
/// within a sector too, or else half of the sectors would be fetched twice.
pub(super) fn unaligned_pitch(len: u32, mn_major: bool, stride: u32) -> Result<u32, Error> {
    let least = 2 * len + CHUNK;
    let [by_chunk, by_sector] =
        [CHUNK, SECTOR].map(|unit| least + stride.wrapping_sub(least) % unit);
    for pitch in [by_sector, by_chunk] {
        if band_gather_conflicts(pitch, mn_major)? <= 2 {
            return Ok(pitch);
        }
    }
    Ok(by_chunk + SECTOR)
}

impl BandOperand {
    /// For a block of `threads` that takes `tile` rows or columns. `None` unless the lines are
    /// contiguous and ascend, and the threads cover enough of them.
    pub(super) fn new(
        problem: &Problem,
        [mn, depth]: [Mode; 2],
        input: Input,
        tile: u32,
        threads: u32,
    ) -> Option<Self> {
        let Lines { mn_major, along, lines, aligned } = Lines::of(problem, [mn, depth], input)?;
        let line_stride = u32::try_from(input.stride()(&lines)).ok()?.checked_mul(2)?;
        let len =
            Some(if mn_major { tile } else { SLICE_DEPTH }).filter(|&len| len <= LONGEST_LINE)?;
        let chunks = len / 8 + u32::from(!aligned);
        let (pitch, lines_at_once) = match aligned {
            // A thread's lines agree in their swizzle.
            true => (chunks * CHUNK, threads / chunks / 8 * 8),
            false => (unaligned_pitch(len, mn_major, line_stride).ok()?, threads / chunks),
        };
        // The kernel adds a chunk's place in its line to less than this.
        (lines_at_once + 1).checked_mul(line_stride.max(pitch)).filter(|_| lines_at_once > 0)?;

        let [mn_stride, depth_stride] =
            if mn_major { [2, line_stride] } else { [line_stride, 2] }.map(i64::from);
        let reach = (i64::from(tile).min(mn.len as i64) - 1) * mn_stride
            + (depth.len as i64 - 1) * depth_stride;
        let span = input_span(problem, input);
        let (first_inner, last_inner) = match aligned {
            true if along.len % 8 == 0 => (span.start, span.end),
            _ => (span.start + i64::from(CHUNK), span.end - reach - 2 * i64::from(CHUNK)),
        };
        let is_dense = lines.len == 1 || line_stride as usize == 2 * along.len;
        let dense_bytes = i32::try_from(2 * mn.len * depth.len).ok().filter(|_| is_dense);
        Some(Self {
            data: In::NULL,
            start: span.start,
            end: span.end,
            first_inner,
            last_inner,
            mn_stride,
            slice_stride: i64::from(SLICE_DEPTH) * depth_stride,
            line_stride,
            chunks: Divisor::new(chunks).ok()?,
            lines_at_once: lines_at_once as i32,
            source_step: lines_at_once * line_stride,
            step: lines_at_once * pitch,
            size: mn.len as u32,
            tile,
            offset: 0,
            pitch,
            swizzle: if aligned { LineSwizzle::of(pitch)? } else { LineSwizzle::NONE },
            kept_bits: if aligned { 0 } else { SECTOR - 1 },
            dense_bytes: dense_bytes.unwrap_or(0) as u32,
            part_bytes: 0,
            mn_major,
            aligned,
        })
    }

    pub(super) fn tiles(&self) -> u32 {
        self.size.div_ceil(self.tile)
    }

    /// The rounds of four copies in which a thread starts its part of a slice.
    pub(super) fn copies(&self, depth: u32) -> u32 {
        let lines = if self.mn_major { depth.min(SLICE_DEPTH) } else { self.tile.min(self.size) };
        lines.div_ceil(4 * self.lines_at_once as u32)
    }

    /// Its room in a stage. A warp reads whole steps of 16.
    pub(super) fn bytes(&self, depth: u32) -> u32 {
        let lines =
            if self.mn_major { depth.min(SLICE_DEPTH).next_multiple_of(16) } else { self.tile };
        (self.kept_bits + lines * self.pitch).next_multiple_of(CACHE_LINE)
    }
}
