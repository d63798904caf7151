//! The shared-memory tiles that wgmma reads and TMA writes.

use crate::error::Error;
use crate::layout::{Layout, Swizzle, SwizzledLayout};
use crate::{ensure, tri, try_layout};

/// Which mode of an `(mn, k)` operand is contiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Major {
    /// Neighbours along K are neighbours in memory.
    K,
    /// Neighbours along M (for A) or N (for B) are.
    Mn,
}

/// The swizzles of TMA and wgmma, by the length of the rows whose 16-byte pieces they exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SwizzleSpan {
    /// No swizzle: rows of 16 bytes.
    None,
    /// Rows of 32 bytes.
    B32,
    /// Rows of 64 bytes.
    B64,
    /// Rows of 128 bytes.
    B128,
}

impl SwizzleSpan {
    /// Every span, narrowest first.
    pub const ALL: [Self; 4] = [Self::None, Self::B32, Self::B64, Self::B128];

    /// The bytes in a row.
    pub const fn bytes(self) -> i64 {
        16 << self as i64
    }

    /// The swizzle, on offsets that count elements of 1, 2, 4, 8 or 16 bytes.
    pub const fn swizzle(self, element_bytes: i64) -> Result<Swizzle, Error> {
        let rule = "a swizzled element has 1, 2, 4, 8 or 16 bytes, not ";
        ensure!(matches!(element_bytes, 1 | 2 | 4 | 8 | 16), Hardware, rule, element_bytes);
        Swizzle::new(self as i64, 4 - element_bytes.ilog2() as i64, 3)
    }

    /// An `(mn, k)` tile as swizzled boxes laid back to back, each one span wide.
    pub const fn tile(
        self,
        lengths: [i64; 2],
        major: Major,
        element_bytes: i64,
    ) -> Result<SwizzledLayout, Error> {
        let (swizzle, along) =
            (tri!(self.swizzle(element_bytes)), matches!(major, Major::K) as usize);
        let (length, rows, width) =
            (lengths[along], lengths[1 - along], self.bytes() / element_bytes);
        let whole = " elements are not whole spans of ";
        ensure!(length % width == 0, Hardware, "rows of ", length, whole, self.bytes(), " bytes");
        let mut modes = [tri!(Layout::leaf(rows, width)); 2];
        modes[along] =
            tri!(try_layout!((width, length / width) : (1, rows.saturating_mul(width)))).coalesce();
        Ok(tri!(Layout::tuple(&modes)).swizzled(swizzle))
    }
}

/// wgmma's shared-memory atom: eight rows of one span, as `(mn, k)` to an offset in elements.
/// [`tile_to_shape`](SwizzledLayout::tile_to_shape) makes a tile of it.
///
/// ```
/// use tilewright::layout::atom::{Major, SwizzleSpan, wgmma_smem};
///
/// let atom = wgmma_smem(Major::K, SwizzleSpan::B128, 2)?;
/// assert_eq!(atom.to_string(), "Sw<3,3,3> o 0 o (8,64):(64,1)");
/// # Ok::<(), tilewright::Error>(())
/// ```
pub const fn wgmma_smem(
    major: Major,
    span: SwizzleSpan,
    element_bytes: i64,
) -> Result<SwizzledLayout, Error> {
    tri!(span.swizzle(element_bytes));
    let row = span.bytes() / element_bytes;
    span.tile(if let Major::K = major { [8, row] } else { [row, 8] }, major, element_bytes)
}
