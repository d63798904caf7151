//! The arrangements of a tile among which the solver chooses.

use super::group::{BANK_BYTES, LINE_BYTES, max};
use crate::error::Error;
use crate::layout::atom::{Major, SwizzleSpan};
use crate::layout::hopper::{TmaTile, WgmmaOperand};
use crate::layout::{Layout, Swizzle, SwizzledLayout};
use crate::{ensure, error, tri};

/// No offset in shared memory has more bits.
const OFFSET_BITS: i64 = 18;
/// 15 ways to choose among the banks' bits, with fewer than `OFFSET_BITS` shifts; and the paddings.
pub(super) const MOST_ARRANGEMENTS: usize = 15 * OFFSET_BITS as usize + LINE_BYTES as usize;

/// The arrangements that [`solve`](super::solve) may choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allowed {
    /// The tile as it is; or else under a swizzle, of the fewest bits; or else with its rows
    /// padded, by the least.
    Anything,
    /// What TMA can load and store: the tile as it is, or else cut into boxes of one swizzle span,
    /// the widest first.
    Tma,
    /// Those of [`Tma`](Self::Tma) that wgmma can read.
    Wgmma,
}

#[derive(Clone, Copy)]
pub(super) enum Arrangement {
    Swizzled(Swizzle),
    Padded(i64),
    Boxes(SwizzleSpan),
}

impl Arrangement {
    pub const fn of(self, tile: &Layout, element_bytes: i64) -> Result<SwizzledLayout, Error> {
        match self {
            Self::Swizzled(swizzle) => Ok(tile.swizzled(swizzle)),
            Self::Padded(padding) => Ok(tri!(pad(tile, padding)).unswizzled()),
            Self::Boxes(span) => boxes(tile, span, element_bytes),
        }
    }
}

/// Arrangements, the preferred ones first.
pub(super) struct Arrangements {
    pub list: [Arrangement; MOST_ARRANGEMENTS],
    pub len: usize,
}

impl Arrangements {
    /// None of them splits an aligned run of `vector` elements.
    pub const fn new(
        tile: &Layout,
        element_bytes: i64,
        vector: i64,
        allowed: Allowed,
    ) -> Result<Self, Error> {
        let mut all =
            Self { list: [Arrangement::Swizzled(Swizzle::NONE); MOST_ARRANGEMENTS], len: 1 };
        if let Allowed::Anything = allowed {
            tri!(all.add_swizzles(tile, element_bytes, vector));
            let mut padding = vector;
            while padding * element_bytes < LINE_BYTES {
                all.push(Arrangement::Padded(padding));
                padding += vector;
            }
            return Ok(all);
        }
        let as_it_is = allowed.check(&tile.unswizzled(), element_bytes);
        all.len = as_it_is.is_ok() as usize;
        let mut spans = SwizzleSpan::ALL.as_slice();
        while let [narrower @ .., span] = spans {
            if let Ok(layout) = boxes(tile, *span, element_bytes)
                && allowed.check(&layout, element_bytes).is_ok()
            {
                all.push(Arrangement::Boxes(*span));
            }
            spans = narrower;
        }
        if all.len == 0 {
            tri!(as_it_is);
        }
        Ok(all)
    }

    /// Every swizzle that changes only bits which choose a bank.
    const fn add_swizzles(
        &mut self,
        tile: &Layout,
        element_bytes: i64,
        vector: i64,
    ) -> Result<(), Error> {
        let lowest = max(vector, BANK_BYTES / element_bytes).ilog2() as i64;
        let line = (LINE_BYTES / element_bytes).ilog2() as i64;
        let (used, mut bits) = (max(tile.bounds().1, 1).ilog2() as i64 + 1, 1);
        while lowest + bits <= line {
            let mut base = line - bits;
            while base >= lowest {
                let mut shift = bits;
                while base + shift + bits <= used && base + shift + bits <= OFFSET_BITS {
                    self.push(Arrangement::Swizzled(tri!(Swizzle::new(bits, base, shift))));
                    shift += 1;
                }
                base -= 1;
            }
            bits += 1;
        }
        Ok(())
    }

    const fn push(&mut self, arrangement: Arrangement) {
        self.list[self.len] = arrangement;
        self.len += 1;
    }
}

impl Allowed {
    const fn check(self, layout: &SwizzledLayout, element_bytes: i64) -> Result<(), Error> {
        tri!(TmaTile::new(layout, element_bytes));
        if let Self::Wgmma = self {
            tri!(WgmmaOperand::new(layout, element_bytes));
        }
        Ok(())
    }
}

/// The mode that starts with stride 1, and how many of its elements are contiguous.
const fn contiguous_mode(tile: &Layout) -> Result<(usize, i64), Error> {
    let mut mode = 0;
    while let Ok(leaves) = tile.mode(mode) {
        if leaves.coalesce().strides()[0] == 1 {
            return Ok((mode, leaves.coalesce().sizes()[0]));
        }
        mode += 1;
    }
    Err(error!(Incompatible, "no mode has stride 1"))
}

/// The tile with `padding` more elements after each contiguous row.
const fn pad(tile: &Layout, padding: i64) -> Result<Layout, Error> {
    let (row, sizes, strides) = (tri!(contiguous_mode(tile)).1, tile.sizes(), tile.strides());
    let (mut pitch, mut leaf) = (i64::MAX, 0);
    while leaf < sizes.len() {
        if sizes[leaf] > 1 && row <= strides[leaf] && strides[leaf] < pitch {
            pitch = strides[leaf];
        }
        leaf += 1;
    }
    let mut padded = [0; Layout::MAX_LEAVES];
    while leaf > 0 {
        leaf -= 1;
        let stride = if sizes[leaf] > 1 { strides[leaf] } else { 0 };
        ensure!(
            0 <= stride && (stride < row || stride % pitch == 0),
            Incompatible,
            "its rows are uneven"
        );
        padded[leaf] = stride.saturating_add((stride / pitch).saturating_mul(padding));
    }
    tile.with_strides(&padded)
}

/// The matrix as boxes of one span, with the same contiguous mode.
const fn boxes(
    tile: &Layout,
    span: SwizzleSpan,
    element_bytes: i64,
) -> Result<SwizzledLayout, Error> {
    ensure!(tile.rank() == 2, Incompatible, "only a matrix is cut into boxes");
    let major = if tri!(contiguous_mode(tile)).0 == 1 { Major::K } else { Major::Mn };
    span.tile([tri!(tile.mode(0)).size(), tri!(tile.mode(1)).size()], major, element_bytes)
}
