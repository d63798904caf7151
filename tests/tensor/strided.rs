use std::collections::HashSet;

use proptest::prelude::*;
use tilewright::layout::{CopySide, Format, Strided, check_copy};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn queries_agree_with_the_offsets(layout in layout(true)) {
        let all = offsets(&layout);
        let distinct: HashSet<_> = all.iter().collect();
        let span = all.iter().min().map_or(0..0, |low| *low..all.iter().max().unwrap() + 1);
        prop_assert_eq!((layout.size(), layout.span()), (all.len(), span.clone()));
        prop_assert!(layout.may_overlap() || distinct.len() == all.len());
        prop_assert_eq!(layout.is_dense(), distinct.len() == all.len() && all.len() == span.len());
        prop_assert_eq!(layout.is_row_major(), all.iter().copied().eq(span));
        for (at, offset) in coordinates(layout.lengths()).zip(all) {
            prop_assert_eq!(layout.offset_of(&at), Some(offset));
        }
    }

    #[test]
    fn nested_layouts_are_not_called_overlapping(layout in layout(false)) {
        prop_assert!(!layout.may_overlap());
    }

    #[test]
    fn rearranging_an_axis_keeps_the_elements(
        layout in layout(true), axis in 0..4_usize, cut in (0..40_usize, 0..40_usize), step in 1..4_usize,
    ) {
        prop_assume!(layout.rank() > 0);
        let axis = axis % layout.rank();
        let length = layout.lengths()[axis];
        let start = cut.0 % (length + 1);
        let end = start + cut.1 % (length - start + 1);
        let same = |new: Strided, old_index: &dyn Fn(usize) -> usize| {
            coordinates(new.lengths()).all(|mut at| {
                let found = offset(&new, &at);
                at[axis] = old_index(at[axis]);
                Some(found) == layout.offset_of(&at)
            })
        };
        let (slice, stepped) = (layout.slice(axis, start..end)?, layout.step_by(axis, step)?);
        prop_assert_eq!([slice, stepped].map(|l| l.lengths()[axis]), [end - start, length.div_ceil(step)]);
        prop_assert!(same(slice, &|i| start + i) && same(stepped, &|i| i * step));
        prop_assert!(same(layout.reverse(axis)?, &|i| length - 1 - i));
        if start < length {
            let selected = layout.select(axis, start)?;
            prop_assert_eq!(offsets(&selected), offsets(&layout.slice(axis, start..start + 1)?));
        }
    }

    #[test]
    fn a_reshape_is_refused_only_where_no_strides_exist(
        layout in layout(true), cuts in prop::collection::vec(1..7_usize, 0..4),
    ) {
        let mut lengths = vec![layout.size()];
        for cut in cuts {
            if lengths[0].is_multiple_of(cut) {
                lengths[0] /= cut;
                lengths.push(cut);
            }
        }
        let all = offsets(&layout);
        match layout.reshape(&lengths) {
            Ok(new) => prop_assert_eq!((new.lengths(), offsets(&new)), (&lengths[..], all)),
            Err(_) => {
                let positions = Strided::row_major(&lengths)?;
                let stride = |step: &isize| all.get(*step as usize).map_or(0, |o| *o as isize - all[0] as isize);
                let strides: Vec<_> = positions.strides().iter().map(stride).collect();
                let only_candidate = Strided::new(&lengths, &strides, all[0]);
                prop_assert!(!only_candidate.is_ok_and(|new| offsets(&new) == all));
            }
        }
    }

    #[test]
    fn a_copy_is_never_allowed_between_sides_that_meet(
        lengths in prop::collection::vec(1..4_usize, 1..3),
        strides in [1..9_isize, 1..9, 1..9, 1..9],
        starts in [0..12_usize, 0..12],
        sizes in [1..3_usize, 1..3],
    ) {
        let layouts = [0, 1].map(|i| Strided::new(&lengths, &strides[2 * i..][..lengths.len()], starts[i]).unwrap());
        let formats = layouts.map(Format::from);
        let [src, dst] = [0, 1].map(|i| CopySide { format: &formats[i], address: 64, len: 99, element_size: sizes[i] });
        let [read, written] = [0, 1].map(|i| {
            offsets(&layouts[i]).iter().flat_map(|o| o * sizes[i]..(o + 1) * sizes[i]).collect::<HashSet<_>>()
        });
        prop_assert!(check_copy(&src, &dst).is_err() || read.is_disjoint(&written));
    }
}

#[test]
fn tiles_broadcasts_and_diagonals() {
    let matrix = Strided::new(&[4, 6], &[8, 1], 3).unwrap();
    assert_eq!(matrix.tile(&[2, 3]).unwrap().to_string(), "[2,2,2,3]:[16,3,8,1]+3");
    assert_eq!(matrix.diagonal().unwrap().to_string(), "[4]:[9]+3");
    let column = matrix.slice(1, 2..3).unwrap();
    assert_eq!(column.broadcast(&[2, 4, 5]).unwrap().to_string(), "[2,4,5]:[0,8,0]+5");
    assert_eq!(Strided::column_major(&[2, 3, 4]).unwrap().strides(), [1, 2, 6]);
}

#[test]
fn a_span_past_32_bits_does_not_wrap() {
    const LARGE: Strided = tilewright::expect(Strided::row_major(&[65538, 65536]));
    assert_eq!(LARGE.span(), 0..4_295_098_368);
    assert_eq!(LARGE.offset_of(&[65537, 65535]), Some(4_295_098_367));
}

#[test]
fn bad_input_is_refused_with_its_values() {
    let matrix = Strided::new(&[4, 6], &[8, 1], 0).unwrap();
    for (result, text) in [
        (Strided::new(&[2], &[1, 1], 0), "lengths [2] and strides [1,1] differ in rank"),
        (Strided::row_major(&[1; 17]), "rank 17 is past the limit of 16"),
        (Strided::new(&[3], &[-1], 1), "[3]:[-1]+1 reaches offset -1"),
        (Strided::row_major(&[1 << 32, 1 << 32]), "overflows"),
        (Strided::row_major(&[usize::MAX, 0, usize::MAX]), "overflows"),
        (Strided::new(&[3], &[isize::MAX], 0), "overflows"),
        (Strided::new(&[3, 3], &[isize::MIN, isize::MIN], usize::MAX), "overflows"),
        (Strided::new(&[], &[], usize::MAX), "overflow"),
        (matrix.permute(&[0, 0]), "cannot permute [4,6]:[8,1] by [0,0]"),
        (matrix.permute(&[1, 0, 2]), "by [1,0,2]"),
        (matrix.slice(1, 2..7), "cannot take 2..7 from axis 1"),
        (matrix.reverse(2), "has no axis 2"),
        (matrix.step_by(0, 0), "cannot step by 0"),
        (matrix.select(0, 4), "index 4 is out of range"),
        (matrix.reshape(&[24]), "no strides keep the order"),
        (matrix.reshape(&[5, 5]), "the sizes differ"),
        (matrix.broadcast(&[4, 7]), "cannot broadcast [4,6] to [4,7]"),
        (matrix.broadcast(&[6]), "cannot broadcast"),
        (matrix.tile(&[2, 4]), "cannot cut [4,6] into whole tiles of [2,4]"),
        (matrix.tile(&[0, 3]), "whole tiles"),
    ] {
        assert!(refusal(result).contains(text), "{result:?} lacks {text}");
    }
    assert!(refusal(matrix.pad(&[(usize::MAX, 1), (0, 0)])).contains("overflows"));
    assert!(refusal(matrix.pad(&[(1, 1)])).contains("one for each dimension"));
}

#[test]
fn column_blocks_of_one_matrix_may_be_copied() {
    let matrix = Strided::row_major(&[5, 8]).unwrap();
    let check = |from: usize, to: usize| {
        let formats = [from, to].map(|at| Format::from(matrix.slice(1, at..at + 4).unwrap()));
        let [src, dst] = formats.each_ref().map(|format| CopySide {
            format,
            address: 256,
            len: 40,
            element_size: 2,
        });
        check_copy(&src, &dst)
    };
    assert_eq!((check(0, 4), check(4, 0)), (Ok(()), Ok(())));
    assert!(refusal(check(0, 3)).contains("may share memory"));
}
