//! The builder's arithmetic: each operation is recorded in the cheapest form that is proved equal.

use super::{Builder, Extent, Op, Sum, Value, each};

impl Builder {
    pub const fn add(&mut self, left: Value, right: Value) -> Value {
        self.apply(Op::Add, left, right)
    }

    pub const fn apply_extent(&mut self, op: Op, left: Value, right: Extent) -> Value {
        let right = self.extent(right);
        self.apply(op, left, right)
    }

    /// `left op right`. The right operand of `Mul`, `Div`, `Rem` and `Guard` depends on no input.
    /// Where no earlier guard fails, neither a dividend nor the right side of `Xor` is negative.
    pub const fn apply(&mut self, op: Op, left: Value, right: Value) -> Value {
        match (op, self.as_constant(right)) {
            (Op::Add | Op::Sub | Op::Xor, Some(0)) | (Op::Mul, Some(1)) => left,
            (Op::Mul, Some(0)) => Self::ZERO,
            (Op::Add | Op::Xor, _) if left.0 == 0 => right,
            (Op::Mul | Op::Div | Op::Rem, _) if left.0 == 0 => Self::ZERO,
            (Op::Add | Op::Sub, _) | (Op::Mul, Some(_)) => self.record(op, left, right),
            (Op::Div | Op::Rem, Some(divisor)) => self.divide(op, left, divisor),
            (Op::Mul | Op::Div | Op::Rem, None) => {
                let left = self.tidy(left);
                self.record(op, left, right)
            }
            (Op::Xor, _) => self.xor(left, right),
            (Op::Guard, _) => self.guard(left, right),
        }
    }

    const fn guard(&mut self, value: Value, end: Value) -> Value {
        let value = self.tidy(value);
        if let Some(end) = self.as_constant(end)
            && self.range(value).is_below(end)
        {
            return value;
        }
        // Going on from the guard rather than from its operand keeps the operand in one piece,
        // to be computed once, and narrows its range.
        let guarded = self.record(Op::Guard, value, end);
        if self.inputs(value) == 0 { value } else { guarded }
    }

    /// `dividend / divisor` or `dividend % divisor`.
    pub const fn divide(&mut self, op: Op, dividend: Value, divisor: i64) -> Value {
        let wants_quotient = matches!(op, Op::Div);
        if self.is_full || divisor == 1 {
            return if wants_quotient { dividend } else { Self::ZERO };
        }
        let sum = self.sum(dividend);
        let (mut whole, mut rest) = sum.split(divisor);
        let range = self.range_of_sum(&rest);
        let carried = range.low.div_euclid(divisor);
        let stays_below = carried == range.high.div_euclid(divisor);
        if range.is_known()
            && (stays_below || whole.len > 0 || (whole.constant != 0 && rest.constant == 0))
            && let Some(taken) = carried.checked_mul(divisor)
            && let Some(left) = rest.constant.checked_sub(taken)
            && let Some(given) = whole.constant.checked_add(carried)
            && range.high.checked_sub(taken).is_some()
        {
            // Multiples of the divisor go straight to the quotient.
            (rest.constant, whole.constant) = (left, given);
            let part = match (stays_below, wants_quotient) {
                (true, true) => Self::ZERO,
                (true, false) => self.total(&rest),
                (false, _) => self.divide_by_factors(op, &rest, divisor),
            };
            let whole = if wants_quotient { self.total(&whole) } else { Self::ZERO };
            return self.add(whole, part);
        }
        self.divide_by_factors(op, &sum, divisor)
    }

    /// With `dividend = unit · high + low`, `low < unit` and a unit that divides the divisor,
    /// only `high` has to be divided.
    const fn divide_by_factors(&mut self, op: Op, dividend: &Sum, divisor: i64) -> Value {
        each!(for i in 0..dividend.len {
            let unit = gcd(divisor, dividend.factors[i].abs());
            if unit == 1 {
                continue;
            }
            let (high, low) = dividend.split(unit);
            if self.range_of_sum(&low).is_below(unit) {
                let high = self.total(&high);
                let part = self.divide(op, high, divisor / unit);
                if let Op::Div = op {
                    return part;
                }
                let low = self.total(&low);
                return self.add_multiple(low, part, unit);
            }
        });
        let dividend = self.total(dividend);
        if let Some((inner, modulus)) = self.by_constant(Op::Rem, dividend)
            && modulus % divisor == 0
        {
            let part = self.divide(op, inner, divisor);
            return if let Op::Div = op {
                self.divide(Op::Rem, part, modulus / divisor)
            } else {
                part
            };
        }
        let divisor = self.constant(divisor);
        self.record(op, dividend, divisor)
    }

    /// Terms that lie wholly above or below the bits of `flips` are moved out of the xor, where
    /// constants among them can fold into an address.
    const fn xor(&mut self, value: Value, flips: Value) -> Value {
        let (mut inside, flips) = (self.sum(value), self.sum(flips));
        let mut outside = Self::ZERO;
        let range = self.range_of_sum(&flips);
        if range.is_known() && range.bits() != i64::MAX {
            let (high, rest) = inside.split(range.bits() + 1);
            let high = self.total(&high);
            (outside, inside) = (self.add_multiple(outside, high, range.bits() + 1), rest);
        }
        let mut all_factors = flips.constant | 1 << 62;
        each!(for i in 0..flips.len {
            all_factors |= flips.factors[i]
        });
        let mut unit = 1 << all_factors.trailing_zeros();
        let (high, low) = inside.split(unit);
        if (low.len > 0 || low.constant > 0) && self.range_of_sum(&low).is_below(unit) {
            let low = self.total(&low);
            (outside, inside) = (self.add(outside, low), high);
        } else {
            unit = 1;
        }
        let (inside, flips) = (self.total(&inside), self.total(&flips.split(unit).0));
        let flipped = match (inside.0, flips.0) {
            (0, _) => flips,
            (_, 0) => inside,
            _ => self.record(Op::Xor, inside, flips),
        };
        self.add_multiple(outside, flipped, unit)
    }
}

pub(crate) const fn gcd(a: i64, b: i64) -> i64 {
    match (a, b) {
        (1, _) | (_, 1) => 1,
        (_, 0) => a,
        _ => gcd(b, a % b),
    }
}
