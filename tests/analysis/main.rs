//! Atoms, analyses, the solver and pictures.

mod accesses;
#[path = "../algebra/random.rs"]
mod random;
