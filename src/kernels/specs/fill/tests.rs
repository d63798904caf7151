//! The fills' kernels in the interpreter, beside the host's fills.

use proptest::prelude::*;

use super::element::Element;
use super::plan::Work;
use super::region::Region;
use super::sweep::{Division, Form};
use super::{Fill, FillPlan, Map, linear};
use crate::element::{F8E4M3, F8E5M2, Scalar, bf16, f16};
use crate::layout::Strided;
use crate::tensor::{View, ViewMut};
use crate::trace::to_bits;

/// Views that are permuted, padded, stepped, reversed, empty or of rank 0.
fn views() -> impl Strategy<Value = Strided> {
    let dimension =
        (prop::sample::select(vec![1, 1, 2, 3, 4, 5, 8, 16, 0]), 0..8_usize, any::<u8>());
    (prop::collection::vec(dimension, 0..4), prop::sample::select(vec![1, 1, 1, 2500]), 0..20_usize)
        .prop_map(|(dimensions, stretch, mut offset)| {
            let mut lengths: Vec<usize> = dimensions.iter().map(|d| d.0).collect();
            let mut order: Vec<_> = (0..lengths.len()).collect();
            order.sort_by_key(|&d| dimensions[d].2);
            if let Some(&fastest) = order.first().filter(|_| lengths.iter().product::<usize>() < 7)
            {
                lengths[fastest] *= stretch;
            }
            let (mut strides, mut stride) = (vec![0; lengths.len()], 1);
            for d in order {
                let oddity = dimensions[d].1;
                stride += usize::from(oddity == 0);
                strides[d] = if oddity == 1 { -(stride as isize) } else { stride as isize };
                offset += if oddity == 1 { stride * lengths[d] } else { 0 };
                stride *= lengths[d].max(1);
            }
            Strided::new(&lengths, &strides, offset).unwrap()
        })
}

fn interpret<T: Scalar>(view: &Strided, fill: Fill<'_, T>, most: usize, out: &mut [T]) {
    for (work, piece) in FillPlan::new(view, fill).unwrap().launches(0, most) {
        match work {
            Work::Pattern(pattern, numbers) => {
                let (blocks, arguments) =
                    FillPlan::pattern_launch(&piece, pattern, numbers, &mut *out);
                pattern.trace::<T>().unwrap().interpret([blocks, 1, 1], arguments).unwrap();
            }
            Work::Linear { v, s } => {
                let (_, (blocks, arguments)) = FillPlan::linear_launch(&piece, &v, s, &mut *out);
                linear::trace::<T>().unwrap().interpret([blocks, 1, 1], arguments).unwrap();
            }
        }
    }
}

fn check_fills<T: Scalar>(view: Strided, which: usize, seed: u64, most: usize) {
    let v: Vec<T> = (0..view.rank()).map(|d| T::from_f64(1.1 + 2.7 * d as f64)).collect();
    let (s, other, poison) = (T::from_f64(3.3), T::from_f64(7.0), T::from_f64(99.0));
    let high = if seed.is_multiple_of(2) { 90.0 } else { T::RANGE.1.min(1e30) };
    let mut expected = vec![poison; view.span().end + 20];
    let mut actual = expected.clone();
    let mut host = ViewMut::new(&mut expected, view).unwrap();
    let (fill, ()) = match which {
        0 => (Fill::Constant(s), host.fill(s)),
        1 => (Fill::Linear { v: &v, s }, host.fill_linear(&v, s).unwrap()),
        2 => (Fill::Sequential(s), host.fill_sequential(s)),
        3 => (Fill::Diagonal { diagonal: s, other }, host.fill_diagonal(s, other)),
        4 => (Fill::Uniform { seed, low: 0.5, high }, host.fill_uniform(seed, 0.5, high).unwrap()),
        _ => {
            let fill = Fill::Gaussian { seed, mean: 9.0, deviation: 4.0 };
            (fill, host.fill_gaussian(seed, 9.0, 4.0).unwrap())
        }
    };
    interpret(&view, fill, most, &mut actual);
    let differs = |(a, b): &(&T, &T)| match which {
        5 => (a.to_f64() - b.to_f64()).abs() > 1e-4,
        _ => a.as_bytes() != b.as_bytes(),
    };
    // A Gaussian value beside a rounding boundary may fall either way.
    let allowed = if which == 5 { view.size().div_ceil(100) } else { 0 };
    let wrong: Vec<_> = actual.iter().zip(&expected).filter(differs).collect();
    assert!(wrong.len() <= allowed, "{fill:?} on {view}: {:?}", wrong[0]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: prop::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fills_equal_the_hosts(view in views(), ty in 0..12_usize, which in 0..6_usize, seed: u64, launches in 1..4_usize) {
        let checks = [
            check_fills::<u8>, check_fills::<i8>, check_fills::<i16>, check_fills::<u32>,
            check_fills::<i64>, check_fills::<u64>, check_fills::<f32>, check_fills::<f64>,
            check_fills::<f16>, check_fills::<bf16>, check_fills::<F8E4M3>, check_fills::<F8E5M2>,
        ];
        checks[ty](view, which, seed, view.size() / launches + 1);
    }

    #[test]
    fn a_map_equals_a_loop(view in views(), is_alike: bool) {
        let other = if is_alike { view } else { Strided::row_major(view.lengths()).unwrap() };
        let everywhere = Strided::new(view.lengths(), &vec![0; view.rank()], 0).unwrap();
        let third = if is_alike { view } else { everywhere };
        let numbers: Vec<i16> = (0..view.span().end.max(view.size()) + 1).map(|i| 1 + (i % 999) as i16).collect();
        let mut actual: Vec<i32> = (0..numbers.len() as i32).collect();
        let mut expected = actual.clone();
        let [a, b] = [other, third].map(|layout| View::new(&numbers, layout).unwrap());
        ViewMut::new(&mut expected, view).unwrap().for_each_indexed(|at, old| {
            *old += i32::from(a.get(at).unwrap() * 9 / b.get(at).unwrap());
        });
        let map = Map::<i16, i32, 2>::update(|old, [a, b]| old + (a * 9 / b).cast::<i32>()).unwrap();
        map.interpret([(&numbers, &other), (&numbers, &third)], (&mut actual, &view)).unwrap();
        prop_assert_eq!(actual, expected);
    }
}

#[test]
fn a_large_fill_takes_several_turns() {
    for lengths in [[3, 175_001], [175_001, 3], [87_501, 6]] {
        check_fills::<u64>(Strided::row_major(&lengths).unwrap(), 1, 0, usize::MAX);
    }
}

/// From a dimension's number to its coefficient.
type Coefficients = fn(f64) -> f64;

/// Fills `view` in every way. Returns their forms.
fn check_sweeps<T: Scalar>(view: Strided, s: f64, v: Coefficients) -> Vec<Form> {
    let v: Vec<T> = (0..view.rank()).map(|d| T::from_f64(v(d as f64))).collect();
    let (s, poison) = (T::from_f64(s), T::from_f64(99.0));
    let mut expected = vec![poison; view.span().end + 20];
    ViewMut::new(&mut expected, view).unwrap().fill_linear(&v, s).unwrap();
    let region = Region::unmerged(&view, &Vec::from_iter(0..view.rank())).unwrap();
    let (kernel, bits) = (linear::trace::<T>().unwrap(), |d| v.get(d).map_or(0, |&v| to_bits(v)));
    let divisions = Division::all(&region, T::KIND);
    assert!(divisions.len() >= view.rank());
    let sweeps = divisions.iter().flat_map(|division| division.sweeps(1));
    for (sweep, turns) in sweeps.zip([64, 3].into_iter().cycle()) {
        let sweep = sweep.division.sweep(sweep.step, turns);
        let mut actual = vec![poison; expected.len()];
        let (blocks, plan) = sweep.launch(&std::array::from_fn(bits), to_bits(s));
        let format = Element::format(T::KIND, false) as u32;
        kernel.interpret([blocks, 1, 1], (&mut actual, format, plan)).unwrap();
        let is_nan = |x: &T| x.to_f64().is_nan();
        let agree = |(a, b): (&T, &T)| a.as_bytes() == b.as_bytes() || (is_nan(a) && is_nan(b));
        let is_same = actual.iter().zip(&expected).all(agree);
        assert!(is_same, "{:?} on {view}: {sweep:?}", T::KIND);
    }
    divisions.iter().map(|division| division.form).collect()
}

#[test]
fn every_way_to_sweep_a_linear_fill_equals_the_host() {
    let views: [(&[usize], &[isize], usize); 14] = [
        (&[2, 3, 2803], &[8409, 2803, 1], 3),
        (&[3, 5, 3, 7, 3], &[315, 63, 21, 3, 1], 1),
        (&[7, 3, 5, 3, 3], &[1, 7, 21, 105, 315], 0),
        (&[5, 7, 3, 11], &[7, 1, 385, 35], 2),
        (&[70, 3, 3], &[9, 3, 1], 0),
        (&[3, 37, 5], &[185, 5, 1], 3),
        (&[16, 3, 41], &[1, 16, 48], 0),
        (&[45, 2, 9], &[32, 9, 1], 5),
        (&[5, 35], &[-80, 2], 320),
        (&[1500], &[1], 1),
        (&[9, 3, 20, 4], &[4, 36, 144, 1], 0),
        (&[3, 11, 2, 17, 2, 3], &[2244, 204, 102, 6, 3, 1], 5),
        (&[3, 37, 4, 3], &[-1000, 1, 40, 200], 2001),
        (&[2, 3, 32, 5], &[480, 32, 1, 96], 16),
    ];
    let checks = [
        check_sweeps::<F8E4M3>,
        check_sweeps::<bf16>,
        check_sweeps::<f32>,
        check_sweeps::<f64>,
        check_sweeps::<i8>,
    ];
    for check in checks {
        let forms = Vec::from_iter(views.iter().flat_map(|&(lengths, strides, offset)| {
            check(Strided::new(lengths, strides, offset).unwrap(), -3.3, |d| 0.3 + 0.7 * d)
        }));
        use Form::*;
        for form in [Listed, ShiftedTerms, ShiftedSums, Packed, Rows, Apart] {
            assert!(forms.contains(&form), "no view is swept as {form:?}");
        }
    }
}

#[test]
fn a_ragged_end_may_lie_in_either_of_two_blocks() {
    // A block that shifts stores 2016 bytes, and 32 odd rows start at every alignment.
    for row in [1987, 2003, 2017] {
        let view = Strided::row_major(&[32, row]).unwrap();
        assert!(check_sweeps::<F8E4M3>(view, 0.5, |d| 0.1 + d).contains(&Form::ShiftedSums));
    }
}

#[test]
fn sweeps_keep_negative_zero_saturation_and_nan() {
    let by_rows = Strided::row_major(&[11, 3, 7, 5]).unwrap();
    let numbers: [(f64, Coefficients); 4] = [
        (-0.0, |_| -0.0),
        (400.0, |d| [9000.0, -300.0][d as usize % 2]),
        (f64::INFINITY, |d| -2000.0 * d),
        (1.0, |d| if d == 1.0 { f64::NAN } else { 1e-5 }),
    ];
    for view in [by_rows, by_rows.permute(&[3, 0, 2, 1]).unwrap()] {
        for check in [check_sweeps::<F8E4M3>, check_sweeps::<F8E5M2>, check_sweeps::<f16>] {
            numbers.iter().for_each(|&(s, v)| _ = check(view, s, v));
        }
    }
}

#[test]
fn an_update_touches_each_element_of_a_ragged_row_once() {
    let increment = Map::<u8, u8, 0>::update(|old, []| old + 1).unwrap();
    for offset in 0..16 {
        let (row, mut out) = (Strided::new(&[2051], &[1], offset).unwrap(), [0; 2080]);
        increment.interpret([], (&mut out, &row)).unwrap();
        assert_eq!(out, std::array::from_fn(|i| row.span().contains(&i).into()));
    }
}

#[test]
fn bad_fills_and_maps_are_refused() {
    let (row, repeated) =
        (Strided::row_major(&[10]).unwrap(), Strided::new(&[10], &[0], 0).unwrap());
    let refusal = |view, fill| FillPlan::<u8>::new(view, fill).unwrap_err().to_string();
    assert!(refusal(&repeated, Fill::Constant(1)).contains("may share an address"));
    assert!(refusal(&row, Fill::Linear { v: &[1, 2], s: 0 }).contains("1 coefficients, not 2"));
    assert!(refusal(&row, Fill::Uniform { seed: 0, low: 0.0, high: 256.0 }).contains("256"));

    let copy = Map::<u8, u8, 1>::new(|[x]| x).unwrap();
    let (mut out, short) = ([0; 10], Strided::row_major(&[9]).unwrap());
    for (input, out_view) in
        [((&[1; 10][..], &row), &repeated), ((&[1; 9], &row), &row), ((&[1; 9], &short), &row)]
    {
        assert!(copy.interpret([input], (&mut out, out_view)).is_err());
    }
    assert_eq!(out, [0; 10]);
    assert!(Map::<u8, u8, 8>::new(|inputs| inputs[0]).is_err());
}
