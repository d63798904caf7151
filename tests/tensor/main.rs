//! Strided layouts, the loop planner and host tensors, against plain loops.

mod compare;
mod copy;
mod fill;
mod gemm;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod plan;
mod strided;
mod support;
mod tile;
mod view;
