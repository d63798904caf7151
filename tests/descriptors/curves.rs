//! A curve covers its block once, and a snake moves to a neighbour each time.

use std::collections::HashSet;

use proptest::prelude::*;
use tilewright::layout::descriptor::Curve;

use crate::model::digits;

proptest! {
    #![proptest_config(crate::config(1000))]

    #[test]
    fn curves_cover_their_block_in_order(
        counts in [1..=4_i64, 1..=5, 1..=4],
        sizes in [1..=3_i64, 1..=2, 1..=4],
        order in Just(vec![0, 1, 2]).prop_shuffle(),
    ) {
        let lengths = [0, 1, 2].map(|k| counts[k] * sizes[k]);
        let (raster, snake) = (
            Curve::<3>::raster(&lengths, &order, &sizes)?,
            Curve::<3>::snake(&lengths, &order, &sizes)?,
        );
        prop_assert_eq!(snake.accesses(), counts.iter().product::<i64>());
        let radices: Vec<_> = order.iter().map(|&k| counts[k]).collect();
        for access in 0..raster.accesses() {
            let index = raster.index(access).data;
            prop_assert_eq!(
                order.iter().map(|&k| index[k] / sizes[k]).collect::<Vec<_>>(),
                digits(access, &radices)
            );
        }
        let places = |curve: Curve<3>| {
            (0..curve.accesses()).map(|access| curve.index(access)).collect::<HashSet<_>>()
        };
        prop_assert_eq!(places(snake), places(raster));
        for access in 1..snake.accesses() {
            let step = snake.forward_step(access - 1);
            prop_assert_eq!(
                step.iter().zip(sizes).map(|(by, size)| by.abs() / size).sum::<i64>(),
                1
            );
            prop_assert_eq!(
                snake.index(access) + snake.backward_step(access),
                snake.index(access - 1)
            );
        }
    }
}

#[test]
fn bad_curves_are_refused() {
    let reason = |lengths: &[i64], order: &[usize], sizes: &[i64]| {
        <Curve>::snake(lengths, order, sizes).unwrap_err().to_string()
    };
    assert_eq!(
        reason(&[4, 9], &[0, 1], &[5, 1]),
        "no curve covers [4,9] by accesses of [5,1]: 5 is not a positive divisor of 4"
    );
    assert!(reason(&[4, 9], &[1, 1], &[1, 1]).ends_with("must name each of 2 dimensions once"));
    assert!(reason(&[], &[], &[]).ends_with("at least one dimension"));
    assert!(reason(&[1 << 40; 2], &[0, 1], &[1, 1]).ends_with("overflows i64"));
    assert!(<Curve>::snake(&[4], &[0], &[2]).unwrap().at(2).is_err());
}
