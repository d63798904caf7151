//! Complements and inverses: the operations that take a layout's leaves by rising stride.

use super::context;
use super::layout::Layout;
use super::modes::Leaves;
use crate::error::Error;
use crate::{ensure, tri};

/// What a complement does with a gap that copies of the smaller strides cannot fill exactly.
#[derive(Clone, Copy)]
pub(super) enum Gaps {
    Refuse,
    LeaveAsPadding,
}

impl Layout {
    /// The layout `R` that fills the gaps of this layout `A`, up to at least `cover` offsets.
    ///
    /// **Law:** `R` is increasing, and `(filter(A), R)` hits each of `0..M` once, for the least
    /// possible `M >= cover`.
    pub const fn complement(&self, cover: i64) -> Result<Self, Error> {
        self.complement_with(cover, Gaps::Refuse)
    }

    /// The layout `R` that finds the offsets 0, 1, 2, .. in this layout `A`.
    ///
    /// **Law:** `A(R(i)) = i`. If `A` neither overlaps itself nor has a negative stride, no such
    /// layout is larger.
    pub const fn right_inverse(&self) -> Self {
        let leaves = Leaves::of(self, true);
        let order = leaves.by_stride();
        let (mut inverse, mut found, mut i) = (Leaves::new(), 1, 0);
        while i < leaves.len {
            if leaves.strides[order[i]] == found {
                inverse.push(leaves.sizes[order[i]], leaves.weight(order[i]));
                found *= leaves.sizes[order[i]];
            }
            i += 1;
        }
        inverse.to_part()
    }

    /// The layout `R` that takes each offset of this layout `A` back to its index.
    ///
    /// **Law:** `R(A(i)) = i`. Each stride must be positive, and divide the next larger one.
    pub const fn left_inverse(&self) -> Result<Self, Error> {
        Ok(context!(self.invert_leaves(), "cannot invert ", *self))
    }

    pub(super) const fn complement_with(&self, cover: i64, gaps: Gaps) -> Result<Self, Error> {
        Ok(context!(self.fill_gaps(cover, gaps), "cannot complement ", *self, " up to ", cover))
    }

    const fn fill_gaps(&self, cover: i64, gaps: Gaps) -> Result<Self, Error> {
        ensure!(cover > 0, Invalid, "the size to cover must be positive");
        tri!(self.refuse_negative_strides());
        let leaves = Leaves::of(self, false);
        let order = leaves.by_stride();
        let (mut complement, mut filled, mut i) = (Leaves::new(), 1, 0);
        while i < leaves.len {
            let (size, stride) = (leaves.sizes[order[i]], leaves.strides[order[i]]);
            let below = ", which the smaller strides span";
            ensure!(stride >= filled, Incompatible, "stride ", stride, " is below ", filled, below);
            ensure!(
                stride % filled == 0 || matches!(gaps, Gaps::LeaveAsPadding),
                Incompatible,
                "stride ",
                stride,
                " is not a multiple of ",
                filled,
                below
            );
            complement.push(stride / filled, filled);
            // No stride reaches `i64::MAX`, so saturating changes no answer.
            filled = size.saturating_mul(stride);
            i += 1;
        }
        complement.push((cover - 1) / filled + 1, filled);
        complement.to_layout()
    }

    const fn invert_leaves(&self) -> Result<Self, Error> {
        tri!(self.refuse_negative_strides());
        let leaves = Leaves::of(self, true);
        let order = leaves.by_stride();
        let (mut inverse, mut i) = (Leaves::new(), 0);
        let (mut last_size, mut last_stride, mut last_weight) = (1, 1, 0);
        while i < leaves.len {
            let stride = leaves.strides[order[i]];
            ensure!(stride != 0, Overlap, "a stride of 0 gives several indices one offset");
            ensure!(
                stride % last_stride == 0,
                Incompatible,
                "stride ",
                last_stride,
                " does not divide stride ",
                stride
            );
            ensure!(stride / last_stride >= last_size, Overlap, "two indices have offset ", stride);
            inverse.push(stride / last_stride, last_weight);
            (last_size, last_stride) = (leaves.sizes[order[i]], stride);
            last_weight = leaves.weight(order[i]);
            i += 1;
        }
        inverse.push(last_size, last_weight);
        inverse.to_layout()
    }
}
