//! Lists of indices held in a type.

use core::marker::PhantomData;

use super::Sequence;
use super::bounds::{Differ, PickBelow};
use crate::error::expect;
use crate::static_array::checked_index;

/// `LEN` indices as a value of no size. Made by [`picks!`](crate::picks!).
pub struct Picks<L, const LEN: usize>(PhantomData<fn() -> L>);

impl<L, const LEN: usize> Clone for Picks<L, LEN> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L, const LEN: usize> Copy for Picks<L, LEN> {}

impl<L: PickList, const LEN: usize> Picks<L, LEN> {
    #[doc(hidden)]
    pub const NEW: Self = Self(PhantomData);

    /// The indices.
    pub const INDICES: [usize; LEN] = {
        let mut indices = [0; LEN];
        let mut i = 0;
        while i < LEN {
            indices[i] = L::NODE.at(i);
            i += 1;
        }
        indices
    };

    /// The indices.
    pub const fn indices(self) -> [usize; LEN] {
        Self::INDICES
    }

    /// The indices, for [`Sequence`]'s algorithms.
    ///
    /// # Panics
    /// If there are more than a sequence holds.
    pub const fn to_sequence(self) -> Sequence {
        expect(Sequence::from_indices(&Self::INDICES))
    }

    /// Panics with the numbers unless every index is below `len`.
    pub(crate) const fn assert_below(len: usize) {
        let mut i = 0;
        while i < LEN {
            checked_index("pick ", Self::INDICES[i], len);
            i += 1;
        }
    }
}

/// The list inside [`Picks`].
pub trait PickList {
    #[doc(hidden)]
    const NODE: Node;
}

/// A [`PickList`] whose indices are all below `N`. Generic code repeats this bound.
pub trait PicksInRange<const N: usize>: PickList {}

/// A [`PickList`] whose indices are all below `N` and all differ: with `N` of them, a permutation.
pub trait Permutation<const N: usize>: PicksInRange<N> {}

/// A list in which `I` does not appear.
pub trait Lacks<const I: usize, const N: usize> {}

/// A list as a value, which a `const fn` can read.
pub enum Node {
    /// These indices.
    Slice(&'static [usize]),
    /// One index, then the rest.
    Cons(usize, &'static Node),
    /// The second list, picked by the first.
    Through(&'static Node, &'static Node),
}

impl Node {
    const fn at(&self, mut i: usize) -> usize {
        let mut node = self;
        loop {
            match *node {
                Node::Slice(indices) => return indices[i],
                Node::Cons(head, _) if i == 0 => return head,
                Node::Cons(_, tail) => (node, i) = (tail, i - 1),
                Node::Through(outer, inner) => (node, i) = (inner, outer.at(i)),
            }
        }
    }
}

/// The empty list.
pub struct Nil;

impl PickList for Nil {
    const NODE: Node = Node::Slice(&[]);
}

impl<const N: usize> PicksInRange<N> for Nil {}

impl<const N: usize> Permutation<N> for Nil {}

impl<const I: usize, const N: usize> Lacks<I, N> for Nil {}

/// `I`, then `Tail`.
pub struct Cons<const I: usize, Tail>(PhantomData<Tail>);

impl<const I: usize, Tail: PickList> PickList for Cons<I, Tail> {
    const NODE: Node = Node::Cons(I, &Tail::NODE);
}

impl<const I: usize, Tail: PicksInRange<N>, const N: usize> PicksInRange<N> for Cons<I, Tail> where
    (): PickBelow<I, N>
{
}

impl<const I: usize, Tail: Permutation<N> + Lacks<I, N>, const N: usize> Permutation<N>
    for Cons<I, Tail>
where
    (): PickBelow<I, N>,
{
}

impl<const I: usize, const J: usize, Tail: Lacks<I, N>, const N: usize> Lacks<I, N>
    for Cons<J, Tail>
where
    (): Differ<I, J, N>,
{
}

/// What `picks![..sequence]` needs to know of its sequence.
pub struct Lifted<const LEN: usize> {
    /// The indices.
    pub indices: [usize; LEN],
    /// The greatest.
    pub greatest: usize,
    /// Two indices that are equal only if they are a repeat.
    pub repeat: (usize, usize),
}

impl<const LEN: usize> Lifted<LEN> {
    /// # Panics
    /// If an entry is negative.
    #[track_caller]
    pub const fn new(sequence: &Sequence) -> Self {
        let (sorted, _) = sequence.sort();
        let sorted = expect(sorted.to_indices::<LEN>()).data;
        let (mut repeat, mut i) = ((0, 1), 1);
        while i < LEN {
            if sorted[i] == sorted[i - 1] {
                repeat = (sorted[i], sorted[i]);
            }
            i += 1;
        }
        let greatest = if let Some(last) = sorted.last() { *last } else { 0 };
        Self { indices: expect(sequence.to_indices()).data, greatest, repeat }
    }
}

/// The list whose entry `i` is `Inner[Outer[i]]`: a picker's view of another picker.
pub struct Through<Outer, Inner>(PhantomData<(Outer, Inner)>);

impl<Outer: PickList, Inner: PickList> PickList for Through<Outer, Inner> {
    const NODE: Node = Node::Through(&Outer::NODE, &Inner::NODE);
}

/// Makes [`Picks`] from constant indices, which may reorder, omit and repeat, or from a constant
/// [`Sequence`] after `..`.
///
/// ```
/// use tilewright::{expect, picks, sequence};
///
/// assert_eq!(picks![2, 0, 2].indices(), [2, 0, 2]);
/// assert_eq!(picks![..expect(sequence![2, 0, 1].inverse())].indices(), [1, 2, 0]);
/// ```
#[macro_export]
macro_rules! picks {
    (@list) => { $crate::compile_time::detail::Nil };
    (@list $head:expr $(, $tail:expr)*) => {
        $crate::compile_time::detail::Cons<{ $head }, $crate::picks!(@list $($tail),*)>
    };
    (..$sequence:expr) => {{
        const __SEQUENCE: $crate::compile_time::Sequence = $sequence;
        const __LIFTED: $crate::compile_time::detail::Lifted<{ __SEQUENCE.size() }> =
            $crate::compile_time::detail::Lifted::new(&__SEQUENCE);
        struct __List;
        impl $crate::compile_time::PickList for __List {
            const NODE: $crate::compile_time::detail::Node =
                $crate::compile_time::detail::Node::Slice(&__LIFTED.indices);
        }
        impl<const N: usize> $crate::compile_time::PicksInRange<N> for __List
        where
            (): $crate::compile_time::detail::PickBelow<{ __LIFTED.greatest }, N>,
        {
        }
        impl<const N: usize> $crate::compile_time::Permutation<N> for __List
        where
            Self: $crate::compile_time::PicksInRange<N>,
            (): $crate::compile_time::detail::Differ<{ __LIFTED.repeat.0 }, { __LIFTED.repeat.1 }, N>,
        {
        }
        $crate::compile_time::Picks::<__List, { __SEQUENCE.size() }>::NEW
    }};
    ($($index:expr),* $(,)?) => {
        $crate::compile_time::Picks::<
            $crate::picks!(@list $($index),*),
            { <[&str]>::len(&[$(stringify!($index)),*]) },
        >::NEW
    };
}
