//! Prints Rust values as CUDA C++: layouts, parameter structs and kernel entry points.

mod declaration;
mod hopper;
pub mod index;
mod kernel;
mod kernel_set;
mod params;

pub use declaration::ToCuda;
pub(crate) use declaration::{TypeAlias, check_identifier, declare_type, joined};
pub(crate) use kernel::Definition;
pub use kernel::{Kernel, LaunchShape, Target};
pub use kernel_set::KernelSet;
#[allow(unused_imports, reason = "only the builder reads a set")]
pub(crate) use kernel_set::{Group, Unit};
#[doc(hidden)]
pub use params::fingerprint;
pub use params::{In, Out, TensorMap};
