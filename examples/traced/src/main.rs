//! Two kernels written in Rust. Each is checked in the interpreter, and then on a GPU if there is
//! one, where the transpose is also timed beside a plain copy.

mod gemm;
mod transpose;

use std::sync::Arc;

use tilewright::cuda::{Gpu, Result, Traced, time_each};
use tilewright::cudarc::driver::CudaStream;
use tilewright::element::{Scalar, bf16};
use tilewright::include_kernel;
use tilewright::tensor::{View, ViewMut, reference_gemm};

static TRANSPOSE: Traced<transpose::Parameters> =
    Traced::new(include_kernel!("transpose"), transpose::trace);
static GEMM: Traced<gemm::Parameters> = Traced::new(include_kernel!("gemm"), gemm::trace);

/// Where a kernel runs. `None` is the interpreter.
type Device<'a> = Option<(&'a Gpu, &'a Arc<CudaStream>)>;

fn main() -> Result<()> {
    check_transpose(None, [130, 75])?;
    check_gemm(None, [70, 90, 100])?;
    println!("Both kernels are right in the interpreter.");
    let gpu = match Gpu::new(0) {
        Ok(gpu) => gpu,
        Err(reason) => {
            println!("Nothing ran on a GPU: {reason}.");
            return Ok(());
        }
    };
    let stream = gpu.context().new_stream()?;
    for [m, n, k] in [[1, 1, 1], [70, 90, 100], [1024, 1000, 777]] {
        check_transpose(Some((&gpu, &stream)), [m, n])?;
        check_gemm(Some((&gpu, &stream)), [m, n, k])?;
    }
    println!("Both are right on the GPU.");
    for lengths in [[4096, 4096], [8192, 8192], [10000, 3000], [4095, 4097], [8191, 8193]] {
        time_transpose(&gpu, &stream, lengths)?;
    }
    Ok(())
}

fn grid([rows, columns]: [u32; 2], side: u32) -> [u32; 3] {
    [columns.div_ceil(side), rows.div_ceil(side), 1]
}

fn transpose_grid([rows, columns]: [u32; 2]) -> [u32; 3] {
    grid([columns, rows + transpose::SECTOR - 1], transpose::SIDE)
}

fn random<T: Scalar>(seed: u64, len: u32) -> Result<Vec<T>> {
    let mut values = vec![T::zero(); len as usize];
    ViewMut::row_major(&mut values, &[len as usize])?.fill_uniform(seed, -1.0, 1.0)?;
    Ok(values)
}

fn matrix<T>(values: &[T], rows: u32, columns: u32) -> Result<View<'_, T>> {
    Ok(View::row_major(values, &[rows as usize, columns as usize])?)
}

fn check_transpose(device: Device<'_>, lengths @ [rows, columns]: [u32; 2]) -> Result<()> {
    let (src, grid) = (random::<f32>(1, rows * columns)?, transpose_grid(lengths));
    let mut dst = vec![f32::NAN; src.len()];
    if let Some((gpu, stream)) = device {
        let (input, mut output) = (stream.clone_htod(&src)?, stream.clone_htod(&dst)?);
        TRANSPOSE.launch(gpu, stream, grid, (&input, &mut output, lengths))?;
        dst = stream.clone_dtoh(&output)?;
    } else {
        TRANSPOSE.trace()?.interpret(grid, (&src, &mut dst, lengths))?;
    }
    Ok(matrix(&dst, columns, rows)?.check_equal(&matrix(&src, rows, columns)?.permute(&[1, 0])?)?)
}

fn check_gemm(device: Device<'_>, lengths @ [m, n, k]: [u32; 3]) -> Result<()> {
    let (a, b, grid) = (random::<bf16>(1, m * k)?, random(2, n * k)?, grid([m, n], gemm::SIDE));
    let mut c = vec![f32::NAN; (m * n) as usize];
    let mut expected = c.clone();
    if let Some((gpu, stream)) = device {
        let (a, b, mut sums) =
            (stream.clone_htod(&a)?, stream.clone_htod(&b)?, stream.clone_htod(&c)?);
        GEMM.launch(gpu, stream, grid, (&a, &b, &mut sums, lengths))?;
        c = stream.clone_dtoh(&sums)?;
    } else {
        GEMM.trace()?.interpret(grid, (&a, &b, &mut c, lengths))?;
    }
    let (a, b) = (matrix(&a, m, k)?, matrix(&b, n, k)?.permute(&[1, 0])?);
    reference_gemm(
        1.0_f64,
        &a,
        &b,
        0.0,
        &mut ViewMut::row_major(&mut expected, &[m as usize, n as usize])?,
    )?;
    Ok(matrix(&c, m, n)?.check_close(&matrix(&expected, m, n)?, 1e-4, 1e-5)?)
}

fn time_transpose(gpu: &Gpu, stream: &Arc<CudaStream>, lengths: [u32; 2]) -> Result<()> {
    let src = stream.clone_htod(&random::<f32>(3, lengths[1])?.repeat(lengths[0] as usize))?;
    let (mut dst, grid) = (src.clone(), transpose_grid(lengths));
    let times = time_each(stream, &[true, false], |&is_traced| match is_traced {
        true => TRANSPOSE.launch(gpu, stream, grid, (&src, &mut dst, lengths)),
        false => Ok(stream.memcpy_dtod(&src, &mut dst)?),
    })?;
    let share = times[1].div_duration_f64(times[0]);
    println!(
        "{lengths:?}: transpose {:.1?}, copy {:.1?}: {share:.2} of its speed",
        times[0], times[1]
    );
    Ok(())
}

#[test]
fn the_transpose_is_right_in_the_interpreter() -> Result<()> {
    [[1, 1], [64, 128], [127, 9], [130, 75]]
        .into_iter()
        .try_for_each(|lengths| check_transpose(None, lengths))
}

#[test]
fn the_gemm_is_right_in_the_interpreter() -> Result<()> {
    [[3, 5, 0], [64, 64, 64], [70, 90, 100]]
        .into_iter()
        .try_for_each(|lengths| check_gemm(None, lengths))
}
