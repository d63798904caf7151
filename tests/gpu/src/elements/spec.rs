//! The kernels of these tests.

pub fn add_to(_kernels: &mut tilewright::codegen::KernelSet) {}
