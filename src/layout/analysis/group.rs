//! Counts banks or sectors for the threads that the hardware serves together.
//!
//! These loops are most of a proof's compile time, so they make no calls.

use super::access::Vectors;
use crate::layout::Swizzle;
use crate::tri;

pub(super) const WARP: usize = 32;
pub(super) const BANKS: i64 = 32;
pub(super) const BANK_BYTES: i64 = 4;
pub(super) const LINE_BYTES: i64 = BANKS * BANK_BYTES;
pub(super) const SECTOR_BYTES: i64 = 32;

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

impl Measure {
    /// The threads in a group: a phase of shared memory, or a warp.
    pub const fn group(self, vectors: &Vectors) -> usize {
        match self {
            Self::BankDepth => phase_lanes(vectors.bytes()),
            Self::Sectors | Self::SpareSectors => WARP,
        }
    }
}

/// How many lanes shared memory serves at once, if each moves `bytes` bytes.
pub(super) const fn phase_lanes(bytes: i64) -> usize {
    (LINE_BYTES / max(bytes, BANK_BYTES)) as usize
}

/// A [`Measure`] of one access under one swizzle. A group is given as its offsets from a base.
pub(super) struct Meter {
    measure: Measure,
    group: usize,
    /// The swizzle is `x ^ (x & source) << left >> right`.
    source: i64,
    left: u32,
    right: u32,
    element_bytes: i64,
    vector: i64,
}

impl Meter {
    pub const fn new(vectors: &Vectors, measure: Measure, swizzle: Swizzle) -> Self {
        let (group, element_bytes) = (measure.group(vectors), vectors.element_bytes);
        Self { measure, group, element_bytes, ..Self::banks(vectors.vector, swizzle) }
    }

    /// The bank depth of vectors of `vector` single bytes.
    pub const fn banks(vector: i64, swizzle: Swizzle) -> Self {
        let (left, right) = (max(-swizzle.shift(), 0) as u32, max(swizzle.shift(), 0) as u32);
        let (group, source) = (phase_lanes(vector), swizzle.source_mask());
        Self { measure: Measure::BankDepth, group, source, left, right, element_bytes: 1, vector }
    }

    /// The group of `block` that starts at `first`, and where it ends.
    pub const fn group_at<'a>(&self, block: &'a [i64], first: usize) -> (&'a [i64], usize) {
        if first == 0 && block.len() <= self.group {
            return (block, block.len());
        }
        let end = if first + self.group < block.len() { first + self.group } else { block.len() };
        (block.split_at(end).0.split_at(first).1, end)
    }

    /// A quick test. False only if the group is aligned and counts at most `known`.
    pub const fn may_exceed(&self, mut group: &[i64], base: i64, known: i64) -> bool {
        if known < 1 || self.left > 0 || !matches!(self.measure, Measure::BankDepth) {
            return true;
        }
        let (source, right) = (self.source, self.right);
        let (word, line) =
            (-max(BANK_BYTES / self.element_bytes, 1), LINE_BYTES / self.element_bytes - 1);
        // Two lanes on one word count twice here, unless they are neighbours.
        let (mut depths, mut last, mut bits) = ([0_i64; LINE_BYTES as usize], None, 0);
        while let [offset, rest @ ..] = group {
            let plain = base + *offset;
            let swizzled = plain ^ (plain & source) >> right;
            bits |= swizzled;
            if !matches!(last, Some(last) if last == swizzled & word) {
                let depth = &mut depths[(swizzled & word & line) as usize];
                if *depth == known {
                    return true;
                }
                *depth += 1;
                last = Some(swizzled & word);
            }
            group = rest;
        }
        bits & (self.vector - 1) != 0
    }

    /// The measure, or else the first lane whose vector is misaligned.
    #[inline]
    pub const fn count(&self, group: &[i64], base: i64) -> Result<i64, i64> {
        let bytes = self.element_bytes * self.vector;
        if let Measure::BankDepth = self.measure {
            return Ok(tri!(self.tally(group, base, max(BANK_BYTES, bytes))).1);
        }
        let sectors = tri!(self.tally(group, base, SECTOR_BYTES)).0;
        if let Measure::Sectors = self.measure {
            return Ok(sectors);
        }
        let vectors = tri!(self.tally(group, base, bytes)).0;
        Ok(sectors - ((vectors * bytes - 1) / SECTOR_BYTES + 1))
    }

    /// Sorts the distinct units of `unit_bytes` into bins, as a phase's units fall on the banks.
    /// Gives their number, and the most in one bin.
    #[inline(always)]
    const fn tally(&self, group: &[i64], base: i64, unit_bytes: i64) -> Result<(i64, i64), i64> {
        const NONE: u8 = WARP as u8;
        let to_unit = (unit_bytes / self.element_bytes).trailing_zeros();
        let (misaligned, bin_mask) = (self.vector - 1, (self.group - 1) % WARP);
        let (mut units, mut earlier, mut latest) = ([0; WARP], [NONE; WARP], [NONE; WARP]);
        let (mut distinct, mut deepest, mut lane, lanes) = (0, 0, 0, group.len());
        while lane < lanes {
            let plain = base + group[lane];
            let offset = plain ^ (plain & self.source) << self.left >> self.right;
            if offset & misaligned != 0 {
                return Err(lane as i64);
            }
            let unit = offset >> to_unit;
            let bin = unit as usize & bin_mask;
            let (mut other, mut depth) = (latest[bin], 1);
            while other < NONE && units[other as usize] != unit {
                other = earlier[other as usize];
                depth += 1;
            }
            if other >= NONE {
                units[distinct] = unit;
                earlier[distinct] = latest[bin];
                latest[bin] = distinct as u8;
                distinct += 1;
                if depth > deepest {
                    deepest = depth;
                }
            }
            lane += 1;
        }
        Ok((distinct as i64, deepest))
    }
}

pub(super) const fn max(a: i64, b: i64) -> i64 {
    if a > b { a } else { b }
}
