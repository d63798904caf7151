//! Launches the portable kernels.
