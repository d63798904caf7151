//! What each transform requires, and what it computes.

use super::MAX_RANK;
use super::list::{Extents, product};
use super::transform::{Kind, Transform};
use crate::error::Error;
use crate::layout::index::{Builder, Extent, Op, Value, each};
use crate::{ensure, error, tri};

/// One value for each dimension.
pub(super) type Values = [Value; MAX_RANK];

impl Transform {
    /// Checks that it is wired to as many dimensions as it takes and makes.
    pub(super) const fn check_wiring(&self) -> Result<(), Error> {
        let count = self.numbers.len();
        ensure!(count > 0, Invalid, "it needs at least one length");
        ensure!(count <= MAX_RANK, Limit, count, " lengths are more than the limit of ", MAX_RANK);
        let (lower, upper) = match self.kind {
            Kind::Embed | Kind::Unmerge => (1, count),
            Kind::Merge => (count, 1),
            Kind::Freeze => (1, 0),
            Kind::Insert | Kind::Replicate => (0, count),
            Kind::Xor | Kind::XorWithModulo => (2, 2),
            _ => (1, 1),
        };
        let fits = self.lower.len() == lower && self.upper.len() == upper;
        ensure!(
            fits,
            Incompatible,
            "it must be wired to ",
            lower,
            " lower and ",
            upper,
            " upper dimensions"
        );
        Ok(())
    }

    /// Its numbers, where those that restate one of the `real` lower lengths are checked, and are
    /// launch parameters if that length is.
    pub(super) const fn resolve(&self, real: &Extents) -> Result<Extents, Error> {
        use Kind::*;
        let mut numbers = self.numbers;
        if let PassThrough | Pad | LeftPad | RightPad | Merge | Slice | Xor | XorWithModulo =
            self.kind
        {
            each!(for k in 0..real.len() {
                let (stated, length) = (numbers.get(k).get(), real.get(k).get());
                let dimension = self.lower.as_slice()[k];
                ensure!(
                    stated == length,
                    Incompatible,
                    "dimension ",
                    dimension,
                    " has length ",
                    length,
                    ", not ",
                    stated
                );
                numbers.set(k, numbers.get(k).derive(real.get(k), length));
            });
        }
        Ok(numbers)
    }

    /// Checks its rules, and gives its upper lengths. `length` is that of its first lower
    /// dimension, which `is_padded` if a `pad` has just made it.
    pub(super) const fn upper_lengths(
        &self,
        numbers: &Extents,
        length: i64,
        is_padded: bool,
    ) -> Result<Extents, Error> {
        let [first, second, third, ..] = numbers.list.values;
        let one = match self.kind {
            Kind::PassThrough => numbers.get(0),
            Kind::Pad | Kind::LeftPad | Kind::RightPad => {
                ensure!(second >= 0 && third >= 0, Invalid, "padding cannot be negative");
                let padded = first as i128 + second as i128 + third as i128;
                ensure!(
                    padded <= i64::MAX as i128,
                    Overflow,
                    "the length ",
                    padded,
                    " overflows i64"
                );
                numbers.derive(padded as i64)
            }
            Kind::Merge => numbers.derive(tri!(product(numbers.values()))),
            Kind::Slice => {
                let fits = 0 <= second && second < third && third <= length;
                ensure!(
                    fits,
                    OutOfRange,
                    second,
                    "..",
                    third,
                    " is empty or not within 0..",
                    length
                );
                numbers.get(1).derive(numbers.get(2), third - second)
            }
            Kind::Offset => {
                tri!(check_reach(second as i128, first as i128 + second as i128 - 1, length));
                numbers.get(0)
            }
            Kind::Vectorize => {
                ensure!(first >= 1, Invalid, "the width must be at least 1");
                tri!(check_reach(0, first as i128 * second as i128 - 1, length));
                numbers.get(1)
            }
            Kind::Modulo => {
                ensure!(
                    1 <= first && first <= length,
                    OutOfRange,
                    "the modulus must be from 1 to ",
                    length
                );
                numbers.get(1)
            }
            Kind::Freeze => {
                tri!(check_reach(first as i128, first as i128, length));
                return Ok(Extents::EMPTY);
            }
            _ => {
                tri!(numbers.list.check_lengths(numbers.len()));
                tri!(self.check_several(numbers, length, is_padded));
                return Ok(*numbers);
            }
        };
        ensure!(one.get() >= 1, Invalid, "its length must be at least 1");
        Ok(Extents::of(&[one]))
    }

    /// The rules of the transforms whose numbers are their upper `lengths`.
    const fn check_several(
        &self,
        lengths: &Extents,
        length: i64,
        is_padded: bool,
    ) -> Result<(), Error> {
        match (self.kind, lengths.values()) {
            (Kind::Unmerge, factors) => {
                let total = tri!(product(factors));
                ensure!(
                    total == length,
                    Incompatible,
                    "its lengths multiply to ",
                    total,
                    ", not ",
                    length
                );
            }
            (Kind::Embed, lengths) => {
                let count = self.coefficients.len();
                ensure!(
                    count == lengths.len(),
                    Incompatible,
                    "it needs one coefficient for each length"
                );
                let (lowest, highest) = tri!(reach(lengths, self.coefficients.values()));
                if !is_padded {
                    tri!(check_reach(lowest as i128, highest as i128, length));
                }
            }
            (Kind::Xor | Kind::XorWithModulo, &[rows, columns]) => {
                let wraps = matches!(self.kind, Kind::XorWithModulo) && rows > columns;
                let block = (if wraps { columns } else { rows } as u64).next_power_of_two();
                let fits = (columns as u64).is_multiple_of(block);
                ensure!(
                    fits,
                    OutOfRange,
                    "the xor leaves 0..",
                    columns,
                    ", as ",
                    block,
                    " does not divide that length"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Its lower indices, from its `upper` ones.
    pub(super) const fn lower_indices(
        &self,
        numbers: &Extents,
        upper: &Values,
        builder: &mut Builder,
    ) -> Values {
        let mut lower = [Builder::ZERO; MAX_RANK];
        let u = upper[0];
        lower[0] = match self.kind {
            Kind::PassThrough | Kind::Insert | Kind::Replicate => u,
            Kind::Pad | Kind::LeftPad => {
                let inner = builder.apply_extent(Op::Sub, u, numbers.get(1));
                builder.apply_extent(Op::Guard, inner, numbers.get(0))
            }
            Kind::RightPad => builder.apply_extent(Op::Guard, u, numbers.get(0)),
            Kind::Embed => dot(builder, upper, &self.coefficients),
            Kind::Merge => {
                let mut rest = u;
                each!(for back in 1..numbers.len() {
                    let k = numbers.len() - back;
                    let radix = builder.extent(numbers.get(k));
                    lower[k] = builder.apply(Op::Rem, rest, radix);
                    rest = builder.apply(Op::Div, rest, radix);
                });
                rest
            }
            Kind::Unmerge => dot(builder, upper, &row_major_strides(numbers)),
            Kind::Freeze => builder.extent(numbers.get(0)),
            Kind::Slice | Kind::Offset => builder.apply_extent(Op::Add, u, numbers.get(1)),
            Kind::Vectorize => builder.apply_extent(Op::Mul, u, numbers.get(0)),
            Kind::Modulo => builder.apply_extent(Op::Rem, u, numbers.get(0)),
            Kind::Xor | Kind::XorWithModulo => {
                let wraps = matches!(self.kind, Kind::XorWithModulo);
                let flips =
                    if wraps { builder.apply_extent(Op::Rem, u, numbers.get(1)) } else { u };
                lower[1] = builder.apply(Op::Xor, upper[1], flips);
                u
            }
        };
        lower
    }
}

/// `Σ indices[i] * coefficients[i]`.
pub(super) const fn dot(builder: &mut Builder, indices: &Values, coefficients: &Extents) -> Value {
    let mut total = Builder::ZERO;
    each!(for i in 0..coefficients.len() {
        let term = builder.apply_extent(Op::Mul, indices[i], coefficients.get(i));
        total = builder.add(total, term);
    });
    total
}

/// A stride that overflows becomes `i64::MAX`: harmless at length 1, and refused at any other.
pub(super) const fn row_major_strides(lengths: &Extents) -> Extents {
    let (mut strides, mut stride) = (Extents::EMPTY, Extent::fixed(1));
    each!(for back in 0..lengths.len() {
        let (k, last) = (lengths.len() - 1 - back, stride.get());
        strides.set(k, stride);
        stride = stride.derive(lengths.get(k), last.saturating_mul(lengths.get(k).get()));
    });
    strides
}

/// The least and the greatest value of [`dot`].
pub(super) const fn reach(lengths: &[i64], coefficients: &[i64]) -> Result<(i64, i64), Error> {
    let (mut lowest, mut highest) = (0, 0);
    each!(for i in 0..lengths.len() {
        let end = (lengths[i] - 1) as i128 * coefficients[i] as i128;
        *(if end < 0 { &mut lowest } else { &mut highest }) += end;
        if lowest < i64::MIN as i128 || highest >= i64::MAX as i128 {
            return Err(error!(Overflow, "the span overflows i64"));
        }
    });
    Ok((lowest as i64, highest as i64))
}

const fn check_reach(lowest: i128, highest: i128, length: i64) -> Result<(), Error> {
    let reached = if lowest < 0 { lowest } else { highest };
    let fits = lowest >= 0 && highest < length as i128;
    ensure!(fits, OutOfRange, "it reaches index ", reached, " of a dimension of length ", length);
    Ok(())
}
