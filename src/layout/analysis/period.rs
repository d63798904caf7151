//! Finds the worst instruction of an access by looking at one period of it.
//!
//! The threads fall into groups that the hardware serves together. Past a first block of threads,
//! every group is one of the block's groups moved by some base, and only the base's remainder by
//! the period of the swizzle and the banks changes how the group behaves.

use super::access::Vectors;
use crate::error::Error;
use crate::layout::{Layout, Leaves, Swizzle};
use crate::{ensure, error, tri};

pub(super) const WARP: usize = 32;
pub(super) const BANKS: i64 = 32;
pub(super) const BANK_BYTES: i64 = 4;
pub(super) const SECTOR_BYTES: i64 = 32;

const MOST_THREADS: usize = 1024;
const MOST_BASES: usize = 4096;
/// The most threads that one analysis visits. This keeps a constant well inside the compiler's
/// limit on evaluation.
const MOST_VISITS: i64 = 1 << 16;

/// What is counted in a group of threads.
#[derive(Clone, Copy)]
pub(super) enum Measure {
    /// The most distinct words in one bank.
    BankDepth,
    /// The distinct sectors.
    Sectors,
    /// The sectors beyond the least that could hold the distinct bytes.
    SpareSectors,
}

/// The group with the highest count.
#[derive(Clone, Copy)]
pub(super) struct Worst {
    pub count: i64,
    /// Its threads are `first_thread..end_thread`.
    pub first_thread: i64,
    pub end_thread: i64,
    pub step: i64,
    /// How many threads were visited to find it.
    visits: i64,
}

/// An access, as a block of threads and the leaves that move it. The swizzle is left open.
pub(super) struct Period {
    vectors: Vectors,
    measure: Measure,
    group: usize,
    block: [i64; MOST_THREADS],
    block_len: usize,
    /// Every bit that is set in an offset of the block.
    block_bits: i64,
    /// The index `thread + threads * step`, without the block's digits, to the base.
    moves: Leaves,
}

impl Vectors {
    /// How many consecutive threads shared memory serves at once.
    pub const fn phase(&self) -> usize {
        if self.bytes() <= BANK_BYTES { WARP } else { (BANKS * BANK_BYTES / self.bytes()) as usize }
    }

    pub const fn worst(&self, measure: Measure) -> Result<Worst, Error> {
        tri!(Period::new(self, measure)).worst(self.given.swizzle(), i64::MAX).0
    }
}

impl Period {
    pub const fn new(vectors: &Vectors, measure: Measure) -> Result<Self, Error> {
        let (given, count) = (vectors.given, vectors.threads.size());
        let fits = count <= MOST_THREADS as i64;
        ensure!(
            fits,
            Hardware,
            given,
            " has ",
            count,
            " threads, and a block at most ",
            MOST_THREADS
        );
        let group = if matches!(measure, Measure::BankDepth) { vectors.phase() } else { WARP };
        let (block, moves) = ([0; MOST_THREADS], Leaves::new());
        let mut period =
            Self { vectors: *vectors, measure, group, block, block_len: 1, block_bits: 0, moves };
        let (threads, mut leaf) = (Leaves::of(&vectors.threads, true), 0);
        while leaf < threads.len {
            let (size, stride) = (threads.sizes[leaf], threads.strides[leaf]);
            // The block grows until it is a whole number of groups.
            let lacking = ((group as i64 - 1) >> period.block_len.trailing_zeros()) + 1;
            let taken = if size % lacking == 0 { lacking } else { size };
            period.repeat_block(taken as usize, stride);
            if taken < size {
                period.moves.push(size / taken, stride * taken);
            }
            leaf += 1;
        }
        period.add_moves(&vectors.steps);
        Ok(period)
    }

    /// The worst group under this swizzle, or the first whose count reaches `enough`; and how many
    /// threads were visited.
    pub const fn worst(&self, swizzle: Swizzle, enough: i64) -> (Result<Worst, Error>, i64) {
        let mut worst = Worst { count: -1, first_thread: 0, end_thread: 0, step: 0, visits: 0 };
        match self.search(swizzle, enough, &mut worst) {
            Ok(()) => (Ok(worst), worst.visits),
            Err(error) => (Err(error), worst.visits),
        }
    }

    const fn search(&self, swizzle: Swizzle, enough: i64, worst: &mut Worst) -> Result<(), Error> {
        let (start, mask) = (self.vectors.given.start(), self.length(swizzle) - 1);
        tri!(self.visit(swizzle, start, 0, worst));
        // Bits that never meet are added as XOR adds them, and that keeps every count.
        let xor_keeps_counts = !swizzle.is_none() && self.vectors.is_plainly_aligned(swizzle);
        if worst.count >= enough || xor_keeps_counts && self.bits_never_meet(start, mask) {
            return Ok(());
        }
        let mut bases = Bases::new(start, mask);
        let (mut weight, mut leaf) = (1, 0);
        while leaf < self.moves.len {
            let (known, mut from) = (bases.len, 0);
            while from < known {
                let (mut base, mut index, mut digit) = (bases.bases[from], bases.indices[from], 1);
                while digit < self.moves.sizes[leaf] {
                    (base, index) = (base + self.moves.strides[leaf], index + weight);
                    // The walk from a known base covers the rest of this one.
                    if !tri!(bases.insert(base, index)) {
                        break;
                    }
                    if !xor_keeps_counts || (base | start) & self.block_bits & mask != 0 {
                        tri!(self.visit(swizzle, base, index, worst));
                        if worst.count >= enough {
                            return Ok(());
                        }
                    }
                    worst.visits += 1;
                    digit += 1;
                }
                from += 1;
            }
            weight *= self.moves.sizes[leaf];
            leaf += 1;
        }
        Ok(())
    }

    const fn repeat_block(&mut self, times: usize, stride: i64) {
        let (len, mut thread) = (self.block_len, self.block_len);
        while thread < len * times {
            let offset = self.block[thread - len] + stride;
            self.block[thread] = offset;
            self.block_bits |= offset;
            thread += 1;
        }
        self.block_len = thread;
    }

    const fn add_moves(&mut self, moves: &Layout) {
        let (sizes, strides, mut leaf) = (moves.sizes(), moves.strides(), 0);
        while leaf < sizes.len() {
            self.moves.push(sizes[leaf], strides[leaf]);
            leaf += 1;
        }
    }

    /// A power of two: moving a group by this many elements keeps its count and its alignment.
    const fn length(&self, swizzle: Swizzle) -> i64 {
        let bytes = match self.measure {
            _ if !swizzle.is_none() => BANKS * BANK_BYTES,
            Measure::BankDepth => max(BANK_BYTES, self.vectors.bytes()),
            Measure::Sectors | Measure::SpareSectors => SECTOR_BYTES,
        };
        max(bytes / self.vectors.element_bytes, swizzle.period())
    }

    const fn bits_never_meet(&self, start: i64, mask: i64) -> bool {
        let (mut used, mut shared, mut leaf) =
            (self.block_bits | start, self.block_bits & start, 0);
        while leaf < self.moves.len {
            let stride = self.moves.strides[leaf];
            if stride != 0 {
                let reach = stride * (self.moves.sizes[leaf] - 1);
                let bits =
                    (u64::MAX >> reach.leading_zeros()) as i64 & -1 << stride.trailing_zeros();
                shared |= used & bits;
                used |= bits;
            }
            leaf += 1;
        }
        shared & mask == 0
    }

    /// Counts each group of the block at this base. `index` numbers the move.
    const fn visit(
        &self,
        swizzle: Swizzle,
        base: i64,
        index: i64,
        worst: &mut Worst,
    ) -> Result<(), Error> {
        worst.visits += self.block_len as i64;
        if worst.visits > MOST_VISITS {
            return Err(too_long(&self.vectors));
        }
        let moved = index * self.block_len as i64;
        let (thread, step) =
            (moved % self.vectors.threads.size(), moved / self.vectors.threads.size());
        let mut first = 0;
        while first < self.block_len {
            let end = if first + self.group < self.block_len {
                first + self.group
            } else {
                self.block_len
            };
            let (first_thread, end_thread) = (thread + first as i64, thread + end as i64);
            let Some(count) = self.count(swizzle, base, first, end) else {
                return Err(self.misaligned(swizzle, base, first, first_thread));
            };
            if count > worst.count {
                *worst = Worst { count, first_thread, end_thread, step, visits: worst.visits };
            }
            first = end;
        }
        Ok(())
    }

    /// The measure of one group, or `None` if a vector in it is misaligned.
    const fn count(&self, swizzle: Swizzle, base: i64, first: usize, end: usize) -> Option<i64> {
        let (bytes, group) = (self.vectors.bytes(), Group { swizzle, base, first, end });
        let unit_bytes = match self.measure {
            Measure::BankDepth => max(BANK_BYTES, bytes),
            Measure::Sectors | Measure::SpareSectors => SECTOR_BYTES,
        };
        let Some((units, deepest)) = self.tally(group, unit_bytes) else { return None };
        match self.measure {
            Measure::BankDepth => Some(deepest),
            Measure::Sectors => Some(units),
            Measure::SpareSectors => {
                let Some((vectors, _)) = self.tally(group, bytes) else { return None };
                Some(units - ((vectors * bytes - 1) / SECTOR_BYTES + 1))
            }
        }
    }

    /// Sorts a group's distinct units of `unit_bytes` into bins, as a phase's units fall on the
    /// banks. Gives their number, and the most in one bin.
    const fn tally(&self, group: Group, unit_bytes: i64) -> Option<(i64, i64)> {
        const NONE: usize = WARP;
        let Group { swizzle, base, first, end } = group;
        let to_unit = (unit_bytes / self.vectors.element_bytes).trailing_zeros();
        // This loop is most of a proof's compile time, so it makes no calls.
        let (source, shift) = (swizzle.source_mask(), swizzle.shift());
        let (left, right) = if shift < 0 { (-shift, 0) } else { (0, shift) };
        let (misaligned, bin_mask) = (self.vectors.vector - 1, self.group - 1);
        let (mut units, mut earlier, mut latest) = ([0; WARP], [NONE; WARP], [NONE; WARP]);
        let (mut distinct, mut deepest, mut thread) = (0, 0, first);
        while thread < end {
            let plain = base + self.block[thread];
            let offset = plain ^ (plain & source) << left >> right;
            if offset & misaligned != 0 {
                return None;
            }
            let unit = offset >> to_unit;
            let bin = unit as usize & bin_mask;
            let (mut other, mut depth) = (latest[bin], 1);
            while other != NONE && units[other] != unit {
                other = earlier[other];
                depth += 1;
            }
            if other == NONE {
                units[distinct] = unit;
                earlier[distinct] = latest[bin];
                latest[bin] = distinct;
                distinct += 1;
                if depth > deepest {
                    deepest = depth;
                }
            }
            thread += 1;
        }
        Some((distinct as i64, deepest))
    }

    const fn misaligned(
        &self,
        swizzle: Swizzle,
        base: i64,
        mut lane: usize,
        mut thread: i64,
    ) -> Error {
        let Vectors { given, vector, .. } = self.vectors;
        while swizzle.apply(base + self.block[lane]) % vector == 0 {
            (lane, thread) = (lane + 1, thread + 1);
        }
        let offset = swizzle.apply(base + self.block[lane]);
        let (starts, not) = (" starts a vector at element ", ", which is not a multiple of ");
        error!(
            Hardware,
            "misaligned access in ", given, ": thread ", thread, starts, offset, not, vector
        )
    }
}

/// One group of the block, moved and swizzled.
#[derive(Clone, Copy)]
struct Group {
    swizzle: Swizzle,
    base: i64,
    first: usize,
    end: usize,
}

/// One base for each remainder that was met, and the move that leads to it.
struct Bases {
    mask: i64,
    bases: [i64; MOST_BASES],
    indices: [i64; MOST_BASES],
    len: usize,
    /// A hash set of the remainders. A free slot holds -1.
    slots: [i64; 2 * MOST_BASES],
}

impl Bases {
    const fn new(start: i64, mask: i64) -> Self {
        let (bases, indices) = ([start; MOST_BASES], [0; MOST_BASES]);
        let mut set = Self { mask, bases, indices, len: 1, slots: [-1; 2 * MOST_BASES] };
        set.slots[Self::home(start & mask)] = start & mask;
        set
    }

    /// Whether the remainder is new.
    const fn insert(&mut self, base: i64, index: i64) -> Result<bool, Error> {
        let remainder = base & self.mask;
        let mut slot = Self::home(remainder);
        while self.slots[slot] >= 0 {
            if self.slots[slot] == remainder {
                return Ok(false);
            }
            slot = (slot + 1) % (2 * MOST_BASES);
        }
        let limit = "the access is too irregular to analyse: its period passes the limit of ";
        ensure!(self.len < MOST_BASES, Limit, limit, MOST_BASES, " instructions");
        (self.slots[slot], self.bases[self.len], self.indices[self.len]) = (remainder, base, index);
        self.len += 1;
        Ok(true)
    }

    const fn home(remainder: i64) -> usize {
        // A prime just under the number of slots spreads multiples of a power of two.
        (remainder % 8191) as usize
    }
}

const fn too_long(vectors: &Vectors) -> Error {
    let limit = " is too irregular to analyse: its period passes the limit of ";
    error!(Limit, vectors.given, limit, MOST_VISITS, " accesses")
}

pub(super) const fn max(a: i64, b: i64) -> i64 {
    if a > b { a } else { b }
}
