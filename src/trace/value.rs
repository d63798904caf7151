//! The values of traced code.

use std::marker::PhantomData;

use super::arithmetic::to_bits;
use super::program::{Action, Id, Node, Op, Role, Type};
use super::recorder::{Handle, Recorder, mistake, place, record};
use crate::element::{Scalar, ScalarKind};
use crate::error::Error;

/// A `T` that each thread has when the kernel runs: a scalar, a short vector or a `bool`.
///
/// Operators and methods record what to do with it, and mean what they mean in Rust, except that
/// integers wrap. Each floating-point operation rounds once: nothing is fused. Vectors work lane by
/// lane, and comparing two gives a `Value<bool>` with as many lanes, for [`select`](Value::select).
///
/// It is a handle. [`init`](super::Init::init) makes a variable with a copy of the value, which
/// [`assign`](Self::assign) and `+=` change for every copy of that handle.
#[derive(Debug)]
pub struct Value<T> {
    pub(super) handle: Handle,
    ty: PhantomData<fn() -> T>,
}

impl<T> Clone for Value<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Value<T> {}

/// In `Value<Untyped>`: the type is known only to the trace, which checks each operation. With it
/// one function serves every element type without being compiled for each.
#[derive(Clone, Copy, Debug)]
pub enum Untyped {}

/// What a [`Value`] can hold: a [`Scalar`], a short vector, `bool` or [`Untyped`].
pub trait Traceable: Copy + 'static {
    /// The type of a lane and the number of lanes, if Rust knows them.
    #[doc(hidden)]
    const SHAPE: Option<(Type, usize)>;
    /// What [`Value::cast`] gives.
    type Cast<U: Scalar>: Traceable;

    /// The bits of each lane.
    #[doc(hidden)]
    fn bits(self) -> Vec<u64>;
}

impl<T: Scalar> Traceable for T {
    const SHAPE: Option<(Type, usize)> = Some((Type::Scalar(T::KIND), 1));
    type Cast<U: Scalar> = U;

    fn bits(self) -> Vec<u64> {
        vec![to_bits(self)]
    }
}

impl Traceable for bool {
    const SHAPE: Option<(Type, usize)> = Some((Type::Bool, 1));
    type Cast<U: Scalar> = U;

    fn bits(self) -> Vec<u64> {
        vec![self.into()]
    }
}

impl Traceable for Untyped {
    const SHAPE: Option<(Type, usize)> = None;
    type Cast<U: Scalar> = Self;

    fn bits(self) -> Vec<u64> {
        match self {}
    }
}

/// An operand of type `T`: a [`Value`], or a Rust number, which becomes a constant.
pub trait IntoValue<T> {
    /// The operand as a traced value.
    #[track_caller]
    fn into_value(self) -> Value<T>;
}

impl<T> IntoValue<T> for Value<T> {
    fn into_value(self) -> Self {
        self
    }
}

impl<T: Traceable> IntoValue<T> for T {
    fn into_value(self) -> Value<T> {
        Value::constant(self)
    }
}

impl<T> Value<T> {
    pub(super) fn new(handle: Handle) -> Self {
        Self { handle, ty: PhantomData }
    }

    /// A scalar that no statement computes.
    #[track_caller]
    pub(super) fn leaf(ty: Type, role: Role) -> Self {
        Self::new(record(|recorder| Ok(recorder.leaf(ty, role))))
    }

    #[track_caller]
    pub(super) fn apply(op: Op, operands: &[Handle]) -> Self {
        Self::new(lanewise(op, operands))
    }

    /// The same value or variable, with its type left to the trace.
    pub fn untyped(self) -> Value<Untyped> {
        Value::new(self.handle)
    }
}

impl<T: Traceable> Value<T> {
    /// A constant.
    #[track_caller]
    pub fn constant(constant: T) -> Self {
        let (ty, bits) = (T::SHAPE.map_or(Type::Bool, |(ty, _)| ty), constant.bits());
        Self::new(record(|recorder| {
            let lanes = bits.iter().map(|&bits| recorder.node(ty, Role::Constant(bits))).collect();
            Ok(recorder.value(lanes))
        }))
    }

    /// Changes a variable, which [`init`](super::Init::init) made.
    #[track_caller]
    pub fn assign(self, value: impl IntoValue<T>) {
        assign(self.handle, value.into_value().handle);
    }

    /// What `+=` and its like do with their result.
    #[track_caller]
    pub(super) fn update(&mut self, result: Self) {
        // Within its own scope, giving a temporary's name to another value is plain Rust.
        let is_renamed = record(|recorder| {
            let is_local = |&id: &Id| {
                let Node { role, scope, .. } = recorder.program.nodes[id];
                role != Role::Variable && scope == recorder.scope()
            };
            Ok(recorder.lanes(self.handle)?.iter().all(is_local))
        });
        if is_renamed { *self = result } else { self.assign(result) }
    }

    /// Converts each lane as [`Scalar::cast`] does. `true` becomes 1.
    #[track_caller]
    pub fn cast<U: Scalar>(self) -> Value<T::Cast<U>> {
        Value::new(self.cast_to(U::KIND).handle)
    }

    /// [`cast`](Self::cast), to a type that is chosen while tracing.
    #[track_caller]
    pub fn cast_to(self, kind: ScalarKind) -> Value<Untyped> {
        let ty = Type::Scalar(kind);
        Value::new(each_lane(self.handle, &|recorder, id| Ok(recorder.cast(id, ty))))
    }

    /// The bits of each lane, read as another type of the same size.
    #[track_caller]
    pub fn reinterpret<U: Scalar>(self) -> Value<T::Cast<U>> {
        Value::new(self.reinterpret_as(U::KIND).handle)
    }

    /// [`reinterpret`](Self::reinterpret), as a type that is chosen while tracing.
    #[track_caller]
    pub fn reinterpret_as(self, kind: ScalarKind) -> Value<Untyped> {
        let to = Type::Scalar(kind);
        Value::new(each_lane(self.handle, &|recorder, id| match recorder.ty(id) {
            from if from == to => Ok(recorder.snapshot(id)),
            from if from.size() == to.size() => Ok(recorder.compute(Op::Reinterpret, vec![id], to)),
            from => Err(mistake!(Incompatible, "cannot read {from} as {to}: their sizes differ")),
        }))
    }
}

impl Value<Untyped> {
    /// The same value or variable as a `T`. It is a mistake if it has another type.
    #[track_caller]
    pub fn typed<T: Traceable>(self) -> Value<T> {
        expect_shape(self.handle, T::SHAPE);
        Value::new(self.handle)
    }
}

// What follows is not generic, so it is compiled once.

#[track_caller]
fn lanewise(op: Op, operands: &[Handle]) -> Handle {
    record(|recorder| recorder.lanewise(op, operands))
}

type LaneStep<'a> = &'a dyn Fn(&mut Recorder, Id) -> Result<Id, Error>;

#[track_caller]
pub(super) fn each_lane(value: Handle, step: LaneStep<'_>) -> Handle {
    record(|recorder| {
        let lanes = recorder.lanes(value)?.into_iter().map(|id| step(recorder, id));
        let lanes = lanes.collect::<Result<_, _>>()?;
        Ok(recorder.value(lanes))
    })
}

#[track_caller]
fn expect_shape(value: Handle, shape: Option<(Type, usize)>) {
    record(|recorder| shape.map_or(Ok(()), |shape| check_shape(recorder, value, shape).map(drop)));
}

fn check_shape(
    recorder: &Recorder,
    value: Handle,
    (ty, width): (Type, usize),
) -> Result<Vec<Id>, Error> {
    let lanes = recorder.lanes(value)?;
    recorder.expect_type(lanes[0], ty)?;
    crate::ensure!(
        lanes.len() == width,
        Incompatible,
        width,
        " lanes are needed, not ",
        lanes.len()
    );
    Ok(lanes)
}

#[track_caller]
fn assign(target: Handle, value: Handle) {
    record(|recorder| {
        let targets = recorder.lanes(target)?;
        let Node { ty, role, site, .. } = recorder.program.nodes[targets[0]];
        if role != Role::Variable {
            return Err(mistake!(
                Invalid,
                "cannot assign to the {ty} made at {}, which is not a variable: call `init` on it",
                place(site)
            ));
        }
        let values = check_shape(recorder, value, (ty, targets.len()))?;
        for (target, value) in targets.into_iter().zip(values) {
            recorder.push(Action::Assign, vec![value], vec![target]);
        }
        Ok(())
    });
}
