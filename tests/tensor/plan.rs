use proptest::prelude::*;
use tilewright::layout::{LoopOrder, LoopPlan, Strided};

use crate::support::*;

fn visits(plan: &LoopPlan<2>) -> Vec<[usize; 2]> {
    let (inner, mut all) = (plan.inner(), Vec::new());
    plan.for_each_run(|first| {
        let at = |i| [0, 1].map(|k| first[k].wrapping_add_signed(i as isize * inner.strides[k]));
        all.extend((0..inner.length).map(at));
    });
    all
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn each_order_visits_each_coordinate_once((dst, src) in pair()) {
        let mut expected: Vec<_> = offsets(&dst).into_iter().zip(offsets(&src)).map(<[_; 2]>::from).collect();
        let plan = |order| visits(&LoopPlan::new([&dst, &src], order).unwrap());
        prop_assert_eq!(&plan(LoopOrder::Logical), &expected);
        expected.sort();
        prop_assert_eq!(&plan(LoopOrder::Memory), &expected);
        let mut by_axes = plan(LoopOrder::Axes);
        by_axes.sort();
        prop_assert_eq!(by_axes, expected);
    }

    #[test]
    fn split_elements_visits_their_parts((dst, src) in pair(), parts in 1..5_usize) {
        let plan = LoopPlan::new([&dst, &src], LoopOrder::Memory)?;
        let expected = visits(&plan).into_iter().flat_map(|at| (0..parts).map(move |i| at.map(|o| o * parts + i)));
        prop_assert_eq!(visits(&plan.split_elements(parts)?), expected.collect::<Vec<_>>());
    }

    #[test]
    fn the_vector_is_the_widest_that_fits((dst, src) in pair(), shift in 0..3_u64) {
        prop_assume!(dst.size() > 0);
        let plan = LoopPlan::new([&dst, &src], LoopOrder::Memory)?;
        let (addresses, all) = ([256, 256 + 4 * shift], visits(&plan));
        let fits = |width: usize| {
            plan.inner().length.is_multiple_of(width)
                && all.chunks(width).all(|vector| (0..2).all(|k| {
                    (addresses[k] as usize + 2 * vector[0][k]).is_multiple_of(2 * width)
                        && vector.iter().enumerate().all(|(i, at)| at[k] == vector[0][k] + i)
                }))
        };
        let widest = [8, 4, 2, 1].into_iter().find(|width| fits(*width));
        prop_assert_eq!(Some(plan.widest_vector(addresses, [2, 2], 16)), widest);
    }
}

#[test]
fn a_dense_layout_in_any_order_is_one_loop() {
    let layout = Strided::row_major(&[2, 1, 3, 4]).unwrap().permute(&[3, 0, 1, 2]).unwrap();
    let plan = LoopPlan::new([&layout.reverse(1).unwrap()], LoopOrder::Memory).unwrap();
    assert_eq!((plan.loops().len(), plan.inner().length, plan.offsets()), (1, 24, [0]));
}
