#[path = "src/spec.rs"]
mod spec;

fn main() -> Result<(), tilewright::BuildError> {
    let mut build = tilewright::Build::new();
    build.family("gemm", spec::configurations(), spec::kernel).deny_slow_code().compile()
}
