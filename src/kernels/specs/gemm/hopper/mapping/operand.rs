//! The tensor maps of the operands, and how their stages are fetched.

use super::dimension::{Axis, Dimension, FIXED, map_spec, placement};
use super::{EVICT_FIRST, EVICT_LAST, EVICT_NORMAL, Mapper};
use crate::error::Error;
use crate::kernels::specs::gemm::hopper::choice::span_elements;
use crate::kernels::specs::gemm::hopper::params::{Modes, Move, Operand};
use crate::kernels::specs::gemm::hopper::sides::{LEFT, PHASES, RIGHT, SideMode};
use crate::kernels::specs::gemm::hopper::tiles::BLOCK_ROWS;
use crate::layout::atom::Major;
use crate::layout::hopper::{MapDimension, TensorMapSpec};
use crate::static_array::StaticallyIndexedArray as Array;

/// More would delay the first stages.
pub(super) const PREFETCHED_STEPS: u32 = 4;

impl Mapper<'_> {
    pub(super) fn operand(&self, side: usize) -> Result<(TensorMapSpec, Operand, Modes), Error> {
        let (choice, sides) = (self.choice, &self.choice.sides);
        let (mut tile, mut lengths) = (choice.tile(), choice.cover[side].lengths.clone());
        let spare = choice.fetched_rows(side) - tile[side];
        tile[side] += spare;
        lengths[0] += spare as usize;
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
            sides.tiled_modes(side).iter().zip(&lengths).zip(self.side_axes(side)?)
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
        let weights = choice.config.weights(side);
        let sharers = choice.cluster.sharers(side).div_ceil(weights) as usize;
        let rows: usize = lengths.iter().product();
        let outermost = lengths.iter().rposition(|&length| length > 1).unwrap_or(0);
        // TMA is slow to fill rows with zeros, so a short operand has short boxes. What stale rows
        // give is not stored.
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
        let landed_rows = if is_short { own[0].map.length } else { rows };
        if is_short {
            own[0].map.box_length = landed_rows;
        }
        let box_depth = if major == Major::K { choice.config.slab_depth() as usize } else { depth };
        summed[0].map.box_length = box_depth;
        own[cut].map.box_length /= boxes;
        own[cut].per_box = (own[cut].map.box_length * own[cut].map.step) as i32;

        // A stage is [box][rest of the side][K] if K-major, and else [box][rest][K][innermost].
        own.insert(usize::from(major == Major::Mn), summed[0]);
        own.extend(&summed[1..]);
        let windows = sides.windows_of(side);
        let still = (0..padded.len()).filter(|axis| windows.is_none() && !taken.contains(axis));
        own.extend(still.map(|axis| padded[axis]));
        let batch = self.batch_dimensions(|mode| mode.strides[side] != 0)?;
        own.extend(
            batch.iter().map(|(mode, axis)| Dimension::new(mode.len, mode.strides[side], 1, *axis)),
        );

        let mut spec = map_spec(input, &own)?;
        if let Some(windows) = windows {
            // Its dimensions are channels and flat pixels. The kernel keeps the tap in a fifth.
            spec = windows.map(&spec, own[1].map.box_length)?;
            let still = Dimension::new(1, 0, 1, FIXED);
            own[1].per_box = 0;
            own.extend([still, still, Dimension { per_digit: windows.per_digit, ..still }]);
        }
        let moves = |by: &dyn Fn(&Dimension) -> i32| Move {
            by: Array::from_fn(|d| own.get(d).map_or(0, by)),
        };
        // Ranks count along the left side first.
        let rank_step = if side == LEFT { choice.cluster.sharers(RIGHT) } else { 1 };
        let stage_stride = |side| choice.config.stage_stride(choice.fetched_rows(side));
        let (placement, digits) = placement(&own, self.indices());
        let prefetches = choice.prefetches(self.problem, self.card);
        let operand = Operand {
            cache_policy: self.cache_policy(side),
            readers: (0..choice.cluster.sharers(side)).map(|i| 1 << (i * rank_step)).sum(),
            boxes: (boxes * tile[side] as usize / rows) as u32,
            box_bytes: (rows / boxes * box_depth * input.bytes()) as u32,
            box_pixels: spec.windows().map_or(0, |(_, pixels)| pixels.into()),
            first_stage: if side == LEFT { 0 } else { choice.stages * stage_stride(LEFT) },
            stage_stride: stage_stride(side),
            slab_bytes: if major == Major::K {
                tile[side] * (box_depth * input.bytes()) as u32
            } else {
                0
            },
            stage_bytes: (landed_rows * tile[side] as usize / rows * depth * input.bytes()) as u32,
            prefetched_steps: if windows.is_none() && prefetches { PREFETCHED_STEPS } else { 0 },
            next_box: moves(&|dimension| dimension.per_box),
            next_step: Array::from_fn(|d| own[d].per_digit[0]),
            placement,
        };
        let modes = Modes {
            digits,
            next_run: moves(&|dimension| dimension.per_digit[1]),
            next_wrap: moves(&|&Dimension { per_digit: [_, middle, last], .. }| {
                last.wrapping_sub(middle.wrapping_mul(part_counts[1] as i32))
            }),
        };
        Ok((spec.rounding_to_tf32(), operand, modes))
    }

    fn cache_policy(&self, side: usize) -> u64 {
        let (units, [a, b, _, output]) = (self.choice.unit_counts(), self.problem.footprints());
        let is_reread = units[1 - side] > 1 || !self.choice.sides.padded[side].is_empty();
        if !is_reread && units[side] > 1 {
            // It should not push the other operand out.
            EVICT_FIRST
        } else if is_reread && self.has_large_output() && output > 2 * (a + b) {
            // So many writes would push it out before the slower blocks have read it.
            EVICT_LAST
        } else {
            EVICT_NORMAL
        }
    }

    /// The left operand's map for each phase, with its offset in bytes. Each ends exactly where
    /// its rows do.
    pub(super) fn phases(&self, first: &TensorMapSpec) -> Result<Vec<(TensorMapSpec, u64)>, Error> {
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
}
