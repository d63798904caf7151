//! Writes whole lines past the caches, which saves reading them first.

use core::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
use core::ptr::{copy_nonoverlapping, null, null_mut};

use super::ahead::{Ahead, LINE, prefetch};

/// Rows of at least a line. Where one goes on from the last, their common line is whole too.
pub(super) struct Stream<'a> {
    ahead: &'a Ahead<'a>,
    /// The distance between the destination's rows.
    pitch: isize,
    /// Where the last row ends on each side. What it has in its last line is not written yet.
    dst_end: *mut u8,
    src_end: *const u8,
}

impl<'a> Stream<'a> {
    pub fn new(ahead: &'a Ahead<'a>, pitch: isize) -> Self {
        Self { ahead, pitch, dst_end: null_mut(), src_end: null() }
    }

    /// # Safety
    /// Both rows have `bytes` bytes, at least a line, and stay valid until the last [`Self::flush`].
    #[inline(always)]
    pub unsafe fn row(&mut self, src: *const u8, dst: *mut u8, bytes: usize) {
        const BURST: usize = 8 * LINE;
        let head = dst.addr().wrapping_neg() % LINE;
        // SAFETY: every part lies in this row or in the last, and whole lines are aligned.
        unsafe {
            if dst != self.dst_end {
                self.flush();
                self.fetch_edges(dst, bytes);
                copy_nonoverlapping(src, dst, head);
            } else if head > 0 {
                let joined = [self.src_end.sub(LINE), src].map(|at| *at.cast::<[u8; LINE]>());
                line(joined.as_flattened()[head..].as_ptr(), dst.add(head).sub(LINE));
            }
            let end = bytes - (bytes - head) % LINE;
            let mut at = head;
            self.ahead.keep_pace(bytes - (end - head) / BURST * BURST);
            while at < end {
                line(src.add(at), dst.add(at));
                at += LINE;
                if (at - head).is_multiple_of(BURST) {
                    self.ahead.keep_pace(BURST);
                }
            }
            (self.dst_end, self.src_end) = (dst.add(bytes), src.add(bytes));
        }
    }

    /// Partial lines are read before they are written, which would hold up all later stores.
    #[inline(always)]
    fn fetch_edges(&self, dst: *mut u8, bytes: usize) {
        let later = dst.wrapping_offset(self.pitch.wrapping_mul(8));
        for edge in [dst.wrapping_add(bytes), later, later.wrapping_add(bytes)] {
            if !edge.addr().is_multiple_of(LINE) && self.pitch != bytes as isize {
                prefetch(edge);
            }
        }
    }

    /// Writes the rest of the last row.
    ///
    /// # Safety
    /// That row is still valid.
    #[inline(always)]
    pub unsafe fn flush(&self) {
        if let tail @ 1.. = self.dst_end.addr() % LINE {
            // SAFETY: the row is longer than that.
            unsafe { copy_nonoverlapping(self.src_end.sub(tail), self.dst_end.sub(tail), tail) };
        }
    }
}

/// # Safety
/// Both hold a line, and `dst` is aligned.
#[inline(always)]
unsafe fn line(src: *const u8, dst: *mut u8) {
    for at in [0, 16, 32, 48] {
        // SAFETY: the caller's promise.
        unsafe { _mm_stream_si128(dst.add(at).cast(), _mm_loadu_si128(src.add(at).cast())) };
    }
}
