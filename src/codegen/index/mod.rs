//! Prints layouts and descriptors as CUDA index code.

mod divisor;
mod expression;
mod layout;
mod members;
mod printer;

#[allow(unused_imports, reason = "traces use the rest")]
pub(crate) use expression::{Expression, Operator};
#[allow(unused_imports, reason = "traces use the rest")]
pub(crate) use printer::{Code, Printer};
