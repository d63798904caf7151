//! Composition, and the longest run on which two layouts agree.

use super::context;
use super::int_tuple::MAX_LEAVES;
use super::layout::{Layout, LayoutBuilder};
use super::modes::Leaves;
use crate::error::Error;
use crate::{ensure, error, tri};

impl Layout {
    /// The composition `R` of this layout `A` with `B`.
    ///
    /// **Law:** `R(i) = A(B(i))`. Past the end of `A`, the last leaf of its coalesced form keeps
    /// counting. `R` nests like `B`, with each leaf replaced by its pieces.
    ///
    /// It is refused where a step of `B` would carry from one leaf of `A` into the next in a way
    /// that `R`'s leaves cannot follow, and if `B` has a negative stride.
    ///
    /// ```
    /// use tilewright::layout;
    ///
    /// let a = layout!((10, 2) : (16, 4));
    /// assert_eq!(a.compose(&layout!((3, 4) : (1, 5)))?, layout!((3, (2, 2)) : (16, (80, 4))));
    /// // The offsets are 0, 6, 7, 8, 9, 15, and no layout has them.
    /// assert!(layout!((4, 6, 8) : (2, 3, 5)).compose(&layout!(6 : 3)).is_err());
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub const fn compose(&self, inner: &Self) -> Result<Self, Error> {
        Ok(context!(self.compose_leaves(inner), "cannot compose ", *self, " with ", *inner))
    }

    /// How many elements a copy between this layout `A` and `B` can move as one vector.
    ///
    /// **Law:** the largest `n`, at most the size of `B`'s right inverse `R`, with `A(R(k)) = k`
    /// for every `k < n`.
    pub const fn max_common_vector(&self, other: &Self) -> Result<i64, Error> {
        const MOST_SINGLE_STEPS: i64 = 1 << 16;
        let inverse = other.right_inverse();
        let mut digits = Digits::of(self);
        // Whole blocks agree for as long as no digit carries.
        let (mut common, mut leaf) = (1, 0);
        while leaf < inverse.shape.len {
            if digits.split(inverse.strides[leaf]) != common as i128 {
                return Ok(common);
            }
            let size = inverse.shape.values[leaf];
            let steps = digits.steps_without_carry(size);
            digits.advance(steps);
            common *= steps;
            if steps < size {
                break;
            }
            leaf += 1;
        }
        // The first carry may lie inside the next block, and two carries may cancel.
        let start = common;
        while common < inverse.size()
            && digits.split(inverse.offset_in_loop(common)) == common as i128
        {
            common += 1;
            ensure!(
                common - start < MOST_SINGLE_STEPS,
                Limit,
                "cannot find the common vector of ",
                *self,
                " and ",
                *other,
                ": their leaves do not line up, and the limit is ",
                MOST_SINGLE_STEPS,
                " single steps"
            );
        }
        Ok(common)
    }

    const fn compose_leaves(&self, inner: &Self) -> Result<Self, Error> {
        tri!(inner.refuse_negative_strides());
        let mut digits = Digits::of(self);
        let mut builder = LayoutBuilder::new();
        let mut leaf = 0;
        while leaf < inner.shape.len {
            builder.open_like(inner, leaf);
            let (size, mut step) = (inner.shape.values[leaf], inner.strides[leaf]);
            if size == 1 {
                builder.push(1, 0);
            }
            let mut left = size;
            while left > 1 {
                let stride = digits.split(step);
                let piece = digits.steps_until_wrap(left);
                if left % piece != 0 || !digits.advance(piece) {
                    return Err(carry(left, step, piece));
                }
                if left == size && piece < size {
                    builder.shape.open();
                }
                builder.push(piece as i128, stride);
                left /= piece;
                if left > 1 {
                    step *= piece;
                } else if piece < size {
                    builder.shape.close();
                }
            }
            builder.close_like(inner, leaf);
            leaf += 1;
        }
        builder.finish()
    }
}

const fn carry(size: i64, stride: i64, piece: i64) -> Error {
    if size % piece == 0 {
        let reason = " adds up with the runs before it, and carries out of a leaf";
        return error!(Incompatible, "a run of ", piece, " steps of ", stride, reason);
    }
    let (wraps, uneven) = (" wraps around a leaf after ", " steps, which does not divide ");
    error!(Incompatible, "a run of ", size, " steps of ", stride, wraps, piece, uneven, size)
}

/// Indices of a layout as digits over its coalesced leaves. The last digit has no bound.
struct Digits {
    leaves: Leaves,
    bounded: usize,
    /// The bounded digits of the step that was split last.
    step: [i64; MAX_LEAVES],
    /// The highest value that each bounded digit takes, over all the steps taken so far.
    reached: [i64; MAX_LEAVES],
}

impl Digits {
    const fn of(layout: &Layout) -> Self {
        let leaves = Leaves::of(layout, true);
        let bounded = if leaves.len == 0 { 0 } else { leaves.len - 1 };
        Self { leaves, bounded, step: [0; MAX_LEAVES], reached: [0; MAX_LEAVES] }
    }

    /// Makes `index` the current step, and gives its offset.
    const fn split(&mut self, mut index: i64) -> i128 {
        let (mut offset, mut leaf) = (0, 0);
        while leaf < self.bounded {
            let size = self.leaves.sizes[leaf];
            self.step[leaf] = index % size;
            offset += index % size * self.leaves.strides[leaf];
            index /= size;
            leaf += 1;
        }
        offset as i128 + index as i128 * self.leaves.strides[leaf] as i128
    }

    /// How many multiples of the step, at most `most`, keep every digit in bounds from 0.
    const fn steps_until_wrap(&self, most: i64) -> i64 {
        self.steps_from(&[0; MAX_LEAVES], most)
    }

    /// The same, on top of the steps already taken.
    const fn steps_without_carry(&self, most: i64) -> i64 {
        self.steps_from(&self.reached, most)
    }

    const fn steps_from(&self, start: &[i64; MAX_LEAVES], mut most: i64) -> i64 {
        let mut leaf = 0;
        while leaf < self.bounded {
            if self.step[leaf] != 0 {
                let steps = (self.leaves.sizes[leaf] - 1 - start[leaf]) / self.step[leaf] + 1;
                most = if steps < most { steps } else { most };
            }
            leaf += 1;
        }
        most
    }

    /// Takes the multiples of the step below `count`. False if a digit then carries.
    const fn advance(&mut self, count: i64) -> bool {
        let mut leaf = 0;
        while leaf < self.bounded {
            let reach = (count - 1) * self.step[leaf];
            if reach >= self.leaves.sizes[leaf] - self.reached[leaf] {
                return false;
            }
            self.reached[leaf] += reach;
            leaf += 1;
        }
        true
    }
}
