//! Shares a large copy among rayon's threads.

use super::job::Job;
use crate::layout::strided_detail::moved;
use crate::layout::{Loop, LoopPlan};

/// Less than this does not pay for waking a thread.
const LEAST_TASK_BYTES: usize = 512 << 10;

/// How many tasks a copy of `bytes` is cut into. Spare ones even out the threads' speeds.
#[inline]
pub(super) fn tasks(bytes: usize) -> usize {
    match bytes / LEAST_TASK_BYTES {
        ..2 => 1,
        most => most.min(2 * rayon::current_num_threads() - 1),
    }
}

/// # Safety
/// As [`Job::run`].
pub(super) unsafe fn run(job: &Job, plan: &LoopPlan<2>, tasks: usize) {
    // Cutting the loop that reaches furthest on both sides leaves the longest runs.
    let reach = |level: &Loop<2>| {
        let strides =
            level.strides.map(isize::unsigned_abs).into_iter().filter(|stride| *stride > 0);
        strides.min().unwrap_or(0) * level.length
    };
    let cut = plan.loops().iter().max_by_key(|level| reach(level)).expect("a plan has a loop");
    if tasks < 2 || cut.length < 2 {
        // SAFETY: the caller's promise.
        return unsafe { job.run_here(plan, plan.size() * job.conversion.sizes[0]) };
    }
    let part = |start: usize, length: usize, tasks: usize| {
        let shorten =
            |level: &Loop<2>| if level == cut { Loop { length, ..*level } } else { *level };
        let first = moved(plan.offsets(), cut.strides, start as isize);
        // SAFETY: the two parts write different elements.
        unsafe { run(job, &LoopPlan::of_loops(plan.loops().iter().map(shorten), first), tasks) };
    };
    let middle = (cut.length / tasks * (tasks / 2)).max(cut.length / 3).max(1);
    rayon::join(
        || part(0, middle, tasks / 2),
        || part(middle, cut.length - middle, tasks.div_ceil(2)),
    );
}
