//! Turns a choice into tensor maps and kernel parameters.

mod dimension;
mod operand;
mod target;

use self::dimension::{Axis, BATCH, digit, digits};
use self::target::TargetMaps;
use super::choice::Choice;
use super::cluster::Cluster;
use super::params::{HopperParams, MAPS, Scales, Tiles, Windows};
use super::sides::{LEFT, PHASES, RIGHT, Route, SideMode, order};
use super::steps::Case;
use crate::codegen::{In, Out, TensorMap};
use crate::ensure;
use crate::error::Error;
use crate::kernels::specs::gemm::{Addresses, BlockScales, HookOperands, Problem, Repack, Tensor};
use crate::layout::hopper::TensorMapSpec;
use crate::layout::index::Divisor;
use crate::layout::{Properties, TileOrder};
use crate::static_array::StaticallyIndexedArray as Array;

const EVICT_NORMAL: u64 = 0x1000_0000_0000_0000;
const EVICT_FIRST: u64 = 0x12F0_0000_0000_0000;
const EVICT_LAST: u64 = 0x14F0_0000_0000_0000;
/// What a block takes where blocks do not stay.
const STREAMED_TILES: u32 = 3;

/// A launch, but for its addresses.
#[derive(Clone)]
pub struct Mapping {
    /// The tensor maps that it uses.
    pub maps: Vec<Map>,
    /// Blocks in all.
    pub grid: u32,
    params: HopperParams,
    /// On the left and on the right.
    operands: [Tensor; 2],
    reads_addend: bool,
}

/// One of a launch's tensor maps.
#[derive(Clone, Copy, Debug)]
pub struct Map {
    /// Its place in [`HopperParams::maps`].
    pub index: usize,
    /// What it says.
    pub spec: TensorMapSpec,
    /// The tensor that it reaches.
    pub tensor: Tensor,
    /// The bytes from that tensor's address to its own.
    pub offset: u64,
}

impl Mapping {
    /// Maps a choice that was made for `problem`. Parts of a split lie `part_stride` elements apart.
    pub fn new(
        problem: &Problem,
        choice: &Choice,
        part_stride: usize,
        card: &Properties,
    ) -> Result<Self, Error> {
        let mapper = Mapper {
            problem,
            choice,
            card,
            batches: choice.sides.batch.iter().map(|mode| mode.len).product(),
        };
        let [(left_map, left, left_modes), (right_map, right, right_modes)] =
            [mapper.operand(LEFT)?, mapper.operand(RIGHT)?];
        let [_, b_map] = order(choice.sides.swapped, [left_map, right_map]);
        let (TargetMaps { output: output_map, addend: addend_map, others }, mut target) =
            mapper.target(part_stride)?;
        let [left_tensor, right_tensor] = order(choice.sides.swapped, [Tensor::A, Tensor::B]);
        let second_map = choice.config.gated.then_some(b_map);
        let whole = [
            (Some(right_map), right_tensor),
            (second_map, Tensor::SecondWeight),
            (output_map, Tensor::Output),
            (addend_map, Tensor::Addend),
        ];
        let whole = whole.into_iter().enumerate().filter_map(|(index, (spec, tensor))| {
            Some(Map { index, spec: spec?, tensor, offset: 0 })
        });
        let phases = mapper.phases(&left_map)?.into_iter().zip(MAPS - PHASES..);
        let maps: Vec<_> = whole
            .chain(phases.map(|((spec, offset), index)| Map {
                index,
                spec,
                tensor: left_tensor,
                offset,
            }))
            .chain(others)
            .collect();
        let of_target =
            maps.iter().filter(|map| matches!(map.tensor, Tensor::Output | Tensor::Addend));
        target.maps = of_target.map(|map| 1 << map.index).sum();
        let ((tiles, clusters), counts) = (mapper.tiles()?, choice.part_counts());
        let case =
            Case { inputs: choice.sides.inputs, majors: choice.sides.majors, width: choice.width };
        let variant = choice.config.cases().iter().position(|other| *other == case);
        let params = HopperParams {
            maps: Array::splat(TensorMap::NULL),
            variant: variant.expect("a choice is one of its kernel's cases") as u32,
            stages: choice.stages,
            steps: choice.steps() as u32,
            steps_in_turns: choice.steps_in_turns(),
            depth_counts: Array::new([counts[0] as u32, counts[1] as u32]),
            depth_runs: (counts[1] * counts[2]) as u32,
            tiles,
            operands: Array::new([left, right]),
            modes: Array::new([left_modes, right_modes]),
            target,
            hook: HookOperands::identity(problem.flavor.accumulator()),
            scales: mapper.scales()?,
            windows: choice
                .sides
                .windows
                .as_ref()
                .map_or(Ok(Windows::NONE), |runs| runs.params())?,
        };
        Ok(Self {
            maps,
            grid: clusters * choice.cluster.blocks(),
            params,
            operands: [left_tensor, right_tensor],
            reads_addend: problem.reads.addend,
        })
    }

    /// For a launch that follows these copies. Their results are in the cache already, and they
    /// leave time to prefetch more of the other operand.
    pub fn after(mut self, repacks: &[Repack]) -> Self {
        for (operand, tensor) in self.params.operands.data.iter_mut().zip(self.operands) {
            if repacks.iter().any(|repack| repack.tensor == tensor) || operand.box_pixels > 0 {
                operand.prefetched_steps = 0;
            } else if repacks.iter().any(|repack| repack.tensor != Tensor::Output) {
                operand.prefetched_steps = 2 * operand::PREFETCHED_STEPS;
            }
        }
        self
    }

    /// The parameters, with null maps.
    pub fn params(&self, at: &Addresses, hook: &HookOperands) -> HopperParams {
        let mut params = HopperParams { hook: *hook, ..self.params };
        params.target.output = Out::from_address(at.d);
        params.target.addend = In::from_address(if self.reads_addend { at.c } else { 0 });
        params.tiles.group_rows = In::from_address(at.group_rows);
        params.scales.left = In::from_address(at.a_scales);
        params.scales.right = In::from_address(at.b_scales);
        params
    }
}

struct Mapper<'a> {
    problem: &'a Problem,
    choice: &'a Choice,
    card: &'a Properties,
    batches: usize,
}

impl Mapper<'_> {
    /// Whether two tiles could store different values in one element: its addend may be the element
    /// itself, and a halved tile rounds its sums otherwise than a whole one.
    fn must_store_once(&self) -> bool {
        self.problem.reads.addend || self.choice.halves_some()
    }

    /// Whether the L2 cache could not keep the output for its reader.
    fn has_large_output(&self) -> bool {
        let bytes = self.problem.footprints()[3] * self.problem.flavor.output.bytes();
        bytes > self.card.l2_bytes as usize / 2
    }

    /// Whether many waves of tiles each read and write a stretch of memory of their own, in one step.
    /// Blocks that stay drift apart, which slows the memory. New ones start in order.
    fn only_streams(&self) -> bool {
        let (choice, [left, right]) = (self.choice, self.choice.unit_counts());
        choice.steps() == 1 && right == 1 && left >= 16 * choice.slots as usize
    }

    /// Whether tiles stop where the last one starts.
    fn clips(&self) -> bool {
        self.must_store_once() || self.choice.overlaps_much()
    }

    /// How many indices a tile can have: left, right and batch.
    fn indices(&self) -> [usize; 3] {
        let [left, right] = [LEFT, RIGHT].map(|side| self.choice.cover[side].tiles);
        match self.problem.groups {
            Some(groups) => [self.left_rows(), right, groups.count],
            None => [left, right, self.batches * self.choice.splits],
        }
    }

    /// The axis of each of a side's modes.
    fn side_axes(&self, side: usize) -> Result<Vec<Axis>, Error> {
        if side == LEFT && self.problem.groups.is_some() {
            // The tile's index is its first row.
            return Ok(vec![digit(LEFT as u32, 1, u32::MAX as usize, 1)?]);
        }
        let modes = self.choice.sides.modes[side].iter().zip(&self.choice.cover[side].lengths);
        let mut axes = digits(
            side as u32,
            modes.clone().map(|(mode, &length)| (mode.len.div_ceil(length), length)),
        )?;
        // TMA is slow to fill rows with zeros, so a last tile steps back inside instead, and stores
        // some elements again. Only a staged store's innermost modes can be clipped against that.
        let staged = self.choice.sides.route != Route::Scattered;
        let movable = if self.must_store_once() { usize::from(staged) } else { usize::MAX };
        let fixed = self.choice.sides.phased && side == LEFT
            || self.problem.block_scales.is_some() && side == RIGHT;
        for (axis, (mode, &length)) in
            axes.iter_mut().zip(modes).take(if fixed { 0 } else { movable })
        {
            let is_contiguous = [mode.output, mode.addend, mode.strides[side]].contains(&1);
            let last = mode.len.saturating_sub(length);
            // A box starts on 16 bytes.
            axis.limit = last.next_multiple_of(if is_contiguous { PHASES } else { 1 }) as u32;
        }
        Ok(axes)
    }

    /// The dimensions of the batch modes that move a tensor.
    fn batch_dimensions(
        &self,
        moves: impl Fn(&SideMode) -> bool,
    ) -> Result<Vec<(SideMode, Axis)>, Error> {
        let batch = &self.choice.sides.batch;
        let axes = digits(BATCH, batch.iter().map(|mode| (mode.len, 1)))?;
        Ok(batch.iter().copied().zip(axes).filter(|(mode, _)| moves(mode)).collect())
    }

    /// The parts of a split are the outermost digit of the batch index.
    fn part_axis(&self, step: usize) -> Result<Axis, Error> {
        digit(BATCH, self.batches, self.choice.splits, step)
    }

    fn left_rows(&self) -> usize {
        self.problem.sizes()[1 + usize::from(self.choice.sides.swapped)]
    }

    /// Of a phased operand's rows.
    fn left_pitch(&self) -> usize {
        self.choice.sides.modes[LEFT].last().map_or(0, |mode| mode.strides[LEFT].unsigned_abs())
    }

    /// The tiles, and the clusters or lone blocks that walk them.
    fn tiles(&self) -> Result<(Tiles, u32), Error> {
        let (choice, groups) = (self.choice, self.problem.groups);
        let ([left, right], shifts) = (choice.unit_counts(), choice.cluster.shifts());
        let batches = if groups.is_some() { 1 } else { self.batches * choice.splits };
        let band = choice.band();
        let counts = [left, right, batches].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let order = TileOrder::new(counts, band as u32)?;
        let (units, slots) = (order.count(), choice.slots);
        // As few clusters as make the same waves: the idle ones leave their power to the rest.
        let (clusters, whole_units) = match choice.cluster {
            _ if groups.is_some() => (slots, u32::MAX),
            Cluster::Halves => (units, 0),
            _ if choice.halves_some() => {
                let waves = units / slots;
                let clusters = (1..slots).find(|c| waves * c + c / 2 >= units).unwrap_or(slots);
                (clusters, waves * clusters)
            }
            _ if self.only_streams() => (units.div_ceil(STREAMED_TILES), u32::MAX),
            _ => (units.div_ceil(units.div_ceil(slots)), u32::MAX),
        };
        let tiles = Tiles {
            order,
            cluster_shift: choice.cluster.blocks().ilog2(),
            whole_units,
            shifts: Array::new(shifts),
            counts: Array::from_fn(|side| choice.cover[side].tiles as u32),
            group_rows: In::NULL,
            groups: groups.map_or(0, |groups| groups.count as u32),
            rows: self.left_rows() as u32,
            per_phase: Divisor::new(choice.cover[LEFT].tiles.div_ceil(PHASES) as u32)?,
            first_batches: self.batches as u32,
            phase_lead: self.left_pitch() as u32 % PHASES as u32,
        };
        Ok((tiles, clusters))
    }

    fn scales(&self) -> Result<Scales, Error> {
        let BlockScales { a, b } =
            self.problem.block_scales.unwrap_or(BlockScales { a: [0; 2], b: [0; 2] });
        let [_, rows, columns, _] = self.problem.sizes();
        let (blocks, steps) = (columns.div_ceil(BlockScales::BLOCK), self.choice.depth_counts()[0]);
        let reach = |strides: [isize; 2], count: usize| {
            strides[0]
                .unsigned_abs()
                .saturating_mul(count)
                .saturating_add(strides[1].unsigned_abs().saturating_mul(steps))
        };
        ensure!(
            reach(a, rows).max(reach(b, blocks)) <= i32::MAX as usize,
            Limit,
            "its scales span more than 2^31 elements"
        );
        Ok(Scales {
            left: In::NULL,
            right: In::NULL,
            left_strides: Array::new(a.map(|stride| stride as i32)),
            right_strides: Array::new(b.map(|stride| stride as i32)),
            last_row: rows as u32 - 1,
            last_column_block: blocks as u32 - 1,
        })
    }
}
