//! Finds the runs along one dimension in which every step of a program is linear.

use super::Descriptor;
use crate::layout::index::{Op, Program, Step, each, gcd};

/// A step's results over a run: `start + slope · k` at its `k`-th place.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub slope: i64,
    /// Every run's start is a multiple of this; 0 means that it is 0.
    alignment: i64,
    /// It follows a guard that may fail at the start of a run only, so its start may be negative.
    is_clipped: bool,
}

/// A cut of one dimension into aligned runs, each of `len` places that lie `unit` apart.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub dimension: usize,
    pub unit: i64,
    pub len: i64,
}

impl Line {
    pub const fn flat(alignment: i64) -> Self {
        let alignment = if alignment == i64::MIN { 1 } else { alignment.abs() };
        Self { slope: 0, alignment, is_clipped: false }
    }

    /// `Ok` if no run of `len` crosses a multiple of `unit`, or else a shorter length to try.
    const fn stays_between(self, unit: i64, len: i64) -> Result<(), i64> {
        if self.slope == 0 {
            return Ok(());
        }
        let block = gcd(unit, self.alignment);
        if self.slope > 0 && self.slope as i128 * (len as i128 - 1) < block as i128 {
            return Ok(());
        }
        Err(if self.slope > 0 && block % self.slope == 0 {
            gcd(len, block / self.slope)
        } else {
            1
        })
    }

    /// `number` is the right operand, where that is a constant or a parameter.
    const fn apply(op: Op, left: Self, right: Self, number: i64, len: i64) -> Result<Self, i64> {
        let (slope, alignment) = match op {
            Op::Add => (left.slope.checked_add(right.slope), gcd(left.alignment, right.alignment)),
            Op::Sub => (left.slope.checked_sub(right.slope), gcd(left.alignment, right.alignment)),
            Op::Mul => match left.alignment.checked_mul(right.alignment) {
                Some(product) => (left.slope.checked_mul(number), product),
                None => (left.slope.checked_mul(number), left.alignment),
            },
            // The slope has to fit a word of either width.
            Op::Guard if left.slope as i32 as i64 != left.slope => return Err(1),
            Op::Guard => {
                return Ok(Self { is_clipped: left.is_clipped || left.slope != 0, ..left });
            }
            Op::Div | Op::Rem
                if left.slope != 0 && !left.is_clipped && left.slope % number == 0 =>
            {
                match op {
                    Op::Div if left.alignment % number == 0 => {
                        (Some(left.slope / number), left.alignment / number)
                    }
                    Op::Div => (Some(left.slope / number), 1),
                    _ => (Some(0), gcd(left.alignment, number)),
                }
            }
            Op::Xor if right.slope != 0 => return Err(1),
            Op::Div | Op::Rem | Op::Xor => {
                // An xor leaves alone the bits below the lowest that it can flip.
                let unit = if let Op::Xor = op {
                    1 << (right.alignment | 1 << 62).trailing_zeros()
                } else {
                    number
                };
                if let Err(shorter) = left.stays_between(unit, len) {
                    return Err(shorter);
                }
                match op {
                    Op::Div => (Some(0), 1),
                    _ => (Some(left.slope), gcd(left.alignment, unit)),
                }
            }
        };
        match slope {
            Some(slope) => {
                Ok(Self { slope, alignment, is_clipped: left.is_clipped || right.is_clipped })
            }
            None => Err(1),
        }
    }
}

impl Cut {
    /// Fills in the line of each step, or gives a shorter length to try.
    const fn find_lines(self, program: &Program, lines: &mut [Line]) -> Result<(), i64> {
        let steps = program.steps();
        each!(i in 0..steps.len() => {
            lines[i] = match steps[i] {
                Step::Input(k) if k as usize == self.dimension && self.len > 1 => {
                    Line { slope: self.unit, ..Line::flat(self.unit * self.len) }
                }
                Step::Input(_) => Line::flat(1),
                Step::Constant(number) | Step::Parameter(number) => Line::flat(number),
                Step::Apply { op, left, right, .. } => {
                    let number = program.number(right);
                    match Line::apply(op, lines[left.index()], lines[right.index()], number, self.len) {
                        Ok(line) => line,
                        Err(shorter) => return Err(shorter),
                    }
                }
            };
        });
        Ok(())
    }

    /// The longest cut with linear runs that this can prove, whose length divides this one's. A
    /// guard may still begin or cease to hold within a run.
    pub const fn shortened(mut self, program: &Program, lines: &mut [Line]) -> Self {
        while let Err(shorter) = self.find_lines(program, lines) {
            self.len = if shorter < self.len { shorter } else { 1 };
        }
        self
    }
}

impl<const N: usize> Descriptor<N> {
    /// The widest vector, a power of two up to 16, that is proved to suit a dimension.
    ///
    /// **Law:** it divides the length. From each multiple of it on, that many coordinates are all
    /// padding, or have consecutive offsets that start at a multiple of it.
    ///
    /// # Panics
    /// If there is no such dimension.
    pub const fn vector_width(&self, dimension: usize) -> i64 {
        let (program, mut len) = (self.program(), gcd(self.shape()[dimension], 16));
        let mut lines = [Line::flat(0); Program::MAX_STEPS];
        while len > 1 {
            let mut suits = Cut { dimension, unit: 1, len }.find_lines(program, &mut lines).is_ok();
            let offset = lines[program.outputs()[0].index()];
            suits &= offset.slope == 1 && offset.alignment % len == 0;
            each!(i in 0..program.steps().len() => {
                if let Step::Apply { op: Op::Guard, right, .. } = program.steps()[i] {
                    suits = suits && lines[i].stays_between(program.number(right), len).is_ok();
                }
            });
            if suits {
                break;
            }
            len /= 2;
        }
        len
    }
}
