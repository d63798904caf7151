//! How the main loop's sums lie in shared memory, on their way to lines of D.

use super::banks::{runs_of_sums, swizzle_of_sums};
use super::tile::{Math, Tile};
use crate::error::Error;
use crate::layout::analysis::Access;
use crate::{params, tri, try_layout};

params! {
    /// After every `1 << log_lines` lines come `padding` unused sums.
    pub struct Staging { log_lines: u32, padding: u32 }
}

/// How a warp hands its sums over. Its lanes are rows of `across`.
struct Lanes {
    across: i64,
    transposed: bool,
    /// From a lane to its neighbour: in lines, and along a line, which is also a lane's run.
    lines: i64,
    run: i64,
}

impl Lanes {
    const fn new(tile: &Tile, transposed: bool, [a_mn_major, b_mn_major]: [bool; 2]) -> Self {
        let (across, rows, columns) = match tile.math {
            Math::F32 => (8, 4, 4),
            // MN-major bytes interleave the halves of a fragment.
            Math::Fp8 | Math::I8 => (4, 1 << a_mn_major as u32, 2 << b_mn_major as u32),
            _ => (4, 1, 2),
        };
        let (lines, run) = if transposed { (columns, rows) } else { (rows, columns) };
        Self { across, transposed, lines, run }
    }

    /// What the lanes that are served together store in one line, so that the next follows that.
    const fn padding(&self, tile: &Tile) -> i64 {
        let all_banks = 128 / tile.math.sum_bytes();
        if self.transposed { all_banks / self.across } else { self.across * self.run % all_banks }
    }
}

impl Staging {
    pub(super) const fn new(tile: &Tile, transposed: bool, mn_major: [bool; 2]) -> Self {
        let lanes = Lanes::new(tile, transposed, mn_major);
        Self { log_lines: lanes.lines.ilog2(), padding: lanes.padding(tile) as u32 }
    }

    /// For each line, on average.
    pub(super) const fn most_padding(tile: &Tile) -> i64 {
        let padding = Lanes::new(tile, false, [false, true]).padding(tile);
        if padding > 0 { padding } else { 1 }
    }

    /// Proves the stores and the loads free of bank conflicts, for all orientations of A, B and D.
    pub(super) const fn prove_all(tile: &Tile) -> Result<(), Error> {
        let (bytes, mut case) = (tile.math.sum_bytes(), 0);
        while case < 8 {
            let lanes = Lanes::new(tile, case & 1 != 0, [case & 2 != 0, case & 4 != 0]);
            let (padding, width) = (lanes.padding(tile), tile.block[!lanes.transposed as usize]);
            let fits = padding <= lanes.lines * Self::most_padding(tile);
            crate::ensure!(fits, Limit, "no room for a padding of ", padding, " sums");
            let next_line = lanes.lines * width + padding;
            let (first, second) =
                if lanes.transposed { (next_line, lanes.run) } else { (lanes.run, next_line) };
            // A store may start at any run of a line.
            let stores =
                tri!(try_layout!(((lanes.across, 32 / lanes.across), 8) : ((first, second), 4)));
            let stores = stores.swizzled(tri!(swizzle_of_sums(bytes)));
            tri!(Access::starts(&stores, bytes, lanes.run).conflict_free());
            case += 1;
        }
        runs_of_sums(bytes)
    }
}
