//! The turns of a linear fill through a list of rows.

use super::linear::Thread;
use super::linear_plan::{Dimensions, List, role};
use super::region::RANK;
use super::stages::{Digit, each_later_stage};
use super::sweep::{MOST_TURNS, THREADS};
use super::words::{Word, assign};
use crate::trace::{Context, Init, Value};

/// Far from every run, also after a shift.
const NO_COLUMN: u32 = 1 << 31;

/// Says that a table has another word for the next turn.
const CHANGES: u32 = 1 << 31;

/// A turn's entry in the list.
struct Row {
    /// From a thread's first lane to its store.
    offset: Value<u64>,
    /// The lanes by which stores start before the threads' own vectors.
    lead: Value<u32>,
    /// The [`Thread::distance`] of that, with [`CHANGES`] for its top bit.
    distance: Value<u32>,
}

impl Thread {
    pub fn turn_by_list(
        &self,
        cx: &mut Context,
        masks: &[Word],
        dimensions: Dimensions,
        list: List,
    ) {
        let [.., shifts, offered] = list;
        self.prepare_list(cx, dimensions, shifts, offered.ne(0));
        cx.barrier();
        cx.when(offered.ne(0), |cx| self.turn_shifting_terms(cx, dimensions.6[0], offered))
            .otherwise(|cx| self.turn_keeping_terms(cx, masks, dimensions.6, list));
    }

    /// Of the `count` stages, those after the first are `offered`, and the others are tables.
    fn turn_shifting_terms(&self, cx: &mut Context, count: Value<u32>, offered: Value<u32>) {
        let words = self.words;
        let [table_shelves, offered_shelves] = [words.ends(), 2 * words.count()].map(|n| n as u32);
        self.take_turns(cx, &|cx, turn, row| {
            let take = |cx: &Context, stage: Value<u32>| {
                let start = (table_shelves + stage * offered_shelves) * THREADS;
                self.take(cx, start + row.distance, row.lead, words.count())
            };
            let first = Value::constant(0);
            let sums = words.sums(&self.table(first, turn), &take(cx, first)).init(cx);
            let add = |terms: Vec<Word>| assign(&sums, words.sums(&words.round(&sums), &terms));
            cx.for_range(Value::constant(1)..offered, |cx, stage| add(take(cx, stage)));
            cx.for_range(Value::constant(1)..count - offered, |_, table| {
                add(self.table(table * table_shelves + offered * offered_shelves, turn));
            });
            words.finish(&sums)
        });
    }

    /// While no table changes, neither does the vector.
    fn turn_keeping_terms(
        &self,
        cx: &mut Context,
        masks: &[Word],
        stages: [Value<u32>; 2],
        list: List,
    ) {
        let ([leading, _, exchange, shifts, _], words) = (list, self.words);
        let terms = &self.stages.load(leading * words.ends() as u32, cx.thread(), words.count());
        // With two halves, one barrier is enough for a turn.
        let other = exchange + 2 * words.stored() as u32 * THREADS;
        let (vector, half, before) =
            (terms[..words.stored()].to_vec(), exchange, Value::constant(CHANGES)).init(cx);
        let edge = self.edge(cx, shifts.ne(0));
        self.take_turns(cx, &|cx, turn, row| {
            cx.when(before.ge(CHANGES), |cx| {
                assign(
                    &vector,
                    words.finish(&self.sum_stages(cx, masks, terms, turn, stages, list)),
                );
                cx.when(shifts.ne(0), |cx| {
                    half.assign(exchange + other - half);
                    self.offer(cx, half, &vector);
                });
            });
            before.assign(row.distance);
            cx.when(shifts.ne(0), |cx| {
                cx.barrier();
                assign(&vector, self.take(cx, half + row.distance, row.lead, words.stored()));
                self.store_edge(cx, edge, half, row.offset, row.lead);
            });
            vector.clone()
        });
    }

    /// The vector of a table's term.
    fn table(&self, shelf: Value<u32>, turn: Value<u32>) -> Vec<Word> {
        vec![self.stages.load(shelf, turn, self.words.ends())[0]; self.words.count()]
    }

    /// Stores the list and the tables, one turn from each thread.
    fn prepare_list(
        &self,
        cx: &mut Context,
        dimensions: Dimensions,
        shifts: Value<u32>,
        shifts_terms: Value<bool>,
    ) {
        let (divisors, [v, origins, strides], roles, [_, s], _, [_, own, all, ..], _) = dimensions;
        // Blocks give this work to different warps, and so to different schedulers.
        let (words, place, turn) =
            (self.words, self.place, (cx.thread() + cx.block()[0] * 32) % THREADS);
        cx.when(turn.lt(place.turns), |cx| {
            // Here the ends are this turn's sum and the next's.
            let ends = vec![s.cast_to(words.kind()); words.ends()];
            let (ends, offset, differs) = (ends, Value::constant(0), Value::constant(0)).init(cx);
            let all_first = &words.leading(Value::constant(self.lanes))[..1];
            cx.for_range(own..all, |cx, k| {
                let k = k % RANK as u32;
                let (role, digit) =
                    (roles.load(k), Digit::new(divisors, k, place.earlier_turns + turn));
                offset.assign(offset + digit.coordinate.cast::<u64>() * strides.load(k));
                let next = digit.moved(digit.coordinate, digit.left.eq(1));
                let terms = self.few_terms([v.load(k), origins.load(k)], &[digit.coordinate, next]);
                assign(&ends, words.rounded_sums(&ends, &terms));
                cx.when((role & role::ENDS_STAGE).ne(0), |_| {
                    let level = words.spread(all_first, &ends)[0];
                    self.stages.store(role::shelf(role), turn, &vec![level; ends.len()]);
                    differs.assign(level.ne(ends[ends.len() - 1]).select(CHANGES, differs));
                    words.clear(&ends);
                });
            });
            // A block that shifts lies within one run.
            let lead = ((place.offset + offset).cast::<u32>() - place.column) & shifts;
            let distance = shifts_terms
                .select(self.distance(lead, words.count()), self.distance(lead, words.stored()));
            let offset = offset - lead.cast::<u64>();
            let halves = [offset, offset >> 32].map(|half| half.cast::<u32>());
            let flagged = distance & !CHANGES | differs;
            self.stages.list.store_lanes(turn * 4, &[halves[0], halves[1], lead, flagged]);
        });
    }

    /// Stores the `vector` of each turn, given its number and its row.
    fn take_turns(&self, cx: &mut Context, vector: &Vector<'_>) {
        let place = self.place;
        let column = place.is_used.select(place.column, NO_COLUMN);
        cx.repeat(place.turns, |cx, turn| {
            // The remainder changes nothing, but spares the bounds checks.
            let turn = turn % MOST_TURNS as u32;
            let words = self.stages.list.load_lanes(turn * 4, 4);
            let row = Row {
                offset: words[1].cast::<u64>() << 32 | words[0].cast::<u64>(),
                lead: words[2],
                distance: words[3],
            };
            let vector = vector(cx, turn, &row);
            self.store(cx, place.offset + row.offset, column - row.lead, &vector);
        });
    }

    /// The vector of a turn, but for its last rounding.
    fn sum_stages(
        &self,
        cx: &mut Context,
        masks: &[Word],
        first_vector: &[Word],
        turn: Value<u32>,
        [count, tables]: [Value<u32>; 2],
        [leading, ends_differ, ..]: List,
    ) -> Vec<Word> {
        let (words, stages, thread) = (self.words, self.stages, cx.thread());
        let is_table = |stage: Value<u32>| (tables >> stage & 1).ne(0);
        let load_ends = |stage: Value<u32>| {
            let entry = is_table(stage).select(turn, thread);
            stages.load(stage * words.ends() as u32, entry, words.ends())
        };
        let ends = load_ends(Value::constant(0)).init(cx);
        each_later_stage(cx, leading, &|_, stage| {
            assign(&ends, words.rounded_sums(&ends, &load_ends(stage)));
        });

        let sums = first_vector.to_vec().init(cx);
        let start = |earlier: &[Word]| assign(&sums, words.sums(earlier, first_vector));
        cx.when(ends_differ.ne(0), |_| start(&words.spread(masks, &ends)))
            .otherwise(|_| start(&vec![ends[0]; words.count()]));

        let shelf = (leading * words.ends() as u32 + words.count() as u32).init(cx);
        cx.for_range(leading + 1..count, |cx, stage| {
            let rounded = words.round(&sums);
            let add = |terms: Vec<Word>, shelves: usize| {
                assign(&sums, words.sums(&rounded, &terms));
                shelf.assign(shelf + shelves as u32);
            };
            cx.when(is_table(stage), |_| add(self.table(shelf, turn), words.ends()))
                .otherwise(|_| add(stages.load(shelf, thread, words.count()), words.count()));
        });
        sums
    }
}

type Vector<'a> = dyn Fn(&mut Context, Value<u32>, &Row) -> Vec<Word> + 'a;
