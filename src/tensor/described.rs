//! Host views that stand on a descriptor.

use core::ops::{Deref, DerefMut, Range};

use crate::ensure;
use crate::error::Error;
use crate::layout::descriptor::{ANY_RANK, Descriptor, Run};

/// Memory seen through a [`Descriptor`]. `S` is a slice, a mutable slice, a `Vec` or the like, and
/// its first element has the descriptor's lowest offset: 0, unless there are negative ones.
///
/// Whole-tensor operations go row-major. Where coordinates share an element, the last write wins.
///
/// ```
/// use tilewright::layout::descriptor::{Descriptor, Slide};
/// use tilewright::tensor::Described;
///
/// let signal = Descriptor::<3>::packed(&[1, 3, 1])?;
/// let patches = signal.im2col(&[Slide::new(3, 1)])?;
/// let view = Described::new([7, 8, 9].as_slice(), &patches)?;
/// assert_eq!(view.to_vec(0)?, [0, 7, 8, 7, 8, 9, 8, 9, 0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Described<'a, S, const N: usize = ANY_RANK> {
    pub(super) data: S,
    descriptor: &'a Descriptor<N>,
}

impl<'a, T, S: Deref<Target = [T]>, const N: usize> Described<'a, S, N> {
    /// Views `data`, which must hold the descriptor's whole element space.
    pub fn new(data: S, descriptor: &'a Descriptor<N>) -> Result<Self, Error> {
        let fits = descriptor.element_space_size() as u64 <= data.len() as u64;
        ensure!(fits, OutOfRange, *descriptor, " does not fit a buffer of ", data.len());
        Ok(Self { data, descriptor })
    }

    /// The memory that it views.
    pub fn data(&self) -> &[T] {
        &self.data
    }

    /// Its descriptor.
    pub fn descriptor(&self) -> &'a Descriptor<N> {
        self.descriptor
    }

    /// The element at a coordinate, unless that is padding, out of range or of another rank.
    pub fn get(&self, coordinate: &[i64]) -> Option<&T> {
        Some(&self.data[self.position(coordinate)?])
    }

    /// Calls `visit` with every coordinate's element; `None` is padding.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Option<&T>)) {
        let data = &*self.data;
        self.descriptor.for_each_run_from(
            self.descriptor.bounds().0,
            #[inline(always)]
            move |run| match (as_range(run), run.start) {
                (Some(range), _) => data[range].iter().for_each(|element| visit(Some(element))),
                (_, Some(start)) => positions(start, run).for_each(|at| visit(Some(&data[at]))),
                (_, None) => (0..run.len).for_each(|_| visit(None)),
            },
        );
    }

    /// Copies every coordinate's element, or `padding`, into a packed buffer of that size.
    pub fn gather(&self, mut packed: &mut [T], padding: T) -> Result<(), Error>
    where
        T: Copy,
    {
        self.check_size(packed.len())?;
        let data = &*self.data;
        self.descriptor.for_each_run_from(
            self.descriptor.bounds().0,
            #[inline(always)]
            move |run| {
                let part = packed.split_off_mut(..run.len).expect("the runs add up to the size");
                match (as_range(run), run.start) {
                    (Some(range), _) => part.copy_from_slice(&data[range]),
                    (_, Some(start)) => part
                        .iter_mut()
                        .zip(positions(start, run))
                        .for_each(|(to, at)| *to = data[at]),
                    (_, None) => part.fill(padding),
                }
            },
        );
        Ok(())
    }

    /// [`gather`](Self::gather) into a new vector, unless that is too large to allocate.
    #[cfg(feature = "std")]
    pub fn to_vec(&self, padding: T) -> Result<Vec<T>, Error>
    where
        T: Copy,
    {
        let mut packed = filled(self.descriptor.size()?, padding)?;
        self.gather(&mut packed, padding)?;
        Ok(packed)
    }

    fn position(&self, coordinate: &[i64]) -> Option<usize> {
        Some((self.descriptor.at(coordinate).ok()?? - self.descriptor.bounds().0) as usize)
    }

    fn check_size(&self, len: usize) -> Result<(), Error> {
        let (lengths, size) = (self.descriptor.shape(), self.descriptor.size()?);
        ensure!(
            size as u64 == len as u64,
            Incompatible,
            "lengths ",
            lengths,
            " need ",
            size,
            " packed elements, not ",
            len
        );
        Ok(())
    }
}

impl<T, S: DerefMut<Target = [T]>, const N: usize> Described<'_, S, N> {
    /// The mutable form of [`get`](Self::get).
    pub fn get_mut(&mut self, coordinate: &[i64]) -> Option<&mut T> {
        let position = self.position(coordinate)?;
        Some(&mut self.data[position])
    }

    /// Calls `update` with each coordinate's element and its entry of a packed buffer of that size.
    /// Padding is skipped. Adding up the entries turns im2col into col2im.
    #[inline]
    pub fn update<U>(
        &mut self,
        mut packed: &[U],
        mut update: impl FnMut(&mut T, &U),
    ) -> Result<(), Error> {
        self.check_size(packed.len())?;
        let data = &mut *self.data;
        self.descriptor.for_each_run_from(
            self.descriptor.bounds().0,
            #[inline(always)]
            move |run| {
                let part = packed.split_off(..run.len).expect("the runs add up to the size");
                match (as_range(run), run.start) {
                    (Some(range), _) => {
                        data[range].iter_mut().zip(part).for_each(|(to, from)| update(to, from))
                    }
                    (_, Some(start)) => positions(start, run)
                        .zip(part)
                        .for_each(|(at, from)| update(&mut data[at], from)),
                    (_, None) => {}
                }
            },
        );
        Ok(())
    }

    /// Copies a packed buffer to the coordinates. Padding is skipped.
    pub fn scatter(&mut self, packed: &[T]) -> Result<(), Error>
    where
        T: Copy,
    {
        self.update(packed, |to, from| *to = *from)
    }
}

#[inline(always)]
fn as_range(run: Run) -> Option<Range<usize>> {
    let start = run.start.filter(|_| run.stride == 1)? as usize;
    Some(start..start + run.len)
}

#[inline(always)]
fn positions(start: i64, run: Run) -> impl Iterator<Item = usize> {
    (0..run.len).map(move |k| (start + k as i64 * run.stride) as usize)
}

/// `len` copies of `value`, or an error where `vec!` would abort.
#[cfg(feature = "std")]
pub(super) fn filled<T: Clone>(len: i64, value: T) -> Result<Vec<T>, Error> {
    let (mut all, count) = (Vec::new(), usize::try_from(len).unwrap_or(usize::MAX));
    ensure!(all.try_reserve_exact(count).is_ok(), Limit, "cannot allocate ", len, " elements");
    all.resize(count, value);
    Ok(all)
}
