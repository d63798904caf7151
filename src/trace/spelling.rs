//! How constants and operations are written in CUDA. Where an operator of C++ does not mean what
//! Rust's does, a function of `<tilewright/trace.cuh>` stands in.

use std::fmt::Display;

use super::arithmetic::Number;
use super::program::{Op, Type};
use crate::codegen::index::{Expression, Operator};
use crate::element::ScalarKind;

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn type_name(ty: Type) -> String {
    match ty {
        Type::Scalar(kind) if ty.is_narrow_float() => format!("op::{kind:?}"),
        _ => ty.cuda().to_string(),
    }
}

pub fn literal(ty: Type, bits: u64) -> String {
    let name = type_name(ty);
    let Type::Scalar(kind) = ty else { return (bits != 0).to_string() };
    match (kind, Number::decode(ty, bits)) {
        (ScalarKind::U32, _) => format!("{bits}u"),
        (ScalarKind::U64, _) => format!("{bits}ull"),
        (ScalarKind::I32, Number::Integer(value @ -0x7FFF_FFFF..)) => value.to_string(),
        (_, Number::Integer(value)) if value != i64::MIN.into() => {
            format!("static_cast<{name}>({value}ll)")
        }
        (ScalarKind::F64, Number::Float(value)) if value.is_finite() => format!("{value:?}"),
        (_, Number::Float(value)) if value.is_finite() && ty.size() == 4 => {
            format!("{:?}f", value as f32)
        }
        _ => format!("op::from_bits<{name}>({bits:#x})"),
    }
}

/// `op` from `ty`, the type of the first operand, to `result`. `right` is the second operand's
/// value, if that is a constant.
pub fn operation(
    op: Op,
    (ty, result): (Type, Type),
    operands: &[Expression],
    right: Option<i128>,
    may_fuse: bool,
) -> Expression {
    let infix = |operator| Expression::binary(&operands[0], operator, &operands[1]);
    let call = |function: &str| Expression::atom(format!("{function}({})", list(operands)));
    // C++ widens small integers to `int`.
    let narrowed = |value: Expression| if ty.size() < 4 { value.cast(ty.cuda()) } else { value };
    let wraps = ty == Type::U32 || ty == Type::U64;
    let is_wide_float = ty.is_float() && !ty.is_narrow_float();
    let is_bool = ty == Type::Bool;
    let is_safe_divisor = wraps && right.is_some_and(|divisor| divisor != 0);
    let is_safe_shift = wraps && right.is_some_and(|count| count < 8 * ty.size() as i128);
    match op {
        Op::Copy => operands[0].clone(),
        // Converting the flag is shorter, but ptxas 13.0 can drop that conversion.
        Op::Cast if is_bool && result.is_float() => {
            let [one, zero] = [1, 0].map(|n| literal(result, Number::Integer(n).encode(result)));
            Expression::atom(format!("({} ? {one} : {zero})", operands[0]))
        }
        Op::Cast if !ty.is_float() && !result.is_narrow_float() => operands[0].cast(result.cuda()),
        Op::Cast => call(&format!("op::cast<{}>", type_name(result))),
        Op::Reinterpret => {
            Expression::atom(format!("op::from_bits<{}>({})", type_name(result), call("op::bits")))
        }
        Op::Select => {
            Expression::atom(format!("({} ? {} : {})", operands[0], operands[1], operands[2]))
        }
        Op::Add if wraps || is_wide_float => infix(Operator::Sum("+")),
        Op::Sub if wraps || is_wide_float => infix(Operator::Sum("-")),
        Op::Mul if wraps || (is_wide_float && may_fuse) => infix(Operator::Product("*")),
        Op::Div if is_safe_divisor || is_wide_float => infix(Operator::Product("/")),
        Op::Rem if is_safe_divisor => infix(Operator::Product("%")),
        Op::Rem if is_wide_float => call("fmod"),
        Op::Shl if is_safe_shift => infix(Operator::Bits("<<")),
        Op::Shr if is_safe_shift => infix(Operator::Bits(">>")),
        Op::And if is_bool => infix(Operator::Logic("&&")),
        Op::Or if is_bool => infix(Operator::Logic("||")),
        Op::Xor if is_bool => infix(Operator::Comparison("!=")),
        Op::Not if is_bool => call("!"),
        Op::And => narrowed(infix(Operator::Bits("&"))),
        Op::Or => narrowed(infix(Operator::Bits("|"))),
        Op::Xor => narrowed(infix(Operator::Bits("^"))),
        Op::Not => narrowed(call("~")),
        Op::Min => narrowed(call("min")),
        Op::Max => narrowed(call("max")),
        Op::Lt => infix(Operator::Comparison("<")),
        Op::Le => infix(Operator::Comparison("<=")),
        Op::Eq => infix(Operator::Comparison("==")),
        Op::Ne => infix(Operator::Comparison("!=")),
        Op::Quotient => Expression::atom(format!(
            "tw::Divisor{{{}}}.quotient({})",
            list(&operands[1..]),
            operands[0]
        )),
        Op::MulAdd => call("fma"),
        Op::Pow => call("pow"),
        Op::MulHigh => call("op::mul_high"),
        Op::Function(function) => call(function.cuda()),
        Op::Pair(pair) => call(&pair.cuda()),
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem | Op::Shl | Op::Shr | Op::Neg | Op::Abs => {
            call(&format!("op::{op:?}").to_lowercase())
        }
    }
}
