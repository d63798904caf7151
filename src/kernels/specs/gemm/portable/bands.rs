//! The kernel for products that memory bounds, where each block takes a band of the larger operand.

use std::fmt;

use super::band_operand::{BandOperand, SLICE_DEPTH};
use super::lines::{has_plain_16_bit_inputs, left_and_right};
use super::modes::{Input, ModeTable, Stride, TableBuilder, only_mode, simplified};
use super::output::{Destination, Ending, RUN, is_transposed, written_bytes};
use super::residency::Residency;
use super::tile::{LEAST_SHARED_BYTES, Math};
use super::{
    Blocks, CHUNK, LAUNCH_SECONDS, banks, cycle_seconds, distinct, memory_seconds, slowest,
};
use crate::codegen::{Kernel, TypeAlias};
use crate::error::Error;
use crate::kernels::specs::gemm::{Addresses, Fusion, HookOperands, Mode, Problem, Recipe};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

/// The most warps of the blocks that a plan may have. Larger ones overlap each other too little.
const BLOCK_WARPS: [u32; 3] = [2, 4, 5];
/// The kernels' registers are budgeted for blocks of this many.
const BUDGETED_THREADS: u32 = 256;
/// What a warp takes of the left operand.
const WARP_ROWS: u32 = 32;
/// The share of its time that a single round gains, for each share of the room that it is denied.
const EVENING_GAIN: f64 = 1.0 / 3.0;

params! {
    /// What bands.cu takes.
    pub struct BandParams {
        left: BandOperand,
        right: BandOperand,
        /// Bytes by outer index, by inner index, and from a lane's line to its next.
        c: Array<i64, 3>,
        d: Array<i64, 3>,
        /// A line of a warp's outputs is shared by this many lanes.
        log_line_lanes: u32,
        staged_pitch: u32,
        depth: i32,
        /// 2 or 3. Those that the depth does not reach take no memory.
        stages: u32,
        stage_bytes: u32,
        /// Of a warp's sums, which leave through the memory of the stages.
        staged_bytes: u32,
        /// The blocks of one product, and of one band.
        tiles: Divisor,
        tiles_across: Divisor,
        log_warps_across: u32,
        /// The first so many ask the L2 cache for their inputs, before the previous kernel ends.
        prefetching_blocks: u32,
        /// Whether `left` is B.
        swapped: bool,
        to: Destination,
        table: ModeTable,
    }
}

/// One compiled kernel for bands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BandKernel {
    math: Math,
    /// What a warp takes of the right operand.
    columns: u32,
    ending: Ending,
}

impl BandKernel {
    /// Those that are built for a recipe.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        let kernels = Ending::of_16_bit_inputs(recipe).into_iter();
        kernels.flat_map(|(math, ending)| Self::of(math, ending)).collect()
    }

    /// To save compile time, only the plainest ending gets the narrower tiles too.
    fn of(math: Math, ending: Ending) -> impl Iterator<Item = Self> {
        let is_plain = ending.fusion == Fusion::Linear && ending.output.bytes() == 2;
        let widths = [64, 48, 16].into_iter().take(if is_plain { 3 } else { 1 });
        widths.map(move |columns| Self { math, columns, ending })
    }

    /// Such a kernel is bound by reading the left operand alone, and reads it just once.
    fn is_thin(&self) -> bool {
        self.columns == 16
    }

    /// Of the left operand and of the right one.
    fn warp_tile(&self) -> [u32; 2] {
        [WARP_ROWS, self.columns]
    }

    /// Budgeted blocks that a multiprocessor's registers hold.
    fn resident_blocks(&self) -> u32 {
        if self.is_thin() { 4 } else { 2 }
    }

    /// The lines of D that a lane writes together. Hooks with vectors compile too slowly for more.
    fn lines_at_once(&self) -> u32 {
        if self.ending.fusion == Fusion::Linear { 4 } else { 2 }
    }

    /// The sums from one line of a warp's staged outputs to the next.
    fn staged_pitch(&self, along_left: bool) -> u32 {
        if along_left { WARP_ROWS + 4 } else { self.columns + 8 }
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Result<Kernel<BandParams>, Error> {
        banks::prove_all_pitches()?;
        for (along_left, width) in [true, false].into_iter().zip(self.warp_tile()) {
            banks::prove_band_sums(along_left, width.into(), self.staged_pitch(along_left).into())?;
        }
        let kernel = Kernel::new("gemm/portable/bands.cu", "bands")
            .threads(BUDGETED_THREADS)
            .resident_blocks(self.resident_blocks())
            .shared_bytes(LEAST_SHARED_BYTES)
            .declare("Input", &TypeAlias(self.math.input()))
            .declare("kSliceDepth", &(SLICE_DEPTH as i32))
            .declare("kIsThin", &self.is_thin())
            .declare("kLinesAtOnce", &(self.lines_at_once() as i32))
            .declare("kWarpRows", &WARP_ROWS)
            .declare("kWarpColumns", &self.columns)
            .declare("kPitchAlongLeft", &self.staged_pitch(true))
            .declare("kPitchAlongRight", &self.staged_pitch(false));
        Ok(self.ending.declare(recipe, kernel))
    }
}

/// A launch of the kernel for bands.
#[derive(Clone)]
pub struct Bands {
    /// Which kernel.
    pub kernel: BandKernel,
    /// Its blocks.
    pub blocks: Blocks,
    /// The time that the cost model expects.
    pub seconds: f64,
    params: BandParams,
}

/// A simplified problem, as a batch of single matrices.
struct Sides<'a> {
    problem: &'a Problem,
    /// The left operand, which has the longer side, and the right one.
    inputs: [(Input, Mode); 2],
    depth: Mode,
    /// Whether D's inner index is that of the left operand.
    along_left: bool,
    to: Destination,
    table: ModeTable,
}

impl<'a> Sides<'a> {
    fn of(problem: &'a Problem) -> Option<Self> {
        has_plain_16_bit_inputs(problem).then_some(())?;
        // The kernel counts a little past each end, with a sign.
        let [rows, columns, depth] = [&problem.rows, &problem.columns, &problem.depth]
            .map(|modes| only_mode(modes).filter(|mode| mode.len < 1 << 30));
        let (rows, columns, depth) = (rows?, columns?, depth?);
        let (transposed, swapped) = (is_transposed(problem), columns.len > rows.len);
        let mut inputs = [(Input::A, rows), (Input::B, columns)];
        inputs.rotate_left(swapped.into());
        let mut table = TableBuilder::new(problem);
        let mut to =
            Destination::new(problem, Destination::lists(problem, &mut table)?, transposed);
        to.packed &= (to.inner.size as usize).is_multiple_of(RUN);
        Some(Self {
            problem,
            inputs,
            depth,
            along_left: swapped != transposed,
            to,
            table: table.table,
        })
    }

    /// The warps down and across that are worth trying. The bands are as equal as they can be.
    fn arrangements(&self, kernel: BandKernel) -> Vec<[u32; 2]> {
        let [down, across] =
            [0, 1].map(|side| (self.inputs[side].1.len as u32).div_ceil(kernel.warp_tile()[side]));
        let even = |most: u32| down.div_ceil(down.div_ceil(most.max(1)));
        let across = [1, 2, 4].into_iter().filter(|warps| warps / 2 < across);
        distinct(across.flat_map(|across| BLOCK_WARPS.map(|warps| [even(warps / across), across])))
    }

    /// The left one and the right one, placed in a stage.
    fn operands(&self, kernel: BandKernel, warps: [u32; 2]) -> Option<[BandOperand; 2]> {
        let [left, right] = [0, 1].map(|side| {
            let ((input, mn), tile) = (self.inputs[side], warps[side] * kernel.warp_tile()[side]);
            BandOperand::new(self.problem, [mn, self.depth], input, tile, 32 * warps[0] * warps[1])
        });
        let (left, right) = (left?, right?);
        let tiles = left.tiles().checked_mul(right.tiles())?;
        Some([(left, 0), (right, left.bytes(self.depth.len as u32))].map(|(operand, offset)| {
            let part_bytes = operand.dense_bytes.div_ceil(tiles).next_multiple_of(CHUNK);
            BandOperand { offset, part_bytes, ..operand }
        }))
    }

    fn plan(
        &self,
        card: &Properties,
        kernel: BandKernel,
        [left, right]: [BandOperand; 2],
        stages: u32,
    ) -> Option<Bands> {
        let Self { problem, inputs, along_left, to, table, .. } = *self;
        let (depth, warps_across) = (self.depth.len as u32, right.tile / kernel.columns);
        let warps = left.tile / WARP_ROWS * warps_across;
        let sides = [along_left, !along_left].map(usize::from);
        let [lines, width] = sides.map(|side| kernel.warp_tile()[side]);
        let staged_pitch = kernel.staged_pitch(along_left);
        let (staged_bytes, stage_bytes) =
            (4 * lines * staged_pitch, right.offset + right.bytes(depth));
        let slices = depth.div_ceil(SLICE_DEPTH);
        let shared_bytes = (stages.min(slices) * stage_bytes).max(warps * staged_bytes);
        (shared_bytes <= LEAST_SHARED_BYTES && stages <= slices + 1).then_some(())?;

        let tiles = left.tiles() * right.tiles();
        let grid = i32::try_from(tiles.checked_mul(to.batch.size)?).ok()? as u32;
        let threads = 32 * warps;
        let by_registers = kernel.resident_blocks() * BUDGETED_THREADS / threads;
        let most = Residency::most(card, shared_bytes, by_registers);
        let (resident, rounds) = (most.on_card(card), most.rounds(card, grid));
        // Thin blocks of a wide product read the left operand many times, which only spreads a short
        // launch over more warps.
        (!kernel.is_thin() || right.size <= 2 * kernel.columns || rounds == 1).then_some(())?;
        // Over more rounds the work evens out by itself, and fewer blocks hide less waiting.
        let even = match (rounds, kernel.is_thin()) {
            (1, _) | (2, false) => most.evened(card, grid, rounds),
            _ => most,
        };
        let blocks = Blocks { grid: [grid, 1, 1], threads, shared_bytes: even.shared_bytes };
        // What is asked for must stay in the cache until it is read.
        let asked = left.part_bytes.saturating_add(right.part_bytes).max(1);
        let prefetching_blocks = match card.l2_bytes / 3 / asked {
            _ if kernel.is_thin() => 0,
            room if room >= resident => grid,
            room => room,
        };

        let width = width.min(to.inner.size).max(16).next_power_of_two();
        let runs = width / if to.packed { RUN as u32 } else { 1 };
        let line_lanes = runs.min(32);
        let strides = |stride: Stride| {
            let bytes = problem.flavor.output.bytes() as i64;
            let [outer, inner] = sides.map(|side| stride(&inputs[side].1) as i64 * bytes);
            Array::new([outer, inner, outer.wrapping_mul((32 / line_lanes).into())])
        };
        let params = BandParams {
            left,
            right,
            c: strides(|mode| mode.c),
            d: strides(|mode| mode.d),
            log_line_lanes: line_lanes.ilog2(),
            staged_pitch,
            depth: depth as i32,
            stages,
            stage_bytes,
            staged_bytes,
            tiles: Divisor::new(tiles).ok()?,
            tiles_across: Divisor::new(right.tiles()).ok()?,
            log_warps_across: warps_across.ilog2(),
            prefetching_blocks,
            swapped: inputs[0].0 == Input::B,
            to,
            table,
        };
        let stores = (lines.min(to.outer.size) * runs).div_ceil(32);
        let spared = match (rounds, kernel.is_thin()) {
            (1, false) => 1.0 - f64::from(even.blocks) / f64::from(most.blocks),
            _ => 0.0,
        };
        let uneven = seconds(card, problem, kernel, &blocks, &params, resident, stores);
        let seconds = uneven * (1.0 - EVENING_GAIN * spared);
        Some(Bands { kernel, blocks, seconds, params })
    }
}

impl Bands {
    /// The best launches. There are none unless the inputs have 16 bits, and each matrix has
    /// contiguous rows or columns.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        let problem = &simplified(problem);
        let Some(sides) = &Sides::of(problem) else { return Vec::new() };
        let mut plans = Vec::new();
        for kernel in BandKernel::of(Math::of(&problem.flavor), Ending::of(&problem.flavor)) {
            let arrangements = sides.arrangements(kernel).into_iter();
            for operands in arrangements.filter_map(|warps| sides.operands(kernel, warps)) {
                plans.extend(
                    (2..=3).filter_map(|stages| sides.plan(card, kernel, operands, stages)),
                );
            }
        }
        plans.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        plans.truncate(6);
        plans
    }

    /// What the planner's learned correction is told of its tiles and its stages.
    pub fn features(&self) -> [f64; 3] {
        let BandParams { right, stages, .. } = self.params;
        [self.kernel.columns / 16, stages - 1, right.tiles()].map(|count| f64::from(count).ln())
    }

    /// The kernel's parameters.
    pub fn bind(&self, addresses: &Addresses, hook: &HookOperands) -> BandParams {
        let mut params = self.params;
        [params.left.data, params.right.data] = left_and_right(addresses, params.swapped);
        params.to.bind(addresses, hook);
        params
    }
}

impl fmt::Display for Bands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let BandParams { left, right, stages, swapped, .. } = &self.params;
        let [rows, columns] =
            if *swapped { [right.tile, left.tile] } else { [left.tile, right.tile] };
        let threads = self.blocks.threads;
        write!(f, "portable bands of {rows}x{columns}, {stages} stages, {threads} threads")?;
        if left.aligned && right.aligned { Ok(()) } else { f.write_str(", gathered") }
    }
}

/// The card holds `resident` blocks at once, and each warp writes D with this many `stores`.
fn seconds(
    card: &Properties,
    problem: &Problem,
    kernel: BandKernel,
    blocks: &Blocks,
    params: &BandParams,
    resident: u32,
    stores: u32,
) -> f64 {
    let BandParams { left, right, stages, to, .. } = params;
    let (depth, grid) = (params.depth as u32, f64::from(blocks.grid[0]));
    let (slices, fragments) = (depth.div_ceil(SLICE_DEPTH), kernel.warp_tile().map(|len| len / 16));
    // The instructions of any warp, and the further ones of a warp that has a part of D.
    let copying = 100.0
        + f64::from(slices) * f64::from(125 + 30 * (left.copies(depth) + right.copies(depth)));
    let gathered =
        u32::from(!left.aligned) * fragments[0] + u32::from(!right.aligned) * fragments[1];
    let each_store = if kernel.ending.fusion == Fusion::Linear { 5 } else { 30 };
    let multiplying = f64::from(depth.div_ceil(16)) * f64::from(24 * gathered + 13 * fragments[1])
        + f64::from(each_store * stores);
    let parts = f64::from(to.batch.size)
        * f64::from(left.size.div_ceil(WARP_ROWS))
        * f64::from(right.size.div_ceil(kernel.columns));
    let block = f64::from(blocks.threads / 32) * copying + parts / grid * multiplying;
    let issuing = (grid / f64::from(card.multiprocessors) + 0.35) * block / 2.0;

    let addend_waits = u32::from(problem.reads.addend) * stores.div_ceil(kernel.lines_at_once());
    let waits = f64::from(slices.div_ceil(stages - 1) + 2 * addend_waits);
    let waiting =
        (grid / f64::from(resident)).max(1.0) * (3.3 * (copying + multiplying) + 450.0 * waits);

    // Accesses that end inside a sector cost more than their bytes.
    let read = |operand: &BandOperand| {
        2.0 * f64::from(operand.size) * f64::from(depth) * if operand.aligned { 1.0 } else { 1.2 }
    };
    let touches = if to.packed { 1.35 } else { 2.1 } + f64::from(problem.reads.addend);
    let outputs = f64::from(left.size) * f64::from(right.size) * written_bytes(problem);
    let bytes = f64::from(to.batch.size) * (read(left) + read(right) + touches * outputs);
    // Reading alone is faster than copying, but less so when lines are read in slices.
    let gain = if kernel.is_thin() { 0.1 / f64::from(slices) } else { 0.0 };
    let moving = memory_seconds(card, bytes) * (1.0 - gain);
    let limits = [cycle_seconds(card, issuing), cycle_seconds(card, waiting), moving];
    LAUNCH_SECONDS + slowest(limits) + cycle_seconds(card, 0.85 * (copying + multiplying))
}
