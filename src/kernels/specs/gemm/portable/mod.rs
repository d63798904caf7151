//! The products that run on sm_80 and later: their kernels, and the choice between them.
//!
//! Each planner lists the ways in which its kernel could compute a problem, whether or not that
//! kernel was built, with the time that a cost model expects.
// Only the launchers and their macros name these.
#![doc(hidden)]

mod band_operand;
mod bands;
mod banks;
mod few_channels;
mod finish;
mod lines;
mod main_loop;
mod modes;
mod output;
mod patch;
mod plain;
mod residency;
mod shallow;
mod small_batch;
mod small_operand;
mod staging;
#[cfg(test)]
mod tests;
mod tile;
mod tiny;
mod window;
mod words;

pub use bands::{BandKernel, BandParams, Bands};
pub use few_channels::{FewChannels, FewChannelsKernel, FewChannelsParams};
pub use finish::{Finish, FinishParams, into_partials};
pub use main_loop::{LoopKernel, LoopParams, Tiled};
pub use output::Ending;
pub use shallow::{Shallow, ShallowKernel, ShallowParams};
pub use small_batch::{SmallBatch, SmallKernel, SmallParams};
pub use tiny::{Tiny, TinyKernel, TinyParams};
pub use words::{WordKernel, WordParams, Words};

use super::Recipe;
use crate::codegen::KernelSet;
use crate::layout::Properties;

/// Adds the portable kernels of these flavors, in families whose names start with `name`.
pub fn add_to(kernels: &mut KernelSet, name: &str, recipe: &Recipe) {
    let family = |suffix| format!("{name}_{suffix}");
    kernels
        .family(&family("loop"), LoopKernel::all(recipe), |kernel| kernel.declare(recipe))
        .family(&family("tiny"), TinyKernel::all(recipe), |kernel| Ok(kernel.declare(recipe)))
        .family(&family("words"), WordKernel::all(recipe), |kernel| kernel.declare(recipe))
        .family(&family("shallow"), ShallowKernel::all(recipe), |kernel| Ok(kernel.declare(recipe)))
        .family(&family("small"), SmallKernel::all(recipe), |kernel| kernel.declare(recipe))
        .family(&family("bands"), BandKernel::all(recipe), |kernel| kernel.declare(recipe))
        .family(&family("few_channels"), FewChannelsKernel::all(recipe), |kernel| {
            kernel.declare(recipe)
        })
        .family(&family("finish"), Ending::all(recipe), |ending| {
            Ok(finish::declare(ending, recipe))
        });
}

/// The blocks of a kernel that is sized at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    /// How many there are.
    pub grid: [u32; 3],
    /// The threads of each.
    pub threads: u32,
    /// The dynamic shared memory of each.
    pub shared_bytes: u32,
}

/// The items in their order, each once.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// The bytes of the widest copy.
const CHUNK: u32 = 16;
/// What a kernel takes that has almost nothing to do.
const LAUNCH_SECONDS: f64 = 2e-6;

/// The time to move this much through device memory, at the share of its peak that a copy reaches.
fn memory_seconds(card: &Properties, bytes: f64) -> f64 {
    bytes / (0.88e9 * f64::from(card.memory_bandwidth))
}

/// The time of this many cycles, at the share of the peak clock that a busy card keeps.
fn cycle_seconds(card: &Properties, cycles: f64) -> f64 {
    cycles / (0.88e6 * f64::from(card.megahertz))
}

/// The time of activities that overlap, though never perfectly.
fn slowest<const N: usize>(seconds: [f64; N]) -> f64 {
    seconds.iter().map(|seconds| seconds.powi(4)).sum::<f64>().sqrt().sqrt()
}
