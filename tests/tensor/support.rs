//! Awkward layouts, and the plain loops that the tests trust.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::prelude::*;
use tilewright::layout::Strided;

pub fn seeded(cases: u32) -> ProptestConfig {
    let default = ProptestConfig::default();
    // The environment can ask for a long run.
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { default.cases } else { cases };
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..default }
}

/// Every coordinate, last dimension fastest.
pub fn coordinates(lengths: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let lengths = lengths.to_vec();
    (0..lengths.iter().product()).map(move |mut position: usize| {
        let mut coordinate = vec![0; lengths.len()];
        for (index, length) in coordinate.iter_mut().zip(&lengths).rev() {
            (*index, position) = (position % length, position / length);
        }
        coordinate
    })
}

pub fn offset(layout: &Strided, coordinate: &[usize]) -> usize {
    let terms = coordinate.iter().zip(layout.strides()).map(|(&i, stride)| i as isize * stride);
    layout.offset().checked_add_signed(terms.sum()).unwrap()
}

pub fn offsets(layout: &Strided) -> Vec<usize> {
    coordinates(layout.lengths()).map(|at| offset(layout, &at)).collect()
}

/// Up to rank 4, with empty and unit dimensions and some long enough for vectors.
pub fn lengths() -> impl Strategy<Value = Vec<usize>> {
    let length = prop_oneof![1 => Just(0), 24 => 1..5_usize, 5 => 5..40_usize];
    prop::collection::vec(length, 0..=4)
        .prop_filter("small", |l| l.iter().product::<usize>() < 9000)
}

/// A layout that is often packed in some order, and at times pitched, stepped or reversed. Only if
/// `overlap` allows it does it broadcast or fold onto itself.
pub fn arrange(lengths: &[usize], overlap: bool, seed: u64) -> Strided {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut order: Vec<usize> = (0..lengths.len()).rev().collect();
    if rng.random_bool(0.7) {
        order.shuffle(rng);
    }
    let odd = if rng.random_bool(0.5) { 0.0 } else { 0.25 };
    let (mut strides, mut pitch) = (vec![0; lengths.len()], 1);
    let mut offset = rng.random_range(0..3) * rng.random_range(0..40);
    for d in order {
        if rng.random_bool(odd) {
            pitch += rng.random_range(1..4_i32) as isize;
        }
        strides[d] = if overlap && rng.random_bool(odd) {
            rng.random_range(0..3_i32) as isize
        } else {
            pitch
        };
        pitch = pitch.max(strides[d] * lengths[d] as isize);
        if rng.random_bool(odd) {
            offset += strides[d] as usize * lengths[d].saturating_sub(1);
            strides[d] *= -1;
        }
    }
    Strided::new(lengths, &strides, offset).unwrap()
}

pub fn layout(overlap: bool) -> impl Strategy<Value = Strided> {
    (lengths(), any::<u64>()).prop_map(move |(lengths, seed)| arrange(&lengths, overlap, seed))
}

/// Two layouts of the same lengths, of which only the second may overlap.
pub fn pair() -> impl Strategy<Value = (Strided, Strided)> {
    (layout(false), any::<u64>())
        .prop_map(|(first, seed)| (first, arrange(first.lengths(), true, seed)))
}

/// Each element holds its own offset.
pub fn numbered(layout: &Strided) -> Vec<usize> {
    (0..layout.span().end).collect()
}

#[track_caller]
pub fn refusal<T>(result: Result<T, tilewright::Error>) -> String {
    result.err().expect("this must be refused").to_string()
}
