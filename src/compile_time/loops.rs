//! Loops whose indices are constants.

use super::{Permutation, Picks, Sequence};
use crate::error::{Error, expect};
use crate::static_array::StaticallyIndexedArray;
use crate::{ensure, error, tri};

/// The indices of a `static_for!`.
#[derive(Clone, Copy)]
pub struct StaticRange {
    begin: i64,
    step: i64,
    /// The number of turns.
    pub count: usize,
}

impl StaticRange {
    /// The range of no turns.
    pub const EMPTY: Self = Self { begin: 0, step: 1, count: 0 };

    /// The range, for a body that is pasted `pasted` times.
    pub const fn new(begin: i64, end: i64, step: i64, pasted: usize) -> Result<Self, Error> {
        let (distance, stride) = (end as i128 - begin as i128, step as i128);
        let reason = if step == 0 || distance * stride < 0 {
            "the step does not lead to the end"
        } else if distance % stride != 0 {
            "the step does not divide the distance"
        } else if distance != 0 && (begin < 0 || (end as i128) < stride) {
            "an index is negative"
        } else if distance / stride > pasted as i128 {
            "it has too many turns; `#[up_to(1024)]` before the index allows more than 64"
        } else {
            return Ok(Self { begin, step, count: (distance / stride) as usize });
        };
        Err(error!(Invalid, "cannot loop from ", begin, " to ", end, " by ", step, ": ", reason))
    }

    /// The index of a turn. Bodies past the last turn never run but must compile, so they get the
    /// first index.
    pub const fn index(&self, turn: usize) -> usize {
        (self.begin + if turn < self.count { turn as i64 * self.step } else { 0 }) as usize
    }
}

/// Runs a block once for each index, which it sees as a `usize` constant: CK's `static_for`.
///
/// The range is `begin..end` or `(begin, end, step)`, where the step may be negative. A step that
/// is zero, points away from the end or does not divide the distance fails `cargo check`.
///
/// The block is pasted 64 times, and turns past the end are compiled out. A leading `#[up_to(8)]`
/// makes nested loops cheaper to compile, and `#[up_to(1024)]` allows longer ones. The range cannot
/// name generic parameters, and the block must compile for `begin` even if the range is empty.
///
/// ```
/// use tilewright::{Number, StaticallyIndexedArray, Tuple, static_for};
///
/// let mixed = (1, "two", 3.5);
/// let mut words = StaticallyIndexedArray::<String, 3>::default();
/// static_for!(I in (2, -1, -1) => { words[Number::<I>] = mixed.at::<I>().to_string() });
/// assert_eq!(words.data, ["1", "two", "3.5"]);
/// ```
#[macro_export]
macro_rules! static_for {
    (@paste [] $turn:expr, $index:ident, $body:block) => {
        if const { $turn < __RANGE.count } {
            #[allow(non_upper_case_globals, dead_code)]
            const $index: usize = __RANGE.index($turn);
            let () = $body;
        }
    };
    (@paste [. $($bits:tt)*] $turn:expr, $index:ident, $body:block) => {
        $crate::static_for!(@paste [$($bits)*] 2 * $turn, $index, $body);
        $crate::static_for!(@paste [$($bits)*] 2 * $turn + 1, $index, $body);
    };
    (@bits 8, $($rest:tt)*) => { $crate::static_for!(@paste [. . .] 0, $($rest)*); };
    (@bits 64, $($rest:tt)*) => { $crate::static_for!(@paste [. . . . . .] 0, $($rest)*); };
    (@bits 1024, $($rest:tt)*) => { $crate::static_for!(@paste [. . . . . . . . . .] 0, $($rest)*); };
    (#[up_to($most:tt)] $index:ident in ($begin:expr, $end:expr, $step:expr) => $body:block) => {{
        use $crate::compile_time::detail::StaticRange as __StaticRange;
        const __CHECKED: ::core::result::Result<__StaticRange, $crate::error::Error> =
            __StaticRange::new($begin as i64, $end as i64, $step as i64, $most);
        // A bad range is reported here once, and not again by each pasted block.
        const _: __StaticRange = $crate::error::expect(__CHECKED);
        const __RANGE: __StaticRange = if let Ok(range) = __CHECKED { range } else { __StaticRange::EMPTY };
        $crate::static_for!(@bits $most, $index, $body);
    }};
    (#[up_to($most:tt)] $index:ident in $range:expr => $body:block) => {
        $crate::static_for!(#[up_to($most)] $index in ($range.start, $range.end, 1) => $body)
    };
    ($index:ident in $($rest:tt)*) => { $crate::static_for!(#[up_to(64)] $index in $($rest)*) };
}

/// The number of turns of a `static_ford!`.
pub const fn ford_size(lengths: &[usize], order: &[usize]) -> Result<usize, Error> {
    ensure!(
        order.len() == lengths.len() && tri!(Sequence::from_indices(order)).is_permutation(),
        Invalid,
        "the order ",
        order,
        " is not a permutation of the dimensions of ",
        lengths
    );
    let lengths = tri!(Sequence::from_indices(lengths));
    Ok(tri!(lengths.reduce(super::SequenceOp::Mul, 1)) as usize)
}

/// The index at one turn of a nested loop.
#[inline]
pub const fn ford_index<const N: usize>(
    lengths: [usize; N],
    order: [usize; N],
    mut turn: usize,
) -> [usize; N] {
    let (mut index, mut level) = ([0; N], N);
    while level > 0 && turn > 0 {
        level -= 1;
        let d = order[level];
        (index[d], turn) = (turn % lengths[d], turn / lengths[d]);
    }
    index
}

/// The nested form of [`static_for!`](crate::static_for!), with its limits on the whole number of
/// turns: CK's `static_ford`. The order lists the dimensions from the slowest to the fastest.
///
/// ```
/// let mut visits = Vec::new();
/// tilewright::static_ford!([I, J] in [2, 3], order [1, 0] => { visits.push((I, J)) });
/// assert_eq!(visits, [(0, 0), (1, 0), (0, 1), (1, 1), (0, 2), (1, 2)]);
/// ```
#[macro_export]
macro_rules! static_ford {
    (@name $d:expr;) => {};
    (@name $d:expr; $index:ident $($rest:ident)*) => {
        #[allow(non_upper_case_globals, dead_code)]
        const $index: usize = $crate::compile_time::detail::ford_index(__LENGTHS, __ORDER, __TURN)[$d];
        $crate::static_ford!(@name $d + 1; $($rest)*);
    };
    ($(#[$limit:ident $most:tt])? [$($index:ident),+] in $lengths:expr, order $order:expr => $body:block) => {{
        const __RANK: usize = [$(stringify!($index)),+].len();
        const __LENGTHS: [usize; __RANK] = $lengths;
        const __ORDER: [usize; __RANK] = $order;
        const __SIZE: usize = $crate::error::expect($crate::compile_time::detail::ford_size(&__LENGTHS, &__ORDER));
        $crate::static_for!($(#[$limit $most])? __TURN in 0..__SIZE => {
            $crate::static_ford!(@name 0; $($index)+);
            $body
        })
    }};
    ($(#[$limit:ident $most:tt])? [$($index:ident),+] in $lengths:expr => $body:block) => {
        $crate::static_ford!($(#[$limit $most])? [$($index),+] in $lengths, order {
            $crate::error::expect($crate::sequence![__RANK; |d| d as i64].to_indices()).data
        } => $body)
    };
}

/// The run-time twin of [`static_ford!`](crate::static_ford!).
///
/// # Panics
/// If the number of turns overflows.
#[inline]
pub fn ford<L: Permutation<N>, const N: usize>(
    lengths: [usize; N],
    order: Picks<L, N>,
    mut body: impl FnMut(StaticallyIndexedArray<usize, N>),
) {
    for turn in 0..expect(ford_size(&lengths, &order.indices())) {
        body(ford_index(lengths, order.indices(), turn).into());
    }
}
