//! What the kernels that copy an operand's contiguous lines have in common.

use super::banks::swizzle_of_lines;
use super::modes::Input;
use crate::codegen::In;
use crate::kernels::specs::gemm::{Addresses, Mode, Problem};
use crate::layout::Swizzle;
use crate::params;

params! {
    /// The address bits that change, and how far above them are those that change them.
    pub struct LineSwizzle { bits: u32, shift: u32 }
}

impl LineSwizzle {
    pub(super) const NONE: Self = Self { bits: 0, shift: 0 };

    /// From a swizzle on elements of this size.
    pub(super) fn new(swizzle: Swizzle, element_bytes: i64) -> Self {
        let bits = (((1 << swizzle.bits()) - 1) << swizzle.base()) * element_bytes as u32;
        Self { bits, shift: swizzle.shift() as u32 }
    }

    /// For aligned lines that are this many bytes apart in shared memory.
    pub(super) fn of(pitch: u32) -> Option<Self> {
        swizzle_of_lines(pitch.into()).ok().map(|swizzle| Self::new(swizzle, 1))
    }

    pub(super) fn is_none(&self) -> bool {
        self.bits == 0
    }
}

/// The rows or the columns of a 16-bit operand, whichever are contiguous.
pub(super) struct Lines {
    pub mn_major: bool,
    /// The mode within a line, and the one from line to line.
    pub along: Mode,
    pub lines: Mode,
    /// Whether every line starts a chunk.
    pub aligned: bool,
}

impl Lines {
    pub fn of(problem: &Problem, [mn, depth]: [Mode; 2], input: Input) -> Option<Self> {
        let stride = input.stride();
        let is_contiguous = |mode: &Mode| mode.len == 1 || stride(mode) == 1;
        let mn_major = !is_contiguous(&depth) || (depth.len == 1 && is_contiguous(&mn));
        let (along, lines) = if mn_major { (mn, depth) } else { (depth, mn) };
        let aligned = input.alignment(problem) == 16
            && problem.batch.iter().chain([&lines]).all(|mode| stride(mode) % 8 == 0);
        is_contiguous(&along).then_some(Self { mn_major, along, lines, aligned })
    }
}

pub(super) fn has_plain_16_bit_inputs(problem: &Problem) -> bool {
    problem.flavor.inputs[0].bytes() == 2 && problem.has_plain_inputs()
}

/// A and B, or B and A.
pub(super) fn left_and_right(addresses: &Addresses, swapped: bool) -> [In<u8>; 2] {
    let Addresses { a, b, .. } = *addresses;
    if swapped { [b, a] } else { [a, b] }.map(In::from_address)
}
