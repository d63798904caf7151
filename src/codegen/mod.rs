//! Prints Rust values as CUDA C++: layouts, parameter structs and kernel entry points.

mod declaration;
pub mod index;
mod kernel;
mod params;

pub use declaration::{ToCuda, TypeAlias, check_identifier, declare_type};
pub use kernel::{Definition, Kernel, LaunchShape, Target};
pub use params::{In, Out, TensorMap, fingerprint};
