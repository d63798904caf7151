//! Atoms, analyses, the solver and pictures.

mod accesses;
mod atoms;
mod pictures;
#[path = "../algebra/random.rs"]
mod random;
mod solver;
