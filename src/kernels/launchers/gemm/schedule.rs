//! The launches that compute one problem.

use crate::cuda::{Gpu, Launcher, Result};
use crate::kernels::specs::gemm::{Addresses, HookOperands, Problem, Recipe};

/// The compiled kernels of one `Recipe`.
pub struct GemmKernels {
    recipe: std::sync::LazyLock<Recipe>,
}

impl GemmKernels {
    /// What they were compiled from.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }
}

/// The kernels that this crate's features ask for.
pub(super) static BUNDLED: GemmKernels =
    GemmKernels { recipe: std::sync::LazyLock::new(Recipe::bundled) };

/// The kernels that a planner may choose from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Paths {
    /// All that the GPU can run.
    #[default]
    All,
    /// Only those that run on sm_80 and later.
    Portable,
}

/// One way to compute a problem. `Display` explains it in a line.
pub(super) struct Schedule {}

impl Schedule {
    /// The fastest by the cost model.
    pub fn choose(
        gpu: &Gpu,
        kernels: &'static GemmKernels,
        problem: &Problem,
        paths: Paths,
    ) -> Result<Self> {
        Ok(Self::candidates(gpu, kernels, problem, paths)?.swap_remove(0))
    }

    /// At least one, the fastest by the cost model first.
    pub fn candidates(
        _gpu: &Gpu,
        _kernels: &'static GemmKernels,
        _problem: &Problem,
        _paths: Paths,
    ) -> Result<Vec<Self>> {
        Err(crate::error!(Hardware, "no kernel was built for this product").into())
    }

    /// What the cost model expects it to take.
    pub fn seconds(&self) -> f64 {
        0.0
    }

    /// The scratch memory that it needs.
    pub fn workspace_bytes(&self) -> usize {
        0
    }

    /// Launches it. If its workspace cannot be allocated, nothing is written.
    ///
    /// # Safety
    /// The addresses have the problem's alignment or better. All that the problem reaches from
    /// them, and the hook's vectors, lie in buffers that `launcher` holds. The output overlaps
    /// neither itself nor anything else, but for an addend that is the output.
    pub unsafe fn launch(
        &self,
        _launcher: &mut Launcher<'_>,
        _addresses: &Addresses,
        _hook: &HookOperands,
    ) -> Result<()> {
        Ok(())
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("nothing")
    }
}
