//! The kernel for batches of small matrices, where whole products share a block.

use std::fmt;

use super::banks::{self, Staged};
use super::lines::{LineSwizzle, has_plain_16_bit_inputs, left_and_right};
use super::modes::{Input, ModeTable, Stride, TableBuilder, UNIT_MODE, only_mode, simplified};
use super::output::{Destination, Ending, is_transposed, sides, writes_runs, written_bytes};
use super::residency::Residency;
use super::small_operand::{CACHE_LINE, SmallOperand};
use super::tile::{LEAST_SHARED_BYTES, Math};
use super::{Blocks, CHUNK, LAUNCH_SECONDS, cycle_seconds, memory_seconds, slowest};
use crate::codegen::{Kernel, TypeAlias};
use crate::error::Error;
use crate::kernels::specs::gemm::{Addresses, Fusion, HookOperands, Mode, Problem, Recipe};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

pub(super) const MOST_THREADS: u32 = 256;

params! {
    /// What small_batch.cu takes.
    pub struct SmallParams {
        left: SmallOperand,
        right: SmallOperand,
        depth: u32,
        /// Of a share, which a block multiplies in one turn.
        matrices: u32,
        shares: u32,
        /// The length of the batch's innermost mode, and the shares that cover it.
        mode_len: u32,
        shares_in_mode: Divisor,
        /// Those that the card holds at once, which may start before the previous kernel ends.
        early_blocks: u32,
        /// From a block's first share to one that it asks the L2 cache for, if there is such a one.
        prefetch_distance: u32,
        /// The warp tiles of a matrix.
        tiles: u32,
        tiles_across: Divisor,
        log_team_warps: u32,
        /// Where a cache line of zeros lies in shared memory, unless the kernel gathers. Any spare
        /// chunks follow it.
        zeros: u32,
        /// Of a matrix of D.
        lines: Divisor,
        line_bytes: Divisor,
        /// Of the staged outputs.
        swizzle: LineSwizzle,
        /// Whether a share's outputs follow each other in D.
        gapless: bool,
        /// Whether staged outputs are aligned in twos.
        paired: bool,
        /// Bytes by matrix, by outer index and by inner index.
        c: Array<i64, 3>,
        d: Array<i64, 3>,
        to: Destination,
        table: ModeTable,
    }
}

/// One compiled kernel for small matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmallKernel {
    math: Math,
    /// A warp tile has this many times 16 rows, and as many columns.
    fragments: u32,
    /// Whether it holds four matrices of up to 8 by 8 instead.
    stacked: bool,
    /// Whether it reads unaligned lines element by element, and does not align them first.
    gathers: bool,
    ending: Ending,
}

impl SmallKernel {
    /// Those that are built for a recipe.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        let kernels = Ending::of_16_bit_inputs(recipe).into_iter();
        kernels.flat_map(|(math, ending)| Self::of(math, ending)).collect()
    }

    /// To save compile time, other hooks get one warp tile only, and only 16-bit outputs gather.
    fn of(math: Math, ending: Ending) -> impl Iterator<Item = Self> {
        let tiles = [(2, false), (2, true), (1, false), (3, false)];
        let (aligning, gathering) = match (ending.fusion, ending.output.bytes()) {
            (Fusion::Linear, 2) => (4, 3),
            (Fusion::Linear, _) => (4, 0),
            _ => (1, 0),
        };
        [(aligning, false), (gathering, true)].into_iter().flat_map(move |(count, gathers)| {
            let tiles = tiles.into_iter().take(count);
            tiles.map(move |(fragments, stacked)| Self {
                math,
                fragments,
                stacked,
                gathers,
                ending,
            })
        })
    }

    /// The largest tile has no registers left for one, nor has a kernel that gathers.
    fn takes_addend(&self) -> bool {
        self.fragments < 3 && !self.gathers
    }

    /// Whether it stages outputs with `stmatrix`, where their lines are whole chunks.
    fn stages_chunks(&self) -> bool {
        let is_plain = self.ending.fusion == Fusion::Linear && self.ending.output.bytes() == 2;
        is_plain && self.fragments == 2 && !self.stacked && !self.gathers
    }

    /// Whether it suits matrices with this longest side.
    fn suits(&self, longest: u32) -> bool {
        match (self.fragments, self.stacked) {
            (_, true) => longest <= 8,
            (1, _) => (9..=16).contains(&longest),
            (2, _) if self.gathers => (17..=32).contains(&longest),
            (2, _) => longest > 16 || self.ending.fusion != Fusion::Linear,
            _ => longest > 32,
        }
    }

    /// The matrices that a warp multiplies at once.
    fn stack(&self) -> u32 {
        if self.stacked { 2 * self.fragments } else { 1 }
    }

    /// Blocks of the most threads that a multiprocessor's registers hold.
    fn resident_blocks(&self) -> u32 {
        match (self.ending.fusion, self.fragments) {
            (_, fragments) if self.gathers => 4 - fragments,
            (Fusion::Linear, fragments) if fragments == 1 || self.stacked => 4,
            (Fusion::Linear, 2) if self.ending.output.bytes() == 2 => 3,
            _ => 2,
        }
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Result<Kernel<SmallParams>, Error> {
        banks::prove_all_pitches()?;
        let kernel = Kernel::new("gemm/portable/small_batch.cu", "small_batch")
            .threads(MOST_THREADS)
            .resident_blocks(self.resident_blocks())
            .shared_bytes(LEAST_SHARED_BYTES)
            .declare("Input", &TypeAlias(self.math.input()))
            .declare("kTakesAddend", &self.takes_addend())
            .declare("kStagesChunks", &self.stages_chunks())
            .declare("kCacheLine", &CACHE_LINE)
            .declare("kGathers", &self.gathers)
            .declare("kStacked", &self.stacked)
            .declare("kFragments", &(self.fragments as i32));
        Ok(self.ending.declare(recipe, kernel))
    }
}

/// A launch of the kernel for small matrices.
#[derive(Clone)]
pub struct SmallBatch {
    /// Which kernel.
    pub kernel: SmallKernel,
    /// Its blocks.
    pub blocks: Blocks,
    /// The time that the cost model expects.
    pub seconds: f64,
    params: SmallParams,
}

/// The blocks that a plan may have.
#[derive(Clone, Copy)]
struct BlockKind {
    threads: u32,
    /// The shared memory that it fills with matrices, unless a single product needs more.
    room: u32,
    turns: Turns,
}

/// How long a block stays. Between turns, the next one's operands are on their way.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turns {
    One,
    Fewest,
    /// Fewer blocks may leave less of the last turn idle.
    OneMore,
}

impl BlockKind {
    const ALL: [Self; 12] = [
        Self::new(128, 18, Turns::One),
        Self::new(128, 27, Turns::One),
        Self::new(128, 44, Turns::One),
        Self::new(256, 55, Turns::One),
        Self::new(128, 27, Turns::Fewest),
        Self::new(128, 36, Turns::Fewest),
        Self::new(128, 55, Turns::Fewest),
        Self::new(256, 74, Turns::Fewest),
        Self::new(128, 27, Turns::OneMore),
        Self::new(128, 36, Turns::OneMore),
        Self::new(128, 55, Turns::OneMore),
        Self::new(256, 74, Turns::OneMore),
    ];

    const fn new(threads: u32, kilobytes: u32, turns: Turns) -> Self {
        Self { threads, room: kilobytes << 10, turns }
    }

    fn has_turns(self) -> bool {
        self.turns != Turns::One
    }

    fn residency(self, card: &Properties, most: Residency, shares: u32) -> Residency {
        match (self.turns, most.rounds(card, shares)) {
            // Later blocks go wherever one ends, which evens the work out.
            (Turns::One, 2..) => most,
            (Turns::OneMore, rounds) => most.evened(card, shares, rounds + 1),
            (_, rounds) => most.evened(card, shares, rounds),
        }
    }
}

/// A simplified problem, as a batch of single matrices.
struct Products<'a> {
    problem: &'a Problem,
    transposed: bool,
    /// The batch's innermost mode.
    matrix: Mode,
    outer: Mode,
    inner: Mode,
    depth: Mode,
    /// The bytes of one output matrix.
    staged: u32,
}

impl<'a> Products<'a> {
    fn of(problem: &'a Problem) -> Option<Self> {
        let transposed = is_transposed(problem);
        let [outer, inner] = sides(problem, transposed).map(only_mode);
        let (outer, inner, depth) = (outer?, inner?, only_mode(&problem.depth)?);
        let matrix = problem.batch.last().copied().unwrap_or(UNIT_MODE);
        let staged = (outer.len * inner.len).saturating_mul(problem.flavor.output.bytes());
        let is_taken =
            has_plain_16_bit_inputs(problem) && staged.max(depth.len) < LEAST_SHARED_BYTES as usize;
        is_taken.then_some(Self {
            problem,
            transposed,
            matrix,
            outer,
            inner,
            depth,
            staged: staged as u32,
        })
    }

    /// The left one and the right one.
    fn operands(
        &self,
        card: &Properties,
        gathers: bool,
        threads: u32,
    ) -> Option<[SmallOperand; 2]> {
        let Self { problem, matrix, outer, inner, depth, .. } = *self;
        let mut inputs = [Input::A, Input::B];
        inputs.rotate_left(self.transposed.into());
        let left = SmallOperand::new(problem, [matrix, outer, depth], inputs[0], threads)?;
        let right = SmallOperand::new(problem, [matrix, inner, depth], inputs[1], threads)?;
        if gathers && left.aligned && right.aligned {
            return None;
        }
        let [left, right] =
            if gathers { [left.left_unaligned()?, right.left_unaligned()?] } else { [left, right] };
        let output_bytes = problem.sizes()[0] as u64 * u64::from(self.staged);
        let spares_cache = output_bytes < u64::from(card.l2_bytes) * 3 / 5;
        Some([left, right].map(|operand| SmallOperand { spares_cache, ..operand }))
    }

    /// The matrices of a share: as many as there is room for, in equal parts for the warps.
    fn share(
        &self,
        card: &Properties,
        operands: &[SmallOperand; 2],
        kernel: SmallKernel,
        kind: BlockKind,
    ) -> u32 {
        let placed: u32 = operands.iter().map(|operand| operand.matrix_pitch).sum();
        let second: u32 = operands
            .iter()
            .map(|operand| operand.second_pitch(kernel.gathers, kind.has_turns()))
            .sum();
        let each =
            placed + if kind.has_turns() { self.staged + second } else { self.staged.max(second) };
        let to_fill_the_card = (self.problem.sizes()[0] as u32).div_ceil(8 * card.multiprocessors);
        let (most, at_once) =
            ((kind.room / each).min(to_fill_the_card), kind.threads / 32 * kernel.stack());
        (if most > at_once { most - most % at_once } else { most }).clamp(1, self.matrix.len as u32)
    }

    /// Places the operands' buffers after the staged outputs, and returns where they end. A block
    /// with one turn stages its outputs over its second buffers, which it is then done with.
    fn place(
        &self,
        operands: &mut [SmallOperand; 2],
        kernel: SmallKernel,
        has_turns: bool,
        matrices: u32,
    ) -> u32 {
        let staging = (CACHE_LINE + matrices * self.staged).next_multiple_of(CACHE_LINE);
        let mut end = if has_turns { staging } else { 0 };
        // A warp reads whole stacks of matrices.
        let places = matrices.next_multiple_of(kernel.stack());
        // Lines that arrive as they lie start late, and are read a little past their end.
        let slack = |as_they_lie| if as_they_lie { CACHE_LINE + 2 * CHUNK } else { 0 };
        let room = |pitch: u32, as_they_lie| {
            (places * pitch + slack(as_they_lie)).next_multiple_of(CACHE_LINE)
        };
        for operand in operands.iter_mut() {
            operand.buffers.data[1] = end;
            end += room(operand.second_pitch(kernel.gathers, has_turns), !operand.aligned);
        }
        end = end.max(staging);
        for operand in operands {
            operand.buffers.data[0] = end;
            end += room(operand.matrix_pitch, kernel.gathers);
        }
        end
    }

    fn plan(&self, card: &Properties, kernel: SmallKernel, kind: BlockKind) -> Option<SmallBatch> {
        let Self { problem, transposed, matrix, outer, inner, depth, .. } = *self;
        let [mode_len, m, n] = [matrix, outer, inner].map(|mode| mode.len as u32);
        let (threads, stack) = (kind.threads, kernel.stack());
        let mut operands = self.operands(card, kernel.gathers, threads)?;
        let matrices = self.share(card, &operands, kernel, kind);
        let zeros = self.place(&mut operands, kernel, kind.has_turns(), matrices);
        let has_spare_chunks = kernel.stages_chunks() && n % 8 == 0 && m % 32 != 0;
        let shared_bytes = zeros
            + if kernel.gathers { 0 } else { CACHE_LINE }
            + if has_spare_chunks { threads * CHUNK } else { 0 };
        let fits = shared_bytes <= LEAST_SHARED_BYTES
            && operands.iter().all(|operand| operand.can_reach(matrices));
        fits.then_some(())?;

        let [down, across] = [m, n].map(|len| len.div_ceil(16 * kernel.fragments));
        let warps = threads / 32;
        let rounds = |log: &u32| {
            (down * across).div_ceil(1 << log) * matrices.div_ceil(stack * (warps >> log))
        };
        let log_team_warps = (0..=warps.ilog2()).rev().min_by_key(rounds)?;

        let output_bytes = problem.flavor.output.bytes() as u32;
        let follows = |mode: Mode, len: u32| mode.len == 1 || mode.d == len as isize;
        let gapless =
            follows(inner, 1) && follows(outer, n) && (matrices == 1 || follows(matrix, m * n));
        let paired = n % 2 == 0 && (!gapless || writes_runs(problem, transposed, 2));
        let staged = Staged { line_len: n.into(), bytes: output_bytes.into(), paired };
        let strides = |stride: Stride| {
            Array::new(
                [matrix, outer, inner].map(|mode| stride(&mode) as i64 * i64::from(output_bytes)),
            )
        };
        let mut table = TableBuilder::new(problem);
        let mut to =
            Destination::new(problem, Destination::lists(problem, &mut table)?, transposed);
        let run = CHUNK / output_bytes;
        to.packed = n % run == 0 && writes_runs(problem, transposed, run as usize);

        let by_registers = kernel.resident_blocks() * MOST_THREADS / threads;
        let shares_in_mode = mode_len.div_ceil(matrices);
        let shares = shares_in_mode * (to.batch.size / mode_len);
        let most = Residency::most(card, shared_bytes, by_registers);
        let resident = kind.residency(card, most, shares);
        let early_blocks = resident.on_card(card);
        let params = SmallParams {
            left: operands[0],
            right: operands[1],
            depth: depth.len as u32,
            matrices,
            shares,
            mode_len,
            shares_in_mode: Divisor::new(shares_in_mode).ok()?,
            early_blocks,
            prefetch_distance: if kind.has_turns() { shares } else { early_blocks / 2 },
            tiles: down * across,
            tiles_across: Divisor::new(across).ok()?,
            log_team_warps,
            zeros,
            lines: Divisor::new(m).ok()?,
            line_bytes: Divisor::new(n * output_bytes).ok()?,
            swizzle: LineSwizzle::new(staged.swizzle().ok()?, staged.bytes),
            gapless,
            paired,
            c: strides(|mode| mode.c),
            d: strides(|mode| mode.d),
            to,
            table: table.table,
        };
        let grid =
            if kind.has_turns() { params.shares.min(params.early_blocks) } else { params.shares };
        let blocks = Blocks { grid: [grid, 1, 1], threads, shared_bytes: resident.shared_bytes };
        let instructions = instructions(&kernel, &params, threads, rounds(&log_team_warps))?;
        let seconds = seconds(card, problem, kernel, &blocks, &params, instructions);
        Some(SmallBatch { kernel, blocks, seconds, params })
    }
}

impl SmallBatch {
    /// The best launches. There are none unless the inputs have 16 bits, each matrix has contiguous
    /// rows or columns, and one product fits in shared memory.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        let problem = &simplified(problem);
        let Some(products) = &Products::of(problem) else { return Vec::new() };
        let kernels = SmallKernel::of(Math::of(&problem.flavor), Ending::of(&problem.flavor));
        let longest = products.outer.len.max(products.inner.len) as u32;
        let mut plans: Vec<_> = kernels
            .filter(|kernel| {
                kernel.suits(longest) && (kernel.takes_addend() || !problem.reads.addend)
            })
            .flat_map(|kernel| BlockKind::ALL.map(|kind| products.plan(card, kernel, kind)))
            .flatten()
            .collect();
        plans.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        plans.dedup_by_key(|plan| (plan.kernel, plan.blocks, plan.params.matrices));
        plans.truncate(3);
        plans
    }

    /// What the planner's learned correction is told of its kernel and its turns.
    pub fn features(&self) -> [f64; 3] {
        let SmallKernel { fragments, gathers, .. } = self.kernel;
        [fragments, 1 + u32::from(gathers), self.turns()].map(|count| f64::from(count).ln())
    }

    fn turns(&self) -> u32 {
        self.params.shares.div_ceil(self.blocks.grid[0])
    }

    /// The kernel's parameters.
    pub fn bind(&self, addresses: &Addresses, hook: &HookOperands) -> SmallParams {
        let mut params = self.params;
        [params.left.data, params.right.data] = left_and_right(addresses, params.to.transposed);
        params.to.bind(addresses, hook);
        params
    }
}

impl fmt::Display for SmallBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (turns, matrices, threads) = (self.turns(), self.params.matrices, self.blocks.threads);
        write!(
            f,
            "portable small matrices, {turns} times {matrices} to a block of {threads} threads"
        )?;
        if self.kernel.gathers { f.write_str(", gathered") } else { Ok(()) }
    }
}

/// Those of one warp in one turn, in which it multiplies `rounds` tiles.
fn instructions(
    kernel: &SmallKernel,
    params: &SmallParams,
    threads: u32,
    rounds: u32,
) -> Option<u32> {
    let copying = |operand: &SmallOperand| {
        (params.matrices * operand.matrix_pitch).div_ceil(CHUNK * threads)
            * if kernel.gathers { 9 } else { operand.instructions() }
    };
    let fragments = kernel.fragments;
    let reading = match kernel.gathers {
        true => 4 * (4 + params.left.gather_conflicts()? + params.right.gather_conflicts()?),
        false => 10,
    };
    let step = 6 + reading * fragments + 2 * fragments * fragments;
    let blocks = if kernel.stacked { kernel.stack() } else { 4 * fragments * fragments };
    let each_block = match (params.paired, params.swizzle.is_none()) {
        _ if kernel.stages_chunks() && params.to.packed => 4,
        (true, _) | (_, true) => 8,
        _ => 13,
    };
    let multiplying = rounds * (params.depth.div_ceil(16) * step + blocks * each_block + 30);
    let outputs = params.matrices * params.lines.get() * params.line_bytes.get();
    let (width, each) = match (params.gapless, params.to.packed) {
        (true, _) => (CHUNK, 8),
        (_, true) => (CHUNK, 24),
        _ => (2, 24),
    };
    let writing = each * outputs.div_ceil(width * threads);
    let starting = if kernel.gathers { 110 } else { 200 };
    Some(starting + copying(&params.left) + copying(&params.right) + multiplying + writing)
}

fn seconds(
    card: &Properties,
    problem: &Problem,
    kernel: SmallKernel,
    blocks: &Blocks,
    params: &SmallParams,
    instructions: u32,
) -> f64 {
    // In the kernels with the most registers, fewer instructions wait for each other.
    let pace = if kernel.gathers || kernel.fragments == 3 { 0.85 } else { 1.0 };
    let instructions = pace * f64::from(instructions);
    let each = params.shares.div_ceil(card.multiprocessors);
    let issuing = f64::from(each) * instructions * f64::from(blocks.threads / 32) / 2.9;
    let waves = params.shares.div_ceil(params.early_blocks);
    let later_turns = f64::from(params.shares.div_ceil(blocks.grid[0]) - 1);
    // A block with several turns hides most of its waits for memory.
    let latency = if later_turns > 0.0 { 570.0 } else { 1400.0 };
    let waiting = f64::from(waves) * (latency + 4.6 * instructions);

    let [batch, m, n, k] = problem.sizes().map(|size| size as f64);
    let touches =
        if params.left.spares_cache { 0.8 } else { 1.0 } + f64::from(problem.reads.addend);
    let bytes = batch * (2.0 * (m + n) * k + touches * m * n * written_bytes(problem));
    // Blocks with fixed shares drift apart, so the last ones leave the memory idle.
    let moving = memory_seconds(card, bytes) * 0.955 * (1.0 + 0.004 * later_turns.min(16.0));
    let limits = [cycle_seconds(card, issuing), cycle_seconds(card, waiting), moving];
    // Part of the first wave's loads and of the last one's stores overlaps nothing.
    let ends = 0.3 * moving * (f64::from(params.early_blocks) / f64::from(params.shares)).min(1.0);
    // It is more where few blocks of a large share fit together.
    let starting = (bytes / f64::from(params.shares) - 40e3).max(0.0) / 9.0;
    0.25 * LAUNCH_SECONDS + slowest(limits) + ends + cycle_seconds(card, starting)
}
