//! The kernel that takes any problem: a pipeline of `cp.async` copies into `mma.sync` or plain f32.

use std::fmt;

use super::finish::{Finish, into_partials};
use super::modes::{
    Input, ModeList, ModeTable, RowGroups, TableBuilder, finest_stride, flat_stride, input_span,
    longest_run, simplified, size,
};
use super::output::{Destination, Ending, is_transposed, written_bytes};
use super::residency::Residency;
use super::staging::Staging;
use super::tile::{Math, TABLE_PERIOD, Tile};
use super::{LAUNCH_SECONDS, cycle_seconds, distinct, memory_seconds, slowest};
use crate::codegen::{In, Kernel, Out, TypeAlias};
use crate::element::ScalarKind;
use crate::error::Error;
use crate::kernels::specs::gemm::{
    Addresses, BlockScales, Flavor, Fusion, HookOperands, Mode, Problem, Recipe,
};
use crate::layout::atom::Major;
use crate::layout::{Properties, TileOrder};
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

/// The rows of tiles that are walked together, to share B in the L2 cache.
const BAND_ROWS: u32 = 8;
/// A split has at least this many stages, so that the pipeline fills.
const FEWEST_TURNS: usize = 4;

params! {
    /// A or B. Each copy moves `width` bytes, which are neighbours along MN or else along depth.
    pub struct LoopOperand {
        data: In<u8>,
        /// The bytes from `data` to the end of its highest element.
        end: i64,
        modes: ModeList,
        width: u32,
        /// In bytes, if `linear`: if it has no padding, and one stride serves each flat index.
        mn_stride: i64,
        depth_stride: i64,
        linear: bool,
        mn_major: bool,
        is_e5m2: bool,
    }

    /// A's padded axes. One that is missing has length 1, and nothing slides on it.
    pub struct LoopPadding {
        /// The bytes from A's first element to that of its padding.
        start: i64,
        lens: Array<u32, 2>,
        before: Array<u32, 2>,
    }

    /// Block scales, or null pointers.
    pub struct LoopScales { a: In<f32>, b: In<f32>, a_strides: Array<i64, 2>, b_strides: Array<i64, 2> }

    /// What main_loop.cuh takes. The depth's modes come first in the table.
    pub struct LoopParams {
        a: LoopOperand,
        b: LoopOperand,
        depth: ModeList,
        split_depth: u32,
        /// From one split's output to the next.
        split_bytes: i64,
        /// From one group's B to the next.
        group_bytes: i64,
        groups: RowGroups,
        padding: LoopPadding,
        scales: LoopScales,
        staging: Staging,
        order: TileOrder,
        to: Destination,
        table: ModeTable,
    }
}

/// One compiled main loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopKernel {
    tile: Tile,
    ending: Ending,
}

impl LoopKernel {
    /// Those that are built for a recipe. Other hooks run in `finish`, which compiles faster.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        let kernels = recipe.flavors().iter().flat_map(|flavor| {
            let is_fused = !recipe.uses(flavor).second;
            let tiles = if flavor.fusion == Fusion::Linear { 2 } else { usize::from(is_fused) };
            Self::of(flavor).take(tiles)
        });
        distinct(kernels)
    }

    /// The large tile first.
    fn of(flavor: &Flavor) -> impl Iterator<Item = Self> + use<> {
        let (math, ending) = (Math::of(flavor), Ending::of(flavor));
        let tiles = [Some(Tile::large(math)), Tile::small(math)].into_iter().flatten();
        tiles.map(move |tile| Self { tile, ending })
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Result<Kernel<LoopParams>, Error> {
        let Self { tile, ending } = self;
        let (shared, uses_mma) = (tile.shared()?, tile.math != Math::F32);
        tile.prove()?;
        let source =
            if uses_mma { "gemm/portable/mma_loop.cu" } else { "gemm/portable/f32_loop.cu" };
        let mut kernel = Kernel::new(source, "main_loop")
            .threads(tile.threads() as u32)
            .resident_blocks(tile.resident_blocks())
            .shared_bytes(shared.bytes())
            .declare("Shared", &shared)
            .declare("Input", &TypeAlias(tile.math.input()))
            .declare("kUsesMma", &uses_mma)
            .declare("kIsFp8", &(tile.math == Math::Fp8))
            .declare("kScaleBlock", &(BlockScales::BLOCK as u32))
            .declare("kTablePeriod", &(TABLE_PERIOD as u32))
            .declare("kTileDepth", &(tile.depth() as u32));
        for (side, (name, axis)) in [("A", "Rows"), ("B", "Columns")].into_iter().enumerate() {
            kernel = kernel
                .declare(&format!("kTile{axis}"), &(tile.block[side] as u32))
                .declare(&format!("kWarp{axis}"), &(tile.warp[side] as u32));
            for major in [Major::K, Major::Mn] {
                let operand = tile.operand(side, major);
                operand.prove()?;
                kernel = kernel
                    .declare(&format!("{name}{major:?}Tile"), &operand.layout()?)
                    .declare(&format!("{name}{major:?}Lanes"), &operand.lanes()?.0);
            }
        }
        Ok(ending.declare(recipe, kernel))
    }
}

/// A launch of the main loop, alone or into partial results that a [`Finish`] adds up.
#[derive(Clone)]
pub struct Tiled {
    /// Which kernel.
    pub kernel: LoopKernel,
    /// Its blocks: tiles, and splits of the depth.
    pub grid: [u32; 3],
    /// What follows it.
    pub finish: Option<Finish>,
    /// The scratch memory for the partial results.
    pub workspace_bytes: usize,
    /// The time that the cost model expects, of all launches.
    pub seconds: f64,
    is_gated: bool,
    params: LoopParams,
}

impl Tiled {
    /// For each tile: the fused kernel, and the bare one with the best number of splits.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        let problem = &simplified(problem);
        let transposed = is_transposed(problem);
        let fused = LoopKernel::of(&problem.flavor).filter(|_| !problem.reads.second);
        let fused = fused.filter_map(|kernel| Self::plan(card, problem, kernel, transposed, 1));

        let bare = &into_partials(problem, transposed);
        let finished = LoopKernel::of(&bare.flavor).filter_map(|kernel| {
            let whole = Self::plan(card, bare, kernel, transposed, 1)?;
            let most = problem.sizes()[3] / kernel.tile.depth() as usize / FEWEST_TURNS;
            let counts = (1..=4).map(|blocks| blocks * card.multiprocessors / whole.grid[0]);
            let counts = counts.chain([1, 2, 4]).map(|count| (count as usize).min(most).max(1));
            let plans = distinct(counts).into_iter().filter_map(|splits| {
                Self::plan(card, bare, kernel, transposed, splits)?.finished(card, problem)
            });
            plans.min_by(|one, other| one.seconds.total_cmp(&other.seconds))
        });
        fused.chain(finished).collect()
    }

    fn plan(
        card: &Properties,
        problem: &Problem,
        kernel: LoopKernel,
        transposed: bool,
        splits: usize,
    ) -> Option<Self> {
        let tile = kernel.tile;
        let mut table = TableBuilder::new(problem);
        let depth = table.push(&problem.depth)?;
        let lists @ [batch, rows, columns] = Destination::lists(problem, &mut table)?;
        let groups = RowGroups::of(problem)?;
        // Each group but the first may add a tile that is partly empty.
        let row_tiles = rows.size.div_ceil(tile.block[0] as u32) + groups.count.saturating_sub(1);
        let tiles = [row_tiles, columns.size.div_ceil(tile.block[1] as u32), batch.size];
        let order = TileOrder::new(tiles, BAND_ROWS).ok()?;
        let split_depth = depth.size.div_ceil(splits as u32).next_multiple_of(tile.depth() as u32);
        let a = operand(problem, tile.math, Input::A, rows);
        let b = operand(problem, tile.math, Input::B, columns);
        let params = LoopParams {
            a,
            b,
            depth,
            split_depth,
            split_bytes: 0,
            group_bytes: problem.groups.map_or(0, |groups| groups.b as i64) * tile.math.bytes(),
            groups,
            padding: padding(problem)?,
            scales: scales(problem, tile.math)?,
            staging: Staging::new(&tile, transposed, [a.mn_major, b.mn_major]),
            order,
            to: Destination::new(problem, lists, transposed),
            table: table.table,
        };
        let grid = [i32::try_from(order.count()).ok()? as u32, depth.size.div_ceil(split_depth), 1];
        let seconds = seconds(card, problem, &tile, &params, grid[1])?;
        Some(Self {
            kernel,
            grid,
            finish: None,
            workspace_bytes: 0,
            seconds,
            is_gated: false,
            params,
        })
    }

    fn finished(mut self, card: &Properties, problem: &Problem) -> Option<Self> {
        let finish = Finish::oriented(card, problem, self.grid[1], self.params.to.transposed)?;
        let split_bytes = finish.plane().checked_mul(problem.flavor.accumulator().bytes())?;
        self.is_gated = problem.reads.second;
        let passes = 1 + u32::from(self.is_gated);
        self.params.split_bytes = split_bytes as i64;
        self.workspace_bytes = split_bytes.checked_mul((self.grid[1] * passes) as usize)?;
        self.seconds = self.seconds * f64::from(passes) + finish.seconds;
        Some(Self { finish: Some(finish), ..self })
    }

    /// What the planner's learned correction is told of its tile, its copies and its stores.
    pub fn features(&self) -> [f64; 6] {
        let LoopParams { a, b, to, .. } = &self.params;
        [
            (self.kernel.tile.block[0] as f64 / 64.0).ln(),
            (16.0 / f64::from(a.width)).ln(),
            (16.0 / f64::from(b.width)).ln(),
            f64::from([a, b].iter().any(|operand| operand.mn_major && operand.width < 16)),
            f64::from(!a.linear || !b.linear),
            f64::from(!to.packed),
        ]
    }

    /// The parameters of each launch of the main loop: two for a gated pair, and otherwise one.
    pub fn bind(
        &self,
        addresses: &Addresses,
        hook: &HookOperands,
        workspace: Out<u8>,
    ) -> impl Iterator<Item = LoopParams> {
        let mut params = self.params;
        params.a.data = In::from_address(addresses.a);
        params.groups.rows = In::from_address(addresses.group_rows);
        params.scales.a = In::from_address(addresses.a_scales);
        params.scales.b = In::from_address(addresses.b_scales);
        match self.finish {
            Some(_) => params.to.d = workspace,
            None => params.to.bind(addresses, hook),
        }
        let second = self.is_gated.then_some((addresses.second, self.workspace_bytes / 2));
        [(addresses.b, 0)].into_iter().chain(second).map(move |(weight, further)| {
            params.b.data = In::from_address(weight);
            params.to.d = params.to.d.offset(further as isize);
            params
        })
    }
}

impl fmt::Display for Tiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tile, LoopParams { a, b, .. }) = (self.kernel.tile, &self.params);
        let ([rows, columns], depth) = (tile.block, tile.depth());
        let unit = if tile.math == Math::F32 { "FFMA" } else { "mma.sync" };
        write!(
            f,
            "portable {unit} {rows}x{columns}x{depth}, copies of {} and {} bytes",
            a.width, b.width
        )?;
        match (&self.finish, self.grid[1]) {
            (None, _) => Ok(()),
            (Some(_), 1) => f.write_str(", then the epilogue"),
            (Some(_), splits) => write!(f, ", depth split in {splits}"),
        }
    }
}

/// The direction in which an input has the widest copies, and their width.
fn operand(problem: &Problem, math: Math, input: Input, modes: ModeList) -> LoopOperand {
    let (is_a, stride) = (input == Input::A, input.stride());
    let own = if is_a { &problem.rows } else { &problem.columns };
    // Padding and groups move an address as further modes would.
    let shift = |a, b| Mode { len: 2, a, b, ..Mode::default() };
    let padded = problem.padded.iter().map(|axis| shift(axis.stride, 0));
    let shifts: Vec<_> = padded.chain(problem.groups.map(|groups| shift(0, groups.b))).collect();
    let bytes = math.bytes() as usize;
    let width = |along: &[Mode], across: &[Mode]| {
        let mut run = longest_run(along, &[across, &problem.batch, &shifts], stride);
        // A copy is inside the padding or outside it as a whole, so it must not slide.
        if let Some(sliding) = along.iter().rposition(|mode| is_a && mode.slides.is_some()) {
            run = run.min(1 << size(&along[sliding + 1..]).trailing_zeros());
        }
        match (run * bytes).min(input.alignment(problem).into()) {
            16.. => 16,
            4.. => bytes.max(4),
            _ => bytes,
        }
    };
    let starts_anywhere = is_a && problem.groups.is_some();
    let along_mn = if starts_anywhere { bytes } else { width(own, &problem.depth) };
    let along_depth = if math == Math::F32 { bytes } else { width(&problem.depth, own) };
    let is_finer = finest_stride(own, stride) < finest_stride(&problem.depth, stride);
    let mn_major = along_mn > along_depth || (along_mn == along_depth && is_finer);
    let width = along_mn.max(along_depth) as u32;
    let is_e5m2 = problem.flavor.inputs[input as usize] == ScalarKind::F8E5M2;
    let strides = [own, &problem.depth].map(|modes| flat_stride(modes, stride));
    let linear = !strides.contains(&None) && (!is_a || problem.padded.is_empty());
    let [mn_stride, depth_stride] = strides.map(|stride| stride.unwrap_or(0) as i64 * math.bytes());
    LoopOperand {
        data: In::NULL,
        end: input_span(problem, input).end,
        modes,
        width,
        mn_stride,
        depth_stride,
        linear,
        mn_major,
        is_e5m2,
    }
}

/// `None` if a position does not fit in 31 bits.
fn padding(problem: &Problem) -> Option<LoopPadding> {
    let (mut lens, mut before, mut start) = ([1; 2], [0; 2], 0_i64);
    for (index, axis) in problem.padded.iter().enumerate() {
        let modes = [&problem.batch, &problem.rows, &problem.depth].into_iter().flatten();
        let reach = |mode: &Mode| {
            let slide = mode.slides.filter(|slide| slide.axis == index)?;
            Some(slide.step as u128 * (mode.len as u128 - 1))
        };
        i32::try_from(modes.filter_map(reach).sum::<u128>()).ok()?;
        lens[index] = i32::try_from(axis.len).ok()? as u32;
        before[index] = i32::try_from(axis.before).ok()? as u32;
        let stride = axis.stride as i64 * problem.flavor.inputs[0].bytes() as i64;
        start = start.wrapping_sub(stride.wrapping_mul(axis.before as i64));
    }
    Some(LoopPadding { start, lens: Array::new(lens), before: Array::new(before) })
}

/// `None` if the problem has block scales, and these kernels have none.
fn scales(problem: &Problem, math: Math) -> Option<LoopScales> {
    let BlockScales { a, b } = match problem.block_scales {
        None => BlockScales { a: [0; 2], b: [0; 2] },
        Some(scales) => (math == Math::Fp8).then_some(scales)?,
    };
    let [a_strides, b_strides] = [a, b].map(|pair| Array::new(pair.map(|stride| stride as i64)));
    Some(LoopScales { a: In::NULL, b: In::NULL, a_strides, b_strides })
}

/// The multiply-adds that this loop gets from a multiprocessor in a cycle, with its large tile.
pub(super) fn products_per_cycle(card: &Properties, math: Math) -> f64 {
    let is_for_servers = matches!(card.capability, 80 | 90 | 100..=109);
    let sixteen_bit = match card.capability {
        80 => 800.0,
        _ if is_for_servers => 880.0,
        _ => 480.0,
    };
    match math {
        Math::Bf16 | Math::F16 => sixteen_bit,
        Math::Fp8 => 0.7 * sixteen_bit,
        Math::I8 => 1.65 * sixteen_bit,
        Math::Tf32 => 0.42 * sixteen_bit,
        Math::F32 | Math::F64 if card.capability == 80 => 56.0,
        Math::F64 if !is_for_servers => 2.0,
        Math::F32 => 115.0,
        Math::F64 => 98.0,
    }
}

fn seconds(
    card: &Properties,
    problem: &Problem,
    tile: &Tile,
    params: &LoopParams,
    splits: u32,
) -> Option<f64> {
    let [rows, columns] = tile.block.map(|extent| extent as f64);
    // The small tile reads more of shared memory for each product, which only fast ones notice.
    let small = if tile.math == Math::F32 { 0.85 } else { 0.72 };
    let rate = products_per_cycle(card, tile.math)
        * if *tile == Tile::large(tile.math) { 1.0 } else { small };
    // A convolution has a loop of its own, if its filters are plain and lie along the depth.
    let has_vectors_along_depth = |operand: &LoopOperand| operand.width == 16 && !operand.mn_major;
    let is_steady =
        params.b.linear && [&params.a, &params.b].into_iter().all(has_vectors_along_depth);
    let masked_copies = |operand: &LoopOperand, extent: f64| {
        let has_whole_tiles = operand.modes.size.is_multiple_of(extent as u32);
        let each_byte = match operand.width {
            16 if operand.linear && (tile.math != Math::F32 || has_whole_tiles) => 0.0,
            // Copies that transpose, or else a last tile that is masked, which loses as much.
            _ if operand.linear && tile.math == Math::F32 => 0.02,
            _ if is_steady => 0.03,
            4.. => 0.09,
            narrow => 0.47 / f64::from(narrow),
        };
        each_byte * extent * tile.depth_bytes as f64
    };
    let copies = masked_copies(&params.a, rows) + masked_copies(&params.b, columns);
    let turn = rows * columns * tile.depth() as f64 / rate + copies;
    let turns = f64::from(params.split_depth) / tile.depth() as f64;
    let output = rows * columns * if params.to.packed { 0.3 } else { 1.2 };

    // Blocks on one multiprocessor share its throughput, and hide each other's waits.
    let blocks = u64::from(params.order.count()) * u64::from(splits);
    let each = blocks.div_ceil(card.multiprocessors.into()) as f64;
    let resident = Residency::most(card, tile.shared().ok()?.bytes(), tile.resident_blocks());
    let waves = (each / f64::from(resident.blocks)).ceil();
    let alone = turns * (turn + 300.0) + output + 3000.0;
    let cycles = (each * (turns * turn + output)).max(waves * alone);

    let [batch, m, n, k] = problem.sizes().map(|size| size as f64);
    let weights = f64::from(params.groups.count.max(1));
    let written = f64::from(splits) * m * n * written_bytes(problem);
    let bytes = batch * ((m + weights * n) * k * tile.math.bytes() as f64 + written);
    Some(LAUNCH_SECONDS + slowest([cycle_seconds(card, cycles), memory_seconds(card, 1.5 * bytes)]))
}
