//! Prints layouts and descriptors as CUDA index code.
