//! Chooses the kernel for a job.

use super::job::Job;
use super::kernels::BLOCKS;
use super::params::{DirectParams, TileParams};
use super::shape::Axes;
use super::tile::{Tile, chunk_length};
use super::walk::{CHUNK_BYTES, Walk};
use super::{banks, direct};
use crate::ensure;
use crate::error::Error;
use crate::layout::Properties;

#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Tuning {
    pub force: u32,
    pub block: usize,
    pub volume: u32,
    pub run: u32,
    pub halo: u32,
    pub order: u32,
    pub granule: u32,
    pub sector: u32,
    pub hint: u32,
    pub group: u32,
}
#[allow(missing_docs)]
impl Tuning {
    pub const DEFAULT: Self = Self {
        force: 0,
        block: 0,
        volume: 32768,
        run: 256,
        halo: 4,
        order: 2,
        granule: 64,
        sector: 32,
        hint: 0,
        group: 0,
    };
}
thread_local! { #[allow(missing_docs)] pub static TUNING: std::cell::Cell<Tuning> = const { std::cell::Cell::new(Tuning::DEFAULT) }; }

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
        /// The passes that one read of shared memory takes.
        bank_passes: u32,
        #[allow(missing_docs)]
        sweep: [u32; 5],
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
    /// For [`Path::Tiled`], with the size of a unit.
    Tiled(TileParams, (u32, usize)),
}

impl Launch {
    /// A launch that was planned for two addresses serves any that differ by multiples of this.
    pub const ALIGNMENT: u64 = Walk::ALIGNMENT;

    /// Plans `job` for this card.
    pub fn plan(job: &Job, card: &Properties) -> Result<Self, Error> {
        let walk = Walk::new(job)?;
        let (params, blocks, path) = match tiled(&walk, card) {
            Ok(tiled) => tiled,
            Err(reason) => {
                ensure!(job.border == (0, 0), Incompatible, "only a tile writes a border");
                let path = Path::Direct { vector_bytes: walk.word_bytes, reason };
                (Params::Direct(direct::params(&walk)), direct::blocks(&walk), path)
            }
        };
        ensure!(blocks <= i32::MAX as u64, Limit, *job.dst.layout, " is too large for one launch");
        Ok(Self {
            params,
            elements: job.dst.layout.size(),
            blocks: blocks as u32,
            casts: walk.cast.is_some(),
            path,
        })
    }

    /// This launch, for buffers that lie further on by multiples of [`Self::ALIGNMENT`], and with
    /// the bytes of the element that padding reads as. Of those, the first 16 count.
    pub fn bind(mut self, [src_distance, dst_distance]: [u64; 2], padding: &[u8]) -> Self {
        let (src, dst, bytes) = match &mut self.params {
            Params::Direct(p) => (&mut p.src, &mut p.dst, &mut p.padding),
            Params::Tiled(p, _) => (&mut p.src, &mut p.dst, &mut p.padding),
        };
        bytes.into_iter().zip(padding.iter().cycle()).for_each(|(slot, byte)| *slot = *byte);
        (*src, *dst) = (src.offset(src_distance as isize), dst.offset(dst_distance as isize));
        self
    }
}

fn tiled(walk: &Walk, card: &Properties) -> Result<(Params, u64, Path), DirectReason> {
    let tuning = TUNING.get();
    let (src, dst, chunk) = (&walk.src, &walk.dst, chunk_length(walk).max(1));
    let size = src.bytes.max(dst.bytes);
    let bytes = walk.units().saturating_mul(size.into());
    let inner = walk.axes().first().ok_or(DirectReason::Small)?;
    if walk.pads {
        return Err(DirectReason::Padding);
    } else if tuning.force == 1
        || tuning.force == 0
            && walk.border == (0, 0)
            && walk.word_bytes == CHUNK_BYTES
            && (inner.src, inner.dst) == (1, 1)
            && inner.length >= 16
    {
        return Err(DirectReason::AlignedRows);
    } else if bytes < 16384 {
        return Err(DirectReason::Small);
    } else if walk.word_bytes != dst.bytes
        || !src.keeps_whole(CHUNK_BYTES)
        || !dst.keeps_whole((chunk * dst.bytes).max(CHUNK_BYTES))
    {
        return Err(DirectReason::FineSwizzle);
    } else if inner.dst != 1 {
        return Err(DirectReason::Gaps);
    }
    let axes = Axes::new(walk, tuning);
    let share = (bytes / u64::from(4 * card.multiprocessors)).clamp(4096, tuning.volume.into());
    let (mut volume, room) = (share as u32 / src.bytes, BLOCKS[tuning.block].shared);
    let tile = loop {
        let tile = Tile::new(&axes, axes.tile(volume, tuning.run / dst.bytes));
        if tile.shared_bytes() <= room {
            break tile;
        }
        volume = (tile.volume() as u64 * u64::from(room) / u64::from(tile.shared_bytes()))
            .max((volume / 2).into())
            .min((volume - volume / 16).into()) as u32;
        if volume < 256 {
            return Err(DirectReason::Gaps);
        }
    };
    if tile.dst.run_length < chunk {
        return Err(DirectReason::Gaps);
    }
    let mut params = tile.params();
    let path = Path::Tiled {
        unit_bytes: src.bytes,
        units: tile.volume(),
        src_run_bytes: tile.src.run_bytes,
        dst_run_bytes: tile.dst.run_length * dst.bytes,
        bank_passes: banks::arrange(&mut params, src.bytes, chunk, tuning.group),
        sweep: [
            tile.src.alignment,
            tile.dst.alignment * dst.bytes,
            tile.dst.halo.into(),
            tile.count() as u32,
            params.group.value,
        ],
    };
    Ok((Params::Tiled(params, (src.bytes, tuning.block)), tile.count(), path))
}
