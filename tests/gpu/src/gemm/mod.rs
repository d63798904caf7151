//! Tests of gemm.
