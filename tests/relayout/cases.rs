//! Random pairs of views, and the plain loop that a copy between them must agree with. The tests
//! on a GPU use this file too.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tilewright::layout::{Format, Strided, Swizzle};

pub fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(8);
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Default::default()
    }
}

/// A source and a destination of the same lengths, with up to `most` coordinates.
pub fn views(most: usize) -> impl Strategy<Value = (Format, Format)> {
    lengths(most).prop_flat_map(|lengths| (view(lengths.clone(), true), view(lengths, false)))
}

/// Permutes with short, odd rows, which random views seldom have at a size that fills a tile.
pub fn ragged_permutes() -> impl Iterator<Item = (Format, Format)> {
    let permutes: [(&[usize], &[usize]); 9] = [
        (&[4, 67, 7, 490], &[3, 2, 1, 0]),
        (&[443, 3, 5, 128], &[3, 1, 2, 0]),
        (&[3, 5, 6, 27, 2, 47, 3], &[5, 6, 1, 4, 2, 3, 0]),
        (&[8, 3, 83, 201, 2], &[4, 3, 0, 2, 1]),
        (&[3, 45, 4, 113, 16], &[2, 4, 1, 3, 0]),
        (&[63, 19, 517], &[2, 1, 0]),
        (&[5, 169, 701], &[2, 1, 0]),
        (&[193, 2, 3, 3, 4, 81], &[4, 2, 1, 5, 3, 0]),
        (&[2, 57, 4, 8, 85, 3], &[4, 3, 1, 0, 5, 2]),
    ];
    permutes.into_iter().map(|(lengths, axes)| {
        let src = Strided::row_major(lengths).unwrap().permute(axes).unwrap();
        (src.into(), Strided::row_major(src.lengths()).unwrap().into())
    })
}

fn lengths(most: usize) -> impl Strategy<Value = Vec<usize>> {
    let length = || prop_oneof![1..8_usize, 8..300_usize, (1..10).prop_map(|bits| 1_usize << bits)];
    let lengths = prop_oneof![6 => vec(length(), 1..6), 1 => vec(1..4_usize, 12..=16)];
    (lengths, any::<prop::sample::Index>(), most / 8..most).prop_map(
        |(mut lengths, grown, size)| {
            let mut room = size;
            for length in &mut lengths {
                *length = (*length).min(room);
                room /= *length;
            }
            *grown.get_mut(&mut lengths) *= room;
            lengths
        },
    )
}

/// What sets one dimension apart from a packed one.
#[derive(Clone, Debug)]
struct Quirks {
    gap: usize,
    step: usize,
    reversed: bool,
    broadcast: bool,
    padding: (usize, usize),
}

fn quirks() -> impl Strategy<Value = Quirks> {
    let rarely =
        |usual: usize, rare: std::ops::Range<usize>| prop_oneof![12 => Just(usual), 1 => rare];
    let seldom = || prop::bool::weighted(0.08);
    let padding = (rarely(0, 1..4), rarely(0, 1..9));
    (rarely(0, 1..70), rarely(1, 2..4), seldom(), seldom(), padding).prop_map(
        |(gap, step, reversed, broadcast, padding)| Quirks {
            gap,
            step,
            reversed,
            broadcast,
            padding,
        },
    )
}

fn view(lengths: Vec<usize>, is_source: bool) -> impl Strategy<Value = Format> {
    let axes: Vec<usize> = (0..lengths.len()).collect();
    let order = prop_oneof![1 => Just(axes.clone()), 2 => Just(axes).prop_shuffle()];
    let offset = prop_oneof![Just(0), 0..40_usize];
    let swizzle = (1..4_i64, 0..6_i64, prop_oneof![3..6_i64, Just(-3)]);
    let swizzle = prop::option::weighted(0.12, swizzle);
    (order, vec(quirks(), lengths.len()), offset, swizzle).prop_map(
        move |(order, quirks, mut offset, swizzle)| {
            let rank = lengths.len();
            let (mut stored, mut strides, mut padding) =
                (lengths.clone(), vec![0; rank], vec![(0, 0); rank]);
            let mut span = 1;
            for d in order {
                let Quirks { gap, step, reversed, broadcast, padding: (before, after) } = quirks[d];
                if before + after < lengths[d] {
                    (stored[d], padding[d]) = (lengths[d] - before - after, (before, after));
                }
                if !(broadcast && is_source) {
                    let stride = span * step;
                    strides[d] = if reversed { -(stride as isize) } else { stride as isize };
                    offset += if reversed { stride * (stored[d] - 1) } else { 0 };
                    span = stride * stored[d] + gap.min(stride * stored[d]);
                }
            }
            let swizzle =
                swizzle.map_or(Ok(Swizzle::NONE), |(b, m, s)| Swizzle::new(b, m, s)).unwrap();
            Strided::new(&stored, &strides, offset)
                .unwrap()
                .pad(&padding)
                .unwrap()
                .swizzled(swizzle)
        },
    )
}

/// Calls `copy` with each destination offset and its source's, which padding lacks.
pub fn plain_loop(src: &Format, dst: &Format, mut copy: impl FnMut(Option<usize>, usize)) {
    let mut coordinate = vec![0; dst.rank()];
    for _ in 0..dst.size() {
        if let Some(to) = dst.offset_of(&coordinate) {
            copy(src.offset_of(&coordinate), to);
        }
        for (index, length) in coordinate.iter_mut().zip(dst.lengths()).rev() {
            *index += 1;
            if *index < *length {
                break;
            }
            *index = 0;
        }
    }
}
