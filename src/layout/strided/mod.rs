//! Run-time lengths and strides, and the planner for loops over them.
