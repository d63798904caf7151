//! Launches the gemm kernels.
