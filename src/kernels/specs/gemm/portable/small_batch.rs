//! The kernel for batches of small matrices, where whole products share a block.

use std::fmt;

use super::modes::{ModeTable, Stride, TableBuilder, only_mode, simplified};
use super::output::{Destination, Ending, is_transposed, sides, writes_runs};
use super::tile::{LEAST_SHARED_BYTES, Math};
use super::{
    Blocks, LAUNCH_SECONDS, blocks_by_shared_memory, cycle_seconds, distinct, memory_seconds,
};
use crate::codegen::{In, Kernel, TypeAlias};
use crate::kernels::specs::gemm::{Addresses, Fusion, HookOperands, Mode, Problem, Recipe};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

const MOST_THREADS: u32 = 256;
const CHUNK: u32 = 16;
/// The furthest that a line of 2-byte elements can start into a chunk.
const MOST_SHIFT: u32 = CHUNK - 2;

params! {
    /// An operand, as lines of contiguous elements. Sizes are in bytes.
    pub struct SmallOperand {
        data: In<u8>,
        line_stride: i32,
        /// What a matrix's stride adds to that of its lines.
        matrix_gap: i32,
        line_bytes: u32,
        /// Of a matrix.
        lines: Divisor,
        /// Of a line.
        chunks: Divisor,
        lines_in_warp: u32,
        /// How many of a block's first lines may have something other than the view before them.
        guarded_lines: u32,
        /// In shared memory.
        start: u32,
        pitch: u32,
        matrix_pitch: u32,
        depth_pitch: u32,
        mn_major: bool,
        /// Whether every line starts a chunk.
        aligned: bool,
    }

    /// What small_batch.cu takes.
    pub struct SmallParams {
        left: SmallOperand,
        right: SmallOperand,
        depth: u32,
        /// Of a block.
        matrices: u32,
        /// The length of the batch's innermost mode, and the blocks that cover it.
        mode_len: u32,
        blocks_in_mode: Divisor,
        /// The warp tiles of a matrix.
        tiles: u32,
        tiles_across: Divisor,
        log_team_warps: u32,
        /// Where a chunk of zeros lies in shared memory.
        zeros: u32,
        /// Of a matrix of D.
        lines: Divisor,
        line_bytes: Divisor,
        /// The address bits that the staged outputs' swizzle changes.
        swizzle: u32,
        /// Whether a block's outputs follow each other in D.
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
    ending: Ending,
}

impl SmallKernel {
    /// Those that are built for a recipe.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        let kernels = Ending::of_16_bit_inputs(recipe).into_iter();
        let sizes = |(math, ending)| [8, 16, 32].map(|longest| Self::of(math, ending, longest));
        distinct(kernels.flat_map(sizes))
    }

    fn of(math: Math, ending: Ending, longest: u32) -> Self {
        let is_linear = ending.fusion == Fusion::Linear;
        let fragments = if is_linear && (9..=16).contains(&longest) { 1 } else { 2 };
        Self { math, fragments, stacked: is_linear && longest <= 8, ending }
    }

    /// The matrices that a warp multiplies at once.
    fn stack(&self) -> u32 {
        if self.stacked { 2 * self.fragments } else { 1 }
    }

    /// Blocks of the most threads that a multiprocessor's registers hold.
    fn resident_blocks(&self) -> u32 {
        match (self.ending.fusion, self.fragments) {
            (Fusion::Linear, fragments) if fragments == 1 || self.stacked => 4,
            (Fusion::Linear, _) => 3,
            _ => 2,
        }
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Kernel<SmallParams> {
        let kernel = Kernel::new("gemm/portable/small_batch.cu", "small_batch")
            .threads(MOST_THREADS)
            .resident_blocks(self.resident_blocks())
            .shared_bytes(LEAST_SHARED_BYTES)
            .declare("Input", &TypeAlias(self.math.input()))
            .declare("kStacked", &self.stacked)
            .declare("kFragments", &(self.fragments as i32));
        self.ending.declare(recipe, kernel)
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

impl SmallBatch {
    /// Launches with blocks of several sizes. There are none unless the inputs have 16 bits, each
    /// matrix has contiguous rows or columns, and one product fits in shared memory.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        let problem = &simplified(problem);
        let shapes = [(128, 27), (256, 36)];
        let plans =
            shapes.map(|(threads, kilobytes)| Self::plan(card, problem, threads, kilobytes << 10));
        let mut plans: Vec<_> = plans.into_iter().flatten().collect();
        plans.dedup_by_key(|plan| plan.blocks);
        plans
    }

    fn plan(card: &Properties, problem: &Problem, threads: u32, room: u32) -> Option<Self> {
        let (flavor, math) = (&problem.flavor, Math::of(&problem.flavor));
        let is_plain =
            problem.padded.is_empty() && problem.groups.is_none() && problem.block_scales.is_none();
        (math.bytes() == 2 && is_plain).then_some(())?;
        let transposed = is_transposed(problem);
        let [outer, inner] = sides(problem, transposed).map(only_mode);
        let (outer, inner, depth) = (outer?, inner?, only_mode(&problem.depth)?);
        let matrix = only_mode(&problem.batch[problem.batch.len().saturating_sub(1)..])?;
        let [m, n, k] = [outer, inner, depth].map(|mode| u16::try_from(mode.len).map(u32::from));
        let (m, n, k) = (m.ok()?, n.ok()?, k.ok()?);

        let mut inputs: [(Stride, u8); 2] =
            [(|mode| mode.a, problem.alignment.a), (|mode| mode.b, problem.alignment.b)];
        inputs.rotate_left(transposed.into());
        let mut left = operand(problem, [matrix, outer, depth], inputs[0])?;
        let mut right = operand(problem, [matrix, inner, depth], inputs[1])?;
        let output_bytes = flavor.output.bytes() as u32;
        let staged = m.checked_mul(n * output_bytes).filter(|&bytes| bytes < LEAST_SHARED_BYTES)?;

        let each = left.matrix_pitch + right.matrix_pitch + staged;
        let batch = problem.sizes()[0] as u32;
        let to_fill_the_card = batch.div_ceil(4 * card.multiprocessors);
        let mut matrices = (room / each).min(to_fill_the_card).clamp(1, matrix.len as u32);
        let kernel = SmallKernel::of(math, Ending::of(flavor), m.max(n));
        let (warps, stack) = (threads / 32, kernel.stack());
        if matrices > warps * stack && matrices < matrix.len as u32 {
            matrices -= matrices % (warps * stack);
        }
        // Offsets within a block have 32 bits.
        for operand in [&left, &right] {
            let lines = i64::from(operand.lines.get()) * i64::from(operand.line_stride).abs();
            i32::try_from(i64::from(matrices) * (lines + i64::from(operand.matrix_gap).abs()))
                .ok()?;
        }
        // The swizzle moves outputs within 128 bytes.
        let zeros = (matrices * staged + CHUNK).next_multiple_of(128);
        left.start = zeros + 128;
        let places = matrices.next_multiple_of(stack);
        right.start = left.start + (places * left.matrix_pitch).next_multiple_of(128);
        let shared_bytes = right.start + places * right.matrix_pitch;
        (shared_bytes <= LEAST_SHARED_BYTES).then_some(())?;

        let [down, across] = [m, n].map(|len| len.div_ceil(16 * kernel.fragments));
        let rounds = |log: &u32| {
            (down * across).div_ceil(1 << log) * matrices.div_ceil(stack * (warps >> log))
        };
        let log_team_warps = (0..=warps.ilog2()).rev().min_by_key(rounds)?;

        let follows = |mode: Mode, len: u32| mode.len == 1 || mode.d == len as isize;
        let gapless =
            follows(inner, 1) && follows(outer, n) && (matrices == 1 || follows(matrix, m * n));
        let paired = n % 2 == 0 && (!gapless || writes_runs(problem, transposed, 2));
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
        let blocks_in_mode = (matrix.len as u32).div_ceil(matrices);
        let params = SmallParams {
            left,
            right,
            depth: k,
            matrices,
            mode_len: matrix.len as u32,
            blocks_in_mode: Divisor::new(blocks_in_mode).ok()?,
            tiles: down * across,
            tiles_across: Divisor::new(across).ok()?,
            log_team_warps,
            zeros,
            lines: Divisor::new(m).ok()?,
            line_bytes: Divisor::new(n * output_bytes).ok()?,
            swizzle: [0, 0x70].into_iter().min_by_key(|&bits| conflicts(n, output_bytes, bits))?,
            gapless,
            paired,
            c: strides(|mode| mode.c),
            d: strides(|mode| mode.d),
            to,
            table: table.table,
        };
        let grid = [blocks_in_mode * (batch / matrix.len as u32), 1, 1];
        let blocks = Blocks { grid, threads, shared_bytes };
        let seconds = seconds(card, problem, &kernel, &blocks, &params, rounds(&log_team_warps));
        Some(Self { kernel, blocks, seconds, params })
    }

    /// The kernel's parameters.
    pub fn bind(&self, addresses: &Addresses, hook: &HookOperands) -> SmallParams {
        let mut params = self.params;
        let mut inputs = [addresses.a, addresses.b].map(In::from_address);
        inputs.rotate_left(params.to.transposed.into());
        [params.left.data, params.right.data] = inputs;
        params.to.bind(addresses, hook);
        params
    }
}

impl fmt::Display for SmallBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (matrices, threads) = (self.params.matrices, self.blocks.threads);
        write!(f, "portable small matrices, {matrices} to a block of {threads} threads")
    }
}

fn operand(
    problem: &Problem,
    [matrix, mn, depth]: [Mode; 3],
    (stride, alignment): (Stride, u8),
) -> Option<SmallOperand> {
    let is_contiguous = |mode: &Mode| mode.len == 1 || stride(mode) == 1;
    let mn_major = !is_contiguous(&depth) || (depth.len == 1 && is_contiguous(&mn));
    let (along, lines) = if mn_major { (mn, depth) } else { (depth, mn) };
    is_contiguous(&along).then_some(())?;
    let line_bytes = 2 * along.len as u32;
    let aligned =
        alignment == 16 && problem.batch.iter().chain([&lines]).all(|mode| stride(mode) % 8 == 0);
    let chunks = (line_bytes + if aligned { 0 } else { MOST_SHIFT }).div_ceil(CHUNK);
    (chunks <= 32).then_some(())?;

    let line_stride = if lines.len == 1 { along.len as isize } else { stride(&lines) };
    let matrix_gap = match matrix.len {
        1 => 0,
        _ => stride(&matrix).checked_sub(line_stride.checked_mul(lines.len as isize)?)?,
    };
    let is_gapless = line_stride == along.len as isize && matrix_gap == 0;
    let in_bytes = |elements: isize| i32::try_from(elements).ok()?.checked_mul(2);
    // With an odd number of chunks, any 8 lines in a row start in different banks.
    let pitch = CHUNK * (chunks | 1);
    Some(SmallOperand {
        data: In::NULL,
        line_stride: in_bytes(line_stride)?,
        matrix_gap: in_bytes(matrix_gap)?,
        line_bytes,
        lines: Divisor::new(lines.len as u32).ok()?,
        chunks: Divisor::new(chunks).ok()?,
        lines_in_warp: 32 / chunks,
        guarded_lines: match (aligned, is_gapless) {
            (true, _) => 0,
            (_, true) => MOST_SHIFT.div_ceil(line_bytes),
            _ => u32::MAX,
        },
        start: 0,
        pitch,
        matrix_pitch: pitch * lines.len as u32,
        depth_pitch: if mn_major { pitch } else { 2 },
        mn_major,
        aligned,
    })
}

/// The most lines that meet in a bank when a warp stages 8 lines of 8 outputs.
fn conflicts(line_len: u32, output_bytes: u32, swizzle: u32) -> u32 {
    let mut banks = [0; 32];
    for lane in 0..32 {
        let byte = (lane / 4 * line_len + lane % 4 * 2) * output_bytes;
        banks[((byte ^ (byte >> 3 & swizzle)) / 4 % 32) as usize] += 1;
    }
    banks.into_iter().fold(0, u32::max)
}

fn seconds(
    card: &Properties,
    problem: &Problem,
    kernel: &SmallKernel,
    blocks: &Blocks,
    params: &SmallParams,
    rounds: u32,
) -> f64 {
    // The instructions of one warp.
    let warps = blocks.threads / 32;
    let copying = |operand: &SmallOperand| {
        let passes =
            (params.matrices * operand.lines.get()).div_ceil(warps * operand.lines_in_warp);
        passes * if operand.aligned { 16 } else { 60 }
    };
    let fragments = kernel.fragments.pow(2);
    let staging = fragments * if params.paired && !problem.reads.addend { 28 } else { 44 };
    let multiplying = rounds * (params.depth.div_ceil(16) * (12 + 5 * fragments) + staging + 20);
    let outputs = params.matrices * params.lines.get() * params.line_bytes.get();
    let width = if params.gapless || params.to.packed { CHUNK } else { 2 };
    let writing = 16 * outputs.div_ceil(width * blocks.threads);
    let instructions = 250 + copying(&params.left) + copying(&params.right) + multiplying + writing;

    let by_registers = kernel.resident_blocks() * MOST_THREADS / blocks.threads;
    let resident = blocks_by_shared_memory(card, blocks.shared_bytes).min(by_registers);
    let each = blocks.grid[0].div_ceil(card.multiprocessors);
    let issuing = f64::from(each) * f64::from(instructions * warps) / 2.0;
    let waiting = f64::from(each.div_ceil(resident)) * (1500.0 + 4.0 * f64::from(instructions));

    let [batch, m, n, k] = problem.sizes().map(|size| size as f64);
    let touches = 1.0 + f64::from(problem.reads.addend);
    let bytes =
        batch * (2.0 * (m + n) * k + touches * m * n * problem.flavor.output.bytes() as f64);
    let limits =
        [cycle_seconds(card, issuing), cycle_seconds(card, waiting), memory_seconds(card, bytes)];
    LAUNCH_SECONDS + super::slowest(limits)
}
