//! When a new name copies a value, and when it aliases it.

use std::cell::RefCell;
use std::rc::Rc;

use super::value::each_lane;
use super::{Context, Fragment, Shared, Slice, SliceMut, Value};
use crate::static_array::StaticallyIndexedArray;

/// What `let mut name = value;` means in traced code.
///
/// | type | `init` gives |
/// |---|---|
/// | [`Value`], typed or not | a new variable with a copy of the value |
/// | a `Value` that is computed and not used again | a variable in its place, with no copy |
/// | [`Slice`], [`SliceMut`], [`Shared`], [`Fragment`], [`Sequence`] | the same memory |
/// | `bool`, `u32`, `()`, a sequence of integers | itself: it is known while tracing |
/// | tuples, arrays, `Option`, `Vec` | `init` of each member |
///
/// ```
/// use tilewright::trace::{Init, SliceMut, Trace, Value};
///
/// let trace = Trace::new(1, |context, out: SliceMut<u32>| {
///     let a = Value::constant(1_u32).init(context);
///     let mut b = a.init(context);
///     b += 1;
///     out.store_lanes(0, &[a, b]);
/// })?;
/// let mut out = [0; 2];
/// trace.interpret([1, 1, 1], &mut out)?;
/// assert_eq!(out, [1, 2]);
/// # Ok::<(), tilewright::Error>(())
/// ```
pub trait Init: Sized {
    /// The value for a new binding.
    #[track_caller]
    #[must_use]
    fn init(self, context: &mut Context) -> Self;
}

impl<T> Init for Value<T> {
    fn init(self, _: &mut Context) -> Self {
        Self::new(each_lane(self.handle, &|recorder, id| Ok(recorder.variable(id))))
    }
}

macro_rules! unchanged {
    ($($ty:ty $(where $generic:ident)?),*) => {$(
        impl $(<$generic>)? Init for $ty {
            fn init(self, _: &mut Context) -> Self {
                self
            }
        }
    )*};
}
unchanged!(bool, u32, (), Slice<T> where T, SliceMut<T> where T, Shared<T> where T);
unchanged!(Fragment<T> where T, Sequence<T> where T, crate::compile_time::Sequence);

macro_rules! tuples {
    ($(($($member:ident $index:tt),+))*) => {$(
        impl<$($member: Init),+> Init for ($($member,)+) {
            fn init(self, context: &mut Context) -> Self {
                ($(self.$index.init(context),)+)
            }
        }
    )*};
}
tuples! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

impl<T: Init> Init for Option<T> {
    fn init(self, context: &mut Context) -> Self {
        Some(self?.init(context))
    }
}

impl<T: Init> Init for Vec<T> {
    fn init(self, context: &mut Context) -> Self {
        // A closure would report this line instead of the caller's.
        let mut members = Self::with_capacity(self.len());
        for member in self {
            members.push(member.init(context));
        }
        members
    }
}

impl<T: Init, const N: usize> Init for [T; N] {
    fn init(self, context: &mut Context) -> Self {
        Vec::from(self).init(context).try_into().ok().expect("`init` keeps a list's length")
    }
}

impl<T: Init, const N: usize> Init for StaticallyIndexedArray<T, N> {
    fn init(self, context: &mut Context) -> Self {
        Self::new(self.data.init(context))
    }
}

/// A list that exists only while tracing. Unlike a `Vec`, every clone of it is the same list.
#[derive(Clone, Debug)]
pub struct Sequence<T>(Rc<RefCell<Vec<T>>>);

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        Self(Rc::default())
    }
}

impl<T: Init + Clone> Sequence<T> {
    /// Appends `init` of `member`.
    #[track_caller]
    pub fn push(&self, context: &mut Context, member: T) {
        let member = member.init(context);
        self.0.borrow_mut().push(member);
    }

    /// The members so far. Those that are variables are the list's own, not copies.
    pub fn members(&self) -> Vec<T> {
        self.0.borrow().clone()
    }
}
