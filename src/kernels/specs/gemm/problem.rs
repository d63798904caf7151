//! The one form to which every product is lowered.

use super::Flavor;

/// One index of a product, with its stride, in elements, in each tensor. A tensor that does not
/// have the index has stride 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    /// The number of values that the index takes.
    pub len: usize,
    /// Its stride in A.
    pub a: isize,
    /// Its stride in B, and in a gated pair's second weight.
    pub b: isize,
    /// Its stride in the addend.
    pub c: isize,
    /// Its stride in the output.
    pub d: isize,
    /// In a convolution: the padded axis of A that it moves along.
    pub slides: Option<Slide>,
}

/// How an output position or a filter tap moves along one of A's padded axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slide {
    /// An index into [`Problem::padded`].
    pub axis: usize,
    /// The convolution's stride or dilation. [`Mode::a`] is this times the axis's stride.
    pub step: usize,
}

/// An axis of A outside of which it reads as zero. The position along it is the sum of
/// `step * index` over the modes that slide on it, less `before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PaddedAxis {
    /// Its length without padding.
    pub len: usize,
    /// Its stride in A.
    pub stride: isize,
    /// The padding before its first element.
    pub before: usize,
}

/// Consecutive rows of A and D that each use another B. The rows of each group are counted in
/// device memory, as `u32`s; rows past the last group are not written, and a group ends at the
/// last row whatever its count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Groups {
    /// The number of groups.
    pub count: usize,
    /// The stride between their Bs.
    pub b: isize,
}

/// The strides of f32 scales for each 1x128 of A and each 128x128 of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockScales {
    /// By row, and by block of depth.
    pub a: [isize; 2],
    /// By block of columns, and by block of depth.
    pub b: [isize; 2],
}

impl BlockScales {
    /// The length of a block, in depth and in B's columns.
    pub const BLOCK: usize = 128;
}

/// `D[batch, row, column] = epilogue(sum over depth of A[batch, row, depth] * B[batch, column, depth])`.
///
/// Each of the four is a list of modes, outermost first, and its flat index is their row-major
/// number. An empty list has size 1. Each list's size is below 2^31; only depth's may be 0. Groups
/// and block scales come with no batch, and one mode in each other list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    /// The types and the epilogue.
    pub flavor: Flavor,
    /// Modes of D that A, B or both have.
    pub batch: Vec<Mode>,
    /// Modes of D that B does not have.
    pub rows: Vec<Mode>,
    /// Modes of D that A does not have.
    pub columns: Vec<Mode>,
    /// Modes that are summed.
    pub depth: Vec<Mode>,
    /// At most two.
    pub padded: Vec<PaddedAxis>,
    /// For a grouped product.
    pub groups: Option<Groups>,
    /// For a block-scaled product.
    pub block_scales: Option<BlockScales>,
    /// What the epilogue reads in this launch.
    pub reads: Reads,
    /// How each tensor's address is aligned.
    pub alignment: Alignment,
}

/// What an epilogue reads beside the sum. Where it reads no index, a planner may reorder modes,
/// move them between lists, and swap A with B.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reads {
    /// The product with a second weight.
    pub second: bool,
    /// The addend. If not, the hook sees zeros and no addend is touched.
    pub addend: bool,
    /// The flat batch index.
    pub batch: bool,
    /// The flat row index, itself or through a vector.
    pub row: bool,
    /// The flat column index, itself or through a vector.
    pub column: bool,
}

/// For each tensor, the largest power of two up to 16 that divides its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alignment {
    /// Of A.
    pub a: u8,
    /// Of B, and of a second weight.
    pub b: u8,
    /// Of the addend.
    pub c: u8,
    /// Of the output.
    pub d: u8,
}

/// The device address of each tensor's element at coordinate zero, padding not counted, or 0
/// where there is no such tensor. The addend may be the output itself, with the same strides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in `Problem`")]
pub struct Addresses {
    pub a: u64,
    pub b: u64,
    pub second: u64,
    pub c: u64,
    pub d: u64,
    pub group_rows: u64,
    pub a_scales: u64,
    pub b_scales: u64,
}

impl Addresses {
    /// Their alignment.
    pub fn alignment(&self) -> Alignment {
        let of = |address: u64| 1 << (address | 16).trailing_zeros();
        Alignment { a: of(self.a), b: of(self.b | self.second), c: of(self.c), d: of(self.d) }
    }
}

impl Problem {
    /// Those of batch, rows, columns and depth.
    pub(crate) fn modes(&self) -> impl Iterator<Item = &Mode> {
        [&self.batch, &self.rows, &self.columns, &self.depth].into_iter().flatten()
    }

    /// The sizes of batch, rows, columns and depth.
    pub fn sizes(&self) -> [usize; 4] {
        [&self.batch, &self.rows, &self.columns, &self.depth]
            .map(|modes| modes.iter().map(|mode| mode.len).product())
    }
}
