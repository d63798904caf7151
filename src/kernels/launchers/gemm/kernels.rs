//! The compiled kernels that a planner chooses from.

use std::sync::LazyLock;

use super::portable::PortableKernels;
use crate::cuda::Family;
use crate::kernels::specs::gemm::Recipe;
use crate::kernels::specs::gemm::hopper::{Config, HopperParams, PlanesParams};

/// The compiled kernels of one [`Recipe`]. Made by
/// [`include_gemm_kernels!`](crate::include_gemm_kernels).
pub struct GemmKernels {
    recipe: LazyLock<Recipe>,
    pub(super) hopper: Family<Config, HopperParams>,
    pub(super) planes: Family<(), PlanesParams>,
    pub(super) portable: PortableKernels,
}

impl GemmKernels {
    /// # Safety
    /// The families are those that `recipe` added to a build. Safe calls will launch them.
    #[doc(hidden)]
    pub const unsafe fn new(
        recipe: fn() -> Recipe,
        hopper: Family<Config, HopperParams>,
        planes: Family<(), PlanesParams>,
        portable: PortableKernels,
    ) -> Self {
        Self { recipe: LazyLock::new(recipe), hopper, planes, portable }
    }

    /// What they were compiled from.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }
}

/// Embeds the kernels that the build script added with `recipe.add_to(&mut kernels, name)`. Give
/// it the same recipe; after `add_tilings_to`, give it the same tilings too.
///
/// ```ignore
/// static MASKED: GemmKernels = include_gemm_kernels!("masked", recipe::recipe());
/// ```
#[macro_export]
macro_rules! include_gemm_kernels {
    ($name:literal, $recipe:expr) => {
        $crate::include_gemm_kernels!(
            $name,
            $recipe,
            $crate::kernels::specs::gemm::hopper::bundled_tilings
        )
    };
    ($name:literal, $recipe:expr, $tilings:expr) => {{
        let recipe = || $recipe;
        let hopper = $crate::include_family!(
            concat!($name, "_hopper"),
            $crate::kernels::specs::gemm::hopper::configurations(&$recipe, $tilings)
        );
        let planes = $crate::include_family!(
            concat!($name, "_planes"),
            $crate::kernels::specs::gemm::hopper::Planes::configurations(&$recipe)
        );
        let portable = $crate::include_portable_kernels!($name, $recipe);
        // SAFETY: a family keeps only the kernels whose whole configuration is the recipe's.
        unsafe { $crate::kernels::GemmKernels::new(recipe, hopper, planes, portable) }
    }};
}

/// The kernels that this crate's features ask for.
pub(super) static BUNDLED: GemmKernels = include_gemm_kernels!("gemm", Recipe::bundled());
