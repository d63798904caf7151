//! Norms and reductions.

use core::slice;

use num_traits::Float;

use super::View;
use super::simd::vectorized;
use crate::element::Scalar;
use crate::error::Error;
use crate::layout::LoopOrder;
use crate::layout::strided_detail::{for_each_run, moved};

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
        vectorized(
            #[inline(always)]
            || {
                let (mut lanes, mut rest) = ([zero; LANES], zero);
                for_each_run(
                    [&self.layout],
                    LoopOrder::Memory,
                    #[inline(always)]
                    |first, run| {
                        let mut done = 0;
                        if run.is_contiguous() {
                            // SAFETY: the run is part of the view.
                            let elements = unsafe {
                                slice::from_raw_parts(self.base.add(first[0]), run.length)
                            };
                            for chunk in elements.as_chunks::<LANES>().0 {
                                lanes = core::array::from_fn(|i| combine(lanes[i], map(chunk[i])));
                                done += LANES;
                            }
                        }
                        for i in done..run.length {
                            let [offset] = moved(first, run.strides, i as isize);
                            // SAFETY: the run is part of the view.
                            rest = combine(rest, map(unsafe { *self.base.add(offset) }));
                        }
                    },
                );
                for half in [8, 4, 2, 1] {
                    (0..half).for_each(|i| lanes[i] = combine(lanes[i], lanes[i + half]));
                }
                combine(lanes[0], rest)
            },
        )
    }
}
