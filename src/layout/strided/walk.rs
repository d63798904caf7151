//! Runs planned loops on the host.

use super::strided_layout::MAX_RANK;
use super::{Loop, LoopOrder, LoopPlan, Strided};

/// `offsets` after `turns` turns of a loop.
#[inline(always)]
pub(crate) fn moved<const N: usize>(
    mut offsets: [usize; N],
    strides: [isize; N],
    turns: isize,
) -> [usize; N] {
    for i in 0..N {
        offsets[i] = offsets[i].wrapping_add_signed(strides[i].wrapping_mul(turns));
    }
    offsets
}

/// Moves to the next visit of nested `loops`. After the last, returns false.
#[inline(always)]
fn advance<const N: usize>(
    loops: &[Loop<N>],
    counters: &mut [usize],
    offsets: &mut [usize; N],
) -> bool {
    for (level, counter) in loops.iter().zip(counters).rev() {
        *counter += 1;
        if *counter < level.length {
            *offsets = moved(*offsets, level.strides, 1);
            return true;
        }
        *counter = 0;
        *offsets = moved(*offsets, level.strides, 1 - level.length as isize);
    }
    false
}

/// Runs nested `loops` of nonzero lengths from `offsets`. The body gets the offsets and each
/// loop's counter. It has one call site, so that it is inlined once.
#[inline(always)]
pub(crate) fn walk<const N: usize>(
    loops: &[Loop<N>],
    mut offsets: [usize; N],
    mut body: impl FnMut([usize; N], &[usize]),
) {
    let mut counters = [0; MAX_RANK + 1];
    let counters = &mut counters[..loops.len()];
    loop {
        body(offsets, counters);
        if !advance(loops, counters, &mut offsets) {
            return;
        }
    }
}

impl<const N: usize> LoopPlan<N> {
    /// Calls `run` with the operands' offsets at the start of each pass of the
    /// [innermost loop](Self::inner).
    #[inline(always)]
    pub fn for_each_run(&self, mut run: impl FnMut([usize; N])) {
        if self.inner().length != 0 {
            walk(
                self.outer(),
                self.offsets(),
                #[inline(always)]
                |offsets, _| run(offsets),
            );
        }
    }
}

/// Calls `run` with the first offsets and the innermost loop of each of its passes. The operands
/// have the same lengths.
#[inline(always)]
pub(crate) fn for_each_run<const N: usize>(
    operands: [&Strided; N],
    order: LoopOrder,
    mut run: impl FnMut([usize; N], Loop<N>),
) {
    let plan = LoopPlan::of_same_lengths(operands, order);
    let inner = plan.inner();
    plan.for_each_run(
        #[inline(always)]
        |offsets| run(offsets, inner),
    );
}

/// Calls `body` with the operands' offsets at each coordinate. They have the same lengths.
#[inline(always)]
pub(crate) fn for_each_offset<const N: usize>(
    operands: [&Strided; N],
    order: LoopOrder,
    mut body: impl FnMut([usize; N]),
) {
    for_each_run(
        operands,
        order,
        #[inline(always)]
        |first, inner| run_loop(first, inner, &mut body),
    );
}

/// Runs one loop from `first`.
#[inline(always)]
pub(crate) fn run_loop<const N: usize>(
    first: [usize; N],
    level: Loop<N>,
    body: &mut impl FnMut([usize; N]),
) {
    if level.is_contiguous() {
        (0..level.length).for_each(|i| body(moved(first, [1; N], i as isize)));
    } else {
        (0..level.length).for_each(|i| body(moved(first, level.strides, i as isize)));
    }
}

/// Calls `row` with the coordinate and the offset at the start of each pass of the innermost loop,
/// and that loop. It may change the coordinate along that loop's axis.
#[inline(always)]
pub(crate) fn for_each_row(layout: &Strided, mut row: impl FnMut(&mut [usize], usize, Loop<1>)) {
    if layout.is_empty() {
        return;
    }
    let plan = LoopPlan::of_same_lengths([layout], LoopOrder::Axes);
    let mut coordinate = [0; MAX_RANK];
    walk(
        plan.outer(),
        plan.offsets(),
        #[inline(always)]
        |[offset], counters| {
            for (level, counter) in plan.outer().iter().zip(counters) {
                coordinate[level.axis] = *counter;
            }
            row(&mut coordinate[..layout.rank()], offset, plan.inner());
        },
    );
}

/// The offsets of a layout in row-major order.
pub(crate) struct Cursor {
    plan: LoopPlan<1>,
    counters: [usize; MAX_RANK],
    run_start: [usize; 1],
    index_in_run: usize,
    left: usize,
}

impl Cursor {
    #[inline]
    pub(crate) fn new(layout: &Strided) -> Self {
        let plan = LoopPlan::of_same_lengths([layout], LoopOrder::Logical);
        let (run_start, left) = (plan.offsets(), layout.size());
        Self { plan, counters: [0; MAX_RANK], run_start, index_in_run: 0, left }
    }

    #[inline]
    fn next_run(&mut self) {
        let outer = self.plan.outer();
        advance(outer, &mut self.counters[..outer.len()], &mut self.run_start);
        self.index_in_run = 0;
    }
}

impl Iterator for Cursor {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let inner = self.plan.inner();
        if self.index_in_run == inner.length {
            self.next_run();
        }
        self.index_in_run += 1;
        Some(moved(self.run_start, inner.strides, self.index_in_run as isize - 1)[0])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    #[inline]
    fn fold<A, F: FnMut(A, usize) -> A>(mut self, mut all: A, mut f: F) -> A {
        let inner = self.plan.inner();
        while self.left > 0 {
            let (run, [start]) = (self.index_in_run..inner.length, self.run_start);
            self.left -= run.len();
            all = if inner.is_contiguous() {
                run.fold(all, |all, i| f(all, start + i))
            } else {
                run.fold(all, |all, i| f(all, moved([start], inner.strides, i as isize)[0]))
            };
            self.next_run();
        }
        all
    }
}
