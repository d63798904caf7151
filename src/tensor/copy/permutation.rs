//! Chooses the vector code that rearranges one tile.

use fearless_simd::Level;

use super::ahead::{Ahead, LINE};
use super::job::{Ends, Job};
use super::mover::Mover;
use super::shuffle::{Shuffle, WIDEST};
use super::transpose::{Starts, Transpose, in_bytes};
use crate::layout::{Loop, LoopPlan, Swizzle};

/// Above this many loads for each cache line, a transpose beats a shuffle.
const FEW_LOADS: usize = 2;
/// The same, where only the shuffle has wide vectors, and writes to an aligned scratch buffer.
const FEW_WIDE_LOADS: usize = 8;
/// A row of this many bytes wastes little on its last block.
const LONG_ROW: usize = 512;

pub(super) enum Permutation {
    Shuffle(Shuffle),
    Transpose(ListedTranspose),
    /// One element, of this many bytes, at a time.
    Plain(Mover, Vec<Loop<2>>, usize),
}

impl Permutation {
    /// `plan` walks the tile in the destination's order.
    pub fn new(level: Level, plan: &LoopPlan<2>, job: &Job) -> Self {
        let size = job.conversion.sizes[0];
        let loops: Vec<_> = plan.loops().iter().map(|level| in_bytes(level, size)).collect();
        let bytes = Loop { length: size, ..Loop::ONCE };
        let bytewise = LoopPlan::of_loops(loops.iter().copied().chain([bytes]), [0; 2]);
        let mut shuffle = Shuffle::new(level, bytewise.loops());
        let loads = shuffle.loads_for(LINE);
        if loads > FEW_LOADS {
            let listed = ListedTranspose::new(loops, size);
            let (transpose, wide) = (listed.borrow(), shuffle.is_exact() && job.stream);
            let beaten = wide && !transpose.fits_vectors(WIDEST) && loads <= FEW_WIDE_LOADS;
            if transpose.fits() && !beaten {
                return Self::Transpose(listed);
            }
            // A window costs about as much as two plain moves, or as one with masks.
            let moves = if shuffle.is_exact() { 1 } else { 2 };
            if moves * shuffle.loads_for(LINE * size) >= LINE && size.is_power_of_two() {
                return Self::Plain(job.conversion.keep, plan.loops().to_vec(), size);
            }
        }
        shuffle.list_vectors();
        Self::Shuffle(shuffle)
    }

    /// Whether it touches only the tile's own bytes, and so can work outside scratch buffers.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Shuffle(shuffle) if !shuffle.is_exact())
    }

    /// Whether it would lose the source's lines before it had used them.
    pub fn loses_the_source(&self) -> bool {
        matches!(self, Self::Shuffle(shuffle) if shuffle.crowds_the_cache())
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
                Self::Plain(keep, loops, size) => {
                    // Offsets are not negative, so they count from the lowest element.
                    let backwards =
                        loops.iter().map(|l| l.strides[1].min(0).unsigned_abs() * (l.length - 1));
                    let first: usize = backwards.sum();
                    let ends = Ends {
                        dst,
                        src: src.sub(first * size),
                        swizzles: [Swizzle::NONE; 2],
                        stream: None,
                    };
                    keep(&ends, [0, first], loops);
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
    fn new(mut loops: Vec<Loop<2>>, mut size: usize) -> Self {
        // A short row that both sides share moves as one wider element.
        let shared = |row: &mut Loop<2>| row.strides == [size as isize; 2];
        if let Some(row) = loops.pop_if(shared) {
            size *= row.length;
        }
        let mut this = Self { size, first: [0; 2], starts: [vec![0], vec![0]], batches: loops };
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
