//! A list on the stack whose unused room costs nothing.

use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};

pub(super) struct Scratch<T, const CAPACITY: usize> {
    items: [MaybeUninit<T>; CAPACITY],
    len: usize,
}

impl<T: Copy, const CAPACITY: usize> Scratch<T, CAPACITY> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { items: [const { MaybeUninit::uninit() }; CAPACITY], len: 0 }
    }

    /// Appends `count` copies of `value`, and gives the position of the first.
    #[inline]
    pub fn grow(&mut self, count: usize, value: T) -> usize {
        self.items[self.len..][..count].fill(MaybeUninit::new(value));
        self.len += count;
        self.len - count
    }
}

impl<T, const CAPACITY: usize> Deref for Scratch<T, CAPACITY> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `grow` has written the first `len` items.
        unsafe { self.items[..self.len].assume_init_ref() }
    }
}

impl<T, const CAPACITY: usize> DerefMut for Scratch<T, CAPACITY> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.items[..self.len].assume_init_mut() }
    }
}
