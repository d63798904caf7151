//! The kernel that times one shared-memory instruction.

use tilewright::codegen::{In, Kernel, KernelSet, Out};
use tilewright::params;

params! {
    pub struct Probe {
        byte_offsets: In<u32>,
        cycles: Out<u32>,
        bytes: u32,
        instruction: u32,
        zero: u32,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction {
    Load,
    Store,
    LoadMatrix,
    StoreMatrix,
    StoreMatrixTransposed,
}

/// Enough warps to keep shared memory busy, each repeating the same instruction.
pub const WARPS: u32 = 32;
pub const REPEATS: u32 = 1024;
pub const BUFFER_BYTES: u32 = 16384;

pub fn add_to(kernels: &mut KernelSet) {
    let kernel = Kernel::<Probe>::new("src/banks/probe.cu", "probe")
        .threads(32 * WARPS)
        .declare("kRepeats", &REPEATS)
        .declare("kBufferBytes", &BUFFER_BYTES)
        .declare("kStore", &(Instruction::Store as u32))
        .declare("kLoadMatrix", &(Instruction::LoadMatrix as u32))
        .declare("kStoreMatrix", &(Instruction::StoreMatrix as u32))
        .declare("kStoreMatrixTransposed", &(Instruction::StoreMatrixTransposed as u32));
    kernels.kernel("probe", kernel);
}
