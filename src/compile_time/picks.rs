//! Lists of indices held in a type.

use core::marker::PhantomData;

use super::bounds::PickBelow;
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

/// `I`, then `Tail`.
pub struct Cons<const I: usize, Tail>(PhantomData<Tail>);

impl<const I: usize, Tail: PickList> PickList for Cons<I, Tail> {
    const NODE: Node = Node::Cons(I, &Tail::NODE);
}

impl<const I: usize, Tail: PicksInRange<N>, const N: usize> PicksInRange<N> for Cons<I, Tail> where
    (): PickBelow<I, N>
{
}

/// The list whose entry `i` is `Inner[Outer[i]]`: a picker's view of another picker.
pub struct Through<Outer, Inner>(PhantomData<(Outer, Inner)>);

impl<Outer: PickList, Inner: PickList> PickList for Through<Outer, Inner> {
    const NODE: Node = Node::Through(&Outer::NODE, &Inner::NODE);
}

/// Makes [`Picks`] from constant indices, which may reorder, omit and repeat.
///
/// ```
/// assert_eq!(tilewright::picks![2, 0, 2].indices(), [2, 0, 2]);
/// ```
#[macro_export]
macro_rules! picks {
    (@list) => { $crate::compile_time::detail::Nil };
    (@list $head:expr $(, $tail:expr)*) => {
        $crate::compile_time::detail::Cons<{ $head }, $crate::picks!(@list $($tail),*)>
    };
    ($($index:expr),* $(,)?) => {
        $crate::compile_time::Picks::<
            $crate::picks!(@list $($index),*),
            { <[&str]>::len(&[$(stringify!($index)),*]) },
        >::NEW
    };
}
