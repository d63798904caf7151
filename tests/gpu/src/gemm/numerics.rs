//! Accuracy on real numbers, f32's special values, and the same bits on every run.

use std::sync::Arc;

use tilewright::cuda::Gpu;
use tilewright::cudarc::driver::CudaStream;
use tilewright::element::{Scalar, ScalarKind};
use tilewright::kernels::{Flavor, Fusion, Operands, Precision, Product, ProductPlan, Recipe};
use tilewright::tensor::{View, ViewMut, reference_gemm};

use super::job::{in_parallel, with_types};
use super::{Element, packed};

/// `a[m, k]` times the transpose of `b[n, k]`.
struct Matrices<A, B> {
    a: Vec<A>,
    b: Vec<B>,
    sizes: [usize; 3],
}

impl<A: Element, B: Element> Matrices<A, B> {
    fn gaussian(sizes @ [m, n, k]: [usize; 3]) -> Self {
        let (mut a, mut b) = (vec![A::default(); m * k], vec![B::default(); n * k]);
        ViewMut::from(&mut a[..]).fill_gaussian(1, 0.0, 1.0).unwrap();
        ViewMut::from(&mut b[..]).fill_gaussian(2, 0.0, 1.0).unwrap();
        Self { a, b, sizes }
    }

    fn exact(&self) -> Vec<f64> {
        let [m, n, k] = self.sizes;
        let (a, b) = (
            View::row_major(&self.a, &[m, k]).unwrap(),
            View::row_major(&self.b, &[n, k]).unwrap(),
        );
        let mut d = vec![0.0; m * n];
        let mut view = ViewMut::row_major(&mut d, &[m, n]).unwrap();
        reference_gemm(1.0, &a, &b.transpose().unwrap(), 0.0, &mut view).unwrap();
        d
    }

    /// Gives `check` each candidate, and a way to run it.
    fn each_candidate<D: Element>(
        &self,
        (gpu, stream): (&Gpu, &Arc<CudaStream>),
        precision: Precision,
        check: impl Fn(&ProductPlan<A, B, D>, &dyn Fn() -> Vec<D>),
    ) {
        let [m, n, k] = self.sizes;
        let product =
            Product::matmul(packed(&[m, k]), packed(&[n, k]).transpose().unwrap(), packed(&[m, n]));
        let (a, b) = (stream.clone_htod(&self.a).unwrap(), stream.clone_htod(&self.b).unwrap());
        for plan in gpu.product_planner().candidates(&product.precision(precision)).unwrap() {
            check(&plan, &|| {
                let mut d = stream.clone_htod(&vec![D::from_repeated_byte(0x7B); m * n]).unwrap();
                plan.run(stream, Operands::new(&a, &b, &mut d)).unwrap();
                stream.clone_dtoh(&d).unwrap()
            });
        }
    }
}

/// Of the difference's norm over the exact product's.
fn tolerance(flavor: &Flavor) -> f64 {
    match (flavor.inputs[0].bytes(), flavor.output, flavor.precision) {
        (_, ScalarKind::I32, _) => 0.0,
        (_, ScalarKind::F64, _) => 1e-13,
        (1, _, Precision::Fast) | (_, ScalarKind::Bf16, _) => 4e-3,
        (_, _, Precision::Fast) => 1e-3,
        (1, ..) | (_, ScalarKind::F16, _) => 6e-4,
        _ => 1e-5,
    }
}

fn check_gaussian<A: Element, B: Element, D: Element>(
    on: (&Gpu, &Arc<CudaStream>),
    flavor: &Flavor,
) {
    for sizes in [[72, 136, 4096], [2, 263, 1031]] {
        let matrices = Matrices::<A, B>::gaussian(sizes);
        let exact = matrices.exact();
        matrices.each_candidate::<D>(on, flavor.precision, |plan, run| {
            let (first, again) = (run(), run());
            let squares =
                first.iter().zip(&exact).map(|(got, exact)| (got.to_f64() - exact).powi(2));
            let error = squares.sum::<f64>().sqrt() / View::from(&exact[..]).norm();
            assert!(error <= tolerance(flavor), "{plan:?} is off by {error:e} at {sizes:?}");
            let same = View::from(&again[..]).check_identical(&View::from(&first[..]));
            same.unwrap_or_else(|error| panic!("{plan:?} is not repeatable at {sizes:?}: {error}"));
        });
    }
}

/// Every candidate gives the exact product, rounded, to within this relative error.
fn check_f32(matrices: &Matrices<f32, f32>, relative: f32) {
    let ((gpu, stream), [m, n, _]) = (crate::open(), matrices.sizes);
    let exact: Vec<f32> = matrices.exact().into_iter().map(f32::from_f64).collect();
    matrices.each_candidate::<f32>((&gpu, &stream), Precision::Full, |plan, run| {
        let agree = |&got: &f32, &exact: &f32| {
            got == exact
                || got.is_nan() && exact.is_nan()
                || exact.is_finite() && (got - exact).abs() <= relative * exact.abs()
        };
        let (got, exact) = (run(), View::row_major(&exact, &[m, n]).unwrap());
        let outcome = View::row_major(&got, &[m, n]).unwrap().check_each(&exact, agree);
        outcome.unwrap_or_else(|error| panic!("{plan:?}: {error}"));
    });
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn every_candidate_is_accurate_and_gives_the_same_bits_again() {
    let mut flavors = Recipe::bundled().flavors().to_vec();
    flavors.retain(|flavor| flavor.fusion == Fusion::Linear);
    in_parallel(&flavors, |gpu, stream, flavor| {
        with_types!(flavor, check_gaussian((gpu, stream), flavor))
    });
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn an_identity_matrix_keeps_every_bit_of_f32() {
    let mut matrices = Matrices::<f32, f32>::gaussian([192; 3]);
    let tiny = [1, 0x1234, 0x7F_FFFF, 0x80_0001, 0x1FF_FFFF].map(f32::from_bits);
    let extremes = [f32::MAX, f32::MIN, 1.0 + f32::EPSILON, 16_777_215.0].into_iter().chain(tiny);
    matrices.a.iter_mut().step_by(37).zip(extremes.cycle()).for_each(|(a, extreme)| *a = extreme);
    ViewMut::row_major(&mut matrices.b, &[192, 192]).unwrap().fill_identity();
    check_f32(&matrices, 0.0);
    check_f32(&Matrices { a: matrices.b, b: matrices.a, ..matrices }, 0.0);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn infinities_and_nans_of_f32_go_where_arithmetic_takes_them() {
    let k = 160;
    let mut matrices = Matrices::<f32, f32>::gaussian([136, 144, k]);
    for element in matrices.a.iter_mut().chain(&mut matrices.b) {
        *element = element.abs() + 0.5;
    }
    let (infinity, nan_in_low_bits) = (f32::INFINITY, f32::from_bits(0x7F80_0001));
    let in_a = [
        (1, 3, infinity),
        (2, 150, -infinity),
        (3, 7, f32::NAN),
        (4, 9, nan_in_low_bits),
        (5, 0, infinity),
        (5, 159, -infinity),
        (6, 20, 0.0),
    ];
    let in_b = [
        (1, 3, 0.0),
        (2, 3, -1.0),
        (3, 3, 1.0),
        (130, 20, infinity),
        (131, 3, infinity),
        (132, 3, f32::from_bits(1)),
    ];
    for (matrix, changes) in [(&mut matrices.a, &in_a[..]), (&mut matrices.b, &in_b)] {
        changes.iter().for_each(|&(line, depth, value)| matrix[line * k + depth] = value);
    }
    check_f32(&matrices, 1e-5);
}
