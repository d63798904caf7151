//! The launch layer on cudarc. It needs no nvcc, and no driver until a [`Gpu`] is opened.
//!
//! A [`Gpu`] holds one context's modules and workspace. [`Gpu::on`] gives a [`Launcher`] for a
//! stream, which turns buffers into kernel parameters and launches [`Compiled`] kernels.

mod buffer;
mod compiled;
mod config;
mod error;
mod family;
mod gpu;
mod graph;
mod launcher;
mod module;
mod plans;
mod repr;
mod tensor_map;
mod timing;
mod traced;
mod workspace;

pub use buffer::{Borrowed, Buffer, BufferMut};
pub use compiled::Compiled;
#[doc(hidden)]
pub use compiled::Image;
pub use error::{Error, Result};
pub use family::Family;
pub use gpu::Gpu;
pub use graph::{Graph, Recorded};
pub use launcher::{Grid, Launcher};
pub use module::Resources;
pub use timing::time_each;
#[doc(hidden)]
pub use traced::DeviceBuffers;
pub use traced::Traced;

pub use crate::layout::Properties;
