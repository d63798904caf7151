//! What the static containers have in common.

use generic_array::{ArrayLength, GenericArray};

use super::{Number, ToNumber};

/// A container whose size is part of its type: the right side of an assignment or of multi-index
/// arithmetic.
pub trait Container {
    /// What it holds.
    type Element;
    /// Its size, as a [`Number`].
    type Size;

    /// Element `index`.
    ///
    /// # Panics
    /// If `index` is not below the size.
    fn element(&self, index: usize) -> &Self::Element;
}

impl<C: Container> Container for &C {
    type Element = C::Element;
    type Size = C::Size;

    #[inline]
    fn element(&self, index: usize) -> &C::Element {
        C::element(self, index)
    }
}

impl<T, const N: usize> Container for [T; N] {
    type Element = T;
    type Size = Number<N>;

    #[inline]
    fn element(&self, index: usize) -> &T {
        &self[index]
    }
}

impl<T, N: ArrayLength + ToNumber> Container for GenericArray<T, N> {
    type Element = T;
    type Size = N::Number;

    #[inline]
    fn element(&self, index: usize) -> &T {
        &self[index]
    }
}
