//! The index program, descriptors and their CUDA, each against its law.
//!
//! `TILEWRIGHT_CASES` sets how many random cases each law is tried on.

mod bridge;
mod curves;
mod distributions;
mod divisors;
mod host_cpp;
mod layouts;
mod model;
mod printed;
mod transforms;
mod views;

use proptest::test_runner::{Config, RngSeed};

fn cases(usual: u32) -> u32 {
    std::env::var("TILEWRIGHT_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

fn config(usual_cases: u32) -> Config {
    Config {
        cases: cases(usual_cases),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_local_rejects: u32::MAX,
        ..Config::default()
    }
}
