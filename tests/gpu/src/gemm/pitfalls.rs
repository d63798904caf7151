//! The kinds of product that other libraries have got wrong.

use tilewright::cudarc::driver::CudaSlice;
use tilewright::element::{Scalar, bf16};
use tilewright::kernels::{Convolution, Flavor, Fusion, Operands, Paths, Product, Recipe};
use tilewright::layout::Strided;
use tilewright::tensor::View;

use super::job::{Setup, expected};
use super::trial::{Addend, Inputs, OnHost, Shape, Strides, Trial};
use super::{BF16, packed};

const PLAIN: Strides = Strides::Packed([false; 3]);
const F32: Flavor = Flavor::of::<f32, f32, f32>();

/// Each shape in each flavor.
fn trials(flavors: &[Flavor], shapes: &[Shape]) -> Vec<Trial> {
    let pairs = flavors.iter().flat_map(|flavor| shapes.iter().map(move |shape| (flavor, shape)));
    pairs
        .zip(0..)
        .map(|((&flavor, shape), seed)| Trial::new(seed, shape.clone(), flavor, PLAIN))
        .collect()
}

fn laid_out(sizes: [usize; 3], a: ([isize; 2], usize), b: [isize; 2]) -> Vec<Trial> {
    let ([m, n, k], mut trials) = (sizes, trials(&[F32, BF16], &[Shape::matmul(&[], sizes)]));
    for trial in &mut trials {
        trial.layouts[0] = Strided::new(&[m, k], &a.0, a.1).unwrap();
        trial.layouts[1] = Strided::new(&[k, n], &b, 0).unwrap();
    }
    trials
}

/// Room for offsets past 32 bits.
const HUGE: usize = (1 << 32) + (1 << 27);

/// The layout with its slowest axis stretched past 2³² elements.
fn stretched(layout: &Strided, misalignment: isize) -> Strided {
    let mut strides = layout.strides().to_vec();
    let slowest = (0..layout.rank()).max_by_key(|&axis| strides[axis]).unwrap();
    let pitch = ((1 << 32) / (layout.lengths()[slowest] - 1) + 1).next_multiple_of(64);
    strides[slowest] = pitch as isize + misalignment;
    Strided::new(layout.lengths(), &strides, 0).unwrap()
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn padded_pitches_offsets_and_odd_rows_are_taken_as_they_are() {
    let pitched = laid_out([64, 256, 256], ([1792, 1], 256), [1, 256]);
    let odd = laid_out([1024, 1953, 2048], ([1, 1024], 0), [7920, 1]);
    Setup::default().check([pitched, odd].concat());
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn buffers_may_start_at_any_element() {
    let flavors = [BF16, F32, Flavor::of::<i8, i8, i32>(), Flavor::of::<f64, f64, f64>()];
    let shapes = [Shape::matmul(&[], [128, 256, 192]), Shape::matmul(&[50], [16, 16, 16])];
    for skew in [1, 2, 3, 4, 8] {
        Setup { skew, ..Setup::default() }.check(trials(&flavors, &shapes));
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn an_empty_sum_is_zero_and_an_empty_output_succeeds() {
    let padded = Convolution::new().padding(2);
    let shapes = [
        Shape::matmul(&[10], [1, 4320, 0]),
        Shape::matmul(&[], [200, 136, 0]),
        Shape::matmul(&[], [0, 64, 64]),
        Shape::matmul(&[], [64, 0, 64]),
        Shape::matmul(&[3, 0], [64, 64, 64]),
        Shape::einsum("abc,bcd->ad", &[70, 5, 0, 40]),
        Shape::grouped(&[20, 30], [64, 64, 0]),
        Shape::grouped(&[], [64, 64, 64]),
        Shape::convolution(padded, &[2, 5, 5, 0], &[8, 3, 3, 0]),
        Shape::convolution(padded, &[2, 0, 5, 8], &[8, 3, 3, 8]),
    ];
    Setup::default().check(trials(Recipe::bundled().flavors(), &shapes));
    let stale = trials(&[F32], &[Shape::matmul(&[10], [1, 43200, 0])]).into_iter();
    Setup::every_candidate().check(stale.map(|trial| Trial {
        addend: Addend::Output,
        beta: 0.0,
        ..trial
    }));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn no_limit_of_a_grid_reaches_the_caller() {
    let batches = [65_535, 65_536].map(|batch| Shape::matmul(&[batch], [16, 16, 8]));
    let long = [
        Shape::matmul(&[300, 700], [2, 3, 4]),
        Shape::matmul(&[], [8_400_000, 1, 1]),
        Shape::matmul(&[], [1, 8_400_000, 1]),
        Shape::grouped(&[2; 70_000], [140_000, 8, 8]),
        Shape::convolution(Convolution::new().padding(1), &[70_000, 2, 8], &[8, 3, 8]),
    ];
    Setup::default().check([trials(&[F32], &batches), trials(&[BF16], &long)].concat());
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn with_beta_zero_an_addend_of_nans_has_no_effect() {
    let mut flavors = Recipe::bundled().flavors().to_vec();
    flavors.retain(|flavor| flavor.fusion != Fusion::SwiGlu);
    let shapes = [Shape::matmul(&[], [64, 3520, 128]), Shape::matmul(&[], [3, 40, 4096])];
    Setup::default().check(trials(&flavors, &shapes).into_iter().flat_map(|trial| {
        let addends = [Addend::Output, Addend::Tensor(trial.layouts[2])];
        addends.map(|addend| Trial { addend, beta: 0.0, ..trial.clone() })
    }));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn pointwise_filters_honour_their_geometry_and_repeated_labels_are_diagonals() {
    let (plain, strided) = (Convolution::new(), Convolution::new().stride(2));
    let shapes = [
        Shape::convolution(strided, &[1, 4, 4, 1], &[1, 1, 1, 1]),
        Shape::convolution(strided, &[3, 15, 14, 64], &[72, 1, 1, 64]),
        Shape::convolution(strided.padding(1), &[3, 15, 14, 64], &[72, 1, 1, 64]),
        Shape::convolution(plain.dilation(5), &[3, 15, 14, 64], &[72, 1, 1, 64]),
        Shape::convolution(plain.stride(3).padding(1), &[3, 1, 1, 64], &[72, 1, 1, 64]),
        Shape::convolution(plain.stride(16), &[2, 64, 48, 3], &[72, 16, 16, 3]),
        Shape::einsum("aab,->ab", &[2, 4]),
        Shape::einsum("aab,bcc->ca", &[72, 64, 40]),
    ];
    Setup::default().check(trials(&[F32, BF16], &shapes));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn groups_may_be_empty_short_or_past_the_end() {
    let counts: [&[u32]; 6] = [
        &[0, 0, 0],
        &[0, 0, 300],
        &[1, 0, 130],
        &[200, 200, 200],
        &[7, u32::MAX, 5],
        &[1 << 31, 1 << 31, 300],
    ];
    let shapes = counts.map(|counts| Shape::grouped(counts, [300, 136, 72]));
    Setup::every_candidate().check(trials(&[BF16], &shapes));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn offsets_past_32_bits_do_not_wrap() {
    let (gpu, stream) = crate::open();
    // SAFETY: only what was written is read.
    let mut huge: CudaSlice<bf16> = unsafe { stream.alloc(HUGE) }.unwrap();
    let cases = [
        (Shape::matmul(&[], [136, 144, 200]), [false, true, false], 0),
        (Shape::matmul(&[], [136, 144, 200]), [true, false, true], 0),
        (Shape::matmul(&[], [136, 144, 200]), [false; 3], 1),
        (Shape::matmul(&[], [2, 144, 200]), [false, true, false], 0),
        (Shape::matmul(&[3], [72, 80, 88]), [false; 3], 0),
        (Shape::matmul(&[99], [8, 8, 8]), [false; 3], 0),
        (Shape::grouped(&[70, 1, 65], [136, 144, 200]), [false, true, false], 0),
        (
            Shape::convolution(Convolution::new().padding(1), &[3, 9, 9, 64], &[72, 3, 3, 64]),
            [false; 3],
            0,
        ),
    ];
    for (shape, turned, misalignment) in cases {
        let trial = Trial::new(0, shape, BF16, Strides::Packed(turned));
        let trial = Trial { addend: Addend::None, alpha: 1.0, beta: 0.0, ..trial };
        let inputs = Inputs::<_, bf16, bf16, bf16>::new(&trial, &OnHost);
        let expected = expected::<bf16, bf16, bf16>(&trial, None);
        let counts = inputs.group_rows.map(|counts| stream.clone_htod(&counts[..]).unwrap());
        for (tensor, paths) in
            (0..3).flat_map(|tensor| [(tensor, Paths::All), (tensor, Paths::Portable)])
        {
            let (small, mut far, mut got) = (trial.layouts[tensor], trial.clone(), trial.output());
            let mut buffers =
                [&inputs.a, &inputs.b, &got].map(|data| stream.clone_htod(&data[..]).unwrap());
            far.layouts[tensor] = stretched(&small, misalignment);
            gpu.copy(&stream, (&buffers[tensor], small), (&mut huge, far.layouts[tensor])).unwrap();

            let plan = gpu.product_planner().paths(paths).plan(&far.product()).unwrap();
            let mut all = buffers.each_mut();
            all[tensor] = &mut huge;
            let [a, b, d] = all;
            let operands = counts.iter().fold(Operands::new(&*a, &*b, d), Operands::group_rows);
            plan.run(&stream, operands).unwrap();

            gpu.copy(&stream, (&huge, far.layouts[tensor]), (&mut buffers[tensor], small)).unwrap();
            got.copy_from_slice(&stream.clone_dtoh(&buffers[2]).unwrap());
            trial.check::<bf16>(
                &got,
                &expected,
                &format!("{plan}, with tensor {tensor} stretched"),
            );
        }
    }

    // A packed output of more than 2³² elements, whose row `i` holds `i % 251 * (j % 2 + 1)`.
    let (m, n) = (65_600, 65_536);
    let matrix = |rows: usize, value: fn(usize) -> usize| {
        let element = |at| bf16::from_u64(if at % 8 == 0 { value(at / 8) as u64 } else { 0 });
        stream.clone_htod(&(0..rows * 8).map(element).collect::<Vec<_>>()).unwrap()
    };
    let (a, b) = (matrix(m, |i| i % 251), matrix(n, |j| j % 2 + 1));
    let product =
        Product::matmul(packed(&[m, 8]), packed(&[n, 8]).transpose().unwrap(), packed(&[m, n]));
    for (paths, alpha) in [(Paths::All, 1.0), (Paths::Portable, -1.0)] {
        let plan = gpu.product_planner().paths(paths).plan(&product).unwrap();
        plan.run(&stream, Operands::new(&a, &b, &mut huge).alpha(alpha)).unwrap();
        for i in [0, 1, 32_767, 32_768, 65_535, 65_536, m - 1] {
            let row = stream.clone_dtoh(&huge.slice(i * n..(i + 1) * n)).unwrap();
            let expected: Vec<f32> =
                (0..n).map(|j| alpha * (i % 251 * (j % 2 + 1)) as f32).collect();
            let outcome = View::from(&row[..]).check_close(&View::from(&expected[..]), 0.0, 0.0);
            outcome.unwrap_or_else(|error| panic!("row {i}, by {plan}: {error}"));
        }
    }
}
