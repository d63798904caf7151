//! Dividing a layout into tiles, and repeating a tile.

use super::context;
use super::int_tuple::{IntTuple, MAX_LEAVES};
use super::inverse::Gaps;
use super::layout::{Layout, LayoutBuilder};
use super::modes::Leaves;
use crate::error::Error;
use crate::{ensure, error, tri};

/// The right operand of a division or a product.
#[derive(Clone, Copy, Debug)]
pub enum Tiler<'a> {
    /// One layout, which acts on all the modes together.
    Whole(&'a Layout),
    /// Entry `k` acts on mode `k`. There may be fewer entries than modes.
    Modes(&'a [Layout]),
    /// The same, where `n` stands for `n:1`.
    Sizes(&'a [i64]),
}

#[derive(Clone, Copy)]
enum Operation {
    Compose,
    Divide,
    Multiply,
}

impl Layout {
    /// [`compose`](Self::compose), mode by mode. Modes beyond the tiler are dropped.
    pub const fn compose_by(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        self.apply(Operation::Compose, tiler)
    }

    /// Splits this layout `A` into `(tile, rest)`, or mode by mode into `((t0,r0),(t1,r1),..)`.
    ///
    /// **Law:** `compose(A, (B, complement(B, size(A))))`. That is `A`'s elements permuted, or, if
    /// `B` does not divide `A` evenly, a superset that runs past `A`'s end.
    pub const fn logical_divide(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        self.apply(Operation::Divide, tiler)
    }

    /// [`logical_divide`](Self::logical_divide) regrouped as `((t0,t1,..),(r0,r1,..))`.
    pub const fn zipped_divide(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        tri!(self.logical_divide(tiler)).zip(tiler)
    }

    /// [`logical_divide`](Self::logical_divide) regrouped as `((t0,t1,..),r0,r1,..)`.
    pub const fn tiled_divide(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        tri!(self.zipped_divide(tiler)).spread([false, true])
    }

    /// [`logical_divide`](Self::logical_divide) regrouped as `(t0,t1,..,r0,r1,..)`.
    pub const fn flat_divide(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        tri!(self.zipped_divide(tiler)).spread([true, true])
    }

    /// Repeats this layout `A` as `(A, places)`, or mode by mode as `((a0,p0),(a1,p1),..)`.
    ///
    /// **Law:** `places` nests like `B`, and two copies of `A` are disjoint where `B`'s offsets
    /// differ. `A` may be padded.
    pub const fn logical_product(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        self.apply(Operation::Multiply, tiler)
    }

    /// [`logical_product`](Self::logical_product) regrouped as `((a0,a1,..),(p0,p1,..))`.
    pub const fn zipped_product(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        tri!(self.logical_product(tiler)).zip(tiler)
    }

    /// [`logical_product`](Self::logical_product) regrouped as `((a0,a1,..),p0,p1,..)`.
    pub const fn tiled_product(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        tri!(self.zipped_product(tiler)).spread([false, true])
    }

    /// [`logical_product`](Self::logical_product) regrouped as `(a0,a1,..,p0,p1,..)`.
    pub const fn flat_product(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        tri!(self.zipped_product(tiler)).spread([true, true])
    }

    /// Copies of this layout side by side, as the blocks of a larger one.
    ///
    /// **Law:** with `(A, P)` the logical product, mode `k` is `(A_k, P_k)`. A missing mode is `1:0`.
    pub const fn blocked_product(&self, grid: &Self) -> Result<Self, Error> {
        Ok(context!(self.interleave(grid, false), "cannot repeat ", *self, " by ", *grid))
    }

    /// Copies of this layout interleaved: mode `k` is `(P_k, A_k)`, and otherwise as in
    /// [`blocked_product`](Self::blocked_product).
    pub const fn raked_product(&self, grid: &Self) -> Result<Self, Error> {
        Ok(context!(self.interleave(grid, true), "cannot repeat ", *self, " by ", *grid))
    }

    /// Repeats this layout until mode `k` has size `sizes[k]`.
    ///
    /// **Law:** the blocked product with the compact layout of the quotients, first mode fastest.
    pub const fn tile_to_shape(&self, sizes: &[i64]) -> Result<Self, Error> {
        self.blocked_product(&context!(self.repeats(sizes), "cannot tile ", *self, " to ", sizes))
    }

    /// One block's tile and where it starts: the tile of a division by `tiler`, at the coordinate
    /// `block` among the tiles. Modes for which `block` has `_` follow the tile's own.
    ///
    /// ```
    /// use tilewright::{int_tuple, layout, layout::Tiler};
    ///
    /// let a = layout!((512, 256) : (256, 1));
    /// let (tiles, start) = a.local_tile(Tiler::Sizes(&[128, 64]), &int_tuple!((2, _)))?;
    /// assert_eq!((tiles, start), (layout!((128, 64, 4) : (256, 1, 64)), 65536));
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub const fn local_tile(
        &self,
        tiler: Tiler<'_>,
        block: &IntTuple,
    ) -> Result<(Self, i64), Error> {
        let tiles = tri!(self.zipped_divide(tiler));
        let tile = tiles.mode_or_unit(0);
        let mut builder = LayoutBuilder::tuple();
        builder.append_modes(&tile, 0, tile.rank());
        let start = tiles.mode_or_unit(1).cut(block, &mut builder);
        let start = context!(start, "cannot take tile ", *block, " of ", tiles);
        Ok((tri!(builder.finish_tuple()), start))
    }

    /// One thread's elements and where they start. `threads` maps a position in a grid of threads
    /// to a thread's number, and that grid is repeated over this layout.
    ///
    /// **Law:** the threads' parts are disjoint, and together they are the whole layout. So the
    /// grid must divide each mode, and number its threads 0, 1, 2, .. once each.
    pub const fn local_partition(&self, threads: &Self, thread: i64) -> Result<(Self, i64), Error> {
        Ok(context!(self.share(threads, thread), "cannot partition ", *self, " among ", *threads))
    }

    const fn share(&self, threads: &Self, thread: i64) -> Result<(Self, i64), Error> {
        let positions = threads.right_inverse();
        ensure!(positions.size() == threads.size(), Invalid, "a thread number is missing");
        ensure!(0 <= thread && thread < threads.size(), OutOfRange, "there is no thread ", thread);
        let (mut sizes, mut mode) = ([0; MAX_LEAVES], 0);
        while mode < threads.rank() {
            sizes[mode] = threads.mode_or_unit(mode).size();
            tri!(quotient(self.mode_or_unit(mode).size(), sizes[mode], mode));
            mode += 1;
        }
        let parts = tri!(self.zipped_divide(Tiler::Sizes(sizes.split_at(mode).0)));
        Ok((parts.mode_or_unit(1), parts.offset_in_loop(positions.offset_in_loop(thread))))
    }

    const fn apply(&self, operation: Operation, tiler: Tiler<'_>) -> Result<Self, Error> {
        let (verb, preposition) = match (operation, tiler) {
            (Operation::Compose, Tiler::Whole(inner)) => return self.compose(inner),
            (Operation::Compose, _) => ("cannot compose ", " with "),
            (Operation::Divide, _) => ("cannot divide ", " by "),
            (Operation::Multiply, _) => ("cannot repeat ", " by "),
        };
        Ok(context!(self.apply_to_modes(operation, tiler), verb, *self, preposition, tiler))
    }

    const fn apply_to_modes(&self, operation: Operation, tiler: Tiler<'_>) -> Result<Self, Error> {
        let entries = match tiler {
            Tiler::Whole(operand) => return self.apply_whole(operation, operand),
            Tiler::Modes(modes) => modes.len(),
            Tiler::Sizes(sizes) => sizes.len(),
        };
        let rank = self.rank();
        ensure!(entries > 0, Invalid, "a tiler needs at least one entry");
        ensure!(entries <= rank, Incompatible, entries, " entries are too many for rank ", rank);
        let (mut builder, mut mode) = (LayoutBuilder::tuple(), 0);
        while mode < entries {
            let operand = match tiler {
                Tiler::Whole(operand) => *operand,
                Tiler::Modes(modes) => modes[mode],
                Tiler::Sizes(sizes) => tri!(Self::leaf(sizes[mode], 1)),
            };
            builder.append(&tri!(self.mode_or_unit(mode).apply_whole(operation, &operand)));
            mode += 1;
        }
        if !matches!(operation, Operation::Compose) {
            builder.append_modes(self, entries, rank);
        }
        builder.finish_tuple()
    }

    const fn apply_whole(&self, operation: Operation, operand: &Self) -> Result<Self, Error> {
        match operation {
            Operation::Compose => self.compose(operand),
            Operation::Divide => {
                let rest = tri!(operand.complement(self.size()));
                self.compose(&tri!(Self::tuple(&[*operand, rest])))
            }
            Operation::Multiply => Self::tuple(&[*self, tri!(self.places(operand))]),
        }
    }

    /// Where each copy of this layout starts.
    const fn places(&self, grid: &Self) -> Result<Self, Error> {
        let Some(cover) = self.size().checked_mul(grid.cosize()) else {
            return Err(error!(Overflow, self.size(), " * ", grid.cosize(), " overflows i64"));
        };
        let free = tri!(self.complement_with(cover, Gaps::LeaveAsPadding));
        let places = tri!(free.compose(grid));
        // Padding can leave too few free places, and composing then counts on past them. That is
        // surely sound only along a leaf that steps over the whole of this layout.
        if free.size() < grid.cosize() && free.strides[free.shape.len - 1] < self.cosize() {
            tri!(self.refuse_overlapping_copies(grid, &places));
        }
        Ok(places)
    }

    const fn refuse_overlapping_copies(&self, grid: &Self, places: &Self) -> Result<(), Error> {
        const MOST_COPIES: i64 = 128;
        let few = "its padding leaves too few free places";
        ensure!(
            grid.size() <= MOST_COPIES,
            Limit,
            few,
            " to check more than ",
            MOST_COPIES,
            " copies"
        );
        let leaves = Leaves::of(self, false);
        let order = leaves.by_stride();
        let mut pair = 0;
        while pair < grid.size() * grid.size() {
            let (i, j) = (pair / grid.size(), pair % grid.size());
            if j < i && grid.offset_in_loop(i) != grid.offset_in_loop(j) {
                let distance = places.offset_in_loop(i) - places.offset_in_loop(j);
                let overlap = spans(&leaves, order.split_at(leaves.len).0, distance.abs());
                ensure!(!overlap, Overlap, few, ": copies ", j, " and ", i, " would overlap");
            }
            pair += 1;
        }
        Ok(())
    }

    const fn interleave(&self, grid: &Self, raked: bool) -> Result<Self, Error> {
        let mut modes = LayoutBuilder::tuple();
        modes.append_modes(grid, 0, grid.rank());
        let places = tri!(self.places(&tri!(modes.finish_tuple())));
        let (first, second) = if raked { (&places, self) } else { (self, &places) };
        let (mut builder, mut mode) = (LayoutBuilder::tuple(), 0);
        while mode < self.rank() || mode < grid.rank() {
            builder.shape.open();
            builder.append(&first.mode_or_unit(mode));
            builder.append(&second.mode_or_unit(mode));
            builder.shape.close();
            mode += 1;
        }
        builder.finish_tuple()
    }

    const fn repeats(&self, sizes: &[i64]) -> Result<Self, Error> {
        ensure!(sizes.len() >= self.rank(), Incompatible, "the shape has too few modes");
        let (mut counts, mut mode) = (tri!(IntTuple::flat(sizes)), 0);
        while mode < sizes.len() {
            counts.values[mode] = tri!(quotient(sizes[mode], self.mode_or_unit(mode).size(), mode));
            mode += 1;
        }
        Self::compact(&counts)
    }

    const fn zip(&self, tiler: Tiler<'_>) -> Result<Self, Error> {
        let entries = match tiler {
            Tiler::Whole(_) => return Ok(*self),
            Tiler::Modes(modes) => modes.len(),
            Tiler::Sizes(sizes) => sizes.len(),
        };
        let (mut builder, mut half) = (LayoutBuilder::tuple(), 0);
        while half < 2 {
            builder.shape.open();
            let mut mode = 0;
            while mode < entries {
                builder.append(&self.mode_or_unit(mode).mode_or_unit(half));
                mode += 1;
            }
            if half == 1 {
                builder.append_modes(self, entries, self.rank());
            }
            builder.shape.close();
            half += 1;
        }
        builder.finish_tuple()
    }

    /// Lifts the entries of the chosen halves to the top level. A tuple of one entry stays.
    const fn spread(&self, halves: [bool; 2]) -> Result<Self, Error> {
        let (mut builder, mut half) = (LayoutBuilder::tuple(), 0);
        while half < 2 {
            let mode = self.mode_or_unit(half);
            if halves[half] && mode.rank() > 1 {
                builder.append_modes(&mode, 0, mode.rank());
            } else {
                builder.append(&mode);
            }
            half += 1;
        }
        builder.finish_tuple()
    }
}

const fn quotient(whole: i64, part: i64, mode: usize) -> Result<i64, Error> {
    ensure!(whole > 0, Invalid, "sizes must be positive");
    ensure!(
        whole % part == 0,
        Incompatible,
        "in mode ",
        mode,
        ", ",
        part,
        " does not divide ",
        whole
    );
    Ok(whole / part)
}

/// Whether two offsets of these leaves lie `distance` apart. In `order`, each stride must exceed
/// what the ones before it span.
const fn spans(leaves: &Leaves, order: &[usize], distance: i64) -> bool {
    let [smaller @ .., leaf] = order else { return distance == 0 };
    let (size, stride) = (leaves.sizes[*leaf], leaves.strides[*leaf]);
    let (steps, left) = (distance / stride, distance % stride);
    steps < size && spans(leaves, smaller, left)
        || left > 0 && steps + 1 < size && spans(leaves, smaller, stride - left)
}
