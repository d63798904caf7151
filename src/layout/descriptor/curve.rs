//! Space-filling curves: the order in which a thread's accesses cover its elements.

use super::ANY_RANK;
use super::list::{IndexList, product};
use crate::error::{Error, expect};
use crate::layout::context;
use crate::layout::index::each;
use crate::static_array::MultiIndex;
use crate::{ensure, tri};

/// An order of accesses over a block of rank `N`.
///
/// **Law:** the accesses cover the block exactly once. On a snake, two accesses in a row are
/// neighbours in one dimension and equal in the others.
///
/// ```
/// use tilewright::{expect, layout::descriptor::Curve};
///
/// const SNAKE: Curve<2> = expect(Curve::snake(&[2, 4], &[0, 1], &[1, 2]));
/// assert_eq!(SNAKE.accesses(), 4);
/// assert_eq!(SNAKE.index(2), [1, 2]);
/// assert_eq!(SNAKE.forward_step(2), [0, -2]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Curve<const N: usize = ANY_RANK> {
    /// The number of accesses along each dimension.
    counts: IndexList,
    order: IndexList,
    sizes: IndexList,
    accesses: i64,
    is_snake: bool,
}

impl<const N: usize> Curve<N> {
    /// The curve that turns round at the end of each line. `order` lists the dimensions from
    /// slowest to fastest. One access covers `sizes`, each of which divides its length.
    pub const fn snake(lengths: &[i64], order: &[usize], sizes: &[i64]) -> Result<Self, Error> {
        Ok(Self { is_snake: true, ..tri!(Self::raster(lengths, order, sizes)) })
    }

    /// As [`snake`](Self::snake), but every line runs forwards.
    pub const fn raster(lengths: &[i64], order: &[usize], sizes: &[i64]) -> Result<Self, Error> {
        let curve = Self::checked(IndexList::of(lengths), IndexList::of_dimensions(order), sizes);
        Ok(context!(curve, "no curve covers ", lengths, " by accesses of ", sizes))
    }

    const fn checked(
        mut counts: IndexList,
        order: IndexList,
        sizes: &[i64],
    ) -> Result<Self, Error> {
        tri!(counts.check_lengths(N));
        tri!(order.check_permutation(counts.len()));
        tri!(counts.check_rank_of(sizes));
        each!(for k in 0..sizes.len() {
            let (length, size) = (counts.values[k], sizes[k]);
            ensure!(
                size >= 1 && length % size == 0,
                Incompatible,
                size,
                " is not a positive divisor of ",
                length
            );
            counts.values[k] /= size;
        });
        let accesses = tri!(product(counts.as_slice()));
        Ok(Self { counts, order, sizes: IndexList::of(sizes), accesses, is_snake: false })
    }

    /// The number of accesses.
    pub const fn accesses(&self) -> i64 {
        self.accesses
    }

    /// The first coordinate of an access, at any rank.
    pub const fn at(&self, access: i64) -> Result<IndexList, Error> {
        let is_inside = 0 <= access && access < self.accesses;
        ensure!(
            is_inside,
            OutOfRange,
            "a curve of ",
            self.accesses,
            " accesses has no access ",
            access
        );
        let (mut index, mut slower) = (IndexList::zeros(self.counts.len()), access);
        each!(for back in 0..index.len() {
            let k = self.order.values[index.len() - 1 - back] as usize;
            let count = self.counts.values[k];
            let digit = slower % count;
            slower /= count;
            let is_reflected = self.is_snake && slower % 2 == 1;
            index.values[k] =
                if is_reflected { count - 1 - digit } else { digit } * self.sizes.values[k];
        });
        Ok(index)
    }

    /// The first coordinate of an access.
    ///
    /// # Panics
    /// If there is no such access. So do the steps.
    #[track_caller]
    pub const fn index(&self, access: i64) -> MultiIndex<N> {
        expect(self.at(access)).to_array()
    }

    /// What is added to go from one access to another.
    #[track_caller]
    pub const fn step_between(&self, from: i64, to: i64) -> MultiIndex<N> {
        let (from, mut step) = (self.index(from), self.index(to));
        each!(for k in 0..N {
            step.data[k] -= from.data[k]
        });
        step
    }

    /// The step from an access to the next.
    #[track_caller]
    pub const fn forward_step(&self, access: i64) -> MultiIndex<N> {
        self.step_between(access, access.saturating_add(1))
    }

    /// The step from an access to the one before.
    #[track_caller]
    pub const fn backward_step(&self, access: i64) -> MultiIndex<N> {
        self.step_between(access, access.saturating_sub(1))
    }
}
