//! Plans and launches products.

mod api;
mod portable;
mod schedule;

pub use api::*;
#[doc(hidden)]
pub use portable::*;
pub use schedule::{GemmKernels, Paths};
