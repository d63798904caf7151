//! Numbers that are either compiled into a kernel or passed to it.

/// A length, stride or other number of a descriptor, and whether generated code takes it as a
/// launch parameter. It always has a value, so every rule is checked at once.
///
/// Wherever an extent is asked for, a plain `i64` stands for a fixed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    value: i64,
    at_launch: bool,
}

impl Extent {
    /// A number that generated code holds as a literal.
    pub const fn fixed(value: i64) -> Self {
        Self { value, at_launch: false }
    }

    /// A number that generated code takes as a launch parameter, as it does everything that is
    /// computed from it.
    pub const fn at_launch(value: i64) -> Self {
        Self { value, at_launch: true }
    }

    /// An extent from an `i64` or from an extent.
    pub const fn of<E: AsExtent>(extent: E) -> Self {
        // SAFETY: the trait is sealed, and `IS_EXTENT` tells its two implementors apart.
        unsafe {
            if E::IS_EXTENT {
                core::mem::transmute_copy(&extent)
            } else {
                Self::fixed(core::mem::transmute_copy(&extent))
            }
        }
    }

    /// The number.
    pub const fn get(self) -> i64 {
        self.value
    }

    /// Whether generated code takes it as a launch parameter.
    pub const fn is_at_launch(self) -> bool {
        self.at_launch
    }

    /// `value`, which was computed from `self` and `other`.
    pub(crate) const fn derive(self, other: Self, value: i64) -> Self {
        Self { value, at_launch: self.at_launch || other.at_launch }
    }
}

/// `i64` or [`Extent`]. A `const fn` cannot call `Into`, so [`Extent::of`] converts.
pub trait AsExtent: Copy + sealed::Sealed {}

impl AsExtent for i64 {}
impl AsExtent for Extent {}

mod sealed {
    pub trait Sealed {
        const IS_EXTENT: bool;
    }

    impl Sealed for i64 {
        const IS_EXTENT: bool = false;
    }

    impl Sealed for super::Extent {
        const IS_EXTENT: bool = true;
    }
}

/// An array of [`Extent`]s from a mix of extents and plain integers.
///
/// ```
/// use tilewright::{extents, layout::index::Extent};
///
/// let rows = Extent::at_launch(100);
/// assert_eq!(extents![rows, 64], [rows, Extent::fixed(64)]);
/// ```
#[macro_export]
macro_rules! extents {
    ($($extent:expr),* $(,)?) => {
        [$($crate::layout::index::Extent::of($extent)),*]
    };
}
