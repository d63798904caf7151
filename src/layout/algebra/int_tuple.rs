//! Nested tuples of integers: shapes, strides and coordinates.

use crate::error::Error;
use crate::{ensure, error};

pub(super) const MAX_LEAVES: usize = 32;
pub(super) const MAX_DEPTH: usize = 16;

/// An integer, or a tuple of `IntTuple`s: a shape, a stride or a coordinate. In a coordinate,
/// `_` stands for every value. Written with [`int_tuple!`](crate::int_tuple!).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct IntTuple {
    // Arrays of integers, as the compiler validates a constant's other arrays entry by entry.
    pub(super) values: [i64; MAX_LEAVES],
    /// How many tuples start just before each leaf.
    pub(super) opens: [u8; MAX_LEAVES],
    /// How many tuples end just after each leaf.
    pub(super) closes: [u8; MAX_LEAVES],
    /// Bit `i` says that leaf `i` is `_`.
    pub(super) free: u32,
    pub(super) len: usize,
}

impl IntTuple {
    /// A bare integer.
    pub const fn int(value: i64) -> Self {
        let mut tuple = TupleBuilder::new().tuple;
        tuple.values[0] = value;
        tuple.len = 1;
        tuple
    }

    /// The tuple of these integers, of which there must be at least one.
    pub const fn flat(values: &[i64]) -> Result<Self, Error> {
        let mut builder = TupleBuilder::new();
        builder.open();
        let mut i = 0;
        while i < values.len() {
            builder.push(values[i] as i128);
            i += 1;
        }
        builder.close();
        builder.finish()
    }

    /// The integers from left to right. `_` reads as 0.
    pub const fn leaves(&self) -> &[i64] {
        self.values.split_at(self.len).0
    }

    /// Whether this is an integer or `_`, and not a tuple.
    pub const fn is_bare(&self) -> bool {
        self.opens[0] == 0
    }

    /// The number of top-level entries. A bare integer is its own only entry.
    pub const fn rank(&self) -> usize {
        let (mut rank, mut leaf) = (0, 0);
        while leaf < self.len {
            leaf = self.mode_end(leaf);
            rank += 1;
        }
        rank
    }

    /// How deep tuples nest: 0 for a bare integer.
    pub const fn depth(&self) -> usize {
        let (mut deepest, mut depth, mut leaf) = (0, 0, 0);
        while leaf < self.len {
            depth += self.opens[leaf];
            deepest = if depth > deepest { depth } else { deepest };
            depth -= self.closes[leaf];
            leaf += 1;
        }
        deepest as usize
    }

    /// Top-level entry `mode`.
    pub const fn mode(&self, mode: usize) -> Result<Self, Error> {
        let rank = self.rank();
        ensure!(mode < rank, OutOfRange, *self, " has no mode ", mode, ": its rank is ", rank);
        let (start, end) = self.mode_leaves(mode);
        Ok(self.extract(start, end))
    }

    /// Whether both have their parentheses in the same places.
    pub const fn nests_like(&self, other: &Self) -> bool {
        let mut leaf = 0;
        while leaf < self.len
            && self.opens[leaf] == other.opens[leaf]
            && self.closes[leaf] == other.closes[leaf]
        {
            leaf += 1;
        }
        leaf == self.len && leaf == other.len
    }

    /// One past the last leaf of the mode that starts at leaf `start`.
    pub(super) const fn mode_end(&self, start: usize) -> usize {
        let (mut depth, mut leaf) = ((start > 0) as u8, start);
        loop {
            depth = depth + self.opens[leaf] - self.closes[leaf];
            leaf += 1;
            if depth <= 1 {
                return leaf;
            }
        }
    }

    pub(super) const fn mode_leaves(&self, mut mode: usize) -> (usize, usize) {
        let mut start = 0;
        while mode > 0 {
            start = self.mode_end(start);
            mode -= 1;
        }
        (start, self.mode_end(start))
    }

    /// The mode whose leaves are `start..end`.
    pub(super) const fn extract(&self, start: usize, end: usize) -> Self {
        let mut mode = TupleBuilder::new().tuple;
        while start + mode.len < end {
            let (to, from) = (mode.len, start + mode.len);
            mode.values[to] = self.values[from];
            mode.opens[to] = self.opens[from];
            mode.closes[to] = self.closes[from];
            mode.free |= (self.free >> from & 1) << to;
            mode.len += 1;
        }
        if !self.is_bare() {
            mode.opens[0] -= (start == 0) as u8;
            mode.closes[mode.len - 1] -= (end == self.len) as u8;
        }
        mode
    }
}

/// Writes an [`IntTuple`] from left to right. The first fault is kept until `finish`.
pub struct TupleBuilder {
    pub(super) tuple: IntTuple,
    depth: usize,
    /// Tuples that were opened since the last leaf.
    pending: u8,
    fault: Option<Fault>,
}

#[derive(Clone, Copy)]
enum Fault {
    Empty,
    Leaves,
    Depth,
    Overflow(i128),
}

impl TupleBuilder {
    /// Nothing written yet.
    #[expect(clippy::new_without_default, reason = "`Default` cannot be called in a constant")]
    pub const fn new() -> Self {
        let none = [0; MAX_LEAVES];
        let tuple =
            IntTuple { values: [0; MAX_LEAVES], opens: none, closes: none, free: 0, len: 0 };
        Self { tuple, depth: 0, pending: 0, fault: None }
    }

    /// Starts a tuple.
    pub const fn open(&mut self) {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.fail(Fault::Depth);
        }
        self.pending += 1;
    }

    /// Ends the innermost tuple.
    pub const fn close(&mut self) {
        self.depth -= 1;
        if self.pending > 0 {
            self.pending -= 1;
            self.fail(Fault::Empty);
        } else if self.fault.is_none() {
            self.tuple.closes[self.tuple.len - 1] += 1;
        }
    }

    /// Appends an integer.
    pub const fn push(&mut self, value: i128) {
        let leaf = self.tuple.len;
        if leaf == MAX_LEAVES {
            return self.fail(Fault::Leaves);
        }
        if value as i64 as i128 != value {
            self.fail(Fault::Overflow(value));
        }
        self.tuple.values[leaf] = value as i64;
        self.tuple.opens[leaf] = self.pending;
        self.tuple.len = leaf + 1;
        self.pending = 0;
    }

    /// Appends `_`.
    pub const fn push_free(&mut self) {
        self.push(0);
        self.tuple.free |= 1 << (self.tuple.len - 1);
    }

    /// The tuple, or what was wrong with it.
    pub const fn finish(&self) -> Result<IntTuple, Error> {
        match self.fault {
            None => Ok(self.tuple),
            Some(fault) => Err(fault.to_error()),
        }
    }

    pub(super) const fn has_failed(&self) -> bool {
        self.fault.is_some()
    }

    pub(super) const fn overflow(&mut self, value: i128) {
        self.fail(Fault::Overflow(value));
    }

    const fn fail(&mut self, fault: Fault) {
        if self.fault.is_none() {
            self.fault = Some(fault);
        }
    }
}

impl Fault {
    const fn to_error(self) -> Error {
        match self {
            Self::Empty => error!(Invalid, "a tuple needs at least one entry"),
            Self::Leaves => error!(Limit, "the limit of ", MAX_LEAVES, " leaves is passed"),
            Self::Depth => error!(Limit, "the limit of ", MAX_DEPTH, " nested tuples is passed"),
            Self::Overflow(value) => error!(Overflow, value, " overflows i64"),
        }
    }
}

/// An [`IntTuple`](crate::layout::IntTuple) of integer expressions and `_`.
///
/// ```
/// let row = 3;
/// assert_eq!(tilewright::int_tuple!((row + 1, (_, 0))).to_string(), "(4,(_,0))");
/// ```
///
/// # Panics
/// Past the limits of a layout. In a constant, that is a compile error.
#[macro_export]
macro_rules! int_tuple {
    ($($tuple:tt)+) => {
        $crate::error::expect($crate::__int_tuple!($($tuple)+))
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __int_tuple {
    (@entries $builder:ident) => {};
    (@entries $builder:ident ($($inner:tt)*) $(, $($rest:tt)*)?) => {
        $builder.open();
        $crate::__int_tuple!(@entries $builder $($inner)*);
        $builder.close();
        $crate::__int_tuple!(@entries $builder $($($rest)*)?);
    };
    (@entries $builder:ident _ $(, $($rest:tt)*)?) => {
        $builder.push_free();
        $crate::__int_tuple!(@entries $builder $($($rest)*)?);
    };
    (@entries $builder:ident $entry:expr $(, $($rest:tt)*)?) => {
        $builder.push($entry as i128);
        $crate::__int_tuple!(@entries $builder $($($rest)*)?);
    };
    // `1, 2` would be two values side by side.
    (@one $builder:ident $whole:tt) => { $crate::__int_tuple!(@entries $builder $whole); };
    (@one $builder:ident $whole:expr) => { $builder.push($whole as i128); };
    ($($tuple:tt)+) => {{
        let mut builder = $crate::layout::__private::TupleBuilder::new();
        $crate::__int_tuple!(@one builder $($tuple)+);
        builder.finish()
    }};
}
