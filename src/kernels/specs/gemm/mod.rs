//! Products: GEMM, batches, einsum and convolution.
//!
//! Each is lowered to one [`Problem`]. The planner then chooses a kernel for it by a cost model.

mod flavor;
mod hook;
pub mod hopper;
pub mod portable;
mod problem;
mod product;
mod staging;

pub use flavor::*;
pub use hook::{HookOperands, HookVector};
pub use problem::*;
pub use product::*;
pub use staging::{Repack, Tensor};

use crate::codegen::KernelSet;

/// Adds the bundled kernels of this family.
pub fn add_to(kernels: &mut KernelSet) {
    Recipe::bundled().add_to(kernels, "gemm");
}

impl Recipe {
    /// Adds every kernel that these flavors need, in families whose names start with `name`.
    pub fn add_to(&self, kernels: &mut KernelSet, name: &str) {
        self.add_tilings_to(kernels, name, hopper::bundled_tilings);
    }

    /// [`add_to`](Self::add_to), with Hopper tilings of your own for each flavor.
    pub fn add_tilings_to(
        &self,
        kernels: &mut KernelSet,
        name: &str,
        tilings: fn(&Flavor) -> Vec<hopper::Tiling>,
    ) {
        hopper::add_to(kernels, name, self, tilings);
        portable::add_to(kernels, name, self);
    }
}
