//! The fills and the map, beside the host's.

use tilewright::cudarc::driver::DeviceRepr;
use tilewright::element::random::Uniform;
use tilewright::element::{F8E4M3, F8E5M2, Scalar, bf16, f16};
use tilewright::include_kernel;
use tilewright::kernels::{CompiledMap, Fill};
use tilewright::layout::Strided;
use tilewright::tensor::ViewMut;

static MAP: CompiledMap<f32, bf16, 2> =
    CompiledMap::new(include_kernel!("traced_map"), super::spec::scale_and_add);

fn views() -> Vec<Strided> {
    let views: [(&[usize], &[isize], usize); 10] = [
        (&[], &[], 3),
        (&[5, 0], &[1, 5], 0),
        (&[70_001], &[1], 1),
        (&[96, 128], &[128, 1], 0),
        (&[9, 2051], &[2060, 1], 7),
        (&[64, 3, 1, 50], &[1, 64, 9, 200], 0),
        (&[3, 2051], &[2060, 1], 13),
        (&[5000, 3], &[3, 1], 0),
        (&[33, 40], &[-100, 2], 3200),
        (&[2; 16], &std::array::from_fn::<_, 16, _>(|d| 1 << (d * 7 % 16)), 0),
    ];
    views
        .iter()
        .map(|&(lengths, strides, offset)| Strided::new(lengths, strides, offset).unwrap())
        .collect()
}

fn check_fills<T: Scalar + DeviceRepr>(views: Vec<Strided>) {
    let (gpu, stream) = crate::open();
    let (s, other) = (T::from_f64(3.3), T::from_f64(7.0));
    for (seed, view) in (0..).zip(views) {
        let v: Vec<T> = (0..view.rank()).map(|d| T::from_f64(1.1 + 2.7 * d as f64)).collect();
        let (low, high) =
            if seed % 2 == 0 { (0.5, 90.0) } else { (T::RANGE.0.max(-1e30), T::RANGE.1.min(1e30)) };
        for fill in [
            Fill::Constant(s),
            Fill::Linear { v: &v, s },
            Fill::Sequential(s),
            Fill::Diagonal { diagonal: s, other },
            Fill::Uniform { seed, low, high },
            Fill::Gaussian { seed, mean: 9.0, deviation: 4.0 },
        ] {
            // Buffers start at each alignment in turn, and what lies around a view must survive.
            let start = seed as usize % 3 * 3;
            let mut expected = vec![T::from_f64(99.0); start + view.span().end + 40];
            let mut buffer = stream.clone_htod(&expected).unwrap();
            gpu.fill(&stream, (&mut buffer.slice_mut(start..), &view), fill).unwrap();
            let mut host = ViewMut::new(&mut expected[start..], view).unwrap();
            match fill {
                Fill::Constant(value) => host.fill(value),
                Fill::Linear { v, s } => host.fill_linear(v, s).unwrap(),
                Fill::Sequential(s) => host.fill_sequential(s),
                Fill::Diagonal { diagonal, other } => host.fill_diagonal(diagonal, other),
                Fill::Uniform { seed, low, high } => host.fill_uniform(seed, low, high).unwrap(),
                Fill::Gaussian { seed, mean, deviation } => {
                    host.fill_gaussian(seed, mean, deviation).unwrap()
                }
            }
            let agrees = |a: T, b: T| match (fill, a.to_f64(), b.to_f64()) {
                (Fill::Gaussian { .. }, a, b) => {
                    (T::from_f64(b - 0.004).to_f64()..=T::from_f64(b + 0.004).to_f64()).contains(&a)
                }
                (_, x, y) => a.as_bytes() == b.as_bytes() || (x.is_nan() && y.is_nan()),
            };
            let actual = stream.clone_dtoh(&buffer).unwrap();
            let mut wrong = (0..actual.len()).filter(|&i| !agrees(actual[i], expected[i]));
            // A Gaussian value beside a rounding boundary may fall either way.
            let may_round = matches!(fill, Fill::Gaussian { .. })
                && (size_of::<T>() < 4 || !T::KIND.is_float());
            if let Some(i) = wrong.nth(if may_round { view.size().div_ceil(1000) } else { 0 }) {
                panic!(
                    "{:?} {fill:?} on {view}: {} at {i}, not {}",
                    T::KIND,
                    actual[i],
                    expected[i]
                );
            }
        }
    }
}

macro_rules! fill_tests {
    ($($name:ident: $($ty:ty),*;)*) => {$(
        #[test]
        #[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
        fn $name() {
            $(check_fills::<$ty>(views());)*
        }
    )*};
}

fill_tests! {
    fills_of_unsigned_integers_equal_the_hosts: u8, u16, u32, u64;
    fills_of_signed_integers_equal_the_hosts: i8, i16, i32, i64;
    fills_of_floats_equal_the_hosts: f16, bf16, f32, f64;
    fills_of_fp8_equal_the_hosts: F8E4M3, F8E5M2;
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn large_fills_take_several_turns() {
    let lengths: [&[usize]; 4] = [&[530, 2049], &[360_000, 3], &[41, 503, 56], &[7; 7]];
    let by_rows = lengths.map(|lengths| Strided::row_major(lengths).unwrap());
    let by_columns = Strided::column_major(&[20, 55_001]).unwrap();
    check_fills::<f32>([&by_rows[..], &[by_columns]].concat());
    // Vectors that straddle rows, and coordinates that round alike from turn to turn.
    let straddling = vec![Strided::row_major(&[3, 701, 551, 3, 3]).unwrap()];
    check_fills::<bf16>(straddling.clone());
    check_fills::<F8E4M3>(straddling);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn short_dimensions_are_turned_together() {
    let by_rows = Strided::row_major(&[5, 9, 3, 7, 11, 13, 15]).unwrap();
    let orders = [[0, 1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1, 0], [2, 0, 5, 6, 1, 4, 3]];
    let views = Vec::from(orders.map(|order| by_rows.permute(&order).unwrap()));
    check_fills::<i8>(views.clone());
    check_fills::<F8E4M3>(views.clone());
    check_fills::<F8E5M2>(views.clone());
    check_fills::<f16>(views.clone());
    check_fills::<f64>(views);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn fills_reach_past_32_bits() {
    let (gpu, stream) = crate::open();
    let len = 65538 * 65536;
    let mut buffer = stream.alloc_zeros::<bf16>(len).unwrap();
    let mut check = |lengths: &[usize], fill, expected: &dyn Fn(u64) -> bf16| {
        gpu.fill(&stream, (&mut buffer, &Strided::row_major(lengths).unwrap()), fill).unwrap();
        for start in [0, (1 << 30) - 50, (1 << 31) - 50, 3_333_333_333, (1 << 32) - 50, len - 100] {
            let actual = stream.clone_dtoh(&buffer.slice(start..start + 100)).unwrap();
            assert_eq!(
                actual,
                Vec::from_iter((start as u64..).take(100).map(expected)),
                "at {start}"
            );
        }
    };
    let uniform = Uniform::new(5, -1.0, 1.0).unwrap();
    check(&[65538, 65536], Fill::Uniform { seed: 5, low: -1.0, high: 1.0 }, &|i| uniform.sample(i));
    check(&[len], Fill::Sequential(bf16::ZERO), &|i| i.cast());
    let v = [bf16::ONE, bf16::NEG_ONE];
    let linear = |i: u64| (i >> 16).cast::<bf16>() - (i & 0xFFFF).cast::<bf16>();
    check(&[65538, 65536], Fill::Linear { v: &v, s: bf16::ZERO }, &linear);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_map_equals_a_loop() {
    let (gpu, stream) = crate::open();
    for (start, view) in [0, 0, 0, 0, 1].into_iter().cycle().zip(views()) {
        let len = view.span().end.max(view.size()) + 9;
        let numbers: Vec<f32> = (0..len).map(|i| (i % 251) as f32 / 8.0).collect();
        let input = stream.clone_htod(&numbers).unwrap();
        for other in [view, Strided::row_major(view.lengths()).unwrap()] {
            let mut expected = vec![bf16::ONE; len];
            let mut out = stream.clone_htod(&expected).unwrap();
            let (a, b) = (input.slice(start..), input.slice(..));
            MAP.run(
                &gpu,
                &stream,
                [(&a, &view), (&b, &other)],
                (&mut out.slice_mut(start..), &view),
            )
            .unwrap();
            ViewMut::new(&mut expected[start..], view).unwrap().for_each_indexed(|at, old| {
                let (a, b) = (start + view.offset_of(at).unwrap(), other.offset_of(at).unwrap());
                *old = (numbers[a] * numbers[b] + 1.0).cast();
            });
            assert!(stream.clone_dtoh(&out).unwrap() == expected, "{view} with {other}");
        }
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_view_past_its_buffer_is_refused() {
    let (gpu, stream) = crate::open();
    let (mut buffer, view) =
        (stream.alloc_zeros::<u8>(9).unwrap(), Strided::row_major(&[10]).unwrap());
    let error = gpu.fill(&stream, (&mut buffer, &view), Fill::Constant(1)).unwrap_err();
    assert!(error.to_string().contains("needs a buffer of 10"), "{error}");
    assert_eq!(stream.clone_dtoh(&buffer).unwrap(), [0; 9]);
}
