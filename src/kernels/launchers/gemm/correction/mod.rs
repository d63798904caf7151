//! Corrects the cost models' times on Hopper, for the many small effects that they leave out.
//!
//! A small neural network turns what is known of a way to compute a problem into a bounded factor.
//! `benches/fit_costs.py` fits it to timed candidates, and writes `weights.in`. It must be fitted
//! again when a feature, a cost model or a kernel's speed changes.

mod network;

use super::portable::PortablePlan;
use crate::kernels::specs::gemm::hopper::Choice;
use crate::kernels::specs::gemm::{Mode, Problem, Repack, Tensor};
use crate::kernels::specs::relayout::{LINE_BYTES, alignment};
use crate::layout::Properties;

pub(super) use network::{LEAST_FACTOR, factor};

const WAY_FEATURES: usize = 29;
const FEATURES: usize = WAY_FEATURES + PortablePlan::FEATURES + Choice::FEATURES;

/// The first is the logarithm of the uncorrected microseconds.
pub(super) type Features = [f32; FEATURES];

/// The kernel that multiplies.
pub(super) enum Multiplier<'a> {
    Hopper(&'a Choice),
    Portable(&'a PortablePlan),
}

/// `problem` is what the kernel takes, after `repacks`; `seconds` is for all the launches.
pub(super) fn features(
    card: &Properties,
    problem: &Problem,
    repacks: &[Repack],
    multiplier: Multiplier<'_>,
    seconds: f64,
) -> Features {
    let copying = |wanted: fn(&Repack) -> bool| -> f64 {
        repacks.iter().filter(|repack| wanted(repack)).map(|repack| repack.seconds(card)).sum()
    };
    let (own, portable, hopper) = match multiplier {
        Multiplier::Hopper(choice) => {
            (choice.seconds, [0.0; PortablePlan::FEATURES], choice.features(problem, card))
        }
        Multiplier::Portable(plan) => (plan.seconds(), plan.features(), [0.0; Choice::FEATURES]),
    };
    let [batches, rows, columns, depth] = problem.sizes().map(|size| (size as f64).ln());
    let (flavor, [a, b, _, output]) = (problem.flavor, problem.footprints());
    let cache_share = |elements: usize, bytes: usize| {
        (elements as f64 * bytes as f64 / f64::from(card.l2_bytes)).ln_1p()
    };
    let [[a_run, a_alignment], [b_run, b_alignment], [d_run, d_alignment]] = [
        runs(problem, |mode| mode.a, flavor.inputs[0].bytes()),
        runs(problem, |mode| mode.b, flavor.inputs[1].bytes()),
        runs(problem, |mode| mode.d, flavor.output.bytes()),
    ];
    let padding: f64 = problem.padded.iter().map(|axis| axis.before as f64 / axis.len as f64).sum();
    let writes_runs = |modes: &[Mode]| modes.iter().any(|mode| mode.d == 1 && mode.len > 1);
    let way: [f64; WAY_FEATURES] = [
        (seconds * 1e6).ln(),
        // The share of a microsecond, for effects of fixed length.
        1e-6 / seconds,
        own / seconds,
        repacks.len() as f64,
        copying(|repack| repack.tensor != Tensor::Output) / seconds,
        copying(|repack| repack.tensor == Tensor::Output) / seconds,
        copying(Repack::turns) / seconds,
        batches,
        rows,
        columns,
        depth,
        cache_share(a.saturating_add(b), flavor.inputs[0].bytes()),
        cache_share(output, flavor.output.bytes()),
        (flavor.inputs[0].bytes() as f64).ln(),
        (flavor.output.bytes() as f64).ln(),
        a_run,
        a_alignment,
        b_run,
        b_alignment,
        d_run,
        d_alignment,
        padding,
        f64::from(problem.is_matrix()),
        f64::from(problem.has_even_rows()),
        f64::from(writes_runs(&problem.batch)),
        f64::from(problem.padded.is_empty()),
        f64::from(problem.reads.addend),
        f64::from(problem.reads.second),
        f64::from(flavor.fusion.is_light()),
    ];
    let mut all = way.into_iter().chain(portable).chain(hopper);
    std::array::from_fn(|_| all.next().unwrap_or_default() as f32)
}

/// Logarithms of bytes: a tensor's contiguous mode, and the power of two on which its runs start.
fn runs(problem: &Problem, stride: fn(&Mode) -> isize, bytes: usize) -> [f64; 2] {
    let (mut run, mut starts) = (1, 0);
    for mode in problem.modes().filter(|mode| mode.len > 1) {
        match stride(mode).unsigned_abs() {
            1 => run = mode.len.min(1024),
            apart => starts |= apart.wrapping_mul(bytes),
        }
    }
    [(run * bytes) as f64, alignment(starts as u64, LINE_BYTES).into()].map(f64::ln)
}
