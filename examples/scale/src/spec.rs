//! What build.rs and the program share.
#![allow(dead_code, reason = "each of the two uses a part")]

use tilewright::codegen::{In, Kernel, Out};

tilewright::params! { pub struct Scale { src: In<f32>, dst: Out<f32>, factor: f32, len: u32 } }

pub fn scale() -> Kernel<Scale> {
    Kernel::new("src/scale.cu", "scale").threads(128)
}
