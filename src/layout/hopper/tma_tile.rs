//! A shared-memory tile as the boxes that TMA copies.

use super::{MAX_MAP_RANK, span_of, tile_alignment};
use crate::error::Error;
use crate::layout::atom::SwizzleSpan;
use crate::layout::{Layout, SwizzledLayout, context};
use crate::{ensure, tri};

/// The longest side of a box.
pub(super) const MAX_BOX_LENGTH: i64 = 256;

/// A tile that TMA can fill, cut into equal boxes. Mode `i` of its layout is dimension `i` of the
/// views that it is copied from.
///
/// ```
/// use tilewright::layout::{atom::Major, hopper::{TmaTile, swizzled_tile}};
///
/// let tile = TmaTile::new(&swizzled_tile([128, 128], Major::K, 2)?, 2)?;
/// assert_eq!((tile.box_lengths(), tile.boxes()), ([128, 64].as_slice(), 2));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TmaTile {
    layout: SwizzledLayout,
    element_bytes: i64,
    span: SwizzleSpan,
    box_lengths: [i64; MAX_MAP_RANK],
    /// Boxes along each mode.
    counts: [i64; MAX_MAP_RANK],
    order: [usize; MAX_MAP_RANK],
}

impl TmaTile {
    /// Finds the largest box, or says which of TMA's rules the layout breaks.
    pub const fn new(layout: &SwizzledLayout, element_bytes: i64) -> Result<Self, Error> {
        Ok(context!(Self::cut(layout, element_bytes), "TMA cannot address ", *layout))
    }

    const fn cut(layout: &SwizzledLayout, element_bytes: i64) -> Result<Self, Error> {
        let (span, rank) = (tri!(span_of(layout, element_bytes)), layout.layout().rank());
        ensure!(rank <= MAX_MAP_RANK, Hardware, "it has ", rank, " modes, and a tensor map has 5");
        ensure!(element_bytes <= 8, Hardware, "its elements have more than 8 bytes");
        let (ones, order) = ([1; MAX_MAP_RANK], [0, 1, 2, 3, 4]);
        let mut tile =
            Self { layout: *layout, element_bytes, span, box_lengths: ones, counts: ones, order };
        let mut modes = [Layout::UNIT; MAX_MAP_RANK];
        let mut mode = 0;
        while mode < rank {
            modes[mode] = tri!(layout.layout().mode(mode)).coalesce();
            mode += 1;
        }
        // A box is dense: each next dimension is the mode whose first leaf continues it.
        let (mut dimension, mut volume, mut candidate) = (0, 1, 0);
        while candidate < rank {
            let mode = tile.order[candidate];
            let (length, stride) = (modes[mode].sizes()[0], modes[mode].strides()[0]);
            candidate += 1;
            if stride == volume && length > 1 {
                tile.box_lengths[mode] = largest_side(length);
                tile.order.swap(dimension, candidate - 1);
                volume *= tile.box_lengths[mode];
                dimension += 1;
                candidate = dimension;
            }
        }
        ensure!(dimension > 0, Hardware, "no mode starts with stride 1");
        tri!(tile.check_rows());
        tri!(tile.count_boxes(modes.split_at(rank).0, volume));
        Ok(tile)
    }

    const fn check_rows(&self) -> Result<(), Error> {
        let row = self.box_lengths[self.order[0]] * self.element_bytes;
        let span = self.span.bytes();
        ensure!(
            row % 16 == 0,
            Hardware,
            "its rows have ",
            row,
            " bytes, which is no multiple of 16"
        );
        let fits = matches!(self.span, SwizzleSpan::None) || row == span;
        ensure!(fits, Hardware, "its rows have ", row, " bytes, but its swizzle spans ", span);
        Ok(())
    }

    /// Whatever a box leaves of the modes must place whole boxes apart, at aligned addresses.
    const fn count_boxes(&mut self, modes: &[Layout], volume: i64) -> Result<(), Error> {
        let (mut mode, mut places) = (0, tri!(Layout::leaf(volume, 1)));
        while mode < modes.len() {
            self.counts[mode] = modes[mode].size() / self.box_lengths[mode];
            let starts = tri!(Layout::leaf(self.counts[mode], self.box_lengths[mode]));
            let starts = tri!(modes[mode].compose(&starts)).coalesce();
            let mut leaf = 0;
            while self.counts[mode] > 1 && leaf < starts.strides().len() {
                let apart = starts.strides()[leaf].saturating_mul(self.element_bytes);
                let alignment = self.alignment();
                let rule = " bytes apart, which is no positive multiple of ";
                ensure!(
                    apart > 0 && apart % alignment == 0,
                    Hardware,
                    "its boxes are ",
                    apart,
                    rule,
                    alignment
                );
                leaf += 1;
            }
            places = tri!(places.append(&starts));
            mode += 1;
        }
        // In order of stride, each leaf must step past all that the smaller ones reach.
        let places = places.coalesce();
        let (sizes, strides) = (places.sizes(), places.strides());
        let mut leaf = 0;
        while leaf < sizes.len() {
            let (mut other, mut reach) = (0, 0);
            while other < sizes.len() {
                if other != leaf && strides[other] <= strides[leaf] {
                    reach += (sizes[other] - 1) * strides[other];
                }
                other += 1;
            }
            ensure!(reach < strides[leaf], Overlap, "its boxes overlap");
            leaf += 1;
        }
        Ok(())
    }

    /// The tile's layout.
    pub const fn layout(&self) -> &SwizzledLayout {
        &self.layout
    }

    /// The bytes of an element.
    pub const fn element_bytes(&self) -> i64 {
        self.element_bytes
    }

    /// The swizzle.
    pub const fn span(&self) -> SwizzleSpan {
        self.span
    }

    /// The mode of each of the tensor map's dimensions, innermost first.
    pub const fn order(&self) -> &[usize] {
        self.order.split_at(self.layout.layout().rank()).0
    }

    /// A box's length along each mode.
    pub const fn box_lengths(&self) -> &[i64] {
        self.box_lengths.split_at(self.layout.layout().rank()).0
    }

    /// The number of boxes, and so of instructions that copy the tile.
    pub const fn boxes(&self) -> i64 {
        let [a, b, c, d, e] = self.counts;
        a * b * c * d * e
    }

    /// Where a box starts along each mode. Boxes are numbered with the first mode fastest.
    pub const fn box_start(&self, mut index: i64) -> [i64; MAX_MAP_RANK] {
        let (mut start, mut mode) = ([0; MAX_MAP_RANK], 0);
        while mode < MAX_MAP_RANK {
            start[mode] = index % self.counts[mode] * self.box_lengths[mode];
            index /= self.counts[mode];
            mode += 1;
        }
        start
    }

    /// Where a box starts in shared memory, in bytes.
    pub const fn box_offset(&self, index: i64) -> i64 {
        let layout = self.layout.layout();
        layout.offset_at(self.box_start(index).split_at(layout.rank()).0) * self.element_bytes
    }

    /// The bytes that a copy of the tile moves, and that its barrier expects.
    pub const fn bytes(&self) -> i64 {
        self.layout.size().saturating_mul(self.element_bytes)
    }

    /// The bytes of shared memory that it spans.
    pub const fn footprint(&self) -> i64 {
        self.layout.layout().cosize().saturating_mul(self.element_bytes)
    }

    /// The bytes to which its start must be aligned.
    pub const fn alignment(&self) -> i64 {
        tile_alignment(self.span)
    }
}

/// The longest side that divides `length`. Of a longer run, only a multiple of 8 keeps the next
/// box aligned.
const fn largest_side(length: i64) -> i64 {
    if length <= MAX_BOX_LENGTH {
        return length;
    }
    let mut side = MAX_BOX_LENGTH;
    while side > 0 && length % side != 0 {
        side -= 8;
    }
    if side == 0 { 1 } else { side }
}
