//! Shared-memory bank conflicts.

use super::access::{Access, Vectors};
use super::group::{BANK_BYTES, BANKS, Measure};
use super::period::Worst;
use crate::error::Error;
use crate::{error, tri};

impl Access {
    /// The most distinct 4-byte words that one phase asks of one of the 32 banks: 1 means no
    /// conflict. A phase is 32, 16 or 8 consecutive lanes, for accesses of up to 4, 8 or 16 bytes.
    /// A misaligned access is an error.
    pub const fn bank_conflicts(&self) -> Result<i64, Error> {
        Ok(tri!(tri!(self.0).worst(Measure::BankDepth)).count)
    }

    /// Proves that no instruction of any warp has a bank conflict. The error names two threads and
    /// their bank.
    pub const fn conflict_free(&self) -> Result<(), Error> {
        let vectors = tri!(self.0);
        let worst = tri!(vectors.worst(Measure::BankDepth));
        if worst.count == 1 { Ok(()) } else { Err(vectors.conflict(&worst)) }
    }
}

impl Vectors {
    /// The first 4-byte word of the element at `offset`.
    pub const fn word(&self, offset: i64) -> i128 {
        (offset as i128 * self.element_bytes as i128).div_euclid(BANK_BYTES as i128)
    }

    const fn conflict(&self, worst: &Worst) -> Error {
        // For each bank, the first thread on it, with its word and its offset.
        let mut holders: [Option<(i64, i128, i64)>; BANKS as usize] = [None; BANKS as usize];
        let mut thread = worst.first_thread;
        loop {
            let offset = self.offset(thread, worst.step);
            let word = self.word(offset);
            let bank = word.rem_euclid(BANKS as i128) as usize;
            match holders[bank] {
                None => holders[bank] = Some((thread, word, offset)),
                Some((_, held, _)) if held == word => {}
                Some((holder, _, held)) => {
                    return error!(
                        Hardware,
                        worst.count,
                        "-way bank conflict in ",
                        self.given,
                        ": lanes ",
                        holder % 32,
                        " and ",
                        thread % 32,
                        " of warp ",
                        thread / 32,
                        " both use bank ",
                        bank,
                        " (elements ",
                        held,
                        " and ",
                        offset,
                        ", in their ",
                        self.bytes(),
                        "-byte access number ",
                        worst.step,
                        ")"
                    );
                }
            }
            thread += 1;
        }
    }
}

/// One lane's use of one word.
#[cfg(feature = "std")]
pub(crate) struct WordUse {
    pub lane: i64,
    pub phase: i64,
    /// Which 128 bytes of memory hold the word.
    pub line: i64,
    pub bank: i64,
}

#[cfg(feature = "std")]
impl Access {
    /// The layout, its conflicts, and the words that one warp uses in the worst instruction.
    pub(crate) fn worst_instruction(
        &self,
    ) -> Result<(crate::layout::SwizzledLayout, i64, Vec<WordUse>), Error> {
        let vectors = self.0?;
        let worst = vectors.worst(Measure::BankDepth)?;
        let threads = (worst.first_thread / 32 * 32..vectors.threads.size()).take(32);
        let uses = (0..).zip(threads).flat_map(|(lane, thread)| {
            let (first, phase) = (
                vectors.word(vectors.offset(thread, worst.step)),
                lane / Measure::BankDepth.group(&vectors) as i64,
            );
            (first..=first + i128::from((vectors.bytes() - 1) / BANK_BYTES)).map(move |word| {
                let (line, bank) = (word.div_euclid(BANKS.into()), word.rem_euclid(BANKS.into()));
                WordUse { lane, phase, line: line as i64, bank: bank as i64 }
            })
        });
        Ok((vectors.given, worst.count, uses.collect()))
    }
}
