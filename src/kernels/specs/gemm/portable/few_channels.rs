//! The kernel for convolutions with few input channels, which gathers from a patch of the input.

use std::fmt;

use super::banks::prove_all_pitches;
use super::modes::{Input, ModeList, Stride, input_span, simplified};
use super::output::{Destination, Ending, writes_runs};
use super::patch::{Gathering, Patch, STEP_SLOTS};
use super::residency::Residency;
use super::tile::{LEAST_SHARED_BYTES, Math};
use super::window::{Axis, Windows};
use super::{Blocks, LAUNCH_SECONDS, cycle_seconds, distinct, memory_seconds, slowest};
use crate::codegen::{In, Kernel, Target, TypeAlias};
use crate::error::Error;
use crate::kernels::specs::gemm::{Addresses, Fusion, HookOperands, Problem, Recipe};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

const THREADS: u32 = 128;
/// A warp computes this many pixels at a time, for two sets of filters.
const PART_PIXELS: u32 = 8 * SEGMENTS as u32;
const SEGMENTS: usize = 8;
const SET_FILTERS: u32 = 32;
/// The room that a block may give its filters, beside two others or one.
const FILTER_BYTES: [u32; 2] = [48 << 10, 72 << 10];

params! {
    /// A spatial axis. Strides are in bytes.
    pub struct WindowAxis {
        /// Of the input, and of the filter.
        a: i64,
        b: i64,
        len: u32,
        before: u32,
        step: u32,
        taps: u32,
        dilation: u32,
        outputs: u32,
        /// The outputs of a tile.
        tile: u32,
        tiles: Divisor,
        /// From one output's window to the next, in the patch.
        window_bytes: u32,
    }

    /// What few_channels.cu takes. Strides are in bytes.
    pub struct FewChannelsParams {
        a: In<u8>,
        b: In<u8>,
        /// From `a` to its lowest element, and to the end of its highest.
        a_start: i64,
        a_end: i64,
        y: WindowAxis,
        x: WindowAxis,
        image_a: i64,
        channel_a: i64,
        channel_b: i64,
        filter_b: i64,
        filter_c: i64,
        filter_d: i64,
        /// By image, by y and by x.
        c: Array<i64, 3>,
        d: Array<i64, 3>,
        /// From a part's first segment of 8 pixels to each one: in D and in the patch.
        segment_d: Array<i64, SEGMENTS>,
        segment_windows: Array<u32, SEGMENTS>,
        channels: Divisor,
        /// A run is a contiguous part of a window: one of its rows, or with dilation one pixel.
        run_len: u32,
        run_slots: Divisor,
        runs_in_row: Divisor,
        slots: Divisor,
        steps: u32,
        /// The slots that one read gathers: 1, 2 or 4.
        gathered: u32,
        /// The elements by which a window's first read starts early, so that it is aligned.
        shift: u32,
        /// Whether the input's rows are, so that they are copied in chunks.
        contiguous: bool,
        /// Whether a chunk may hold some of a row and some of its padding.
        has_ragged_edges: bool,
        /// Of a patch, in bytes.
        pitch: Divisor,
        patch_row_bytes: u32,
        patch_bytes: u32,
        tiles: u32,
        /// The warps' parts of a tile.
        parts: Divisor,
        log_row_segments: u32,
        /// The sets of filters of a block. They come first in shared memory; then these.
        sets: u32,
        gathers: u32,
        vectors: u32,
        patches: Array<u32, 2>,
        to: Destination,
    }
}

/// One compiled kernel for few channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FewChannelsKernel {
    math: Math,
    ending: Ending,
    /// Whether three blocks share a multiprocessor's registers, and not two.
    tight: bool,
}

impl FewChannelsKernel {
    /// Those that are built for a recipe.
    pub fn all(recipe: &Recipe) -> Vec<Self> {
        let kernels = Ending::of_16_bit_inputs(recipe).into_iter();
        kernels.flat_map(|(math, ending)| Self::of(math, ending)).collect()
    }

    /// Only Hopper's code fits three blocks without spills, and nothing bounds a user's hook.
    fn of(math: Math, ending: Ending) -> impl Iterator<Item = Self> {
        let can_be_tight = ending.fusion != Fusion::Custom && ending.output.bytes() == 2;
        [false, true]
            .into_iter()
            .filter(move |&tight| can_be_tight || !tight)
            .map(move |tight| Self { math, ending, tight })
    }

    fn resident_blocks(&self) -> u32 {
        2 + u32::from(self.tight)
    }

    pub(super) fn declare(&self, recipe: &Recipe) -> Result<Kernel<FewChannelsParams>, Error> {
        prove_all_pitches()?;
        let kernel = Kernel::new("gemm/portable/few_channels.cu", "few_channels")
            .threads(THREADS)
            .target(if self.tight { Target::Hopper } else { Target::Portable })
            .resident_blocks(self.resident_blocks())
            .shared_bytes(LEAST_SHARED_BYTES)
            .declare("Input", &TypeAlias(self.math.input()))
            .declare("kSegments", &(SEGMENTS as u32))
            .declare("kSetFilters", &SET_FILTERS);
        Ok(self.ending.declare(recipe, kernel))
    }
}

/// A launch of the kernel for few channels.
#[derive(Clone)]
pub struct FewChannels {
    /// Which kernel.
    pub kernel: FewChannelsKernel,
    /// Its blocks: those that share the tiles, and the ranges of filters.
    pub blocks: Blocks,
    /// The time that the cost model expects.
    pub seconds: f64,
    params: FewChannelsParams,
}

impl FewChannels {
    /// Each kernel's launch with its best tile. There are none unless the problem is a convolution of
    /// 16-bit inputs, and 32 filters and two patches fit in shared memory.
    pub fn plans(card: &Properties, problem: &Problem) -> Vec<Self> {
        let problem = &simplified(problem);
        let is_16_bit = Math::of(&problem.flavor).bytes() == 2;
        let Some(windows) = Windows::of(problem).filter(|w| is_16_bit && is_small(w)) else {
            return Vec::new();
        };
        let Some(gathering) = &Gathering::of(problem, &windows) else { return Vec::new() };
        let widths =
            (3..=9).map(|log| 1 << log).filter(|&x| x == 8 || x / 2 < windows.x.outputs.len as u32);
        let tiles = widths.flat_map(|x| [64, 128, 256, 512].map(|pixels| [pixels.max(x) / x, x]));
        let patch = |tile| Some((tile, Patch::new(problem, &windows, gathering, tile)?));
        let patches: Vec<_> = distinct(tiles).into_iter().filter_map(patch).collect();
        let kernels = FewChannelsKernel::of(Math::of(&problem.flavor), Ending::of(&problem.flavor));
        let best_of = |kernel| {
            let choices = patches.iter().flat_map(|&patch| FILTER_BYTES.map(|room| (patch, room)));
            let plans = choices.filter_map(|(patch, room)| {
                Self::plan(card, problem, &windows, gathering, kernel, patch, room)
            });
            plans.min_by(|one, other| one.seconds.total_cmp(&other.seconds))
        };
        kernels.filter_map(best_of).collect()
    }

    fn plan(
        card: &Properties,
        problem: &Problem,
        windows: &Windows,
        gathering: &Gathering,
        kernel: FewChannelsKernel,
        (tile, patch): ([u32; 2], Patch),
        filter_bytes: u32,
    ) -> Option<Self> {
        let Windows { images, y, x, channels, filters } = *windows;
        let depth = channels.len as u32;
        let Gathering { gathered, shift, run_len, run_slots, runs_in_row, slots, .. } = *gathering;
        let Patch { pitch, bytes: patch_bytes, .. } = patch;
        let span = input_span(problem, Input::A);

        let (all_sets, set_bytes) =
            ((filters.len as u32).div_ceil(SET_FILTERS), 2 * SET_FILTERS * slots);
        let ranges = all_sets.div_ceil((filter_bytes / set_bytes).clamp(1, 16));
        let sets = all_sets.div_ceil(ranges);
        let gathers = sets * set_bytes;
        let vectors = gathers + 4 * slots;
        let first_patch = (vectors + 8 * sets * SET_FILTERS).next_multiple_of(128);
        // The last chunk, and a masked slot, may reach past a patch.
        let second_patch = first_patch + (patch_bytes + 16).next_multiple_of(128);
        let shared_bytes = second_patch + patch_bytes + 16;
        (shared_bytes <= LEAST_SHARED_BYTES && ranges <= u16::MAX.into()).then_some(())?;

        let output_bytes = problem.flavor.output.bytes() as i64;
        let strides = |stride: Stride| {
            Array::new(
                [images, y.outputs, x.outputs].map(|mode| stride(&mode) as i64 * output_bytes),
            )
        };
        let lists = [1, problem.sizes()[1], filters.len].map(|size| ModeList {
            first: 0,
            last: 0,
            size: size as u32,
        });
        let mut to = Destination::new(problem, lists, false);
        to.packed = filters.len % 8 == 0 && writes_runs(problem, false, 8);
        (to.packed || !problem.reads.addend).then_some(())?;
        let (y, x) = (axis(&y, tile[0], pitch)?, axis(&x, tile[1], 2 * depth)?);
        let (c, d) = (strides(|mode| mode.c), strides(|mode| mode.d));
        let segment = |index: usize| [8 * index as u32 / tile[1], 8 * index as u32 % tile[1]];
        let segment_d = Array::from_fn(|index| {
            let [down, across] = segment(index).map(i64::from);
            down * d.data[1] + across * d.data[2]
        });
        let params = FewChannelsParams {
            a: In::NULL,
            b: In::NULL,
            a_start: span.start,
            a_end: span.end,
            y,
            x,
            image_a: 2 * images.a as i64,
            channel_a: 2 * channels.a as i64,
            channel_b: 2 * channels.b as i64,
            filter_b: 2 * filters.b as i64,
            filter_c: filters.c as i64 * output_bytes,
            filter_d: filters.d as i64 * output_bytes,
            c,
            d,
            segment_d,
            segment_windows: Array::from_fn(|index| {
                let [down, across] = segment(index);
                down * y.window_bytes + across * x.window_bytes
            }),
            channels: Divisor::new(depth).ok()?,
            run_len,
            run_slots: Divisor::new(run_slots).ok()?,
            runs_in_row: Divisor::new(runs_in_row).ok()?,
            slots: Divisor::new(slots).ok()?,
            steps: slots / STEP_SLOTS,
            gathered,
            shift,
            contiguous: patch.contiguous,
            has_ragged_edges: patch.has_ragged_edges,
            pitch: Divisor::new(pitch).ok()?,
            patch_row_bytes: patch.row_bytes,
            patch_bytes,
            tiles: images.len as u32 * y.tiles.get() * x.tiles.get(),
            parts: Divisor::new(tile[0] * tile[1] / PART_PIXELS).ok()?,
            log_row_segments: (tile[1] / 8).ilog2(),
            sets,
            gathers,
            vectors,
            patches: Array::new([first_patch, second_patch]),
            to,
        };

        let resident = Residency::most(card, shared_bytes, kernel.resident_blocks());
        let sharing = (resident.on_card(card) / ranges).clamp(1, params.tiles);
        let blocks =
            Blocks { grid: [sharing, all_sets.div_ceil(sets), 1], threads: THREADS, shared_bytes };
        Some(Self {
            kernel,
            blocks,
            seconds: seconds(card, problem, windows, patch.passes, &blocks, &params),
            params,
        })
    }

    /// The kernel's parameters.
    pub fn bind(&self, addresses: &Addresses, hook: &HookOperands) -> FewChannelsParams {
        let [a, b] = [addresses.a, addresses.b].map(In::from_address);
        let mut params = FewChannelsParams { a, b, ..self.params };
        params.to.bind(addresses, hook);
        params
    }
}

impl fmt::Display for FewChannels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FewChannelsParams { y, x, sets, contiguous, .. } = &self.params;
        let width = if *contiguous { 16 } else { 2 };
        let (rows, columns, filters) = (y.tile, x.tile, sets * SET_FILTERS);
        write!(
            f,
            "portable patches of {rows}x{columns} pixels by {filters} filters, copies of {width} bytes"
        )
    }
}

/// Whether a window could fit in shared memory, and the kernel's 32-bit positions cannot overflow.
fn is_small(windows: &Windows) -> bool {
    let Windows { y, x, channels, .. } = windows;
    let fits = |axis: &Axis| {
        let extents = [axis.input.len, axis.input.before, axis.reach(axis.outputs.len)];
        axis.step().max(axis.dilation()) < 1 << 12
            && extents.iter().all(|extent| extent.saturating_mul(channels.len) < 1 << 30)
    };
    y.taps.len * x.taps.len * channels.len < 1 << 11 && fits(y) && fits(x)
}

/// `unit` is the bytes from one input position to the next in the patch.
fn axis(axis: &Axis, tile: u32, unit: u32) -> Option<WindowAxis> {
    Some(WindowAxis {
        a: 2 * axis.input.stride as i64,
        b: 2 * axis.taps.b as i64,
        len: axis.input.len as u32,
        before: axis.input.before as u32,
        step: axis.step() as u32,
        taps: axis.taps.len as u32,
        dilation: axis.dilation() as u32,
        outputs: axis.outputs.len as u32,
        tile,
        tiles: Divisor::new((axis.outputs.len as u32).div_ceil(tile)).ok()?,
        window_bytes: axis.step() as u32 * unit,
    })
}

fn seconds(
    card: &Properties,
    problem: &Problem,
    windows: &Windows,
    passes: f64,
    blocks: &Blocks,
    params: &FewChannelsParams,
) -> f64 {
    // The cycles of one warp. Each warp of a block has a quarter of the multiprocessor.
    let rounds = (params.parts.get() * params.sets.div_ceil(2)).div_ceil(THREADS / 32);
    let sets = params.sets.min(2);
    let (gathering, filters) = (80.0 * passes, f64::from(sets));
    let step = (10.0 + 95.0 * filters + gathering / 4.0).max(gathering + 40.0 * filters);
    let writing = sets * if params.to.packed { 250 } else { 2000 };
    let (width, each) = if params.contiguous { (16, 30) } else { (2, 55) };
    let copying = params.patch_bytes.div_ceil(width * THREADS) * each;
    let tile =
        f64::from(rounds * params.steps) * step + f64::from(rounds * writing + copying + 100);

    let turns = f64::from(params.tiles.div_ceil(blocks.grid[0]));
    let resident = f64::from((blocks.grid[0] * blocks.grid[1]).div_ceil(card.multiprocessors));
    let computing = cycle_seconds(card, turns * tile * (resident + 0.5));
    let Windows { images, y, x, channels, .. } = windows;
    let inputs = [images.len, y.input.len, x.input.len, channels.len].map(|len| len as f64);
    let [_, pixels, filters, _] = problem.sizes().map(|size| size as f64);
    let touches = 1.0 + f64::from(problem.reads.addend);
    let bytes = 2.0 * inputs.iter().product::<f64>()
        + touches * pixels * filters * problem.flavor.output.bytes() as f64;
    let filling = f64::from((params.sets * params.slots.get()).div_ceil(THREADS)) * 900.0;
    // Memory idles while a block waits for single elements.
    let moving = memory_seconds(card, bytes * if params.contiguous { 1.08 } else { 1.2 });
    LAUNCH_SECONDS + cycle_seconds(card, filling) + slowest([computing, moving])
}
