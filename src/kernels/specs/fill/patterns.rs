//! The kernels of the fills that need no coordinates.

use std::f32::consts::{LN_2, PI};

use super::element::Element;
use super::region::VECTOR_BYTES;
use super::walk::Walk;
use super::walk_plan::{Operand, Shape, THREADS};
use crate::element::random::{WordOps, random_word};
use crate::element::{Scalar, ScalarKind};
use crate::error::Error;
use crate::trace::{Context, SliceMut, Trace, Untyped, Value};

/// The output; the walk; the output's view and that of its row-major positions; the elements'
/// format; and the pattern's numbers.
pub type PatternParameters<T> = (SliceMut<T>, Shape, [Operand; 2], Value<u32>, [Value<u64>; 4]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// The first number is the value.
    Constant,
    /// The numbers are the two keys, and then `low` and `scale`, or `first` and `extra`.
    Uniform,
    /// The numbers are the two keys, the mean and the deviation.
    Gaussian,
}

impl Pattern {
    pub const ALL: [Self; 3] = [Self::Constant, Self::Uniform, Self::Gaussian];

    pub fn saturates(self) -> bool {
        self == Self::Gaussian
    }

    /// The kernel for a buffer of `T`, which may be any type of the element's size.
    pub fn trace<T: Scalar>(self) -> Result<Trace<PatternParameters<T>>, Error> {
        Trace::new(THREADS, |cx, (out, shape, views, format, numbers): PatternParameters<T>| {
            self.record(cx, T::KIND, (out.untyped(), shape, views, format, numbers));
        })
    }

    fn record(self, cx: &mut Context, stored: ScalarKind, parameters: PatternParameters<Untyped>) {
        let (out, shape, views, format, numbers) = parameters;
        let write = |cx: &mut Context, element: Element| {
            let value = |&position: &Value<u64>| match self {
                Self::Constant => element.with_bits(numbers[0]),
                Self::Uniform => random(element, numbers, position, uniform),
                Self::Gaussian => random(element, numbers, position, gaussian),
            };
            let lanes = (VECTOR_BYTES / stored.bytes()) as u32;
            Walk::start(cx, shape, &views).write(cx, out, lanes, &|_, turn| {
                element.stored(&Vec::from_iter(turn.offsets[1].iter().map(value)))
            });
        };
        match self {
            Self::Constant => write(cx, Element::plain(stored)),
            _ => Element::branch(cx, format, stored, self.saturates(), &write),
        }
    }
}

/// From an element's word of each stream, and a distribution's two numbers, to the element.
type Distribution = fn(Element, [Value<u32>; 2], [Value<u64>; 2]) -> Value<Untyped>;

fn random(
    element: Element,
    [first_key, second_key, a, b]: [Value<u64>; 4],
    position: Value<u64>,
    distribution: Distribution,
) -> Value<Untyped> {
    let halves = |long: Value<u64>| [long.cast::<u32>(), (long >> 32).cast::<u32>()];
    let word = |key| random_word(&mut TracedWords, halves(key), halves(position));
    distribution(element, [first_key, second_key].map(word), [a, b])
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
    let value = match (element.kind.is_float(), element.kind.bytes() == 8) {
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
    if element.kind.is_float() && element.kind.bytes() < 8 {
        return normal.mul_add(deviation.cast::<f32>(), mean.cast::<f32>()).cast_to(element.kind);
    }
    let value = normal.cast::<f64>().mul_add(deviation, mean);
    if element.kind.is_float() { value } else { value.round() }.cast_to(element.kind)
}
