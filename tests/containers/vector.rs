use std::collections::HashSet;

use num_traits::{AsPrimitive, Bounded, One, Zero};
use tilewright::Number;
use tilewright::element::*;

fn layout<V: ShortVector>() -> (usize, usize) {
    assert_eq!(size_of::<V>(), V::LANES * size_of::<V::Scalar>());
    (size_of::<V>(), align_of::<V>())
}

#[test]
fn layouts_are_cudas() {
    assert_eq!([layout::<Char>(), layout::<Char2>(), layout::<Uchar3>()], [(1, 1), (2, 2), (3, 1)]);
    assert_eq!(
        [layout::<Short4>(), layout::<Half2>(), layout::<Char8>()],
        [(8, 8), (4, 4), (8, 8)]
    );
    assert_eq!(
        [layout::<Float3>(), layout::<Float4>(), layout::<Int16>()],
        [(12, 4), (16, 16), (64, 16)]
    );
    assert_eq!(
        [layout::<Double2>(), layout::<Long3>(), layout::<Ulong4>()],
        [(16, 16), (24, 8), (32, 16)]
    );
    assert_eq!(Bfloat8::CUDA.to_string(), "tw::Vector<__nv_bfloat16, 8>");
}

#[test]
#[expect(clippy::op_ref, reason = "references are under test")]
fn operators_work_lane_by_lane() {
    let (a, b) = (Int3::new([7, -8, 9]), Int3::new([2, 3, -4]));
    let results =
        [a + b, &a - b, a * &b, a / b, a % b, -a, a * 2, a + [1, 0, 0]].map(Int3::to_array);
    assert_eq!(results[..4], [[9, -5, 5], [5, -11, 13], [14, -24, -36], [3, -2, -2]]);
    assert_eq!(results[4..], [[1, -2, 1], [-7, 8, -9], [14, -16, 18], [8, -8, 9]]);

    let mut bits = Uchar2::new([0b1100, 0b1010]);
    bits ^= (bits & 0b1000) | (!bits >> 6);
    bits <<= [1, 2];
    assert_eq!(bits.to_array(), [0b1110, 0b100]);
}

#[test]
fn nothing_overflows_and_zero_has_a_sign() {
    let least = Char2::min_value();
    assert_eq!([-least, least - 1, least / -1], [least, Char2::max_value(), least]);
    assert_eq!(Uint::splat(1) << 33, Uint::splat(2));
    assert!((-Float2::zero())[0].is_sign_negative());
}

#[test]
fn sums_casts_and_order() {
    let all = [Half2::splat(f16::from_f32(1.5)), Half2::one() + f16::ONE];
    assert_eq!(all.iter().sum::<Half2>().cast::<f32>(), Float2::splat(3.5));
    let product: Long2 = all.into_iter().product::<Half2>().as_();
    assert_eq!((product[Number::<1>], product.to_string()), (3, "[3, 3]".into()));

    assert!(Int2::new([1, 9]) < Int2::new([2, 0]));
    assert_eq!(HashSet::from([Int3::splat(1), Int3::one(), Int3::zero()]).len(), 2);
}
