//! Prints an index program as C++ statements and expressions.

use super::expression::{Expression, Operator};
use crate::layout::index::{Op, Program, Step, Value, Width};

/// Prints one use of a program.
pub(crate) struct Printer<'a> {
    /// What is printed.
    pub program: &'a Program,
    /// The words to compute in: the program's own, or wider.
    pub width: Width,
    /// An expression for each input, of type [`Width::unsigned`]. It may be printed many times.
    pub inputs: &'a [Expression],
    /// The start of the name of each local variable.
    pub prefix: &'a str,
    /// The array that holds [`Program::launch_words`], or `None` to print the parameters' present
    /// values as literals.
    pub words: Option<&'a str>,
}

/// Printed index code.
pub(crate) struct Code {
    /// Declarations of the values that are used more than once, without indent or line end.
    pub statements: Vec<String>,
    /// The outputs, each of type [`Width::unsigned`], or [`Width::signed`] if the program is.
    pub outputs: Vec<Expression>,
    /// True unless the position is padding. `None` if it never is, or if it was not asked for.
    pub valid: Option<Expression>,
}

impl Width {
    /// The C++ type that the words have.
    pub(crate) fn unsigned(self) -> &'static str {
        match self {
            Self::Narrow => "unsigned",
            Self::Wide => "unsigned long long",
        }
    }

    /// The C++ type that a word is read as if it can be negative.
    pub(crate) fn signed(self) -> &'static str {
        match self {
            Self::Narrow => "int",
            Self::Wide => "long long",
        }
    }

    /// `number`, wrapped to a word.
    pub(crate) fn literal(self, number: i64) -> Expression {
        let sign = if number < 0 { "0 - " } else { "" };
        let text = match self {
            Self::Narrow => format!("{sign}{}u", number.unsigned_abs() as u32),
            Self::Wide => format!("{sign}{}ull", number.unsigned_abs()),
        };
        Expression::atom(if number < 0 { format!("({text})") } else { text })
    }
}

impl Printer<'_> {
    /// The code for `outputs`, which are among the program's, and for its guards if asked.
    pub fn print(&self, outputs: &[Value], with_guards: bool) -> Code {
        let steps = self.program.steps();
        let uses = self.uses(outputs, with_guards);
        let mut code = Code { statements: Vec::new(), outputs: Vec::new(), valid: None };
        let mut values: Vec<Expression> = Vec::with_capacity(steps.len());
        for (i, &step) in steps.iter().enumerate() {
            let mut value = self.expression(i, &values);
            if let Step::Apply { op: Op::Guard, left, right, .. } = step {
                let (left, right) = (&values[left.index()], &values[right.index()]);
                let holds = Expression::binary(left, Operator::Comparison("<"), right);
                code.valid = with_guards.then(|| match &code.valid {
                    // Unlike `&&`, this never becomes a branch.
                    Some(earlier) => Expression::binary(earlier, Operator::Bits("&"), &holds),
                    None => holds,
                });
            } else if matches!(step, Step::Apply { .. }) && uses[i] > 1 {
                let name = format!("{}{}", self.prefix, code.statements.len());
                code.statements.push(format!("const {} {name} = {value};", self.width.unsigned()));
                value = Expression::atom(name);
            }
            values.push(value);
        }
        for output in outputs {
            let value = &values[output.index()];
            let signed = self.program.is_signed().then(|| value.cast(self.width.signed()));
            code.outputs.push(signed.unwrap_or_else(|| value.clone()));
        }
        code
    }

    /// How often each step's expression is needed. A guard passes its uses on to its operand.
    fn uses(&self, outputs: &[Value], with_guards: bool) -> Vec<usize> {
        let steps = self.program.steps();
        let mut uses = vec![0; steps.len()];
        outputs.iter().for_each(|output| uses[output.index()] += 1);
        for (i, step) in steps.iter().enumerate().rev() {
            if let Step::Apply { op, left, right, .. } = *step {
                let times = match op {
                    Op::Guard => uses[i] + usize::from(with_guards),
                    _ => uses[i].min(1),
                };
                uses[left.index()] += times;
                uses[right.index()] += times;
            }
        }
        uses
    }

    fn expression(&self, i: usize, values: &[Expression]) -> Expression {
        let (op, left, right) = match (self.program.steps()[i], self.words) {
            (Step::Input(k), _) => return self.inputs[usize::from(k)].clone(),
            (Step::Parameter(_), Some(words)) => {
                return Expression::atom(format!("{words}[{}]", self.program.first_word(i)));
            }
            (Step::Constant(number) | Step::Parameter(number), _) => {
                return self.width.literal(number);
            }
            (Step::Apply { op, left, right, .. }, _) => (op, left.index(), right.index()),
        };
        let operator = match op {
            Op::Add => Operator::Sum("+"),
            Op::Sub => Operator::Sum("-"),
            Op::Mul => Operator::Product("*"),
            Op::Div => Operator::Product("/"),
            Op::Rem => Operator::Product("%"),
            Op::Xor => Operator::Bits("^"),
            Op::Guard => return values[left].clone(),
        };
        if let Some(words) = self.words
            && matches!(op, Op::Div | Op::Rem)
            && matches!(self.program.steps()[right], Step::Parameter(_))
        {
            let function = if op == Op::Div { "quotient" } else { "remainder" };
            let (first, dividend) = (self.program.first_word(right), &values[left]);
            return Expression::atom(format!(
                "tw::divisor_at({words}, {first}).{function}({dividend})"
            ));
        }
        Expression::binary(&values[left], operator, &values[right])
    }
}
