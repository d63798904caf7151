//! The widths of short vectors, and the alignment that each has.

use super::Scalar;
use crate::compile_time::Number;

/// A type of no size that only aligns.
pub trait Alignment: Copy + Send + Sync + 'static {
    /// Twice this alignment, but at most the 16 bytes of a GPU's widest access.
    type Twice: Alignment;
}

macro_rules! alignments {
    ($($name:ident($bytes:literal) => $twice:ident),*) => {$(
        #[derive(Clone, Copy)]
        #[repr(align($bytes))]
        pub struct $name;

        impl Alignment for $name {
            type Twice = $twice;
        }
    )*};
}
alignments!(A1(1) => A2, A2(2) => A4, A4(4) => A8, A8(8) => A16, A16(16) => A16);

/// Aligns to `BYTES`.
pub trait AlignTo<const BYTES: usize> {
    type Alignment: Alignment;
}

macro_rules! align_to {
    ($($bytes:literal => $name:ident),*) => {$(
        impl AlignTo<$bytes> for () {
            type Alignment = $name;
        }
    )*};
}
align_to!(1 => A1, 2 => A2, 4 => A4, 8 => A8);

type Twice<A> = <A as Alignment>::Twice;

/// `Number<N>: Width` says that vectors have `N` lanes: 1, 2, 3, 4, 8 or 16.
#[diagnostic::on_unimplemented(message = "a vector has 1, 2, 3, 4, 8 or 16 lanes, not `{Self}`")]
pub trait Width {
    #[doc(hidden)]
    type Alignment<T: Scalar>: Alignment;
}

macro_rules! widths {
    ($($lanes:literal => $alignment:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Width for Number<$lanes> {
            type Alignment<T: Scalar> = $alignment;
        }
    )*};
}
widths! {
    1 => T::Alignment,
    2 => Twice<T::Alignment>,
    3 => T::Alignment,
    4 => Twice<Twice<T::Alignment>>,
    8 => Twice<Twice<Twice<T::Alignment>>>,
    16 => A16
}
