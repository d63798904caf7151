//! Tiles and views over host memory, with fills, comparisons, copies and a reference GEMM.

mod compare;
mod copy;
mod described;
mod fill;
#[cfg(feature = "std")]
mod gemm;
#[cfg(feature = "std")]
mod guarded;
#[cfg(feature = "ndarray")]
mod ndarray;
mod rearrange;
mod reduce;
mod simd;
mod tile;
mod view;
mod walk;
#[cfg(feature = "std")]
mod window;

pub use compare::Coordinate;
pub use copy::{copy, copy_cast, copy_padded, copy_within};
pub use described::Described;
pub use fill::TensorFillLinearFunc;
#[cfg(feature = "std")]
pub use gemm::{Accumulator, reference_gemm};
#[cfg(feature = "std")]
pub use guarded::Guarded;
pub use reduce::Deviation;
pub use tile::Tile;
pub use view::{View, ViewLayout, ViewMut};
pub use walk::Iter;
#[cfg(feature = "std")]
pub use window::{DistributedTile, TileWindow};
