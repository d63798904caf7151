//! A layout's program and its printed CUDA give the layout's offsets.

use proptest::collection::vec;
use proptest::prelude::*;
use tilewright::codegen::ToCuda;
use tilewright::layout;
use tilewright::layout::index::{Program, Width};
use tilewright::layout::{Layout, Swizzle, SwizzledLayout};

use crate::host_cpp::{arguments, check_random, for_points};

pub fn plain_layout() -> impl Strategy<Value = Layout> {
    let size = prop_oneof![12 => 1..=6_i64, 6 => Just(8), 1 => 1..100_000_i64];
    let power = (0..10).prop_map(|bit| 1_i64 << bit);
    let stride =
        prop_oneof![9 => power, 6 => 0..40_i64, 2 => -40..0_i64, 1 => -(1_i64 << 33)..1 << 33];
    vec(vec((size, stride), 1..=3), 1..=3).prop_filter_map("it overflows", |modes| {
        let mode = |leaves: Vec<_>| {
            let (sizes, strides): (Vec<_>, Vec<_>) = leaves.into_iter().unzip();
            Layout::flat(&sizes, &strides).ok()
        };
        Layout::tuple(&modes.into_iter().map(mode).collect::<Option<Vec<_>>>()?).ok()
    })
}

pub fn swizzled_layout() -> impl Strategy<Value = SwizzledLayout> {
    let swizzle = (0..=3_i64, 0..=4_i64, 0..=3_i64, prop_oneof![3 => Just(1), 1 => Just(-1)])
        .prop_map(|(bits, base, gap, sign)| Swizzle::new(bits, base, (bits + gap) * sign).unwrap());
    (swizzle, prop_oneof![Just(0), -99..999_i64], plain_layout())
        .prop_map(|(swizzle, start, layout)| SwizzledLayout::new(swizzle, start, &layout).unwrap())
}

/// Every index below `size` if there are at most `count`, or else both ends and a spread.
pub fn some_indices(size: i64, count: i64) -> impl Iterator<Item = i64> {
    (0..size.min(count)).map(move |k| match k {
        _ if size <= count => k,
        1 => size - 1,
        _ => ((k as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) % size as u64) as i64,
    })
}

/// An index as one index for each mode.
pub fn coordinate(layout: &Layout, mut index: i64) -> Vec<i64> {
    let digit = |mode| {
        let size = layout.mode(mode).unwrap().size();
        let digit = index % size;
        index /= size;
        digit
    };
    (0..layout.rank()).map(digit).collect()
}

proptest! {
    #![proptest_config(crate::config(3000))]

    #[test]
    fn programs_give_the_offsets(layout in swizzled_layout()) {
        let (by_index, by_mode) = (Program::by_index(&layout)?, Program::by_mode(&layout)?);
        for index in some_indices(layout.size(), 128) {
            let offset = Some(layout.offset(index));
            prop_assert_eq!(by_index.offset(&[index]), offset);
            prop_assert_eq!(by_mode.offset(&coordinate(layout.layout(), index)), offset);
        }
    }
}

#[test]
fn printed_layouts_give_the_offsets() {
    check_random(crate::cases(300), swizzled_layout(), |program, layout| {
        let (plain, indices) = (layout.layout(), || some_indices(layout.size(), 24));
        let points: Vec<_> = indices().map(|i| [vec![i], coordinate(plain, i)].concat()).collect();
        let calls =
            format!("put(L::offset(c[0])); put(L::offset({}));", arguments(1, plain.rank()));
        let body =
            "put(L::size); put(L::length(L::rank - 1));".to_owned() + &for_points(&points, &calls);
        let shape = [layout.size(), plain.mode(plain.rank() - 1).unwrap().size()];
        let offsets = indices().flat_map(|index| [layout.offset(index); 2]);
        program.case(&layout.to_cuda("L").unwrap(), &body, shape.into_iter().chain(offsets));
    });
}

#[test]
fn thirty_two_bits_are_used_exactly_while_they_are_enough() {
    let width = |layout: Layout| Program::by_mode(&layout.into()).unwrap().width();
    assert_eq!(width(layout!((65536, 65536) : (65536, 1))), Width::Narrow);
    assert_eq!(width(layout!((65538, 65536) : (65536, 1))), Width::Wide);
    assert_eq!(width(layout!((2, 2) : (-(1_i64 << 31), 1))), Width::Narrow);
    assert_eq!(width(layout!((2, 2) : (1_i64 << 31, -1))), Width::Wide);
}

#[test]
fn the_largest_layout_fits_a_program() {
    let strides: Vec<i64> = (0..32).map(|leaf| 1000 + leaf * 7).collect();
    let layout = Layout::flat(&[3; 32], &strides).unwrap().swizzled(Swizzle::new(3, 3, 3).unwrap());
    let last = layout.size() - 1;
    assert_eq!(Program::by_index(&layout).unwrap().offset(&[last]), Some(layout.offset(last)));
    assert!(layout.to_cuda("Large").is_ok());
}

#[test]
fn a_swizzle_leaves_the_rows_outside_its_xor() {
    let tile = layout!((64, 64) : (64, 1)).swizzled(Swizzle::new(3, 3, 3).unwrap());
    let cuda = tile.to_cuda("Tile").unwrap();
    assert!(cuda.contains("return c0 * 64u + (c1 ^ (c0 % 8u * 8u));"), "{cuda}");
    assert!(tile.to_cuda("not a name").is_err());
}
