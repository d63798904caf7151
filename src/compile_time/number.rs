//! An integer held in a type.

use core::{fmt, ops};

use typenum::{B0, B1, UInt, UTerm};

use super::bounds::{Minus, Modulo, Over, Plus, Times};

/// The integer `I` as a value of no size: CK's `Number<I>`.
///
/// Arithmetic on two of them gives another, up to 1024; with a `usize` it gives a `usize`. A
/// negative difference or a zero divisor fails `cargo check`.
///
/// ```
/// use tilewright::Number;
///
/// let _: Number<7> = Number::<2> * Number::<3> + Number::<1>;
/// assert_eq!(Number::<2> * 21, 42);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Number<const I: usize>;

impl<const I: usize> Number<I> {
    /// The integer.
    pub const VALUE: usize = I;

    /// The integer.
    pub const fn value(self) -> usize {
        I
    }
}

impl<const I: usize> From<Number<I>> for usize {
    fn from(_: Number<I>) -> Self {
        I
    }
}

impl<const I: usize> fmt::Debug for Number<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Number<{I}>")
    }
}

macro_rules! operators {
    ($($Op:ident $op:ident $Bound:ident),*) => {$(
        impl<const A: usize, const B: usize> ops::$Op<Number<B>> for Number<A>
        where
            (): $Bound<A, B>,
        {
            type Output = <() as $Bound<A, B>>::Number;

            fn $op(self, _: Number<B>) -> Self::Output {
                Default::default()
            }
        }

        impl<const A: usize> ops::$Op<usize> for Number<A> {
            type Output = usize;

            fn $op(self, other: usize) -> usize {
                A.$op(other)
            }
        }

        impl<const B: usize> ops::$Op<Number<B>> for usize {
            type Output = usize;

            fn $op(self, _: Number<B>) -> usize {
                self.$op(B)
            }
        }
    )*};
}
operators!(Add add Plus, Sub sub Minus, Mul mul Times, Div div Over, Rem rem Modulo);

/// Turns a typenum integer from 0 to 1024 back into a [`Number`].
pub trait ToNumber {
    /// The `Number` of the same value.
    type Number: Default;
}

/// Implements the trait for a number and for all that extend it by up to one bit for each `.`.
macro_rules! to_number {
    ($uint:ty, $value:expr;) => {
        impl ToNumber for $uint {
            type Number = Number<{ $value }>;
        }
    };
    ($uint:ty, $value:expr; . $($bits:tt)*) => {
        to_number!($uint, $value;);
        to_number!(UInt<$uint, B0>, 2 * $value; $($bits)*);
        to_number!(UInt<$uint, B1>, 2 * $value + 1; $($bits)*);
    };
}
to_number!(UTerm, 0;);
to_number!(UInt<UTerm, B1>, 1; . . . . . . . . .);
to_number!(typenum::U1024, 1024;);
