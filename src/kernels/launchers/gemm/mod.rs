//! Plans and launches products.

mod api;
mod portable;
mod schedule;

pub use api::*;
pub use schedule::{GemmKernels, Paths};
