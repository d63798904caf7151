//! What each operation computes on the host. A lane is its bits, extended with zeros to a `u64`.

use super::program::{Id, Op, Type, with_scalar};
use crate::element::Scalar;

#[inline]
pub fn to_bits<T: Scalar>(value: T) -> u64 {
    read_bits(value.as_bytes())
}

/// The bits of the scalar that fills `bytes`.
#[inline]
pub fn read_bits(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

#[inline]
pub fn from_bits<T: Scalar>(bits: u64) -> T {
    let bytes = bits.to_le_bytes();
    // SAFETY: a scalar has at most 8 bytes, and every pattern of them is valid.
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

/// A lane's value. Either form holds every value of its types exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn decode(ty: Type, bits: u64) -> Self {
        match ty {
            Type::Bool | Type::U32 | Type::U64 => Self::Integer(bits.into()),
            Type::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Type::Scalar(kind) => with_scalar!(kind, T => match kind.is_float() {
                true => Self::Float(from_bits::<T>(bits).cast()),
                false => Self::Integer(from_bits::<T>(bits).cast::<i64>().into()),
            }),
        }
    }

    /// Converts as [`Scalar::cast`] does.
    #[inline]
    pub fn encode(self, ty: Type) -> u64 {
        match (ty, self) {
            (Type::Bool, _) => self.integer() as u64 & 1,
            // The commonest three, which would otherwise be slow in a test's lightly optimised build.
            (Type::U32, Self::Integer(value)) => (value as u32).into(),
            (Type::U64, Self::Integer(value)) => value as u64,
            (Type::F32, Self::Float(value)) => (value as f32).to_bits().into(),
            (Type::Scalar(kind), _) => with_scalar!(kind, T => to_bits::<T>(match self {
                Self::Float(value) => value.cast(),
                Self::Integer(value @ ..0) => (value as i64).cast(),
                Self::Integer(value) => (value as u64).cast(),
            })),
        }
    }

    pub fn integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// The three nodes whose values go to [`apply`]. Where there are fewer, the last is repeated.
pub fn operands(inputs: &[Id]) -> [Id; 3] {
    [0, 1, 2].map(|k| inputs[k.min(inputs.len() - 1)])
}

/// `op` on up to three operands, the first of type `ty`, as a `result`.
#[inline]
pub fn apply(op: Op, ty: Type, result: Type, [a, b, c]: [u64; 3]) -> u64 {
    let number = |bits| Number::decode(ty, bits);
    match op {
        Op::Copy | Op::Reinterpret => a,
        Op::Select if a != 0 => b,
        Op::Select => c,
        Op::Cast => number(a).encode(result),
        Op::Pair(pair) => pair.evaluate(a, b),
        Op::Lt => (number(a) < number(b)).into(),
        Op::Le => (number(a) <= number(b)).into(),
        Op::Eq => (number(a) == number(b)).into(),
        Op::Ne => (number(a) != number(b)).into(),
        // The one operation for which rounding to `f64` first could change an `f32`.
        Op::MulAdd if ty == Type::F32 => {
            let narrow = |bits| f32::from_bits(bits as u32);
            narrow(a).mul_add(narrow(b), narrow(c)).to_bits().into()
        }
        _ if ty.is_float() => {
            let operands = [number(a).float(), number(b).float(), number(c).float()];
            Number::Float(float(op, operands)).encode(ty)
        }
        _ => {
            let bits = 8 * ty.size() as u32;
            Number::Integer(integer(op, bits, number(a).integer(), number(b).integer())).encode(ty)
        }
    }
}

#[inline]
fn float(op: Op, [a, b, c]: [f64; 3]) -> f64 {
    match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::MulAdd => a.mul_add(b, c),
        Op::Pow => a.powf(b),
        Op::Neg => -a,
        Op::Abs => a.abs(),
        // Rust leaves the order of the two zeros open. On the device -0 is the lesser.
        Op::Min if a == b => f64::from_bits(a.to_bits() | b.to_bits()),
        Op::Max if a == b => f64::from_bits(a.to_bits() & b.to_bits()),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Function(function) => function.evaluate(a),
        _ => unreachable!("the recorder refuses {op:?} on floats"),
    }
}

#[inline]
fn integer(op: Op, bits: u32, a: i128, b: i128) -> i128 {
    let shift = b as u32 & (bits - 1);
    match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Div | Op::Quotient => a.checked_div(b).unwrap_or(0),
        Op::Rem => a.checked_rem(b).unwrap_or(0),
        Op::MulHigh => a.wrapping_mul(b) >> bits,
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => a << shift,
        Op::Shr => a >> shift,
        _ => unreachable!("the recorder refuses {op:?} on integers"),
    }
}
