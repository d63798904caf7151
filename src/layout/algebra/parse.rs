//! Reads CuTe's notation, as this crate prints it and as CuTe does.

use core::str::FromStr;

use super::int_tuple::{IntTuple, TupleBuilder};
use super::layout::Layout;
use super::swizzle::{Swizzle, SwizzledLayout};
use crate::error;
use crate::error::Error;

/// A place in a line of text. Spaces may stand between any two tokens.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    line: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    /// The start of `line`.
    pub fn new(line: &'a str) -> Self {
        Self { line, rest: line.trim_start_matches('\u{feff}').trim_start() }
    }

    /// The text from the next token on.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// The column of the next token, in characters from 1.
    pub fn column(&self) -> usize {
        self.line[..self.line.len() - self.rest.len()].chars().count() + 1
    }

    /// The error for finding something other than `wanted` here.
    pub fn expected(&self, wanted: &str) -> Error {
        let (column, mut buffer) = (self.column(), [0; 4]);
        let (before, found, after) = match self.rest.chars().next() {
            None => ("", "the end of the text", ""),
            Some(char::REPLACEMENT_CHARACTER | '\0') => ("", "bytes that are not UTF-8 text", ""),
            Some(next) if next.is_control() => ("", "a control character", ""),
            Some(next) => ("`", &*next.encode_utf8(&mut buffer), "`"),
        };
        error!(Syntax, "column ", column, ": expected ", wanted, ", found ", before, found, after)
    }

    /// Passes `token` if it is next, in either letter case.
    pub fn eat(&mut self, token: &str) -> bool {
        let found =
            self.rest.get(..token.len()).is_some_and(|next| next.eq_ignore_ascii_case(token));
        if found {
            self.take(token.len());
        }
        found
    }

    /// Passes `token`, or fails with `wanted` as its description.
    pub fn require(&mut self, token: &str, wanted: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    /// Fails unless the text ends here.
    pub fn end(&self) -> Result<(), Error> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end of the text")) }
    }

    /// A letter, and the letters, digits and underscores after it.
    pub fn name(&mut self) -> Option<&'a str> {
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let len = self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len());
        self.rest.starts_with(|c: char| c.is_ascii_alphabetic()).then(|| self.take(len))
    }

    /// An integer. CuTe prints `_` before the static ones.
    pub fn integer(&mut self) -> Result<i64, Error> {
        let signed = self.rest.strip_prefix('_').unwrap_or(self.rest);
        let digits = signed.strip_prefix('-').unwrap_or(signed);
        let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if after.len() == digits.len() {
            return Err(self.expected("an integer"));
        }
        let text = &signed[..signed.len() - after.len()];
        let overflow = |_| error!(Overflow, "column ", self.column(), ": ", text, " overflows i64");
        let value = text.parse().map_err(overflow)?;
        self.rest = after.trim_start();
        Ok(value)
    }

    /// An integer, `_`, or a tuple of these.
    pub fn tuple(&mut self) -> Result<IntTuple, Error> {
        let (mut builder, mut depth) = (TupleBuilder::new(), 0);
        while !builder.has_failed() {
            if self.eat("(") {
                builder.open();
                depth += 1;
                continue;
            }
            let numbered = |c: char| c == '-' || c.is_ascii_digit();
            if self.rest.strip_prefix('_').is_some_and(|after| !after.starts_with(numbered)) {
                self.take(1);
                builder.push_free();
            } else {
                builder.push(self.integer()?.into());
            }
            while depth > 0 && self.eat(")") {
                builder.close();
                depth -= 1;
            }
            if depth == 0 {
                break;
            }
            self.require(",", "`,` or `)`")?;
        }
        builder.finish().map_err(|limit| error!(Limit, "column ", self.column(), ": ", limit))
    }

    /// `SHAPE:STRIDE`.
    fn layout(&mut self) -> Result<Layout, Error> {
        let shape = self.tuple()?;
        self.require(":", "`:`")?;
        Layout::new(&shape, &self.tuple()?)
    }

    /// `Sw<B,M,S>` or `Swizzle<B,M,S>`, if one is next.
    pub fn swizzle(&mut self) -> Result<Option<Swizzle>, Error> {
        let mut ahead = *self;
        if !((ahead.eat("Swizzle") || ahead.eat("Sw")) && ahead.eat("<")) {
            return Ok(None);
        }
        *self = ahead;
        let mut number_before = |token, wanted| {
            let number = self.integer()?;
            self.require(token, wanted).map(|()| number)
        };
        let (bits, base) = (number_before(",", "`,`")?, number_before(",", "`,`")?);
        Swizzle::new(bits, base, number_before(">", "`>`")?).map(Some)
    }

    /// What may stand between a swizzle and its layout: a start and an `o`, or CuTe's pointer. Gives
    /// the swizzle for offsets in elements, and the start.
    pub fn start(&mut self, swizzle: Swizzle) -> Result<(Swizzle, i64), Error> {
        let mut ahead = *self;
        if let Ok(start) = ahead.integer()
            && ahead.eat("o")
        {
            *self = ahead;
            return Ok((swizzle, start));
        }
        if !self.eat("smem_ptr") {
            return Ok((swizzle, 0));
        }
        // CuTe's shared-memory atoms swizzle byte addresses, and say here how wide an element is.
        self.require("[", "`[`")?;
        let at_width = *self;
        let bits = self.integer()?;
        if bits < 8 || bits.count_ones() != 1 {
            return Err(at_width.expected("a width of 8, 16, 32, .. bits"));
        }
        for (token, wanted) in [("b]", "`b]`"), ("(unset)", "`(unset)`"), ("o", "`o`")] {
            self.require(token, wanted)?;
        }
        Ok((swizzle.widened((bits / 8).ilog2().into())?, 0))
    }

    fn swizzled_layout(&mut self) -> Result<SwizzledLayout, Error> {
        let swizzle = self.swizzle()?;
        if swizzle.is_some() {
            self.require("o", "`o`")?;
        }
        let (swizzle, start) = self.start(swizzle.unwrap_or(Swizzle::NONE))?;
        SwizzledLayout::new(swizzle, start, &self.layout()?)
    }

    fn required_swizzle(&mut self) -> Result<Swizzle, Error> {
        self.swizzle()?.ok_or_else(|| self.expected("`Sw<`"))
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        taken
    }
}

macro_rules! from_str {
    ($($type:ty: $read:ident),*) => {$(
        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let mut reader = Reader::new(text);
                let value = reader.$read()?;
                reader.end().map(|()| value)
            }
        }
    )*};
}
from_str!(IntTuple: tuple, Layout: layout, Swizzle: required_swizzle, SwizzledLayout: swizzled_layout);
