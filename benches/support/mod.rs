//! Side-by-side timing for the host benchmarks.

use std::time::{Duration, Instant};

const ROUNDS: usize = 15;
const LEAST_SAMPLE: Duration = Duration::from_millis(2);

/// Seconds for one call of each entrant. They take turns, so that all meet the same machine, and
/// each keeps its best round, since other work on the machine only ever adds time.
pub fn race<const N: usize>(mut entrants: [&mut dyn FnMut(); N]) -> [f64; N] {
    let calls = entrants.each_mut().map(|entrant| {
        let mut calls = 1;
        while time(entrant, calls) < LEAST_SAMPLE {
            calls *= 2;
        }
        calls
    });
    let mut best = [f64::INFINITY; N];
    for _ in 0..ROUNDS {
        for ((entrant, calls), best) in entrants.iter_mut().zip(calls).zip(&mut best) {
            *best = best.min(time(entrant, calls).as_secs_f64() / f64::from(calls));
        }
    }
    best
}

fn time(entrant: &mut dyn FnMut(), calls: u32) -> Duration {
    let start = Instant::now();
    (0..calls).for_each(|_| entrant());
    start.elapsed()
}
