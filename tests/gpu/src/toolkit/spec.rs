//! The kernels of these tests.

use tilewright::codegen::{In, Kernel, KernelSet, Out};
use tilewright::{Error, ensure, params};

params! {
    pub struct Scale { src: In<f32>, dst: Out<f32>, factor: f32, len: u32 }
}

/// The last is illegal, and is skipped.
pub const BLOCK_SIZES: [u32; 3] = [32, 256, 100];

pub fn scale(threads: &u32) -> Result<Kernel<Scale>, Error> {
    ensure!(threads.is_multiple_of(32), Invalid, *threads, " threads are not whole warps");
    Ok(Kernel::new("src/toolkit/scale.cu", "scale").threads(*threads))
}

pub fn add_to(kernels: &mut KernelSet) {
    kernels.kernel("scale", scale(&128).unwrap().shared_bytes(100_000));
    kernels.family("scales", BLOCK_SIZES, scale);
}
