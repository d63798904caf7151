//! Static indices into Rust's tuples, whose elements may differ in type.

use crate::static_array::StaticallyIndexedArray;

/// A tuple of up to 12 elements.
///
/// ```
/// use tilewright::{IndexTuple, Number, Tuple};
///
/// let mut shape = (Number::<64>, 100_usize);
/// *shape.at_mut::<1>() += 1;
/// assert_eq!(shape.to_indices(), [64, 101]);
/// ```
pub trait Tuple {
    /// The number of elements.
    const SIZE: usize;

    /// The number of elements.
    fn size(&self) -> usize {
        Self::SIZE
    }

    /// Element `I`. An index out of range fails `cargo check`.
    fn at<const I: usize>(&self) -> &Self::Element
    where
        Self: TupleElement<I>,
    {
        self.tuple_element()
    }

    /// The mutable form of [`at`](Self::at).
    fn at_mut<const I: usize>(&mut self) -> &mut Self::Element
    where
        Self: TupleElement<I>,
    {
        self.tuple_element_mut()
    }
}

/// A tuple that has an element `I`.
#[diagnostic::on_unimplemented(message = "static index {I} is out of range for the tuple `{Self}`")]
pub trait TupleElement<const I: usize> {
    /// Its type.
    type Element;

    #[doc(hidden)]
    fn tuple_element(&self) -> &Self::Element;
    #[doc(hidden)]
    fn tuple_element_mut(&mut self) -> &mut Self::Element;
}

/// `N` lengths or indices: an array, or a tuple in which each is a `usize` or a
/// [`Number`](super::Number).
pub trait IndexTuple<const N: usize> {
    /// Their values.
    fn to_indices(self) -> StaticallyIndexedArray<usize, N>;
}

impl<const N: usize> IndexTuple<N> for [usize; N] {
    #[inline]
    fn to_indices(self) -> StaticallyIndexedArray<usize, N> {
        self.into()
    }
}

impl<const N: usize> IndexTuple<N> for StaticallyIndexedArray<usize, N> {
    #[inline]
    fn to_indices(self) -> Self {
        self
    }
}

/// One entry of an [`IndexTuple`]. Unlike `Into<usize>`, it lets a literal be a `usize`.
pub trait Entry: Into<usize> {}

impl Entry for usize {}

impl<const I: usize> Entry for super::Number<I> {}

macro_rules! tuples {
    (@element [$($All:ident)*] $T:ident $i:tt) => {
        #[diagnostic::do_not_recommend]
        impl<$($All),*> TupleElement<$i> for ($($All,)*) {
            type Element = $T;

            fn tuple_element(&self) -> &$T {
                &self.$i
            }

            fn tuple_element_mut(&mut self) -> &mut $T {
                &mut self.$i
            }
        }
    };
    (@tuple $all:tt $size:tt; $($T:ident $i:tt)*) => {
        impl<$($T),*> Tuple for ($($T,)*) {
            const SIZE: usize = $size;
        }

        impl<$($T: Entry),*> IndexTuple<$size> for ($($T,)*) {
            #[inline]
            fn to_indices(self) -> StaticallyIndexedArray<usize, $size> {
                [$(self.$i.into()),*].into()
            }
        }

        $(tuples!(@element $all $T $i);)*
    };
    ([$($T:ident $i:tt)*]) => {};
    ([$($T:ident $i:tt)*] $Next:ident $size:tt $($rest:tt)*) => {
        tuples!(@tuple [$($T)*] $size; $($T $i)*);
        tuples!([$($T $i)* $Next $size] $($rest)*);
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 End 12);
