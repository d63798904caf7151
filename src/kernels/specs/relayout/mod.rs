//! The relayout kernels, and the planner that chooses between them.
//!
//! A [`Request`] is cut into pieces without padding. Each is a [`Job`], and becomes one [`Launch`]:
//! of the direct kernel, which moves units through registers; of the one that also shifts them,
//! for unaligned rows; or of the tiled one, which goes through shared memory.

mod banks;
mod block;
mod choose;
mod conflicts;
mod direct;
mod instruction;
mod job;
mod kernels;
mod launch;
mod order;
mod params;
mod proofs;
mod request;
mod shape;
mod tables;
mod tile;
mod tile_params;
mod walk;

pub use block::{Block, Kind, Observer};
pub use conflicts::BankReport;
pub use instruction::{Instruction, SharedAccess};
pub use job::{Element, Job, Operand};
pub use kernels::{CAST_CHUNKS, THREADS, UNIT_SIZES, add_to};
pub use launch::{DirectReason, Launch, Params, Path};
pub use params::*;
pub use request::Request;
pub use walk::LINE_BYTES;
pub(crate) use walk::{SECTOR_BYTES, alignment};
