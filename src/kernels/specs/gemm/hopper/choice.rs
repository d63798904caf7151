//! The ways in which the Hopper kernels can take a problem.

use std::fmt;
use std::sync::Arc;

use super::cluster::{Cluster, ResidentClusters};
use super::sides::{LEFT, PHASES, RIGHT, Route, Sides, Split};
use super::tiles::{SPAN_BYTES, piece_columns, sharers};
use super::tiling::{Config, Form, Tiling, WIDTH_STEP};
use crate::error::Error;
use crate::kernels::specs::gemm::Problem;
use crate::layout::Properties;
use crate::layout::atom::Major;

/// What a problem's output is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The caller's memory, whose gaps must stay as they are.
    Callers,
    /// Workspace, with rows padded to 16 bytes.
    Workspace,
    /// Workspace for the first of the parts into which depth is to be split.
    Parts,
}

/// How a launch's waves of tiles start and end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waves {
    /// Blocks start wherever one of the previous kernel ends, and sum whole tiles.
    Plain,
    /// Each tile of the last wave has a pair to itself, whose blocks sum half of it each.
    LastHalved,
    /// The launch waits for the previous kernel's end. Lone blocks then fill the card group by
    /// group, so that a group has a square of tiles and shares their reads.
    InOrder,
}

/// One way to run a problem on one kernel.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The kernel.
    pub config: Config,
    /// The N of its tiles: one of the kernel's widths.
    pub width: u32,
    /// Its clusters.
    pub cluster: Cluster,
    /// Its waves.
    pub waves: Waves,
    /// The stages of its ring.
    pub stages: u32,
    /// The parts into which depth is split. Each writes an output of its own.
    pub splits: usize,
    /// What it should take, before the planner's learned correction.
    pub seconds: f64,
    /// The clusters that the card runs at once.
    pub(super) slots: u32,
    pub(super) sides: Arc<Sides>,
    pub(super) cover: Arc<[Split; 2]>,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wgmma {}", Tiling { tile: self.tile().into(), ..self.config.tiling })?;
        self.cluster.explain(self.sides.swapped, f)?;
        f.write_str(match self.waves {
            _ if self.halves_some() => " and halve the last tiles",
            Waves::InOrder => ", blocks in order",
            _ => "",
        })?;
        if self.sides.swapped {
            f.write_str(", operands swapped")?;
        }
        if self.sides.windows.is_some() {
            f.write_str(", runs of pixels")?;
        }
        if self.sides.phased {
            f.write_str(", rows taken by phase")?;
        }
        if self.splits > 1 {
            write!(f, ", K split {} ways", self.splits)?;
        }
        write!(f, ", {} stages", self.stages)
    }
}

/// Every way to run the problem as it lies in memory, or else why there is none.
pub fn choices(
    problem: &Problem,
    configs: &[Config],
    card: &Properties,
    resident: &ResidentClusters,
    output: Output,
) -> Result<Vec<Choice>, Error> {
    let form = match (problem.groups, problem.block_scales) {
        (None, None) => Form::Dense,
        (Some(_), None) => Form::Grouped,
        (None, Some(_)) => Form::BlockScaled,
        _ => {
            return Err(crate::error!(
                Hardware,
                "no wgmma kernel has both groups and block scales"
            ));
        }
    };
    let (mut found, mut refusal) = (Vec::new(), None);
    let ways = [(false, false), (true, false), (false, true), (true, true)].into_iter();
    let ways = ways.filter(|(_, in_runs)| !in_runs || !problem.padded.is_empty());
    for route in Route::ALL {
        for (swapped, in_runs) in ways.clone() {
            let sides = match Sides::new(problem, swapped, route, in_runs, output) {
                Ok(sides) => Arc::new(sides),
                Err(reason) => {
                    refusal.get_or_insert(reason);
                    continue;
                }
            };
            // Only tiles whose rows can end early have threads to store what TMA cannot.
            let needs_threads = matches!(route, Route::Staged(_)) && sides.tma_columns.is_some();
            let form = match form {
                Form::Dense if sides.phased => Form::Phased,
                Form::Grouped if route != Route::Staged(LEFT) => form,
                _ if needs_threads => continue,
                Form::Dense if route == Route::Staged(LEFT) => Form::TransposedOutput,
                form => form,
            };
            let fits = |config: &&Config| {
                config.computes(&problem.flavor)
                    && config.tiling.form == form
                    && Route::of(&config.tiling) == route
                    && (sides.windows.is_none() || config.takes_windows())
            };
            for config in configs.iter().filter(fits) {
                for mut choice in shapes(problem, config, &sides, resident) {
                    for splits in choice.worthwhile_splits(problem, output) {
                        for waves in [Waves::Plain, Waves::LastHalved, Waves::InOrder] {
                            (choice.splits, choice.waves) = (splits, waves);
                            if choice.is_viable(problem) {
                                choice.stages = choice.ring_stages(problem);
                                found.push(Choice {
                                    seconds: choice.estimate(problem, card).seconds(),
                                    ..choice.clone()
                                });
                            }
                        }
                    }
                }
            }
        }
    }
    match refusal {
        _ if !found.is_empty() => Ok(found),
        Some(reason) => Err(reason),
        None => Err(crate::error!(Hardware, "no wgmma kernel was built for it")),
    }
}

/// Each width and cluster of one kernel that is worth an estimate, with whole depth and plain waves.
fn shapes(
    problem: &Problem,
    config: &Config,
    sides: &Arc<Sides>,
    resident: &ResidentClusters,
) -> Vec<Choice> {
    let widths = config.tiling.widths().filter(|&width| config.takes(sides.majors, width));
    let covers: Vec<_> =
        widths.filter_map(|width| Some((width, Arc::new(cover(config, width, sides)?)))).collect();
    let mut shapes = Vec::new();
    for cluster in Cluster::all(config.tiling.cluster) {
        let slots = resident[cluster.blocks().ilog2() as usize];
        let (mut last_fit, mut narrowest_of_fit) = (None, 0);
        for (width, cover) in covers.iter().filter(|_| slots > 0) {
            let (sides, cover, waves) = (sides.clone(), cover.clone(), Waves::Plain);
            let choice = Choice {
                config: *config,
                width: *width,
                cluster,
                slots,
                waves,
                stages: config.tiling.stages,
                splits: 1,
                seconds: 0.0,
                sides,
                cover,
            };
            let share = choice.units(problem) / f64::from(slots);
            let fit = [(2.0 * share).ceil(), share.recip().floor()];
            if last_fit.replace(fit) != Some(fit) {
                narrowest_of_fit = *width;
            }
            // A wider tile that fills the card no better gains only by ending on a sector or a span.
            let is_useful = *width <= narrowest_of_fit.next_multiple_of(2 * WIDTH_STEP)
                || width.is_multiple_of(4 * WIDTH_STEP);
            if is_useful && choice.suits_cluster(problem) {
                shapes.push(choice);
            }
        }
    }
    shapes
}

/// The elements in a row of an MN-major stage.
pub(super) fn span_elements(rows: u32) -> usize {
    1 << (rows | (SPAN_BYTES / 2)).trailing_zeros()
}

fn cover(config: &Config, width: u32, sides: &Sides) -> Option<[Split; 2]> {
    let [m, n] = config.outputs(width);
    // A piece's contiguous side lies in one mode.
    let least = match sides.route {
        Route::Staged(LEFT) => [config.tiling.piece_rows as usize, 1],
        Route::Staged(_) => [1, piece_columns(config) as usize],
        Route::Shifted | Route::Scattered => [1, 1],
    };
    let side = |side: usize, stage_rows: u32, total: u32, least: usize| match sides.majors[side] {
        Major::K => sides.split(side, total as usize, least, usize::MAX),
        // A box has one span of the contiguous mode, so a tile has one span of it, or only it.
        Major::Mn => {
            let span = span_elements(stage_rows);
            let is_narrowed = side == RIGHT && width < stage_rows && sides.modes[side].len() == 1;
            sides
                .split(side, total as usize, span.max(least), span)
                .filter(|_| is_narrowed || (total as usize).is_multiple_of(span))
        }
    };
    let turned_rows = config.tiling.turned_rows(width).unwrap_or(width);
    Some([
        side(LEFT, config.tiling.tile.data[0], m, least[LEFT])?,
        side(RIGHT, turned_rows, n, least[RIGHT])?,
    ])
}

impl Choice {
    /// The M, N and K of its tiles.
    pub(super) fn tile(&self) -> [u32; 3] {
        let [m, _, k] = self.config.tiling.tile.data;
        [m, self.width, k]
    }

    /// The rows of one operand that a tile fetches. MN-major ones come in whole spans. Blocks share
    /// others in whole swizzle patterns and wait for the slowest, so spare rows make the shares equal.
    pub(super) fn fetched_rows(&self, side: usize) -> u32 {
        let (tiling, rows) = (&self.config.tiling, self.tile()[side]);
        let whole = match self.sides.majors[side] {
            Major::Mn if side == RIGHT => tiling.turned_rows(rows).unwrap_or(rows),
            Major::K if self.sides.modes[side].len() == 1 => {
                rows.next_multiple_of(WIDTH_STEP * self.cluster.sharers(side))
            }
            _ => rows,
        };
        if whole <= tiling.tile.data[side] { whole } else { rows }
    }

    /// The rows and the columns that a tile writes.
    pub(super) fn outputs(&self) -> [u32; 2] {
        self.config.outputs(self.width)
    }

    /// Steps along each digit of depth.
    pub(super) fn depth_counts(&self) -> [usize; 3] {
        let mut counts = [1; 3];
        for (count, mode) in counts.iter_mut().zip(&self.sides.depth) {
            *count = mode.len;
        }
        let lead = if self.sides.phased { PHASES - 1 } else { 0 };
        counts[0] = (counts[0] + lead).div_ceil(self.config.tiling.tile.data[2] as usize);
        counts
    }

    /// The digit of depth that is split: the longest that is no filter tap.
    pub(super) fn split_digit(&self) -> usize {
        let (counts, depth) = (self.depth_counts(), &self.sides.depth);
        (0..depth.len())
            .filter(|&i| depth[i].slides.is_none())
            .max_by_key(|&i| counts[i])
            .unwrap_or(0)
    }

    /// [`Self::depth_counts`] of each part.
    pub(super) fn part_counts(&self) -> [usize; 3] {
        let mut counts = self.depth_counts();
        counts[self.split_digit()] = counts[self.split_digit()].div_ceil(self.splits);
        counts
    }

    fn suits_cluster(&self, problem: &Problem) -> bool {
        let (tiles, shifts) =
            ([LEFT, RIGHT].map(|side| self.cover[side].tiles), self.cluster.shifts());
        if problem.groups.is_some() {
            // Pairs waste nothing on a group's last rows, and keep the reads of its weights together.
            let can_pair = self.config.tiling.cluster > 1 && tiles[LEFT] > 1;
            return self.cluster == Cluster::Tiles([can_pair.into(), 0]);
        }
        let mixes_phases =
            self.sides.phased && !(tiles[LEFT] / PHASES).is_multiple_of(1 << shifts[LEFT]);
        !mixes_phases && (0..2).all(|side| 2 * tiles[side] > 1 << shifts[side])
    }

    /// Splitting depth pays only where it fills waves that would be part empty.
    fn worthwhile_splits(&self, problem: &Problem, output: Output) -> Vec<usize> {
        if output != Output::Parts {
            return vec![1];
        }
        let (room, longest) =
            (f64::from(self.slots) / self.units(problem), self.depth_counts()[self.split_digit()]);
        let even =
            |waves: f64| longest.div_ceil(longest.div_ceil(((waves * room) as usize).max(1)));
        let mut splits = Vec::from([1.0, 2.0, 3.0].map(even));
        splits.retain(|&splits| splits > 1);
        splits.dedup();
        splits
    }

    /// Whether its waves suit its clusters, and are worth an estimate.
    fn is_viable(&self, problem: &Problem) -> bool {
        let (units, slots) = (self.units(problem), f64::from(self.slots));
        // In a halved tile a block fetches all boxes, and it can find only one run of pixels.
        let shares_runs =
            self.sides.windows.as_ref().is_some_and(|runs| self.cluster.sharers(runs.side) > 1);
        // The two halves turn one ring, so their steps must not differ by a lap.
        let first = self.part_counts()[0];
        let splits_evenly = first >= 2 && (first.is_multiple_of(2) || first == self.steps());
        let can_halve = self.config.may_halve() && splits_evenly && !shares_runs;
        match (self.waves, self.cluster.blocks()) {
            (waves, _) if self.cluster == Cluster::Halves => {
                waves == Waves::LastHalved && can_halve && units <= slots
            }
            (Waves::LastHalved, 2) => {
                can_halve && units > slots && (1.0..=slots / 2.0).contains(&(units % slots))
            }
            (Waves::InOrder, 1) => {
                problem.groups.is_none() && self.unit_counts().iter().all(|&count| count > 1)
            }
            (Waves::Plain, 1 | 2) => true,
            // Larger clusters leave multiprocessors idle, which only a single wave can afford.
            (Waves::Plain, _) => units <= slots,
            _ => false,
        }
    }

    /// Whether last tiles that step back would store too much a second time.
    pub(super) fn overlaps_much(&self) -> bool {
        let covered = |side: usize| self.cover[side].tiles as f64 * f64::from(self.outputs()[side]);
        let overlaps =
            |side: usize| self.cover[side].tiles > 1 && covered(side) > 1.05 * self.extent(side);
        // The phases take the places of the maps for that.
        !self.sides.phased
            && !matches!(self.config.tiling.form, Form::Grouped | Form::BlockScaled)
            && (overlaps(LEFT) || overlaps(RIGHT))
    }

    /// Whether pairs halve the last tiles, but not all.
    pub(super) fn halves_some(&self) -> bool {
        self.waves == Waves::LastHalved && self.cluster != Cluster::Halves
    }

    /// Of each part of a tile.
    pub(super) fn steps(&self) -> usize {
        self.part_counts().iter().product()
    }

    /// The last steps of a tile that its consumers sum one after the other, so that the first stores
    /// while the next sums. A consumer with few sums cannot keep the tensor cores busy alone.
    pub(super) fn steps_in_turns(&self) -> u32 {
        const FEWEST_SUMS: u32 = 64 * 104;
        let (tiling, [m, n, _]) = (&self.config.tiling, self.tile());
        let can_turn = sharers(tiling) > 1 && !self.config.promotes();
        // With fewer steps than stages, the first consumer could get a whole tile ahead.
        let fills_ring = self.steps() >= self.stages as usize;
        let pays = m * n / sharers(tiling) >= FEWEST_SUMS;
        if can_turn && fills_ring && pays { self.stages - 1 } else { 0 }
    }

    /// Units along each side.
    pub(super) fn unit_counts(&self) -> [usize; 2] {
        let shifts = self.cluster.shifts();
        [LEFT, RIGHT].map(|side| self.cover[side].tiles.div_ceil(1 << shifts[side]))
    }

    pub(super) fn units(&self, problem: &Problem) -> f64 {
        let [left, right] = self.unit_counts().map(|count| count as f64);
        let [batches, rows, ..] = problem.sizes();
        // A group's last tile is half empty on average.
        let spare = problem.groups.map_or(0, |groups| groups.count.min(rows)) as f64 / 2.0;
        let left = left + spare / f64::from(self.cluster.sharers(RIGHT));
        left * right * (batches * self.splits) as f64
    }
}
