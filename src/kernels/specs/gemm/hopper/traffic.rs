//! What a choice moves: into each multiprocessor, out of the L2 cache, and through device memory.

use std::ops::BitOr;

use super::choice::{Choice, Waves, span_elements};
use super::cluster::{Cluster, GROUP_BLOCKS};
use super::sides::{LEFT, RIGHT, order};
use super::tiles::SPAN_BYTES;
use super::tiling::{Config, Form};
use crate::kernels::specs::gemm::Problem;
use crate::kernels::specs::relayout::{LINE_BYTES, SECTOR_BYTES, alignment};
use crate::layout::Properties;
use crate::layout::atom::Major;

/// What a row of a box costs the copy engine again when it straddles two cache lines, when it ends
/// early along depth and along its side, and when it is padding.
const STRADDLE_ROWS: f64 = 0.244;
const SHORT_ROWS: f64 = 2.42;
const CUT_ROWS: f64 = 2.05;
const PADDING_ROWS: f64 = 4.83;
/// What a straddling row, and one of less than a line, costs the L2 cache again.
const STRADDLE_BYTES: f64 = 0.411;
const PART_LINE_BYTES: f64 = 0.735;
/// What a multicast costs it, which it always answers on its own.
const MULTICAST_WEIGHT: f64 = 1.17;
/// Of the other reads that a group's blocks have in common, some come too far apart to be answered
/// once. These are the shares: at the start; more as waves go by, with the waves that it takes to
/// get half way; more of rows that are shorter than a line, or straddle two; and more in halved tiles, and in any cluster.
const APART: f64 = 0.184;
const APART_DRIFTED: f64 = 0.392;
const DRIFT_WAVES: f64 = 2.42;
const APART_NARROW: f64 = 0.206;
const APART_HALVED: f64 = 0.216;
const APART_CLUSTERED: f64 = 0.223;
const APART_STRADDLING: f64 = 0.594;

/// What a written byte counts, as some of the last are still in the cache at the end.
const WRITE_WEIGHT: f64 = 0.908;
/// How much longer the bytes of a batch take, as its reads and writes alternate all the time.
const BATCH_FACTOR: f64 = 1.08;
/// What it counts again for the share of a run's lines that are written in part, and of its sectors.
const PART_LINE_WRITE: f64 = 0.125;
const PART_SECTOR_WRITE: f64 = 1.38;
/// What it counts again where transposed pieces write a line in four parts.
const TRANSPOSED_WRITE: f64 = 0.418;
/// What an operand counts again when many units read it, not quite in step. The few of each part
/// of a split keep step.
const REREAD_WEIGHT: f64 = 0.199;
/// The share of the L2 cache that keeps operands from one wave to the next.
const KEPT_SHARE: f64 = 0.225;

/// A launch prefetches if reading its operands takes more than this share of its time.
const PREFETCHED_SHARE: f64 = 0.27;
/// It also does if it fills less than this share of the card, as its blocks then start early.
const FULL_WAVE: f64 = 0.9;

/// One operand's part in one block's step.
pub(super) struct Fetch {
    /// The rows of boxes that land in the stage.
    pub landed_rows: f64,
    /// The rows and the boxes that this block asks for.
    pub rows: f64,
    pub boxes: f64,
    /// Its share of what the L2 cache sends.
    pub l2_bytes: f64,
    /// Where every block reads the same short rows at once, how often one of its rows finds another
    /// in the same cache line. The L2 cache answers those one after the other.
    pub crowded_rows: f64,
}

/// The stretches of the output that a tile writes.
pub(super) struct OutputRuns {
    pub bytes: f64,
    /// Of their starts and ends.
    alignment: u32,
}

impl OutputRuns {
    /// About the bytes of units of this size that a run touches and does not write, by those it does.
    pub fn unwritten(&self, unit: u32) -> f64 {
        f64::from(unit.saturating_sub(self.alignment)) / self.bytes
    }
}

impl Choice {
    pub(super) fn depth_bytes(&self) -> f64 {
        f64::from(self.config.tiling.tile.data[2]) * self.sides.inputs[0].bytes() as f64
    }

    /// The share that it pays of what transposed pieces cost when they write a line in four parts.
    pub(super) fn transposing(&self) -> f64 {
        let Config { flavor, tiling, .. } = &self.config;
        let parts = SPAN_BYTES / (tiling.piece_rows * flavor.output.bytes() as u32);
        f64::from(tiling.form == Form::TransposedOutput) * f64::from(parts + 1) / 5.0
    }

    pub(super) fn extent(&self, side: usize) -> f64 {
        self.sides.modes[side].iter().map(|mode| mode.len as f64).product()
    }

    /// Whether an MN-major operand's whole spans are more than the tile takes.
    pub(super) fn overhangs(&self, side: usize) -> bool {
        self.sides.majors[side] == Major::Mn && self.tile()[side] < self.fetched_rows(side)
    }

    /// `wave` is the units that run at once, and `earlier` the waves before the last.
    pub(super) fn fetches(&self, wave: f64, earlier: f64) -> [Fetch; 2] {
        let distinct = self.distinct_in_group(wave);
        [LEFT, RIGHT].map(|side| self.fetch(side, distinct[side], earlier))
    }

    /// Of the clusters in one group of multiprocessors, the share that differ along each side.
    fn distinct_in_group(&self, wave: f64) -> [f64; 2] {
        let ([left, right], band) = (self.unit_counts().map(|n| n as f64), self.band() as f64);
        let clusters = f64::from(GROUP_BLOCKS / self.cluster.blocks());
        let spanned = |units: f64| {
            let batches = (units / (left * right)).max(1.0);
            let rows = (units / right).max(band).min(left).min(units);
            [rows * batches, (units / band).max(1.0).min(right) * batches]
        };
        if self.waves == Waves::InOrder {
            // A group starts anywhere in a column of the band.
            let [rows, columns] = spanned(clusters);
            return [rows, columns + 1.0 - 1.0 / band].map(|count| (count / clusters).min(1.0));
        }
        // Its clusters are a random draw from the wave.
        let drawn = (clusters * wave / f64::from(self.slots)).max(1.0);
        let share = (drawn / wave).min(1.0);
        spanned(wave).map(|count| count * (1.0 - (1.0 - share).powf(wave / count)) / drawn)
    }

    fn fetch(&self, side: usize, distinct: f64, earlier: f64) -> Fetch {
        let (sides, length) = (&self.sides, self.fetched_rows(side));
        let (sharers, inner) = (f64::from(self.cluster.sharers(side)), sides.modes[side][0]);
        let (depth_bytes, span) = (self.depth_bytes(), f64::from(SPAN_BYTES));
        let (rows, row_bytes, boxes, pitch) = match sides.majors[side] {
            Major::K => {
                let weights = f64::from(self.config.weights(side));
                let rows = f64::from(length).min(weights * self.extent(side));
                (rows, depth_bytes.min(span), (depth_bytes / span).ceil(), inner.strides[side])
            }
            Major::Mn => {
                let span = span_elements(length) as f64;
                let boxes = (f64::from(length) / span / sharers).ceil();
                (f64::from(length), 2.0 * span, boxes, sides.depth[0].strides[side])
            }
        };
        // Sharers fetch whole swizzle patterns of eight rows.
        let fetchers = sharers.min(f64::from(1 << (length / 8).trailing_zeros()));
        let overhangs = self.overhangs(side);
        let outer_depth = sides.depth[1..].iter().map(|mode| mode.strides[side]);
        let starts = outer_depth.fold(pitch, |bits, stride| bits | stride);
        let aligned =
            !overhangs && (starts * sides.inputs[0].bytes() as isize) % SPAN_BYTES as isize == 0;
        let straddles = f64::from(!aligned || sides.phased && side == LEFT);
        let padding: f64 =
            sides.padded[side].iter().map(|axis| axis.before as f64 / axis.len as f64).sum();
        let is_cut = sides.majors[side] == Major::Mn && self.extent(side) < f64::from(length);
        // The last box of the last tile then overhangs the operand.
        let cut = f64::from(is_cut).max(f64::from(overhangs) * row_bytes / 2.0 / rows);
        let outside = CUT_ROWS * cut + PADDING_ROWS * padding.min(0.5);
        let bytes = rows * depth_bytes;
        let irregular = straddles.max(f64::from(sides.phased));
        let apart = APART
            + APART_DRIFTED * earlier / (earlier + DRIFT_WAVES)
            + APART_HALVED * f64::from(self.cluster == Cluster::Halves)
            + APART_CLUSTERED * f64::from(self.cluster.blocks() > 1)
            + APART_STRADDLING * irregular
            + APART_NARROW * f64::from(row_bytes < span);
        let unmerged = if sharers > 1.0 {
            MULTICAST_WEIGHT
        } else {
            distinct + apart.min(1.0) * (1.0 - distinct)
        };
        let depth = f64::from(self.config.tiling.tile.data[2]);
        let filled = (sides.depth[0].len as f64 / depth).min(1.0);
        let waste = STRADDLE_BYTES * straddles + PART_LINE_BYTES * (span / row_bytes - 1.0);
        let is_common = self.cover[side].tiles == 1 && sides.batch.is_empty();
        let crowded = f64::from(sides.majors[side] == Major::Mn && is_common)
            * (span / (2 * pitch.max(8)) as f64 - 1.0).max(0.0);
        let parts = self.splits << u8::from(self.cluster == Cluster::Halves);
        Fetch {
            landed_rows: bytes / row_bytes,
            rows: bytes / row_bytes
                * (1.0
                    + STRADDLE_ROWS * straddles
                    + outside
                    + SHORT_ROWS * f64::from(filled < 1.0))
                / fetchers,
            boxes,
            crowded_rows: filled * depth * crowded / sharers / parts as f64,
            l2_bytes: filled * bytes * (1.0 + waste) * unmerged / sharers,
        }
    }

    /// The bytes of the left and of the right operand.
    fn operand_bytes(&self, problem: &Problem) -> [f64; 2] {
        let [a, b, ..] =
            problem.footprints().map(|elements| (elements * self.sides.inputs[0].bytes()) as f64);
        order(self.sides.swapped, [a, if self.config.gated { 2.0 * b } else { b }])
    }

    /// Whether to ask for the first steps while the previous kernel ends. That only delays the
    /// first loads of blocks that start after its end, or for which memory has time to spare.
    pub(super) fn prefetches(&self, problem: &Problem, card: &Properties) -> bool {
        let bytes: f64 = self.operand_bytes(problem).iter().sum();
        let reading = bytes / (f64::from(card.memory_bandwidth) * 1e9);
        let starts_early = self.units(problem) < FULL_WAVE * f64::from(self.slots);
        self.waves != Waves::InOrder && (starts_early || reading > PREFETCHED_SHARE * self.seconds)
    }

    /// How many times an operand is read, if its tiles use only a part of each line.
    pub(super) fn line_readers(&self, side: usize) -> f64 {
        let (own, depth) = (&self.sides.modes[side], &self.sides.depth);
        let (inner, next) = match self.sides.majors[side] {
            Major::K => (depth[0], [own.first(), depth.get(1)]),
            Major::Mn => (own[0], [own.get(1), depth.first()]),
        };
        let continues = next.iter().flatten().any(|mode| mode.strides[side] == inner.len as isize);
        let run = inner.len * self.sides.inputs[side].bytes();
        let unused = LINE_BYTES - alignment(run as u64, LINE_BYTES);
        let is_apart = !continues && self.sides.padded[side].is_empty();
        1.0 + f64::from(is_apart) * f64::from(unused) / run as f64
    }

    /// How a tile's results lie in the output.
    pub(super) fn output_runs(&self, problem: &Problem) -> OutputRuns {
        let side = |side: usize| self.sides.modes[side].iter().zip(&self.cover[side].lengths);
        let modes = || side(LEFT).chain(side(RIGHT)).filter(|(mode, _)| mode.len > 1);
        let follows = |run: usize| modes().find(|(mode, _)| mode.output.unsigned_abs() == run);
        let mut run = 1;
        while let Some((mode, &length)) = follows(run) {
            run *= length.min(mode.len);
            if length < mode.len {
                break;
            }
        }
        let strides = modes().map(|(mode, _)| mode).chain(&self.sides.batch);
        let strides = strides.map(|mode| mode.output.unsigned_abs()).filter(|&stride| stride > run);
        let (starts, bytes) = (strides.fold(run, BitOr::bitor), problem.flavor.output.bytes());
        OutputRuns {
            bytes: (run * bytes) as f64,
            alignment: alignment((starts * bytes) as u64, LINE_BYTES),
        }
    }

    pub(super) fn memory_bytes(&self, problem: &Problem, card: &Properties) -> f64 {
        let (operands, units) = (self.operand_bytes(problem), self.unit_counts());
        // Each band passes over the right operand, and each of its waves over its rows of the left.
        let matrices =
            (problem.sizes()[0] * problem.groups.map_or(1, |groups| groups.count)) as f64;
        let bands = units[LEFT].div_ceil(self.band()) as f64;
        let waves = (units[LEFT] * units[RIGHT]) as f64 / f64::from(self.slots);
        let passes = [waves / bands, bands.min(waves) / problem.groups.map_or(1.0, |_| matrices)];
        let between = [operands[LEFT] / bands, operands[RIGHT]].map(|bytes| bytes / matrices);
        let read = |side: usize| {
            let evicted =
                (between[side] / (KEPT_SHARE * f64::from(card.l2_bytes))).powi(2).min(1.0);
            let readers = if self.splits > 1 { 1.0 } else { units[1 - side] as f64 };
            let out_of_step = REREAD_WEIGHT * (1.0 - 1.0 / readers);
            let again = evicted * (passes[side] - 1.0).max(0.0);
            operands[side] * (self.line_readers(side) + out_of_step + again)
        };
        let [.., addend, output] = problem.footprints().map(|elements| elements as f64);
        let runs = self.output_runs(problem);
        let weight = WRITE_WEIGHT
            + PART_LINE_WRITE * runs.unwritten(LINE_BYTES)
            + PART_SECTOR_WRITE * runs.unwritten(SECTOR_BYTES)
            + TRANSPOSED_WRITE * self.transposing();
        // The parts of a split are read back before they leave the cache.
        let written = if self.splits > 1 { 0.0 } else { weight * output };
        let of_output = (addend + written) * problem.flavor.output.bytes() as f64;
        (read(LEFT) + read(RIGHT) + of_output)
            * if problem.sizes()[0] > 1 { BATCH_FACTOR } else { 1.0 }
    }
}
