//! What a choice should cost.
//!
//! Each step of a tile takes as long as its slowest unit: the tensor cores, shared memory, the copy
//! engine, the L2 cache or the producer's own loop. The whole launch takes no less than its bytes
//! take through device memory. The constants here and in traffic.rs were fitted on an H100, to
//! the likely candidates of seven hundred shapes, as `TILEWRIGHT_CANDIDATES` times them. Candidates
//! that are timed in turn share one throttled clock, so those with a pause between count the most.

use super::choice::{Choice, Waves};
use super::cluster::Cluster;
use super::sides::{LEFT, RIGHT};
use super::tiles::{BLOCK_ROWS, SPAN_BYTES, SUM_BYTES, piece_columns, sharers};
use super::tiling::{Form, Store};
use super::traffic::Fetch;
use crate::kernels::specs::gemm::{Activation, Fusion, Problem};
use crate::layout::Properties;

/// From the previous kernel's end until the first stage has landed, and what a kernel that has no
/// code for clusters saves. Then what a cluster adds, and each doubling of it along the left side;
/// and what a start in order does.
const LAUNCH_SECONDS: f64 = 1.34e-6;
const LONE_SAVING_SECONDS: f64 = 0.3e-6;
const CLUSTER_SECONDS: f64 = 0.23e-6;
const LEFT_CLUSTER_SECONDS: f64 = 0.15e-6;
const IN_ORDER_SECONDS: f64 = 0.88e-6;
/// Each such doubling where the left rows are taken by phase, and are the ones worth sharing.
const PHASED_CLUSTER_SECONDS: f64 = 0.27e-6;
/// And in ping-pong.
const PING_PONG_CLUSTER_SECONDS: f64 = 0.45e-6;
/// How much longer a clock gets when wgmma reads shared memory at every one, and for each byte a
/// clock that the L2 cache sends each multiprocessor. Power limits a busy card.
const READING_DROOP: f64 = 0.207;
const L2_DROOP: f64 = 0.00285;
/// And for each clock in which it stores.
const STORE_DROOP: f64 = 0.0174;
/// The share of memory's peak bandwidth that a stream of tiles gets, and how much slower it is by
/// the square of the multiprocessors' idle share.
const MEMORY_EFFICIENCY: f64 = 0.972;
const IDLE_LOSS: f64 = 0.574;
/// The shares in which memory waits: of the last tile's ending, and of the time between main loops.
const IDLE_ENDING: f64 = 0.574;
const IDLE_BETWEEN: f64 = 0.757;
/// The share in which it waits of an earlier tile that is one shallow step.
const IDLE_SHALLOW: f64 = 0.54;

/// What the parts of a split take to reach the finishing kernel, as a share of their store,
/// less the time in which that kernel starts meanwhile.
const PART_DELAY: f64 = 1.16;
const PART_OVERLAP_SECONDS: f64 = 0.79e-6;

/// Clocks for the copy engine to ask for one row of a box, and for one to land.
const ROW_CLOCKS: f64 = 0.767;
const LANDING_CLOCKS: f64 = 0.792;
/// Bytes a clock that the L2 cache gives each multiprocessor when all are reading, and the share of
/// an idle one's that the others cannot use.
const L2_BYTES: f64 = 42.5;
const L2_IDLE: f64 = 0.518;
/// Clocks of the loops for each step, and of a producer's for each box.
const STEP_CLOCKS: f64 = 155.0;
const BOX_CLOCKS: f64 = 35.6;
/// Clocks that each step loses whatever limits it, and those with eight stages or more.
const HANDOVER_CLOCKS: f64 = 22.4;
const DEEP_HANDOVER_CLOCKS: f64 = 8.0;
/// How much longer a step takes if the boxes of its right operand overhang the tile.
const OVERHANG_FACTOR: f64 = 1.05;
/// Clocks from a stage's release until it is full again.
const REFILL_CLOCKS: f64 = 1940.0;
/// wgmma's reads of shared memory take this much longer than at 128 bytes a clock.
const SHARED_READ_FACTOR: f64 = 1.09;
/// Clocks in which a consumer waits for a block's wgmmas and adds them up, beside one for each sum.
const PROMOTION_CLOCKS: f64 = 190.0;
/// Clocks for a pair to meet, and the bytes a clock that they then send each other.
const MEETING_CLOCKS: f64 = 261.0;
const HALF_BYTES: f64 = 8.31;

/// Bytes a clock that a multiprocessor stores, and how much longer transposed pieces take at most.
const STORE_BYTES: f64 = 16.6;
const TRANSPOSED_STORE: f64 = 0.21;
/// What a store costs again where tiles meet inside a cache line, and inside a sector.
const SPLIT_LINE: f64 = 0.0873;
const SPLIT_SECTOR: f64 = 0.677;
/// A warp's clocks for each piece; more if threads store it; and to refill its buffers with addend.
const PIECE_CLOCKS: f64 = 197.0;
const ROW_STORE_CLOCKS: f64 = 494.0;
const ADDEND_CLOCKS: f64 = 4420.0;
/// Its clocks in a shifted store: for each block of rows, for each piece, and to read its addend.
const SHIFTED_BLOCK_CLOCKS: f64 = 1000.0;
const SHIFTED_PIECE_CLOCKS: f64 = 400.0;
const READ_PIECE_CLOCKS: f64 = 2600.0;
/// A thread's clocks for each value of an epilogue with vectors, and of one with more to compute.
const VECTOR_CLOCKS: f64 = 4.35;
const HOOK_CLOCKS: f64 = 27.2;
/// Its clocks for a scattered store, and for each value of one.
const SCATTER_CLOCKS: f64 = 72.4;
const SCATTERED_VALUE_CLOCKS: f64 = 227.0;
/// Between two tiles of consumers that share them: the clocks with held pieces; and without, the
/// clocks and the share of the store that they wait for.
const HELD_CLOCKS: f64 = 2800.0;
const TILE_CLOCKS: f64 = 49.1;
const EXPOSED_STORE: f64 = 0.95;
/// What a block takes to find, sum and store a tile, however small.
const LEAST_TILE_CLOCKS: f64 = 1900.0;
/// Clocks between two tiles in ping-pong.
const TURN_CLOCKS: f64 = 400.0;

/// The clocks of one step: in all, and those in which wgmma reads shared memory.
struct Step {
    clocks: f64,
    reading: f64,
}

/// A tile's clocks after its main loop.
struct Ending {
    hook: f64,
    store: f64,
}

impl Choice {
    pub(super) fn estimate(&self, problem: &Problem, card: &Properties) -> f64 {
        let (all, steps) = (f64::from(card.multiprocessors), self.steps() as f64);
        let (units, slots) = (self.units(problem), f64::from(self.slots));
        let is_pair = self.cluster == Cluster::Halves;
        let tiles = units * if is_pair { 1.0 } else { f64::from(self.cluster.blocks()) };
        // The waves before the last, and the units that run at once.
        let earlier = (units / slots).ceil() - 1.0;
        let wave = units / if self.halves_some() { earlier + 0.5 } else { earlier + 1.0 };

        let fetches = self.fetches(wave, earlier);
        let busy = wave * f64::from(self.cluster.blocks()) / all;
        let step = self.step(&fetches, busy);
        let ending = self.ending(problem, self.waves == Waves::LastHalved);
        let (last_steps, last_ending) = self.last_tile(&ending);
        let each = self.earlier_tile(problem, steps * step.clocks, &self.ending(problem, true));
        let clocks = earlier * each.max(LEAST_TILE_CLOCKS) + last_steps * step.clocks + last_ending;

        let l2_bytes = tiles * steps * (fetches[LEFT].l2_bytes + fetches[RIGHT].l2_bytes);
        let droop = (READING_DROOP * tiles * steps * step.reading
            + L2_DROOP * l2_bytes
            + STORE_DROOP * tiles * ending.store)
            / all;
        let hertz = f64::from(card.megahertz) * 1e6;
        let compute = (clocks + droop) / hertz;
        let bandwidth = f64::from(card.memory_bandwidth) * 1e9 * MEMORY_EFFICIENCY
            / (1.0 + IDLE_LOSS * (1.0 - busy).powi(2));
        let idle = match self.is_shallow() {
            true => IDLE_SHALLOW * each,
            false => IDLE_BETWEEN * (each - steps * step.clocks),
        };
        let memory = self.memory_bytes(problem, card) / bandwidth
            + (IDLE_ENDING * last_ending + earlier * idle) / hertz;
        let doubling = match (self.sides.phased, self.config.tiling.ping_pong) {
            (true, _) => PHASED_CLUSTER_SECONDS,
            (_, true) => PING_PONG_CLUSTER_SECONDS,
            _ => LEFT_CLUSTER_SECONDS,
        };
        let launch = LAUNCH_SECONDS
            - LONE_SAVING_SECONDS * f64::from(self.config.tiling.cluster == 1)
            + CLUSTER_SECONDS * f64::from(self.cluster.blocks() > 1)
            + doubling * f64::from(self.cluster.shifts()[LEFT])
            + IN_ORDER_SECONDS * f64::from(self.waves == Waves::InOrder);
        let parts =
            f64::from(self.splits > 1) * (PART_DELAY * ending.store / hertz - PART_OVERLAP_SECONDS);
        // These two overlap less well than the units of a step.
        launch + parts + (compute.powi(4) + memory.powi(4)).sqrt().sqrt()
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
            _ => main_loop + hook + TILE_CLOCKS + EXPOSED_STORE * store,
        }
    }

    /// A block's steps in its last tile, and the clocks after them.
    fn last_tile(&self, &Ending { hook, store }: &Ending) -> (f64, f64) {
        if self.waves != Waves::LastHalved {
            return (self.steps() as f64, hook + store);
        }
        let ([first, middle, last], [m, n, _]) = (self.part_counts(), self.config.tiling.tile.data);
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
        let clocks = slowest([
            math.max(reading * SHARED_READ_FACTOR),
            if self.config.promotes() { promotion } else { 0.0 },
            (left.landed_rows + right.landed_rows) * LANDING_CLOCKS,
            (left.rows + right.rows) * ROW_CLOCKS,
            (left.l2_bytes + right.l2_bytes) * (busy + L2_IDLE * (1.0 - busy)) / L2_BYTES,
            STEP_CLOCKS + BOX_CLOCKS * left.boxes.max(right.boxes),
            REFILL_CLOCKS / f64::from(tiling.stages - 1),
        ]);
        // Filters that fill only part of a tile's rows cost a convolution more than their share.
        let idle = if self.sides.padded[RIGHT].is_empty() { 1.0 } else { m / self.extent(LEFT) };
        let handover = if tiling.stages < 8 { HANDOVER_CLOCKS } else { DEEP_HANDOVER_CLOCKS };
        let factor = if self.overhangs(RIGHT) { OVERHANG_FACTOR } else { 1.0 };
        Step { clocks: factor * clocks + handover, reading: reading * idle.max(1.0) }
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
                Fusion::Affine(Activation::Identity | Activation::Relu) => VECTOR_CLOCKS,
                _ => HOOK_CLOCKS,
            };
        let pieces = blocks * (n / f64::from(piece_columns(config).unwrap_or(1))).ceil();
        if tiling.store == Store::Shifted {
            let each = SHIFTED_PIECE_CLOCKS + f64::from(problem.reads.addend) * READ_PIECE_CLOCKS;
            // No element is stored twice.
            let share = |side: usize| self.extent(side) / self.cover[side].tiles as f64;
            let bytes = share(LEFT) * share(RIGHT) * problem.flavor.output.bytes() as f64;
            return Ending {
                hook: hook + blocks * SHIFTED_BLOCK_CLOCKS + pieces * each,
                store: bytes / STORE_BYTES,
            };
        }
        let Store::Staged { buffers, .. } = tiling.store else {
            return Ending {
                hook,
                store: bytes / STORE_BYTES + SCATTER_CLOCKS + values * SCATTERED_VALUE_CLOCKS,
            };
        };
        let by_threads = f64::from(self.sides.tma_columns == Some(0)) * ROW_STORE_CLOCKS * pieces;
        let refills = f64::from(problem.reads.addend && refills)
            * (pieces / f64::from(buffers) - 1.0).max(0.0);
        let row_bytes = self.outputs()[RIGHT] as usize * problem.flavor.output.bytes();
        let splits = |bytes: usize| f64::from(!row_bytes.is_multiple_of(bytes));
        let factor = match tiling.form {
            Form::TransposedOutput => 1.0 + TRANSPOSED_STORE * self.transposing(),
            _ => 1.0 + SPLIT_LINE * splits(128) + SPLIT_SECTOR * splits(32),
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
