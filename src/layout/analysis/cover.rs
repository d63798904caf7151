//! Whether a partition gives each element of a tile to exactly one thread.

use crate::error::Error;
use crate::layout::{Layout, Leaves, context};
use crate::{ensure, error, tri};

/// Proves that `partition`, from `(thread, value..)` to an index of a tile of these sizes, reaches
/// each element exactly once. The error names an element that is missed, shared or outside.
///
/// ```
/// use tilewright::layout::{analysis::covers_once, atom::MmaAtom};
///
/// tilewright::prove!(covers_once(&tilewright::expect(MmaAtom::wgmma(256, 2)).c, &[64, 256]));
/// ```
pub const fn covers_once(partition: &Layout, tile: &[i64]) -> Result<(), Error> {
    let found = find_fault(partition, &tri!(Layout::column_major(tile)));
    context!(found, *partition, " does not cover ", tile, " exactly once");
    Ok(())
}

const fn find_fault(partition: &Layout, tile: &Layout) -> Result<(), Error> {
    let (lowest, highest) = partition.bounds();
    let farthest = if lowest < 0 { lowest } else { highest };
    ensure!(lowest == 0 && highest < tile.size(), OutOfRange, "it reaches index ", farthest);
    let leaves = Leaves::of(partition, true);
    let order = leaves.by_stride();
    let (mut covered, mut i) = (1, 0);
    while i < leaves.len && leaves.strides[order[i]] <= covered {
        let stride = leaves.strides[order[i]];
        if stride < covered {
            let first = partition.right_inverse().offset_in_loop(stride);
            let (second, threads) = (leaves.weight(order[i]), tri!(partition.mode(0)).size());
            return Err(error!(
                Overlap,
                "element ",
                tri!(tile.coordinate(stride)),
                " is both value ",
                first / threads,
                " of thread ",
                first % threads,
                " and value ",
                second / threads,
                " of thread ",
                second % threads
            ));
        }
        covered *= leaves.sizes[order[i]];
        i += 1;
    }
    ensure!(covered == tile.size(), Incompatible, "no thread has ", tri!(tile.coordinate(covered)));
    Ok(())
}
