//! The kernel that adds partial results, applies the hook and writes D.

use std::mem;

use super::modes::{ModeTable, RowGroups, TableBuilder, simplified, size};
use super::output::{Destination, Ending, RUN, written_bytes};
use super::{LAUNCH_SECONDS, memory_seconds};
use crate::codegen::{In, Kernel};
use crate::kernels::specs::gemm::{Addresses, HookOperands, Problem, Recipe};
use crate::layout::Properties;
use crate::layout::index::WideDivisor;
use crate::params;

const THREADS: u32 = 256;
/// A team then still reads 128 bytes together.
const MOST_TEAMS: u32 = 32;
/// Fewer splits than this are not worth another team.
const SPLITS_OF_A_THREAD: u32 = 4;

params! {
    /// What finish.cu takes.
    pub struct FinishParams {
        partials: In<u8>,
        /// In one partial result.
        runs: u64,
        runs_in_line: WideDivisor,
        lines_in_batch: WideDivisor,
        splits: u32,
        log_teams: u32,
        groups: RowGroups,
        to: Destination,
        table: ModeTable,
    }
}

pub(super) fn declare(ending: &Ending, recipe: &Recipe) -> Kernel<FinishParams> {
    ending.declare(recipe, Kernel::new("gemm/portable/finish.cu", "finish").threads(THREADS))
}

/// A launch of the kernel that adds partial results.
///
/// They hold the accumulator's type, packed as `[splits, batch, rows, pitch]` from a 16-byte
/// boundary, where the pitch is whole runs. Those of a gated pair's second weight follow all those
/// of the first.
#[derive(Clone)]
pub struct Finish {
    /// Which kernel.
    pub kernel: Ending,
    /// Its blocks.
    pub grid: u32,
    /// The time that the cost model expects.
    pub seconds: f64,
    params: FinishParams,
}

impl Finish {
    /// The launch for this many partial results, which may be none. With `transposed`, those have
    /// rows and columns the other way round. `None` past the kernel's limits.
    pub fn plan(
        card: &Properties,
        problem: &Problem,
        splits: usize,
        transposed: bool,
    ) -> Option<Self> {
        Self::oriented(card, &simplified(problem), u16::try_from(splits).ok()?.into(), transposed)
    }

    /// For a problem that is simplified.
    pub(super) fn oriented(
        card: &Properties,
        problem: &Problem,
        splits: u32,
        transposed: bool,
    ) -> Option<Self> {
        let mut table = TableBuilder::new(problem);
        let to = Destination::new(problem, Destination::lists(problem, &mut table)?, transposed);
        let runs_in_line = u64::from(to.inner.size).div_ceil(RUN as u64);
        let runs = runs_in_line.checked_mul(u64::from(to.batch.size) * u64::from(to.outer.size))?;

        let card_threads = u64::from(card.multiprocessors) * 1024;
        let to_fill_the_card = (card_threads / runs).clamp(1, MOST_TEAMS.into()) as u32;
        let teams = splits.div_ceil(SPLITS_OF_A_THREAD).next_power_of_two().min(to_fill_the_card);
        let log_teams = teams.ilog2();

        let (flavor, elements) = (problem.flavor, runs as f64 * RUN as f64);
        let planes = f64::from(splits << u32::from(problem.reads.second));
        let partial_bytes = elements * planes * flavor.accumulator().bytes() as f64;
        let is_cached = partial_bytes < f64::from(card.l2_bytes) / 2.0;
        let touches = 1.0 + f64::from(problem.reads.addend);
        let least = flavor.output.bytes() as f64 * if to.packed { 1.0 } else { 2.0 };
        let bytes = partial_bytes * if is_cached { 0.8 } else { 1.1 }
            + elements * touches * written_bytes(problem).max(least);
        Some(Self {
            kernel: Ending::of(&flavor),
            grid: i32::try_from(runs.div_ceil((THREADS >> log_teams).into())).ok()? as u32,
            seconds: 0.75 * LAUNCH_SECONDS + memory_seconds(card, bytes),
            params: FinishParams {
                partials: In::NULL,
                runs,
                runs_in_line: WideDivisor::new(runs_in_line).ok()?,
                lines_in_batch: WideDivisor::new(to.outer.size.into()).ok()?,
                splits,
                log_teams,
                groups: RowGroups::of(problem)?,
                to,
                table: table.table,
            },
        })
    }

    /// The elements of one partial result.
    pub fn plane(&self) -> usize {
        self.params.runs as usize * RUN
    }

    /// The kernel's parameters. An addend that the problem does not read has the address 0.
    pub fn bind(
        &self,
        addresses: &Addresses,
        hook: &HookOperands,
        partials: In<u8>,
    ) -> FinishParams {
        let mut params = FinishParams { partials, ..self.params };
        params.groups.rows = In::from_address(addresses.group_rows);
        params.to.bind(addresses, hook);
        params
    }
}

/// The same product, written as bare sums where [`Finish`] reads them.
pub fn into_partials(problem: &Problem, transposed: bool) -> Problem {
    let turned = |mut problem: Problem| {
        if transposed {
            mem::swap(&mut problem.rows, &mut problem.columns);
        }
        problem
    };
    let along_lines = turned(problem.clone());
    turned(along_lines.partial(size(&along_lines.columns).next_multiple_of(RUN)))
}
