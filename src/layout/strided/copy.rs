//! What the host's copy and the device's share: the checks, and the cut into plain pieces.

use core::ops::Range;

use super::plan::check_same_lengths;
use super::strided_layout::MAX_RANK;
use super::{Format, Strided};
use crate::ensure;
use crate::error::Error;

/// One side of a copy: a format over a buffer.
#[derive(Clone, Copy, Debug)]
pub struct CopySide<'a> {
    /// Where the elements lie in the buffer.
    pub format: &'a Format,
    /// The buffer's address.
    pub address: u64,
    /// The buffer's length in elements.
    pub len: usize,
    /// The bytes in an element.
    pub element_size: usize,
}

/// Refuses different lengths, a side that passes its buffer, and a destination that may overlap
/// itself or the source.
pub fn check_copy(src: &CopySide, dst: &CopySide) -> Result<(), Error> {
    check_same_lengths(src.format.lengths(), dst.format.lengths())?;
    src.format.check_buffer(src.len)?;
    dst.format.check_buffer(dst.len)?;
    dst.format.stored().check_no_overlap()?;
    ensure!(
        are_disjoint(src, dst),
        Overlap,
        "cannot copy from ",
        *src.format,
        " to ",
        *dst.format,
        ": they may share memory"
    );
    Ok(())
}

impl CopySide<'_> {
    fn bytes(&self) -> Range<i128> {
        let at =
            |offset: usize| i128::from(self.address) + offset as i128 * self.element_size as i128;
        at(self.format.span().start)..at(self.format.span().end)
    }

    /// Each dimension's stride in bytes, and its length.
    fn dimensions(&self) -> impl Iterator<Item = (i128, i128)> {
        let stored = self.format.stored();
        (stored.strides().iter().zip(stored.lengths()))
            .map(|(&stride, &length)| (stride.unsigned_abs() as i128, length as i128))
            .filter(|&(stride, length)| stride > 0 && length > 1)
            .map(|(stride, length)| (stride * self.element_size as i128, length))
    }

    /// How many bytes it spans once the dimensions that move by whole pitches are left out.
    fn width(&self, pitch: i128) -> i128 {
        let within = self.dimensions().filter(|(stride, _)| stride % pitch != 0);
        within.map(|(stride, length)| stride * (length - 1)).sum::<i128>()
            + self.element_size as i128
    }
}

/// True if the spans are apart, or if at some pitch the sides keep to different columns.
fn are_disjoint(a: &CopySide, b: &CopySide) -> bool {
    let (first, second) = (a.bytes(), b.bytes());
    if first.start.max(second.start) >= first.end.min(second.end) {
        return true;
    }
    let unswizzled = a.format.swizzle().is_none() && b.format.swizzle().is_none();
    unswizzled
        && a.dimensions().chain(b.dimensions()).any(|(pitch, _)| {
            let distance = (second.start - first.start).rem_euclid(pitch);
            a.width(pitch) <= distance && distance + b.width(pitch) <= pitch
        })
}

/// A box of a copy's coordinates in which neither side meets an edge of its padding. Offsets are
/// those before the swizzles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyPiece {
    /// What is read; `None` where the source is padding.
    pub src: Option<Strided>,
    /// What is written.
    pub dst: Strided,
}

/// Cuts a copy into pieces that write each element of the destination once. None is empty, and
/// without padding there is at most one.
///
/// # Errors
/// If the lengths differ, before any piece; or the first error of `piece`.
pub fn for_each_copy_piece<E: From<Error>>(
    src: &Format,
    dst: &Format,
    mut piece: impl FnMut(&CopyPiece) -> Result<(), E>,
) -> Result<(), E> {
    check_same_lengths(src.lengths(), dst.lengths())?;
    if dst.size() == 0 {
        return Ok(());
    }
    if let (Some(src), Some(dst)) = (src.as_strided(), dst.as_strided()) {
        return piece(&CopyPiece { src: Some(*src), dst: *dst });
    }
    let mut region = Region { starts: [0; MAX_RANK], lengths: [0; MAX_RANK] };
    region.lengths[..dst.rank()].copy_from_slice(dst.lengths());
    region.cut(src, dst, &mut piece)
}

#[derive(Clone, Copy)]
struct Region {
    starts: [usize; MAX_RANK],
    lengths: [usize; MAX_RANK],
}

enum Place {
    Elements,
    Padding,
    /// Both, and a cut of this dimension after this many indices brings them nearer to being apart.
    Across(usize, usize),
}

impl Region {
    fn cut<E: From<Error>>(
        mut self,
        src: &Format,
        dst: &Format,
        piece: &mut dyn FnMut(&CopyPiece) -> Result<(), E>,
    ) -> Result<(), E> {
        loop {
            let reads = match (self.place(dst), self.place(src)) {
                (Place::Padding, _) => return Ok(()),
                (Place::Across(d, count), _) | (_, Place::Across(d, count)) => {
                    let mut first = self;
                    first.lengths[d] = count;
                    first.cut(src, dst, piece)?;
                    self.starts[d] += count;
                    self.lengths[d] -= count;
                    continue;
                }
                (_, place) => matches!(place, Place::Elements),
            };
            let mut found =
                CopyPiece { src: reads.then_some(Strided::SCALAR), dst: Strided::SCALAR };
            if let Some(layout) = &mut found.src {
                self.describe(src, layout)?;
            }
            self.describe(dst, &mut found.dst)?;
            return piece(&found);
        }
    }

    /// The least and the greatest padded index that it reaches along a stored axis.
    fn reach(&self, format: &Format, axis: usize) -> (usize, usize) {
        (0..format.rank()).filter(|&d| format.step(d).0 == axis).fold((0, 0), |(low, high), d| {
            let (start, step) = (self.starts[d], format.step(d).1);
            (low + step * start, high + step * (start + self.lengths[d] - 1))
        })
    }

    fn place(&self, format: &Format) -> Place {
        let mut place = Place::Elements;
        if format.size() == format.stored().size() {
            return place;
        }
        for axis in 0..format.stored().rank() {
            let ((low, high), Range { start, end }) =
                (self.reach(format, axis), format.bounds(axis));
            if low.max(start) >= end.min(high + 1) {
                return Place::Padding;
            }
            if low >= start && high < end || !matches!(place, Place::Elements) {
                continue;
            }
            let moving =
                (0..format.rank()).filter(|&d| format.step(d).0 == axis && self.lengths[d] > 1);
            if let Some(d) = moving.max_by_key(|&d| format.step(d).1) {
                let (edge, step) = (if low < start { start } else { end }, format.step(d).1);
                let first_high = high - step * (self.lengths[d] - 1);
                place = Place::Across(d, edge.saturating_sub(first_high).div_ceil(step).max(1));
            }
        }
        place
    }

    /// Turns a scalar layout into the region's, where that holds no padding.
    fn describe(&self, format: &Format, layout: &mut Strided) -> Result<(), Error> {
        let stored = format.stored();
        let mut offset = stored.offset() as isize;
        for (axis, stride) in stored.strides().iter().enumerate() {
            offset = offset.wrapping_sub(stride.wrapping_mul(format.bounds(axis).start as isize));
        }
        for d in 0..format.rank() {
            let (axis, step) = format.step(d);
            let stride = stored.strides()[axis];
            (layout.lengths[d], layout.strides[d]) =
                (self.lengths[d], stride.saturating_mul(step as isize));
            offset = offset.wrapping_add(stride.wrapping_mul((step * self.starts[d]) as isize));
        }
        (layout.offset, layout.rank) = (offset as usize, format.rank() as u8);
        layout.check()
    }
}
