//! The `fill` cases: `fill TYPE LENGTHS PATTERN [ORDER]`, beside `cuMemsetD8Async`. The order is
//! `column-major`, or the dimensions from the slowest to the fastest, as in `2,0,1`.

use cudarc::driver::{DevicePtrMut, DeviceRepr, result};
use serde_json::{Value, json};
use tilewright::element::{F8E4M3, F8E5M2, Scalar, bf16, f16};
use tilewright::kernels::{Fill, FillPlan};
use tilewright::layout::Strided;

use crate::bench::{input_sets, numbers};
use crate::{Bench, Result};

pub fn measure(bench: &Bench, case: &[&str]) -> Result<Value> {
    let (ty, view, pattern) = match *case {
        [ty, lengths, pattern] => (ty, Strided::row_major(&numbers(lengths, 'x')?)?, pattern),
        [ty, lengths, pattern, "column-major"] => {
            (ty, Strided::column_major(&numbers(lengths, 'x')?)?, pattern)
        }
        [ty, lengths, pattern, order] => {
            (ty, packed(&numbers(lengths, 'x')?, &numbers(order, ',')?)?, pattern)
        }
        _ => return Err("a case is `fill TYPE LENGTHS PATTERN [ORDER]`".into()),
    };
    match ty {
        "u8" => race::<u8>(bench, &view, pattern),
        "i16" => race::<i16>(bench, &view, pattern),
        "i64" => race::<i64>(bench, &view, pattern),
        "e5m2" => race::<F8E5M2>(bench, &view, pattern),
        "i32" => race::<i32>(bench, &view, pattern),
        "e4m3" => race::<F8E4M3>(bench, &view, pattern),
        "f16" => race::<f16>(bench, &view, pattern),
        "bf16" => race::<bf16>(bench, &view, pattern),
        "f32" => race::<f32>(bench, &view, pattern),
        "f64" => race::<f64>(bench, &view, pattern),
        _ => Err(format!("no fill of `{ty}` is timed").into()),
    }
}

fn packed(lengths: &[usize], order: &[usize]) -> Result<Strided> {
    let (mut strides, mut stride) = (vec![0; lengths.len()], 1);
    for &d in order.iter().rev() {
        *strides.get_mut(d).ok_or("the order names a dimension past the last")? = stride;
        stride *= lengths[d] as isize;
    }
    Ok(Strided::new(lengths, &strides, 0)?)
}

fn race<T: Scalar + DeviceRepr>(bench: &Bench, view: &Strided, pattern: &str) -> Result<Value> {
    let (v, s) = (vec![T::from_f64(1.25); view.rank()], T::from_f64(3.0));
    // These sums stay near zero, where a narrow float has most values, so fewest rows repeat.
    let signed = Vec::from_iter((0..view.rank()).map(|d| T::from_f64([1.25, -1.25][d % 2])));
    let fill = match pattern {
        "constant" => Fill::Constant(s),
        "linear" => Fill::Linear { v: &v, s },
        "alternating" => Fill::Linear { v: &signed, s },
        "sequential" => Fill::Sequential(s),
        "diagonal" => Fill::Diagonal { diagonal: T::one(), other: s },
        "uniform" => Fill::Uniform { seed: 1, low: 0.0, high: 100.0 },
        "gaussian" => Fill::Gaussian { seed: 1, mean: 0.0, deviation: 1.0 },
        _ => return Err(format!("there is no fill `{pattern}`").into()),
    };
    let (plan, bytes) = (FillPlan::new(view, fill)?, view.size() * size_of::<T>());
    let (stream, sets) = (&bench.stream, input_sets(bytes));
    let buffers =
        || (0..sets).map(|_| bench.oracle.poisoned::<T>(view.size())).collect::<Result<Vec<_>>>();
    let (mut ours, mut theirs) = (buffers()?, buffers()?);
    let filled = Box::new(|set: usize| plan.run(&bench.gpu, stream, &mut ours[set]));
    let set = Box::new(|set: usize| {
        let (address, _guard) = theirs[set].device_ptr_mut(stream);
        // SAFETY: the buffer has this many bytes.
        Ok(unsafe { result::memset_d8_async(address, 0x5A, bytes, stream.cu_stream()) }?)
    });
    let times = bench.race_warm(sets, &mut [filled, set])?;
    Ok(json!({"us": times[0], "memset": times[1]}))
}
