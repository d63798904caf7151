//! The declarations of the relayout kernels.

use super::params::{DirectParams, RowParams, TileParams};
use super::tables::window_team;
use super::walk::CHUNK_BYTES;
use crate::codegen::{Kernel, KernelSet};
use crate::element::{DeviceType, ScalarKind};

/// The threads in a block of each kernel.
pub const THREADS: u32 = 256;
/// How many units a thread of the direct kernels has in flight.
pub(super) const DIRECT_UNITS: u32 = 2;
/// How many of their blocks a multiprocessor runs at once.
pub(super) const DIRECT_BLOCKS: u32 = 8;

/// The most that a tile and its tables take, of which an H100's multiprocessor holds five.
pub(super) const TILE_BYTES: u32 = 45568;
pub(super) const RESIDENT_BLOCKS: u32 = 5;
/// A launch may ask for more, so that only three blocks run.
pub(super) const MOST_SHARED_BYTES: u32 = 76800;
/// The system keeps the start of a block's shared memory for itself.
pub(super) const SYSTEM_BYTES: u32 = 1024;
/// The end of the tables says where the block's tile lies.
pub(super) const LOCATION_BYTES: u32 = 32;

/// The tiled copy is compiled for each of these bytes in a unit.
pub const UNIT_SIZES: [u32; 5] = [1, 2, 4, 8, 16];
/// The tiled cast is compiled for each of these numbers of elements in a store.
pub const CAST_CHUNKS: [u32; 3] = [2, 4, 8];

/// At the end of a run, a lane of the tiled copy stores up to a word.
pub(super) fn most_end_units(unit_bytes: u32) -> u32 {
    4_u32.div_ceil(unit_bytes)
}

/// Adds the bundled kernels of this family.
pub fn add_to(kernels: &mut KernelSet) {
    kernels
        .kernel("copy_direct", direct::<DirectParams>("direct", "copy_direct"))
        .kernel("copy_rows", direct::<RowParams>("rows", "copy_rows"))
        .kernel("cast_direct", with_kinds(direct::<DirectParams>("direct_cast", "cast_direct")))
        .family("copy_tile", UNIT_SIZES, |bytes| {
            let kernel = tile("tile_copy", "copy_tile", CHUNK_BYTES / bytes)
                .resident_blocks(RESIDENT_BLOCKS + 1);
            Ok(kernel.declare("kUnitBytes", bytes).declare("kEndUnits", &most_end_units(*bytes)))
        })
        .family("cast_tile", CAST_CHUNKS, |chunk| {
            Ok(with_kinds(tile("tile_cast", "cast_tile", *chunk)).declare("kCastChunk", chunk))
        });
}

fn kernel<P: DeviceType>(file: &str, function: &str) -> Kernel<P> {
    let source = format!("kernels-cu/relayout/{file}.cuh");
    Kernel::new(&source, function).threads(THREADS).dependent_launch()
}

fn direct<P: DeviceType>(file: &str, function: &str) -> Kernel<P> {
    kernel(file, function).declare("kUnits", &DIRECT_UNITS)
}

fn tile(file: &str, function: &str, chunk: u32) -> Kernel<TileParams> {
    let kernel =
        kernel(file, function).shared_bytes(MOST_SHARED_BYTES).resident_blocks(RESIDENT_BLOCKS);
    kernel.declare("kLocationBytes", &LOCATION_BYTES).declare("kWindowTeam", &window_team(chunk))
}

fn with_kinds<P: DeviceType>(kernel: Kernel<P>) -> Kernel<P> {
    use ScalarKind::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, F16, Bf16, F8E4M3, F8E5M2]
        .iter()
        .fold(kernel, |kernel, &kind| kernel.declare(&format!("k{kind:?}"), &(kind as u32)))
}
