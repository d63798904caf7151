//! How the threads of a linear fill pass lanes on, so that each gets a vector that is aligned.
//!
//! Shelf `k` has word `k` of each thread's vector, continued by the next thread's. So the words of a
//! vector that starts in any lane lie on successive shelves, and neighbours use different banks.

use super::linear::Thread;
use super::sweep::{SECTOR_VECTORS, THREADS};
use super::words::Word;
use crate::element::ScalarKind;
use crate::trace::{Context, Value};

impl Thread {
    /// Of a vector of `count` words: how many it can touch once it is shifted.
    fn reach(&self, count: u32) -> u32 {
        count + u32::from(self.lanes > count)
    }

    /// Fills twice as many shelves as the vector has words, from the word `start` on.
    pub fn offer(&self, cx: &Context, start: Value<u32>, vector: &[Word]) {
        let count = vector.len() as u32;
        for k in 0..count - 1 + self.reach(count) {
            let first = self.stages.bounded(start + (cx.thread() - k / count) % THREADS);
            self.stages.shelves.store(first + k * THREADS, vector[(k % count) as usize]);
        }
    }

    /// How far from a thread's first word lies that of the vector that starts `lead` lanes earlier.
    pub fn distance(&self, lead: Value<u32>, count: usize) -> Value<u32> {
        let (count, sector) = (count as u32, SECTOR_VECTORS as u32);
        let lane = sector * self.lanes - lead;
        lane / (self.lanes / count) % count * THREADS + lane / self.lanes - sector
    }

    /// That vector. `start` includes the [`distance`](Self::distance).
    pub fn take(
        &self,
        cx: &Context,
        start: Value<u32>,
        lead: Value<u32>,
        count: usize,
    ) -> Vec<Word> {
        // The threads that overlap the previous block store nothing.
        let first = self.stages.bounded(start + cx.thread().max(SECTOR_VECTORS as u32));
        let load = |k| self.stages.shelves.load(first + k * THREADS);
        let words = Vec::from_iter((0..self.reach(count as u32)).map(load));
        if words.len() == count {
            return words;
        }
        let shift = -lead * (32 * count as u32 / self.lanes) % 32;
        let joined = |two: &[Word]| {
            let [low, high] = [0, 1].map(|k| two[k].cast_to(ScalarKind::U64));
            ((high << 32 | low) >> shift).cast_to(ScalarKind::U32)
        };
        words.windows(2).map(joined).collect()
    }
}
