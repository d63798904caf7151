//! Other layouts over the same memory.

use core::ops::Range;

use super::strided_layout::MAX_RANK;
use super::{Loop, Strided};
use crate::error::Error;
use crate::{ensure, error, tri};

impl Strided {
    /// The layout whose dimension `i` is this one's dimension `axes[i]`.
    pub const fn permute(&self, axes: &[usize]) -> Result<Self, Error> {
        let mut result = *self;
        let (mut seen, mut i) = (0_u32, 0);
        while i < axes.len() && i < self.rank() && axes[i] < self.rank() {
            seen |= 1 << axes[i];
            result.lengths[i] = self.lengths[axes[i]];
            result.strides[i] = self.strides[axes[i]];
            i += 1;
        }
        ensure!(
            axes.len() == self.rank() && seen.count_ones() as usize == self.rank(),
            Invalid,
            "cannot permute ",
            *self,
            " by ",
            axes,
            ": each axis below ",
            self.rank(),
            " must appear once"
        );
        result.checked()
    }

    /// Swaps the last two dimensions.
    pub const fn transpose(&self) -> Result<Self, Error> {
        let rank = self.rank();
        ensure!(rank >= 2, Invalid, "cannot transpose ", *self, ": its rank is below 2");
        let mut result = *self;
        result.lengths.swap(rank - 2, rank - 1);
        result.strides.swap(rank - 2, rank - 1);
        result.checked()
    }

    /// Keeps `range` of dimension `axis`.
    pub const fn slice(&self, axis: usize, range: Range<usize>) -> Result<Self, Error> {
        tri!(self.check_axis(axis));
        ensure!(
            range.start <= range.end && range.end <= self.lengths[axis],
            OutOfRange,
            "cannot take ",
            range.start,
            "..",
            range.end,
            " from axis ",
            axis,
            " of ",
            *self
        );
        let mut result = *self;
        result.lengths[axis] = range.end - range.start;
        if range.start < range.end {
            result.offset = self.offset_along(axis, range.start);
        }
        result.checked()
    }

    /// Keeps indices 0, `step`, 2 * `step` and so on of dimension `axis`.
    pub const fn step_by(&self, axis: usize, step: usize) -> Result<Self, Error> {
        tri!(self.check_axis(axis));
        ensure!(step > 0, Invalid, "cannot step by 0 along axis ", axis, " of ", *self);
        let mut result = *self;
        result.lengths[axis] = self.lengths[axis].div_ceil(step);
        if result.lengths[axis] > 1 {
            result.strides[axis] *= step as isize;
        }
        result.checked()
    }

    /// Fixes dimension `axis` at `index` and drops it.
    pub const fn select(&self, axis: usize, index: usize) -> Result<Self, Error> {
        tri!(self.check_axis(axis));
        ensure!(
            index < self.lengths[axis],
            OutOfRange,
            "index ",
            index,
            " is out of range for axis ",
            axis,
            " of ",
            *self
        );
        let mut result = *self;
        result.offset = self.offset_along(axis, index);
        let mut d = axis;
        while d + 1 < self.rank() {
            (result.lengths[d], result.strides[d]) = (self.lengths[d + 1], self.strides[d + 1]);
            d += 1;
        }
        (result.lengths[d], result.strides[d], result.rank) = (0, 0, self.rank - 1);
        result.checked()
    }

    /// Runs dimension `axis` backwards.
    pub const fn reverse(&self, axis: usize) -> Result<Self, Error> {
        tri!(self.check_axis(axis));
        let mut result = *self;
        if self.lengths[axis] > 1 {
            result.offset = self.offset_along(axis, self.lengths[axis] - 1);
            result.strides[axis] = -self.strides[axis];
        }
        result.checked()
    }

    /// Repeats the elements to fill `lengths`, by NumPy's rule: dimensions are matched from the
    /// last, and missing ones and those of length 1 get stride 0.
    pub const fn broadcast(&self, lengths: &[usize]) -> Result<Self, Error> {
        let mut result = tri!(Self::with_lengths(lengths));
        result.offset = self.offset;
        let (mut from, mut to) = (self.rank(), lengths.len());
        while from > 0 && to > 0 {
            if self.lengths[from - 1] == lengths[to - 1] {
                result.strides[to - 1] = self.strides[from - 1];
            } else if self.lengths[from - 1] != 1 {
                break;
            }
            (from, to) = (from - 1, to - 1);
        }
        ensure!(from == 0, Incompatible, "cannot broadcast ", self.lengths(), " to ", lengths);
        result.checked()
    }

    /// The same elements in the same order, last dimension fastest, under other lengths.
    ///
    /// # Errors
    /// If the sizes differ, or no strides give that order: then copy first.
    pub const fn reshape(&self, lengths: &[usize]) -> Result<Self, Error> {
        let mut result = tri!(Self::row_major(lengths));
        if result.size() != self.size() {
            return Err(self.cannot_reshape(lengths, "the sizes differ"));
        }
        result.offset = self.offset;
        // `left` elements, `stride` apart, are taken from this layout and not yet handed out.
        let (mut left, mut stride) = (1, 1_isize);
        let (mut from, mut to) = (self.rank(), lengths.len());
        while to > 0 && !self.is_empty() {
            to -= 1;
            while left % lengths[to] != 0 {
                from -= 1;
                if left == 1 {
                    stride = self.strides[from];
                } else if self.lengths[from] > 1
                    && self.strides[from] as i128 != stride as i128 * left as i128
                {
                    return Err(self.cannot_reshape(lengths, "no strides keep the order"));
                }
                left *= self.lengths[from];
            }
            result.strides[to] = stride;
            left /= lengths[to];
            stride = stride.saturating_mul(lengths[to] as isize);
        }
        result.checked()
    }

    /// Cuts each dimension into tiles. The result has twice the rank: first the dimensions that
    /// choose a tile, then those inside it.
    ///
    /// # Errors
    /// Unless each tile length divides its dimension. To tile a ragged edge, pad first.
    pub const fn tile(&self, tile: &[usize]) -> Result<Self, Error> {
        let rank = self.rank();
        let lengths = tri!(tiled_lengths(self.lengths(), tile));
        let mut result = tri!(Self::with_lengths(lengths.split_at(2 * rank).0));
        result.offset = self.offset;
        let mut d = 0;
        while d < rank {
            result.strides[d] = self.strides[d].saturating_mul(tile[d] as isize);
            result.strides[rank + d] = self.strides[d];
            d += 1;
        }
        result.checked()
    }

    /// The elements whose coordinates are all equal, as one dimension.
    pub const fn diagonal(&self) -> Result<Self, Error> {
        let line = self.diagonal_loop();
        Self::new(&[line.length], &line.strides, self.offset)
    }

    #[inline]
    pub(crate) const fn diagonal_loop(&self) -> Loop<1> {
        let (mut length, mut stride, mut d) = (self.size(), 0_isize, 0);
        // Matrices are the usual case, and a constant bound unrolls.
        while d < 2 || d < self.rank() {
            if d < self.rank() && self.lengths[d] < length {
                length = self.lengths[d];
            }
            stride = stride.wrapping_add(self.strides[d]);
            d += 1;
        }
        Loop { length, strides: [stride], axis: 0 }
    }

    /// The offset of `index` along `axis`. An empty layout has no elements to point at.
    const fn offset_along(&self, axis: usize, index: usize) -> usize {
        let moved = if self.is_empty() { 0 } else { index as isize * self.strides[axis] };
        self.offset.wrapping_add_signed(moved)
    }

    const fn check_axis(&self, axis: usize) -> Result<(), Error> {
        ensure!(axis < self.rank(), OutOfRange, *self, " has no axis ", axis);
        Ok(())
    }

    const fn cannot_reshape(&self, lengths: &[usize], reason: &str) -> Error {
        error!(Incompatible, "cannot reshape ", *self, " to ", lengths, ": ", reason)
    }
}

/// The number of tiles along each dimension, then the tile's lengths.
const fn tiled_lengths(lengths: &[usize], tile: &[usize]) -> Result<[usize; 2 * MAX_RANK], Error> {
    let mut result = [0; 2 * MAX_RANK];
    let (rank, mut d) = (lengths.len(), 0);
    while d < rank && d < tile.len() && tile[d] > 0 && lengths[d].is_multiple_of(tile[d]) {
        (result[d], result[rank + d]) = (lengths[d] / tile[d], tile[d]);
        d += 1;
    }
    ensure!(
        d == rank && d == tile.len(),
        Incompatible,
        "cannot cut ",
        lengths,
        " into whole tiles of ",
        tile
    );
    Ok(result)
}
