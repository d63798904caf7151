//! The fills and the elementwise map. All are traced kernels on one walk over strided views.

mod map;
mod patterns;
mod plan;
#[cfg(test)]
mod tests;
mod walk;
pub(crate) mod walk_plan;

pub use map::{Map, MapParameters};
#[allow(unused_imports, reason = "only the launcher names them")]
pub(crate) use patterns::{FillKernel, FillParameters};
pub use plan::{Fill, FillPlan};

use crate::codegen::KernelSet;

/// Adds the bundled kernels of this family.
pub fn add_to(kernels: &mut KernelSet) {
    kernels.family("fill", FillKernel::all(), |kernel| match kernel.element_bytes {
        1 => kernel.trace::<u8>()?.kernel(),
        2 => kernel.trace::<u16>()?.kernel(),
        4 => kernel.trace::<u32>()?.kernel(),
        _ => kernel.trace::<u64>()?.kernel(),
    });
}
