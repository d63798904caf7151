//! How a block's threads read or write memory.

use crate::error::Error;
use crate::layout::{Layout, Leaves, SwizzledLayout, context};
use crate::{ensure, tri};

/// The most bytes that a thread moves in one instruction.
pub(super) const WIDEST_BYTES: i64 = 16;

/// The loads or the stores of a block's threads. Threads `32 * w..32 * (w + 1)` are warp `w`, and
/// offset 0 is taken to be aligned to 128 bytes.
///
/// Making one never fails. If its parts do not fit together, each analysis returns that error.
///
/// ```
/// use tilewright::layout::analysis::Access;
/// use tilewright::layout;
///
/// // Each of 32 threads reads 8 two-byte elements from its own row of 64.
/// let rows = layout!((32, 8) : (64, 1));
/// assert_eq!(Access::new(&rows.unswizzled(), 2, 8).bank_conflicts()?, 8);
/// assert_eq!(Access::new(&rows.swizzled("Sw<3,3,3>".parse()?), 2, 8).bank_conflicts()?, 1);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Access(pub(super) Result<Vectors, Error>);

/// A valid [`Access`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Vectors {
    /// What the user gave, for messages.
    pub given: SwizzledLayout,
    /// The thread's share of the offset.
    pub threads: Layout,
    /// The share of the instruction: where each of a thread's vectors starts.
    pub steps: Layout,
    pub element_bytes: i64,
    pub vector: i64,
}

impl Access {
    /// `offsets` maps `(thread, value..)` to an offset in elements. Each run of `vector` values is
    /// one instruction, so it must be contiguous, aligned, and 1, 2, 4, 8 or 16 bytes long.
    pub const fn new(offsets: &SwizzledLayout, element_bytes: i64, vector: i64) -> Self {
        Self(Vectors::new(offsets, element_bytes, vector, vector))
    }

    /// `starts` maps `(thread, instruction..)` to the offset of the first of `vector` elements.
    pub const fn starts(starts: &SwizzledLayout, element_bytes: i64, vector: i64) -> Self {
        Self(Vectors::new(starts, element_bytes, vector, 1))
    }

    /// One instruction of one warp: `lanes` maps each of the 32 lanes, as an index, to the offset
    /// of the first of `vector` elements.
    pub const fn warp(lanes: &SwizzledLayout, element_bytes: i64, vector: i64) -> Self {
        Self(Vectors::of_warp(lanes, element_bytes, vector))
    }

    /// The largest `vector` with which [`new`](Self::new) is contiguous and aligned.
    pub const fn widest_vector(offsets: &SwizzledLayout, element_bytes: i64) -> Result<i64, Error> {
        tri!(check_width(element_bytes, 1));
        let mut vector = WIDEST_BYTES / element_bytes;
        while vector > 1 {
            if let Ok(vectors) = Vectors::new(offsets, element_bytes, vector, vector)
                && vectors.is_plainly_aligned(offsets.swizzle())
            {
                break;
            }
            vector /= 2;
        }
        Ok(vector)
    }
}

/// Who moves which elements of a tile, however the tile lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// Maps `(thread, value..)` to an index of the tile: `m + M * n` in an `M` by `N` tile.
    pub partition: Layout,
    /// How many consecutive values one instruction moves.
    pub vector: i64,
}

impl Pattern {
    /// The pattern of a thread-value layout, `vector` values at a time.
    pub const fn new(partition: Layout, vector: i64) -> Self {
        Self { partition, vector }
    }

    /// What this pattern does to a tile whose elements have `element_bytes` bytes.
    pub const fn on(&self, tile: &SwizzledLayout, element_bytes: i64) -> Access {
        match self.offsets(tile) {
            Ok(offsets) => Access::new(&offsets, element_bytes, self.vector),
            Err(error) => Access(Err(error)),
        }
    }

    const fn offsets(&self, tile: &SwizzledLayout) -> Result<SwizzledLayout, Error> {
        let (partition, last) = (self.partition, self.partition.bounds().1);
        ensure!(last < tile.size(), OutOfRange, partition, " reaches ", last, ", outside ", *tile);
        // A bare leaf of threads may come back in pieces, which must stay one mode.
        let bare = partition.shape().is_bare();
        tile.compose(&if bare { tri!(Layout::tuple(&[partition])) } else { partition })
    }
}

impl Vectors {
    /// `run` values of `given` make one instruction.
    const fn new(
        given: &SwizzledLayout,
        element_bytes: i64,
        vector: i64,
        run: i64,
    ) -> Result<Self, Error> {
        tri!(check_width(element_bytes, vector));
        let threads = tri!(given.layout().mode(0));
        let steps = context!(steps(given, threads.sizes().len(), run), "cannot access ", *given);
        Ok(Self { given: *given, threads, steps, element_bytes, vector })
    }

    const fn of_warp(
        lanes: &SwizzledLayout,
        element_bytes: i64,
        vector: i64,
    ) -> Result<Self, Error> {
        tri!(check_width(element_bytes, vector));
        ensure!(lanes.size() == 32, Invalid, *lanes, " has ", lanes.size(), " lanes, not 32");
        let (threads, steps) = (*lanes.layout(), Layout::UNIT);
        Ok(Self { given: *lanes, threads, steps, element_bytes, vector })
    }

    pub const fn bytes(&self) -> i64 {
        self.element_bytes * self.vector
    }

    /// Where a thread's vector starts in one instruction.
    pub const fn offset(&self, thread: i64, step: i64) -> i64 {
        self.given.finish(self.threads.offset_in_loop(thread) + self.steps.offset_in_loop(step))
    }

    /// Whether the start, the strides and the swizzle each keep every vector aligned.
    pub const fn is_plainly_aligned(&self, swizzle: crate::layout::Swizzle) -> bool {
        let bits = self.given.start() | stride_bits(&self.threads) | stride_bits(&self.steps);
        bits % self.vector == 0 && (swizzle.is_none() || 1 << swizzle.base() >= self.vector)
    }
}

pub(super) const fn check_width(element_bytes: i64, vector: i64) -> Result<(), Error> {
    let exists =
        vector > 0 && matches!(element_bytes.checked_mul(vector), Some(1 | 2 | 4 | 8 | 16));
    let rule = "an access has 1, 2, 4, 8 or 16 bytes, not ";
    ensure!(exists, Hardware, rule, vector, " elements of ", element_bytes, " bytes");
    Ok(())
}

/// The starts of the runs among the leaves from `first` on.
const fn steps(given: &SwizzledLayout, first: usize, run: i64) -> Result<Layout, Error> {
    let (sizes, strides) = (given.layout().sizes(), given.layout().strides());
    let (mut values, mut leaf) = (Leaves::new(), first);
    while leaf < sizes.len() {
        values.push(sizes[leaf], strides[leaf]);
        leaf += 1;
    }
    if run > 1 {
        let contiguous = values.strides[0] == 1 && values.sizes[0] % run == 0;
        let (all, runs) = (values.to_part(), ", which is not made of contiguous runs of ");
        ensure!(contiguous, Hardware, "a thread's values are at ", all, runs, run);
        let whole = given.swizzle().is_none() || 1 << given.swizzle().base() >= run;
        ensure!(whole, Hardware, "the swizzle splits runs of ", run, " elements");
        (values.sizes[0], values.strides[0]) = (values.sizes[0] / run, run);
    }
    values.to_layout()
}

/// Every bit that is set in a stride that matters.
const fn stride_bits(layout: &Layout) -> i64 {
    let (sizes, strides) = (layout.sizes(), layout.strides());
    let (mut bits, mut leaf) = (0, 0);
    while leaf < sizes.len() {
        bits |= if sizes[leaf] > 1 { strides[leaf] } else { 0 };
        leaf += 1;
    }
    bits
}
