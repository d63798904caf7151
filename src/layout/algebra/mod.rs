//! CuTe's layouts and their algebra. An operation obeys its law or returns an error.

mod cast;
mod compose;
mod context;
mod coordinate;
mod declare;
mod int_tuple;
mod inverse;
mod layout;
mod modes;
mod parse;
mod print;
mod swizzle;
mod tile;

pub(crate) use context::context;
pub use declare::StaticLayout;
pub use int_tuple::IntTuple;
pub use layout::Layout;
pub(crate) use modes::Leaves;
pub use swizzle::{Swizzle, SwizzledLayout};
pub use tile::Tiler;

/// What the macros and the command line are built on.
#[doc(hidden)]
pub mod __private {
    pub use super::declare::{Count, Declared};
    pub use super::int_tuple::TupleBuilder;
    pub use super::parse::Reader;
    pub use typenum::U;
}
