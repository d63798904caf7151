//! Indices, control flow and shared memory.

use std::marker::PhantomData;
use std::ops::Range;

use super::program::{Action, Role, Type, WARP};
use super::recorder::{Handle, mistake, record};
use super::{IntoValue, Shared, Value};
use crate::element::Scalar;

/// The kernel that is being traced, as one of its threads sees it.
///
/// Rust's own `if` and `for` run while tracing, so they specialise and unroll.
/// [`when`](Self::when) and [`for_range`](Self::for_range) run on the device.
#[derive(Debug)]
pub struct Context {
    threads: u32,
    /// A recording belongs to one thread.
    not_send: PhantomData<*const ()>,
}

impl Context {
    pub(super) fn new(threads: u32) -> Self {
        Self { threads, not_send: PhantomData }
    }

    /// The number of threads in a block.
    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// This thread's index in its block.
    #[track_caller]
    pub fn thread(&self) -> Value<u32> {
        Value::leaf(Type::U32, Role::Thread)
    }

    /// The index of this thread's warp in its block.
    #[track_caller]
    pub fn warp(&self) -> Value<u32> {
        Value::leaf(Type::U32, Role::Warp)
    }

    /// This thread's index in its warp.
    #[track_caller]
    pub fn lane(&self) -> Value<u32> {
        self.thread() % WARP as u32
    }

    /// This block's index in x, y and z.
    #[track_caller]
    pub fn block(&self) -> [Value<u32>; 3] {
        axes(Role::Block)
    }

    /// The number of blocks in x, y and z.
    #[track_caller]
    pub fn grid(&self) -> [Value<u32>; 3] {
        axes(Role::Grid)
    }

    /// `len` elements of shared memory, not yet written.
    #[track_caller]
    pub fn shared<T: Scalar>(&mut self, len: usize) -> Shared<T> {
        Shared::allocate(len)
    }

    /// Waits for every thread of the block, and orders their accesses to memory.
    #[track_caller]
    pub fn barrier(&mut self) {
        record(|recorder| {
            recorder.push(Action::Barrier, Vec::new(), Vec::new());
            Ok(())
        });
    }

    /// `if condition { body }`.
    #[track_caller]
    pub fn when(&mut self, condition: Value<bool>, body: impl FnOnce(&mut Self)) -> Otherwise<'_> {
        // Computed first, as the body may assign to the condition.
        let opposite = !condition;
        open_scope();
        body(self);
        close_branch(condition.handle);
        Otherwise { context: self, condition: opposite }
    }

    /// `for i in range { body }`, on integers. The range is read once, before the first turn.
    /// Unless both ends are constants, the compiler does not unroll it.
    #[track_caller]
    pub fn for_range<T: Scalar>(
        &mut self,
        range: Range<impl IntoValue<T>>,
        body: impl FnOnce(&mut Self, Value<T>),
    ) {
        let bounds = [range.start.into_value().handle, range.end.into_value().handle];
        open_scope();
        let counter = Value::leaf(Type::Scalar(T::KIND), Role::Temporary);
        body(self, counter);
        close_loop(bounds, counter.handle);
    }

    /// `for i in 0..count { body }`.
    #[track_caller]
    pub fn repeat(&mut self, count: impl IntoValue<u32>, body: impl FnOnce(&mut Self, Value<u32>)) {
        self.for_range(Value::constant(0)..count.into_value(), body);
    }
}

/// What [`Context::when`] returns.
#[derive(Debug)]
pub struct Otherwise<'a> {
    context: &'a mut Context,
    condition: Value<bool>,
}

impl Otherwise<'_> {
    /// `else { body }`.
    #[track_caller]
    pub fn otherwise(self, body: impl FnOnce(&mut Context)) {
        self.context.when(self.condition, body);
    }
}

#[track_caller]
fn axes(role: fn(usize) -> Role) -> [Value<u32>; 3] {
    [0, 1, 2].map(|axis| Value::leaf(Type::U32, role(axis)))
}

fn open_scope() {
    record(|recorder| {
        recorder.open_scope();
        Ok(())
    });
}

#[track_caller]
fn close_branch(condition: Handle) {
    record(|recorder| {
        let body = recorder.close_scope()?;
        recorder.push(Action::If(body), vec![recorder.scalar(condition)?], Vec::new());
        Ok(())
    });
}

#[track_caller]
fn close_loop([start, end]: [Handle; 2], counter: Handle) {
    record(|recorder| {
        let counter = recorder.scalar(counter)?;
        let (body, ty) = (recorder.close_scope()?, recorder.ty(counter));
        if !ty.is_integer() {
            return Err(mistake!(Incompatible, "a loop counts in integers, not in {ty}"));
        }
        let bounds = vec![recorder.scalar(start)?, recorder.scalar(end)?];
        recorder.push(Action::For(body), bounds, vec![counter]);
        Ok(())
    });
}
