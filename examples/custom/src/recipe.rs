//! A product with an epilogue of its own, for both build.rs and the program.

use tilewright::half::bf16;
use tilewright::kernels::{Flavor, Recipe};
use tilewright::trace::Epilogue;

pub fn causal_mask() -> Epilogue {
    Epilogue::new(|x| x.column().le(x.row()).select(x.scalar(0) * x.accumulator(), -1e30)).unwrap()
}

pub fn recipe() -> Recipe {
    Recipe::custom([Flavor::of::<bf16, bf16, f32>()], causal_mask()).unwrap()
}
