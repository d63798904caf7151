//! Launches the fill kernels.
