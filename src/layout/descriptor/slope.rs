//! Finds the runs along one dimension in which every step of a program is linear.

use super::Descriptor;
use crate::layout::index::{Op, Program, Step, each, gcd};

/// A step's results over a run: `start + slope · k` at its `k`-th element.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub slope: i64,
    /// Every run's start is a multiple of this; 0 means that it is 0.
    alignment: i64,
}

pub(super) type Lines = [Line; Program::MAX_STEPS];

impl Line {
    const fn flat(alignment: i64) -> Self {
        Self { slope: 0, alignment: if alignment == i64::MIN { 1 } else { alignment.abs() } }
    }

    /// `Ok` if no run of `len` crosses a multiple of `unit`, or else a shorter length to try.
    const fn stays_between(self, unit: i64, len: i64) -> Result<(), i64> {
        let block = gcd(unit, self.alignment);
        if self.slope == 0
            || (self.slope > 0 && self.slope as i128 * (len as i128 - 1) < block as i128)
        {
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
        let common = gcd(left.alignment, right.alignment);
        let (slope, alignment) = match op {
            Op::Add => (left.slope.checked_add(right.slope), common),
            Op::Sub => (left.slope.checked_sub(right.slope), common),
            Op::Mul => match left.alignment.checked_mul(right.alignment) {
                Some(product) => (left.slope.checked_mul(number), product),
                None => (left.slope.checked_mul(number), left.alignment),
            },
            Op::Guard => return Ok(left),
            Op::Div | Op::Rem | Op::Xor => {
                let is_xor = matches!(op, Op::Xor);
                if is_xor && right.slope != 0 {
                    return Err(1);
                }
                // An xor leaves alone the bits below the lowest that it can flip.
                let unit =
                    if is_xor { 1 << (right.alignment | 1 << 62).trailing_zeros() } else { number };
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
            Some(slope) => Ok(Self { slope, alignment }),
            None => Err(1),
        }
    }
}

/// The line of each step, when `dimension` is cut into runs of `len`; or a shorter length to try.
const fn lines(
    program: &Program,
    dimension: usize,
    len: i64,
    lines: &mut Lines,
) -> Result<(), i64> {
    let steps = program.steps();
    each!(i in 0..steps.len() => {
        lines[i] = match steps[i] {
            Step::Input(k) if k as usize == dimension && len > 1 => Line { slope: 1, alignment: len },
            Step::Input(_) => Line::flat(1),
            Step::Constant(number) | Step::Parameter(number) => Line::flat(number),
            Step::Apply { op, left, right, .. } => {
                let number = program.number(right);
                match Line::apply(op, lines[left.index()], lines[right.index()], number, len) {
                    Ok(line) => line,
                    Err(shorter) => return Err(shorter),
                }
            }
        };
    });
    Ok(())
}

/// The longest runs that this can prove, whose length divides `len`. A guard may still begin or
/// cease to hold within one.
pub(super) const fn longest_runs(
    program: &Program,
    dimension: usize,
    mut len: i64,
) -> (i64, Lines) {
    let mut all = [Line::flat(0); Program::MAX_STEPS];
    while let Err(shorter) = lines(program, dimension, len, &mut all) {
        len = if shorter < len { shorter } else { 1 };
    }
    (len, all)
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
        let (program, mut width) = (self.program(), gcd(self.shape()[dimension], 16));
        let mut all = [Line::flat(0); Program::MAX_STEPS];
        while width > 1 {
            let mut suits = lines(program, dimension, width, &mut all).is_ok();
            let offset = all[program.outputs()[0].index()];
            suits &= offset.slope == 1 && offset.alignment % width == 0;
            each!(i in 0..program.steps().len() => {
                if let Step::Apply { op: Op::Guard, right, .. } = program.steps()[i] {
                    suits = suits && all[i].stays_between(program.number(right), width).is_ok();
                }
            });
            if suits {
                break;
            }
            width /= 2;
        }
        width
    }
}
