//! Plans and launches products.

mod api;
mod correction;
mod hopper;
mod kernels;
mod portable;
mod schedule;
mod search;

pub use api::*;
pub use kernels::GemmKernels;
#[doc(hidden)]
pub use portable::*;
pub use search::Paths;
