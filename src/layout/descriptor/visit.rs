//! Visits every coordinate of a descriptor that is known only at run time.
//!
//! Interpreting the program for each element would cost some fifty times a compiled loop. So it is
//! run only for the first element of each linear run, and for a batch of runs at a time: each step
//! is one vectorised pass over the batch, and steps that cannot change are not repeated.

use super::slope::{Lines, longest_runs};
use super::{Descriptor, MAX_RANK, Map};
use crate::layout::index::{Lane, Op, Operand, Program, Step, Value, Width};

/// Coordinates that follow each other, row-major, and are all padding or evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The offset of the first, or `None` if they are padding.
    pub start: Option<i64>,
    /// What each further one adds to the offset.
    pub stride: i64,
    /// How many there are: at least one.
    pub len: usize,
}

impl<const N: usize> Descriptor<N> {
    /// Calls `visit` with the offset of every coordinate, row-major; `None` is padding.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Option<i64>)) {
        self.for_each_run(|run| match run.start {
            Some(start) => (0..run.len as i64).for_each(|k| visit(Some(start + k * run.stride))),
            None => (0..run.len).for_each(|_| visit(None)),
        });
    }

    /// [`for_each`](Self::for_each), a run at a time, so that `visit` can work on slices.
    ///
    /// ```
    /// use tilewright::layout::descriptor::{Descriptor, right_pad};
    ///
    /// let padded: Descriptor<1> =
    ///     Descriptor::<1>::packed(&[100])?.transform(&[right_pad(100, 28).on(&[0], &[0])])?;
    /// let mut runs = Vec::new();
    /// padded.for_each_run(|run| runs.push((run.start, run.len)));
    /// assert_eq!(runs, [(Some(0), 100), (None, 28)]);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(Run)) {
        for_each_batch(&self.map, &mut |batch| {
            let Batch { len, stride, .. } = *batch;
            for (&start, &(first, end)) in batch.starts.iter().zip(batch.valid) {
                if end.wrapping_sub(first) == len {
                    visit(Run { start: Some(start), stride, len });
                    continue;
                }
                let parts = [(None, first), (Some(start), end - first), (None, len - end)];
                for (start, len) in parts.into_iter().filter(|&(_, len)| len > 0) {
                    visit(Run { start, stride, len });
                }
            }
        });
    }
}

/// Linear runs of `len` coordinates each.
struct Batch<'a> {
    len: usize,
    stride: i64,
    /// For each run, the part that is not padding, and the offset where that starts.
    valid: &'a [(usize, usize)],
    starts: &'a [i64],
}

const MAX_LANES: usize = 128;
/// Words for the results of all steps that differ between lanes.
const POOL: usize = 4096;

fn for_each_batch(map: &Map, visit: &mut dyn FnMut(&Batch<'_>)) {
    match map.program.width() {
        Width::Narrow => Walk::<u32>::run(map, visit),
        Width::Wide => Walk::<u64>::run(map, visit),
    }
}

/// How the runs are grouped: a batch holds `chunk` indices of dimension `split`, each with all of
/// the later dimensions.
struct Plan {
    /// The number of indices of each dimension; that of `inner` counts runs.
    counts: [i64; MAX_RANK],
    inner: usize,
    run: i64,
    split: usize,
    chunk: i64,
    /// The lanes that one index of `split` takes.
    block: usize,
}

impl Plan {
    fn new(map: &Map, inner: usize, run: i64) -> Self {
        let steps = map.program.steps().iter();
        let results =
            steps.filter(|step| matches!(step, Step::Input(_) | Step::Apply { .. })).count();
        let lanes = (POOL / (results + 1)).min(MAX_LANES) as i64;
        let mut counts = map.top.list.values;
        counts[inner] /= run;
        let (mut split, mut block) = (inner, 1);
        while split > 0 && counts[split] <= lanes / block {
            block *= counts[split];
            split -= 1;
        }
        let chunk = counts[split].min(lanes / block);
        // With enough lanes already, it is cheaper to treat the split dimension as a scalar.
        let chunk = if block >= 48 { 1 } else { chunk };
        Self { counts, inner, run, split, chunk, block: block as usize }
    }

    fn unit(&self, dimension: usize) -> i64 {
        if dimension == self.inner { self.run } else { 1 }
    }
}

struct Walk<'a, W> {
    program: &'a Program,
    plan: &'a Plan,
    lines: &'a Lines,
    lanes: usize,
    /// A bit for each input that differs between the lanes of a batch.
    varying: u64,
    /// Each step's result: a scalar, or where in the pool its lanes start.
    scalars: [W; Program::MAX_STEPS],
    places: [Option<u16>; Program::MAX_STEPS],
    /// Starts with each lane's index of the split dimension, less the first lane's.
    pool: &'a mut [W; POOL],
}

impl<W: Lane> Walk<'_, W> {
    fn run(map: &Map, visit: &mut dyn FnMut(&Batch<'_>)) {
        let (program, lengths) = (&map.program, map.top.values());
        let inner = lengths.iter().rposition(|&length| length > 1).unwrap_or(0);
        let longest = if usize::try_from(lengths[inner]).is_ok() { lengths[inner] } else { 1 };
        let (run, lines) = longest_runs(program, inner, longest);
        let plan = Plan::new(map, inner, run);
        let mut walk = Walk {
            program,
            plan: &plan,
            lines: &lines,
            lanes: plan.block * plan.chunk as usize,
            varying: (plan.split..=inner)
                .filter(|&k| if k == plan.split { plan.chunk > 1 } else { plan.counts[k] > 1 })
                .fold(0, |bits, k| bits | 1 << k),
            scalars: [W::of(0); Program::MAX_STEPS],
            places: [None; Program::MAX_STEPS],
            pool: &mut [W::of(0); POOL],
        };
        walk.prepare();

        let stride = lines[program.outputs()[0].index()].slope;
        let (mut index, mut changed) = ([0; MAX_RANK], u64::MAX);
        let (mut valid, mut starts) = ([(0, 0); MAX_LANES], [0; MAX_LANES]);
        loop {
            let lanes =
                plan.block * plan.chunk.min(plan.counts[plan.split] - index[plan.split]) as usize;
            let (valid, starts) = (&mut valid[..lanes], &mut starts[..lanes]);
            walk.compute(&index, changed);
            walk.read(valid, starts, stride);
            visit(&Batch { len: run as usize, stride, valid, starts });
            changed = 0;
            for k in (0..=plan.split).rev() {
                let step = if k == plan.split { plan.chunk } else { 1 };
                changed |= 1 << k;
                index[k] = if plan.counts[k] - index[k] > step { index[k] + step } else { 0 };
                if index[k] > 0 {
                    break;
                } else if k == 0 {
                    return;
                }
            }
        }
    }

    /// Gives each varying step its lanes, and fills in those of the inputs.
    fn prepare(&mut self) {
        let mut end = self.lanes;
        for (i, &step) in self.program.steps().iter().enumerate() {
            match step {
                Step::Constant(number) | Step::Parameter(number) => self.scalars[i] = W::of(number),
                Step::Apply { op: Op::Guard, left, .. } => {
                    self.places[i] = self.places[left.index()]
                }
                _ if step.inputs() & self.varying == 0 => {}
                _ => {
                    self.places[i] = Some(end as u16);
                    if let Step::Input(k) = step {
                        let k = usize::from(k);
                        self.fill_indices(k, if k == self.plan.split { 0 } else { end });
                    }
                    end += self.lanes;
                }
            }
        }
    }

    fn fill_indices(&mut self, dimension: usize, place: usize) {
        let Plan { counts, inner, .. } = self.plan;
        let repeats: i64 = counts[dimension + 1..=*inner].iter().product();
        let groups = self.pool[place..][..self.lanes].chunks_mut(repeats as usize);
        for (group, index) in groups.zip((0..counts[dimension]).cycle()) {
            group.fill(W::of(index * self.plan.unit(dimension)));
        }
    }

    /// Runs the steps that depend on the `changed` inputs, for the batch that starts at `index`.
    fn compute(&mut self, index: &[i64; MAX_RANK], changed: u64) {
        for (i, &step) in self.program.steps().iter().enumerate() {
            if step.inputs() & changed == 0 && changed != u64::MAX {
                continue;
            }
            let first = |k: u8| W::of(index[usize::from(k)] * self.plan.unit(k.into()));
            match (step, self.places[i].map(usize::from)) {
                (Step::Input(k), None) => self.scalars[i] = first(k),
                (Step::Input(k), Some(place)) if usize::from(k) == self.plan.split => {
                    let (earlier, results) = self.pool.split_at_mut(place);
                    W::pass(
                        Op::Add,
                        Operand::Lanes(earlier),
                        Operand::Same(first(k)),
                        &mut results[..self.lanes],
                    );
                }
                (Step::Apply { op, left, right, .. }, None) => {
                    self.scalars[i] =
                        W::apply(op, self.scalars[left.index()], self.scalars[right.index()]);
                }
                (Step::Apply { op, left, right, .. }, Some(place)) if op != Op::Guard => {
                    let (earlier, results) = self.pool.split_at_mut(place);
                    let [left, right] = [left, right]
                        .map(|value| operand(&self.places, &self.scalars, earlier, value));
                    W::pass(op, left, right, &mut results[..self.lanes]);
                }
                _ => {}
            }
        }
    }

    /// Applies the guards to each run, and reads off where its valid part starts.
    fn read(&self, valid: &mut [(usize, usize)], starts: &mut [i64], stride: i64) {
        let operand = |value| operand(&self.places, &self.scalars, &self.pool[..], value);
        let guards = || {
            self.program.steps().iter().zip(self.lines).filter_map(|(&step, line)| match step {
                Step::Apply { op: Op::Guard, left, right, .. } => {
                    Some((operand(left), self.scalars[right.index()], line.slope))
                }
                _ => None,
            })
        };
        valid.fill((0, self.plan.run as usize));
        let mut is_cut = false;
        for (values, end, slope) in guards() {
            is_cut |= slope != 0;
            if slope == 0 {
                values.zip(valid, |value, part| part.1 = if value < end { part.1 } else { part.0 });
            } else {
                values.zip(valid, |value, part| *part = clip(*part, value, slope, end));
            }
        }
        let is_signed = self.program.is_signed();
        let offsets = operand(self.program.outputs()[0]);
        offsets.zip(starts, |offset, start| *start = offset.widen(is_signed));
        if is_cut {
            for (start, part) in starts.iter_mut().zip(valid) {
                *start =
                    W::of(start.wrapping_add(stride.wrapping_mul(part.0 as i64))).widen(is_signed);
            }
        }
    }
}

fn operand<'a, W: Lane>(
    places: &[Option<u16>],
    scalars: &[W],
    pool: &'a [W],
    value: Value,
) -> Operand<'a, W> {
    match places[value.index()] {
        Some(place) => Operand::Lanes(&pool[place.into()..]),
        None => Operand::Same(scalars[value.index()]),
    }
}

/// The part of `first..end` where `start + slope · k`, wrapped to a word, is below `limit`.
#[inline]
fn clip<W: Lane>((first, end): (usize, usize), start: W, slope: i64, limit: W) -> (usize, usize) {
    let word = |number: i64| W::of(number).widen(false) as u64;
    let limit = limit.widen(false);
    // Earlier guards hold from `first` on, so only from there is the value known not to wrap twice.
    let value = start.widen(false).wrapping_add(slope.wrapping_mul(first as i64));
    // A falling value is mirrored into a rising one.
    let value = if slope < 0 { (limit - 1).wrapping_sub(value) } else { value };
    let steps_to = |distance: u64| match slope.unsigned_abs() {
        1 => distance,
        slope => distance.div_ceil(slope),
    };
    let (below, inside) = match word(value) < limit as u64 {
        true => (0, limit as u64 - word(value)),
        false => (word(value.wrapping_neg()), limit as u64),
    };
    let after = |distance| first + steps_to(distance).min((end - first) as u64) as usize;
    (after(below), after(below.saturating_add(inside)))
}
