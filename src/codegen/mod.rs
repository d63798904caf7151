//! Prints Rust values as CUDA C++.

pub mod index;

use crate::error::Error;

/// A value that a kernel's generated header can declare.
pub trait ToCuda {
    /// CUDA C++ that declares this value at namespace scope under `name`, a checked identifier.
    /// The text includes whatever headers it needs.
    fn to_cuda(&self, name: &str) -> Result<String, Error>;
}
