//! The stages of a linear fill in shared memory, and how a block prepares them.

use super::linear::Thread;
use super::linear_plan::{Dimensions, role};
use super::region::{RANK, VECTOR_BYTES};
use super::sweep::{MOST_TURNS, THREADS, most_shelves};
use super::words::{Word, Words, assign};
use crate::element::ScalarKind;
use crate::layout::analysis::Access;
use crate::trace::{Context, Divisors, Init, Shared, Untyped, Value};
use crate::{layout, prove};

// Neighbouring threads have neighbouring parts of a stage, or all read the same entry of a table.
prove!(Access::warp(&layout!(32 : 1).unswizzled(), 4, 1).conflict_free());
prove!(Access::warp(&layout!(32 : 1).unswizzled(), 8, 1).conflict_free());
prove!(Access::warp(&layout!(32 : 1).unswizzled(), VECTOR_BYTES as i64, 1).conflict_free());

/// The list and the shelves.
type Memory = (Shared<u32>, Shared<Untyped>);

#[derive(Clone, Copy)]
pub struct Stages {
    /// Four words for each turn.
    pub list: Shared<u32>,
    pub shelves: Shared<Untyped>,
    words: Words,
}

impl Stages {
    pub fn allocate(cx: &mut Context, words: Words) -> Memory {
        let list = cx.shared(4 * MOST_TURNS);
        // Given twice the room, the compiler sees that no access needs a check.
        let len = 2 * most_shelves(words) * THREADS as usize;
        match words.kind() {
            ScalarKind::U64 => (list, cx.shared::<u64>(len).untyped()),
            _ => (list, cx.shared::<u32>(len).untyped()),
        }
    }

    pub fn new((list, shelves): Memory, words: Words) -> Self {
        Self { list, shelves, words }
    }

    /// The remainder changes no index, but spares the bounds checks from there on.
    pub fn bounded(self, word: Value<u32>) -> Value<u32> {
        word % (most_shelves(self.words) as u32 * THREADS)
    }

    /// Where the pieces of an entry of `count` words lie, and the words of each. An instruction
    /// moves one piece.
    fn pieces(
        self,
        shelf: Value<u32>,
        entry: Value<u32>,
        count: usize,
    ) -> (Vec<Value<u32>>, usize) {
        let width = count.min(self.words.stored()) as u32;
        let first = self.bounded(shelf * THREADS + entry * width);
        (
            Vec::from_iter((0..count as u32 / width).map(|k| first + k * width * THREADS)),
            width as usize,
        )
    }

    pub fn load(self, shelf: Value<u32>, entry: Value<u32>, count: usize) -> Vec<Word> {
        let (pieces, width) = self.pieces(shelf, entry, count);
        pieces.into_iter().flat_map(|at| self.shelves.load_lanes(at, width)).collect()
    }

    pub fn store(self, shelf: Value<u32>, entry: Value<u32>, words: &[Word]) {
        let (pieces, width) = self.pieces(shelf, entry, words.len());
        for (at, piece) in pieces.into_iter().zip(words.chunks(width)) {
            self.shelves.store_lanes(at, piece);
        }
    }
}

/// Runs `body` for each of `count` stages but the first. They are written out, as a loop would spend
/// more instructions on counting and on addresses than on the sums.
pub fn each_later_stage(cx: &mut Context, count: Value<u32>, body: &Body<'_>) {
    fn from(cx: &mut Context, stage: u32, count: Value<u32>, body: &Body<'_>) {
        // Each dimension may have a stage, and so may the start.
        if stage <= RANK as u32 {
            cx.when(count.gt(stage), |cx| {
                body(cx, Value::constant(stage));
                from(cx, stage + 1, count, body);
            });
        }
    }
    from(cx, 1, count, body);
}

type Body<'a> = dyn Fn(&mut Context, Value<u32>) + 'a;

/// A dimension's digit of a number.
pub struct Digit {
    pub coordinate: Value<u32>,
    length: Value<u32>,
    /// How much the number must grow for the coordinate to move.
    pub left: Value<u32>,
}

impl Digit {
    pub fn new([pitches, lengths]: [Divisors<RANK>; 2], k: Value<u32>, number: Value<u32>) -> Self {
        let [above, within] = pitches.div_rem(k, number);
        let coordinate = lengths.div_rem(k, above)[1];
        Self { coordinate, length: lengths.divisor(k), left: pitches.divisor(k) - within }
    }

    /// The coordinate after `from` if it `moves`, and else `from`.
    pub fn moved(&self, from: Value<u32>, moves: Value<bool>) -> Value<u32> {
        let to = moves.select(from + 1, from);
        to.min(to - self.length)
    }
}

impl Thread {
    /// The words whose lanes have a dimension's terms of these coordinates. The last one repeats.
    pub fn few_terms(&self, [v, origin]: [Value<u64>; 2], coordinates: &[Value<u32>]) -> Vec<Word> {
        let (words, kind) = (self.words, self.words.coordinate_kind());
        let number = |at: &Value<u32>| (origin + at.cast::<u64>()).cast_to(kind);
        let mut numbers = Vec::from_iter(coordinates.iter().map(number));
        numbers.resize(numbers.len().next_multiple_of(words.lanes()), numbers[numbers.len() - 1]);
        words.terms(&numbers, v)
    }

    /// Stores the stages of this thread's own terms. Returns the masks of its [`Words::spread`].
    pub fn prepare_stages(&self, cx: &mut Context, dimensions: Dimensions) -> Vec<Word> {
        let (
            [pitches, lengths],
            [v, origins, _],
            roles,
            [s, _],
            period,
            [apart, own, _, bias, is_start_alone],
            _,
        ) = dimensions;
        let (words, stages, column) = (self.words, self.stages, self.place.column + bias);
        let masks = words.leading(period.divisor(0) - period.div_rem(0, column)[1]);
        cx.repeat(apart, |cx, k| {
            let k = k % RANK as u32;
            let digit = Digit::new([pitches, lengths], k, column);
            let last = digit.moved(digit.coordinate, digit.left.lt(self.lanes));
            let terms = self.few_terms([v.load(k), Value::constant(0)], &[digit.coordinate, last]);
            stages.store(role::shelf(roles.load(k)), cx.thread(), &terms);
        });

        let s = s.cast_to(words.kind());
        let (ends, sums) = (vec![s; words.ends()], vec![s; words.count()]).init(cx);
        cx.when(is_start_alone.ne(0), |cx| {
            stages.store(Value::constant(0), cx.thread(), &sums);
            words.clear(&ends);
            words.clear(&sums);
        });
        cx.for_range(apart..own, |cx, k| {
            let k = k % RANK as u32;
            let role = roles.load(k);
            let is = |flag: u32| (role & flag).ne(0);
            let number = is(role::OUTER).select(self.place.position, column);
            let digit = Digit::new([pitches, lengths], k, number);
            cx.when(is(role::QUICK), |_| {
                let moves = role >> role::MOVES << digit.left;
                let coordinates = (0..self.lanes).scan(digit.coordinate, |at, lane| {
                    *at = if lane > 0 { digit.moved(*at, (moves & 1 << lane).ne(0)) } else { *at };
                    Some(at.cast_to(words.coordinate_kind()))
                });
                // A dimension of the row starts at coordinate zero.
                let terms = words.terms(&Vec::from_iter(coordinates), v.load(k));
                assign(&sums, words.rounded_sums(&sums, &terms));
            })
            .otherwise(|cx| {
                let last =
                    digit.moved(digit.coordinate, !is(role::OUTER) & digit.left.lt(self.lanes));
                let terms = self.few_terms([v.load(k), origins.load(k)], &[digit.coordinate, last]);
                cx.when(is(role::FOLLOWS_QUICK), |cx| {
                    let add = |terms: Vec<Word>| assign(&sums, words.sums(&sums, &terms));
                    cx.when(last.eq(digit.coordinate), |_| add(vec![terms[0]; words.count()]))
                        .otherwise(|_| add(words.spread(&masks, &terms)));
                    assign(&sums, words.round(&sums));
                })
                .otherwise(|cx| {
                    assign(&ends, words.rounded_sums(&ends, &terms));
                    cx.when(is(role::SPREADS), |_| assign(&sums, words.spread(&masks, &ends)));
                });
            });
            cx.when(is(role::ENDS_STAGE), |cx| {
                let shelf = role::shelf(role);
                cx.when(is(role::OFFERED), |cx| self.offer(cx, shelf * THREADS, &sums)).otherwise(
                    |cx| {
                        cx.when(is(role::WIDE), |cx| stages.store(shelf, cx.thread(), &sums))
                            .otherwise(|cx| stages.store(shelf, cx.thread(), &ends));
                    },
                );
                words.clear(&ends);
                words.clear(&sums);
            });
        });
        masks
    }
}
