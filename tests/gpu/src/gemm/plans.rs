//! What plans refuse, explain and tune.

use std::time::Duration;

use tilewright::cuda::{Error, Result};
use tilewright::cudarc::driver::DevicePtr;
use tilewright::element::{bf16, f16};
use tilewright::kernels::{Activation, Convolution, Operands, Product, ProductPlan};
use tilewright::layout::Strided;

use super::job::{Setup, Way};
use super::trial::{Addend, Shape, Strides, Trial};
use super::{BF16, packed};

#[track_caller]
fn says<T: std::fmt::Debug>(outcome: Result<T>, text: &str) {
    let error = outcome.expect_err(text).to_string();
    assert!(error.contains(text), "`{error}` does not say `{text}`");
}

#[test]
fn plans_can_be_shared_between_threads() {
    fn is_shareable<T: Send + Sync + Clone + 'static>() {}
    is_shareable::<ProductPlan<bf16>>();
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn the_one_call_forms_and_the_named_operands_compute_what_they_say() {
    let (gpu, stream) = crate::open();
    let upload = |values: [f32; 4]| stream.clone_htod(&values.map(f16::from_f32)).unwrap();
    let (a, b, mut d) =
        (upload([1.0, 2.0, 3.0, 4.0]), upload([1.0, 0.0, 1.0, 1.0]), upload([0.0; 4]));
    let download =
        |d: &_| stream.clone_dtoh(d).unwrap().into_iter().map(f16::to_f32).collect::<Vec<_>>();
    let (square, line) = (packed(&[2, 2]), packed(&[1, 4, 1]));

    gpu.gemm(&stream, (&a, square), (&b, square), (&mut d, square)).unwrap();
    assert_eq!(download(&d), [3.0, 2.0, 7.0, 4.0]);
    gpu.einsum(&stream, "ij,kj->ki", (&a, square), (&b, square), (&mut d, square)).unwrap();
    assert_eq!(download(&d), [1.0, 3.0, 3.0, 7.0]);
    let same = Convolution::new().padding(1);
    gpu.convolve(&stream, same, (&a, line), (&b, packed(&[1, 3, 1])), (&mut d, line)).unwrap();
    assert_eq!(download(&d), [2.0, 4.0, 6.0, 3.0]);

    let layer = Product::matmul(square, square, square)
        .row_scales()
        .column_scales()
        .bias()
        .activation(Activation::Relu)
        .addend(square);
    let [rows, columns, bias] =
        [[1_f32, 2.0], [10.0, 100.0], [-40.0, 1.0]].map(|v| stream.clone_htod(&v).unwrap());
    let operands = Operands::new(&a, &b, &mut d).row_scales(&rows).column_scales(&columns);
    gpu.product(&stream, &layer, operands.bias(&bias).addend(&a)).unwrap();
    assert_eq!(download(&d), [1.0, 203.0, 103.0, 805.0]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_refused_run_shows_why_and_writes_nothing() {
    let (gpu, stream) = crate::open();
    let (square, ones) = (packed(&[8, 8]), [1_f32; 128]);
    let (a, mut d) = (stream.clone_htod(&ones).unwrap(), stream.clone_htod(&ones).unwrap());
    let product = Product::matmul(square, square, square);
    let plan = gpu.plan_product(&product.clone().addend(square)).unwrap();
    says(plan.run(&stream, Operands::new(&a, &a, &mut d)), "needs the operand `addend`");
    let short = a.slice(..63);
    says(
        plan.run(&stream, Operands::new(&a, &short, &mut d).addend(&a)),
        "B: [8,8]:[8,1] needs a buffer of 64",
    );
    says(
        plan.run(&stream, Operands::new(&a, &a, &mut d.slice_mut(65..)).addend(&a)),
        "D: [8,8]:[8,1]",
    );
    says(
        gpu.gemm(&stream, (&a, square), (&a, packed(&[7, 8])), (&mut d, square)),
        "[8,8] by [7,8]",
    );
    let repeated = Strided::new(&[8, 8], &[0, 1], 0).unwrap();
    says(gpu.gemm(&stream, (&a, square), (&a, square), (&mut d, repeated)), "may share an address");
    says(
        gpu.plan_product::<f32, f32, f32>(&product.bias()),
        "no kernel was built for f32 x f32 -> f32 with",
    );

    let start = d.device_ptr(&stream).0;
    // SAFETY: it lies in `d`, and is leaked below.
    let alias = unsafe { stream.upgrade_device_ptr::<f32>(start + 63 * 4, 65) };
    says(plan.run(&stream, Operands::new(&alias, &a, &mut d).addend(&a)), "overlaps A, at 0x");
    says(plan.run(&stream, Operands::new(&a, &alias, &mut d).addend(&a)), "overlaps B");
    says(plan.run(&stream, Operands::new(&a, &a, &mut d).addend(&alias)), "overlaps `addend`");
    assert_eq!(stream.clone_dtoh(&d).unwrap(), ones);
    plan.run(&stream, Operands::new(&alias.slice(1..), &a, &mut d).addend(&a)).unwrap();
    assert_eq!(stream.clone_dtoh(&d).unwrap(), [[9.0; 64], [1.0; 64]].concat());
    alias.leak();
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_workspace_that_cannot_be_allocated_leaves_the_output_untouched() {
    let (gpu, stream) = crate::open();
    // Its windows overlap, so it is small in memory and terabytes when packed.
    let windows = Strided::new(&[4096, 1 << 15, 1 << 15], &[2, 3, 5], 0).unwrap();
    let output = packed(&[4096, 4096]);
    let plans =
        gpu.product_planner().candidates(&Product::einsum("mij,nij->mn", windows, windows, output));
    let plan = plans.unwrap().into_iter().max_by_key(ProductPlan::workspace_bytes).unwrap();
    assert!(plan.workspace_bytes() > 1 << 40, "{plan}");
    let a = stream.clone_htod(&vec![bf16::ONE; windows.span().end]).unwrap();
    let mut d = stream.alloc_zeros::<bf16>(output.size()).unwrap();
    let error = plan.run(&stream, Operands::new(&a, &a, &mut d)).unwrap_err();
    assert!(matches!(error, Error::Workspace { bytes, .. } if bytes > 1 << 40), "{error}");
    assert!(stream.clone_dtoh(&d).unwrap().iter().all(|&element| element == bf16::ZERO));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn candidates_are_ranked_and_explain_themselves() {
    let (gpu, square) = (crate::open().0, packed(&[1024, 1024]));
    let product = Product::matmul(square, square, square);
    let plans: Vec<ProductPlan<bf16>> = gpu.product_planner().candidates(&product).unwrap();
    assert!(plans.len() > 1 && plans.is_sorted_by_key(ProductPlan::predicted_time));
    assert!(
        (Duration::from_micros(1)..Duration::from_millis(1)).contains(&plans[0].predicted_time())
    );
    assert_ne!(plans[0].to_string(), plans[1].to_string());
    assert_eq!(
        gpu.plan_product::<bf16, bf16, bf16>(&product).unwrap().to_string(),
        plans[0].to_string()
    );
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn tuning_leaves_the_output_as_one_run_does() {
    let (gpu, stream) = crate::open();
    let shape = Shape::matmul(&[], [72, 200, 1032]);
    for (seed, strides, skew) in
        [(0, Strides::Aligned, 0), (1, Strides::Wild, 0), (2, Strides::Aligned, 1)]
    {
        for (addend, beta) in [(Addend::Output, 1.0), (Addend::Output, 0.0), (Addend::None, 0.0)] {
            let trial = Trial { addend, beta, ..Trial::new(seed, shape.clone(), BF16, strides) };
            let mut job = Setup { skew, ..Setup::default() }.job(&gpu, &stream, &trial);
            job.check(Way::Tune);
            job.check(Way::Plan(0));
        }
    }
}
