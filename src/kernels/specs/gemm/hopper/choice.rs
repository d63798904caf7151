//! The ways in which the Hopper kernels can take a problem.

use std::fmt;
use std::sync::Arc;

use super::cluster::{Cluster, GROUP_BLOCKS, ResidentClusters};
use super::sides::{LEFT, PHASES, RIGHT, Route, Sides, Split};
use super::tiles::{SPAN_BYTES, WARP_ROWS, output_columns, piece_columns};
use super::tiling::{Config, Form, shared_flavor};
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

/// One way to run a problem on one kernel.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The kernel.
    pub config: Config,
    /// Its clusters.
    pub cluster: Cluster,
    /// Whether each tile of the last wave has a pair to itself, whose blocks sum half of it each.
    pub halves: bool,
    /// Whether it starts only once the previous kernel has ended. Lone blocks then fill the card
    /// group by group, so that a group has a square of tiles and shares their reads. Else they land
    /// wherever a block of that kernel ends.
    pub in_order: bool,
    /// The parts into which depth is split. Each writes an output of its own.
    pub splits: usize,
    /// What the model expects it to take.
    pub seconds: f64,
    /// The clusters that the card runs at once.
    pub(super) slots: u32,
    pub(super) sides: Arc<Sides>,
    pub(super) cover: [Split; 2],
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wgmma {}", self.config.tiling)?;
        self.cluster.explain(self.sides.swapped, f)?;
        if self.halves && self.cluster != Cluster::Halves {
            f.write_str(" and halve the last tiles")?;
        }
        if self.in_order {
            f.write_str(", blocks in order")?;
        }
        if self.sides.swapped {
            f.write_str(", operands swapped")?;
        }
        if self.sides.phased {
            f.write_str(", rows taken by phase")?;
        }
        if self.sides.tma_columns.is_some() {
            f.write_str(", unaligned store")?;
        }
        if self.splits > 1 {
            write!(f, ", K split {} ways", self.splits)?;
        }
        Ok(())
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
    let flavor = shared_flavor(problem.flavor);
    let (mut found, mut refusal) = (Vec::new(), None);
    for route in Route::ALL {
        for swapped in [false, true] {
            let sides = match Sides::new(problem, swapped, route, output) {
                Ok(sides) => Arc::new(sides),
                Err(reason) => {
                    refusal.get_or_insert(reason);
                    continue;
                }
            };
            let form = match form {
                _ if route == Route::Staged(LEFT)
                    && (form != Form::Dense || sides.tma_columns.is_some()) =>
                {
                    continue;
                }
                Form::Dense if route == Route::Staged(LEFT) => Form::TransposedOutput,
                Form::Dense if sides.phased => Form::Phased,
                Form::Dense if sides.tma_columns.is_some() => Form::UnalignedOutput,
                Form::BlockScaled if sides.tma_columns.is_some() => continue,
                form => form,
            };
            let fits = |config: &&Config| {
                config.flavor == flavor
                    && config.tiling.form == form
                    && Route::of(&config.tiling) == route
            };
            for config in configs.iter().filter(fits) {
                add_choices(
                    &mut found,
                    problem,
                    config,
                    &sides,
                    (card, resident),
                    output == Output::Parts,
                );
            }
        }
    }
    match refusal {
        _ if !found.is_empty() => Ok(found),
        Some(reason) => Err(reason),
        None => Err(crate::error!(Hardware, "no wgmma kernel was built for it")),
    }
}

fn add_choices(
    found: &mut Vec<Choice>,
    problem: &Problem,
    config: &Config,
    sides: &Arc<Sides>,
    (card, resident): (&Properties, &ResidentClusters),
    split: bool,
) {
    let Some(cover) = cover(config, sides) else { return };
    for cluster in Cluster::all(config.tiling.cluster) {
        let (shifts, slots) = (cluster.shifts(), resident[cluster.blocks().ilog2() as usize]);
        let mixes_phases =
            sides.phased && !(cover[LEFT].tiles / PHASES).is_multiple_of(1 << shifts[LEFT]);
        if slots == 0
            || mixes_phases
            || (0..2).any(|side| 2 * cover[side].tiles <= 1 << shifts[side])
        {
            continue;
        }
        let mut choice = Choice {
            config: *config,
            cluster,
            slots,
            halves: false,
            in_order: false,
            splits: 1,
            seconds: 0.0,
            sides: sides.clone(),
            cover: cover.clone(),
        };
        let (units, slots) = (choice.units(problem), f64::from(slots));
        // Splitting pays only where it fills waves that would be part empty.
        let by_waves = [1.0, 2.0, 3.0].map(|waves| (waves * slots / units) as usize);
        let (longest, mut last) = (choice.depth_counts()[choice.split_digit()], 1);
        for wanted in if split { &by_waves[..] } else { &[1] } {
            choice.splits = longest.div_ceil(longest.div_ceil((*wanted).max(1)));
            // A phased kernel clears the start of every part, which only the first may lose.
            if !split || (choice.splits > last && !sides.phased) {
                for way in [(false, false), (true, false), (false, true)] {
                    (choice.halves, choice.in_order) = way;
                    if choice.is_viable(problem) {
                        choice.seconds = choice.estimate(problem, card);
                        found.push(choice.clone());
                    }
                }
            }
            last = choice.splits;
        }
    }
}

/// The elements in a row of an MN-major stage.
pub(super) fn span_elements(rows: u32) -> usize {
    1 << (rows | (SPAN_BYTES / 2)).trailing_zeros()
}

fn cover(config: &Config, sides: &Sides) -> Option<[Split; 2]> {
    let [m, n, _] = config.tiling.tile.data;
    // A piece's contiguous side lies in one mode.
    let least = match sides.route {
        Route::Staged(LEFT) => [WARP_ROWS as usize, 1],
        Route::Staged(_) => [1, piece_columns(config).ok()? as usize],
        Route::Scattered => [1, 1],
    };
    let side = |side: usize, stage_rows: u32, total: u32, least: usize| match sides.majors[side] {
        Major::K => sides.split(side, total as usize, least, usize::MAX),
        // A box has one span of the contiguous mode, so a tile has one span of it, or only it.
        Major::Mn => {
            let span = span_elements(stage_rows);
            sides
                .split(side, total as usize, span.max(least), span)
                .filter(|_| (total as usize).is_multiple_of(span))
        }
    };
    Some([side(LEFT, m, m, least[LEFT])?, side(RIGHT, n, output_columns(config), least[RIGHT])?])
}

impl Choice {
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

    /// Whether its waves can end as `halves` says, and are worth an estimate.
    fn is_viable(&self, problem: &Problem) -> bool {
        let (units, slots) = (self.units(problem), f64::from(self.slots));
        let can_halve = self.config.may_halve() && self.part_counts()[0] >= 2;
        match self.cluster.blocks() {
            blocks if self.in_order => {
                blocks == 1
                    && problem.groups.is_none()
                    && self.unit_counts().iter().all(|&count| count > 1)
            }
            _ if self.cluster == Cluster::Halves => self.halves && can_halve && units <= slots,
            2 if self.halves => {
                can_halve && units > slots && (1.0..=slots / 2.0).contains(&(units % slots))
            }
            _ if self.halves => false,
            1 | 2 => true,
            // Larger clusters leave multiprocessors idle, which only a single wave can afford.
            _ => units <= slots && problem.groups.is_none(),
        }
    }

    /// The left units of a band of the walk. What runs together reads the least when it is square:
    /// a wave, or else a group of multiprocessors.
    pub(super) fn band(&self) -> usize {
        let (tile, shifts) = (self.config.tiling.tile.data, self.cluster.shifts());
        let [m, n] = [LEFT, RIGHT].map(|side| f64::from(tile[side] << shifts[side]));
        let [left, right] = self.unit_counts();
        // One wave has the same reads in any order, and most start on an empty card unasked.
        let by_groups =
            self.in_order || self.cluster.blocks() == 1 && left * right <= self.slots as usize;
        let side = match by_groups {
            true => (f64::from(GROUP_BLOCKS) * n / m).sqrt().round().max(1.0),
            false => (f64::from(self.slots) * n / m).sqrt().ceil(),
        };
        // Bands are made even.
        left.div_ceil(left.div_ceil(side as usize))
    }

    /// Of each part of a tile.
    pub(super) fn steps(&self) -> usize {
        self.part_counts().iter().product()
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
        let left = problem.groups.map_or(left, |groups| left + 0.5 * groups.count.min(rows) as f64);
        left * right * (batches * self.splits) as f64
    }
}
