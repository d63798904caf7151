//! How blocks work together.

use std::fmt;

use super::sides::order;

/// The most blocks that every Hopper card can put in a cluster.
pub(super) const MOST_BLOCKS: u32 = 8;

/// The multiprocessors of a group. The L2 cache answers them once for what they read together.
pub(super) const GROUP_BLOCKS: u32 = 16;

/// The clusters of 1, 2, 4 and 8 blocks that a card runs at once. A cluster lies within one group
/// of multiprocessors, and cards of one model differ in those.
pub type ResidentClusters = [u32; 4];

/// The blocks of one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cluster {
    /// Each has a tile, and these are the logarithms of how many lie along the left side and along
    /// the right. Blocks that need the same part of an operand each fetch a share of it for all.
    Tiles([u32; 2]),
    /// A pair has one tile, which is halved.
    Halves,
}

impl Cluster {
    /// Every shape of up to this many blocks.
    pub(super) fn all(most_blocks: u32) -> impl Iterator<Item = Self> {
        let shapes = [[0, 0], [1, 0], [0, 1], [1, 1], [2, 0], [0, 2], [2, 1], [1, 2]];
        let all = shapes.map(Self::Tiles).into_iter().chain([Self::Halves]);
        all.filter(move |cluster| cluster.blocks() <= most_blocks)
    }

    /// The logarithms of its tiles along each side.
    pub(super) fn shifts(self) -> [u32; 2] {
        match self {
            Self::Tiles(shifts) => shifts,
            Self::Halves => [0, 0],
        }
    }

    /// The blocks that read the same part of this side's operand.
    pub(super) fn sharers(self, side: usize) -> u32 {
        1 << self.shifts()[1 - side]
    }

    /// Its blocks.
    pub fn blocks(self) -> u32 {
        match self {
            Self::Tiles([left, right]) => 1 << (left + right),
            Self::Halves => 2,
        }
    }

    /// Its part of a plan's explanation. `swapped` says whether B is on the left.
    pub(super) fn explain(self, swapped: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match order(swapped, self.shifts()) {
            _ if self == Self::Halves => f.write_str(", pairs halve each tile"),
            [0, 0] => Ok(()),
            [0, 1] => f.write_str(", pairs share A"),
            [1, 0] => f.write_str(", pairs share B"),
            [rows, columns] => write!(f, ", clusters of {}x{}", 1 << rows, 1 << columns),
        }
    }
}
