//! Chains of transforms that many kernels need.

use super::list::Extents;
use super::{Descriptor, MAX_RANK, embed, merge, pad, pass_through, slice};
use crate::error::Error;
use crate::layout::context;
use crate::layout::index::{Extent, each};
use crate::{ensure, tri};

/// How a convolution's filter slides along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    /// The length of the filter.
    pub taps: i64,
    /// The distance between two places of the filter.
    pub stride: i64,
    /// The distance between two taps.
    pub dilation: i64,
    /// The padding before and after the input.
    pub padding: [i64; 2],
}

impl Slide {
    /// A filter with a stride and a dilation of 1, and this much padding at each end.
    pub const fn new(taps: i64, padding: i64) -> Self {
        Self { taps, stride: 1, dilation: 1, padding: [padding; 2] }
    }

    /// The number of places that the filter takes in a dimension of this padded length.
    pub const fn places(&self, padded: i64) -> Result<i64, Error> {
        let Self { taps, stride, dilation, .. } = *self;
        let is_positive = taps > 0 && stride > 0 && dilation > 0;
        ensure!(
            is_positive,
            Invalid,
            "taps, stride and dilation ",
            [taps, stride, dilation].as_slice(),
            " must be positive"
        );
        let span = (taps - 1) as i128 * dilation as i128 + 1;
        ensure!(
            span <= padded as i128,
            OutOfRange,
            "the filter spans ",
            span,
            " of ",
            padded,
            " padded elements"
        );
        Ok((padded - span as i64) / stride + 1)
    }
}

impl<const N: usize> Descriptor<N> {
    /// The patches of images `[batch, spatial.., channels]` as a matrix, with one slide for each
    /// spatial dimension. A row is `(batch, place..)` and a column `(tap.., channel)`, row-major.
    ///
    /// **Law:** an entry is the element at `place * stride + tap * dilation - padding[0]` in each
    /// spatial dimension, or padding if that lies outside.
    ///
    /// ```
    /// use tilewright::layout::descriptor::{Descriptor, Slide};
    ///
    /// let images = Descriptor::<4>::packed(&[8, 56, 56, 64])?;
    /// assert_eq!(images.im2col(&[Slide::new(3, 1); 2])?.lengths(), [8 * 56 * 56, 3 * 3 * 64]);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub const fn im2col(&self, slides: &[Slide]) -> Result<Descriptor<2>, Error> {
        Ok(context!(self.patches(slides), "cannot take the patches of ", self.shape()))
    }

    const fn patches(&self, slides: &[Slide]) -> Result<Descriptor<2>, Error> {
        let (rank, spatial, lengths) = (self.rank(), slides.len(), &self.map.top);
        ensure!(
            rank == spatial + 2,
            Incompatible,
            spatial,
            " slides need ",
            spatial + 2,
            " dimensions"
        );
        ensure!(
            2 * spatial + 2 <= MAX_RANK,
            Limit,
            "there can be at most ",
            MAX_RANK / 2 - 1,
            " slides"
        );
        let mut stage = [pass_through(lengths.get(0)).on(&[0], &[0]); MAX_RANK];
        stage[rank - 1] = pass_through(lengths.get(rank - 1)).on(&[rank - 1], &[rank - 1]);
        each!(for k in 1..rank - 1 {
            let [before, after] = slides[k - 1].padding;
            stage[k] = pad(lengths.get(k), before, after).on(&[k], &[k]);
        });
        let padded: Descriptor = tri!(self.transform(stage.split_at(rank).0));

        // The dimensions become `[batch, place.., tap.., channels]`.
        stage[rank - 1] = stage[rank - 1].on(&[rank - 1], &[rank - 1 + spatial]);
        each!(for k in 1..rank - 1 {
            let (slide, length) = (slides[k - 1], padded.map.top.get(k));
            let places = length.derive(length, tri!(slide.places(length.get())));
            let lengths = [places, Extent::fixed(slide.taps)];
            stage[k] = embed(&lengths, &[slide.stride, slide.dilation]).on(&[k], &[k, k + spatial]);
        });
        let split: Descriptor = tri!(padded.transform(stage.split_at(rank).0));

        let mut dimensions = [0; MAX_RANK];
        each!(for k in 0..MAX_RANK {
            dimensions[k] = k
        });
        let (rows, columns) = dimensions.split_at(split.rank()).0.split_at(spatial + 1);
        let (row_lengths, column_lengths) = split.shape().split_at(spatial + 1);
        split.transform(&[
            merge(row_lengths).on(rows, &[0]),
            merge(column_lengths).on(columns, &[1]),
        ])
    }

    /// The box of these lengths whose first corner is at `origin`. It may hang over any edge.
    ///
    /// **Law:** `u` has the offset that `origin + u` has here, and is padding if that has none.
    pub const fn window(&self, origin: &[i64], lengths: &[i64]) -> Result<Self, Error> {
        Ok(context!(self.cut(origin, lengths), "cannot cut a window of ", lengths, " at ", origin))
    }

    const fn cut(&self, origin: &[i64], lengths: &[i64]) -> Result<Self, Error> {
        tri!(self.map.top.list.check_rank_of(origin));
        tri!(Extents::of(lengths).list.check_lengths(self.rank()));
        let [mut pads, mut slices] = [[pass_through(1); MAX_RANK]; 2];
        each!(for k in 0..self.rank() {
            let (whole, length) = (self.shape()[k], lengths[k]);
            // All boxes that miss the tensor are alike, so a far one need not overflow.
            let first = if origin[k] < -length || origin[k] > whole { -length } else { origin[k] };
            let (before, begin) = if first < 0 { (-first, 0) } else { (0, first) };
            let after = if first > whole - length { first - (whole - length) } else { 0 };
            let padded = whole.saturating_add(before).saturating_add(after);
            pads[k] = pad(whole, before, after).on(&[k], &[k]);
            slices[k] = slice(padded, begin, begin.saturating_add(length)).on(&[k], &[k]);
        });
        let padded: Self = tri!(self.transform(pads.split_at(self.rank()).0));
        padded.transform(slices.split_at(self.rank()).0)
    }
}
