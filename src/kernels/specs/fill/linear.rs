//! The kernel of the linear fill, as a [`sweep`](super::sweep) lays it out.

use super::element::Element;
use super::linear_plan::{Digits, Plan, Run, Turns};
use super::region::{RANK, VECTOR_BYTES};
use super::stages::Stages;
use super::sweep::THREADS;
use super::words::{Word, Words, assign};
use crate::element::{Scalar, ScalarKind};
use crate::error::Error;
use crate::trace::{Context, Init, IntoPosition, SliceMut, Trace, Untyped, Value};

/// The output, the format of its elements, and the plan.
pub type LinearParameters<T> = (SliceMut<T>, Value<u32>, Plan);

/// The kernel for a buffer of `T`, which may be any type of the element's size.
pub fn trace<T: Scalar>() -> Result<Trace<LinearParameters<T>>, Error> {
    Trace::new(THREADS, |cx, (out, format, plan): LinearParameters<T>| {
        record(cx, T::KIND, (out.untyped(), format, plan));
    })
}

fn record(cx: &mut Context, stored: ScalarKind, (out, format, plan): LinearParameters<Untyped>) {
    let (digits, dimensions, run, turns, list) = plan;
    let memory = Stages::allocate(cx, Words(stored));
    let lanes = (VECTOR_BYTES / stored.bytes()) as u32;
    let place = Place::find(cx, digits, turns, lanes);
    Element::branch(cx, format, stored, false, &|cx, element| {
        let words = Words(element.kind);
        let stages = Stages::new(memory, words);
        let thread = Thread { out, stages, place, lanes, element, words, run, turns };
        let masks = thread.prepare_stages(cx, dimensions);
        let [count, tables] = dimensions.6;
        cx.when(tables.ne(0), |cx| thread.turn_by_list(cx, &masks, dimensions, list))
            .otherwise(|cx| thread.turn_along_one(cx, count));
    });
}

/// Where a thread's first lane lies in its first turn.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: Value<u64>,
    /// Among the outer dimensions.
    pub position: Value<u32>,
    /// In the run. One before its start wraps, and so counts as past its end.
    pub column: Value<u32>,
    /// Along the turned dimension, as far as the column does not tell.
    pub coordinate: Value<u32>,
    /// How many turns it takes.
    pub turns: Value<u32>,
    /// How many turns other blocks take before this one's.
    pub earlier_turns: Value<u32>,
    /// Whether it stores anything.
    pub is_used: Value<bool>,
}

impl Place {
    fn find(cx: &mut Context, digits: Digits, turns: Turns, lanes: u32) -> Self {
        let (bases, offsets, weights, blocks, start, [count, threads, alignment, overlap]) = digits;
        let (_, turn_stride, [_, column_step, coordinate_step, _], [all, each]) = turns;
        let [window, block] = blocks.div_rem(0, cx.block()[0]);
        // Threads that overlap the previous block count back from the first that does not.
        let thread = cx.thread().max(overlap);
        let number = block * (THREADS - overlap) + thread - overlap;
        let earlier_turns = window * each;
        let turns = each.min(all - earlier_turns);
        let is_used = cx.thread().ge(overlap) & number.lt(threads);
        let sums = [Value::constant(0), column_step, coordinate_step].map(|x| x * earlier_turns);
        let start = start + turn_stride * earlier_turns.cast::<u64>();
        let (rest, offset, sums) = (number, start, sums).init(cx);
        cx.repeat(count, |_, k| {
            let k = k % RANK as u32;
            let [higher, digit] = bases.div_rem(k, rest);
            rest.assign(higher);
            offset.assign(offset + digit.cast::<u64>() * offsets.load(k));
            for (sum, weights) in sums.into_iter().zip(weights) {
                sum.assign(sum + digit * weights.load(k));
            }
        });
        let [position, column, coordinate] = sums;
        let lead_in =
            ((offset.cast::<u32>() - column) & (alignment - 1)) + (thread - cx.thread()) * lanes;
        let (offset, column) = (offset - lead_in.cast::<u64>(), column - lead_in);
        Self { offset, position, column, coordinate, turns, earlier_turns, is_used }
    }
}

pub struct Thread {
    pub out: SliceMut<Untyped>,
    pub element: Element,
    pub stages: Stages,
    pub place: Place,
    /// Of a vector.
    pub lanes: u32,
    pub words: Words,
    pub run: Run,
    pub turns: Turns,
}

impl Thread {
    /// Stores the lanes of a finished vector that lie within the run.
    pub fn store(&self, cx: &mut Context, offset: Value<u64>, column: Value<u32>, vector: &[Word]) {
        let [_, _, vector_end, _, partial] = self.run.2;
        cx.when(column.lt(vector_end), |_| {
            self.out.store_lanes(offset, &self.element.unpacked(vector));
        })
        .otherwise(|cx| {
            let has_lanes = (column + self.lanes).lt(partial);
            cx.when(has_lanes, |cx| self.store_apart(cx, offset, column, vector.to_vec()));
        });
    }

    /// Stores the lanes that are within the view one by one, in batches of four.
    fn store_apart(
        &self,
        cx: &mut Context,
        offset: Value<u64>,
        column: Value<u32>,
        vector: Vec<Word>,
    ) {
        let (_, lane_stride, [_, end, _, lane_step, _]) = self.run;
        let (offset, column, rest) = (offset, column, vector).init(cx);
        let batches = self.lanes.div_ceil(4) as usize;
        // A variable count keeps the loop rolled, and the kernel quick to compile.
        let count = Value::constant(batches as u32).init(cx);
        cx.repeat(count, |_, _| {
            let (batch, later) = rest.split_at(rest.len() / batches);
            for element in self.element.unpacked(batch) {
                self.out.store(offset.only_if(column.lt(end)), element);
                offset.assign(offset + lane_stride);
                column.assign(column + lane_step);
            }
            assign(&rest, later.iter().copied());
        });
    }
}
