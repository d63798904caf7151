//! Chooses the vector code that rearranges one tile.

use fearless_simd::Level;

use super::ahead::Ahead;
use super::shuffle::Shuffle;
use super::transpose::{Starts, Transpose};
use crate::layout::{Loop, LoopPlan};

/// Above this many loads for each cache line, a transpose beats a shuffle.
const FEW_LOADS: usize = 2;
/// A row of this many bytes wastes little on its last block.
const LONG_ROW: usize = 512;

pub(super) enum Permutation {
    Shuffle(Shuffle),
    Transpose(ListedTranspose),
}

impl Permutation {
    /// `loops` walk the tile in bytes, and rise in the destination.
    pub fn new(level: Level, loops: &[Loop<2>], size: usize) -> Self {
        let bytes = Loop { length: size, ..Loop::ONCE };
        let plan = LoopPlan::of_loops(loops.iter().copied().chain([bytes]), [0; 2]);
        let mut shuffle = Shuffle::new(level, plan.loops());
        if shuffle.loads() > FEW_LOADS {
            let listed = ListedTranspose::new(loops, size);
            if listed.borrow().fits(16) {
                return Self::Transpose(listed);
            }
        }
        shuffle.list_vectors();
        Self::Shuffle(shuffle)
    }

    /// Whether it touches only the tile's own bytes, and so can work outside scratch buffers.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Shuffle(shuffle) if !shuffle.is_exact())
    }

    /// # Safety
    /// The pointers are those of the tile's first element on each side. Unless it is exact, both
    /// sides are scratch buffers.
    pub unsafe fn run(&self, level: Level, dst: *mut u8, src: *const u8, ahead: &Ahead) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Shuffle(shuffle) => shuffle.run(level, dst, src, ahead),
                Self::Transpose(listed) => {
                    let [to, from] = listed.first;
                    listed.borrow().run(level, dst.offset(to), src.offset(from), ahead);
                }
            }
        }
    }
}

/// A transpose whose rows may each span several loops.
pub(super) struct ListedTranspose {
    size: usize,
    first: [isize; 2],
    starts: [Vec<isize>; 2],
    batches: Vec<Loop<2>>,
}

impl ListedTranspose {
    /// Lengthens the shorter side's row by the loop that continues it, until none is left.
    fn new(loops: &[Loop<2>], size: usize) -> Self {
        let mut this =
            Self { size, first: [0; 2], starts: [vec![0], vec![0]], batches: loops.to_vec() };
        loop {
            // One side has a row for each element in a row of the other.
            let growing = (0..2).filter_map(|side| {
                let row = this.starts[1 - side].len() * size;
                let next = this
                    .batches
                    .iter()
                    .position(|level| level.strides[side].unsigned_abs() == row)?;
                (row < LONG_ROW).then_some((row, side, next))
            });
            let Some((_, side, next)) = growing.min() else { return this };
            let Loop { length, mut strides, .. } = this.batches.remove(next);
            if strides[side] < 0 {
                (0..2).for_each(|side| this.first[side] += strides[side] * (length - 1) as isize);
                strides = strides.map(|stride| -stride);
            }
            repeat(&mut this.starts[1 - side], length, strides[1 - side]);
        }
    }

    fn borrow(&self) -> Transpose<'_> {
        let [dst_rows, src_rows] = self.starts.each_ref().map(|starts| Starts::Listed(starts));
        Transpose { size: self.size, dst_rows, src_rows, batches: &self.batches }
    }
}

/// Turns the offsets of one turn of a loop into those of all its turns.
pub(super) fn repeat(offsets: &mut Vec<isize>, turns: usize, stride: isize) {
    let once = offsets.len();
    offsets.resize(once * turns, 0);
    for i in once..offsets.len() {
        offsets[i] = offsets[i - once] + stride;
    }
}
