//! Buffers and shared memory, and loads and stores on them.

use std::marker::PhantomData;

use super::program::{Action, Memory, Role, Space, Type};
use super::recorder::{Handle, Recorder, record};
use super::{IntoPosition, IntoValue, Position, Untyped, Value};
use crate::element::Scalar;
use crate::ensure;
use crate::error::Error;

/// The most that one instruction moves, in bytes.
const WIDEST_ACCESS: usize = 16;
/// The most that a block has on any card, in bytes.
const MOST_SHARED: usize = 227 << 10;

macro_rules! memories {
    ($($(#[$docs:meta])* $name:ident;)*) => {$(
        $(#[$docs])*
        ///
        /// Every copy of it names the same memory. The interpreter reports an access outside it; on
        /// the device such a load gives zero, and such a store does nothing.
        #[derive(Debug)]
        pub struct $name<T> {
            handle: Handle,
            element: PhantomData<fn() -> T>,
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> $name<T> {
            pub(super) fn new(handle: Handle) -> Self {
                Self { handle, element: PhantomData }
            }

            /// The same memory, with its element type left to the trace.
            pub fn untyped(self) -> $name<Untyped> {
                $name::new(self.handle)
            }

            /// The number of elements.
            #[track_caller]
            pub fn len(self) -> Value<u64> {
                Value::new(len(self.handle))
            }

            /// Loads one element.
            #[track_caller]
            pub fn load(self, at: impl IntoPosition) -> Value<T> {
                self.load_lanes(at, 1)[0]
            }

            /// Loads `count` elements in one instruction: a power of two, of at most 16 bytes in
            /// all. The offset must be a multiple of `count`.
            #[track_caller]
            pub fn load_lanes(self, at: impl IntoPosition, count: usize) -> Vec<Value<T>> {
                load(self.handle, at.into_position(), count).into_iter().map(Value::new).collect()
            }
        }
    )*};
}

memories! {
    /// A buffer that a kernel reads.
    Slice;
    /// A buffer that a kernel writes, and may read.
    SliceMut;
    /// Memory that the threads of a block share. [`Context::shared`](super::Context::shared) makes it.
    Shared;
}

macro_rules! writable {
    ($($name:ident),*) => {$(
        impl<T> $name<T> {
            /// Stores one element.
            #[track_caller]
            pub fn store(self, at: impl IntoPosition, value: impl IntoValue<T>) {
                self.store_lanes(at, &[value.into_value()]);
            }

            /// Stores elements in one instruction, by the rules of [`load_lanes`](Self::load_lanes).
            #[track_caller]
            pub fn store_lanes(self, at: impl IntoPosition, values: &[Value<T>]) {
                let values: Vec<_> = values.iter().map(|value| value.handle).collect();
                store(self.handle, at.into_position(), &values);
            }

            /// The same memory, for code that only reads.
            pub fn as_slice(self) -> Slice<T> {
                Slice::new(self.handle)
            }
        }
    )*};
}
writable!(SliceMut, Shared);

impl<T: Scalar> Shared<T> {
    #[track_caller]
    pub(super) fn allocate(len: usize) -> Self {
        Self::new(allocate(Type::Scalar(T::KIND), len))
    }
}

#[track_caller]
fn allocate(element: Type, len: usize) -> Handle {
    record(|recorder| {
        // Each array starts in bank 0, where an analysis of its layout takes it to start.
        let start = recorder.program.shared_bytes.next_multiple_of(128);
        let end = len.saturating_mul(element.size()).saturating_add(start);
        ensure!(len > 0, Invalid, "shared memory cannot be empty");
        ensure!(
            end <= MOST_SHARED,
            Limit,
            "this makes ",
            end,
            " bytes of shared memory, and a block has at most ",
            MOST_SHARED
        );
        recorder.program.shared_bytes = end;
        let is_shared = |memory: &&Memory| matches!(memory.space, Space::Shared { .. });
        let name = format!("shared{}", recorder.program.memories.iter().filter(is_shared).count());
        Ok(recorder.memory(element, Space::Shared { start, len }, name))
    })
}

#[track_caller]
fn len(memory: Handle) -> Handle {
    record(|recorder| {
        let role = match recorder.program.memories[recorder.index(memory)?].space {
            Space::Global { word, .. } => Role::Argument(word + 1),
            Space::Table { len, .. } | Space::Shared { len, .. } => Role::Constant(len as u64),
        };
        Ok(recorder.leaf(Type::U64, role))
    })
}

#[track_caller]
fn load(memory: Handle, at: Position, count: usize) -> Vec<Handle> {
    let mut values: Vec<_> = record(|recorder| {
        let (memory, element, inputs) = recorder.access(memory, at, count)?;
        let lanes: Vec<_> = (0..count).map(|_| recorder.node(element, Role::Temporary)).collect();
        recorder.push(Action::Load(memory), inputs, lanes.clone());
        Ok(lanes.into_iter().map(|lane| recorder.value(vec![lane])).collect())
    });
    // After a mistake the caller goes on, with placeholders.
    values.resize(count.min(1 << 10), Handle::default());
    values
}

#[track_caller]
fn store(memory: Handle, at: Position, values: &[Handle]) {
    record(|recorder| {
        let (memory, element, mut inputs) = recorder.access(memory, at, values.len())?;
        for &value in values {
            let lane = recorder.scalar(value)?;
            recorder.expect_type(lane, element)?;
            inputs.push(lane);
        }
        recorder.push(Action::Store(memory), inputs, Vec::new());
        Ok(())
    });
}

impl Recorder {
    pub fn memory(&mut self, element: Type, space: Space, name: String) -> Handle {
        self.program.memories.push(Memory { element, space, name, alignment: element.size() });
        self.handle(self.program.memories.len() - 1)
    }

    /// Checks an access. Returns its memory, the element type and the first two inputs.
    fn access(
        &mut self,
        memory: Handle,
        at: Position,
        count: usize,
    ) -> Result<(usize, Type, Vec<usize>), Error> {
        let inputs = vec![self.scalar(at.offset.handle)?, self.scalar(at.is_wanted.handle)?];
        let index = self.index(memory)?;
        let memory = &mut self.program.memories[index];
        let bytes = count.saturating_mul(memory.element.size());
        // The arguments are aligned only to a word.
        let widest = match memory.space {
            Space::Table { len, .. } => (len * memory.element.size()).min(8),
            _ => WIDEST_ACCESS,
        };
        ensure!(
            count.is_power_of_two() && bytes <= widest,
            Hardware,
            "one instruction cannot move ",
            count,
            " elements of ",
            memory.element.size(),
            " bytes: it takes a power of two, and at most ",
            widest,
            " bytes"
        );
        memory.alignment = memory.alignment.max(bytes);
        Ok((index, memory.element, inputs))
    }
}
