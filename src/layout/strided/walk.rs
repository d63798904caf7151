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

/// Folds over the passes of the innermost loop: `run` gets the first offsets, and that loop, which
/// may be empty. The operands have the same lengths.
#[inline(always)]
pub(crate) fn fold_runs<const N: usize, A>(
    operands: [&Strided; N],
    order: LoopOrder,
    mut all: A,
    mut run: impl FnMut(A, [usize; N], Loop<N>) -> A,
) -> A {
    let Some((mut first, [outer, inner])) = LoopPlan::of_plain(operands, order) else {
        return fold_planned_runs(operands, order, all, run);
    };
    for _ in 0..outer.length {
        all = run(all, first, inner);
        first = moved(first, outer.strides, 1);
    }
    all
}

/// Kept apart, so that a small view does not pay for its stack frame.
#[inline(never)]
fn fold_planned_runs<const N: usize, A>(
    operands: [&Strided; N],
    order: LoopOrder,
    mut all: A,
    mut run: impl FnMut(A, [usize; N], Loop<N>) -> A,
) -> A {
    let mut plan = LoopPlan::unset();
    plan.set(operands, order);
    let (outer, inner, mut first) = (plan.outer(), plan.inner(), plan.offsets());
    let mut counters = [0; MAX_RANK];
    loop {
        all = run(all, first, inner);
        if !advance(outer, &mut counters[..outer.len()], &mut first) {
            return all;
        }
    }
}

/// Calls `body` with the operands' offsets at each coordinate. They have the same lengths.
#[inline(always)]
pub(crate) fn for_each_offset<const N: usize>(
    operands: [&Strided; N],
    order: LoopOrder,
    mut body: impl FnMut([usize; N]),
) {
    fold_runs(
        operands,
        order,
        (),
        #[inline(always)]
        move |(), first, inner| run_loop(first, inner, &mut body),
    );
}

/// Runs one loop from `first`.
#[inline(always)]
pub(crate) fn run_loop<const N: usize>(
    first: [usize; N],
    level: Loop<N>,
    body: &mut impl FnMut([usize; N]),
) {
    fold_loop(first, level, (), |(), offsets| body(offsets));
}

/// Below this length, a loop ends before a vector loop has started.
pub(crate) const SHORT: usize = 8;

/// Folds over `0..length`, where that is below [`SHORT`]. Knowing that, the compiler leaves it plain.
#[inline(always)]
pub(crate) fn fold_short<A>(length: usize, mut all: A, mut body: impl FnMut(A, usize) -> A) -> A {
    for i in 0..SHORT - 1 {
        if i == length {
            break;
        }
        all = body(all, i);
    }
    all
}

/// Folds over one loop from `first`.
#[inline(always)]
pub(crate) fn fold_loop<const N: usize, A>(
    first: [usize; N],
    level: Loop<N>,
    mut all: A,
    mut body: impl FnMut(A, [usize; N]) -> A,
) -> A {
    if level.length < SHORT {
        return fold_short(level.length, all, |all, i| {
            body(all, moved(first, level.strides, i as isize))
        });
    }
    if level.is_contiguous() {
        for i in 0..level.length {
            all = body(all, moved(first, [1; N], i as isize));
        }
    } else {
        for i in 0..level.length {
            all = body(all, moved(first, level.strides, i as isize));
        }
    }
    all
}

/// Calls `row` with the coordinate and the offset at the start of each pass of the innermost loop,
/// and that loop. It may change the coordinate along that loop's axis.
#[inline(always)]
pub(crate) fn for_each_row(layout: &Strided, mut row: impl FnMut(&mut [usize], usize, Loop<1>)) {
    // For a matrix, the rank and the axis become constants in the body.
    if let Some((first, [outer, inner])) = LoopPlan::of_plain([layout], LoopOrder::Axes) {
        let start = |turn: usize| moved(first, outer.strides, turn as isize)[0];
        if inner.axis == 1 {
            for turn in 0..outer.length {
                row(&mut [turn, 0], start(turn), Loop { axis: 1, ..inner });
            }
        } else {
            for turn in 0..outer.length {
                row(&mut [0, turn], start(turn), Loop { axis: 0, ..inner });
            }
        }
        return;
    }
    let plan = LoopPlan::of_same_lengths([layout], LoopOrder::Axes);
    let (mut coordinate, mut counters, mut first) = ([0; MAX_RANK], [0; MAX_RANK], plan.offsets());
    let (outer, mut more) = (plan.outer(), !layout.is_empty());
    while more {
        outer.iter().zip(&counters).for_each(|(level, counter)| coordinate[level.axis] = *counter);
        row(&mut coordinate[..layout.rank()], first[0], plan.inner());
        more = advance(outer, &mut counters[..outer.len()], &mut first);
    }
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
            let first = moved(self.run_start, inner.strides, self.index_in_run as isize);
            let rest = Loop { length: inner.length - self.index_in_run, ..inner };
            self.left -= rest.length;
            all = fold_loop(first, rest, all, |all, [offset]| f(all, offset));
            self.next_run();
        }
        all
    }
}
