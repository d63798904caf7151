//! A fill's kernel serves all formats of one size, and branches once on the format: most of a small
//! kernel's compile time is the compiler's own start.

use crate::element::ScalarKind;
use crate::trace::{Context, Untyped, Value};

/// The format that a branch computes in, and the type that the buffer was traced with.
#[derive(Clone, Copy)]
pub struct Element {
    pub kind: ScalarKind,
    stored: ScalarKind,
}

impl Element {
    /// The format whose branch fills elements of `kind`. Integers wrap alike whatever their sign,
    /// so only a fill that `saturates` tells them apart.
    pub fn format(kind: ScalarKind, saturates: bool) -> ScalarKind {
        if saturates || kind.is_float() { kind } else { formats(kind)[0] }
    }

    /// Records `body` for each [`format`](Self::format) of `stored`'s size.
    pub fn branch(
        cx: &mut Context,
        format: Value<u32>,
        stored: ScalarKind,
        saturates: bool,
        body: &dyn Fn(&mut Context, Self),
    ) {
        let kinds = formats(stored).iter().filter(|&&kind| Self::format(kind, saturates) == kind);
        choose(cx, format, &Vec::from_iter(kinds.copied()), &|cx, kind| {
            body(cx, Self { kind, stored })
        });
    }

    /// For a fill that computes nothing.
    pub fn plain(stored: ScalarKind) -> Self {
        Self { kind: stored, stored }
    }

    pub fn with_bits(self, bits: Value<u64>) -> Value<Untyped> {
        bits.cast_to(formats(self.kind)[0]).reinterpret_as(self.kind)
    }

    /// The elements that lie in these words, as the buffer's type.
    pub fn unpacked(self, words: &[Value<Untyped>]) -> Vec<Value<Untyped>> {
        let (bits, unsigned) = (8 * self.kind.bytes(), formats(self.kind)[0]);
        let lanes = |&word: &Value<Untyped>| (0..32).step_by(bits).map(move |shift| word >> shift);
        let lanes = words.iter().flat_map(lanes);
        lanes.map(|lane| lane.cast_to(unsigned).reinterpret_as(self.stored)).collect()
    }

    /// The values in this format, as the buffer's type.
    pub fn stored(self, values: &[Value<Untyped>]) -> Vec<Value<Untyped>> {
        values.iter().map(|value| value.cast_to(self.kind).reinterpret_as(self.stored)).collect()
    }
}

/// Nested, not in sequence: after a branch in which threads part, the compiler stops using the
/// registers that a warp shares.
fn choose(
    cx: &mut Context,
    format: Value<u32>,
    kinds: &[ScalarKind],
    body: &dyn Fn(&mut Context, ScalarKind),
) {
    match *kinds {
        [] => {}
        [only] => body(cx, only),
        [first, ..] => cx
            .when(format.eq(first as u32), |cx| body(cx, first))
            .otherwise(|cx| choose(cx, format, &kinds[1..], body)),
    }
}

/// The formats as large as `kind`, the unsigned integer first.
fn formats(kind: ScalarKind) -> &'static [ScalarKind] {
    use ScalarKind::*;
    match kind.bytes() {
        1 => &[U8, I8, F8E4M3, F8E5M2],
        2 => &[U16, I16, F16, Bf16],
        4 => &[U32, I32, F32],
        _ => &[U64, I64, F64],
    }
}
