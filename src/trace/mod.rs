//! Kernels and epilogues recorded from Rust closures.
