//! Prints Rust values as CUDA C++: layouts, parameter structs and kernel entry points.

mod declaration;
mod hopper;
pub mod index;
mod kernel;
mod kernel_set;
mod params;

pub use declaration::{ToCuda, TypeAlias, check_identifier, declare_type};
pub use kernel::{Definition, Kernel, LaunchShape, Target};
pub use kernel_set::KernelSet;
#[allow(unused_imports, reason = "only the builder reads a set")]
pub(crate) use kernel_set::{Group, Unit};
pub use params::{In, Out, TensorMap, fingerprint};
