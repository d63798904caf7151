//! Layouts as descriptors, and descriptors as layouts.

use super::formula::dot;
use super::list::{Extents, IndexList, product};
use super::map::{Map, inputs};
use super::{Descriptor, MAX_RANK};
use crate::error::Error;
use crate::layout::index::{Builder, Extent, Op, Program, Step, each};
use crate::layout::{Layout, Strided, SwizzledLayout, context};
use crate::{ensure, error, tri};

/// The most coordinates that `to_layout` tries, where the program's form does not settle it.
const MAX_TRIED: i64 = 1 << 20;

impl<const N: usize> Descriptor<N> {
    /// A layout, with one dimension for each mode. Strides may be negative.
    ///
    /// **Law:** `offset(u) == layout.offset_at(u)`, so within a mode the first leaf stays fastest.
    pub const fn from_layout(layout: &Layout) -> Result<Self, Error> {
        Self::from_swizzled(&layout.unswizzled())
    }

    /// [`from_layout`](Self::from_layout), for a layout that ends in a swizzle.
    pub const fn from_swizzled(layout: &SwizzledLayout) -> Result<Self, Error> {
        let mut lengths = Extents { list: IndexList::zeros(layout.layout().rank()), at_launch: 0 };
        each!(for k in 0..lengths.values().len() {
            lengths.set(k, Extent::fixed(tri!(layout.layout().mode(k)).size()));
        });
        context!(lengths.list.check_lengths(N), "cannot make a descriptor of ", *layout);
        let (lowest, highest) = layout.bounds();
        let lowest = if lowest < 0 { lowest } else { 0 };
        let size = highest as i128 - lowest as i128 + 1;
        ensure!(size <= i64::MAX as i128, Overflow, "the span of ", *layout, " overflows i64");
        let space = Extents::of(&[size as i64]);
        Ok(Self {
            map: Map::from_program(&tri!(Program::by_mode(layout)), &lengths, &space, lowest),
        })
    }

    /// The layout of a strided view, which must not be empty.
    ///
    /// **Law:** `offset(u) == layout.offset_of(u)`.
    pub const fn from_strided(layout: &Strided) -> Result<Self, Error> {
        let lengths = Extents { list: IndexList::of_dimensions(layout.lengths()), at_launch: 0 };
        context!(lengths.list.check_lengths(N), "cannot make a descriptor of ", *layout);
        let mut strides = Extents::EMPTY;
        each!(for k in 0..layout.rank() {
            strides.set(k, Extent::fixed(layout.strides()[k] as i64))
        });
        let mut builder = Builder::new();
        let inputs = inputs(&mut builder, &lengths);
        let offset = dot(&mut builder, &inputs, &strides);
        let offset = builder.apply_extent(Op::Add, offset, Extent::fixed(layout.offset() as i64));
        let space = Extents::of(&[layout.span().end as i64]);
        Ok(Self { map: tri!(Map::finish(&mut builder, &[offset], (&lengths, &space), 0)) })
    }

    /// The layout with one coalesced mode for each dimension, and the offset where it starts.
    ///
    /// **Law:** `offset(u) == Some(start + layout.offset_at(u))`. It is refused if there is no
    /// such layout, or if only trying more than 2²⁰ coordinates could tell. That takes padding, an
    /// xor or an uneven split of a merge; no other dimension counts towards it.
    ///
    /// ```
    /// use tilewright::layout::descriptor::{Descriptor, merge};
    ///
    /// let rows = Descriptor::<2>::aligned(&[4, 6], 8)?;
    /// let flat: Descriptor<1> = rows.transform(&[merge(&[4, 6]).on(&[0, 1], &[0])])?;
    /// let (layout, start) = flat.to_layout()?;
    /// assert_eq!((layout.to_string().as_str(), start), ("((6,4)):((1,8))", 0));
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub const fn to_layout(&self) -> Result<(Layout, i64), Error> {
        Ok(context!(find_layout(&self.map), "no layout was found for ", *self))
    }
}

const fn find_layout(map: &Map) -> Result<(Layout, i64), Error> {
    let (rank, digits) = (map.top.len(), Digits::of(map));
    let origin = IndexList::zeros(rank);
    let start = tri!(offset_of(map, &origin));
    // A layout's mode is known from its own axis, and the rest is to check that the modes add up.
    let (mut modes, mut unproved) = ([Layout::UNIT; MAX_RANK], map.top.list);
    each!(for k in 0..rank {
        modes[k] = tri!(find_mode(map, k, &digits, start));
        if digits.irregular >> k & 1 == 0 {
            unproved.values[k] = 1;
        }
    });
    let layout = tri!(Layout::tuple(modes.split_at(rank).0));
    let count = tri!(product(unproved.as_slice()));
    // Backwards, because padding is most often at the far end.
    each!(for tried in 0..count {
        tri!(check_effort(tried));
        let (mut index, mut rest) = (origin, count - 1 - tried);
        each!(for k in 0..rank {
            (index.values[k], rest) = (rest % unproved.values[k], rest / unproved.values[k])
        });
        let (actual, expected) = (tri!(offset_of(map, &index)), layout.offset_at(index.as_slice()));
        ensure!(
            actual - start == expected,
            Incompatible,
            "its axes follow ",
            layout,
            " from ",
            start,
            ", but ",
            index.as_slice(),
            " has offset ",
            actual
        );
    });
    Ok((layout, start))
}

/// The only coalesced layout that can agree with the axis of dimension `k`.
const fn find_mode(map: &Map, k: usize, digits: &Digits, start: i64) -> Result<Layout, Error> {
    let (length, mut index) = (map.top.values()[k], IndexList::zeros(map.top.len()));
    let (mut sizes, mut strides) = ([1; Layout::MAX_LEAVES], [0; Layout::MAX_LEAVES]);
    let (mut leaves, mut unit) = (0, 1);
    while unit < length {
        ensure!(
            leaves < Layout::MAX_LEAVES,
            Limit,
            "it takes more than ",
            Layout::MAX_LEAVES,
            " leaves"
        );
        index.values[k] = unit;
        let stride = tri!(offset_of(map, &index)) - start;
        let is_irregular = digits.irregular >> k & 1 == 1;
        let mut size = if is_irregular { 2 } else { digits.next_unit(k, unit, length) / unit };
        while is_irregular && size < length / unit {
            tri!(check_effort(size));
            index.values[k] = size * unit;
            if (tri!(offset_of(map, &index)) - start) as i128 != size as i128 * stride as i128 {
                break;
            }
            size += 1;
        }
        ensure!(
            (length / unit) % size == 0,
            Incompatible,
            "the stride of dimension ",
            k,
            " changes at ",
            size * unit,
            ", which does not divide ",
            length
        );
        (sizes[leaves], strides[leaves]) = (size, stride);
        (leaves, unit) = (leaves + 1, unit * size);
    }
    Ok(tri!(Layout::flat(&sizes, &strides)).coalesce())
}

const fn offset_of(map: &Map, index: &IndexList) -> Result<i64, Error> {
    match map.program.offset(index.as_slice()) {
        Some(offset) => Ok(offset),
        None => Err(error!(Incompatible, index.as_slice(), " is padding")),
    }
}

const fn check_effort(tried: i64) -> Result<(), Error> {
    ensure!(
        tried < MAX_TRIED,
        Limit,
        "to tell, more than ",
        MAX_TRIED,
        " coordinates must be tried"
    );
    Ok(())
}

/// Where a program cuts its inputs into digits, and which inputs it uses in any other way than as
/// a sum of multiples of digits that nest.
struct Digits {
    /// Each cut, as an input and the weight of the digit above the cut.
    cuts: [(usize, i64); Program::MAX_STEPS],
    len: usize,
    irregular: u64,
}

impl Digits {
    const fn of(map: &Map) -> Self {
        let (program, lengths) = (&map.program, map.top.values());
        let mut digits = Self { cuts: [(0, 1); Program::MAX_STEPS], len: 0, irregular: 0 };
        // The weight of each step that is a run of one input's digits, and 0 for any other step.
        let mut units = [0_i64; Program::MAX_STEPS];
        each!(for i in 0..program.steps().len() {
            match program.steps()[i] {
                Step::Input(_) => units[i] = 1,
                Step::Apply { op: op @ (Op::Div | Op::Rem), left, right, inputs }
                    if units[left.index()] > 0 =>
                {
                    let (k, unit) = (inputs.trailing_zeros() as usize, units[left.index()]);
                    let cut = unit.saturating_mul(program.number(right));
                    let cut = if cut < lengths[k] { cut } else { lengths[k] };
                    units[i] = if let Op::Div = op { cut } else { unit };
                    digits.cut(k, cut, lengths[k]);
                }
                Step::Apply { op: Op::Div | Op::Rem | Op::Xor | Op::Guard, inputs, .. } => {
                    digits.irregular |= inputs
                }
                _ => {}
            }
        });
        digits
    }

    const fn cut(&mut self, input: usize, at: i64, length: i64) {
        let mut nests = length % at == 0;
        each!(for i in 0..self.len {
            let (other, other_at) = self.cuts[i];
            nests &= other != input || other_at % at == 0 || at % other_at == 0;
        });
        self.irregular |= (!nests as u64) << input;
        self.cuts[self.len] = (input, at);
        self.len += 1;
    }

    /// The first cut of an input above `unit`, or else its length.
    const fn next_unit(&self, input: usize, unit: i64, length: i64) -> i64 {
        let mut next = length;
        each!(for i in 0..self.len {
            let (other, at) = self.cuts[i];
            if other == input && unit < at && at < next {
                next = at;
            }
        });
        next
    }
}
