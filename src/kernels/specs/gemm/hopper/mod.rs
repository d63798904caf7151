//! The Hopper product: one persistent, warp-specialised kernel on TMA and wgmma.
//!
//! A [`Tiling`] and a flavor make a [`Config`], from which [`Tiles::new`] derives and proves every
//! layout. The kernel knows no matrices, only tensor maps whose coordinates are linear in a tile's
//! indices, so batches, einsum, convolution and split K are all the planner's doing.

mod choice;
mod cluster;
mod cost;
mod features;
mod kernel;
mod mapping;
mod menu;
mod params;
mod planes;
mod ring;
mod shifted;
mod sides;
mod steps;
mod tiles;
mod tiling;
mod traffic;
mod walk;
mod windows;

pub use choice::{Choice, Output, Waves, choices};
pub use cluster::{Cluster, ResidentClusters};
pub use mapping::{Map, Mapping};
pub use menu::{bundled_tilings, configurations};
pub use params::HopperParams;
pub use planes::{Planes, PlanesParams};
pub use sides::PHASES;
pub use tiles::Tiles;
pub use tiling::{Config, Form, Store, Tiling};

use super::{Flavor, Recipe};
use crate::codegen::KernelSet;

/// Adds the Hopper kernels of a recipe's flavors, in these tilings, as the family `name_hopper`.
pub(super) fn add_to(
    kernels: &mut KernelSet,
    name: &str,
    recipe: &Recipe,
    tilings: fn(&Flavor) -> Vec<Tiling>,
) {
    let kernel = |config: &Config| Ok(Tiles::new(config)?.kernel(recipe));
    kernels.family(&format!("{name}_hopper"), configurations(recipe, tilings), kernel);
    kernels.family(&format!("{name}_planes"), Planes::configurations(recipe), |()| {
        Ok(Planes::kernel())
    });
}
