//! Adaptors: transforms with no memory under them.

use core::fmt;

use super::ANY_RANK;
use super::list::{Extents, IndexList};
use super::map::{Map, inputs};
use super::transform::{Transform, merge};
use crate::error::Error;
use crate::layout::context;
use crate::layout::index::{AsExtent, Builder, Extent, Program, each};
use crate::static_array::MultiIndex;
use crate::tri;

/// A map from top indices of rank `TOP` to bottom indices of rank `BOTTOM`.
///
/// **Law:** every top index within the top lengths is padding, or maps to within the bottom ones.
///
/// ```
/// use tilewright::layout::descriptor::{Adaptor, merge};
/// use tilewright::{MultiIndex, expect};
///
/// const GRID: Adaptor<1, 2> = expect(Adaptor::new(&[4, 8], &[merge(&[4, 8]).on(&[0, 1], &[0])]));
/// assert_eq!(GRID.bottom_index(MultiIndex::new([19])).unwrap(), [2, 3]);
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Adaptor<const TOP: usize = ANY_RANK, const BOTTOM: usize = ANY_RANK> {
    pub(crate) map: Map,
}

impl<const TOP: usize, const BOTTOM: usize> Adaptor<TOP, BOTTOM> {
    /// One stage of transforms on dimensions of these lengths.
    pub const fn new(bottom_lengths: &[impl AsExtent], stage: &[Transform]) -> Result<Self, Error> {
        let lengths = Extents::of(bottom_lengths);
        context!(lengths.list.check_lengths(BOTTOM), "cannot make an adaptor");
        let mut builder = Builder::new();
        let inputs = inputs(&mut builder, &lengths);
        let identity = tri!(Map::finish(&mut builder, &inputs, (&lengths, &lengths), 0));
        Ok(Self { map: tri!(identity.transform(stage, TOP)) })
    }

    /// Puts a stage of transforms on top, as a [`Descriptor`](super::Descriptor) does.
    pub const fn transform<const M: usize>(
        &self,
        stage: &[Transform],
    ) -> Result<Adaptor<M, BOTTOM>, Error> {
        Ok(Adaptor { map: tri!(self.map.transform(stage, M)) })
    }

    /// Puts `upper` on top, whose bottom lengths are these top lengths.
    ///
    /// **Law:** the result maps `u` to `self.bottom_index(upper.bottom_index(u)?)`.
    pub const fn chain<const M: usize>(
        &self,
        upper: &Adaptor<M, TOP>,
    ) -> Result<Adaptor<M, BOTTOM>, Error> {
        Ok(Adaptor { map: tri!(self.map.chain(&upper.map)) })
    }

    /// The lengths of what it takes.
    pub const fn top_lengths(&self) -> MultiIndex<TOP> {
        self.map.top.list.to_array()
    }

    /// The lengths of what it gives.
    pub const fn bottom_lengths(&self) -> MultiIndex<BOTTOM> {
        self.map.bottom.list.to_array()
    }

    /// The top and the bottom lengths, as slices.
    pub const fn shapes(&self) -> (&[i64], &[i64]) {
        (self.map.top.values(), self.map.bottom.values())
    }

    /// Where `top` leads, or `None` if it is padding or lies outside the top lengths.
    pub const fn bottom_index(&self, top: MultiIndex<TOP>) -> Option<MultiIndex<BOTTOM>> {
        match self.map.bottom_of_array(&top.data) {
            Some(bottom) => Some(bottom.to_array()),
            None => None,
        }
    }

    /// [`bottom_index`](Self::bottom_index) of a slice, with one entry for each top dimension.
    pub const fn at(&self, top: &[i64]) -> Result<Option<IndexList>, Error> {
        tri!(self.map.top.list.check_rank_of(top));
        Ok(self.map.bottom_index(top))
    }

    /// Its index program: one input for each top dimension, one output for each bottom one.
    #[doc(hidden)]
    pub const fn program(&self) -> &Program {
        &self.map.program
    }
}

impl<const N: usize> Adaptor<1, N> {
    /// A cluster descriptor: from a thread's number to its place in a grid of threads. `order`
    /// lists the grid's dimensions from slowest to fastest.
    ///
    /// **Law:** the numbers below the grid's size reach each place once. Others give `None`.
    ///
    /// ```
    /// use tilewright::{MultiIndex, layout::descriptor::Adaptor};
    ///
    /// let cluster = Adaptor::<1, 2>::cluster(&[4, 8], &[1, 0])?;
    /// assert_eq!(cluster.bottom_index(MultiIndex::new([6])).unwrap(), [2, 1]);
    /// assert_eq!(cluster.bottom_index(MultiIndex::new([32])), None);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub const fn cluster(lengths: &[impl AsExtent], order: &[usize]) -> Result<Self, Error> {
        let grid = Extents::of(lengths);
        context!(grid.list.check_lengths(N), "cannot make a cluster");
        let is_order = IndexList::of_dimensions(order).check_permutation(grid.len());
        context!(is_order, "cannot make a cluster of ", grid.values());
        let mut ordered = [Extent::fixed(1); super::MAX_RANK];
        each!(for k in 0..order.len() {
            ordered[k] = grid.get(order[k])
        });
        Self::new(lengths, &[merge(ordered.split_at(order.len()).0).on(order, &[0])])
    }
}

impl<const TOP: usize, const BOTTOM: usize> fmt::Debug for Adaptor<TOP, BOTTOM> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.map.describe(f, "Adaptor")
    }
}
