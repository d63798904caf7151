//! Computes the runs of a descriptor in batches.
//!
//! Interpreting the program for each element would cost a hundred times a compiled loop. So it is
//! run only for the start of each linear run, and for many runs at a time: each run has a lane,
//! each step is one vectorised pass over the lanes, and steps that cannot change are not repeated.

use super::scratch::Scratch;
use super::slope::{Cut, Line};
use super::{MAX_RANK, Map};
use crate::layout::index::{Lane, Op, Operand, Program, Step, Value};

const MAX_LANES: usize = 256;
/// Words for the results of all steps that differ between lanes.
const POOL: usize = 4096;

/// Runs that follow each other.
pub(super) struct Batch<'a> {
    /// For each run, the offset of its first coordinate that is not padding.
    pub starts: &'a [i64],
    /// Where the part of each run that is not padding begins and ends. Empty if none is padding.
    pub firsts: &'a [usize],
    pub ends: &'a [usize],
}

/// A [`Walk`] of either width.
pub(super) trait Batches {
    /// Plans the walk, and gives the length and the stride that all runs have.
    fn start(&mut self) -> (usize, i64);
    fn next(&mut self) -> Option<Batch<'_>>;
}

/// How the runs are grouped: a batch holds `chunk` indices of dimension `split`, each with all of
/// the later dimensions.
#[derive(Default)]
struct Plan {
    /// The number of indices of each dimension; that of `inner` counts runs.
    counts: [i64; MAX_RANK],
    inner: usize,
    /// A run is `places` groups of `unit` coordinates. Each group is all padding or none.
    places: i64,
    unit: i64,
    stride: i64,
    split: usize,
    chunk: i64,
    /// The lanes that one index of `split` takes.
    block: usize,
}

impl Plan {
    /// Leaves in `lines` how each step changes from one place of a run to the next.
    fn new(map: &Map, lines: &mut [Line]) -> Self {
        let (program, mut counts) = (&map.program, map.top.list.values);
        let inner = map.top.values().iter().rposition(|&length| length > 1).unwrap_or(0);
        let slope = |lines: &[Line]| lines[program.outputs()[0].index()].slope;
        let len = if usize::try_from(counts[inner]).is_ok() { counts[inner] } else { 1 };
        let mut cut = Cut { dimension: inner, unit: 1, len }.shortened(program, lines);
        let stride = slope(lines);
        // Runs may continue each other though a guard tells them apart, as im2col's taps do.
        if (2..len).contains(&cut.len)
            && program.has_guards()
            && guards(program, lines).all(|guard| guard.2 == 0)
        {
            let joined = Cut { unit: cut.len, len: len / cut.len, ..cut }.shortened(program, lines);
            let continues = stride.checked_mul(cut.len) == Some(slope(lines));
            cut = if continues { joined } else { cut.shortened(program, lines) };
        }
        counts[inner] /= cut.unit * cut.len;

        let results = program.steps().iter().filter(|step| step.inputs() != 0).count();
        let lanes = (POOL / (results + 1)).min(MAX_LANES) as i64;
        let (mut split, mut block) = (inner, 1);
        while split > 0 && counts[split].saturating_mul(block) <= lanes {
            block *= counts[split];
            split -= 1;
        }
        let chunk = counts[split].min(lanes / block);
        Self {
            counts,
            inner,
            places: cut.len,
            unit: cut.unit,
            stride,
            split,
            chunk,
            block: block as usize,
        }
    }

    /// The coordinate of a dimension's `index`.
    fn coordinate(&self, dimension: usize, index: i64) -> i64 {
        if dimension == self.inner { index * self.places * self.unit } else { index }
    }

    /// Whether a dimension's index differs between the lanes of a batch.
    fn varies(&self, dimension: usize) -> bool {
        if dimension == self.split { self.chunk > 1 } else { self.counts[dimension] > 1 }
    }
}

/// Each guard's operand, limit and slope.
fn guards(program: &Program, lines: &[Line]) -> impl Iterator<Item = (Value, i64, i64)> {
    program.steps().iter().zip(lines).filter_map(|(&step, line)| match step {
        Step::Apply { op: Op::Guard, left, right, .. } => {
            Some((left, program.number(right), line.slope))
        }
        _ => None,
    })
}

/// Where a step's result is.
#[derive(Clone, Copy)]
enum Slot<W> {
    Same(W),
    /// Its lanes start here in the pool.
    Lanes(usize),
}

impl<W: Copy> Slot<W> {
    fn operand(self, pool: &[W]) -> Operand<'_, W> {
        match self {
            Self::Same(value) => Operand::Same(value),
            Self::Lanes(place) => Operand::Lanes(&pool[place..]),
        }
    }
}

pub(super) struct Walk<'a, W> {
    map: &'a Map,
    /// What is subtracted from each offset.
    origin: i64,
    plan: Plan,
    /// The index of the next batch's first lane, and a bit for each entry that is new.
    index: [i64; MAX_RANK],
    changed: u64,
    lines: Scratch<Line, { Program::MAX_STEPS }>,
    slots: Scratch<Slot<W>, { Program::MAX_STEPS }>,
    /// Starts with each lane's coordinate of the split dimension, less the first lane's.
    pool: Scratch<W, POOL>,
    /// The places where the valid part of each run begins, then those where it ends.
    places: Scratch<W, { 2 * MAX_LANES }>,
    /// The same, in coordinates.
    parts: Scratch<usize, { 2 * MAX_LANES }>,
    starts: Scratch<i64, MAX_LANES>,
}

impl<'a, W: Lane> Walk<'a, W> {
    #[inline(always)]
    pub fn new(map: &'a Map, origin: i64) -> Self {
        Self {
            map,
            origin,
            plan: Plan::default(),
            index: [0; MAX_RANK],
            changed: u64::MAX,
            lines: Scratch::new(),
            slots: Scratch::new(),
            pool: Scratch::new(),
            places: Scratch::new(),
            parts: Scratch::new(),
            starts: Scratch::new(),
        }
    }

    /// Gives each step its slot, and fills in the lanes of the inputs.
    fn prepare(&mut self, lanes: usize) {
        let Self { plan, slots, pool, .. } = self;
        let varying =
            (plan.split..=plan.inner).fold(0, |bits, k| bits | u64::from(plan.varies(k)) << k);
        pool.grow(lanes, W::of(0));
        for &step in self.map.program.steps() {
            let slot = match step {
                Step::Constant(number) | Step::Parameter(number) => Slot::Same(W::of(number)),
                _ if step.inputs() & varying == 0 => Slot::Same(W::of(0)),
                Step::Apply { op: Op::Guard, left, .. } => slots[left.index()],
                _ => Slot::Lanes(pool.grow(lanes, W::of(0))),
            };
            slots.grow(1, slot);
            if let (Step::Input(k), Slot::Lanes(place)) = (step, slot) {
                let k = usize::from(k);
                let repeats = plan.counts[k + 1..=plan.inner].iter().product::<i64>() as usize;
                let (mut index, mut left) = (0, repeats);
                for lane in &mut pool[if k == plan.split { 0 } else { place }..][..lanes] {
                    *lane = W::of(plan.coordinate(k, index));
                    left -= 1;
                    if left == 0 {
                        (index, left) =
                            (if index + 1 == plan.counts[k] { 0 } else { index + 1 }, repeats);
                    }
                }
            }
        }
    }

    /// Runs the steps that depend on what has changed.
    #[inline(always)]
    fn compute(&mut self) {
        let (plan, lanes) = (&self.plan, self.starts.len());
        let (slots, pool) = (&mut *self.slots, &mut *self.pool);
        for (i, &step) in self.map.program.steps().iter().enumerate() {
            if step.inputs() & self.changed == 0 && self.changed != u64::MAX {
                continue;
            }
            let (op, left, right) = match (step, slots[i]) {
                (Step::Input(k), slot) => {
                    let k = usize::from(k);
                    let first = Slot::Same(W::of(plan.coordinate(k, self.index[k])));
                    match slot {
                        Slot::Same(_) => (Op::Add, Slot::Same(W::of(0)), first),
                        Slot::Lanes(_) if k == plan.split => (Op::Add, Slot::Lanes(0), first),
                        Slot::Lanes(_) => continue,
                    }
                }
                (Step::Apply { op: Op::Guard, .. }, Slot::Lanes(_)) => continue,
                (Step::Apply { op, left, right, .. }, _) => {
                    (op, slots[left.index()], slots[right.index()])
                }
                _ => continue,
            };
            if let (Slot::Same(left), Slot::Same(right)) = (left, right) {
                slots[i] = Slot::Same(W::apply(op, left, right));
            } else if let Slot::Lanes(place) = slots[i] {
                let (earlier, results) = pool.split_at_mut(place);
                W::pass(op, left.operand(earlier), right.operand(earlier), &mut results[..lanes]);
            }
        }
    }

    /// Applies the guards to each run, and reads off where its valid part starts.
    #[inline(always)]
    fn read(&mut self) {
        let (program, lanes) = (&self.map.program, self.starts.len());
        let operand = |value: Value| self.slots[value.index()].operand(&self.pool);
        let (offsets, starts) = (operand(program.outputs()[0]), &mut *self.starts);
        let (is_signed, origin, stride) = (program.is_signed(), self.origin, self.plan.stride);
        let widen = |offset: W| offset.widen(is_signed).wrapping_sub(origin);
        if self.places.is_empty() {
            return offsets.zip(starts, |offset, start| *start = widen(offset));
        }
        let (firsts, ends) = self.places.split_at_mut(lanes);
        firsts.fill(W::of(0));
        ends.fill(W::of(self.plan.places));
        for (value, limit, slope) in guards(program, &self.lines) {
            W::clip(operand(value), slope, W::of(limit), firsts, ends);
        }
        let unit = self.plan.unit as usize;
        for (part, place) in self.parts.iter_mut().zip(&*self.places) {
            *part = place.widen(false) as usize * unit;
        }
        offsets.zip(starts.iter_mut().zip(&*self.parts), |offset, (start, &first)| {
            let skipped = W::apply(Op::Mul, W::of(stride), W::of(first as i64));
            *start = widen(W::apply(Op::Add, offset, skipped));
        });
    }

    /// Moves to the next batch. After the last one, nothing has changed.
    fn advance(&mut self) {
        let Self { plan, index, .. } = self;
        let mut changed = 0;
        self.changed = 0;
        for k in (0..=plan.split).rev() {
            let step = if k == plan.split { plan.chunk } else { 1 };
            changed |= 1 << k;
            if plan.counts[k] - index[k] > step {
                index[k] += step;
                self.changed = changed;
                return;
            }
            index[k] = 0;
        }
    }
}

/// Runs `passes` compiled for AVX2 where there is that, which halves their time.
#[inline(always)]
fn with_widest_vectors(passes: impl FnOnce()) {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(passes: impl FnOnce()) {
            passes();
        }
        // SAFETY: the processor has just said that it has AVX2.
        return unsafe { with_avx2(passes) };
    }
    passes();
}

/// Not generic, so that the walk is compiled once, here, and not in each caller's crate.
macro_rules! batches {
    ($($word:ty),*) => {$(
        impl Batches for Walk<'_, $word> {
            fn start(&mut self) -> (usize, i64) {
                self.lines.grow(self.map.program.steps().len(), Line::flat(0));
                self.plan = Plan::new(self.map, &mut self.lines);
                let lanes = self.plan.block * self.plan.chunk as usize;
                self.prepare(lanes);
                self.starts.grow(lanes, 0);
                if self.map.program.has_guards() {
                    self.places.grow(2 * lanes, 0);
                    self.parts.grow(2 * lanes, 0);
                }
                ((self.plan.places * self.plan.unit) as usize, self.plan.stride)
            }

            fn next(&mut self) -> Option<Batch<'_>> {
                if self.changed == 0 {
                    return None;
                }
                let Plan { counts, split, chunk, block, .. } = &self.plan;
                let lanes = block * *chunk.min(&(counts[*split] - self.index[*split])) as usize;
                with_widest_vectors(#[inline(always)] || {
                    self.compute();
                    self.read();
                });
                self.advance();
                let (firsts, ends) = self.parts.split_at(self.parts.len() / 2);
                Some(Batch { starts: &self.starts[..lanes], firsts, ends })
            }
        }
    )*};
}
batches!(u32, u64);
