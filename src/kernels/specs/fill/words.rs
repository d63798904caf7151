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

    /// The words of a vector as it lies in memory.
    pub fn stored(self) -> usize {
        VECTOR_BYTES / self.kind().bytes()
    }

    /// The words that hold only the first and the last lane of a vector, as their own first and last.
    pub fn ends(self) -> usize {
        2_usize.div_ceil(self.lanes())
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

    /// The word that an addition leaves no trace of. Of floats that is -0.
    pub fn nothing(self) -> u64 {
        self.repeated(u64::from(self.0.is_float()) << (self.lane_bits() - 1))
    }

    pub fn clear(self, sums: &[Word]) {
        assign(sums, std::iter::repeat(self.constant(self.nothing())));
    }

    /// The word with the low bits of `lane(k)` in lane `k`.
    fn joined(self, lane: impl Fn(usize) -> Word) -> Word {
        let (bits, ones) = (self.lane_bits(), self.constant(u64::MAX >> (64 - self.lane_bits())));
        (1..self.lanes())
            .fold(lane(0) & ones, |word, k| word | (lane(k) & ones) << (k * bits) as u32)
    }

    /// For [`spread`](Self::spread): the vector with ones in its first `count` lanes, and else zeros.
    pub fn leading(self, count: Value<u32>) -> Vec<Word> {
        let bits = (Value::constant(1_u32) << count.min(16)) - 1;
        // Shifted copies of the bits put the one of each lane at that lane's start.
        let word = |k: u32| match self.lanes() {
            1 => count.gt(k).cast_to(self.kind()),
            2 => ((bits | bits << 15) >> (2 * k) & 0x1_0001).untyped(),
            _ => (((bits >> (4 * k) & 15) * 0x20_4081) & 0x0101_0101).untyped(),
        };
        (0..self.count() as u32).map(word).collect()
    }

    /// The vector with the first of its [`ends`](Self::ends) where `masks` has ones, and elsewhere
    /// the last.
    pub fn spread(self, masks: &[Word], ends: &[Word]) -> Vec<Word> {
        if let [first, last] = *ends {
            return masks
                .iter()
                .map(|mask| mask.ne(self.constant(0)).select(first, last))
                .collect();
        }
        // By multiplying, as the unit for logic is busy converting.
        let shift = 32 - self.lane_bits() as u32;
        let (first, last) = (ends[0] << shift >> shift, ends[0] >> shift);
        let (difference, level) = (first - last, last * self.constant(self.repeated(1)));
        masks.iter().map(|&mask| mask * difference + level).collect()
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
    pub fn terms(self, coordinates: &[Value<Untyped>], v: Value<u64>) -> Vec<Word> {
        let v = v.cast_to(self.kind());
        let word = |coordinates: &[Value<Untyped>]| match self.0 {
            F8E4M3 | F8E5M2 | F16 | Bf16 => {
                let rounded = Pair::Join(self.0).of(coordinates).untyped();
                Pair::Mul(self.pair_kind()).of(&[rounded, v]).untyped()
            }
            F32 | F64 => (coordinates[0] * v.reinterpret_as(self.0)).reinterpret_as(self.kind()),
            _ => self.joined(|k| coordinates[k] * v),
        };
        self.round(&Vec::from_iter(coordinates.chunks(self.lanes()).map(word)))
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

    /// [`add`](Self::add) on each word.
    pub fn sums(self, a: &[Word], b: &[Word]) -> Vec<Word> {
        a.iter().zip(b).map(|(&a, &b)| self.add(a, b)).collect()
    }

    pub fn rounded_sums(self, a: &[Word], b: &[Word]) -> Vec<Word> {
        self.round(&self.sums(a, b))
    }

    pub fn round(self, words: &[Word]) -> Vec<Word> {
        let round = |&word: &Word| Pair::Round(self.0).of(&[word]).untyped();
        if self.is_widened() { words.iter().map(round).collect() } else { words.to_vec() }
    }

    /// Rounds a vector, and gives its words as they lie in memory.
    pub fn finish(self, words: &[Word]) -> Vec<Word> {
        if !self.is_widened() {
            return words.to_vec();
        }
        words.chunks(2).map(|two| Pair::Pack(self.0).of(two).untyped()).collect()
    }
}

pub fn assign(variables: &[Word], values: impl IntoIterator<Item = Word>) {
    variables.iter().zip(values).for_each(|(variable, value)| variable.assign(value));
}
