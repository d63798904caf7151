//! The thread-value layouts of tensor-core and copy instructions, and wgmma's shared-memory atoms.
//!
//! A thread-value layout has two modes. It maps `(thread, value)` to the index of an element of a
//! tile, first mode fastest: `m + M * n` in an `M` by `N` tile. Composing the tile's own layout with
//! it gives each thread's offsets.

mod copy;
mod fragment;
mod mma;
mod shared;
mod tiled;

pub use copy::CopyAtom;
pub use fragment::Fragment;
pub use mma::MmaAtom;
pub use shared::{Major, SwizzleSpan, wgmma_smem};
pub use tiled::{TiledCopy, TiledMma};
