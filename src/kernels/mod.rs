//! The bundled operations: products, copies and fills.
//!
//! Each is a method of `cuda::Gpu`, under its cargo feature. What describes one, such as a
//! [`Product`] or a [`Recipe`], needs no feature, so build scripts and [`host`] take it too.

pub mod host;
#[cfg(feature = "_bundled")]
mod launchers;
// Layouts, proofs and planners. They are pure, so build.rs includes them and tests need no GPU.
#[doc(hidden)]
pub mod specs;

#[cfg(feature = "_bundled")]
pub use launchers::*;
#[doc(inline)]
pub use specs::fill::{Fill, Map};
#[doc(inline)]
pub use specs::gemm::{
    Activation, Convolution, Flavor, Fusion, Operands, Precision, Product, Recipe, einsum_lengths,
};

/// The proof of one copy's shared-memory accesses, which needs no GPU.
pub mod relayout {
    #[doc(inline)]
    pub use super::specs::relayout::{BankReport, Element, Request, SharedAccess};
}

/// The tiles of the Hopper product, for [`Recipe::add_tilings_to`].
pub mod hopper {
    #[doc(inline)]
    pub use super::specs::gemm::hopper::{Config, Form, Store, Tiles, Tiling, bundled_tilings};
}
