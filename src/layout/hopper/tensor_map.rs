//! What a tensor map says, checked against each of the driver's rules.

use super::tma_tile::MAX_BOX_LENGTH;
use super::{MAX_MAP_RANK, TmaTile};
use crate::element::ScalarKind;
use crate::error::Error;
use crate::layout::atom::SwizzleSpan;
use crate::layout::{Strided, context};
use crate::{ensure, tri};

/// One dimension of a tensor map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapDimension {
    /// The tensor's length.
    pub length: usize,
    /// The tensor's stride, in elements.
    pub stride: isize,
    /// The elements that a box takes along it.
    pub box_length: usize,
    /// A box takes every `step`-th element.
    pub step: usize,
}

impl MapDimension {
    /// A dimension of length 1, which changes nothing.
    pub const UNIT: Self = Self { length: 1, stride: 0, box_length: 1, step: 1 };
}

/// The windows of a convolution over a map's W and H, for TMA's im2col mode. A box then has the
/// same tap of consecutive windows, and runs on across rows and images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapWindows {
    /// Where the first window starts, along W and along H. Each dimension's step leads to the next.
    pub first: [isize; 2],
    /// The windows along W and along H.
    pub counts: [usize; 2],
    /// The windows in a box.
    pub pixels: usize,
}

/// A tensor and the box in which TMA copies it: a tensor map, but for its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMapSpec {
    element: ScalarKind,
    span: SwizzleSpan,
    rank: usize,
    dimensions: [MapDimension; MAX_MAP_RANK],
    rounds_to_tf32: bool,
    /// In im2col mode: the lower and the upper corner, and the pixels of a box.
    windows: Option<([[i8; 2]; 2], u16)>,
}

impl TensorMapSpec {
    /// The map that copies tiles of `view`. The view's offset is left to the map's address.
    pub const fn of_tiles(
        view: &Strided,
        element: ScalarKind,
        tile: &TmaTile,
    ) -> Result<Self, Error> {
        let spec = Self::arrange(view, element, tile);
        Ok(context!(spec, "TMA cannot copy the view ", *view, " in tiles of ", *tile.layout()))
    }

    const fn arrange(view: &Strided, element: ScalarKind, tile: &TmaTile) -> Result<Self, Error> {
        let (order, bytes) = (tile.order(), element.bytes() as i64);
        ensure!(view.rank() == order.len(), Incompatible, "their ranks differ");
        let same = bytes == tile.element_bytes();
        ensure!(
            same,
            Incompatible,
            "their elements have ",
            bytes,
            " and ",
            tile.element_bytes(),
            " bytes"
        );
        let (mut dimensions, mut i) = ([MapDimension::UNIT; MAX_MAP_RANK], 0);
        while i < order.len() {
            let (length, stride) = (view.lengths()[order[i]], view.strides()[order[i]]);
            let box_length = tile.box_lengths()[order[i]] as usize;
            dimensions[i] = MapDimension { length, stride, box_length, step: 1 };
            i += 1;
        }
        Self::new(element, dimensions.split_at(order.len()).0, tile.span())
    }

    /// The map with these dimensions, innermost first.
    pub const fn new(
        element: ScalarKind,
        dimensions: &[MapDimension],
        span: SwizzleSpan,
    ) -> Result<Self, Error> {
        let (rank, bytes) = (dimensions.len(), element.bytes());
        ensure!(
            1 <= rank && rank <= MAX_MAP_RANK,
            Hardware,
            "a tensor map has 1 to 5 dimensions, not ",
            rank
        );
        let unused = [MapDimension::UNIT; MAX_MAP_RANK];
        let mut spec =
            Self { element, span, rank, dimensions: unused, rounds_to_tf32: false, windows: None };
        let mut i = 0;
        while i < rank {
            spec.dimensions[i] = tri!(checked(dimensions[i], i == 0, bytes));
            i += 1;
        }
        let row = dimensions[0].box_length * bytes;
        ensure!(
            row.is_multiple_of(16),
            Hardware,
            "a box's rows have ",
            row,
            " bytes, which is no multiple of 16"
        );
        let fits = matches!(span, SwizzleSpan::None) || row as i64 <= span.bytes();
        ensure!(
            fits,
            Hardware,
            "a box's rows have ",
            row,
            " bytes, but its swizzle spans ",
            span.bytes()
        );
        Ok(spec)
    }

    /// The same map in im2col mode, for `tw::load_pixels`. Its dimensions are C, W, H and images.
    pub const fn of_windows(mut self, windows: MapWindows) -> Result<Self, Error> {
        let MapWindows { first, counts, pixels } = windows;
        ensure!(self.rank == 4, Hardware, "a map of windows has 4 dimensions, not ", self.rank);
        ensure!(
            1 <= pixels && pixels <= 1024,
            Hardware,
            "a box has 1 to 1024 pixels, not ",
            pixels
        );
        let (mut corners, mut d) = ([[0; 2]; 2], 0);
        while d < 2 {
            let MapDimension { length, step, .. } = self.dimensions[d + 1];
            ensure!(counts[d] > 0, Hardware, "a map of windows needs one along each axis");
            let lower = first[d] as i128;
            let upper = lower + (counts[d] as i128 - 1) * step as i128 + 1 - length as i128;
            ensure!(
                lower as i8 as i128 == lower && upper as i8 as i128 == upper,
                Hardware,
                counts[d],
                " windows from ",
                lower as i64,
                " on do not start and end within 127 of the ends of a length of ",
                length
            );
            (corners[0][d], corners[1][d]) = (lower as i8, upper as i8);
            d += 1;
        }
        self.windows = Some((corners, pixels as u16));
        Ok(self)
    }

    /// In im2col mode: how far the windows' starts reach past the tensor's lower and upper corner,
    /// along W and along H, and the pixels of a box.
    pub const fn windows(&self) -> Option<([[i8; 2]; 2], u16)> {
        self.windows
    }

    /// Refuses a map through which a store would write outside the tensor: TMA writes the last 16
    /// bytes of a row whole, even where the row ends inside them.
    pub const fn check_stores(&self) -> Result<(), Error> {
        let row = self.dimensions[0].length * self.element.bytes();
        let rule = " bytes, which is no multiple of 16, and it would write past their ends";
        ensure!(row.is_multiple_of(16), Hardware, "TMA cannot store rows of ", row, rule);
        Ok(())
    }

    /// Makes loads round f32 elements to tf32. wgmma alone would cut their low bits off.
    pub const fn rounding_to_tf32(self) -> Self {
        Self { rounds_to_tf32: matches!(self.element, ScalarKind::F32), ..self }
    }

    /// Whether loads round to tf32.
    pub const fn rounds_to_tf32(&self) -> bool {
        self.rounds_to_tf32
    }

    /// The type of the elements.
    pub const fn element(&self) -> ScalarKind {
        self.element
    }

    /// The swizzle of a box in shared memory.
    pub const fn span(&self) -> SwizzleSpan {
        self.span
    }

    /// The dimensions, innermost first.
    pub const fn dimensions(&self) -> &[MapDimension] {
        self.dimensions.split_at(self.rank).0
    }
}

const fn checked(
    dimension: MapDimension,
    innermost: bool,
    bytes: usize,
) -> Result<MapDimension, Error> {
    let MapDimension { length, stride, box_length, step } = dimension;
    // The driver takes 2^32, but coordinates are signed.
    ensure!(
        1 <= length && length <= 1 << 31,
        Hardware,
        "a length of ",
        length,
        " is not from 1 to 2^31"
    );
    let most_step: usize = if innermost { 1 } else { 8 };
    ensure!(
        1 <= step && step <= most_step,
        Hardware,
        "a step of ",
        step,
        " is not from 1 to ",
        most_step
    );
    let side = box_length.saturating_mul(step);
    ensure!(
        1 <= side && side <= MAX_BOX_LENGTH as usize,
        Hardware,
        "a box's side of ",
        side,
        " is not from 1 to 256"
    );
    if length == 1 {
        // Its stride is never used, so any is taken.
        return Ok(MapDimension { stride: 0, ..dimension });
    }
    let pitch = (stride as i64).saturating_mul(bytes as i64);
    if innermost {
        ensure!(
            stride == 1,
            Hardware,
            "the dimension that is contiguous in the tile has stride ",
            stride,
            ", not 1"
        );
    } else {
        ensure!(pitch % 16 == 0, Hardware, "a stride of ", pitch, " bytes is no multiple of 16");
        ensure!(
            0 <= pitch && pitch < 1 << 40,
            Hardware,
            "a stride of ",
            pitch,
            " bytes is not from 0 to 2^40"
        );
    }
    Ok(dimension)
}
