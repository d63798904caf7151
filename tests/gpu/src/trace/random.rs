//! Traces that use every exact operation, in random order and nesting. Each stores the bits of
//! every value that it makes.

use tilewright::element::ScalarKind::{self, *};
use tilewright::element::random::Uniform;
use tilewright::trace::{Context, Init, Locate, Shared, Slice, SliceMut, Trace, Untyped, Value};
use tilewright::{Error, layout};

pub type Parameters = (Slice<u64>, SliceMut<u64>);

pub const THREADS: u32 = 64;
/// The words that a thread may read, and those that it may write.
pub const INPUTS: u32 = 4;
pub const OUTPUTS: u32 = 512;
/// Seed 0 tries each operation on each type once. The others choose at random.
pub const SEEDS: std::ops::Range<u64> = 0..9;

const KINDS: [ScalarKind; 14] =
    [U8, I8, F8E4M3, F8E5M2, U16, I16, F16, Bf16, U32, I32, F32, U64, I64, F64];
const OPERATIONS: usize = 18;

type Any = Value<Untyped>;

fn unsigned(kind: ScalarKind) -> ScalarKind {
    let position = KINDS.iter().position(|&other| other == kind).unwrap();
    *KINDS[..=position].iter().rfind(|kind| matches!(kind, U8 | U16 | U32 | U64)).unwrap()
}

/// A NaN's sign and payload differ between processors.
fn bits(value: Any, kind: ScalarKind) -> Value<u64> {
    let bits = value.reinterpret_as(unsigned(kind)).cast::<u64>().typed();
    value.eq(value).select(bits, u64::MAX)
}

fn operation(which: usize, kind: ScalarKind, [a, b, c]: [Any; 3]) -> Any {
    let count = || bits(b, kind).cast::<u32>();
    let divisor =
        || b.eq(Value::constant(0_u8).cast_to(kind)).select(Value::constant(3_u8).cast_to(kind), b);
    match (which, kind.is_float()) {
        (0, _) => a + b,
        (1, _) => a - b,
        (2, _) => a * b + c,
        (3, _) => a / divisor(),
        (4, _) => a % divisor(),
        (5, _) => -a,
        (6, _) => a.abs(),
        (7, _) => a.min(b),
        (8, _) => a.max(b),
        (9, _) => (a.lt(b) | !a.ge(c)).select(b, c),
        (10, _) => ((a.le(b) ^ b.gt(c)) & a.ne(c)).cast_to(kind),
        (11, true) => a.mul_add(b, c),
        (12, true) => a.sqrt(),
        (13, true) => a.floor(),
        (14, true) => a.ceil(),
        (15, true) => a.trunc(),
        (16, true) => a.round(),
        (_, true) => a * Value::constant(-1.5e-3_f64).cast_to(kind),
        (11, false) => a.mul_high(b),
        (12, false) => a & !b,
        (13, false) => (a | b) ^ c,
        (14, false) => a << count(),
        (15, false) => a >> count(),
        (16, false) => (a << 3) ^ (b >> 35),
        (_, false) => a + Value::constant(i64::MIN + 77).cast_to(kind),
    }
}

struct Writer {
    dice: Uniform<u32>,
    throws: u64,
    values: Vec<(Any, ScalarKind)>,
    variables: Vec<(Any, ScalarKind)>,
    /// Stores a value in this thread's next output.
    keep: Box<dyn FnMut(Any, ScalarKind)>,
    shared: Shared<u64>,
}

impl Writer {
    fn below(&mut self, end: usize) -> usize {
        self.throws += 1;
        self.dice.sample(self.throws) as usize % end
    }

    fn any(&mut self) -> (Any, ScalarKind) {
        let choice = self.below(self.values.len());
        self.values[choice]
    }

    fn of(&mut self, kind: ScalarKind) -> Any {
        let (value, from) = self.any();
        match self.below(3) {
            0 => bits(value, from).cast_to(unsigned(kind)).reinterpret_as(kind),
            _ if from == kind => value,
            _ => value.cast_to(kind),
        }
    }

    fn compute(&mut self, kind: ScalarKind) -> Any {
        operation(self.below(OPERATIONS), kind, [(); 3].map(|()| self.of(kind)))
    }

    fn block(&mut self, cx: &mut Context, depth: usize, steps: usize) {
        let (values, variables) = (self.values.len(), self.variables.len());
        for _ in 0..steps {
            let kind = KINDS[self.below(KINDS.len())];
            match self.below(12) {
                0 => {
                    let variable = (self.compute(kind).init(cx), kind);
                    self.variables.push(variable);
                    self.values.extend([variable; 3]);
                }
                1..4 if !self.variables.is_empty() => {
                    let choice = self.below(self.variables.len());
                    let (variable, kind) = self.variables[choice];
                    // Made before the assignment and used after it, so it must not see it.
                    let before = operation(0, kind, [variable; 3]);
                    variable.assign(self.compute(kind));
                    (self.keep)(before, kind);
                }
                4 if depth < 2 => {
                    let condition = self.of(kind).lt(self.of(kind));
                    cx.when(condition, |cx| self.block(cx, depth + 1, 4))
                        .otherwise(|cx| self.block(cx, depth + 1, 2));
                }
                5 if depth < 2 => {
                    let [start, end] = [(); 2].map(|()| self.of(I8).typed::<i8>() % 3);
                    cx.for_range(start..end, |cx, i| {
                        self.values.push((i.untyped(), I8));
                        self.block(cx, depth + 1, 4);
                        self.values.pop();
                    });
                }
                6 if depth == 0 => {
                    self.shared.store(cx.thread(), self.of(U64).typed());
                    cx.barrier();
                    let other = layout!((8, 8) : (8, 1)).locate([cx.thread()]);
                    self.values.push((self.shared.load(other).untyped(), U64));
                    cx.barrier();
                }
                _ => {
                    let value = self.compute(kind);
                    self.values.push((value, kind));
                }
            }
        }
        self.values.drain(values..).for_each(|(value, kind)| (self.keep)(value, kind));
        self.variables.truncate(variables);
    }
}

pub fn trace(seed: u64) -> Result<Trace<Parameters>, Error> {
    let dice = Uniform::new(seed, 0.0, 1e9)?;
    Trace::new(THREADS, |cx, (inputs, outputs): Parameters| {
        let thread = cx.block()[0] * THREADS + cx.thread();
        let words: Vec<_> = (0..INPUTS).map(|k| inputs.load(thread * INPUTS + k)).collect();
        let input = |k: usize, kind| words[k].cast_to(unsigned(kind)).reinterpret_as(kind);
        let mut slots = 0..OUTPUTS;
        let mut keep = move |value, kind| {
            outputs.store(thread * OUTPUTS + slots.next().unwrap(), bits(value, kind));
        };
        if seed == 0 {
            for kind in KINDS {
                let operands = [0, 1, 2].map(|k| input(k, kind));
                (0..OPERATIONS).for_each(|which| keep(operation(which, kind, operands), kind));
                KINDS.into_iter().for_each(|to| keep(operands[0].cast_to(to), to));
            }
            return;
        }
        let values =
            KINDS.iter().enumerate().map(|(k, &kind)| (input(k % 4, kind), kind)).collect();
        let (keep, shared) = (Box::new(keep), cx.shared(THREADS as usize));
        Writer { dice, throws: 0, values, variables: Vec::new(), keep, shared }.block(cx, 0, 36);
    })
}
