//! The layout value: how it is made, and what can be read from it.

use core::hash::{Hash, Hasher};

use super::context;
use super::int_tuple::{IntTuple, MAX_DEPTH, MAX_LEAVES, TupleBuilder};
use crate::error::Error;
use crate::{ensure, error, tri};

/// A map from indices or coordinates to offsets, written `SHAPE:STRIDE`.
///
/// A *leaf* is one `size:stride`, and a *mode* is a top-level entry. An index is split over the
/// leaves, **the first leaf fastest**, and its offset is the sum of each digit times its stride.
/// Sizes are positive; strides may be zero or negative. The size and the cosize always fit `i64`.
///
/// ```
/// use tilewright::layout::{Layout, Tiler};
/// use tilewright::{expect, layout};
///
/// const MATRIX: Layout = layout!((128, 64) : (64, 1));
/// const TILES: Layout = expect(MATRIX.zipped_divide(Tiler::Sizes(&[16, 8])));
/// assert_eq!(TILES.to_string(), "((16,8),(8,8)):((64,1),(1024,8))");
/// assert_eq!(MATRIX.offset_at(&[2, 5]), 133);
/// ```
#[derive(Clone, Copy)]
pub struct Layout {
    pub(super) shape: IntTuple,
    pub(super) strides: [i64; MAX_LEAVES],
    size: i64,
    lowest: i64,
    highest: i64,
}

impl Layout {
    /// The most leaves that a layout or an [`IntTuple`] has.
    pub const MAX_LEAVES: usize = MAX_LEAVES;
    /// The deepest that its tuples nest.
    pub const MAX_DEPTH: usize = MAX_DEPTH;
    /// `1:0`, the layout of one element.
    pub const UNIT: Self =
        Self { shape: IntTuple::int(1), strides: [0; MAX_LEAVES], size: 1, lowest: 0, highest: 0 };

    /// The layout `shape:stride`. Both must nest alike.
    pub const fn new(shape: &IntTuple, stride: &IntTuple) -> Result<Self, Error> {
        if !shape.nests_like(stride) || shape.free | stride.free != 0 {
            return Err(mismatch(shape, stride));
        }
        Self::checked(shape, &stride.values)
    }

    /// The bare layout `size:stride`.
    pub const fn leaf(size: i64, stride: i64) -> Result<Self, Error> {
        Self::new(&IntTuple::int(size), &IntTuple::int(stride))
    }

    /// The layout with one leaf for each mode: `(sizes):(strides)`.
    pub const fn flat(sizes: &[i64], strides: &[i64]) -> Result<Self, Error> {
        let shape = context!(IntTuple::flat(sizes), "cannot make a shape of ", sizes);
        let stride = context!(IntTuple::flat(strides), "cannot make a stride of ", strides);
        Self::new(&shape, &stride)
    }

    /// The layout of this shape whose offsets are its indices: the first leaf has stride 1.
    pub const fn compact(shape: &IntTuple) -> Result<Self, Error> {
        Self::packed(shape, false)
    }

    /// The flat layout without gaps whose **first** mode has stride 1.
    pub const fn column_major(sizes: &[i64]) -> Result<Self, Error> {
        Self::packed(&tri!(IntTuple::flat(sizes)), false)
    }

    /// The flat layout without gaps whose **last** mode has stride 1.
    pub const fn row_major(sizes: &[i64]) -> Result<Self, Error> {
        Self::packed(&tri!(IntTuple::flat(sizes)), true)
    }

    /// The layout whose modes are `modes`. CuTe calls this `make_layout(a, b, ..)`.
    pub const fn tuple(modes: &[Self]) -> Result<Self, Error> {
        let mut builder = LayoutBuilder::tuple();
        let mut mode = 0;
        while mode < modes.len() {
            builder.append(&modes[mode]);
            mode += 1;
        }
        Ok(context!(builder.finish_tuple(), "cannot join ", modes))
    }

    /// The sizes, with their nesting.
    pub const fn shape(&self) -> &IntTuple {
        &self.shape
    }

    /// The strides, with their nesting.
    pub const fn stride(&self) -> IntTuple {
        IntTuple { values: self.strides, ..self.shape }
    }

    /// The size of each leaf, fastest first.
    pub const fn sizes(&self) -> &[i64] {
        self.shape.leaves()
    }

    /// The stride of each leaf. That of a leaf of size 1 means nothing.
    pub const fn strides(&self) -> &[i64] {
        self.strides.split_at(self.shape.len).0
    }

    /// The number of modes. A bare layout is its own only mode.
    pub const fn rank(&self) -> usize {
        self.shape.rank()
    }

    /// The number of indices: the product of the sizes.
    pub const fn size(&self) -> i64 {
        self.size
    }

    /// The lowest and the highest offset.
    pub const fn bounds(&self) -> (i64, i64) {
        (self.lowest, self.highest)
    }

    /// The highest offset less the lowest, plus one.
    pub const fn cosize(&self) -> i64 {
        self.highest - self.lowest + 1
    }

    /// `==` for a `const fn`: the same shape, and the same strides wherever the size is above 1.
    pub const fn equals(&self, other: &Self) -> bool {
        let mut leaf = 0;
        while leaf < self.shape.len
            && self.shape.values[leaf] == other.shape.values[leaf]
            && (self.shape.values[leaf] == 1 || self.strides[leaf] == other.strides[leaf])
        {
            leaf += 1;
        }
        leaf == self.shape.len && self.shape.nests_like(&other.shape)
    }

    /// The same shape with other strides. Entries past the last leaf must be 0.
    pub(crate) const fn with_strides(&self, strides: &[i64; MAX_LEAVES]) -> Result<Self, Error> {
        Self::checked(&self.shape, strides)
    }

    const fn packed(shape: &IntTuple, last_fastest: bool) -> Result<Self, Error> {
        let (mut stride, mut step, mut i) = (*shape, 1_i64, 0);
        while i < shape.len {
            let leaf = if last_fastest { shape.len - 1 - i } else { i };
            stride.values[leaf] = step;
            step = step.saturating_mul(shape.values[leaf]);
            i += 1;
        }
        Self::new(shape, &stride)
    }

    /// Every layout is made here. Entries past the last leaf must be 0.
    pub(super) const fn checked(
        shape: &IntTuple,
        strides: &[i64; MAX_LEAVES],
    ) -> Result<Self, Error> {
        const MAX: i128 = i64::MAX as i128;
        let (mut size, mut lowest, mut highest, mut leaf) = (1_i128, 0, 0, 0);
        while leaf < shape.len {
            let leaf_size = shape.values[leaf] as i128;
            let reach = (leaf_size - 1) * strides[leaf] as i128;
            size *= leaf_size;
            if reach < 0 {
                lowest += reach;
            } else {
                highest += reach;
            }
            if size < 1 || size > MAX || highest - lowest >= MAX {
                return Err(unfit(shape, strides, size));
            }
            leaf += 1;
        }
        let (size, lowest, highest) = (size as i64, lowest as i64, highest as i64);
        Ok(Self { shape: *shape, strides: *strides, size, lowest, highest })
    }

    /// [`Self::checked`], for leaves that were drawn from a valid layout.
    pub(super) const fn part(shape: &IntTuple, strides: &[i64; MAX_LEAVES]) -> Self {
        match Self::checked(shape, strides) {
            Ok(layout) => layout,
            Err(_) => panic!("a part of a layout is no larger than the whole"),
        }
    }

    pub(super) const fn refuse_negative_strides(&self) -> Result<(), Error> {
        ensure!(self.lowest == 0, Incompatible, *self, " has a negative stride");
        Ok(())
    }
}

const fn mismatch(shape: &IntTuple, stride: &IntTuple) -> Error {
    let reason = match shape.free | stride.free {
        0 => "its shape and its stride nest differently",
        _ => "only a coordinate can hold `_`",
    };
    error!(Invalid, *shape, ":", *stride, " is not a layout: ", reason)
}

const fn unfit(shape: &IntTuple, strides: &[i64; MAX_LEAVES], size: i128) -> Error {
    let stride = IntTuple { values: *strides, ..*shape };
    if size < 1 {
        return error!(Invalid, *shape, ":", stride, " is not a layout: sizes must be positive");
    }
    let what = if size > i64::MAX as i128 { "size" } else { "cosize" };
    error!(Overflow, "the ", what, " of ", *shape, ":", stride, " overflows i64")
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other)
    }
}

impl Eq for Layout {}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.shape.hash(state);
        let leaves = self.sizes().iter().zip(self.strides());
        leaves.filter(|(size, _)| **size > 1).for_each(|(_, stride)| stride.hash(state));
    }
}

/// Writes a layout from left to right. The first fault is kept until `finish`.
pub(super) struct LayoutBuilder {
    pub shape: TupleBuilder,
    strides: [i64; MAX_LEAVES],
}

impl LayoutBuilder {
    pub const fn new() -> Self {
        Self { shape: TupleBuilder::new(), strides: [0; MAX_LEAVES] }
    }

    /// Starts with an open tuple, for [`Self::finish_tuple`].
    pub const fn tuple() -> Self {
        let mut builder = Self::new();
        builder.shape.open();
        builder
    }

    pub const fn push(&mut self, size: i128, stride: i128) {
        if stride as i64 as i128 != stride && size != 1 {
            self.shape.overflow(stride);
        }
        self.shape.push(size);
        self.strides[self.shape.tuple.len - 1] = stride as i64;
    }

    /// Opens the tuples that `like` opens before `leaf`.
    pub const fn open_like(&mut self, like: &Layout, leaf: usize) {
        let mut opens = like.shape.opens[leaf];
        while opens > 0 {
            self.shape.open();
            opens -= 1;
        }
    }

    /// Closes the tuples that `like` closes after `leaf`.
    pub const fn close_like(&mut self, like: &Layout, leaf: usize) {
        let mut closes = like.shape.closes[leaf];
        while closes > 0 {
            self.shape.close();
            closes -= 1;
        }
    }

    /// Appends a layout as one entry.
    pub const fn append(&mut self, entry: &Layout) {
        let mut leaf = 0;
        while leaf < entry.shape.len {
            self.open_like(entry, leaf);
            self.push(entry.shape.values[leaf] as i128, entry.strides[leaf] as i128);
            self.close_like(entry, leaf);
            leaf += 1;
        }
    }

    /// Appends modes `start..end` of a layout, each as one entry.
    pub const fn append_modes(&mut self, from: &Layout, mut start: usize, end: usize) {
        while start < end {
            self.append(&from.mode_or_unit(start));
            start += 1;
        }
    }

    pub const fn finish(&self) -> Result<Layout, Error> {
        Layout::checked(&tri!(self.shape.finish()), &self.strides)
    }

    pub const fn finish_tuple(&mut self) -> Result<Layout, Error> {
        self.shape.close();
        self.finish()
    }
}

/// A [`Layout`](crate::layout::Layout) in CuTe's notation. Entries are expressions of any integer
/// type. Parentheses around a whole entry make a tuple: `(4):(1)` is not `4:1`.
///
/// ```
/// use tilewright::{layout, layout::Layout};
///
/// const COLUMNS: usize = 64;
/// const PADDED: Layout = layout!((128, (8, COLUMNS / 8)) : (COLUMNS + 8, (1, 8)));
/// assert_eq!(PADDED.to_string(), "(128,(8,8)):(72,(1,8))");
/// ```
///
/// # Panics
/// Where [`try_layout!`](crate::try_layout!) gives an error. In a constant, that is a compile error.
#[macro_export]
macro_rules! layout {
    ($($layout:tt)+) => {
        $crate::error::expect($crate::try_layout!($($layout)+))
    };
}

/// [`layout!`](crate::layout!) that gives a `Result`, for entries that a caller chose.
#[macro_export]
macro_rules! try_layout {
    (@shape [$($shape:tt)+] : $($stride:tt)+) => {
        match ($crate::__int_tuple!($($shape)+), $crate::__int_tuple!($($stride)+)) {
            (Ok(shape), Ok(stride)) => $crate::layout::Layout::new(&shape, &stride),
            (Err(error), _) | (_, Err(error)) => Err(error),
        }
    };
    (@shape [$($shape:tt)*] $next:tt $($rest:tt)*) => {
        $crate::try_layout!(@shape [$($shape)* $next] $($rest)*)
    };
    (@shape $all:tt) => {
        compile_error!("a layout is written `SHAPE : STRIDE`, as in `(4, 8) : (8, 1)`")
    };
    ($($layout:tt)+) => {
        $crate::try_layout!(@shape [] $($layout)+)
    };
}
