//! The dimensions of a tensor map, and how their coordinates follow a tile's indices.

use crate::element::ScalarKind;
use crate::ensure;
use crate::error::Error;
use crate::kernels::specs::gemm::hopper::params::{
    Digit, PLAIN_RANK, PerDimension, Placement, Ramp,
};
use crate::layout::atom::SwizzleSpan;
use crate::layout::hopper::{MAX_MAP_RANK, MapDimension, TensorMapSpec};
use crate::layout::index::Divisor;
use crate::static_array::StaticallyIndexedArray as Array;

/// A map's coordinate is `origin + min(step * (index / below % count), limit)`, where `index` is the
/// tile's on this side: left, right or batch.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub side: u32,
    pub origin: i32,
    pub step: u32,
    pub limit: u32,
    pub below: Divisor,
    pub count: Divisor,
}

impl Axis {
    /// Whether the last tile overlaps the one before.
    pub fn steps_back(&self) -> bool {
        self.limit < self.last_step()
    }

    fn last_step(&self) -> u32 {
        self.step.saturating_mul(self.count.get() - 1)
    }

    /// Whether a ramp alone does its work, where the side has so many indices.
    fn is_plain(&self, indices: usize) -> bool {
        let takes_all = self.below.get() == 1 && self.count.get() as usize >= indices;
        self.origin == 0 && (takes_all || self.last_step() == 0)
    }
}

pub(super) const BATCH: u32 = 2;
pub(super) const FIXED: Axis = Axis {
    side: BATCH,
    origin: 0,
    step: 0,
    limit: u32::MAX,
    below: Divisor::ONE,
    count: Divisor::ONE,
};

/// One dimension of a map, with all that the kernel is told of it.
#[derive(Clone, Copy)]
pub(super) struct Dimension {
    pub map: MapDimension,
    pub axis: Axis,
    /// The change of its coordinate with each digit of depth, and with each box.
    pub per_digit: [i32; 3],
    pub per_box: i32,
}

impl Dimension {
    pub fn new(length: usize, stride: isize, box_length: usize, axis: Axis) -> Self {
        Self {
            map: MapDimension { length, stride, box_length, step: 1 },
            axis,
            per_digit: [0; 3],
            per_box: 0,
        }
    }
}

pub(super) fn digit(side: u32, below: usize, count: usize, step: usize) -> Result<Axis, Error> {
    let (below, count) = (Divisor::new(below as u32)?, Divisor::new(count as u32)?);
    Ok(Axis { side, origin: 0, step: step as u32, limit: u32::MAX, below, count })
}

/// The axes for the digits of an index, fastest first, from each one's count and step.
pub(super) fn digits(
    side: u32,
    digits: impl Iterator<Item = (usize, usize)>,
) -> Result<Vec<Axis>, Error> {
    let next = |below: &mut usize, (count, step)| {
        Some(digit(side, std::mem::replace(below, *below * count), count, step))
    };
    digits.scan(1, next).collect()
}

pub(super) fn check_rank(rank: usize) -> Result<(), Error> {
    ensure!(
        rank <= MAX_MAP_RANK,
        Hardware,
        "a tensor has ",
        rank,
        " modes that do not merge, and a tensor map has 5"
    );
    Ok(())
}

/// Every map has all five dimensions, so that the kernel has one instruction for them.
pub(super) fn map_spec(
    element: ScalarKind,
    dimensions: &[Dimension],
) -> Result<TensorMapSpec, Error> {
    check_rank(dimensions.len())?;
    // Coordinates are signed, and a tile may start past the last element or before the first.
    let near = dimensions.iter().all(|d| d.map.length < 1 << 30 && d.axis.origin > -(1 << 30));
    ensure!(near, Limit, "a mode is longer than 2^30");
    let all: [MapDimension; MAX_MAP_RANK] =
        std::array::from_fn(|d| dimensions.get(d).map_or(MapDimension::UNIT, |d| d.map));
    let row_bytes = (all[0].box_length * element.bytes()) as i64;
    let span = SwizzleSpan::ALL.into_iter().find(|span| span.bytes() == row_bytes);
    TensorMapSpec::new(element, &all, span.unwrap_or(SwizzleSpan::None))
}

/// `indices` are how many a tile can have: left, right and batch.
pub(super) fn placement(
    dimensions: &[Dimension],
    indices: [usize; 3],
) -> (Placement, PerDimension<Digit>) {
    let axes: PerDimension<Axis> = Array::from_fn(|d| dimensions.get(d).map_or(FIXED, |d| d.axis));
    let is_plain = dimensions.len() <= PLAIN_RANK
        && axes.data.iter().all(|axis| axis.is_plain(indices[axis.side as usize]));
    // The limit also keeps a cluster's idle blocks inside, whose indices lie past the last.
    let ramp = |axis: Axis| Ramp { step: axis.step, limit: axis.limit.min(axis.last_step()) };
    let digit = |Axis { origin, below, count, .. }| Digit { origin, below, count };
    let placement = Placement {
        sides: axes.data.iter().rev().fold(0, |sides, axis| sides << 2 | axis.side),
        digit_rank: if is_plain { 0 } else { dimensions.len() as i32 },
        ramps: Array::new(axes.data.map(ramp)),
    };
    (placement, Array::new(axes.data.map(digit)))
}
