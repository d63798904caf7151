//! The tensor descriptor: how it is made, and what can be asked of it.

use core::fmt;

use super::adaptor::Adaptor;
use super::formula::{dot, reach, row_major_strides};
use super::list::{Extents, product};
use super::map::{Map, inputs};
use super::transform::{Transform, freeze, pass_through};
use super::{ANY_RANK, MAX_RANK};
use crate::compile_time::{Picks, PicksInRange};
use crate::error::{Error, Message, Piece};
use crate::layout::context;
use crate::layout::index::{AsExtent, Builder, Extent, Program, Width, each};
use crate::static_array::MultiIndex;
use crate::{ensure, error, tri};

/// A map from coordinates of rank `N` to offsets, where some coordinates may be padding.
///
/// **Law:** every coordinate within [`lengths`](Self::lengths) is padding or has an offset within
/// [`bounds`](Self::bounds). Whatever would break that is refused when it is built.
///
/// Each constructor checks the rank of its result against `N`, unless that is [`ANY_RANK`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Descriptor<const N: usize = ANY_RANK> {
    pub(crate) map: Map,
}

impl<const N: usize> Descriptor<N> {
    /// **Law:** the offset of `u` is `Σ u[i] * strides[i]`. Strides are not negative, and may make
    /// coordinates overlap. For negative strides, see [`from_layout`](Self::from_layout).
    pub const fn strided(
        lengths: &[impl AsExtent],
        strides: &[impl AsExtent],
    ) -> Result<Self, Error> {
        let (lengths, strides) = (Extents::of(lengths), Extents::of(strides));
        let descriptor = Self::of_strides(&lengths, &strides);
        Ok(context!(
            descriptor,
            "cannot make strided(",
            lengths.values(),
            ",",
            strides.values(),
            ")"
        ))
    }

    /// [`strided`](Self::strided) without gaps: the last stride is 1.
    pub const fn packed(lengths: &[impl AsExtent]) -> Result<Self, Error> {
        let lengths = Extents::of(lengths);
        Ok(context!(Self::of_rows(&lengths, Extent::fixed(1)), "cannot pack ", lengths.values()))
    }

    /// [`packed`](Self::packed), but each row starts at a multiple of `alignment`.
    pub const fn aligned(
        lengths: &[impl AsExtent],
        alignment: impl AsExtent,
    ) -> Result<Self, Error> {
        let (lengths, alignment) = (Extents::of(lengths), Extent::of(alignment));
        let descriptor = Self::of_rows(&lengths, alignment);
        Ok(context!(descriptor, "cannot align ", lengths.values(), " to ", alignment.get()))
    }

    const fn of_rows(lengths: &Extents, alignment: Extent) -> Result<Self, Error> {
        tri!(lengths.list.check_lengths(N));
        ensure!(alignment.get() >= 1, Invalid, "the alignment must be at least 1");
        let (mut stored, last) = (*lengths, lengths.len() - 1);
        let row = lengths.get(last);
        let pitch = ((row.get() - 1) / alignment.get() + 1).saturating_mul(alignment.get());
        stored.set(last, row.derive(alignment, pitch));
        Self::of_strides(lengths, &row_major_strides(&stored))
    }

    const fn of_strides(lengths: &Extents, strides: &Extents) -> Result<Self, Error> {
        tri!(lengths.list.check_lengths(N));
        ensure!(strides.len() == lengths.len(), Incompatible, "each length needs one stride");
        each!(for k in 0..strides.len() {
            ensure!(strides.get(k).get() >= 0, Invalid, "a stride cannot be negative");
        });
        let size = tri!(reach(lengths.values(), strides.values())).1 + 1;
        let space = Extents::of(&[lengths.derive(size).derive(strides.derive(size), size)]);
        let mut builder = Builder::new();
        let inputs = inputs(&mut builder, lengths);
        let offset = dot(&mut builder, &inputs, strides);
        Ok(Self { map: tri!(Map::finish(&mut builder, &[offset], (lengths, &space), 0)) })
    }

    /// Puts a stage of transforms on top. Together they take each of its dimensions once, and make
    /// each dimension of the result once.
    ///
    /// **Law:** `u` has the offset that its lower indices have here. It is padding if a transform
    /// says so, or if they are.
    pub const fn transform<const M: usize>(
        &self,
        stage: &[Transform],
    ) -> Result<Descriptor<M>, Error> {
        Ok(Descriptor { map: tri!(self.map.transform(stage, M)) })
    }

    /// Puts an adaptor on top, whose bottom lengths are these.
    ///
    /// **Law:** `u` has the offset that `adaptor.bottom_index(u)` has here.
    pub const fn adapt<const M: usize>(
        &self,
        adaptor: &Adaptor<M, N>,
    ) -> Result<Descriptor<M>, Error> {
        Ok(Descriptor { map: tri!(self.map.chain(&adaptor.map)) })
    }

    /// The picked dimensions, in that order, with the others held at 0. A pick out of range fails
    /// `cargo check`, and a repeated one is an error.
    ///
    /// ```
    /// use tilewright::{expect, layout::descriptor::Descriptor, picks};
    ///
    /// const NHWC: Descriptor<4> = expect(Descriptor::packed(&[8, 56, 56, 3]));
    /// const CHW: Descriptor<3> = expect(NHWC.pick(picks![3, 1, 2]));
    /// assert_eq!(CHW.lengths(), NHWC.lengths().pick(picks![3, 1, 2]).gather());
    /// ```
    pub const fn pick<L: PicksInRange<N>, const M: usize>(
        &self,
        picks: Picks<L, M>,
    ) -> Result<Descriptor<M>, Error> {
        let (picks, mut stage) = (picks.indices(), [freeze(0); MAX_RANK]);
        let mut picked = 0_u32;
        each!(for k in 0..N {
            stage[k] = freeze(0).on(&[k], &[])
        });
        each!(for i in 0..M {
            let k = picks[i];
            ensure!(
                picked >> k & 1 == 0,
                Invalid,
                "the picks ",
                picks.as_slice(),
                " name dimension ",
                k,
                " twice"
            );
            picked |= 1 << k;
            stage[k] = pass_through(self.map.top.get(k)).on(&[k], &[i]);
        });
        self.transform(stage.split_at(N).0)
    }

    /// The same descriptor with `M` as the rank in its type: the true one, or [`ANY_RANK`].
    pub const fn with_rank<const M: usize>(&self) -> Result<Descriptor<M>, Error> {
        tri!(self.map.top.list.check_lengths(M));
        Ok(Descriptor { map: self.map })
    }

    /// The same descriptor, printed with 64-bit arithmetic although its present extents need only
    /// 32. For launch-time extents that may grow past that.
    #[must_use]
    pub const fn wide(mut self) -> Self {
        self.map.is_wide = true;
        self
    }

    /// The number of dimensions.
    pub const fn rank(&self) -> usize {
        self.map.top.len()
    }

    /// The length of each dimension.
    pub const fn lengths(&self) -> MultiIndex<N> {
        self.map.top.list.to_array()
    }

    /// [`lengths`](Self::lengths) as a slice.
    pub const fn shape(&self) -> &[i64] {
        self.map.top.values()
    }

    /// The number of coordinates, padding included, unless that overflows.
    pub const fn size(&self) -> Result<i64, Error> {
        product(self.shape())
    }

    /// The number of elements in the memory that it spans. Transforms do not change it.
    pub const fn element_space_size(&self) -> i64 {
        self.map.bottom.get(0).get()
    }

    /// The first and the last offset of that memory. The first is 0, unless the descriptor stands
    /// on a layout with negative offsets.
    pub const fn bounds(&self) -> (i64, i64) {
        (self.map.lowest, self.map.lowest + (self.element_space_size() - 1))
    }

    /// The offset of a coordinate, or `None` if it is padding or lies outside the lengths.
    ///
    /// This interprets the program. In a hot loop use [`for_each_run`](Self::for_each_run) or
    /// [`static_descriptor!`](crate::static_descriptor!).
    pub const fn offset(&self, coordinate: MultiIndex<N>) -> Option<i64> {
        first(self.map.bottom_of_array(&coordinate.data))
    }

    /// [`offset`](Self::offset) of a slice, which must have one entry for each dimension.
    pub const fn at(&self, coordinate: &[i64]) -> Result<Option<i64>, Error> {
        tri!(self.map.top.list.check_rank_of(coordinate));
        Ok(first(self.map.bottom_index(coordinate)))
    }

    /// Whether it tests for padding. If not, every coordinate within the lengths has an offset.
    pub const fn may_pad(&self) -> bool {
        self.map.program.has_guards()
    }

    /// The words that its printed code computes in.
    pub const fn width(&self) -> Width {
        self.map.width()
    }

    /// Its index program: one input for each dimension, and the offset as the output.
    #[doc(hidden)]
    pub const fn program(&self) -> &Program {
        &self.map.program
    }
}

const fn first(bottom: Option<super::IndexList>) -> Option<i64> {
    match bottom {
        Some(bottom) => Some(bottom.values[0]),
        None => None,
    }
}

impl<const N: usize> Piece<'_, Descriptor<N>> {
    pub const fn write(self, message: &mut Message) {
        let (lengths, size) = (self.0.shape(), self.0.element_space_size());
        Piece(&error!(Invalid, "a descriptor of lengths ", lengths, " over ", size, " elements"))
            .write(message);
    }
}

impl<const N: usize> fmt::Display for Descriptor<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(error!(Invalid, *self).message())
    }
}

impl<const N: usize> fmt::Debug for Descriptor<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.map.describe(f, "Descriptor")
    }
}
