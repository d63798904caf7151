//! Layouts drawn as grids.
