//! Finds the runs along one dimension in which every step of a program is linear.

use super::Descriptor;
use crate::layout::index::{Op, Program, Step, each, gcd};

/// A step's results over a run: `start + slope · k` at its `k`-th place.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub slope: i64,
    /// Every run's start is `residue` plus a multiple of `alignment`, which may be 0.
    alignment: i64,
    residue: i64,
    /// Whether the start may be negative, although a later place of the run is valid.
    is_signed: bool,
}

/// A run must end every `period` places, and now starts `late` places after such an end.
#[derive(Clone, Copy)]
struct Seam {
    period: i64,
    late: i64,
}

const EVERYWHERE: Seam = Seam { period: 1, late: 0 };

/// A cut of one dimension into runs, each of `len` places that lie `unit` apart. The first run
/// starts `phase` places before coordinate 0, and the last may end after the length.
#[derive(Clone, Copy, Default)]
pub(super) struct Cut {
    pub dimension: usize,
    pub unit: i64,
    pub len: i64,
    pub phase: i64,
}

impl Line {
    /// Any number, the same throughout a run.
    pub const FLAT: Self = Self { slope: 0, alignment: 1, residue: 0, is_signed: false };

    /// Checks that no run of `len` places crosses a multiple of `unit`.
    const fn stays_between(self, unit: i64, len: i64) -> Result<(), Seam> {
        if self.slope == 0 {
            return Ok(());
        }
        let block = gcd(unit, self.alignment);
        let into = self.residue.rem_euclid(block);
        if self.slope > 0 && self.slope as i128 * (len as i128 - 1) < (block - into) as i128 {
            Ok(())
        } else if self.slope > 0 && block % self.slope == 0 {
            Err(Seam { period: block / self.slope, late: into / self.slope })
        } else {
            Err(EVERYWHERE)
        }
    }

    /// `left + factor · right`.
    #[inline(always)]
    const fn add_multiple(left: Self, right: Self, factor: i64) -> Result<Self, Seam> {
        let slope = left.slope as i128 + right.slope as i128 * factor as i128;
        let residue = left.residue as i128 + right.residue as i128 * factor as i128;
        let alignment = (right.alignment as i128 * factor as i128).abs();
        let is_signed = left.is_signed || right.is_signed || factor < 0;
        if slope as i64 as i128 != slope {
            Err(EVERYWHERE)
        } else if residue as i64 as i128 != residue || alignment > i64::MAX as i128 {
            Ok(Self { slope: slope as i64, is_signed, ..Self::FLAT })
        } else {
            let alignment = gcd(left.alignment, alignment as i64);
            Ok(Self { slope: slope as i64, alignment, residue: residue as i64, is_signed })
        }
    }

    #[inline(always)]
    const fn apply(op: Op, left: Self, right: Self, len: i64) -> Result<Self, Seam> {
        // The right operand, where that is a constant or a parameter.
        let number = right.residue;
        let unit = match op {
            Op::Add => return Self::add_multiple(left, right, 1),
            Op::Sub => return Self::add_multiple(left, right, -1),
            Op::Mul => {
                return Self::add_multiple(Self { alignment: 0, ..Self::FLAT }, left, number);
            }
            // The slope has to fit a word of either width.
            Op::Guard if left.slope as i32 as i64 != left.slope => return Err(EVERYWHERE),
            Op::Guard => return Ok(Self { is_signed: left.is_signed && left.slope != 0, ..left }),
            Op::Div | Op::Rem => number,
            Op::Xor if right.slope != 0 => return Err(EVERYWHERE),
            // An xor leaves alone the bits below the lowest that it can flip.
            Op::Xor => 1 << (right.alignment | right.residue | 1 << 62).trailing_zeros(),
        };
        let takes_whole_steps =
            left.slope != 0 && !left.is_signed && !matches!(op, Op::Xor) && left.slope % unit == 0;
        if !takes_whole_steps && let Err(seam) = left.stays_between(unit, len) {
            return Err(seam);
        }
        let block = gcd(unit, left.alignment);
        let slope = if takes_whole_steps { left.slope / unit } else { 0 };
        Ok(match op {
            Op::Div if block == unit => Self {
                slope,
                alignment: left.alignment / unit,
                residue: left.residue.div_euclid(unit),
                is_signed: false,
            },
            Op::Div => Self { slope, ..Self::FLAT },
            Op::Rem if takes_whole_steps => Self { slope: 0, alignment: block, ..left },
            _ => Self {
                alignment: block,
                is_signed: left.is_signed && matches!(op, Op::Xor),
                ..left
            },
        })
    }
}

impl Cut {
    /// Fills in the line of each step, or finds a seam that the runs cross. If `is_only`, there is
    /// no second run.
    const fn find_lines(
        self,
        is_only: bool,
        program: &Program,
        lines: &mut [Line],
    ) -> Result<(), Seam> {
        let steps = program.steps();
        each!(for i in 0..steps.len() {
            lines[i] = match steps[i] {
                Step::Input(k) if k as usize == self.dimension && self.len > 1 => Line {
                    slope: self.unit,
                    alignment: if is_only { 0 } else { self.unit * self.len },
                    residue: -self.unit * self.phase,
                    is_signed: self.phase > 0,
                },
                Step::Input(_) => Line::FLAT,
                Step::Constant(number) | Step::Parameter(number) => {
                    Line { slope: 0, alignment: 0, residue: number, is_signed: number < 0 }
                }
                Step::Apply { op, left, right, .. } => {
                    match Line::apply(op, lines[left.index()], lines[right.index()], self.len) {
                        Ok(line) => line,
                        Err(seam) => return Err(seam),
                    }
                }
            };
        });
        Ok(())
    }

    /// The longest runs over `places` places that this can prove to be linear. A guard may still
    /// begin or cease to hold within one.
    pub const fn longest(
        dimension: usize,
        unit: i64,
        places: i64,
        program: &Program,
        lines: &mut [Line],
    ) -> Self {
        let mut cut = Self { dimension, unit, len: places, phase: 0 };
        let Err(Seam { period, late }) = cut.find_lines(true, program, lines) else { return cut };
        // A run may hang over an end of the dimension only if its coordinates fit any word.
        let may_hang_over = (places as i128 + period as i128) * (unit as i128) < 1 << 31;
        (cut.len, cut.phase) =
            if may_hang_over { (period, late) } else { (gcd(gcd(places, period), late), 0) };
        while let Err(Seam { period, late }) = cut.find_lines(false, program, lines) {
            let shorter = gcd(gcd(cut.len, period), late);
            cut.len = if shorter < cut.len { shorter } else { 1 };
            cut.phase %= cut.len;
        }
        cut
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
        let mut lines = [Line::FLAT; Program::MAX_STEPS];
        while len > 1 {
            let cut = Cut { dimension, unit: 1, len, phase: 0 };
            if cut.find_lines(false, program, &mut lines).is_ok()
                && guards_are_uniform(program, &lines, len)
            {
                let Line { slope, alignment, residue, .. } = lines[program.outputs()[0].index()];
                if slope == 1 && alignment % len == 0 && residue % len == 0 {
                    break;
                }
            }
            len /= 2;
        }
        len
    }
}

/// Whether each run of `len` places is all padding or none.
pub(super) const fn guards_are_uniform(program: &Program, lines: &[Line], len: i64) -> bool {
    each!(for i in 0..program.steps().len() {
        if let Step::Apply { op: Op::Guard, right, .. } = program.steps()[i]
            && lines[i].stays_between(program.number(right), len).is_err()
        {
            return false;
        }
    });
    true
}
