//! Layouts, proofs and planners of the bundled kernels.

pub mod fill;
pub mod gemm;
pub mod relayout;
