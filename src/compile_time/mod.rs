//! Numbers, lists and loops that exist at compile time, and the bounds that `cargo check` reports.

mod bounds;
mod container;
mod number;
mod picks;

pub use bounds::{InRange, SameSize};
pub use container::Container;
pub use number::{Number, ToNumber};
pub use picks::{PickList, Picks, PicksInRange};

/// What the macros and the public bounds are made of.
#[doc(hidden)]
pub mod detail {
    pub use super::bounds::*;
    pub use super::picks::{Cons, Nil, Node, Through};
}
