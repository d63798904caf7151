//! What Hopper's copy engine (TMA) and tensor cores (wgmma) ask of memory, and the plan of a
//! block's shared memory and registers.
//!
//! Each constructor is a proof: it returns what the hardware must be told, or the rule that is
//! broken. Each value can be declared in a kernel, for the headers of the same names.

mod registers;
mod shared_plan;
mod tensor_map;
mod tma_tile;
mod wgmma;

pub use registers::RegisterSplit;
pub use shared_plan::{Region, RegionKind, SharedPlan, SharedPlanner};
pub use tensor_map::{MapDimension, MapWindows, TensorMapSpec};
pub use tma_tile::TmaTile;
pub use wgmma::{Wgmma, WgmmaOperand};

use crate::error::Error;
use crate::layout::SwizzledLayout;
use crate::layout::atom::{Major, SwizzleSpan};
use crate::{ensure, error, tri};

/// The most dimensions of a tensor map.
pub const MAX_MAP_RANK: usize = 5;

/// The usual `(mn, k)` tile for TMA and wgmma: boxes back to back, each one swizzle span wide,
/// with the widest span that divides the contiguous mode.
///
/// ```
/// use tilewright::layout::{atom::Major, hopper::swizzled_tile};
///
/// let tile = swizzled_tile([128, 64], Major::K, 2)?;
/// assert_eq!(tile.to_string(), "Sw<3,3,3> o 0 o (128,64):(64,1)");
/// # Ok::<(), tilewright::Error>(())
/// ```
pub const fn swizzled_tile(
    lengths: [i64; 2],
    major: Major,
    element_bytes: i64,
) -> Result<SwizzledLayout, Error> {
    let contiguous = lengths[matches!(major, Major::K) as usize];
    let row_bytes = contiguous.saturating_mul(element_bytes);
    ensure!(
        row_bytes > 0 && row_bytes % 16 == 0,
        Hardware,
        "the tile ",
        lengths.as_slice(),
        " has rows of ",
        row_bytes,
        " bytes, which is no multiple of 16"
    );
    let span = SwizzleSpan::ALL[(row_bytes | 128).trailing_zeros() as usize - 4];
    span.tile(lengths, major, element_bytes)
}

/// The hardware's swizzle that `tile` has.
const fn span_of(tile: &SwizzledLayout, element_bytes: i64) -> Result<SwizzleSpan, Error> {
    ensure!(tile.start() == 0, Hardware, "it starts at ", tile.start(), " instead of 0");
    let (swizzle, widest) = (tile.swizzle(), tri!(SwizzleSpan::B128.swizzle(element_bytes)));
    if swizzle.is_none() {
        return Ok(SwizzleSpan::None);
    }
    if swizzle.bits() <= 3 && swizzle.base() == widest.base() && swizzle.shift() == 3 {
        return Ok(SwizzleSpan::ALL[swizzle.bits() as usize]);
    }
    let known = "the hardware's swizzles for these elements are Sw<B,";
    Err(error!(Hardware, known, widest.base(), ",3> with B up to 3"))
}

/// The bytes to which a tile with this swizzle is aligned: the pattern follows address bits.
const fn tile_alignment(span: SwizzleSpan) -> i64 {
    8 * span.bytes()
}
