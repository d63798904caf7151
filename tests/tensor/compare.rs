use proptest::prelude::*;
use tilewright::tensor::View;

use crate::support::*;

fn line<T>(data: &[T]) -> View<'_, T> {
    View::from(data)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn reductions_agree_with_a_plain_loop(layout in layout(true)) {
        let data: Vec<i16> = (0..layout.span().end).map(|i| (i * 37 % 201) as i16 - 120).collect();
        let values: Vec<i64> = offsets(&layout).iter().map(|at| data[*at].into()).collect();
        let view = View::new(&data, layout)?;
        prop_assert_eq!(view.sum::<i64>(), values.iter().sum::<i64>());
        prop_assert_eq!(view.sum::<i8>(), values.iter().sum::<i64>() as i8);
        prop_assert_eq!(view.norm(), (values.iter().map(|x| x * x).sum::<i64>() as f64).sqrt());
        prop_assert_eq!(view.max_abs(), values.iter().map(|x| x.abs()).max().unwrap_or(0) as f64);
    }
}

#[test]
fn differences_come_in_row_major_order_whatever_the_layout() {
    let got = View::row_major(&[0, 9, 8, 3, 4, 5], &[3, 2]).unwrap().transpose().unwrap();
    let expected = View::row_major(&[0, 2, 4, 1, 3, 5], &[2, 3]).unwrap();
    assert_eq!(
        refusal(got.check_equal(&expected)),
        "2 of 6 elements differ; at [0, 1]: 8, expected 2; at [1, 0]: 9, expected 1"
    );
    assert_eq!(*got.find(|x| *x > 7).unwrap(), [0, 1]);
    assert!(got != expected && got == got && got != got.transpose().unwrap());
    assert!(refusal(got.check_equal(&line(&[0; 6]))).contains("different lengths, [2,3] and [6]"));
}

#[test]
fn equality_reaches_the_last_element() {
    let (a, mut b) = ([0; 2500], [0; 2500]);
    assert!(line(&a) == line(&b).reverse(0).unwrap());
    b[2499] = 1;
    assert!(line(&a) != line(&b) && line(&a) != line(&b).reverse(0).unwrap());
}

#[test]
fn a_padded_matrix_of_any_width_is_summed_without_its_gaps() {
    let data: Vec<i64> = (0..4000).map(|i| i * i).collect();
    for (rows, columns) in [3, 19, 61].into_iter().flat_map(|rows| (1..60).map(move |n| (rows, n)))
    {
        let whole = View::row_major(&data[..rows * 63], &[rows, 63]).unwrap();
        let view = whole.slice(1, 2..columns + 2).unwrap();
        assert_eq!(view.sum::<i64>(), view.iter().sum::<i64>(), "{view:?}");
    }
}

#[test]
fn nans_and_infinities_never_pass_by_accident() {
    const INF: f32 = f32::INFINITY;
    let close = |a: f32, b: f32| line(&[a]).check_close(&line(&[b]), 0.1, 0.01).is_ok();
    assert!(close(101.0, 100.0) && close(INF, INF) && close(0.05, 0.0));
    assert!(
        !close(101.2, 100.0) && !close(1.0, INF) && !close(-INF, INF) && !close(f32::NAN, f32::NAN)
    );

    let mut data = [1.0; 40];
    data[3] = f32::NAN;
    assert!(line(&data).max_abs().is_nan());
    assert!(line(&data).deviation_from(&line(&[1.0; 40])).unwrap().greatest.is_nan());
    assert!(line(&data).check_identical(&line(&data)).is_ok() && line(&data) != line(&data));
    assert!(line(&[0.0]).check_identical(&line(&[-0.0])).is_err());
}

#[test]
fn relative_equality_has_a_floor() {
    let equal = |a: f64, b: f64| line(&[a]).check_relatively_equal(&line(&[b]), 0.01, 1.0).is_ok();
    assert!(equal(100.0, 102.0) && equal(0.001, 0.009) && equal(0.0, 0.009));
    assert!(!equal(100.0, 102.1) && !equal(0.0, 0.011));
}

#[test]
fn deviations() {
    let deviation = line(&[6, 12]).deviation_from(&line(&[6.0, 8.0])).unwrap();
    assert_eq!((deviation.greatest, deviation.mean_squared), (4.0, 8.0));
    assert_eq!((deviation.norm, deviation.relative_norm), (4.0, 0.4));
    assert!((deviation.mean_relative - 0.25).abs() < 1e-6);
}
