//! How the kernels write D.

use super::distinct;
use super::modes::{ModeList, TableBuilder, finest_stride, longest_run};
use super::tile::Math;
use crate::codegen::{In, Kernel, Out};
use crate::element::{DeviceType, ScalarKind};
use crate::kernels::specs::gemm::{Addresses, Flavor, Fusion, HookOperands, Mode, Problem, Recipe};
use crate::kernels::specs::relayout::SECTOR_BYTES;
use crate::params;

/// The neighbours that a thread writes at a time.
pub(super) const RUN: usize = 4;

/// The part of a flavor that follows the sum. Flavors that agree in it share kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    pub(super) output: ScalarKind,
    pub(super) fusion: Fusion,
}

impl Ending {
    /// Those of a recipe's flavors.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        distinct(recipe.flavors().iter().map(Self::of))
    }

    /// Those that follow a single product, and how that is computed.
    pub(super) fn of_single_products(recipe: &Recipe) -> impl Iterator<Item = (Math, Self)> {
        let flavors = recipe.flavors().iter().filter(|flavor| !recipe.uses(flavor).second);
        flavors.map(|flavor| (Math::of(flavor), Self::of(flavor)))
    }

    /// Those of them with 16-bit inputs.
    pub(super) fn of_16_bit_inputs(recipe: &Recipe) -> Vec<(Math, Self)> {
        Self::of_single_products(recipe).filter(|(math, _)| math.bytes() == 2).collect()
    }

    pub(super) fn of(flavor: &Flavor) -> Self {
        Self { output: flavor.output, fusion: flavor.fusion }
    }

    /// Declares what output.cuh needs. The ending is one of the recipe's.
    pub(super) fn declare<P: DeviceType>(&self, recipe: &Recipe, kernel: Kernel<P>) -> Kernel<P> {
        let flavor = recipe.flavors().iter().find(|flavor| Self::of(flavor) == *self);
        recipe
            .declare(flavor.expect("the ending came from this recipe"), kernel)
            .declare("kRun", &(RUN as u32))
            .dependent_launch()
    }
}

params! {
    /// D and the addend. `inner` is the columns, or the rows if `transposed`.
    pub struct Destination {
        c: In<u8>,
        d: Out<u8>,
        hook: HookOperands,
        batch: ModeList,
        outer: ModeList,
        inner: ModeList,
        transposed: bool,
        /// Whether runs of the inner index are contiguous and aligned.
        packed: bool,
    }
}

impl Destination {
    /// `lists` are the batch, the rows and the columns.
    pub(super) fn new(problem: &Problem, lists: [ModeList; 3], transposed: bool) -> Self {
        let [batch, rows, columns] = lists;
        let [outer, inner] = if transposed { [columns, rows] } else { [rows, columns] };
        let packed = writes_runs(problem, transposed, RUN);
        let hook = HookOperands::identity(problem.flavor.accumulator());
        Self { c: In::NULL, d: Out::NULL, hook, batch, outer, inner, transposed, packed }
    }

    /// Adds the batch, the rows and the columns to `table`.
    pub(super) fn lists(problem: &Problem, table: &mut TableBuilder) -> Option<[ModeList; 3]> {
        Some([
            table.push(&problem.batch)?,
            table.push(&problem.rows)?,
            table.push(&problem.columns)?,
        ])
    }

    pub(super) fn bind(&mut self, addresses: &Addresses, hook: &HookOperands) {
        self.c = In::from_address(addresses.c);
        self.d = Out::from_address(addresses.d);
        self.hook = *hook;
    }
}

/// Whether D is better written along its rows. Groups end at any row, so they never are.
pub(super) fn is_transposed(problem: &Problem) -> bool {
    let finest = |modes: &[Mode]| finest_stride(modes, |mode| mode.d);
    problem.groups.is_none() && finest(&problem.rows) < finest(&problem.columns)
}

/// The bytes that memory moves for an element of D: up to a sector, if its neighbours are far.
pub(super) fn written_bytes(problem: &Problem) -> f64 {
    let [rows, columns] =
        [&problem.rows, &problem.columns].map(|modes| finest_stride(modes, |mode| mode.d));
    let finest = rows.min(columns).max(1);
    finest.saturating_mul(problem.flavor.output.bytes()).min(SECTOR_BYTES as usize) as f64
}

/// The outer modes and the inner ones.
pub(super) fn sides(problem: &Problem, transposed: bool) -> [&[Mode]; 2] {
    let Problem { rows, columns, .. } = problem;
    if transposed { [columns, rows] } else { [rows, columns] }
}

/// Whether D, and the addend if it is read, can move in vectors of `run` inner indices.
pub(super) fn writes_runs(problem: &Problem, transposed: bool, run: usize) -> bool {
    let [outer, inner] = sides(problem, transposed);
    let allows = |stride, alignment: u8| {
        longest_run(inner, &[outer, &problem.batch], stride) >= run
            && usize::from(alignment) >= (run * problem.flavor.output.bytes()).min(16)
    };
    allows(|mode| mode.d, problem.alignment.d)
        && (!problem.reads.addend || allows(|mode| mode.c, problem.alignment.c))
}
