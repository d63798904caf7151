//! Turns a choice into tensor maps and kernel parameters.

use super::choice::{Choice, span_elements};
use super::cluster::Cluster;
use super::kernel::variant;
use super::params::{
    Axis, HopperParams, MAPS, Move, Operand, Placement, Scales, Target, TileBits, Tiles,
};
use super::sides::{LEFT, PHASES, RIGHT, Route, SideMode, order};
use super::tiles::{BLOCK_ROWS, WARP_ROWS, piece_columns};
use super::tiling::Store;
use crate::codegen::{In, Out, TensorMap};
use crate::element::ScalarKind;
use crate::ensure;
use crate::error::Error;
use crate::kernels::specs::gemm::{Addresses, BlockScales, HookOperands, Problem, Tensor};
use crate::layout::atom::{Major, SwizzleSpan};
use crate::layout::hopper::{MAX_MAP_RANK, MapDimension, TensorMapSpec};
use crate::layout::index::Divisor;
use crate::layout::{Properties, TileOrder};
use crate::static_array::StaticallyIndexedArray as Array;

const BATCH: u32 = 2;
const EVICT_NORMAL: u64 = 0x1000_0000_0000_0000;
const EVICT_FIRST: u64 = 0x12F0_0000_0000_0000;
const FIXED: Axis = Axis {
    side: BATCH,
    origin: 0,
    step: 0,
    limit: u32::MAX,
    below: Divisor::ONE,
    count: Divisor::ONE,
};

/// A launch, but for its addresses.
#[derive(Clone)]
pub struct Mapping {
    /// The tensor maps that it uses.
    pub maps: Vec<Map>,
    /// Blocks in all.
    pub grid: u32,
    params: HopperParams,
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

/// One dimension of a map, with all that the kernel is told of it.
#[derive(Clone, Copy)]
struct Dimension {
    map: MapDimension,
    axis: Axis,
    /// The change of its coordinate with each digit of depth, and with each box.
    per_digit: [i32; 3],
    per_box: i32,
}

impl Dimension {
    fn new(length: usize, stride: isize, box_length: usize, axis: Axis) -> Self {
        Self {
            map: MapDimension { length, stride, box_length, step: 1 },
            axis,
            per_digit: [0; 3],
            per_box: 0,
        }
    }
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
            batches: choice.sides.batch.iter().map(|mode| mode.len).product(),
        };
        let [(left_map, left), (right_map, right)] =
            [mapper.operand(LEFT)?, mapper.operand(RIGHT)?];
        let ([output_map, addend_map], target) = mapper.target(part_stride, card)?;
        let [left_tensor, right_tensor] = order(choice.sides.swapped, [Tensor::A, Tensor::B]);
        let second_map = choice.config.gated.then_some(right_map);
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
        let maps = whole
            .chain(phases.map(|((spec, offset), index)| Map {
                index,
                spec,
                tensor: left_tensor,
                offset,
            }))
            .chain(output_map.map_or(Ok(Vec::new()), |output| clipped(&output, &target))?)
            .collect();
        let ((tiles, clusters), counts) = (mapper.tiles()?, choice.part_counts());
        let params = HopperParams {
            maps: Array::splat(TensorMap::NULL),
            variant: variant(choice.sides.inputs, choice.sides.majors),
            steps: choice.steps() as u32,
            depth_counts: Array::new([counts[0] as u32, counts[1] as u32]),
            depth_runs: (counts[1] * counts[2]) as u32,
            tiles,
            operands: Array::new([left, right]),
            target,
            hook: HookOperands::identity(problem.flavor.accumulator()),
            scales: mapper.scales()?,
        };
        Ok(Self {
            maps,
            grid: clusters * choice.cluster.blocks(),
            params,
            reads_addend: problem.reads.addend,
        })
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
    batches: usize,
}

impl Mapper<'_> {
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
        // some elements again. That would race where the addend is the output. So with an addend
        // only the innermost modes do, whose other tiles have clipped maps.
        let (has_addend, staged) =
            (self.problem.reads.addend, self.choice.sides.route != Route::Scattered);
        let movable = if has_addend { usize::from(staged) } else { usize::MAX };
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

    fn operand(&self, side: usize) -> Result<(TensorMapSpec, Operand), Error> {
        let (choice, sides) = (self.choice, &self.choice.sides);
        let (tile, lengths) = (choice.config.tiling.tile.data, &choice.cover[side].lengths);
        let (input, depth) = (sides.inputs[side], tile[2] as usize);
        let mut padded: Vec<Dimension> = sides.padded[side]
            .iter()
            .map(|axis| {
                Dimension::new(
                    axis.len,
                    axis.stride,
                    1,
                    Axis { origin: -(axis.before as i32), ..FIXED },
                )
            })
            .collect();
        let slide = |mode: &SideMode| mode.slides.filter(|_| !sides.padded[side].is_empty());

        let (mut summed, part_counts) = (Vec::new(), choice.part_counts());
        for (i, mode) in sides.depth.iter().enumerate() {
            if let Some(slide) = slide(mode) {
                padded[slide.axis].per_digit[i] = slide.step as i32;
                continue;
            }
            let length = if i == 0 { depth } else { 1 };
            let is_split = choice.splits > 1 && i == choice.split_digit();
            // Parts take steps in turn, so that together they read each row in order.
            let (axis, parts) =
                if is_split { (self.part_axis(length)?, choice.splits) } else { (FIXED, 1) };
            let mut dimension = Dimension::new(mode.len, mode.strides[side], length, axis);
            dimension.per_digit[i] = (length * parts) as i32;
            summed.push(dimension);
        }

        let (mut own, mut taken) = (Vec::new(), Vec::new());
        for ((mode, &length), axis) in
            sides.tiled_modes(side).iter().zip(lengths).zip(self.side_axes(side)?)
        {
            own.push(match slide(mode) {
                None => Dimension::new(mode.len, mode.strides[side], length, axis),
                Some(slide) => {
                    taken.push(slide.axis);
                    let still = padded[slide.axis];
                    let axis = Axis {
                        origin: still.axis.origin,
                        step: axis.step * slide.step as u32,
                        limit: axis.limit.saturating_mul(slide.step as u32),
                        ..axis
                    };
                    // A box of one takes no step, which TMA would limit to 8.
                    let step = if length == 1 { 1 } else { slide.step };
                    Dimension {
                        map: MapDimension { box_length: length, step, ..still.map },
                        axis,
                        ..still
                    }
                }
            });
        }

        let (major, span) = (sides.majors[side], span_elements(tile[side]));
        // A gated pair's two weights are already a box each.
        let weights = 1 + u32::from(choice.config.gated && side == RIGHT);
        let sharers = choice.cluster.sharers(side).div_ceil(weights) as usize;
        let rows: usize = lengths.iter().product();
        let outermost = lengths.iter().rposition(|&length| length > 1).unwrap_or(0);
        // For the same reason a short operand has short boxes. What stale rows give is not stored.
        let is_short =
            major == Major::K && own.len() == 1 && own[0].map.length < rows && padded.is_empty();
        let (cut, boxes) = match major {
            Major::Mn if outermost == 0 => (0, rows / span),
            // A group's last tile fetches only the blocks of rows that it has.
            _ if side == LEFT && self.problem.groups.is_some() && !is_short => {
                (0, rows / BLOCK_ROWS as usize)
            }
            // A box for each block that shares them, of whole swizzle patterns.
            _ if !is_short => {
                let parts = sharers | lengths[outermost] | (rows / 8);
                (outermost, 1 << parts.trailing_zeros())
            }
            _ => (0, 1),
        };
        let fetched_rows = if is_short { own[0].map.length } else { rows };
        if is_short {
            own[0].map.box_length = fetched_rows;
        }
        let box_depth = if major == Major::K { choice.config.slab_depth() as usize } else { depth };
        summed[0].map.box_length = box_depth;
        own[cut].map.box_length /= boxes;
        own[cut].per_box = (own[cut].map.box_length * own[cut].map.step) as i32;

        // A stage is [box][rest of the side][K] if K-major, and else [box][rest][K][innermost].
        own.insert(usize::from(major == Major::Mn), summed[0]);
        own.extend(&summed[1..]);
        own.extend((0..padded.len()).filter(|axis| !taken.contains(axis)).map(|axis| padded[axis]));
        let batch = self.batch_dimensions(|mode| mode.strides[side] != 0)?;
        own.extend(
            batch.iter().map(|(mode, axis)| Dimension::new(mode.len, mode.strides[side], 1, *axis)),
        );

        let spec = map_spec(input, &own)?.rounding_to_tf32();
        let moves = |by: &dyn Fn(&Dimension) -> i32| Move {
            by: Array::from_fn(|d| own.get(d).map_or(0, by)),
        };
        let carry = |i: usize| {
            let wound = if i == 2 { part_counts[1] as i32 } else { 0 };
            moves(&|d| d.per_digit[i].wrapping_sub(d.per_digit[1].wrapping_mul(wound)))
        };
        // What no other unit reads again should not push the other operand out of the cache.
        let read_once = choice.unit_counts()[1 - side] == 1
            && choice.unit_counts()[side] > 1
            && padded.is_empty();
        // Ranks count along the left side first.
        let rank_step = if side == LEFT { choice.cluster.sharers(RIGHT) } else { 1 };
        let operand = Operand {
            cache_policy: if read_once { EVICT_FIRST } else { EVICT_NORMAL },
            readers: (0..choice.cluster.sharers(side)).map(|i| 1 << (i * rank_step)).sum(),
            boxes: (boxes * tile[side] as usize / rows) as u32,
            box_bytes: (rows / boxes * box_depth * input.bytes()) as u32,
            slab_bytes: if major == Major::K {
                tile[side] * (box_depth * input.bytes()) as u32
            } else {
                0
            },
            stage_bytes: (fetched_rows * tile[side] as usize / rows * depth * input.bytes()) as u32,
            next_box: moves(&|dimension| dimension.per_box),
            next_depth: Array::from_fn(carry),
            placement: placement(&own),
        };
        Ok((spec, operand))
    }

    fn left_rows(&self) -> usize {
        self.problem.sizes()[1 + usize::from(self.choice.sides.swapped)]
    }

    /// Of a phased operand's rows.
    fn left_pitch(&self) -> usize {
        self.choice.sides.modes[LEFT].last().map_or(0, |mode| mode.strides[LEFT].unsigned_abs())
    }

    /// The left operand's map for each phase, with its offset in bytes. Each ends exactly where
    /// its rows do.
    fn phases(&self, first: &TensorMapSpec) -> Result<Vec<(TensorMapSpec, u64)>, Error> {
        if !self.choice.sides.phased {
            return Ok(vec![(*first, 0)]);
        }
        let of_phase = |phase: usize| {
            let (start, mut dimensions) = (phase * self.left_pitch(), first.dimensions().to_vec());
            let lead = start % PHASES;
            dimensions[0].length += lead;
            dimensions[1].length = (self.left_rows() - phase).div_ceil(PHASES);
            let spec = TensorMapSpec::new(first.element(), &dimensions, first.span())?;
            Ok((spec, ((start - lead) * first.element().bytes()) as u64))
        };
        (0..PHASES).map(of_phase).collect()
    }

    /// The maps of the output and the addend, where TMA is to reach them.
    fn target(
        &self,
        part_stride: usize,
        card: &Properties,
    ) -> Result<([Option<TensorMapSpec>; 2], Target), Error> {
        let (choice, sides) = (self.choice, &self.choice.sides);
        let piece = [WARP_ROWS as usize, piece_columns(&choice.config)? as usize];
        let mut by_side = [Vec::new(), Vec::new()];
        for side in [LEFT, RIGHT] {
            let mut below = 1;
            for ((mode, &length), axis) in
                sides.modes[side].iter().zip(&choice.cover[side].lengths).zip(self.side_axes(side)?)
            {
                let shift = usize::ilog2(below) + if side == LEFT { 16 } else { 0 };
                let bits = TileBits { shift, mask: length.next_power_of_two() as u32 - 1 };
                let box_length = length.min(piece[side] / below).max(1);
                by_side[side].push((
                    Dimension::new(mode.len, mode.output, box_length, axis),
                    mode.addend,
                    bits,
                ));
                below *= length;
            }
        }
        let [mut all, across] = order(sides.route.first_side() == RIGHT, by_side);
        all.splice(1..1, across);
        let whole = TileBits { shift: 0, mask: 0 };
        let batch = self.batch_dimensions(|mode| mode.output != 0)?;
        all.extend(batch.iter().map(|(mode, axis)| {
            (Dimension::new(mode.len, mode.output, 1, *axis), mode.addend, whole)
        }));
        if choice.splits > 1 {
            all.push((
                Dimension::new(choice.splits, part_stride as isize, 1, self.part_axis(1)?),
                0,
                whole,
            ));
        }
        check_rank(all.len())?;

        let output: Vec<Dimension> = all.iter().map(|(dimension, ..)| *dimension).collect();
        let addend: Vec<Dimension> = all
            .iter()
            .map(|&(d, stride, _)| Dimension { map: MapDimension { stride, ..d.map }, ..d })
            .collect();
        let staged = choice.config.tiling.store != Store::Scattered;
        let map = |wanted: bool, dimensions| {
            (staged && wanted).then(|| map_spec(self.problem.flavor.output, dimensions)).transpose()
        };
        let strides = |dimensions: &[Dimension]| {
            Array::from_fn(|d| dimensions.get(d).map_or(0, |d| d.map.stride as i64))
        };
        // An output that the cache could not keep for its reader should not evict the operands.
        let is_large = self.problem.footprints()[3] * self.problem.flavor.output.bytes()
            > card.l2_bytes as usize / 2;
        let target = Target {
            output: Out::NULL,
            addend: In::NULL,
            tma_columns: sides.tma_columns.map_or(u32::MAX, |columns| columns as u32),
            cache_policy: if is_large { EVICT_FIRST } else { EVICT_NORMAL },
            clips: (0..2)
                .map(|d| u32::from(self.problem.reads.addend && steps_back(&output[d].axis)) << d)
                .sum(),
            transposed: sides.swapped.into(),
            lengths: Array::from_fn(|d| output[d].map.length as u32),
            bits: Array::from_fn(|d| all.get(d).map_or(whole, |(.., bits)| *bits)),
            placement: placement(&output),
            output_strides: strides(&output),
            addend_strides: strides(&addend),
        };
        Ok((
            [map(sides.tma_columns != Some(0), &output)?, map(self.problem.reads.addend, &addend)?],
            target,
        ))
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
            _ if choice.halves => {
                let waves = units / slots;
                let clusters = (1..slots).find(|c| waves * c + c / 2 >= units).unwrap_or(slots);
                (clusters, waves * clusters)
            }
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

/// Whether the last tile overlaps the one before.
fn steps_back(axis: &Axis) -> bool {
    u64::from(axis.limit) < u64::from(axis.step) * u64::from(axis.count.get() - 1)
}

/// The output's map for each set of the target's clips.
fn clipped(output: &TensorMapSpec, target: &Target) -> Result<Vec<Map>, Error> {
    let map = |clips: u32| {
        let mut dimensions = output.dimensions().to_vec();
        for d in (0..2).filter(|d| clips >> d & 1 == 1) {
            dimensions[d].length = target.placement.axes.data[d].limit as usize;
        }
        let spec = TensorMapSpec::new(output.element(), &dimensions, output.span())?;
        Ok(Map { index: MAPS - PHASES + clips as usize, spec, tensor: Tensor::Output, offset: 0 })
    };
    (1..4).filter(|clips| clips & target.clips == *clips).map(map).collect()
}

fn digit(side: u32, below: usize, count: usize, step: usize) -> Result<Axis, Error> {
    let (below, count) = (Divisor::new(below as u32)?, Divisor::new(count as u32)?);
    Ok(Axis { side, origin: 0, step: step as u32, limit: u32::MAX, below, count })
}

/// The axes for the digits of an index, fastest first, from each one's count and step.
fn digits(side: u32, digits: impl Iterator<Item = (usize, usize)>) -> Result<Vec<Axis>, Error> {
    let next = |below: &mut usize, (count, step)| {
        Some(digit(side, std::mem::replace(below, *below * count), count, step))
    };
    digits.scan(1, next).collect()
}

fn check_rank(rank: usize) -> Result<(), Error> {
    ensure!(
        rank <= MAX_MAP_RANK,
        Hardware,
        "a tensor has ",
        rank,
        " modes that do not merge, and a tensor map has 5"
    );
    Ok(())
}

/// Every map has all five dimensions, so that the kernel has one instruction for them.
fn map_spec(element: ScalarKind, dimensions: &[Dimension]) -> Result<TensorMapSpec, Error> {
    check_rank(dimensions.len())?;
    // Coordinates are signed, and a tile may start past the last element or before the first.
    let near = dimensions.iter().all(|d| d.map.length < 1 << 30 && d.axis.origin > -(1 << 30));
    ensure!(near, Limit, "a mode is longer than 2^30");
    let all: [MapDimension; MAX_MAP_RANK] =
        std::array::from_fn(|d| dimensions.get(d).map_or(MapDimension::UNIT, |d| d.map));
    let row_bytes = (all[0].box_length * element.bytes()) as i64;
    let span = SwizzleSpan::ALL.into_iter().find(|span| span.bytes() == row_bytes);
    TensorMapSpec::new(element, &all, span.unwrap_or(SwizzleSpan::None))
}

fn placement(dimensions: &[Dimension]) -> Placement {
    Placement {
        rank: dimensions.len() as i32,
        axes: Array::from_fn(|d| dimensions.get(d).map_or(FIXED, |d| d.axis)),
    }
}
