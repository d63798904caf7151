//! The hopper kernels.

use super::Recipe;
use crate::codegen::KernelSet;

pub(super) fn add_to(_kernels: &mut KernelSet, _name: &str, _recipe: &Recipe) {}
