//! Tensor layouts as Rust constants: checked by the compiler, printed as CUDA, launched through
//! cudarc. It has the algebra of NVIDIA's CuTe and the descriptors of AMD's Composable Kernel.
//!
//! ```
//! use tilewright::layout::{Layout, Tiler};
//! use tilewright::{expect, layout};
//!
//! const MATRIX: Layout = layout!((128, 64) : (64, 1));
//! const TILES: Layout = expect(MATRIX.zipped_divide(Tiler::Sizes(&[16, 8])));
//! assert_eq!(TILES.to_string(), "((16,8),(8,8)):((64,1),(1024,8))");
//! ```
//!
//! | feature | gives | needs |
//! |---|---|---|
//! | none | [`StaticallyIndexedArray`], [`element`], [`layout`](mod@layout), [`tensor`] | not even `std` |
//! | `std`, the default | `codegen`, `trace`, and the host's products in `kernels` | |
//! | `build` | `Build`, for build scripts | nvcc |
//! | `cuda` | `cuda`, the launch layer | a driver, at run time |
//! | `kernels` | all of `gemm`, `relayout` and `fill` | nvcc |
//! | `gemm-bf16`, `-f16`, `-fp8`, `-i8`, `-f32`, `-f64` | the parts of `gemm` | nvcc |
//! | `cli`, `ndarray`, `rayon` | the command line; ndarray's views; threads for host copies | |
#![cfg_attr(not(any(feature = "std", test)), no_std)]

// The layers, lowest first. What is hidden or private here is exported at the root, below.
#[doc(hidden)]
pub mod error;

#[doc(hidden)]
pub mod compile_time;
mod element_picker;
mod static_array;

pub mod element;
pub mod layout;
pub mod tensor;

#[cfg(feature = "std")]
pub mod codegen;
#[cfg(feature = "std")]
pub mod trace;

#[cfg(feature = "build")]
mod builder;
#[cfg(feature = "cuda")]
pub mod cuda;

#[cfg(feature = "std")]
pub mod kernels;

#[cfg(feature = "build")]
pub use builder::{Build, BuildError};
// The compiler's messages name the bounds by this shorter path.
#[doc(hidden)]
pub use compile_time::detail;
#[doc(inline)]
pub use compile_time::{
    Container, InRange, IndexTuple, Number, Permutation, PickList, Picks, PicksInRange, SameSize,
    Sequence, SequenceOp, StaticBuffer, ToNumber, Tuple, TupleElement, ford,
};
pub use element_picker::{ConstantContainerElementPicker, ContainerElementPicker};
#[doc(inline)]
pub use error::{Error, ErrorKind, expect};
pub use static_array::{MultiIndex, StaticallyIndexedArray};

#[cfg(feature = "cuda")]
pub use cudarc;
pub use {const_default, float8, generic_array, half, num_traits, typenum};

/// Compiles and runs the manual's examples.
#[cfg(all(doctest, feature = "kernels", feature = "ndarray"))]
mod manual {
    macro_rules! pages {
        ($($name:ident = $path:literal;)*) => {$(
            #[doc = include_str!(concat!("../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme = "README.md";
        coming_from = "docs/coming-from-cute-and-ck.md";
        containers = "docs/containers.md";
        descriptors = "docs/descriptors.md";
        kernels = "docs/kernels.md";
        layouts = "docs/layouts.md";
        products = "docs/products.md";
        proofs = "docs/proofs.md";
        relayout = "docs/relayout.md";
        tensors = "docs/tensors.md";
        tracing = "docs/tracing.md";
        tutorial = "docs/tutorial.md";
    }
}
