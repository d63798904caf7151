//! Norms and reductions.

use core::marker::PhantomData;
use core::slice;

use num_traits::Float;

use super::View;
use super::simd::vectorized;
use super::walk::LARGE;
use crate::element::Scalar;
use crate::error::Error;
use crate::layout::strided_detail::{fold_loop, fold_runs};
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
        let [mut greatest, mut squares, mut relative, mut reference_squares] = [0.0; 4];
        self.zip(reference, |a, b| {
            let (distance, b) = ((a.to_f64() - b.to_f64()).abs(), b.to_f64());
            greatest = greater(greatest, distance);
            squares += distance * distance;
            relative += distance / (b.abs() + 1e-6);
            reference_squares += b * b;
        })?;
        let count = self.size().max(1) as f64;
        Ok(Deviation {
            greatest,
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
            _ if self.size() >= LARGE => reduction.of_large(self),
            Some(elements) => reduction.of_slice(elements),
            None if self.size() <= 2 * LANES => {
                self.fold(zero, move |all, x| (reduction.combine)(all, (reduction.map)(*x)))
            }
            None => reduction.of_small(self),
        }
    }
}

struct Reduction<T, A, Map, Combine> {
    element: PhantomData<T>,
    zero: A,
    map: Map,
    combine: Combine,
}

impl<T: Copy, A: Copy, Map: Fn(T) -> A, Combine: Fn(A, A) -> A> Reduction<T, A, Map, Combine> {
    /// Each run has its own partial result, so that one need not wait for another.
    #[inline(never)]
    fn of_small(self, view: &View<T>) -> A {
        let base = view.base;
        fold_runs(
            [&view.layout],
            LoopOrder::Memory,
            self.zero,
            #[inline(always)]
            move |all, first, run| {
                // SAFETY: the run is part of the view.
                let part = unsafe {
                    if run.is_contiguous() && run.length >= LANES {
                        self.of_slice(slice::from_raw_parts(base.add(first[0]), run.length))
                    } else {
                        self.of_run(base, first, run)
                    }
                };
                (self.combine)(all, part)
            },
        )
    }

    /// The lanes last from one run to the next.
    #[inline(never)]
    fn of_large(self, view: &View<T>) -> A {
        let plan = LoopPlan::of_same_lengths([&view.layout], LoopOrder::Memory);
        let (base, run) = (view.base, plan.inner());
        let in_lanes = if run.is_contiguous() { run.length - run.length % LANES } else { 0 };
        let tail = Loop { length: run.length - in_lanes, ..run };
        vectorized(
            LARGE,
            #[inline(always)]
            || {
                let (mut lanes, mut rest) = ([self.zero; LANES], self.zero);
                // SAFETY: each run is part of the view.
                plan.for_each_run(
                    #[inline(always)]
                    |[first]| unsafe {
                        self.add_to(&mut lanes, slice::from_raw_parts(base.add(first), in_lanes));
                        rest = (self.combine)(rest, self.of_run(base, [first + in_lanes], tail));
                    },
                );
                (self.combine)(self.of_lanes(lanes), rest)
            },
        )
    }

    /// # Safety
    /// The run's offsets from `base` may be read.
    #[inline(always)]
    unsafe fn of_run(&self, base: *const T, first: [usize; 1], run: Loop<1>) -> A {
        fold_loop(first, run, self.zero, |all, [i]| {
            // SAFETY: the caller's promise.
            (self.combine)(all, (self.map)(unsafe { *base.add(i) }))
        })
    }

    #[inline(always)]
    fn of_slice(&self, elements: &[T]) -> A {
        let mut lanes = [self.zero; LANES];
        let rest = self.add_to(&mut lanes, elements);
        rest.iter().fold(self.of_lanes(lanes), |all, x| (self.combine)(all, (self.map)(*x)))
    }

    /// Returns the elements that did not fill the lanes.
    #[inline(always)]
    fn add_to<'a>(&self, lanes: &mut [A; LANES], elements: &'a [T]) -> &'a [T] {
        let (chunks, rest) = elements.as_chunks::<LANES>();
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
