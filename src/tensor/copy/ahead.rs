//! Fetches the next tile into the cache while this one is permuted and written.
//!
//! One core reads memory no faster than it does all the rest of a copy, so the two must overlap.

use core::cell::Cell;

/// The bytes in a cache line.
pub(super) const LINE: usize = 64;

/// The lines of a tile that are still to be fetched.
#[derive(Default)]
pub(super) struct Ahead<'a> {
    /// Where each run of a tile starts, from its first element, and the bytes in a run.
    runs: &'a [isize],
    run_bytes: usize,
    /// How many lines to fetch for each 1024 bytes of work.
    pace: usize,
    tile: Cell<*const u8>,
    next_run: Cell<usize>,
    line: Cell<*const u8>,
    end: Cell<*const u8>,
}

impl<'a> Ahead<'a> {
    /// `work` is the bytes that are permuted or written for each element of `src_size` bytes.
    #[cfg(feature = "std")]
    pub fn new(runs: &'a [isize], run_bytes: usize, src_size: usize, work: usize) -> Self {
        // A quarter more than the tile's own lines leaves room for those that runs share.
        let pace = if runs.is_empty() { 0 } else { (20 * src_size).div_ceil(work) };
        Self { runs, run_bytes, pace, next_run: Cell::new(runs.len()), ..Self::default() }
    }

    /// Starts on the tile whose first element is at `tile`.
    #[cfg(feature = "std")]
    pub fn aim(&self, tile: *const u8) {
        self.tile.set(tile);
        self.next_run.set(0);
        self.end.set(core::ptr::null());
    }

    /// Tells it that this many bytes were permuted, or were written.
    #[inline(always)]
    pub fn keep_pace(&self, bytes: usize) {
        let (mut line, mut end) = (self.line.get(), self.end.get());
        for _ in 0..(bytes * self.pace).div_ceil(1024) {
            if line >= end {
                let Some(run) = self.runs.get(self.next_run.get()) else { break };
                self.next_run.set(self.next_run.get() + 1);
                let start = self.tile.get().wrapping_offset(*run);
                (line, end) =
                    (start.map_addr(|at| at & !(LINE - 1)), start.wrapping_add(self.run_bytes));
            }
            prefetch(line);
            line = line.wrapping_add(LINE);
        }
        self.line.set(line);
        self.end.set(end);
    }
}

/// Asks for a line in the second cache. The address need not be valid.
#[inline(always)]
pub(super) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch cannot fault.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    let _ = address;
}
