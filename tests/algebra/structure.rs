//! Slicing, regrouping, and sharing a layout among blocks and threads.

use proptest::prelude::*;
use tilewright::layout::{IntTuple, Layout, Swizzle, Tiler};
use tilewright::{ErrorKind, int_tuple, layout};

use crate::model::{offsets, sorted};
use crate::random::{self, config};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_slice_keeps_the_free_leaves(a in random::layout(200, -20..40), free: u8, index: u16) {
        let coordinate = a.coordinate(i64::from(index) % a.size())?;
        let is_free = |leaf: usize| free >> leaf & 1 == 1;
        let mut leaf = 0..;
        let text = coordinate.to_string();
        let entries = text.split(',').map(|entry| match is_free(leaf.next().unwrap()) {
            true => entry.replace(entry.trim_matches(['(', ')']), "_"),
            false => entry.to_owned(),
        });
        let at: IntTuple = entries.collect::<Vec<_>>().join(",").parse()?;
        let matches = |&index: &i64| {
            let digits = a.coordinate(index).unwrap();
            (0..a.sizes().len()).all(|k| is_free(k) || digits.leaves()[k] == coordinate.leaves()[k])
        };
        let indices: Vec<_> = (0..a.size()).filter(matches).collect();
        let (slice, start) = a.slice(&at)?;
        prop_assert!(slice.offsets().map(|x| start + x).eq(indices.iter().map(|&i| a.offset(i))));
        let swizzled = a.swizzled(Swizzle::new(2, 1, 3)?);
        prop_assert!(swizzled.slice(&at)?.offsets().eq(indices.iter().map(|&i| swizzled.offset(i))));
    }

    #[test]
    fn grouping_and_selecting_move_whole_modes(a in random::layout(200, -20..40), from: u8, count: u8) {
        let start = usize::from(from) % a.rank();
        let end = start + 1 + usize::from(count) % (a.rank() - start);
        let grouped = a.group(start, end)?;
        prop_assert_eq!(offsets(&grouped), offsets(&a));
        prop_assert_eq!(grouped.rank(), a.rank() + 1 - (end - start));
        prop_assert_eq!(grouped.mode(start)?, a.select(&Vec::from_iter(start..end))?);
        prop_assert_eq!(a.append(&grouped)?.mode(a.rank())?, grouped);
    }

    #[test]
    fn blocks_and_threads_share_out_a_matrix([m, n, rows, columns] in [1..5_i64, 1..5, 1..5, 1..5]) {
        let a = layout!((m * rows, n * columns) : (31, 1));
        let threads = Layout::row_major(&[rows, columns])?;
        let (mut by_block, mut by_thread) = (Vec::new(), Vec::new());
        for id in 0..threads.size() {
            let (row, column) = (id / columns, id % columns);
            let (tile, start) = a.local_tile(Tiler::Sizes(&[m, n]), &int_tuple!((row, column)))?;
            prop_assert_eq!(start, a.offset_at(&[row * m, column * n]));
            by_block.extend(tile.offsets().map(|offset| start + offset));
            let (part, start) = a.local_partition(&threads, id)?;
            prop_assert_eq!(start, a.offset_at(&[row, column]));
            by_thread.extend(part.offsets().map(|offset| start + offset));
        }
        prop_assert_eq!(sorted(by_block), sorted(offsets(&a)));
        prop_assert_eq!(sorted(by_thread), sorted(offsets(&a)));
    }
}

#[test]
fn refusals_show_the_operands_and_the_reason() {
    let a = layout!((4, 6, 8) : (2, 3, 5));
    let error = a.compose(&layout!(6 : 3)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    assert!(error.message().starts_with("cannot compose (4,6,8):(2,3,5) with 6:3: "), "{error}");
    let error = layout!((12, (4, 8)) : (7, (1, 30))).zipped_divide(Tiler::Whole(&layout!(128 : 1)));
    assert!(error.unwrap_err().message().ends_with("12 steps, which does not divide 128"));
    let error = a.local_partition(&layout!((3, 2) : (1, 3)), 0).unwrap_err();
    assert!(error.message().ends_with("in mode 0, 3 does not divide 4"), "{error}");
    assert_eq!(a.at(&int_tuple!((4, 0, 0))).unwrap_err().kind(), ErrorKind::OutOfRange);
    assert_eq!(a.select(&[3]).unwrap_err().kind(), ErrorKind::OutOfRange);
}

#[test]
fn results_past_the_limits_are_refused() {
    let wide = Layout::flat(&[2; Layout::MAX_LEAVES], &[1; Layout::MAX_LEAVES]).unwrap();
    assert_eq!(wide.append(&Layout::UNIT).unwrap_err().kind(), ErrorKind::Limit);
    let deep =
        (0..Layout::MAX_DEPTH).fold(Layout::UNIT, |inner, _| Layout::tuple(&[inner]).unwrap());
    assert_eq!(Layout::tuple(&[deep]).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(Layout::row_major(&[1 << 32, 1 << 31]).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(Layout::tuple(&[]).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(wide.offset(wide.size() - 1), 32);
}

#[test]
#[should_panic(expected = "outside the layout")]
fn an_index_past_the_end_panics() {
    layout!((4, (2, 3)) : (1, (4, 8))).offset_at(&[0, 6]);
}
