//! Tiles and views over host memory, with fills, comparisons, copies and a reference GEMM.

mod compare;
mod copy;
mod fill;
#[cfg(feature = "std")]
mod gemm;
#[cfg(feature = "std")]
mod guarded;
mod rearrange;
mod reduce;
mod simd;
mod view;
mod walk;

pub use compare::Coordinate;
pub use copy::{copy, copy_cast};
pub use fill::TensorFillLinearFunc;
#[cfg(feature = "std")]
pub use gemm::{Accumulator, reference_gemm};
#[cfg(feature = "std")]
pub use guarded::Guarded;
pub use reduce::Deviation;
pub use view::{View, ViewLayout, ViewMut};
pub use walk::Iter;
