//! Chooses among a few tiles, by a model of their time.

use std::ops::RangeInclusive;

use super::kernels::{MOST_SHARED_BYTES, RESIDENT_BLOCKS, SYSTEM_BYTES, TILE_BYTES};
use super::shape::Axes;
use super::tile::Tile;
use super::walk::{LINE_BYTES, SECTOR_BYTES};
use crate::layout::Properties;

/// The bytes of a tile, and of a destination run in it, to aim for.
pub(super) const TARGETS: [(u32, u32); 7] = [
    (24576, 256),
    (16384, 256),
    (16384, 128),
    (16384, 64),
    (12288, 64),
    (40960, 1024),
    (24576, 4096),
];
/// The same for single bytes, which have more instructions to spread over a tile.
pub(super) const BYTE_TARGETS: [(u32, u32); 5] =
    [(32768, 512), (24576, 128), (16384, 64), (12288, 64), (24576, 4096)];
/// The same for casts, which have more still. One that widens does without the first.
pub(super) const CAST_TARGETS: [(u32, u32); 3] = [(32768, 128), (16384, 128), (16384, 4096)];
/// The same for a folded walk, whose runs can be cut at any length.
pub(super) const FOLDED_TARGETS: [(u32, u32); 2] = [(40960, 128), (24576, 256)];
/// A smaller tile is not worth a block.
const LEAST_BYTES: u32 = 4096;
const LEAST_UNITS: u32 = 256;
/// With more gigabytes a second for each multiprocessor, as on an H200, every block is needed.
const FAST_MEMORY: u32 = 30;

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
    let capped = |&(volume, run): &(u32, u32)| {
        (share.min(volume.into()) as u32, (share / 16).min(run.into()) as u32)
    };
    for (index, (volume, run)) in targets.iter().map(capped).enumerate() {
        if targets[..index].iter().any(|earlier| capped(earlier) == (volume, run)) {
            continue;
        }
        let volume = volume / walk.src.bytes;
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
        if needed <= TILE_BYTES {
            // The kernel follows a fold only along runs that stay within it.
            let follows = tile.is_cut(0) || !axes.walk.is_folded(0);
            return (follows && tile.suits_a_chain() && tile.dst.run_length >= axes.walk.chunk())
                .then_some(tile);
        }
        let fitting =
            u64::from(volume.min(tile.volume())) * u64::from(TILE_BYTES) / u64::from(needed);
        volume = (fitting as u32).clamp(volume / 4, volume - volume / 8);
    }
    None
}

/// How a tile's blocks share the card.
pub(super) struct Residence {
    /// The shared memory to launch with, which says how many run on a multiprocessor at once.
    pub shared_bytes: u32,
    /// As in [`TileParams`](super::params::TileParams).
    pub early_blocks: u32,
    pub staggered_blocks: u32,
    pub stagger: u32,
}

/// `passes` are those of a read of the tile.
pub(super) fn residence(tile: &Tile, passes: u32, card: &Properties) -> Residence {
    let (walk, loaded) = (tile.walk(), tile.src.runs * tile.src.run_bytes);
    let (room, needed) = (card.shared_bytes + SYSTEM_BYTES, tile.shared_bytes());
    let most = (room / (needed + SYSTEM_BYTES)).min(RESIDENT_BLOCKS + 1);
    if tile.count() <= (most * card.multiprocessors).into() {
        // All run at once, and leave what they can to the kernels before and after them.
        return Residence {
            shared_bytes: needed,
            early_blocks: early_blocks(most, loaded, card),
            staggered_blocks: 0,
            stagger: 0,
        };
    }
    let plain = walk.cast.is_none() && walk.border == (0, 0) && !walk.is_folded(0);
    let aligned = tile.src.alignment >= SECTOR_BYTES && tile.end_alignment() >= walk.sector();
    let easy = plain && aligned && passes <= walk.src.bytes + 1;
    let blocks = if !(easy || plain && walk.src.bytes >= 4) {
        // Single bytes and padding are limited by instructions, whose latency more warps hide.
        let busy = walk.src.bytes == 1 || walk.border != (0, 0);
        RESIDENT_BLOCKS + u32::from(busy && loaded < 28_000)
    } else if card.memory_bandwidth > FAST_MEMORY * card.multiprocessors {
        RESIDENT_BLOCKS + 1
    } else {
        // Only memory limits these, and it is fastest with 50 to 90 KB in flight.
        let large = easy && walk.src.bytes > 1 && loaded >= 24_000;
        let middling = loaded >= if walk.src.bytes < 4 { 13_000 } else { 12_000 };
        RESIDENT_BLOCKS - u32::from(middling) - u32::from(large)
    };
    let share = (room / blocks).saturating_sub(SYSTEM_BYTES) / 128 * 128;
    let cycles = (loaded * card.megahertz) as f32 / (1e3 * card.memory_bandwidth as f32);
    Residence {
        shared_bytes: share.clamp(needed, MOST_SHARED_BYTES),
        early_blocks: early_blocks(blocks.min(most), loaded, card),
        staggered_blocks: if !easy && walk.src.bytes == 1 {
            blocks.min(most) * card.multiprocessors
        } else {
            0
        },
        stagger: (256.0 * cycles).min(1e5) as u32,
    }
}

/// How many blocks prefetch, if each loads `bytes` and a multiprocessor runs `resident` of them.
/// Beside the previous kernel's writes, the cache keeps little.
pub(super) fn early_blocks(resident: u32, bytes: u32, card: &Properties) -> u32 {
    (resident * card.multiprocessors).min(card.l2_bytes / 8 / bytes)
}

/// The time of the copy, over that of a plain one. The weights were fitted on an H100, to random
/// permutes with each of several tiles.
fn time(tile: &Tile, card: &Properties) -> f32 {
    let (walk, src, dst) = (tile.walk(), &tile.src, &tile.dst);
    let bytes = (walk.units() * u64::from(walk.src.bytes)) as f32;
    let (sector, chunk) = (walk.sector(), walk.chunk() as f32);
    let tile_bytes = (tile.volume() * walk.src.bytes) as f32;
    let resident_bytes = (src.runs * src.run_bytes * RESIDENT_BLOCKS) as f32;
    let (period, _) = tile.place_period();
    let when = |condition: bool, weight: f32| if condition { weight } else { 0.0 };

    // Each count is for one byte of the source.
    let tiles = tile.count() as f32 / bytes;
    let (src_runs, dst_runs) = (tiles * src.runs as f32, tiles * dst.runs as f32);
    let chained = if walk.overhang > 0 { walk.length(1) } else { 1 };
    let whole_runs = 1.0 / (tile.whole_run() * chained * u64::from(walk.src.bytes)) as f32;
    let ragged = |alignment: u32| 1.0 - alignment.min(sector) as f32 / sector as f32;
    let (cut_sectors, runs_with_ends) = match tile.has_ragged_seams() {
        true => (dst_runs * ragged(dst.alignment), dst_runs),
        false => {
            let share = ragged(tile.end_alignment());
            (whole_runs * share, when(share > 0.0, dst_runs.min(2.0 * whole_runs)))
        }
    };

    let memory = 0.5 + 0.5 * walk.dst.bytes as f32 / walk.src.bytes as f32
        + 0.08 * (tiles * tile_bytes - 1.0)
        + src_runs * 0.0137 * (LINE_BYTES - src.alignment) as f32
        + src_runs * 0.021 * (2 * LINE_BYTES).saturating_sub(src.run_bytes) as f32
        + dst_runs * 1.3
        + cut_sectors * 37.0
        // The more that is in flight, the more pages of memory are open at once.
        + 3.4e-7 * resident_bytes
        + 3e-7 * tile_bytes;
    let load = 3.0
        + when(walk.is_folded(0), 1.3)
        + tile.src_chunks() as f32 * (0.1 + when(src.alignment < SECTOR_BYTES, 0.5));
    let gather = when(period > 1, 0.156)
        + when(src.alignment < 4 && walk.src.bytes < 4, 0.148)
        + when(walk.cast.is_some(), 0.8);
    let instructions = tiles * (3940.0 + when(walk.src.bytes == 1 && period > 1, 500.0) + 1.4 * (period - 1) as f32)
        + src_runs * load
        + dst_runs * (2.9 + tile.dst_chunks() as f32 * (1.85 + chunk * gather))
        + runs_with_ends * 3.0 * sector as f32 / tile.end_units() as f32
        // The first tiles load while nothing is stored, and the last store while nothing loads.
        + 0.575 * resident_bytes * card.multiprocessors as f32 / bytes;
    // The two overlap, but not perfectly.
    (memory.powi(4) + instructions.powi(4)).sqrt().sqrt()
}
