//! Norms and reductions.

use core::slice;

use num_traits::Float;

use super::View;
use super::simd::vectorized;
use crate::element::Scalar;
use crate::error::Error;
use crate::layout::strided_detail::{fold_loop, fold_runs};
use crate::layout::{Loop, LoopOrder};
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
        let reduction = Reduction { zero, map, combine };
        if let Some(elements) = self.as_dense_slice() {
            return vectorized(
                elements.len(),
                #[inline(always)]
                move || reduction.of_slice(elements),
            );
        }
        let base = self.base;
        fold_runs(
            [&self.layout],
            LoopOrder::Memory,
            zero,
            #[inline(always)]
            move |all, first, run| {
                // SAFETY: the run is part of the view.
                (reduction.combine)(all, unsafe { reduction.of_run(base, first, run) })
            },
        )
    }
}

struct Reduction<A, Map, Combine> {
    zero: A,
    map: Map,
    combine: Combine,
}

impl<A: Copy, Map, Combine: Fn(A, A) -> A> Reduction<A, Map, Combine> {
    /// # Safety
    /// The run's offsets from `base` may be read.
    #[inline(always)]
    unsafe fn of_run<T: Copy>(&self, base: *const T, first: [usize; 1], run: Loop<1>) -> A
    where
        Map: Fn(T) -> A,
    {
        if run.is_contiguous() && run.length >= LANES {
            // SAFETY: the caller's promise.
            let elements = unsafe { slice::from_raw_parts(base.add(first[0]), run.length) };
            return vectorized(
                run.length,
                #[inline(always)]
                move || self.of_slice(elements),
            );
        }
        fold_loop(first, run, self.zero, |all, [i]| {
            // SAFETY: the caller's promise.
            (self.combine)(all, (self.map)(unsafe { *base.add(i) }))
        })
    }

    #[inline(always)]
    fn of_slice<T: Copy>(&self, elements: &[T]) -> A
    where
        Map: Fn(T) -> A,
    {
        let (chunks, rest) = elements.as_chunks::<LANES>();
        let mut lanes = [self.zero; LANES];
        for chunk in chunks {
            for i in 0..LANES {
                lanes[i] = (self.combine)(lanes[i], (self.map)(chunk[i]));
            }
        }
        static_for!(#[up_to(8)] STEP in 1..LANES.ilog2() + 1 => {
            for i in 0..LANES >> STEP {
                lanes[i] = (self.combine)(lanes[i], lanes[i + (LANES >> STEP)]);
            }
        });
        rest.iter().fold(lanes[0], |all, element| (self.combine)(all, (self.map)(*element)))
    }
}
