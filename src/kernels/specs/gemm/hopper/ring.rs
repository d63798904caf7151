//! How shared memory is shared out between the ring of stages and the output's buffers.
//!
//! A step waits less for memory the further the ring reaches ahead, so a launch takes as many
//! stages as fit its width. Its left stages come first, and its right ones follow them.

use super::choice::{Choice, Waves};
use super::shifted::BUFFER_BYTES;
use super::sides::{LEFT, RIGHT};
use super::tiles::{
    BLOCK_ROWS, MOST_BUFFERS, SPAN_BYTES, WARPS, output_blocks, piece_columns, pieces, scale_bytes,
    sharers, sum_registers,
};
use super::tiling::{Config, Form, Store, Tiling};
use crate::kernels::specs::gemm::{Flavor, Problem};
use crate::layout::Properties;

/// That of the widest swizzle, which an MN-major stage may have where the K-major one has not.
pub(super) const STAGE_ALIGNMENT: u32 = 8 * SPAN_BYTES;
/// Room for the barriers.
const RESERVED_BYTES: u32 = 1024;
/// More stages than these gain less than the staging buffers that they would displace.
const ENOUGH_STAGES: u32 = 5;
/// Each stage has barriers to set up at the start.
const MOST_STAGES: u32 = 12;
/// A tile that goes round the ring less often is slowed by the longer burst of loads at its start.
const FEWEST_LAPS: u32 = 3;
/// Beside this many registers of sums, an epilogue has none for the stages' address.
const CROWDING_SUMS: u32 = 192;

impl Config {
    /// From one stage of an operand with this many rows to the next.
    pub(super) const fn stage_stride(&self, rows: u32) -> u32 {
        let bytes = rows * self.tiling.tile.data[2] * self.flavor.inputs[0].bytes() as u32;
        bytes.next_multiple_of(STAGE_ALIGNMENT)
    }

    /// Both operands' stages, where the right one has this many rows.
    const fn stage_bytes(&self, right_rows: u32) -> u32 {
        self.stage_stride(self.tiling.tile.data[LEFT]) + self.stage_stride(right_rows)
    }

    /// One staging buffer of every warp.
    const fn staging_bytes(&self) -> u32 {
        let elements = self.tiling.consumers * BLOCK_ROWS * piece_columns(self);
        elements * self.flavor.output.bytes() as u32
    }

    /// What the stages have beside this many staging buffers a warp.
    const fn room(&self, buffers: u32) -> u32 {
        let tiling = &self.tiling;
        let shifting = matches!(tiling.store, Store::Shifted) as u32 * tiling.consumers * WARPS;
        let others = RESERVED_BYTES
            + shifting * BUFFER_BYTES as u32
            + buffers * self.staging_bytes()
            + MOST_STAGES * scale_bytes(tiling);
        Properties::H100.shared_bytes.saturating_sub(others) / STAGE_ALIGNMENT * STAGE_ALIGNMENT
    }

    /// What extra stages have between the widest tile's stages and the staging buffers.
    pub(super) const fn slack_bytes(&self) -> u32 {
        let tiling = &self.tiling;
        let taken = tiling.stages.saturating_mul(self.stage_bytes(tiling.tile.data[RIGHT]));
        if tiling.extra_stages > 0 { self.room(tiling.buffers()).saturating_sub(taken) } else { 0 }
    }

    /// Whether its epilogue has registers to spare for addresses in the stages.
    pub(super) const fn has_spare_registers(&self) -> bool {
        sum_registers(self) < CROWDING_SUMS
    }

    /// The pieces of a block's last tile that a warp can send out through the rows of the left
    /// stages that only its own warpgroup read.
    pub(super) const fn stage_pieces(&self) -> u32 {
        let tiling = &self.tiling;
        let depth_bytes = tiling.tile.data[2] * self.flavor.inputs[0].bytes() as u32;
        let owns_rows =
            depth_bytes == SPAN_BYTES || depth_bytes > SPAN_BYTES && sharers(tiling) == 1;
        if owns_rows { tiling.stages * output_blocks(self) } else { 0 }
    }

    /// Whether a block's last tile needs no staging buffer, unless it has an addend.
    pub(super) fn last_tile_skips_buffers(&self) -> bool {
        self.tiling.buffers() > 0
            && self.tiling.form != Form::Grouped
            && self.has_spare_registers()
            && pieces(self) <= self.stage_pieces()
    }

    /// The stages that fit beside this many staging buffers a warp.
    fn fitting_stages(&self, right_rows: u32, buffers: u32) -> u32 {
        (self.room(buffers) / self.stage_bytes(right_rows)).min(MOST_STAGES)
    }
}

impl Tiling {
    /// Shares out shared memory. Stages come first until there are enough, and what they leave
    /// holds pieces of the output.
    pub(super) fn filling_shared_memory(mut self, flavor: Flavor) -> Self {
        self.piece_rows = self.piece_rows.min(SPAN_BYTES / flavor.output.bytes() as u32);
        let (fewest, widest) = (self.buffers(), self.tile.data[RIGHT]);
        let config = Config::new(flavor, self);
        let fitting = |buffers| config.fitting_stages(widest, buffers);
        self.stages = fitting(0);
        if let Store::Staged { held, .. } = self.store {
            self.stages = fitting(fewest.max(2)).max(fitting(fewest).min(ENOUGH_STAGES));
            let most = pieces(&config).min(MOST_BUFFERS);
            let buffers = (1..=most).rfind(|&buffers| fitting(buffers) >= self.stages);
            self.store = Store::Staged { buffers: buffers.unwrap_or(1), held };
        }
        let config = Config::new(flavor, self);
        let buffers = if config.last_tile_skips_buffers() { 0 } else { self.buffers() };
        let narrowest = self.widths().next().unwrap_or(widest);
        let most = config.fitting_stages(narrowest, buffers);
        Self { extra_stages: most.saturating_sub(self.stages), ..self }
    }
}

impl Choice {
    /// The stages of its ring. Blocks that have one long tile each take the staging buffers' room too.
    pub(super) fn ring_stages(&self, problem: &Problem) -> u32 {
        let (config, tiling) = (&self.config, &self.config.tiling);
        if tiling.extra_stages == 0 {
            return tiling.stages;
        }
        let steps = u32::try_from(self.steps()).unwrap_or(u32::MAX);
        let fitting = |buffers| config.fitting_stages(self.fetched_rows(RIGHT), buffers);
        let skips_buffers = steps >= FEWEST_LAPS * fitting(0)
            && self.waves != Waves::LastHalved
            && !problem.reads.addend
            && self.units(problem) <= f64::from(self.slots)
            && config.last_tile_skips_buffers();
        let most = fitting(if skips_buffers { 0 } else { tiling.buffers() });
        // What consumers do at the end of a tile needs it to have filled the ring.
        let most = if steps >= tiling.stages { most.min(steps) } else { most };
        most.clamp(tiling.stages, tiling.most_stages())
    }
}
