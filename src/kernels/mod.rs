//! The bundled operations, in two halves.
//!
//! [`specs`] holds their layouts, proofs and planners. It is pure, so build.rs includes it and its
//! tests need no GPU. The launchers embed what build.rs compiled, and need their cargo features.

pub mod host;
#[cfg(feature = "_bundled")]
mod launchers;
pub mod specs;

#[cfg(feature = "_bundled")]
pub use launchers::*;
pub use specs::gemm::{
    Activation, Convolution, Flavor, Fusion, Operands, Precision, Product, Recipe, einsum_lengths,
};
