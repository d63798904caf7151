//! The least that a crate with a kernel of its own needs: `cargo run -p scale`.

mod spec;

use spec::Scale;
use tilewright::cuda::{Compiled, Gpu, Result};
use tilewright::include_kernel;

static SCALE: Compiled<Scale> = include_kernel!("scale");

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let stream = gpu.context().default_stream();
    let (x, mut y, len) = (stream.clone_htod(&[1.0, 2.0, 3.0])?, stream.alloc_zeros(3)?, 3);

    let mut launcher = gpu.on(&stream)?;
    let params = Scale { src: launcher.read(&x)?, dst: launcher.write(&mut y)?, factor: 2.0, len };
    // SAFETY: the kernel stays below `len`, the length of both buffers.
    unsafe { launcher.launch(&SCALE, len.div_ceil(SCALE.shape().threads()), &params)? };
    drop(launcher);

    println!("{:?}", stream.clone_dtoh(&y)?);
    Ok(())
}
