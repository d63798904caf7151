//! CUTLASS's fills.

use super::ViewMut;
use super::simd::vectorized;
use super::view::no_element;
use crate::element::Scalar;
use crate::element::random::{Gaussian, Uniform};
use crate::ensure;
use crate::error::Error;
use crate::layout::strided_detail::{SHORT, fold_short, for_each_row, moved, run_loop};
use crate::layout::{Loop, Strided};

/// CUTLASS's functor: writes `s + Σ T(coordinate[d]) * v[d]`, added from `d = 0` up, with every
/// step rounded or wrapped in the element type.
///
/// ```
/// use tilewright::tensor::{TensorFillLinearFunc, ViewMut};
///
/// let mut data = [0; 6];
/// let mut func = TensorFillLinearFunc::new(ViewMut::row_major(&mut data, &[2, 3])?, [10, 1]);
/// func.call(&[1, 2])?;
/// assert_eq!(func.view[[1, 2]], 12);
/// func.with_s(100).fill_linear()?;
/// assert_eq!(data, [100, 101, 102, 110, 111, 112]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Debug)]
pub struct TensorFillLinearFunc<'a, T, V> {
    /// What is written.
    pub view: ViewMut<'a, T>,
    /// One coefficient for each dimension: an array, a static array or a slice.
    pub v: V,
    /// The value at coordinate zero.
    pub s: T,
}

impl<'a, T: Scalar, V: AsRef<[T]>> TensorFillLinearFunc<'a, T, V> {
    /// The functor with `s = 0`.
    pub fn new(view: ViewMut<'a, T>, v: V) -> Self {
        Self { view, v, s: T::zero() }
    }

    /// Sets `s`.
    #[must_use]
    pub fn with_s(self, s: T) -> Self {
        Self { s, ..self }
    }

    /// Writes one coordinate.
    ///
    /// # Errors
    /// If the coordinate is out of range, or `v` does not have the view's rank.
    pub fn call(&mut self, coordinate: &[usize]) -> Result<(), Error> {
        check_coefficients(self.v.as_ref().len(), self.view.lengths())?;
        match self.view.get_mut(coordinate) {
            Some(element) => *element = linear(self.s, coordinate, self.v.as_ref()),
            None => return Err(no_element(coordinate, self.view.lengths())),
        }
        Ok(())
    }

    /// Writes every coordinate.
    ///
    /// # Errors
    /// If `v` does not have the view's rank.
    pub fn fill_linear(&mut self) -> Result<(), Error> {
        self.view.fill_linear(self.v.as_ref(), self.s)
    }
}

#[inline(always)]
fn term<T: Scalar>(index: impl Scalar, v: T) -> T {
    index.cast::<T>().wrapping_mul(v)
}

#[inline(always)]
fn linear<T: Scalar>(s: T, coordinate: &[usize], v: &[T]) -> T {
    coordinate.iter().zip(v).fold(s, |sum, (&index, &v)| sum.wrapping_add(term(index as u64, v)))
}

#[inline]
fn check_coefficients(count: usize, lengths: &[usize]) -> Result<(), Error> {
    ensure!(
        count == lengths.len(),
        Incompatible,
        "a linear fill of lengths ",
        lengths,
        " needs ",
        lengths.len(),
        " coefficients, not ",
        count
    );
    Ok(())
}

impl<T: Copy> ViewMut<'_, T> {
    /// Sets every element to `value`.
    #[inline]
    pub fn fill(&mut self, value: T) {
        self.for_each(move |element| *element = value);
    }

    /// Writes `diagonal` where all coordinates are equal, and `other` elsewhere.
    #[inline]
    pub fn fill_diagonal(&mut self, diagonal: T, other: T) {
        if self.layout.may_overlap() {
            return self.fill_diagonal_in_order(diagonal, other);
        }
        let (base, first, line) = (self.base, [self.layout.offset()], self.layout.diagonal_loop());
        self.fill(other);
        // SAFETY: the diagonal is part of the view.
        run_loop(first, line, &mut |[offset]| unsafe { base.add(offset).write(diagonal) });
    }

    #[cold]
    fn fill_diagonal_in_order(&mut self, diagonal: T, other: T) {
        self.for_each_indexed(|at, element| {
            *element = if at.iter().all(|index| *index == at[0]) { diagonal } else { other };
        });
    }
}

impl<T: Scalar> ViewMut<'_, T> {
    /// Writes 1 on the diagonal and 0 elsewhere.
    #[inline]
    pub fn fill_identity(&mut self) {
        self.fill_diagonal(T::one(), T::zero());
    }

    /// Writes what [`TensorFillLinearFunc`] writes, at every coordinate.
    ///
    /// # Errors
    /// If `v` does not have the view's rank.
    pub fn fill_linear(&mut self, v: &[T], s: T) -> Result<(), Error> {
        check_coefficients(v.len(), self.lengths())?;
        // Vector units convert only 32-bit indices.
        let long = |length: usize| length > i32::MAX as usize;
        if v.is_empty() || long(self.size()) && self.lengths().iter().copied().any(long) {
            self.for_each_indexed(|at, element| *element = linear(s, at, v));
            return Ok(());
        }
        let (base, layout) = (self.base, &self.layout);
        vectorized(
            layout.size(),
            #[inline(always)]
            move || {
                // SAFETY: the row is part of the view.
                for_each_row(
                    layout,
                    #[inline(always)]
                    |at, offset, row| unsafe { linear_row(base.add(offset), row, at, v, s) },
                );
            },
        );
        Ok(())
    }

    /// Counts up from `s` along dimension **0** first, as CUTLASS does, in the element type.
    pub fn fill_sequential(&mut self, s: T) {
        let mut v = [T::one(); Strided::MAX_RANK];
        let rank = self.rank();
        for d in 1..rank {
            v[d] = term(self.lengths()[d - 1] as u64, v[d - 1]);
        }
        self.fill_linear(&v[..rank], s).expect("there is one coefficient for each dimension");
    }

    /// Draws from `low..=high`. A value depends only on the seed, the lengths and the coordinate.
    ///
    /// # Errors
    /// As [`Uniform::new`].
    #[inline]
    pub fn fill_uniform(&mut self, seed: u64, low: f64, high: f64) -> Result<(), Error> {
        let uniform = Uniform::new(seed, low, high)?;
        self.fill_by_position(
            #[inline(always)]
            move |position| uniform.sample(position),
        );
        Ok(())
    }

    /// Draws from a normal distribution. A value depends only on the seed, the lengths and the
    /// coordinate.
    ///
    /// # Errors
    /// As [`Gaussian::new`].
    pub fn fill_gaussian(&mut self, seed: u64, mean: f64, deviation: f64) -> Result<(), Error> {
        let gaussian = Gaussian::new(seed, mean, deviation)?;
        self.fill_by_position(
            #[inline(always)]
            move |position| gaussian.sample(position),
        );
        Ok(())
    }

    /// Writes `value(p)` at the coordinate whose row-major position is `p`.
    #[inline(always)]
    fn fill_by_position(&mut self, value: impl Fn(u64) -> T) {
        let (base, layout) = (self.base, &self.layout);
        let narrow = u32::try_from(layout.size()).is_ok();
        vectorized(
            // A random value is some twenty operations.
            layout.size().saturating_mul(20),
            #[inline(always)]
            move || {
                // SAFETY: each run is part of the view.
                let write = core::convert::identity(
                    #[inline(always)]
                    |first, run| unsafe { positional_run(base, first, run, narrow, &value) },
                );
                if layout.is_row_major() {
                    return write(
                        [layout.span().start, 0],
                        Loop { length: layout.size(), ..Loop::ONCE },
                    );
                }
                for_each_row(
                    layout,
                    #[inline(always)]
                    |at, offset, Loop { length, strides, axis }| {
                        let lengths = &layout.lengths()[..at.len()];
                        let position = at
                            .iter()
                            .zip(lengths)
                            .fold(0, |all, (index, length)| all * length + index);
                        let step: usize = lengths[axis + 1..].iter().product();
                        write(
                            [offset, position],
                            Loop { length, strides: [strides[0], step as isize], axis },
                        );
                    },
                );
            },
        );
    }
}

/// Writes one row of a linear fill, from coordinate `at`.
///
/// # Safety
/// The row may be written from `start`.
#[inline(always)]
unsafe fn linear_row<T: Scalar>(start: *mut T, row: Loop<1>, at: &[usize], v: &[T], s: T) {
    let (axis, [stride], length) = (row.axis, row.strides, row.length as i32);
    let narrow = |sum: T, (&index, &v): (&usize, &T)| sum.wrapping_add(term(index as i32, v));
    let (before, step) = (at[..axis].iter().zip(v).fold(s, narrow), v[axis]);
    let up_to_row = |i: i32| before.wrapping_add(term(i, step));
    let later = at[axis + 1..].iter().zip(&v[axis + 1..]);
    // SAFETY: the caller's promise.
    let write =
        |i: i32, stride: isize, value| unsafe { start.offset(i as isize * stride).write(value) };
    match (stride, &at[axis + 1..]) {
        _ if row.length < SHORT => fold_short(row.length, (), |(), i| {
            write(i as i32, stride, later.clone().fold(up_to_row(i as i32), narrow))
        }),
        (1, []) => {
            for i in 0..length {
                write(i, 1, up_to_row(i));
            }
        }
        (1, &[index]) => {
            let last = term(index as i32, v[axis + 1]);
            for i in 0..length {
                write(i, 1, up_to_row(i).wrapping_add(last));
            }
        }
        // A block of sums at a time, so that each term is added by vector instructions.
        _ => {
            let mut block = [T::zero(); 64];
            for first in (0..length).step_by(block.len()) {
                let count = block.len().min((length - first) as usize);
                let sums = &mut block[..count];
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = up_to_row(first + i as i32);
                }
                for (&index, &v) in later.clone() {
                    let term = term(index as i32, v);
                    for sum in &mut *sums {
                        *sum = sum.wrapping_add(term);
                    }
                }
                for (i, &sum) in sums.iter().enumerate() {
                    write(first + i as i32, stride, sum);
                }
            }
        }
    }
}

/// Writes `value(position)` along a run of offsets and positions. If `narrow`, every position fits
/// 32 bits, so that vectors hold twice as many.
///
/// # Safety
/// The run's offsets from `base` may be written.
#[inline(always)]
unsafe fn positional_run<T: Scalar>(
    base: *mut T,
    first: [usize; 2],
    run: Loop<2>,
    narrow: bool,
    value: &impl Fn(u64) -> T,
) {
    if narrow && run.length < SHORT {
        // One vector of values, of which a few are dropped, is quicker than each alone.
        let (mut values, step) = ([T::zero(); SHORT], run.strides[1] as u32);
        for (i, slot) in (0..).zip(&mut values) {
            *slot = value((first[1] as u32).wrapping_add(step.wrapping_mul(i)).into());
        }
        let start = base.wrapping_add(first[0]);
        // SAFETY: the caller's promise.
        fold_short(run.length, (), |(), i| unsafe {
            start.offset(i as isize * run.strides[0]).write(values[i])
        });
    } else if narrow && run.strides[0] == 1 {
        let (mut position, step) = (first[1] as u32, run.strides[1] as u32);
        for i in 0..run.length {
            // SAFETY: the caller's promise.
            unsafe { base.add(first[0] + i).write(value(position.into())) };
            position = position.wrapping_add(step);
        }
    } else {
        for i in 0..run.length {
            let [offset, position] = moved(first, run.strides, i as isize);
            // SAFETY: the caller's promise.
            unsafe { base.add(offset).write(value(position as u64)) };
        }
    }
}
