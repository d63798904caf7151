//! What a trace records: statements on scalars. Vectors and fragments are already split into lanes.

use std::fmt;
use std::panic::Location;

use super::functions::Function;
use super::pair::Pair;
use crate::element::{CudaType, ScalarKind};
use crate::layout::atom::MmaAtom;
use crate::layout::index;

/// A position in [`Program::nodes`].
pub type Id = usize;
/// The line of the user's Rust that recorded something.
pub type Site = &'static Location<'static>;

pub const WARP: usize = 32;

/// Evaluates `$body` with `$T` as the Rust type of a [`ScalarKind`].
macro_rules! with_scalar {
    ($kind:expr, $T:ident => $body:expr) => {
        with_scalar!($kind, $T => $body; I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64,
            U64 u64, F32 f32, F64 f64, F16 half::f16, Bf16 half::bf16, F8E4M3 float8::F8E4M3,
            F8E5M2 float8::F8E5M2)
    };
    ($kind:expr, $T:ident => $body:expr; $($variant:ident $ty:ty),*) => {
        match $kind {
            $(crate::element::ScalarKind::$variant => {
                type $T = $ty;
                $body
            })*
        }
    };
}
pub(crate) use with_scalar;

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Scalar(ScalarKind),
}

impl Type {
    pub const U32: Self = Self::Scalar(ScalarKind::U32);
    pub const U64: Self = Self::Scalar(ScalarKind::U64);
    pub const F32: Self = Self::Scalar(ScalarKind::F32);

    pub fn cuda(self) -> CudaType {
        use crate::element::DeviceType;
        match self {
            Self::Bool => bool::CUDA,
            Self::Scalar(kind) => with_scalar!(kind, T => T::CUDA),
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Scalar(kind) => with_scalar!(kind, T => size_of::<T>()),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Scalar(kind) if kind.is_float())
    }

    pub fn is_integer(self) -> bool {
        self != Self::Bool && !self.is_float()
    }

    pub fn is_narrow_float(self) -> bool {
        self.is_float() && self.size() < 4
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Scalar(kind) => f.write_str(&format!("{kind:?}").to_lowercase()),
        }
    }
}

/// An operation without effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Copy,
    Cast,
    Reinterpret,
    Select,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    /// `Div` by the first of the four words of a magic divisor, which follow the dividend.
    Quotient,
    MulAdd,
    MulHigh,
    Pow,
    Neg,
    Abs,
    Min,
    Max,
    And,
    Or,
    Xor,
    Not,
    Shl,
    Shr,
    Lt,
    Le,
    Eq,
    Ne,
    Function(Function),
    Pair(Pair),
}

/// Where a node gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// These bits.
    Constant(u64),
    /// This word of a kernel's arguments, or this field of an epilogue's input.
    Argument(usize),
    Thread,
    Warp,
    /// The block's index along this axis.
    Block(usize),
    /// The number of blocks along this axis.
    Grid(usize),
    /// One statement sets it.
    Temporary,
    /// One statement declares it, and others may assign to it.
    Variable,
}

/// One scalar of a thread.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub ty: Type,
    pub role: Role,
    /// The branch or loop that was being recorded when it was made.
    pub scope: usize,
    pub site: Site,
}

/// Where a [`Memory`] lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// A buffer, whose address and length are this word of the arguments and the next.
    Global { word: usize, mutable: bool },
    /// `len` elements inside the arguments, from this word on.
    Table { word: usize, len: usize },
    /// `len` elements of shared memory, from this byte on.
    Shared { start: usize, len: usize },
}

impl Space {
    pub fn is_mutable(self) -> bool {
        matches!(self, Self::Global { mutable: true, .. } | Self::Shared { .. })
    }
}

/// An array that statements load from and store to.
#[derive(Clone, Debug)]
pub struct Memory {
    pub element: Type,
    pub space: Space,
    /// Its name in messages and in CUDA.
    pub name: String,
    /// The bytes of its widest access.
    pub alignment: usize,
}

/// A layout or descriptor as a trace holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Indexing {
    pub program: index::Program,
    pub lengths: Vec<i64>,
}

/// What a [`Statement`] does, with its inputs and outputs.
#[derive(Clone, Debug)]
pub enum Action {
    /// Declares its one output.
    Compute(Op),
    /// From a value to a variable that exists.
    Assign,
    /// From an index and whether to load at all, to the lanes.
    Load(usize),
    /// Takes an index, whether to store at all, and the lanes.
    Store(usize),
    /// From a coordinate to an offset and whether it is not padding. The number is the first word
    /// of the arguments that give its extents, if any do.
    Locate(Box<Indexing>, Option<usize>),
    Barrier,
    /// From the lanes of A, B and C to those of C, which are variables.
    Multiply(Box<MmaAtom>),
    /// Takes the condition.
    If(Vec<Statement>),
    /// From a start and an end to the counter.
    For(Vec<Statement>),
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub action: Action,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    pub site: Site,
}

impl Statement {
    pub fn body(&self) -> Option<&[Statement]> {
        match &self.action {
            Action::If(body) | Action::For(body) => Some(body),
            _ => None,
        }
    }

    pub fn body_mut(&mut self) -> Option<&mut Vec<Statement>> {
        match &mut self.action {
            Action::If(body) | Action::For(body) => Some(body),
            _ => None,
        }
    }
}

/// Calls `visit` on every statement, a branch or loop before its body.
pub fn visit_all<'a>(block: &'a [Statement], visit: &mut dyn FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        visit_all(statement.body().unwrap_or_default(), visit);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub nodes: Vec<Node>,
    pub memories: Vec<Memory>,
    pub body: Vec<Statement>,
    /// What an epilogue returns.
    pub results: Vec<Id>,
    pub threads: u32,
    pub shared_bytes: usize,
}

impl Program {
    /// Whether the kernel can start before the stream's previous one ends. One that loads from a
    /// buffer cannot, as the compiler may move a load above the wait.
    pub fn starts_early(&self) -> bool {
        let mut loads = false;
        visit_all(&self.body, &mut |statement| {
            loads |= matches!(statement.action, Action::Load(memory) if self.is_global(memory));
        });
        !loads && self.results.is_empty()
    }

    pub fn is_global(&self, memory: usize) -> bool {
        matches!(self.memories[memory].space, Space::Global { .. })
    }

    /// How often each node is read.
    pub fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.nodes.len()];
        let mut count = |ids: &[Id]| ids.iter().for_each(|&id| uses[id] += 1);
        count(&self.results);
        visit_all(&self.body, &mut |statement| count(&statement.inputs));
        uses
    }
}
