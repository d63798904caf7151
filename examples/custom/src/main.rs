//! A kernel, a map and a product's epilogue, all written in Rust and checked on a GPU:
//! `cargo run --release -p custom`.

mod kernels;
mod recipe;

use std::sync::Arc;

use kernels::{RowSums, add};
use tilewright::cuda::{Gpu, Result, Traced};
use tilewright::cudarc::driver::CudaStream;
use tilewright::half::bf16;
use tilewright::kernels::{CompiledMap, Fill, GemmKernels, Operands, Product, host};
use tilewright::layout::Strided;
use tilewright::tensor::{View, ViewMut};
use tilewright::{include_gemm_kernels, include_kernel};

static ROW_SUMS: Traced<RowSums> = Traced::new(include_kernel!("row_sums"), kernels::row_sums);
static ADD: CompiledMap<f32, bf16, 2> = CompiledMap::new(include_kernel!("add"), add);
static MASKED: GemmKernels = include_gemm_kernels!("masked", recipe::recipe());

const ROWS: usize = 300;
const COLUMNS: usize = 72;

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let stream = gpu.context().new_stream()?;
    sum_rows(gpu.clone(), stream.clone())?;
    add_bias(gpu.clone(), stream.clone())?;
    mask_scores(gpu, stream)?;
    println!("the GPU agrees with the host");
    Ok(())
}

fn sum_rows(gpu: Gpu, stream: Arc<CudaStream>) -> Result<()> {
    let (view, mut buffer) =
        (Strided::row_major(&[ROWS, COLUMNS])?, stream.alloc_zeros::<f32>(ROWS * COLUMNS)?);
    gpu.fill(&stream, (&mut buffer, &view), Fill::Uniform { seed: 1, low: -1.0, high: 1.0 })?;
    let (matrix, mut sums) = (buffer, stream.alloc_zeros(ROWS)?);
    let (blocks, columns) = (ROWS.div_ceil(128) as u32, COLUMNS as u32);
    ROW_SUMS.launch(&gpu, &stream, blocks, (&matrix, &mut sums, columns))?;

    let expected: Vec<f32> =
        stream.clone_dtoh(&matrix)?.chunks(COLUMNS).map(|row| row.iter().sum()).collect();
    assert_eq!(stream.clone_dtoh(&sums)?, expected);
    Ok(())
}

fn add_bias(gpu: Gpu, stream: Arc<CudaStream>) -> Result<()> {
    let matrix = Strided::row_major(&[2, 3])?;
    let each_row = Strided::row_major(&[3])?.broadcast(matrix.lengths())?;
    let (x, bias) = (
        stream.clone_htod(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?,
        stream.clone_htod(&[10.0, 20.0, 30.0])?,
    );
    let mut sum = stream.alloc_zeros(matrix.size())?;
    ADD.run(&gpu, &stream, [(&x, &matrix), (&bias, &each_row)], (&mut sum, &matrix))?;
    assert_eq!(stream.clone_dtoh(&sum)?, [11_u8, 22, 33, 14, 25, 36].map(bf16::from));
    Ok(())
}

fn mask_scores(gpu: Gpu, stream: Arc<CudaStream>) -> Result<()> {
    let (input, output) =
        (Strided::row_major(&[ROWS, COLUMNS])?, Strided::row_major(&[ROWS, ROWS])?);
    let product = Product::matmul(input, input.transpose()?, output);
    let [mut q, mut k] = [(); 2].map(|()| vec![bf16::ZERO; input.size()]);
    ViewMut::new(&mut q, input)?.fill_gaussian(1, 0.0, 1.0)?;
    ViewMut::new(&mut k, input)?.fill_gaussian(2, 0.0, 1.0)?;

    let mut scores = vec![0_f32; output.size()];
    host::product_with(
        &recipe::causal_mask(),
        &product,
        Operands::new(&q, &k, &mut scores).alpha(0.125),
    )?;
    let expected = View::new(&scores, output)?;

    let (q, k) = (stream.clone_htod(&q)?, stream.clone_htod(&k)?);
    let mut scores = stream.alloc_zeros::<f32>(output.size())?;
    let plan = gpu.product_planner().kernels(&MASKED).plan(&product)?;
    plan.run(&stream, Operands::new(&q, &k, &mut scores).alpha(0.125))?;
    Ok(View::new(&stream.clone_dtoh(&scores)?, output)?.check_close(&expected, 1e-4, 1e-5)?)
}
