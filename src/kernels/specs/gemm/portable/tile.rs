//! The tiles of the main loop: their layouts in shared memory, and the proofs of their accesses.

use super::banks::{at_most, contiguous};
use super::output::RUN;
use super::staging::Staging;
use crate::element::{CudaType, DeviceType, ScalarKind};
use crate::error::Error;
use crate::kernels::specs::gemm::{BFLOAT16, FLOAT16, Flavor, Precision};
use crate::layout::analysis::{Access, Pattern};
use crate::layout::atom::{Major, SwizzleSpan};
use crate::layout::hopper::SharedPlan;
use crate::layout::{Layout, SwizzledLayout};
use crate::{tri, try_layout};

/// What a block can have on sm_86, sm_89 and sm_120, the least of all cards.
pub(super) const LEAST_SHARED_BYTES: u32 = 99 << 10;

/// The tables of addresses have a gap after this many entries.
pub(super) const TABLE_PERIOD: i64 = 16;
/// An entry of the table of D's lines has two chunks, and a third keeps its stores apart.
const LINE_PITCH: i64 = 48;

/// How products are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Math {
    Bf16,
    F16,
    /// Either format, widened to f16 in registers.
    Fp8,
    I8,
    Tf32,
    /// Without tensor cores.
    F32,
    F64,
}

impl Math {
    pub const fn of(flavor: &Flavor) -> Self {
        match (flavor.inputs[0], flavor.precision) {
            (ScalarKind::Bf16, _) => Self::Bf16,
            (ScalarKind::F16, _) => Self::F16,
            (ScalarKind::F8E4M3 | ScalarKind::F8E5M2, _) => Self::Fp8,
            (ScalarKind::F32, Precision::Fast) => Self::Tf32,
            (ScalarKind::F32, Precision::Full) => Self::F32,
            (ScalarKind::F64, _) => Self::F64,
            _ => Self::I8,
        }
    }

    /// What the kernel calls `Input`.
    pub const fn input(self) -> CudaType {
        match self {
            Self::Bf16 => BFLOAT16,
            Self::F16 => FLOAT16,
            Self::Fp8 => u8::CUDA,
            Self::I8 => i8::CUDA,
            Self::Tf32 | Self::F32 => f32::CUDA,
            Self::F64 => f64::CUDA,
        }
    }

    pub const fn bytes(self) -> i64 {
        self.input().size as i64
    }

    pub const fn sum_bytes(self) -> i64 {
        if matches!(self, Self::F64) { 8 } else { 4 }
    }

    /// For kernels that have no faster way for tf32, which is a permission and not a demand.
    pub const fn exact(self) -> Self {
        if matches!(self, Self::Tf32) { Self::F32 } else { self }
    }
}

/// The part of a product that one block computes at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tile {
    pub math: Math,
    /// Rows and columns.
    pub block: [i64; 2],
    pub warp: [i64; 2],
    /// Of a stage: 64 or 128.
    pub depth_bytes: i64,
    pub stages: i64,
}

impl Tile {
    /// The tile with the highest throughput.
    pub const fn large(math: Math) -> Self {
        let (block, warp) = match math {
            Math::Fp8 | Math::I8 => ([128, 128], [32, 64]),
            Math::F64 => ([128, 64], [64, 32]),
            _ => ([128, 128], [64, 64]),
        };
        Self { math, block, warp, depth_bytes: 64, stages: 4 }
    }

    /// The tile for small and thin products. Bytes have none: an MN-major row needs 128 of them.
    /// Such products of f64 have word tiles.
    pub const fn small(math: Math) -> Option<Self> {
        let (depth_bytes, stages) = match math {
            Math::Fp8 | Math::I8 | Math::F64 => return None,
            Math::F32 => (64, 4),
            _ => (128, 4),
        };
        Some(Self { math, block: [64, 64], warp: [32, 32], depth_bytes, stages })
    }

    pub const fn depth(&self) -> i64 {
        self.depth_bytes / self.math.bytes()
    }

    pub const fn threads(&self) -> i64 {
        32 * (self.block[0] / self.warp[0]) * (self.block[1] / self.warp[1])
    }

    /// The blocks that a multiprocessor's registers must hold.
    pub const fn resident_blocks(&self) -> u32 {
        let is_light = self.warp[0] * self.warp[1] <= 32 * 32;
        match self.math {
            Math::Fp8 | Math::I8 => 1,
            _ if is_light => 3,
            _ => 2,
        }
    }

    /// The sums leave through the memory of the stages.
    pub const fn shared(&self) -> Result<SharedPlan, Error> {
        let [rows, columns] = self.block;
        let longer = if rows > columns { rows } else { columns };
        let stages_bytes = (rows + columns) * self.depth_bytes * self.stages;
        let sums = rows * columns + longer * Staging::most_padding(self);
        let more_for_sums = sums * self.math.sum_bytes() - stages_bytes;
        SharedPlan::planner()
            .buffers("A", rows * self.depth_bytes, 1024, self.stages)
            .buffers("B", columns * self.depth_bytes, 1024, self.stages)
            .buffers("MoreSums", if more_for_sums > 0 { more_for_sums } else { 0 }, 16, 1)
            .buffers("Rows", 8, 8, rows + rows / TABLE_PERIOD)
            .buffers("Columns", 8, 8, columns + columns / TABLE_PERIOD)
            .buffers("Slides", 8, 8, rows + rows / TABLE_PERIOD)
            .buffers("Lines", LINE_PITCH, 16, longer)
            .finish(LEAST_SHARED_BYTES)
    }

    /// A's (`side` 0) or B's part of a stage.
    pub const fn operand(&self, side: usize, major: Major) -> Operand {
        let stored = if matches!(self.math, Math::F32) { Major::Mn } else { major };
        Operand { tile: *self, side, major: stored, source: major }
    }

    /// Proves the accesses to the tables, and those of the sums on their way out.
    pub const fn prove(&self) -> Result<(), Error> {
        tri!(contiguous(8).conflict_free());
        let lines = tri!(try_layout!((32, 2) : (LINE_PITCH / 16, 1)));
        tri!(Access::new(&lines.unswizzled(), 16, 1).conflict_free());
        // Those of a warp's threads that write one line of D read its entry together.
        let mut side = 0;
        while side < 2 {
            let together = self.block[side] / RUN as i64;
            let readers = tri!(try_layout!(((together, 2), 2) : ((0, LINE_PITCH / 16), 1)));
            tri!(Access::new(&readers.unswizzled(), 16, 1).conflict_free());
            side += 1;
        }
        Staging::prove_all(self)
    }
}

/// One operand's part of a stage. Its indices are `mn + extent * k`.
pub(super) struct Operand {
    tile: Tile,
    side: usize,
    /// In shared memory, and in global memory. Without tensor cores they may differ.
    major: Major,
    source: Major,
}

impl Operand {
    /// The extent along MN, the depth, and the elements in 16 bytes.
    const fn sizes(&self) -> (i64, i64, i64) {
        (self.tile.block[self.side], self.tile.depth(), 16 / self.tile.math.bytes())
    }

    /// `(mn, k)` to an offset in elements. Rows are stored in bit-reversed order, so that accesses
    /// to 2 or 4 neighbouring rows spread over the banks as well as those to 8.
    pub const fn layout(&self) -> Result<SwizzledLayout, Error> {
        let (extent, depth, vector) = self.sizes();
        let line = 8 * vector;
        let (layout, span) = match self.major {
            Major::K if depth < line => (
                try_layout!(((2, 2, 2, extent / 8), depth)
                    : ((depth, 4 * depth, 2 * depth, 8 * depth), 1)),
                SwizzleSpan::B64,
            ),
            Major::K => (
                try_layout!(((2, 2, 2, extent / 8), depth)
                    : ((4 * line, 2 * line, line, 8 * line), 1)),
                SwizzleSpan::B128,
            ),
            // A transposing load of bytes takes every other pair of rows.
            Major::Mn if vector == 16 => (
                try_layout!(((line, extent / line), (2, 2, 2, 2, depth / 16))
                    : ((1, line * depth), (4 * line, 8 * line, 2 * line, line, 16 * line))),
                SwizzleSpan::B128,
            ),
            Major::Mn => (
                try_layout!(((line, extent / line), (2, 2, 2, depth / 8))
                    : ((1, line * depth), (4 * line, 2 * line, line, 8 * line))),
                SwizzleSpan::B128,
            ),
        };
        Ok(tri!(layout).swizzled(tri!(span.swizzle(self.tile.math.bytes()))))
    }

    /// Each lane to the first index that it reads for a fragment, and how many elements it reads.
    pub const fn lanes(&self) -> Result<(Layout, i64), Error> {
        let (extent, _, vector) = self.sizes();
        let is_a = self.side == 0;
        let (lanes, elements) = match (self.tile.math, self.major) {
            (Math::F32, _) if is_a => (try_layout!((8, 4) : (0, 4)), 4),
            (Math::F32, _) => (try_layout!((8, 4) : (4, 0)), 4),
            (Math::F64, _) | (Math::Tf32, Major::Mn) => (try_layout!((4, 8) : (extent, 1)), 1),
            (Math::Fp8 | Math::I8, Major::Mn) => {
                (try_layout!((2, 4, 2, 2) : (extent, 4 * extent, 2 * extent, 16 * extent)), vector)
            }
            (_, major) => {
                let row = if matches!(major, Major::K) { 1 } else { extent };
                let k_half = vector * extent;
                let [second, third] = if is_a { [8, k_half] } else { [k_half, 8] };
                (try_layout!((8, 2, 2) : (row, second, third)), vector)
            }
        };
        Ok((tri!(lanes), elements))
    }

    /// Each thread to the first index of its first copy of `piece` elements, as loader.cuh counts.
    const fn copiers(&self, piece: i64) -> Result<Layout, Error> {
        let ((extent, depth, _), threads) = (self.sizes(), self.tile.threads());
        match self.source {
            Major::Mn => try_layout!((threads / depth, depth) : (piece, extent)),
            Major::K => try_layout!((depth / piece, threads * piece / depth) : (piece * extent, 1)),
        }
    }

    const fn transposes(&self) -> bool {
        matches!((self.source, self.major), (Major::K, Major::Mn))
    }

    /// The bank conflicts that are allowed to copies of `piece` elements. Where narrow ones from a
    /// warp cover 16 rows, or 8 rows of bytes, two rows share each chunk's banks.
    const fn most_conflicts(&self, piece: i64) -> i64 {
        let (_, depth, vector) = self.sizes();
        let is_crowded = match self.source {
            Major::Mn => vector == 16 || self.tile.threads() / depth < 4,
            Major::K => self.transposes(),
        };
        if piece < vector && is_crowded { 2 } else { 1 }
    }

    /// Proves the first read, and the first copy of each width with its reads of the tables. The
    /// others are those moved by an exclusive or, or by a constant, which only renames the banks.
    pub const fn prove(&self) -> Result<(), Error> {
        let ((extent, depth, vector), (lanes, elements)) = (self.sizes(), tri!(self.lanes()));
        tri!(tri!(self.access(lanes, elements)).conflict_free());
        let table = tri!(try_layout!(((TABLE_PERIOD, extent / TABLE_PERIOD), depth)
            : ((1, TABLE_PERIOD + 1), 0)));
        let all = [1, (vector + 3) / 4, vector];
        let mut pieces = all.split_at(if self.transposes() { 1 } else { all.len() }).0;
        while let [piece, rest @ ..] = pieces {
            let copiers = tri!(self.copiers(*piece));
            tri!(at_most(self.most_conflicts(*piece), &tri!(self.access(copiers, *piece))));
            let readers = Pattern::new(tri!(Layout::tuple(&[copiers])), 1);
            tri!(readers.on(&table.unswizzled(), 8).conflict_free());
            pieces = rest;
        }
        Ok(())
    }

    /// Each of `threads` moves this many neighbours.
    const fn access(&self, threads: Layout, elements: i64) -> Result<Access, Error> {
        let neighbour = if matches!(self.major, Major::K) { self.sizes().0 } else { 1 };
        let values = tri!(Layout::leaf(elements, neighbour));
        let pattern = Pattern::new(tri!(Layout::tuple(&[threads, values])), elements);
        Ok(pattern.on(&tri!(self.layout()), self.tile.math.bytes()))
    }
}
