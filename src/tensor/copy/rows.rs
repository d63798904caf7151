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
    match bytes {
        ..=2 => each_row!(in_pieces::<1>),
        3..=4 => each_row!(in_pieces::<2>),
        5..=8 => each_row!(in_pieces::<4>),
        9..16 => each_row!(in_pieces::<8>),
        16 => each_row!(|src, dst, _| copy_nonoverlapping(src, dst, 16)),
        17..=32 => each_row!(in_pieces::<16>),
        33..=64 => each_row!(in_pieces::<32>),
        65..=128 => each_row!(in_pieces::<64>),
        #[cfg(target_arch = "x86_64")]
        256.. if let Some(ahead) = ends.stream => {
            let pitch = rows.outer.strides[0].wrapping_mul(size as isize);
            each_row!(|src, dst, bytes| streamed(src, dst, bytes, pitch, ahead));
        }
        129..=2048 => vectorized(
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

/// Copies more than a line, in lines that are aligned but for the first and the last. For rows this
/// short, that beats a call of `memcpy`.
#[inline(always)]
unsafe fn in_lines(src: *const u8, dst: *mut u8, bytes: usize) {
    let (mut at, last) = (0, bytes - LINE);
    // SAFETY: every line lies in the row.
    unsafe {
        while at < last {
            copy_nonoverlapping(src.add(at), dst.add(at), LINE);
            at += LINE - dst.add(at).addr() % LINE;
        }
        copy_nonoverlapping(src.add(last), dst.add(last), LINE);
    }
}

/// Writes whole lines past the caches, which saves reading them first.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn streamed(
    src: *const u8,
    dst: *mut u8,
    bytes: usize,
    pitch: isize,
    ahead: &super::ahead::Ahead,
) {
    use super::ahead::prefetch;
    const BURST: usize = 8 * LINE;
    use core::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
    // A row's partial lines are read before they are written, which would hold up all later stores.
    let later = dst.wrapping_offset(pitch.wrapping_mul(8));
    for edge in [dst.wrapping_add(bytes), later, later.wrapping_add(bytes)] {
        if !edge.addr().is_multiple_of(LINE) {
            prefetch(edge);
        }
    }
    let head = dst.addr().wrapping_neg() % LINE;
    let end = bytes - (bytes - head) % LINE;
    // SAFETY: all three parts lie in the row, and the middle one is aligned.
    unsafe {
        copy_nonoverlapping(src, dst, head);
        for line in (head..end).step_by(LINE) {
            if (line - head).is_multiple_of(BURST) {
                ahead.keep_pace(BURST.min(end - line));
            }
            for at in [0, 16, 32, 48] {
                _mm_stream_si128(
                    dst.add(line + at).cast(),
                    _mm_loadu_si128(src.add(line + at).cast()),
                );
            }
        }
        copy_nonoverlapping(src.add(end), dst.add(end), bytes - end);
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
