//! A short list of integers with CK's algorithms, as `const fn`s.

use core::fmt;
use core::ops::Range;

use crate::error::{Error, Message, Piece, expect};
use crate::static_array::StaticallyIndexedArray;
use crate::{ensure, error, tri};

/// A list of up to [`CAPACITY`](Self::CAPACITY) integers: CK's `Sequence`, as a value.
///
/// In a constant, [`expect`](crate::expect) turns a refusal into a compile error, and
/// [`picks![..sequence]`](crate::picks!) lifts the result to a type.
///
/// ```
/// use tilewright::{Sequence, SequenceOp, expect, sequence};
///
/// const LENGTHS: Sequence = sequence![2, 3, 4];
/// const STRIDES: Sequence = expect(LENGTHS.reverse_exclusive_scan(SequenceOp::Mul, 1));
/// assert_eq!(STRIDES, sequence![12, 4, 1]);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sequence {
    // Entries past the size are zero, so that the derived comparisons hold.
    values: [i64; Self::CAPACITY],
    size: usize,
}

/// How a [`Sequence`] combines two integers, since a `const fn` cannot call a closure. Overflow
/// and division by zero are refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SequenceOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
}

impl SequenceOp {
    const fn apply(self, a: i64, b: i64) -> Result<i64, Error> {
        let (result, sign) = match self {
            Self::Add => (a.checked_add(b), " + "),
            Self::Sub => (a.checked_sub(b), " - "),
            Self::Mul => (a.checked_mul(b), " * "),
            Self::Div => (a.checked_div(b), " / "),
            Self::Rem => (a.checked_rem(b), " % "),
            Self::Min => return Ok(if a < b { a } else { b }),
            Self::Max => return Ok(if a > b { a } else { b }),
        };
        match result {
            Some(value) => Ok(value),
            None => Err(error!(Overflow, a, sign, b, " has no 64-bit result")),
        }
    }
}

/// Makes a [`Sequence`], from its entries or, in a `const fn` too, from a size and a formula.
///
/// ```
/// use tilewright::{Sequence, sequence};
///
/// const A: Sequence = sequence![1, 2, 3];
/// const SQUARES: Sequence = sequence![A.size(); |i| A.values()[i] * A.values()[i]];
/// assert_eq!(SQUARES.values(), [1, 4, 9]);
/// ```
#[macro_export]
macro_rules! sequence {
    ($size:expr; |$i:pat_param| $value:expr) => {{
        let mut sequence = $crate::error::expect($crate::compile_time::Sequence::uniform($size, 0));
        let mut next = 0;
        while next < sequence.size() {
            let $i = next;
            sequence.values_mut()[next] = $value;
            next += 1;
        }
        sequence
    }};
    ($($value:expr),* $(,)?) => {
        $crate::error::expect($crate::compile_time::Sequence::new(&[$($value),*]))
    };
}

impl Sequence {
    /// The most entries that a sequence holds.
    pub const CAPACITY: usize = 64;
    /// The empty sequence.
    pub const EMPTY: Self = Self { values: [0; Self::CAPACITY], size: 0 };

    /// The sequence of these entries.
    pub const fn new(values: &[i64]) -> Result<Self, Error> {
        let mut result = tri!(Self::uniform(values.len(), 0));
        result.values_mut().copy_from_slice(values);
        Ok(result)
    }

    /// `size` copies of `value`.
    pub const fn uniform(size: usize, value: i64) -> Result<Self, Error> {
        const LIMIT: usize = Sequence::CAPACITY;
        ensure!(size <= LIMIT, Limit, "a sequence holds ", LIMIT, " entries, not ", size);
        let mut result = Self::EMPTY;
        while result.size < size {
            result.push(value);
        }
        Ok(result)
    }

    /// `begin`, `begin + step` and so on, up to but not including `end`: 0 to 7 by 2 ends in 6.
    pub const fn arithmetic(begin: i64, end: i64, step: i64) -> Result<Self, Error> {
        let (distance, stride) = (end as i128 - begin as i128, step as i128);
        ensure!(
            step != 0 && distance * stride >= 0,
            Invalid,
            "steps of ",
            step,
            " do not lead from ",
            begin,
            " to ",
            end
        );
        let size = distance.unsigned_abs().div_ceil(stride.unsigned_abs());
        tri!(Self::uniform(if size > usize::MAX as u128 { usize::MAX } else { size as usize }, 0));
        Ok(sequence![size as usize; |i| (begin as i128 + i as i128 * stride) as i64])
    }

    /// The sequence of these indices.
    pub const fn from_indices(indices: &[usize]) -> Result<Self, Error> {
        let (mut result, mut i) = (tri!(Self::uniform(indices.len(), 0)), 0);
        while i < indices.len() {
            result.values[i] = indices[i] as i64;
            ensure!(result.values[i] >= 0, Overflow, "index ", indices[i], " overflows i64");
            i += 1;
        }
        Ok(result)
    }

    /// The entries as `N` indices, none of which may be negative.
    pub const fn to_indices<const N: usize>(
        &self,
    ) -> Result<StaticallyIndexedArray<usize, N>, Error> {
        ensure!(self.size == N, Incompatible, *self, " does not have ", N, " entries");
        let (mut indices, mut i) = ([0; N], 0);
        while i < N {
            let value = self.values[i];
            ensure!(value as usize as i128 == value as i128, OutOfRange, value, " is not an index");
            indices[i] = value as usize;
            i += 1;
        }
        Ok(StaticallyIndexedArray::new(indices))
    }

    const fn push(&mut self, value: i64) {
        self.values[self.size] = value;
        self.size += 1;
    }

    /// The number of entries.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The entries. Slice methods give the first, the last, `any` and `all`.
    pub const fn values(&self) -> &[i64] {
        self.values.split_at(self.size).0
    }

    /// The mutable form of [`values`](Self::values).
    pub const fn values_mut(&mut self) -> &mut [i64] {
        self.values.split_at_mut(self.size).0
    }

    /// Entry `index`.
    pub const fn at(&self, index: usize) -> Result<i64, Error> {
        Ok(self.values[tri!(self.index(index as i128))])
    }

    const fn index(&self, index: i128) -> Result<usize, Error> {
        let inside = 0 <= index && index < self.size as i128;
        ensure!(inside, OutOfRange, "index ", index, " is out of range for ", *self);
        Ok(index as usize)
    }

    const fn check_same_size(&self, other: &Self) -> Result<(), Error> {
        ensure!(self.size == other.size, Incompatible, *self, " and ", *other, " differ in size");
        Ok(())
    }

    /// `==` for a `const fn`.
    pub const fn equals(&self, other: &Self) -> bool {
        let mut i = 0;
        while i < self.size && self.values[i] == other.values[i] {
            i += 1;
        }
        i == self.size && i == other.size
    }

    /// These entries, then those of `other`.
    pub const fn concat(&self, other: &Self) -> Result<Self, Error> {
        let mut result = tri!(Self::uniform(self.size + other.size, 0));
        let (first, second) = result.values_mut().split_at_mut(self.size);
        first.copy_from_slice(self.values());
        second.copy_from_slice(other.values());
        Ok(result)
    }

    /// The entries in `range`.
    pub const fn slice(&self, range: Range<usize>) -> Result<Self, Error> {
        let Range { start, end } = range;
        ensure!(start <= end && end <= self.size, OutOfRange, *self, " has no ", start, "..", end);
        Ok(sequence![end - start; |i| self.values[start + i]])
    }

    /// The entries before `at`, and the rest.
    pub const fn split(&self, at: usize) -> Result<(Self, Self), Error> {
        Ok((tri!(self.slice(0..at)), tri!(self.slice(at..self.size))))
    }

    /// With `value` in front.
    pub const fn push_front(&self, value: i64) -> Result<Self, Error> {
        sequence![value].concat(self)
    }

    /// With `value` at the end.
    pub const fn push_back(&self, value: i64) -> Result<Self, Error> {
        self.concat(&sequence![value])
    }

    /// The first entry, and the rest.
    pub const fn pop_front(&self) -> Result<(i64, Self), Error> {
        Ok((tri!(self.at(0)), tri!(self.slice(1..self.size))))
    }

    /// The last entry, and the rest.
    pub const fn pop_back(&self) -> Result<(i64, Self), Error> {
        let (last, rest) = tri!(self.reverse().pop_front());
        Ok((last, rest.reverse()))
    }

    /// The entries from the last to the first.
    pub const fn reverse(&self) -> Self {
        sequence![self.size; |i| self.values[self.size - 1 - i]]
    }

    /// `out[i] = self[ids[i]]`.
    pub const fn pick(&self, ids: &Self) -> Result<Self, Error> {
        Ok(sequence![ids.size; |i| self.values[tri!(self.index(ids.values[i] as i128))]])
    }

    /// The entries whose mask is not zero.
    pub const fn pick_by_mask(&self, mask: &Self) -> Result<Self, Error> {
        tri!(self.check_same_size(mask));
        let (mut result, mut i) = (Self::EMPTY, 0);
        while i < self.size {
            if mask.values[i] != 0 {
                result.push(self.values[i]);
            }
            i += 1;
        }
        Ok(result)
    }

    /// With `out[ids[i]] = values[i]`.
    pub const fn modify(&self, ids: &Self, values: &Self) -> Result<Self, Error> {
        tri!(ids.check_same_size(values));
        let (mut result, mut i) = (*self, 0);
        while i < ids.size {
            result.values[tri!(self.index(ids.values[i] as i128))] = values.values[i];
            i += 1;
        }
        Ok(result)
    }

    /// `out[i] = self[i] op other[i]`.
    pub const fn combine(&self, op: SequenceOp, other: &Self) -> Result<Self, Error> {
        tri!(self.check_same_size(other));
        Ok(sequence![self.size; |i| tri!(op.apply(self.values[i], other.values[i]))])
    }

    /// `out[i] = self[i] op value`.
    pub const fn apply(&self, op: SequenceOp, value: i64) -> Result<Self, Error> {
        self.combine(op, &sequence![self.size; |_| value])
    }

    /// Combines `initial` with every entry, from the first.
    pub const fn reduce(&self, op: SequenceOp, initial: i64) -> Result<i64, Error> {
        let scan = tri!(self.inclusive_scan(op, initial));
        Ok(if let Some(last) = scan.values().last() { *last } else { initial })
    }

    /// Entry `i` combines `initial` with the entries up to `i`.
    pub const fn inclusive_scan(&self, op: SequenceOp, mut initial: i64) -> Result<Self, Error> {
        Ok(sequence![self.size; |i| {
            initial = tri!(op.apply(initial, self.values[i]));
            initial
        }])
    }

    /// Entry `i` combines `initial` with the entries from the last down to `i`.
    pub const fn reverse_inclusive_scan(
        &self,
        op: SequenceOp,
        initial: i64,
    ) -> Result<Self, Error> {
        Ok(tri!(self.reverse().inclusive_scan(op, initial)).reverse())
    }

    /// Entry `i` combines `initial` with the entries after `i`.
    pub const fn reverse_exclusive_scan(
        &self,
        op: SequenceOp,
        initial: i64,
    ) -> Result<Self, Error> {
        match self.pop_front() {
            Ok((_, rest)) => tri!(rest.reverse_inclusive_scan(op, initial)).push_back(initial),
            Err(_) => Ok(Self::EMPTY),
        }
    }

    /// The entries in rising order, and for each the index that it had. Equal ones keep their order.
    pub const fn sort(&self) -> (Self, Self) {
        let (mut sorted, mut ids) = (Self::EMPTY, Self::EMPTY);
        while sorted.size < self.size {
            let mut at = sorted.size;
            sorted.push(self.values[at]);
            ids.push(at as i64);
            while at > 0 && sorted.values[at - 1] > sorted.values[at] {
                sorted.values.swap(at - 1, at);
                ids.values.swap(at - 1, at);
                at -= 1;
            }
        }
        (sorted, ids)
    }

    /// [`sort`](Self::sort), keeping the first of each run of equal entries.
    pub const fn unique_sort(&self) -> (Self, Self) {
        let (sorted, ids) = self.sort();
        let first =
            sequence![self.size; |i| (i == 0 || sorted.values[i] != sorted.values[i - 1]) as i64];
        (expect(sorted.pick_by_mask(&first)), expect(ids.pick_by_mask(&first)))
    }

    /// Whether it holds each of `0..size` once.
    pub const fn is_permutation(&self) -> bool {
        self.sort().0.equals(&sequence![self.size; |i| i as i64])
    }

    /// The inverse permutation.
    pub const fn inverse(&self) -> Result<Self, Error> {
        ensure!(self.is_permutation(), Invalid, *self, " is not a permutation of 0..", self.size);
        Ok(self.sort().1)
    }

    /// `out[i] = self[map[i]]`, for a permutation `map`.
    pub const fn reorder_new_to_old(&self, map: &Self) -> Result<Self, Error> {
        self.reorder_old_to_new(&tri!(map.inverse()))
    }

    /// `out[map[i]] = self[i]`, for a permutation `map`.
    pub const fn reorder_old_to_new(&self, map: &Self) -> Result<Self, Error> {
        tri!(self.check_same_size(map));
        self.pick(&tri!(map.inverse()))
    }
}

impl Piece<'_, Sequence> {
    pub const fn write(self, message: &mut Message) {
        Piece::<&[i64]>(&self.0.values()).write(message);
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values().fmt(f)
    }
}
