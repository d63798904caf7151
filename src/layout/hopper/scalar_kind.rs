//! Sizes and names of the scalar kinds.

use crate::element::ScalarKind;

impl ScalarKind {
    /// The bytes of one element.
    pub const fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Its usual short name, such as `bf16` or `e4m3`.
    pub const fn name(self) -> &'static str {
        const NAMES: [&str; 14] = [
            "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "f16", "bf16",
            "e4m3", "e5m2",
        ];
        NAMES[self as usize]
    }
}
