//! One piece of a copy, as the planner is given it.

use super::params::Cast;
use crate::element::Scalar;
use crate::layout::{Strided, Swizzle};

/// What happens to each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// This many bytes are copied.
    Bytes(usize),
    /// One scalar is converted to another.
    Cast(Cast),
}

impl Element {
    /// The conversion of `S` to `D`, which is a plain copy where it keeps every bit.
    pub fn cast<S: Scalar, D: Scalar>() -> Self {
        let (from_bytes, to_bytes) = (size_of::<S>() as u32, size_of::<D>() as u32);
        let integers = !S::KIND.is_float() && !D::KIND.is_float();
        if S::KIND == D::KIND || integers && from_bytes == to_bytes {
            return Self::Bytes(size_of::<S>());
        }
        Self::Cast(Cast { from: S::KIND as u32, to: D::KIND as u32, from_bytes, to_bytes })
    }

    /// The bytes of a source element and of a destination element.
    pub fn sizes(&self) -> (usize, usize) {
        match *self {
            Self::Bytes(bytes) => (bytes, bytes),
            Self::Cast(cast) => (cast.from_bytes as usize, cast.to_bytes as usize),
        }
    }
}

/// One side of a [`Job`].
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// The offsets before the swizzle.
    pub layout: &'a Strided,
    /// The swizzle of the offsets.
    pub swizzle: Swizzle,
    /// The address of the buffer.
    pub address: u64,
    /// How many elements the buffer is known to have.
    pub len: usize,
}

impl<'a> Operand<'a> {
    /// An operand without a swizzle, whose buffer may end where it does.
    pub fn plain(layout: &'a Strided, address: u64) -> Self {
        Self { layout, swizzle: Swizzle::NONE, address, len: layout.span().end }
    }
}

/// A copy between two layouts of the same lengths, which is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// What is read. Without it, the job writes padding.
    pub src: Option<Operand<'a>>,
    /// What is written.
    pub dst: Operand<'a>,
    /// What happens on the way.
    pub element: Element,
    /// How many elements of padding it also writes before and after each of the destination's rows.
    /// Only a tile can.
    pub border: (usize, usize),
}
