//! How many blocks share a multiprocessor.
//!
//! A kernel that starts before the previous one ends puts its blocks wherever room comes free. The
//! first multiprocessors to finish then fill up, and the others get less than their part. Blocks
//! that ask for more shared memory than they need leave no room for that.

use super::tile::LEAST_SHARED_BYTES;
use crate::layout::Properties;

/// What the system takes of the shared memory for each block.
const SYSTEM_BYTES: u32 = 1024;
/// Shared memory is handed out in pieces of this size.
const GRANULE: u32 = 128;

/// The blocks that a multiprocessor holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Residency {
    pub blocks: u32,
    /// What each asks for.
    pub shared_bytes: u32,
}

impl Residency {
    /// As many as fit, where the registers hold `by_registers`.
    pub fn most(card: &Properties, shared_bytes: u32, by_registers: u32) -> Self {
        let by_shared_memory = (card.shared_bytes + SYSTEM_BYTES) / (shared_bytes + SYSTEM_BYTES);
        Self { blocks: by_shared_memory.min(by_registers), shared_bytes }
    }

    pub fn on_card(self, card: &Properties) -> u32 {
        self.blocks * card.multiprocessors
    }

    /// The rounds in which the card gets through this many pieces of work, one for each block.
    pub fn rounds(self, card: &Properties, pieces: u32) -> u32 {
        pieces.div_ceil(self.on_card(card))
    }

    /// The fewest blocks that get through the pieces in so many rounds.
    pub fn evened(self, card: &Properties, pieces: u32, rounds: u32) -> Self {
        // Holding it to one would take more shared memory than the kernels may ask for.
        let blocks = pieces.div_ceil(card.multiprocessors).div_ceil(rounds).max(2);
        let leaves_most_idle = pieces < card.multiprocessors / 2;
        if blocks >= self.blocks || leaves_most_idle {
            return self;
        }
        let fits_one_more = (card.shared_bytes + SYSTEM_BYTES) / (blocks + 1) - SYSTEM_BYTES;
        let padded = (fits_one_more + 1).next_multiple_of(GRANULE).min(LEAST_SHARED_BYTES);
        Self { blocks, shared_bytes: padded.max(self.shared_bytes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_admits_just_the_blocks_that_the_rounds_need() {
        for card_bytes in [99 << 10, 163 << 10, 227 << 10] {
            let card = &Properties { shared_bytes: card_bytes, ..Properties::H100 };
            for (needed, pieces) in
                (1..32).flat_map(|n| (66..5000).step_by(97).map(move |p| (n, p)))
            {
                let most = Residency::most(card, needed << 10, 24);
                let rounds = most.rounds(card, pieces);
                let even = most.evened(card, pieces, rounds);
                assert!((most.shared_bytes..=LEAST_SHARED_BYTES).contains(&even.shared_bytes));
                assert_eq!(Residency::most(card, even.shared_bytes, 24), even);
                assert_eq!(even.rounds(card, pieces), rounds);
                let fewer = Residency { blocks: even.blocks - 1, ..even };
                assert!(even.blocks == 2 || fewer.rounds(card, pieces) > rounds, "{even:?}");
            }
        }
    }

    #[test]
    fn a_few_blocks_are_not_padded() {
        let most = Residency::most(&Properties::H100, 4096, 8);
        assert_eq!(most.evened(&Properties::H100, 7, 1), most);
    }
}
