//! The traced half of the walk that [`walk_plan`](super::walk_plan) lays out.

use super::walk_plan::{Operand, Shape, THREADS};
use crate::trace::{Context, Init, SliceMut, Untyped, Value};

/// With more separate stores at once, their addresses would take too many registers.
const LARGEST_BATCH: u32 = 8;

/// One thread's part of a walk.
pub struct Walk<'a> {
    shape: Shape,
    operands: &'a [Operand],
    thread: Value<u32>,
    /// A variable for each view: where this turn's row starts.
    starts: Vec<Value<u64>>,
    /// The dimension that lanes lie along.
    row: Value<u32>,
}

/// The lanes of one turn, or some of them.
pub struct Turn {
    /// Whether they are an aligned vector of the output.
    pub is_vector: bool,
    /// For each view: its stride along the row.
    pub strides: Vec<Value<u64>>,
    /// For each view: each one's offset.
    pub offsets: Vec<Vec<Value<u64>>>,
}

/// Gives the elements of a turn.
pub type Values<'a> = dyn Fn(&mut Context, &Turn) -> Vec<Value<Untyped>> + 'a;

impl<'a> Walk<'a> {
    /// Finds this thread's first row.
    pub fn start(cx: &mut Context, shape: Shape, operands: &'a [Operand]) -> Self {
        let ([_, rank, row, ..], thread) = (shape.2, cx.block()[0] * THREADS + cx.thread());
        let starts = Vec::from_iter(operands.iter().map(|&(offset, _)| offset)).init(cx);
        let walk = Self { shape, operands, thread, starts, row };
        cx.for_range(Value::constant(1)..rank, |_, next| {
            let d = next - next.le(row).cast::<u32>();
            walk.advance(d, walk.first_coordinate(d));
        });
        walk
    }

    fn advance(&self, d: Value<u32>, steps: Value<u32>) {
        for (&start, (_, strides)) in self.starts.iter().zip(self.operands) {
            start.assign(start + steps.cast::<u64>() * strides.load(d).cast::<u64>());
        }
    }

    /// In the row, this counts slots.
    fn first_coordinate(&self, d: Value<u32>) -> Value<u32> {
        let (pitches, counts, ..) = self.shape;
        counts.div_rem(d, pitches.div_rem(d, self.thread)[0])[1]
    }

    /// Stores `values` in the first view, where a turn has `lanes`.
    pub fn write(&self, cx: &mut Context, out: SliceMut<Untyped>, lanes: u32, values: &Values<'_>) {
        let (_, _, [threads, _, row, length, lane_step, has_vectors], turning) = self.shape;
        let ([turned, turns, turn_step, last_takers], has_vectors) = (turning, has_vectors.ne(0));
        let slot = self.first_coordinate(row).init(cx);
        let position = self.first_coordinate(turned);
        let turns =
            self.thread.lt(threads).select(turns - position.ge(last_takers).cast::<u32>(), 0);
        let slot_turn = turned.eq(row).select(turn_step, 0);
        let slot_width = has_vectors.select(lanes, 1);
        let vector_end = (has_vectors & length.ge(lanes)).select(length - (lanes - 1), 0);
        cx.repeat(turns, |cx, _| {
            // A column before the row's start wraps, and so counts as past its end.
            let first = slot * slot_width - (self.starts[0].cast::<u32>() & (slot_width - 1));
            cx.when(first.lt(vector_end), |cx| {
                let turn = self.turn(true, (0..lanes).map(|lane| first + lane).collect());
                out.store_lanes(turn.offsets[0][0], &values(cx, &turn));
            })
            .otherwise(|cx| {
                let batch = lanes.min(LARGEST_BATCH);
                cx.repeat(lanes / batch, |cx, k| {
                    self.write_apart(cx, out, first + k * batch * lane_step, batch, values);
                });
            });
            slot.assign(slot + slot_turn);
            self.advance(turned, turn_step - slot_turn);
        });
    }

    /// Stores the lanes from column `first` on one by one, as far as they are within the row.
    fn write_apart(
        &self,
        cx: &mut Context,
        out: SliceMut<Untyped>,
        first: Value<u32>,
        lanes: u32,
        values: &Values<'_>,
    ) {
        let [.., length, lane_step, _] = self.shape.2;
        let (start, end) = (first.cast::<i32>(), length.cast::<i32>());
        cx.when(start.lt(end) & start.gt(-(lanes as i32)), |cx| {
            // A lane outside the row repeats the first that is inside.
            let spare = start.max(0).cast::<u32>();
            let columns = (0..lanes).map(|lane| first + lane * lane_step);
            let turn =
                self.turn(false, columns.map(|at| at.lt(length).select(at, spare)).collect());
            let stores = turn.offsets[0].iter().zip(values(cx, &turn));
            stores.for_each(|(&offset, value)| out.store(offset, value));
        });
    }

    fn turn(&self, is_vector: bool, columns: Vec<Value<u32>>) -> Turn {
        let stride = |(_, strides): &Operand| strides.load(self.row).cast::<u64>();
        let strides: Vec<_> = self.operands.iter().map(stride).collect();
        let offsets = self.starts.iter().zip(&strides).map(|(&start, &stride)| {
            let at = |column: Value<u32>| start + column.cast::<u64>() * stride;
            let first = at(columns[0]);
            let lane =
                |(k, &column): (u64, _)| if is_vector { first + k * stride } else { at(column) };
            (0..).zip(&columns).map(lane).collect()
        });
        Turn { is_vector, offsets: offsets.collect(), strides }
    }
}
