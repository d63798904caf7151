//! The time that a shape takes. The clocks were fitted to timings of an H100.

use super::super::main_loop::products_per_cycle;
use super::super::tile::Math;
use super::super::{LAUNCH_SECONDS, cycle_seconds, memory_seconds, slowest};
use super::Job;
use super::shape::Shape;
use crate::kernels::specs::relayout::SECTOR_BYTES;

/// The clocks of a turn: as its share of a multiprocessor, and for a block that is alone on one.
fn turn(job: &Job<'_>, shape: &Shape, filled_lines: [f64; 2]) -> [f64; 2] {
    let Shape { kernel, lines, stage_depth, depth_warps, copying_warps, .. } = *shape;
    // The rates are in words. With no copies to start, a warp gets more than the main loop does.
    let (rate, each_read) = match kernel.math {
        Math::Fp8 => (products_per_cycle(job.card, Math::Fp8) / 2.4, 5.0),
        Math::I8 => (products_per_cycle(job.card, Math::I8) / 5.7, 0.35),
        Math::F64 => (1.3 * products_per_cycle(job.card, Math::F64), 0.7),
        _ => (1.3 * products_per_cycle(job.card, Math::F64), 1.55),
    };
    let products = f64::from(lines[0] * lines[1] * stage_depth) / rate;
    let (warps, warp_depth) = (shape.multiplying_warps(), stage_depth / depth_warps);
    let reads = f64::from(warps * warp_depth * kernel.side / 16);
    let line_bytes = stage_depth * kernel.word_bytes();
    let copies = |side: usize| f64::from(lines[side] * line_bytes / job.sources[side].width) / 32.0;
    let (copies, copying_warps) = (copies(0) + copies(1), f64::from(copying_warps));
    let issuing = each_read * reads + 4.7 * copies + 26.0 * copying_warps;
    let fetching = (filled_lines[0] + filled_lines[1]) * f64::from(line_bytes) / 59.0;
    let shared = slowest([products, issuing, fetching]);
    let multiplying = products * 4.0 / f64::from(warps.min(4)) + 13.0 * f64::from(warp_depth);
    [shared, slowest([shared, multiplying, 155.0 + 26.5 * copies / copying_warps, 380.0])]
}

/// `None` if it cannot be launched.
pub(super) fn seconds(job: &Job<'_>, shape: &Shape) -> Option<f64> {
    let (card, blocks, [down, across, batches]) = (job.card, shape.blocks(job)?, shape.tiles(job));
    let [outer, inner] = job.sources.map(|source| f64::from(source.plain.lines));
    let filled_lines = [outer / f64::from(down), inner / f64::from(across)];
    let [shared, alone] =
        turn(job, shape, filled_lines).map(|turn| turn * f64::from(shape.turns()));
    let starting = if shape.persistent { 0.0 } else { 1.4 * f64::from(blocks.threads) };
    let writing = 0.056 * filled_lines[0] * filled_lines[1] * job.written_bytes
        + 42.0 * f64::from(shape.multiplying_warps());
    let strips = f64::from((shape.kernel.side / 8).div_ceil(shape.depth_warps));

    let [x, splits, z] = blocks.grid;
    let tiles_each = f64::from((down * across).div_ceil(x)) * f64::from(batches.div_ceil(z));
    let share = f64::from(x) * f64::from(splits * z) / f64::from(card.multiprocessors);
    let (each, room) = (share.ceil(), f64::from(shape.residency(job).blocks));
    // Blocks that start early take the free multiprocessors in twos.
    let crowding = if (0.75..=1.0).contains(&share) && room > 1.0 { 0.87 } else { 0.0 };
    let busy = (each + crowding) * tiles_each * (shared + starting + writing);
    let waiting = (each / room).ceil() * (tiles_each * (alone + 500.0 * strips) + 1750.0);
    let late_start = if 2.0 * each > room { 650.0 } else { 0.0 };

    // Persistent blocks drift apart, and then write the halves of a sector at different times.
    let is_uneven = inner * job.written_bytes % f64::from(SECTOR_BYTES) != 0.0;
    let touches = match splits {
        1 if shape.persistent && across > 1 && is_uneven => 1.7,
        1 => 0.75 + f64::from(job.problem.reads.addend),
        _ => 0.0,
    };
    let outputs = f64::from(batches) * outer * inner * job.written_bytes;
    let moving = memory_seconds(card, 1.2 * job.read_bytes + touches * outputs);
    let computing = cycle_seconds(card, slowest([busy, waiting]) + late_start);
    Some(0.2 * LAUNCH_SECONDS + slowest([computing, moving]))
}
