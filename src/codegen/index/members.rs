//! The text of a generated struct, member by member.

use std::fmt::{Display, Write};

use super::expression::Expression;
use super::printer::Printer;
use crate::codegen::declaration::joined;
use crate::layout::index::{Program, Width};

/// The member of a launch-time descriptor that holds its parameters.
pub(super) const WORDS: &str = "bound.words";

pub(super) struct Members {
    text: String,
    pub width: Width,
    /// Whether the functions read [`WORDS`], and so are neither static nor `constexpr`.
    at_launch: bool,
}

/// The narrower C++ type that holds a count. It is signed, as loop counters are.
pub(super) fn count_type(count: i64) -> &'static str {
    if i32::try_from(count).is_ok() { "int" } else { "long long" }
}

/// `c0`, `c1` and so on.
pub(super) fn names(prefix: &str, count: usize) -> Vec<Expression> {
    (0..count).map(|k| Expression::atom(format!("{prefix}{k}"))).collect()
}

/// The entry of `choices` that the variable `index` selects. Unlike an array, it needs no memory.
pub(super) fn select<T: Display>(index: &str, choices: &[T]) -> String {
    let choice = |(k, choice)| match k + 1 == choices.len() {
        true => format!("{choice}"),
        false => format!("{index} == {k} ? {choice} : "),
    };
    choices.iter().enumerate().map(choice).collect()
}

impl Members {
    pub fn new(width: Width, at_launch: bool) -> Self {
        let mut members = Self { text: String::new(), width, at_launch };
        members.line(format_args!("using Index = {};", width.unsigned()));
        members
    }

    pub fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "    {line}");
    }

    pub fn constant(&mut self, name: &str, count: i64) {
        self.line(format_args!("static constexpr {} {name} = {count};", count_type(count)));
    }

    /// A function that takes `arguments` of type `ty`, runs `statements` and returns `result`.
    pub fn function(
        &mut self,
        (returns, name): (&str, &str),
        (ty, arguments): (&str, &[Expression]),
        statements: &[String],
        result: impl Display,
    ) {
        let mut body: String = statements.iter().map(|line| format!("        {line}\n")).collect();
        _ = writeln!(body, "        return {result};");
        // An argument that is not read has no name, so that no compiler warns of it.
        let is_read =
            |name: &str| body.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
        let arguments = arguments.iter().map(|name| match is_read(&name.to_string()) {
            true => format!("{ty} {name}"),
            false => ty.to_owned(),
        });
        let arguments = joined(arguments, ", ");
        let (before, after) =
            if self.at_launch { ("", " const") } else { ("static constexpr ", "") };
        let head = format!("{before}__host__ __device__ {returns} {name}({arguments}){after}");
        self.line(format_args!("{head} {{\n{body}    }}"));
    }

    pub fn printer<'a>(&self, program: &'a Program, inputs: &'a [Expression]) -> Printer<'a> {
        let words = self.at_launch.then_some(WORDS);
        Printer { program, width: self.width, inputs, prefix: "t", words }
    }

    /// A function that returns output `k` of a program.
    pub fn output(&mut self, name: &str, program: &Program, inputs: &[Expression], k: usize) {
        let code = self.printer(program, inputs).print(&program.outputs()[k..=k], false);
        let returns = if program.is_signed() { self.width.signed() } else { "Index" };
        self.function((returns, name), ("Index", inputs), &code.statements, &code.outputs[0]);
    }

    /// The whole struct. The comment is one line.
    pub fn finish(self, comment: impl Display, name: &str) -> String {
        format!("// {comment}\nstruct {name} {{\n{}}};\n", self.text)
    }
}
