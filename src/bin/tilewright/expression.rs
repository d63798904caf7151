//! Reads an expression, and evaluates it on the way.

use tilewright::layout::__private::Reader;
use tilewright::layout::{IntTuple, Layout, Swizzle, SwizzledLayout};
use tilewright::{Error, ensure, error};

use crate::arguments::{Arguments, Function};
use crate::value::Value;
use crate::{analyses, descriptors, layouts};

/// In bytes.
pub const LONGEST_LINE: usize = 1 << 16;
const DEEPEST: usize = 64;
const MOST_CALLS: usize = 1024;

const TOPICS: [(&str, &[Function]); 3] = [
    ("Layouts", layouts::FUNCTIONS),
    ("Atoms and analyses", analyses::FUNCTIONS),
    ("Descriptors", descriptors::FUNCTIONS),
];

/// The line that `eval` prints.
pub fn answer(line: &str) -> Result<String, Error> {
    if line.len() <= LONGEST_LINE && Reader::new(line).rest().is_empty() {
        return Ok(String::new());
    }
    evaluate(line)?.into_answer()
}

pub fn evaluate(line: &str) -> Result<Value, Error> {
    ensure!(line.len() <= LONGEST_LINE, Limit, "a line can have at most ", LONGEST_LINE, " bytes");
    let has_lone_return = line.trim().split("\r\n").any(|part| part.contains('\r'));
    ensure!(!has_lone_return, Syntax, "a carriage return alone ends no line: use LF or CRLF");
    let mut parser = Parser { reader: Reader::new(line), depth: 0, calls: 0 };
    let start = parser.reader;
    let value = parser.value()?;
    parser.reader.end()?;
    // Otherwise a slip such as `4` for `4:1` would come back as its own answer.
    let is_literal = !start.rest().starts_with(char::is_alphabetic);
    if is_literal && matches!(value, Value::Integer(_) | Value::Tuple(_)) {
        return Err(parser.reader.expected("`:` and a stride"));
    }
    Ok(value)
}

/// For `--help`.
pub fn function_list() -> String {
    let topics = TOPICS.map(|(topic, functions)| {
        let signatures: Vec<_> = functions.iter().map(Function::signature).collect();
        let lines = signatures.chunks(3).map(|line| format!("\n  {}", line.join("  ")));
        format!("{topic}:{}", lines.collect::<String>())
    });
    topics.join("\n\n")
}

/// What `name` stands for among `choices`.
pub fn choose<'a, T>(
    what: &str,
    name: &str,
    choices: &'a [(impl AsRef<str>, T)],
) -> Result<&'a T, Error> {
    let found = choices.iter().find(|choice| choice.0.as_ref() == name).map(|choice| &choice.1);
    found.ok_or_else(|| unknown(what, name, choices.iter().map(|choice| choice.0.as_ref())))
}

/// The error for a name that is none of `known`.
fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    // Comparing takes time for each letter, and a longer name is no slip of the hand.
    let name = &name[..name.len().min(64)];
    let distance = |known: &&str| strsim::osa_distance(name, known);
    let nearest = known.into_iter().min_by_key(distance).unwrap_or_default();
    error!(Syntax, "unknown ", what, " `", name, "`; the nearest is `", nearest, "`")
}

struct Parser<'a> {
    reader: Reader<'a>,
    depth: usize,
    calls: usize,
}

impl Parser<'_> {
    fn value(&mut self) -> Result<Value, Error> {
        self.depth += 1;
        let limit = ": expressions can nest at most ";
        ensure!(
            self.depth <= DEEPEST,
            Limit,
            "column ",
            self.reader.column(),
            limit,
            DEEPEST,
            " deep"
        );
        let value = self.placed_operand();
        self.depth -= 1;
        value
    }

    /// `[SWIZZLE o] [START o] OPERAND`, or a swizzle alone.
    fn placed_operand(&mut self) -> Result<Value, Error> {
        let swizzle = self.reader.swizzle()?;
        if let Some(swizzle) = swizzle
            && !self.reader.eat("o")
        {
            return Ok(Value::Swizzle(swizzle));
        }
        let before = self.reader;
        let (outer, start) = self.reader.start(swizzle.unwrap_or(Swizzle::NONE))?;
        let at_operand = self.reader;
        let operand = self.operand()?;
        if swizzle.is_none() && before.rest().len() == at_operand.rest().len() {
            return Ok(operand);
        }
        let layout = operand.layout().ok_or_else(|| at_operand.expected("a layout"))?;
        Ok(SwizzledLayout::new(outer, start, &layout.to_plain()?)?.into())
    }

    fn operand(&mut self) -> Result<Value, Error> {
        let start = self.reader;
        if let Some(name) = self.reader.name() {
            return self.named(&name.to_ascii_lowercase(), start);
        }
        if self.reader.eat("?") {
            return self.reader.integer().map(Value::AtLaunch);
        }
        if self.reader.eat("[") {
            return self.entries("]", "`,` or `]`").map(Value::List);
        }
        if !start.rest().starts_with(|c: char| c.is_ascii_digit() || "(-_".contains(c)) {
            return Err(start.expected("a layout, a number, a list or a call"));
        }
        let shape = self.reader.tuple()?;
        if self.reader.eat(":") {
            return Ok(Layout::new(&shape, &self.reader.tuple()?)?.into());
        }
        let is_integer = shape == IntTuple::int(shape.leaves()[0]);
        Ok(if is_integer { Value::Integer(shape.leaves()[0]) } else { Value::Tuple(shape.into()) })
    }

    /// A call, a call with its wiring, or a name alone.
    fn named(&mut self, name: &str, start: Reader<'_>) -> Result<Value, Error> {
        let is_call = self.reader.eat("(");
        if !is_call && self.depth > 1 {
            return Ok(Value::Name(name.into()));
        }
        let functions = || TOPICS.iter().flat_map(|topic| topic.1);
        let mut named = functions().filter(|function| function.name == name);
        let Some(first) = named.next() else {
            let unknown = unknown("function", name, functions().map(|function| function.name));
            return Err(error!(Syntax, "column ", start.column(), ": ", unknown));
        };
        if !is_call {
            return Err(self.reader.expected("`(`"));
        }
        self.calls += 1;
        ensure!(self.calls <= MOST_CALLS, Limit, "a line can have at most ", MOST_CALLS, " calls");
        let values = self.entries(")", "`,` or `)`")?;
        // CuTe and CK each have a `slice`, and they differ in their number of arguments.
        let function = named.find(|other| other.takes(values.len())).unwrap_or(first);
        match (Arguments { function, start, values }).call()? {
            Value::Transform(transform) => {
                let lower = self.dimensions("the lower dimensions, as in `[0]->[0]`")?;
                self.reader.require("->", "`->`")?;
                let upper = self.dimensions("the upper dimensions, as in `[0]->[0]`")?;
                Ok(Value::Transform(transform.on(&lower, &upper).into()))
            }
            value => Ok(value),
        }
    }

    fn dimensions(&mut self, wanted: &str) -> Result<Vec<usize>, Error> {
        let start = self.reader;
        self.reader.require("[", wanted)?;
        let list = Value::List(self.entries("]", "`,` or `]`")?);
        let rule = ": dimensions are numbers from 0 up";
        list.list_of(Value::index).ok_or_else(|| error!(Invalid, "column ", start.column(), rule))
    }

    /// Values up to and including `close`.
    fn entries(&mut self, close: &str, wanted: &str) -> Result<Vec<Value>, Error> {
        let mut values = Vec::new();
        while !self.reader.eat(close) {
            if !values.is_empty() {
                self.reader.require(",", wanted)?;
            }
            values.push(self.value()?);
        }
        Ok(values)
    }
}
