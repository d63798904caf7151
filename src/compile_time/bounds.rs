//! Trait bounds on const generics. Unlike `const { assert!(..) }`, these fail `cargo check`.
//!
//! Each is proved on `()` by a trait whose arguments are bare numbers, so that its message can
//! print them.

use core::ops;

use typenum::{Const, IsLess, IsNotEqual, NonZero, ToUInt, True, U, U0, Unsigned};

use super::{Number, ToNumber};

/// `Number<I>: InRange<N>` says that `I < N`. Generic code repeats this bound.
pub trait InRange<const N: usize> {}

impl<const I: usize, const N: usize> InRange<N> for Number<I> where (): IndexBelow<I, N> {}

/// `Number<M>: SameSize<N>` says that `M == N`.
pub trait SameSize<const N: usize> {}

impl<const M: usize, const N: usize> SameSize<N> for Number<M> where (): SizesEqual<M, N> {}

/// `I < N`, for an index.
#[diagnostic::on_unimplemented(
    message = "static index {I} is out of range for length {N}",
    label = "needs {I} < {N}",
    note = "generic code needs the bound `Number<I>: InRange<N>`",
    note = "past 1024, few numbers can be compared here: use `at_large`, which `cargo build` checks"
)]
pub trait IndexBelow<const I: usize, const N: usize> {}

/// `I < N`, for a pick.
#[diagnostic::on_unimplemented(
    message = "pick {I} is out of range for length {N}",
    label = "needs {I} < {N}",
    note = "past 1024, few numbers can be compared here: use `pick_large`, which `cargo build` checks"
)]
pub trait PickBelow<const I: usize, const N: usize> {}

macro_rules! below {
    ($($bound:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<const I: usize, const N: usize> $bound<I, N> for ()
        where
            Const<I>: ToUInt,
            Const<N>: ToUInt,
            U<I>: IsLess<U<N>, Output = True>,
        {
        }
    )*};
}
below!(IndexBelow, PickBelow);

/// `M == N`.
#[diagnostic::on_unimplemented(
    message = "a container of size {M} is given where size {N} is needed",
    label = "sizes {M} and {N} differ"
)]
pub trait SizesEqual<const M: usize, const N: usize> {}

#[diagnostic::do_not_recommend]
impl<const N: usize> SizesEqual<N, N> for () {}

macro_rules! arithmetic {
    ($($Name:ident, $Op:ident, $Right:ident, $message:literal, $label:literal;)*) => {$(
        #[doc = concat!("`A.", stringify!($Op), "(B)`.")]
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $Name<const A: usize, const B: usize> {
            /// The result.
            type Number: Default;
        }

        #[diagnostic::do_not_recommend]
        impl<const A: usize, const B: usize> $Name<A, B> for ()
        where
            Const<A>: ToUInt,
            Const<B>: ToUInt<Output: $Right>,
            U<A>: ops::$Op<U<B>, Output: ToNumber>,
        {
            type Number = <<U<A> as ops::$Op<U<B>>>::Output as ToNumber>::Number;
        }
    )*};
}
arithmetic! {
    Plus, Add, Unsigned, "cannot add {A} and {B}", "static arithmetic ends at 1024";
    Minus, Sub, Unsigned, "cannot take {B} from {A}", "needs {B} <= {A} <= 1024";
    Times, Mul, Unsigned, "cannot multiply {A} by {B}", "static arithmetic ends at 1024";
    Over, Div, NonZero, "cannot divide {A} by {B}", "needs a divisor from 1 to 1024";
    Modulo, Rem, NonZero, "cannot divide {A} by {B}", "needs a divisor from 1 to 1024";
}

/// `A` divides `B`.
#[diagnostic::on_unimplemented(
    message = "the vector width {A} does not divide {B}",
    label = "a vector access must be aligned"
)]
pub trait Divides<const A: usize, const B: usize> {}

#[diagnostic::do_not_recommend]
impl<const A: usize, const B: usize> Divides<A, B> for ()
where
    Const<A>: ToUInt,
    Const<B>: ToUInt,
    U<B>: ops::Rem<U<A>, Output = U0>,
{
}

/// `I != J`, among `N` picks.
#[diagnostic::on_unimplemented(
    message = "index {I} is picked twice, so these {N} picks are not a permutation",
    label = "each index must appear once"
)]
pub trait Differ<const I: usize, const J: usize, const N: usize> {}

#[diagnostic::do_not_recommend]
impl<const I: usize, const J: usize, const N: usize> Differ<I, J, N> for ()
where
    Const<I>: ToUInt,
    Const<J>: ToUInt,
    U<I>: IsNotEqual<U<J>, Output = True>,
{
}
