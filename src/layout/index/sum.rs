//! Sums of multiples, the form in which the builder reasons about a value.

use super::builder::Range;
use super::{Builder, Op, Program, Step, Value, each};

/// `constant + Σ factor · value`, exactly: no factor has wrapped.
#[derive(Clone, Copy)]
pub(crate) struct Sum {
    pub constant: i64,
    pub len: usize,
    pub values: [Value; Self::MAX_TERMS],
    pub factors: [i64; Self::MAX_TERMS],
}

impl Sum {
    const MAX_TERMS: usize = Program::MAX_STEPS / 4;
    const ZERO: Self = Self {
        constant: 0,
        len: 0,
        values: [Builder::ZERO; Self::MAX_TERMS],
        factors: [0; Self::MAX_TERMS],
    };

    const fn remove(&mut self, term: usize) {
        self.len -= 1;
        self.values[term] = self.values[self.len];
        self.factors[term] = self.factors[self.len];
    }

    /// `(whole, rest)` such that `self = unit · whole + rest`. Each term goes to one of the two,
    /// and the constant of `rest` lies in `0..unit`.
    pub(super) const fn split(&self, unit: i64) -> (Self, Self) {
        let (mut whole, mut rest) = (Self::ZERO, Self::ZERO);
        whole.constant = self.constant.div_euclid(unit);
        rest.constant = self.constant.rem_euclid(unit);
        each!(i in 0..self.len => {
            let factor = self.factors[i];
            let (part, factor) =
                if factor % unit == 0 { (&mut whole, factor / unit) } else { (&mut rest, factor) };
            (part.values[part.len], part.factors[part.len]) = (self.values[i], factor);
            part.len += 1;
        });
        (whole, rest)
    }
}

/// `of / unit % count`, or `of / unit` if there is no count.
#[derive(Clone, Copy)]
pub(crate) struct Digit {
    pub of: Value,
    pub unit: i64,
    pub count: Option<i64>,
}

impl Builder {
    /// `value` multiplied out, with like terms gathered and neighbouring digits joined.
    pub const fn sum(&mut self, value: Value) -> Sum {
        let mut sum = Sum::ZERO;
        self.gather(&mut sum, value, 1);
        while !self.is_full && self.join_digits(&mut sum) {}
        sum
    }

    const fn gather(&mut self, sum: &mut Sum, value: Value, factor: i64) {
        match self.step(value) {
            Step::Constant(number) => {
                let total = sum.constant as i128 + number as i128 * factor as i128;
                if total.abs() <= i64::MAX as i128 {
                    sum.constant = total as i64;
                    return;
                }
            }
            Step::Apply { op: op @ (Op::Add | Op::Sub), left, right, .. } => {
                self.gather(sum, left, factor);
                return self.gather(sum, right, if let Op::Add = op { factor } else { -factor });
            }
            Step::Apply { op: Op::Mul, left, right, .. } => {
                if let Some(number) = self.as_constant(right)
                    && let Some(product @ -0x7FFF_FFFF_FFFF_FFFF..) = factor.checked_mul(number)
                {
                    return self.gather(sum, left, product);
                }
            }
            _ => {}
        }
        each!(i in 0..sum.len => {
            if sum.values[i].0 == value.0
                && let Some(total @ -0x7FFF_FFFF_FFFF_FFFF..) = factor.checked_add(sum.factors[i])
            {
                sum.factors[i] = total;
                if total == 0 {
                    sum.remove(i);
                }
                return;
            }
        });
        if sum.len == Sum::MAX_TERMS {
            self.is_full = true;
            return;
        }
        (sum.values[sum.len], sum.factors[sum.len]) = (value, factor);
        sum.len += 1;
    }

    /// `value` as a digit of something. Anything is at least the only digit of itself.
    pub const fn digit(&self, value: Value) -> Digit {
        let mut digit = Digit { of: value, unit: 1, count: None };
        if let Some((dividend, count)) = self.by_constant(Op::Rem, value) {
            (digit.of, digit.count) = (dividend, Some(count));
        }
        while let Some((dividend, divisor)) = self.by_constant(Op::Div, digit.of)
            && let Some(unit) = digit.unit.checked_mul(divisor)
        {
            (digit.of, digit.unit) = (dividend, unit);
        }
        digit
    }

    /// The operands of `value`, if it is `wanted` applied to something and a constant.
    pub(super) const fn by_constant(&self, wanted: Op, value: Value) -> Option<(Value, i64)> {
        if let Step::Apply { op, left, right, .. } = self.step(value)
            && op as u8 == wanted as u8
            && let Some(number) = self.as_constant(right)
        {
            return Some((left, number));
        }
        None
    }

    /// Rewrites one `x % a + a · (x / a % b)` as `x % (a · b)`, which undoes a needless merge.
    const fn join_digits(&mut self, sum: &mut Sum) -> bool {
        each!(i in 0..sum.len => {
            let Some((dividend, count)) = self.by_constant(Op::Rem, sum.values[i]) else { continue };
            let (low, factor) = (self.digit(sum.values[i]), sum.factors[i]);
            each!(j in 0..sum.len => {
                if sum.factors[j] as i128 != factor as i128 * count as i128 {
                    continue;
                }
                let high = self.digit(sum.values[j]);
                if high.of.0 != low.of.0 || high.unit as i128 != low.unit as i128 * count as i128 {
                    continue;
                }
                let joined = match high.count {
                    Some(more) => {
                        let Some(count) = count.checked_mul(more) else { continue };
                        self.divide(Op::Rem, dividend, count)
                    }
                    None => dividend,
                };
                sum.remove(if i > j { i } else { j });
                sum.remove(if i > j { j } else { i });
                self.gather(sum, joined, factor);
                return true;
            });
        });
        false
    }

    pub(super) const fn range_of_sum(&self, sum: &Sum) -> Range {
        let mut range = Range::new(sum.constant as i128, sum.constant as i128, false);
        each!(i in 0..sum.len => { range = range.plus(self.range(sum.values[i]).times(sum.factors[i])) });
        range
    }

    /// `value` in its one simplest spelling.
    pub(super) const fn tidy(&mut self, value: Value) -> Value {
        if !matches!(self.step(value), Step::Apply { op: Op::Add | Op::Sub | Op::Mul, .. }) {
            return value;
        }
        let sum = self.sum(value);
        self.total(&sum)
    }

    /// Records a sum. Terms of the same inputs are added up first, so that a caller that holds
    /// some inputs still can fold or hoist their part as a whole.
    pub(super) const fn total(&mut self, sum: &Sum) -> Value {
        let mut order = [(0_u128, 0); Sum::MAX_TERMS];
        each!(i in 0..sum.len => {
            let (value, factor) = (sum.values[i], sum.factors[i]);
            let key = (self.inputs(value) as u128) << 17 | ((factor < 0) as u128) << 16 | value.0 as u128;
            let mut place = i;
            while place > 0 && order[place - 1].0 > key {
                order[place] = order[place - 1];
                place -= 1;
            }
            order[place] = (key, i);
        });
        let (mut total, mut part) = (Self::ZERO, Self::ZERO);
        each!(place in 0..sum.len => {
            let (key, i) = order[place];
            part = self.add_multiple(part, sum.values[i], sum.factors[i]);
            if place + 1 == sum.len || order[place + 1].0 >> 17 != key >> 17 {
                (total, part) = (self.add(total, part), Self::ZERO);
            }
        });
        // Last, the constant can become the immediate of an address.
        let (size, sign) =
            (self.constant(sum.constant.wrapping_abs()), if sum.constant < 0 { -1 } else { 1 });
        self.add_multiple(total, size, sign)
    }

    /// `total + factor · value`.
    pub const fn add_multiple(&mut self, total: Value, value: Value, factor: i64) -> Value {
        let subtracts = factor < 0 && factor != i64::MIN && total.0 != 0;
        let factor = self.constant(if subtracts { -factor } else { factor });
        let term = self.apply(Op::Mul, value, factor);
        self.apply(if subtracts { Op::Sub } else { Op::Add }, total, term)
    }
}
