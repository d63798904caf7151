//! Evaluating a layout at indices and coordinates, and slicing it.

use super::context;
use super::int_tuple::{IntTuple, MAX_LEAVES};
use super::layout::{Layout, LayoutBuilder};
use crate::error::Error;
use crate::{ensure, tri};

/// Pastes the body once for each leaf. A loop would stop folding to constants at a few leaves.
macro_rules! for_each_leaf {
    ($leaf:ident => $body:block) => {
        for_each_leaf!($leaf => $body
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($leaf:ident => $body:block $($number:literal)+) => {{
        const _: () = assert!([$($number),+].len() == MAX_LEAVES);
        $({ let $leaf: usize = $number; $body })+
    }};
}

impl Layout {
    /// The offset of an index. For a constant layout this compiles to hand-written arithmetic.
    ///
    /// # Panics
    /// If the index is out of range. [`at`](Self::at) returns an error instead.
    #[inline(always)]
    #[track_caller]
    pub const fn offset(&self, index: i64) -> i64 {
        assert!((index as u64) < self.size() as u64, "the index is outside the layout");
        let (mut rest, mut offset) = (index as u64, 0);
        for_each_leaf!(leaf => {
            if leaf + 1 == self.shape.len {
                return offset + rest as i64 * self.strides[leaf];
            }
            offset += self.take_digit(leaf, &mut rest);
        });
        offset
    }

    /// The offset of a coordinate that has one index for each mode. For a constant layout this
    /// compiles to hand-written arithmetic.
    ///
    /// # Panics
    /// If an index is out of range, or their number is not the rank. [`at`](Self::at) returns an
    /// error instead.
    #[inline(always)]
    #[track_caller]
    #[expect(unused_assignments, reason = "the last pasted body prepares for no further leaf")]
    pub const fn offset_at(&self, coordinate: &[i64]) -> i64 {
        const RANK: &str = "a coordinate needs one index for each mode of the layout";
        assert!(!coordinate.is_empty(), "{}", RANK);
        let (mut rest, mut offset, mut mode, mut depth) = (coordinate[0] as u64, 0_i64, 0, 0);
        // One test for all the modes takes fewer instructions than one for each.
        let mut inside = true;
        for_each_leaf!(leaf => {
            depth = depth + self.shape.opens[leaf] - self.shape.closes[leaf];
            if depth > 1 {
                offset = offset.wrapping_add(self.take_digit(leaf, &mut rest));
            } else {
                inside &= rest < self.shape.values[leaf] as u64;
                offset = offset.wrapping_add((rest as i64).wrapping_mul(self.strides[leaf]));
                mode += 1;
                assert!((depth == 0) == (mode == coordinate.len()), "{}", RANK);
                if depth == 0 {
                    assert!(inside, "the coordinate is outside the layout");
                    return offset;
                }
                rest = coordinate[mode] as u64;
            }
        });
        offset
    }

    /// Every offset, in the order of the indices.
    pub fn offsets(&self) -> impl Iterator<Item = i64> + use<> {
        let leaves = self.coalesce();
        let (mut digits, mut next) = ([0; MAX_LEAVES], 0);
        (0..self.size()).map(move |_| {
            let offset = next;
            for ((digit, size), stride) in digits.iter_mut().zip(leaves.sizes()).zip(leaves.strides)
            {
                if *digit + 1 < *size {
                    *digit += 1;
                    next += stride;
                    break;
                }
                next -= *digit * stride;
                *digit = 0;
            }
            offset
        })
    }

    /// The offset of a coordinate: an index, or a tuple with one such coordinate for each mode.
    pub const fn at(&self, coordinate: &IntTuple) -> Result<i64, Error> {
        ensure!(coordinate.free == 0, Invalid, *coordinate, " holds `_`, which only a slice takes");
        let offset = self.cut(coordinate, &mut LayoutBuilder::new());
        Ok(context!(offset, "cannot evaluate ", *self, " at ", *coordinate))
    }

    /// The modes where `coordinate` has `_`, as a tuple, and the offset of the rest.
    ///
    /// **Law:** the offset plus the result at `c` is this layout at `coordinate` with `c`'s entries
    /// in place of the `_`s.
    ///
    /// ```
    /// use tilewright::{int_tuple, layout};
    ///
    /// let (row, start) = layout!((4, 8) : (8, 1)).slice(&int_tuple!((2, _)))?;
    /// assert_eq!((row, start), (layout!((8) : (1)), 16));
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub const fn slice(&self, coordinate: &IntTuple) -> Result<(Self, i64), Error> {
        let mut kept = LayoutBuilder::tuple();
        let cut = self.cut(coordinate, &mut kept);
        let offset = context!(cut, "cannot slice ", *self, " at ", *coordinate);
        if coordinate.free == 0 {
            return Ok((Self::UNIT, offset));
        }
        Ok((if coordinate.is_bare() { *self } else { tri!(kept.finish_tuple()) }, offset))
    }

    /// The digits of an index, nested like the shape. CuTe calls this `idx2crd`.
    pub const fn coordinate(&self, index: i64) -> Result<IntTuple, Error> {
        tri!(self.check_index(index));
        let (mut coordinate, mut rest, mut leaf) = (self.shape, index, 0);
        while leaf < self.shape.len {
            coordinate.values[leaf] = rest % self.shape.values[leaf];
            rest /= self.shape.values[leaf];
            leaf += 1;
        }
        Ok(coordinate)
    }

    /// The index of a coordinate. CuTe calls this `crd2idx`.
    ///
    /// **Law:** `index(coordinate(i)) = i`, and the layout has the same offset at both.
    pub const fn index(&self, coordinate: &IntTuple) -> Result<i64, Error> {
        tri!(Self::compact(&self.shape)).at(coordinate)
    }

    /// [`offset`](Self::offset) of an index in range, as a loop: less code for a layout that is
    /// not a constant, and less work for the compiler's interpreter.
    pub(crate) const fn offset_in_loop(&self, index: i64) -> i64 {
        let (mut rest, mut offset, mut leaf) = (index as u64, 0, 0);
        while rest > 0 {
            offset += self.take_digit(leaf, &mut rest);
            leaf += 1;
        }
        offset
    }

    /// Appends the modes under `_` to `kept`, and gives the offset of the others.
    pub(super) const fn cut(&self, at: &IntTuple, kept: &mut LayoutBuilder) -> Result<i64, Error> {
        if at.is_bare() {
            if at.free != 0 {
                kept.append(self);
            }
            tri!(self.check_index(at.values[0]));
            return Ok(self.offset_in_loop(at.values[0]));
        }
        let rank = self.rank();
        let fits = !self.shape.is_bare() && at.rank() == rank;
        ensure!(fits, Incompatible, *at, " does not nest like the shape ", self.shape);
        let (mut offset, mut mode) = (0, 0);
        while mode < rank {
            offset += tri!(self.mode_or_unit(mode).cut(&tri!(at.mode(mode)), kept));
            mode += 1;
        }
        Ok(offset)
    }

    const fn check_index(&self, index: i64) -> Result<(), Error> {
        let inside = 0 <= index && index < self.size();
        ensure!(inside, OutOfRange, "index ", index, " is outside the shape ", self.shape);
        Ok(())
    }

    /// Removes the digit of `leaf` from `rest`, and gives its share of the offset.
    #[inline(always)]
    const fn take_digit(&self, leaf: usize, rest: &mut u64) -> i64 {
        let size = self.shape.values[leaf] as u64;
        let digit = *rest % size;
        *rest /= size;
        digit as i64 * self.strides[leaf]
    }
}
