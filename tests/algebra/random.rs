//! Awkward layouts: odd sizes, sizes of 1, zero and negative strides, padding and deep nesting.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tilewright::layout::Layout;

/// Seeded, unless the environment names another seed.
pub fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 2000;
    }
    config
}

/// Any strides in the range, or strides that nest in some order, now and then with a gap.
pub fn layout(most_size: i64, strides: std::ops::Range<i64>) -> impl Strategy<Value = Layout> {
    let negative = strides.start < 0;
    let size = prop::sample::select(&[1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12][..]);
    let leaves = prop::collection::vec((size, strides, any::<u8>(), 0..16), 1..6);
    (leaves, any::<bool>(), any::<u64>()).prop_map(move |(drawn, nested, shape)| {
        let mut room = most_size;
        let mut leaves = Vec::new();
        for &(size, stride, ..) in &drawn {
            let size = if size > room { 1 } else { size };
            room /= size;
            leaves.push((size, stride));
        }
        if nested {
            let mut order: Vec<_> = (0..leaves.len()).collect();
            order.sort_by_key(|&leaf| drawn[leaf].2);
            let mut next = 1;
            for leaf in order {
                leaves[leaf].1 = match drawn[leaf].3 {
                    0 => 0,
                    1 => next + 1,
                    2 | 3 => next * 2,
                    4 => next * 3,
                    5 if negative => -next,
                    _ => next,
                };
                next = next.max(leaves[leaf].0 * leaves[leaf].1.abs());
            }
        }
        nest(&leaves, &mut { shape }, 0)
    })
}

fn nest(leaves: &[(i64, i64)], choices: &mut u64, depth: usize) -> Layout {
    let mut choose = |count: usize| {
        *choices = choices.rotate_right(5);
        *choices as usize % count
    };
    if let [(size, stride)] = leaves
        && (depth > 3 || choose(4) != 1)
    {
        return Layout::leaf(*size, *stride).unwrap();
    }
    let (mut parts, mut rest) = (Vec::new(), leaves);
    while !rest.is_empty() {
        let most = if depth > 3 { 1 } else { rest.len().min(3) };
        parts.push(rest.split_off(..1 + choose(most)).unwrap());
    }
    let modes: Vec<_> = parts.iter().map(|part| nest(part, choices, depth + 1)).collect();
    Layout::tuple(&modes).unwrap()
}
