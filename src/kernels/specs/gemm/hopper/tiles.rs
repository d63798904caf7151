//! Every layout of a Hopper kernel, derived from its configuration and proved.

use super::cluster::MOST_BLOCKS;
use super::ring::STAGE_ALIGNMENT;
use super::shifted::BUFFER_BYTES;
use super::sides::{LEFT, RIGHT};
use super::tiling::{Config, Form, Store, Tiling, WIDTH_STEP};
use crate::error::Error;
use crate::kernels::specs::gemm::BlockScales;
use crate::layout::analysis::{Access, Pattern};
use crate::layout::atom::{CopyAtom, Major, MmaAtom};
use crate::layout::hopper::{
    RegisterSplit, SharedPlan, TmaTile, Wgmma, WgmmaOperand, swizzled_tile,
};
use crate::layout::{Layout, Properties, SwizzledLayout};
use crate::{ensure, picks, tri, try_layout};

/// The rows of one wgmma.
pub(super) const BLOCK_ROWS: u32 = 64;
/// The rows that one warp holds of them.
pub(super) const WARP_ROWS: u32 = 16;
pub(super) const WARPS: u32 = BLOCK_ROWS / WARP_ROWS;
/// The widest swizzle span.
pub(super) const SPAN_BYTES: u32 = 128;
/// The staging buffers that a warp may have.
pub(super) const MOST_BUFFERS: u32 = 8;
/// Of an accumulator.
pub(super) const SUM_BYTES: u32 = 4;
/// What a consumer needs beside its accumulators.
const WORKING_REGISTERS: u32 = 32;
/// What ptxas wants for one wgmma, beside its accumulators.
const WGMMA_REGISTERS: u32 = 26;

/// An operand's stage in one orientation, as TMA writes it and as wgmma reads it.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Its layout and its boxes.
    pub tma: TmaTile,
    /// Its descriptor.
    pub wgmma: WgmmaOperand,
}

impl Stage {
    pub(super) const fn new(
        [rows, depth]: [u32; 2],
        major: Major,
        bytes: i64,
    ) -> Result<Self, Error> {
        let layout = tri!(swizzled_tile([rows as i64, depth as i64], major, bytes));
        Ok(Self {
            tma: tri!(TmaTile::new(&layout, bytes)),
            wgmma: tri!(WgmmaOperand::new(&layout, bytes)),
        })
    }
}

/// The layouts of one kernel. As a constant, a configuration that cannot work is a compile error.
///
/// ```
/// use tilewright::half::bf16;
/// use tilewright::kernels::specs::gemm::{Flavor, hopper::{Config, Tiles, Tiling}};
///
/// const CONFIG: Config = Config::new(Flavor::of::<bf16, bf16, bf16>(), Tiling::new([128, 256, 64], 4, 2));
/// const TILES: Tiles = tilewright::expect(Tiles::new(&CONFIG));
/// assert_eq!(TILES.stages[0][0].tma.layout().to_string(), "Sw<3,3,3> o 0 o (128,64):(64,1)");
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Tiles {
    /// What they are derived from.
    pub config: Config,
    /// The left and the right operand, each K-major and MN-major. Only 16-bit elements can be
    /// MN-major; for others both are K-major. They are those of the widest tile.
    pub stages: [[Stage; 2]; 2],
    /// The instruction. Its atom maps accumulators to coordinates.
    pub mma: Wgmma,
    /// Blocks of 64 rows that each consumer multiplies.
    pub blocks: u32,
    /// The staging buffer for one piece of the output.
    pub piece: TmaTile,
    /// From `(thread, instruction)` to the offset in that buffer that the thread names.
    pub runs: SwizzledLayout,
    /// From `(lane, accumulator)` to its offset in the buffer in which a warp gets the other half of
    /// its sums.
    pub half: Layout,
    /// The block's shared memory.
    pub shared: SharedPlan,
    /// The block's registers.
    pub registers: RegisterSplit,
}

impl Tiles {
    /// Derives them, or says why the configuration cannot work.
    pub const fn new(config: &Config) -> Result<Self, Error> {
        let Config { flavor, tiling, .. } = config;
        let (bytes, output_bytes) = (flavor.inputs[0].bytes() as i64, flavor.output.bytes() as i64);
        let blocks = tri!(blocks(config));
        let (left, right) = (tiling.tile.pick(picks![0, 2]), tiling.tile.pick(picks![1, 2]));
        let (left, right) = (left.gather().data, right.gather().data);
        tri!(check_columns(config));
        tri!(check_widths(config));
        let other = if bytes == 2 { Major::Mn } else { Major::K };
        let stages = [
            [tri!(Stage::new(left, Major::K, bytes)), tri!(Stage::new(left, other, bytes))],
            [tri!(Stage::new(right, Major::K, bytes)), tri!(Stage::new(right, other, bytes))],
        ];
        let mma = tri!(Wgmma::new(right[0] as i64, flavor.inputs, flavor.accumulator()));

        let lengths = [tri!(piece_rows(config)) as i64, piece_columns(config) as i64];
        let transposed = matches!(tiling.form, Form::TransposedOutput);
        let has_spans = output_bytes == 2 && lengths[1] * 2 == SPAN_BYTES as i64;
        ensure!(
            has_spans && !transposed || !matches!(tiling.store, Store::Shifted),
            Invalid,
            "a shifted store needs 16-bit outputs, and 64 or more of them along the right side"
        );
        let piece = tri!(swizzled_tile(
            lengths,
            if transposed { Major::Mn } else { Major::K },
            output_bytes
        ));
        let runs = tri!(runs(&piece, output_bytes, transposed));
        let piece = tri!(TmaTile::new(&piece, output_bytes));
        if matches!(tiling.form, Form::Phased) {
            ensure!(bytes == 2, Invalid, "only 16-bit operands can be phased");
            // The lanes clear up to eight elements of each of four rows.
            let lead = tri!(try_layout!(((8, 4), 4) : ((left[0] as i64, 1), 4)));
            tri!(Pattern::new(lead, 1).on(stages[0][0].tma.layout(), bytes).conflict_free());
        }
        if matches!(tiling.form, Form::BlockScaled) {
            // Each accumulator reads the scale of its row.
            let scale_of =
                tri!(try_layout!((BLOCK_ROWS as i64, right[0] as i64) : (1, 0))).unswizzled();
            tri!(Pattern::new(mma.atom().c, 1).on(&scale_of, 4).conflict_free());
        }
        let quads = (blocks * right[0] / 8) as i64;
        let half = tri!(try_layout!((32, (4, quads)) : (4, (1, 128))));
        tri!(Access::new(&half.unswizzled(), SUM_BYTES as i64, 4).conflict_free());
        let shared =
            tri!(shared_plan(config, [&stages[0][0].tma, &stages[1][0].tma], &piece, &half));
        let registers = tri!(registers(config));
        Ok(Self { config: *config, stages, mma, blocks, piece, runs, half, shared, registers })
    }
}

/// The consumers that read each stage.
pub(super) const fn sharers(tiling: &Tiling) -> u32 {
    if tiling.ping_pong { 1 } else { tiling.consumers }
}

const fn blocks(config: &Config) -> Result<u32, Error> {
    let tiling = &config.tiling;
    let [m, n, k] = tiling.tile.data;
    let (tile, consumers) = (tiling.tile.as_slice(), tiling.consumers);
    ensure!(
        1 <= consumers && consumers <= 4,
        Invalid,
        "a block has 1 to 4 consumers, not ",
        consumers
    );
    ensure!(
        tiling.cluster.is_power_of_two() && tiling.cluster <= MOST_BLOCKS,
        Invalid,
        "a cluster has 1, 2, 4 or 8 blocks, not ",
        tiling.cluster
    );
    ensure!(
        tiling.stages >= 2,
        Invalid,
        "a stage is released while the next is read, so 2 are the fewest"
    );
    let takes_turns = consumers == 2 && !config.promotes();
    ensure!(
        !tiling.ping_pong || takes_turns,
        Invalid,
        "ping-pong needs 2 consumers, and sums that stay in the tensor cores"
    );
    let rows = sharers(tiling) * BLOCK_ROWS * config.weights(LEFT);
    let whole = m > 0 && m <= 256 && m.is_multiple_of(rows);
    ensure!(
        whole,
        Invalid,
        "the tile ",
        tile,
        " must have a multiple of ",
        rows,
        " rows, up to 256"
    );
    let depth_bytes = k.saturating_mul(config.flavor.inputs[0].bytes() as u32);
    let whole_spans = matches!(depth_bytes, 32 | 64 | 128 | 256 | 512) && k <= 256;
    ensure!(
        whole_spans,
        Invalid,
        "the tile ",
        tile,
        " has ",
        depth_bytes,
        " bytes of K, not a power of two from 32 to 512, or is deeper than 256"
    );
    let one_scale =
        n > 0 && (BlockScales::BLOCK as u32).is_multiple_of(n) && depth_bytes == SPAN_BYTES;
    let scaled = matches!(tiling.form, Form::BlockScaled);
    ensure!(
        !scaled || one_scale,
        Invalid,
        "the tile ",
        tile,
        " must lie in one block of scales, and span its K"
    );
    Ok(m / rows * config.weights(LEFT))
}

const fn check_widths(config: &Config) -> Result<(), Error> {
    let Tiling { tile, narrower, .. } = config.tiling;
    if narrower == 0 {
        return Ok(());
    }
    let cut = narrower.saturating_mul(WIDTH_STEP);
    ensure!(
        cut < tile.data[1],
        Invalid,
        "the tile ",
        tile.as_slice(),
        " cannot lose ",
        cut,
        " columns"
    );
    ensure!(
        stores_part_pieces(config)
            && config.weights(RIGHT) == 1
            && !config.promotes()
            && config.flavor.inputs[0].is_float(),
        Invalid,
        "only a dense and staged tile of one right operand, whose floats are summed in the tensor cores, can be narrower"
    );
    let keeps_pieces = cut < piece_columns(config) || config.tiling.held() == 0;
    ensure!(keeps_pieces, Invalid, "a tile that holds pieces cannot lose one");
    Ok(())
}

/// Whether a tile may end inside a piece. TMA then stores that one by a map of its own.
const fn stores_part_pieces(config: &Config) -> bool {
    match config.tiling.store {
        Store::Staged { .. } => matches!(config.tiling.form, Form::Dense | Form::TransposedOutput),
        Store::Shifted => true,
        Store::Scattered => false,
    }
}

/// The columns that the widest tile writes.
pub(super) const fn output_columns(config: &Config) -> u32 {
    config.outputs(config.tiling.tile.data[1])[RIGHT]
}

const fn piece_rows(config: &Config) -> Result<u32, Error> {
    let Tiling { piece_rows: rows, store, form, .. } = config.tiling;
    let most = match (store, form) {
        (Store::Staged { .. }, Form::TransposedOutput) => {
            SPAN_BYTES / config.flavor.output.bytes() as u32
        }
        _ => WARP_ROWS,
    };
    ensure!(
        matches!(rows, 16 | 32 | 64) && rows <= most,
        Invalid,
        "this store's pieces have a power of two of rows from 16 to ",
        most,
        ", not ",
        rows
    );
    Ok(rows)
}

const fn check_columns(config: &Config) -> Result<(), Error> {
    let columns = output_columns(config);
    let multiple = if matches!(config.tiling.store, Store::Scattered) { 8 } else { 16 };
    ensure!(
        columns > 0 && columns.is_multiple_of(multiple),
        Invalid,
        "the tile's ",
        columns,
        " output columns are no multiple of ",
        multiple
    );
    Ok(())
}

/// The columns of a piece: the widest swizzle span that suits the tile.
pub(super) const fn piece_columns(config: &Config) -> u32 {
    if matches!(config.tiling.store, Store::Scattered) {
        return 16;
    }
    let columns = output_columns(config);
    let fitting = if stores_part_pieces(config) { 1 << (columns | 1).ilog2() } else { columns };
    1 << (fitting | (SPAN_BYTES / config.flavor.output.bytes() as u32)).trailing_zeros()
}

/// The blocks of 64 rows that each consumer writes.
pub(super) const fn output_blocks(config: &Config) -> u32 {
    config.outputs(0)[LEFT] / (sharers(&config.tiling) * BLOCK_ROWS)
}

/// The pieces that a warp stores of the widest tile.
pub(super) const fn pieces(config: &Config) -> u32 {
    output_blocks(config) * output_columns(config).div_ceil(piece_columns(config))
}

/// Where each lane's instructions land in a piece, and the proof of their bank conflicts.
const fn runs(
    piece: &SwizzledLayout,
    output_bytes: i64,
    transposed: bool,
) -> Result<SwizzledLayout, Error> {
    let columns = tri!(piece.layout().mode(1)).size();
    // The atom counts elements as row + 64 * column, of which each warp has 16 rows.
    let [down, across] = [piece.layout().offset_at(&[1, 0]), piece.layout().offset_at(&[0, 1])];
    let by_atom_index = tri!(try_layout!((BLOCK_ROWS as i64, columns) : (down, across)));
    let by_atom_index = by_atom_index.swizzled(piece.swizzle());
    let atom = tri!(MmaAtom::wgmma(columns, 2)).c;
    let lanes = tri!(tri!(atom.mode(0)).compose(&tri!(Layout::leaf(32, 1))));
    let team = tri!(Layout::leaf(tri!(piece.layout().mode(0)).size() / WARP_ROWS as i64, 32));
    let (warps, values) = (tri!(tri!(atom.mode(0)).compose(&team)), tri!(atom.mode(1)));
    let (lanes, instructions, vector) = if output_bytes == 2 {
        // stmatrix takes 8 values of each lane, and each lane names one row of them.
        let copy = tri!(tri!(CopyAtom::stmatrix(4, transposed)).in_elements(2));
        let fragment =
            tri!(Layout::tuple(&[lanes, tri!(values.compose(&tri!(Layout::leaf(8, 1))))]));
        let named = tri!(tri!(fragment.compose(&copy.src.right_inverse())).compose(&copy.dst));
        let instructions = tri!(values.compose(&tri!(Layout::leaf(columns / 16, 8))));
        (tri!(named.mode(0)), instructions, 8)
    } else {
        let vector = if transposed { 1 } else { 2 };
        let instructions = tri!(values.compose(&tri!(Layout::leaf(columns / 2 / vector, vector))));
        (lanes, instructions, vector)
    };
    let starts = tri!(Layout::tuple(&[tri!(Layout::tuple(&[lanes, warps])), instructions]));
    let runs = tri!(by_atom_index.compose(&starts));
    // TMA's swizzles leave 32-bit elements a two-way conflict. It costs less than the
    // store of the same bytes, which it overlaps.
    let (degree, allowed) =
        (tri!(Access::starts(&runs, output_bytes, vector).bank_conflicts()), output_bytes / 2);
    ensure!(
        degree <= allowed,
        Hardware,
        "writing the piece ",
        *piece,
        " has ",
        degree,
        "-way bank conflicts"
    );
    // Where TMA cannot store a piece, each lane reads one element of a row.
    let lanes = if columns < 32 { columns } else { 32 };
    let row =
        tri!(try_layout!(((lanes, 32 / lanes), WARP_ROWS as i64) : ((BLOCK_ROWS as i64, 0), 1)));
    if !transposed {
        tri!(Pattern::new(row, 1).on(&by_atom_index, output_bytes).conflict_free());
    }
    Ok(runs)
}

/// Of a stage's scales: one for each row, and one for the right tile.
pub(super) const fn scale_bytes(tiling: &Tiling) -> u32 {
    if matches!(tiling.form, Form::BlockScaled) { 4 * (tiling.tile.data[0] + 1) } else { 0 }
}

const fn shared_plan(
    config: &Config,
    [left, right]: [&TmaTile; 2],
    piece: &TmaTile,
    half: &Layout,
) -> Result<SharedPlan, Error> {
    let tiling = &config.tiling;
    let warps = (tiling.consumers * WARPS) as i64;
    let teams = (tiling.consumers * BLOCK_ROWS / tiling.piece_rows) as i64;
    let buffers = match tiling.store {
        Store::Staged { buffers, .. } => {
            ensure!(
                1 <= buffers && buffers <= MOST_BUFFERS,
                Invalid,
                "a warp has 1 to 8 staging buffers, not ",
                buffers
            );
            teams * buffers as i64
        }
        Store::Shifted | Store::Scattered => 0,
    };
    let pieces = teams * pieces(config) as i64;
    let spares = if buffers > 0 && pieces > buffers { pieces - buffers } else { 0 };
    let room = tiling.stages as i64 * (left.bytes() + right.bytes());
    let (stages, alignment) = (tiling.stages as i64, STAGE_ALIGNMENT as i64);
    let scaled = matches!(tiling.form, Form::BlockScaled);
    let releases = sharers(tiling) * if config.warpgroups_release() { 1 } else { WARPS };
    let shifted = if matches!(tiling.store, Store::Shifted) { warps } else { 0 };
    SharedPlan::planner()
        .buffers("Left", left.bytes(), alignment, stages)
        .buffers("Right", right.bytes(), alignment, stages)
        .buffers("Slack", config.slack_bytes() as i64, alignment, 1)
        .tiles("Staging", piece, buffers)
        .buffers("Shifted", BUFFER_BYTES, 16, shifted)
        .buffers("Half", half.size() * SUM_BYTES as i64, 16, config.may_halve() as i64 * warps / 2)
        .over(&["Left", "Right"])
        .tiles("Spare", piece, if spares * piece.bytes() <= room { spares } else { 0 })
        .over(&["Left", "Right"])
        .buffers("Scales", scale_bytes(tiling) as i64, 4, tiling.most_stages() as i64)
        // The operands' bytes and stages are the launch's.
        .ring("Ring", &["Scales"], 2 + scaled as i64, releases as i64)
        .barriers("AddendFull", if buffers > 0 { buffers } else { 1 }, 1)
        .barriers("Summed", 1, 2 * warps)
        .barriers("HalfFull", warps / 2, 1)
        .finish(Properties::H100.shared_bytes)
}

/// A consumer's registers of sums and of held pieces.
pub(super) const fn sum_registers(config: &Config) -> u32 {
    let [m, n, _] = config.tiling.tile.data;
    let blocks = m / (sharers(&config.tiling) * BLOCK_ROWS) + config.promotes() as u32;
    let of_piece = piece_columns(config) * config.flavor.output.bytes() as u32 / 8;
    blocks * n / 2 + config.tiling.held() * of_piece
}

const fn registers(config: &Config) -> Result<RegisterSplit, Error> {
    let tiling = &config.tiling;
    let (sums, held) = (tiling.tile.data[1] / 2, tiling.held());
    let pieces = pieces(config);
    ensure!(
        held == 0 || held < pieces,
        Invalid,
        "a warp has ",
        pieces,
        " pieces, and cannot hold ",
        held
    );
    let needed = sum_registers(config) + WORKING_REGISTERS;
    let producer = match tiling.consumers {
        1 | 2 if needed < 224 => 40,
        3 => 32,
        _ => 24,
    };
    let split = tri!(RegisterSplit::most_for_consumers([1, tiling.consumers], producer));
    let (tile, has) = (tiling.tile.as_slice(), split.registers()[1]);
    ensure!(
        needed <= has,
        Hardware,
        "the tile ",
        tile,
        " needs ",
        needed,
        " registers a thread, of ",
        has
    );
    ensure!(
        sums + WGMMA_REGISTERS <= split.at_launch(),
        Hardware,
        "a wgmma of the tile ",
        tile,
        " needs ",
        sums + WGMMA_REGISTERS,
        " registers, but a thread of this many consumers is launched with ",
        split.at_launch()
    );
    Ok(split)
}
