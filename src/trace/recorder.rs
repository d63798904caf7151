//! The state of the trace that this thread is recording. It is per thread so that values can be
//! `Copy` and `a + b` needs no third operand.

use std::cell::RefCell;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

use super::program::{Action, Id, Node, Op, Program, Role, Site, Statement, Type};
use crate::error::Error;
use crate::{ensure, error};

thread_local! {
    static CURRENT: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

/// Names a value or a memory of one recording. The default belongs to none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Handle {
    recording: u64,
    index: usize,
}

pub struct Recorder {
    pub program: Program,
    /// The user's call that is being recorded.
    pub site: Site,
    recording: u64,
    /// The lanes of each value.
    values: Vec<Vec<Id>>,
    /// The open scopes, outermost first, each with its number and its statements so far.
    scopes: Vec<(usize, Vec<Statement>)>,
    scopes_opened: usize,
    first_error: Option<Error>,
}

/// Runs `trace` and returns what it recorded, or its first mistake.
#[track_caller]
pub fn capture(threads: u32, trace: impl FnOnce()) -> Result<Program, Error> {
    static RECORDINGS: AtomicU64 = AtomicU64::new(1);
    /// Puts back an enclosing recording, also after a panic.
    struct Resume(Option<Recorder>);
    impl Drop for Resume {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }

    let _resume = Resume(CURRENT.replace(Some(Recorder {
        program: Program { threads, ..Program::default() },
        site: Location::caller(),
        recording: RECORDINGS.fetch_add(1, Ordering::Relaxed),
        values: Vec::new(),
        scopes: vec![(0, Vec::new())],
        scopes_opened: 1,
        first_error: None,
    })));
    trace();
    let mut recorder = CURRENT.take().expect("every inner recording puts this one back");
    recorder.first_error.map_or(Ok(()), Err)?;
    recorder.program.body = recorder.scopes.swap_remove(0).1;
    recorder.program.simplify();
    Ok(recorder.program)
}

/// Records one step. After a mistake, or outside any trace, it only returns a placeholder.
#[track_caller]
pub fn record<R: Default>(step: impl FnOnce(&mut Recorder) -> Result<R, Error>) -> R {
    let site = Location::caller();
    CURRENT.with_borrow_mut(|current| match current {
        Some(recorder) if recorder.first_error.is_none() => {
            recorder.site = site;
            step(recorder).unwrap_or_else(|error| {
                recorder.first_error = Some(at(site, error));
                R::default()
            })
        }
        _ => R::default(),
    })
}

/// `file:line`.
pub fn place(site: Site) -> String {
    format!("{}:{}", site.file(), site.line())
}

/// `error`, with the user's line before it.
pub fn at(site: Site, error: Error) -> Error {
    let mut message = crate::error::Message::EMPTY;
    message.push_str(&format!("{}: {error}", place(site)));
    Error::new(error.kind(), message)
}

/// An [`error!`] from a format string.
macro_rules! mistake {
    ($kind:ident, $($format:tt)+) => {
        crate::error!($kind, format!($($format)+).as_str())
    };
}
pub(crate) use mistake;

impl Recorder {
    pub fn handle(&self, index: usize) -> Handle {
        Handle { recording: self.recording, index }
    }

    pub fn index(&self, handle: Handle) -> Result<usize, Error> {
        let reason = "this uses a value or memory that was made outside this trace";
        ensure!(handle.recording == self.recording, Invalid, reason);
        Ok(handle.index)
    }

    pub fn value(&mut self, lanes: Vec<Id>) -> Handle {
        self.values.push(lanes);
        self.handle(self.values.len() - 1)
    }

    pub fn scope(&self) -> usize {
        self.scopes[self.scopes.len() - 1].0
    }

    pub fn node(&mut self, ty: Type, role: Role) -> Id {
        self.program.nodes.push(Node { ty, role, scope: self.scope(), site: self.site });
        self.program.nodes.len() - 1
    }

    /// A value of one new node.
    pub fn leaf(&mut self, ty: Type, role: Role) -> Handle {
        let node = self.node(ty, role);
        self.value(vec![node])
    }

    pub fn ty(&self, id: Id) -> Type {
        self.program.nodes[id].ty
    }

    /// The lanes of a value that may be used here.
    pub fn lanes(&self, value: Handle) -> Result<Vec<Id>, Error> {
        let lanes = &self.values[self.index(value)?];
        for &id in lanes {
            let Node { ty, role, scope, site } = self.program.nodes[id];
            if matches!(role, Role::Temporary | Role::Variable)
                && !self.scopes.iter().any(|(open, _)| *open == scope)
            {
                return Err(mistake!(
                    Invalid,
                    "the {ty} made at {} escapes the branch or loop that made it: make a variable \
                     outside with `init`, and `assign` to that",
                    place(site)
                ));
            }
        }
        Ok(lanes.clone())
    }

    /// A value that is not a vector.
    pub fn scalar(&self, value: Handle) -> Result<Id, Error> {
        match self.lanes(value)?[..] {
            [id] => Ok(id),
            ref lanes => Err(error!(Incompatible, "one lane is needed here, not ", lanes.len())),
        }
    }

    pub fn expect_type(&self, id: Id, expected: Type) -> Result<(), Error> {
        match self.ty(id) {
            found if found == expected => Ok(()),
            found => Err(mistake!(Incompatible, "{expected} is needed here, not {found}")),
        }
    }

    pub fn push(&mut self, action: Action, inputs: Vec<Id>, outputs: Vec<Id>) {
        let innermost = self.scopes.len() - 1;
        self.scopes[innermost].1.push(Statement { action, inputs, outputs, site: self.site });
    }

    /// Records `op` without checking it.
    pub fn compute(&mut self, op: Op, inputs: Vec<Id>, ty: Type) -> Id {
        let output = self.node(ty, Role::Temporary);
        self.push(Action::Compute(op), inputs, vec![output]);
        output
    }

    /// The node's present value, which later assignments do not change.
    pub fn snapshot(&mut self, id: Id) -> Id {
        let Node { ty, role, .. } = self.program.nodes[id];
        if role == Role::Variable { self.compute(Op::Copy, vec![id], ty) } else { id }
    }

    pub fn cast(&mut self, id: Id, ty: Type) -> Id {
        if self.ty(id) == ty { self.snapshot(id) } else { self.compute(Op::Cast, vec![id], ty) }
    }

    /// A new variable that starts with the node's value.
    pub fn variable(&mut self, start: Id) -> Id {
        let variable = self.node(self.ty(start), Role::Variable);
        self.push(Action::Compute(Op::Copy), vec![start], vec![variable]);
        variable
    }

    /// Records `op` on each lane. An operand of one lane goes with every lane of the others.
    pub fn lanewise(&mut self, op: Op, operands: &[Handle]) -> Result<Handle, Error> {
        let operands = operands.iter().map(|&v| self.lanes(v)).collect::<Result<Vec<_>, _>>()?;
        let width = operands.iter().map(Vec::len).max().unwrap_or(1);
        if let Some(odd) = operands.iter().find(|lanes| ![1, width].contains(&lanes.len())) {
            return Err(error!(
                Incompatible,
                "operands have ",
                odd.len(),
                " and ",
                width,
                " lanes"
            ));
        }
        let lanes = (0..width)
            .map(|k| {
                self.checked(op, operands.iter().map(|lanes| lanes[k % lanes.len()]).collect())
            })
            .collect::<Result<_, _>>()?;
        Ok(self.value(lanes))
    }

    fn checked(&mut self, op: Op, mut inputs: Vec<Id>) -> Result<Id, Error> {
        use Op::*;
        let alike = match op {
            Select => &inputs[1..],
            Shl | Shr => &inputs[..1],
            _ => &inputs[..],
        };
        let ty = self.ty(alike[0]);
        alike.iter().try_for_each(|&id| self.expect_type(id, ty))?;
        let is_defined = match op {
            Copy | Cast | Reinterpret | Select | Eq | Ne | Pair(_) => true,
            Add | Sub | Mul | Div | Rem | Neg | Abs | Min | Max | Lt | Le => ty != Type::Bool,
            And | Or | Xor | Not => !ty.is_float(),
            Shl | Shr | MulHigh | Quotient => ty.is_integer(),
            MulAdd | Pow => ty.is_float(),
            Function(function) if function.is_approximate() => ty == Type::F32,
            Function(_) => ty.is_float(),
        };
        if !is_defined {
            let name =
                if let Function(function) = op { function.name() } else { &format!("{op:?}") };
            return Err(mistake!(Incompatible, "`{name}` is not defined on {ty}: cast it first"));
        }
        // Positions start out wanted, and would otherwise all print `true && ..`.
        if op == And && ty == Type::Bool && self.program.nodes[inputs[0]].role == Role::Constant(1)
        {
            return Ok(self.snapshot(inputs[1]));
        }
        let result = if matches!(op, Lt | Le | Eq | Ne) { Type::Bool } else { ty };
        // The hardware adds and multiplies 16-bit floats, with the same result as through `f32`.
        let is_native = op == Select || (matches!(op, Add | Sub | Mul) && ty.size() == 2);
        if !ty.is_narrow_float() || is_native {
            return Ok(self.compute(op, inputs, result));
        }
        inputs.iter_mut().for_each(|id| *id = self.cast(*id, Type::F32));
        let wide = self.compute(op, inputs, if result == ty { Type::F32 } else { result });
        Ok(self.cast(wide, result))
    }

    pub fn open_scope(&mut self) {
        self.scopes.push((self.scopes_opened, Vec::new()));
        self.scopes_opened += 1;
    }

    pub fn close_scope(&mut self) -> Result<Vec<Statement>, Error> {
        ensure!(self.scopes.len() > 1, Invalid, "this scope was opened in another trace");
        Ok(self.scopes.pop().map(|(_, body)| body).unwrap_or_default())
    }
}
