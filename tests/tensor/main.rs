//! Strided layouts, the loop planner and host tensors, against plain loops.

mod compare;
mod copy;
mod fill;
mod gemm;
mod plan;
mod strided;
mod support;
mod view;
