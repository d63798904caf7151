//! The fills and the elementwise map, as traced kernels on strided views.

mod element;
mod exchange;
pub(crate) mod linear;
mod linear_plan;
mod map;
pub(crate) mod patterns;
pub(crate) mod plan;
pub(crate) mod region;
mod stages;
mod sweep;
mod sweep_cost;
#[cfg(test)]
mod tests;
mod turn_along_one;
mod turn_by_list;
mod walk;
mod walk_plan;
mod words;

pub use map::Map;
#[doc(hidden)]
pub use map::MapParameters;
use patterns::Pattern;
pub use plan::{Fill, FillPlan};

use crate::codegen::KernelSet;

/// There is a kernel of each fill for elements of each of these sizes.
pub(crate) const ELEMENT_BYTES: [usize; 4] = [1, 2, 4, 8];

/// Each pattern with each size.
pub(crate) fn pattern_kernels() -> impl Iterator<Item = (Pattern, usize)> {
    Pattern::ALL.into_iter().flat_map(|pattern| ELEMENT_BYTES.map(|bytes| (pattern, bytes)))
}

/// Adds the bundled kernels of this family.
pub fn add_to(kernels: &mut KernelSet) {
    kernels
        .family("fill", pattern_kernels(), |(pattern, bytes)| match bytes {
            1 => pattern.trace::<u8>()?.kernel(),
            2 => pattern.trace::<u16>()?.kernel(),
            4 => pattern.trace::<u32>()?.kernel(),
            _ => pattern.trace::<u64>()?.kernel(),
        })
        .family("fill_linear", ELEMENT_BYTES, |bytes| match bytes {
            1 => linear::trace::<u8>()?.kernel(),
            2 => linear::trace::<u16>()?.kernel(),
            4 => linear::trace::<u32>()?.kernel(),
            _ => linear::trace::<u64>()?.kernel(),
        });
}
