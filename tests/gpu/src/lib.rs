//! Tests that need nvcc, and most of them a GPU.
