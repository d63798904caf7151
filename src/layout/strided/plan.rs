//! The loop planner that fills, walks and copies share, on the host and on the device.

use core::fmt;
use core::mem::MaybeUninit;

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

    #[inline(always)]
    const fn along(operands: [&Strided; N], axis: usize) -> Self {
        let (mut level, mut i) =
            (Self { length: operands[0].lengths[axis], strides: [0; N], axis }, 0);
        while i < N {
            level.strides[i] = operands[i].strides[axis];
            i += 1;
        }
        level
    }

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

impl LoopOrder {
    #[inline(always)]
    const fn sorts(self, lead: &Strided) -> bool {
        match self {
            Self::Memory => true,
            Self::Logical => false,
            Self::Axes => !lead.may_overlap(),
        }
    }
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
#[derive(Clone, Copy)]
pub struct LoopPlan<const N: usize> {
    // The first `depth` are initialised: clearing the rest would cost as much as a small copy.
    // There is one more than the rank, for `split_elements`.
    loops: [MaybeUninit<Loop<N>>; MAX_RANK + 1],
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
        let mut plan = Self::unset();
        plan.set(operands, order);
        plan
    }

    /// A place to [`set`](Self::set): for a small copy, moving a plan is a cost.
    #[inline(always)]
    pub(crate) const fn unset() -> Self {
        Self { loops: [const { MaybeUninit::uninit() }; MAX_RANK + 1], depth: 0, offsets: [0; N] }
    }

    #[inline(always)]
    pub(crate) const fn set(&mut self, operands: [&Strided; N], order: LoopOrder) {
        (self.depth, self.offsets) = (0, offsets_of(operands));
        let (lead, mut axis) = (operands[0], 0);
        while axis < lead.rank() && !lead.is_empty() {
            self.add(
                Loop::along(operands, axis),
                order.sorts(lead),
                matches!(order, LoopOrder::Memory),
            );
            axis += 1;
        }
        self.finish(lead.size(), !matches!(order, LoopOrder::Axes));
    }

    /// Plans `loops` of nonzero lengths again, in [`LoopOrder::Memory`].
    #[cfg(feature = "std")]
    pub(crate) fn of_loops(loops: impl Iterator<Item = Loop<N>>, offsets: [usize; N]) -> Self {
        let mut plan = Self { offsets, ..Self::unset() };
        loops.for_each(|level| plan.add(level, true, true));
        plan.finish(1, true);
        plan
    }

    /// The first offsets and the two loops of a plan that is plain to see: small views cannot pay
    /// for more. The operands have the same lengths.
    #[inline(always)]
    pub(crate) fn of_plain(
        operands: [&Strided; N],
        order: LoopOrder,
    ) -> Option<([usize; N], [Loop<N>; 2])> {
        let lead = operands[0];
        let [rows, columns] = [Loop::along(operands, 0), Loop::along(operands, 1)];
        let alike = |level: Loop<N>| level.strides.iter().all(|stride| *stride == level.strides[0]);
        let same_strides = N == 1 || lead.rank() == 2 && alike(rows) && alike(columns);
        if order == LoopOrder::Memory && lead.is_dense() && same_strides
            || order != LoopOrder::Axes && operands.iter().all(|operand| operand.is_row_major())
        {
            let one_run = Loop { length: lead.size(), ..Loop::ONCE };
            return Some((operands.map(|operand| operand.span().start), [Loop::ONCE, one_run]));
        }
        if lead.rank() != 2
            || rows.length.min(columns.length) < 2
            || order == LoopOrder::Memory && rows.strides[0].min(columns.strides[0]) < 0
        {
            return None;
        }
        let swap = order.sorts(lead) && rows.is_faster_than(&columns);
        let loops = if swap { [columns, rows] } else { [rows, columns] };
        Some((offsets_of(operands), loops))
    }

    #[inline(always)]
    const fn add(&mut self, mut level: Loop<N>, sort: bool, forwards: bool) {
        if level.length == 1 {
            return;
        }
        if forwards && level.strides[0] < 0 {
            let mut i = 0;
            while i < N {
                let last = level.strides[i] * (level.length - 1) as isize;
                self.offsets[i] = self.offsets[i].wrapping_add_signed(last);
                level.strides[i] = -level.strides[i];
                i += 1;
            }
        }
        let mut at = self.depth;
        self.push(level);
        let loops = self.loops_mut();
        while sort && at > 0 && loops[at - 1].is_faster_than(&level) {
            loops[at] = loops[at - 1];
            at -= 1;
        }
        loops[at] = level;
    }

    #[inline(always)]
    const fn push(&mut self, level: Loop<N>) {
        self.loops[self.depth].write(level);
        self.depth += 1;
    }

    #[inline(always)]
    const fn finish(&mut self, size: usize, merge: bool) {
        if self.depth == 0 {
            self.push(Loop { length: size, ..Loop::ONCE });
        } else if merge {
            self.merge();
        }
    }

    #[inline(always)]
    const fn merge(&mut self) {
        let (loops, mut last, mut next) = (self.loops_mut(), 0, 1);
        while next < loops.len() {
            if loops[last].continues(&loops[next]) || loops[last].length == 1 {
                loops[last] =
                    Loop { length: loops[last].length * loops[next].length, ..loops[next] };
            } else if loops[next].length != 1 {
                last += 1;
                if last < next {
                    loops[last] = loops[next];
                }
            }
            next += 1;
        }
        self.depth = last + 1;
    }

    #[inline(always)]
    const fn loops_mut(&mut self) -> &mut [Loop<N>] {
        // SAFETY: the first `depth` loops are initialised.
        unsafe { core::slice::from_raw_parts_mut(self.loops.as_mut_ptr().cast(), self.depth) }
    }

    /// The loops, from the outermost to the innermost.
    #[inline]
    pub const fn loops(&self) -> &[Loop<N>] {
        // SAFETY: the first `depth` loops are initialised.
        unsafe { core::slice::from_raw_parts(self.loops.as_ptr().cast(), self.depth) }
    }

    /// All loops but the innermost.
    #[inline]
    pub const fn outer(&self) -> &[Loop<N>] {
        self.loops().split_at(self.depth - 1).0
    }

    /// The innermost loop.
    #[inline]
    pub const fn inner(&self) -> Loop<N> {
        self.loops()[self.depth - 1]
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
            size *= self.loops()[d].length;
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
            let stride = self.loops()[d].strides[operand].unsigned_abs();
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
                let Loop { length, strides, .. } = self.loops()[d];
                end +=
                    if strides[i] > 0 { strides[i] as usize * length.saturating_sub(1) } else { 0 };
                plan.loops_mut()[d].strides[i] = strides[i].wrapping_mul(parts as isize);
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
            plan.loops_mut()[MAX_RANK].length *= parts;
            plan.loops_mut()[MAX_RANK].strides = [1; N];
        } else {
            plan.push(Loop { length: parts, strides: [1; N], axis: self.inner().axis });
            plan.merge();
        }
        Ok(plan)
    }

    /// The widest vector, in elements, in which `operand` can be moved along loop `along`: a power
    /// of two that divides that loop, keeps every access aligned to its own size and holds at most
    /// `max_bytes`. `address` is that of the operand's buffer.
    const fn vector_length(
        &self,
        operand: usize,
        along: usize,
        address: u64,
        element_size: usize,
        max_bytes: usize,
    ) -> usize {
        let first =
            address.wrapping_add((self.offsets[operand] as u64).wrapping_mul(element_size as u64));
        if self.loops()[along].strides[operand] != 1
            || !element_size.is_power_of_two()
            || !first.is_multiple_of(element_size as u64)
            || max_bytes < element_size
        {
            return 1;
        }
        let mut multiples = (first / element_size as u64) as usize
            | self.loops()[along].length
            | 1 << (max_bytes / element_size).ilog2();
        let mut d = 0;
        while d < self.depth {
            if d != along {
                multiples |= self.loops()[d].strides[operand].unsigned_abs();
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

impl<const N: usize> fmt::Debug for LoopPlan<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoopPlan")
            .field("loops", &self.loops())
            .field("offsets", &self.offsets)
            .finish()
    }
}

#[inline(always)]
const fn offsets_of<const N: usize>(operands: [&Strided; N]) -> [usize; N] {
    let (mut offsets, mut i) = ([0; N], 0);
    while i < N {
        offsets[i] = operands[i].offset();
        i += 1;
    }
    offsets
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
