//! What the planner's learned correction is told about a choice.

use super::choice::{Choice, Waves};
use super::cluster::Cluster;
use super::cost::Estimate;
use super::sides::{LEFT, RIGHT};
use super::tiles::piece_columns;
use super::tiling::{Form, Store};
use crate::kernels::specs::gemm::Problem;
use crate::kernels::specs::relayout::{LINE_BYTES, SECTOR_BYTES};
use crate::layout::Properties;
use crate::layout::atom::Major;

impl Choice {
    /// How many [`features`](Self::features) there are.
    pub const FEATURES: usize = 54;

    /// Numbers that describe it: flags, shares, and logarithms of sizes.
    pub fn features(&self, problem: &Problem, card: &Properties) -> [f64; Self::FEATURES] {
        let (tiling, sides, shifts) = (&self.config.tiling, &self.sides, self.cluster.shifts());
        let Estimate { compute, memory, earlier, busy, step, ending, .. } =
            self.estimate(problem, card);
        let ([m, n, k], steps) = (self.tile().map(f64::from), self.steps() as f64);
        let main_loop = steps * step.clocks;
        let [left_filled, right_filled] = [LEFT, RIGHT].map(|side| {
            self.extent(side) / (self.cover[side].tiles as f64 * f64::from(self.outputs()[side]))
        });
        let depth_filled = sides.depth[0].len as f64 / (self.depth_counts()[0] as f64 * k);
        let [left_units, right_units] = self.unit_counts().map(|count| count as f64);
        let runs = self.output_runs(problem);
        let ends_in_piece = !self.width.is_multiple_of(piece_columns(&self.config));
        [
            // The kernel.
            m.ln(),
            n.ln(),
            self.depth_bytes().ln(),
            (f64::from(self.stages) * (m + n) * self.depth_bytes()).ln(),
            f64::from(self.stages).ln(),
            f64::from(tiling.consumers),
            f64::from(tiling.ping_pong),
            f64::from(tiling.cluster == 1),
            f64::from(tiling.narrower > 0),
            f64::from(self.config.promotes()),
            // Its stores.
            f64::from(tiling.form == Form::TransposedOutput),
            self.transposing(),
            f64::from(tiling.store == Store::Shifted),
            f64::from(tiling.store == Store::Scattered),
            f64::from(tiling.buffers()).ln_1p(),
            f64::from(tiling.held() > 0),
            f64::from(ends_in_piece),
            runs.bytes.min(4096.0).ln(),
            runs.unwritten(SECTOR_BYTES).ln_1p(),
            runs.unwritten(LINE_BYTES).ln_1p(),
            // Its loads.
            f64::from(sides.swapped),
            f64::from(sides.majors[LEFT] == Major::Mn),
            f64::from(sides.majors[RIGHT] == Major::Mn),
            f64::from(self.overhangs(RIGHT)),
            f64::from(sides.phased),
            f64::from(sides.windows.is_some()),
            (self.line_readers(LEFT) * self.line_readers(RIGHT)).ln(),
            f64::from(self.prefetches(problem, card)),
            // The launch.
            f64::from(self.cluster.blocks() > 1),
            f64::from(shifts[LEFT]),
            f64::from(shifts[RIGHT]),
            f64::from(self.cluster == Cluster::Halves),
            f64::from(self.halves_some()),
            f64::from(self.waves == Waves::InOrder),
            (self.splits as f64).ln(),
            steps.ln(),
            f64::from(self.steps_in_turns() > 0),
            earlier.ln_1p(),
            f64::from(earlier > 0.0),
            busy,
            // The next launch's blocks then all start early.
            f64::from(busy <= 0.5),
            left_units.min(64.0).ln(),
            right_units.min(64.0).ln(),
            left_filled,
            right_filled,
            depth_filled,
            f64::from(sides.depth.len() > 1),
            // What limits it.
            compute / self.seconds,
            memory / self.seconds,
            step.math / step.clocks,
            step.copying / step.clocks,
            step.caching / step.clocks,
            ending.store / (ending.store + main_loop),
            ending.hook / (ending.hook + main_loop),
        ]
    }
}
