//! Coordinates that move by steps.

use super::list::IndexList;
use super::map::Map;
use super::{ANY_RANK, Descriptor};
use crate::error::Error;
use crate::layout::index::{Program, each};
use crate::static_array::MultiIndex;
use crate::tri;

/// A place in a descriptor. It keeps every intermediate index, so a move recomputes only what
/// depends on the dimensions that change.
///
/// **Law:** after any moves, [`offset`](Self::offset) is the descriptor's offset of the start plus
/// the steps. So it may leave the tensor and come back.
///
/// ```
/// use tilewright::{MultiIndex, layout::descriptor::Descriptor};
///
/// let matrix = Descriptor::<2>::aligned(&[4, 6], 8)?;
/// let mut place = matrix.coordinate(MultiIndex::new([2, 1]));
/// let down = matrix.step(MultiIndex::new([1, 0]));
/// place.move_by(&down)?;
/// assert_eq!(place.offset(), Some(25));
/// place.move_by(&down)?;
/// assert_eq!(place.offset(), None);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Coordinate<'a, const N: usize = ANY_RANK> {
    map: &'a Map,
    index: IndexList,
    registers: [i64; Program::MAX_STEPS],
    guards_hold: bool,
}

/// A move of a [`Coordinate`], made once and used many times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoordinateStep<const N: usize = ANY_RANK> {
    by: IndexList,
    /// A bit for each dimension that it changes.
    changes: u64,
}

impl<const N: usize> Descriptor<N> {
    /// A coordinate that can move. It may start outside the lengths.
    pub const fn coordinate(&self, index: MultiIndex<N>) -> Coordinate<'_, N> {
        Coordinate::new(&self.map, IndexList::of_array(&index.data))
    }

    /// [`coordinate`](Self::coordinate) from a slice, with one entry for each dimension.
    pub const fn coordinate_at(&self, index: &[i64]) -> Result<Coordinate<'_, N>, Error> {
        tri!(self.map.top.list.check_rank_of(index));
        Ok(Coordinate::new(&self.map, IndexList::of(index)))
    }

    /// The step that adds `by` to a coordinate.
    pub const fn step(&self, by: MultiIndex<N>) -> CoordinateStep<N> {
        CoordinateStep::new(IndexList::of_array(&by.data))
    }

    /// [`step`](Self::step) from a slice, with one entry for each dimension.
    pub const fn step_by(&self, by: &[i64]) -> Result<CoordinateStep<N>, Error> {
        tri!(self.map.top.list.check_rank_of(by));
        Ok(CoordinateStep::new(IndexList::of(by)))
    }
}

impl<const N: usize> CoordinateStep<N> {
    const fn new(by: IndexList) -> Self {
        let mut changes = 0;
        each!(for k in 0..by.len() {
            changes |= ((by.values[k] != 0) as u64) << k
        });
        Self { by, changes }
    }
}

impl<'a, const N: usize> Coordinate<'a, N> {
    const fn new(map: &'a Map, index: IndexList) -> Self {
        let mut registers = [0; Program::MAX_STEPS];
        let guards_hold = map.program.run(index.as_slice(), &mut registers);
        Self { map, index, registers, guards_hold }
    }

    /// Adds a step. If an index would overflow, that is an error and nothing moves.
    pub const fn move_by(&mut self, step: &CoordinateStep<N>) -> Result<(), Error> {
        tri!(self.map.top.list.check_rank_of(step.by.as_slice()));
        self.index = tri!(self.index.plus(step.by.as_slice()));
        self.guards_hold =
            self.map.program.rerun(self.index.as_slice(), step.changes, &mut self.registers);
        Ok(())
    }

    /// Where it is.
    pub const fn index(&self) -> MultiIndex<N> {
        self.index.to_array()
    }

    /// Whether it lies within the descriptor's lengths. It may still be padding.
    pub const fn is_inside(&self) -> bool {
        self.map.top.list.contains(self.index.as_slice())
    }

    /// Its offset, or `None` if it is padding or lies outside the lengths.
    pub const fn offset(&self) -> Option<i64> {
        let offset = self.registers[self.map.program.outputs()[0].index()];
        if self.guards_hold && self.is_inside() { Some(offset) } else { None }
    }
}

impl<const N: usize> core::fmt::Debug for Coordinate<'_, N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Coordinate")
            .field("index", &self.index)
            .field("offset", &self.offset())
            .finish()
    }
}
