//! Finds the worst instruction of an access by looking at one period of it.
//!
//! The threads fall into groups that the hardware serves together. Past a first block of threads,
//! every group is one of the block's groups moved by some base, and only the base's remainder by
//! the period of the swizzle and the banks changes how the group behaves.
//!
//! Less still matters under a swizzle. A bit of the base that meets no bit of the block, and no
//! carry, is added as XOR would add it. That only renames the banks.

use super::access::Vectors;
use super::group::{BANK_BYTES, LINE_BYTES, Measure, Meter, SECTOR_BYTES, max};
use crate::error::Error;
use crate::layout::{Leaves, Swizzle};
use crate::{ensure, error, tri};

const MOST_THREADS: usize = 1024;
const MOST_BASES: usize = 4096;
/// The work that a proof or a whole solve may do, in threads visited. It keeps a constant under a
/// second of compile time, and inside the compiler's limit on evaluation.
pub(super) const BUDGET: i64 = 80_000;
/// What finding a base costs, and what starting on a group does, in the same unit.
const OVERHEAD: i64 = 4;

/// The group with the highest count.
#[derive(Clone, Copy)]
pub(super) struct Worst {
    pub count: i64,
    /// Its threads are `first_thread..end_thread`.
    pub first_thread: i64,
    pub end_thread: i64,
    pub step: i64,
}

/// An access, as a block of threads and the leaves that move it. The swizzle is left open.
pub(super) struct Period {
    vectors: Vectors,
    measure: Measure,
    block: [i64; MOST_THREADS],
    block_len: usize,
    /// Every bit that is set in an offset of the block.
    block_bits: i64,
    /// The index `thread + threads * step`, without the block's digits, to the base.
    moves: Leaves,
}

/// One search of a [`Period`].
struct Search<'a> {
    period: &'a Period,
    meter: Meter,
    worst: Worst,
    budget: &'a mut i64,
}

impl Vectors {
    pub const fn worst(&self, measure: Measure) -> Result<Worst, Error> {
        tri!(Period::new(self, measure)).worst(self.given.swizzle(), i64::MAX, &mut { BUDGET })
    }
}

impl Period {
    pub const fn new(vectors: &Vectors, measure: Measure) -> Result<Self, Error> {
        let (count, limit) = (vectors.threads.size(), " threads, and a block at most ");
        ensure!(
            count <= MOST_THREADS as i64,
            Hardware,
            vectors.given,
            " has ",
            count,
            limit,
            MOST_THREADS
        );
        let (mut block, mut block_len, mut block_bits) = ([0; MOST_THREADS], 1_usize, 0);
        let (threads, steps) =
            (Leaves::of(&vectors.threads, true), Leaves::of(&vectors.steps, true));
        let (mut moves, mut leaf) = (Leaves::new(), 0);
        while leaf < threads.len {
            let (size, stride) = (threads.sizes[leaf], threads.strides[leaf]);
            // The block grows until it is a whole number of groups.
            let lacking = ((measure.group(vectors) as i64 - 1) >> block_len.trailing_zeros()) + 1;
            let (taken, before) = (if size % lacking == 0 { lacking } else { size }, block_len);
            while block_len < before * taken as usize {
                block[block_len] = block[block_len - before] + stride;
                block_bits |= block[block_len];
                block_len += 1;
            }
            if taken < size {
                moves.push(size / taken, stride * taken);
            }
            leaf += 1;
        }
        while leaf < threads.len + steps.len {
            moves.push(steps.sizes[leaf - threads.len], steps.strides[leaf - threads.len]);
            leaf += 1;
        }
        Ok(Self { vectors: *vectors, measure, block, block_len, block_bits, moves })
    }

    /// The worst group under this swizzle, or the first whose count reaches `enough`. The block
    /// itself is always counted in full.
    pub const fn worst(
        &self,
        swizzle: Swizzle,
        enough: i64,
        budget: &mut i64,
    ) -> Result<Worst, Error> {
        let worst = Worst { count: -1, first_thread: 0, end_thread: 0, step: 0 };
        let meter = Meter::new(&self.vectors, self.measure, swizzle);
        let mut search = Search { period: self, meter, worst, budget };
        tri!(search.visit(self.vectors.given.start(), 0));
        if search.worst.count < enough {
            tri!(search.visit_moves(swizzle, enough));
        }
        Ok(search.worst)
    }

    /// The bits of a base that can change a group's count or its alignment.
    const fn mask(&self, swizzle: Swizzle) -> i64 {
        let bytes = match self.measure {
            _ if !swizzle.is_none() => LINE_BYTES,
            Measure::BankDepth => max(BANK_BYTES, self.vectors.bytes()),
            Measure::Sectors | Measure::SpareSectors => SECTOR_BYTES,
        };
        max(bytes / self.vectors.element_bytes, swizzle.period()) - 1
    }

    /// The bits of a base that meet a bit of the block, or a carry.
    const fn meeting(&self, base: i64) -> i64 {
        base & (self.block_bits | base.wrapping_add(self.block_bits) ^ base)
    }

    const fn bits_never_meet(&self, mask: i64) -> bool {
        let start = self.vectors.given.start();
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

    /// How many steps along `leaf` stay below every bit that anything else sets.
    const fn lone_steps(&self, leaf: usize) -> i64 {
        let (stride, mut other) = (self.moves.strides[leaf], 0);
        let mut bits = self.block_bits | self.vectors.given.start() | 1 << 62;
        while other < self.moves.len {
            bits |= if other == leaf { 0 } else { self.moves.strides[other] };
            other += 1;
        }
        if stride > 0 && stride.count_ones() == 1 {
            max((1 << bits.trailing_zeros()) / stride, 1)
        } else {
            1
        }
    }
}

impl Search<'_> {
    /// Visits one base for each remainder that the moves reach.
    const fn visit_moves(&mut self, swizzle: Swizzle, enough: i64) -> Result<(), Error> {
        let (period, start) = (self.period, self.period.vectors.given.start());
        let by_xor = !swizzle.is_none() && period.vectors.is_plainly_aligned(swizzle);
        // The highest bit that a swizzle reads carries out of the period, so it too acts by XOR.
        let mask = period.mask(swizzle) >> (by_xor && swizzle.shift() > 0) as u32;
        if by_xor && period.bits_never_meet(mask) {
            return Ok(());
        }
        let (mut bases, mut indices, mut len) = ([start; MOST_BASES], [0; MOST_BASES], 1);
        let (mut reached, mut counted) = (Set::EMPTY, Set::EMPTY);
        reached.insert(start & mask);
        counted.insert(period.meeting(start) & mask);
        let (mut weight, mut leaf) = (1, 0);
        while leaf < period.moves.len {
            let (size, stride) = (period.moves.sizes[leaf], period.moves.strides[leaf]);
            let (known, step) = (len, if by_xor { period.lone_steps(leaf) } else { 1 });
            let (mut from, mut digit) = (0, step);
            while from < known && step < size {
                let (base, index) = (bases[from] + digit * stride, indices[from] + digit * weight);
                *self.budget -= OVERHEAD;
                let is_new = reached.insert(base & mask);
                if is_new {
                    if len == MOST_BASES {
                        return Err(self.too_long());
                    }
                    (bases[len], indices[len]) = (base, index);
                    len += 1;
                    if !by_xor || counted.insert(period.meeting(base) & mask) {
                        tri!(self.visit(base, index));
                        if self.worst.count >= enough {
                            return Ok(());
                        }
                    }
                }
                // Past a known remainder, the walk from that one covers the rest of this one.
                if is_new && digit < size - step {
                    digit += step;
                } else {
                    (from, digit) = (from + 1, step);
                }
            }
            weight *= size;
            leaf += 1;
        }
        Ok(())
    }

    /// Counts each group of the block at this base. `index` numbers the move.
    const fn visit(&mut self, base: i64, index: i64) -> Result<(), Error> {
        let (block, mut first) = (self.period.block.split_at(self.period.block_len).0, 0);
        while first < block.len() {
            let (group, end) = self.meter.group_at(block, first);
            *self.budget -= OVERHEAD + group.len() as i64;
            if *self.budget < 0 {
                return Err(self.too_long());
            }
            if self.meter.may_exceed(group, base, self.worst.count) {
                *self.budget -= 2 * group.len() as i64;
                let (moved, threads) =
                    (index * block.len() as i64, self.period.vectors.threads.size());
                let (thread, step) = (moved % threads, moved / threads);
                let (first_thread, end_thread) = (thread + first as i64, thread + end as i64);
                match self.meter.count(group, base) {
                    Err(lane) => return Err(self.misaligned(first_thread + lane, step)),
                    Ok(count) if count > self.worst.count => {
                        self.worst = Worst { count, first_thread, end_thread, step };
                    }
                    Ok(_) => {}
                }
            }
            first = end;
        }
        Ok(())
    }

    const fn misaligned(&self, thread: i64, step: i64) -> Error {
        let vectors = &self.period.vectors;
        let (starts, not) = (" starts a vector at element ", ", which is not a multiple of ");
        let (given, offset) = (vectors.given, vectors.offset(thread, step));
        error!(
            Hardware,
            "misaligned access in ",
            given,
            ": thread ",
            thread,
            starts,
            offset,
            not,
            vectors.vector
        )
    }

    const fn too_long(&self) -> Error {
        let limit = " repeats too seldom to analyse: the limits are ";
        let given = self.period.vectors.given;
        error!(Limit, given, limit, MOST_BASES, " distinct instructions and ", BUDGET, " steps")
    }
}

/// A hash set of up to [`MOST_BASES`] numbers that are not negative.
struct Set([i64; Self::SLOTS]);

impl Set {
    /// A prime spreads the multiples of a power of two.
    const SLOTS: usize = 8191;
    const EMPTY: Self = Self([-1; Self::SLOTS]);

    /// Whether the number is new.
    const fn insert(&mut self, number: i64) -> bool {
        let mut slot = (number % Self::SLOTS as i64) as usize;
        while self.0[slot] >= 0 && self.0[slot] != number {
            slot = (slot + 1) % Self::SLOTS;
        }
        let is_new = self.0[slot] < 0;
        self.0[slot] = number;
        is_new
    }
}
