//! Tests that need nvcc, and most of them a GPU. Those are ignored without the `gpu` feature.
//!
//! Each topic has a folder and a feature. Its `spec.rs` declares its kernels for build.rs.
#![cfg(test)]

#[cfg(feature = "banks")]
mod banks;
#[cfg(feature = "elements")]
mod elements;
#[cfg(feature = "gemm")]
mod gemm;
#[cfg(feature = "indexing")]
mod indexing;
#[cfg(feature = "portable")]
mod portable;
#[cfg(feature = "relayout")]
mod relayout;
#[cfg(feature = "toolkit")]
mod toolkit;
#[cfg(feature = "trace")]
mod trace;

use std::sync::Arc;

use tilewright::cuda::Gpu;
use tilewright::cudarc::driver::CudaStream;

/// The first GPU, and a stream of the test's own.
fn open() -> (Gpu, Arc<CudaStream>) {
    let gpu = Gpu::new(0).unwrap();
    let stream = gpu.context().new_stream().unwrap();
    (gpu, stream)
}
