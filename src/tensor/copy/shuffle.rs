//! Any permutation of a tile, by byte shuffles.
//!
//! Each vector of the destination is merged from a few windows of the source. Every vector has the
//! same pattern, so one set of indices and masks serves the whole tile. This is quick where few
//! windows are needed: short inner dimensions and wide elements, which a transpose cannot take.

use core::slice;

use fearless_simd::*;

use super::ahead::{Ahead, LINE};
use super::permutation::repeat;
use super::transpose::{PAGE, load, starts};
use crate::layout::Loop;

/// The widest vector, and the slack that a scratch buffer needs at its end.
pub(super) const WIDEST: usize = 64;
const NARROW: usize = 16;
/// This many vectors are made together. They share each window's masks, and their loads do not
/// wait for each other's stores.
const BATCH: usize = 4;
/// The bytes that are made between two fetches ahead.
const BURST: usize = 512;
/// The lines in a set of the first cache, on most processors.
const MOST_IN_SET: u8 = 8;

#[derive(Clone, Copy)]
struct Window {
    /// Where it starts, from the source of the vector's first byte.
    start: isize,
    /// Which of its bytes are used, and which of the vector's they become.
    reads: u64,
    writes: u64,
}

pub(super) struct Shuffle {
    /// The bytes in a vector, and how many of them are used.
    width: usize,
    used: usize,
    windows: Vec<Window>,
    /// For each byte of a vector, its place in its window.
    indices: [u8; WIDEST],
    /// The loops around a vector, and the one that is cut into vectors.
    outer: Vec<Loop<2>>,
    cut: Loop<2>,
    turns_in_vector: usize,
    /// Each vector's offset on each side, in rising order of the destination's.
    vectors: [Vec<isize>; 2],
}

/// Runs `$body` for each batch, with the usual numbers of windows made constants.
macro_rules! for_each_batch {
    ($shuffle:ident, $windows:ident, $ahead:ident, $body:expr) => {
        match $windows[..] {
            [a] => $shuffle.for_each_batch(&[a], $ahead, $body),
            [a, b] => $shuffle.for_each_batch(&[a, b], $ahead, $body),
            [a, b, c] => $shuffle.for_each_batch(&[a, b, c], $ahead, $body),
            [a, b, c, d] => $shuffle.for_each_batch(&[a, b, c, d], $ahead, $body),
            _ => $shuffle.for_each_batch(&$windows, $ahead, $body),
        }
    };
}

impl Shuffle {
    /// `loops` are in bytes, in the destination's order, and end in a contiguous one.
    pub fn new(level: Level, loops: &[Loop<2>]) -> Self {
        let width = match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => WIDEST,
            _ => NARROW,
        };
        let (mut outer, mut sources) = (loops.to_vec(), Vec::with_capacity(width));
        let (mut cut, mut turns_in_vector) = (Loop::ONCE, 1);
        sources.push(0);
        while turns_in_vector == cut.length
            && let Some(next) = outer.pop_if(|next| next.strides[0] == sources.len() as isize)
        {
            (cut, turns_in_vector) = (next, next.length.min(width / sources.len()));
            repeat(&mut sources, turns_in_vector, next.strides[1]);
        }
        let mut bytes: [u8; WIDEST] = core::array::from_fn(|byte| byte as u8);
        let bytes = &mut bytes[..sources.len()];
        bytes.sort_unstable_by_key(|&byte| sources[usize::from(byte)]);
        let (mut windows, mut indices) = (Vec::<Window>::with_capacity(width), [0; WIDEST]);
        for (byte, source) in bytes.iter().map(|&byte| (byte, sources[usize::from(byte)])) {
            if windows.last().is_none_or(|window| source - window.start >= width as isize) {
                windows.push(Window { start: source, reads: 0, writes: 0 });
            }
            let window = windows.last_mut().expect("there is a window");
            indices[usize::from(byte)] = (source - window.start) as u8;
            window.reads |= 1 << (source - window.start);
            window.writes |= 1 << byte;
        }
        let (used, vectors) = (sources.len(), Default::default());
        Self { width, used, windows, indices, outer, cut, turns_in_vector, vectors }
    }

    /// How many loads make this many bytes.
    pub fn loads_for(&self, bytes: usize) -> usize {
        self.windows.len() * bytes / self.used
    }

    /// Whether so many windows share a set of the first cache that they push each other out.
    pub fn crowds_the_cache(&self) -> bool {
        let mut sets = [0; PAGE / LINE];
        self.windows.iter().any(|window| {
            let set = &mut sets[window.start as usize % PAGE / LINE];
            *set += 1;
            *set > MOST_IN_SET
        })
    }

    /// Whether masks keep it to the tile's own bytes.
    pub fn is_exact(&self) -> bool {
        self.width == WIDEST
    }

    /// Readies it to [`run`](Self::run).
    pub fn list_vectors(&mut self) {
        let counts = self.counts_rows();
        let cuts =
            starts(self.cut.length, if counts { self.cut.length } else { self.turns_in_vector });
        let count = self.outer.iter().fold(cuts.len(), |count, level| count * level.length);
        for (side, offsets) in self.vectors.iter_mut().enumerate() {
            offsets.reserve(count + BATCH);
            offsets.extend(cuts.clone().map(|turn| turn as isize * self.cut.strides[side]));
            self.outer
                .iter()
                .rev()
                .for_each(|level| repeat(offsets, level.length, level.strides[side]));
            if !counts {
                offsets.resize(count.next_multiple_of(BATCH), offsets[count - 1]);
            }
        }
    }

    /// Whether only each row's first vector is listed. Counting is quicker than reading a list.
    fn counts_rows(&self) -> bool {
        self.cut.length > 3 * self.turns_in_vector && self.windows.len() <= 4
    }

    /// Calls `body` with the windows, and the offsets of up to a batch of vectors on both sides.
    #[inline(always)]
    fn for_each_batch<W>(
        &self,
        windows: &[W],
        ahead: &Ahead,
        body: impl Fn(&[W], &[isize], &[isize]),
    ) {
        let [to, from] = &self.vectors;
        if windows.len() <= 4 && self.counts_rows() {
            let (turns, Loop { length, strides, .. }) = (self.turns_in_vector, self.cut);
            let [steps, last] =
                [turns, length - turns].map(|turn| strides.map(|s| s * turn as isize));
            let burst = steps[0] * (BURST / self.width) as isize;
            for (mut to, mut from) in to.iter().copied().zip(from.iter().copied()) {
                let last = [to + last[0], from + last[1]];
                while to < last[0] {
                    let end = last[0].min(to + burst);
                    ahead.keep_pace((end - to) as usize);
                    while to < end {
                        body(windows, &[to], &[from]);
                        (to, from) = (to + steps[0], from + steps[1]);
                    }
                }
                body(windows, &last[..1], &last[1..]);
            }
            return;
        }
        let burst = BURST / self.width;
        for (to, from) in to.chunks(burst).zip(from.chunks(burst)) {
            ahead.keep_pace(burst * self.used);
            for (to, from) in to.as_chunks::<BATCH>().0.iter().zip(from.as_chunks::<BATCH>().0) {
                body(windows, &{ *to }, &{ *from });
            }
        }
    }

    /// # Safety
    /// `level` is the one that it was made for, and the loops stay within each side. Unless it is
    /// exact, both sides are wholly initialised and end in slack.
    pub unsafe fn run(&self, level: Level, dst: *mut u8, src: *const u8, ahead: &Ahead) {
        #[cfg(target_arch = "x86_64")]
        if self.is_exact() {
            // SAFETY: the caller's promise; that level has these instructions.
            return unsafe { self.merge_masked(dst, src, ahead) };
        }
        // SAFETY: the caller's promise.
        dispatch!(level, simd => unsafe { self.merge(simd, dst, src, ahead) });
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    unsafe fn merge_masked(&self, dst: *mut u8, src: *const u8, ahead: &Ahead) {
        use core::arch::x86_64::*;
        // SAFETY: the array holds a vector.
        let indices = unsafe { _mm512_loadu_si512(self.indices.as_ptr().cast()) };
        let (windows, used) = (&self.windows, u64::MAX >> (64 - self.used));
        for_each_batch!(self, windows, ahead, |windows, to, from| {
            let mut vectors = [_mm512_setzero_si512(); BATCH];
            for window in windows {
                for (vector, from) in vectors.iter_mut().zip(from) {
                    // SAFETY: the mask keeps to the tile's bytes.
                    let loaded = unsafe {
                        _mm512_maskz_loadu_epi8(
                            window.reads,
                            src.offset(from + window.start).cast(),
                        )
                    };
                    *vector = _mm512_mask_permutexvar_epi8(*vector, window.writes, indices, loaded);
                }
            }
            for (vector, to) in vectors.into_iter().zip(to) {
                // SAFETY: the mask keeps to the tile's bytes. A store is quicker without one.
                unsafe {
                    match used {
                        u64::MAX => _mm512_storeu_si512(dst.offset(*to).cast(), vector),
                        _ => _mm512_mask_storeu_epi8(dst.offset(*to).cast(), used, vector),
                    }
                }
            }
        });
    }

    /// A vector's unused bytes land where a later vector goes, or in padding.
    #[inline(always)]
    unsafe fn merge<S: Simd>(&self, simd: S, dst: *mut u8, src: *const u8, ahead: &Ahead) {
        // An index with its top bit set gives zero.
        let index = |window: &Window, byte: usize| {
            if window.writes >> byte & 1 == 1 { self.indices[byte] } else { 0x80 }
        };
        let windows = self
            .windows
            .iter()
            .map(|window| (window.start, u8x16::from_fn(simd, |byte| index(window, byte))));
        let windows: Vec<_> = windows.collect();
        for_each_batch!(
            self,
            windows,
            ahead,
            #[inline(always)]
            |windows, to, from| {
                let mut vectors = [u8x16::splat(simd, 0); BATCH];
                for (start, indices) in windows {
                    for (vector, from) in vectors.iter_mut().zip(from) {
                        // SAFETY: a window starts at an element, and ends in the slack at the latest.
                        let loaded: u8x16<S> = unsafe { load(simd, src.offset(from + start)) };
                        *vector |= loaded.swizzle_dyn_precise(*indices);
                    }
                }
                for (vector, to) in vectors.into_iter().zip(to) {
                    // SAFETY: as for a window.
                    vector
                        .store_slice(unsafe { slice::from_raw_parts_mut(dst.offset(*to), NARROW) });
                }
            }
        );
    }
}
