//! The kernel for operands that move in words: elements of f32 or f64, or four 8-bit neighbours
//! along the depth.

mod cost;
mod operand;
mod shape;

use std::collections::BTreeMap;
use std::fmt;

use self::operand::{COPIES_AT_ONCE, WordOperand, WordSource};
use self::shape::{STAGES, Shape};
use super::banks::{prove_squares_of_sums, prove_word_stages, swizzle_of_rows};
use super::finish::{Finish, into_partials};
use super::lines::{LineSwizzle, left_and_right};
use super::modes::simplified;
use super::output::{Ending, is_transposed, written_bytes};
use super::plain::{Plain, PlainOutput};
use super::tile::{LEAST_SHARED_BYTES, Math};
use super::{Blocks, CHUNK, distinct};
use crate::codegen::{Kernel, Out, TypeAlias};
use crate::error::Error;
use crate::kernels::specs::gemm::{Addresses, Fusion, HookOperands, Problem, Recipe};
use crate::layout::{Properties, TileOrder};
use crate::params;

const MOST_WARPS: u32 = 16;
/// The rows of tiles that are walked together, to share the right operand in the L2 cache.
const BAND_ROWS: u32 = 16;
/// How many whole launches are offered to the planner, and how many with a split depth.
const OFFERED: [usize; 2] = [7, 3];

params! {
    /// What words.cu takes. Depths are in words.
    pub struct WordParams {
        /// Those of D's outer index and of its inner one.
        left: WordOperand,
        right: WordOperand,
        depth: i32,
        /// That of a block, of a stage, and of a warp's part of a stage.
        split_depth: i32,
        stage_depth: i32,
        warp_depth: u32,
        depth_warps: u32,
        log_depth_warps: u32,
        /// Of the warps that have one row of squares.
        log_row_warps: u32,
        /// A block's first threads, and the others.
        multipliers: u32,
        copiers: u32,
        stage_bytes: u32,
        /// Where the sums lie in shared memory.
        sums_at: u32,
        /// From one split's output to the next.
        split_bytes: i64,
        order: TileOrder,
        output: PlainOutput,
    }
}

/// One compiled kernel for words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WordKernel {
    math: Math,
    /// Of a warp's square.
    side: u32,
    ending: Ending,
}

impl WordKernel {
    /// Those that are built for a recipe.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        let endings = Ending::of_single_products(recipe);
        distinct(endings.flat_map(|(math, ending)| Self::of(math, ending)))
    }

    /// Large products of 8-bit types, and those with other hooks, are left to the main loops.
    fn of(math: Math, ending: Ending) -> impl Iterator<Item = Self> {
        let count = match (math.bytes(), ending.fusion) {
            (2, _) => 0,
            (4.., Fusion::Linear) => 2,
            _ => 1,
        };
        [16, 32].into_iter().take(count).map(move |side| Self { math: math.exact(), side, ending })
    }

    fn word_bytes(&self) -> u32 {
        self.math.bytes().max(4) as u32
    }

    fn sum_bytes(&self) -> u32 {
        self.math.sum_bytes() as u32
    }

    /// The warps that a multiprocessor's registers hold.
    fn resident_warps(&self) -> u32 {
        let is_light = self.side == 16 && self.ending.fusion == Fusion::Linear;
        MOST_WARPS << u32::from(is_light)
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Result<Kernel<WordParams>, Error> {
        let [side, sum_bytes] = [self.side, self.sum_bytes()].map(i64::from);
        prove_word_stages(self.word_bytes().into())?;
        prove_squares_of_sums(side, sum_bytes)?;
        let sums = LineSwizzle::new(swizzle_of_rows(side * sum_bytes, 8 * sum_bytes)?, 1);
        let kernel = Kernel::new("gemm/portable/words.cu", "words")
            .threads(32 * MOST_WARPS)
            .resident_blocks(self.resident_warps() / MOST_WARPS)
            .shared_bytes(LEAST_SHARED_BYTES)
            .declare("Input", &TypeAlias(self.math.input()))
            .declare("kWarpSide", &self.side)
            .declare("kCopiesAtOnce", &(COPIES_AT_ONCE as i32))
            .declare("kStages", &STAGES)
            .declare("kSumSwizzleBits", &sums.bits)
            .declare("kSumSwizzleShift", &sums.shift);
        Ok(self.ending.declare(recipe, kernel))
    }
}

/// A product as the kernel takes it.
struct Job<'a> {
    card: &'a Properties,
    problem: &'a Problem,
    sources: [WordSource; 2],
    /// In words.
    depth: u32,
    output: PlainOutput,
    /// Of both inputs, and of an element of D.
    read_bytes: f64,
    written_bytes: f64,
}

impl<'a> Job<'a> {
    fn new(card: &'a Properties, problem: &'a Problem, transposed: bool) -> Option<Self> {
        let Plain { operands, depth, output } = Plain::of(problem, transposed)?;
        let [left, right] = operands.map(|operand| WordSource::of(problem, operand, depth));
        let (sources @ [source, _], element) = ([left?, right?], problem.flavor.inputs[0].bytes());
        let depth = depth / (source.word_bytes / element as u32);
        let [a, b, ..] = problem.footprints().map(|elements| elements as f64);
        let (read_bytes, written_bytes) = ((a + b) * element as f64, written_bytes(problem));
        Some(Self { card, problem, sources, depth, output, read_bytes, written_bytes })
    }

    fn shapes(&self) -> impl Iterator<Item = Shape> {
        WordKernel::of(Math::of(&self.problem.flavor), Ending::of(&self.problem.flavor))
            .flat_map(|kernel| Shape::all(self, kernel))
    }
}

/// A launch of the kernel for words, alone or into partial results that a [`Finish`] adds up.
#[derive(Clone)]
pub struct Words {
    /// Which kernel.
    pub kernel: WordKernel,
    /// Its blocks.
    pub blocks: Blocks,
    /// What follows it.
    pub finish: Option<Finish>,
    /// The time that the cost model expects, of all launches.
    pub seconds: f64,
    /// Of a multiprocessor, by its registers and shared memory.
    resident_blocks: u32,
    params: WordParams,
}

impl Words {
    /// The length of [`Self::features`].
    pub const FEATURES: usize = 12;

    /// The best launches. There are none unless the operands are plain matrices of words.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        if problem.flavor.inputs[0].bytes() == 2 || problem.reads.second {
            return Vec::new();
        }
        let problem = &simplified(problem);
        let transposed = is_transposed(problem);
        let bare = &into_partials(problem, transposed);
        let [Some(whole), Some(split)] = [problem, bare].map(|one| Job::new(card, one, transposed))
        else {
            return Vec::new();
        };
        let mut finishes = BTreeMap::new();
        let split_shapes =
            split.shapes().flat_map(|shape| shape.split(&split)).filter_map(|shape| {
                let plan = || Finish::oriented(card, problem, shape.splits, transposed);
                let finish = finishes.entry(shape.splits).or_insert_with(plan).as_ref()?;
                Some((shape, cost::seconds(&split, &shape)? + finish.seconds))
            });
        let split_plans =
            fastest(split_shapes, OFFERED[1]).into_iter().filter_map(|(shape, seconds)| {
                Self::new(&split, &shape, finishes[&shape.splits].clone(), seconds)
            });
        let whole_shapes = whole.shapes().flat_map(|shape| [Some(shape), shape.persistent(&whole)]);
        let timed = whole_shapes
            .flatten()
            .filter_map(|shape| Some((shape, cost::seconds(&whole, &shape)?)));
        let whole_plans = fastest(timed, OFFERED[0])
            .into_iter()
            .filter_map(|(shape, seconds)| Self::new(&whole, &shape, None, seconds));
        let mut plans: Vec<_> = whole_plans.chain(split_plans).collect();
        plans.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        plans
    }

    fn new(job: &Job<'_>, shape: &Shape, finish: Option<Finish>, seconds: f64) -> Option<Self> {
        let (kernel, copiers) = (shape.kernel, 32 * shape.copying_warps);
        let left = job.sources[0].staged(shape.lines[0], shape.stage_depth, copiers, 0)?;
        let left_bytes = shape.lines[0] * shape.stage_depth * kernel.word_bytes();
        let right =
            job.sources[1].staged(shape.lines[1], shape.stage_depth, copiers, left_bytes)?;
        let plane = finish.as_ref().map_or(0, Finish::plane);
        let split_bytes = plane.checked_mul(kernel.sum_bytes() as usize)?;
        split_bytes.checked_mul(shape.splits as usize)?;
        let [down, across, _] = shape.tiles(job);
        let params = WordParams {
            left,
            right,
            depth: job.depth as i32,
            split_depth: shape.split_depth as i32,
            stage_depth: shape.stage_depth as i32,
            warp_depth: shape.stage_depth / shape.depth_warps,
            depth_warps: shape.depth_warps,
            log_depth_warps: shape.depth_warps.ilog2(),
            log_row_warps: (shape.depth_warps * shape.lines[1] / kernel.side).ilog2(),
            multipliers: 32 * shape.multiplying_warps(),
            copiers,
            stage_bytes: shape.stage_bytes(),
            sums_at: shape.sums_at(),
            split_bytes: split_bytes as i64,
            order: TileOrder::new([down, across, 1], BAND_ROWS).ok()?,
            output: job.output,
        };
        let (blocks, resident_blocks) = (shape.blocks(job)?, shape.residency(job).blocks);
        Some(Self { kernel, blocks, finish, seconds, resident_blocks, params })
    }

    /// The scratch memory for the partial results.
    pub fn workspace_bytes(&self) -> usize {
        self.params.split_bytes as usize * self.blocks.grid[1] as usize
    }

    /// What the planner's learned correction is told of its tile, its warps and its copies.
    pub fn features(&self) -> [f64; Self::FEATURES] {
        let (p, [x, splits, z]) = (&self.params, self.blocks.grid);
        [
            self.kernel.side / 16,
            p.left.lines / 16,
            p.right.lines / 16,
            p.depth_warps,
            p.warp_depth / 8,
            p.copiers / 32,
            p.split_depth.unsigned_abs().div_ceil(p.stage_depth.unsigned_abs()),
            p.order.count().div_ceil(x).saturating_mul(p.output.to.batch.size.div_ceil(z)),
            splits,
            CHUNK / p.left.width,
            CHUNK / p.right.width,
            self.resident_blocks,
        ]
        .map(|count| f64::from(count).ln())
    }

    /// The kernel's parameters.
    pub fn bind(
        &self,
        addresses: &Addresses,
        hook: &HookOperands,
        workspace: Out<u8>,
    ) -> WordParams {
        let mut params = self.params;
        let to = &mut params.output.to;
        [params.left.data, params.right.data] = left_and_right(addresses, to.transposed);
        match self.finish {
            Some(_) => to.d = workspace,
            None => to.bind(addresses, hook),
        }
        params
    }
}

fn fastest(shapes: impl Iterator<Item = (Shape, f64)>, count: usize) -> Vec<(Shape, f64)> {
    let mut shapes = Vec::from_iter(shapes);
    shapes.sort_by(|one, other| one.1.total_cmp(&other.1));
    shapes.truncate(count);
    shapes
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WordParams { left, right, stage_depth, depth_warps, .. } = &self.params;
        let (mut sides, side) = ([left, right], self.kernel.side);
        sides.rotate_left(self.params.output.to.transposed.into());
        let ([a, b], in_word) = (sides, self.kernel.word_bytes() / self.kernel.math.bytes() as u32);
        let depth = stage_depth.unsigned_abs() * in_word;
        write!(f, "portable word tiles of {}x{}x{depth} in squares of {side}", a.lines, b.lines)?;
        if *depth_warps > 1 {
            write!(f, ", {depth_warps} warps share the depth")?;
        }
        write!(f, ", {} threads copy {} and {} bytes", self.params.copiers, a.width, b.width)?;
        if self.params.sums_at > 0 {
            f.write_str(", persistent")?;
        }
        match self.finish {
            Some(_) => write!(f, ", depth split in {}", self.blocks.grid[1]),
            None => Ok(()),
        }
    }
}
