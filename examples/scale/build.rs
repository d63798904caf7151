//! Compiles the kernel.

#[path = "src/spec.rs"]
mod spec;

fn main() -> Result<(), tilewright::BuildError> {
    tilewright::Build::new().kernel("scale", spec::scale()).compile()
}
