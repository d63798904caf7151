//! Tensor layouts as Rust constants: checked by the compiler, printed as CUDA, launched through
//! cudarc.
#![cfg_attr(not(any(feature = "std", test)), no_std)]

pub mod compile_time;
pub mod element;
pub mod element_picker;
pub mod error;
pub mod layout;
pub mod static_array;
pub mod tensor;

#[cfg(feature = "build")]
pub mod builder;
#[cfg(feature = "std")]
pub mod codegen;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "std")]
pub mod kernels;
#[cfg(feature = "std")]
pub mod trace;

#[cfg(feature = "cuda")]
pub use cudarc;
pub use {const_default, float8, generic_array, half, num_traits, typenum};

#[cfg(feature = "build")]
pub use builder::{Build, BuildError};
pub use compile_time::*;
pub use element_picker::*;
pub use error::{Error, ErrorKind, expect};
pub use static_array::*;
