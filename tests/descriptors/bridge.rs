//! Layouts as descriptors and back.

use proptest::prelude::*;
use tilewright::layout::descriptor::{Descriptor, merge, pass_through, right_pad, slice, xor};
use tilewright::layout::{Layout, Strided};
use tilewright::{ErrorKind, layout};

use crate::layouts::{plain_layout, swizzled_layout};
use crate::model::{launch_bits, some_coordinates, valid_chain};

/// Whether some layout has these offsets, by trying every size for its first leaf.
fn is_layout(offsets: &[i64]) -> bool {
    let has_first_leaf = |size: usize| {
        let follows = |(i, &offset): (usize, &i64)| {
            offset == offsets[i - i % size] + (i % size) as i64 * offsets[1]
        };
        offsets.len().is_multiple_of(size)
            && offsets.iter().enumerate().all(follows)
            && is_layout(&offsets.iter().copied().step_by(size).collect::<Vec<_>>())
    };
    offsets.len() == 1 || (2..=offsets.len()).any(has_first_leaf)
}

fn has_layout(descriptor: &Descriptor) -> Option<bool> {
    let shape = descriptor.shape();
    let start = descriptor.at(&vec![0; shape.len()]).unwrap()?;
    let axis = |k: usize| {
        let along = |i| (0..shape.len()).map(|d| if d == k { i } else { 0 }).collect::<Vec<_>>();
        (0..shape[k])
            .map(|i| Some(descriptor.at(&along(i)).unwrap()? - start))
            .collect::<Option<Vec<_>>>()
    };
    let axes = (0..shape.len()).map(axis).collect::<Option<Vec<_>>>()?;
    let adds_up = |u: &Vec<i64>| {
        let sum: i64 = u.iter().zip(&axes).map(|(&i, axis)| axis[i as usize]).sum();
        descriptor.at(u).unwrap() == Some(start + sum)
    };
    Some(
        axes.iter().all(|axis| is_layout(axis))
            && some_coordinates(shape, i64::MAX).iter().all(adds_up),
    )
}

proptest! {
    #![proptest_config(crate::config(3000))]

    #[test]
    fn a_layout_keeps_its_offsets_under_a_merge(layout in swizzled_layout()) {
        let descriptor: Descriptor = Descriptor::from_swizzled(&layout)?;
        let (shape, (first, last)) = (descriptor.shape(), descriptor.bounds());
        for u in some_coordinates(shape, 64) {
            prop_assert_eq!(descriptor.at(&u)?, Some(layout.offset_at(&u)));
            prop_assert!((first..=last).contains(&layout.offset_at(&u)));
        }
        // Merging the modes backwards gives the layout's own flat index.
        let (order, lengths): (Vec<_>, Vec<i64>) = shape.iter().enumerate().rev().unzip();
        let flat: Descriptor<1> = descriptor.transform(&[merge(&lengths).on(&order, &[0])])?;
        for u in some_coordinates(flat.shape(), 64) {
            prop_assert_eq!(flat.at(&u)?, Some(layout.offset(u[0])));
        }
        if layout.size() < 2000 {
            let mut visited = Vec::new();
            flat.for_each(|offset| visited.push(offset.unwrap()));
            prop_assert_eq!(visited, layout.offsets().collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_layout_comes_back_with_its_modes_coalesced(layout in plain_layout()) {
        let modes: Vec<_> =
            (0..layout.rank()).map(|k| layout.mode(k).unwrap().coalesce()).collect();
        let descriptor: Descriptor = Descriptor::from_layout(&layout)?;
        prop_assert_eq!(descriptor.to_layout()?, (Layout::tuple(&modes)?, 0));
    }

    #[test]
    fn a_layout_is_found_exactly_where_one_exists(
        chain in valid_chain(400),
        at_launch in launch_bits(),
    ) {
        let descriptor = chain.build(at_launch)?;
        let found = descriptor.to_layout();
        prop_assert_eq!(found.is_ok(), has_layout(&descriptor) == Some(true), "{:?}", found);
        if let Ok((layout, start)) = found {
            for u in some_coordinates(descriptor.shape(), 400) {
                prop_assert_eq!(chain.offset(&u), Some(start + layout.offset_at(&u)));
            }
        }
    }
}

#[test]
fn large_descriptors_are_settled_without_trying_their_coordinates() {
    let matrix = Descriptor::<2>::aligned(&[1 << 30, 1000], 1024).unwrap();
    let flat: Descriptor<1> =
        matrix.transform(&[merge(&[1 << 30, 1000]).on(&[0, 1], &[0])]).unwrap();
    let rows: Descriptor<1> =
        flat.transform(&[slice(1000 << 30, 2000, 1000 << 29).on(&[0], &[0])]).unwrap();
    assert_eq!(rows.to_layout().unwrap(), (layout!(((1000, (1 << 29) - 2)) : ((1, 1024))), 2048));

    let keep = pass_through(1 << 30).on(&[0], &[0]);
    let padded: Descriptor<2> =
        matrix.transform(&[keep, right_pad(1000, 24).on(&[1], &[1])]).unwrap();
    assert!(padded.to_layout().unwrap_err().message().ends_with("[0,1000] is padding"));
    let square = Descriptor::<2>::packed(&[1 << 30, 1 << 30]).unwrap();
    let swizzled: Descriptor<2> =
        square.transform(&[xor(1 << 30, 1 << 30).on(&[0, 1], &[0, 1])]).unwrap();
    assert!(matches!(
        swizzled.to_layout().unwrap_err().kind(),
        ErrorKind::Incompatible | ErrorKind::Limit
    ));
}

#[test]
fn a_reversed_view_becomes_a_descriptor() {
    let view = Strided::row_major(&[3, 4]).unwrap().reverse(0).unwrap().slice(1, 1..3).unwrap();
    let mut visited = Vec::new();
    Descriptor::<2>::from_strided(&view).unwrap().for_each(|offset| visited.push(offset.unwrap()));
    assert_eq!(visited, [9, 10, 5, 6, 1, 2]);
    assert!(Descriptor::<2>::from_strided(&view.slice(0, 0..0).unwrap()).is_err());
}
