//! Records steps, each only once, together with the range of its result.

use super::{Extent, Op, Program, Step, Value, Width, each};
use crate::ensure;
use crate::error::Error;

/// The least and the greatest result of a step, where no earlier guard has failed.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub low: i64,
    pub high: i64,
    /// The bounds come from a parameter's present value, so no rewrite may rely on them.
    pub at_launch: bool,
}

impl Range {
    /// Bounds past `i64` become the whole of it, which stands for "unknown".
    pub const fn new(low: i128, high: i128, at_launch: bool) -> Self {
        if low <= i64::MIN as i128 || high >= i64::MAX as i128 {
            return Self { low: i64::MIN, high: i64::MAX, at_launch };
        }
        Self { low: low as i64, high: high as i64, at_launch }
    }

    const fn exactly(number: i64, at_launch: bool) -> Self {
        Self { low: number, high: number, at_launch }
    }

    pub const fn is_known(self) -> bool {
        !self.at_launch && self.low != i64::MIN
    }

    pub const fn is_below(self, end: i64) -> bool {
        self.is_known() && self.low >= 0 && self.high < end
    }

    pub const fn plus(self, other: Self) -> Self {
        let low = self.low as i128 + other.low as i128;
        Self::new(low, self.high as i128 + other.high as i128, self.at_launch || other.at_launch)
    }

    pub const fn times(self, factor: i64) -> Self {
        let (a, b) = (self.low as i128 * factor as i128, self.high as i128 * factor as i128);
        if a < b { Self::new(a, b, self.at_launch) } else { Self::new(b, a, self.at_launch) }
    }

    /// The part that lies in `0..=high`, or 0 if none does.
    const fn clamp(self, high: i64) -> Self {
        let high = if self.high < high { self.high } else { high };
        let low = if self.low > 0 { self.low } else { 0 };
        if low > high { Self::exactly(0, self.at_launch) } else { Self { low, high, ..self } }
    }

    /// The bits that a value in this range can have set, if it is not negative.
    pub const fn bits(self) -> i64 {
        if self.high <= 0 { 0 } else { i64::MAX >> (self.high.leading_zeros() - 1) }
    }

    /// The right operand of every operation but `Add` and `Sub` is a constant or a parameter,
    /// except that of `Xor`, which is not negative. Nor is a dividend.
    const fn of(op: Op, left: Self, right: Self) -> Self {
        let number = right.high;
        let mut range = match op {
            Op::Add => left.plus(right),
            Op::Sub => left.plus(right.times(-1)),
            Op::Mul => left.times(number),
            Op::Div => {
                let left = left.clamp(i64::MAX);
                Self { low: left.low / number, high: left.high / number, ..left }
            }
            Op::Guard if !left.at_launch => left.clamp(number - 1),
            Op::Rem | Op::Guard => Self { low: 0, high: number - 1, at_launch: false },
            Op::Xor => {
                Self { low: left.low & !right.bits(), high: left.high | right.bits(), ..left }
            }
        };
        range.at_launch |= right.at_launch;
        range
    }
}

#[derive(Clone, Copy)]
struct Node {
    step: Step,
    range: Range,
    /// The previous node with the same hash, or `ZERO`.
    previous: Value,
}

/// Builds a [`Program`]. Running out of room is reported once, by [`Builder::finish`].
pub(crate) struct Builder {
    nodes: [Node; Self::CAPACITY],
    len: usize,
    latest_by_hash: [Value; 256],
    outputs: [Value; Program::MAX_OUTPUTS],
    output_count: usize,
    output_bounds: (i64, i64),
    pub(super) is_full: bool,
}

impl Builder {
    /// Rewriting leaves unused steps behind, so this is more than a program holds.
    const CAPACITY: usize = 4 * Program::MAX_STEPS;
    pub const ZERO: Value = Value(0);

    pub const fn new() -> Self {
        let zero =
            Node { step: Step::Input(0), range: Range::exactly(0, false), previous: Self::ZERO };
        let mut builder = Self {
            nodes: [zero; Self::CAPACITY],
            len: 1,
            latest_by_hash: [Self::ZERO; 256],
            outputs: [Self::ZERO; Program::MAX_OUTPUTS],
            output_count: 0,
            output_bounds: (0, 0),
            is_full: false,
        };
        builder.nodes[0].step = Step::Constant(0);
        builder
    }

    /// Input number `k`, below 64, which lies in `0..length`. Call it once for each input.
    pub const fn input(&mut self, k: usize, length: Extent) -> Value {
        let at_launch = length.is_at_launch();
        if length.get() == 1 && !at_launch {
            return Self::ZERO;
        }
        self.push(Step::Input(k as u8), Range { low: 0, high: length.get() - 1, at_launch })
    }

    pub const fn constant(&mut self, number: i64) -> Value {
        if number == 0 {
            return Self::ZERO;
        }
        self.intern(Step::Constant(number), number as u64, Range::exactly(number, false))
    }

    /// A constant, or a new parameter: two that are equal now need not be at the next launch.
    pub const fn extent(&mut self, extent: Extent) -> Value {
        if !extent.is_at_launch() {
            return self.constant(extent.get());
        }
        self.push(Step::Parameter(extent.get()), Range::exactly(extent.get(), true))
    }

    pub const fn step(&self, value: Value) -> Step {
        self.nodes[value.index()].step
    }

    pub(super) const fn range(&self, value: Value) -> Range {
        self.nodes[value.index()].range
    }

    pub const fn as_constant(&self, value: Value) -> Option<i64> {
        if let Step::Constant(number) = self.nodes[value.index()].step {
            Some(number)
        } else {
            None
        }
    }

    /// Bit `k` is set if `value` depends on input `k`.
    pub const fn inputs(&self, value: Value) -> u64 {
        self.nodes[value.index()].step.inputs()
    }

    /// Records `left op right` as it stands, unless it has only one possible result.
    pub(super) const fn record(&mut self, op: Op, left: Value, right: Value) -> Value {
        if self.is_full {
            return Self::ZERO;
        }
        let (a, b) = (self.range(left), self.range(right));
        let inputs = self.inputs(left) | self.inputs(right);
        let mut range = Range::of(op, a, b);
        if inputs == 0 && (a.at_launch || b.at_launch) {
            range = Range::exactly(op.apply(a.low, b.low), true);
        } else if inputs == 0 && matches!(op, Op::Xor) && a.is_known() {
            range = Range::exactly(a.low ^ b.low, false);
        }
        if range.low == range.high && !range.at_launch && !matches!(op, Op::Guard) {
            return self.constant(range.low);
        }
        let key = (op as u64) << 32 | (left.0 as u64) << 16 | right.0 as u64;
        self.intern(Step::Apply { op, left, right, inputs }, key, range)
    }

    const fn intern(&mut self, step: Step, key: u64, range: Range) -> Value {
        let hash = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize;
        let mut candidate = self.latest_by_hash[hash];
        while candidate.0 != 0 {
            let node = &self.nodes[candidate.0 as usize];
            match (node.step, step) {
                (Step::Constant(a), Step::Constant(b)) if a == b => return candidate,
                (
                    Step::Apply { op, left, right, .. },
                    Step::Apply { op: o, left: l, right: r, .. },
                ) if op as u8 == o as u8 && left.0 == l.0 && right.0 == r.0 => {
                    return candidate;
                }
                _ => candidate = node.previous,
            }
        }
        let value = self.push(step, range);
        self.nodes[value.index()].previous = self.latest_by_hash[hash];
        self.latest_by_hash[hash] = value;
        value
    }

    const fn push(&mut self, step: Step, range: Range) -> Value {
        if self.len == Self::CAPACITY {
            self.is_full = true;
            return Self::ZERO;
        }
        self.nodes[self.len] = Node { step, range, previous: Self::ZERO };
        self.len += 1;
        Value(self.len as u16 - 1)
    }

    /// Runs `program` on values of this builder, guards included, and returns its outputs.
    pub const fn call(
        &mut self,
        program: &Program,
        inputs: &[Value],
    ) -> [Value; Program::MAX_OUTPUTS] {
        let mut values = [Self::ZERO; Program::MAX_STEPS];
        each!(for i in 0..program.len {
            values[i] = match program.steps[i] {
                Step::Input(k) => inputs[k as usize],
                Step::Constant(number) => self.constant(number),
                Step::Parameter(number) => self.extent(Extent::at_launch(number)),
                Step::Apply { op, left, right, .. } => {
                    self.apply(op, values[left.index()], values[right.index()])
                }
            };
        });
        let mut outputs = [Self::ZERO; Program::MAX_OUTPUTS];
        each!(for i in 0..program.output_count {
            outputs[i] = values[program.outputs[i].index()]
        });
        outputs
    }

    /// Adds an output, which the caller knows to lie in `lowest..=highest`.
    pub const fn output(&mut self, value: Value, lowest: i64, highest: i64) {
        self.outputs[self.output_count] = self.tidy(value);
        self.output_count += 1;
        if lowest < self.output_bounds.0 {
            self.output_bounds.0 = lowest;
        }
        if highest > self.output_bounds.1 {
            self.output_bounds.1 = highest;
        }
    }

    /// The steps that the guards need, and then those that only the outputs need.
    pub const fn finish(&self) -> Result<Program, Error> {
        let (lowest, highest) = self.output_bounds;
        let is_narrow = if lowest < 0 {
            lowest >= i32::MIN as i64 && highest <= i32::MAX as i64
        } else {
            highest <= u32::MAX as i64
        };
        let mut program = Program {
            steps: [Step::Input(0); Program::MAX_STEPS],
            len: 0,
            outputs: [Self::ZERO; Program::MAX_OUTPUTS],
            output_count: self.output_count,
            width: if is_narrow { Width::Narrow } else { Width::Wide },
            signed: lowest < 0,
        };
        let (mut renamed, mut fits) = ([None; Self::CAPACITY], !self.is_full);
        each!(for i in 0..self.len {
            match self.nodes[i].step {
                Step::Input(_) if self.nodes[i].range.high >= u32::MAX as i64 => {
                    program.width = Width::Wide
                }
                Step::Apply { op: Op::Guard, .. } => {
                    fits &= self.copy(Value(i as u16), &mut program, &mut renamed).is_some()
                }
                _ => {}
            }
        });
        each!(for i in 0..self.output_count {
            match self.copy(self.outputs[i], &mut program, &mut renamed) {
                Some(output) => program.outputs[i] = output,
                None => fits = false,
            }
        });
        ensure!(fits, Limit, "the index arithmetic takes more than ", Program::MAX_STEPS, " steps");
        Ok(program)
    }

    /// Appends to `program` whatever it lacks of `value`, left operands first, unless it is full.
    const fn copy(
        &self,
        value: Value,
        program: &mut Program,
        renamed: &mut [Option<Value>],
    ) -> Option<Value> {
        // Recursion could pass the compiler's limit on the depth of a constant's calls.
        let (mut stack, mut depth) = ([value; Self::CAPACITY], 1);
        while depth > 0 && renamed[value.index()].is_none() {
            let i = stack[depth - 1].index();
            let mut step = self.hoisted(i);
            if let Step::Apply { op, left, right, .. } = &mut step {
                let (Some(new_left), Some(new_right)) =
                    (renamed[left.index()], renamed[right.index()])
                else {
                    stack[depth] = if renamed[left.index()].is_none() { *left } else { *right };
                    depth += 1;
                    continue;
                };
                if !is_exact_in_32_bits(*op, self.range(*left), self.range(*right).high) {
                    program.width = Width::Wide;
                }
                (*left, *right) = (new_left, new_right);
            }
            if program.len == Program::MAX_STEPS {
                return None;
            }
            (renamed[i], program.steps[program.len]) = (Some(Value(program.len as u16)), step);
            program.len += 1;
            depth -= 1;
        }
        renamed[value.index()]
    }

    /// Step `i`, except that arithmetic on parameters alone is done on the host.
    const fn hoisted(&self, i: usize) -> Step {
        let Node { step, range, .. } = self.nodes[i];
        match step {
            Step::Apply { op, inputs: 0, .. } if range.at_launch && !matches!(op, Op::Guard) => {
                Step::Parameter(range.low)
            }
            _ => step,
        }
    }
}

/// The low 32 bits of a sum, product or xor need only those of its operands. The rest need more.
const fn is_exact_in_32_bits(op: Op, left: Range, right: i64) -> bool {
    const END: i64 = 1 << 32;
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Xor => true,
        Op::Div | Op::Rem => left.high < END && right < END,
        // A negative value must not wrap round into `0..right`.
        Op::Guard => left.high < END && right < END && left.low >= right - END,
    }
}
