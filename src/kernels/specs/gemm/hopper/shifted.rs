//! The buffer in which a warp shifts the rows of a piece to where they lie in the output's chunks.

use super::tiles::{SPAN_BYTES, WARP_ROWS};
use crate::error::Error;
use crate::layout::Swizzle;
use crate::layout::analysis::{Access, listed_conflicts};
use crate::{ensure, prove, tri, try_layout};

const CHUNK_BYTES: i64 = 16;
/// In bytes, each an odd number of chunks: of eight rows with a ring of two pieces, and of the
/// rows of a piece of the addend, which has the buffer before them.
pub(super) const RING_PITCH: i64 = 2 * SPAN_BYTES as i64 + CHUNK_BYTES;
pub(super) const ADDEND_PITCH: i64 = SPAN_BYTES as i64 + CHUNK_BYTES;
pub(super) const BUFFER_BYTES: i64 = WARP_ROWS as i64 * ADDEND_PITCH;
const _: () = assert!(8 * RING_PITCH <= BUFFER_BYTES);

prove!(chunks_are_conflict_free());
prove!(addend_is_conflict_free());
prove!(ends_conflict_at_most(2));

/// Staging reaches one chunk of each row, whichever of its words a shift gives each lane, and so
/// does reading the rows' starts. A line is eight chunks of the ring, from any one on.
const fn chunks_are_conflict_free() -> Result<(), Error> {
    let down = tri!(try_layout!(((4, 8), 16) : ((1, RING_PITCH / 4), 4)));
    tri!(Access::starts(&down.unswizzled(), 4, 1).conflict_free());
    let along = tri!(try_layout!(((8, 4), 16) : ((1, RING_PITCH / CHUNK_BYTES), 1)));
    Access::starts(&along.unswizzled(), CHUNK_BYTES, 1).conflict_free()
}

/// The addend is written along the rows, and `ldmatrix` reads it down them.
const fn addend_is_conflict_free() -> Result<(), Error> {
    let (rows, chunks) = (WARP_ROWS as i64, ADDEND_PITCH / CHUNK_BYTES);
    let along = tri!(try_layout!((32, (2, rows)) : (1, (32, ADDEND_PITCH / 2))));
    tri!(Access::starts(&along.unswizzled(), 2, 1).conflict_free());
    let down = tri!(try_layout!(((rows, 2), 4) : ((chunks, 1), 2)));
    Access::starts(&down.unswizzled(), CHUNK_BYTES, 1).conflict_free()
}

/// Eight lanes read the chunk in which each of four rows ends: for each, the same or the next.
const fn ends_conflict_at_most(degree: i64) -> Result<(), Error> {
    let mut later = 0;
    while later < 1 << 4 {
        let (mut places, mut lane) = ([None; 32], 0);
        while lane < 32 {
            let (row, element) = (lane / 8, lane % 8);
            let chunk = row * RING_PITCH + (later >> row & 1) * CHUNK_BYTES;
            places[lane as usize] = Some(chunk + 2 * element);
            lane += 1;
        }
        let found = tri!(listed_conflicts(&places, 2, Swizzle::NONE)).degree;
        ensure!(found <= degree, Hardware, "the ends of rows have a ", found, "-way bank conflict");
        later += 1;
    }
    Ok(())
}
