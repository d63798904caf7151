//! Declares a Hopper kernel: hands its layouts to kernels-cu/gemm/hopper/.

use super::params::{LAST_PIECE, PLAIN_RANK};
use super::shifted::{ADDEND_PITCH, RING_PITCH};
use super::sides::PHASES;
use super::steps::Steps;
use super::tiles::{output_columns, sum_registers};
use super::tiling::{Form, Store, WIDTH_STEP};
use super::{HopperParams, Tiles};
use crate::codegen::{Kernel, Target};
use crate::kernels::specs::gemm::{BlockScales, Fusion, Recipe};

impl Tiles {
    /// The kernel with these layouts, and the epilogue that `recipe` has for their flavor.
    pub fn kernel(&self, recipe: &Recipe) -> Kernel<HopperParams> {
        let (config, tiling) = (&self.config, &self.config.tiling);
        let store = match tiling.store {
            Store::Staged { .. } => "gemm/hopper/staged_store.cuh",
            Store::Shifted => "gemm/hopper/shifted_store.cuh",
            Store::Scattered => "gemm/hopper/scattered_store.cuh",
        };
        let kernel = Kernel::new("gemm/hopper/gemm.cu", "gemm")
            .target(Target::Hopper)
            .threads(self.registers.threads())
            .resident_blocks(1)
            .shared_bytes(self.shared.bytes())
            .dependent_launch();
        recipe
            .declare(&config.flavor, kernel)
            .declare("kAffine", &matches!(config.flavor.fusion, Fusion::Affine(_)))
            .declare("kLinear", &(config.flavor.fusion == Fusion::Linear))
            .declare("kServesLinear", &config.serves_linear())
            .declare("kTileRows", tiling.tile.at::<0>())
            .declare("kWidest", &output_columns(config))
            .declare("kNarrowest", &(output_columns(config) - WIDTH_STEP * tiling.narrower))
            .declare("kSlabDepth", &config.slab_depth())
            .declare("kSlabs", &(tiling.tile.at::<2>() / config.slab_depth()))
            .declare("kBlocks", &(self.blocks as i32))
            .declare("kConsumerWarps", &(4 * tiling.consumers as i32))
            .declare("kPingPong", &tiling.ping_pong)
            .declare("kClustered", &(tiling.cluster > 1))
            .declare("kWarpgroupsRelease", &config.warpgroups_release())
            .declare("kMayHalve", &config.may_halve())
            .declare("kTakesWindows", &config.takes_windows())
            .declare("kVariesStages", &(tiling.extra_stages > 0))
            .declare("kHeldPieces", &(tiling.held() as i32))
            .declare("kSumRegisters", &(sum_registers(config) as i32))
            .declare("kHasSpareRegisters", &config.has_spare_registers())
            .declare("kStagePieces", &(config.stage_pieces() as i32))
            .declare("kLastTileSkipsBuffers", &config.last_tile_skips_buffers())
            .declare("kPlainRank", &(PLAIN_RANK as i32))
            .declare("kLastPiece", &LAST_PIECE)
            .declare("kTransposedPieces", &(tiling.form == Form::TransposedOutput))
            .declare("kGrouped", &(tiling.form == Form::Grouped))
            .declare("kPhased", &(tiling.form == Form::Phased))
            .declare("kPhases", &(PHASES as u32))
            .declare("kPromotes", &config.promotes())
            .declare("kBlockScaled", &(tiling.form == Form::BlockScaled))
            .declare("kScaleBlock", &(BlockScales::BLOCK as u32))
            .declare("kVariants", &(config.cases().len() as u32))
            .declare("kVariantsInLoop", &(config.cases_in_loop() as u32))
            .declare("Step", &Steps(self))
            .declare("Accumulators", &self.mma.atom().c)
            .declare("LeftTile", self.stages[0][0].tma.layout())
            .declare("Staging", self.piece.layout())
            .declare("kShiftsRows", &(tiling.store == Store::Shifted))
            .declare("kRingPitch", &(RING_PITCH as i32 / 2))
            .declare("kAddendPitch", &(ADDEND_PITCH as i32 / 2))
            .declare("Runs", &self.runs)
            .declare("HalfTile", &self.half)
            .declare("Smem", &self.shared)
            .declare("Registers", &self.registers)
            .include(store)
    }
}
