//! A copy with its element types erased, and the choice of how to run it.

use super::ahead::Ahead;
use super::mover::{self, Mover};
#[cfg(feature = "std")]
use super::{ahead::LINE, transpose::PAGE};
use crate::element::{Plain, Scalar};
#[cfg(feature = "std")]
use crate::layout::Loop;
use crate::layout::{LoopOrder, LoopPlan, Strided, Swizzle};

/// What depends on the element types. All else is compiled once, in this crate.
#[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only the vector code asks it all"))]
pub(super) struct Conversion {
    /// The bytes in an element of each side.
    pub sizes: [usize; 2],
    /// Whether bytes pass through unchanged.
    pub keeps_bits: bool,
    /// From the source's type to the destination's.
    pub convert: Mover,
    /// From the destination's type to itself.
    pub keep: Mover,
}

impl Conversion {
    pub const fn keep<T: Plain>() -> Self {
        Self {
            sizes: [size_of::<T>(); 2],
            keeps_bits: true,
            convert: mover::keep::<T>,
            keep: mover::keep::<T>,
        }
    }

    pub const fn cast<S: Scalar, D: Scalar>() -> Self {
        if S::KIND as u8 == D::KIND as u8 {
            return Self::keep::<D>();
        }
        let sizes = [size_of::<D>(), size_of::<S>()];
        Self { sizes, keeps_bits: false, convert: mover::cast::<S, D>, ..Self::keep::<D>() }
    }
}

/// The two buffers of a copy, or of one of its stages.
pub(super) struct Ends<'a> {
    pub dst: *mut u8,
    pub src: *const u8,
    pub swizzles: [Swizzle; 2],
    /// To write past the caches, what to fetch meanwhile.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86-64 streams"))]
    pub stream: Option<&'a Ahead<'a>>,
}

impl Ends<'_> {
    #[inline]
    pub fn is_swizzled(&self) -> bool {
        !(self.swizzles[0].is_none() && self.swizzles[1].is_none())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub dst: *mut u8,
    pub src: *const u8,
    pub swizzles: [Swizzle; 2],
    pub conversion: &'static Conversion,
    /// Whether the destination is too large to be worth caching.
    pub stream: bool,
}

// SAFETY: the elements are `Plain`, and threads share a job only to write different elements.
unsafe impl Sync for Job {}

impl Job {
    /// From here, the two sides outgrow the last cache.
    const STREAM_BYTES: usize = 16 << 20;

    #[inline]
    pub fn new(dst: *mut u8, src: *const u8, conversion: &'static Conversion) -> Self {
        Self { dst, src, swizzles: [Swizzle::NONE; 2], conversion, stream: false }
    }

    pub fn swizzled(self, swizzles: [Swizzle; 2]) -> Self {
        Self { swizzles, ..self }
    }

    /// # Safety
    /// The layouts have the same lengths, the buffers hold the conversion's types at their swizzled
    /// offsets, and each of the destination's is reached once and by nothing else.
    pub unsafe fn run(&mut self, dst: &Strided, src: &Strided) {
        let bytes = dst.size() * self.conversion.sizes[0];
        if bytes == 0 {
            return;
        }
        self.stream = bytes >= Self::STREAM_BYTES;
        let mut plan = LoopPlan::unset();
        plan.set([dst, src], LoopOrder::Memory);
        // SAFETY: the caller's promise.
        unsafe {
            #[cfg(feature = "rayon")]
            if let tasks @ 2.. = super::threads::tasks(bytes) {
                return super::threads::run(self, &plan, tasks);
            }
            self.run_here(&plan, bytes);
        }
    }

    /// # Safety
    /// As [`run`](Self::run).
    #[inline]
    pub unsafe fn run_here(&self, plan: &LoopPlan<2>, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            #[cfg(feature = "std")]
            let done = self.run_with_vectors(fearless_simd::Level::new(), plan, bytes);
            #[cfg(not(feature = "std"))]
            let done = bytes == 0;
            if !done {
                let nothing = self.stream.then(Ahead::default);
                let ends = Ends {
                    dst: self.dst,
                    src: self.src,
                    swizzles: self.swizzles,
                    stream: nothing.as_ref(),
                };
                (self.conversion.convert)(&ends, plan.offsets(), plan.loops());
            }
        }
        if self.stream {
            super::rows::finish_streaming();
        }
    }
}

#[cfg(feature = "std")]
impl Job {
    /// Up to here, the order in which short rows are moved matters little.
    const CACHED_BYTES: usize = 2 << 20;
    /// Below this many elements, a plain loop ends sooner than tiles are planned and run.
    const LEAST_TILED: usize = 12288;
    /// The processor fetches ahead well enough by itself in runs of this many bytes.
    const LONG_RUN: usize = 64 << 10;

    /// Returns false, having done nothing, where the plan is best run as it stands.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    #[inline]
    pub unsafe fn run_with_vectors(
        &self,
        level: fearless_simd::Level,
        plan: &LoopPlan<2>,
        bytes: usize,
    ) -> bool {
        let (size, inner) = (self.conversion.sizes[0], plan.inner());
        let direct = !self.stream && self.is_plain(0) && self.is_plain(1);
        // SAFETY: the caller's promise.
        if direct && unsafe { super::transpose::directly(level, self, plan, bytes) } {
            return true;
        }
        if bytes < Self::LEAST_TILED * size {
            return false;
        }
        let least_run = if self.stream {
            Self::LONG_RUN
        } else if bytes <= Self::CACHED_BYTES {
            12
        } else {
            LINE
        };
        // SAFETY: the caller's promise.
        if direct && unsafe { self.run_in_strips(plan) } {
            return true;
        }
        let rows_are_runs = inner.strides[1] == 0 || plan.fastest_loop(1) == plan.outer().len();
        let long = if inner.is_contiguous() { least_run } else { least_run.clamp(256, 2048) };
        let same_order =
            plan.loops().is_sorted_by(|a, b| a.strides[1] >= b.strides[1] && b.strides[1] > 0);
        let row = inner.length * size;
        // The plain loop has vectors for these, and passes over the source while that is cached.
        let channels = size == 8 && matches!(inner.strides, [1, 2 | 3]) && inner.length >= 16;
        let near = plan.outer().last().is_some_and(|next| next.strides[1] == 1) && row <= 4 * PAGE;
        if direct && channels && (near || bytes <= Self::CACHED_BYTES) {
            return false;
        }
        if rows_are_runs && row >= long || same_order && row >= 16 || size >= least_run.max(16) {
            return false;
        }
        // SAFETY: the caller's promise.
        unsafe { super::tiled::run(level, self, plan) }
    }

    /// Short rows that lie whole pages apart push each other out of the first cache, with the starts
    /// of their neighbours. If the plan reads such rows, this takes a few at a time.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    unsafe fn run_in_strips(&self, plan: &LoopPlan<2>) -> bool {
        const STRIP: usize = 4;
        let (size, &[ref rest @ .., next, rows, row]) = (self.conversion.sizes[0], plan.loops())
        else {
            return false;
        };
        let pitch = rows.strides[1].unsigned_abs() * size;
        let crowded = rows.length << (pitch | PAGE).trailing_zeros() > 8 * PAGE;
        let short = row.is_contiguous() && (LINE..=8 * LINE).contains(&(row.length * size));
        if !(crowded
            && short
            && next.strides[1] == row.length as isize
            && rows.length.is_multiple_of(STRIP))
        {
            return false;
        }
        let strips = Loop {
            length: rows.length / STRIP,
            strides: rows.strides.map(|stride| stride * STRIP as isize),
            ..rows
        };
        let loops = [rest, &[strips, next, Loop { length: STRIP, ..rows }, row]].concat();
        let ends = Ends { dst: self.dst, src: self.src, swizzles: self.swizzles, stream: None };
        // SAFETY: these loops visit what the plan's do.
        unsafe { (self.conversion.convert)(&ends, plan.offsets(), &loops) };
        true
    }

    /// Whether vectors can move this side's bytes as they lie in memory.
    #[inline]
    pub fn is_plain(&self, side: usize) -> bool {
        self.swizzles[side].is_none() && (side == 0 || self.conversion.keeps_bits)
    }
}
