//! The loop planner that fills, walks and copies share, on the host and on the device.

use super::Strided;
use super::strided_layout::MAX_RANK;
use crate::ensure;
use crate::error::Error;

/// One loop of a [`LoopPlan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop<const N: usize> {
    /// How many times it turns.
    pub length: usize,
    /// How far each operand moves in one turn.
    pub strides: [isize; N],
    /// The operands' dimension that it walks; of merged dimensions, the fastest.
    pub axis: usize,
}

impl<const N: usize> Loop<N> {
    /// The loop that turns once.
    pub const ONCE: Self = Self { length: 1, strides: [1; N], axis: 0 };

    /// Whether every operand moves by one element.
    #[inline]
    pub const fn is_contiguous(&self) -> bool {
        let mut i = 0;
        while i < N && self.strides[i] == 1 {
            i += 1;
        }
        i == N
    }

    /// Whether each turn of this loop goes on where `inner` ends.
    #[inline]
    const fn continues(&self, inner: &Self) -> bool {
        let mut i = 0;
        // Twice a span is below 2^64, so products that wrap still differ.
        while i < N && self.strides[i] == inner.strides[i].wrapping_mul(inner.length as isize) {
            i += 1;
        }
        i == N
    }

    /// Whether this loop belongs inside `other`: the first operand that tells them apart decides.
    #[inline]
    const fn is_faster_than(&self, other: &Self) -> bool {
        let mut i = 0;
        while i < N {
            // A stride of 0 sorts last: repeating a long run beats repeating one element.
            let mine = self.strides[i].unsigned_abs().wrapping_sub(1);
            let theirs = other.strides[i].unsigned_abs().wrapping_sub(1);
            if mine != theirs {
                return mine < theirs;
            }
            i += 1;
        }
        false
    }
}

/// The order in which a [`LoopPlan`] visits the coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopOrder {
    /// Rising addresses of the first operand, in as few loops as possible.
    Memory,
    /// Rising coordinates, last dimension fastest, in as few loops as possible.
    Logical,
    /// One rising loop for each dimension, sorted by the first operand's strides, so that the
    /// body can know its coordinate. If that operand may overlap, they keep their logical order.
    Axes,
}

/// Nested loops that visit each coordinate of `N` layouts of the same lengths once.
///
/// Dimensions of length 1 are dropped, the rest are ordered, and those that continue each other in
/// every operand are merged. There is always at least one loop.
///
/// ```
/// use tilewright::layout::{LoopOrder, LoopPlan, Strided};
///
/// let nhwc = Strided::row_major(&[8, 14, 14, 64])?;
/// let nchw = Strided::row_major(&[8, 64, 14, 14])?.permute(&[0, 2, 3, 1])?;
/// let plan = LoopPlan::new([&nhwc, &nchw], LoopOrder::Memory)?;
/// let loops: Vec<_> = plan.loops().iter().map(|l| (l.length, l.strides)).collect();
/// assert_eq!(loops, [(8, [12544, 12544]), (196, [64, 1]), (64, [1, 196])]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct LoopPlan<const N: usize> {
    // One more than the rank, for `split_elements`.
    loops: [Loop<N>; MAX_RANK + 1],
    depth: usize,
    offsets: [usize; N],
}

impl<const N: usize> LoopPlan<N> {
    /// Plans a walk over `operands`. The first is the one that is written, if any is.
    ///
    /// # Errors
    /// If their lengths differ.
    #[inline]
    pub const fn new(operands: [&Strided; N], order: LoopOrder) -> Result<Self, Error> {
        let mut i = 1;
        while i < N {
            crate::tri!(check_same_lengths(operands[0].lengths(), operands[i].lengths()));
            i += 1;
        }
        Ok(Self::of_same_lengths(operands, order))
    }

    /// [`new`](Self::new), once the lengths are known to be the same.
    #[inline(always)]
    pub(crate) const fn of_same_lengths(operands: [&Strided; N], order: LoopOrder) -> Self {
        let lead = operands[0];
        let empty = Loop { length: 0, strides: [0; N], axis: 0 };
        let mut plan = Self { loops: [empty; MAX_RANK + 1], depth: 0, offsets: [0; N] };
        let mut i = 0;
        while i < N {
            plan.offsets[i] = operands[i].offset();
            i += 1;
        }
        let sort = match order {
            LoopOrder::Memory => true,
            LoopOrder::Logical => false,
            LoopOrder::Axes => !lead.may_overlap(),
        };
        let mut axis = 0;
        while axis < lead.rank() && !lead.is_empty() {
            if lead.lengths[axis] > 1 {
                let mut new = Loop { length: lead.lengths[axis], strides: [0; N], axis };
                let flip = matches!(order, LoopOrder::Memory) && lead.strides[axis] < 0;
                let mut i = 0;
                while i < N {
                    new.strides[i] = operands[i].strides[axis];
                    if flip {
                        let last = new.strides[i] * (new.length - 1) as isize;
                        plan.offsets[i] = plan.offsets[i].wrapping_add_signed(last);
                        new.strides[i] = -new.strides[i];
                    }
                    i += 1;
                }
                let mut at = plan.depth;
                while sort && at > 0 && plan.loops[at - 1].is_faster_than(&new) {
                    plan.loops[at] = plan.loops[at - 1];
                    at -= 1;
                }
                plan.loops[at] = new;
                plan.depth += 1;
            }
            axis += 1;
        }
        if plan.depth == 0 {
            plan.loops[0] = Loop { length: lead.size(), ..Loop::ONCE };
            plan.depth = 1;
        } else if !matches!(order, LoopOrder::Axes) {
            plan.merge();
        }
        plan
    }

    #[inline(always)]
    const fn merge(&mut self) {
        let (mut last, mut next) = (0, 1);
        while next < self.depth {
            let inner = self.loops[next];
            if self.loops[last].continues(&inner) || self.loops[last].length == 1 {
                self.loops[last] = Loop { length: self.loops[last].length * inner.length, ..inner };
            } else if inner.length != 1 {
                last += 1;
                self.loops[last] = inner;
            }
            next += 1;
        }
        self.depth = last + 1;
    }

    /// The loops, from the outermost to the innermost.
    #[inline]
    pub const fn loops(&self) -> &[Loop<N>] {
        self.loops.split_at(self.depth).0
    }

    /// All loops but the innermost.
    #[inline]
    pub const fn outer(&self) -> &[Loop<N>] {
        self.loops.split_at(self.depth - 1).0
    }

    /// The innermost loop.
    #[inline]
    pub const fn inner(&self) -> Loop<N> {
        self.loops[self.depth - 1]
    }

    /// Each operand's offset at the first visit.
    #[inline]
    pub const fn offsets(&self) -> [usize; N] {
        self.offsets
    }

    /// The number of visits.
    pub const fn size(&self) -> usize {
        let (mut size, mut d) = (1, 0);
        while d < self.depth {
            size *= self.loops[d].length;
            d += 1;
        }
        size
    }

    /// Which loop moves `operand` by the least stride other than 0. Where this is not the
    /// innermost one, a copy is a transpose and wants a tile.
    pub const fn fastest_loop(&self, operand: usize) -> usize {
        let (mut best, mut least, mut d) = (self.depth - 1, usize::MAX, self.depth);
        while d > 0 {
            d -= 1;
            let stride = self.loops[d].strides[operand].unsigned_abs();
            if stride != 0 && stride < least {
                (best, least) = (d, stride);
            }
        }
        best
    }

    /// The same walk with each element seen as `parts` smaller ones, such as its bytes.
    ///
    /// # Errors
    /// If `parts` is 0, or an offset or the size overflows.
    pub const fn split_elements(&self, parts: usize) -> Result<Self, Error> {
        ensure!(parts > 0, Invalid, "cannot split elements into 0 parts");
        let (mut plan, mut greatest, mut i) = (*self, self.size(), 0);
        while i < N {
            let (mut end, mut d) = (self.offsets[i] + 1, 0);
            while d < self.depth {
                let Loop { length, strides, .. } = self.loops[d];
                end +=
                    if strides[i] > 0 { strides[i] as usize * length.saturating_sub(1) } else { 0 };
                plan.loops[d].strides[i] = strides[i].wrapping_mul(parts as isize);
                d += 1;
            }
            plan.offsets[i] = self.offsets[i].wrapping_mul(parts);
            greatest = if end > greatest { end } else { greatest };
            i += 1;
        }
        ensure!(
            greatest.saturating_mul(parts) <= isize::MAX as usize,
            Overflow,
            greatest,
            " elements of ",
            parts,
            " parts each overflow"
        );
        // If every place is taken, an earlier split left a contiguous loop to extend.
        if plan.depth > MAX_RANK {
            plan.loops[MAX_RANK].length *= parts;
            plan.loops[MAX_RANK].strides = [1; N];
        } else {
            plan.loops[plan.depth] =
                Loop { length: parts, strides: [1; N], axis: self.inner().axis };
            plan.depth += 1;
            plan.merge();
        }
        Ok(plan)
    }

    /// The widest vector, in elements, in which `operand` can be moved along loop `along`: a power
    /// of two that divides that loop, keeps every access aligned to its own size and holds at most
    /// `max_bytes`. `address` is that of the operand's buffer.
    pub const fn vector_length(
        &self,
        operand: usize,
        along: usize,
        address: u64,
        element_size: usize,
        max_bytes: usize,
    ) -> usize {
        let first =
            address.wrapping_add((self.offsets[operand] as u64).wrapping_mul(element_size as u64));
        if self.loops[along].strides[operand] != 1
            || !element_size.is_power_of_two()
            || !first.is_multiple_of(element_size as u64)
            || max_bytes < element_size
        {
            return 1;
        }
        let mut multiples = (first / element_size as u64) as usize
            | self.loops[along].length
            | 1 << (max_bytes / element_size).ilog2();
        let mut d = 0;
        while d < self.depth {
            if d != along {
                multiples |= self.loops[d].strides[operand].unsigned_abs();
            }
            d += 1;
        }
        1 << multiples.trailing_zeros()
    }

    /// The widest vector, in elements, that suits every operand along the innermost loop.
    pub const fn widest_vector(
        &self,
        addresses: [u64; N],
        element_sizes: [usize; N],
        max_bytes: usize,
    ) -> usize {
        let (mut lengths, mut i) = (0, 0);
        while i < N {
            lengths |=
                self.vector_length(i, self.depth - 1, addresses[i], element_sizes[i], max_bytes);
            i += 1;
        }
        1 << lengths.trailing_zeros()
    }
}

#[inline]
pub(crate) const fn check_same_lengths(a: &[usize], b: &[usize]) -> Result<(), Error> {
    let mut d = 0;
    while d < a.len() && d < b.len() && a[d] == b[d] {
        d += 1;
    }
    if d == a.len() && d == b.len() { Ok(()) } else { Err(different_lengths(a, b)) }
}

#[cold]
const fn different_lengths(a: &[usize], b: &[usize]) -> Error {
    crate::error!(Incompatible, "the views have different lengths, ", a, " and ", b)
}
