//! Run-time lengths and strides, and the planner for loops over them.

mod rearrange;
mod strided_layout;

pub use strided_layout::Strided;
