//! The layout algebra, held against its laws by enumeration.
//!
//! `PROPTEST_CASES` raises the number of cases, and `PROPTEST_RNG_SEED` picks other ones.

mod declaring;
mod laws;
mod model;
mod random;
mod structure;
mod text;
