//! The kernel of the linear fill, as [`linear_plan`](super::linear_plan) lays it out.

use super::element::Element;
use super::linear_plan::{Digits, Lanes, MOST_LATER_TERMS, Others, THREADS, Turned, is_coarse};
use super::region::{LAUNCH_ELEMENTS, VECTOR_BYTES};
use crate::element::{Scalar, ScalarKind};
use crate::error::Error;
use crate::layout::analysis::Access;
use crate::trace::{Context, Init, IntoPosition, Shared, SliceMut, Trace, Untyped, Value};
use crate::{layout, prove};

/// The output, the format of its elements, the bits of `s`, and the plan.
pub type LinearParameters<T> =
    (SliceMut<T>, Value<u32>, Value<u64>, (Digits, Others, Lanes, Turned));

// Shared memory holds only the later terms, where neighbouring threads have neighbouring vectors.
prove!(Access::warp(&layout!(32 : 1).unswizzled(), VECTOR_BYTES as i64, 1).conflict_free());

/// The kernel for a buffer of `T`, which may be any type of the element's size.
pub fn trace<T: Scalar>() -> Result<Trace<LinearParameters<T>>, Error> {
    Trace::new(THREADS, |cx, (out, format, s, plan): LinearParameters<T>| {
        let later =
            cx.shared::<T>(MOST_LATER_TERMS * THREADS as usize * VECTOR_BYTES / size_of::<T>());
        record(cx, T::KIND, later.untyped(), (out.untyped(), format, s, plan));
    })
}

fn record(
    cx: &mut Context,
    stored: ScalarKind,
    later: Shared<Untyped>,
    (out, format, s, (digits, others, lanes, turned)): LinearParameters<Untyped>,
) {
    let number = cx.block()[0] * THREADS + cx.thread();
    cx.when(number.lt(digits.3[1]), |cx| {
        let place = Place::find(cx, number, digits, lanes, (VECTOR_BYTES / stored.bytes()) as u32);
        Element::branch(cx, format, stored, false, &|cx, element| {
            let thread = Thread { out, later, place: &place, element, others, lanes, turned };
            let sums = thread.add_others(cx, s);
            thread.take_turns(cx, &sums);
        });
    });
}

/// Where a thread's lanes lie in its first turn.
struct Place {
    /// Of the first lane.
    offset: Value<u64>,
    /// Of each lane, among the dimensions that are not turned.
    positions: Vec<Value<u32>>,
    /// Of each lane, in the turned dimension. A lane exists while this is within that.
    coordinates: Vec<Value<u32>>,
}

impl Place {
    fn find(
        cx: &mut Context,
        number: Value<u32>,
        digits: Digits,
        lanes: Lanes,
        count: u32,
    ) -> Self {
        let (bases, offsets, weights, [digit_count, _]) = digits;
        let (row, [start, ..], [bias, first, each_row, has_vectors]) = lanes;
        let zero = Value::constant(0);
        let (rest, offset, sums) = (number, start, [zero, first, zero]).init(cx);
        cx.repeat(digit_count, |_, k| {
            let [higher, digit] = bases.div_rem(k, rest);
            rest.assign(higher);
            offset.assign(offset + digit.cast::<u64>() * offsets.load(k));
            for (sum, weights) in sums.into_iter().zip(weights) {
                sum.assign(sum + digit * weights.load(k));
            }
        });
        let [position, coordinate, column] = sums;
        let column = column - (offset.cast::<u32>() & (has_vectors * (count - 1)));
        let lane = |lane| {
            let [rows, within] = row.div_rem(0, column + bias + lane);
            (position + within, coordinate + rows * each_row)
        };
        let (positions, coordinates) = (0..count).map(lane).unzip();
        Self { offset: offset + column.cast::<i32>().cast::<u64>(), positions, coordinates }
    }
}

struct Thread<'a> {
    out: SliceMut<Untyped>,
    /// For each term that follows the turned dimension's, a vector for each thread.
    later: Shared<Untyped>,
    place: &'a Place,
    element: Element,
    others: Others,
    lanes: Lanes,
    turned: Turned,
}

impl Thread<'_> {
    /// The type of the sums. The low bits of an integer need only those of its terms, and whole
    /// words are faster.
    fn sum_kind(&self) -> ScalarKind {
        let kind = self.element.kind;
        if kind.is_float() || kind.bytes() >= 4 { kind } else { ScalarKind::U32 }
    }

    fn number(&self, bits: Value<u64>) -> Value<Untyped> {
        self.element.with_bits(bits).cast_to(self.sum_kind())
    }

    /// Calls `take` with each lane's term of a dimension. If `is_level`, the lanes agree in it.
    fn with_terms(
        &self,
        cx: &mut Context,
        [v, origin]: [Value<u64>; 2],
        is_level: Value<bool>,
        coordinate: &dyn Fn(usize) -> Value<u32>,
        take: &dyn Fn(&[Value<Untyped>]),
    ) {
        let (kind, v, lanes) = (self.sum_kind(), self.number(v), self.place.positions.len());
        let wide = |lane| (origin + coordinate(lane).cast::<u64>()).cast_to(kind) * v;
        let narrow = |lane| (origin.cast::<u32>() + coordinate(lane)).cast_to(kind) * v;
        let take_each = |term: &dyn Fn(usize) -> _| take(&Vec::from_iter((0..lanes).map(term)));
        cx.when(is_level, |_| take(&vec![wide(0); lanes])).otherwise(|cx| {
            if !kind.is_float() {
                return take_each(&wide);
            }
            // Converting from 64 bits is several times slower.
            cx.when(origin.lt(3 << 30), |_| take_each(&narrow)).otherwise(|_| take_each(&wide));
        });
    }

    fn later_at(&self, cx: &Context, term: Value<u32>) -> Value<u32> {
        (term * THREADS + cx.thread()) * self.place.positions.len() as u32
    }

    /// Each lane's sum up to the turned dimension. The terms after it go to `later`.
    fn add_others(&self, cx: &mut Context, s: Value<u64>) -> Vec<Value<Untyped>> {
        let ([pitches, lengths], [v, origins], [count, earlier, spread]) = self.others;
        let positions = &self.place.positions;
        let (first, last) = (positions[0], positions[positions.len() - 1]);
        let sums = vec![self.number(s); self.place.positions.len()].init(cx);
        cx.repeat(count, |cx, k| {
            let above = |position| pitches.div_rem(k, position)[0];
            let is_level = (last - first).eq(spread) & above(first).eq(above(last));
            let coordinate = |lane: usize| lengths.div_rem(k, above(positions[lane]))[1];
            let (numbers, terms) = ([v.load(k), origins.load(k)], sums.clone().init(cx));
            let keep = |new: &[_]| assign(&terms, new.iter().copied());
            self.with_terms(cx, numbers, is_level, &coordinate, &keep);
            let add =
                |_: &mut Context| assign(&sums, sums.iter().zip(&terms).map(|(&a, &b)| a + b));
            if !self.element.kind.is_float() {
                return add(cx);
            }
            cx.when(k.lt(earlier), add).otherwise(|cx| {
                self.later
                    .store_lanes(self.later_at(cx, k - earlier), &self.element.stored(&terms));
            });
        });
        sums
    }

    /// The elements of a turn that has moved this far along the turned dimension.
    fn elements(
        &self,
        cx: &mut Context,
        earlier_sums: &[Value<Untyped>],
        moved: Value<u32>,
    ) -> Vec<Value<Untyped>> {
        let ([count, earlier, _], coordinates) = (self.others.2, &self.place.coordinates);
        let sums = earlier_sums.to_vec().init(cx);
        let is_level = coordinates[0].eq(coordinates[coordinates.len() - 1]);
        self.with_terms(cx, self.turned.0, is_level, &|lane| coordinates[lane] + moved, &|terms| {
            assign(&sums, earlier_sums.iter().zip(terms).map(|(&a, &b)| a + b));
        });
        let kind = self.element.kind;
        let add = |cx: &mut Context, k| {
            let terms = self.later.load_lanes(self.later_at(cx, k), sums.len());
            assign(&sums, sums.iter().zip(terms).map(|(&a, b)| a + b.reinterpret_as(kind)));
        };
        if is_coarse(kind) {
            cx.repeat(count - earlier, add);
        } else if kind.is_float() {
            unrolled(cx, 0, count - earlier, &add);
        }
        self.element.stored(&sums)
    }

    fn take_turns(&self, cx: &mut Context, earlier_sums: &[Value<Untyped>]) {
        let ([_, origin], [length, turns, step]) = self.turned;
        let (_, [_, lane_stride, turn_stride], [.., has_vectors]) = self.lanes;
        let Place { offset, coordinates, .. } = self.place;
        let (kind, vector_end) = (self.element.kind, has_vectors * length);
        let (offset, moved) = (*offset, Value::constant(0)).init(cx);
        let kept = self.element.stored(earlier_sums).init(cx);
        // Above any 8-bit float's bits.
        let (no_level, level) = (Value::constant(1 << 8), Value::constant(1_u32 << 8).init(cx));
        cx.repeat(turns, |cx, _| {
            let [low, high] = [0, coordinates.len() - 1].map(|lane| coordinates[lane] + moved);
            let is_vector = low.lt(vector_end) & high.lt(vector_end);
            let compute = |cx: &mut Context| assign(&kept, self.elements(cx, earlier_sums, moved));
            if is_coarse(kind) {
                // Most turns round all their coordinates as the one before did.
                let level_of = |at: Value<u32>| {
                    let rounded = (origin + at.cast::<u64>()).cast_to(kind);
                    rounded.reinterpret_as(ScalarKind::U8).cast_to(ScalarKind::U32).typed::<u32>()
                };
                cx.when(!is_vector | level_of(high).ne(level), |cx| {
                    compute(cx);
                    level.assign(is_vector.select(level_of(low), no_level));
                });
            } else {
                compute(cx);
            }
            cx.when(is_vector, |_| self.out.store_lanes(offset, &kept)).otherwise(|cx| {
                cx.when(low.cast::<i32>().lt(length.cast::<i32>()), |cx| {
                    let at = offset.init(cx);
                    for (&coordinate, &element) in coordinates.iter().zip(&kept) {
                        self.out.store(at.only_if((coordinate + moved).lt(length)), element);
                        at.assign(at + lane_stride);
                    }
                });
            });
            // The limits change no store. Without them nvcc keeps a counter for each lane's address
            // and coordinate, in twice the registers.
            offset.assign(
                (offset + turn_stride).reinterpret::<i64>().min(i64::MAX - 1).reinterpret::<u64>(),
            );
            moved.assign((moved + step).min(LAUNCH_ELEMENTS as u32));
        });
    }
}

/// `cx.for_range(first..end, body)` over later terms, without a loop's instructions.
fn unrolled(
    cx: &mut Context,
    first: u32,
    end: Value<u32>,
    body: &dyn Fn(&mut Context, Value<u32>),
) {
    if first < MOST_LATER_TERMS as u32 {
        cx.when(end.gt(first), |cx| {
            body(cx, Value::constant(first));
            unrolled(cx, first + 1, end, body);
        });
    }
}

fn assign(variables: &[Value<Untyped>], values: impl IntoIterator<Item = Value<Untyped>>) {
    variables.iter().zip(values).for_each(|(variable, value)| variable.assign(value));
}
