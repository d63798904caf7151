//! A borrowed view of chosen elements of an array.

use core::marker::PhantomData;
use core::{fmt, ops};

use crate::compile_time::detail::Through;
use crate::compile_time::{
    Container, InRange, Number, Permutation, PickList, Picks, PicksInRange, SameSize,
};
use crate::static_array::{StaticallyIndexedArray, const_from_fn};

/// A view whose element `i` is `array[picks[i]]`. `R` is a shared or a mutable reference to the
/// array, and `L` lists the `LEN` picks.
///
/// Writes go one element at a time from index 0, so where picks repeat the last write wins and
/// sums accumulate. Its CUDA twin is `tw::ContainerElementPicker`.
///
/// ```
/// use tilewright::{StaticallyIndexedArray, picks};
///
/// const MNK: StaticallyIndexedArray<u32, 3> = StaticallyIndexedArray::new([128, 256, 64]);
/// const NK: StaticallyIndexedArray<u32, 2> = MNK.pick(picks![1, 2]).gather();
/// assert_eq!(NK, [256, 64]);
///
/// let mut a = StaticallyIndexedArray::new([1, 2, 3]);
/// a.pick_mut(picks![1, 1, 0]).assign([7, 8, 9]);
/// assert_eq!(a, [9, 8, 3]);
/// ```
pub struct ContainerElementPicker<R, L, const LEN: usize> {
    array: R,
    picks: PhantomData<Picks<L, LEN>>,
}

/// The read-only picker.
pub type ConstantContainerElementPicker<'a, T, const N: usize, L, const LEN: usize> =
    ContainerElementPicker<&'a StaticallyIndexedArray<T, N>, L, LEN>;

type Mutable<'a, T, const N: usize, L, const LEN: usize> =
    ContainerElementPicker<&'a mut StaticallyIndexedArray<T, N>, L, LEN>;

impl<T, const N: usize> StaticallyIndexedArray<T, N> {
    /// Views the picked elements. A pick out of range fails `cargo check`.
    pub const fn pick<L: PicksInRange<N>, const LEN: usize>(
        &self,
        picks: Picks<L, LEN>,
    ) -> ContainerElementPicker<&Self, L, LEN> {
        self.pick_large(picks)
    }

    /// The mutable form of [`pick`](Self::pick).
    pub const fn pick_mut<L: PicksInRange<N>, const LEN: usize>(
        &mut self,
        picks: Picks<L, LEN>,
    ) -> ContainerElementPicker<&mut Self, L, LEN> {
        self.pick_large_mut(picks)
    }

    /// [`pick`](Self::pick) for lengths past 1024. A pick out of range passes `cargo check` and
    /// fails `cargo build`.
    pub const fn pick_large<L: PickList, const LEN: usize>(
        &self,
        _: Picks<L, LEN>,
    ) -> ContainerElementPicker<&Self, L, LEN> {
        const { Picks::<L, LEN>::assert_below(N) };
        ContainerElementPicker::over(self)
    }

    /// The mutable form of [`pick_large`](Self::pick_large).
    pub const fn pick_large_mut<L: PickList, const LEN: usize>(
        &mut self,
        _: Picks<L, LEN>,
    ) -> ContainerElementPicker<&mut Self, L, LEN> {
        const { Picks::<L, LEN>::assert_below(N) };
        ContainerElementPicker::over(self)
    }
}

impl<T: Copy, const N: usize> StaticallyIndexedArray<T, N> {
    /// Reorders so that `out[i] = self[map[i]]`. Anything but a permutation fails `cargo check`.
    pub const fn reorder_new_to_old<L: Permutation<N>, const LEN: usize>(
        self,
        map: Picks<L, LEN>,
    ) -> StaticallyIndexedArray<T, LEN>
    where
        Number<LEN>: SameSize<N>,
    {
        self.pick(map).gather()
    }

    /// Reorders so that `out[map[i]] = self[i]`. Anything but a permutation fails `cargo check`.
    pub const fn reorder_old_to_new<L: Permutation<N>, const LEN: usize>(
        self,
        map: Picks<L, LEN>,
    ) -> Self
    where
        Number<LEN>: SameSize<N>,
    {
        let mut result = self;
        result.pick_mut(map).scatter(const_from_fn!(LEN, |i| self.data[i]));
        result
    }
}

impl<R, L: PickList, const LEN: usize> ContainerElementPicker<R, L, LEN> {
    /// For each element of the view, its index in the array.
    pub const INDICES: [usize; LEN] = Picks::<L, LEN>::INDICES;

    const fn over(array: R) -> Self {
        Self { array, picks: PhantomData }
    }

    /// The number of picks.
    pub const fn size(&self) -> usize {
        LEN
    }
}

/// Reading, for both kinds of reference: a `const fn` cannot go through a trait. `$lent` is how
/// long what is read stays borrowed.
macro_rules! readers {
    ($Picker:ident, $lent:lifetime) => {
        #[allow(clippy::needless_lifetimes)]
        impl<'a, T, const N: usize, L: PickList, const LEN: usize> $Picker<'a, T, N, L, LEN> {
            /// Element `I` of the view. An index out of range fails `cargo check`.
            pub const fn at<const I: usize>(&self) -> &$lent T
            where
                Number<I>: InRange<LEN>,
            {
                &self.array.data[Self::INDICES[I]]
            }

            /// Views elements of this view.
            pub const fn pick<Outer: PicksInRange<LEN>, const M: usize>(
                &self,
                _: Picks<Outer, M>,
            ) -> ConstantContainerElementPicker<$lent, T, N, Through<Outer, L>, M> {
                ContainerElementPicker::over(self.array)
            }

            /// Copies the picked elements into an array.
            #[inline]
            pub const fn gather(&self) -> StaticallyIndexedArray<T, LEN>
            where
                T: Copy,
            {
                const_from_fn!(LEN, |i| self.array.data[Self::INDICES[i]])
            }

            /// The picked elements in order.
            pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> + DoubleEndedIterator {
                (0..LEN).map(|i| self.element(i))
            }
        }

        impl<T, const N: usize, L: PickList, const LEN: usize> Container
            for $Picker<'_, T, N, L, LEN>
        {
            type Element = T;
            type Size = Number<LEN>;

            #[inline]
            fn element(&self, index: usize) -> &T {
                &self.array.data[Self::INDICES[index]]
            }
        }
    };
}
readers!(ConstantContainerElementPicker, 'a);
readers!(Mutable, '_);

impl<T, const N: usize, L: PickList, const LEN: usize> Mutable<'_, T, N, L, LEN> {
    /// The mutable form of `at`.
    pub const fn at_mut<const I: usize>(&mut self) -> &mut T
    where
        Number<I>: InRange<LEN>,
    {
        &mut self.array.data[Self::INDICES[I]]
    }

    /// The mutable form of `pick`.
    pub const fn pick_mut<Outer: PicksInRange<LEN>, const M: usize>(
        &mut self,
        _: Picks<Outer, M>,
    ) -> Mutable<'_, T, N, Through<Outer, L>, M> {
        ContainerElementPicker::over(self.array)
    }

    /// Overwrites the picked elements from any container of the same size.
    #[inline]
    pub fn assign(&mut self, values: impl Container<Element = T, Size: SameSize<LEN>>)
    where
        T: Clone,
    {
        self.update(values, T::clone_from);
    }

    /// [`assign`](Self::assign) for a `const fn`: the inverse of `gather`.
    #[inline]
    pub const fn scatter(&mut self, values: StaticallyIndexedArray<T, LEN>)
    where
        T: Copy,
    {
        let mut i = 0;
        while i < LEN {
            self.array.data[Self::INDICES[i]] = values.data[i];
            i += 1;
        }
    }

    #[inline]
    fn update(&mut self, values: impl Container<Element = T>, f: impl Fn(&mut T, &T)) {
        for i in 0..LEN {
            f(&mut self.array.data[Self::INDICES[i]], values.element(i));
        }
    }
}

macro_rules! compound_assignment {
    ($($Assign:ident $assign:ident),*) => {$(
        impl<T, C, const N: usize, L: PickList, const LEN: usize> ops::$Assign<C>
            for Mutable<'_, T, N, L, LEN>
        where
            T: Clone + ops::$Assign,
            C: Container<Element = T, Size: SameSize<LEN>>,
        {
            #[inline]
            fn $assign(&mut self, values: C) {
                self.update(values, |element, value| element.$assign(value.clone()));
            }
        }
    )*};
}
compound_assignment!(AddAssign add_assign, SubAssign sub_assign);

impl<T, const N: usize, L, const LEN: usize> Clone
    for ConstantContainerElementPicker<'_, T, N, L, LEN>
{
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize, L, const LEN: usize> Copy
    for ConstantContainerElementPicker<'_, T, N, L, LEN>
{
}

impl<R, L, const LEN: usize, const I: usize> ops::Index<Number<I>>
    for ContainerElementPicker<R, L, LEN>
where
    Self: Container,
    Number<I>: InRange<LEN>,
{
    type Output = <Self as Container>::Element;

    #[inline]
    fn index(&self, _: Number<I>) -> &Self::Output {
        self.element(I)
    }
}

impl<T, const N: usize, L: PickList, const LEN: usize, const I: usize> ops::IndexMut<Number<I>>
    for Mutable<'_, T, N, L, LEN>
where
    Number<I>: InRange<LEN>,
{
    #[inline]
    fn index_mut(&mut self, _: Number<I>) -> &mut T {
        self.at_mut()
    }
}

impl<R, L, const LEN: usize> fmt::Debug for ContainerElementPicker<R, L, LEN>
where
    Self: Container<Element: fmt::Debug>,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries((0..LEN).map(|i| self.element(i))).finish()
    }
}
