//! The network: two hidden layers, of `x / sqrt(1 + x²)`.

use super::{FEATURES, Features};

const FIRST: usize = 96;
const SECOND: usize = 32;

/// No way is taken for faster than this share of its uncorrected time. Ways that seem slow are seldom
/// timed, and the planner need not look at them.
pub const LEAST_FACTOR: f64 = 0.75;
const MOST_FACTOR: f64 = 3.0;

struct Layer<const IN: usize, const OUT: usize> {
    weights: [[f32; OUT]; IN],
    biases: [f32; OUT],
}

struct Network {
    /// The least and the most of each feature that it was fitted to.
    ranges: [[f32; 2]; FEATURES],
    first: Layer<FEATURES, FIRST>,
    second: Layer<FIRST, SECOND>,
    last: Layer<SECOND, 1>,
}

#[allow(clippy::approx_constant, reason = "fitted numbers")]
static NETWORK: Network = include!("weights.in");

impl<const IN: usize, const OUT: usize> Layer<IN, OUT> {
    fn apply(&self, inputs: [f32; IN]) -> [f32; OUT] {
        let mut sums = self.biases;
        for (input, weights) in inputs.iter().zip(&self.weights) {
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += input * weight);
        }
        sums
    }
}

/// What the uncorrected time is to be multiplied by.
pub fn factor(features: &Features) -> f64 {
    let Network { ranges, first, second, last } = &NETWORK;
    let squash = |x: f32| x / (1.0 + x * x).sqrt();
    let known = std::array::from_fn(|i| features[i].max(ranges[i][0]).min(ranges[i][1]));
    let [logarithm] = last.apply(second.apply(first.apply(known).map(squash)).map(squash));
    f64::from(logarithm).exp().clamp(LEAST_FACTOR, MOST_FACTOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_past_its_range_counts_as_the_range_s_end() {
        let [least, most] = [0, 1].map(|end| factor(&NETWORK.ranges.map(|range| range[end])));
        assert_eq!(factor(&[f32::INFINITY; FEATURES]), most);
        for far in [f32::NEG_INFINITY, f32::NAN] {
            assert_eq!(factor(&[far; FEATURES]), least);
        }
    }

    #[test]
    fn the_factor_is_bounded_at_the_corners_of_the_ranges() {
        let corner = |period: usize| {
            factor(&std::array::from_fn(|i| NETWORK.ranges[i][usize::from(i % period == 0)]))
        };
        let factors = Vec::from_iter((1..=FEATURES).map(corner));
        assert!(factors.iter().all(|factor| (LEAST_FACTOR..=MOST_FACTOR).contains(factor)));
        assert!(factors.iter().any(|&factor| factor != factors[0]));
    }
}
