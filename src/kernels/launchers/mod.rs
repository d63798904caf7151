//! Plans and one-call forms of the bundled operations.

#[cfg(feature = "fill")]
mod fill;
#[cfg(feature = "gemm-core")]
mod gemm;
#[cfg(feature = "relayout")]
mod relayout;

#[cfg(feature = "fill")]
pub use fill::*;
#[cfg(feature = "gemm-core")]
pub use gemm::*;
#[cfg(feature = "relayout")]
pub use relayout::*;
