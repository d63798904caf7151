//! The operations of a program, on many values at once.

use super::{Divisor, Op, WideDivisor};

/// One operand of a pass.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a, W> {
    /// A value for each lane, and perhaps more.
    Lanes(&'a [W]),
    /// The same value in every lane.
    Same(W),
}

impl<W: Copy> Operand<'_, W> {
    /// Calls `visit` with each lane's value and its entry of `results`.
    #[inline(always)]
    pub fn zip<R>(self, results: impl IntoIterator<Item = R>, visit: impl Fn(W, R)) {
        let results = results.into_iter();
        match self {
            Self::Lanes(values) => {
                results.zip(values).for_each(|(result, &value)| visit(value, result))
            }
            Self::Same(value) => results.for_each(|result| visit(value, result)),
        }
    }

    #[inline(always)]
    fn map(self, results: &mut [W], f: impl Fn(W) -> W) {
        self.zip(results, |value, result| *result = f(value));
    }

    #[inline(always)]
    fn combine(self, right: Self, results: &mut [W], f: impl Fn(W, W) -> W) {
        match (self, right) {
            (left, Self::Same(right)) => left.map(results, |left| f(left, right)),
            (Self::Same(left), right) => right.map(results, |right| f(left, right)),
            (Self::Lanes(left), Self::Lanes(right)) => {
                for (result, (&left, &right)) in results.iter_mut().zip(left.iter().zip(right)) {
                    *result = f(left, right);
                }
            }
        }
    }
}

/// A word of either width.
pub(crate) trait Lane: Copy + Ord {
    /// The low bits of a number.
    fn of(number: i64) -> Self;
    fn widen(self, is_signed: bool) -> i64;
    fn apply(op: Op, left: Self, right: Self) -> Self;
    /// `apply` for each lane of `results`.
    fn pass(op: Op, left: Operand<'_, Self>, right: Operand<'_, Self>, results: &mut [Self]);
    /// Narrows each lane's `first..end` to the `k` where `start + slope · k` is below `limit`.
    fn clip(
        starts: Operand<'_, Self>,
        slope: i64,
        limit: Self,
        firsts: &mut [Self],
        ends: &mut [Self],
    );
}

macro_rules! lane {
    ($word:ty, $signed:ty, $divisor:ty, $apply:ident) => {
        impl Lane for $word {
            #[inline(always)]
            fn of(number: i64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn widen(self, is_signed: bool) -> i64 {
                if is_signed { self as $signed as i64 } else { self as i64 }
            }

            #[inline(always)]
            fn apply(op: Op, left: Self, right: Self) -> Self {
                op.$apply(left as _, right as _) as Self
            }

            #[inline(always)]
            fn clip(
                starts: Operand<'_, Self>,
                slope: i64,
                limit: Self,
                firsts: &mut [Self],
                ends: &mut [Self],
            ) {
                let rise = slope.unsigned_abs() as Self;
                let divisor = if rise > 1 {
                    $crate::error::expect(<$divisor>::new(rise))
                } else {
                    <$divisor>::ONE
                };
                let narrow = |start: Self, slope: i64, first: &mut Self, end: &mut Self| {
                    // Earlier guards hold from `first` on, so only from there is it known that
                    // the value does not wrap back below the limit.
                    let value = start.wrapping_add(first.wrapping_mul(slope as Self));
                    // A falling value is mirrored into a rising one.
                    let value = if slope < 0 { (limit - 1).wrapping_sub(value) } else { value };
                    let steps_to = |distance: Self| match slope {
                        1 => distance,
                        _ if distance == 0 => 0,
                        _ => divisor.quotient(distance - 1) + 1,
                    };
                    let below = if value < limit { 0 } else { value.wrapping_neg() };
                    let skipped = steps_to(below).min(*end - *first);
                    let room = limit.saturating_sub(
                        value.wrapping_add(skipped.wrapping_mul(slope.unsigned_abs() as Self)),
                    );
                    *first += skipped;
                    *end = *first + steps_to(room).min(*end - *first);
                };
                let parts = firsts.iter_mut().zip(ends);
                match slope {
                    0 => starts.zip(parts, |start, (first, end)| {
                        *end = if start < limit { *end } else { *first }
                    }),
                    1 => starts.zip(parts, |start, (first, end)| narrow(start, 1, first, end)),
                    _ => starts.zip(parts, |start, (first, end)| narrow(start, slope, first, end)),
                }
            }

            #[inline(always)]
            fn pass(
                op: Op,
                left: Operand<'_, Self>,
                right: Operand<'_, Self>,
                results: &mut [Self],
            ) {
                let number = match (op, right) {
                    (Op::Add, _) => return left.combine(right, results, Self::wrapping_add),
                    (Op::Sub, _) => return left.combine(right, results, Self::wrapping_sub),
                    (Op::Xor, _) => return left.combine(right, results, |a, b| a ^ b),
                    (Op::Mul | Op::Div | Op::Rem, Operand::Same(number)) => number,
                    _ => unreachable!("a guard has no pass, and a factor or divisor no lanes"),
                };
                let shift = number.trailing_zeros();
                match (op, number.is_power_of_two()) {
                    (Op::Mul, true) => left.map(results, |a| a << shift),
                    (Op::Div, true) => left.map(results, |a| a >> shift),
                    (Op::Rem, true) => left.map(results, |a| a & (number - 1)),
                    (Op::Mul, false) => left.map(results, |a| a.wrapping_mul(number)),
                    _ => {
                        let divisor = $crate::error::expect(<$divisor>::new(number));
                        match op {
                            Op::Div => left.map(results, |a| divisor.quotient(a)),
                            _ => left.map(results, |a| divisor.remainder(a)),
                        }
                    }
                }
            }
        }
    };
}

lane!(u32, i32, Divisor, apply_narrow);
lane!(u64, i64, WideDivisor, apply);
