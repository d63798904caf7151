//! The tensor maps of the output and the addend, and where a tile's pieces lie in them.

use super::dimension::{Dimension, check_rank, map_spec, placement};
use super::{EVICT_FIRST, EVICT_NORMAL, Map, Mapper};
use crate::codegen::{In, Out};
use crate::error::Error;
use crate::kernels::specs::gemm::Tensor;
use crate::kernels::specs::gemm::hopper::params::{Axis, MAPS, Target, TileBits};
use crate::kernels::specs::gemm::hopper::sides::{LEFT, PHASES, RIGHT, order};
use crate::kernels::specs::gemm::hopper::tiles::{WARP_ROWS, piece_columns};
use crate::kernels::specs::gemm::hopper::tiling::Store;
use crate::layout::Properties;
use crate::layout::hopper::{MapDimension, TensorMapSpec};
use crate::static_array::StaticallyIndexedArray as Array;

impl Mapper<'_> {
    /// The maps of the output and the addend, where TMA is to reach them.
    pub(super) fn target(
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
                .map(|d| u32::from(self.must_store_once() && steps_back(&output[d].axis)) << d)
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
}

/// Whether the last tile overlaps the one before.
fn steps_back(axis: &Axis) -> bool {
    u64::from(axis.limit) < u64::from(axis.step) * u64::from(axis.count.get() - 1)
}

/// The output's map for each set of the target's clips.
pub(super) fn clipped(output: &TensorMapSpec, target: &Target) -> Result<Vec<Map>, Error> {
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
