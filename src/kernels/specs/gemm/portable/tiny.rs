//! The kernel for products with too little work to fill the card.

use std::fmt;

use super::lines::left_and_right;
use super::main_loop::products_per_cycle;
use super::modes::simplified;
use super::output::{Ending, is_transposed, written_bytes};
use super::plain::{Plain, PlainOperand, PlainOutput};
use super::residency::Residency;
use super::tile::{LEAST_SHARED_BYTES, Math};
use super::{Blocks, LAUNCH_SECONDS, cycle_seconds, distinct, memory_seconds};
use crate::codegen::{In, Kernel, TypeAlias};
use crate::kernels::specs::gemm::{Addresses, Fusion, HookOperands, Problem, Recipe};
use crate::kernels::specs::relayout::{LINE_BYTES, alignment};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::params;

/// A tile's extent along D's inner index, and the depth of a step.
const SIDE: u32 = 16;
/// The lines of a tile that one warp writes.
const STRIP_LINES: u32 = 8;
const MOST_WARPS: u32 = 16;
/// For each byte of an input. In longer products, the loads of single elements cost more than their
/// few waits save.
const MOST_SECONDS: f64 = 6e-6;

params! {
    /// A or B. Strides are in bytes.
    pub struct TinyOperand { data: In<u8>, line_stride: i64, depth_stride: i32 }

    /// What tiny.cu takes.
    pub struct TinyParams {
        /// Those of D's outer index and of its inner one.
        left: TinyOperand,
        right: TinyOperand,
        depth: i32,
        /// The first warps of a block, which each have a part of the depth.
        depth_warps: u32,
        /// The blocks of one product, and of one row of tiles.
        tiles: Divisor,
        tiles_across: Divisor,
        output: PlainOutput,
    }
}

/// One compiled kernel for tiny products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TinyKernel {
    math: Math,
    /// Its tile's extent along D's outer index.
    lines: u32,
    /// Those that a warp loads at once.
    steps: u32,
    ending: Ending,
}

impl TinyKernel {
    /// Those that are built for a recipe.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        let endings = Ending::of_single_products(recipe);
        distinct(endings.flat_map(|(math, ending)| Self::of(math.exact(), ending)))
    }

    /// To save compile time, only the plainest endings get the taller and the deeper one too.
    fn of(math: Math, ending: Ending) -> impl Iterator<Item = Self> {
        let count = match (math, ending.fusion, ending.output.bytes()) {
            (Math::Fp8 | Math::I8, ..) => 0,
            (Math::F32 | Math::F64, Fusion::Linear, _) => 2,
            (_, Fusion::Linear, 2) => 3,
            _ => 1,
        };
        let shapes = [(16, 1), (32, 1), (16, 2)].into_iter().take(count);
        shapes.map(move |(lines, steps)| Self { math, lines, steps, ending })
    }

    /// Whether it multiplies in f64.
    fn is_wide(&self) -> bool {
        self.math.bytes() > 2
    }

    /// Full blocks that a multiprocessor's registers hold. A second is room for the next launch.
    fn resident_blocks(&self) -> u32 {
        if self.is_wide() || self.ending.fusion == Fusion::Custom { 1 } else { 2 }
    }

    /// With more loads in flight, two blocks have no registers left for one.
    fn takes_addend(&self) -> bool {
        self.resident_blocks() == 1 || self.lines * self.steps == SIDE
    }

    /// The pieces of a depth that a warp loads at once.
    fn pieces(&self, depth: i32) -> u32 {
        depth.unsigned_abs().div_ceil(SIDE * self.steps)
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Kernel<TinyParams> {
        let kernel = Kernel::new("gemm/portable/tiny.cu", "tiny")
            .threads(32 * MOST_WARPS)
            .resident_blocks(self.resident_blocks())
            .shared_bytes(LEAST_SHARED_BYTES)
            .declare("Input", &TypeAlias(self.math.input()))
            .declare("kTakesAddend", &self.takes_addend())
            .declare("kTileLines", &self.lines)
            .declare("kSteps", &(self.steps as i32));
        self.ending.declare(recipe, kernel)
    }
}

/// A launch of the kernel for tiny products.
#[derive(Clone)]
pub struct Tiny {
    /// Which kernel.
    pub kernel: TinyKernel,
    /// Its blocks.
    pub blocks: Blocks,
    /// The time that the cost model expects.
    pub seconds: f64,
    params: TinyParams,
}

impl Tiny {
    /// The best launches. There are none unless the problem is a few small matrices of bf16,
    /// f16, f32 or f64.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        let problem = &simplified(problem);
        let Some(untiled) = untiled(problem) else { return Vec::new() };
        let mut plans = Vec::new();
        let kernels =
            TinyKernel::of(Math::of(&problem.flavor).exact(), Ending::of(&problem.flavor));
        for kernel in kernels.filter(|kernel| kernel.takes_addend() || !problem.reads.addend) {
            let pieces = kernel.pieces(untiled.depth);
            let even = |most: u32| pieces.div_ceil(pieces.div_ceil(most));
            plans.extend(distinct([2, 4, 8, MOST_WARPS].map(even)).into_iter().filter_map(
                |depth_warps| {
                    Self::plan(card, problem, kernel, TinyParams { depth_warps, ..untiled })
                },
            ));
        }
        plans.retain(|plan| plan.seconds < MOST_SECONDS * plan.kernel.math.bytes() as f64);
        plans.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        plans.truncate(5);
        plans
    }

    fn plan(
        card: &Properties,
        problem: &Problem,
        kernel: TinyKernel,
        mut params: TinyParams,
    ) -> Option<Self> {
        let down = params.output.to.outer.size.div_ceil(kernel.lines);
        params.tiles = Divisor::new(down.checked_mul(params.tiles_across.get())?).ok()?;
        let grid = params.tiles.get().checked_mul(params.output.to.batch.size)?;
        let warps = params.depth_warps.max(kernel.lines / STRIP_LINES);
        let sum_bytes =
            params.depth_warps * kernel.lines * SIDE * problem.flavor.accumulator().bytes() as u32;
        let most = Residency::most(card, sum_bytes, kernel.resident_blocks() * MOST_WARPS / warps);
        let Residency { shared_bytes, .. } = most.evened(card, grid, 1);
        let blocks = Blocks { grid: [grid, 1, 1], threads: 32 * warps, shared_bytes };
        let room_taken = f64::from(grid) / f64::from(most.on_card(card));
        let seconds = seconds(card, problem, kernel, &params, grid, room_taken);
        Some(Self { kernel, blocks, seconds, params })
    }

    /// What the planner's learned correction is told of its tile and its depth.
    pub fn features(&self) -> [f64; 3] {
        let TinyKernel { lines, steps, .. } = self.kernel;
        [lines / SIDE, steps, rounds(self.kernel, &self.params)].map(|count| f64::from(count).ln())
    }

    /// The kernel's parameters.
    pub fn bind(&self, addresses: &Addresses, hook: &HookOperands) -> TinyParams {
        let mut params = self.params;
        [params.left.data, params.right.data] =
            left_and_right(addresses, params.output.to.transposed);
        params.output.to.bind(addresses, hook);
        params
    }
}

impl fmt::Display for Tiny {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (TinyKernel { lines, steps, .. }, warps) = (self.kernel, self.params.depth_warps);
        let [rows, columns] =
            if self.params.output.to.transposed { [SIDE, lines] } else { [lines, SIDE] };
        write!(f, "portable tiny tiles of {rows}x{columns}x{}", SIDE * steps)?;
        if warps > 1 { write!(f, ", {warps} warps share the depth") } else { Ok(()) }
    }
}

/// The parameters of a simplified problem, but for those that depend on the kernel.
fn untiled(problem: &Problem) -> Option<TinyParams> {
    let Plain { operands, depth, output } = Plain::of(problem, is_transposed(problem))?;
    let [left, right] = operands.map(|PlainOperand { line_stride, depth_stride, .. }| {
        let depth_stride = i32::try_from(depth_stride).ok()?;
        Some(TinyOperand { data: In::NULL, line_stride, depth_stride })
    });
    Some(TinyParams {
        left: left?,
        right: right?,
        depth: depth as i32,
        depth_warps: 1,
        tiles: Divisor::ONE,
        tiles_across: Divisor::new(output.to.inner.size.div_ceil(SIDE)).ok()?,
        output,
    })
}

/// A warp's trips to memory.
fn rounds(kernel: TinyKernel, params: &TinyParams) -> u32 {
    kernel.pieces(params.depth).div_ceil(params.depth_warps)
}

/// The clocks that the first-level cache takes for one load: 4 elements from each of 8 lines.
fn load_clocks(operand: &TinyOperand, size: u32) -> f64 {
    let (mut cache_lines, mut conflicts) = (1.0, 1.0);
    for (count, stride) in [(size.min(8), operand.line_stride), (4, operand.depth_stride.into())] {
        let (count, line, apart) = (f64::from(count), f64::from(LINE_BYTES), stride.unsigned_abs());
        cache_lines *= 1.0 + (count - 1.0) * (apart as f64 / line).min(1.0);
        conflicts *= (count * f64::from(alignment(apart, LINE_BYTES)) / line).max(1.0);
    }
    3.3 + 0.21 * cache_lines + 0.53 * conflicts
}

/// `room_taken` is the blocks' share of what the card holds at once.
fn seconds(
    card: &Properties,
    problem: &Problem,
    kernel: TinyKernel,
    params: &TinyParams,
    grid: u32,
    room_taken: f64,
) -> f64 {
    let TinyParams { left, right, output: PlainOutput { to, .. }, tiles_across, .. } = params;
    let [left_loads, right_loads] = [kernel.lines, SIDE].map(|n| f64::from(kernel.steps * n / 2));
    let wide_products = f64::from(u32::from(kernel.is_wide()) * kernel.lines * SIDE * SIDE);
    let piece = wide_products / products_per_cycle(card, Math::F64)
        + left_loads * load_clocks(left, to.outer.size)
        + right_loads * load_clocks(right, to.inner.size);
    let block = f64::from(kernel.pieces(params.depth)) * piece
        + 2.3 * f64::from(kernel.lines) * written_bytes(problem);
    let issuing = f64::from(grid.div_ceil(card.multiprocessors)) * block;
    let waiting = f64::from(rounds(kernel, params)) * (340.0 + 4.3 * (left_loads + right_loads));
    // The L2 cache answers the blocks that read the same bytes one after the other.
    let crowding = 10.5 * f64::from(to.outer.size.div_ceil(kernel.lines).max(tiles_across.get()));
    // Only blocks that find room beside the previous launch's have their addresses ready.
    let starting = 760.0 * (2.0 * room_taken - 1.0).max(0.0);
    let [a, b, ..] = problem.footprints();
    0.31 * LAUNCH_SECONDS
        + cycle_seconds(card, issuing + waiting + crowding + starting)
        + memory_seconds(card, kernel.math.bytes() as f64 * (a as f64 + b as f64))
}
