use proptest::prelude::*;
use rand::prelude::*;
use tilewright::element::{Plain, Scalar, bf16};
use tilewright::layout::{Format, Strided, Swizzle};
use tilewright::tensor::{Guarded, View, ViewMut, copy, copy_cast, copy_padded, copy_within};

use crate::support::*;

fn noise<T: Plain>(len: usize) -> Vec<T> {
    let mut data = vec![T::from_repeated_byte(0); len];
    // SAFETY: plain data is valid with any bytes.
    let bytes = unsafe {
        std::slice::from_raw_parts_mut(data.as_mut_ptr().cast::<u8>(), size_of_val(&data[..]))
    };
    SmallRng::seed_from_u64(len as u64).fill_bytes(bytes);
    data
}

/// Compares the whole destination, margins and gaps included, with what a plain loop leaves.
#[track_caller]
fn check_with<S: Plain, D: Plain>(
    from: Format,
    to: Format,
    run: impl Fn(&View<S, Format>, &mut ViewMut<D, Format>),
    convert: impl Fn(Option<S>) -> D,
) {
    let input = Guarded::input(&noise::<S>(from.span().end));
    let mut got = Guarded::<D>::output(to.span().end);
    let mut expected = got.clone();
    run(&View::new(&input, from).unwrap(), &mut ViewMut::new(&mut got, to).unwrap());
    let mut at = vec![0; to.rank()];
    for _ in 0..to.size() {
        if let Some(offset) = to.offset_of(&at) {
            expected[offset] = convert(from.offset_of(&at).map(|offset| input[offset]));
        }
        for (index, length) in at.iter_mut().zip(to.lengths()).rev() {
            *index = (*index + 1) % length;
            if *index > 0 {
                break;
            }
        }
    }
    if let Err(error) = View::from(got.whole()).check_identical(&expected.whole().into()) {
        panic!("{} from {from} to {to}: {error}", size_of::<S>());
    }
}

fn check<T: Plain>(from: impl Into<Format>, to: impl Into<Format>) {
    let or_zero = |value: Option<T>| value.unwrap_or(T::from_repeated_byte(0));
    check_with(from.into(), to.into(), |src, dst| copy(src, dst).unwrap(), or_zero);
}

fn check_cast<S: Scalar, D: Scalar>(from: impl Into<Format>, to: impl Into<Format>) {
    let cast = |value: Option<S>| value.map_or(D::zero(), S::cast);
    check_with(from.into(), to.into(), |src, dst| copy_cast(src, dst).unwrap(), cast);
}

fn check_every_size(from: Format, to: Format) {
    check::<u8>(from, to);
    check::<u16>(from, to);
    check::<[u8; 3]>(from, to);
    check::<f32>(from, to);
    check::<[u8; 8]>(from, to);
    check::<[u32; 3]>(from, to);
    check::<u128>(from, to);
    check_cast::<f32, bf16>(from, to);
    check_cast::<i8, f64>(from, to);
}

/// Shapes of up to about `size` elements, from one long dimension to sixteen short ones.
fn shape(size: f64) -> impl Strategy<Value = Vec<usize>> {
    (1..=16_usize, any::<u64>()).prop_map(move |(rank, seed)| {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let rank = if rng.random_bool(0.8) { rank.div_ceil(4) } else { rank };
        let weights: Vec<f64> = (0..rank).map(|_| rng.random_range(0.1..1.0)).collect();
        let total = weights.iter().sum::<f64>() * rng.random_range(1.0..1.5);
        let length = |weight: &f64| {
            let length = size.powf(weight / total).round() as usize;
            if rng.random_bool(0.3) { 1 << length.ilog2() } else { length }
        };
        weights.iter().map(length).collect()
    })
}

/// A format of these lengths, with padding on some dimensions and at times a swizzle.
fn padded(lengths: &[usize], overlap: bool, seed: u64) -> Format {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut margin = |most: usize| rng.random_range(0..=most.min(3)) * rng.random_range(0..2);
    let padding = |length: &usize| {
        let before = margin(*length);
        (before, margin(length - before))
    };
    let padding: Vec<_> = lengths.iter().map(padding).collect();
    let stored: Vec<_> = lengths.iter().zip(&padding).map(|(l, (a, b))| l - a - b).collect();
    arrange(&stored, overlap, seed).pad(&padding).unwrap().swizzled(swizzle(rng))
}

fn swizzle(rng: &mut SmallRng) -> Swizzle {
    let shift = *[-3, 3, 4].choose(rng).unwrap();
    Swizzle::new(rng.random_range(0..4) * rng.random_range(0..2), rng.random_range(0..5), shift)
        .unwrap()
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn small_copies_match_a_plain_loop((to, from) in pair()) {
        check_every_size(from.into(), to.into());
    }

    #[test]
    fn tiled_copies_match_a_plain_loop(lengths in shape(40e3), seeds: [u64; 2]) {
        check_every_size(arrange(&lengths, true, seeds[0]).into(), arrange(&lengths, false, seeds[1]).into());
    }

    #[test]
    fn padded_and_swizzled_copies_match_a_plain_loop(lengths in lengths(), tile in [1..5_usize, 1..5], seeds: [u64; 2]) {
        let (mut from, mut to) = (padded(&lengths, true, seeds[0]), padded(&lengths, false, seeds[1]));
        for inner in tile {
            if let Some(axis) = to.lengths().iter().position(|l| l.is_multiple_of(inner)) {
                (from, to) = (from.split(axis, inner)?, to.split(axis, inner)?);
            }
        }
        check_every_size(from, to);
    }

    #[test]
    fn a_ragged_matrix_goes_to_swizzled_tiles_and_back(
        lengths in [1..70_usize, 1..70], tile in [1..9_usize, 1..33], seed: u64,
    ) {
        let matrix = arrange(&lengths, false, seed).pad_to_tiles(&tile)?;
        let tiles = Strided::row_major(matrix.lengths())?.swizzled(swizzle(&mut SmallRng::seed_from_u64(seed)));
        check::<u16>(matrix, tiles);
        check::<u16>(tiles, matrix);
    }
}

#[test]
fn padding_surrounds_the_elements() {
    let image = View::row_major(&[1, 2, 3, 4], &[2, 2]).unwrap().pad(&[(1, 0), (0, 1)]).unwrap();
    let mut data = [9; 9];
    copy_padded(&image, &mut ViewMut::row_major(&mut data, &[3, 3]).unwrap(), -1).unwrap();
    assert_eq!(data, [-1, -1, -1, 1, 2, -1, 3, 4, -1]);
}

#[test]
fn copies_past_the_caches_and_among_threads() {
    let packed = |lengths: &[usize]| Strided::row_major(lengths).unwrap();
    let pitched = Strided::new(&[1031, 517], &[520, 1], 3).unwrap();
    check::<u128>(packed(&[517, 1031]).transpose().unwrap(), pitched);
    check::<[u8; 16]>(pitched.reverse(0).unwrap(), pitched);
    let planes = packed(&[2, 401, 457, 3]).permute(&[0, 3, 1, 2]).unwrap();
    check_cast::<u8, f64>(planes, packed(planes.lengths()));
}

#[test]
#[ignore = "needs 9 GB of memory"]
fn more_than_four_billion_elements() {
    let (rows, columns) = (65_539, 65_537);
    let mut input = vec![0_u8; rows * columns];
    ViewMut::row_major(&mut input, &[rows, columns]).unwrap().fill_uniform(1, 0.0, 255.0).unwrap();
    let mut output = vec![0; input.len()];
    let src = View::row_major(&input, &[rows, columns]).unwrap().transpose().unwrap();
    copy(&src, &mut ViewMut::row_major(&mut output, &[columns, rows]).unwrap()).unwrap();
    let uniform = tilewright::element::random::Uniform::<u8>::new(1, 0.0, 255.0).unwrap();
    let position = |at: usize| (at % rows * columns + at / rows) as u64;
    assert!(output.iter().enumerate().all(|(at, value)| *value == uniform.sample(position(at))));
}

#[test]
fn a_copy_within_a_buffer_needs_sides_that_do_not_meet() {
    let mut data = [1, 2, 0, 0, 3, 4, 0, 0];
    let columns = |start| Strided::row_major(&[2, 4]).unwrap().slice(1, start..start + 2).unwrap();
    assert!(refusal(copy_within(&mut data, columns(0), columns(1))).contains("may share memory"));
    assert!(refusal(copy_within(&mut data[..7], columns(0), columns(2))).contains("a buffer of 8"));
    assert_eq!(data, [1, 2, 0, 0, 3, 4, 0, 0]);
    copy_within(&mut data, columns(0).transpose().unwrap(), columns(2)).unwrap();
    assert_eq!(data, [1, 2, 1, 3, 3, 4, 2, 4]);
}

#[test]
fn bad_copies_write_nothing() {
    let values: Vec<i32> = (0..10).collect();
    let mut data = [7; 10];
    let one_address = Strided::new(&[10], &[0], 0).unwrap();
    let text =
        refusal(copy(&View::from(&values[..]), &mut ViewMut::new(&mut data, one_address).unwrap()));
    assert_eq!(text, "cannot write to [10]:[0]: two of its coordinates may share an address");

    let src = View::new(&values[..6], Strided::new(&[3, 2, 1], &[1, 3, 6], 0).unwrap()).unwrap();
    let text = refusal(copy(&src, &mut ViewMut::row_major(&mut data[..6], &[1, 3, 2]).unwrap()));
    assert_eq!(text, "the views have different lengths, [3,2,1] and [1,3,2]");
    assert_eq!(data, [7; 10]);

    let swizzled = Strided::row_major(&[10]).unwrap().swizzled(Swizzle::new(1, 2, 1).unwrap());
    assert!(refusal(ViewMut::new(&mut data, swizzled)).contains("needs a buffer of 16"));
}
