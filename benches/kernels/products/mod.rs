//! The cases that are products: GEMM in its forms, einsum and convolution.
//!
//! `TILEWRIGHT_PORTABLE=1` keeps to the portable kernels. `TILEWRIGHT_CANDIDATES=n` also checks and
//! times the planner's `n` best candidates, and drops the pauses. `TILEWRIGHT_SWEEP=n` only times
//! those and a few of each other kernel, briefly and unchecked, for `fit_costs.py`.

mod case;
mod host_cost;
mod library;
mod reference;
mod sweep;

use std::cell::RefCell;
use std::env;

use cudarc::driver::{CudaSlice, DeviceRepr};
use serde_json::{Value, json};
use tilewright::cuda;
use tilewright::element::{F8E4M3, F8E5M2, Scalar, bf16, f16};
use tilewright::kernels::{Operands, Paths, ProductPlan};

use self::case::{Case, Extra};
use self::library::Library;
use crate::bench::{Entrant, input_sets};
use crate::{Bench, Result};

pub const FAMILIES: [&str; 9] =
    ["gemm", "scaled", "grouped", "ragged", "batched", "fused", "einsum", "conv", "host"];

/// Launches a product into this output.
type Write<'a, D> = &'a dyn Fn(&mut CudaSlice<D>) -> cuda::Result<()>;

trait Element: Scalar + DeviceRepr {}
impl<T: Scalar + DeviceRepr> Element for T {}

pub fn measure(bench: &Bench, family: &str, words: &[&str]) -> Result<Value> {
    let [dtype, words @ ..] = words else { return Err("the case has no type".into()) };
    let dtype = dtype.to_lowercase();
    let measure = match dtype.as_str() {
        "bf16" => measure_typed::<bf16, bf16>,
        "f16" => measure_typed::<f16, f16>,
        "f32" | "tf32" => measure_typed::<f32, f32>,
        "f64" => measure_typed::<f64, f64>,
        "e4m3" => measure_typed::<F8E4M3, bf16>,
        "e5m2" => measure_typed::<F8E5M2, bf16>,
        "i8" => measure_typed::<i8, i32>,
        _ => return Err(format!("there is no product of `{dtype}`").into()),
    };
    measure(bench, family, &Case::parse(family, words, dtype == "tf32")?)
}

/// One of the sets of inputs that the timed calls rotate over. A case leaves most of them out.
struct Inputs<T, D> {
    a: CudaSlice<T>,
    b: CudaSlice<T>,
    second: Option<CudaSlice<T>>,
    bias: Option<CudaSlice<bf16>>,
    residual: Option<CudaSlice<D>>,
    scales: Option<[CudaSlice<f32>; 2]>,
    group_rows: Option<CudaSlice<u32>>,
}

impl<T: Element, D: Element> Inputs<T, D> {
    fn random(bench: &Bench, case: &Case) -> Result<Self> {
        let (oracle, extra) = (&bench.oracle, &case.extra);
        let has_bias = matches!(extra, Extra::BiasGelu | Extra::BiasResidual);
        let mut inputs = Self {
            a: oracle.random(case.a.size())?,
            b: oracle.random(case.b.size())?,
            second: None,
            bias: has_bias.then(|| oracle.random(case.sizes[2])).transpose()?,
            residual: None,
            scales: None,
            group_rows: None,
        };
        match extra {
            Extra::SwiGlu => inputs.second = Some(oracle.random(case.b.size())?),
            Extra::BiasResidual => inputs.residual = Some(oracle.random(case.d.size())?),
            Extra::Groups(counts) => inputs.group_rows = Some(bench.stream.clone_htod(counts)?),
            Extra::Scales(views) => {
                inputs.scales =
                    Some([oracle.random(views[0].size())?, oracle.random(views[1].size())?]);
            }
            Extra::BiasGelu | Extra::None => {}
        }
        Ok(inputs)
    }

    fn bytes(&self) -> usize {
        let second = self.second.as_ref().map_or(0, CudaSlice::num_bytes);
        let residual = self.residual.as_ref().map_or(0, CudaSlice::num_bytes);
        self.a.num_bytes() + self.b.num_bytes() + second + residual
    }

    fn run(
        &self,
        bench: &Bench,
        plan: &ProductPlan<T, T, D>,
        d: &mut CudaSlice<D>,
    ) -> cuda::Result<()> {
        let mut operands = Operands::new(&self.a, &self.b, d);
        if let Some(second) = &self.second {
            operands = operands.second(second);
        }
        if let Some(bias) = &self.bias {
            operands = operands.bias(bias);
        }
        if let Some(residual) = &self.residual {
            operands = operands.addend(residual);
        }
        if let Some([a, b]) = &self.scales {
            operands = operands.block_scales(a, b);
        }
        if let Some(counts) = &self.group_rows {
            operands = operands.group_rows(counts);
        }
        plan.run(&bench.stream, operands)
    }
}

fn describe<T: Element, D: Element>(plan: &ProductPlan<T, T, D>, row: &mut Value) {
    row["path"] = plan.to_string().into();
    row["predicted"] = json!((plan.predicted_time().as_secs_f64() * 1e8).round() / 100.0);
}

fn measure_typed<T: Element, D: Element>(
    bench: &Bench,
    family: &str,
    case: &Case,
) -> Result<Value> {
    if family == "host" {
        return host_cost::measure::<T, D>(bench, case);
    }
    let portable = env::var("TILEWRIGHT_PORTABLE").is_ok_and(|value| value == "1");
    let planner =
        bench.gpu.product_planner().paths(if portable { Paths::Portable } else { Paths::All });
    let count = |name| env::var(name).ok().map(|count| count.parse::<usize>()).transpose();
    let (listed, swept) = (count("TILEWRIGHT_CANDIDATES")?, count("TILEWRIGHT_SWEEP")?);

    let mut sets = vec![Inputs::<T, D>::random(bench, case)?];
    while sets.len() < input_sets(sets[0].bytes()) {
        sets.push(Inputs::random(bench, case)?);
    }
    let (sets, output) = (&sets, &RefCell::new(bench.oracle.poisoned::<D>(case.d.size())?));
    let ours = |plan: &ProductPlan<T, T, D>| -> Entrant<'_> {
        let plan = plan.clone();
        Box::new(move |set| sets[set].run(bench, &plan, &mut output.borrow_mut()))
    };

    let library = Library::<T, D>::new(&bench.stream, case, if family == "gemm" { 8 } else { 2 })?;
    let theirs = |algorithm| -> Option<Entrant<'_>> {
        let library = library.as_ref().filter(|library| algorithm < library.algorithms())?;
        Some(Box::new(move |set| {
            library.run(algorithm, &sets[set].a, &sets[set].b, &mut output.borrow_mut())
        }))
    };
    if let Some(best) = swept {
        let plans = sweep::selection(planner.candidates(&case.product)?, best);
        let mut entrants: Vec<_> = plans.iter().map(ours).chain((0..2).map_while(theirs)).collect();
        let mut times = bench.race_briefly(sets.len(), &mut entrants)?;
        let library = times.split_off(plans.len()).into_iter().reduce(f64::min);
        let rows = plans.iter().zip(times).map(|(plan, time)| {
            let mut row = json!({"us": time, "features": plan.cost_features()});
            describe(plan, &mut row);
            row
        });
        return Ok(json!({"candidates": Value::from_iter(rows), "library": library}));
    }

    let expected = reference::compute(bench, case, &sets[0])?;
    let errors = |write: Write<D>| {
        let mut poisoned = bench.oracle.poisoned(case.d.size())?;
        write(&mut poisoned)?;
        bench.oracle.errors(&poisoned, &case.d, &expected)
    };
    let check = |plan: &ProductPlan<T, T, D>| -> Result<Value> {
        let mut row = errors(&|d| sets[0].run(bench, plan, d))?;
        describe(plan, &mut row);
        Ok(row)
    };
    let plan = planner.plan(&case.product)?;
    let mut row = check(&plan)?;
    let mut entrants = vec![ours(&plan)];
    if let Some(library) = &library {
        let mut algorithms: Vec<_> = (0..).map_while(theirs).collect();
        let times = bench.race_warm(sets.len(), &mut algorithms)?;
        let fastest = (0..times.len()).min_by(|&i, &j| times[i].total_cmp(&times[j])).unwrap_or(0);
        let mut library_errors = errors(&|d| library.run(fastest, &sets[0].a, &sets[0].b, d))?;
        row["library_error"] = library_errors["error"].take();
        entrants.extend(theirs(fastest));
    }
    let race = if listed.is_some() { Bench::race_warm } else { Bench::race };
    for (name, time) in ["us", "library"].into_iter().zip(race(bench, sets.len(), &mut entrants)?) {
        row[name] = time.into();
    }

    if let Some(listed) = listed {
        let mut plans = planner.candidates(&case.product)?;
        plans.truncate(listed);
        let mut rows = plans.iter().map(check).collect::<Result<Vec<_>>>()?;
        let times = bench.race_warm(sets.len(), &mut plans.iter().map(ours).collect::<Vec<_>>())?;
        rows.iter_mut().zip(times).for_each(|(row, time)| row["us"] = time.into());
        row["candidates"] = rows.into();
    }
    Ok(row)
}
