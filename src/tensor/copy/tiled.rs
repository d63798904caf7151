//! A large copy, one tile at a time.
//!
//! A tile holds long runs of both sides. A side that vectors cannot use as it lies goes through a
//! scratch buffer: the source is gathered into one for a cast, a swizzle or crowded rows, and the
//! destination is scattered from one for a swizzle, a stride, or writes that pass the caches.

use fearless_simd::Level;

use super::ahead::{Ahead, LINE};
use super::job::{Ends, Job};
use super::permutation::{Permutation, repeat};
use super::shuffle::WIDEST;
use super::transpose::{
    CROWDED_PITCH, MOST_ROWS, SECOND_CACHE_BYTES, is_nearly_crowded, loses_lines,
};
use crate::layout::strided_detail::moved;
use crate::layout::{Loop, LoopPlan, Strided, Swizzle};

/// This tile, its scratch buffers and the next tile's source all fit the second cache.
const MOST_BYTES: usize = 128 << 10;
/// Where both sides share rows, a tile that fits the first cache has runs that are long enough.
const MOST_ROWS_BYTES: usize = 32 << 10;
/// From this size, a source is so far from the core that fetching it ahead pays.
const FETCHED_BYTES: usize = 4 << 20;
/// Longer runs than this gain nothing.
const LONG_RUN: usize = 4096;

/// One value for each loop of the plan.
type PerLoop<T> = [T; Strided::MAX_RANK];

struct Tile<'a> {
    loops: &'a [Loop<2>],
    /// The bytes in an element of the destination.
    size: usize,
    /// For each side, the loops from its fastest to its slowest.
    orders: [PerLoop<usize>; 2],
    /// How many turns of each loop it takes.
    turns: PerLoop<usize>,
}

/// Where one side of a tile lies while it is permuted, in elements.
struct Place {
    strides: PerLoop<isize>,
    /// In a scratch buffer, the offset of the tile's first element and the buffer's length.
    scratch: Option<(usize, usize)>,
}

impl<'a> Tile<'a> {
    /// Doubles whichever side's run is shorter, until both are long or the tile is large.
    fn new(loops: &'a [Loop<2>], size: usize, most_bytes: usize) -> Self {
        let orders = [0, 1].map(|side| {
            let mut order: PerLoop<usize> = core::array::from_fn(|d| d);
            order[..loops.len()]
                .sort_by_key(|&d| loops[d].strides[side].unsigned_abs().wrapping_sub(1));
            order
        });
        let mut tile = Self { loops, size, orders, turns: [1; Strided::MAX_RANK] };
        let mut bytes = size;
        while bytes + bytes / 2 <= most_bytes {
            match [0, 1].map(|side| tile.run(side)).into_iter().flatten().min() {
                Some((run, d)) if run * size < LONG_RUN => {
                    let turns = loops[d].length.min(2 * tile.turns[d]);
                    (bytes, tile.turns[d]) = (bytes / tile.turns[d] * turns, turns);
                }
                _ => break,
            }
        }
        // The last tile moves back to fit, so even tiles repeat the least.
        for (turns, level) in tile.turns.iter_mut().zip(loops) {
            let even = level.length.div_ceil(level.length.div_ceil(*turns));
            let grain = (*turns / 4).clamp(1, LINE.div_ceil(size)).next_power_of_two();
            *turns = even.next_multiple_of(grain).min(*turns);
        }
        tile
    }

    fn order(&self, side: usize) -> &[usize] {
        &self.orders[side][..self.loops.len()]
    }

    /// The elements in a run of one side, and the loop that would lengthen it.
    fn run(&self, side: usize) -> Option<(usize, usize)> {
        let mut run = 1;
        self.order(side).iter().find_map(|&d| {
            run *= self.turns[d];
            (self.turns[d] < self.loops[d].length).then_some((run, d))
        })
    }

    fn crowds_the_cache(&self) -> bool {
        let (mut rows, first) = (1, self.order(1)[0]);
        let pitch = self.loops[first].strides[0].unsigned_abs() * self.size;
        for &d in self.order(1) {
            if !(self.loops[d].strides[0].unsigned_abs() * self.size).is_multiple_of(CROWDED_PITCH)
            {
                break;
            }
            rows *= self.turns[d];
        }
        loses_lines(self.size * MOST_ROWS, rows)
            || is_nearly_crowded(self.size, pitch, self.turns[first])
    }

    fn in_memory(&self, side: usize) -> Place {
        let strides =
            core::array::from_fn(|d| self.loops.get(d).map_or(0, |level| level.strides[side]));
        Place { strides, scratch: None }
    }

    /// Packed in the side's own order and directions.
    fn in_scratch(&self, side: usize) -> Place {
        let (mut strides, mut first, mut len) = ([0; Strided::MAX_RANK], 0, 1);
        let line = if self.size.is_power_of_two() { LINE.div_ceil(self.size) } else { 1 };
        for &d in self.order(side).iter().filter(|&&d| self.turns[d] > 1) {
            if (len * self.size).is_multiple_of(CROWDED_PITCH) {
                len += line;
            }
            let backwards = self.loops[d].strides[side] < 0;
            strides[d] = if backwards { -(len as isize) } else { len as isize };
            first += if backwards { len * (self.turns[d] - 1) } else { 0 };
            len *= self.turns[d];
            if self.turns[d] < self.loops[d].length && len > 4 * line {
                len = len.next_multiple_of(line);
            }
        }
        Place { strides, scratch: Some((first, len)) }
    }

    /// The loops over the tile from one place to another.
    fn plan(&self, to: &Place, from: &Place) -> LoopPlan<2> {
        let level =
            |d| Loop { length: self.turns[d], strides: [to.strides[d], from.strides[d]], axis: d };
        LoopPlan::of_loops((0..self.loops.len()).map(level), [0; 2])
    }

    /// Where each run of the source starts, in bytes from the first element, and its bytes.
    fn source_runs(&self, size: usize) -> (Vec<isize>, usize) {
        let (mut starts, mut bytes) = (vec![0], size);
        for &d in self.order(1) {
            let stride = self.loops[d].strides[1] * size as isize;
            if starts.len() == 1 && stride.unsigned_abs() < bytes + LINE {
                starts[0] += stride.min(0) * (self.turns[d] - 1) as isize;
                bytes += stride.unsigned_abs() * (self.turns[d] - 1);
            } else if stride != 0 {
                repeat(&mut starts, self.turns[d], stride);
            }
        }
        (starts, bytes)
    }

    /// Each tile's first offsets, in the source's order.
    fn corners(&self, first: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
        let mut next = Some([0; Strided::MAX_RANK]);
        core::iter::from_fn(move || {
            let starts = next.as_mut()?;
            let along = self.loops.iter().zip(&*starts);
            let corner =
                along.fold(first, |at, (level, start)| moved(at, level.strides, *start as isize));
            let more = self.order(1).iter().any(|&d| {
                let last = self.loops[d].length - self.turns[d];
                starts[d] = if starts[d] < last { last.min(starts[d] + self.turns[d]) } else { 0 };
                starts[d] > 0
            });
            next = next.filter(|_| more);
            Some(corner)
        })
    }
}

/// Returns false, having done nothing, if tiles would gain nothing.
///
/// # Safety
/// As [`Job::run`].
pub(super) unsafe fn run(level: Level, job: &Job, plan: &LoopPlan<2>) -> bool {
    let [size, src_size] = job.conversion.sizes;
    let shares_rows = plan.inner().is_contiguous();
    // Setting up a tile costs more than copying it, so a small copy has several.
    let most_bytes = if shares_rows { MOST_ROWS_BYTES } else { MOST_BYTES };
    let tile = Tile::new(plan.loops(), size, (plan.size() * size / 8).clamp(4096, most_bytes));
    let long_rows = shares_rows && plan.inner().length * size >= 2 * LINE;
    if job.stream && long_rows && job.is_plain(0) && job.is_plain(1) {
        // SAFETY: the caller's promise.
        unsafe { stream_rows(job, &tile, plan.offsets()) };
        return true;
    }
    let direct = [
        job.is_plain(0) && !job.stream && plan.inner().strides[0] == 1 && !tile.crowds_the_cache(),
        job.is_plain(1),
    ];
    let mut places =
        [0, 1].map(|side| if direct[side] { tile.in_memory(side) } else { tile.in_scratch(side) });
    let permute = |[to, from]: &[Place; 2]| Permutation::new(level, &tile.plan(to, from), job);
    let mut permutation = permute(&places);
    let cached = plan.size() * size <= SECOND_CACHE_BYTES;
    if cached && direct == [true; 2] && matches!(permutation, Permutation::Plain(..)) {
        return false;
    }
    if !permutation.is_exact() && direct.contains(&true) {
        places = [0, 1].map(|side| tile.in_scratch(side));
        permutation = permute(&places);
    } else if direct[1] && permutation.loses_the_source() {
        places[1] = tile.in_scratch(1);
        permutation = permute(&places);
    }

    let align = LINE.max(1 << size.trailing_zeros());
    let mut storage = places
        .each_ref()
        .map(|place| vec![0_u8; place.scratch.map_or(0, |(_, len)| len * size + WIDEST + align)]);
    let [dst_scratch, src_scratch] = [0, 1].map(|side| {
        let buffer = storage[side].as_mut_ptr().map_addr(|address| address.next_multiple_of(align));
        places[side].scratch.map(|(first, _)| (buffer, first))
    });
    let gather = src_scratch.map(|scratch| (scratch, tile.plan(&places[1], &tile.in_memory(1))));
    let scatter = dst_scratch.map(|scratch| (scratch, tile.plan(&tile.in_memory(0), &places[0])));
    let far = job.stream || plan.size() * size >= FETCHED_BYTES;
    let (runs, run_bytes) = if far { tile.source_runs(src_size) } else { (Vec::new(), 0) };
    let ahead = Ahead::new(&runs, run_bytes, src_size, if job.stream { 2 * size } else { size });

    let mut corners = tile.corners(plan.offsets()).peekable();
    while let Some([to, from]) = corners.next() {
        if let Some([_, next]) = corners.peek() {
            ahead.aim(job.src.wrapping_add(next * src_size));
        }
        let (mut dst, mut src) =
            (job.dst.wrapping_add(to * size), job.src.wrapping_add(from * src_size));
        // SAFETY: a tile is part of the plan, and the scratch buffers are aligned and hold one.
        unsafe {
            if let Some(((buffer, first), plan)) = &gather {
                let ends = Ends {
                    dst: *buffer,
                    src: job.src,
                    swizzles: [Swizzle::NONE, job.swizzles[1]],
                    stream: None,
                };
                let at = moved([*first, from], plan.offsets().map(|offset| offset as isize), 1);
                (job.conversion.convert)(&ends, at, plan.loops());
                src = buffer.add(first * size);
            }
            if let Some((buffer, first)) = dst_scratch {
                dst = buffer.add(first * size);
            }
            permutation.run(level, dst, src, &ahead);
            if let Some(((buffer, first), plan)) = &scatter {
                let stream = job.stream.then_some(&ahead);
                let ends = Ends {
                    dst: job.dst,
                    src: *buffer,
                    swizzles: [job.swizzles[0], Swizzle::NONE],
                    stream,
                };
                (job.conversion.keep)(&ends, [to, *first], plan.loops());
            }
        }
    }
    true
}

/// Rows that both sides share need no rearranging: tiles only keep the reads close together.
///
/// # Safety
/// As [`Job::run`].
unsafe fn stream_rows(job: &Job, tile: &Tile, first: [usize; 2]) {
    let plan = tile.plan(&tile.in_memory(0), &tile.in_memory(1));
    let (runs, run_bytes) = tile.source_runs(tile.size);
    let ahead = Ahead::new(&runs, run_bytes, tile.size, tile.size);
    let ends = Ends { dst: job.dst, src: job.src, swizzles: job.swizzles, stream: Some(&ahead) };
    let mut corners = tile.corners(first).peekable();
    while let Some(corner) = corners.next() {
        if let Some([_, next]) = corners.peek() {
            ahead.aim(job.src.wrapping_add(next * tile.size));
        }
        // SAFETY: a tile is part of the plan.
        unsafe { (job.conversion.keep)(&ends, corner, plan.loops()) };
    }
}
