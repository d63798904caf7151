//! The declarations of the relayout kernels.

use super::params::{DirectParams, TileParams};
use crate::codegen::{Kernel, KernelSet};
use crate::element::{DeviceType, ScalarKind};

pub(super) const DIRECT_THREADS: u32 = 256;
/// How many units a thread of the direct kernels has in flight.
pub(super) const DIRECT_UNITS: u32 = 4;
/// How many elements the tiled cast converts and stores at once.
pub(super) const CAST_CHUNK: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Block {
    pub threads: u32,
    pub shared: u32,
    pub resident: u32,
}
#[allow(missing_docs)]
pub const BLOCKS: [Block; 4] = [
    Block { threads: 256, shared: 45568, resident: 5 },
    Block { threads: 256, shared: 28160, resident: 8 },
    Block { threads: 128, shared: 13568, resident: 16 },
    Block { threads: 512, shared: 57344, resident: 4 },
];

/// The element sizes of the tiled copy.
pub fn tile_kernels() -> Vec<(u32, usize)> {
    [1, 2, 4, 8, 16]
        .into_iter()
        .flat_map(|bytes| (0..BLOCKS.len()).map(move |b| (bytes, b)))
        .collect()
}

/// Adds the bundled kernels of this family.
pub fn add_to(kernels: &mut KernelSet) {
    kernels
        .kernel("copy_direct", direct("direct", "copy_direct"))
        .kernel("cast_direct", with_kinds(direct("direct_cast", "cast_direct")))
        .kernel(
            "cast_tile",
            with_kinds(tile("tile_cast", "cast_tile", 0)).declare("kCastChunk", &CAST_CHUNK),
        )
        .family("copy_tile", tile_kernels(), |(bytes, block)| {
            Ok(tile("tile_copy", "copy_tile", *block).declare("kElementBytes", bytes))
        });
}

fn kernel<P: DeviceType>(file: &str, function: &str) -> Kernel<P> {
    Kernel::new(&format!("kernels-cu/relayout/{file}.cuh"), function).dependent_launch()
}

fn direct(file: &str, function: &str) -> Kernel<DirectParams> {
    kernel(file, function).threads(DIRECT_THREADS).declare("kUnits", &DIRECT_UNITS)
}

fn tile(file: &str, function: &str, block: usize) -> Kernel<TileParams> {
    let block = BLOCKS[block];
    kernel(file, function)
        .threads(block.threads)
        .shared_bytes(block.shared)
        .resident_blocks(block.resident)
}

fn with_kinds<P: DeviceType>(kernel: Kernel<P>) -> Kernel<P> {
    use ScalarKind::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, F16, Bf16, F8E4M3, F8E5M2]
        .iter()
        .fold(kernel, |kernel, &kind| kernel.declare(&format!("k{kind:?}"), &(kind as u32)))
}
