//! The gemm kernels.

use crate::codegen::KernelSet;

/// Adds the bundled kernels of this family.
pub fn add_to(_kernels: &mut KernelSet) {}
