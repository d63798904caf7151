//! The turns of a linear fill along one dimension, whose terms each turn computes.

use super::linear::Thread;
use super::region::LAUNCH_ELEMENTS;
use super::stages::each_later_stage;
use super::words::{Word, assign};
use crate::element::ScalarKind;
use crate::trace::{Context, Init, Pair, Value};

/// No coordinate, and no pair of rounded ones.
const UNKNOWN: u32 = u32::MAX;

impl Thread {
    /// The turned dimension's terms are added after the first of the `count` stages.
    pub fn turn_along_one(&self, cx: &mut Context, count: Value<u32>) {
        let (words, kind, place) = (self.words, self.words.0, self.place);
        let (row, _, [_, end, _, lane_step, _]) = self.run;
        let (numbers @ [v, origin], stride, [step, column_step, coordinate_step, length], _) =
            self.turns;
        let load = |cx: &Context, stage: Value<u32>| {
            self.stages.load(stage * words.count() as u32, cx.thread(), words.count())
        };
        let earlier = load(cx, Value::constant(0));
        // A vector can follow from the one before. That has the coordinate `known` if it is of floats.
        let (vector, known) = (words.finish(&earlier), Value::constant(UNKNOWN)).init(cx);
        let (offset, column, moved) = (place.offset, place.column, place.coordinate).init(cx);
        cx.repeat(place.is_used.select(place.turns, 0), |cx, _| {
            let coordinate = |column| moved + row.div_rem(0, column)[0];
            let first = coordinate(column.cast::<i32>().max(0).cast::<u32>());
            let last = coordinate((column + lane_step * (self.lanes - 1)).min(end - 1));
            // Long stretches of coordinates round to the same narrow float.
            let is_narrow = kind.is_float() && kind.bytes() < 4;
            let rounded = |exact: Value<u32>| {
                let number = (origin + exact.cast::<u64>()).cast::<f32>();
                if is_narrow { Pair::Join(kind).of(&[number, number]) } else { exact }
            };
            let high = rounded(last);
            let compute = |cx: &mut Context| {
                let is_level = rounded(first).eq(high);
                let sums = earlier.clone().init(cx);
                cx.when(is_level, |_| {
                    let terms = self.few_terms(numbers, &[first]).repeat(words.count());
                    assign(&sums, words.sums(&earlier, &terms));
                })
                .otherwise(|cx| {
                    let lanes = (0..self.lanes).map(|k| coordinate(column + lane_step * k));
                    let terms = self.lane_terms(cx, &Vec::from_iter(lanes));
                    assign(&sums, words.sums(&earlier, &terms));
                });
                let add = |cx: &mut Context, stage| {
                    assign(&sums, words.sums(&words.round(&sums), &load(cx, stage)));
                };
                if is_narrow {
                    // This is rare, and written out it would take twice the registers.
                    cx.for_range(Value::constant(1)..count, add);
                } else if kind.is_float() {
                    each_later_stage(cx, count, &add);
                }
                assign(&vector, words.finish(&sums));
                known.assign(
                    if is_narrow { is_level } else { column.lt(end) }.select(high, UNKNOWN),
                );
            };
            if is_narrow {
                cx.when(high.ne(known), compute);
            } else if kind.is_float() {
                compute(cx);
            } else {
                let growth = words.terms(&vec![step.cast_to(words.kind()); words.lanes()], v)[0];
                assign(&vector, vector.iter().map(|&word| words.add(word, growth)));
                cx.when(known.eq(UNKNOWN), compute);
            }
            cx.when(moved.lt(length), |cx| self.store(cx, offset, column, &vector));
            offset.assign(offset + stride);
            column.assign(column + column_step);
            moved.assign(moved + coordinate_step);
        });
    }

    /// The vector of the turned dimension's terms, with a coordinate for each lane.
    fn lane_terms(&self, cx: &mut Context, coordinates: &[Value<u32>]) -> Vec<Word> {
        let ([v, origin], kind) = (self.turns.0, self.words.coordinate_kind());
        let wide = coordinates.iter().map(|at| (origin + at.cast::<u64>()).cast_to(kind));
        let numbers = if kind == ScalarKind::F32 {
            // Converting from 64 bits is several times slower.
            let narrow = coordinates.iter().map(|&at| (origin.cast::<u32>() + at).cast_to(kind));
            let numbers = Vec::from_iter(narrow).init(cx);
            let may_wrap = origin.gt(u64::from(u32::MAX) - LAUNCH_ELEMENTS as u64);
            cx.when(may_wrap, |_| assign(&numbers, wide));
            numbers
        } else {
            wide.collect()
        };
        self.words.terms(&numbers, v)
    }
}
