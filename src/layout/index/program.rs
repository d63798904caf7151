//! The finished index program and its evaluation.

use super::each;
use core::fmt;

/// An operation on two unsigned words of the program's [`Width`]. Arithmetic wraps, so a negative
/// number is its two's complement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `left + right`.
    Add,
    /// `left - right`.
    Sub,
    /// `left * right`.
    Mul,
    /// `left / right`, where `right` is a positive constant or parameter.
    Div,
    /// `left % right`, where `right` is a positive constant or parameter.
    Rem,
    /// `left ^ right`.
    Xor,
    /// `left`. Unless `left < right`, the position is padding and the outputs mean nothing.
    Guard,
}

macro_rules! apply {
    ($op:expr, $left:expr, $right:expr) => {
        match $op {
            Op::Add => $left.wrapping_add($right),
            Op::Sub => $left.wrapping_sub($right),
            Op::Mul => $left.wrapping_mul($right),
            Op::Div => $left / $right,
            Op::Rem => $left % $right,
            Op::Xor => $left ^ $right,
            Op::Guard => $left,
        }
    };
}

impl Op {
    /// The result in 64 bits.
    ///
    /// # Panics
    /// On division by zero, which no program contains.
    #[inline(always)]
    pub const fn apply(self, left: i64, right: i64) -> i64 {
        apply!(self, left as u64, right as u64) as i64
    }

    /// The result in 32 bits.
    #[inline(always)]
    pub(crate) const fn apply_narrow(self, left: u32, right: u32) -> u32 {
        apply!(self, left, right)
    }
}

/// The result of an earlier [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(pub(super) u16);

impl Value {
    /// The position of that step in [`Program::steps`].
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// One step of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The coordinate with this number.
    Input(u8),
    /// A number that generated code holds as a literal.
    Constant(i64),
    /// A number that generated code takes at launch, with its present value.
    Parameter(i64),
    /// An operation.
    Apply {
        /// What is done.
        op: Op,
        /// The left operand.
        left: Value,
        /// The right operand.
        right: Value,
        /// Bit `k` is set if the result depends on input `k`.
        inputs: u64,
    },
}

impl Step {
    /// Bit `k` is set if the result depends on input `k`.
    pub const fn inputs(self) -> u64 {
        match self {
            Self::Input(k) => 1 << k,
            Self::Apply { inputs, .. } => inputs,
            Self::Constant(_) | Self::Parameter(_) => 0,
        }
    }
}

/// The size of the words that printed index code computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// 32 bits.
    Narrow,
    /// 64 bits.
    Wide,
}

/// Straight-line integer code from coordinates to offsets. It is right for coordinates within
/// the lengths that it was built for, and harmless for any others.
///
/// ```
/// use tilewright::layout::{Layout, index::Program};
///
/// let layout: Layout = "(4,8):(8,1)".parse()?;
/// let program = Program::by_mode(&layout.into())?;
/// assert_eq!(program.offset(&[3, 5]), Some(29));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Program {
    pub(super) steps: [Step; Self::MAX_STEPS],
    pub(super) len: usize,
    pub(super) outputs: [Value; Self::MAX_OUTPUTS],
    pub(super) output_count: usize,
    pub(super) width: Width,
    pub(super) signed: bool,
}

/// The result of every step of a program.
pub(crate) type Registers = [i64; Program::MAX_STEPS];

impl Program {
    /// The most steps in a program, after simplification. Im2col takes about 40.
    pub const MAX_STEPS: usize = 256;
    pub(crate) const MAX_OUTPUTS: usize = 16;

    /// The steps, each after its operands.
    #[inline(always)]
    pub const fn steps(&self) -> &[Step] {
        self.steps.split_at(self.len).0
    }

    /// The results: one offset, or an adaptor's bottom index.
    #[inline(always)]
    pub const fn outputs(&self) -> &[Value] {
        self.outputs.split_at(self.output_count).0
    }

    /// The narrowest words that are proved to give the right results, with the parameters at
    /// their present values. Wider words give the same.
    #[inline(always)]
    pub const fn width(&self) -> Width {
        self.width
    }

    /// Whether an output can be negative, and so has to be read as a signed word.
    #[inline(always)]
    pub const fn is_signed(&self) -> bool {
        self.signed
    }

    /// The number that a constant or a parameter stands for, and 0 for any other value.
    pub(crate) const fn number(&self, value: Value) -> i64 {
        match self.steps[value.index()] {
            Step::Constant(number) | Step::Parameter(number) => number,
            _ => 0,
        }
    }

    /// Whether any step is a [`Op::Guard`].
    pub const fn has_guards(&self) -> bool {
        each!(for i in 0..self.len {
            if let Step::Apply { op: Op::Guard, .. } = self.steps[i] {
                return true;
            }
        });
        false
    }

    /// The first output, or `None` for padding.
    ///
    /// # Panics
    /// If an input is missing.
    pub const fn offset(&self, inputs: &[i64]) -> Option<i64> {
        let mut registers = [0; Self::MAX_STEPS];
        if self.run(inputs, &mut registers) {
            Some(registers[self.outputs[0].index()])
        } else {
            None
        }
    }

    /// Runs every step. Returns whether every guard holds.
    pub(crate) const fn run(&self, inputs: &[i64], registers: &mut Registers) -> bool {
        each!(for i in 0..self.len {
            if let Step::Constant(number) | Step::Parameter(number) = self.steps[i] {
                registers[i] = number;
            }
        });
        self.rerun(inputs, u64::MAX, registers)
    }

    /// Runs the steps that depend on the `changed` inputs, on registers that `run` has filled.
    /// Returns whether every guard holds.
    pub(crate) const fn rerun(
        &self,
        inputs: &[i64],
        changed: u64,
        registers: &mut Registers,
    ) -> bool {
        let mut valid = true;
        each!(for i in 0..self.len {
            match self.steps[i] {
                Step::Input(k) => registers[i] = inputs[k as usize],
                Step::Apply { op, left, right, inputs } => {
                    let (left, right) = (registers[left.index()], registers[right.index()]);
                    if inputs & changed != 0 || inputs == 0 {
                        registers[i] = op.apply(left, right);
                    }
                    valid &= !matches!(op, Op::Guard) || (left as u64) < right as u64;
                }
                Step::Constant(_) | Step::Parameter(_) => {}
            }
        });
        valid
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("steps", &self.steps())
            .field("outputs", &self.outputs())
            .field("width", &self.width)
            .finish()
    }
}
