//! The linear fill's arithmetic, on whole words of elements.

use half::f16;

use super::region::VECTOR_BYTES;
use crate::element::Scalar;
use crate::element::ScalarKind::{self, *};
use crate::trace::{Pair, Untyped, Value, to_bits};

/// A `u32`, or a `u64` for elements of that size.
pub type Word = Value<Untyped>;

/// How elements of one format lie in words. 8-bit floats are held as `f16`, in which the hardware
/// adds them. That has over twice their digits, so rounding a result twice changes nothing.
#[derive(Clone, Copy, Debug)]
pub struct Words(pub ScalarKind);

impl Words {
    pub fn kind(self) -> ScalarKind {
        if self.0.bytes() == 8 { U64 } else { U32 }
    }

    pub fn is_widened(self) -> bool {
        self.0.is_float() && self.0.bytes() == 1
    }

    /// The words that hold a vector of the output.
    pub fn count(self) -> usize {
        VECTOR_BYTES / self.0.bytes() / self.lanes()
    }

    /// The elements of a word.
    pub fn lanes(self) -> usize {
        if self.is_widened() { 2 } else { self.kind().bytes() / self.0.bytes() }
    }

    fn lane_bits(self) -> usize {
        8 * self.kind().bytes() / self.lanes()
    }

    fn constant(self, bits: u64) -> Word {
        Value::constant(bits).cast_to(self.kind())
    }

    /// The word with these `bits`, which fit a lane, in each of its lanes.
    fn repeated(self, bits: u64) -> u64 {
        (0..self.lanes()).map(|k| bits << (k * self.lane_bits())).sum()
    }

    /// The word whose lanes are all the element with these bits.
    pub fn splat(self, bits: u64) -> u64 {
        self.repeated(match self.0 {
            F8E4M3 => to_bits(float8::F8E4M3::from_bits(bits as u8).cast::<f16>()),
            F8E5M2 => bits << 8,
            _ => bits,
        })
    }

    /// The word with the low bits of `lane(k)` in lane `k`.
    fn joined(self, lane: impl Fn(usize) -> Word) -> Word {
        let (bits, ones) = (self.lane_bits(), self.constant(u64::MAX >> (64 - self.lane_bits())));
        (1..self.lanes())
            .fold(lane(0) & ones, |word, k| word | (lane(k) & ones) << (k * bits) as u32)
    }

    /// For [`select`](Self::select): the vector with ones in its first `count` lanes, and else zeros.
    pub fn leading(self, count: Value<u32>) -> Vec<Word> {
        let (lanes, lane_bits) = (self.lanes() as u32, self.lane_bits() as u32);
        let word = |k: u32| match lanes {
            1 => count.gt(k).cast_to(self.kind()),
            _ => {
                let others = ((k + 1) * lanes - count.min((k + 1) * lanes)).min(lanes);
                (Value::constant(self.repeated(1)) >> (others * lane_bits)).cast_to(U32)
            }
        };
        (0..self.count() as u32).map(word).collect()
    }

    /// The vector with the element of `yes` where `masks` has ones, and elsewhere that of `no`. Each
    /// of those words has one element in all its lanes.
    pub fn select(self, masks: &[Word], [yes, no]: [Word; 2]) -> Vec<Word> {
        if self.lanes() == 1 {
            return masks.iter().map(|mask| mask.ne(self.constant(0)).select(yes, no)).collect();
        }
        // By multiplying, as the unit for logic is busy converting.
        let shift = 32 - self.lane_bits() as u32;
        let difference = (yes >> shift) - (no >> shift);
        masks.iter().map(|&mask| mask * difference + no).collect()
    }

    /// The type of the coordinates that [`terms`](Self::terms) takes.
    pub fn coordinate_kind(self) -> ScalarKind {
        match self.0 {
            F64 => F64,
            kind if kind.is_float() => F32,
            _ => self.kind(),
        }
    }

    /// Each lane's coordinate, as an element, times the [`splat`](Self::splat) `v`.
    pub fn terms(self, coordinates: &[Value<Untyped>], v: Value<u64>) -> Word {
        let v = v.cast_to(self.kind());
        match self.0 {
            F8E4M3 | F8E5M2 | F16 | Bf16 => {
                let rounded = Pair::Join(self.0).of(coordinates).untyped();
                self.round(Pair::Mul(self.pair_kind()).of(&[rounded, v]).untyped())
            }
            F32 | F64 => (coordinates[0] * v.reinterpret_as(self.0)).reinterpret_as(self.kind()),
            _ => self.joined(|k| coordinates[k] * v),
        }
    }

    fn pair_kind(self) -> ScalarKind {
        if self.is_widened() { F16 } else { self.0 }
    }

    /// The sums, which are yet to be [rounded](Self::round).
    pub fn add(self, a: Word, b: Word) -> Word {
        match self.0 {
            F8E4M3 | F8E5M2 | F16 | Bf16 => Pair::Add(self.pair_kind()).of(&[a, b]).untyped(),
            F32 | F64 => {
                (a.reinterpret_as(self.0) + b.reinterpret_as(self.0)).reinterpret_as(self.kind())
            }
            _ if self.lanes() == 1 => a + b,
            // No carry leaves a lane whose top bit is added apart.
            _ => {
                let tops = self.constant(self.repeated(1 << (self.lane_bits() - 1)));
                ((a & !tops) + (b & !tops)) ^ ((a ^ b) & tops)
            }
        }
    }

    pub fn round(self, word: Word) -> Word {
        if self.is_widened() { Pair::Round(self.0).of(&[word]).untyped() } else { word }
    }

    /// Rounds a vector, and gives its words as they lie in memory.
    pub fn finish(self, words: &[Word]) -> Vec<Word> {
        if !self.is_widened() {
            return words.to_vec();
        }
        words.chunks(2).map(|two| Pair::Pack(self.0).of(two).untyped()).collect()
    }
}
