//! Declares a Hopper kernel: hands its layouts to kernels-cu/gemm/hopper/.

use super::sides::PHASES;
use super::tiling::{Form, Store, is_fp8};
use super::{HopperParams, Tiles};
use crate::codegen::{Kernel, Target, ToCuda};
use crate::element::ScalarKind::{self, F8E4M3, F8E5M2};
use crate::error::Error;
use crate::kernels::specs::gemm::{BlockScales, Recipe};
use crate::layout::atom::Major;
use crate::layout::hopper::Wgmma;

/// The main loop that a launch takes. One kernel holds one for each orientation of 16-bit
/// operands, or for each pair of fp8 types, since they are a small part of its code.
pub(super) fn variant(inputs: [ScalarKind; 2], majors: [Major; 2]) -> u32 {
    let differs = |side: usize| u32::from(inputs[side] == F8E5M2 || majors[side] == Major::Mn);
    differs(0) + 2 * differs(1)
}

struct Variants<'a>(&'a Tiles);

impl Variants<'_> {
    fn count(&self) -> usize {
        let flavor = &self.0.config.flavor;
        // Planes are always K-major.
        if is_fp8(flavor) || flavor.inputs[0].bytes() == 2 && !self.0.config.promotes() {
            4
        } else {
            1
        }
    }
}

impl ToCuda for Variants<'_> {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        let Tiles { config, stages, mma, .. } = self.0;
        let fp8 = is_fp8(&config.flavor);
        let mut text = format!("template <int> struct {name};\n");
        for index in 0..self.count() {
            let (left, right, instruction) = (index % 2, index / 2, if fp8 { index } else { 0 });
            if instruction == index {
                let inputs =
                    if fp8 { [left, right].map(|i| [F8E4M3, F8E5M2][i]) } else { mma.inputs() };
                let mma = Wgmma::new(mma.atom().n, inputs, mma.accumulator())?;
                text += &mma.to_cuda(&format!("Mma{index}"))?;
            }
            text += &stages[0][left].wgmma.to_cuda(&format!("Left{index}"))?;
            text += &stages[1][right].wgmma.to_cuda(&format!("Right{index}"))?;
            let product = format!("tw::Product<Mma{instruction}, Left{index}, Right{index}>");
            text += &format!("template <> struct {name}<{index}> : {product} {{}};\n");
        }
        Ok(text)
    }
}

impl Tiles {
    /// The kernel with these layouts, and the epilogue that `recipe` has for their flavor.
    pub fn kernel(&self, recipe: &Recipe) -> Kernel<HopperParams> {
        let (config, tiling) = (&self.config, &self.config.tiling);
        let (store, held) = match tiling.store {
            Store::Staged { held, .. } => ("gemm/hopper/staged_store.cuh", held),
            Store::Scattered => ("gemm/hopper/scattered_store.cuh", 0),
        };
        let kernel = Kernel::new("gemm/hopper/gemm.cu", "gemm")
            .target(Target::Hopper)
            .threads(self.registers.threads())
            .resident_blocks(1)
            .shared_bytes(self.shared.bytes())
            .dependent_launch();
        recipe
            .declare(&config.flavor, kernel)
            .declare("kTileRows", tiling.tile.at::<0>())
            .declare("kTileColumns", tiling.tile.at::<1>())
            .declare("kSlabDepth", &config.slab_depth())
            .declare("kSlabs", &(tiling.tile.at::<2>() / config.slab_depth()))
            .declare("kBlocks", &(self.blocks as i32))
            .declare("kConsumerWarps", &(4 * tiling.consumers as i32))
            .declare("kPingPong", &tiling.ping_pong)
            .declare("kClustered", &(tiling.cluster > 1))
            .declare("kMayHalve", &config.may_halve())
            .declare("kHeldPieces", &(held as i32))
            .declare("kTransposedPieces", &(tiling.form == Form::TransposedOutput))
            .declare("kGrouped", &(tiling.form == Form::Grouped))
            .declare("kUnalignedOutput", &(tiling.form == Form::UnalignedOutput))
            .declare("kPhased", &(tiling.form == Form::Phased))
            .declare("kPhases", &(PHASES as u32))
            .declare("kPromotes", &config.promotes())
            .declare("kBlockScaled", &(tiling.form == Form::BlockScaled))
            .declare("kScaleBlock", &(BlockScales::BLOCK as u32))
            .declare("kVariants", &(Variants(self).count() as i32))
            .declare("Variant", &Variants(self))
            .declare("Accumulators", &self.mma.atom().c)
            .declare("LeftTile", self.stages[0][0].tma.layout())
            .declare("Staging", self.piece.layout())
            .declare("Runs", &self.runs)
            .declare("HalfTile", &self.half)
            .declare("Smem", &self.shared)
            .declare("Registers", &self.registers)
            .include(store)
    }
}
