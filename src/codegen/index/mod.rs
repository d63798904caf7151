//! Prints layouts and descriptors as CUDA index code.

mod descriptor;
mod divisor;
mod expression;
mod launch;
mod layout;
mod members;
mod printer;

#[allow(unused_imports, reason = "traces use the rest")]
pub(crate) use expression::{Expression, Operator};
#[allow(unused_imports, reason = "traces use the rest")]
pub(crate) use printer::{Code, Printer};

pub use launch::{Bound, LaunchDescriptor, bind};

/// What `launch_descriptor!` is built on.
#[doc(hidden)]
pub mod __private {
    pub use super::launch::{SelectWords, WordArray, word_count};
}
