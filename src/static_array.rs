//! A fixed-size array with compile-time indices.

use core::mem::MaybeUninit;
use core::{array, fmt, iter, ops, slice};

use const_default::ConstDefault;
use generic_array::{ArrayLength, GenericArray, IntoArrayLength};
use typenum::Const;

use crate::compile_time::detail::{Minus, Plus};
use crate::compile_time::{Container, InRange, Number, SameSize};
use crate::element::{CudaForm, CudaType, DeviceType};

/// `N` values with the size and alignment of `[T; N]`, whose indices the compiler checks.
///
/// Its CUDA twin is `tw::StaticallyIndexedArray<T, N>`, in `tilewright/static_array.cuh`.
///
/// ```
/// use tilewright::{Number, StaticallyIndexedArray};
///
/// let mut tile = StaticallyIndexedArray::new([128, 256, 64]);
/// tile[Number::<2>] /= 2;
/// assert_eq!(*tile.at::<2>(), 32);
/// assert_eq!(tile + [1, 1, 1], [129, 257, 33]);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct StaticallyIndexedArray<T, const N: usize> {
    /// The elements.
    pub data: [T; N],
}

/// A coordinate, or a step between two: CK's `MultiIndex<N>`.
pub type MultiIndex<const N: usize> = StaticallyIndexedArray<i64, N>;

impl<T, const N: usize> StaticallyIndexedArray<T, N> {
    /// The number of elements.
    pub const SIZE: usize = N;

    /// Wraps an array.
    pub const fn new(data: [T; N]) -> Self {
        Self { data }
    }

    /// The array whose element `i` is `element(i)`.
    #[inline]
    pub fn from_fn(element: impl FnMut(usize) -> T) -> Self {
        Self::new(array::from_fn(element))
    }

    /// Views a plain array as this type, for instance to pick from it.
    pub const fn from_ref(data: &[T; N]) -> &Self {
        // SAFETY: `Self` is a transparent wrapper of `[T; N]`.
        unsafe { &*data.as_ptr().cast() }
    }

    /// The mutable form of [`from_ref`](Self::from_ref).
    pub const fn from_mut(data: &mut [T; N]) -> &mut Self {
        // SAFETY: `Self` is a transparent wrapper of `[T; N]`.
        unsafe { &mut *data.as_mut_ptr().cast() }
    }

    /// The number of elements.
    pub const fn size(&self) -> usize {
        N
    }

    /// Always true: the elements can live in registers.
    pub const fn is_static_buffer(&self) -> bool {
        true
    }

    /// Element `I`. An index out of range fails `cargo check`.
    pub const fn at<const I: usize>(&self) -> &T
    where
        Number<I>: InRange<N>,
    {
        &self.data[I]
    }

    /// The mutable form of [`at`](Self::at).
    pub const fn at_mut<const I: usize>(&mut self) -> &mut T
    where
        Number<I>: InRange<N>,
    {
        &mut self.data[I]
    }

    /// Element `I`, for lengths past 1024 and for generic code without bounds. An index out of
    /// range passes `cargo check` and fails `cargo build`.
    pub const fn at_large<const I: usize>(&self) -> &T {
        &self.data[const { checked_index("static index ", I, N) }]
    }

    /// The mutable form of [`at_large`](Self::at_large).
    pub const fn at_large_mut<const I: usize>(&mut self) -> &mut T {
        &mut self.data[const { checked_index("static index ", I, N) }]
    }

    /// The elements as a slice.
    pub const fn as_slice(&self) -> &[T] {
        &self.data
    }

    /// The elements as a mutable slice.
    pub const fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.data
    }

    /// The elements in order.
    pub fn iter(&self) -> slice::Iter<'_, T> {
        self.data.iter()
    }

    /// The mutable form of [`iter`](Self::iter).
    pub fn iter_mut(&mut self) -> slice::IterMut<'_, T> {
        self.data.iter_mut()
    }

    /// Applies `f` to each element.
    #[inline]
    pub fn map<R>(self, f: impl FnMut(T) -> R) -> StaticallyIndexedArray<R, N> {
        StaticallyIndexedArray::new(self.data.map(f))
    }

    /// Pairs each element with the one of the same index in `other`.
    #[inline]
    pub fn zip<R, const M: usize>(
        self,
        other: StaticallyIndexedArray<R, M>,
    ) -> StaticallyIndexedArray<(T, R), N>
    where
        Number<M>: SameSize<N>,
    {
        take(&mut iter::zip(self, other))
    }

    /// Combines the elements from the first to the last.
    #[inline]
    pub fn fold<A>(self, initial: A, f: impl FnMut(A, T) -> A) -> A {
        self.into_iter().fold(initial, f)
    }

    /// Element `i` combines `initial` with the elements after `i`, from the last. With 1 and `*`,
    /// this turns lengths into row-major strides.
    #[inline]
    pub fn reverse_exclusive_scan(self, initial: T, mut f: impl FnMut(T, T) -> T) -> Self
    where
        T: Copy,
    {
        let mut result = Self::splat(initial);
        for i in (1..N).rev() {
            result.data[i - 1] = f(result.data[i], self.data[i]);
        }
        result
    }
}

impl<T: Copy, const N: usize> StaticallyIndexedArray<T, N> {
    /// `N` copies of `value`.
    pub const fn splat(value: T) -> Self {
        Self::new([value; N])
    }

    /// These elements, then those of `other`. The compiler works out the length.
    #[inline]
    pub const fn concat<const M: usize, const SUM: usize>(
        self,
        other: StaticallyIndexedArray<T, M>,
    ) -> StaticallyIndexedArray<T, SUM>
    where
        (): Plus<N, M, Number = Number<SUM>>,
    {
        const_from_fn!(SUM, |i| if i < N { self.data[i] } else { other.data[i - N] })
    }

    /// The elements before `at`, and the rest. The compiler works out the lengths.
    ///
    /// ```
    /// use tilewright::{Number, StaticallyIndexedArray};
    ///
    /// let (head, tail) = StaticallyIndexedArray::new([1, 2, 3]).split(Number::<1>);
    /// assert_eq!(tail.concat(head).data, [2, 3, 1]);
    /// ```
    #[inline]
    pub const fn split<const AT: usize, const REST: usize>(
        self,
        at: Number<AT>,
    ) -> (StaticallyIndexedArray<T, AT>, StaticallyIndexedArray<T, REST>)
    where
        (): Minus<N, AT, Number = Number<REST>>,
    {
        (const_from_fn!(AT, |i| self.data[i]), const_from_fn!(REST, |i| self.data[at.value() + i]))
    }

    /// # Safety
    /// Every element is initialised.
    pub(crate) const unsafe fn assume_init(data: [MaybeUninit<T>; N]) -> Self {
        // SAFETY: `MaybeUninit<T>` has the layout of `T`, and the caller vouches for the contents.
        unsafe { data.as_ptr().cast::<Self>().read() }
    }
}

/// [`StaticallyIndexedArray::from_fn`] for a `const fn`, which cannot call a closure.
macro_rules! const_from_fn {
    ($len:expr, |$i:ident| $element:expr) => {{
        let mut data = [core::mem::MaybeUninit::uninit(); $len];
        let mut $i = 0;
        while $i < $len {
            data[$i] = core::mem::MaybeUninit::new($element);
            $i += 1;
        }
        // SAFETY: the loop wrote every element.
        unsafe { $crate::static_array::StaticallyIndexedArray::assume_init(data) }
    }};
}
pub(crate) use const_from_fn;

/// Returns `index`, or panics with the numbers.
#[track_caller]
pub(crate) const fn checked_index(what: &str, index: usize, len: usize) -> usize {
    if index >= len {
        let error = crate::error!(OutOfRange, what, index, " is out of range for length ", len);
        return crate::error::expect(Err(error));
    }
    index
}

#[inline]
fn take<T, const N: usize>(items: &mut impl Iterator<Item = T>) -> StaticallyIndexedArray<T, N> {
    StaticallyIndexedArray::from_fn(|_| items.next().expect("the bounds prove the length"))
}

impl<T, const N: usize> Container for StaticallyIndexedArray<T, N> {
    type Element = T;
    type Size = Number<N>;

    #[inline]
    fn element(&self, index: usize) -> &T {
        &self.data[index]
    }
}

// SAFETY: the twin is a struct of one `T[N]`. For `N = 0` their sizes differ, which generated code
// asserts.
unsafe impl<T: DeviceType, const N: usize> DeviceType for StaticallyIndexedArray<T, N> {
    const CUDA: CudaType = CudaType::of::<Self>(CudaForm::Template {
        name: "tw::StaticallyIndexedArray",
        header: "tilewright/static_array.cuh",
        element: &T::CUDA,
        len: N,
    });
}

impl<T: Default, const N: usize> Default for StaticallyIndexedArray<T, N> {
    fn default() -> Self {
        Self::from_fn(|_| T::default())
    }
}

impl<T: ConstDefault, const N: usize> ConstDefault for StaticallyIndexedArray<T, N> {
    const DEFAULT: Self = Self::new([const { T::DEFAULT }; N]);
}

impl<T: fmt::Debug, const N: usize> fmt::Debug for StaticallyIndexedArray<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.data.fmt(f)
    }
}

impl<T: PartialEq, const N: usize> PartialEq<[T; N]> for StaticallyIndexedArray<T, N> {
    fn eq(&self, other: &[T; N]) -> bool {
        self.data == *other
    }
}

impl<T, const N: usize, const I: usize> ops::Index<Number<I>> for StaticallyIndexedArray<T, N>
where
    Number<I>: InRange<N>,
{
    type Output = T;

    fn index(&self, _: Number<I>) -> &T {
        self.at()
    }
}

impl<T, const N: usize, const I: usize> ops::IndexMut<Number<I>> for StaticallyIndexedArray<T, N>
where
    Number<I>: InRange<N>,
{
    fn index_mut(&mut self, _: Number<I>) -> &mut T {
        self.at_mut()
    }
}

impl<T, const N: usize> AsRef<[T]> for StaticallyIndexedArray<T, N> {
    fn as_ref(&self) -> &[T] {
        &self.data
    }
}

impl<T, const N: usize> From<[T; N]> for StaticallyIndexedArray<T, N> {
    fn from(data: [T; N]) -> Self {
        Self::new(data)
    }
}

impl<T, const N: usize> From<StaticallyIndexedArray<T, N>> for [T; N] {
    fn from(array: StaticallyIndexedArray<T, N>) -> Self {
        array.data
    }
}

impl<T, L: ArrayLength, const N: usize> From<GenericArray<T, L>> for StaticallyIndexedArray<T, N>
where
    Const<N>: IntoArrayLength<ArrayLength = L>,
{
    fn from(array: GenericArray<T, L>) -> Self {
        Self::new(array.into_array())
    }
}

impl<T, L: ArrayLength, const N: usize> From<StaticallyIndexedArray<T, N>> for GenericArray<T, L>
where
    Const<N>: IntoArrayLength<ArrayLength = L>,
{
    fn from(array: StaticallyIndexedArray<T, N>) -> Self {
        Self::from_array(array.data)
    }
}

impl<T, const N: usize> IntoIterator for StaticallyIndexedArray<T, N> {
    type Item = T;
    type IntoIter = array::IntoIter<T, N>;

    fn into_iter(self) -> Self::IntoIter {
        self.data.into_iter()
    }
}

impl<'a, T, const N: usize> IntoIterator for &'a StaticallyIndexedArray<T, N> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T, const N: usize> IntoIterator for &'a mut StaticallyIndexedArray<T, N> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

/// Multi-index arithmetic: element by element, with any container of the same size.
macro_rules! elementwise {
    ($($Op:ident $op:ident $Assign:ident $assign:ident;)*) => {$(
        impl<T: Copy + ops::$Assign, C, const N: usize> ops::$Assign<C>
            for StaticallyIndexedArray<T, N>
        where
            C: Container<Element = T, Size: SameSize<N>>,
        {
            #[inline]
            fn $assign(&mut self, other: C) {
                for (i, element) in self.iter_mut().enumerate() {
                    element.$assign(*other.element(i));
                }
            }
        }

        impl<T: Copy + ops::$Op<Output = T>, C, const N: usize> ops::$Op<C>
            for StaticallyIndexedArray<T, N>
        where
            C: Container<Element = T, Size: SameSize<N>>,
        {
            type Output = Self;

            #[inline]
            fn $op(self, other: C) -> Self {
                Self::from_fn(|i| self.data[i].$op(*other.element(i)))
            }
        }
    )*};
}
elementwise! {
    Add add AddAssign add_assign;
    Sub sub SubAssign sub_assign;
    Mul mul MulAssign mul_assign;
}

macro_rules! scaling {
    ($($scalar:ty),*) => {$(
        impl<const N: usize> ops::Mul<$scalar> for StaticallyIndexedArray<$scalar, N> {
            type Output = Self;

            #[inline]
            fn mul(self, scale: $scalar) -> Self {
                self.map(|element| element * scale)
            }
        }

        impl<const N: usize> ops::Mul<StaticallyIndexedArray<$scalar, N>> for $scalar {
            type Output = StaticallyIndexedArray<$scalar, N>;

            #[inline]
            fn mul(self, array: Self::Output) -> Self::Output {
                array * self
            }
        }
    )*};
}
scaling!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, f32, f64);

impl<T: ops::Neg, const N: usize> ops::Neg for StaticallyIndexedArray<T, N> {
    type Output = StaticallyIndexedArray<T::Output, N>;

    fn neg(self) -> Self::Output {
        self.map(T::neg)
    }
}
