//! Conversions to and from ndarray's views. Nothing is copied.

use ndarray::{ArrayView, ArrayViewMut, Axis, Dimension, LayoutRef, ShapeBuilder};

use super::{View, ViewMut};
use crate::ensure;
use crate::error::Error;
use crate::layout::Strided;

/// The layout of an array, counted from its lowest address.
fn layout_of(lengths: &[usize], strides: &[isize]) -> Result<Strided, Error> {
    let backwards = lengths.iter().zip(strides).filter(|(_, stride)| **stride < 0);
    let offset = backwards.map(|(length, stride)| length.saturating_sub(1) * stride.unsigned_abs());
    Strided::new(lengths, strides, if lengths.contains(&0) { 0 } else { offset.sum() })
}

/// The lengths, and the magnitudes of the strides: ndarray starts from the lowest address.
fn forward_shape<D: Dimension>(layout: &Strided) -> Result<(D, D), Error> {
    let rank = D::NDIM.unwrap_or(layout.rank());
    ensure!(rank == layout.rank(), Incompatible, *layout, " does not have rank ", rank);
    let (mut lengths, mut strides) = (D::zeros(rank), D::zeros(rank));
    for d in 0..rank {
        lengths[d] = layout.lengths()[d];
        strides[d] = if lengths[d] > 1 { layout.strides()[d].unsigned_abs() } else { 0 };
    }
    Ok((lengths, strides))
}

fn restore_directions<T, D: Dimension>(array: &mut LayoutRef<T, D>, layout: &Strided) {
    for d in (0..layout.rank()).filter(|d| layout.strides()[*d] < 0) {
        array.invert_axis(Axis(d));
    }
}

const EMPTY: &str = "an empty shape fits any buffer";

impl<'a, T, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a, T> {
    type Error = Error;

    /// Fails past [`Strided::MAX_RANK`].
    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, Error> {
        let layout = layout_of(array.shape(), array.strides())?;
        // SAFETY: the layout reaches the elements that the array borrowed.
        Ok(unsafe { Self::from_raw(array.as_ptr().sub(layout.offset()), layout) })
    }
}

impl<'a, T, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for ViewMut<'a, T> {
    type Error = Error;

    /// Fails past [`Strided::MAX_RANK`].
    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self, Error> {
        let layout = layout_of(array.shape(), array.strides())?;
        // SAFETY: the layout reaches the elements that the array borrowed.
        Ok(unsafe { Self::from_raw(array.as_mut_ptr().sub(layout.offset()), layout) })
    }
}

impl<'a, T, D: Dimension> TryFrom<View<'a, T>> for ArrayView<'a, T, D> {
    type Error = Error;

    /// Fails if `D` has another rank.
    fn try_from(view: View<'a, T>) -> Result<Self, Error> {
        let (lengths, strides) = forward_shape::<D>(&view.layout)?;
        if view.layout.is_empty() {
            return Ok(Self::from_shape(lengths, &[]).expect(EMPTY));
        }
        let lowest = view.base.wrapping_add(view.layout.span().start);
        // SAFETY: the array reaches the elements that the view borrowed.
        let mut array = unsafe { Self::from_shape_ptr(lengths.strides(strides), lowest) };
        restore_directions(array.as_layout_ref_mut(), &view.layout);
        Ok(array)
    }
}

impl<'a, T, D: Dimension> TryFrom<ViewMut<'a, T>> for ArrayViewMut<'a, T, D> {
    type Error = Error;

    /// Fails if `D` has another rank, or the view may overlap itself.
    fn try_from(view: ViewMut<'a, T>) -> Result<Self, Error> {
        view.layout.check_no_overlap()?;
        let (lengths, strides) = forward_shape::<D>(&view.layout)?;
        if view.layout.is_empty() {
            return Ok(Self::from_shape(lengths, &mut []).expect(EMPTY));
        }
        let lowest = view.base.wrapping_add(view.layout.span().start);
        // SAFETY: the array reaches the elements that the view borrowed, each in one way.
        let mut array = unsafe { Self::from_shape_ptr(lengths.strides(strides), lowest) };
        restore_directions(array.as_layout_ref_mut(), &view.layout);
        Ok(array)
    }
}
