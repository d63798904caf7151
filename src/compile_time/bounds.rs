//! Trait bounds on const generics. Unlike `const { assert!(..) }`, these fail `cargo check`.
//!
//! Each is proved on `()` by a trait whose arguments are bare numbers, so that its message can
//! print them.

use typenum::{Const, Diff, IsLess, Sum, ToUInt, True, U};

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

/// `A + B`.
#[diagnostic::on_unimplemented(
    message = "cannot compute {A} + {B}: static arithmetic ends at 1024",
    label = "too large"
)]
pub trait Plus<const A: usize, const B: usize> {
    /// The result.
    type Number: Default;
}

#[diagnostic::do_not_recommend]
impl<const A: usize, const B: usize> Plus<A, B> for ()
where
    Const<A>: ToUInt,
    Const<B>: ToUInt,
    U<A>: core::ops::Add<U<B>, Output: ToNumber>,
{
    type Number = <Sum<U<A>, U<B>> as ToNumber>::Number;
}

/// `A - B`.
#[diagnostic::on_unimplemented(
    message = "cannot take {B} from {A}",
    label = "needs {B} <= {A} <= 1024"
)]
pub trait Minus<const A: usize, const B: usize> {
    /// The result.
    type Number: Default;
}

#[diagnostic::do_not_recommend]
impl<const A: usize, const B: usize> Minus<A, B> for ()
where
    Const<A>: ToUInt,
    Const<B>: ToUInt,
    U<A>: core::ops::Sub<U<B>, Output: ToNumber>,
{
    type Number = <Diff<U<A>, U<B>> as ToNumber>::Number;
}
