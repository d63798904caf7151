//! A layout as a struct of `constexpr` functions.

use super::expression::Expression;
use super::members::{Members, count_type, names, select};
use crate::codegen::{ToCuda, check_identifier};
use crate::error::Error;
use crate::layout::index::{Program, Width};
use crate::layout::{Layout, StaticLayout, SwizzledLayout};

/// A struct that needs no header, with these static members:
///
/// | member | meaning |
/// |---|---|
/// | `Index` | `unsigned` where that is proved to be enough, or else `unsigned long long` |
/// | `rank`, `size` | the number of modes, and of indices |
/// | `cosize` | the length of a buffer that holds every offset, as in [`StaticLayout::Cosize`] |
/// | `length(mode)` | the size of a mode |
/// | `offset(index)` | the offset of a flat index below `size`, first mode fastest |
/// | `offset(c0, c1, ..)` | the offset of one index for each mode, each below its length |
///
/// Offsets are signed if one of them is negative.
impl ToCuda for SwizzledLayout {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        check_identifier(name)?;
        let (by_index, by_mode) = (Program::by_index(self)?, Program::by_mode(self)?);
        let is_narrow = by_index.width() == Width::Narrow && by_mode.width() == Width::Narrow;
        let rank = self.layout().rank();
        let lengths = (0..rank).map(|mode| Ok(self.layout().mode(mode)?.size()));
        let lengths = lengths.collect::<Result<Vec<_>, Error>>()?;
        let (lowest, highest) = self.bounds();

        let mut members = Members::new(if is_narrow { Width::Narrow } else { Width::Wide }, false);
        members.constant("rank", rank as i64);
        members.constant("size", self.size());
        members.constant("cosize", highest.saturating_sub(lowest.min(0)).saturating_add(1));
        let length = (count_type(self.size()), "length");
        members.function(
            length,
            ("int", &[Expression::atom("mode")]),
            &[],
            select("mode", &lengths),
        );
        members.output("offset", &by_index, &[Expression::atom("index")], 0);
        if rank > 1 {
            members.output("offset", &by_mode, &names("c", rank), 0);
        }
        Ok(match self.to_plain() {
            Ok(plain) => members.finish(plain, name),
            Err(_) => members.finish(self, name),
        })
    }
}

/// The struct that a [`SwizzledLayout`] prints.
impl ToCuda for Layout {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        self.unswizzled().to_cuda(name)
    }
}

/// The struct that a [`SwizzledLayout`] prints.
impl<L: StaticLayout> ToCuda for L {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        L::SWIZZLED.to_cuda(name)
    }
}
