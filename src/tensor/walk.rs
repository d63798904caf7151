//! Loops over views. Each is planned by [`LoopPlan`].

use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::slice;

use super::simd::vectorized;
use super::{View, ViewMut};
use crate::error::Error;
use crate::layout::strided_detail::{
    Cursor, SHORT, check_same_lengths, fold_loop, fold_runs, fold_short, for_each_offset,
    for_each_row, run_loop,
};
use crate::layout::{Loop, LoopOrder, LoopPlan, Strided};

/// The quickest order that still lets the last coordinate win where `written` overlaps itself.
#[inline]
fn write_order(written: &Strided) -> LoopOrder {
    if written.may_overlap() { LoopOrder::Logical } else { LoopOrder::Memory }
}

impl<'a, T> View<'a, T> {
    /// Calls `f` on each element, in whatever order is quickest.
    #[inline]
    pub fn for_each(&self, mut f: impl FnMut(&'a T)) {
        let base = self.base;
        // SAFETY: the view borrows every offset that its layout reaches.
        for_each_offset([&self.layout], LoopOrder::Memory, |[i]| f(unsafe { &*base.add(i) }));
    }

    /// Calls `f` on each coordinate and its element, in whatever order is quickest.
    #[inline]
    pub fn for_each_indexed(&self, mut f: impl FnMut(&[usize], &'a T)) {
        // SAFETY: the view borrows every offset that its layout reaches.
        for_each_coordinate(&self.layout, |at, i| f(at, unsafe { &*self.base.add(i) }));
    }

    /// Calls `f` on the two elements at each coordinate, in whatever order is quickest.
    ///
    /// # Errors
    /// If the lengths differ.
    #[inline]
    pub fn zip<U>(&self, other: &View<U>, mut f: impl FnMut(&T, &U)) -> Result<(), Error> {
        check_same_lengths(self.lengths(), other.lengths())?;
        for_each_offset([&self.layout, &other.layout], LoopOrder::Memory, |[i, j]| {
            // SAFETY: each view borrows every offset that its layout reaches.
            unsafe { f(&*self.base.add(i), &*other.base.add(j)) }
        });
        Ok(())
    }

    /// Combines the elements in row-major order.
    #[inline]
    pub fn fold<A>(&self, initial: A, mut f: impl FnMut(A, &'a T) -> A) -> A {
        let layout = &self.layout;
        // With the order fixed, small views leave nothing to plan.
        match (layout.lengths(), layout.strides()) {
            _ if layout.is_row_major() => {
                self.as_dense_slice().unwrap_or_default().iter().fold(initial, f)
            }
            (&[rows, columns @ ..SHORT], &[pitch, stride]) => {
                let (mut all, mut row) = (initial, self.base.wrapping_add(layout.offset()));
                for _ in 0..rows {
                    all = fold_short(columns, all, |all, i| {
                        // SAFETY: the view borrows every offset that its layout reaches.
                        f(all, unsafe { &*row.offset(i as isize * stride) })
                    });
                    row = row.wrapping_offset(pitch);
                }
                all
            }
            _ => self.fold_planned(initial, f),
        }
    }

    #[inline(never)]
    fn fold_planned<A>(&self, initial: A, mut f: impl FnMut(A, &'a T) -> A) -> A {
        let base = self.base;
        fold_runs(
            [&self.layout],
            LoopOrder::Logical,
            initial,
            #[inline(always)]
            move |all, first, run| {
                // SAFETY: the view borrows every offset that its layout reaches.
                fold_loop(first, run, all, |all, [i]| f(all, unsafe { &*base.add(i) }))
            },
        )
    }

    /// The elements in row-major order.
    #[inline]
    pub fn iter(&self) -> Iter<'a, T> {
        Iter { base: self.base, cursor: Cursor::new(&self.layout), borrow: PhantomData }
    }

    /// The elements in row-major order.
    #[cfg(feature = "std")]
    pub fn to_vec(&self) -> Vec<T>
    where
        T: Clone,
    {
        if let Some(elements) = self.as_dense_slice().filter(|_| self.layout.is_row_major()) {
            return elements.to_vec();
        }
        let mut elements = Vec::with_capacity(self.size());
        self.fold((), |(), element| elements.push(element.clone()));
        elements
    }
}

impl<T> ViewMut<'_, T> {
    /// Calls `f` on each element, in whatever order is quickest.
    #[inline]
    pub fn for_each(&mut self, mut f: impl FnMut(&mut T)) {
        if let (true, Some(elements)) = (self.size() < LARGE, self.as_dense_slice()) {
            return each(elements, &mut f);
        }
        let base = self.base;
        for_each_run(
            [&self.layout],
            write_order(&self.layout),
            #[inline(always)]
            move |first, run| {
                // SAFETY: the view borrows the run, and the references end with the call.
                unsafe {
                    if run.length >= SHORT && run.is_contiguous() {
                        each(slice::from_raw_parts_mut(base.add(first[0]), run.length), &mut f);
                    } else {
                        run_loop(first, run, &mut |[i]| f(&mut *base.add(i)));
                    }
                }
            },
        );
    }

    /// Calls `f` on each coordinate and its element, in whatever order is quickest.
    #[inline]
    pub fn for_each_indexed(&mut self, mut f: impl FnMut(&[usize], &mut T)) {
        // SAFETY: the view borrows this offset, and the reference ends with the call.
        for_each_coordinate(&self.layout, |at, i| f(at, unsafe { &mut *self.base.add(i) }));
    }

    /// Calls `f` on the two elements at each coordinate, in whatever order is quickest.
    ///
    /// ```
    /// use tilewright::tensor::{View, ViewMut};
    ///
    /// let mut sums = [10, 20, 30, 40];
    /// let row = View::from([1, 2].as_slice()).broadcast(&[2, 2])?;
    /// ViewMut::row_major(&mut sums, &[2, 2])?.zip(&row, |sum, term| *sum += term)?;
    /// assert_eq!(sums, [11, 22, 31, 42]);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the lengths differ.
    #[inline]
    pub fn zip<U>(&mut self, other: &View<U>, mut f: impl FnMut(&mut T, &U)) -> Result<(), Error> {
        check_same_lengths(self.lengths(), other.lengths())?;
        let (mine, theirs) = (self.base, other.base);
        for_each_run(
            [&self.layout, &other.layout],
            write_order(&self.layout),
            #[inline(always)]
            move |first, run| {
                // SAFETY: each view borrows its run, and the references end with the call.
                unsafe {
                    if run.length >= SHORT && run.is_contiguous() {
                        let mine = slice::from_raw_parts_mut(mine.add(first[0]), run.length);
                        each_pair(
                            mine,
                            slice::from_raw_parts(theirs.add(first[1]), run.length),
                            &mut f,
                        );
                    } else {
                        run_loop(first, run, &mut |[i, j]| f(&mut *mine.add(i), &*theirs.add(j)));
                    }
                }
            },
        );
        Ok(())
    }
}

/// From this many elements, wider vectors pay for a full plan and for choosing them.
pub(super) const LARGE: usize = 1024;

/// Calls `run` on each pass of the innermost loop, which is not empty. The operands have the same
/// lengths.
#[inline(always)]
fn for_each_run<const N: usize>(
    operands: [&Strided; N],
    order: LoopOrder,
    mut run: impl FnMut([usize; N], Loop<N>),
) {
    match operands[0].size() {
        0 => {}
        1..LARGE => fold_runs(
            operands,
            order,
            (),
            #[inline(always)]
            move |(), first, inner| run(first, inner),
        ),
        _ => for_each_large_run(operands, order, run),
    }
}

#[inline(never)]
fn for_each_large_run<const N: usize>(
    operands: [&Strided; N],
    order: LoopOrder,
    mut run: impl FnMut([usize; N], Loop<N>),
) {
    let plan = LoopPlan::of_same_lengths(operands, order);
    let inner = plan.inner();
    // Past the caches memory sets the pace, and wide vectors that straddle lines only slow it.
    let steps = if operands[0].size() < 1 << 20 { LARGE } else { 0 };
    vectorized(
        steps,
        #[inline(always)]
        move || {
            plan.for_each_run(
                #[inline(always)]
                |first| run(first, inner),
            )
        },
    );
}

// As arguments, slices tell the compiler that nothing which `f` reads lies in them. Without that, a
// loop that writes does not vectorise.
#[inline]
fn each<T>(elements: &mut [T], f: &mut impl FnMut(&mut T)) {
    for element in elements {
        f(element);
    }
}

#[inline]
fn each_pair<T, U>(mine: &mut [T], theirs: &[U], f: &mut impl FnMut(&mut T, &U)) {
    for (mine, theirs) in mine.iter_mut().zip(theirs) {
        f(mine, theirs);
    }
}

#[inline(always)]
fn for_each_coordinate(layout: &Strided, mut f: impl FnMut(&[usize], usize)) {
    for_each_row(layout, |coordinate, offset, row| {
        for i in 0..row.length {
            // A view of rank 0 has a row but no axis.
            if let Some(index) = coordinate.get_mut(row.axis) {
                *index = i;
            }
            f(coordinate, offset.wrapping_add_signed(i as isize * row.strides[0]));
        }
    });
}

/// The elements of a [`View`] in row-major order.
pub struct Iter<'a, T> {
    base: *const T,
    cursor: Cursor,
    borrow: PhantomData<slice::Iter<'a, T>>,
}

// SAFETY: it is a shared borrow of its elements.
unsafe impl<T: Sync> Send for Iter<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Iter<'_, T> {}

impl<'a, T> Iterator for Iter<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        // SAFETY: the view borrows every offset that its layout reaches.
        self.cursor.next().map(|offset| unsafe { &*self.base.add(offset) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.cursor.size_hint()
    }

    #[inline]
    fn fold<A, F: FnMut(A, &'a T) -> A>(self, initial: A, mut f: F) -> A {
        // SAFETY: as in `next`.
        self.cursor.fold(initial, |all, offset| f(all, unsafe { &*self.base.add(offset) }))
    }
}

impl<T> ExactSizeIterator for Iter<'_, T> {}

impl<T> FusedIterator for Iter<'_, T> {}

impl<'a, T> IntoIterator for View<'a, T> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}
