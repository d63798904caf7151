//! The choices that make one Hopper kernel.

use std::fmt;

use super::Planes;
use super::sides::{LEFT, RIGHT};
use super::tiles::{BLOCK_ROWS, SPAN_BYTES, SUM_BYTES, WARP_ROWS};
use crate::element::ScalarKind;
use crate::kernels::specs::gemm::{Activation, Flavor, Fusion, Precision};
use crate::static_array::StaticallyIndexedArray;

/// The N of a wgmma is a multiple of this.
pub(super) const WIDTH_STEP: u32 = 8;

/// How a tile's results reach memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Store {
    /// Through shared memory and TMA, in pieces of [`Tiling::piece_rows`] rows.
    Staged {
        /// Pieces that each warp has room for.
        buffers: u32,
        /// Pieces that wait in registers until the next tile's main loop has started.
        held: u32,
    },
    /// Through shared memory, with each row shifted as it lies in the output's 16-byte chunks, and
    /// then by threads. For 16-bit rows that TMA cannot address.
    Shifted,
    /// From each thread's registers, through any strides. For narrow tiles.
    Scattered,
}

/// What the kernel does beside a plain product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Nothing.
    Dense,
    /// It reads the rows of each group from device memory.
    Grouped,
    /// It scales each step's products.
    BlockScaled,
    /// Its output is contiguous along the left side. A tile's N is the finer of its lengths, and
    /// with the operands swapped it then runs along the output's rows.
    TransposedOutput,
    /// It takes a left operand whose 16-bit rows are not aligned. Every eighth row is, equally: a
    /// tile takes rows of one such phase, and the right operand is shifted along K to match.
    Phased,
}

/// A tile, and how a block works on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The tile's M, N and K.
    pub tile: StaticallyIndexedArray<u32, 3>,
    /// How many narrower tiles a launch may choose instead, each with 8 columns less than the last.
    /// A few add little to the time to compile.
    pub narrower: u32,
    /// Tiles of each operand in shared memory.
    pub stages: u32,
    /// How many more a launch may take, in the room that a narrower tile leaves, or staging buffers
    /// that it does not need. With any, the kernel takes all of a block's shared memory.
    pub extra_stages: u32,
    /// The most blocks that a launch may put in a cluster, to share operands by multicast: 1, 2, 4
    /// or 8. With 1 the kernel starts sooner, and takes a convolution only in boxes of pixels.
    pub cluster: u32,
    /// Warpgroups that multiply.
    pub consumers: u32,
    /// Whether two consumers take whole tiles in turn, instead of sharing the rows of each.
    pub ping_pong: bool,
    /// How results reach memory.
    pub store: Store,
    /// The rows of a staged piece: one warp's 16 or, for a transposed output, up to 128 bytes of
    /// them. Whole cache lines are stored sooner, but need an output with that many in a run.
    pub piece_rows: u32,
    /// What else the kernel does.
    pub form: Form,
}

impl Tiling {
    /// A dense tile that two consumers share, with two staging buffers a warp.
    pub const fn new(tile: [u32; 3], stages: u32, cluster: u32) -> Self {
        Self {
            tile: StaticallyIndexedArray::new(tile),
            narrower: 0,
            stages,
            extra_stages: 0,
            cluster,
            consumers: 2,
            ping_pong: false,
            store: Store::Staged { buffers: 2, held: 0 },
            piece_rows: WARP_ROWS,
            form: Form::Dense,
        }
    }

    /// The N of each tile that a launch may choose, narrowest first.
    pub(super) fn widths(&self) -> impl Iterator<Item = u32> + use<> {
        let widest = self.tile.data[1];
        (0..=self.narrower).rev().map(move |i| widest - i * WIDTH_STEP)
    }

    /// The rows of an MN-major right stage for a tile of this width, if it can have one. Narrow
    /// spans are slow to fetch, and each case takes time to compile.
    pub(super) fn turned_rows(&self, width: u32) -> Option<u32> {
        const SPANS: [u32; 2] = [SPAN_BYTES / 2, SPAN_BYTES / 4];
        if self.narrower == 0 || width.is_multiple_of(SPANS[1]) {
            return Some(width);
        }
        // Transposed tiles run along a product's rows, whose number is seldom round.
        let may_overhang =
            self.form == Form::TransposedOutput && width.is_multiple_of(2 * WIDTH_STEP);
        let mut overhanging = SPANS.map(|span| width.next_multiple_of(span)).into_iter();
        overhanging.find(|&rows| may_overhang && rows <= self.tile.data[1])
    }

    /// Whether a tile of this width takes an MN-major left operand with a K-major right one. Unless
    /// the sides are swapped that is the rarest orientation, and ptxas's time grows with the square
    /// of a wide kernel's cases.
    pub(super) fn turns_left_alone(&self, width: u32) -> bool {
        const WIDEST_CHEAP: u32 = 128;
        let is_common = self.form == Form::TransposedOutput;
        is_common
            || self.narrower == 0
            || width <= WIDEST_CHEAP
            || width.is_multiple_of(2 * WIDTH_STEP)
    }

    /// The stages that it has barriers for.
    pub(super) const fn most_stages(&self) -> u32 {
        self.stages.saturating_add(self.extra_stages)
    }

    /// The staging buffers of each warp.
    pub(super) const fn buffers(&self) -> u32 {
        match self.store {
            Store::Staged { buffers, .. } => buffers,
            Store::Shifted | Store::Scattered => 0,
        }
    }

    /// The pieces that each warp holds in registers.
    pub(super) const fn held(&self) -> u32 {
        match self.store {
            Store::Staged { held, .. } => held,
            Store::Shifted | Store::Scattered => 0,
        }
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [m, n, k] = self.tile.data;
        write!(f, "{m}x{n}x{k}, ")?;
        match self.consumers {
            _ if self.ping_pong => f.write_str("ping-pong"),
            1 => f.write_str("1 consumer"),
            consumers => write!(f, "{consumers} consumers"),
        }?;
        match self.store {
            _ if self.form == Form::TransposedOutput => {
                write!(f, ", transposed store by {}", self.piece_rows)
            }
            Store::Staged { held: 0, .. } => Ok(()),
            Store::Staged { held, .. } => write!(f, ", {held} held pieces"),
            Store::Shifted => f.write_str(", unaligned store"),
            Store::Scattered => f.write_str(", scattered store"),
        }?;
        if self.cluster == 1 { f.write_str(", no clusters") } else { Ok(()) }
    }
}

/// One Hopper kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// Its types and epilogue. One kernel serves all pairs of fp8 types, and stands under e4m3.
    pub flavor: Flavor,
    /// Its tile.
    pub tiling: Tiling,
    /// Whether one operand's tile is half one weight and half a second, for a gated epilogue. That
    /// is the left one if the output is transposed, and else the right.
    pub gated: bool,
}

impl Config {
    /// The kernel for this flavor in this tiling.
    pub const fn new(flavor: Flavor, tiling: Tiling) -> Self {
        Self {
            flavor: shared_flavor(flavor),
            tiling,
            gated: matches!(flavor.fusion, Fusion::SwiGlu),
        }
    }

    /// The tensors whose rows a tile of this side has.
    pub(super) const fn weights(&self, side: usize) -> u32 {
        let gated = if matches!(self.tiling.form, Form::TransposedOutput) { LEFT } else { RIGHT };
        if self.gated && side == gated { 2 } else { 1 }
    }

    /// The rows and the columns that a tile of this width writes.
    pub(super) const fn outputs(&self, width: u32) -> [u32; 2] {
        [self.tiling.tile.data[0] / self.weights(LEFT), width / self.weights(RIGHT)]
    }

    /// The K of a swizzle span, or of the tile if that is less.
    pub(super) fn slab_depth(&self) -> u32 {
        self.tiling.tile.data[2].min(SPAN_BYTES / self.flavor.inputs[0].bytes() as u32)
    }

    /// Whether it computes this flavor, or its bare sums.
    pub fn serves(&self, flavor: &Flavor) -> bool {
        let flavor = &Planes::flavor(flavor).unwrap_or(*flavor);
        self.computes(flavor) || self.computes(&flavor.partial())
    }

    pub(super) fn computes(&self, flavor: &Flavor) -> bool {
        let flavor = shared_flavor(*flavor);
        flavor == self.flavor
            || self.serves_linear() && flavor == self.flavor.with_fusion(Fusion::Linear)
    }

    /// Whether it has a bias and scales, and a way round them for products that have neither.
    pub(super) fn serves_linear(&self) -> bool {
        self.flavor.fusion == Fusion::Affine(Activation::Identity)
            && self.flavor.output.bytes() == 2
    }

    /// Whether the two blocks of a pair can each sum half the steps of one tile. They add up their
    /// sums in the stages.
    pub(super) const fn may_halve(&self) -> bool {
        let Tiling { tile, stages, cluster, consumers, ping_pong, piece_rows, form, .. } =
            self.tiling;
        let [m, n, k] = [tile.data[0] as usize, tile.data[1] as usize, tile.data[2] as usize];
        let room = stages as usize * (m + n) * k * self.flavor.inputs[0].bytes();
        let steps_are_alike = !matches!(form, Form::Grouped | Form::BlockScaled | Form::Phased);
        let keeps_pieces = (consumers * BLOCK_ROWS / 2).is_multiple_of(piece_rows);
        let fits = m / 2 * n * SUM_BYTES as usize <= room;
        cluster > 1 && !ping_pong && steps_are_alike && keeps_pieces && fits
    }

    /// Whether it can fetch runs of pixels.
    pub(super) const fn takes_windows(&self) -> bool {
        self.tiling.cluster > 1 && matches!(self.tiling.form, Form::Dense | Form::TransposedOutput)
    }

    /// Whether a warpgroup releases a stage as one. Warps that read scales, or that may have nothing
    /// to multiply, do not keep in step.
    pub(super) const fn warpgroups_release(&self) -> bool {
        !matches!(self.tiling.form, Form::BlockScaled | Form::Grouped)
    }

    /// Whether each step's products are added up outside the tensor cores, in full f32.
    pub const fn promotes(&self) -> bool {
        let precise_fp8 = is_fp8(&self.flavor) && matches!(self.flavor.precision, Precision::Full);
        precise_fp8 || matches!(self.tiling.form, Form::BlockScaled)
    }
}

pub(super) const fn is_fp8(flavor: &Flavor) -> bool {
    matches!(flavor.inputs[0], ScalarKind::F8E4M3 | ScalarKind::F8E5M2)
}

const fn shared_flavor(flavor: Flavor) -> Flavor {
    if is_fp8(&flavor) { Flavor { inputs: [ScalarKind::F8E4M3; 2], ..flavor } } else { flavor }
}
