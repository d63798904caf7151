use proptest::prelude::*;
use tilewright::element::{Scalar, bf16};
use tilewright::layout::Strided;
use tilewright::tensor::{Guarded, View, ViewMut, reference_gemm};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_views_give_the_triple_loop(
        [batches, m, n, k] in [0..3_usize, 0..20, 0..20, 0..20], shared_b: bool, seeds: [u64; 3],
    ) {
        let a = arrange(&[batches, m, k], true, seeds[0]);
        let b = arrange(&[batches, k, n][usize::from(shared_b)..], true, seeds[1]);
        let c = arrange(&[batches, m, n], false, seeds[2]);
        let a_data: Vec<bf16> = numbered(&a).iter().map(|i| (i % 13).cast()).collect();
        let b_data: Vec<i8> = numbered(&b).iter().map(|i| (i % 7) as i8 - 3).collect();
        let (a, b) = (View::new(&a_data, a)?, View::new(&b_data, b)?);
        let mut output = Guarded::<f32>::output(c.span().end);
        output.view_mut(c)?.fill(3.0);
        reference_gemm(2_f32, &a, &b, -1.0, &mut output.view_mut(c)?)?;

        let (b, got) = (b.broadcast(&[batches, k, n])?, output.view(c)?);
        for at in coordinates(c.lengths()) {
            let term = |p| a[[at[0], at[1], p]].to_f32() * b[[at[0], p, at[2]]].to_f32();
            prop_assert_eq!(got.get(&at), Some(&(2.0 * (0..k).map(term).sum::<f32>() - 3.0)));
        }
        output.check_outside(&c)?;
    }
}

fn repeated<'a, T>(value: &'a [T; 1], lengths: &[usize]) -> View<'a, T> {
    View::from(&value[..]).broadcast(lengths).unwrap()
}

#[test]
fn integers_are_exact_past_the_digits_of_f32() {
    let mut c = [0_i32; 300];
    let (a, b) = (repeated(&[127_i8], &[300, 5001]), repeated(&[-127_i8], &[5001, 1]));
    reference_gemm(1_f32, &a, &b, 0.0, &mut ViewMut::row_major(&mut c, &[300, 1]).unwrap())
        .unwrap();
    assert_eq!(c, [-127 * 127 * 5001; 300]);
}

#[test]
fn a_zero_factor_hides_its_nans() {
    let run = |alpha: f32, input: f32, k, beta, old: f32| {
        let (input, mut c) = ([input], [old; 4]);
        let (a, b) = (repeated(&input, &[2, k]), repeated(&input, &[k, 2]));
        reference_gemm(alpha, &a, &b, beta, &mut ViewMut::row_major(&mut c, &[2, 2]).unwrap())
            .unwrap();
        c
    };
    assert_eq!(run(1.0, 2.0, 3, 0.0, f32::NAN), [12.0; 4]);
    assert_eq!(run(1.0, 2.0, 0, 0.0, f32::NAN), [0.0; 4]);
    assert_eq!(run(0.0, f32::NAN, 3, 2.0, 4.0), [8.0; 4]);
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    let mut c = [5.0_f32; 8];
    let mut run = |a: &[usize], b: &[usize], layout| {
        let mut c = ViewMut::new(&mut c, layout).unwrap();
        refusal(reference_gemm(1.0, &repeated(&[1.0], a), &repeated(&[1.0], b), 0.0, &mut c))
    };
    let packed = Strided::row_major(&[2, 2, 2]).unwrap();
    assert!(run(&[2, 3], &[4, 2], packed).contains("cannot multiply [2,3] by [4,2] into [2,2,2]"));
    assert!(run(&[3, 2, 3], &[3, 2], packed).contains("cannot broadcast [3] to [2]"));
    assert!(run(&[2, 3], &[3, 2], Strided::new(&[2, 2], &[0, 1], 0).unwrap()).contains("share"));
    assert_eq!(c, [5.0; 8]);
}
