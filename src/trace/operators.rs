//! Arithmetic, comparisons and selection on [`Value`]s.

use std::ops;

use half::{bf16, f16};

use super::program::Op;
use super::{IntoValue, Traceable, Value};

macro_rules! binary_operators {
    ($($op:ident: $name:ident::$method:ident, $assign:ident::$assign_method:ident, $right:ty;)*) => {$(
        impl<T: Traceable, R: IntoValue<$right>> ops::$name<R> for Value<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                Self::apply(Op::$op, &[self.handle, right.into_value().handle])
            }
        }

        impl<T: Traceable, R: IntoValue<$right>> ops::$assign<R> for Value<T> {
            #[track_caller]
            fn $assign_method(&mut self, right: R) {
                self.update(ops::$name::$method(*self, right));
            }
        }
    )*};
}

binary_operators! {
    Add: Add::add, AddAssign::add_assign, T;
    Sub: Sub::sub, SubAssign::sub_assign, T;
    Mul: Mul::mul, MulAssign::mul_assign, T;
    Div: Div::div, DivAssign::div_assign, T;
    Rem: Rem::rem, RemAssign::rem_assign, T;
    And: BitAnd::bitand, BitAndAssign::bitand_assign, T;
    Or: BitOr::bitor, BitOrAssign::bitor_assign, T;
    Xor: BitXor::bitxor, BitXorAssign::bitxor_assign, T;
    Shl: Shl::shl, ShlAssign::shl_assign, u32;
    Shr: Shr::shr, ShrAssign::shr_assign, u32;
}

macro_rules! constants_on_the_left {
    ($($ty:ty),*) => {$(
        constants_on_the_left!($ty: Add add, Sub sub, Mul mul, Div div);
    )*};
    ($ty:ty: $($name:ident $method:ident),*) => {$(
        impl ops::$name<Value<$ty>> for $ty {
            type Output = Value<$ty>;

            #[track_caller]
            #[inline]
            fn $method(self, right: Value<$ty>) -> Value<$ty> {
                ops::$name::$method(Value::constant(self), right)
            }
        }
    )*};
}
constants_on_the_left!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, f16, bf16);

impl<T: Traceable> ops::Neg for Value<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::apply(Op::Neg, &[self.handle])
    }
}

impl<T: Traceable> ops::Not for Value<T> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self::apply(Op::Not, &[self.handle])
    }
}

macro_rules! methods {
    ($($(#[$docs:meta])* $method:ident($($operand:ident),*) -> $result:ty = $op:ident;)*) => {$(
        $(#[$docs])*
        #[track_caller]
        pub fn $method(self $(, $operand: impl IntoValue<T>)*) -> Value<$result> {
            Value::apply(Op::$op, &[self.handle $(, $operand.into_value().handle)*])
        }
    )*};
}

impl<T: Traceable> Value<T> {
    methods! {
        /// `self < other`.
        lt(other) -> bool = Lt;
        /// `self <= other`.
        le(other) -> bool = Le;
        /// `self == other`.
        eq(other) -> bool = Eq;
        /// `self != other`.
        ne(other) -> bool = Ne;
        /// The lesser. A NaN loses to a number.
        min(other) -> T = Min;
        /// The greater. A NaN loses to a number.
        max(other) -> T = Max;
        /// The magnitude.
        abs() -> T = Abs;
        /// `self * factor + addend` on floats, rounded once. Narrow floats go through `f32`.
        mul_add(factor, addend) -> T = MulAdd;
        /// The upper half of the whole product of two integers.
        mul_high(other) -> T = MulHigh;
        /// A float to the power `exponent`.
        powf(exponent) -> T = Pow;
    }

    /// `self > other`.
    #[track_caller]
    pub fn gt(self, other: impl IntoValue<T>) -> Value<bool> {
        other.into_value().lt(self)
    }

    /// `self >= other`.
    #[track_caller]
    pub fn ge(self, other: impl IntoValue<T>) -> Value<bool> {
        other.into_value().le(self)
    }
}

impl Value<bool> {
    /// `if self { yes } else { no }`. Both are computed.
    #[track_caller]
    pub fn select<T: Traceable>(self, yes: impl IntoValue<T>, no: impl IntoValue<T>) -> Value<T> {
        Value::apply(Op::Select, &[self.handle, yes.into_value().handle, no.into_value().handle])
    }
}
