//! Copies of contiguous rows of bytes.

use core::ptr::copy_nonoverlapping;

use super::ahead::LINE;
use super::job::Ends;
use super::mover::Rows;
use crate::tensor::simd::vectorized;

/// Copies contiguous rows of elements of `size` bytes. If the ends stream, the thread must call
/// [`finish_streaming`] before anything else touches what it wrote.
///
/// # Safety
/// As for a [`Mover`](super::mover::Mover), without a swizzle.
pub(super) unsafe fn copy(ends: &Ends, rows: &Rows, size: usize) {
    let (dst, src, rows, bytes) = (ends.dst, ends.src, *rows, rows.inner.length * size);
    macro_rules! each_row {
        ($copy:expr) => {
            rows.for_each(
                #[inline(always)]
                move |[to, from]| {
                    // SAFETY: the caller's promise.
                    unsafe { $copy(src.add(from * size), dst.add(to * size), bytes) }
                },
            )
        };
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(ahead) = ends.stream {
        let pitch = rows.outer.strides[0].wrapping_mul(size as isize);
        // A short row by itself has few whole lines.
        if bytes >= if pitch == bytes as isize { LINE } else { 4 * LINE } {
            let stream = &mut super::stream::Stream::new(ahead, pitch);
            // SAFETY: the caller's promise.
            unsafe {
                rows.for_each(
                    #[inline(always)]
                    |[to, from]| stream.row(src.add(from * size), dst.add(to * size), bytes),
                );
                return stream.flush();
            }
        }
    }
    match bytes {
        ..=2 => each_row!(in_pieces::<1>),
        3..=4 => each_row!(in_pieces::<2>),
        5..=8 => each_row!(in_pieces::<4>),
        9..16 => each_row!(in_pieces::<8>),
        16 => each_row!(|src, dst, _| copy_nonoverlapping(src, dst, 16)),
        17..=32 => each_row!(in_pieces::<16>),
        33..=64 => each_row!(in_pieces::<32>),
        65..128 => vectorized(
            bytes,
            #[inline(always)]
            move || each_row!(in_halves),
        ),
        128..=65536 => vectorized(
            bytes,
            #[inline(always)]
            move || each_row!(in_lines),
        ),
        _ => each_row!(copy_nonoverlapping),
    }
}

/// Copies from `PIECE` to twice `PIECE` bytes as two pieces that may overlap.
#[inline(always)]
unsafe fn in_pieces<const PIECE: usize>(src: *const u8, dst: *mut u8, bytes: usize) {
    // SAFETY: both pieces lie in the row.
    unsafe {
        for start in [0, bytes - PIECE] {
            // Left to itself, the compiler stores a long piece backwards, against the prefetcher.
            for at in (0..PIECE).step_by(16) {
                copy_nonoverlapping(src.add(start + at), dst.add(start + at), PIECE.min(16));
            }
        }
    }
}

/// Copies `PIECE` bytes at a time from `at` on, as long as `end` is not passed. Returns how far.
#[inline(always)]
unsafe fn pieces<const PIECE: usize>(
    src: *const u8,
    dst: *mut u8,
    mut at: usize,
    end: usize,
) -> usize {
    while at + PIECE <= end {
        // SAFETY: the piece lies in the row.
        unsafe { copy_nonoverlapping(src.add(at), dst.add(at), PIECE) };
        at += PIECE;
        // Keeps the loop from becoming a call of `memcpy`, which is slower but on very long rows.
        core::hint::black_box(());
    }
    at
}

/// Copies more than half a line, in halves that need not be aligned.
#[inline(always)]
unsafe fn in_halves(src: *const u8, dst: *mut u8, bytes: usize) {
    const HALF: usize = LINE / 2;
    // SAFETY: every piece lies in the row.
    unsafe {
        pieces::<HALF>(src, dst, 0, bytes - 1);
        copy_nonoverlapping(src.add(bytes - HALF), dst.add(bytes - HALF), HALF);
    }
}

/// Copies more than a line, with aligned stores but for the first and the last 16 bytes.
#[inline(always)]
unsafe fn in_lines(src: *const u8, dst: *mut u8, bytes: usize) {
    // SAFETY: every piece lies in the row.
    unsafe {
        let piece = |at: usize, length| {
            copy_nonoverlapping(src.add(at), dst.add(at), length);
            length
        };
        let mut at = piece(0, 16) - dst.addr() % 16;
        for length in [16, 32] {
            if (dst.addr() + at) & length != 0 {
                at += piece(at, length);
            }
        }
        at = pieces::<LINE>(src, dst, at, bytes);
        for length in [32, 16] {
            if at + length <= bytes {
                at += piece(at, length);
            }
        }
        if at < bytes {
            piece(bytes - 16, 16);
        }
    }
}

/// Orders this thread's streamed writes before its later ones.
pub(super) fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        core::arch::x86_64::_mm_sfence();
    }
}
