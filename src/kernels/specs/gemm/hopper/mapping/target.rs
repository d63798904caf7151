//! The tensor maps of the output and the addend, and where a tile's pieces lie in them.

use super::dimension::{Dimension, check_rank, map_spec, placement};
use super::{EVICT_FIRST, EVICT_NORMAL, Map, Mapper};
use crate::codegen::{In, Out};
use crate::error::Error;
use crate::kernels::specs::gemm::Tensor;
use crate::kernels::specs::gemm::hopper::params::{LAST_PIECE, MAPS, Target, TileBits};
use crate::kernels::specs::gemm::hopper::sides::{LEFT, PHASES, RIGHT, order};
use crate::kernels::specs::gemm::hopper::tiles::piece_columns;
use crate::kernels::specs::gemm::hopper::tiling::Store;
use crate::layout::hopper::{MapDimension, TensorMapSpec};
use crate::static_array::StaticallyIndexedArray as Array;

const NO_BITS: TileBits = TileBits { shift: 0, mask: 0 };

/// The maps of the output and the addend, where TMA is to reach them.
pub(super) struct TargetMaps {
    pub output: Option<TensorMapSpec>,
    pub addend: Option<TensorMapSpec>,
    /// The output's with clips, and for a last piece of fewer columns.
    pub others: Vec<Map>,
}

impl Mapper<'_> {
    pub(super) fn target(&self, part_stride: usize) -> Result<(TargetMaps, Target), Error> {
        let (choice, sides) = (self.choice, &self.choice.sides);
        let columns = piece_columns(&choice.config);
        let all = self.output_dimensions(columns, part_stride)?;
        let output: Vec<Dimension> = all.iter().map(|(dimension, ..)| *dimension).collect();
        let addend: Vec<Dimension> = all
            .iter()
            .map(|&(d, stride, _)| Dimension { map: MapDimension { stride, ..d.map }, ..d })
            .collect();
        let staged = matches!(choice.config.tiling.store, Store::Staged { .. });
        let map = |wanted: bool, dimensions| {
            (staged && wanted).then(|| map_spec(self.problem.flavor.output, dimensions)).transpose()
        };
        let strides = |dimensions: &[Dimension]| {
            Array::from_fn(|d| dimensions.get(d).map_or(0, |d| d.map.stride as i64))
        };
        let (placement, digits) = placement(&output, self.indices());
        let target = Target {
            output: Out::NULL,
            addend: In::NULL,
            tma_columns: sides.tma_columns.map_or(u32::MAX, |columns| columns as u32),
            // A large one should not evict the operands.
            cache_policy: if self.has_large_output() { EVICT_FIRST } else { EVICT_NORMAL },
            clips: (0..2)
                .map(|d| u32::from(self.clips() && output[d].axis.steps_back()) << d)
                .sum(),
            maps: 0,
            width: choice.outputs()[RIGHT],
            transposed: sides.swapped.into(),
            lengths: Array::from_fn(|d| output[d].map.length as u32),
            bits: Array::from_fn(|d| all.get(d).map_or(NO_BITS, |(.., bits)| *bits)),
            placement,
            digits,
            output_strides: strides(&output),
            addend_strides: strides(&addend),
        };
        let (output, mut others) = (map(sides.tma_columns != Some(0), &output)?, Vec::new());
        if let Some(whole) = output {
            let last_columns = choice.outputs()[RIGHT] % columns;
            let last = match last_columns {
                0 => Vec::new(),
                _ => self.output_dimensions(last_columns, part_stride)?,
            };
            let last: Vec<_> =
                last.iter().map(|(dimension, ..)| dimension.map.box_length).collect();
            let used = target.clips | if last_columns > 0 { LAST_PIECE } else { 0 };
            for number in (1..=used).filter(|number| number & used == *number) {
                others.push(other_map(&whole, number, &last, &target)?);
            }
        }
        let addend = map(self.problem.reads.addend, &addend)?;
        Ok((TargetMaps { output, addend, others }, target))
    }

    /// The output's dimensions for pieces of this many columns, each with the addend's stride.
    fn output_dimensions(
        &self,
        columns: u32,
        part_stride: usize,
    ) -> Result<Vec<(Dimension, isize, TileBits)>, Error> {
        let (choice, sides) = (self.choice, &self.choice.sides);
        let piece = [choice.config.tiling.piece_rows as usize, columns as usize];
        let mut by_side = [Vec::new(), Vec::new()];
        for side in [LEFT, RIGHT] {
            let (mut below, total) = (1, choice.cover[side].lengths.iter().product::<usize>());
            for ((mode, &length), axis) in
                sides.modes[side].iter().zip(&choice.cover[side].lengths).zip(self.side_axes(side)?)
            {
                let shift = usize::ilog2(below) + if side == LEFT { 16 } else { 0 };
                let bits = TileBits { shift, mask: length.next_power_of_two() as u32 - 1 };
                // A box is a whole piece, even of a tile that is narrower.
                let is_last = below < total && below * length == total;
                let box_length =
                    (piece[side] / below).clamp(1, if is_last { usize::MAX } else { length });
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
        let batch = self.batch_dimensions(|mode| mode.output != 0)?;
        all.extend(batch.iter().map(|(mode, axis)| {
            (Dimension::new(mode.len, mode.output, 1, *axis), mode.addend, NO_BITS)
        }));
        if choice.splits > 1 {
            let parts = Dimension::new(choice.splits, part_stride as isize, 1, self.part_axis(1)?);
            all.push((parts, 0, NO_BITS));
        }
        check_rank(all.len())?;
        Ok(all)
    }
}

/// The output's map with the clips that `number` has, and with boxes of `last` for the last piece.
/// In shared memory a box's rows still lie a swizzle span apart.
fn other_map(
    whole: &TensorMapSpec,
    number: u32,
    last: &[usize],
    target: &Target,
) -> Result<Map, Error> {
    let mut dimensions = whole.dimensions().to_vec();
    for d in (0..2).filter(|d| number >> d & 1 == 1) {
        dimensions[d].length = target.placement.ramps.data[d].limit as usize;
    }
    if number & LAST_PIECE != 0 {
        dimensions
            .iter_mut()
            .zip(last)
            .for_each(|(dimension, &length)| dimension.box_length = length);
    }
    let spec = TensorMapSpec::new(whole.element(), &dimensions, whole.span())?;
    Ok(Map { index: MAPS - PHASES + number as usize, spec, tensor: Tensor::Output, offset: 0 })
}
