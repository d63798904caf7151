//! What a choice should cost.
//!
//! Each step of a tile takes as long as its slowest unit: the tensor cores, shared memory, the copy
//! engine, the L2 cache or the producer's own loop. The whole launch takes no less than its bytes
//! take through device memory. The constants were fitted on an H100, to every candidate of
//! two hundred shapes.

use super::choice::{Choice, span_elements};
use super::sides::{LEFT, RIGHT, order};
use super::tiles::{BLOCK_ROWS, SPAN_BYTES, output_columns, piece_columns, sharers};
use super::tiling::{Form, Store};
use crate::kernels::specs::gemm::{Fusion, Problem};
use crate::layout::Properties;
use crate::layout::atom::Major;

/// From the previous kernel's end until the first stage has landed; and what a cluster adds.
const LAUNCH_SECONDS: f64 = 2.0e-6;
const PAIR_SECONDS: f64 = 0.08e-6;
/// The share of its peak clock that a card gives up when wgmma reads shared memory at every clock,
/// and for each byte a clock that its multiprocessors take in.
const READING_DROOP: f64 = 0.09;
const BYTE_DROOP: f64 = 0.0036;
/// The share of memory's peak bandwidth that a stream of tiles gets.
const MEMORY_EFFICIENCY: f64 = 0.874;
/// What a written byte counts, as some of the last are still in the cache at the end.
const WRITE_WEIGHT: f64 = 0.74;
/// What an operand counts again when many units read it, not quite in step.
const REREAD_WEIGHT: f64 = 0.32;
/// Rows of one span cost this much more in memory than longer ones.
const SHORT_ROW_PENALTY: f64 = 0.035;
/// And rows of less than a cache line this much.
const PART_LINE_PENALTY: f64 = 0.1;
/// Bytes a clock that one multiprocessor can draw from device memory.
const MEMORY_LINK_BYTES: f64 = 54.0;

/// Bytes a clock that reach one multiprocessor from the L2 cache.
const LINK_BYTES: f64 = 62.0;
/// Clocks for the copy engine to fetch one row of a box.
const ROW_CLOCKS: f64 = 1.12;
/// What a row costs beyond that when it straddles two cache lines, when it ends early, and when it
/// is padding.
const STRADDLE_ROWS: f64 = 1.3;
const CUT_ROWS: f64 = 2.0;
const PADDING_ROWS: f64 = 8.0;
/// Bytes a clock that the L2 cache gives each multiprocessor when all are reading.
const L2_BYTES: f64 = 120.0;
/// What a straddling row costs it beyond that.
const STRADDLE_BYTES: f64 = 3.8;
/// Clocks of a producer's loop for each box.
const BOX_CLOCKS: f64 = 145.0;
/// Clocks from a stage's release until it is full again.
const REFILL_CLOCKS: f64 = 1850.0;
/// wgmma's reads of shared memory take this much longer than at 128 bytes a clock.
const SHARED_READ_FACTOR: f64 = 1.3;
/// Clocks in which a consumer waits for a block's wgmmas and adds them up, beside one for each sum.
const PROMOTION_CLOCKS: f64 = 190.0;

/// Bytes a clock that a multiprocessor stores.
const STORE_BYTES: f64 = 24.5;
/// A warp's clocks for each piece; more if threads store it; and to fetch its addend.
const PIECE_CLOCKS: f64 = 210.0;
const ROW_STORE_CLOCKS: f64 = 900.0;
const ADDEND_CLOCKS: f64 = 1200.0;
/// A thread's clocks for each value: of an epilogue that is not linear, and of a scattered store.
const HOOK_CLOCKS: f64 = 14.0;
const SCATTER_CLOCKS: f64 = 150.0;
/// Between two tiles of consumers that share them: the clocks with held pieces; and without, the
/// clocks and the share of the store that they wait for.
const HELD_CLOCKS: f64 = 2000.0;
const TILE_CLOCKS: f64 = 180.0;
const EXPOSED_STORE: f64 = 0.83;
/// Clocks between two tiles in ping-pong.
const TURN_CLOCKS: f64 = 440.0;

/// One operand's part in a step.
struct Fetch {
    bytes: f64,
    rows: f64,
    boxes: f64,
    l2_bytes: f64,
}

impl Choice {
    pub(super) fn estimate(&self, problem: &Problem, card: &Properties) -> f64 {
        let (tiling, all) = (&self.config.tiling, f64::from(card.multiprocessors));
        let blocks = self.units(problem) * f64::from(self.pairing.blocks());
        let (waves, steps) =
            ((blocks / all).ceil(), self.part_counts().iter().product::<usize>() as f64);
        let [a, b, ..] =
            problem.footprints().map(|elements| (elements * self.sides.inputs[0].bytes()) as f64);
        let operands = [a, if self.config.gated { 2.0 * b } else { b }];
        let fetches = [LEFT, RIGHT].map(|side| self.fetch(side));
        let from_memory = (operands[0] + operands[1]) / (blocks * steps);
        let (reading, step) = self.step_clocks(&fetches, from_memory, blocks / waves / all);
        let (main_loop, (hook, store)) = (steps * step, self.epilogue_clocks(problem));
        let each = match tiling.store {
            _ if tiling.ping_pong => {
                {
                    // A tile's stores pass through the same link as the next one's loads.
                    let link = steps * (fetches[LEFT].bytes + fetches[RIGHT].bytes) / LINK_BYTES
                        + store / 3.0;
                    slowest([
                        (main_loop + TURN_CLOCKS).max(link),
                        (main_loop + hook + store) / 2.0,
                        store,
                    ])
                }
            }
            Store::Staged { held: 1.., .. } if !problem.reads.addend => {
                slowest([main_loop + hook + HELD_CLOCKS, store])
            }
            _ => main_loop + hook + TILE_CLOCKS + EXPOSED_STORE * store,
        };
        let clocks = (waves - 1.0) * each + main_loop + hook + store;
        let draw =
            READING_DROOP * reading + BYTE_DROOP * (fetches[LEFT].bytes + fetches[RIGHT].bytes);
        let droop = (blocks * steps * draw / (all * clocks)).min(0.5);
        let compute = clocks / (f64::from(card.megahertz) * 1e6 * (1.0 - droop));
        let memory = self.memory_bytes(problem, operands)
            / (f64::from(card.memory_bandwidth) * 1e9 * MEMORY_EFFICIENCY);
        let launch = LAUNCH_SECONDS + PAIR_SECONDS * f64::from(self.pairing.blocks() - 1);
        // These two overlap less well than the units of a step.
        launch + (compute.powi(4) + memory.powi(4)).sqrt().sqrt()
    }

    fn depth_bytes(&self) -> f64 {
        f64::from(self.config.tiling.tile.data[2]) * self.sides.inputs[0].bytes() as f64
    }

    fn extent(&self, side: usize) -> f64 {
        self.sides.modes[side].iter().map(|mode| mode.len as f64).product()
    }

    /// The clocks of a step's reads of shared memory, and of the whole step, when this share of the
    /// multiprocessors is at work.
    fn step_clocks(&self, [left, right]: &[Fetch; 2], from_memory: f64, busy: f64) -> (f64, f64) {
        let tiling = &self.config.tiling;
        let [m, n, _] = tiling.tile.data.map(f64::from);
        let blocks = m / f64::from(BLOCK_ROWS);
        // An instruction takes 32 bytes of K in N / 2 clocks, and reads 64 + N such rows.
        let instructions = blocks * self.depth_bytes() / 32.0;
        let math = instructions * n / 2.0;
        let reading = instructions * (64.0 + n) / 4.0;
        let promotion = (math + blocks * (PROMOTION_CLOCKS + n)) / f64::from(sharers(tiling));
        let step = slowest([
            math.max(reading * SHARED_READ_FACTOR),
            if self.config.promotes() { promotion } else { 0.0 },
            (left.rows + right.rows) * ROW_CLOCKS,
            (left.l2_bytes + right.l2_bytes) * busy / L2_BYTES,
            BOX_CLOCKS * left.boxes.max(right.boxes),
            from_memory / MEMORY_LINK_BYTES,
            REFILL_CLOCKS / f64::from(tiling.stages - 1),
        ]);
        (reading, step)
    }

    fn fetch(&self, side: usize) -> Fetch {
        let (sides, length) = (&self.sides, self.config.tiling.tile.data[side]);
        let (sharers, inner) =
            (f64::from(1 << self.pairing.shifts()[1 - side]), sides.modes[side][0]);
        let (depth_bytes, span) = (self.depth_bytes(), f64::from(SPAN_BYTES));
        let (rows, row_bytes, boxes, pitch) = match sides.majors[side] {
            Major::K => {
                let weights = if side == RIGHT && self.config.gated { 2.0 } else { 1.0 };
                let rows = f64::from(length).min(weights * self.extent(side));
                (rows, depth_bytes.min(span), (depth_bytes / span).ceil(), inner.strides[side])
            }
            Major::Mn => {
                let span = span_elements(length) as f64;
                (
                    f64::from(length),
                    2.0 * span,
                    f64::from(length) / span / sharers,
                    sides.depth[0].strides[side],
                )
            }
        };
        let aligned = (pitch * sides.inputs[0].bytes() as isize) % SPAN_BYTES as isize == 0;
        let straddles = f64::from(!aligned || sides.phased && side == LEFT);
        let padding: f64 =
            sides.padded[side].iter().map(|axis| axis.before as f64 / axis.len as f64).sum();
        let is_cut = sides.majors[side] == Major::Mn && self.extent(side) < f64::from(length);
        let outside = (CUT_ROWS * f64::from(is_cut) + PADDING_ROWS * padding.min(0.5)) / sharers;
        let bytes = rows * depth_bytes;
        Fetch {
            bytes,
            rows: bytes / row_bytes * (1.0 + STRADDLE_ROWS * straddles + outside),
            boxes,
            l2_bytes: bytes * (1.0 + STRADDLE_BYTES * straddles) / sharers,
        }
    }

    /// A tile's clocks in the hook, and in the store.
    fn epilogue_clocks(&self, problem: &Problem) -> (f64, f64) {
        let (config, tiling) = (&self.config, &self.config.tiling);
        let [m, n] = [tiling.tile.data[0], output_columns(config)].map(f64::from);
        let bytes = m.min(self.extent(LEFT))
            * n.min(self.extent(RIGHT))
            * problem.flavor.output.bytes() as f64;
        let blocks = m / f64::from(BLOCK_ROWS * sharers(tiling));
        let values = blocks * n / 2.0;
        let hook = if problem.flavor.fusion == Fusion::Linear { 0.0 } else { values * HOOK_CLOCKS };
        let (Store::Staged { buffers, .. }, Ok(columns)) = (tiling.store, piece_columns(config))
        else {
            return (hook, bytes / STORE_BYTES + values * SCATTER_CLOCKS);
        };
        let pieces = blocks * n / f64::from(columns);
        let by_threads = f64::from(self.sides.tma_columns == Some(0)) * ROW_STORE_CLOCKS;
        let addend = f64::from(problem.reads.addend) * ADDEND_CLOCKS / f64::from(buffers);
        let narrow_rows = if tiling.form == Form::TransposedOutput { 1.35 } else { 1.0 };
        (
            hook + pieces * (by_threads + addend),
            narrow_rows * bytes / STORE_BYTES + pieces * PIECE_CLOCKS,
        )
    }

    /// `operands` are the bytes of A and of B.
    fn memory_bytes(&self, problem: &Problem, operands: [f64; 2]) -> f64 {
        let (operands, units) = (order(self.sides.swapped, operands), self.unit_counts());
        let short_rows = |side: usize| {
            let span_bytes = 2 * span_elements(self.config.tiling.tile.data[side]) as u32;
            let part_lines = self.sides.majors[side] == Major::Mn && span_bytes < SPAN_BYTES;
            f64::from(self.depth_bytes() <= f64::from(SPAN_BYTES)) * SHORT_ROW_PENALTY
                + f64::from(part_lines) * PART_LINE_PENALTY
        };
        let read = |side: usize| {
            operands[side]
                * (1.0 + short_rows(side) + REREAD_WEIGHT * (1.0 - 1.0 / units[1 - side] as f64))
        };
        let [.., addend, output] = problem.footprints().map(|elements| elements as f64);
        // The parts of a split are read back before most of them leave the cache.
        let written =
            WRITE_WEIGHT * output * if self.splits > 1 { self.splits as f64 / 2.0 } else { 1.0 };
        read(LEFT) + read(RIGHT) + (addend + written) * problem.flavor.output.bytes() as f64
    }
}

/// The largest of some limits, and a little more where others are close: none overlap perfectly.
fn slowest<const N: usize>(limits: [f64; N]) -> f64 {
    limits.map(|limit| limit.powi(8)).iter().sum::<f64>().sqrt().sqrt().sqrt()
}
