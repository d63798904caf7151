//! Copies between any two layouts.
//!
//! Everything here numbers the operands as a plan does: 0 is the destination and 1 the source.

mod ahead;
mod job;
mod mover;
#[cfg(feature = "std")]
mod permutation;
mod rows;
#[cfg(feature = "std")]
mod shuffle;
#[cfg(target_arch = "x86_64")]
mod stream;
#[cfg(all(test, feature = "std"))]
mod tests;
#[cfg(feature = "rayon")]
mod threads;
#[cfg(feature = "std")]
mod tiled;
#[cfg(feature = "std")]
mod transpose;

use job::{Conversion, Job};

use super::{View, ViewLayout, ViewMut};
use crate::element::{Plain, Scalar};
use crate::error::Error;
use crate::layout::strided_detail::check_same_lengths;
use crate::layout::{CopySide, Format, Strided, Swizzle, check_copy, for_each_copy_piece};

/// Copies each element of `src` to the same coordinate of `dst`. Padding in the source reads as
/// zero bits; padding and gaps in the destination stay untouched.
///
/// With the `rayon` feature, a large copy uses the current thread pool.
///
/// ```
/// use tilewright::tensor::{View, ViewMut, copy};
///
/// let pixels = View::row_major(&[1_u8, 2, 3, 4, 5, 6], &[2, 3])?;
/// let mut planes = [9; 9];
/// let padded = pixels.transpose()?.pad(&[(0, 0), (0, 1)])?;
/// copy(&padded, &mut ViewMut::row_major(&mut planes, &[3, 3])?)?;
/// assert_eq!(planes, [1, 4, 0, 2, 5, 0, 3, 6, 0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
///
/// # Errors
/// If the lengths differ, or `dst` may overlap itself. Nothing is written then.
#[inline]
pub fn copy<T: Plain>(
    src: &View<T, impl ViewLayout>,
    dst: &mut ViewMut<T, impl ViewLayout>,
) -> Result<(), Error> {
    copy_padded(src, dst, T::from_repeated_byte(0))
}

/// [`copy`], with `padding` for what the source's padding holds.
#[inline]
pub fn copy_padded<T: Plain>(
    src: &View<T, impl ViewLayout>,
    dst: &mut ViewMut<T, impl ViewLayout>,
    padding: T,
) -> Result<(), Error> {
    convert(src, dst, padding, const { &Conversion::keep::<T>() })
}

/// [`copy`], with each element converted by [`Scalar::cast`].
#[inline]
pub fn copy_cast<S: Scalar, D: Scalar>(
    src: &View<S, impl ViewLayout>,
    dst: &mut ViewMut<D, impl ViewLayout>,
) -> Result<(), Error> {
    convert(src, dst, D::zero(), const { &Conversion::cast::<S, D>() })
}

/// [`copy`] between two layouts over one buffer.
///
/// # Errors
/// As `copy`, and if a layout passes the buffer or the two may share an element.
pub fn copy_within<T: Plain>(
    buffer: &mut [T],
    src: impl Into<Format>,
    dst: impl Into<Format>,
) -> Result<(), Error> {
    let (src, dst, len) = (src.into(), dst.into(), buffer.len());
    let side = |format| CopySide { format, address: 0, len, element_size: 1 };
    check_copy(&side(&src), &side(&dst))?;
    let base = buffer.as_mut_ptr();
    // SAFETY: both formats lie in the buffer, and they share no element.
    unsafe { copy(&View::from_raw(base, src), &mut ViewMut::from_raw(base, dst)) }
}

/// `conversion` is one from `S` to `D`.
#[inline]
fn convert<S: Plain, D: Plain>(
    src: &View<S, impl ViewLayout>,
    dst: &mut ViewMut<D, impl ViewLayout>,
    padding: D,
    conversion: &'static Conversion,
) -> Result<(), Error> {
    check_same_lengths(src.lengths(), dst.lengths())?;
    let mut job = Job::new(dst.base.cast(), src.base.cast(), conversion);
    if let (Some(from), Some(to)) = (src.layout.as_strided(), dst.layout.as_strided()) {
        to.check_no_overlap()?;
        // SAFETY: the views borrow what their layouts reach, and the checks have passed.
        unsafe { job.run(to, from) };
        return Ok(());
    }
    let (from, to) = (src.layout.to_format(), dst.layout.to_format());
    to.stored().check_no_overlap()?;
    let fill =
        Job::new(dst.base.cast(), (&raw const padding).cast(), const { &Conversion::keep::<D>() });
    for_each_copy_piece(&from, &to, |piece| {
        let (job, swizzle, source) = match piece.src {
            Some(source) => (job, from.swizzle(), source),
            None => (fill, Swizzle::NONE, Strided::SCALAR.broadcast(piece.dst.lengths())?),
        };
        // SAFETY: a piece lies within both views, and the scalar layout within `padding`.
        unsafe { job.swizzled([to.swizzle(), swizzle]).run(&piece.dst, &source) };
        Ok(())
    })
}
