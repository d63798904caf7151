//! Runs a copy's plan as it stands: the only code that is compiled for each element type.

use core::array;

use super::job::Ends;
use super::rows;
use crate::element::{Plain, Scalar};
use crate::layout::Loop;
use crate::layout::strided_detail::{SHORT, moved, walk};
use crate::static_for;
use crate::tensor::simd::vectorized;

/// A row of this many elements repays vectors, however narrow the elements are.
const LONG: usize = 128;

/// Runs nested loops from the given offsets.
///
/// # Safety
/// There is a loop and none is empty. The buffers hold the element types at the swizzled offsets,
/// and nothing else touches those that are written.
pub(super) type Mover = unsafe fn(&Ends, [usize; 2], &[Loop<2>]);

/// The loops of a copy, with the innermost two set apart.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    first: [usize; 2],
    rest: &'a [Loop<2>],
    pub outer: Loop<2>,
    pub inner: Loop<2>,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    fn new(first: [usize; 2], loops: &'a [Loop<2>]) -> Self {
        let (rest, outer, inner) = match *loops {
            [ref rest @ .., outer, inner] => (rest, outer, inner),
            _ => (&[][..], Loop::ONCE, loops[0]),
        };
        let swap = inner.length < SHORT && outer.length >= SHORT && !inner.is_contiguous();
        let (outer, inner) = if swap { (inner, outer) } else { (outer, inner) };
        Self { first, rest, outer, inner }
    }

    /// Whether the two loops end so soon that counting the others would take most of the time.
    #[inline(always)]
    fn are_tiny(&self, size: usize) -> bool {
        let others = || self.rest.iter().map(|level| level.length).product::<usize>();
        // A contiguous row of narrow elements moves in one or two pieces.
        let one_by_one = !self.inner.is_contiguous() || self.inner.length <= 2 || size >= 8;
        self.inner.length * self.outer.length <= 16 && one_by_one && others() >= 32
    }

    /// Calls `row` with the offsets at the start of each pass of the innermost loop.
    #[inline(always)]
    pub fn for_each(self, mut row: impl FnMut([usize; 2])) {
        let outer = self.outer;
        walk(
            self.rest,
            self.first,
            #[inline(always)]
            |mut at, _| {
                for _ in 0..outer.length {
                    row(at);
                    at = moved(at, outer.strides, 1);
                }
            },
        );
    }
}

pub(super) unsafe fn keep<T: Plain>(ends: &Ends, first: [usize; 2], loops: &[Loop<2>]) {
    let rows = Rows::new(first, loops);
    // SAFETY: the caller's promise.
    unsafe {
        if ends.is_swizzled() {
            swizzled(ends, &rows, |x: T| x);
        } else if rows.are_tiny(size_of::<T>()) {
            listed(ends, first, loops, |x: T| x);
        } else if rows.inner.is_contiguous() {
            rows::copy(ends, &rows, size_of::<T>());
        } else {
            strided(ends, rows, |x: T| x);
        }
    }
}

pub(super) unsafe fn cast<S: Scalar, D: Scalar>(ends: &Ends, first: [usize; 2], loops: &[Loop<2>]) {
    let (rows, dst, src) = (Rows::new(first, loops), ends.dst.cast::<D>(), ends.src.cast::<S>());
    let length = rows.inner.length;
    // SAFETY: the caller's promise.
    unsafe {
        if ends.is_swizzled() {
            swizzled(ends, &rows, S::cast::<D>);
        } else if rows.are_tiny(size_of::<D>()) {
            listed(ends, first, loops, S::cast::<D>);
        } else if rows.inner.is_contiguous() && length >= SHORT {
            spaced::<_, _, 1>(dst, src, rows, S::cast);
        } else {
            strided(ends, rows, S::cast::<D>);
        }
    }
}

/// # Safety
/// `length` elements lie at these strides from each pointer.
#[inline(always)]
unsafe fn row<S: Copy, D>(
    dst: *mut D,
    src: *const S,
    length: usize,
    strides: [isize; 2],
    convert: impl Fn(S) -> D,
) {
    for i in 0..length as isize {
        // SAFETY: the caller's promise.
        unsafe { dst.offset(i * strides[0]).write(convert(*src.offset(i * strides[1]))) };
    }
}

/// A [`row`] of more than 8 elements that is contiguous in the destination, with several elements
/// in each store. The last store moves back to fit.
#[inline(always)]
unsafe fn gather<S: Copy, D>(
    dst: *mut D,
    src: *const S,
    length: usize,
    stride: isize,
    convert: impl Fn(S) -> D,
) {
    // SAFETY: the caller's promise.
    let four = |at: usize| unsafe {
        let values: [D; 4] = array::from_fn(|i| convert(*src.offset((at + i) as isize * stride)));
        dst.add(at).cast::<[D; 4]>().write(values);
    };
    let mut at = 0;
    while at + 8 <= length {
        four(at);
        four(at + 4);
        at += 8;
    }
    if at + 4 < length {
        four(at);
    }
    if at < length {
        four(length - 4);
    }
}

/// Contiguous rows that read every `STRIDE`th element, with the widest vectors.
#[inline(always)]
unsafe fn spaced<S: Copy, D, const STRIDE: isize>(
    dst: *mut D,
    src: *const S,
    rows: Rows,
    convert: impl Fn(S) -> D + Copy,
) {
    let length = rows.inner.length;
    vectorized(
        length * rows.outer.length,
        #[inline(always)]
        move || {
            rows.for_each(
                #[inline(always)]
                // SAFETY: the caller's promise.
                |[to, from]| unsafe {
                    row(dst.add(to), src.add(from), length, [1, STRIDE], convert)
                },
            );
        },
    );
}

/// Makes constants of the strides that vectorise, and unrolls a short row.
#[inline(always)]
unsafe fn strided<S: Copy, D: Copy>(ends: &Ends, rows: Rows, convert: impl Fn(S) -> D + Copy) {
    let (dst, src, Loop { length, strides, .. }) =
        (ends.dst.cast::<D>(), ends.src.cast::<S>(), rows.inner);
    // SAFETY: the caller's promise.
    unsafe {
        match strides {
            _ if length <= SHORT => rows.for_each(|first| {
                static_for!(#[up_to(8)] I in 1..SHORT + 1 => {
                    let [to, from] = moved(first, strides, I as isize - 1);
                    dst.add(to).write(convert(*src.add(from)));
                    if length == I {
                        return;
                    }
                });
            }),
            [1, 0] => rows.for_each(|[to, from]| {
                row(dst.add(to), &convert(*src.add(from)), length, [1, 0], |x| x)
            }),
            [1, -1] => rows
                .for_each(|[to, from]| row(dst.add(to), src.add(from), length, [1, -1], convert)),
            // No transpose is this narrow.
            [1, 2] if size_of::<D>() == 8 || size_of::<D>() < 8 && length >= LONG => {
                spaced::<_, _, 2>(dst, src, rows, convert)
            }
            [1, 3] if size_of::<D>() == 8 => spaced::<_, _, 3>(dst, src, rows, convert),
            [1, stride] if size_of::<D>() <= 8 => rows
                .for_each(|[to, from]| gather(dst.add(to), src.add(from), length, stride, convert)),
            _ => rows
                .for_each(|[to, from]| row(dst.add(to), src.add(from), length, strides, convert)),
        }
    }
}

/// The offsets that a few innermost loops visit.
struct Visits {
    offsets: [[isize; 2]; Self::MOST],
    count: usize,
}

impl Visits {
    const MOST: usize = 64;

    /// Lists as many of `loops` as it can, and returns the others.
    fn list<'a>(&mut self, mut loops: &'a [Loop<2>]) -> &'a [Loop<2>] {
        while let [rest @ .., level] = loops
            && self.count * level.length <= Self::MOST
        {
            for visit in self.count..self.count * level.length {
                let [to, from] = self.offsets[visit - self.count];
                self.offsets[visit] = [to + level.strides[0], from + level.strides[1]];
            }
            (self.count, loops) = (self.count * level.length, rest);
        }
        loops
    }
}

/// Runs the innermost loops from a list.
#[inline(never)]
unsafe fn listed<S: Copy, D>(
    ends: &Ends,
    first: [usize; 2],
    loops: &[Loop<2>],
    convert: impl Fn(S) -> D,
) {
    let mut visits = Visits { offsets: [[0; 2]; Visits::MOST], count: 1 };
    let (dst, src) = (ends.dst.cast::<D>(), ends.src.cast::<S>());
    let rest = visits.list(loops);
    walk(rest, first, |[to, from], _| {
        // SAFETY: the caller's promise.
        unsafe {
            let (dst, src) = (dst.add(to), src.add(from));
            for &[to, from] in &visits.offsets[..visits.count] {
                dst.offset(to).write(convert(*src.offset(from)));
            }
        }
    });
}

/// Copies each row in the pieces that both swizzles leave whole.
#[inline(never)]
unsafe fn swizzled<S: Copy, D>(ends: &Ends, rows: &Rows, convert: impl Fn(S) -> D) {
    let (dst, src, swizzles, inner) =
        (ends.dst.cast::<D>(), ends.src.cast::<S>(), ends.swizzles, rows.inner);
    let wholes = swizzles.map(|s| if s.is_none() { usize::MAX } else { (1 << s.base()) - 1 });
    // The hardware's swizzles all move 16 bytes as one.
    let usual = 16_usize.div_ceil(size_of::<D>().max(1));
    let offsets =
        move |at: [usize; 2]| [0, 1].map(|side| swizzles[side].apply(at[side] as i64) as usize);
    rows.for_each(move |mut at| {
        let mut left = inner.length;
        let whole = |side: usize| {
            wholes[side] == usize::MAX
                || wholes[side] >= usual - 1 && at[side].is_multiple_of(usual)
        };
        if inner.is_contiguous() && usual.is_power_of_two() && whole(0) && whole(1) {
            while left >= usual {
                let [to, from] = offsets(at);
                // SAFETY: the caller's promise; within a piece, swizzled offsets are consecutive.
                unsafe { row(dst.add(to), src.add(from), usual, [1, 1], &convert) };
                (at, left) = (moved(at, [1, 1], usual as isize), left - usual);
            }
        }
        while left > 0 {
            let further = if inner.is_contiguous() {
                (!at[0] & wholes[0]).min(!at[1] & wholes[1])
            } else {
                0
            };
            let length = further.min(left - 1) + 1;
            let [to, from] = offsets(at);
            // SAFETY: as above.
            unsafe { row(dst.add(to), src.add(from), length, [1, 1], &convert) };
            (at, left) = (moved(at, inner.strides, length as isize), left - length);
        }
    });
}
