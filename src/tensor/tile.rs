//! A tensor whose layout is part of its type.

use core::marker::PhantomData;
use core::{fmt, ops};

use const_default::ConstDefault;
use generic_array::GenericArray;
use generic_array::sequence::GenericSequence;
use typenum::Unsigned;

use super::{View, ViewMut};
use crate::compile_time::IndexTuple;
use crate::error::expect;
use crate::layout::strided_detail::run_loop;
use crate::layout::{Format, LoopOrder, LoopPlan, StaticLayout, Strided};

/// Elements stored inline in the static layout `L`, with its padding and its swizzle. Indexing
/// compiles to hand-written arithmetic. As in `L`, a flat index runs fastest in the **first** mode.
///
/// ```
/// use tilewright::tensor::Tile;
/// use tilewright::{Number, layout, static_layout};
///
/// static_layout!(Padded = layout!((4, 8) : (9, 1)));
/// let mut tile = Tile::<f32, Padded>::default();
/// tile.view_mut().fill_linear(&[10.0, 1.0], 0.0)?;
/// tile[(Number::<2>, 5)] += 0.5;
/// assert_eq!((tile[[2, 5]], tile.as_slice()[23]), (25.5, 25.5));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[repr(transparent)]
pub struct Tile<T, L: StaticLayout> {
    storage: GenericArray<T, L::Cosize>,
}

/// What is known of `L` alone.
struct Facts<L>(PhantomData<L>);

impl<L: StaticLayout> Facts<L> {
    /// Where offset 0 lies in the storage. Naming it proves that every offset lies there.
    const ORIGIN: i64 = {
        let (lowest, highest) = L::SWIZZLED.bounds();
        let origin = if lowest < 0 { -lowest } else { 0 };
        assert!(origin + highest < L::Cosize::I64, "`Cosize` is too small for the layout");
        origin
    };

    const FIRST: usize = (Self::ORIGIN + L::SWIZZLED.start()) as usize;

    /// The layout of the storage, if it is one that a view can have.
    const STRIDED: Option<Strided> = match Strided::from_layout(L::SWIZZLED.layout(), Self::FIRST) {
        Ok(strided) if L::SWIZZLED.swizzle().is_none() => Some(strided),
        _ => None,
    };

    const VIEW: Strided = {
        assert!(L::SWIZZLED.swizzle().is_none(), "a swizzled tile has only a `swizzled_view`");
        *Self::FORMAT.stored()
    };

    const FORMAT: Format = {
        let (layout, swizzle) = (L::SWIZZLED.layout(), L::SWIZZLED.swizzle());
        assert!(swizzle.is_none() || Self::ORIGIN == 0, "a view cannot swizzle negative offsets");
        expect(Strided::from_layout(layout, Self::FIRST)).swizzled(swizzle)
    };

    #[inline(always)]
    fn position(index: usize) -> usize {
        (Self::ORIGIN + L::SWIZZLED.offset(index as i64)) as usize
    }

    #[inline(always)]
    #[track_caller]
    fn position_at<const RANK: usize>(coordinate: impl IndexTuple<RANK>) -> usize {
        const { assert!(RANK == L::SWIZZLED.layout().rank(), "a coordinate has one index a mode") };
        let coordinate = coordinate.to_indices().map(|index| index as i64);
        (Self::ORIGIN + L::SWIZZLED.offset_at(&coordinate.data)) as usize
    }
}

/// Calls `f` with the position of each flat index in `A` and in `B`.
#[inline(always)]
fn for_each_position<A: StaticLayout, B: StaticLayout>(mut f: impl FnMut([usize; 2])) {
    let plan = const {
        &match (Facts::<A>::STRIDED, Facts::<B>::STRIDED) {
            // Nested modes of equal leaves may still group them differently.
            (Some(a), Some(b))
                if A::SWIZZLED.layout().shape().nests_like(B::SWIZZLED.layout().shape()) =>
            {
                match LoopPlan::new([&a, &b], LoopOrder::Memory) {
                    Ok(plan) => Some(plan),
                    Err(_) => None,
                }
            }
            _ => None,
        }
    };
    match plan {
        Some(plan) => plan.for_each_run(|first| run_loop(first, plan.inner(), &mut f)),
        None => {
            (0..A::Size::USIZE).for_each(|i| f([Facts::<A>::position(i), Facts::<B>::position(i)]))
        }
    }
}

impl<T, L: StaticLayout> Tile<T, L> {
    /// The tile whose storage, padding included, holds copies of `value`.
    pub fn splat(value: T) -> Self
    where
        T: Clone,
    {
        Self { storage: GenericArray::generate(|_| value.clone()) }
    }

    /// The number of flat indices.
    pub const fn size(&self) -> usize {
        L::Size::USIZE
    }

    /// The storage, padding included.
    pub const fn as_slice(&self) -> &[T] {
        self.storage.as_slice()
    }

    /// The mutable form of [`as_slice`](Self::as_slice).
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.storage
    }

    /// The element at a flat index.
    ///
    /// # Panics
    /// If the index is out of range.
    #[inline(always)]
    pub fn element(&self, index: usize) -> &T {
        // SAFETY: every offset of the layout lies in the storage.
        unsafe { self.storage.get_unchecked(Facts::<L>::position(index)) }
    }

    /// The mutable form of [`element`](Self::element).
    #[inline(always)]
    pub fn element_mut(&mut self, index: usize) -> &mut T {
        // SAFETY: every offset of the layout lies in the storage.
        unsafe { self.storage.get_unchecked_mut(Facts::<L>::position(index)) }
    }

    /// Calls `f` on each element, in whatever order is quickest.
    #[inline]
    pub fn for_each(&mut self, mut f: impl FnMut(&mut T)) {
        // SAFETY: every offset of the layout lies in the storage.
        for_each_position::<L, L>(|[at, _]| f(unsafe { self.storage.get_unchecked_mut(at) }));
    }

    /// Calls `f` on the two elements at each flat index, in whatever order is quickest.
    #[inline]
    pub fn zip<U, M: StaticLayout<Size = L::Size>>(
        &mut self,
        other: &Tile<U, M>,
        mut f: impl FnMut(&mut T, &U),
    ) {
        for_each_position::<L, M>(|[mine, theirs]| {
            // SAFETY: every offset of each layout lies in its storage.
            unsafe { f(self.storage.get_unchecked_mut(mine), other.storage.get_unchecked(theirs)) }
        });
    }

    /// The tile as a view, with the dimensions that [`Strided::from_layout`] gives. For a swizzled
    /// layout this fails `cargo build`.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        // SAFETY: every offset of the layout lies in the storage.
        unsafe { View::from_raw(self.storage.as_ptr(), Facts::<L>::VIEW) }
    }

    /// The mutable form of [`view`](Self::view).
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        // SAFETY: every offset of the layout lies in the storage.
        unsafe { ViewMut::from_raw(self.storage.as_mut_ptr(), Facts::<L>::VIEW) }
    }

    /// [`view`](Self::view) for any layout, to [`copy`](super::copy) from.
    pub fn swizzled_view(&self) -> View<'_, T, Format> {
        // SAFETY: every offset of the layout lies in the storage.
        unsafe { View::from_raw(self.storage.as_ptr(), Facts::<L>::FORMAT) }
    }

    /// The mutable form of [`swizzled_view`](Self::swizzled_view).
    pub fn swizzled_view_mut(&mut self) -> ViewMut<'_, T, Format> {
        // SAFETY: every offset of the layout lies in the storage.
        unsafe { ViewMut::from_raw(self.storage.as_mut_ptr(), Facts::<L>::FORMAT) }
    }
}

/// A coordinate has one index for each mode, and panics out of range.
macro_rules! coordinates {
    ($([$($generic:tt)*] $Coordinate:ty, $rank:expr;)*) => {$(
        impl<T, L: StaticLayout, $($generic)*> ops::Index<$Coordinate> for Tile<T, L>
        where
            $Coordinate: IndexTuple<{ $rank }>,
        {
            type Output = T;

            #[inline(always)]
            fn index(&self, coordinate: $Coordinate) -> &T {
                // SAFETY: every offset of the layout lies in the storage.
                unsafe { self.storage.get_unchecked(Facts::<L>::position_at(coordinate)) }
            }
        }

        impl<T, L: StaticLayout, $($generic)*> ops::IndexMut<$Coordinate> for Tile<T, L>
        where
            $Coordinate: IndexTuple<{ $rank }>,
        {
            #[inline(always)]
            fn index_mut(&mut self, coordinate: $Coordinate) -> &mut T {
                // SAFETY: every offset of the layout lies in the storage.
                unsafe { self.storage.get_unchecked_mut(Facts::<L>::position_at(coordinate)) }
            }
        }
    )*};
}
coordinates! {
    [const RANK: usize] [usize; RANK], RANK;
    [const RANK: usize] crate::static_array::StaticallyIndexedArray<usize, RANK>, RANK;
    [A, B] (A, B), 2;
    [A, B, C] (A, B, C), 3;
    [A, B, C, D] (A, B, C, D), 4;
}

impl<T: Default, L: StaticLayout> Default for Tile<T, L> {
    fn default() -> Self {
        Self { storage: GenericArray::default() }
    }
}

impl<T, L: StaticLayout> ConstDefault for Tile<T, L>
where
    GenericArray<T, L::Cosize>: ConstDefault,
{
    const DEFAULT: Self = Self { storage: ConstDefault::DEFAULT };
}

impl<T: Clone, L: StaticLayout> Clone for Tile<T, L> {
    fn clone(&self) -> Self {
        Self { storage: self.storage.clone() }
    }
}

impl<T: Copy, L: StaticLayout> Copy for Tile<T, L> where GenericArray<T, L::Cosize>: Copy {}

/// Padding takes no part.
impl<T: PartialEq, L: StaticLayout> PartialEq for Tile<T, L> {
    fn eq(&self, other: &Self) -> bool {
        (0..self.size()).all(|i| self.element(i) == other.element(i))
    }
}

impl<T: fmt::Debug, L: StaticLayout> fmt::Debug for Tile<T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries((0..self.size()).map(|i| self.element(i))).finish()
    }
}
