//! Short vectors, in the manner of OpenCL's and with CUDA's layout.

use core::cmp::Ordering;
use core::hash::{Hash, Hasher};
use core::iter::{Product, Sum};
use core::{fmt, ops};

use const_default::ConstDefault;
use half::{bf16, f16};
use num_traits::{AsPrimitive, Bounded, One, PrimInt, WrappingShl, WrappingShr, Zero};

use super::{CudaForm, CudaType, DeviceType, Numeric, Plain, Scalar, Width};
use crate::compile_time::{Container, InRange, Number};
use crate::static_array::StaticallyIndexedArray;

/// Marks the [`Vector`]s.
///
/// # Safety
/// The type is `LANES` scalars in a row, with the size and alignment of its CUDA twin.
#[doc(alias = "OclVec")]
pub unsafe trait ShortVector: Numeric + DeviceType + Sum + Product {
    /// The type of a lane.
    type Scalar: Scalar;
    /// The number of lanes.
    const LANES: usize;
}

/// `N` lanes of `T`. Operators work lane by lane, with a vector, an array or a scalar on the right.
/// Integers wrap, shift counts are masked, and order is lexicographic.
///
/// It has no padding. Three lanes align as one does; other widths align to their size, up to 16
/// bytes. So it has the layout of CUDA's type where there is one: `Float3` is 12 bytes, not
/// OpenCL's 16. Its twin is `tw::Vector<T, N>`, in `tilewright/vector.cuh`.
///
/// ```
/// use tilewright::element::{Float4, Uchar4};
/// use tilewright::picks;
///
/// let v = Float4::new([1.0, 2.0, 3.0, 4.0]) * 100.0;
/// assert_eq!(v.cast::<u8>() + 1, Uchar4::new([101, 201, 0, 0]));
/// assert_eq!(v.pick(picks![3, 0]).gather(), [400.0, 100.0]);
/// ```
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vector<T: Scalar, const N: usize>
where
    Number<N>: Width,
{
    lanes: StaticallyIndexedArray<T, N>,
    alignment: [<Number<N> as Width>::Alignment<T>; 0],
}

impl<T: Scalar, const N: usize> Vector<T, N>
where
    Number<N>: Width,
{
    /// The vector of these lanes.
    #[inline]
    pub const fn new(lanes: [T; N]) -> Self {
        Self { lanes: StaticallyIndexedArray::new(lanes), alignment: [] }
    }

    /// `value` in every lane.
    #[inline]
    pub const fn splat(value: T) -> Self {
        Self::new([value; N])
    }

    /// The lanes.
    #[inline]
    pub const fn to_array(self) -> [T; N] {
        self.lanes.data
    }

    /// Applies `f` to each lane.
    #[inline]
    pub fn map<U: Scalar>(self, f: impl FnMut(T) -> U) -> Vector<U, N> {
        Vector::new(self.to_array().map(f))
    }

    /// Converts each lane by [`Scalar::cast`].
    #[inline]
    pub fn cast<U: Scalar>(self) -> Vector<U, N> {
        self.map(T::cast)
    }

    #[inline]
    fn lanewise(self, other: impl Into<Self>, f: impl Fn(T, T) -> T) -> Self {
        let other: Self = other.into();
        Self::new(core::array::from_fn(|i| f(self[i], other[i])))
    }
}

/// Writes `impl`s for every vector, under further bounds on `T` where given.
macro_rules! for_vectors {
    ($(impl $([$($generic:tt)*])? ($Trait:path) $(if ($($bound:tt)*))? { $($body:tt)* })*) => {$(
        impl<$($($generic)*,)? T: Scalar $(+ $($bound)*)?, const N: usize> $Trait for Vector<T, N>
        where
            Number<N>: Width,
        {
            $($body)*
        }
    )*};
}

for_vectors! {
    impl (ops::Deref) {
        type Target = StaticallyIndexedArray<T, N>;
        fn deref(&self) -> &Self::Target { &self.lanes }
    }
    impl (ops::DerefMut) { fn deref_mut(&mut self) -> &mut Self::Target { &mut self.lanes } }
    impl (ops::Index<usize>) {
        type Output = T;
        fn index(&self, lane: usize) -> &T { &self.lanes.data[lane] }
    }
    impl (ops::IndexMut<usize>) {
        fn index_mut(&mut self, lane: usize) -> &mut T { &mut self.lanes.data[lane] }
    }
    impl (Container) {
        type Element = T;
        type Size = Number<N>;
        fn element(&self, lane: usize) -> &T { &self[lane] }
    }

    impl (From<T>) { fn from(value: T) -> Self { Self::splat(value) } }
    impl (From<[T; N]>) { fn from(lanes: [T; N]) -> Self { Self::new(lanes) } }
    impl (From<&Vector<T, N>>) { fn from(vector: &Self) -> Self { *vector } }
    impl (From<StaticallyIndexedArray<T, N>>) {
        fn from(lanes: StaticallyIndexedArray<T, N>) -> Self { Self::new(lanes.data) }
    }
    impl [U: Scalar] (AsPrimitive<Vector<U, N>>) { fn as_(self) -> Vector<U, N> { self.cast() } }

    impl (Default) { fn default() -> Self { Self::zero() } }
    impl (ConstDefault) {
        // SAFETY: every scalar's zero has no bit set.
        const DEFAULT: Self = unsafe { core::mem::zeroed() };
    }
    impl (Zero) {
        fn zero() -> Self { Self::DEFAULT }
        fn is_zero(&self) -> bool { self.iter().all(T::is_zero) }
    }
    impl (One) { fn one() -> Self { Self::splat(T::one()) } }
    impl (Bounded) {
        fn min_value() -> Self { Self::splat(T::RANGE.0.cast()) }
        fn max_value() -> Self { Self::splat(T::RANGE.1.cast()) }
    }
    impl [R: Into<Self>] (Sum<R>) {
        fn sum<I: Iterator<Item = R>>(terms: I) -> Self { terms.fold(Self::zero(), ops::Add::add) }
    }
    impl [R: Into<Self>] (Product<R>) {
        fn product<I: Iterator<Item = R>>(all: I) -> Self { all.fold(Self::one(), ops::Mul::mul) }
    }

    impl (PartialEq) { fn eq(&self, other: &Self) -> bool { self.lanes == other.lanes } }
    impl (Eq) if (Eq) {}
    impl (PartialOrd) {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            self.lanes.partial_cmp(&other.lanes)
        }
    }
    impl (Ord) if (Ord) { fn cmp(&self, other: &Self) -> Ordering { self.lanes.cmp(&other.lanes) } }
    impl (Hash) if (Hash) { fn hash<H: Hasher>(&self, state: &mut H) { self.lanes.hash(state) } }
    impl (fmt::Debug) { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { self.lanes.fmt(f) } }
    impl (fmt::Display) {
        fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { fmt::Debug::fmt(self, f) }
    }

    impl (Numeric) {
        fn wrapping_add(self, other: Self) -> Self { self + other }
        fn wrapping_sub(self, other: Self) -> Self { self - other }
        fn wrapping_mul(self, other: Self) -> Self { self * other }
        fn wrapping_div(self, other: Self) -> Self { self / other }
        fn wrapping_rem(self, other: Self) -> Self { self % other }
        fn wrapping_neg(self) -> Self { -self }
    }
    impl (ops::Neg) {
        type Output = Self;
        fn neg(self) -> Self { self.map(Numeric::wrapping_neg) }
    }
    impl (ops::Not) if (PrimInt) {
        type Output = Self;
        fn not(self) -> Self { self.map(T::not) }
    }
}

/// An operator by value, by reference and as an assignment.
macro_rules! operators {
    ($($Op:ident $op:ident $Assign:ident $assign:ident $(if $Bound:ident)?: $lane:expr;)*) => {$(
        for_vectors! {
            impl [R: Into<Self>] (ops::$Op<R>) $(if ($Bound))? {
                type Output = Self;
                #[inline]
                fn $op(self, other: R) -> Self { self.lanewise(other, $lane) }
            }
            impl [R: Into<Self>] (ops::$Assign<R>) $(if ($Bound))? {
                #[inline]
                fn $assign(&mut self, other: R) { *self = self.lanewise(other, $lane) }
            }
        }

        impl<T: Scalar $(+ $Bound)?, R: Into<Vector<T, N>>, const N: usize> ops::$Op<R>
            for &Vector<T, N>
        where
            Number<N>: Width,
        {
            type Output = Vector<T, N>;

            #[inline]
            fn $op(self, other: R) -> Vector<T, N> {
                self.lanewise(other, $lane)
            }
        }
    )*};
}
operators! {
    Add add AddAssign add_assign: Numeric::wrapping_add;
    Sub sub SubAssign sub_assign: Numeric::wrapping_sub;
    Mul mul MulAssign mul_assign: Numeric::wrapping_mul;
    Div div DivAssign div_assign: Numeric::wrapping_div;
    Rem rem RemAssign rem_assign: Numeric::wrapping_rem;
    BitAnd bitand BitAndAssign bitand_assign if PrimInt: T::bitand;
    BitOr bitor BitOrAssign bitor_assign if PrimInt: T::bitor;
    BitXor bitxor BitXorAssign bitxor_assign if PrimInt: T::bitxor;
    Shl shl ShlAssign shl_assign if WrappingShl: |a: T, b: T| a.wrapping_shl(b.cast());
    Shr shr ShrAssign shr_assign if WrappingShr: |a: T, b: T| a.wrapping_shr(b.cast());
}

impl<T: Scalar, const N: usize, const I: usize> ops::Index<Number<I>> for Vector<T, N>
where
    Number<N>: Width,
    Number<I>: InRange<N>,
{
    type Output = T;

    fn index(&self, _: Number<I>) -> &T {
        self.at()
    }
}

impl<T: Scalar, const N: usize, const I: usize> ops::IndexMut<Number<I>> for Vector<T, N>
where
    Number<N>: Width,
    Number<I>: InRange<N>,
{
    fn index_mut(&mut self, _: Number<I>) -> &mut T {
        self.at_mut()
    }
}

impl<T: Scalar, const N: usize> From<Vector<T, N>> for [T; N]
where
    Number<N>: Width,
{
    fn from(vector: Vector<T, N>) -> Self {
        vector.to_array()
    }
}

// SAFETY: its alignment divides the size of its lanes, so it has no padding.
unsafe impl<T: Scalar, const N: usize> Plain for Vector<T, N> where Number<N>: Width {}

// SAFETY: the twin is a struct of one `T[N]`, aligned by the same rule.
unsafe impl<T: Scalar, const N: usize> DeviceType for Vector<T, N>
where
    Number<N>: Width,
{
    const CUDA: CudaType = CudaType::of::<Self>(CudaForm::Template {
        name: "tw::Vector",
        header: "tilewright/vector.cuh",
        element: &T::CUDA,
        len: N,
    });
}

// SAFETY: as above.
unsafe impl<T: Scalar, const N: usize> ShortVector for Vector<T, N>
where
    Number<N>: Width,
{
    type Scalar = T;
    const LANES: usize = N;
}

macro_rules! aliases {
    (@row $ty:ty; $($name:ident)*; $($lanes:literal)*) => {$(
        #[doc = concat!("A [`Vector`] of ", $lanes, " `", stringify!($ty), "`.")]
        pub type $name = Vector<$ty, $lanes>;
    )*};
    ($($ty:ty: $($name:ident)*;)*) => {$(aliases!(@row $ty; $($name)*; 1 2 3 4 8 16);)*};
}
aliases! {
    i8: Char Char2 Char3 Char4 Char8 Char16;
    u8: Uchar Uchar2 Uchar3 Uchar4 Uchar8 Uchar16;
    i16: Short Short2 Short3 Short4 Short8 Short16;
    u16: Ushort Ushort2 Ushort3 Ushort4 Ushort8 Ushort16;
    i32: Int Int2 Int3 Int4 Int8 Int16;
    u32: Uint Uint2 Uint3 Uint4 Uint8 Uint16;
    i64: Long Long2 Long3 Long4 Long8 Long16;
    u64: Ulong Ulong2 Ulong3 Ulong4 Ulong8 Ulong16;
    f32: Float Float2 Float3 Float4 Float8 Float16;
    f64: Double Double2 Double3 Double4 Double8 Double16;
    f16: Half Half2 Half3 Half4 Half8 Half16;
    bf16: Bfloat Bfloat2 Bfloat3 Bfloat4 Bfloat8 Bfloat16;
}
