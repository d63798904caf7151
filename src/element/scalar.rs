//! The marker traits of elements, and the conversions between scalars.

use core::fmt::{Debug, Display};

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use num_traits::{NumAssignOps, NumOps, One, Zero};

use super::width::{AlignTo, Alignment};
use super::{DeviceType, narrow};
use crate::static_array::StaticallyIndexedArray;

/// Plain data fit for a kernel, which is all that a buffer or a copy asks.
///
/// # Safety
/// The type has no padding bytes, and every bit pattern is a valid value.
#[doc(alias = "OclPrm")]
pub unsafe trait Plain: Copy + PartialEq + Debug + Send + Sync + 'static {
    /// The value whose bytes all equal `byte`.
    fn from_repeated_byte(byte: u8) -> Self {
        let mut value = core::mem::MaybeUninit::<Self>::uninit();
        // SAFETY: every byte is written, and every bit pattern is valid.
        unsafe {
            value.as_mut_ptr().write_bytes(byte, 1);
            value.assume_init()
        }
    }

    /// The bytes of the value, in memory order.
    fn as_bytes(&self) -> &[u8] {
        // SAFETY: without padding, every byte is initialised.
        unsafe { core::slice::from_raw_parts((&raw const *self).cast(), size_of::<Self>()) }
    }
}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        // SAFETY: a primitive number, or a transparent wrapper of an integer.
        unsafe impl Plain for $ty {}
    )*};
}
plain!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize);
plain!(f32, f64, f16, bf16, F8E4M3, F8E5M2);

// SAFETY: an array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
// SAFETY: a transparent wrapper of an array.
unsafe impl<T: Plain, const N: usize> Plain for StaticallyIndexedArray<T, N> {}

/// Plain data with arithmetic: a [`Scalar`], or a vector of them.
#[doc(alias = "OclNum")]
pub trait Numeric:
    Plain + Default + Display + PartialOrd + Zero + One + NumOps + NumAssignOps
{
    /// The sum, rounded once to this type. Integers wrap.
    fn wrapping_add(self, other: Self) -> Self;
    /// The difference, rounded once to this type. Integers wrap.
    fn wrapping_sub(self, other: Self) -> Self;
    /// The product, rounded once to this type. Integers wrap.
    fn wrapping_mul(self, other: Self) -> Self;
    /// The quotient. Integers wrap, and panic on a zero divisor.
    fn wrapping_div(self, other: Self) -> Self;
    /// The remainder. Integers wrap, and panic on a zero divisor.
    fn wrapping_rem(self, other: Self) -> Self;
    /// The negation. Integers wrap, and 0.0 gives -0.0.
    fn wrapping_neg(self) -> Self;
}

/// The format of a [`Scalar`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ScalarKind {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    F16,
    Bf16,
    F8E4M3,
    F8E5M2,
}

impl ScalarKind {
    /// The bytes of one element.
    pub const fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Its usual short name, such as `bf16` or `e4m3`.
    pub const fn name(self) -> &'static str {
        const NAMES: [&str; 14] = [
            "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "f16", "bf16",
            "e4m3", "e5m2",
        ];
        NAMES[self as usize]
    }

    /// Whether this is a floating-point format.
    pub const fn is_float(self) -> bool {
        self as u8 >= Self::F32 as u8
    }
}

mod sealed {
    pub trait Sealed {
        /// Aligns to the scalar's size.
        type Alignment: super::Alignment;
    }
}

/// An integer of up to 64 bits or a floating-point number.
///
/// Conversions follow Rust's `as`: integers wrap, floats round to nearest even, and a float
/// becomes an integer by truncation and saturation. As in CUTLASS, the 16-bit and 8-bit floats
/// convert through `f32`, and the 8-bit ones saturate.
///
/// ```
/// use tilewright::element::{Scalar, bf16};
///
/// assert_eq!(257_i32.cast::<bf16>().to_f32(), 256.0);
/// assert_eq!(300.7_f32.cast::<u8>(), 255);
/// ```
#[doc(alias = "OclScl")]
pub trait Scalar: Numeric + DeviceType + sealed::Sealed {
    /// Its format.
    const KIND: ScalarKind;
    /// Its least and its greatest finite value.
    const RANGE: (f64, f64);

    /// Converts from `f32`.
    fn from_f32(value: f32) -> Self;
    /// Converts from `f64`.
    fn from_f64(value: f64) -> Self;
    /// Converts from `i64`.
    fn from_i64(value: i64) -> Self;
    /// Converts from `u64`.
    fn from_u64(value: u64) -> Self;
    /// Converts to any scalar.
    fn cast<U: Scalar>(self) -> U;

    /// Converts to `f32`.
    #[inline]
    fn to_f32(self) -> f32 {
        self.cast()
    }

    /// Converts to `f64`.
    #[inline]
    fn to_f64(self) -> f64 {
        self.cast()
    }
}

macro_rules! methods {
    ($($name:ident($($argument:tt)*) $body:block)*) => {$(
        #[inline]
        fn $name($($argument)*) -> Self $body
    )*};
}

macro_rules! primitive_scalar {
    ($ty:ty, $kind:expr, $wide:ty, $from_wide:ident) => {
        impl sealed::Sealed for $ty {
            type Alignment = <() as AlignTo<{ size_of::<$ty>() }>>::Alignment;
        }

        impl Scalar for $ty {
            const KIND: ScalarKind = $kind;
            const RANGE: (f64, f64) = (<$ty>::MIN as f64, <$ty>::MAX as f64);

            methods! {
                from_f32(value: f32) { value as Self }
                from_f64(value: f64) { value as Self }
                from_i64(value: i64) { value as Self }
                from_u64(value: u64) { value as Self }
            }

            #[inline]
            fn cast<U: Scalar>(self) -> U {
                U::$from_wide(self as $wide)
            }
        }
    };
}

macro_rules! integers {
    ($wide:ty, $from_wide:ident: $($ty:ty => $kind:expr),*) => {$(
        primitive_scalar!($ty, $kind, $wide, $from_wide);

        impl Numeric for $ty {
            methods! {
                wrapping_add(self, other: Self) { self.wrapping_add(other) }
                wrapping_sub(self, other: Self) { self.wrapping_sub(other) }
                wrapping_mul(self, other: Self) { self.wrapping_mul(other) }
                wrapping_div(self, other: Self) { self.wrapping_div(other) }
                wrapping_rem(self, other: Self) { self.wrapping_rem(other) }
                wrapping_neg(self) { self.wrapping_neg() }
            }
        }
    )*};
}

use ScalarKind as K;
integers!(i64, from_i64: i8 => K::I8, i16 => K::I16, i32 => K::I32, i64 => K::I64);
integers!(u64, from_u64: u8 => K::U8, u16 => K::U16, u32 => K::U32, u64 => K::U64);
#[cfg(target_pointer_width = "64")]
integers!(i64, from_i64: isize => K::I64);
#[cfg(target_pointer_width = "64")]
integers!(u64, from_u64: usize => K::U64);
primitive_scalar!(f32, K::F32, f32, from_f32);
primitive_scalar!(f64, K::F64, f64, from_f64);

macro_rules! narrow_floats {
    ($($ty:ty => $kind:expr, $max:expr, $from_f32:expr, $to_f32:expr;)*) => {$(
        impl sealed::Sealed for $ty {
            type Alignment = <() as AlignTo<{ size_of::<$ty>() }>>::Alignment;
        }

        impl Scalar for $ty {
            const KIND: ScalarKind = $kind;
            const RANGE: (f64, f64) = (-$max, $max);

            methods! {
                from_f32(value: f32) { $from_f32(value) }
                from_f64(value: f64) { $from_f32(value as f32) }
                from_i64(value: i64) { $from_f32(value as f32) }
                from_u64(value: u64) { $from_f32(value as f32) }
            }

            #[inline]
            fn cast<U: Scalar>(self) -> U {
                U::from_f32($to_f32(self))
            }
        }
    )*};
}
narrow_floats! {
    f16 => K::F16, 65504.0, narrow::to_f16, narrow::from_f16;
    bf16 => K::Bf16, bf16::MAX.to_f64_const(), narrow::to_bf16, narrow::from_bf16;
    F8E4M3 => K::F8E4M3, 448.0, narrow::to_e4m3, narrow::from_e4m3;
    F8E5M2 => K::F8E5M2, 57344.0, narrow::to_e5m2, narrow::from_e5m2;
}

/// `f32` has over twice the digits of the narrow formats, so computing in it rounds only once.
macro_rules! floats {
    ($($ty:ty as $wide:ty),*) => {$(
        impl Numeric for $ty {
            methods! {
                wrapping_add(self, other: Self) { (self.cast::<$wide>() + other.cast::<$wide>()).cast() }
                wrapping_sub(self, other: Self) { (self.cast::<$wide>() - other.cast::<$wide>()).cast() }
                wrapping_mul(self, other: Self) { (self.cast::<$wide>() * other.cast::<$wide>()).cast() }
                wrapping_div(self, other: Self) { (self.cast::<$wide>() / other.cast::<$wide>()).cast() }
                wrapping_rem(self, other: Self) { (self.cast::<$wide>() % other.cast::<$wide>()).cast() }
                wrapping_neg(self) { (-self.cast::<$wide>()).cast() }
            }
        }
    )*};
}
floats!(f32 as f32, f64 as f64, f16 as f32, bf16 as f32, F8E4M3 as f32, F8E5M2 as f32);
