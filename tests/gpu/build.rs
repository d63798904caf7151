//! Compiles the kernels of the tests, as a downstream crate would.
#![allow(dead_code, reason = "the specs also hold what only the tests use")]

#[path = "src/banks/spec.rs"]
mod banks;
#[path = "src/elements/spec.rs"]
mod elements;
#[path = "src/gemm/spec.rs"]
mod gemm;
#[path = "src/indexing/spec.rs"]
mod indexing;
#[path = "src/toolkit/spec.rs"]
mod toolkit;
#[path = "src/trace/spec.rs"]
mod trace;

fn main() -> Result<(), tilewright::BuildError> {
    let mut kernels = tilewright::codegen::KernelSet::default();
    banks::add_to(&mut kernels);
    elements::add_to(&mut kernels);
    gemm::add_to(&mut kernels);
    indexing::add_to(&mut kernels);
    toolkit::add_to(&mut kernels);
    trace::add_to(&mut kernels);
    tilewright::Build::new().kernels(kernels).compile()
}
