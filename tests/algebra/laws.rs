//! Each operation obeys its law, and refuses nothing that CuTe's procedure answers lawfully.

use proptest::prelude::*;
use tilewright::layout::{Layout, Swizzle, Tiler};

use crate::model::{self, distinct, extended, is_injective, leaves, offsets, sorted};
use crate::random::{config, layout};

fn any_layout() -> impl Strategy<Value = Layout> {
    layout(400, -20..40)
}

fn forward(most_size: i64) -> impl Strategy<Value = Layout> {
    layout(most_size, 0..13)
}

fn mode_sizes(layout: &Layout) -> Vec<i64> {
    (0..layout.rank()).map(|mode| layout.mode(mode).unwrap().size()).collect()
}

/// Whether copies of `tile` at `places` are disjoint wherever `grid`'s offsets differ.
fn copies_are_disjoint(tile: &Layout, grid: &Layout, places: &[i64]) -> bool {
    let mut copies: Vec<_> = offsets(grid).into_iter().zip(places).collect();
    copies.sort_unstable();
    copies.dedup_by_key(|copy| copy.0);
    let tile = distinct(offsets(tile));
    let all = copies.iter().flat_map(|&(_, place)| tile.iter().map(move |offset| place + offset));
    distinct(all.collect()).len() == copies.len() * tile.len()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_way_to_evaluate_agrees(a in any_layout()) {
        let expected = offsets(&a);
        prop_assert_eq!(&a.offsets().collect::<Vec<_>>(), &expected);
        let bounds = (*expected.iter().min().unwrap(), *expected.iter().max().unwrap());
        prop_assert_eq!((a.bounds(), a.cosize()), (bounds, bounds.1 - bounds.0 + 1));
        let modes = Layout::column_major(&mode_sizes(&a))?;
        for (index, &offset) in (0..).zip(&expected).step_by(7) {
            let coordinate = a.coordinate(index)?;
            prop_assert_eq!((a.offset(index), a.at(&coordinate)?), (offset, offset));
            prop_assert_eq!(a.offset_at(modes.coordinate(index)?.leaves()), offset);
            prop_assert_eq!(a.index(&coordinate)?, index);
        }
    }

    #[test]
    fn flatten_coalesce_and_filter_keep_the_offsets(a in any_layout()) {
        prop_assert_eq!(leaves(&a.flatten()), leaves(&a));
        prop_assert!(a.flatten().shape().depth() <= 1);
        prop_assert_eq!(offsets(&a.coalesce()), offsets(&a));
        prop_assert_eq!(leaves(&a.coalesce()), model::coalesce(&leaves(&a)));
        prop_assert_eq!(distinct(offsets(&a.filter())), distinct(offsets(&a)));
        prop_assert!(a.filter().size() == 1 || !a.filter().strides().contains(&0));
    }

    #[test]
    fn composition(a in any_layout(), b in forward(100)) {
        let result = a.compose(&b);
        prop_assert_eq!(result.is_ok(), model::composes(&leaves(&a), &leaves(&b)));
        if let Ok(result) = result {
            let expected: Vec<_> = offsets(&b).into_iter().map(extended(&a)).collect();
            prop_assert_eq!(offsets(&result), expected);
            prop_assert!(b.shape().is_bare() || mode_sizes(&result) == mode_sizes(&b));
        }
    }

    #[test]
    fn complement(a in forward(200), cover in 1..500_i64) {
        let result = a.complement(cover);
        prop_assert_eq!(result.ok().map(|r| leaves(&r)), model::complement(&a, cover, false));
        if let Ok(result) = result {
            let own = offsets(&result);
            prop_assert!(own.is_sorted_by(|a, b| a < b));
            let all = sorted(offsets(&Layout::tuple(&[a.filter(), result])?));
            prop_assert!(all.iter().copied().eq(0..all.len() as i64));
            let period = a.filter().size() * a.complement(1)?.size();
            prop_assert!((cover..cover + period).contains(&(all.len() as i64)));
        }
    }

    #[test]
    fn right_inverse(a in any_layout()) {
        let (inverse, all) = (a.right_inverse(), offsets(&a));
        prop_assert!(offsets(&inverse).iter().map(|&i| all[i as usize]).eq(0..inverse.size()));
        if is_injective(&a) && a.bounds().0 == 0 {
            prop_assert!(!all.contains(&inverse.size()));
        }
    }

    #[test]
    fn left_inverse(a in forward(400)) {
        let strides = sorted(model::coalesce(&leaves(&a)).iter().map(|leaf| leaf.1).collect());
        let exists = is_injective(&a) && strides.windows(2).all(|pair| pair[1] % pair[0] == 0);
        prop_assert_eq!(a.left_inverse().is_ok(), exists);
        if let Ok(inverse) = a.left_inverse() {
            prop_assert!(offsets(&a).iter().map(|&offset| inverse.offset(offset)).eq(0..a.size()));
        }
    }

    #[test]
    fn division(a in any_layout(), b in forward(24)) {
        let rest = model::complement(&b, a.size(), false);
        let order = rest.map(|rest| [leaves(&b), rest].concat());
        let result = a.logical_divide(Tiler::Whole(&b));
        let answered = order.as_ref().is_some_and(|order| model::composes(&leaves(&a), order));
        prop_assert_eq!(result.is_ok(), answered);
        if let (Ok(result), Some(order)) = (result, order) {
            let indices = offsets(&model::from_leaves(&order));
            prop_assert!(distinct(indices.clone()).starts_with(&Vec::from_iter(0..a.size())));
            prop_assert_eq!(offsets(&result), Vec::from_iter(indices.into_iter().map(extended(&a))));
            prop_assert_eq!(result.mode(0)?.size(), b.size());
        }
    }

    #[test]
    fn product(a in forward(48), b in forward(24)) {
        let free = model::complement(&a, a.size() * b.cosize(), true);
        let places = free.filter(|free| model::composes(free, &leaves(&b))).map(|free| {
            Vec::from_iter(offsets(&b).into_iter().map(extended(&model::from_leaves(&free))))
        });
        let lawful = places.filter(|places| copies_are_disjoint(&a, &b, places));
        let result = a.logical_product(Tiler::Whole(&b));
        prop_assert_eq!(result.ok().map(|r| offsets(&r.mode(1).unwrap())), lawful);
        let Ok(result) = result else { return Ok(()) };
        prop_assert_eq!(result.mode(0)?, a);
        for (other, raked) in [(a.blocked_product(&b)?, 0), (a.raked_product(&b)?, 1)] {
            prop_assert_eq!(sorted(offsets(&other)), sorted(offsets(&result)));
            for mode in 0..a.rank().max(b.rank()) {
                let (own, place) = (other.mode(mode)?.mode(raked)?, other.mode(mode)?.mode(1 - raked)?);
                prop_assert_eq!(own, a.mode(mode).unwrap_or(Layout::UNIT));
                prop_assert_eq!(place.size(), b.mode(mode).map_or(1, |mode| mode.size()));
            }
        }
    }

    #[test]
    fn tilers_act_on_each_mode(a in forward(100), tiler in prop::collection::vec(forward(4), 1..3)) {
        type Operation = fn(&Layout, Tiler<'_>) -> Result<Layout, tilewright::Error>;
        let families: [[Operation; 4]; 2] = [
            [Layout::logical_divide, Layout::zipped_divide, Layout::tiled_divide, Layout::flat_divide],
            [Layout::logical_product, Layout::zipped_product, Layout::tiled_product, Layout::flat_product],
        ];
        let by_mode = |operation: Operation| -> Result<Vec<_>, _> {
            (0..).zip(&tiler).map(|(k, b)| operation(&a.mode(k)?, Tiler::Whole(b))).collect()
        };
        let composed = by_mode(Layout::compose_by).and_then(|modes| Layout::tuple(&modes));
        prop_assert_eq!(a.compose_by(Tiler::Modes(&tiler)).ok(), composed.ok());
        for family in families {
            let [logical, zipped, tiled, flat] = family.map(|form| form(&a, Tiler::Modes(&tiler)));
            let Ok(pairs) = by_mode(family[0]) else {
                prop_assert!(logical.is_err() && zipped.is_err() && tiled.is_err() && flat.is_err());
                continue;
            };
            let others: Vec<_> = (tiler.len()..a.rank()).map(|k| a.mode(k).unwrap()).collect();
            let half = |half| Vec::from_iter(pairs.iter().map(|pair| pair.mode(half).unwrap()));
            let halves = [Layout::tuple(&half(0))?, Layout::tuple(&[half(1), others.clone()].concat())?];
            prop_assert_eq!(logical?, Layout::tuple(&[pairs, others].concat())?);
            prop_assert_eq!(zipped?, Layout::tuple(&halves)?);
            prop_assert_eq!((leaves(&tiled?), tiled?.mode(0)?), (leaves(&zipped?), halves[0]));
            prop_assert_eq!((leaves(&flat?), flat?.rank()), (leaves(&zipped?), tiler.len() + a.rank()));
        }
    }

    #[test]
    fn tile_to_shape(a in forward(48), counts in prop::collection::vec(1..4_i64, 5)) {
        let own = mode_sizes(&a).into_iter().chain([1]);
        let sizes: Vec<_> = own.zip(&counts).map(|(size, count)| size * count).collect();
        let result = a.tile_to_shape(&sizes);
        prop_assert_eq!(result.ok(), a.blocked_product(&Layout::column_major(&counts[..sizes.len()])?).ok());
        if let Ok(result) = result {
            prop_assert_eq!(mode_sizes(&result), sizes);
            prop_assert_eq!(is_injective(&result), is_injective(&a));
        }
    }

    #[test]
    fn casts_keep_the_memory(a in any_layout(), factor in 1..7_i64) {
        let unit_leaves = leaves(&a).iter().filter(|leaf| leaf.0 > 1 && leaf.1 == 1).count();
        prop_assert_eq!(a.downcast(factor).is_ok(), unit_leaves == 1 || factor == 1);
        if let Ok(narrow) = a.downcast(factor) {
            let parts = offsets(&a).into_iter().flat_map(|x| x * factor..(x + 1) * factor);
            prop_assert_eq!(sorted(offsets(&narrow)), sorted(parts.collect()));
            prop_assert_eq!(narrow.upcast(factor)?, a);
        }
        let fits = |&(size, stride): &(i64, i64)| size == 1 || stride % factor == 0 || factor % stride == 0;
        prop_assert_eq!(a.upcast(factor).is_ok(), leaves(&a).iter().all(fits));
    }

    #[test]
    fn max_common_vector(a in any_layout(), b in forward(400), related: bool) {
        // Unrelated layouts seldom share more than one element.
        let a = if related { Layout::tuple(&[b.mode(0)?, a])? } else { a };
        let found = offsets(&b.right_inverse()).into_iter().map(extended(&a));
        let expected = (0..).zip(found).take_while(|(k, offset)| k == offset).count();
        prop_assert_eq!(a.max_common_vector(&b)?, expected as i64);
    }

    #[test]
    fn swizzles(a in any_layout(), bits in 0..4_i64, base in 0..4_i64, gap in 0..3_i64, left: bool) {
        let shift = if left { -bits - gap } else { bits + gap };
        let swizzle = Swizzle::new(bits, base, shift)?;
        let swizzled = a.swizzled(swizzle);
        let (lowest, highest) = swizzled.bounds();
        for (plain, offset) in offsets(&a).into_iter().zip(swizzled.offsets()) {
            let read = plain & (((1 << bits) - 1) << (base + shift.max(0)));
            prop_assert_eq!(offset, plain ^ if left { read << -shift } else { read >> shift });
            prop_assert_eq!(swizzle.apply(offset), plain);
            prop_assert!((lowest..=highest).contains(&offset));
        }
        if let Ok(narrow) = swizzled.downcast(4) {
            let parts = swizzled.offsets().flat_map(|x| x * 4..(x + 1) * 4);
            prop_assert_eq!(sorted(narrow.offsets().collect()), sorted(parts.collect()));
            prop_assert_eq!(narrow.upcast(4)?, swizzled);
        }
    }

    #[test]
    fn huge_operands_give_the_exact_answer_or_an_error(
        drawn in prop::collection::vec((0..63_u32, 0..64_u32, -1..2_i64, any::<bool>()), 2..5),
    ) {
        let leaves = Vec::from_iter(drawn.iter().map(|&(size, stride, nudge, negative)| {
            let stride = (i64::MAX >> stride) / 2 + 1 + nudge;
            (((1 << (size * size / 64)) + nudge).max(1), if negative { -stride } else { stride })
        }));
        let flat = |leaves: &[(i64, i64)]| {
            let (sizes, strides): (Vec<_>, Vec<_>) = leaves.iter().copied().unzip();
            Layout::flat(&sizes, &strides)
        };
        let (a, b) = leaves.split_at(leaves.len() / 2);
        let (Ok(a), Ok(b)) = (flat(a), flat(b)) else { return Ok(()) };
        // Tests check for overflow, so arithmetic that is not guarded panics here.
        let whole = Tiler::Whole(&b);
        let results = [a.flat_divide(whole), a.flat_product(whole), a.complement(b.size()), a.left_inverse()];
        let casts = [a.upcast(b.size()), a.downcast(b.size()), Ok(a.right_inverse())];
        for result in results.into_iter().chain(casts).flatten() {
            prop_assert!(result.offset(result.size() - 1) <= result.bounds().1);
        }
        prop_assert!(a.max_common_vector(&b).is_ok_and(|common| common <= b.size()));
        if let Ok(result) = a.compose(&b) {
            prop_assert_eq!(result.offset(b.size() - 1), extended(&a)(b.offset(b.size() - 1)));
        }
    }
}
