//! Tile distributions: which thread holds which elements of a tile.

use super::formula::row_major_strides;
use super::list::{Extents, IndexList, product};
use super::map::{Map, inputs};
use super::{ANY_RANK, Adaptor, MAX_RANK};
use crate::error::Error;
use crate::layout::index::{Builder, Op, each};
use crate::layout::{Layout, context};
use crate::static_array::MultiIndex;
use crate::{ensure, error, tri};

/// The six arguments of ck_tile's `tile_distribution_encoding`. A pair (major, minor) names the
/// factor `replicas[minor]` if major is 0, and otherwise `factors[major - 1][minor]`.
///
/// Each factor is named exactly once, but a replica of 1 need not be. Only `replicas` may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Encoding<'a> {
    /// R: threads that differ only in these factors hold the same elements.
    pub replicas: &'a [i64],
    /// H: for each dimension of the tile, the factors of its length, last fastest.
    pub factors: &'a [&'a [i64]],
    /// For each thread dimension P (lane, or warp then lane), its factors' majors, last fastest.
    pub thread_majors: &'a [&'a [usize]],
    /// The minors that go with `thread_majors`.
    pub thread_minors: &'a [&'a [usize]],
    /// For each dimension Y of a thread's own values, its factor's major, which is not 0.
    pub value_majors: &'a [usize],
    /// The minors that go with `value_majors`.
    pub value_minors: &'a [usize],
}

/// One factor: `length` steps of `unit` along a dimension of the tile. A replica's unit is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Factor {
    length: i64,
    dimension: usize,
    unit: i64,
}

/// The factors of a thread's or a value's number, last fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Digits {
    factors: [Factor; MAX_RANK],
    len: usize,
}

/// A map from (thread, value) to the coordinates of a tile of rank `X`. Threads are numbered
/// row-major over their dimensions P, and each thread's values row-major over theirs, Y.
///
/// **Law:** each element of the tile is held by as many threads as the replicas multiply to, as
/// one value of each.
///
/// ```
/// use tilewright::expect;
/// use tilewright::layout::descriptor::{Distribution, Encoding};
///
/// // A warp holds 16 x 32 elements: 8 x 4 lanes, each with 8 neighbours in each of 2 rows.
/// const WARP: Distribution<2> = expect(Distribution::new(&Encoding {
///     replicas: &[],
///     factors: &[&[2, 8], &[4, 8]],
///     thread_majors: &[&[1, 2]],
///     thread_minors: &[&[1, 0]],
///     value_majors: &[1, 2],
///     value_minors: &[0, 1],
/// }));
/// assert_eq!((WARP.threads(), WARP.values()), (32, 16));
/// assert_eq!(WARP.coordinate(5, 9).unwrap(), [9, 9]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Distribution<const X: usize = ANY_RANK> {
    adaptor: Adaptor<2, X>,
    thread_lengths: IndexList,
    thread_digits: Digits,
    value_digits: Digits,
}

impl Digits {
    const NONE: Self =
        Self { factors: [Factor { length: 1, dimension: 0, unit: 0 }; MAX_RANK], len: 0 };

    /// The number of numbers that the digits from `first` on can spell.
    const fn count_from(&self, first: usize) -> Result<i64, Error> {
        let mut lengths = IndexList::zeros(self.len - first);
        each!(for i in 0..lengths.len() {
            lengths.values[i] = self.factors[first + i].length
        });
        product(lengths.as_slice())
    }

    /// The leaves of a layout, where a step along dimension `k` of the tile adds `strides[k]`.
    const fn to_layout(self, strides: &[i64]) -> Result<Layout, Error> {
        let (mut sizes, mut steps) = (IndexList::zeros(self.len), IndexList::zeros(self.len));
        each!(for leaf in 0..self.len {
            let Factor { length, dimension, unit } = self.factors[self.len - 1 - leaf];
            (sizes.values[leaf], steps.values[leaf]) = (length, unit * strides[dimension]);
        });
        Ok(tri!(Layout::flat(sizes.as_slice(), steps.as_slice())).coalesce())
    }
}

/// Reads an encoding, and keeps a bit for each factor that has been named.
struct Reader<'a> {
    encoding: &'a Encoding<'a>,
    named: [u32; MAX_RANK + 1],
}

impl Reader<'_> {
    const fn list(&self, major: usize) -> &[i64] {
        if major == 0 { self.encoding.replicas } else { self.encoding.factors[major - 1] }
    }

    const fn tile_lengths(&self, rank: usize) -> Result<IndexList, Error> {
        let mut lengths = IndexList::zeros(self.encoding.factors.len());
        if !self.encoding.replicas.is_empty() {
            context!(IndexList::of(self.list(0)).check_lengths(ANY_RANK), "in R");
        }
        each!(for k in 0..lengths.as_slice().len() {
            context!(IndexList::of(self.list(k + 1)).check_lengths(ANY_RANK), "in H[", k, "]");
            lengths.values[k] = tri!(product(self.list(k + 1)));
        });
        context!(lengths.check_lengths(rank), "in H");
        Ok(lengths)
    }

    const fn name(
        &mut self,
        digits: &mut Digits,
        majors: &[usize],
        minors: &[usize],
    ) -> Result<(), Error> {
        let pairs = majors.len() == minors.len() && !majors.is_empty();
        ensure!(
            pairs,
            Invalid,
            "the majors ",
            majors,
            " and the minors ",
            minors,
            " must make one or more pairs"
        );
        each!(for i in 0..majors.len() {
            let (major, minor) = (majors[i], minors[i]);
            let exists = major <= self.encoding.factors.len() && minor < self.list(major).len();
            ensure!(exists, OutOfRange, "there is no factor (", major, ",", minor, ")");
            ensure!(
                self.named[major] >> minor & 1 == 0,
                Invalid,
                "factor (",
                major,
                ",",
                minor,
                ") is named twice"
            );
            ensure!(
                digits.len < MAX_RANK,
                Limit,
                "P and Y can each name at most ",
                MAX_RANK,
                " factors"
            );
            self.named[major] |= 1 << minor;
            let list = self.list(major);
            let unit =
                if major == 0 { 0 } else { row_major_strides(&Extents::of(list)).get(minor).get() };
            digits.factors[digits.len] =
                Factor { length: list[minor], dimension: major.saturating_sub(1), unit };
            digits.len += 1;
        });
        Ok(())
    }

    const fn check_all_named(&self) -> Result<(), Error> {
        each!(for major in 0..self.encoding.factors.len() + 1 {
            each!(for minor in 0..self.list(major).len() {
                let is_fine =
                    self.named[major] >> minor & 1 == 1 || (major == 0 && self.list(0)[minor] == 1);
                ensure!(is_fine, Invalid, "neither P nor Y names factor (", major, ",", minor, ")");
            });
        });
        Ok(())
    }
}

impl<const X: usize> Distribution<X> {
    /// The distribution that an encoding describes.
    pub const fn new(encoding: &Encoding<'_>) -> Result<Self, Error> {
        Ok(context!(Self::read(encoding), "cannot distribute a tile"))
    }

    const fn read(encoding: &Encoding<'_>) -> Result<Self, Error> {
        let Encoding { thread_majors, thread_minors, value_majors, value_minors, .. } = *encoding;
        let mut reader = Reader { encoding, named: [0; MAX_RANK + 1] };
        let tile = Extents::of(tri!(reader.tile_lengths(X)).as_slice());
        let (majors, minors) = (thread_majors.len(), thread_minors.len());
        ensure!(
            majors == minors && majors > 0,
            Invalid,
            "P has ",
            majors,
            " lists of majors and ",
            minors,
            " of minors"
        );
        let (mut thread_digits, mut value_digits) = (Digits::NONE, Digits::NONE);
        let mut thread_lengths = IndexList::zeros(majors);
        each!(for p in 0..majors {
            let first = thread_digits.len;
            tri!(reader.name(&mut thread_digits, thread_majors[p], thread_minors[p]));
            thread_lengths.values[p] = tri!(thread_digits.count_from(first));
        });
        tri!(reader.name(&mut value_digits, value_majors, value_minors));
        each!(for y in 0..value_majors.len() {
            ensure!(
                value_majors[y] != 0,
                Invalid,
                "Y cannot name the replica (0,",
                value_minors[y],
                ")"
            );
        });
        tri!(reader.check_all_named());

        let top =
            Extents::of(&[tri!(thread_digits.count_from(0)), tri!(value_digits.count_from(0))]);
        let mut builder = Builder::new();
        let inputs = inputs(&mut builder, &top);
        let mut coordinate = [Builder::ZERO; MAX_RANK];
        each!(for side in 0..2 {
            let (digits, mut rest) =
                (if side == 0 { &thread_digits } else { &value_digits }, inputs[side]);
            each!(for back in 0..digits.len {
                let Factor { length, dimension, unit } = digits.factors[digits.len - 1 - back];
                let digit = builder.divide(Op::Rem, rest, length);
                rest = builder.divide(Op::Div, rest, length);
                coordinate[dimension] = builder.add_multiple(coordinate[dimension], digit, unit);
            });
        });
        let adaptor =
            Adaptor { map: tri!(Map::finish(&mut builder, &coordinate, (&top, &tile), 0)) };
        Ok(Self { adaptor, thread_lengths, thread_digits, value_digits })
    }

    /// The lengths of the tile.
    pub const fn lengths(&self) -> MultiIndex<X> {
        self.adaptor.bottom_lengths()
    }

    /// [`lengths`](Self::lengths) as a slice.
    pub const fn shape(&self) -> &[i64] {
        self.adaptor.shapes().1
    }

    /// The number of threads.
    pub const fn threads(&self) -> i64 {
        self.adaptor.shapes().0[0]
    }

    /// The number of values that each thread holds.
    pub const fn values(&self) -> i64 {
        self.adaptor.shapes().0[1]
    }

    /// The number of the thread with one index for each thread dimension, such as `[warp, lane]`.
    pub const fn thread(&self, indices: &[i64]) -> Result<i64, Error> {
        let lengths = self.thread_lengths.as_slice();
        tri!(self.thread_lengths.check_rank_of(indices));
        ensure!(
            self.thread_lengths.contains(indices),
            OutOfRange,
            "thread ",
            indices,
            " lies outside ",
            lengths
        );
        let mut thread = 0;
        each!(for p in 0..lengths.len() {
            thread = thread * lengths[p] + indices[p]
        });
        Ok(thread)
    }

    /// Where a thread's value lies in the tile, or `None` if there is no such thread or value.
    pub const fn coordinate(&self, thread: i64, value: i64) -> Option<MultiIndex<X>> {
        self.adaptor.bottom_index(MultiIndex::new([thread, value]))
    }

    /// [`coordinate`](Self::coordinate) at any rank.
    pub const fn at(&self, thread: i64, value: i64) -> Result<IndexList, Error> {
        match self.adaptor.map.bottom_index(&[thread, value]) {
            Some(coordinate) => Ok(coordinate),
            None => Err(error!(
                OutOfRange,
                "(thread, value) ",
                [thread, value].as_slice(),
                " lies outside ",
                self.adaptor.shapes().0
            )),
        }
    }

    /// The map from (thread, value) to the tile.
    pub const fn adaptor(&self) -> &Adaptor<2, X> {
        &self.adaptor
    }

    /// The length of the aligned runs along a dimension that each thread holds, and how far apart
    /// the numbers of their values are.
    #[cfg(feature = "std")]
    pub(crate) fn neighbours(&self, dimension: usize) -> (i64, i64) {
        let (mut length, mut gap, mut weight) = (1, 1, 1);
        for factor in self.value_digits.factors[..self.value_digits.len].iter().rev() {
            let extends = length == 1 || weight == gap * length;
            if factor.dimension == dimension && factor.unit == length && extends {
                gap = if length == 1 { weight } else { gap };
                length *= factor.length;
            }
            weight *= factor.length;
        }
        (length, gap)
    }

    /// CuTe's thread-value layout: from (thread, value) to the tile's index, **first** dimension
    /// fastest.
    pub const fn to_layout(&self) -> Result<Layout, Error> {
        let tile = tri!(Layout::column_major(self.shape()));
        let threads = tri!(self.thread_digits.to_layout(tile.strides()));
        Layout::tuple(&[threads, tri!(self.value_digits.to_layout(tile.strides()))])
    }

    /// The register transpose into `target`, as a layout from each value's number there to its
    /// number here. The two may differ only in the order of Y.
    ///
    /// **Law:** `target.coordinate(t, v) == self.coordinate(t, shuffle.offset(v))`.
    pub const fn shuffle_into(&self, target: &Self) -> Result<Layout, Error> {
        let (from, to) = (&self.value_digits, &target.value_digits);
        let (here, there) = (tri!(self.to_layout()), tri!(target.to_layout()));
        let mut fits = self.shape().len() == target.shape().len()
            && tri!(here.mode(0)).equals(&tri!(there.mode(0)))
            && self.values() == target.values();
        each!(for k in 0..self.shape().len() {
            fits = fits && self.shape()[k] == target.shape()[k]
        });
        let mut moved = *to;
        each!(for j in 0..to.len {
            let (wanted, mut found) = (to.factors[j], to.factors[j].length == 1);
            moved.factors[j] = Factor { length: wanted.length, dimension: 0, unit: 0 };
            each!(for i in 0..from.len {
                let Factor { length, dimension, unit } = from.factors[i];
                if length == wanted.length && dimension == wanted.dimension && unit == wanted.unit {
                    (moved.factors[j].unit, found) = (tri!(from.count_from(i + 1)), true);
                }
            });
            fits &= found;
        });
        ensure!(
            fits,
            Incompatible,
            "cannot shuffle ",
            here,
            " over ",
            self.shape(),
            " into ",
            there,
            " over ",
            target.shape(),
            ": they must differ only in the order of Y"
        );
        moved.to_layout(&[1])
    }
}
