//! Short lists of numbers that a `const fn` can build.

use core::fmt;

use super::{ANY_RANK, MAX_RANK};
use crate::error::Error;
use crate::layout::index::{AsExtent, Extent, each};
use crate::static_array::MultiIndex;
use crate::{ensure, error};

/// An index whose rank is known only at run time. It prints as `[4,8]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct IndexList {
    pub(super) values: [i64; MAX_RANK],
    len: usize,
}

impl IndexList {
    pub(crate) const fn zeros(len: usize) -> Self {
        Self { values: [0; MAX_RANK], len }
    }

    /// Keeps the first [`MAX_RANK`] values, and their true number for `is_cut`.
    pub(super) const fn of(values: &[i64]) -> Self {
        let mut list = Self::zeros(values.len());
        each!(for i in 0..list.kept() {
            list.values[i] = values[i]
        });
        list
    }

    pub(super) const fn of_array<const N: usize>(values: &[i64; N]) -> Self {
        const { require_rank(N) };
        Self::of(values)
    }

    pub(super) const fn of_dimensions(dimensions: &[usize]) -> Self {
        let mut list = Self::zeros(dimensions.len());
        each!(for i in 0..list.kept() {
            list.values[i] = dimensions[i] as i64
        });
        list
    }

    /// The entries.
    pub const fn as_slice(&self) -> &[i64] {
        self.values.split_at(self.kept()).0
    }

    const fn kept(&self) -> usize {
        if self.is_cut() { MAX_RANK } else { self.len }
    }

    pub(super) const fn is_cut(&self) -> bool {
        self.len > MAX_RANK
    }

    pub(super) const fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) const fn to_array<const N: usize>(self) -> MultiIndex<N> {
        const { require_rank(N) };
        let mut array = [0; N];
        each!(for i in 0..N {
            array[i] = self.values[i]
        });
        MultiIndex::new(array)
    }

    /// This index moved by a step of the same rank.
    pub(crate) const fn plus(&self, step: &[i64]) -> Result<Self, Error> {
        let (from, mut moved) = (self.as_slice(), *self);
        each!(for k in 0..step.len() {
            moved.values[k] = match from[k].checked_add(step[k]) {
                Some(sum) => sum,
                None => {
                    return Err(error!(Overflow, "moving ", from, " by ", step, " overflows i64"));
                }
            };
        });
        Ok(moved)
    }

    /// Whether `index`, which has this rank, lies within these lengths.
    #[inline(always)]
    pub(super) const fn contains(&self, index: &[i64]) -> bool {
        each!(for i in 0..index.len() {
            if index[i] as u64 >= self.values[i] as u64 {
                return false;
            }
        });
        true
    }

    /// Refuses an index that has not one entry for each of these lengths.
    pub(crate) const fn check_rank_of(&self, index: &[i64]) -> Result<(), Error> {
        let lengths = self.as_slice();
        ensure!(
            index.len() == self.len,
            Incompatible,
            index,
            " needs one entry for each of the lengths ",
            lengths
        );
        Ok(())
    }

    /// Refuses these lengths unless they are positive and as many as `rank` asks for.
    pub(super) const fn check_lengths(&self, rank: usize) -> Result<(), Error> {
        let lengths = self.as_slice();
        ensure!(self.len > 0, Invalid, "there must be at least one dimension");
        ensure!(
            !self.is_cut(),
            Limit,
            self.len,
            " dimensions are more than the limit of ",
            MAX_RANK
        );
        each!(for i in 0..self.len {
            ensure!(lengths[i] > 0, Invalid, "the lengths ", lengths, " must all be at least 1");
        });
        ensure!(
            rank == ANY_RANK || rank == self.len,
            Incompatible,
            "the lengths ",
            lengths,
            " do not have rank ",
            rank
        );
        Ok(())
    }

    /// Refuses this order unless it names each of `rank` dimensions once.
    pub(super) const fn check_permutation(&self, rank: usize) -> Result<(), Error> {
        let mut seen = 0_u32;
        each!(for i in 0..self.kept() {
            if (self.values[i] as usize) < rank {
                seen |= 1 << self.values[i];
            }
        });
        let is_permutation = self.len == rank && seen.count_ones() as usize == rank;
        ensure!(
            is_permutation,
            Invalid,
            "the order ",
            self.as_slice(),
            " must name each of ",
            rank,
            " dimensions once"
        );
        Ok(())
    }
}

/// Fails the build of a method for arrays, where the type has no rank.
pub(super) const fn require_rank(rank: usize) {
    assert!(
        rank != ANY_RANK,
        "the rank is not in the type: use `with_rank`, or the method for slices"
    );
}

/// The product of some lengths.
pub(super) const fn product(lengths: &[i64]) -> Result<i64, Error> {
    let mut product = 1_i64;
    each!(for i in 0..lengths.len() {
        product = match product.checked_mul(lengths[i]) {
            Some(product) => product,
            None => return Err(error!(Overflow, "the product of ", lengths, " overflows i64")),
        };
    });
    Ok(product)
}

impl fmt::Display for IndexList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(error!(Invalid, self.as_slice()).message())
    }
}

impl fmt::Debug for IndexList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A list of [`Extent`]s whose values can be lent as a slice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Extents {
    pub list: IndexList,
    /// A bit for each that is a launch parameter.
    pub at_launch: u32,
}

impl Extents {
    pub const EMPTY: Self = Self { list: IndexList::zeros(0), at_launch: 0 };

    pub const fn of<E: AsExtent>(extents: &[E]) -> Self {
        let mut all = Self { list: IndexList::zeros(extents.len()), at_launch: 0 };
        each!(for i in 0..all.list.kept() {
            all.set(i, Extent::of(extents[i]))
        });
        all
    }

    pub const fn len(&self) -> usize {
        self.list.len
    }

    pub const fn values(&self) -> &[i64] {
        self.list.as_slice()
    }

    pub const fn get(&self, i: usize) -> Extent {
        let value = self.list.values[i];
        if self.at_launch >> i & 1 == 1 { Extent::at_launch(value) } else { Extent::fixed(value) }
    }

    /// Sets entry `i`, and lengthens the list to hold it.
    pub const fn set(&mut self, i: usize, extent: Extent) {
        self.list.values[i] = extent.get();
        self.at_launch = self.at_launch & !(1 << i) | (extent.is_at_launch() as u32) << i;
        if self.list.len <= i {
            self.list.len = i + 1;
        }
    }

    /// `value`, which was computed from all of these.
    pub const fn derive(&self, value: i64) -> Extent {
        if self.at_launch == 0 { Extent::fixed(value) } else { Extent::at_launch(value) }
    }
}
