//! Computes the runs of a descriptor in batches.
//!
//! Interpreting the program for each element would cost a hundred times a compiled loop. So it is
//! run only for the start of each linear run, and for many runs at a time: each run has a lane,
//! each step is one vectorised pass over the lanes, and steps that cannot change are not repeated.

use super::plan::{MAX_LANES, POOL, Plan};
use super::scratch::Scratch;
use super::slope::Line;
use super::{MAX_RANK, Map};
use crate::layout::index::{Lane, Op, Operand, Program, Step, Value};

/// Runs that follow each other.
pub(super) struct Batch<'a> {
    /// For each run, the offset of its first coordinate that is not padding.
    pub starts: &'a [i64],
    /// For each run, the lengths of the padding before, of its valid part and of the padding after.
    /// Empty if all runs are whole and valid.
    pub parts: [&'a [usize]; 3],
}

/// A [`Walk`] of either width.
pub(super) trait Batches {
    /// Plans the walk, and gives the length and the stride that all runs have.
    fn start(&mut self) -> (usize, i64);
    fn next(&mut self) -> Option<Batch<'_>>;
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
    /// Starts with each lane's coordinate of the split dimension in the first batch.
    pool: Scratch<W, POOL>,
    /// The places where the valid part of each run begins, then those where it ends.
    places: Scratch<W, { 2 * MAX_LANES }>,
    parts: Scratch<usize, { 3 * MAX_LANES }>,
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
        let varying = (plan.split..=plan.cut.dimension)
            .fold(0, |bits, k| bits | u64::from(plan.varies(k)) << k);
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
                let place = if k == plan.split { 0 } else { place };
                plan.fill_coordinates(k, &mut pool[place..][..lanes]);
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
                    let moved = Slot::Same(W::of(
                        plan.coordinate(k, self.index[k]) - plan.coordinate(k, 0),
                    ));
                    match slot {
                        Slot::Same(_) => (Op::Add, Slot::Same(W::of(plan.coordinate(k, 0))), moved),
                        Slot::Lanes(_) if k == plan.split => (Op::Add, Slot::Lanes(0), moved),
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

    /// Splits each run into its padding and its valid part.
    #[inline(always)]
    fn clip(&mut self) {
        let (program, lanes) = (&self.map.program, self.starts.len());
        let Plan { cut, tail, counts, .. } = self.plan;
        // Only a row's first and last runs can hang over its ends. They are known by their starts.
        let [head, last] = [0, counts[cut.dimension] - 1]
            .map(|index| W::of(self.plan.coordinate(cut.dimension, index)));
        let input =
            program.steps().iter().position(|&step| step == Step::Input(cut.dimension as u8));
        let coordinates = input.map_or(Operand::Same(head), |i| self.slots[i].operand(&self.pool));
        let in_row = |at: W, unit: i64, tail: i64| {
            let begin = if at == head { W::of(cut.phase * unit) } else { W::of(0) };
            (begin, if at == last { W::of(tail) } else { W::of(cut.len * unit) })
        };

        let (firsts, ends) = self.places.split_at_mut(lanes);
        let tail_places = (tail - 1) / cut.unit + 1;
        coordinates.zip(firsts.iter_mut().zip(&mut *ends), |at, (first, end)| {
            (*first, *end) = in_row(at, 1, tail_places);
        });
        for (value, limit, slope) in guards(program, &self.lines) {
            let values = self.slots[value.index()].operand(&self.pool);
            W::clip(values, slope, W::of(limit), firsts, ends);
        }

        let between = |from: W, to: W| W::apply(Op::Sub, to, from).widen(false) as usize;
        let (befores, rest) = self.parts.split_at_mut(lanes);
        let (valids, afters) = rest.split_at_mut(lanes);
        let parts = befores.iter_mut().zip(valids.iter_mut().zip(afters));
        let runs = firsts.iter().zip(&*ends).zip(parts);
        coordinates.zip(runs, |at, ((&first, &end), (before, (valid, after)))| {
            let (begin, stop) = in_row(at, cut.unit, tail);
            let in_coordinates = |place| W::apply(Op::Mul, place, W::of(cut.unit)).min(stop);
            let (first, end) = (in_coordinates(first), in_coordinates(end));
            (*before, *valid, *after) =
                (between(begin, first), between(first, end), between(end, stop));
        });
    }

    /// Reads off where the valid part of each run starts.
    #[inline(always)]
    fn read(&mut self) {
        let (is_signed, origin) = (self.map.program.is_signed(), self.origin);
        let widen = |offset: W| offset.widen(is_signed).wrapping_sub(origin);
        let output = self.slots[self.map.program.outputs()[0].index()];
        if self.places.is_empty() {
            let offsets = output.operand(&self.pool);
            return offsets.zip(&mut *self.starts, |offset, start| *start = widen(offset));
        }
        self.clip();
        let per_place = W::of(self.plan.stride.wrapping_mul(self.plan.cut.unit));
        let runs = self.starts.iter_mut().zip(&*self.places);
        output.operand(&self.pool).zip(runs, |offset, (start, &first)| {
            *start = widen(W::apply(Op::Add, offset, W::apply(Op::Mul, first, per_place)));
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

/// Runs `passes` compiled for AVX2 where there is that, which halves their time. With 64-bit words,
/// the time goes to memory instead.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "only x86-64 with `std` reads it")]
fn with_widest_vectors<W>(passes: impl FnOnce()) {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    if const { size_of::<W>() == 4 } && is_x86_feature_detected!("avx2") {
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
                self.lines.grow(self.map.program.steps().len(), Line::FLAT);
                self.plan = Plan::new(self.map, &mut self.lines);
                let lanes = self.plan.block * self.plan.chunk as usize;
                self.prepare(lanes);
                self.starts.grow(lanes, 0);
                if self.map.program.has_guards() || self.plan.is_ragged() {
                    self.places.grow(2 * lanes, 0);
                    self.parts.grow(3 * lanes, 0);
                }
                (usize::try_from(self.plan.run()).expect("a run fits `usize`"), self.plan.stride)
            }

            fn next(&mut self) -> Option<Batch<'_>> {
                if self.changed == 0 {
                    return None;
                }
                let Plan { counts, split, chunk, block, .. } = &self.plan;
                let lanes = block * *chunk.min(&(counts[*split] - self.index[*split])) as usize;
                with_widest_vectors::<$word>(#[inline(always)] || {
                    self.compute();
                    self.read();
                });
                self.advance();
                let third = self.parts.len() / 3;
                let parts = [0, 1, 2].map(|k| &self.parts[k * third..][..third]);
                Some(Batch { starts: &self.starts[..lanes], parts })
            }
        }
    )*};
}
batches!(u32, u64);
