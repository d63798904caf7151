//! The launch-time operands of the epilogue hook, as kernels-cu/tilewright/epilogue.cuh reads them.

use crate::codegen::In;
use crate::element::ScalarKind;
use crate::params;

params! {
    /// A vector over the output's rows or columns.
    pub struct HookVector {
        /// Null if the operand is absent.
        data: In<u8>,
        /// 1, or 0 where one element serves every index.
        stride: u16,
        /// `tw::VectorFormat`.
        format: u16,
        /// Every element of an absent operand.
        absent: f32,
    }

    /// What an epilogue reads, beside the sums and the addend.
    pub struct HookOperands {
        /// Scalars hold an accumulator's bits in their low bytes. This one is alpha.
        scalar0: u64,
        /// Beta.
        scalar1: u64,
        row0: HookVector,
        row1: HookVector,
        column0: HookVector,
        column1: HookVector,
    }
}

impl HookVector {
    /// The vector whose every element is `value`.
    pub const fn constant(value: f32) -> Self {
        Self { data: In::NULL, stride: 0, format: 0, absent: value }
    }

    /// A vector in device memory, if its elements are f32, f16 or bf16.
    pub const fn new(data: In<u8>, kind: ScalarKind, broadcast: bool) -> Option<Self> {
        let format = match kind {
            ScalarKind::F32 => 0,
            ScalarKind::F16 => 1,
            ScalarKind::Bf16 => 2,
            _ => return None,
        };
        Some(Self { data, stride: !broadcast as u16, format, absent: 0.0 })
    }
}

impl HookOperands {
    /// Alpha 1 and beta 0 in this accumulator type, and no vectors.
    pub const fn identity(accumulator: ScalarKind) -> Self {
        let scalar0 = match accumulator {
            ScalarKind::F64 => 1_f64.to_bits(),
            ScalarKind::F32 => 1_f32.to_bits() as u64,
            _ => 1,
        };
        let none = HookVector::constant(0.0);
        Self { scalar0, scalar1: 0, row0: none, row1: none, column0: none, column1: none }
    }
}
