//! Extents that are known only at launch, and division by them.
//!
//! Behind these is the index program, to which layouts and descriptors are lowered. Each formula
//! is written once, against a builder that simplifies as it goes. The result is then evaluated in
//! constants, evaluated at run time, or printed as CUDA C++.

mod builder;
mod divisor;
mod extent;
mod lanes;
#[cfg(feature = "std")]
mod launch;
mod lower;
mod program;
mod simplify;
mod sum;

pub(crate) use builder::Builder;
pub use divisor::{Divisor, WideDivisor};
pub use extent::{AsExtent, Extent};
pub(crate) use lanes::{Lane, Operand};
pub use program::Width;
#[doc(hidden)]
pub use program::{Op, Program, Step, Value};
pub(crate) use simplify::gcd;
use sum::Sum;

/// A `for` loop over a range, in a `const fn`.
macro_rules! each {
    (for $i:ident in $($rest:tt)+) => { each!(@range $i [] $($rest)+) };
    (@range $i:ident [$($range:tt)+] $body:block) => {{
        let core::ops::Range { start: mut next, end } = $($range)+;
        while next < end {
            let $i = next;
            next += 1;
            $body
        }
    }};
    (@range $i:ident [$($range:tt)*] $token:tt $($rest:tt)+) => {
        each!(@range $i [$($range)* $token] $($rest)+)
    };
}
pub(crate) use each;
