//! Checked views over host memory.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};
use core::{fmt, slice};

use crate::error::{Error, expect};
use crate::layout::{Format, Strided};
use crate::{ensure, error};

/// What a [`View`] can stand on: [`Strided`], or a [`Format`] with padding and a swizzle.
pub trait ViewLayout: Copy + fmt::Display + sealed::Sealed {}

pub(super) mod sealed {
    use super::{Error, Format};

    pub trait Sealed {
        fn lengths(&self) -> &[usize];
        fn offset_of(&self, coordinate: &[usize]) -> Option<usize>;
        fn check_buffer(&self, len: usize) -> Result<(), Error>;
        /// The plain layout, if there is no more to it than that.
        fn as_strided(&self) -> Option<&super::Strided>;
        fn to_format(&self) -> Format;
    }
}

macro_rules! view_layouts {
    ($($Layout:ty => $as_strided:expr),*) => {$(
        impl ViewLayout for $Layout {}

        impl sealed::Sealed for $Layout {
            #[inline]
            fn lengths(&self) -> &[usize] {
                self.lengths()
            }

            #[inline]
            fn offset_of(&self, coordinate: &[usize]) -> Option<usize> {
                self.offset_of(coordinate)
            }

            #[inline]
            fn check_buffer(&self, len: usize) -> Result<(), Error> {
                self.check_buffer(len)
            }

            #[inline]
            fn as_strided(&self) -> Option<&Strided> {
                $as_strided(self)
            }

            fn to_format(&self) -> Format {
                (*self).into()
            }
        }
    )*};
}
view_layouts!(Strided => Some, Format => Format::as_strided);

/// A tensor in borrowed memory. Its last dimension is the fastest.
///
/// ```
/// use tilewright::tensor::View;
///
/// let data = [0, 1, 2, 3, 4, 5];
/// let view = View::row_major(&data, &[2, 3])?.transpose()?.slice(0, 1..3)?;
/// assert_eq!(view[[0, 1]], 4);
/// assert_eq!(view.to_vec(), [1, 4, 2, 5]);
/// # Ok::<(), tilewright::Error>(())
/// ```
pub struct View<'a, T, L = Strided> {
    // Only the offsets that the layout reaches are borrowed: the gaps may belong to another view.
    pub(super) base: *const T,
    pub(super) layout: L,
    borrow: PhantomData<&'a [T]>,
}

/// The mutable form of [`View`].
///
/// Its coordinates may share addresses. Fills then go in row-major order and the last write wins;
/// whatever could write in parallel, such as a copy or a split, is refused.
pub struct ViewMut<'a, T, L = Strided> {
    pub(super) base: *mut T,
    pub(super) layout: L,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: a view is a shared borrow of its elements.
unsafe impl<T: Sync, L: Send> Send for View<'_, T, L> {}
// SAFETY: as above.
unsafe impl<T: Sync, L: Sync> Sync for View<'_, T, L> {}
// SAFETY: a mutable view is an exclusive borrow of its elements.
unsafe impl<T: Send, L: Send> Send for ViewMut<'_, T, L> {}
// SAFETY: as above.
unsafe impl<T: Sync, L: Sync> Sync for ViewMut<'_, T, L> {}

impl<T, L: Copy> Clone for View<'_, T, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, L: Copy> Copy for View<'_, T, L> {}

/// What both kinds of view have.
macro_rules! common {
    ($View:ident, $Data:ty, $Pointer:ty, $as_ptr:ident) => {
        impl<'a, T, L: ViewLayout> $View<'a, T, L> {
            /// Views `data` through `layout`.
            ///
            /// # Errors
            /// If the layout reaches past the data.
            #[inline]
            pub fn new(data: $Data, layout: L) -> Result<Self, Error> {
                layout.check_buffer(data.len())?;
                Ok(Self { base: data.$as_ptr(), layout, borrow: PhantomData })
            }

            /// Views the memory at `base` through `layout`.
            ///
            /// # Safety
            /// The elements that the layout reaches lie in one allocation with `base`, and may be
            /// borrowed as this kind of view borrows them, for `'a`.
            #[inline]
            pub unsafe fn from_raw(base: $Pointer, layout: L) -> Self {
                Self { base, layout, borrow: PhantomData }
            }

            /// Its layout.
            #[inline]
            pub fn layout(&self) -> &L {
                &self.layout
            }

            /// The length of each dimension.
            #[inline]
            pub fn lengths(&self) -> &[usize] {
                self.layout.lengths()
            }

            /// The number of dimensions.
            #[inline]
            pub fn rank(&self) -> usize {
                self.lengths().len()
            }

            /// The number of coordinates.
            #[inline]
            pub fn size(&self) -> usize {
                self.layout
                    .as_strided()
                    .map_or_else(|| self.lengths().iter().product(), Strided::size)
            }

            /// The element at a coordinate, unless that is out of range or padding.
            #[inline]
            pub fn get(&self, coordinate: &[usize]) -> Option<&T> {
                // SAFETY: the view borrows every offset that its layout reaches.
                self.layout.offset_of(coordinate).map(|offset| unsafe { &*self.base.add(offset) })
            }

            /// `layout` must reach no element that this view does not.
            #[inline]
            pub(super) fn narrowed<M>(self, layout: M) -> $View<'a, T, M> {
                $View { base: self.base, layout, borrow: PhantomData }
            }
        }

        impl<'a, T> $View<'a, T> {
            /// Views all of `data` as a packed tensor whose last dimension is fastest.
            ///
            /// # Errors
            /// Unless the data has exactly that many elements.
            #[inline]
            pub fn row_major(data: $Data, lengths: &[usize]) -> Result<Self, Error> {
                let layout = Strided::row_major(lengths)?;
                ensure!(
                    layout.size() == data.len(),
                    Incompatible,
                    "lengths ",
                    lengths,
                    " need ",
                    layout.size(),
                    " elements, but the buffer has ",
                    data.len()
                );
                Self::new(data, layout)
            }
        }

        impl<'a, T> From<$Data> for $View<'a, T> {
            /// # Panics
            /// If the elements have no size and there are more than `isize::MAX` of them.
            fn from(data: $Data) -> Self {
                let layout = expect(Strided::row_major(&[data.len()]));
                Self { base: data.$as_ptr(), layout, borrow: PhantomData }
            }
        }

        impl<T, L: ViewLayout, const RANK: usize> Index<[usize; RANK]> for $View<'_, T, L> {
            type Output = T;

            #[inline]
            #[track_caller]
            fn index(&self, coordinate: [usize; RANK]) -> &T {
                match self.get(&coordinate) {
                    Some(element) => element,
                    None => panic!("{}", no_element(&coordinate, self.lengths())),
                }
            }
        }

        impl<T, L: fmt::Display> fmt::Debug for $View<'_, T, L> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($View), self.layout)
            }
        }
    };
}
common!(View, &'a [T], *const T, as_ptr);
common!(ViewMut, &'a mut [T], *mut T, as_mut_ptr);

impl<'a, T> View<'a, T> {
    /// The elements in memory order, if they [fill their span](Strided::is_dense).
    #[inline]
    pub fn as_dense_slice(&self) -> Option<&'a [T]> {
        // SAFETY: a dense layout reaches its whole span.
        self.layout.is_dense().then(|| unsafe {
            slice::from_raw_parts(self.base.add(self.layout.span().start), self.layout.size())
        })
    }
}

impl<T, L: ViewLayout> ViewMut<'_, T, L> {
    /// A shared view of the same elements.
    #[inline]
    pub fn as_view(&self) -> View<'_, T, L> {
        View { base: self.base, layout: self.layout, borrow: PhantomData }
    }

    /// A shorter borrow, to hand to a method that consumes its view.
    #[inline]
    pub fn reborrow(&mut self) -> ViewMut<'_, T, L> {
        ViewMut { base: self.base, layout: self.layout, borrow: PhantomData }
    }

    /// The mutable form of [`get`](Self::get).
    #[inline]
    pub fn get_mut(&mut self, coordinate: &[usize]) -> Option<&mut T> {
        // SAFETY: the view borrows every offset that its layout reaches, and `self` stays borrowed.
        self.layout.offset_of(coordinate).map(|offset| unsafe { &mut *self.base.add(offset) })
    }
}

impl<T> ViewMut<'_, T> {
    /// The elements in memory order, if they [fill their span](Strided::is_dense).
    #[inline]
    pub fn as_dense_slice(&mut self) -> Option<&mut [T]> {
        // SAFETY: a dense layout reaches its whole span, and `self` stays borrowed.
        self.layout.is_dense().then(|| unsafe {
            slice::from_raw_parts_mut(self.base.add(self.layout.span().start), self.layout.size())
        })
    }

    /// The parts before and from `index` along `axis`, which two threads may write at once.
    ///
    /// # Errors
    /// If the view may overlap itself, or the axis or the index is out of range.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self), Error> {
        self.layout.check_no_overlap()?;
        let before = self.layout.slice(axis, 0..index)?;
        let after = self.layout.slice(axis, index..self.lengths()[axis])?;
        Ok((Self { layout: before, ..self }, Self { layout: after, ..self }))
    }
}

impl<T, L: ViewLayout, const RANK: usize> IndexMut<[usize; RANK]> for ViewMut<'_, T, L> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, coordinate: [usize; RANK]) -> &mut T {
        match self.layout.offset_of(&coordinate) {
            // SAFETY: as in `get_mut`.
            Some(offset) => unsafe { &mut *self.base.add(offset) },
            None => panic!("{}", no_element(&coordinate, self.lengths())),
        }
    }
}

#[cold]
pub(super) fn no_element(coordinate: &[usize], lengths: &[usize]) -> Error {
    error!(OutOfRange, "a view of lengths ", lengths, " has no element at ", coordinate)
}
