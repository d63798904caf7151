//! Comparisons that say where two views differ.

use core::fmt::{self, Debug};
use core::ops::Deref;

use super::View;
use crate::element::{Plain, Scalar};
use crate::error::{Error, ErrorKind, Message, Piece};
use crate::layout::strided_detail::{check_same_lengths, fold_loop, fold_runs, moved};
use crate::layout::{Loop, LoopOrder, Strided};

/// How many differences an error lists.
const LISTED: usize = 4;

/// A coordinate of a view. It dereferences to a slice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Coordinate {
    indices: [usize; Strided::MAX_RANK],
    rank: usize,
}

impl Coordinate {
    fn at_position(mut position: usize, lengths: &[usize]) -> Self {
        let mut indices = [0; Strided::MAX_RANK];
        for (index, length) in indices.iter_mut().zip(lengths).rev() {
            (*index, position) = (position % length, position / length);
        }
        Self { indices, rank: lengths.len() }
    }
}

impl Deref for Coordinate {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.indices[..self.rank]
    }
}

impl Debug for Coordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

impl<'a, T> View<'a, T> {
    /// The first coordinate, in row-major order, whose element passes `test`.
    pub fn find(&self, test: impl FnMut(&T) -> bool) -> Option<Coordinate> {
        self.iter().position(test).map(|position| Coordinate::at_position(position, self.lengths()))
    }

    /// Each coordinate at which the views do not `agree`, in row-major order, with the elements.
    ///
    /// # Errors
    /// If the lengths differ.
    pub fn differences<'b, U>(
        &self,
        other: &View<'b, U>,
        agree: impl Fn(&T, &U) -> bool,
    ) -> Result<impl Iterator<Item = (Coordinate, &'a T, &'b U)>, Error> {
        check_same_lengths(self.lengths(), other.lengths())?;
        let pairs = self.iter().zip(other.iter()).enumerate();
        Ok(pairs
            .filter(move |(_, (a, b))| !agree(a, b))
            .map(|(position, (a, b))| (Coordinate::at_position(position, self.lengths()), a, b)))
    }

    /// Succeeds if the elements `agree` at every coordinate.
    ///
    /// # Errors
    /// If the lengths differ, or any elements do: the text counts them and lists the first few.
    pub fn check_each<U: Debug>(
        &self,
        expected: &View<U>,
        agree: impl Fn(&T, &U) -> bool,
    ) -> Result<(), Error>
    where
        T: Debug,
    {
        let mut count = 0_usize;
        self.zip(expected, |a, b| count += usize::from(!agree(a, b)))?;
        if count == 0 {
            return Ok(());
        }
        let mut message = Message::EMPTY;
        Piece(&format_args!("{count} of {} elements differ", self.size())).write(&mut message);
        for (at, a, b) in self.differences(expected, agree)?.take(LISTED.min(count)) {
            Piece(&format_args!("; at {at:?}: {a:?}, expected {b:?}")).write(&mut message);
        }
        Err(Error::new(ErrorKind::Incompatible, message))
    }

    /// [`check_each`](Self::check_each) with `==`, so a NaN equals nothing.
    ///
    /// ```
    /// use tilewright::tensor::View;
    ///
    /// let got = View::row_major(&[1, 2, 3, 4], &[2, 2])?;
    /// let error = got.check_equal(&View::row_major(&[1, 2, 0, 4], &[2, 2])?).unwrap_err();
    /// assert_eq!(error.message(), "1 of 4 elements differ; at [1, 0]: 3, expected 0");
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn check_equal(&self, expected: &View<T>) -> Result<(), Error>
    where
        T: PartialEq + Debug,
    {
        self.check_each(expected, T::eq)
    }

    /// [`check_each`](Self::check_each) for equal bits.
    pub fn check_identical(&self, expected: &View<T>) -> Result<(), Error>
    where
        T: Plain,
    {
        self.check_each(expected, |a, b| a.as_bytes() == b.as_bytes())
    }
}

impl<T: Scalar> View<'_, T> {
    /// [`check_each`](Self::check_each) for `|a - b| <= absolute + relative * |b|`, with `b`
    /// expected. An infinity is close only to itself, and a NaN to nothing.
    pub fn check_close<U: Scalar>(
        &self,
        expected: &View<U>,
        absolute: f64,
        relative: f64,
    ) -> Result<(), Error> {
        self.check_each(expected, |a, b| {
            let (a, b) = (a.to_f64(), b.to_f64());
            a == b || (a - b).is_finite() && (a - b).abs() <= absolute + relative * b.abs()
        })
    }

    /// [`check_each`](Self::check_each) with CUTLASS's test: `|a - b| < epsilon * (|a| + |b|)`,
    /// where `floor` replaces that sum if it is smaller or either value is zero.
    pub fn check_relatively_equal<U: Scalar>(
        &self,
        expected: &View<U>,
        epsilon: f64,
        floor: f64,
    ) -> Result<(), Error> {
        self.check_each(expected, |a, b| {
            let (a, b) = (a.to_f64(), b.to_f64());
            let scale = if a == 0.0 || b == 0.0 { floor } else { floor.max(a.abs() + b.abs()) };
            a == b || (a - b).abs() < epsilon * scale
        })
    }
}

impl<T: PartialEq> PartialEq for View<'_, T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        /// Stopping only between chunks lets each vectorise.
        const CHUNK: usize = 1024;
        let (mine, theirs) = (self.base, other.base);
        let same_lengths = self.rank() == other.rank()
            && self.lengths().iter().zip(other.lengths()).all(|(a, b)| a == b);
        if same_lengths
            && self.size() <= CHUNK
            && self.layout.is_row_major()
            && other.layout.is_row_major()
        {
            let pairs = self.as_dense_slice().zip(other.as_dense_slice());
            return pairs
                .is_some_and(|(a, b)| a.iter().zip(b).fold(true, |all, (a, b)| all & (a == b)));
        }
        same_lengths
            && fold_runs(
                [&self.layout, &other.layout],
                LoopOrder::Memory,
                true,
                #[inline(always)]
                move |mut equal, mut first, mut run| {
                    while equal && run.length > 0 {
                        let chunk = Loop { length: run.length.min(CHUNK), ..run };
                        equal = fold_loop(first, chunk, true, |all, [i, j]| {
                            // SAFETY: each view borrows every offset that its layout reaches.
                            all & unsafe { *mine.add(i) == *theirs.add(j) }
                        });
                        first = moved(first, run.strides, CHUNK as isize);
                        run.length -= chunk.length;
                    }
                    equal
                },
            )
    }
}
