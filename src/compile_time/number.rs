//! An integer held in a type.

use core::fmt;

use typenum::{B0, B1, UInt, UTerm};

/// The integer `I` as a value of no size: CK's `Number<I>`.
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
