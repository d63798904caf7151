//! Chooses the kernel for a job.

use super::choose::{
    BYTE_TARGETS, CAST_TARGETS, FOLDED_TARGETS, Residence, TARGETS, fastest, residence,
};
use super::job::Job;
use super::params::{DirectParams, RowParams, TileParams};
use super::shape::Axes;
use super::tile::Tile;
use super::walk::{CHUNK_BYTES, LINE_BYTES, Walk};
use super::{banks, direct};
use crate::ensure;
use crate::error::Error;
use crate::layout::Properties;

/// Below this, the direct kernel ends sooner, as it waits at no barrier.
pub(super) const SMALL_BYTES: u64 = 16384;

/// Up to here, a copy ends before the time that it spends on coordinates shows.
const BRIEF_BYTES: u64 = 4 << 20;
/// A source whose gaps are this far apart loses little when whole lines are fetched.
const DENSE_BYTES: u64 = 1024;

/// How a copy is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Path {
    /// From registers to registers, in the destination's order.
    Direct {
        /// The size of each access.
        vector_bytes: u32,
        /// Why it does not go through a tile.
        reason: DirectReason,
    },
    /// Rows that are contiguous on both sides, at any alignment: 16 bytes at a time, shifted in registers.
    Rows,
    /// Through shared memory, with 16-byte reads whatever the alignment.
    Tiled {
        /// The size of what is rearranged: an element, or several that stay together.
        unit_bytes: u32,
        /// The units in a tile.
        units: u32,
        /// The bytes that a tile reads in one stretch.
        src_run_bytes: u32,
        /// The bytes that it writes in one stretch.
        dst_run_bytes: u32,
        /// The passes that a sample read of shared memory takes.
        bank_passes: u32,
    },
}

/// Why a copy takes [`Path::Direct`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DirectReason {
    /// Both sides have long, aligned rows: nothing is faster.
    AlignedRows,
    /// The copy is too small to repay a tile.
    Small,
    /// It writes padding, and reads nothing.
    Padding,
    /// One side has so many gaps that a tile would hold little.
    Gaps,
    /// A swizzle moves less than 16 aligned bytes together.
    FineSwizzle,
}

/// One launch of a relayout kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The kernel and its parameters.
    pub params: Params,
    /// How many elements it writes.
    pub elements: usize,
    /// The size of the grid.
    pub blocks: u32,
    /// Whether the kernel is one that casts.
    pub casts: bool,
    /// What was chosen, and why.
    pub path: Path,
}

/// The parameters of one of the kernels.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "a launch is planned without allocating")]
pub enum Params {
    /// For [`Path::Direct`].
    Direct(DirectParams),
    /// For [`Path::Rows`].
    Rows(RowParams),
    /// For [`Path::Tiled`].
    Tiled {
        /// What the kernel takes.
        params: TileParams,
        /// The bytes of a unit or, in a cast, the elements of a store.
        variant: u32,
        /// The shared memory to launch with.
        shared_bytes: u32,
    },
}

impl Launch {
    /// A launch that was planned for two addresses serves any that differ by multiples of this.
    pub const ALIGNMENT: u64 = LINE_BYTES as u64;

    /// Plans `job` for this card.
    pub fn plan(job: &Job, card: &Properties) -> Result<Self, Error> {
        // These values are large, and moving them would take a quarter of the time.
        let walk = Walk::new(job);
        let walk = walk.as_ref().map_err(|error| *error)?;
        let reason = match reason_for_direct(walk) {
            Some(reason) => reason,
            None if suits_rows(walk, card) => {
                let params = direct::row_params(walk, card);
                let blocks = direct::blocks(&params.chunks);
                return Self::new(job, walk, Params::Rows(params), blocks, Path::Rows);
            }
            None => {
                match with_best_tile(walk, card, |tile, dense| Self::tiled(job, tile, dense, card))
                {
                    Some(launch) => return launch,
                    None => DirectReason::Gaps,
                }
            }
        };
        ensure!(job.border == (0, 0), Incompatible, "only a tile writes a border");
        let path = Path::Direct { vector_bytes: walk.word_bytes, reason };
        let params = direct::params(walk, card);
        Self::new(job, walk, Params::Direct(params), direct::blocks(&params), path)
    }

    #[inline(always)]
    fn new(job: &Job, walk: &Walk, params: Params, blocks: u64, path: Path) -> Result<Self, Error> {
        ensure!(blocks <= i32::MAX as u64, Limit, *job.dst.layout, " is too large for one launch");
        let (elements, casts) = (job.dst.layout.size(), walk.cast.is_some());
        Ok(Self { params, elements, blocks: blocks as u32, casts, path })
    }

    /// `dense` says that the source has few gaps.
    fn tiled(job: &Job, tile: &Tile, dense: bool, card: &Properties) -> Result<Self, Error> {
        let walk = tile.walk();
        let mut params = tile.params(walk.src.swizzle.mask == 0 && dense);
        let bank_passes = banks::arrange(&mut params, tile);
        let path = Path::Tiled {
            unit_bytes: walk.src.bytes,
            units: tile.volume(),
            src_run_bytes: tile.src.run_bytes,
            dst_run_bytes: tile.dst.run_length * walk.dst.bytes,
            bank_passes,
        };
        let variant = if walk.cast.is_some() { walk.chunk() } else { walk.src.bytes };
        let Residence { shared_bytes, early_blocks, staggered_blocks, stagger } =
            residence(tile, bank_passes, card);
        params.early_blocks = if walk.src.swizzle.mask == 0 { early_blocks } else { 0 };
        (params.staggered_blocks, params.stagger) = (staggered_blocks, stagger);
        Self::new(job, walk, Params::Tiled { params, variant, shared_bytes }, tile.count(), path)
    }

    /// This launch, for buffers that lie further on by multiples of [`Self::ALIGNMENT`], and with
    /// the bytes of the element that padding reads as. Of those, the first 16 count.
    pub fn bind(mut self, [src_distance, dst_distance]: [u64; 2], padding: &[u8]) -> Self {
        let (src, dst, bytes) = match &mut self.params {
            Params::Direct(p) | Params::Rows(RowParams { chunks: p, .. }) => {
                (&mut p.src, &mut p.dst, &mut p.padding)
            }
            Params::Tiled { params: p, .. } => (&mut p.src, &mut p.dst, &mut p.padding),
        };
        bytes.into_iter().zip(padding.iter().cycle()).for_each(|(slot, byte)| *slot = *byte);
        (*src, *dst) = (src.offset(src_distance as isize), dst.offset(dst_distance as isize));
        self
    }
}

/// Calls `then` with the fastest tile, if there is any, and whether the source has few gaps.
fn with_best_tile<T>(
    walk: &Walk,
    card: &Properties,
    then: impl FnOnce(&Tile, bool) -> T,
) -> Option<T> {
    let axes = Axes::new(walk);
    let dense = axes.src_stretch() >= DENSE_BYTES;
    let targets: &[_] = match (walk.cast, walk.src.bytes) {
        (Some(cast), _) if cast.to_bytes > cast.from_bytes => &CAST_TARGETS[1..],
        (Some(_), _) => &CAST_TARGETS,
        (_, 1) => &BYTE_TARGETS,
        _ => &TARGETS,
    };
    let (time, tile) = &fastest(&axes, targets, card)?;
    // Odd rows cut sectors, or force a poor shape. Folded into one long row, they do neither.
    let ragged = tile.end_alignment() < walk.sector();
    let awkward = ragged || tile.dst.halo || tile.src.run_bytes < LINE_BYTES;
    if awkward && let Some(folded) = &walk.folded() {
        for walk in folded.chained().iter().chain([folded]) {
            if let Some((sooner, tile)) = &fastest(&Axes::new(walk), &FOLDED_TARGETS, card)
                && sooner < time
            {
                return Some(then(tile, dense));
            }
        }
    }
    Some(then(tile, dense))
}

/// Without a tile, a copy starts sooner but spends longer on each row's ends and coordinates.
fn suits_rows(walk: &Walk, card: &Properties) -> bool {
    let (axes, swizzles) = (walk.axes(), walk.src.swizzle.mask | walk.dst.swizzle.mask);
    let plain = walk.cast.is_none() && walk.border == (0, 0) && swizzles == 0;
    let row_bytes = axes[0].length * u64::from(walk.dst.bytes);
    let few = walk.units() / axes[0].length <= 512 * u64::from(card.multiprocessors);
    let divides_little = axes.len() <= 4 || walk.units() * u64::from(walk.dst.bytes) <= BRIEF_BYTES;
    plain && axes[0].src == 1 && divides_little && row_bytes >= if few { 64 } else { 512 }
}

fn reason_for_direct(walk: &Walk) -> Option<DirectReason> {
    let (src, dst, axes) = (&walk.src, &walk.dst, walk.axes());
    let Some(inner) = axes.first() else { return Some(DirectReason::Small) };
    let vectors = walk.word_bytes == CHUNK_BYTES && (inner.src, inner.dst) == (1, 1);
    let whole = src.keeps_whole(CHUNK_BYTES) && dst.keeps_whole(CHUNK_BYTES);
    if walk.pads {
        Some(DirectReason::Padding)
    } else if vectors && inner.length >= 16 && axes.len() <= 4 && walk.border == (0, 0) {
        // With more axes, it would spend too long on dividing.
        Some(DirectReason::AlignedRows)
    } else if walk.units() * u64::from(src.bytes.max(dst.bytes)) < SMALL_BYTES {
        Some(DirectReason::Small)
    } else if walk.word_bytes != dst.bytes || !whole {
        Some(DirectReason::FineSwizzle)
    } else {
        (inner.dst != 1).then_some(DirectReason::Gaps)
    }
}
