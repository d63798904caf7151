//! Layouts as zero-sized types.

use generic_array::ArrayLength;
use typenum::{Prod, Sum, U1024};

use super::layout::Layout;
use super::swizzle::SwizzledLayout;
use crate::error::{Error, expect};

/// A layout that is part of a type. Declared with [`static_layout!`](crate::static_layout!).
pub trait StaticLayout {
    /// The layout, with its swizzle if it has one.
    const SWIZZLED: SwizzledLayout;
    /// The plain layout. Using it where there is a swizzle is a compile error.
    const LAYOUT: Layout = expect(Self::SWIZZLED.to_plain());
    /// The number of indices.
    type Size: ArrayLength;
    /// The length of a buffer that holds every offset. It starts at offset 0, or at the lower of
    /// [`SwizzledLayout::bounds`] if that is negative.
    type Cosize: ArrayLength;
}

/// A number from its digits in base 1024, as typenum names only the numbers up to 1024.
pub type Count<A, B, C, D> = Digit<Digit<Digit<A, B>, C>, D>;
type Digit<High, Low> = Sum<Prod<High, U1024>, Low>;

/// Whatever `static_layout!` is given. Traits cannot be called in a constant, so each accepted type
/// has an inherent `get`.
pub struct Declared<T>(pub T);

macro_rules! declarable {
    ($($type:ty: $value:ident => $layout:expr;)*) => {$(
        impl Declared<$type> {
            /// The declared layout.
            #[track_caller]
            pub const fn get(self) -> SwizzledLayout {
                let $value = self.0;
                $layout
            }
        }
    )*};
}
declarable! {
    Layout: layout => layout.unswizzled();
    SwizzledLayout: layout => layout;
    Result<Layout, Error>: result => expect(result).unswizzled();
    Result<SwizzledLayout, Error>: result => expect(result);
}

/// Declares a zero-sized [`StaticLayout`](crate::layout::StaticLayout) from a constant layout, which
/// may be swizzled or inside a `Result`. An error in it fails `cargo check` at this line.
/// The size and the cosize must be below 2^40.
///
/// ```
/// use tilewright::layout::StaticLayout;
/// use tilewright::{layout, static_layout};
///
/// static_layout!(pub Tile = layout!((64, 64) : (64, 1)));
/// static_layout!(Corner = Tile::LAYOUT.compose(&layout!((8, 8) : (1, 64))));
/// assert_eq!(Corner::LAYOUT.to_string(), "(8,8):(64,1)");
/// ```
#[macro_export]
macro_rules! static_layout {
    (@count $count:expr) => {
        $crate::layout::__private::Count<
            $crate::layout::__private::U<{ $count as usize >> 30 }>,
            $crate::layout::__private::U<{ $count as usize >> 20 & 1023 }>,
            $crate::layout::__private::U<{ $count as usize >> 10 & 1023 }>,
            $crate::layout::__private::U<{ $count as usize & 1023 }>,
        >
    };
    ($(#[$attribute:meta])* $visibility:vis $name:ident = $layout:expr $(;)?) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        $visibility struct $name;

        // Free constants, since `cargo check` evaluates only those.
        const _: () = {
            #[allow(long_running_const_eval)]
            const __LAYOUT: $crate::layout::SwizzledLayout =
                $crate::layout::__private::Declared($layout).get();
            const __SIZE: i64 = __LAYOUT.size();
            const __COSIZE: i64 = {
                let (lowest, highest) = __LAYOUT.bounds();
                highest - if lowest < 0 { lowest } else { 0 } + 1
            };

            impl $crate::layout::StaticLayout for $name {
                const SWIZZLED: $crate::layout::SwizzledLayout = __LAYOUT;
                type Size = $crate::static_layout!(@count __SIZE);
                type Cosize = $crate::static_layout!(@count __COSIZE);
            }
        };
    };
}
