//! What a launch tells the Hopper kernel.
//!
//! A block reads its parameters through a cold cache, which fetches one line at a time, in about
//! 120 clocks each. So all that a plain product reads before its first step lies together: from
//! [`Tiles::order`] to [`Target::bits`].

use std::mem::offset_of;

use super::sides::PHASES;
use crate::codegen::{In, Out, TensorMap};
use crate::kernels::specs::gemm::HookOperands;
use crate::layout::TileOrder;
use crate::layout::hopper::MAX_MAP_RANK;
use crate::layout::index::Divisor;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

/// One entry for each dimension of a tensor map.
pub(super) type PerDimension<T> = Array<T, MAX_MAP_RANK>;

/// The dimensions that can be placed without digits.
pub(super) const PLAIN_RANK: usize = 3;

/// The tensor maps of a launch, used or not.
pub(super) const MAPS: usize = 4 + PHASES;

/// The bit of an output map's number that makes it that of a tile's last piece, which may have
/// fewer columns. The bits below are its clips.
pub(super) const LAST_PIECE: u32 = 4;

params! {
    /// A map's coordinate is `min(step * index, limit)`.
    pub struct Ramp { step: u32, limit: u32 }

    /// Where a tile lies in a map.
    pub struct Placement {
        /// Two bits for each dimension: whether its index is the tile's left, right or batch one.
        sides: u32,
        /// The dimensions, if they follow digits of those indices. With 0, [`PLAIN_RANK`] follow
        /// whole indices. Further coordinates are 0.
        digit_rank: i32,
        ramps: PerDimension<Ramp>,
    }

    /// A ramp takes `index / below % count`, and starts at `origin`.
    pub struct Digit { origin: i32, below: Divisor, count: Divisor }

    /// A change of coordinates.
    pub struct Move { by: PerDimension<i32> }

    /// How one operand's stages are fetched.
    pub struct Operand {
        cache_policy: u64,
        /// The ranks that read the same boxes as block 0 of a cluster, as bits.
        readers: u32,
        boxes: u32,
        box_bytes: u32,
        /// In im2col mode: the pixels of a box. Else 0.
        box_pixels: u32,
        /// Where its first stage lies in shared memory, and from each to the next.
        first_stage: u32,
        stage_stride: u32,
        /// From one slab of a K-major stage to the next; 0 if the stage is MN-major.
        slab_bytes: u32,
        /// What lands in a stage, which is less than it holds if the operand has few rows.
        stage_bytes: u32,
        /// The steps that are brought into the L2 cache while the previous kernel ends.
        prefetched_steps: u32,
        next_box: Move,
        /// The first digit of depth is one of a map's first two dimensions.
        next_step: Array<i32, 2>,
        placement: Placement,
    }

    /// What an operand needs beside, if it is no plain matrix.
    pub struct Modes {
        digits: PerDimension<Digit>,
        /// From the start of one run of steps to the next.
        next_run: Move,
        /// In addition, when the second digit of depth wraps.
        next_wrap: Move,
    }

    /// For an operand in im2col mode. Its place is a channel and a flat pixel, and its last
    /// coordinate is the tap. Each pair is along W and along H.
    pub struct Windows {
        counts: Array<Divisor, 2>,
        first: Array<i32, 2>,
        steps: Array<u32, 2>,
    }

    /// The tiles of a launch.
    pub struct Tiles {
        group_rows: In<u32>,
        groups: u32,
        rows: u32,
        /// Left tiles of each phase.
        per_phase: Divisor,
        /// How far past 16 bytes the second row starts, in elements.
        phase_lead: u32,
        /// The batch indices of the first part of a split, which alone has the start of each row.
        first_batches: u32,
        /// Of units: the tiles of one cluster.
        order: TileOrder,
        /// The logarithm of a unit's tiles along each side.
        shifts: Array<u32, 2>,
        /// The logarithm of a cluster's blocks.
        cluster_shift: u32,
        /// The units before those whose tiles are halved.
        whole_units: u32,
        /// Tiles on each side.
        counts: Array<u32, 2>,
    }

    /// A map's coordinate within a tile is `(row << 16 | column) >> shift & mask`.
    pub struct TileBits { shift: u32, mask: u32 }

    /// The output and the addend. Dimension 0 is the right side's innermost, and 1 the left's.
    pub struct Target {
        /// Null if there is none.
        addend: In<u8>,
        cache_policy: u64,
        /// A bit for each of the first two dimensions in which tiles stop where the last one starts.
        clips: u32,
        /// A bit for each map of the output and the addend.
        maps: u32,
        /// The columns that a tile writes.
        width: u32,
        placement: Placement,
        bits: PerDimension<TileBits>,
        lengths: Array<u32, 2>,
        /// A piece that reaches past this column is stored by threads instead of TMA.
        tma_columns: u32,
        /// Whether the left side is the output's columns.
        transposed: u32,
        output: Out<u8>,
        output_strides: PerDimension<i64>,
        addend_strides: PerDimension<i64>,
        digits: PerDimension<Digit>,
    }

    /// Block scales, with strides by row or block of columns, and by step.
    pub struct Scales {
        left: In<f32>,
        right: In<f32>,
        left_strides: Array<i32, 2>,
        right_strides: Array<i32, 2>,
        last_row: u32,
        last_column_block: u32,
    }

    /// The parameters of every Hopper product.
    pub struct HopperParams {
        /// Right, the second weight, the output, the addend, and left. Then the left operand's other
        /// phases, or the output with each set of `Target::clips`, and again for a tile's last piece.
        maps: Array<TensorMap<u8>, MAPS>,
        scales: Scales,
        windows: Windows,
        tiles: Tiles,
        /// The place of this launch among the kernel's cases.
        variant: u32,
        /// The stages of the ring.
        stages: u32,
        /// The stages that each tile sums.
        steps: u32,
        /// The last of them, which consumers that share the tile sum one after the other.
        steps_in_turns: u32,
        /// The counts of the two faster digits of depth.
        depth_counts: Array<u32, 2>,
        /// How often the fastest starts anew.
        depth_runs: u32,
        operands: Array<Operand, 2>,
        hook: HookOperands,
        target: Target,
        modes: Array<Modes, 2>,
    }
}

const CONSTANT_LINE_BYTES: usize = 64;
const _: () = assert!(offset_of!(HopperParams, tiles.order).is_multiple_of(CONSTANT_LINE_BYTES));
