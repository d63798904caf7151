//! Where an access goes: an index, or a coordinate of a layout or descriptor.

use std::ops::Add;

use super::program::{Action, Indexing, Role, Type};
use super::recorder::{Handle, record};
use super::{Extents, Untyped, Value};
use crate::element::ScalarKind;
use crate::ensure;
use crate::error::Error;
use crate::layout::descriptor::Descriptor;
use crate::layout::index::{Program, Width};
use crate::layout::{Layout, StaticLayout, SwizzledLayout};

/// An offset in elements, and whether to access it at all. Where not, as in a descriptor's padding,
/// a load gives zero and a store does nothing.
///
/// Adding an index to it is done in 64 bits.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// A `u32` or a `u64`.
    pub(super) offset: Value<Untyped>,
    pub(super) is_wanted: Value<bool>,
}

/// A [`Position`], a traced `u32` or `u64`, or a plain `u32`.
pub trait IntoPosition: Sized {
    /// The position.
    #[track_caller]
    fn into_position(self) -> Position;

    /// The position, to be accessed only if `condition` holds. This is how a tile hangs over an edge.
    #[track_caller]
    fn only_if(self, condition: Value<bool>) -> Position {
        let Position { offset, is_wanted } = self.into_position();
        Position { offset, is_wanted: is_wanted & condition }
    }
}

impl IntoPosition for Position {
    fn into_position(self) -> Self {
        self
    }
}

impl IntoPosition for Value<u32> {
    fn into_position(self) -> Position {
        Position { offset: self.cast_to(ScalarKind::U32), is_wanted: Value::constant(true) }
    }
}

impl IntoPosition for Value<u64> {
    fn into_position(self) -> Position {
        Position { offset: self.cast_to(ScalarKind::U64), is_wanted: Value::constant(true) }
    }
}

impl IntoPosition for u32 {
    fn into_position(self) -> Position {
        Value::constant(self).into_position()
    }
}

impl<P: IntoPosition> Add<P> for Position {
    type Output = Self;

    #[track_caller]
    fn add(self, other: P) -> Self {
        let other = other.into_position();
        (self.offset() + other.offset()).only_if(self.is_wanted & other.is_wanted)
    }
}

impl Position {
    /// The offset. A negative one is its two's complement.
    #[track_caller]
    pub fn offset(self) -> Value<u64> {
        self.offset.cast::<u64>().typed()
    }

    /// Whether it is accessed.
    pub fn is_wanted(self) -> Value<bool> {
        self.is_wanted
    }
}

/// A layout or a descriptor, as traced code uses it. Its index program does the arithmetic.
pub trait Locate {
    /// Its program and lengths, for coordinates of this rank.
    #[doc(hidden)]
    fn indexing(&self, rank: usize) -> Result<Indexing, Error>;

    /// Where a coordinate lies, which must be within the lengths. A layout takes one index for each
    /// mode, or one flat index, first mode fastest.
    #[track_caller]
    fn locate<const N: usize>(&self, coordinate: [Value<u32>; N]) -> Position {
        locate(self.indexing(N), None, &coordinate)
    }

    /// [`locate`](Self::locate), with the launch-time extents of the descriptor that is passed for
    /// `extents`, in place of this one's.
    #[track_caller]
    fn locate_in<const N: usize>(&self, extents: Extents, coordinate: [Value<u32>; N]) -> Position {
        locate(self.indexing(N), Some(extents.handle), &coordinate)
    }
}

impl Locate for SwizzledLayout {
    fn indexing(&self, rank: usize) -> Result<Indexing, Error> {
        if rank == 1 {
            return Ok(Indexing { program: Program::by_index(self)?, lengths: vec![self.size()] });
        }
        let lengths = (0..self.layout().rank()).map(|mode| Ok(self.layout().mode(mode)?.size()));
        Ok(Indexing {
            program: Program::by_mode(self)?,
            lengths: lengths.collect::<Result<_, _>>()?,
        })
    }
}

impl Locate for Layout {
    fn indexing(&self, rank: usize) -> Result<Indexing, Error> {
        self.unswizzled().indexing(rank)
    }
}

impl<const N: usize> Locate for Descriptor<N> {
    fn indexing(&self, _: usize) -> Result<Indexing, Error> {
        Ok(Indexing { program: *self.program(), lengths: self.shape().to_vec() })
    }
}

impl<L: StaticLayout> Locate for L {
    fn indexing(&self, rank: usize) -> Result<Indexing, Error> {
        L::SWIZZLED.indexing(rank)
    }
}

#[track_caller]
fn locate(
    indexing: Result<Indexing, Error>,
    extents: Option<Handle>,
    coordinate: &[Value<u32>],
) -> Position {
    let (offset, is_wanted) = record(|recorder| {
        let indexing = Box::new(indexing?);
        let Indexing { program, lengths } = &*indexing;
        ensure!(
            lengths.len() == coordinate.len(),
            Incompatible,
            "a coordinate of rank ",
            coordinate.len(),
            " does not fit the lengths ",
            lengths.as_slice()
        );
        let (word, signed) = match program.width() {
            Width::Narrow => (Type::U32, ScalarKind::I32),
            Width::Wide => (Type::U64, ScalarKind::I64),
        };
        extents.map_or(Ok(()), |_| Extents::check_room(program))?;
        let first_word = extents.map(|extents| recorder.index(extents)).transpose()?;
        let mut inputs = Vec::new();
        for index in coordinate {
            let index = recorder.scalar(index.handle)?;
            inputs.push(recorder.cast(index, word));
        }
        let ty = if program.is_signed() { Type::Scalar(signed) } else { word };
        let mut outputs = vec![recorder.node(ty, Role::Temporary)];
        let is_wanted = if program.has_guards() { Role::Temporary } else { Role::Constant(1) };
        let is_wanted = recorder.node(Type::Bool, is_wanted);
        outputs.extend(program.has_guards().then_some(is_wanted));
        recorder.push(Action::Locate(indexing, first_word), inputs, outputs.clone());
        let offset = if ty == word { outputs[0] } else { recorder.cast(outputs[0], Type::U64) };
        Ok((recorder.value(vec![offset]), recorder.value(vec![is_wanted])))
    });
    Position { offset: Value::new(offset), is_wanted: Value::new(is_wanted) }
}
