//! Chooses the order in which tiles are launched, for the sake of the memory behind the cache.

use super::params::MAX_AXES;
use super::tile::Tile;
use super::walk::LINE_BYTES;

/// About this many tiles in a row reach memory together.
const WINDOW: u64 = 256;
/// Writes are faster where a window's are contiguous for this long. Less gains nothing.
const LONG_WRITE_BYTES: u64 = 1 << 20;
/// Two tiles that are at most this far apart write a line that they share as fast as one does.
const NEAR: u64 = 2;
/// Writing every line in two parts, far apart, costs as much as halving a window's reads this many
/// times. It was fitted on an H100, to random permutes in both orders.
const SPLIT_LINES: f32 = 20.0;

/// An axis of the walk along which there are several tiles.
#[derive(Clone, Copy, Default)]
pub(super) struct Cut {
    pub axis: usize,
    pub tiles: u64,
    /// The bytes that the whole axis covers on each side.
    read: u64,
    written: u64,
}

impl Tile<'_> {
    /// The axes that are cut, from the fastest, and their number.
    pub fn launch_order(&self) -> ([Cut; MAX_AXES], usize) {
        let (walk, mut cuts, mut rank) = (self.walk(), [Cut::default(); MAX_AXES], 0);
        for (d, axis) in walk.axes().iter().enumerate().filter(|&(d, _)| self.is_cut(d)) {
            let tiles = self.tiles_along(d);
            let read = match axis.src {
                0 => u64::from(self.src.bytes) * tiles,
                stride => stride.unsigned_abs() * axis.length * u64::from(walk.src.bytes),
            };
            let written = axis.dst as u64 * axis.length * u64::from(walk.dst.bytes);
            cuts[rank] = Cut { axis: d, tiles, read, written };
            rank += 1;
        }
        // Tiles that share lines or pages of memory should run close in time, so the axis that
        // covers the least memory on either side comes first. Writes count for more, but after the
        // first axis only if they are ragged.
        cuts[..rank].sort_unstable_by_key(|cut| (cut.written.min(8 * cut.read), cut.axis));
        if rank < 2 || self.dst.alignment < walk.sector() {
            return (cuts, rank);
        }
        cuts[1..rank].sort_unstable_by_key(|cut| (cut.read.min(2 * cut.written), cut.axis));
        // Where that leaves the writes scattered anyway, the source's order may serve better.
        if stretch(&cuts[..rank], |cut| cut.written) < LONG_WRITE_BYTES {
            let mut by_source = cuts;
            by_source[..rank].sort_unstable_by_key(|cut| (cut.read, cut.axis));
            if self.scatter(&by_source[..rank]) < self.scatter(&cuts[..rank]) {
                return (by_source, rank);
            }
        }
        (cuts, rank)
    }

    /// What an order costs in short reads and in split lines.
    fn scatter(&self, cuts: &[Cut]) -> f32 {
        let (walk, mut distance, mut split) = (self.walk(), 1_u64, 0.0);
        for cut in cuts {
            if distance > NEAR && self.dst.alignment * walk.dst.bytes < LINE_BYTES {
                split += (LINE_BYTES as f32 * cut.tiles as f32 / cut.written as f32).min(1.0);
            }
            distance *= cut.tiles;
        }
        SPLIT_LINES * split - (stretch(cuts, |cut| cut.read) as f32).log2()
    }
}

/// The contiguous bytes of one side in a window of tiles, if that side has no gaps.
fn stretch(cuts: &[Cut], covered: fn(&Cut) -> u64) -> u64 {
    let (mut window, mut least) = (WINDOW, u64::MAX);
    for cut in cuts {
        if window < cut.tiles {
            least = least.min(covered(cut) / cut.tiles * window.max(1));
        }
        window /= cut.tiles;
    }
    least
}
