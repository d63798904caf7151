//! The function that a GEMM applies to each element of its product.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::arithmetic::{apply, operands};
use super::print::Printer;
use super::program::{Action, Program, Role, Statement, Type};
use super::recorder::{capture, record};
use super::{IntoValue, Value};
use crate::codegen::{ToCuda, check_identifier};
use crate::error::Error;
use crate::{ensure, error};

/// What an epilogue sees of one element: `tw::EpilogueInput` in CUDA.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EpilogueInput {
    /// The element of the product.
    pub accumulator: f32,
    /// In a gated pair, the element of the product with the second weight.
    pub second: f32,
    /// Its row.
    pub row: u32,
    /// Its column.
    pub column: u32,
    /// Its batch.
    pub batch: u32,
    /// Numbers given at launch, such as alpha and beta.
    pub scalar: [f32; 2],
    /// This row's element of each vector over rows.
    pub per_row: [f32; 2],
    /// This column's element of each vector over columns.
    pub per_column: [f32; 2],
    /// This coordinate's element of an extra tensor shaped like the output.
    pub matrix: f32,
}

/// The scalars of an [`EpilogueInput`], in the order of [`EpilogueInput::bits`].
const FIELDS: [&str; 12] = [
    "accumulator",
    "second",
    "row",
    "column",
    "batch",
    "scalar[0]",
    "scalar[1]",
    "per_row[0]",
    "per_row[1]",
    "per_column[0]",
    "per_column[1]",
    "matrix",
];

impl EpilogueInput {
    fn bits(&self) -> [u32; FIELDS.len()] {
        let pairs = [self.scalar, self.per_row, self.per_column];
        let [[s0, s1], [r0, r1], [c0, c1]] = pairs.map(|pair| pair.map(f32::to_bits));
        let [first, second, matrix] =
            [self.accumulator, self.second, self.matrix].map(f32::to_bits);
        [first, second, self.row, self.column, self.batch, s0, s1, r0, r1, c0, c1, matrix]
    }
}

/// Which inputs an epilogue reads besides the accumulator. The GEMM loads no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct EpilogueUses {
    /// Whether it reads `second`.
    pub second: bool,
    /// Whether it reads the row, the column or the batch.
    pub coordinates: bool,
    /// How many scalars it takes: one more than the last that it reads.
    pub scalars: u32,
    /// How many vectors over rows it takes.
    pub per_row: u32,
    /// How many vectors over columns it takes.
    pub per_column: u32,
    /// Whether it reads `matrix`.
    pub matrix: bool,
}

/// An [`EpilogueInput`] as the closure of [`Epilogue::new`] sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct EpilogueValues;

macro_rules! fields {
    ($($name:ident($($index:ident)?): $ty:ty = $tag:ident;)*) => {$(
        #[doc = concat!("[`EpilogueInput::", stringify!($name), "`].")]
        #[track_caller]
        pub fn $name(self $(, $index: usize)?) -> Value<$ty> {
            let name = String::from(stringify!($name)) $(+ &format!("[{}]", $index))?;
            Value::new(record(|recorder| match FIELDS.iter().position(|field| *field == name) {
                Some(field) => Ok(recorder.leaf(Type::$tag, Role::Argument(field))),
                None => Err(error!(Limit, "there is no ", name.as_str(), ": an epilogue has two")),
            }))
        }
    )*};
}

impl EpilogueValues {
    fields! {
        accumulator(): f32 = F32;
        second(): f32 = F32;
        row(): u32 = U32;
        column(): u32 = U32;
        batch(): u32 = U32;
        scalar(index): f32 = F32;
        per_row(index): f32 = F32;
        per_column(index): f32 = F32;
        matrix(): f32 = F32;
    }
}

/// The function from one element of a GEMM's product to its output, traced or written in CUDA.
///
/// As [`ToCuda`] it prints `__device__ float NAME(const tw::EpilogueInput& in)`. There, unlike in a
/// traced kernel, the compiler may fuse multiplies and adds.
///
/// ```
/// use tilewright::trace::{Epilogue, EpilogueInput, relu};
///
/// let epilogue = Epilogue::new(|x| relu(x.accumulator() + x.per_column(0)))?;
/// assert_eq!(epilogue.uses().per_column, 1);
/// let input = EpilogueInput { accumulator: 2.0, per_column: [0.5, 0.0], ..Default::default() };
/// assert_eq!(epilogue.evaluate(&input), Some(2.5));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Epilogue {
    uses: EpilogueUses,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Traced(Program),
    Cuda { header: String, function: String },
}

impl Epilogue {
    /// Records `function`.
    ///
    /// # Errors
    /// The first mistake in it, with its line.
    #[track_caller]
    pub fn new<R: IntoValue<f32>>(
        function: impl FnOnce(EpilogueValues) -> R,
    ) -> Result<Self, Error> {
        let site = std::panic::Location::caller();
        let program = capture(1, || {
            let result = function(EpilogueValues).into_value();
            record(|recorder| {
                recorder.site = site;
                recorder.program.results = vec![recorder.scalar(result.handle)?];
                Ok(())
            });
        });
        Self::from_program(program?)
    }

    fn from_program(program: Program) -> Result<Self, Error> {
        let is_pure = program.body.iter().all(|step| matches!(step.action, Action::Compute(_)));
        let mut read = [false; FIELDS.len()];
        let mut is_closed = true;
        for (node, _) in program.nodes.iter().zip(program.uses()).filter(|(_, uses)| *uses > 0) {
            match node.role {
                Role::Argument(field) => read[field] = true,
                role => is_closed &= matches!(role, Role::Constant(_) | Role::Temporary),
            }
        }
        ensure!(is_pure && is_closed, Invalid, "an epilogue cannot use a kernel's `Context`");
        let [_, second, row, column, batch, s0, s1, r0, r1, c0, c1, matrix] = read;
        let count = |first, second| if second { 2 } else { u32::from(first) };
        let uses = EpilogueUses {
            second,
            coordinates: row || column || batch,
            scalars: count(s0, s1),
            per_row: count(r0, r1),
            per_column: count(c0, c1),
            matrix,
        };
        Ok(Self { uses, source: Source::Traced(program) })
    }

    /// The function `float function(const tw::EpilogueInput&)` of a CUDA header, which reads no
    /// more than `uses` says. A functor object does as well.
    ///
    /// # Errors
    /// If the path or the name cannot stand in CUDA, or `uses` asks for more than two of a kind.
    ///
    /// # Safety
    /// The function returns, and touches no memory but its input: safe calls will run it.
    pub unsafe fn from_cuda(
        header: &str,
        function: &str,
        uses: EpilogueUses,
    ) -> Result<Self, Error> {
        function.split("::").try_for_each(check_identifier)?;
        ensure!(
            !header.is_empty() && !header.contains(|c: char| c == '"' || c.is_control()),
            Syntax,
            format!("{header:?}").as_str(),
            " is not the path of a header"
        );
        let most = uses.scalars.max(uses.per_row).max(uses.per_column);
        ensure!(most <= 2, Limit, "an epilogue has two scalars or vectors of a kind, not ", most);
        let source = Source::Cuda { header: header.to_owned(), function: function.to_owned() };
        Ok(Self { uses, source })
    }

    /// Which inputs it reads.
    pub fn uses(&self) -> EpilogueUses {
        self.uses
    }

    /// Its result on the host, or `None` if it is written in CUDA.
    pub fn evaluate(&self, input: &EpilogueInput) -> Option<f32> {
        Some(self.evaluator()?(input))
    }

    /// [`evaluate`](Self::evaluate) for many elements: it sets up its registers only once.
    pub fn evaluator(&self) -> Option<impl FnMut(&EpilogueInput) -> f32 + '_> {
        let Source::Traced(Program { nodes, body, results, .. }) = &self.source else {
            return None;
        };
        let (mut registers, mut fields) = (vec![0; nodes.len()], Vec::new());
        for (id, node) in nodes.iter().enumerate() {
            match node.role {
                Role::Constant(bits) => registers[id] = bits,
                Role::Argument(field) => fields.push((id, field)),
                _ => {}
            }
        }
        let step = |step: &Statement| {
            let (inputs, output) = (operands(&step.inputs), step.outputs[0]);
            let Action::Compute(op) = step.action else { return None };
            Some((op, nodes[inputs[0]].ty, nodes[output].ty, inputs, output))
        };
        let steps: Vec<_> = body.iter().filter_map(step).collect();
        Some(move |input: &EpilogueInput| {
            let bits = input.bits();
            fields.iter().for_each(|&(id, field)| registers[id] = bits[field].into());
            for &(op, ty, result, [a, b, c], output) in &steps {
                registers[output] =
                    apply(op, ty, result, [registers[a], registers[b], registers[c]]);
            }
            f32::from_bits(registers[results[0]] as u32)
        })
    }
}

impl ToCuda for Epilogue {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        check_identifier(name)?;
        let signature = format!("float {name}(const tw::EpilogueInput& in)");
        let definition = match &self.source {
            Source::Traced(program) => {
                let field = |field: usize, _| format!("in.{}", FIELDS[field]);
                Printer::new(program, &field, true).function(&signature)
            }
            Source::Cuda { header, function } => format!(
                "#include \"{header}\"\n\n\
                 __device__ __forceinline__ {signature} {{\n    return {function}(in);\n}}\n"
            ),
        };
        Ok(format!("#include <tilewright/epilogue.cuh>\n{definition}"))
    }
}

/// `max(x, 0)`, but a NaN stays a NaN.
#[track_caller]
pub fn relu(x: Value<f32>) -> Value<f32> {
    x.lt(0.0).select(0.0, x)
}

/// GELU in its tanh form, by [`tanh_approx`](Value::tanh_approx): six instructions.
#[track_caller]
pub fn gelu(x: Value<f32>) -> Value<f32> {
    const SLOPE: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    let half = x * 0.5;
    half.mul_add((x * (x * x).mul_add(0.044715 * SLOPE, SLOPE)).tanh_approx(), half)
}

/// `x / (1 + exp(-x))`, by [`tanh_approx`](Value::tanh_approx): three instructions.
#[track_caller]
pub fn silu(x: Value<f32>) -> Value<f32> {
    let half = x * 0.5;
    half.mul_add(half.tanh_approx(), half)
}
