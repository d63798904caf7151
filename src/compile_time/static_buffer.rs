//! A thread's scalars, with vector access.

use core::ops::{Deref, DerefMut};

use const_default::ConstDefault;

use super::bounds::Divides;
use super::{Container, InRange, Number, SameSize};
use crate::element::{Scalar, Vector, Width};
use crate::static_array::StaticallyIndexedArray;

/// `N` scalars that start at zero, stored as vectors of `WIDTH`: CK's `StaticBuffer` and
/// `StaticBufferTupleOfVector`. It dereferences to the array of its scalars.
///
/// ```
/// use tilewright::StaticBuffer;
/// use tilewright::element::Float2;
///
/// let mut fragment = StaticBuffer::<f32, 8, 4>::new();
/// *fragment.vector_mut::<6, 2>() = Float2::new([1.0, 2.0]);
/// assert_eq!(fragment.vector::<4, 4>().to_array(), [0.0, 0.0, 1.0, 2.0]);
/// assert_eq!(*fragment.at::<7>(), 2.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct StaticBuffer<T: Scalar, const N: usize, const WIDTH: usize = 1>
where
    Number<WIDTH>: Width,
{
    scalars: StaticallyIndexedArray<T, N>,
    alignment: [Vector<T, WIDTH>; 0],
}

impl<T: Scalar, const N: usize, const WIDTH: usize> StaticBuffer<T, N, WIDTH>
where
    Number<WIDTH>: Width,
    (): Divides<WIDTH, N>,
{
    /// The buffer of zeros.
    pub const fn new() -> Self {
        let zero = Vector::<T, WIDTH>::DEFAULT.to_array()[0];
        Self { scalars: StaticallyIndexedArray::splat(zero), alignment: [] }
    }

    /// Sets every scalar to `value`.
    pub const fn fill(&mut self, value: T) {
        self.scalars = StaticallyIndexedArray::splat(value);
    }

    /// Sets every scalar to zero.
    pub const fn clear(&mut self) {
        *self = Self::new();
    }

    /// Sets the scalars from any container of the same size.
    pub fn assign(&mut self, values: impl Container<Element = T, Size: SameSize<N>>) {
        self.scalars = StaticallyIndexedArray::from_fn(|i| *values.element(i));
    }

    /// The `W` scalars from index `I`. Unless `W` divides `I` and `WIDTH`, it fails `cargo check`.
    pub const fn vector<const I: usize, const W: usize>(&self) -> &Vector<T, W>
    where
        Number<W>: Width,
        Number<I>: InRange<N>,
        (): Divides<W, WIDTH> + Divides<W, I>,
    {
        // SAFETY: `W` divides `I`, `WIDTH` and so `N`: the vector is inside and aligned.
        unsafe { &*self.scalars.data.as_ptr().add(I).cast() }
    }

    /// The mutable form of [`vector`](Self::vector).
    pub const fn vector_mut<const I: usize, const W: usize>(&mut self) -> &mut Vector<T, W>
    where
        Number<W>: Width,
        Number<I>: InRange<N>,
        (): Divides<W, WIDTH> + Divides<W, I>,
    {
        // SAFETY: as in `vector`.
        unsafe { &mut *self.scalars.data.as_mut_ptr().add(I).cast() }
    }
}

impl<T: Scalar, const N: usize, const WIDTH: usize> Default for StaticBuffer<T, N, WIDTH>
where
    Number<WIDTH>: Width,
    (): Divides<WIDTH, N>,
{
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Scalar, const N: usize, const WIDTH: usize> Deref for StaticBuffer<T, N, WIDTH>
where
    Number<WIDTH>: Width,
{
    type Target = StaticallyIndexedArray<T, N>;

    fn deref(&self) -> &Self::Target {
        &self.scalars
    }
}

impl<T: Scalar, const N: usize, const WIDTH: usize> DerefMut for StaticBuffer<T, N, WIDTH>
where
    Number<WIDTH>: Width,
{
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.scalars
    }
}

impl<T: Scalar, const N: usize, const WIDTH: usize> Container for StaticBuffer<T, N, WIDTH>
where
    Number<WIDTH>: Width,
{
    type Element = T;
    type Size = Number<N>;

    fn element(&self, index: usize) -> &T {
        self.scalars.element(index)
    }
}
