//! NumPy's einsum notation, for two operands.

use std::fmt;

use super::indices::{Index, Indices, Role};
use crate::error::Error;
use crate::layout::{Strided, context};
use crate::{ensure, error};

/// The lengths of the output of [`Product::einsum`](super::Product::einsum).
///
/// ```
/// let lengths = tilewright::kernels::einsum_lengths("...ij,jk", &[5, 2, 3], &[3, 4])?;
/// assert_eq!(lengths, [5, 2, 4]);
/// # Ok::<(), tilewright::Error>(())
/// ```
///
/// # Errors
/// If `spec` cannot be read, or does not fit the lengths.
pub fn einsum_lengths(spec: &str, a: &[usize], b: &[usize]) -> Result<Vec<usize>, Error> {
    let (a, b) = (Strided::row_major(a)?, Strided::row_major(b)?);
    Ok(Indices::einsum(spec, &a, &b, None)?.output_lengths())
}

/// What names an axis. The order is that of an implicit output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis under an ellipsis, whose last is -1.
    Hidden(isize),
    Letter(char),
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hidden(axis) => write!(f, "axis {axis} of `...`"),
            Self::Letter(letter) => write!(f, "label `{letter}`"),
        }
    }
}

/// The labels of one tensor, as they are written.
struct Term {
    letters: Vec<Label>,
    /// How many letters stand before the ellipsis, if there is one.
    ellipsis: Option<usize>,
}

impl Term {
    fn parse(text: &str) -> Result<Self, Error> {
        let parts: Vec<&str> = text.split("...").collect();
        ensure!(parts.len() <= 2, Syntax, "`", text.trim(), "` has more than one ellipsis");
        let mut term = Self { letters: Vec::new(), ellipsis: None };
        for (i, part) in parts.into_iter().enumerate() {
            term.ellipsis = (i == 1).then_some(term.letters.len());
            for letter in part.chars().filter(|c| !c.is_whitespace()) {
                ensure!(
                    letter.is_ascii_alphabetic(),
                    Syntax,
                    format_args!("{letter:?} is not a label: use letters, `...`, `,` and one `->`")
                );
                term.letters.push(Label::Letter(letter));
            }
        }
        Ok(term)
    }

    /// A label for each of `rank` axes.
    fn labels(&self, name: &str, rank: usize) -> Result<Vec<Label>, Error> {
        let count = self.letters.len();
        ensure!(
            count == rank || (count < rank && self.ellipsis.is_some()),
            Incompatible,
            format_args!("{name} has rank {rank}, but {count} labels")
        );
        let (before, after) = self.letters.split_at(self.ellipsis.unwrap_or(0));
        let hidden = (count as isize - rank as isize..0).map(Label::Hidden);
        Ok(before.iter().copied().chain(hidden).chain(after.iter().copied()).collect())
    }
}

/// An input, with a label for each axis.
struct Labelled<'a> {
    name: &'static str,
    labels: Vec<Label>,
    layout: &'a Strided,
}

impl<'a> Labelled<'a> {
    fn new(name: &'static str, text: &str, layout: &'a Strided) -> Result<Self, Error> {
        Ok(Self { name, labels: Term::parse(text)?.labels(name, layout.rank())?, layout })
    }

    /// The label's extent and stride, if it is here. A repeated label walks the diagonal.
    fn find(&self, label: Label) -> Result<Option<(usize, isize)>, Error> {
        let mut found: Option<(usize, isize)> = None;
        for axis in (0..self.labels.len()).filter(|&axis| self.labels[axis] == label) {
            let len = self.layout.lengths()[axis];
            let (extent, stride) = found.get_or_insert((len, 0));
            ensure!(
                *extent == len,
                Incompatible,
                format_args!("{label} has both extents {extent} and {len} in {}", self.name)
            );
            *stride += if len > 1 { self.layout.strides()[axis] } else { 0 };
        }
        Ok(found)
    }
}

impl Indices {
    /// Without `d`, the output is whatever the inputs give.
    pub fn einsum(
        spec: &str,
        a: &Strided,
        b: &Strided,
        d: Option<&Strided>,
    ) -> Result<Self, Error> {
        Ok(context!(contract(spec, a, b, d), "einsum `", spec.trim(), "`"))
    }
}

fn contract(spec: &str, a: &Strided, b: &Strided, d: Option<&Strided>) -> Result<Indices, Error> {
    let (inputs, output) = spec.split_once("->").map_or((spec, None), |(i, o)| (i, Some(o)));
    let terms: Vec<&str> = inputs.split(',').collect();
    let [a_term, b_term] = terms[..] else {
        return Err(error!(Invalid, "it takes two operands, and this names ", terms.len()));
    };
    let (a, b) = (Labelled::new("A", a_term, a)?, Labelled::new("B", b_term, b)?);
    let mut labels = [a.labels.as_slice(), &b.labels].concat();
    labels.sort();
    let kept = output_labels(&labels, output)?;
    labels.dedup();
    labels.retain(|label| !kept.contains(label));

    let index = |label: Label| {
        let (in_a, in_b) = (a.find(label)?, b.find(label)?);
        let role = match (label, in_a, in_b) {
            (_, None, None) => return Err(error!(Invalid, format_args!("no input has {label}"))),
            _ if !kept.contains(&label) => Role::Depth,
            (Label::Letter(_), _, None) => Role::Row,
            (Label::Letter(_), None, _) => Role::Column,
            _ => Role::Batch,
        };
        let ((a_len, a), (b_len, b)) = (in_a.unwrap_or((1, 0)), in_b.unwrap_or((1, 0)));
        ensure!(
            a_len == b_len || a_len == 1 || b_len == 1,
            Incompatible,
            format_args!("{label} has extent {a_len} in A, but {b_len} in B")
        );
        Ok(Index::new(role, if a_len == 1 { b_len } else { a_len }, a, b))
    };
    let all = kept.iter().chain(&labels).map(|&label| index(label)).collect::<Result<_, _>>()?;
    let indices = Indices { all, ..Indices::default() };
    if let Some(d) = d {
        if d.rank() != kept.len() {
            indices.check_output("contraction", d)?;
        }
        for ((label, index), &len) in kept.iter().zip(&indices.all).zip(d.lengths()) {
            ensure!(
                index.len == len,
                Incompatible,
                format_args!("{label} has extent {} in the inputs, but {len} in D", index.len)
            );
        }
    }
    Ok(indices)
}

/// The labels of the output, given the inputs' labels in sorted order.
fn output_labels(inputs: &[Label], output: Option<&str>) -> Result<Vec<Label>, Error> {
    let runs = inputs.chunk_by(|left, right| left == right);
    let is_hidden = |run: &[Label]| matches!(run[0], Label::Hidden(_));
    let Some(output) = output else {
        return Ok(runs.filter(|run| is_hidden(run) || run.len() == 1).map(|run| run[0]).collect());
    };
    let (term, hidden) = (Term::parse(output)?, runs.filter(|run| is_hidden(run)).count());
    ensure!(
        hidden == 0 || term.ellipsis.is_some(),
        Invalid,
        "the output needs a `...` for the axes under that of the inputs"
    );
    for (at, label) in term.letters.iter().enumerate() {
        let is_new = !term.letters[..at].contains(label);
        ensure!(is_new, Invalid, format_args!("{label} is repeated in the output"));
    }
    term.labels("the output", term.letters.len() + hidden)
}
