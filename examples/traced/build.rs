//! Traces the kernels, and compiles what they print.

#[path = "src/gemm.rs"]
mod gemm;
#[path = "src/transpose.rs"]
mod transpose;

fn main() -> Result<(), tilewright::BuildError> {
    let (transpose, gemm) = (transpose::trace()?.kernel()?, gemm::trace()?.kernel()?);
    tilewright::Build::new().kernel("transpose", transpose).kernel("gemm", gemm).compile()
}
