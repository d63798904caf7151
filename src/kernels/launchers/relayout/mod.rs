//! Launches the relayout kernels.
