//! Two custom epilogues: one traced, one written in CUDA.

use tilewright::codegen::KernelSet;
use tilewright::half::{bf16, f16};
use tilewright::kernels::{Flavor, Recipe};
use tilewright::trace::{Epilogue, EpilogueUses};

/// It reads everything but a second weight.
pub fn positional() -> Epilogue {
    let epilogue = Epilogue::new(|x| {
        let place = (x.batch() * 5 + x.row() * 3 + x.column()).cast::<f32>();
        let vectors = x.per_row(0) * x.per_column(1) - x.per_row(1) * x.per_column(0);
        x.scalar(0) * x.accumulator() + x.scalar(1) + x.matrix() + place + vectors
    });
    epilogue.unwrap()
}

pub fn traced() -> Recipe {
    Recipe::custom([Flavor::of::<bf16, bf16, f32>()], positional()).unwrap()
}

pub fn hand_written() -> Recipe {
    let uses = EpilogueUses { second: true, per_column: 1, matrix: true, ..Default::default() };
    // SAFETY: the function only computes on its input.
    let epilogue = unsafe { Epilogue::from_cuda("src/gemm/maxout.cuh", "maxout", uses) };
    Recipe::custom([Flavor::of::<f16, f16, f16>()], epilogue.unwrap()).unwrap()
}

pub fn add_to(kernels: &mut KernelSet) {
    traced().add_to(kernels, "traced");
    hand_written().add_to(kernels, "hand_written");
}
