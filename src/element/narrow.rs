//! Conversions between `f32` and the narrow floats. They give the values that `half` and `float8`
//! give, but have no branches or feature tests, so a loop over them vectorises.

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

/// Drops the low `bits` bits, rounding to nearest even.
#[inline(always)]
fn round_off(value: u32, bits: u32) -> u32 {
    value.wrapping_add((1 << (bits - 1)) - 1 + ((value >> bits) & 1)) >> bits
}

/// A format with this many bits of mantissa and of exponent.
struct Format<const MANTISSA: u32, const EXPONENT: u32>;

impl<const MANTISSA: u32, const EXPONENT: u32> Format<MANTISSA, EXPONENT> {
    const WIDTH: u32 = MANTISSA + EXPONENT;
    const DROPPED: u32 = 23 - MANTISSA;
    /// The difference of the two exponent biases, in place in an `f32`.
    const REBIAS: u32 = (128 - (1 << (EXPONENT - 1))) << 23;
    /// A float whose last place is the format's least subnormal.
    const SUBNORMAL_GRID: f32 = f32::from_bits(Self::REBIAS + ((Self::DROPPED + 1) << 23));

    /// Magnitudes stop at the code `largest`.
    #[inline(always)]
    fn encode(value: f32, largest: u32, nan: u32) -> u32 {
        let magnitude = value.to_bits() & !SIGN;
        let normal = round_off(magnitude.wrapping_sub(Self::REBIAS), Self::DROPPED).min(largest);
        let on_grid = value.abs() + Self::SUBNORMAL_GRID;
        let subnormal = on_grid.to_bits().wrapping_sub(Self::SUBNORMAL_GRID.to_bits());
        let finite = if magnitude < Self::REBIAS + (1 << 23) { subnormal } else { normal };
        (value.to_bits() >> 31) << Self::WIDTH | if magnitude > INFINITY { nan } else { finite }
    }

    /// Codes from `first_special` up are infinite or NaN.
    #[inline(always)]
    fn decode(code: u32, first_special: u32) -> f32 {
        let magnitude = code & ((1 << Self::WIDTH) - 1);
        let normal = (magnitude << Self::DROPPED) + Self::REBIAS;
        let on_grid = f32::from_bits(Self::SUBNORMAL_GRID.to_bits() + magnitude);
        let subnormal = (on_grid - Self::SUBNORMAL_GRID).to_bits();
        let finite = if magnitude < 1 << MANTISSA { subnormal } else { normal };
        let bits = if magnitude >= first_special { normal | INFINITY } else { finite };
        f32::from_bits((code >> Self::WIDTH) << 31 | bits)
    }
}

#[inline]
pub fn to_bf16(value: f32) -> bf16 {
    let bits = value.to_bits();
    bf16::from_bits(if value.is_nan() { bits >> 16 | 0x40 } else { round_off(bits, 16) } as u16)
}

#[inline]
pub fn from_bf16(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

#[inline]
pub fn to_f16(value: f32) -> f16 {
    f16::from_bits(Format::<10, 5>::encode(value, 0x7C00, 0x7E00) as u16)
}

#[inline]
pub fn from_f16(value: f16) -> f32 {
    Format::<10, 5>::decode(value.to_bits().into(), 0x7C00)
}

#[inline]
pub fn to_e4m3(value: f32) -> F8E4M3 {
    F8E4M3::from_bits(Format::<3, 4>::encode(value, 0x7E, 0x7F) as u8)
}

#[inline]
pub fn from_e4m3(value: F8E4M3) -> f32 {
    Format::<3, 4>::decode(value.to_bits().into(), 0x7F)
}

#[inline]
pub fn to_e5m2(value: f32) -> F8E5M2 {
    F8E5M2::from_bits(Format::<2, 5>::encode(value, 0x7B, 0x7E) as u8)
}

#[inline]
pub fn from_e5m2(value: F8E5M2) -> f32 {
    Format::<2, 5>::decode(value.to_bits().into(), 0x7C)
}
