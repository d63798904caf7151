//! The kernel for products with so little depth that writing D is all their work.

use std::fmt;

use super::lines::left_and_right;
use super::modes::simplified;
use super::output::{Ending, is_transposed, writes_runs};
use super::plain::{Plain, PlainOperand, PlainOutput};
use super::residency::Residency;
use super::tile::{LEAST_SHARED_BYTES, Math};
use super::{Blocks, CHUNK, LAUNCH_SECONDS, cycle_seconds, distinct, memory_seconds, slowest};
use crate::codegen::{In, Kernel, TypeAlias};
use crate::kernels::specs::gemm::{Addresses, Fusion, HookOperands, Problem, Recipe};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::params;

/// A warp keeps this much of the right operand in registers.
const MOST_DEPTH: u32 = 32;
/// What a warp writes at a time: lines of D, and their length.
const STRIP: [u32; 2] = [16, 64];
/// What a multiprocessor's registers hold.
const MOST_WARPS: u32 = 16;
/// Of a block, in a launch of several waves.
const USUAL_WARPS: u32 = 4;

params! {
    /// A or B. Strides are in bytes.
    pub struct ShallowOperand {
        data: In<u8>,
        line_stride: i64,
        depth_stride: i32,
        /// Whether it lies in aligned runs of 4 along the depth, or of 8 along its lines.
        runs_along_depth: bool,
        runs_along_lines: bool,
    }

    /// What shallow.cu takes.
    pub struct ShallowParams {
        /// Those of D's outer index and of its inner one.
        left: ShallowOperand,
        right: ShallowOperand,
        depth: i32,
        /// Those that one warp goes down.
        band_lines: u32,
        /// Of a matrix, and of a band.
        bands: Divisor,
        warps_across: Divisor,
        output: PlainOutput,
    }
}

/// One compiled kernel for shallow products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShallowKernel {
    math: Math,
    ending: Ending,
}

impl ShallowKernel {
    /// Those that are built for a recipe.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        Ending::of_single_products(recipe)
            .filter_map(|(math, ending)| Self::of(math, ending))
            .collect()
    }

    fn of(math: Math, ending: Ending) -> Option<Self> {
        (math.bytes() == 2 && ending.output.bytes() == 2 && ending.fusion == Fusion::Linear)
            .then_some(Self { math, ending })
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Kernel<ShallowParams> {
        let kernel = Kernel::new("gemm/portable/shallow.cu", "shallow")
            .threads(32 * MOST_WARPS)
            .resident_blocks(1)
            .shared_bytes(LEAST_SHARED_BYTES)
            .declare("Input", &TypeAlias(self.math.input()))
            .declare("kMostDepth", &(MOST_DEPTH as i32));
        self.ending.declare(recipe, kernel)
    }
}

/// A launch of the kernel for shallow products.
#[derive(Clone)]
pub struct Shallow {
    /// Which kernel.
    pub kernel: ShallowKernel,
    /// Its blocks.
    pub blocks: Blocks,
    /// The time that the cost model expects.
    pub seconds: f64,
    params: ShallowParams,
}

impl Shallow {
    /// The best launches. There are none unless all types have 16 bits, the depth is small, and
    /// D lies in whole chunks.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        let kernel = ShallowKernel::of(Math::of(&problem.flavor), Ending::of(&problem.flavor));
        let Some(kernel) = kernel.filter(|_| problem.sizes()[3] <= MOST_DEPTH as usize) else {
            return Vec::new();
        };
        let problem = &simplified(problem);
        let Some(unbanded) = unbanded(problem) else { return Vec::new() };
        let to = &unbanded.output.to;
        let strips = to.outer.size.div_ceil(STRIP[0]);
        let side_by_side = u64::from(to.batch.size) * u64::from(unbanded.warps_across.get());
        // Bands that take one wave, or else short ones for many.
        let filling = [MOST_WARPS / 2, MOST_WARPS].map(|warps| {
            let bands = u64::from(warps * card.multiprocessors) / side_by_side;
            strips.div_ceil(bands.max(1) as u32)
        });
        let lengths = distinct(filling.into_iter().chain([2, 4, 8].map(|each| strips.min(each))));
        let plan = |each: u32| {
            let bands = Divisor::new(strips.div_ceil(each)).ok()?;
            let params = ShallowParams { band_lines: each * STRIP[0], bands, ..unbanded };
            let warps = i32::try_from(side_by_side.checked_mul(bands.get().into())?).ok()? as u32;
            let (blocks, seconds) = (blocks(card, warps), seconds(card, problem, &params, warps));
            Some(Self { kernel, blocks, seconds, params })
        };
        let mut plans: Vec<_> = lengths.into_iter().filter_map(plan).collect();
        plans.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        plans
    }

    /// What the planner's learned correction is told of its bands and its loads.
    pub fn features(&self) -> [f64; 3] {
        let [left, right] = loads(&self.params);
        [f64::from(self.params.band_lines / STRIP[0]), left, right].map(f64::ln)
    }

    /// The kernel's parameters.
    pub fn bind(&self, addresses: &Addresses, hook: &HookOperands) -> ShallowParams {
        let mut params = self.params;
        let to = &mut params.output.to;
        [params.left.data, params.right.data] = left_and_right(addresses, to.transposed);
        to.bind(addresses, hook);
        params
    }
}

impl fmt::Display for Shallow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sides = [self.params.band_lines, STRIP[1]];
        sides.rotate_left(self.params.output.to.transposed.into());
        write!(f, "portable shallow tiles of {}x{}", sides[0], sides[1])
    }
}

/// The parameters of a simplified problem, but for those of its bands.
fn unbanded(problem: &Problem) -> Option<ShallowParams> {
    let transposed = is_transposed(problem);
    let Plain { operands, depth, output } = Plain::of(problem, transposed)?;
    let (to, chunk) = (&output.to, CHUNK as usize / 2);
    let has_chunks =
        writes_runs(problem, transposed, chunk) && (to.inner.size as usize).is_multiple_of(chunk);
    has_chunks.then_some(())?;
    let [left, right] =
        operands.map(|operand @ PlainOperand { line_stride, depth_stride, .. }| {
            Some(ShallowOperand {
                data: In::NULL,
                line_stride,
                depth_stride: i32::try_from(depth_stride).ok()?,
                runs_along_depth: operand.has_runs(problem, depth, false, CHUNK / 2),
                runs_along_lines: operand.has_runs(problem, depth, true, CHUNK),
            })
        });
    Some(ShallowParams {
        left: left?,
        right: right?,
        depth: depth as i32,
        band_lines: 0,
        bands: Divisor::ONE,
        warps_across: Divisor::new(to.inner.size.div_ceil(STRIP[1])).ok()?,
        output,
    })
}

/// A single wave has one block for each multiprocessor, and room for just one of the next launch.
fn blocks(card: &Properties, warps: u32) -> Blocks {
    let (all, each) = (card.multiprocessors, warps.div_ceil(card.multiprocessors));
    if each > MOST_WARPS {
        let grid = [warps.div_ceil(USUAL_WARPS), 1, 1];
        return Blocks { grid, threads: 32 * USUAL_WARPS, shared_bytes: 0 };
    }
    let Residency { shared_bytes, .. } =
        Residency::most(card, 0, MOST_WARPS / each).evened(card, all, 1);
    Blocks { grid: [all, 1, 1], threads: 32 * each, shared_bytes }
}

/// A warp's loads: for each strip, and for its part of the right operand.
fn loads(ShallowParams { left, right, depth, .. }: &ShallowParams) -> [f64; 2] {
    let of_line = |operand: &ShallowOperand| if operand.runs_along_depth { 1 } else { 4 };
    let of_right = if right.runs_along_lines { 4 } else { 8 * of_line(right) };
    [2 * of_line(left), of_right].map(|loads| f64::from(loads * depth.unsigned_abs().div_ceil(16)))
}

fn seconds(card: &Properties, problem: &Problem, params: &ShallowParams, warps: u32) -> f64 {
    let ([left, right], strips) = (loads(params), f64::from(params.band_lines / STRIP[0]));
    let each = f64::from(warps.div_ceil(card.multiprocessors));
    // The first-level cache serves the loads one by one, and the L2 cache takes the stores.
    let warp = 8.0 * right + strips * slowest([5.0 * left + 30.0, 90.0]);
    let waiting = (each / f64::from(MOST_WARPS)).ceil() * (1000.0 + 500.0 * strips);
    let [a, b, c, d] = problem.footprints().map(|elements| 2.0 * elements as f64);
    let limits = [
        cycle_seconds(card, each * warp),
        cycle_seconds(card, waiting),
        memory_seconds(card, a + b + c + 0.9 * d),
    ];
    // Only blocks that find room beside the previous launch's have their addresses ready.
    let starting = if 2.0 * each > f64::from(MOST_WARPS) { 800.0 } else { 0.0 };
    0.45 * LAUNCH_SECONDS + slowest(limits) + cycle_seconds(card, starting)
}
