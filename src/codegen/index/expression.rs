//! C++ expressions with no more parentheses than a reader, or `-Wall`, wants.

use std::fmt;

/// A binary operator of C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    /// `*`, `/` or `%`.
    Product(&'static str),
    /// `+` or `-`.
    Sum(&'static str),
    /// A shift or a bitwise operator. Few remember how these bind, so both they and their
    /// operands are always bracketed.
    Bits(&'static str),
    /// A comparison.
    Comparison(&'static str),
    /// `&&` or `||`.
    Logic(&'static str),
}

/// The text of an expression, and its outermost operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Expression {
    text: String,
    outermost: Option<Operator>,
}

impl Expression {
    /// A name, literal, call, cast or subscript: anything that never needs parentheses.
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), outermost: None }
    }

    /// `left operator right`.
    pub fn binary(left: &Self, operator: Operator, right: &Self) -> Self {
        use Operator::*;
        let (Product(symbol) | Sum(symbol) | Bits(symbol) | Comparison(symbol) | Logic(symbol)) =
            operator;
        let operand = |operand: &Self, is_left: bool| {
            let is_bare = match (operand.outermost, operator) {
                (None, _) => true,
                (Some(Product(_)), Product(_)) | (Some(Sum(_)), Sum(_)) => is_left,
                (Some(Product(_) | Sum(_)), Sum(_) | Comparison(_)) => true,
                (Some(Comparison(_)), Logic(_)) => true,
                (Some(inner @ Logic(_)), Logic(_)) => inner == operator,
                _ => false,
            };
            if is_bare { operand.text.clone() } else { format!("({operand})") }
        };
        let text = format!("{} {symbol} {}", operand(left, true), operand(right, false));
        Self { text, outermost: Some(operator) }
    }

    /// `static_cast<ty>(self)`.
    pub fn cast(&self, ty: impl fmt::Display) -> Self {
        Self::atom(format!("static_cast<{ty}>({self})"))
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
