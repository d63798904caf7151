//! How the threads of a linear fill pass lanes on, so that each gets a vector that is aligned.
//!
//! Shelf `k` has word `k` of each thread's vector, continued by the next thread's. So the words of a
//! vector that starts in any lane lie on successive shelves, and neighbours use different banks.

use super::linear::Thread;
use super::sweep::{SECTOR_VECTORS, THREADS};
use super::words::Word;
use crate::element::ScalarKind;
use crate::trace::{Context, Value};

/// A thread's own element among a run's first and last few, which a whole vector may not cover.
#[derive(Clone, Copy)]
pub struct Edge {
    /// Whether it has one, among the lanes that its block offers.
    exists: Value<bool>,
    /// Its place among those lanes.
    lane: Value<u32>,
    column: Value<u32>,
    /// In a row at offset zero.
    offset: Value<u64>,
}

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

    /// A run's ragged ends are shared out, an element to a thread. One thread that stored them all
    /// would take several times as long over a turn, and its block would wait.
    pub fn edge(&self, cx: &Context, is_wanted: Value<bool>) -> Edge {
        let (thread, lanes, place, end) = (cx.thread(), self.lanes, self.place, self.run.2[1]);
        let is_first = thread.lt(lanes);
        let column = is_first.select(thread, end - 2 * lanes + thread);
        let ahead = column - place.column;
        let lane = ahead + thread * lanes;
        let is_own = is_first | (thread.lt(2 * lanes) & column.ge(lanes));
        Edge {
            exists: is_wanted & is_own & lane.lt(THREADS * lanes),
            lane,
            column,
            offset: place.offset + ahead.cast::<i32>().cast::<u64>(),
        }
    }

    /// Stores it from the vectors offered at `start`, if the block stores a partial vector there.
    /// The row's vectors start `lead` lanes early, at `offset`.
    pub fn store_edge(
        &self,
        cx: &mut Context,
        edge: Edge,
        start: Value<u32>,
        offset: Value<u64>,
        lead: Value<u32>,
    ) {
        let (lanes, vector_end, overlap) = (self.lanes, self.run.2[2], SECTOR_VECTORS as u32);
        let in_word = lanes / self.words.stored() as u32;
        cx.when(edge.exists, |cx| {
            let is_in_block = (edge.lane + lead - overlap * lanes).lt((THREADS - overlap) * lanes);
            let is_partial = (edge.column - (edge.column + lead) % lanes).ge(vector_end);
            let at = start + edge.lane % lanes / in_word * THREADS + edge.lane / lanes;
            cx.when(is_in_block & is_partial, |_| {
                let word = self.stages.shelves.load(self.stages.bounded(at));
                let element =
                    self.element.unpacked(&[word >> (edge.lane % in_word * (32 / in_word))])[0];
                self.out.store(edge.offset + offset + lead.cast::<u64>(), element);
            });
        });
    }
}
