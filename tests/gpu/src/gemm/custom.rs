//! Epilogues that this crate's own build script compiled.

use tilewright::include_gemm_kernels;
use tilewright::kernels::GemmKernels;
use tilewright::trace::Epilogue;

use super::job::Setup;
use super::random::edge_cases;
use super::spec;
use super::trial::{Form, Kind, Trial};

static TRACED: GemmKernels = include_gemm_kernels!("traced", spec::traced());
static HAND_WRITTEN: GemmKernels = include_gemm_kernels!("hand_written", spec::hand_written());

fn check(kernels: &'static GemmKernels, on_host: &Epilogue) {
    let (flavor, custom) = (kernels.recipe().flavors()[0], Some((kernels, on_host)));
    let customised = |trial: Trial| trial.customised(on_host.uses());
    let kinds = [Kind::Matmul, Kind::Batched, Kind::Grouped, Kind::Einsum, Kind::Convolution];
    let random = (0..100)
        .zip(kinds.iter().cycle())
        .map(|(seed, &kind)| Trial::random(seed, kind, flavor, 10_000_000));
    Setup { custom, ..Setup::default() }.check(random.map(customised));

    let cases = edge_cases().into_iter().filter(|(shape, _)| !matches!(shape.form, Form::Scaled));
    let edges =
        cases.zip(0..).map(|((shape, strides), seed)| Trial::new(seed, shape, flavor, strides));
    Setup { custom, ..Setup::every_candidate() }.check(edges.map(customised));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_traced_epilogue_sees_its_coordinates_and_operands() {
    check(&TRACED, &spec::positional());
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn an_epilogue_written_in_cuda_sees_a_gated_pair() {
    let maxout = Epilogue::new(|x| x.accumulator().max(x.second() + x.per_column(0)) - x.matrix());
    check(&HAND_WRITTEN, &maxout.unwrap());
}
