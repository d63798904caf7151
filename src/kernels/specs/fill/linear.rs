//! The kernel of the linear fill, as a [`sweep`](super::sweep) lays it out.

use std::iter::repeat;

use super::element::Element;
use super::linear_plan::{Digits, Dimensions, Plan, Run, Turns};
use super::region::{LAUNCH_ELEMENTS, VECTOR_BYTES};
use super::sweep::{MOST_STAGES, Source, THREADS, TURNS_AT_ONCE, entries};
use super::words::{Word, Words};
use crate::element::{Scalar, ScalarKind};
use crate::error::{Error, expect};
use crate::layout::analysis::Access;
use crate::layout::{Swizzle, SwizzledLayout};
use crate::trace::{Context, Init, IntoPosition, Pair, Shared, SliceMut, Trace, Untyped, Value};
use crate::{layout, prove};

/// The output, the format of its elements, and the plan.
pub type LinearParameters<T> = (SliceMut<T>, Value<u32>, Plan);

// Neighbouring threads have neighbouring parts of a stage.
prove!(Access::warp(&layout!(32 : 1).unswizzled(), VECTOR_BYTES as i64, 1).conflict_free());
/// The pieces of each thread's 32 bytes of widened floats, in units of 16 bytes.
const SWAPPED: SwizzledLayout = layout!((32, 2) : (2, 1)).swizzled(expect(Swizzle::new(1, 0, 3)));
prove!(Access::starts(&SWAPPED, VECTOR_BYTES as i64, 1).conflict_free());
// A row of a table is no shorter than a vector, so each thread reads its neighbour's word or the
// next. That is some of these words.
prove!(Access::warp(&layout!(32 : 1).unswizzled(), 4, 1).conflict_free());
prove!(Access::warp(&layout!(32 : 1).unswizzled(), 8, 1).conflict_free());

/// The kernel for a buffer of `T`, which may be any type of the element's size.
pub fn trace<T: Scalar>() -> Result<Trace<LinearParameters<T>>, Error> {
    Trace::new(THREADS, |cx, (out, format, plan): LinearParameters<T>| {
        record(cx, T::KIND, (out.untyped(), format, plan));
    })
}

fn record(cx: &mut Context, stored: ScalarKind, (out, format, plan): LinearParameters<Untyped>) {
    let (digits, dimensions, run, turns) = plan;
    let widest = Words(if stored.bytes() == 1 { ScalarKind::F8E4M3 } else { stored });
    let len = MOST_STAGES * entries(widest);
    let stages = match widest.kind() {
        ScalarKind::U64 => cx.shared::<u64>(len).untyped(),
        _ => cx.shared::<u32>(len).untyped(),
    };
    let lanes = (VECTOR_BYTES / stored.bytes()) as u32;
    let place = Place::find(cx, digits, turns);
    Element::branch(cx, format, stored, false, &|cx, element| {
        let words = Words(element.kind);
        let thread = Thread { out, stages, place, lanes, element, words, run, turns };
        thread.prepare_stages(cx, dimensions);
        cx.barrier();
        let [count, tables] = dimensions.5;
        cx.when(tables.ne(0), |cx| thread.turn_by_tables(cx, count, tables))
            .otherwise(|cx| thread.turn_along_one(cx, count));
    });
}

/// Where a thread's first lane lies in its first turn.
#[derive(Clone, Copy)]
struct Place {
    offset: Value<u64>,
    /// Among the outer dimensions.
    position: Value<u32>,
    /// In the run. One before its start wraps, and so counts as past its end.
    column: Value<u32>,
    /// Along the turned dimension, as far as the column does not tell.
    coordinate: Value<u32>,
    /// How many turns other blocks take before this one's.
    earlier_turns: Value<u32>,
    is_used: Value<bool>,
}

impl Place {
    fn find(cx: &mut Context, digits: Digits, turns: Turns) -> Self {
        let (bases, offsets, weights, blocks, start, [count, threads, alignment]) = digits;
        let (_, turn_stride, [turns, _, column_step, coordinate_step, _]) = turns;
        let [window, block] = blocks.div_rem(0, cx.block()[0]);
        let (number, earlier_turns) = (block * THREADS + cx.thread(), window * turns);
        let sums = [Value::constant(0), column_step, coordinate_step].map(|x| x * earlier_turns);
        let start = start + turn_stride * earlier_turns.cast::<u64>();
        let (rest, offset, sums) = (number, start, sums).init(cx);
        cx.repeat(count, |_, k| {
            let [higher, digit] = bases.div_rem(k, rest);
            rest.assign(higher);
            offset.assign(offset + digit.cast::<u64>() * offsets.load(k));
            for (sum, weights) in sums.into_iter().zip(weights) {
                sum.assign(sum + digit * weights.load(k));
            }
        });
        let [position, column, coordinate] = sums;
        let lead_in = (offset.cast::<u32>() - column) & (alignment - 1);
        let (offset, column) = (offset - lead_in.cast::<u64>(), column - lead_in);
        Self { offset, position, column, coordinate, earlier_turns, is_used: number.lt(threads) }
    }
}

struct Thread {
    out: SliceMut<Untyped>,
    stages: Shared<Untyped>,
    place: Place,
    /// Of a vector.
    lanes: u32,
    element: Element,
    words: Words,
    run: Run,
    turns: Turns,
}

impl Thread {
    /// The remainders here and in tables change no index, but spare the bounds checks.
    fn stage_start(&self, stage: Value<u32>) -> Value<u32> {
        stage % MOST_STAGES as u32 * entries(self.words) as u32
    }

    /// Where the one or two pieces of this thread's vector lie in a stage. Every other four threads
    /// swap two, as in [`SWAPPED`].
    fn pieces(&self, cx: &Context, stage: Value<u32>) -> Vec<Value<u32>> {
        let first = self.stage_start(stage) + cx.thread() * self.words.count() as u32;
        match self.words.is_widened() {
            true => vec![first + (cx.thread() & 4), first + (!cx.thread() & 4)],
            false => vec![first],
        }
    }

    fn load(&self, cx: &Context, stage: Value<u32>) -> Vec<Word> {
        let pieces = self.pieces(cx, stage);
        let load = |&at: &Value<u32>| self.stages.load_lanes(at, self.words.count() / pieces.len());
        pieces.iter().flat_map(load).collect()
    }

    fn store(&self, cx: &Context, stage: Value<u32>, vector: &[Word]) {
        let pieces = self.pieces(cx, stage);
        for (&at, words) in pieces.iter().zip(vector.chunks(vector.len() / pieces.len())) {
            self.stages.store_lanes(at, words);
        }
    }

    /// The word whose lanes all have a dimension's term of this coordinate.
    fn level_terms(&self, [v, origin]: [Value<u64>; 2], coordinate: Value<u32>) -> Word {
        let number = (origin + coordinate.cast::<u64>()).cast_to(self.words.coordinate_kind());
        self.words.terms(&vec![number; self.words.lanes()], v)
    }

    /// The vector of a dimension's terms, with a coordinate for each lane.
    fn lane_terms(
        &self,
        cx: &mut Context,
        [v, origin]: [Value<u64>; 2],
        coordinate: impl FnMut(u32) -> Value<u32>,
    ) -> Vec<Word> {
        let (words, kind) = (self.words, self.words.coordinate_kind());
        let coordinates = Vec::from_iter((0..self.lanes).map(coordinate));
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
        numbers.chunks(words.lanes()).map(|lanes| words.terms(lanes, v)).collect()
    }

    /// The terms of dimension number `k`, for lanes at the numbers from `start` on, or all at that.
    fn digit_terms(
        &self,
        cx: &mut Context,
        ([pitches, lengths], [v, origins], ..): Dimensions,
        k: Value<u32>,
        (start, is_level): (Value<u32>, Value<bool>),
    ) -> Vec<Word> {
        let [above, within] = pitches.div_rem(k, start);
        let (pitch, length) = (pitches.divisor(k), lengths.divisor(k));
        let next = |coordinate: Value<u32>| (coordinate + 1).eq(length).select(0, coordinate + 1);
        // The coordinate, and the lane in which it next changes.
        let (mut coordinate, mut change) = (lengths.div_rem(k, above)[1], pitch - within);
        let numbers = [v.load(k), origins.load(k)];
        let first = self.level_terms(numbers, coordinate);
        let terms = vec![first; self.words.count()].init(cx);
        cx.when(!is_level & change.lt(self.lanes), |cx| {
            // Few lanes are computed as quickly one by one.
            let changes_once = pitch.ge(self.lanes) & (self.lanes > 4);
            cx.when(changes_once, |_| {
                let second = self.level_terms(numbers, next(coordinate));
                assign(&terms, self.words.select(&self.words.leading(change), [first, second]));
            })
            .otherwise(|cx| {
                let odometer = |lane| {
                    if lane > 0 {
                        coordinate = change.eq(lane).select(next(coordinate), coordinate);
                        change = change.eq(lane).select(change + pitch, change);
                    }
                    coordinate
                };
                assign(&terms, self.lane_terms(cx, numbers, odometer));
            });
        });
        terms
    }

    /// Sums each stage's terms into shared memory.
    fn prepare_stages(&self, cx: &mut Context, dimensions: Dimensions) {
        let (_, _, roles, s, [count, column_bias, row_bias], _) = dimensions;
        let (words, place, [turns, step, ..]) = (self.words, self.place, self.turns.2);
        let (entry, column) = (cx.thread() * words.count() as u32, place.column + column_bias);
        // All lanes of a table's word are in one row.
        let row = (place.earlier_turns * step + row_bias + entry) * words.lanes() as u32;
        let sums = vec![s.cast_to(words.kind()); words.count()].init(cx);
        self.store(cx, Value::constant(0), &sums);
        cx.repeat(count, |cx, k| {
            let [source, stage, starts_stage, ends_stage] =
                [0, 8, 16, 24].map(|shift| roles.load(k) >> shift & 0xFF);
            let [is_outer, is_table] = [Source::Position, Source::Row].map(|x| source.eq(x as u32));
            let start = is_outer.select(place.position, is_table.select(row, column));
            cx.when(!is_table | entry.lt(turns * step + 2), |cx| {
                let terms = self.digit_terms(cx, dimensions, k, (start, is_outer));
                cx.when(starts_stage.ne(0), |_| assign(&sums, terms.iter().copied())).otherwise(
                    |_| {
                        let add = |(&sum, &term)| words.round(words.add(sum, term));
                        assign(&sums, sums.iter().zip(&terms).map(add));
                    },
                );
                cx.when(ends_stage.ne(0), |cx| {
                    if words.is_widened() {
                        // Swapped once more, a table's entries lie in order.
                        let is_swapped = is_table & (cx.thread() & 4).ne(0);
                        let swapped = (0..8).map(|k| is_swapped.select(sums[k ^ 4], sums[k]));
                        assign(&sums, Vec::from_iter(swapped));
                    }
                    self.store(cx, stage, &sums);
                });
            });
        });
    }

    /// Adds to `sums`, and rounds unless this is the last of `count` stages: storing rounds too.
    fn add(
        &self,
        cx: &mut Context,
        sums: &[Word],
        terms: &[Word],
        [stage, count]: [Value<u32>; 2],
    ) {
        assign(sums, sums.iter().zip(terms).map(|(&sum, &term)| self.words.add(sum, term)));
        if self.words.is_widened() {
            let rounded = sums.iter().map(|&sum| self.words.round(sum));
            cx.when((stage + 1).lt(count), |_| assign(sums, rounded));
        }
    }

    fn turn_by_tables(&self, cx: &mut Context, count: Value<u32>, tables: Value<u32>) {
        let ((row, _, [row_length, ..]), [_, step, ..]) = (self.run, self.turns.2);
        let (words, place) = (self.words, self.place);
        // A table starts a row before the block's first turn. A vector's first lanes are in one
        // row, and the others in the next.
        let [rows, within] = row.div_rem(0, place.column + row_length);
        let row = (rows - place.earlier_turns * step).init(cx);
        let masks = words.leading(row_length - within);
        self.take_turns(cx, TURNS_AT_ONCE, &|cx, _, _| {
            let rows = (0..TURNS_AT_ONCE as u32).map(|turn| row + turn * step);
            let both = |row: Value<u32>| [row, row + 1].map(|at| at % entries(words) as u32);
            let rows = Vec::from_iter(rows.map(both));
            let with_terms = |cx: &mut Context, stage, take: &dyn Fn(&mut Context, Vec<Word>)| {
                cx.when((tables >> stage & 1).ne(0), |cx| {
                    let load = |at| self.stages.load(self.stage_start(stage) + at);
                    take(
                        cx,
                        rows.iter().flat_map(|both| words.select(&masks, both.map(load))).collect(),
                    );
                })
                .otherwise(|cx| take(cx, self.load(cx, stage).repeat(TURNS_AT_ONCE)));
            };
            let sums = masks.repeat(TURNS_AT_ONCE).init(cx);
            with_terms(cx, Value::constant(0), &|_, terms| assign(&sums, terms));
            cx.for_range(Value::constant(1)..count.max(2), |cx, stage| {
                with_terms(cx, stage, &|cx, terms| self.add(cx, &sums, &terms, [stage, count]));
            });
            row.assign(row + TURNS_AT_ONCE as u32 * step);
            words.finish(&sums)
        });
    }

    /// The turned dimension's terms are computed in the turns, and take the place of stage 1.
    fn turn_along_one(&self, cx: &mut Context, count: Value<u32>) {
        let (words, kind) = (self.words, self.element.kind);
        let (row, _, [_, end, _, lane_step]) = self.run;
        let (numbers @ [v, origin], _, [_, step, ..]) = self.turns;
        let earlier = self.load(cx, Value::constant(0));
        // A vector can follow from the one before. That has the coordinate `known` if it is of floats.
        let (vector, known) = (words.finish(&earlier), Value::constant(UNKNOWN)).init(cx);
        self.take_turns(cx, 1, &|cx, column, moved| {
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
                let (is_level, sums) = (rounded(first).eq(high), earlier.clone().init(cx));
                let terms = sums.clone().init(cx);
                cx.when(is_level, |_| assign(&terms, repeat(self.level_terms(numbers, first))))
                    .otherwise(|cx| {
                        let lane = |k| coordinate(column + lane_step * k);
                        assign(&terms, self.lane_terms(cx, numbers, lane));
                    });
                self.add(cx, &sums, &terms, [Value::constant(1), count]);
                if kind.is_float() {
                    cx.for_range(Value::constant(2)..count, |cx, stage| {
                        self.add(cx, &sums, &self.load(cx, stage), [stage, count]);
                    });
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
                let growth = words.terms(&vec![step.cast_to(words.kind()); words.lanes()], v);
                assign(&vector, vector.iter().map(|&word| words.add(word, growth)));
                cx.when(known.eq(UNKNOWN), compute);
            }
            vector.clone()
        });
    }

    /// Stores the `vectors` of `at_once` turns, given the column and the coordinate of the first.
    fn take_turns(&self, cx: &mut Context, at_once: usize, vectors: &Vectors<'_>) {
        let ((_, _, [_, end, vector_end, _]), place) = (self.run, self.place);
        let (_, turn_stride, [turns, _, column_step, coordinate_step, length]) = self.turns;
        let (offset, column, moved) = (place.offset, place.column, place.coordinate).init(cx);
        cx.repeat(place.is_used.select(turns / at_once as u32, 0), |cx, _| {
            let vectors = vectors(cx, column, moved);
            for vector in vectors.chunks(vectors.len() / at_once) {
                cx.when(column.lt(vector_end) & moved.lt(length), |_| {
                    self.out.store_lanes(offset, &self.element.unpacked(vector));
                })
                .otherwise(|cx| {
                    let has_lanes = (column + self.lanes).lt(end + self.lanes) & moved.lt(length);
                    cx.when(has_lanes, |cx| self.store_apart(cx, offset, column, vector.to_vec()));
                });
                offset.assign(offset + turn_stride);
                column.assign(column + column_step);
                moved.assign(moved + coordinate_step);
            }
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
        let (_, lane_stride, [_, end, _, lane_step]) = self.run;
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

type Vectors<'a> = dyn Fn(&mut Context, Value<u32>, Value<u32>) -> Vec<Word> + 'a;

/// No coordinate, and no pair of rounded ones.
const UNKNOWN: u32 = u32::MAX;

fn assign(variables: &[Word], values: impl IntoIterator<Item = Word>) {
    variables.iter().zip(values).for_each(|(variable, value)| variable.assign(value));
}
