//! Cuts a descriptor into runs, and groups them into batches.

use super::slope::{Cut, Line, guards_are_uniform};
use super::{MAX_RANK, Map};
use crate::layout::index::{Lane, Op};

/// The most runs in a batch.
pub(super) const MAX_LANES: usize = 256;
/// Words for the results of all steps that differ between the runs of a batch.
pub(super) const POOL: usize = 4096;

/// A batch holds `chunk` indices of dimension `split`, each with all of the later dimensions.
#[derive(Default)]
pub(super) struct Plan {
    /// The number of indices of each dimension; the one that is cut counts runs.
    pub counts: [i64; MAX_RANK],
    /// The coordinates from one place of a run up to the next are all padding, or none is.
    pub cut: Cut,
    /// The coordinates of a row's last run that come before the end of the row.
    pub tail: i64,
    pub stride: i64,
    pub split: usize,
    pub chunk: i64,
    /// The runs that one index of `split` takes.
    pub block: usize,
}

impl Plan {
    /// Leaves in `lines` how each step changes from one place of a run to the next.
    pub fn new(map: &Map, lines: &mut [Line]) -> Self {
        let (program, mut counts) = (&map.program, map.top.list.values);
        let inner = map.top.values().iter().rposition(|&length| length > 1).unwrap_or(0);
        let length = counts[inner];
        let slope = |lines: &[Line]| lines[program.outputs()[0].index()].slope;
        let mut cut = Cut::longest(inner, 1, length, program, lines);
        let stride = slope(lines);
        // Runs may continue each other though a guard tells them apart, as im2col's taps do.
        let is_short = (2..length).contains(&cut.len) && cut.phase == 0;
        if is_short && program.has_guards() && guards_are_uniform(program, lines, cut.len) {
            let joined = Cut::longest(inner, cut.len, (length - 1) / cut.len + 1, program, lines);
            let continues = stride.checked_mul(cut.len) == Some(slope(lines));
            cut = if continues { joined } else { Cut::longest(inner, 1, length, program, lines) };
        }
        let (run, last) = (cut.unit * cut.len, length - 1 + cut.unit * cut.phase);
        counts[inner] = last / run + 1;

        let results = program.steps().iter().filter(|step| step.inputs() != 0).count();
        let lanes = (POOL / (results + 1)).min(MAX_LANES) as i64;
        let (mut split, mut block) = (inner, 1);
        while split > 0 && counts[split].saturating_mul(block) <= lanes {
            block *= counts[split];
            split -= 1;
        }
        let chunk = counts[split].min(lanes / block);
        Self { counts, cut, tail: last % run + 1, stride, split, chunk, block: block as usize }
    }

    /// The coordinates in a whole run.
    pub fn run(&self) -> i64 {
        self.cut.unit * self.cut.len
    }

    /// Whether a run hangs over an end of its row.
    pub fn is_ragged(&self) -> bool {
        self.cut.phase > 0 || self.tail < self.run()
    }

    /// The coordinate where a dimension's `index` starts.
    pub fn coordinate(&self, dimension: usize, index: i64) -> i64 {
        let Cut { unit, len, phase, .. } = self.cut;
        if dimension == self.cut.dimension { (index * len - phase) * unit } else { index }
    }

    /// A dimension's coordinate in each run of the first batch.
    pub fn fill_coordinates<W: Lane>(&self, dimension: usize, lanes: &mut [W]) {
        let repeats =
            self.counts[dimension + 1..=self.cut.dimension].iter().product::<i64>() as usize;
        let period = repeats
            * if dimension == self.split { self.chunk } else { self.counts[dimension] } as usize;
        let (first, second) =
            (W::of(self.coordinate(dimension, 0)), W::of(self.coordinate(dimension, 1)));
        let step = W::apply(Op::Sub, second, first);
        let coordinates =
            core::iter::successors(Some(first), |&last| Some(W::apply(Op::Add, last, step)));
        if repeats == 1 {
            lanes[..period]
                .iter_mut()
                .zip(coordinates)
                .for_each(|(lane, coordinate)| *lane = coordinate);
        } else {
            lanes[..period]
                .chunks_mut(repeats)
                .zip(coordinates)
                .for_each(|(group, coordinate)| group.fill(coordinate));
        }
        let mut filled = period;
        while filled < lanes.len() {
            let count = filled.min(lanes.len() - filled);
            lanes.copy_within(..count, filled);
            filled += count;
        }
    }

    /// Whether a dimension's index differs between the runs of a batch.
    pub fn varies(&self, dimension: usize) -> bool {
        if dimension == self.split { self.chunk > 1 } else { self.counts[dimension] > 1 }
    }
}
