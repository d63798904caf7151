//! One bf16 product, D = A * Bᵀ, from layouts that are Rust constants.
//!
//! With the `gemm-bf16` feature and an NVIDIA GPU it runs there. Otherwise the CPU walks the same
//! tiles through the same layouts.

mod cpu;

use std::error::Error;
use std::time::Duration;

use tilewright::element::bf16;
use tilewright::expect;
use tilewright::kernels::Flavor;
use tilewright::kernels::hopper::{Config, Tiles, Tiling};
use tilewright::tensor::{View, ViewMut, reference_gemm};

/// A tile of 128 x 256 x 64, in 4 stages, for clusters of 2 blocks.
const TILING: Tiling = Tiling::new([128, 256, 64], 4, 2);
/// A tiling that cannot work stops the compiler here, with the reason.
const TILES: Tiles = expect(Tiles::new(&Config::new(Flavor::of::<bf16, bf16, bf16>(), TILING)));

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("tile          {TILING}");
    println!("A in shared   {}", TILES.stages[0][0].tma.layout());
    println!("B in shared   {}", TILES.stages[1][0].tma.layout());
    println!("accumulators  {}", TILES.mma.atom().c);
    println!("output piece  {}", TILES.piece.layout());
    println!("shared memory {} bytes\n", TILES.shared.bytes());

    #[cfg(feature = "gemm-bf16")]
    match tilewright::cuda::Gpu::new(0) {
        Ok(gpu) => return check(4096, |a, b, d, size| on_gpu(&gpu, a, b, d, size)),
        Err(reason) => println!("Running on the CPU, through the same layouts: {reason}"),
    }
    #[cfg(not(feature = "gemm-bf16"))]
    println!("Running on the CPU, through the same layouts: this build has no GPU kernels");
    check(512, cpu::multiply)
}

/// Runs `multiply` on random square matrices, and holds its result against the reference.
fn check(
    size: usize,
    multiply: impl Fn(&[bf16], &[bf16], &mut [bf16], usize) -> Result<Duration>,
) -> Result<()> {
    let lengths = [size, size];
    let [mut a, mut b, mut d] = [(); 3].map(|()| vec![bf16::NAN; size * size]);
    ViewMut::row_major(&mut a, &lengths)?.fill_gaussian(1, 0.0, 1.0)?;
    ViewMut::row_major(&mut b, &lengths)?.fill_gaussian(2, 0.0, 1.0)?;
    let time = multiply(&a, &b, &mut d, size)?;

    let mut sums = vec![0_f32; size * size];
    let mut expected = ViewMut::row_major(&mut sums, &lengths)?;
    let (a, b) = (View::row_major(&a, &lengths)?, View::row_major(&b, &lengths)?);
    reference_gemm(1_f32, &a, &b.transpose()?, 0.0, &mut expected)?;
    View::row_major(&d, &lengths)?.check_close(&expected.as_view(), 0.01, 1.0 / 256.0)?;
    println!("{size} x {size} x {size}: every element agrees with the f32 reference");
    let teraflops = 2.0 * (size as f64).powi(3) / time.as_secs_f64() / 1e12;
    println!("{time:.1?}, {teraflops:.3} TFLOP/s");
    Ok(())
}

#[cfg(feature = "gemm-bf16")]
fn on_gpu(
    gpu: &tilewright::cuda::Gpu,
    a: &[bf16],
    b: &[bf16],
    d: &mut [bf16],
    size: usize,
) -> Result<Duration> {
    use tilewright::kernels::{Operands, Product};

    let matrix = tilewright::layout::Strided::row_major(&[size, size])?;
    let plan = gpu.plan_product(&Product::matmul(matrix, matrix.transpose()?, matrix))?;
    println!("Running on {}: {plan}", gpu.context().name()?);
    let stream = gpu.context().default_stream();
    let [a, b, mut result] = [stream.clone_htod(a)?, stream.clone_htod(b)?, stream.clone_htod(d)?];
    let run = |(): &()| plan.run(&stream, Operands::new(&a, &b, &mut result));
    let time = tilewright::cuda::time_each(&stream, &[()], run)?[0];
    stream.memcpy_dtoh(&result, d)?;
    Ok(time)
}
