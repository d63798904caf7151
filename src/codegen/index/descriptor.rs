//! Descriptors, adaptors and distributions as structs of functions.

use super::expression::Expression;
use super::launch::Words;
use super::members::{Members, WORDS, count_type, names, select};
use crate::codegen::declaration::joined;
use crate::codegen::{ToCuda, check_identifier};
use crate::error::Error;
use crate::layout::descriptor::{Adaptor, Descriptor, Distribution, Map};

/// A struct with these members, where a coordinate is one argument for each dimension:
///
/// | member | meaning |
/// |---|---|
/// | `Index` | `unsigned` where that is proved to be enough, or else `unsigned long long` |
/// | `rank`, `length(dimension)` | its shape |
/// | `element_space_size()`, `vector_width(dimension)` | as in Rust |
/// | `valid(c0, c1, ..)` | false for padding; the coordinate must lie within the lengths |
/// | `contains(c0, c1, ..)` | false for padding and for any coordinate outside the lengths |
/// | `offset(c0, c1, ..)` | the offset of a valid coordinate |
///
/// With fixed extents they are all `static constexpr`, and need no header. With launch-time
/// extents the struct is made from a [`Bound`](super::Bound): `const Name name{params.bound};`.
impl<const N: usize> ToCuda for Descriptor<N> {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        check_identifier(name)?;
        let words = Words::of(&self.map);
        let mut members = Members::new(self.width(), words.is_some());
        let word = |k: usize| format!("{WORDS}[{k}]");
        let mut lengths = fixed_lengths(&self.map);
        let (size, vectors) = match words {
            None => {
                let widths: Vec<_> = (0..self.rank()).map(|k| self.vector_width(k)).collect();
                (self.element_space_size().to_string(), select("dimension", &widths))
            }
            Some(words) => {
                members.line(format_args!("tw::Bound<Index, {}> bound;", words.count));
                for k in (0..self.rank()).filter(|&k| self.map.top.get(k).is_at_launch()) {
                    lengths[k] = word(words.lengths + k);
                }
                let widths: Vec<_> =
                    (0..self.rank()).map(|k| word(words.vector_widths + k)).collect();
                (format!("{} + 1ll", word(words.last_element)), select("dimension", &widths))
            }
        };
        add_shape_and_guards(&mut members, &self.map, &lengths);
        members.function(("long long", "element_space_size"), ("", &[]), &[], size);
        members.function(("Index", "vector_width"), ("int", &dimension()), &[], vectors);
        members.output("offset", self.program(), &names("c", self.rank()), 0);
        Ok(match words {
            None => members.finish(self, name),
            Some(_) => {
                let comment =
                    format!("a descriptor with launch-time extents, such as {}", self.map.top.list);
                format!("#include <tilewright/divisor.cuh>\n{}", members.finish(comment, name))
            }
        })
    }
}

/// A struct like a [`Descriptor`]'s, with `bottom_rank` and `bottom(dimension, c0, c1, ..)` in
/// place of the offset. All its extents must be fixed.
impl<const TOP: usize, const BOTTOM: usize> ToCuda for Adaptor<TOP, BOTTOM> {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        check_identifier(name)?;
        let (top, bottom) = self.shapes();
        crate::ensure!(
            Words::of(&self.map).is_none(),
            Incompatible,
            "the adaptor from ",
            top,
            " to ",
            bottom,
            " has launch-time extents: put it on a descriptor, and print that"
        );
        let mut members = Members::new(self.map.width(), false);
        add_shape_and_guards(&mut members, &self.map, &fixed_lengths(&self.map));
        members.constant("bottom_rank", bottom.len() as i64);
        add_outputs(&mut members, "bottom", &self.map, &names("c", top.len()));
        Ok(members.finish(format_args!("an adaptor from {top:?} to {bottom:?}"), name))
    }
}

/// A struct with the static members `rank`, `length(dimension)`, `threads`, `values` and
/// `coordinate(dimension, thread, value)`, and what `<tilewright/tile_window.cuh>` needs.
impl<const X: usize> ToCuda for Distribution<X> {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        check_identifier(name)?;
        let (map, tile) = (&self.adaptor().map, self.shape());
        let mut members = Members::new(map.width(), false);
        members.constant("rank", tile.len() as i64);
        members.constant("threads", self.threads());
        members.constant("values", self.values());
        let longest = count_type(tile.iter().copied().fold(1, i64::max));
        members.function(
            (longest, "length"),
            ("int", &dimension()),
            &[],
            select("dimension", tile),
        );
        add_outputs(&mut members, "coordinate", map, &["thread", "value"].map(Expression::atom));
        let (runs, gaps): (Vec<_>, Vec<_>) = (0..tile.len()).map(|k| self.neighbours(k)).unzip();
        members.line(
            "// A thread holds aligned runs of neighbours, whose values are `run_stride` apart.",
        );
        members.function(
            (longest, "run_length"),
            ("int", &dimension()),
            &[],
            select("dimension", &runs),
        );
        let values = count_type(self.values());
        members.function(
            (values, "run_stride"),
            ("int", &dimension()),
            &[],
            select("dimension", &gaps),
        );
        Ok(members.finish(format_args!("a tile of {tile:?}, distributed among threads"), name))
    }
}

fn dimension() -> [Expression; 1] {
    [Expression::atom("dimension")]
}

fn fixed_lengths(map: &Map) -> Vec<String> {
    map.top.values().iter().map(|&length| map.width().literal(length).to_string()).collect()
}

fn add_shape_and_guards(members: &mut Members, map: &Map, lengths: &[String]) {
    let inputs = names("c", lengths.len());
    members.constant("rank", lengths.len() as i64);
    members.function(("Index", "length"), ("int", &dimension()), &[], select("dimension", lengths));
    let code = members.printer(&map.program, &inputs).print(&[], true);
    let valid = code.valid.unwrap_or(Expression::atom("true"));
    members.function(("bool", "valid"), ("Index", &inputs), &code.statements, valid);
    let inside = inputs.iter().zip(lengths).map(|(input, length)| format!("({input} < {length})"));
    let contains = format!("{} & valid({})", joined(inside, " & "), joined(&inputs, ", "));
    members.function(("bool", "contains"), ("Index", &inputs), &[], contains);
}

/// A function of a dimension and the inputs that returns that output.
fn add_outputs(members: &mut Members, name: &str, map: &Map, inputs: &[Expression]) {
    let code = members.printer(&map.program, inputs).print(map.program.outputs(), false);
    let arguments = [&dimension(), inputs].concat();
    let result = select("dimension", &code.outputs);
    members.function(("Index", name), ("Index", &arguments), &code.statements, result);
}
