//! `host DTYPE MxNxK LAYOUT`: what a product costs the host, in microseconds, as a program that
//! takes cudarc's defaults meets it. `first_result` is cold only in a file's first case.

use std::time::Instant;

use serde_json::{Value, json};
use tilewright::cuda::Gpu;
use tilewright::cudarc::driver::{CudaContext, CudaSlice};
use tilewright::kernels::Operands;

use super::case::Case;
use super::library::Library;
use super::{Element, Write};
use crate::{Bench, Result};

/// Few enough for the driver's queue, so that no call waits for the GPU.
const CALLS: u32 = 100;
const ROUNDS: usize = 31;

pub(super) fn measure<T: Element, D: Element>(bench: &Bench, case: &Case) -> Result<Value> {
    let context = CudaContext::new(bench.gpu.context().ordinal())?;
    let stream = context.default_stream();
    let a = stream.clone_htod(&vec![T::from_f32(1.0); case.a.size()])?;
    let b = stream.clone_htod(&vec![T::from_f32(1.0); case.b.size()])?;
    let mut d = stream.clone_htod(&vec![D::default(); case.d.size()])?;
    let b_layout = case.b.transpose()?;
    stream.synchronize()?;

    let start = Instant::now();
    let gpu = Gpu::from_context(context)?;
    let one_call =
        |d: &mut CudaSlice<D>| gpu.gemm(&stream, (&a, case.a), (&b, b_layout), (d, case.d));
    one_call(&mut d)?;
    stream.synchronize()?;
    let first_result = microseconds(start, 1);

    let start = Instant::now();
    let plan = gpu.plan_product(&case.product)?;
    let planning = microseconds(start, 1);
    let library = Library::<T, D>::new(&stream, case, 1)?.ok_or("cuBLASLt cannot run this")?;
    let entrants: [Write<D>; 3] =
        [&|d| plan.run(&stream, Operands::new(&a, &b, d)), &one_call, &|d| {
            library.run(0, &a, &b, d)
        }];
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for (entrant, samples) in entrants.iter().zip(&mut samples) {
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| entrant(&mut d))?;
            samples.push(microseconds(start, CALLS));
            stream.synchronize()?;
        }
    }
    let [run, one_call, library] =
        samples.map(|mut samples| *samples.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    Ok(json!({
        "first_result": first_result,
        "planning": planning,
        "run": run,
        "one_call": one_call,
        "library": library,
        "path": plan.to_string(),
    }))
}

fn microseconds(start: Instant, calls: u32) -> f64 {
    (start.elapsed() / calls).as_nanos() as f64 / 1e3
}
