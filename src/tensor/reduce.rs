//! Norms and reductions.

use core::marker::PhantomData;
use core::slice;

use num_traits::Float;

use super::View;
use super::simd::vectorized;
use super::walk::LARGE;
use crate::element::Scalar;
use crate::error::Error;
use crate::layout::strided_detail::{check_same_lengths, fold_loop, fold_runs};
use crate::layout::{Loop, LoopOrder, LoopPlan};
use crate::static_for;

/// Independent partial results, so that a reduction vectorises.
const LANES: usize = 16;

/// How far a view lies from a reference. Made by [`View::deviation_from`]. A NaN in either view
/// makes every figure NaN; empty views give zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Deviation {
    /// The greatest `|a - b|`.
    pub greatest: f64,
    /// The mean of `(a - b)²`.
    pub mean_squared: f64,
    /// The mean of `|a - b| / (|b| + 1e-6)`.
    pub mean_relative: f64,
    /// `‖A - B‖`, the Euclidean norm of the difference.
    pub norm: f64,
    /// `‖A - B‖ / ‖B‖`, or 0 if the views are equal.
    pub relative_norm: f64,
}

/// Unlike `f64::max`, keeps a NaN.
#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b || a.is_nan() { a } else { b }
}

impl<T: Scalar> View<'_, T> {
    /// The sum, computed in `A`; integers wrap. Terms are added in whatever order is quickest: for
    /// a fixed one, use [`fold`](Self::fold).
    #[inline]
    pub fn sum<A: Scalar>(&self) -> A {
        self.reduce(A::zero(), T::cast, A::wrapping_add)
    }

    /// The sum of the squares, computed as [`sum`](Self::sum) is.
    pub fn sum_of_squares<A: Scalar>(&self) -> A {
        self.reduce(A::zero(), |x| x.cast::<A>().wrapping_mul(x.cast()), A::wrapping_add)
    }

    /// The Euclidean (Frobenius) norm.
    pub fn norm(&self) -> f64 {
        Float::sqrt(self.sum_of_squares::<f64>())
    }

    /// The greatest magnitude: 0 if the view is empty, NaN if it holds one.
    pub fn max_abs(&self) -> f64 {
        self.reduce(0.0, |x| x.to_f64().abs(), greater)
    }

    /// Measures the difference from `reference`.
    ///
    /// # Errors
    /// If the lengths differ.
    pub fn deviation_from<U: Scalar>(&self, reference: &View<U>) -> Result<Deviation, Error> {
        check_same_lengths(self.lengths(), reference.lengths())?;
        let add = |[greatest, squares, relative, reference_squares]: [f64; 4],
                   [i, j]: [usize; 2]| {
            // SAFETY: each view borrows every offset that its layout reaches.
            let (a, b) =
                unsafe { ((*self.base.add(i)).to_f64(), (*reference.base.add(j)).to_f64()) };
            let distance = (a - b).abs();
            [
                if distance > greatest { distance } else { greatest },
                squares + distance * distance,
                relative + distance / (b.abs() + 1e-6),
                reference_squares + b * b,
            ]
        };
        let [greatest, squares, relative, reference_squares] = fold_runs(
            [&self.layout, &reference.layout],
            LoopOrder::Memory,
            [0.0; 4],
            |all, first, run| fold_loop(first, run, all, add),
        );
        let count = self.size().max(1) as f64;
        Ok(Deviation {
            greatest: if squares.is_nan() { squares } else { greatest },
            mean_squared: squares / count,
            mean_relative: relative / count,
            norm: Float::sqrt(squares),
            relative_norm: if squares == 0.0 {
                0.0
            } else {
                Float::sqrt(squares / reference_squares)
            },
        })
    }

    #[inline(always)]
    fn reduce<A: Copy>(&self, zero: A, map: impl Fn(T) -> A, combine: impl Fn(A, A) -> A) -> A {
        let reduction = Reduction { element: PhantomData, zero, map, combine };
        match self.as_dense_slice() {
            _ if self.size() >= LARGE => reduction.of_planned(self),
            Some(elements) => reduction.of_slice(elements),
            None if self.size() <= 2 * LANES => {
                self.fold(zero, move |all, x| (reduction.combine)(all, (reduction.map)(*x)))
            }
            None => reduction.of_small(self),
        }
    }
}

/// Partial results that last from one run to the next: for whole vectors of three widths, so that
/// short runs vectorise too, and for the rest.
type Partials<A> = ([A; LANES], [A; 8], [A; 4], A);

struct Reduction<T, A, Map, Combine> {
    element: PhantomData<T>,
    zero: A,
    map: Map,
    combine: Combine,
}

impl<T: Copy, A: Copy, Map: Fn(T) -> A, Combine: Fn(A, A) -> A> Reduction<T, A, Map, Combine> {
    /// A matrix fits the cache, so it is read in strips of columns, each one vector wide.
    #[inline(never)]
    fn of_small(self, view: &View<T>) -> A {
        let plain = LoopPlan::of_plain([&view.layout], LoopOrder::Memory);
        let Some(([first], [rows, columns])) = plain.filter(|(_, [_, run])| run.is_contiguous())
        else {
            return self.of_planned(view);
        };
        let (mut lanes, start) = ([self.zero; LANES], view.base.wrapping_add(first));
        // SAFETY: each strip lies within the columns.
        unsafe {
            for strip in 0..columns.length / LANES {
                self.add_strip::<LANES>(&mut lanes, start.add(strip * LANES), rows);
            }
            static_for!(#[up_to(8)] STEP in 1..LANES.ilog2() + 1 => {
                const WIDTH: usize = LANES >> STEP;
                if columns.length & WIDTH != 0 {
                    let before = columns.length & !(2 * WIDTH - 1);
                    self.add_strip::<WIDTH>(&mut lanes, start.add(before), rows);
                }
            });
        }
        self.of_lanes(lanes)
    }

    /// # Safety
    /// In each row, the `N` elements from `start` on may be read.
    #[inline(always)]
    unsafe fn add_strip<const N: usize>(&self, to: &mut [A], mut start: *const T, rows: Loop<1>) {
        let mut strip = [self.zero; N];
        for _ in 0..rows.length {
            // SAFETY: the caller's promise.
            self.add_to(&mut strip, unsafe { slice::from_raw_parts(start, N) });
            start = start.wrapping_offset(rows.strides[0]);
        }
        to.iter_mut().zip(strip).for_each(|(lane, part)| *lane = (self.combine)(*lane, part));
    }

    #[inline(never)]
    fn of_planned(self, view: &View<T>) -> A {
        let plan = LoopPlan::of_same_lengths([&view.layout], LoopOrder::Memory);
        let (base, run) = (view.base, plan.inner());
        vectorized(
            view.size(),
            #[inline(always)]
            || {
                let zero = self.zero;
                let mut partials = ([zero; LANES], [zero; 8], [zero; 4], zero);
                plan.for_each_run(
                    #[inline(always)]
                    // SAFETY: each run is part of the view.
                    |first| unsafe { self.add_run(&mut partials, base, first, run) },
                );
                self.of_partials(partials)
            },
        )
    }

    #[inline(always)]
    fn of_partials(&self, (mut lanes, eight, four, rest): Partials<A>) -> A {
        for (lane, other) in lanes.iter_mut().zip(eight.iter().chain(&four)) {
            *lane = (self.combine)(*lane, *other);
        }
        (self.combine)(self.of_lanes(lanes), rest)
    }

    /// # Safety
    /// The run's offsets from `base` may be read.
    #[inline(always)]
    unsafe fn add_run(
        &self,
        to: &mut Partials<A>,
        base: *const T,
        first: [usize; 1],
        run: Loop<1>,
    ) {
        let add = |all, x: &T| (self.combine)(all, (self.map)(*x));
        // The rest starts from zero, so that it need not wait for the run before.
        let rest = if run.is_contiguous() {
            // SAFETY: the caller's promise.
            let rest = unsafe { slice::from_raw_parts(base.add(first[0]), run.length) };
            let rest = self.add_to(&mut to.0, rest);
            let rest = self.add_to(&mut to.1, rest);
            self.add_to(&mut to.2, rest).iter().fold(self.zero, add)
        } else {
            // SAFETY: the caller's promise.
            fold_loop(first, run, self.zero, |all, [i]| add(all, unsafe { &*base.add(i) }))
        };
        to.3 = (self.combine)(to.3, rest);
    }

    #[inline(always)]
    fn of_slice(&self, elements: &[T]) -> A {
        let mut lanes = [self.zero; LANES];
        let rest = self.add_to(&mut lanes, elements);
        rest.iter().fold(self.of_lanes(lanes), |all, x| (self.combine)(all, (self.map)(*x)))
    }

    /// Returns the elements that did not fill the lanes.
    #[inline(always)]
    fn add_to<'a, const N: usize>(&self, lanes: &mut [A; N], elements: &'a [T]) -> &'a [T] {
        let (chunks, rest) = elements.as_chunks::<N>();
        for chunk in chunks {
            for (lane, element) in lanes.iter_mut().zip(chunk) {
                *lane = (self.combine)(*lane, (self.map)(*element));
            }
        }
        rest
    }

    #[inline(always)]
    fn of_lanes(&self, mut lanes: [A; LANES]) -> A {
        static_for!(#[up_to(8)] STEP in 1..LANES.ilog2() + 1 => {
            for i in 0..LANES >> STEP {
                lanes[i] = (self.combine)(lanes[i], lanes[i + (LANES >> STEP)]);
            }
        });
        lanes[0]
    }
}
