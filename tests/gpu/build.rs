//! Compiles the kernels of the tests, as a downstream crate would.
#![allow(dead_code, reason = "the specs also hold what only the tests use")]

#[cfg(feature = "banks")]
#[path = "src/banks/spec.rs"]
mod banks;
#[cfg(feature = "elements")]
#[path = "src/elements/spec.rs"]
mod elements;
#[cfg(feature = "gemm")]
#[path = "src/gemm/spec.rs"]
mod gemm;
#[cfg(feature = "indexing")]
#[path = "src/indexing/spec.rs"]
mod indexing;
#[cfg(feature = "toolkit")]
#[path = "src/toolkit/spec.rs"]
mod toolkit;
#[cfg(feature = "trace")]
#[path = "src/trace/spec.rs"]
mod trace;

fn main() -> Result<(), tilewright::BuildError> {
    #[allow(unused_mut)]
    let mut kernels = tilewright::codegen::KernelSet::default();
    #[cfg(feature = "banks")]
    banks::add_to(&mut kernels);
    #[cfg(feature = "elements")]
    elements::add_to(&mut kernels);
    #[cfg(feature = "gemm")]
    gemm::add_to(&mut kernels);
    #[cfg(feature = "indexing")]
    indexing::add_to(&mut kernels);
    #[cfg(feature = "toolkit")]
    toolkit::add_to(&mut kernels);
    #[cfg(feature = "trace")]
    trace::add_to(&mut kernels);
    tilewright::Build::new().kernels(kernels).compile()
}
