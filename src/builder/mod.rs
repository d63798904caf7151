//! Compiles kernels from a build script.
