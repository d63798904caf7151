//! Chooses among a few tiles, by a model of their time.

use std::ops::RangeInclusive;

use super::kernels::{RESIDENT_BLOCKS, SHARED_BYTES, THREADS};
use super::shape::Axes;
use super::tile::Tile;
use super::walk::LINE_BYTES;
use crate::layout::Properties;

/// The bytes of a tile, and of a destination run in it, to aim for.
pub(super) const TARGETS: [(u32, u32); 7] = [
    (32768, 256),
    (16384, 256),
    (24576, 256),
    (32768, 128),
    (32768, 512),
    (32768, 1024),
    (16384, 4096),
];
/// The same for a folded walk, whose runs can be cut at any length.
pub(super) const FOLDED_TARGETS: [(u32, u32); 3] = [(32768, 128), (24576, 256), (32768, 64)];
/// A smaller tile is not worth a block.
const LEAST_BYTES: u32 = 4096;
const LEAST_UNITS: u32 = 256;

/// The fastest of the tiles that aim for `targets`, with its time.
pub(super) fn fastest<'a>(
    axes: &'a Axes,
    targets: &[(u32, u32)],
    card: &Properties,
) -> Option<(f32, Tile<'a>)> {
    let walk = axes.walk;
    let bytes = walk.units() * u64::from(walk.src.bytes.max(walk.dst.bytes));
    // A small tensor still gives each multiprocessor a few tiles.
    let share = (bytes / u64::from(4 * card.multiprocessors)).max(LEAST_BYTES.into());
    let mut best: Option<(f32, Tile)> = None;
    for &(volume, run) in targets {
        let volume = share.min(volume.into()) as u32 / walk.src.bytes;
        // A tile that must shrink by much loses to any that is already found.
        let least = if best.is_some() { volume / 2 } else { LEAST_UNITS };
        let Some(tile) = fit(axes, least..=volume, run / walk.dst.bytes) else { continue };
        let time = time(&tile, card);
        if best.as_ref().is_none_or(|(least, _)| time < *least) {
            best = Some((time, tile));
        }
    }
    best
}

/// A tile that shared memory holds, of as many of `volumes` units as it can.
fn fit<'a>(axes: &'a Axes, volumes: RangeInclusive<u32>, run: u32) -> Option<Tile<'a>> {
    let mut volume = *volumes.end();
    while volumes.contains(&volume) {
        let tile = Tile::new(axes, axes.tile(volume, run));
        let needed = tile.shared_bytes();
        if needed <= SHARED_BYTES {
            // The kernel follows a fold only along runs that stay within it.
            let follows = tile.is_cut(0) || !axes.walk.is_folded(0);
            return (follows && tile.dst.run_length >= axes.walk.chunk()).then_some(tile);
        }
        let fitting =
            u64::from(volume.min(tile.volume())) * u64::from(SHARED_BYTES) / u64::from(needed);
        volume = (fitting as u32).clamp(volume / 4, volume - volume / 8);
    }
    None
}

/// The time of the copy, over that of a plain one. The weights were fitted on an H100, to random
/// permutes with each of several tiles.
fn time(tile: &Tile, card: &Properties) -> f32 {
    let (walk, src, dst) = (tile.walk(), &tile.src, &tile.dst);
    let bytes = (walk.units() * u64::from(walk.src.bytes)) as f32;
    let (sector, dst_bytes) = (walk.sector(), walk.dst.bytes);
    let tile_bytes = (tile.volume() * walk.src.bytes) as f32;
    let resident_bytes = (src.runs * src.run_bytes * RESIDENT_BLOCKS) as f32;

    // Each count is for one byte of the source.
    let tiles = tile.count() as f32 / bytes;
    let (src_runs, dst_runs) = (tiles * src.runs as f32, tiles * dst.runs as f32);
    let elements = 1.0 / walk.src.bytes as f32;
    let ragged = |alignment: u32| 1.0 - alignment.min(sector) as f32 / sector as f32;
    let (seams, ends) = match tile.has_ragged_seams() {
        true => (dst_runs * ragged(dst.alignment), 0.0),
        false => (0.0, elements * ragged(tile.end_alignment()) / tile.whole_run() as f32),
    };
    let (period, _) = tile.place_period();

    let memory = 1.0
        + 0.03 * (tiles * tile_bytes - 1.0)
        + src_runs * (0.022 * (LINE_BYTES - src.alignment) as f32 + 0.3)
        + src_runs * 0.002 * (2 * LINE_BYTES).saturating_sub(src.run_bytes) as f32
        + dst_runs * (0.001 * (LINE_BYTES - dst.alignment * dst_bytes) as f32 + 0.6)
        + 41.0 * (seams + ends)
        // The first tiles load while nothing is stored, and the last store while nothing loads.
        + 0.17 * resident_bytes * card.multiprocessors as f32 / bytes;
    let instructions = tiles * (2.3 * THREADS as f32 + 0.19 * (period * walk.window_bytes()) as f32)
        + src_runs * (2.7 * tile.src_chunks() as f32 + if walk.is_folded(0) { 6.6 } else { 5.0 })
        + dst_runs * 6.0
        + elements * (0.31 + 0.04 * f32::from(period > 1) + 0.05 * f32::from(dst.halo))
        + sector as f32 * (3.2 * seams + 6.0 * ends)
        // With few bytes in flight, their latency shows.
        + 6000.0 / resident_bytes;
    // The two overlap, but not perfectly.
    (memory.powi(4) + instructions.powi(4)).sqrt().sqrt()
}
