//! The fills' kernels. There is one for each pattern and element size, which branches once on the
//! element's format: most of a small kernel's compile time is the compiler's own start.

use std::f32::consts::{LN_2, PI};
use std::ops::Range;

use super::walk::{Turn, Values, Walk};
use super::walk_plan::{Operand, RANK, Shape, THREADS, VECTOR_BYTES};
use crate::element::random::{WordOps, random_word};
use crate::element::{Scalar, ScalarKind};
use crate::error::Error;
use crate::trace::{Context, Init, SliceMut, Table, Trace, Untyped, Value};

/// The output; the walk; the output's view and that of its row-major positions; the [`format`];
/// and three lists of numbers, of which each pattern says more.
pub type FillParameters<T> =
    (SliceMut<T>, Shape, [Operand; 2], Value<u32>, [Value<u64>; 4], [Table<u64, RANK>; 2]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// The first number is the value.
    Constant,
    /// The first number is `s`. The tables are `v` and the coordinate of the launch's first element.
    Linear,
    /// The numbers are the two keys, and then `low` and `scale`, or `first` and `extra`.
    Uniform,
    /// The numbers are the two keys, the mean and the deviation.
    Gaussian,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FillKernel {
    pub pattern: Pattern,
    pub element_bytes: usize,
}

impl Pattern {
    /// The format that a kernel computes in to fill elements of `kind`.
    pub fn format(self, kind: ScalarKind, bytes: usize) -> ScalarKind {
        // Integers wrap alike whatever their sign. Only saturation tells them apart.
        let is_plain_bits = self == Self::Constant || (self != Self::Gaussian && !kind.is_float());
        if is_plain_bits { formats(bytes)[0] } else { kind }
    }
}

/// The formats of a size, the unsigned integer first.
fn formats(bytes: usize) -> &'static [ScalarKind] {
    use ScalarKind::*;
    match bytes {
        1 => &[U8, I8, F8E4M3, F8E5M2],
        2 => &[U16, I16, F16, Bf16],
        4 => &[U32, I32, F32],
        _ => &[U64, I64, F64],
    }
}

impl FillKernel {
    pub fn all() -> impl Iterator<Item = Self> {
        let sizes = |pattern| [1, 2, 4, 8].map(|element_bytes| Self { pattern, element_bytes });
        [Pattern::Constant, Pattern::Linear, Pattern::Uniform, Pattern::Gaussian]
            .into_iter()
            .flat_map(sizes)
    }

    /// The kernel for a buffer of `T`, which may be any type of the element's size.
    pub fn trace<T: Scalar>(self) -> Result<Trace<FillParameters<T>>, Error> {
        Trace::new(
            THREADS,
            |cx, (out, shape, views, format, numbers, tables): FillParameters<T>| {
                self.record(cx, T::KIND, (out.untyped(), shape, views, format, numbers, tables));
            },
        )
    }

    fn record(self, cx: &mut Context, stored: ScalarKind, parameters: FillParameters<Untyped>) {
        let (Self { pattern, element_bytes: bytes }, (out, shape, views, format, numbers, tables)) =
            (self, parameters);
        for &kind in formats(bytes).iter().filter(|&&kind| pattern.format(kind, bytes) == kind) {
            cx.when(format.eq(kind as u32), |cx| {
                // The low bits of a sum need only those of its terms, and whole words are faster.
                let is_widened = pattern == Pattern::Linear && !kind.is_float() && bytes < 4;
                let element = if is_widened {
                    Element { kind: ScalarKind::U32, bytes: 4 }
                } else {
                    Element { kind, bytes }
                };
                let sum = element.with_bits(numbers[0]).init(cx);
                let walk = Walk::start(cx, shape, &views, &|d, coordinate| {
                    if pattern == Pattern::Linear {
                        sum.assign(sum + term(element, tables, d, coordinate));
                    }
                });
                let values: Box<Values<'_>> = match pattern {
                    Pattern::Constant => Box::new(|_, turn| vec![sum; turn.columns.len()]),
                    Pattern::Linear => linear(&walk, element, sum, tables),
                    Pattern::Uniform => random(element, numbers, uniform),
                    Pattern::Gaussian => random(element, numbers, gaussian),
                };
                walk.write(cx, out, (VECTOR_BYTES / bytes) as u32, &|cx, turn| {
                    values(cx, turn)
                        .iter()
                        .map(|value| value.cast_to(kind).reinterpret_as(stored))
                        .collect()
                });
            });
        }
    }
}

#[derive(Clone, Copy)]
struct Element {
    kind: ScalarKind,
    bytes: usize,
}

impl Element {
    fn with_bits(self, bits: Value<u64>) -> Value<Untyped> {
        bits.cast_to(formats(self.bytes)[0]).reinterpret_as(self.kind)
    }
}

/// What dimension `d` adds to a linear fill.
fn term(
    element: Element,
    [v, origin]: [Table<u64, RANK>; 2],
    d: Value<u32>,
    coordinate: Value<u32>,
) -> Value<Untyped> {
    (origin.load(d) + coordinate.cast::<u64>()).cast_to(element.kind) * element.with_bits(v.load(d))
}

/// The terms are added from dimension 0 up, as on the host. Those that are `fixed` are summed.
fn linear<'a>(
    walk: &'a Walk<'_>,
    element: Element,
    fixed: Value<Untyped>,
    tables @ [v, origin]: [Table<u64, RANK>; 2],
) -> Box<Values<'a>> {
    let (step, row_origin) = (element.with_bits(v.load(walk.row)), origin.load(walk.row));
    let add_terms =
        move |cx: &mut Context, dimensions: Range<Value<u32>>, sums: &[Value<Untyped>]| {
            cx.for_range(dimensions, |cx, d| {
                let term = term(element, tables, d, walk.coordinate(cx, d));
                sums.iter().for_each(|&sum| sum.assign(sum + term));
            });
        };
    Box::new(move |cx, Turn { is_vector, columns, .. }| {
        let before = fixed.init(cx);
        add_terms(cx, walk.first_varying..walk.row, &[before]);
        let sums = vec![before; columns.len()].init(cx);
        let narrow = |column: Value<u32>| column.cast_to(element.kind);
        let wide = |column: Value<u32>| (row_origin + column.cast::<u64>()).cast_to(element.kind);
        let add_row = |convert: &dyn Fn(Value<u32>) -> Value<Untyped>| {
            sums.iter().zip(columns).for_each(|(sum, &at)| sum.assign(before + convert(at) * step));
        };
        let add_each_lane = |cx: &mut Context| {
            // Converting from 64 bits is several times slower.
            cx.when(row_origin.eq(0), |_| add_row(&narrow)).otherwise(|_| add_row(&wide));
        };
        if !element.kind.is_float() {
            add_row(&wide);
        } else if *is_vector && element.bytes == 1 {
            // An 8-bit float is slow to compute with, and so coarse that most vectors are level.
            let (low, high) = (wide(columns[0]), wide(columns[columns.len() - 1]));
            let level = before + low * step;
            cx.when(low.eq(high), |_| sums.iter().for_each(|sum| sum.assign(level)))
                .otherwise(add_each_lane);
        } else {
            add_each_lane(cx);
        }
        add_terms(cx, walk.row + 1..walk.rank, &sums);
        sums
    })
}

/// From an element's word of each stream, and a distribution's two numbers, to the element.
type Distribution = fn(Element, [Value<u32>; 2], [Value<u64>; 2]) -> Value<Untyped>;

fn random<'a>(
    element: Element,
    numbers: [Value<u64>; 4],
    distribution: Distribution,
) -> Box<Values<'a>> {
    let halves = |long: Value<u64>| [long.cast::<u32>(), (long >> 32).cast::<u32>()];
    let [first_key, second_key, a, b] = numbers;
    let sample = move |position: Value<u64>| {
        let word = |key| random_word(&mut TracedWords, halves(key), halves(position));
        distribution(element, [first_key, second_key].map(word), [a, b])
    };
    Box::new(move |_, turn| turn.offsets[1].iter().copied().map(sample).collect())
}

struct TracedWords;

impl WordOps for TracedWords {
    type Word = Value<u32>;

    fn add(&mut self, a: Value<u32>, b: Value<u32>) -> Value<u32> {
        a + b
    }

    fn mul(&mut self, a: Value<u32>, constant: u32) -> Value<u32> {
        a * constant
    }

    fn xor_shifted(&mut self, a: Value<u32>, shift: u32) -> Value<u32> {
        a ^ (a >> shift)
    }
}

/// The table of [`Uniform`](crate::element::random::Uniform).
fn uniform(
    element: Element,
    [word, second]: [Value<u32>; 2],
    [a, b]: [Value<u64>; 2],
) -> Value<Untyped> {
    let (low, scale, first, extra) = (a.reinterpret::<f64>(), b.reinterpret::<f64>(), a, b);
    let wide = word.cast::<u64>();
    let long = wide << 32 | second.cast::<u64>();
    let value = match (element.kind.is_float(), element.bytes == 8) {
        (true, false) => {
            ((word >> 8).cast::<f32>() * scale.cast::<f32>() + low.cast::<f32>()).untyped()
        }
        (true, true) => ((long >> 11).cast::<f64>() * scale + low).untyped(),
        (false, false) => (first + ((wide * (extra & 0xFFFF_FFFF) + wide) >> 32)).untyped(),
        (false, true) => {
            let carry = (long * extra + long).lt(long).cast::<u64>();
            (first + long.mul_high(extra) + carry).untyped()
        }
    };
    value.cast_to(element.kind)
}

/// [`Gaussian`](crate::element::random::Gaussian) on the same words, with the hardware's
/// approximate functions in place of its series, which would take twice as long.
fn gaussian(
    element: Element,
    [radius, angle]: [Value<u32>; 2],
    numbers: [Value<u64>; 2],
) -> Value<Untyped> {
    let [mean, deviation] = numbers.map(|bits| bits.reinterpret::<f64>());
    let unit = (radius >> 1 | 1).cast::<f32>() * 0.5_f32.powi(31);
    let angle = angle.cast::<i32>().cast::<f32>() * (PI * 0.5_f32.powi(32));
    let normal = (unit.log2_approx().abs() * (2.0 * LN_2)).sqrt_approx() * angle.sin_approx();
    if element.kind.is_float() && element.bytes < 8 {
        return normal.mul_add(deviation.cast::<f32>(), mean.cast::<f32>()).cast_to(element.kind);
    }
    let value = normal.cast::<f64>().mul_add(deviation, mean);
    if element.kind.is_float() { value } else { value.round() }.cast_to(element.kind)
}
