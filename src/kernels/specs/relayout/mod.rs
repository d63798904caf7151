//! The relayout kernels, and the planner that chooses between them.
//!
//! A copy is cut into pieces without padding. Each is a [`Job`], and becomes one [`Launch`]: of the
//! direct kernel, which moves units through registers, or of the tiled one, which goes through
//! shared memory.

mod banks;
mod direct;
mod job;
mod kernels;
mod launch;
mod params;
mod request;
mod shape;
mod tile;
mod walk;

pub use job::{Element, Job, Operand};
pub use kernels::{BLOCKS, Block, add_to, tile_kernels};
pub use launch::{DirectReason, Launch, Params, Path, TUNING, Tuning};
pub use params::*;
pub use request::Request;
