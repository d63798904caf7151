//! The tiled kernel's tables in shared memory, and proofs of the accesses that no shape changes.

use super::kernels::THREADS;
use crate::error::Error;
use crate::layout::Layout;
use crate::layout::analysis::Access;
use crate::{prove, tri};

/// The sizes of the kernel's `Run` and `Share`.
pub(super) const RUN_BYTES: u32 = 8;
pub(super) const SHARE_BYTES: u32 = 16;

/// A window holds the 16-bit places of up to eight of a chunk's units.
pub(super) const fn window_bytes(chunk: u32) -> u32 {
    2 * if chunk < 8 { chunk } else { 8 }
}

/// The table of windows has a row for each unit of a chunk. This is the distance between rows of
/// `length` windows: an odd multiple of what one phase of the threads that fill them puts in each.
pub(super) const fn window_pitch(chunk: u32, length: u32) -> u32 {
    let in_each = 128_u32.div_ceil(window_bytes(chunk) * chunk);
    (length.div_ceil(in_each) | 1) * in_each
}

/// Each group of `lanes` threads takes the next entry of a table.
const fn in_turn(entry_bytes: u32, lanes: u32) -> Result<(), Error> {
    conflict_free(entry_bytes, (lanes, 0), (THREADS / lanes, 1))
}

const fn conflict_free(bytes: u32, fast: (u32, u32), slow: (u32, u32)) -> Result<(), Error> {
    let fast = tri!(Layout::leaf(fast.0 as i64, fast.1 as i64));
    let threads = tri!(Layout::tuple(&[fast, tri!(Layout::leaf(slow.0 as i64, slow.1 as i64))]));
    Access::starts(&tri!(Layout::tuple(&[threads])).unswizzled(), bytes as i64, 1).conflict_free()
}

/// The lanes that store the ends of one run read its share: one lane, or up to a warp.
const fn shares_are_conflict_free() -> Result<(), Error> {
    let mut lanes = 1;
    while lanes <= 32 {
        tri!(in_turn(SHARE_BYTES, lanes));
        lanes *= 2;
    }
    Ok(())
}

/// Each lane fills the window of the next position. Only a pitch's remainder by the banks matters.
const fn windows_fill_without_conflicts() -> Result<(), Error> {
    let mut chunk = 1;
    while chunk <= 16 {
        let (bytes, mut length) = (window_bytes(chunk), 1);
        while length * bytes <= 128 {
            let pitch = window_pitch(chunk, length);
            tri!(conflict_free(bytes, (chunk, pitch), (32 / chunk, 1)));
            length = pitch + 1;
        }
        chunk *= 2;
    }
    Ok(())
}

// Listing the runs, and moving them along a fold.
prove!(in_turn(RUN_BYTES, 1));
// Reading where the tile lies.
prove!(in_turn(16, THREADS));
prove!(shares_are_conflict_free());
prove!(windows_fill_without_conflicts());
