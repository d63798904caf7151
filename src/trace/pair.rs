//! Two narrow floats in one `u32`, the first in the low bits. The hardware computes on both at once,
//! but the compiler pairs scalar operations only by luck, and never those on 8-bit floats.

use super::Value;
use super::arithmetic::{Number, apply};
use super::program::{Op, Type};
use super::recorder::record;
use super::spelling::type_name;
use crate::element::ScalarKind;

/// An operation on pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pair {
    /// Of two pairs of this 16-bit format.
    Add(ScalarKind),
    /// Likewise.
    Mul(ScalarKind),
    /// Rounds two `f32` to this format. One of 8 bits is then widened to `f16`.
    Join(ScalarKind),
    /// Rounds a pair of `f16` to this 8-bit format, and widens it again.
    Round(ScalarKind),
    /// Rounds two pairs of `f16` to the four elements of this 8-bit format.
    Pack(ScalarKind),
}

impl Pair {
    /// Records it. Nothing checks the format or the number of operands.
    #[track_caller]
    pub fn of<T>(self, operands: &[Value<T>]) -> Value<u32> {
        Value::new(record(|recorder| {
            let inputs = operands.iter().map(|operand| recorder.scalar(operand.handle));
            let inputs = inputs.collect::<Result<_, _>>()?;
            let pair = recorder.compute(Op::Pair(self), inputs, Type::U32);
            Ok(recorder.value(vec![pair]))
        }))
    }

    pub(super) fn format(self) -> Type {
        use Pair::*;
        let (Add(kind) | Mul(kind) | Join(kind) | Round(kind) | Pack(kind)) = self;
        Type::Scalar(kind)
    }

    pub(super) fn evaluate(self, a: u64, b: u64) -> u64 {
        let format = self.format();
        let held = if format.size() == 1 { Type::Scalar(ScalarKind::F16) } else { format };
        let cast = |bits, from, to| Number::decode(from, bits).encode(to);
        let round = |bits, from| cast(cast(bits, from, format), format, held);
        let halves = [a & 0xFFFF, a >> 16, b & 0xFFFF, b >> 16];
        let both = |op| [0, 1].map(|k| apply(op, held, held, [halves[k], halves[k + 2], 0]));
        let [low, high] = match self {
            Self::Add(_) => both(Op::Add),
            Self::Mul(_) => both(Op::Mul),
            Self::Join(_) => [a, b].map(|bits| round(bits, Type::F32)),
            Self::Round(_) => [0, 1].map(|k| round(halves[k], held)),
            Self::Pack(_) => {
                let bytes = halves.map(|bits| cast(bits, held, format) as u8);
                return u32::from_le_bytes(bytes).into();
            }
        };
        low | high << 16
    }

    /// The function of `<tilewright/trace.cuh>`.
    pub(super) fn cuda(self) -> String {
        let name = match self {
            Self::Add(_) => "add",
            Self::Mul(_) => "mul",
            Self::Join(_) => "join",
            Self::Round(_) => "round",
            Self::Pack(_) => "pack",
        };
        format!("op::Pair<{}>::{name}", type_name(self.format()))
    }
}
