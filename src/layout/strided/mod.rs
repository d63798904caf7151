//! Run-time lengths and strides, and the planner for loops over them.

mod plan;
mod rearrange;
mod strided_layout;

pub use plan::{Loop, LoopOrder, LoopPlan};
pub use strided_layout::Strided;
