//! Regrouping a layout's modes and leaves.

use super::context;
use super::int_tuple::MAX_LEAVES;
use super::layout::{Layout, LayoutBuilder};
use crate::error::Error;
use crate::{ensure, tri};

impl Layout {
    /// Top-level entry `mode`.
    pub const fn mode(&self, mode: usize) -> Result<Self, Error> {
        let rank = self.rank();
        ensure!(mode < rank, OutOfRange, *self, " has no mode ", mode, ": its rank is ", rank);
        Ok(self.mode_or_unit(mode))
    }

    /// The tuple of these modes, in this order. They may repeat.
    pub const fn select(&self, modes: &[usize]) -> Result<Self, Error> {
        let mut builder = LayoutBuilder::tuple();
        let mut i = 0;
        while i < modes.len() {
            builder.append(&tri!(self.mode(modes[i])));
            i += 1;
        }
        Ok(context!(builder.finish_tuple(), "cannot select modes ", modes, " of ", *self))
    }

    /// The same function, with modes `start..end` wrapped into one mode.
    pub const fn group(&self, start: usize, end: usize) -> Result<Self, Error> {
        let rank = self.rank();
        ensure!(start < end && end <= rank, OutOfRange, *self, " has no modes ", start, "..", end);
        let mut builder = LayoutBuilder::tuple();
        builder.append_modes(self, 0, start);
        builder.shape.open();
        builder.append_modes(self, start, end);
        builder.shape.close();
        builder.append_modes(self, end, rank);
        Ok(context!(builder.finish_tuple(), "cannot group modes of ", *self))
    }

    /// This layout's modes, and then `mode`.
    pub const fn append(&self, mode: &Self) -> Result<Self, Error> {
        let mut builder = LayoutBuilder::tuple();
        builder.append_modes(self, 0, self.rank());
        builder.append(mode);
        Ok(context!(builder.finish_tuple(), "cannot append ", *mode, " to ", *self))
    }

    /// The same function, with the leaves as one tuple. A bare layout stays bare.
    pub const fn flatten(&self) -> Self {
        let mut flat = *self;
        if !self.shape.is_bare() {
            (flat.shape.opens, flat.shape.closes) = ([0; MAX_LEAVES], [0; MAX_LEAVES]);
            flat.shape.opens[0] = 1;
            flat.shape.closes[self.shape.len - 1] = 1;
        }
        flat
    }

    /// The same function, with the fewest leaves. One leaf is bare, and none is `1:0`.
    pub const fn coalesce(&self) -> Self {
        Leaves::of(self, true).to_part()
    }

    /// The same set of offsets: [`coalesce`](Self::coalesce) without the leaves of stride 0.
    pub const fn filter(&self) -> Self {
        Leaves::of(self, false).to_part()
    }

    /// The mode, or `1:0` past the last.
    pub(super) const fn mode_or_unit(&self, mut mode: usize) -> Self {
        let mut start = 0;
        while mode > 0 {
            start = self.shape.mode_end(start);
            if start == self.shape.len {
                return Self::UNIT;
            }
            mode -= 1;
        }
        let end = self.shape.mode_end(start);
        let (mut strides, mut leaf) = ([0; MAX_LEAVES], start);
        while leaf < end {
            strides[leaf - start] = self.strides[leaf];
            leaf += 1;
        }
        Self::part(&self.shape.extract(start, end), &strides)
    }
}

/// A list of leaves that stays coalesced.
pub(crate) struct Leaves {
    // A complement or a left inverse can have one leaf more than its operand.
    pub sizes: [i64; MAX_LEAVES + 1],
    pub strides: [i64; MAX_LEAVES + 1],
    pub len: usize,
}

impl Leaves {
    pub const fn new() -> Self {
        Self { sizes: [1; MAX_LEAVES + 1], strides: [0; MAX_LEAVES + 1], len: 0 }
    }

    pub const fn of(layout: &Layout, keep_stride_0: bool) -> Self {
        let (mut leaves, mut leaf) = (Self::new(), 0);
        while leaf < layout.shape.len {
            if keep_stride_0 || layout.strides[leaf] != 0 {
                leaves.push(layout.shape.values[leaf], layout.strides[leaf]);
            }
            leaf += 1;
        }
        leaves
    }

    pub const fn push(&mut self, size: i64, stride: i64) {
        if size == 1 {
            return;
        }
        if self.len > 0 {
            let last = self.len - 1;
            let last_size = self.sizes[last] as i128;
            let merged = last_size * size as i128;
            if last_size * self.strides[last] as i128 == stride as i128 && merged >> 63 == 0 {
                self.sizes[last] = merged as i64;
                return;
            }
        }
        (self.sizes[self.len], self.strides[self.len]) = (size, stride);
        self.len += 1;
    }

    /// The step of the index for one step along `leaf`.
    pub const fn weight(&self, mut leaf: usize) -> i64 {
        let mut weight = 1;
        while leaf > 0 {
            leaf -= 1;
            weight *= self.sizes[leaf];
        }
        weight
    }

    /// The numbers of the leaves, by rising stride.
    pub const fn by_stride(&self) -> [usize; MAX_LEAVES] {
        let (mut order, mut leaf) = ([0; MAX_LEAVES], 0);
        while leaf < self.len {
            let mut place = leaf;
            while place > 0 && self.strides[order[place - 1]] > self.strides[leaf] {
                order[place] = order[place - 1];
                place -= 1;
            }
            order[place] = leaf;
            leaf += 1;
        }
        order
    }

    /// A tuple, a bare leaf, or `1:0`.
    pub const fn to_layout(&self) -> Result<Layout, Error> {
        let mut builder = if self.len > 1 { LayoutBuilder::tuple() } else { LayoutBuilder::new() };
        let mut leaf = 0;
        while leaf < self.len || leaf == 0 {
            builder.push(self.sizes[leaf] as i128, self.strides[leaf] as i128);
            leaf += 1;
        }
        if self.len > 1 { builder.finish_tuple() } else { builder.finish() }
    }

    /// [`Self::to_layout`], for leaves that were drawn from a valid layout.
    pub const fn to_part(&self) -> Layout {
        crate::error::expect(self.to_layout())
    }
}
