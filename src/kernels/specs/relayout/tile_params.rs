//! Turns a tile into the tiled kernel's parameters.

use super::kernels::THREADS;
use super::order::Cut;
use super::params::{Count, GridAxis, MAX_AXES, Numbering, Team, TileParams, Xor, divisor};
use super::tile::{Destination, Tile};
use super::walk::CHUNK_BYTES;
use crate::codegen::{In, Out};
use crate::layout::index::Divisor;
use crate::static_array::StaticallyIndexedArray as Array;

impl Tile<'_> {
    /// The parameters, but for those of [`arrange`](super::banks::arrange) and of a
    /// [`Residence`](super::choose::Residence).
    pub fn params(&self, fetches_lines: bool) -> TileParams {
        let (walk, src, dst) = (self.walk(), &self.src, &self.dst);
        let (axes, size) = (walk.axes(), i64::from(walk.src.bytes));
        let pack = |offset: i64, place: i64| (offset << 16) + place;
        // In the order of their places, so that neighbouring lanes write neighbouring banks.
        let src_rows = (0..axes.len()).filter(|d| src.row_axes >> d & 1 == 1);
        let src_rows = src_rows
            .map(|d| (self.src_extent(d), pack(axes[d].src.abs() * size, src.pitches[d].into())));
        let src_runs = Numbering::new(0, src_rows);
        // In the source's order, so that neighbouring runs read the same words of shared memory.
        let dst_rows = self.axes.by_src().filter(|&d| d > dst.axis && self.extents[d] > 1);
        let dst_rows = dst_rows.map(|d| (self.extents[d], pack(axes[d].dst, self.place_stride(d))));
        let origin = self.reversed().map(|(d, steps)| steps * i64::from(src.pitches[d])).sum();
        let along = (0..=dst.axis).map(|d| (self.extents[d], self.place_stride(d)));
        let (tables, (period, period_step)) = (self.tables(), self.place_period());
        let (cuts, rank) = self.launch_order();
        let (cuts, grid_rank) = (&cuts[..rank], rank as u32);
        let in_grid = |d: usize| cuts.iter().position(|cut| cut.axis == d).unwrap_or(rank) as u32;
        let chains = walk.overhang > 0;
        TileParams {
            src: In::from_address(walk.src.base),
            dst: Out::from_address(walk.dst.base),
            src_offset: self.src_offset(),
            dst_offset: walk.dst.offset,
            src_end: walk.src.end,
            src_reach: i64::from(src.run_bytes + CHUNK_BYTES)
                + if walk.is_folded(0) { 0 } else { src_runs.at(src.runs - 1) >> 16 },
            src_swizzle: Xor { mask: walk.src.swizzle.mask.wrapping_mul(size), ..walk.src.swizzle },
            dst_swizzle: walk.dst.swizzle,
            cast: walk.cast.unwrap_or_default(),
            padding: Array::splat(0),
            row: Count::new(self.extents[0]),
            first_read: walk.border.0,
            count_read: self.src_extent(0),
            read_bits: self.read_bits(),
            early_blocks: 0,
            staggered_blocks: 0,
            stagger: 0,
            src_run_bytes: src.run_bytes as i32,
            src_chunks: self.src_chunks(),
            loaders: Team::new(self.src_chunks().min(THREADS)),
            place_mask: src.modulus - 1,
            fetches_lines,
            dst_run_length: (dst.run_length - walk.overhang) as i32,
            dst_run_step: (dst.period * self.steps[dst.axis]) as i32,
            last_begin: self.last_begin() as i32,
            seam_mask: if dst.halo { walk.sector() as i32 - 1 } else { 0 },
            sector_mask: walk.sector() as i32 - 1,
            ragged_seams: self.has_ragged_seams(),
            ragged_ends: self.end_alignment() < walk.sector(),
            end_units: self.end_units(),
            chain: Count::new(if chains { self.extents[1] } else { 1 }),
            storers: Team::new(1),
            groups: Count::new(1),
            group_stride: 0,
            group_step: 0,
            flip: 0,
            period: Count::new(period),
            period_step: period_step as u32,
            evenly_spaced: self.is_evenly_spaced(),
            bank_shift: 0,
            bank_mask: 0,
            share_table: tables.shares,
            window_table: tables.windows,
            run_table: tables.runs,
            location: tables.location,
            window_pitch: self.window_pitch(),
            run_axis: in_grid(dst.axis),
            chain_axis: if chains { in_grid(1) } else { grid_rank },
            grid_rank,
            src_runs,
            dst_runs: Numbering::new(origin, dst_rows),
            places: Numbering::new(-i64::from(walk.border.0) * self.place_stride(0), along),
            grid: self.grid(cuts),
            fold: walk.fold,
        }
    }

    /// The most chunks in the whole sectors of a tile's share of a run.
    pub fn dst_chunks(&self) -> u32 {
        let Destination { run_length, axis, period, halo, .. } = self.dst;
        let sector = self.walk().sector();
        let sectors = match halo {
            true => (period * self.steps[axis])
                .div_ceil(sector)
                .max((run_length - self.last_begin()) / sector),
            false => run_length / sector,
        };
        (sectors * sector / self.walk().chunk()).max(1)
    }

    fn read_bits(&self) -> u32 {
        let row = (1 << self.src_extent(0).min(CHUNK_BYTES)) - 1;
        (0..CHUNK_BYTES)
            .step_by(self.extents[0] as usize)
            .fold(0, |bits, start| bits | row << start)
    }

    fn last_begin(&self) -> u32 {
        let axis = self.dst.axis;
        let own = (self.tiles_along(axis) - 1) * u64::from(self.steps[axis]);
        (own - self.last(axis)) as u32 * self.dst.period
    }

    fn grid(&self, cuts: &[Cut]) -> Array<GridAxis, MAX_AXES> {
        let walk = self.walk();
        let unused =
            GridAxis { tiles: Divisor::ONE, src_step: 0, dst_step: 0, src_last: 0, dst_last: 0 };
        let mut grid = Array::splat(unused);
        for (slot, &Cut { axis: d, tiles, .. }) in grid.as_mut_slice().iter_mut().zip(cuts) {
            let (axis, step, last) =
                (walk.axes()[d], i64::from(self.steps[d]), self.last(d) as i64);
            let src = axis.src * i64::from(walk.src.bytes);
            *slot = GridAxis {
                tiles: divisor(tiles as u32),
                src_step: src * step,
                dst_step: axis.dst * step,
                src_last: src * last,
                dst_last: axis.dst * last,
            };
        }
        grid
    }
}
