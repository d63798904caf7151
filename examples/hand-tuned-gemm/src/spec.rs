//! The kernel's layouts and proofs. build.rs and the program both include this file.
#![allow(dead_code, clippy::result_large_err)]

use tilewright::codegen::{Kernel, Target, TensorMap};
use tilewright::element::{ScalarKind, bf16};
use tilewright::layout::hopper::*;
use tilewright::layout::{analysis::Access, atom::Major, *};
use tilewright::{Error, expect, layout, params, prove};

pub const ROWS: u32 = 128;
pub const DEPTH: u32 = 64;

/// A warp stores its results in pieces of 16 rows by 64 columns.
pub const PIECE: TmaTile = expect(TmaTile::new(&expect(swizzled_tile([16, 64], Major::K, 2)), 2));
/// Where in a piece each lane's row of each stmatrix starts.
const STORES: SwizzledLayout =
    layout!(((16, 2), 4) : ((64, 8), 16)).swizzled(PIECE.layout().swizzle());
prove!(Access::starts(&STORES, 2, 8).conflict_free());

const REGISTERS: RegisterSplit = expect(RegisterSplit::new([1, 2], [40, 232]));

params! {
    pub struct Params {
        a: TensorMap<bf16>, b: TensorMap<bf16>, d: TensorMap<bf16>, order: TileOrder, steps: u32,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Config {
    pub columns: u32,
    pub stages: i64,
    pub cluster: u32,
}

/// Some of these need more shared memory than there is. The build skips them, and says why.
pub fn configurations() -> impl Iterator<Item = Config> {
    let tiles = [128, 192, 256].into_iter().flat_map(|n| [3, 4, 5].map(|stages| (n, stages)));
    tiles.flat_map(|(columns, stages)| [1, 2].map(|cluster| Config { columns, stages, cluster }))
}

/// `rows` rows of an operand, for one step along K.
pub fn stage(rows: u32) -> Result<TmaTile, Error> {
    TmaTile::new(&swizzled_tile([rows.into(), DEPTH.into()], Major::K, 2)?, 2)
}

pub fn kernel(&Config { columns, stages, cluster }: &Config) -> Result<Kernel<Params>, Error> {
    let (a, b) = (stage(ROWS)?, stage(columns)?);
    let shared = SharedPlan::planner().tiles("A", &a, stages).tiles("B", &b, stages);
    let shared = shared.tiles("Pieces", &PIECE, 16).ring("Ring", &["A", "B"], 1, 8);
    let shared = shared.finish(Properties::H100.shared_bytes)?;
    let kernel = Kernel::new("src/gemm.cu", "gemm").target(Target::Hopper).cluster(cluster);
    let kernel = kernel.threads(REGISTERS.threads()).resident_blocks(1).dependent_launch();
    Ok(kernel
        .shared_bytes(shared.bytes())
        .declare("Smem", &shared)
        .declare("Registers", &REGISTERS)
        .declare("TileA", &a)
        .declare("PartB", &stage(columns / cluster)?)
        .declare("Piece", &PIECE)
        .declare("Stores", &STORES)
        .declare("A", &WgmmaOperand::new(a.layout(), 2)?)
        .declare("B", &WgmmaOperand::new(b.layout(), 2)?)
        .declare("Mma", &Wgmma::new(columns.into(), [ScalarKind::Bf16; 2], ScalarKind::F32)?))
}
