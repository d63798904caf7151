//! Descriptors as zero-sized types, whose index code the compiler sees in full.

use super::Descriptor;
use super::list::require_rank;
use crate::error::{Error, expect};
use crate::layout::index::{Lane, Op, Program, Step, Width};
use crate::static_array::MultiIndex;

/// A descriptor that is part of a type. Declared with
/// [`static_descriptor!`](crate::static_descriptor!).
pub trait StaticDescriptor<const N: usize> {
    /// The descriptor.
    const DESCRIPTOR: Descriptor<N>;

    /// [`Descriptor::offset`], compiled to the instructions that one would write by hand.
    #[inline(always)]
    fn offset(coordinate: MultiIndex<N>) -> Option<i64> {
        const { require_rank(N) };
        if !const { &Self::DESCRIPTOR }.map.top.list.contains(&coordinate.data) {
            return None;
        }
        if const { matches!(Self::DESCRIPTOR.program().width(), Width::Narrow) } {
            unrolled::<Self, u32, N>(&coordinate.data)
        } else {
            unrolled::<Self, u64, N>(&coordinate.data)
        }
    }
}

/// A loop over the steps would stay a loop, with a division in it.
#[inline(always)]
fn unrolled<D: StaticDescriptor<N> + ?Sized, W: Lane, const N: usize>(
    inputs: &[i64],
) -> Option<i64> {
    let program = const { &D::DESCRIPTOR }.program();
    let mut registers = [W::of(0); Program::MAX_STEPS];
    // The constant conditions keep the steps past the end out of unoptimised builds too.
    macro_rules! blocks {
        ($($block:literal)*) => {$(
            if const { $block * 8 < D::DESCRIPTOR.program().steps().len() } {
                run_eight(program, $block * 8, inputs, &mut registers).then_some(())?;
            }
        )*};
    }
    const { assert!(Program::MAX_STEPS == 32 * 8) };
    blocks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    Some(registers[program.outputs()[0].index()].widen(program.is_signed()))
}

/// Returns whether their guards hold.
#[inline(always)]
fn run_eight<W: Lane>(
    program: &Program,
    first: usize,
    inputs: &[i64],
    registers: &mut [W],
) -> bool {
    macro_rules! steps {
        ($($k:literal)*) => { true $(&& run_one(program, first + $k, inputs, registers))* };
    }
    steps!(0 1 2 3 4 5 6 7)
}

#[inline(always)]
fn run_one<W: Lane>(program: &Program, i: usize, inputs: &[i64], registers: &mut [W]) -> bool {
    match program.steps().get(i) {
        None => {}
        Some(&Step::Input(k)) => registers[i] = W::of(inputs[usize::from(k)]),
        Some(&(Step::Constant(number) | Step::Parameter(number))) => registers[i] = W::of(number),
        Some(&Step::Apply { op, left, right, .. }) => {
            let (left, right) = (registers[left.index()], registers[right.index()]);
            registers[i] = W::apply(op, left, right);
            return !matches!(op, Op::Guard) || left < right;
        }
    }
    true
}

/// Whatever a declaring macro is given. Traits cannot be called in a constant, so each accepted
/// type has an inherent `get`.
pub struct Declared<T>(pub T);

macro_rules! declarable {
    ($($type:ty: $value:ident => $descriptor:expr;)*) => {$(
        impl<const N: usize> Declared<$type> {
            /// The declared descriptor.
            #[track_caller]
            pub const fn get(self) -> Descriptor<N> {
                let $value = self.0;
                $descriptor
            }

            /// The same, without the rank in its type.
            #[track_caller]
            pub const fn of_any_rank(self) -> Descriptor {
                Descriptor { map: self.get().map }
            }
        }
    )*};
}
declarable! {
    Descriptor<N>: descriptor => descriptor;
    Result<Descriptor<N>, Error>: result => expect(result);
}

/// Declares a zero-sized [`StaticDescriptor`](crate::layout::descriptor::StaticDescriptor) from a
/// constant descriptor, which may be inside a `Result`. An error in it fails `cargo check` at this
/// line.
///
/// ```
/// use tilewright::layout::descriptor::{Descriptor, StaticDescriptor};
/// use tilewright::{MultiIndex, static_descriptor};
///
/// static_descriptor!(pub Rows: Descriptor<2> = Descriptor::aligned(&[4, 6], 8));
/// assert_eq!(Rows::offset(MultiIndex::new([3, 5])), Some(29));
/// assert_eq!(Rows::DESCRIPTOR.element_space_size(), 30);
/// ```
#[macro_export]
macro_rules! static_descriptor {
    (
        $(#[$attribute:meta])*
        $visibility:vis $name:ident: Descriptor<$rank:tt> = $descriptor:expr $(;)?
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        $visibility struct $name;

        // A free constant, since `cargo check` evaluates only those.
        const _: () = {
            const __DESCRIPTOR: $crate::layout::descriptor::Descriptor<$rank> =
                $crate::layout::descriptor::Declared($descriptor).get();

            impl $crate::layout::descriptor::StaticDescriptor<$rank> for $name {
                const DESCRIPTOR: $crate::layout::descriptor::Descriptor<$rank> = __DESCRIPTOR;
            }

            $crate::__print_as!($name, __DESCRIPTOR);
        };
    };
}

/// Makes a declared type print as its constant does, where there is code generation.
#[cfg(feature = "std")]
#[doc(hidden)]
#[macro_export]
macro_rules! __print_as {
    ($name:ident, $constant:ident) => {
        impl $crate::codegen::ToCuda for $name {
            fn to_cuda(
                &self,
                name: &str,
            ) -> ::core::result::Result<::std::string::String, $crate::error::Error> {
                $crate::codegen::ToCuda::to_cuda(&$constant, name)
            }
        }
    };
}

#[cfg(not(feature = "std"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __print_as {
    ($name:ident, $constant:ident) => {};
}
