//! An operand of the kernel for small matrices: how it is copied, and where it lies.

use super::CHUNK;
use super::banks::gather;
use super::lines::{LineSwizzle, Lines};
use super::modes::{Input, input_span};
use super::tile::LEAST_SHARED_BYTES;
use crate::codegen::In;
use crate::kernels::specs::gemm::{Mode, Problem};
use crate::layout::index::Divisor;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

/// Bytes that are copied as they lie keep their place within this many.
pub(super) const CACHE_LINE: u32 = 128;

params! {
    /// An operand, as lines of contiguous elements. Sizes are in bytes.
    pub struct SmallOperand {
        data: In<u8>,
        /// From `data` to the end of its highest element.
        end: i64,
        line_stride: i32,
        /// What a matrix's stride adds to that of its lines.
        matrix_gap: i32,
        line_bytes: u32,
        /// Of a matrix.
        lines: Divisor,
        /// What of a line's last chunk is the line.
        last_masks: Array<u32, 4>,
        /// In shared memory.
        buffers: Array<u32, 2>,
        swizzle: LineSwizzle,
        by_pitch: Divisor,
        /// A block's threads cover this many times 8 lines, a chunk each.
        eights_at_once: u32,
        pitch: u32,
        matrix_pitch: u32,
        depth_pitch: u32,
        mn_major: bool,
        /// Whether every line starts a chunk.
        aligned: bool,
        /// Whether each line follows the one before, from one matrix to the next too.
        gapless: bool,
        /// Whether it gives way in the L2 cache, so that the output stays there.
        spares_cache: bool,
    }
}

impl SmallOperand {
    /// `None` unless its rows or columns are contiguous, and `threads` cover 8 of them at once.
    pub(super) fn new(
        problem: &Problem,
        [matrix, mn, depth]: [Mode; 3],
        input: Input,
        threads: u32,
    ) -> Option<Self> {
        let stride = input.stride();
        let Lines { mn_major, along, lines, aligned } = Lines::of(problem, [mn, depth], input)?;
        let line_bytes = 2 * along.len as u32;
        let line_stride = if lines.len == 1 { along.len as isize } else { stride(&lines) };
        let matrix_gap = match matrix.len {
            1 => 0,
            _ => stride(&matrix).checked_sub(line_stride.checked_mul(lines.len as isize)?)?,
        };
        let gapless = line_stride == along.len as isize && matrix_gap == 0;
        // A single line may be aligned without filling its last chunk.
        let gapless = gapless && (!aligned || line_bytes.is_multiple_of(CHUNK));
        let in_bytes = |elements: isize| i32::try_from(elements).ok()?.checked_mul(2);
        let pitch = line_bytes.next_multiple_of(CHUNK);
        pitch.checked_mul(lines.len as u32).filter(|&bytes| bytes < LEAST_SHARED_BYTES)?;
        let last_mask = u128::MAX >> (8 * (pitch - line_bytes));
        Some(Self {
            data: In::NULL,
            end: input_span(problem, input).end,
            line_stride: in_bytes(line_stride)?,
            matrix_gap: in_bytes(matrix_gap)?,
            line_bytes,
            lines: Divisor::new(lines.len as u32).ok()?,
            last_masks: Array::from_fn(|word| (last_mask >> (32 * word)) as u32),
            buffers: Array::new([0; 2]),
            swizzle: LineSwizzle::of(pitch)?,
            by_pitch: Divisor::new(pitch).ok()?,
            eights_at_once: Some(threads * CHUNK / (8 * pitch)).filter(|&eights| eights > 0)?,
            pitch,
            matrix_pitch: pitch * lines.len as u32,
            depth_pitch: if mn_major { pitch } else { 2 },
            mn_major,
            aligned,
            gapless,
            spares_cache: false,
        })
    }

    /// For a kernel that gathers from lines as they lie. `None` if they have gaps.
    pub(super) fn left_unaligned(self) -> Option<Self> {
        let (pitch, matrix_pitch) = (self.line_bytes, self.lines.get() * self.line_bytes);
        let depth_pitch = if self.mn_major { pitch } else { 2 };
        self.gapless.then_some(Self { pitch, matrix_pitch, depth_pitch, aligned: false, ..self })
    }

    /// The bank conflicts of such a kernel's reads.
    pub(super) fn gather_conflicts(&self) -> Option<u32> {
        let line = i64::from(self.line_bytes / 2);
        let steps = if self.mn_major { [2 * line, 1] } else { [2, line] };
        Some(gather(steps, 1).ok()?.bank_conflicts().ok()? as u32)
    }

    /// The bytes of a matrix in the second buffer, in a block that takes one turn or several.
    pub(super) fn second_pitch(&self, gathers: bool, has_turns: bool) -> u32 {
        match (self.aligned || gathers, has_turns) {
            (true, true) => self.matrix_pitch,
            (true, false) => 0,
            (false, _) => self.lines.get() * self.line_bytes,
        }
    }

    /// Whether the offsets within this many matrices fit the kernel's 32 bits.
    pub(super) fn can_reach(&self, matrices: u32) -> bool {
        let lines = i64::from(self.lines.get()) * i64::from(self.line_stride).abs();
        i32::try_from(i64::from(matrices) * (lines + i64::from(self.matrix_gap).abs())).is_ok()
    }

    /// The instructions of a warp that brings 32 chunks to their place.
    pub(super) fn instructions(&self) -> u32 {
        match (self.aligned, self.gapless) {
            (true, true) => 8,
            (true, false) => 18,
            (false, true) => 36,
            (false, false) => 150,
        }
    }
}
