//! The compile-time containers and the element types.

mod array;
mod loops;
mod picker;
mod scalar;
mod sequence;
mod vector;
