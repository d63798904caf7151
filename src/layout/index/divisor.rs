//! Division by a number that is fixed at launch, as one multiply-add and a shift.

use crate::ensure;
use crate::error::Error;

macro_rules! divisor {
    ($(#[$docs:meta])* $name:ident, $word:ty, $double:ty) => {
        $(#[$docs])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(C)]
        pub struct $name {
            divisor: $word,
            multiplier: $word,
            addend: $word,
            shift: $word,
        }

        impl $name {
            /// Division by 1.
            pub const ONE: Self = $crate::error::expect(Self::new(1));

            /// Prepares division by `divisor`. Zero is refused.
            pub const fn new(divisor: $word) -> Result<Self, Error> {
                ensure!(divisor != 0, Invalid, "cannot divide by 0");
                let shift = divisor.ilog2();
                // The reciprocal is rounded up if that errs by little enough. If not, rounding
                // it down does, provided that the dividend is raised by one.
                let scale: $double = 1 << (<$word>::BITS + shift);
                let down = ((scale - 1) / divisor as $double) as $word;
                let excess = (down as $double + 1) * divisor as $double - scale;
                let (multiplier, addend) = if excess != 0 && excess <= 1 << shift {
                    (down + 1, 0)
                } else {
                    (down, down)
                };
                Ok(Self { divisor, multiplier, addend, shift: shift as $word })
            }

            /// The divisor.
            #[inline]
            pub const fn get(self) -> $word {
                self.divisor
            }

            #[cfg(feature = "std")]
            pub(super) const fn words(self) -> [$word; 4] {
                [self.divisor, self.multiplier, self.addend, self.shift]
            }

            /// `dividend / divisor`, for every dividend.
            #[inline]
            pub const fn quotient(self, dividend: $word) -> $word {
                let scaled = dividend as $double * self.multiplier as $double;
                ((scaled + self.addend as $double) >> <$word>::BITS) as $word >> self.shift
            }

            /// `dividend % divisor`.
            #[inline]
            pub const fn remainder(self, dividend: $word) -> $word {
                self.div_rem(dividend).1
            }

            /// The quotient and the remainder.
            #[inline]
            pub const fn div_rem(self, dividend: $word) -> ($word, $word) {
                let quotient = self.quotient(dividend);
                (quotient, dividend - quotient * self.divisor)
            }
        }
    };
}

divisor! {
    /// Magic division of `u32`s. Unlike Composable Kernel's, which ends at 2³¹, it is exact for
    /// every divisor and dividend. A kernel takes it as `tw::Divisor`, from
    /// `<tilewright/divisor.cuh>`.
    ///
    /// ```
    /// use tilewright::layout::index::Divisor;
    ///
    /// let seven = Divisor::new(7)?;
    /// assert_eq!(seven.div_rem(u32::MAX), (u32::MAX / 7, u32::MAX % 7));
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    Divisor, u32, u64
}

divisor! {
    /// [`Divisor`] for `u64`s. A kernel takes it as `tw::WideDivisor`.
    WideDivisor, u64, u128
}
