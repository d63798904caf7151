//! Kernels and GEMM epilogues written in Rust.
//!
//! A closure runs once, on [`Value`]s that record what is done to them. The recording is printed as
//! CUDA by a build script, or run on the host by an interpreter that checks every access.
//! [`Trace`] is a whole kernel, and [`Epilogue`] the function that a bundled GEMM applies to each
//! element. docs/tracing.md is the guide.

mod arithmetic;
mod context;
mod convergence;
mod divisors;
mod epilogue;
mod fragment;
mod functions;
mod init;
mod interpreter;
mod kernel;
mod memory;
mod operators;
mod pair;
mod position;
mod print;
mod program;
mod recorder;
mod shadow;
mod signature;
mod simplify;
mod spelling;
mod value;
mod vector;

pub(crate) use arithmetic::{from_bits, to_bits};
pub use context::{Context, Otherwise};
pub use divisors::Divisors;
pub use epilogue::{Epilogue, EpilogueInput, EpilogueUses, EpilogueValues, gelu, relu, silu};
pub use fragment::{Fragment, Matrix};
pub use init::{Init, Sequence};
#[doc(hidden)]
pub use interpreter::HostBuffers;
pub use kernel::Trace;
pub use memory::{Shared, Slice, SliceMut};
pub(crate) use pair::Pair;
pub use position::{IntoPosition, Locate, Position};
#[allow(unused_imports, reason = "only a launch binds device buffers")]
pub(crate) use signature::Bound;
#[doc(hidden)]
pub use signature::Packed;
pub use signature::{Argument, Extents, Parameter, Params, Table};
pub use value::{IntoValue, Traceable, Untyped, Value};
