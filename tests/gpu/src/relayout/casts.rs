//! Copies that convert their elements.

use proptest::prelude::*;
use tilewright::element::{Plain, Scalar};
use tilewright::float8::{F8E4M3, F8E5M2};
use tilewright::half::{bf16, f16};

use super::{Trial, cases, transposed};

/// Where conversions round, saturate or wrap. Random bits follow them.
#[rustfmt::skip]
const EDGES: [f64; 24] = [
    0.0, 0.5, 1.5, 2.5, 127.5, 128.0, 255.9, 256.0, 257.0, 448.0, 465.0, 2049.0, 32768.0, 57344.0,
    65519.0, 65520.0, 16777217.0, 2147483648.0, 4294967296.0, 9.3e18, 1.9e19, 1e-40,
    f64::INFINITY, f64::NAN,
];

fn from_bytes<T: Plain>(bytes: &[u8]) -> T {
    assert_eq!(bytes.len(), size_of::<T>());
    // SAFETY: any bytes of this length are a valid `Plain` value.
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

fn cast<S: Scalar, D: Scalar>(trial: &Trial) {
    let mut edges = Vec::new();
    for value in EDGES.into_iter().flat_map(|edge| [edge, -edge]) {
        edges.extend_from_slice(S::from_f64(value).as_bytes());
    }
    let padding = D::from_f32(7.0);
    let plan =
        trial.gpu.plan_copy_cast::<S, D>(trial.src, trial.dst).unwrap().with_padding(padding);
    let sizes = [size_of::<S>(), size_of::<D>()];
    trial.check(sizes, &edges, &|src, dst| trial.run(&plan, src, dst), &|value, found, element| {
        // Without a change of type there is no conversion, which would saturate an E5M2 infinity.
        let convert = |bytes| {
            if S::KIND == D::KIND { from_bytes(bytes) } else { from_bytes::<S>(bytes).cast() }
        };
        let value = value.map_or(padding, convert);
        // Any NaN will do for another.
        let nans = value.to_f64().is_nan() && from_bytes::<D>(found).to_f64().is_nan();
        element.copy_from_slice(if nans { found } else { value.as_bytes() });
    });
}

/// A cast, with the sizes of its two scalars.
type Cast = (fn(&Trial), [usize; 2]);

macro_rules! every_pair {
    ($($scalar:ty),*) => { every_pair!(@from [$($scalar),*] [$($scalar),*]) };
    (@from [$($from:ty),*] $all:tt) => { [$(every_pair!(@to $from, $all)),*] };
    (@to $from:ty, [$($to:ty),*]) => { [$((cast::<$from, $to>, [size_of::<$from>(), size_of::<$to>()])),*] };
}

const CASTS: [[Cast; 14]; 14] =
    every_pair!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, f16, bf16, F8E4M3, F8E5M2);

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn every_pair_of_scalars_converts_as_on_the_host() {
    for (src, dst) in [transposed(21, 43), transposed(259, 257)] {
        for (pair, (cast, _)) in CASTS.as_flattened().iter().enumerate() {
            println!("scalar {} to scalar {}", pair / 14, pair % 14);
            cast(&Trial::new(src, dst, [0, 0]));
        }
    }
}

proptest! {
    #![proptest_config(cases::config(150))]

    #[test]
    #[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
    fn any_views_convert_as_a_plain_loop_does(
        (src, dst) in cases::views(100_000),
        pair in 0..CASTS.as_flattened().len(),
        leads in prop_oneof![Just([0, 0]), [0..16_usize, 0..16_usize]],
    ) {
        let (cast, sizes) = CASTS.as_flattened()[pair];
        cast(&Trial::new(src, dst, [leads[0] * sizes[0], leads[1] * sizes[1]]));
    }
}
