//! Numbers, lists and loops that exist at compile time, and the bounds that `cargo check` reports.

mod bounds;
mod container;
mod loops;
mod number;
mod picks;
mod sequence;
mod static_buffer;
mod tuple;

pub use bounds::{InRange, SameSize};
pub use container::Container;
pub use loops::ford;
pub use number::{Number, ToNumber};
pub use picks::{Permutation, PickList, Picks, PicksInRange};
pub use sequence::{Sequence, SequenceOp};
pub use static_buffer::StaticBuffer;
pub use tuple::{IndexTuple, Tuple, TupleElement};

/// What the macros and the public bounds are made of.
#[doc(hidden)]
pub mod detail {
    pub use super::bounds::*;
    pub use super::loops::{StaticRange, ford_index, ford_size};
    pub use super::picks::{Cons, Lacks, Lifted, Nil, Node, Through};
}
