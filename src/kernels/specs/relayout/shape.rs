//! Chooses the extents of a tile.

use super::params::MAX_AXES;
use super::walk::{Axis, LINE_BYTES, SECTOR_BYTES, Side, Walk, alignment};

/// A tile's extent along each axis of a [`Walk`].
pub(super) type Extents = [u32; MAX_AXES];

/// A walk, with its axes also in the source's order.
pub(super) struct Axes<'a> {
    pub walk: &'a Walk,
    by_src: [usize; MAX_AXES],
}

impl<'a> Axes<'a> {
    pub fn new(walk: &'a Walk) -> Self {
        let (axes, mut by_src) = (walk.axes(), std::array::from_fn(|d| d));
        // Broadcast axes come after the others, and a fold after those.
        let stride = |&d: &usize| (walk.is_folded(d), axes[d].src.unsigned_abs().wrapping_sub(1));
        by_src[..axes.len()].sort_unstable_by_key(stride);
        Self { walk, by_src }
    }

    /// From the source's fastest.
    pub fn by_src(&self) -> impl Iterator<Item = usize> {
        self.by_src[..self.walk.axes().len()].iter().copied()
    }

    /// The bytes that the source covers before its first wide gap. The walk is not folded.
    pub fn src_stretch(&self) -> u64 {
        let bytes = u64::from(self.walk.src.bytes);
        self.by_src().map(|d| self.walk.axes()[d]).fold(bytes, |stretch, axis| {
            let stride = axis.src.unsigned_abs() * bytes;
            let near = stride <= stretch + u64::from(SECTOR_BYTES);
            if near { stretch + stride * (axis.length - 1) } else { stretch }
        })
    }

    /// A tile of at most `volume` units. About `run` of them follow the destination's order, and
    /// the rest of the room goes to the source's.
    pub fn tile(&self, volume: u32, run: u32) -> Extents {
        let (mut extents, mut held) = ([1; MAX_AXES], 1);
        let bordered = self.walk.border != (0, 0);
        let volume = if bordered { volume.max(self.walk.axes()[0].length as u32) } else { volume };
        for (d, axis) in self.walk.axes().iter().enumerate() {
            let wanted = run.div_ceil(held).min(volume / held);
            // An axis that is only a little longer is better whole than cut in two.
            let whole = d == 0 && bordered
                || axis.length <= (wanted + wanted * 3 / 4).min(volume / held).into();
            extents[d] =
                if whole { axis.length as u32 } else { self.cut(d, axis.length, wanted, held) };
            held *= extents[d];
            if !whole || held >= run {
                break;
            }
        }
        for d in self.by_src() {
            let (length, others) = (self.walk.axes()[d].length, held / extents[d]);
            extents[d] = self.cut(d, length, volume / others, others).max(extents[d]);
            held = others * extents[d];
            if u64::from(extents[d]) < length {
                break;
            }
        }
        extents
    }

    /// An extent of at most `room` along axis `d`. If the axis may continue a run of the `others`
    /// units in the tile, the cuts keep what alignment the runs have.
    fn cut(&self, d: usize, length: u64, room: u32, others: u32) -> u32 {
        if length <= room.into() {
            return length as u32;
        }
        let granule = |side: &Side, stride_of: fn(&Axis) -> i64, least: u32| {
            let strides = self.walk.axes().iter().map(|axis| stride_of(axis).unsigned_abs());
            let (stride, bytes) =
                (stride_of(&self.walk.axes()[d]).unsigned_abs(), u64::from(side.bytes));
            if stride > others.into() {
                return 1;
            }
            let starts =
                strides.filter(|&other| other > stride).fold(0, |bits, other| bits | other);
            let kept = alignment(starts * bytes, LINE_BYTES).max(least);
            kept / alignment(stride * bytes, kept)
        };
        let src = granule(&self.walk.src, |axis| axis.src, 1);
        cut_evenly(length, room, src.max(granule(&self.walk.dst, |axis| axis.dst, SECTOR_BYTES)))
    }
}

/// An extent of at most `room` that cuts `length` into tiles with little overlap. It is a multiple
/// of `granule`, a power of two, or of as much of that as is cheap.
pub(super) fn cut_evenly(length: u64, room: u32, mut granule: u32) -> u32 {
    loop {
        if granule <= room {
            let tiles = length.div_ceil((room & !(granule - 1)).into());
            let extent = (length.div_ceil(tiles) as u32).next_multiple_of(granule);
            let overlap = tiles * u64::from(extent) - length;
            if granule == 1 || overlap <= length / 12 && extent >= room / 2 {
                return extent;
            }
        }
        granule /= 2;
    }
}
