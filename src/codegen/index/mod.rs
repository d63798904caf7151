//! Prints layouts and descriptors as CUDA index code.

mod descriptor;
mod divisor;
mod expression;
mod launch;
mod layout;
mod members;
mod printer;

pub(crate) use expression::{Expression, Operator};
pub(crate) use printer::Printer;

#[doc(hidden)]
pub use launch::bind;
pub use launch::{Bound, LaunchDescriptor};

/// What `launch_descriptor!` is built on.
#[doc(hidden)]
pub mod __private {
    pub use super::launch::{SelectWords, WordArray, WordsOf, word_count};
}
