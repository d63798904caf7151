//! Run-time lengths and strides, and the planner for loops over them.

mod copy;
mod format;
mod plan;
mod rearrange;
mod strided_layout;
mod walk;

// The two processors' copies share these, and tests call them.
#[doc(hidden)]
pub use copy::{CopyPiece, CopySide, check_copy, for_each_copy_piece};
pub use format::Format;
pub use plan::{Loop, LoopOrder, LoopPlan};
pub use strided_layout::Strided;

/// How the host runs a plan.
pub(crate) mod strided_detail {
    pub(crate) use super::plan::check_same_lengths;
    pub(crate) use super::walk::*;
}
