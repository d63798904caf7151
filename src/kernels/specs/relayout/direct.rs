//! Plans the direct kernel.

use super::kernels::{DIRECT_UNITS, THREADS};
use super::params::{DirectAxis, DirectParams, divisor};
use super::walk::Walk;
use crate::codegen::{In, Out};
use crate::layout::index::Divisor;
use crate::static_array::StaticallyIndexedArray as Array;

pub(super) fn blocks(walk: &Walk) -> u64 {
    walk.units().div_ceil((THREADS * DIRECT_UNITS).into())
}

pub(super) fn params(walk: &Walk) -> DirectParams {
    let unused = DirectAxis { divisor: Divisor::ONE, length: 1, src_stride: 0, dst_stride: 0 };
    let mut axes = Array::splat(unused);
    for (slot, axis) in axes.as_mut_slice().iter_mut().zip(walk.axes()) {
        *slot = DirectAxis {
            divisor: divisor(axis.length as u32),
            length: axis.length,
            src_stride: axis.src,
            dst_stride: axis.dst,
        };
    }
    DirectParams {
        padding: Array::splat(0),
        src: In::from_address(walk.src.base),
        dst: Out::from_address(walk.dst.base),
        src_offset: walk.src.offset,
        dst_offset: walk.dst.offset,
        src_swizzle: walk.src.swizzle,
        dst_swizzle: walk.dst.swizzle,
        cast: walk.cast.unwrap_or_default(),
        units: walk.units(),
        word_bytes: walk.word_bytes,
        pieces: walk.dst.bytes / walk.word_bytes,
        pads: walk.pads,
        rank: walk.axes().len() as u32,
        axes,
    }
}
