//! A distribution places each digit where its encoding says.

use proptest::collection::vec;
use proptest::prelude::*;
use tilewright::Error;
use tilewright::layout::descriptor::{Distribution, Encoding};

use crate::model::{digits, number};

/// An encoding that owns its lists. `lists[0]` is R, and the pairs are (major, minor).
#[derive(Clone, Debug)]
pub struct Spread {
    lists: Vec<Vec<i64>>,
    threads: Vec<(usize, usize)>,
    values: Vec<(usize, usize)>,
}

impl Spread {
    pub fn build(&self) -> Result<Distribution, Error> {
        let factors: Vec<_> = self.lists[1..].iter().map(Vec::as_slice).collect();
        let (majors, minors): (Vec<_>, Vec<_>) = self.threads.iter().copied().unzip();
        let (value_majors, value_minors): (Vec<_>, Vec<_>) = self.values.iter().copied().unzip();
        Distribution::new(&Encoding {
            replicas: &self.lists[0],
            factors: &factors,
            thread_majors: &majors.chunks(2).collect::<Vec<_>>(),
            thread_minors: &minors.chunks(2).collect::<Vec<_>>(),
            value_majors: &value_majors,
            value_minors: &value_minors,
        })
    }

    /// The same, with Y in the opposite order.
    pub fn transposed(&self) -> Self {
        Self { values: self.values.iter().rev().copied().collect(), ..self.clone() }
    }

    fn coordinate(&self, thread: i64, value: i64) -> Vec<i64> {
        let mut indices = self.lists.clone();
        for (pairs, index) in [(&self.threads, thread), (&self.values, value)] {
            let radices: Vec<_> =
                pairs.iter().map(|&(major, minor)| self.lists[major][minor]).collect();
            for (&(major, minor), digit) in pairs.iter().zip(digits(index, &radices)) {
                indices[major][minor] = digit;
            }
        }
        indices
            .iter()
            .zip(&self.lists)
            .skip(1)
            .map(|(digits, radices)| number(digits, radices))
            .collect()
    }
}

/// Encodings of tiles whose rank is in `ranks`.
pub fn spread(ranks: std::ops::RangeInclusive<usize>) -> impl Strategy<Value = Spread> {
    let factor = || prop_oneof![1..=3_i64, Just(2), Just(4)];
    let lists = (vec(factor(), 0..=1), vec(vec(factor(), 2), ranks))
        .prop_map(|(r, h)| [vec![r], h].concat());
    lists.prop_flat_map(|lists| {
        let pairs: Vec<_> = (1..lists.len()).flat_map(|major| [(major, 0), (major, 1)]).collect();
        (1..pairs.len(), Just(pairs).prop_shuffle(), 0..2_usize).prop_map(
            move |(cut, mut threads, place)| {
                let values = threads.split_off(cut);
                threads.splice(place..place, (0..lists[0].len()).map(|minor| (0, minor)));
                Spread { lists: lists.clone(), threads, values }
            },
        )
    })
}

proptest! {
    #![proptest_config(crate::config(500))]

    #[test]
    fn coordinates_layouts_and_shuffles_follow_the_encoding(spread in spread(1..=3)) {
        let (distribution, transposed) = (spread.build()?, spread.transposed().build()?);
        let (layout, shuffle) =
            (distribution.to_layout()?, distribution.shuffle_into(&transposed)?);
        let backwards = |list: &[i64]| list.iter().rev().copied().collect::<Vec<_>>();
        for pair in
            crate::model::some_coordinates(&[distribution.threads(), distribution.values()], 200)
        {
            let (thread, value) = (pair[0], pair[1]);
            let coordinate = spread.coordinate(thread, value);
            prop_assert_eq!(
                distribution.at(thread, value)?.as_slice().to_vec(),
                coordinate.clone()
            );
            prop_assert_eq!(
                layout.offset_at(&pair),
                number(&backwards(&coordinate), &backwards(distribution.shape()))
            );
            prop_assert_eq!(
                transposed.at(thread, value)?,
                distribution.at(thread, shuffle.offset(value))?
            );
        }
    }
}

#[test]
fn bad_encodings_and_shuffles_are_refused() {
    let spread = |replicas: &[i64], threads: &[_], values: &[_]| {
        Spread {
            lists: vec![replicas.to_vec(), vec![4, 2]],
            threads: threads.to_vec(),
            values: values.to_vec(),
        }
        .build()
    };
    for (encoding, ending) in [
        (spread(&[], &[(1, 0), (1, 1)], &[(1, 1)]), "factor (1,1) is named twice"),
        (spread(&[2], &[(1, 0)], &[(1, 1)]), "neither P nor Y names factor (0,0)"),
        (spread(&[2], &[(1, 0)], &[(1, 1), (0, 0)]), "Y cannot name the replica (0,0)"),
        (spread(&[], &[(1, 0)], &[(2, 0)]), "there is no factor (2,0)"),
        (spread(&[0], &[(1, 0)], &[(1, 1)]), "in R: the lengths [0] must all be at least 1"),
        (spread(&[], &[(1, 0), (1, 1)], &[]), "must make one or more pairs"),
    ] {
        let error = encoding.unwrap_err();
        assert!(error.message().ends_with(ending), "{error}");
    }
    let (blocked, raked) =
        (spread(&[1], &[(1, 0)], &[(1, 1)]).unwrap(), spread(&[], &[(1, 1)], &[(1, 0)]).unwrap());
    assert!(
        blocked.shuffle_into(&raked).unwrap_err().message().ends_with("only in the order of Y")
    );
    assert_eq!((blocked.thread(&[3]), blocked.thread(&[4]).is_err()), (Ok(3), true));
}
