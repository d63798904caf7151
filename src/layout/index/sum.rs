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
        each!(for i in 0..self.len {
            let factor = self.factors[i];
            let (part, factor) =
                if factor % unit == 0 { (&mut whole, factor / unit) } else { (&mut rest, factor) };
            (part.values[part.len], part.factors[part.len]) = (self.values[i], factor);
            part.len += 1;
        });
        (whole, rest)
    }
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
        each!(for i in 0..sum.len {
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

    /// `(source, unit)` such that `value` is `source / unit`, with the largest unit.
    const fn as_quotient(&self, mut value: Value) -> (Value, i64) {
        let mut unit = 1_i64;
        while let Some((dividend, divisor)) = self.by_constant(Op::Div, value)
            && let Some(product) = unit.checked_mul(divisor)
        {
            (value, unit) = (dividend, product);
        }
        (value, unit)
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

    /// Joins one pair of terms that needlessly takes a value apart and puts it together again.
    const fn join_digits(&mut self, sum: &mut Sum) -> bool {
        each!(for i in 0..sum.len {
            let Some((dividend, count)) = self.by_constant(Op::Rem, sum.values[i]) else {
                continue;
            };
            let factor = sum.factors[i];
            each!(for j in 0..sum.len {
                if sum.factors[j] as i128 != factor as i128 * count as i128 {
                    continue;
                }
                let Some(joined) = self.join(dividend, count, sum.values[j]) else { continue };
                sum.remove(if i > j { i } else { j });
                sum.remove(if i > j { j } else { i });
                self.gather(sum, joined, factor);
                return true;
            });
        });
        false
    }

    /// `x % count + count · high` in one piece, where `high` is `x / count`, or that with a
    /// remainder taken or bits flipped.
    const fn join(&mut self, x: Value, count: i64, high: Value) -> Option<Value> {
        let (quotient, flips) = match self.step(high) {
            Step::Apply { op: Op::Xor, left, right, .. } if count.count_ones() == 1 => {
                (left, right)
            }
            _ => (high, Self::ZERO),
        };
        let (quotient, more) = match self.by_constant(Op::Rem, quotient) {
            Some((dividend, more)) => (dividend, Some(more)),
            None => (quotient, None),
        };
        let ((source, unit), (high_source, high_unit)) =
            (self.as_quotient(x), self.as_quotient(quotient));
        if source.0 != high_source.0 || high_unit as i128 != unit as i128 * count as i128 {
            return None;
        }
        let joined = match more {
            Some(more) if count.checked_mul(more).is_some() => {
                self.divide(Op::Rem, x, count * more)
            }
            Some(_) => return None,
            None => x,
        };
        if flips.0 == 0 {
            return Some(joined);
        }
        let flips = self.add_multiple(Self::ZERO, flips, count);
        Some(self.record(Op::Xor, joined, flips))
    }

    pub(super) const fn range_of_sum(&self, sum: &Sum) -> Range {
        let mut range = Range::new(sum.constant as i128, sum.constant as i128, false);
        each!(for i in 0..sum.len {
            range = range.plus(self.range(sum.values[i]).times(sum.factors[i]))
        });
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
    ///
    /// A sum with a guard in it is nested instead, as in `(n * H + h) * W + w`. A compiler would
    /// multiply `(y - 1) * W` out, and so compute the guard's operand twice.
    pub(super) const fn total(&mut self, sum: &Sum) -> Value {
        let mut is_nested = false;
        each!(for i in 0..sum.len {
            is_nested |= matches!(self.step(sum.values[i]), Step::Apply { op: Op::Guard, .. })
        });
        let mut order = [(0_u128, 0); Sum::MAX_TERMS];
        each!(for i in 0..sum.len {
            let (value, factor) = (sum.values[i], sum.factors[i]);
            let group = if is_nested { !factor.unsigned_abs() } else { self.inputs(value) };
            let key = (group as u128) << 17 | ((factor < 0) as u128) << 16 | value.0 as u128;
            let mut place = i;
            while place > 0 && order[place - 1].0 > key {
                order[place] = order[place - 1];
                place -= 1;
            }
            order[place] = (key, i);
        });
        let (mut total, mut part) = (Self::ZERO, Self::ZERO);
        each!(for place in 0..sum.len {
            let ((key, i), next) =
                (order[place], if place + 1 < sum.len { Some(order[place + 1]) } else { None });
            let (value, factor) = (sum.values[i], sum.factors[i]);
            if is_nested {
                part = self.add(part, value);
                match next {
                    Some((_, j)) if factor % sum.factors[j] == 0 => {
                        part = self.add_multiple(Self::ZERO, part, factor / sum.factors[j]);
                    }
                    _ => (total, part) = (self.add_multiple(total, part, factor), Self::ZERO),
                }
            } else {
                part = self.add_multiple(part, value, factor);
                if !matches!(next, Some((next_key, _)) if next_key >> 17 == key >> 17) {
                    (total, part) = (self.add(total, part), Self::ZERO);
                }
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
