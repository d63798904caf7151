//! Tests that need nvcc, and most of them a GPU. Those are ignored without the `gpu` feature.
//!
//! Each topic has a folder, whose `spec.rs` declares its kernels for build.rs.

mod banks;
mod elements;
mod gemm;
mod indexing;
mod relayout;
mod toolkit;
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
