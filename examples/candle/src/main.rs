//! Layers of GPT-2 large in bf16, by candle and by tilewright: checked, then timed side by side.

use candle_core::{D, DType, Device, Error, Result, Tensor, bail};
use tilewright::cuda::time_each;
use tilewright::kernels::Activation::{Gelu, Identity};
use tilewright_candle::Tilewright;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

const BATCH: usize = 16;
const TOKENS: usize = 1024;
const WIDTH: usize = 1280;
const HEADS: usize = 20;
const WORDS: usize = 50257;

/// The error allowed, over the largest element: twice the most that rounding it to bf16 can cost.
const ROUNDING: f32 = 1.0 / 128.0;

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let ours = Tilewright::new(&device)?;
    let random = |lengths: &[usize], deviation: f32| {
        Tensor::randn(0.0, deviation, lengths, &device)?.to_dtype(DType::BF16)
    };
    let weight = |outputs, inputs| random(&[outputs, inputs], (inputs as f32).sqrt().recip());
    let x = random(&[BATCH, TOKENS, WIDTH], 1.0)?;

    println!("{:<24}{:>22}{:>22}", "", "error against f32", "microseconds");
    println!("{:<24}{:>11}{:>11}{1:>11}{2:>11}", "", "candle", "tilewright");

    let (up, up_bias) = (weight(4 * WIDTH, WIDTH)?, random(&[4 * WIDTH], 1.0)?);
    let (down, down_bias) = (weight(WIDTH, 4 * WIDTH)?, random(&[WIDTH], 1.0)?);
    compare(
        "feed-forward block",
        ROUNDING,
        [&x, &up, &up_bias, &down, &down_bias],
        |[x, up, up_bias, down, down_bias]| {
            let hidden = x.broadcast_matmul(&up.t()?)?.broadcast_add(up_bias)?.gelu()?;
            hidden.broadcast_matmul(&down.t()?)?.broadcast_add(down_bias)
        },
        |[x, up, up_bias, down, down_bias]| {
            ours.linear(&ours.linear(x, up, up_bias, Gelu)?, down, down_bias, Identity)
        },
    )?;

    compare(
        "50257-word projection",
        ROUNDING,
        [&x, &weight(WORDS, WIDTH)?],
        |[x, words]| x.broadcast_matmul(&words.t()?),
        |[x, words]| ours.project(x, words),
    )?;

    // Views into one tensor of queries, keys and values, as attention takes them.
    let all = random(&[BATCH, TOKENS, 3, HEADS, WIDTH / HEADS], 1.0)?;
    let keys = all.narrow(2, 1, 1)?.squeeze(2)?.transpose(1, 2)?;
    for (name, view) in [("split heads", &keys), ("transpose keys", &keys.t()?)] {
        compare(name, 0.0, [view], |[view]| view.contiguous(), |[view]| ours.contiguous(view))?;
    }
    Ok(())
}

/// Prints one row. It fails if `ours` is further than `tolerance` from what candle gets in f32.
fn compare<const N: usize>(
    name: &str,
    tolerance: f32,
    inputs: [&Tensor; N],
    candle: impl Fn([&Tensor; N]) -> Result<Tensor>,
    ours: impl Fn([&Tensor; N]) -> Result<Tensor>,
) -> Result<()> {
    let wide: Vec<_> = inputs.iter().map(|x| x.to_dtype(DType::F32)).collect::<Result<_>>()?;
    let reference = candle(std::array::from_fn(|index| &wide[index]))?;
    let scale = largest(&reference)?;
    let error = |result: Tensor| -> Result<f32> {
        Ok(largest(&result.to_dtype(DType::F32)?.sub(&reference)?)? / scale)
    };
    let (their_error, our_error) = (error(candle(inputs)?)?, error(ours(inputs)?)?);
    if our_error > tolerance {
        bail!("{name}: the error is {our_error}, and {tolerance} is allowed")
    }

    let stream = reference.device().as_cuda_device()?.cuda_stream();
    let sides: [&dyn Fn(_) -> _; 2] = [&candle, &ours];
    let times = time_each(&stream, &sides, |side| side(inputs).map(drop).map_err(AnyError::from));
    print!("{name:<24}{their_error:>11.4}{our_error:>11.4}");
    for time in times.map_err(Error::wrap)? {
        print!("{:>11.0}", time.as_secs_f64() * 1e6);
    }
    println!();
    Ok(())
}

/// The largest magnitude. A maximum passes over NaNs, so a sum looks for them.
fn largest(tensor: &Tensor) -> Result<f32> {
    let magnitudes = tensor.abs()?;
    if !magnitudes.sum(D::Minus1)?.sum_all()?.to_scalar::<f32>()?.is_finite() {
        bail!("a result is not finite")
    }
    magnitudes.max(D::Minus1)?.max_all()?.to_scalar()
}
