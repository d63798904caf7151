//! Plans the kernels that use no shared memory.

use super::choose::early_blocks;
use super::kernels::{DIRECT_BLOCKS, DIRECT_UNITS, THREADS};
use super::params::{DirectAxis, DirectParams, RowParams, divisor};
use super::walk::{CHUNK_BYTES, SECTOR_BYTES, Walk, alignment};
use crate::codegen::{In, Out};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::static_array::StaticallyIndexedArray as Array;

pub(super) fn blocks(params: &DirectParams) -> u64 {
    params.units.div_ceil((THREADS * DIRECT_UNITS).into())
}

/// The first axis is contiguous on both sides, and there is neither a cast nor a swizzle.
pub(super) fn row_params(walk: &Walk, card: &Properties) -> RowParams {
    let (mut chunks, bytes) = (params(walk, card), i64::from(walk.dst.bytes));
    (chunks.src_offset, chunks.dst_offset) = (chunks.src_offset * bytes, chunks.dst_offset * bytes);
    let (axes, mut starts) = (chunks.axes.as_mut_slice(), chunks.dst_offset);
    for axis in &mut axes[1..] {
        (axis.src_stride, axis.dst_stride) = (axis.src_stride * bytes, axis.dst_stride * bytes);
        starts |= axis.dst_stride;
    }
    let (row, lead) = (axes[0].length, SECTOR_BYTES - alignment(starts as u64, SECTOR_BYTES));
    let row_bytes = row as i64 * bytes;
    // Whole sectors, so that each starts at an even lane.
    let length = (row_bytes as u64 + u64::from(lead)).div_ceil(SECTOR_BYTES.into()) * 2;
    axes[0] = axis(length, CHUNK_BYTES.into(), CHUNK_BYTES.into());
    chunks.units = chunks.units / row * length;
    chunks.src_unit_bytes = 1;
    RowParams { chunks, row_bytes }
}

fn axis(length: u64, src_stride: i64, dst_stride: i64) -> DirectAxis {
    DirectAxis { divisor: divisor(length as u32), length, src_stride, dst_stride }
}

pub(super) fn params(walk: &Walk, card: &Properties) -> DirectParams {
    let unused = DirectAxis { divisor: Divisor::ONE, length: 1, src_stride: 0, dst_stride: 0 };
    let mut axes = Array::splat(unused);
    for (slot, given) in axes.as_mut_slice().iter_mut().zip(walk.axes()) {
        *slot = axis(given.length, given.src, given.dst);
    }
    let loaded = THREADS * DIRECT_UNITS * CHUNK_BYTES;
    DirectParams {
        padding: Array::splat(0),
        src: In::from_address(walk.src.base),
        dst: Out::from_address(walk.dst.base),
        src_offset: walk.src.offset,
        dst_offset: walk.dst.offset,
        src_end: walk.src.end,
        src_swizzle: walk.src.swizzle,
        dst_swizzle: walk.dst.swizzle,
        cast: walk.cast.unwrap_or_default(),
        units: walk.units(),
        early_blocks: if walk.pads { 0 } else { early_blocks(DIRECT_BLOCKS, loaded, card) },
        src_unit_bytes: walk.src.bytes,
        word_bytes: walk.word_bytes,
        pieces: walk.dst.bytes / walk.word_bytes,
        pads: walk.pads,
        rank: walk.axes().len() as u32,
        axes,
    }
}
