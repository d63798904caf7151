//! Division by numbers that are fixed at launch.

use super::program::{Op, Space, Type};
use super::recorder::record;
use super::signature::{Bound, Declared};
use super::{Argument, IntoValue, Parameter, Slice, Value};
use crate::layout::index::Divisor;

/// `N` divisors that travel with a launch. Dividing by one takes a multiply and a shift, where `/`
/// takes about twenty instructions. Its argument is `[Divisor; N]`.
#[derive(Clone, Copy, Debug)]
pub struct Divisors<const N: usize>(Slice<u32>);

impl<const N: usize> Divisors<N> {
    /// The value of divisor number `which`.
    #[track_caller]
    pub fn divisor(self, which: impl IntoValue<u32>) -> Value<u32> {
        self.0.load_lanes(which.into_value() * 4, 2)[0]
    }

    /// The quotient and the remainder of `dividend` by divisor number `which`.
    #[track_caller]
    pub fn div_rem(self, which: impl IntoValue<u32>, dividend: Value<u32>) -> [Value<u32>; 2] {
        let first = which.into_value() * 4;
        let words = [self.0.load_lanes(first, 2), self.0.load_lanes(first + 2, 2)].concat();
        let quotient = Value::new(record(|recorder| {
            let operands = [dividend].into_iter().chain(words.iter().copied());
            let inputs = operands.map(|value| recorder.scalar(value.handle));
            let inputs = inputs.collect::<Result<_, _>>()?;
            let quotient = recorder.compute(Op::Quotient, inputs, Type::U32);
            Ok(recorder.value(vec![quotient]))
        }));
        [quotient, dividend - quotient * words[0]]
    }
}

impl<const N: usize> Parameter for Divisors<N> {
    type Words = [[u64; 2]; N];

    fn declare(declared: &mut Declared) -> Self {
        let word = declared.take::<Self>();
        Self(Slice::new(declared.memory::<u32>(Space::Table { word, len: 4 * N })))
    }
}

impl<const N: usize, B> Argument<Divisors<N>, B> for [Divisor; N] {
    fn bind(self, bound: &mut Bound<B>) {
        // SAFETY: a divisor is four words in C's layout, as the device reads it.
        let words =
            self.map(|divisor| unsafe { std::mem::transmute::<Divisor, [u32; 4]>(divisor) });
        bound.pack(2 * N, 4, words.into_iter().flatten().map(u64::from));
    }
}
