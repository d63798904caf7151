//! Compiles the bundled kernels, by the route that any other crate takes.
//!
//! A build script cannot depend on its own crate, so it includes the pure modules by path.
#![allow(dead_code, unused_imports, unused_macros, unfulfilled_lint_expectations)]
// What the library exports is private here, and clippy would then rename it.
#![allow(clippy::wrong_self_convention)]

#[cfg(feature = "_bundled")]
#[path = "src/builder/mod.rs"]
mod builder;
#[cfg(feature = "_bundled")]
#[path = "src/codegen/mod.rs"]
mod codegen;
#[cfg(feature = "_bundled")]
#[path = "src/compile_time/mod.rs"]
mod compile_time;
#[cfg(feature = "_bundled")]
#[path = "src/element/mod.rs"]
mod element;
#[cfg(feature = "_bundled")]
#[path = "src/element_picker.rs"]
mod element_picker;
#[cfg(feature = "_bundled")]
#[path = "src/error.rs"]
mod error;
#[cfg(feature = "_bundled")]
#[path = "src/layout/mod.rs"]
mod layout;
#[cfg(feature = "_bundled")]
#[path = "src/kernels/specs/mod.rs"]
mod specs;
#[cfg(feature = "_bundled")]
#[path = "src/static_array.rs"]
mod static_array;
#[cfg(feature = "_bundled")]
#[path = "src/trace/mod.rs"]
mod trace;

/// Specs name each other by the path that they have in the library.
#[cfg(feature = "_bundled")]
mod kernels {
    pub(crate) use crate::specs;
}

#[cfg(feature = "_bundled")]
fn main() -> Result<(), builder::BuildError> {
    let mut kernels = codegen::KernelSet::default();
    #[cfg(feature = "fill")]
    specs::fill::add_to(&mut kernels);
    #[cfg(feature = "gemm-core")]
    specs::gemm::add_to(&mut kernels);
    #[cfg(feature = "relayout")]
    specs::relayout::add_to(&mut kernels);
    builder::Build::new().kernels(kernels).compile()
}

#[cfg(not(feature = "_bundled"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
