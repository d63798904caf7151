//! Prints the descriptor as CUDA, and compiles the kernel with it.

#[path = "src/spec.rs"]
mod spec;

use tilewright::codegen::Kernel;

fn main() -> Result<(), tilewright::BuildError> {
    let kernel = Kernel::<spec::Im2col>::new("src/im2col.cu", "im2col");
    let kernel = kernel.threads(64).declare("Patches", &spec::Patches);
    tilewright::Build::new().kernel("im2col", kernel).compile()
}
