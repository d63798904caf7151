//! The transforms, as a user writes them. Each maps upper indices `u` to lower indices `l`, and
//! `L` is the length of its lower dimension.

use core::fmt;

use super::list::{Extents, IndexList};
use crate::error::{Message, Piece};
use crate::layout::index::{AsExtent, each};
use crate::{error, extents};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    PassThrough,
    Pad,
    LeftPad,
    RightPad,
    Embed,
    Merge,
    Unmerge,
    Freeze,
    Insert,
    Replicate,
    Slice,
    Offset,
    Vectorize,
    Modulo,
    Xor,
    XorWithModulo,
}

/// One transform of a stage, made by [`pad`], [`merge`] and the other functions of this module
/// and wired by [`on`](Self::on). Its rules are checked when it is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Transform {
    pub(super) kind: Kind,
    name: &'static str,
    pub(super) numbers: Extents,
    /// Only an embed has these.
    pub(super) coefficients: Extents,
    pub(super) lower: IndexList,
    pub(super) upper: IndexList,
}

impl Transform {
    const fn new(kind: Kind, name: &'static str, numbers: Extents) -> Self {
        let none = IndexList::zeros(0);
        Self { kind, name, numbers, coefficients: Extents::EMPTY, lower: none, upper: none }
    }

    /// Wires it: its `k`-th lower index is dimension `lower[k]` of what is transformed, and its
    /// `k`-th upper index is dimension `upper[k]` of the result.
    pub const fn on(self, lower: &[usize], upper: &[usize]) -> Self {
        Self {
            lower: IndexList::of_dimensions(lower),
            upper: IndexList::of_dimensions(upper),
            ..self
        }
    }
}

macro_rules! of_numbers {
    ($($(#[$docs:meta])* $kind:ident: $name:ident($($number:ident),+);)*) => {$(
        $(#[$docs])*
        pub const fn $name($($number: impl AsExtent),+) -> Transform {
            Transform::new(Kind::$kind, stringify!($name), Extents::of(&extents![$($number),+]))
        }
    )*};
}

of_numbers! {
    /// `l = u`. Needs `length = L`.
    PassThrough: pass_through(length);
    /// `l = u - before`, which is padding outside `0..length`. Needs `length = L`.
    ///
    /// An [`embed`] in the very next stage may reach past both ends; that is padding too.
    Pad: pad(length, before, after);
    /// `l = u - before`, which is padding below 0. Needs `length = L`.
    LeftPad: left_pad(length, before);
    /// `l = u`, which is padding from `length` on. Needs `length = L`.
    RightPad: right_pad(length, after);
    /// `l = index`, with no upper dimension. Needs `0 <= index < L`.
    Freeze: freeze(index);
    /// A new dimension that has no effect on the offset, with no lower dimension.
    Insert: insert(length);
    /// `l = u + begin`, for `end - begin` indices. Needs `0 <= begin < end <= length = L`.
    Slice: slice(length, begin, end);
    /// `l = u + by`, for `length` indices. Needs `by >= 0` and `length + by <= L`.
    Offset: offset(length, by);
    /// `l = width * u`, for `length` indices. Needs `width * length <= L`.
    Vectorize: vectorize(width, length);
    /// `l = u % modulus`, for `length` indices. Needs `1 <= modulus <= L`.
    Modulo: modulo(modulus, length);
    /// `l = (u0, u1 ^ u0)`. Needs the real lengths, and that `u1 ^ u0` stays below `columns`.
    Xor: xor(rows, columns);
    /// `l = (u0, u1 ^ (u0 % columns))`, with the rules of [`xor`].
    XorWithModulo: xor_with_modulo(rows, columns);
}

macro_rules! of_lengths {
    ($($(#[$docs:meta])* $kind:ident: $name:ident;)*) => {$(
        $(#[$docs])*
        pub const fn $name(lengths: &[impl AsExtent]) -> Transform {
            Transform::new(Kind::$kind, stringify!($name), Extents::of(lengths))
        }
    )*};
}

of_lengths! {
    /// Several dimensions as one: `l` is the digits of `u`, last fastest. Needs the real lengths.
    Merge: merge;
    /// One dimension as several: `u` is the digits of `l`, last fastest. Their product is `L`.
    Unmerge: unmerge;
    /// New dimensions that have no effect on the offset, with no lower dimension.
    Replicate: replicate;
}

/// `l = Σ u[i] * coefficients[i]`, with any signs. Needs `0 <= l < L` for every `u`, unless the
/// stage just below made the lower dimension with [`pad`].
pub const fn embed(lengths: &[impl AsExtent], coefficients: &[impl AsExtent]) -> Transform {
    let lengths = Transform::new(Kind::Embed, "embed", Extents::of(lengths));
    Transform { coefficients: Extents::of(coefficients), ..lengths }
}

impl Piece<'_, Transform> {
    pub const fn write(self, message: &mut Message) {
        let Transform { kind, name, numbers, coefficients, lower, upper } = self.0;
        message.push_str(name);
        message.push_str("(");
        if let Kind::Embed = kind {
            Piece(&error!(Invalid, numbers.values(), ",", coefficients.values())).write(message);
        } else {
            each!(for i in 0..numbers.values().len() {
                message.push_str(if i == 0 { "" } else { "," });
                Piece(&numbers.values()[i]).write(message);
            });
        }
        Piece(&error!(Invalid, ")", lower.as_slice(), "->", upper.as_slice())).write(message);
    }
}

/// As `tilewright eval` reads it: `pad(5,1,1)[0]->[0]`.
impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(error!(Invalid, *self).message())
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
