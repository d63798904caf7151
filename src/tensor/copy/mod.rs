//! Copies between any two layouts.

use super::{View, ViewLayout, ViewMut};
use crate::element::{Plain, Scalar};
use crate::error::Error;
use crate::layout::strided_detail::{check_same_lengths, for_each_offset};
use crate::layout::{LoopOrder, for_each_copy_piece};

/// Copies each element of `src` to the same coordinate of `dst`. Padding reads as zero bits.
///
/// # Errors
/// If the lengths differ, or `dst` may overlap itself. Nothing is written then.
pub fn copy<T: Plain>(
    src: &View<T, impl ViewLayout>,
    dst: &mut ViewMut<T, impl ViewLayout>,
) -> Result<(), Error> {
    copy_with(src, dst, T::from_repeated_byte(0), |x| x)
}

/// [`copy`], with each element converted by [`Scalar::cast`].
pub fn copy_cast<S: Scalar, D: Scalar>(
    src: &View<S, impl ViewLayout>,
    dst: &mut ViewMut<D, impl ViewLayout>,
) -> Result<(), Error> {
    copy_with(src, dst, D::zero(), S::cast)
}

fn copy_with<S: Plain, D: Plain>(
    src: &View<S, impl ViewLayout>,
    dst: &mut ViewMut<D, impl ViewLayout>,
    padding: D,
    convert: impl Fn(S) -> D,
) -> Result<(), Error> {
    check_same_lengths(src.lengths(), dst.lengths())?;
    let (from, to) = (src.layout.to_format(), dst.layout.to_format());
    to.stored().check_no_overlap()?;
    for_each_copy_piece(&from, &to, |piece| {
        let operands = [&piece.dst, piece.src.as_ref().unwrap_or(&piece.dst)];
        for_each_offset(operands, LoopOrder::Memory, |[i, j]| {
            let (i, j) = (to.swizzle().apply(i as i64), from.swizzle().apply(j as i64));
            // SAFETY: a piece lies within both views.
            unsafe {
                let value = piece.src.map(|_| convert(*src.base.add(j as usize)));
                dst.base.add(i as usize).write(value.unwrap_or(padding));
            }
        });
        Ok(())
    })
}
