use proptest::prelude::*;
use tilewright::element::random::{Gaussian, Uniform};
use tilewright::element::{F8E4M3, Scalar, bf16, f16};
use tilewright::layout::Strided;
use tilewright::tensor::{TensorFillLinearFunc, View, ViewMut};

use crate::support::*;

/// Whether `fill` leaves the whole buffer as a row-major loop over `value` does.
#[track_caller]
fn check<T: Scalar>(
    layout: Strided,
    fill: impl Fn(&mut ViewMut<T>),
    value: impl Fn(u64, &[usize]) -> T,
) {
    let mut got = vec![T::from_repeated_byte(0x5A); layout.span().end + 2];
    let mut expected = got.clone();
    fill(&mut ViewMut::new(&mut got, layout).unwrap());
    for (position, at) in coordinates(layout.lengths()).enumerate() {
        expected[offset(&layout, &at)] = value(position as u64, &at);
    }
    View::from(&got[..]).check_identical(&View::from(&expected[..])).unwrap();
}

fn check_random<T: Scalar>(layout: Strided, seed: u64) {
    let uniform = Uniform::<T>::new(seed, -100.0, 90.0).unwrap();
    check(layout, |view| view.fill_uniform(seed, -100.0, 90.0).unwrap(), |i, _| uniform.sample(i));
    let gaussian = Gaussian::<T>::new(seed, 1.0, 9.0).unwrap();
    check(layout, |view| view.fill_gaussian(seed, 1.0, 9.0).unwrap(), |i, _| gaussian.sample(i));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn linear_fills_round_each_step_in_order(layout in layout(true), v in [-9e3_f32..9e3, -1_f32..1.0, -1_f32..1.0, -9_f32..9.0]) {
        let v = &v[..layout.rank()];
        let exact = |_, at: &[usize]| at.iter().zip(v).fold(0.1, |sum, (i, v)| sum + *i as f32 * v);
        check(layout, |view| view.fill_linear(v, 0.1).unwrap(), exact);

        let v: Vec<_> = v.iter().map(|v| bf16::from_f32(*v)).collect();
        let term = |(i, v): (&usize, &bf16)| bf16::from_f32(*i as f32) * v;
        let exact = |_, at: &[usize]| at.iter().zip(&v).map(term).fold(bf16::PI, |sum, x| sum + x);
        check(layout, |view| view.fill_linear(&v, bf16::PI).unwrap(), exact);
        let by_calls = |view: &mut ViewMut<bf16>| {
            let mut func = TensorFillLinearFunc { view: view.reborrow(), v: &v, s: bf16::PI };
            coordinates(layout.lengths()).for_each(|at| func.call(&at).unwrap());
        };
        check(layout, by_calls, exact);
    }

    #[test]
    fn simple_fills_write_only_their_elements(layout in layout(true)) {
        check(layout, |view| view.fill(7_u16), |_, _| 7);
        check(layout, |view| view.fill_identity(), |_, at| f64::from(at.iter().all(|i| *i == at[0])));
        let first_fastest = Strided::column_major(layout.lengths())?;
        let wrapped = |_, at: &[usize]| (offset(&first_fastest, at) + 100) as i8;
        check(layout, |view| view.fill_sequential(100_i8), wrapped);
    }

    #[test]
    fn random_fills_do_not_depend_on_the_layout(layout in layout(true), seed: u64) {
        check_random::<bf16>(layout, seed);
        check_random::<i8>(layout, seed);
        check_random::<f64>(layout, seed);
    }
}

#[test]
fn a_half_precision_coordinate_rounds_before_it_is_used() {
    let mut data = vec![f16::ZERO; 2052];
    TensorFillLinearFunc::new(ViewMut::from(&mut data[..]), [f16::ONE]).fill_linear().unwrap();
    assert_eq!(
        data[2047..].iter().map(|x| x.to_f32()).collect::<Vec<_>>(),
        [2047.0, 2048.0, 2048.0, 2050.0, 2052.0]
    );
}

#[test]
fn bad_fills_write_nothing() {
    let mut data = [1_u8; 4];
    let mut view = ViewMut::row_major(&mut data, &[2, 2]).unwrap();
    assert!(refusal(view.fill_linear(&[1], 0)).contains("needs 2 coefficients, not 1"));
    for (low, high) in [(3.0, 2.0), (-1.0, 1.0), (0.0, 256.0), (0.2, 0.8), (f64::NAN, 1.0)] {
        assert!(
            refusal(view.fill_uniform(0, low, high)).contains(&format!("from {low:?} to {high:?}"))
        );
    }
    assert!(refusal(view.fill_gaussian(0, 0.0, -1.0)).contains("deviation -1.0"));
    assert!(refusal(TensorFillLinearFunc::new(view, [1, 1]).call(&[2, 0])).contains("[2,0]"));
    assert_eq!(data, [1; 4]);
}

const DRAWS: u64 = 1 << 18;

fn mean(value: impl Fn(u64) -> f64) -> f64 {
    (0..DRAWS).map(value).sum::<f64>() / DRAWS as f64
}

/// Whether pairs fill a 16 x 16 grid evenly: χ² with 255 degrees of freedom, within 5 deviations.
fn independent(pair: impl Fn(u64) -> (u8, u8)) -> bool {
    let mut counts = [0.0_f64; 256];
    (0..DRAWS).map(pair).for_each(|(a, b)| counts[usize::from(a * 16 + b)] += 1.0);
    let even = DRAWS as f64 / 256.0;
    (142.0..368.0).contains(&counts.iter().map(|n| (n - even).powi(2) / even).sum::<f64>())
}

#[test]
fn uniform_values_are_independent_across_indices_and_seeds() {
    let [a, b] = [0, 1].map(|seed| Uniform::<u8>::new(seed, 0.0, 15.0).unwrap());
    for distance in [1, 2, 64, 4096, 1 << 20, 1 << 31, 1 << 32] {
        assert!(independent(|i| (a.sample(i), a.sample(i + distance))), "{distance}");
    }
    assert!(independent(|i| (a.sample(i), b.sample(i))));
    assert!(independent(|i| (a.sample(i << 13), a.sample((i + 1) << 13))));
}

#[test]
fn uniform_values_reach_their_bounds_and_no_further() {
    fn extremes<T: Scalar>(low: f64, high: f64) -> (f64, f64) {
        let uniform = Uniform::<T>::new(5, low, high).unwrap();
        let values = (0..20_000).map(|i| uniform.sample(i).to_f64());
        values.fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(x), most.max(x)))
    }
    assert_eq!(extremes::<i8>(-128.0, 127.0), (-128.0, 127.0));
    assert_eq!(extremes::<i64>(-2.5, 3.5), (-2.0, 3.0));
    assert_eq!(extremes::<F8E4M3>(-448.0, 448.0), (-448.0, 448.0));
    for (found, (low, high)) in [
        (extremes::<f32>(-1.0, 2.0), (-1.0, 2.0)),
        (extremes::<f64>(-1.0, 2.0), (-1.0, 2.0)),
        (extremes::<u32>(0.0, u32::RANGE.1), u32::RANGE),
        (extremes::<i64>(i64::RANGE.0, i64::RANGE.1), i64::RANGE),
    ] {
        let near = 0.0..(high - low) / 1000.0;
        assert!(near.contains(&(found.0 - low)) && near.contains(&(high - found.1)), "{found:?}");
    }
}

#[test]
fn gaussian_values_have_the_moments_and_the_tails() {
    let gaussian = Gaussian::<f32>::new(9, 3.0, 2.0).unwrap();
    let z = |i| (f64::from(gaussian.sample(i)) - 3.0) / 2.0;
    for (power, expected, tolerance) in
        [(1, 0.0, 0.01), (2, 1.0, 0.015), (3, 0.0, 0.04), (4, 3.0, 0.1)]
    {
        assert!((mean(|i| z(i).powi(power)) - expected).abs() < tolerance, "moment {power}");
    }
    assert!((mean(|i| f64::from(z(i).abs() > 3.0)) - 0.0027).abs() < 0.0005);
}
