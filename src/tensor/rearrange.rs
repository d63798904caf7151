//! Other views of the same elements. Nothing is copied.

use core::ops::Range;

use super::{View, ViewMut};
use crate::compile_time::{Permutation, Picks};
use crate::error::Error;
use crate::layout::{Format, Strided};

/// Each method is that of the layout.
macro_rules! through_layout {
    ($Layout:ident: $($name:ident($($argument:ident: $ty:ty),*) -> $Result:ident;)*) => {
        through_layout!(@for View, $Layout: $($name($($argument: $ty),*) -> $Result;)*);
        through_layout!(@for ViewMut, $Layout: $($name($($argument: $ty),*) -> $Result;)*);
    };
    (@for $View:ident, $Layout:ident: $($name:ident($($argument:ident: $ty:ty),*) -> $Result:ident;)*) => {
        impl<'a, T> $View<'a, T, $Layout> {
            $(
                #[doc = concat!("The view through [`", stringify!($Layout), "::", stringify!($name), "`].")]
                #[inline]
                pub fn $name(self, $($argument: $ty),*) -> Result<$View<'a, T, $Result>, Error> {
                    let layout = self.layout.$name($($argument),*)?;
                    Ok(self.narrowed(layout))
                }
            )*

            /// [`permute`](Self::permute) by [`picks!`](crate::picks!), which the compiler checks.
            #[inline]
            pub fn pick<L: Permutation<RANK>, const RANK: usize>(
                self,
                axes: Picks<L, RANK>,
            ) -> Result<Self, Error> {
                self.permute(&axes.indices())
            }
        }
    };
}

through_layout! { Strided:
    permute(axes: &[usize]) -> Strided;
    transpose() -> Strided;
    slice(axis: usize, range: Range<usize>) -> Strided;
    step_by(axis: usize, step: usize) -> Strided;
    select(axis: usize, index: usize) -> Strided;
    reverse(axis: usize) -> Strided;
    broadcast(lengths: &[usize]) -> Strided;
    reshape(lengths: &[usize]) -> Strided;
    tile(tile: &[usize]) -> Strided;
    diagonal() -> Strided;
    pad(padding: &[(usize, usize)]) -> Format;
    pad_to_tiles(tile: &[usize]) -> Format;
}

through_layout! { Format:
    permute(axes: &[usize]) -> Format;
    split(axis: usize, inner: usize) -> Format;
    tile(tile: &[usize]) -> Format;
}
