//! Deals a linear fill out to threads.
//!
//! Floats round after each dimension's term, so dimensions cannot merge, and finding a lane's
//! coordinates costs more than storing it. So a thread finds them once, and then takes many *turns*
//! that move along a single dimension, the *turned* one. Its lanes keep their terms of all others.
//!
//! The lanes are neighbours in a *row*: the fastest dimensions, as far as they are contiguous and
//! faster than the turned one. Where that is contiguous too, they run on from one row into the next.

use super::region::{LAUNCH_ELEMENTS, RANK, Region, VECTOR_BYTES};
use crate::element::ScalarKind;
use crate::error::expect;
use crate::layout::index::Divisor;
use crate::trace::{Divisors, Table, Value};

pub const THREADS: u32 = 128;
/// The terms that follow the turned dimension's wait in shared memory, a vector for each.
pub const MOST_LATER_TERMS: usize = 8;
/// About as many threads as a large card runs at once.
const CARD_THREADS: f64 = 2e5;
/// The instructions that a thread can execute for a vector while memory takes it.
const FREE_INSTRUCTIONS: f64 = 135.0;
const TURNS: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];
/// A lane up to three rows outside its own has a multiple of this added to its turned coordinate,
/// so that no turn brings it within that dimension.
const NOWHERE: u32 = LAUNCH_ELEMENTS as u32;

/// The digits of a thread's number, lowest first: the base of each, and what it adds to the offset,
/// to the position among the dimensions that are not turned, to the turned coordinate, and to the
/// column in the row. Then their number, and that of the threads.
pub type Digits = (Divisors<RANK>, Table<u64, RANK>, [Table<u32, RANK>; 3], [Value<u32>; 2]);
/// The dimensions that are not turned, in their order: the pitch of each among the positions, its
/// length, its coefficient and its first coordinate. Then their number, how many of them are added
/// before the turned one, and the positions from the first lane to the last within one row.
pub type Others = ([Divisors<RANK>; 2], [Table<u64, RANK>; 2], [Value<u32>; 3]);
/// 1. The length of a row.
/// 2. The first offset, and the strides of a lane and of a turn.
/// 3. What is added to a column to keep it positive, the turned coordinate of the sum 0, and that
///    of each further row; and 1 for vectors.
pub type Lanes = (Divisors<1>, [Value<u64>; 3], [Value<u32>; 4]);
/// The turned dimension's coefficient and first coordinate; its length, the turns and their step.
pub type Turned = ([Value<u64>; 2], [Value<u32>; 3]);

type Arguments = (
    ([Divisor; RANK], [u64; RANK], [[u32; RANK]; 3], [u32; 2]),
    ([[Divisor; RANK]; 2], [[u64; RANK]; 2], [u32; 3]),
    ([Divisor; 1], [u64; 3], [u32; 4]),
    ([u64; 2], [u32; 3]),
);

/// An 8-bit float takes many instructions to compute with, and has few values.
pub fn is_coarse(kind: ScalarKind) -> bool {
    kind.is_float() && kind.bytes() == 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// Aligned vectors, in rows that follow each other along the turned dimension.
    Packed,
    /// Aligned vectors, in rows with gaps between them.
    Rows,
    /// Single elements, far apart in the turned dimension. The row is one element.
    Apart,
}

#[derive(Clone, Copy, Default)]
struct Digit {
    base: usize,
    offset: isize,
    position: usize,
    turned: usize,
    column: usize,
}

/// One way to cover a region.
#[derive(Clone, Copy, Debug)]
pub struct Sweep<'a> {
    region: &'a Region,
    kind: ScalarKind,
    form: Form,
    turned: usize,
    /// How many of the fastest dimensions make a row, and its length.
    row_rank: usize,
    row: usize,
    /// What a turn adds to the turned coordinate.
    step: usize,
    pub most_turns: usize,
}

impl<'a> Sweep<'a> {
    /// The cheapest for one of a region's [`pieces`](Region::pieces), in an aligned buffer.
    pub fn new(region: &'a Region, kind: ScalarKind) -> Self {
        let cheapest = |sweeps: &mut dyn Iterator<Item = Self>| {
            let costed = sweeps.map(|sweep| (sweep.cost(), sweep));
            let least = costed.min_by(|one, other| one.0.total_cmp(&other.0));
            least.expect("lanes can always lie apart along the last dimension").1
        };
        let sweep = cheapest(&mut Self::all(region, kind).into_iter());
        cheapest(&mut TURNS.map(|most_turns| Self { most_turns, ..sweep }).into_iter())
    }

    /// Those that the kernel can do, each with a plausible number of turns.
    pub fn all(region: &'a Region, kind: ScalarKind) -> Vec<Self> {
        let (order, lanes) = (region.by_speed(), VECTOR_BYTES / kind.bytes());
        let most_turns = (region.size() / lanes / CARD_THREADS as usize).clamp(1, 4 * lanes);
        // The length of the row of each rank.
        let mut rows = vec![1];
        for &d in &order {
            let row = rows[rows.len() - 1];
            if region.stride(d) != row as isize {
                break;
            }
            rows.push(row * region.length(d));
        }
        let contiguous = rows.len() - 1;

        let mut sweeps = Vec::new();
        for (speed, &turned) in order.iter().enumerate() {
            let aligning = lanes >> (region.stride(turned) | lanes as isize).trailing_zeros();
            let form = if speed < contiguous { Form::Packed } else { Form::Rows };
            let forms = [(form, speed.min(contiguous), aligning), (Form::Apart, 0, lanes)];
            for (form, row_rank, least) in forms {
                let (row, mut step) = (rows[row_rank], least);
                loop {
                    let sweep =
                        Self { region, kind, form, turned, row_rank, row, step, most_turns };
                    sweeps.extend(sweep.is_possible().then_some(sweep));
                    // A longer step gains nothing once a block writes whole sectors in a row.
                    let is_enough =
                        sweep.slots() >= THREADS as usize && sweep.slots().is_multiple_of(2);
                    if is_enough || step >= region.length(turned) {
                        break;
                    }
                    step *= 2;
                }
            }
        }
        sweeps
    }

    fn is_possible(&self) -> bool {
        let has_room_for_digits = || Self { most_turns: 1, ..*self }.digits().len() <= RANK;
        self.later_terms() <= MOST_LATER_TERMS
            && (self.form != Form::Rows || self.row >= self.lanes())
            && (self.region.rank() < RANK || has_room_for_digits())
    }

    fn lanes(&self) -> usize {
        VECTOR_BYTES / self.kind.bytes()
    }

    /// The terms that are added after the turned dimension's. Integers may be added in any order.
    fn later_terms(&self) -> usize {
        if self.kind.is_float() { self.region.rank() - 1 - self.turned } else { 0 }
    }

    /// The elements that follow each other without a gap, as far as the lanes know.
    fn run(&self) -> usize {
        self.row * if self.form == Form::Packed { self.region.length(self.turned) } else { 1 }
    }

    /// The most lanes that a run's first vector may have before the run starts.
    fn lead_in(&self) -> usize {
        let (region, lanes) = (self.region, self.lanes());
        let run = self.run();
        let is_outside =
            |&d: &usize| region.length(d) > 1 && region.stride(d).unsigned_abs() >= run;
        let strides = (0..region.rank()).filter(is_outside).map(|d| region.stride(d) as usize);
        if strides.fold(region.offset(), |all, one| all | one) % lanes == 0 { 0 } else { lanes - 1 }
    }

    /// Of a run.
    fn vectors(&self) -> usize {
        (self.lead_in() + self.run()).div_ceil(self.lanes())
    }

    /// The threads whose lanes are neighbours in each turn.
    fn slots(&self) -> usize {
        match self.form {
            Form::Packed => (self.step * self.row / self.lanes()).min(self.vectors()),
            Form::Rows => self.vectors(),
            Form::Apart => self.step / self.lanes(),
        }
    }

    /// The turns of a thread, and the groups of threads that share the turned dimension.
    fn turns(&self) -> [usize; 2] {
        let all = match self.form {
            Form::Packed => self.vectors().div_ceil(self.slots()),
            _ => self.region.length(self.turned).div_ceil(self.step),
        };
        let groups = all.div_ceil(self.most_turns);
        [all.div_ceil(groups), groups]
    }

    /// The instructions of a thread for each useful vector, or what takes as long.
    fn instructions(&self) -> f64 {
        let (region, [turns, groups], is_ragged) = (self.region, self.turns(), self.lead_in() > 0);
        let [lanes, length, slots] =
            [self.lanes(), region.length(self.turned), self.slots()].map(|n| n as f64);
        // One thread that does more holds up its whole warp.
        let share_of_warps = |threads: f64| (32.0 * threads).min(1.0);
        let is_level = !is_ragged && self.row.is_multiple_of(self.lanes());
        let straddling = if is_level { 0.0 } else { share_of_warps(lanes / self.row as f64) };
        let mut computing = 8.0
            + lanes * (1.0 + 5.0 * straddling)
            + (3.0 + lanes / 2.0) * self.later_terms() as f64;
        let is_coarse = is_coarse(self.kind);
        if is_coarse {
            // Ten times the work, but only in the turns that change the rounded coordinate.
            computing *= 10.0 * (48.0 * self.step as f64 / length + 1.0 / turns as f64).min(1.0);
        }
        let singly = 14.0 * lanes;
        let storing = match self.form {
            Form::Apart if region.stride(self.turned).unsigned_abs() > region.finest_stride() => {
                1.25 * singly
            }
            Form::Apart => singly * (1.0 + 8.0 / slots.min(32.0)),
            _ => {
                let ends =
                    usize::from(is_ragged) + usize::from(!self.run().is_multiple_of(self.lanes()));
                let splits_sectors = is_ragged || self.slots() % 2 == 1;
                singly * share_of_warps(ends as f64 / self.vectors() as f64)
                    + 200.0 / slots.min(THREADS.into())
                    + if splits_sectors { 10.0 } else { 0.0 }
            }
        };
        let each_lane = if is_coarse { 36.0 } else { 8.0 };
        let starting = 80.0 + 10.0 * lanes + region.rank() as f64 * (30.0 + each_lane * lanes);
        let across = if self.form == Form::Rows { self.step } else { 1 };
        let made = (across * turns * groups) as f64 * slots * lanes;
        (25.0 + computing + storing + starting / turns as f64) * made / (length * self.row as f64)
    }

    /// In proportion to the time. The last threads to start leave part of the card idle.
    fn cost(&self) -> f64 {
        let vectors = self.region.size() as f64 / self.lanes() as f64;
        let idling = 0.18 * CARD_THREADS * self.turns()[0] as f64 / vectors;
        (self.instructions().powi(8) + FREE_INSTRUCTIONS.powi(8)).powf(0.125) * (1.0 + idling)
    }

    /// For each dimension but the turned one, its pitch among the positions, which follow memory.
    fn pitches(&self) -> [usize; RANK] {
        let (mut pitches, mut pitch) = ([1; RANK], 1);
        for d in self.region.by_speed().into_iter().filter(|&d| d != self.turned) {
            pitches[d] = pitch;
            pitch *= self.region.length(d);
        }
        pitches
    }

    /// In the order of memory, so that neighbouring threads write neighbouring elements.
    fn digits(&self) -> Vec<Digit> {
        let (region, pitches, [turns, groups]) = (self.region, self.pitches(), self.turns());
        let along_turned = |base, turned: usize| Digit {
            base,
            offset: region.stride(self.turned).wrapping_mul(turned as isize),
            turned,
            ..Digit::default()
        };
        let mut digits = Vec::new();
        if self.form != Form::Apart {
            digits.push(Digit { base: self.slots(), column: self.lanes(), ..Digit::default() });
        }
        for d in region.by_speed().into_iter().skip(self.row_rank) {
            if d == self.turned {
                let within = match self.form {
                    Form::Packed => 1,
                    Form::Rows => self.step.min(region.length(d)),
                    Form::Apart => self.slots(),
                };
                digits.extend([along_turned(within, 1), along_turned(groups, turns * self.step)]);
            } else {
                let (base, offset) = (region.length(d), region.stride(d));
                digits.push(Digit { base, offset, position: pitches[d], ..Digit::default() });
            }
        }
        digits.retain(|digit| digit.base > 1);
        digits
    }

    /// The blocks, and the arguments for coefficients with the bits `v`.
    pub fn launch(&self, v: &[u64; RANK]) -> (u32, Arguments) {
        let Self { region, form, turned, row, step, .. } = *self;
        let divisor = |n: usize| expect(Divisor::new(n.max(1) as u32));
        let digits = self.digits();
        let threads: usize = digits.iter().map(|digit| digit.base).product();
        let table: [Digit; RANK] =
            std::array::from_fn(|k| digits.get(k).copied().unwrap_or_default());
        let weights = [table.map(|d| d.position), table.map(|d| d.turned), table.map(|d| d.column)];
        let digits = (
            table.map(|digit| divisor(digit.base)),
            table.map(|digit| digit.offset as u64),
            weights.map(|weights| weights.map(|weight| weight as u32)),
            [digits.len() as u32, threads as u32],
        );

        let (pitches, count) = (self.pitches(), region.rank() - 1);
        let others: [usize; RANK] =
            std::array::from_fn(|k| (k + usize::from(k >= turned)).min(count));
        let spread = if row == 1 { 0 } else { self.lanes() - 1 };
        let others = (
            [others.map(|d| divisor(pitches[d])), others.map(|d| divisor(region.length(d)))],
            [others.map(|d| v[d]), others.map(|d| region.origin[d])],
            [count, count - self.later_terms(), spread].map(|n| n as u32),
        );

        let steps = |count: usize| (region.stride(turned) as u64).wrapping_mul(count as u64);
        let (lane_stride, each_row) = match form {
            Form::Packed => (1, 1),
            Form::Rows => (1, NOWHERE),
            Form::Apart => (steps(self.slots()), self.slots() as u32),
        };
        let rows_early = self.lanes().div_ceil(row) as u32;
        let first = rows_early.wrapping_mul(each_row).wrapping_neg();
        let lanes = (
            [divisor(row)],
            [region.offset() as u64, lane_stride, steps(step)],
            [rows_early * row as u32, first, each_row, (form != Form::Apart).into()],
        );
        let numbers = [region.length(turned), self.turns()[0], step].map(|n| n as u32);
        let turned = ([v[turned], region.origin[turned]], numbers);
        ((threads as u32).div_ceil(THREADS), (digits, others, lanes, turned))
    }
}
