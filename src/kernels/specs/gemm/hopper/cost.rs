//! What a choice should cost.
//!
//! Each step of a tile takes as long as its slowest unit: the tensor cores, shared memory, the copy
//! engine, the L2 cache or the producer's own loop. The whole launch takes no less than its bytes
//! take through device memory. The constants here and in traffic.rs were fitted on an H100, by least
//! squares on the logarithms of candidates' times. They are the main effects. The planner corrects
//! the result by what it has learned of the rest.

use super::choice::{Choice, Waves};
use super::cluster::Cluster;
use super::sides::{LEFT, RIGHT};
use super::tiles::{BLOCK_ROWS, SPAN_BYTES, SUM_BYTES, piece_columns, sharers};
use super::tiling::{Form, Store};
use super::traffic::Fetch;
use crate::kernels::specs::gemm::{Fusion, Problem};
use crate::layout::Properties;

/// From the previous kernel's end until the first stage has landed, and what a kernel that has no
/// code for clusters saves. Then what a cluster adds, and each doubling of it along the left side;
/// and what a start in order does.
const LAUNCH_SECONDS: f64 = 1.8e-6;
const LONE_SAVING_SECONDS: f64 = 0.174e-6;
const CLUSTER_SECONDS: f64 = 0.0933e-6;
const LEFT_CLUSTER_SECONDS: f64 = 0.0547e-6;
const IN_ORDER_SECONDS: f64 = 0.642e-6;
/// What each further consumer adds.
const CONSUMER_SECONDS: f64 = 0.105e-6;
/// How much longer a clock gets when wgmma reads shared memory at every one, and for each byte a
/// clock that the L2 cache sends each multiprocessor. Power limits a busy card.
const READING_DROOP: f64 = 0.371;
const L2_DROOP: f64 = 0.00445;
/// The share of memory's peak bandwidth that a stream of tiles gets, and how much slower it is by
/// the square of the multiprocessors' idle share.
const MEMORY_EFFICIENCY: f64 = 0.904;
const IDLE_LOSS: f64 = 0.245;
/// The share of the last tile's ending in which memory waits.
const IDLE_ENDING: f64 = 0.438;

/// What the parts of a split take to reach the finishing kernel, as a share of their store,
/// less the time in which that kernel starts meanwhile.
const PART_DELAY: f64 = 1.68;
const PART_OVERLAP_SECONDS: f64 = 1.3e-6;

/// Clocks for the copy engine to ask for one row of a box, and for one to land.
const ROW_CLOCKS: f64 = 0.927;
const LANDING_CLOCKS: f64 = 0.951;
/// Bytes a clock that the L2 cache gives each multiprocessor when all are reading, and the share of
/// an idle one's that the others cannot use.
const L2_BYTES: f64 = 45.9;
const L2_IDLE: f64 = 0.462;
/// Clocks of the loops for each step, and of a producer's for each box.
const STEP_CLOCKS: f64 = 173.0;
const BOX_CLOCKS: f64 = 39.3;
/// Clocks for each of a [`Fetch`]'s crowded rows, when all multiprocessors are reading.
const CROWDED_CLOCKS: f64 = 3.95;
/// How much longer a step takes if the boxes of its right operand overhang the tile.
const OVERHANG_FACTOR: f64 = 1.06;
/// Clocks from a stage's release until it is full again.
const REFILL_CLOCKS: f64 = 1820.0;
/// wgmma's reads of shared memory take this much longer than at 128 bytes a clock.
const SHARED_READ_FACTOR: f64 = 0.974;
/// Clocks in which a consumer waits for a block's wgmmas and adds them up, beside one for each sum.
const PROMOTION_CLOCKS: f64 = 125.0;
/// Clocks for a pair to meet, and the bytes a clock that they then send each other.
const MEETING_CLOCKS: f64 = 301.0;
const HALF_BYTES: f64 = 8.07;

/// Bytes a clock that a multiprocessor stores, and how much longer transposed pieces take at most.
const STORE_BYTES: f64 = 39.1;
const TRANSPOSED_STORE: f64 = 0.432;
/// What a store costs again where tiles meet inside a sector.
const SPLIT_SECTOR: f64 = 0.513;
/// A warp's clocks for each piece; more if threads store it; and to refill its buffers with addend.
const PIECE_CLOCKS: f64 = 468.0;
const ROW_STORE_CLOCKS: f64 = 494.0;
const ADDEND_CLOCKS: f64 = 2870.0;
/// Its clocks in a shifted store: for each piece, and to read its addend.
const SHIFTED_PIECE_CLOCKS: f64 = 670.0;
const READ_PIECE_CLOCKS: f64 = 2600.0;
/// A thread's clocks for each value of an epilogue with vectors, and of one with more to compute.
const VECTOR_CLOCKS: f64 = 13.5;
const HOOK_CLOCKS: f64 = 33.4;
/// Its clocks in a scattered store: to wait for an epilogue's operands, and for each value.
const SCATTERED_OPERAND_CLOCKS: f64 = 773.0;
const SCATTERED_VALUE_CLOCKS: f64 = 167.0;
/// Between two tiles of consumers that share them: the clocks with held pieces; and without, the
/// share of the store that they wait for.
const HELD_CLOCKS: f64 = 3570.0;
const EXPOSED_STORE: f64 = 1.28;
/// What a block takes to find, sum and store a tile, however small.
const LEAST_TILE_CLOCKS: f64 = 2250.0;
/// Clocks between two tiles in ping-pong.
const TURN_CLOCKS: f64 = 444.0;

/// The parts of a launch's time.
pub(super) struct Estimate {
    /// Seconds that overlap nothing.
    pub fixed: f64,
    /// The seconds of the multiprocessors, and of device memory.
    pub compute: f64,
    pub memory: f64,
    /// The waves before the last.
    pub earlier: f64,
    /// The share of the multiprocessors that is at work.
    pub busy: f64,
    pub step: Step,
    pub ending: Ending,
}

impl Estimate {
    pub fn seconds(&self) -> f64 {
        // These two overlap less well than the units of a step.
        self.fixed + (self.compute.powi(4) + self.memory.powi(4)).sqrt().sqrt()
    }
}

/// The clocks of one step.
pub(super) struct Step {
    pub clocks: f64,
    /// Those of the tensor cores, and those in which they read shared memory.
    pub math: f64,
    pub reading: f64,
    /// Those of the copy engine, and of the L2 cache.
    pub copying: f64,
    pub caching: f64,
}

/// A tile's clocks after its main loop.
pub(super) struct Ending {
    pub hook: f64,
    pub store: f64,
}

impl Choice {
    pub(super) fn estimate(&self, problem: &Problem, card: &Properties) -> Estimate {
        let (all, steps) = (f64::from(card.multiprocessors), self.steps() as f64);
        let (units, slots) = (self.units(problem), f64::from(self.slots));
        let is_pair = self.cluster == Cluster::Halves;
        let tiles = units * if is_pair { 1.0 } else { f64::from(self.cluster.blocks()) };
        let earlier = (units / slots).ceil() - 1.0;
        // The units that run at once.
        let wave = units / if self.halves_some() { earlier + 0.5 } else { earlier + 1.0 };

        let fetches = self.fetches(wave, earlier);
        let busy = wave * f64::from(self.cluster.blocks()) / all;
        let step = self.step(&fetches, busy);
        let ending = self.ending(problem, self.waves == Waves::LastHalved);
        let (last_steps, last_ending) = self.last_tile(&ending);
        let each = self.earlier_tile(problem, steps * step.clocks, &self.ending(problem, true));
        let clocks = earlier * each.max(LEAST_TILE_CLOCKS) + last_steps * step.clocks + last_ending;

        let l2_bytes = fetches[LEFT].l2_bytes + fetches[RIGHT].l2_bytes;
        let droop = tiles * steps * (READING_DROOP * step.reading + L2_DROOP * l2_bytes) / all;
        let hertz = f64::from(card.megahertz) * 1e6;
        let bandwidth = f64::from(card.memory_bandwidth) * 1e9 * MEMORY_EFFICIENCY
            / (1.0 + IDLE_LOSS * (1.0 - busy).powi(2));
        let parts =
            f64::from(self.splits > 1) * (PART_DELAY * ending.store / hertz - PART_OVERLAP_SECONDS);
        Estimate {
            fixed: self.launch_seconds() + parts,
            compute: (clocks + droop) / hertz,
            memory: self.memory_bytes(problem, card) / bandwidth
                + IDLE_ENDING * last_ending / hertz,
            earlier,
            busy,
            step,
            ending,
        }
    }

    fn launch_seconds(&self) -> f64 {
        let tiling = &self.config.tiling;
        LAUNCH_SECONDS - LONE_SAVING_SECONDS * f64::from(tiling.cluster == 1)
            + CLUSTER_SECONDS * f64::from(self.cluster.blocks() > 1)
            + LEFT_CLUSTER_SECONDS * f64::from(self.cluster.shifts()[LEFT])
            + IN_ORDER_SECONDS * f64::from(self.waves == Waves::InOrder)
            + CONSUMER_SECONDS * f64::from(tiling.consumers - 1)
    }

    /// Whether a tile is one step of less than a swizzle span. Such stages leave room to stage its
    /// whole output.
    fn is_shallow(&self) -> bool {
        self.steps() == 1 && self.depth_bytes() < f64::from(SPAN_BYTES)
    }

    /// The clocks from the start of one tile to that of the block's next.
    fn earlier_tile(
        &self,
        problem: &Problem,
        main_loop: f64,
        &Ending { hook, store }: &Ending,
    ) -> f64 {
        let tiling = &self.config.tiling;
        match tiling.store {
            _ if tiling.ping_pong => {
                slowest([main_loop + TURN_CLOCKS, (main_loop + hook + store) / 2.0, store])
            }
            Store::Staged { held, .. }
                if (held > 0 || self.is_shallow()) && !problem.reads.addend =>
            {
                slowest([main_loop + hook + HELD_CLOCKS, store])
            }
            _ => main_loop + hook + EXPOSED_STORE * store,
        }
    }

    /// A block's steps in its last tile, and the clocks after them.
    fn last_tile(&self, &Ending { hook, store }: &Ending) -> (f64, f64) {
        if self.waves != Waves::LastHalved {
            return (self.steps() as f64, hook + store);
        }
        let ([first, middle, last], [m, n, _]) = (self.part_counts(), self.tile());
        let exchange = MEETING_CLOCKS + f64::from(m / 2 * n * SUM_BYTES) / HALF_BYTES;
        ((first.div_ceil(2) * middle * last) as f64, exchange + hook + store / 2.0)
    }

    /// `busy` is the share of the multiprocessors that is at work.
    fn step(&self, [left, right]: &[Fetch; 2], busy: f64) -> Step {
        let tiling = &self.config.tiling;
        let [m, n, _] = self.tile().map(f64::from);
        let (blocks, consumers) = (m / f64::from(BLOCK_ROWS), sharers(tiling));
        // An instruction takes 32 bytes of K in N / 2 clocks, and reads 64 + N such rows.
        let instructions = blocks * self.depth_bytes() / 32.0;
        let math = instructions * n / 2.0;
        let reading = instructions * (64.0 + n) / 4.0;
        let promotion = (math + blocks * (PROMOTION_CLOCKS + n)) / f64::from(consumers);
        let copying = (left.rows + right.rows) * ROW_CLOCKS;
        let caching = (left.l2_bytes + right.l2_bytes) * (busy + L2_IDLE * (1.0 - busy)) / L2_BYTES;
        let clocks = slowest([
            math.max(reading * SHARED_READ_FACTOR),
            if self.config.promotes() { promotion } else { 0.0 },
            (left.landed_rows + right.landed_rows) * LANDING_CLOCKS,
            copying,
            caching,
            (left.crowded_rows + right.crowded_rows) * busy * CROWDED_CLOCKS,
            STEP_CLOCKS + BOX_CLOCKS * left.boxes.max(right.boxes),
            REFILL_CLOCKS / f64::from(self.stages - 1),
        ]);
        let factor = if self.overhangs(RIGHT) { OVERHANG_FACTOR } else { 1.0 };
        Step { clocks: factor * clocks, math, reading, copying, caching }
    }

    /// `refills` is false for a block's last tile if that is whole: it has room for all its addend.
    fn ending(&self, problem: &Problem, refills: bool) -> Ending {
        let (config, tiling) = (&self.config, &self.config.tiling);
        let [m, n] = self.outputs().map(f64::from);
        let bytes = m.min(self.extent(LEFT))
            * n.min(self.extent(RIGHT))
            * problem.flavor.output.bytes() as f64;
        let blocks = m / f64::from(BLOCK_ROWS * sharers(tiling));
        let values = blocks * n / 2.0;
        let hook = values
            * match problem.flavor.fusion {
                Fusion::Linear => 0.0,
                fusion if fusion.is_light() => VECTOR_CLOCKS,
                _ => HOOK_CLOCKS,
            };
        let pieces = blocks * (n / f64::from(piece_columns(config))).ceil();
        if tiling.store == Store::Shifted {
            let each = SHIFTED_PIECE_CLOCKS + f64::from(problem.reads.addend) * READ_PIECE_CLOCKS;
            // No element is stored twice.
            let share = |side: usize| self.extent(side) / self.cover[side].tiles as f64;
            let bytes = share(LEFT) * share(RIGHT) * problem.flavor.output.bytes() as f64;
            return Ending { hook: hook + pieces * each, store: bytes / STORE_BYTES };
        }
        let Store::Staged { buffers, .. } = tiling.store else {
            let has_operands = problem.reads.addend || problem.reads.row || problem.reads.column;
            return Ending {
                hook: hook + f64::from(has_operands) * SCATTERED_OPERAND_CLOCKS,
                store: bytes / STORE_BYTES + values * SCATTERED_VALUE_CLOCKS,
            };
        };
        let by_threads = f64::from(self.sides.tma_columns == Some(0)) * ROW_STORE_CLOCKS * pieces;
        let refills = f64::from(problem.reads.addend && refills)
            * (pieces / f64::from(buffers) - 1.0).max(0.0);
        let row_bytes = self.outputs()[RIGHT] as usize * problem.flavor.output.bytes();
        let factor = match tiling.form {
            Form::TransposedOutput => 1.0 + TRANSPOSED_STORE * self.transposing(),
            _ => 1.0 + SPLIT_SECTOR * f64::from(!row_bytes.is_multiple_of(32)),
        };
        Ending {
            hook: hook + by_threads + refills * ADDEND_CLOCKS,
            store: factor * bytes / STORE_BYTES + pieces * PIECE_CLOCKS,
        }
    }
}

/// The largest of some limits, and a little more where others are close: none overlap perfectly.
fn slowest<const N: usize>(limits: [f64; N]) -> f64 {
    limits.map(|limit| limit.powi(16)).iter().sum::<f64>().sqrt().sqrt().sqrt().sqrt()
}
