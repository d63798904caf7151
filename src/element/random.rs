//! A counter-based generator: a value depends only on the seed and on its index, so any thread of
//! any processor can make it. A tensor's fills index by the row-major position of the coordinate.
//! It is meant for test data, not for cryptography.

use core::marker::PhantomData;

use num_traits::Float;

use super::{Scalar, ScalarKind};
use crate::ensure;
use crate::error::Error;

/// The operations on 32-bit words that [`random_word`] is made of. All wrap.
pub(crate) trait WordOps {
    /// A 32-bit word, or a stand-in that records what is done to it.
    type Word: Clone;

    /// `a + b`.
    fn add(&mut self, a: Self::Word, b: Self::Word) -> Self::Word;
    /// `a * constant`.
    fn mul(&mut self, a: Self::Word, constant: u32) -> Self::Word;
    /// `a ^ (a >> shift)`.
    fn xor_shifted(&mut self, a: Self::Word, shift: u32) -> Self::Word;
}

/// The random word at `index`, given as its low and its high half, in the stream that `key` names.
#[inline(always)]
pub(crate) fn random_word<O: WordOps>(
    ops: &mut O,
    key: [O::Word; 2],
    index: [O::Word; 2],
) -> O::Word {
    let ([first, second], [low, high]) = (key, index);
    // The second key enters after a round, so that no two streams are shifts of each other.
    let high = ops.mul(high, 0x1656_67B1);
    let second = ops.add(second, high);
    let mut word = low;
    for (multiplier, key, shift) in [
        (0x9E37_79B1, Some(first), 15),
        (0x85EB_CA6B, Some(second), 13),
        (0xC2B2_AE35, None, 16),
        (0x27D4_EB2F, None, 15),
    ] {
        word = ops.mul(word, multiplier);
        if let Some(key) = key {
            word = ops.add(word, key);
        }
        word = ops.xor_shifted(word, shift);
    }
    word
}

struct Host;

impl WordOps for Host {
    type Word = u32;

    #[inline(always)]
    fn add(&mut self, a: u32, b: u32) -> u32 {
        a.wrapping_add(b)
    }

    #[inline(always)]
    fn mul(&mut self, a: u32, constant: u32) -> u32 {
        a.wrapping_mul(constant)
    }

    #[inline(always)]
    fn xor_shifted(&mut self, a: u32, shift: u32) -> u32 {
        a ^ (a >> shift)
    }
}

/// The keys of the two streams of a seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Keys(pub [[u32; 2]; 2]);

impl Keys {
    /// Spreads a seed, by two steps of SplitMix64.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self([1_u64, 2].map(|step| {
            let mut z = seed.wrapping_add(step.wrapping_mul(0x9E37_79B9_7F4A_7C15));
            z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
            halves(z ^ (z >> 31))
        }))
    }

    #[inline(always)]
    fn word(&self, stream: usize, index: u64) -> u32 {
        random_word(&mut Host, self.0[stream], halves(index))
    }
}

#[inline(always)]
fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// Values spread evenly from a low bound to a high one, both included. A float is then rounded to
/// its type, as the bounds would be.
///
/// With `w` the word of stream 0, and `ww` that word followed by the word of stream 1:
///
/// | `T` | value |
/// |---|---|
/// | float of up to 32 bits | `(w >> 8) as f32 * scale as f32 + low as f32`, not fused, cast to `T` |
/// | `f64` | `(ww >> 11) as f64 * scale + low`, not fused |
/// | integer of up to 32 bits | `first + ((w * extra + w) >> 32)`, in 64 bits |
/// | 64-bit integer | `first + ((ww * extra + ww) >> 64)`, in 128 bits |
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Uniform<T> {
    #[doc(hidden)]
    pub keys: Keys,
    /// For floats, the low bound.
    pub low: f64,
    /// For floats, the distance between neighbouring values.
    pub scale: f64,
    /// For integers, the least value in two's complement.
    pub first: u64,
    /// For integers, the greatest value less the least.
    pub extra: u64,
    element: PhantomData<T>,
}

impl<T: Scalar> Uniform<T> {
    /// The distribution on `low..=high`.
    ///
    /// # Errors
    /// If a bound is not a finite number within the range of `T`, or no value lies between them.
    #[inline]
    pub fn new(seed: u64, low: f64, high: f64) -> Result<Self, Error> {
        let (first, last) = if T::KIND.is_float() { (0, 0) } else { whole_numbers(low, high) };
        ensure!(
            T::RANGE.0 <= low && low <= high && high <= T::RANGE.1 && first <= last,
            Invalid,
            "cannot draw uniform values from ",
            low,
            " to ",
            high,
            ": the bounds must be in order and enclose a value of the type, which spans ",
            T::RANGE.0,
            " to ",
            T::RANGE.1
        );
        let (bits, widest) =
            if T::KIND == ScalarKind::F64 { (53, f64::MAX) } else { (24, f32::MAX.into()) };
        ensure!(
            high - low <= widest,
            Overflow,
            "the distance from ",
            low,
            " to ",
            high,
            " overflows"
        );
        // As an `f64`, the greatest 64-bit integer rounds up past itself.
        let greatest = T::from_f64(f64::INFINITY).cast::<u64>();
        Ok(Self {
            keys: Keys::new(seed),
            low,
            scale: (high - low) / (1_u64 << bits) as f64,
            first: first.min(greatest.into()) as u64,
            extra: (last.min(greatest.into()) - first.min(greatest.into())) as u64,
            element: PhantomData,
        })
    }

    /// The value at `index`.
    #[inline(always)]
    pub fn sample(&self, index: u64) -> T {
        let word = self.keys.word(0, index);
        let long = u64::from(word) << 32 | u64::from(self.keys.word(1, index));
        match (T::KIND.is_float(), size_of::<T>() == 8) {
            (true, false) => ((word >> 8) as f32 * self.scale as f32 + self.low as f32).cast(),
            (true, true) => ((long >> 11) as f64 * self.scale + self.low).cast(),
            (false, false) => {
                let scaled = u64::from(word) * u64::from(self.extra as u32) + u64::from(word);
                self.first.wrapping_add(scaled >> 32).cast()
            }
            (false, true) => {
                let scaled = u128::from(long) * (u128::from(self.extra) + 1);
                self.first.wrapping_add((scaled >> 64) as u64).cast()
            }
        }
    }
}

fn whole_numbers(low: f64, high: f64) -> (i128, i128) {
    (Float::ceil(low) as i128, Float::floor(high) as i128)
}

/// Normally distributed values, by Box and Muller's method in `f32`. Its series use only
/// `+ - * /` and a square root, so every processor gives the same bits. Integers take the nearest
/// value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gaussian<T> {
    /// Stream 0 gives the radius and stream 1 the angle.
    #[doc(hidden)]
    pub keys: Keys,
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub deviation: f64,
    element: PhantomData<T>,
}

impl<T: Scalar> Gaussian<T> {
    /// The distribution with this mean and standard deviation.
    ///
    /// # Errors
    /// Unless both are finite and the deviation is not negative.
    #[inline]
    pub fn new(seed: u64, mean: f64, deviation: f64) -> Result<Self, Error> {
        ensure!(
            mean.is_finite() && deviation.is_finite() && deviation >= 0.0,
            Invalid,
            "cannot draw Gaussian values with mean ",
            mean,
            " and deviation ",
            deviation,
            ": both must be finite, and the deviation at least 0"
        );
        Ok(Self { keys: Keys::new(seed), mean, deviation, element: PhantomData })
    }

    /// The value at `index`.
    #[inline(always)]
    pub fn sample(&self, index: u64) -> T {
        use core::f32::consts::PI;
        let unit = (self.keys.word(0, index) >> 1 | 1) as f32 / (1_u64 << 31) as f32;
        let angle = self.keys.word(1, index) as i32 as f32 * (PI / (1_u64 << 32) as f32);
        let normal = Float::sqrt(-2.0 * ln(unit)) * sin(angle);
        if T::KIND.is_float() && size_of::<T>() < 8 {
            return (normal * self.deviation as f32 + self.mean as f32).cast();
        }
        let value = f64::from(normal) * self.deviation + self.mean;
        T::from_f64(if T::KIND.is_float() { value } else { Float::round(value) })
    }
}

#[inline(always)]
fn polynomial<const N: usize>(x: f32, highest_first: [f32; N]) -> f32 {
    highest_first[1..].iter().fold(highest_first[0], |sum, coefficient| sum * x + coefficient)
}

/// For positive normal `x`: takes out a power of two, then sums the series of 2 atanh.
#[inline(always)]
fn ln(x: f32) -> f32 {
    use core::f32::consts::{FRAC_1_SQRT_2, LN_2};
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let near_one = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let t = (near_one - 1.0) / (near_one + 1.0);
    exponent as f32 * LN_2 + t * polynomial(t * t, [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0])
}

/// For `|x| <= π/2`.
#[inline(always)]
fn sin(x: f32) -> f32 {
    let series =
        [-1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
    x * polynomial(x * x, series)
}
