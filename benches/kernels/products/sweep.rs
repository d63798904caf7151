//! Which candidates are timed to fit the planner's learned correction.

use std::collections::HashMap;

use tilewright::kernels::ProductPlan;

use super::Element;

/// Of each kernel, as long as their predicted time is within a factor of the best's.
const OF_EACH_KERNEL: usize = 3;
const WITHIN: f64 = 2.5;

/// The `best` first plans, and the first of each kernel, which the present fit may underrate.
pub(super) fn selection<T: Element, D: Element>(
    plans: Vec<ProductPlan<T, T, D>>,
    best: usize,
) -> Vec<ProductPlan<T, T, D>> {
    let slowest = plans[0].predicted_time().mul_f64(WITHIN);
    let mut counts = HashMap::<String, usize>::new();
    let is_wanted = |(rank, plan): &(usize, ProductPlan<T, T, D>)| {
        // A description names its kernel before any number.
        let kernel = plan.to_string().chars().take_while(|c| !c.is_ascii_digit()).collect();
        let count = counts.entry(kernel).or_default();
        *count += 1;
        *rank < best || *count <= OF_EACH_KERNEL && plan.predicted_time() < slowest
    };
    plans.into_iter().enumerate().filter(is_wanted).map(|(_, plan)| plan).collect()
}
