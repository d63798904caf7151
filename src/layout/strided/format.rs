//! A strided layout with padding and a swizzle: the form of view that every copy takes.

use core::fmt;
use core::ops::Range;

use super::Strided;
use super::strided_layout::{MAX_RANK, check_rank, past_buffer};
use crate::error::{Error, Message, Piece, expect};
use crate::layout::Swizzle;
use crate::{ensure, tri};

/// A [`Strided`] layout of stored elements, seen with padding around it, with its dimensions then
/// split and permuted, and with a swizzle on its offsets.
///
/// A copy reads padding as a chosen value and skips it when it writes.
///
/// ```
/// use tilewright::layout::Strided;
///
/// // A ragged 5x6 matrix as whole 4x4 tiles.
/// let tiles = Strided::row_major(&[5, 6])?.pad_to_tiles(&[4, 4])?;
/// assert_eq!(tiles.lengths(), [2, 2, 4, 4]);
/// assert_eq!(tiles.offset_of(&[1, 1, 0, 1]), Some(29));
/// assert_eq!(tiles.offset_of(&[1, 1, 0, 2]), None);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Format {
    stored: Strided,
    /// For each stored axis, the padding before it.
    before: [usize; MAX_RANK],
    /// Its own lengths. Each stride is a step along the padded axis that `axes` names.
    steps: Strided,
    axes: [u8; MAX_RANK],
    swizzle: Swizzle,
    /// Whether it says no more than `stored` does.
    plain: bool,
}

impl Strided {
    /// Adds `(before, after)` indices of padding to each dimension.
    pub const fn pad(&self, padding: &[(usize, usize)]) -> Result<Format, Error> {
        ensure!(
            padding.len() == self.rank(),
            Incompatible,
            "cannot pad ",
            *self,
            " with ",
            padding.len(),
            " pairs: it needs one for each dimension"
        );
        let mut format = Format::new(self);
        let mut d = 0;
        while d < padding.len() {
            let (before, after) = padding[d];
            format.before[d] = before;
            format.steps.lengths[d] = self.lengths[d].saturating_add(before).saturating_add(after);
            format.plain &= before == 0 && after == 0;
            d += 1;
        }
        format.steps = tri!(format.steps.checked());
        Ok(format)
    }

    /// Pads the end of each dimension to a multiple of the tile, then cuts it as
    /// [`tile`](Self::tile) does.
    pub const fn pad_to_tiles(&self, tile: &[usize]) -> Result<Format, Error> {
        let mut padding = [(0, 0); MAX_RANK];
        let mut d = 0;
        while d < self.rank() && d < tile.len() && tile[d] > 0 {
            padding[d].1 = (tile[d] - self.lengths[d] % tile[d]) % tile[d];
            d += 1;
        }
        tri!(self.pad(padding.split_at(self.rank()).0)).tile(tile)
    }

    /// This layout, with `swizzle` applied to each offset.
    pub const fn swizzled(&self, swizzle: Swizzle) -> Format {
        Format::new(self).swizzled(swizzle)
    }
}

impl Format {
    /// `stored` as it is.
    pub const fn new(stored: &Strided) -> Self {
        let (mut steps, mut axes, mut d) = (*stored, [0; MAX_RANK], 0);
        steps.offset = 0;
        while d < stored.rank() {
            (steps.strides[d], axes[d]) = (1, d as u8);
            d += 1;
        }
        let steps = expect(steps.checked());
        Self {
            stored: *stored,
            before: [0; MAX_RANK],
            steps,
            axes,
            swizzle: Swizzle::NONE,
            plain: true,
        }
    }

    /// Replaces the swizzle, which acts on offsets from the start of the buffer.
    pub const fn swizzled(&self, swizzle: Swizzle) -> Self {
        Self { swizzle, plain: self.plain && swizzle.is_none(), ..*self }
    }

    /// The format whose dimension `i` is this one's dimension `axes[i]`.
    pub const fn permute(&self, axes: &[usize]) -> Result<Self, Error> {
        let mut result = Self { steps: tri!(self.steps.permute(axes)), plain: false, ..*self };
        let mut d = 0;
        while d < axes.len() {
            result.axes[d] = self.axes[axes[d]];
            d += 1;
        }
        Ok(result)
    }

    /// Splits dimension `axis` in two, of which the second has length `inner`.
    pub const fn split(&self, axis: usize, inner: usize) -> Result<Self, Error> {
        let rank = self.rank();
        ensure!(
            axis < rank && inner > 0 && self.lengths()[axis].is_multiple_of(inner),
            Incompatible,
            "cannot split axis ",
            axis,
            " of ",
            self.lengths(),
            " into parts of ",
            inner
        );
        tri!(check_rank(rank + 1));
        let mut result = Self { plain: false, ..*self };
        let (steps, mut d) = (&mut result.steps, rank);
        while d > axis {
            (steps.lengths[d], steps.strides[d]) = (steps.lengths[d - 1], steps.strides[d - 1]);
            result.axes[d] = self.axes[d - 1];
            d -= 1;
        }
        (steps.lengths[axis], steps.lengths[axis + 1]) = (steps.lengths[axis] / inner, inner);
        steps.strides[axis] = steps.strides[axis].saturating_mul(inner as isize);
        steps.rank += 1;
        result.steps = tri!(result.steps.checked());
        Ok(result)
    }

    /// Cuts each dimension into tiles, as [`Strided::tile`] does.
    pub const fn tile(&self, tile: &[usize]) -> Result<Self, Error> {
        let mut result = Self { steps: tri!(self.steps.tile(tile)), plain: false, ..*self };
        let mut d = 0;
        while d < self.rank() {
            result.axes[self.rank() + d] = self.axes[d];
            d += 1;
        }
        Ok(result)
    }

    /// The number of dimensions.
    pub const fn rank(&self) -> usize {
        self.steps.rank()
    }

    /// The length of each dimension, padding included.
    pub const fn lengths(&self) -> &[usize] {
        self.steps.lengths()
    }

    /// The number of coordinates, padding included.
    pub const fn size(&self) -> usize {
        self.steps.size()
    }

    /// The elements that exist, before the swizzle.
    pub const fn stored(&self) -> &Strided {
        &self.stored
    }

    /// The swizzle.
    pub const fn swizzle(&self) -> Swizzle {
        self.swizzle
    }

    /// The stored layout, if this format adds nothing to it.
    #[inline]
    pub const fn as_strided(&self) -> Option<&Strided> {
        if self.plain { Some(&self.stored) } else { None }
    }

    /// The stored axis along which dimension `d` moves, and by how many indices.
    pub const fn step(&self, d: usize) -> (usize, usize) {
        (self.axes[d] as usize, self.steps.strides()[d] as usize)
    }

    /// The indices along a stored axis, padding counted, that hold elements.
    pub const fn bounds(&self, axis: usize) -> Range<usize> {
        self.before[axis]..self.before[axis] + self.stored.lengths()[axis]
    }

    /// A range that holds every offset reached. With a swizzle it is rounded out to the blocks
    /// within which that moves elements.
    pub const fn span(&self) -> Range<usize> {
        let Range { start, end } = self.stored.span();
        let swizzle = self.swizzle;
        let block = swizzle.period() >> if swizzle.shift() > 0 { swizzle.shift() } else { 0 };
        let last =
            if block as u64 > isize::MAX as u64 { isize::MAX as usize } else { block as usize - 1 };
        start & !last..(end + last) & !last
    }

    /// Refuses a format whose [`span`](Self::span) passes a buffer of `len` elements.
    pub const fn check_buffer(&self, len: usize) -> Result<(), Error> {
        let end = self.span().end;
        if end <= len { Ok(()) } else { Err(past_buffer(&self.stored, end, len)) }
    }

    /// Where a coordinate lies, unless it is padding, out of range or of another rank.
    pub const fn offset_of(&self, coordinate: &[usize]) -> Option<usize> {
        if self.steps.offset_of(coordinate).is_none() {
            return None;
        }
        let (mut stored, mut d) = ([0_usize; MAX_RANK], 0);
        while d < self.stored.rank() {
            stored[d] = self.before[d].wrapping_neg();
            d += 1;
        }
        d = 0;
        while d < coordinate.len() {
            let (axis, step) = self.step(d);
            stored[axis] = stored[axis].wrapping_add(coordinate[d] * step);
            d += 1;
        }
        match self.stored.offset_of(stored.split_at(self.stored.rank()).0) {
            Some(offset) => Some(self.swizzle.apply(offset as i64) as usize),
            None => None,
        }
    }
}

impl From<Strided> for Format {
    fn from(stored: Strided) -> Self {
        Self::new(&stored)
    }
}

impl Piece<'_, Format> {
    pub const fn write(self, message: &mut Message) {
        if !self.0.swizzle.is_none() {
            Piece(&self.0.swizzle).write(message);
            message.push_str(" o ");
        }
        Piece(&self.0.stored).write(message);
        if !self.0.plain {
            message.push_str(" as ");
            Piece::<&[usize]>(&self.0.lengths()).write(message);
        }
    }
}

macro_rules! display_as_piece {
    ($($Trait:ident for $Type:ty),*) => {$(
        impl fmt::$Trait for $Type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut message = Message::EMPTY;
                Piece(self).write(&mut message);
                f.pad(message.as_str())
            }
        }
    )*};
}
display_as_piece!(Display for Strided, Debug for Strided, Display for Format, Debug for Format);
