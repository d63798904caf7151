//! Traces the closures, and compiles what they print.

#[path = "src/kernels.rs"]
mod kernels;
#[path = "src/recipe.rs"]
mod recipe;

use kernels::add;
use tilewright::{Build, BuildError};

fn main() -> Result<(), BuildError> {
    Build::new().kernel("row_sums", kernels::row_sums()?.kernel()?).compile()?;
    Build::new().kernel("add", add()?.kernel()?).compile()?;

    let mut kernels = tilewright::codegen::KernelSet::default();
    recipe::recipe().add_to(&mut kernels, "masked");
    tilewright::Build::new().kernels(kernels).compile()?;
    Ok(())
}
