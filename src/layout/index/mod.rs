//! The index program, to which layouts and descriptors are lowered, and division by a number
//! that is fixed at launch.
//!
//! Each formula is written once, against a builder that simplifies as it goes. The resulting
//! [`Program`] is then evaluated in constants, evaluated at run time, or printed as CUDA C++.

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
pub use program::{Op, Program, Step, Value, Width};
pub(crate) use simplify::gcd;
use sum::Sum;

/// `for $i in $range`, for a `const fn`. The body may `continue`.
macro_rules! each {
    ($i:ident in $range:expr => $body:block) => {{
        let core::ops::Range { start: mut next, end } = $range;
        while next < end {
            let $i = next;
            next += 1;
            $body
        }
    }};
}
pub(crate) use each;
