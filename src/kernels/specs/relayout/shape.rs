//! Chooses the extents of a tile.

use super::launch::Tuning;
use super::params::MAX_AXES;
use super::walk::{Walk, alignment};

/// A tile's extent along each axis of a [`Walk`].
pub(super) type Extents = [u32; MAX_AXES];

/// A walk, with its axes also in the source's order.
pub(super) struct Axes<'a> {
    pub walk: &'a Walk,
    pub tuning: Tuning,
    by_src: [usize; MAX_AXES],
}

impl<'a> Axes<'a> {
    pub fn new(walk: &'a Walk, tuning: Tuning) -> Self {
        let mut by_src = std::array::from_fn(|d| d);
        // A broadcast axis comes last.
        let stride = |&d: &usize| walk.axes()[d].src.unsigned_abs().wrapping_sub(1);
        by_src[..walk.axes().len()].sort_unstable_by_key(stride);
        Self { walk, tuning, by_src }
    }

    /// From the source's fastest.
    pub fn by_src(&self) -> impl Iterator<Item = usize> + Clone {
        self.by_src[..self.walk.axes().len()].iter().copied()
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

    /// An extent of at most `room` that cuts `length` of axis `d` evenly. If the axis may continue
    /// a run of the `others` units in the tile, the cuts are as well aligned as is cheap.
    pub fn cut(&self, d: usize, length: u64, room: u32, others: u32) -> u32 {
        if length <= room.into() {
            return length as u32;
        }
        let axis = self.walk.axes()[d];
        let line = self.tuning.granule;
        let granule = |stride: i64, bytes: u32| match stride.unsigned_abs() {
            stride if stride > others.into() => 1,
            stride => line / alignment(stride * u64::from(bytes), line),
        };
        let mut granule =
            granule(axis.src, self.walk.src.bytes).max(granule(axis.dst, self.walk.dst.bytes));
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
}
