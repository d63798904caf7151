//! A problem's modes as the kernels read them, and the runs of neighbours in them.

use std::ops::Range;

use crate::codegen::In;
use crate::kernels::specs::gemm::{Mode, Problem};
use crate::layout::index::Divisor;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

/// The most modes that a kernel takes, in all its lists together. An empty list counts as one.
const MOST_MODES: usize = 24;

params! {
    /// A [`Mode`] with its strides in bytes.
    pub struct ProductMode { len: Divisor, a: i64, b: i64, c: i64, d: i64, slides: Array<u32, 2> }

    /// The modes of all lists.
    pub struct ModeTable { modes: Array<ProductMode, MOST_MODES> }

    /// The modes from `first` to `last` of a table, outermost first, and their size.
    pub struct ModeList { first: u32, last: u32, size: u32 }

    /// The counts of a grouped product's rows. `rows` is null in any other.
    pub struct RowGroups { rows: In<u32>, count: u32, most_rows: u32 }
}

impl RowGroups {
    pub(super) fn of(problem: &Problem) -> Option<Self> {
        let count = problem.groups.map_or(0, |groups| groups.count);
        // Kernels step through the groups by 32, which must not wrap.
        let count = i32::try_from(count).ok()? as u32;
        Some(Self { rows: In::NULL, count, most_rows: problem.sizes()[1] as u32 })
    }
}

/// Fills a [`ModeTable`], one list at a time.
pub(super) struct TableBuilder {
    pub table: ModeTable,
    len: usize,
    input_bytes: i64,
    output_bytes: i64,
}

impl TableBuilder {
    pub fn new(problem: &Problem) -> Self {
        let slides = Array::new([0; 2]);
        let unit = ProductMode { len: Divisor::ONE, a: 0, b: 0, c: 0, d: 0, slides };
        Self {
            table: ModeTable { modes: Array::new([unit; MOST_MODES]) },
            len: 0,
            input_bytes: problem.flavor.inputs[0].bytes() as i64,
            output_bytes: problem.flavor.output.bytes() as i64,
        }
    }

    /// `None` if the table is full, or the list has size 0.
    pub fn push(&mut self, modes: &[Mode]) -> Option<ModeList> {
        let first = self.len;
        self.len += modes.len().max(1);
        for (entry, mode) in self.table.modes.data.get_mut(first..self.len)?.iter_mut().zip(modes) {
            entry.len = Divisor::new(mode.len as u32).ok()?;
            [entry.a, entry.b] = [mode.a, mode.b].map(|stride| stride as i64 * self.input_bytes);
            [entry.c, entry.d] = [mode.c, mode.d].map(|stride| stride as i64 * self.output_bytes);
            if let Some(slide) = mode.slides {
                entry.slides.data[slide.axis] = slide.step as u32;
            }
        }
        Some(ModeList { first: first as u32, last: self.len as u32 - 1, size: size(modes) as u32 })
    }
}

/// What stands for an empty list.
pub(super) const UNIT_MODE: Mode = Mode { len: 1, a: 0, b: 0, c: 0, d: 0, slides: None };

/// `None` if the list has several modes.
pub(super) fn only_mode(modes: &[Mode]) -> Option<Mode> {
    (modes.len() <= 1).then(|| modes.first().copied().unwrap_or(UNIT_MODE))
}

pub(super) fn size(modes: &[Mode]) -> usize {
    modes.iter().map(|mode| mode.len).product()
}

/// The same problem without modes of length 1, and with neighbours merged where all strides allow.
pub(super) fn simplified(problem: &Problem) -> Problem {
    let mut problem = problem.clone();
    let reads_addend = problem.reads.addend;
    for list in [&mut problem.batch, &mut problem.rows, &mut problem.columns, &mut problem.depth] {
        let modes =
            list.iter().map(|&mode| Mode { c: if reads_addend { mode.c } else { 0 }, ..mode });
        *list = merged(modes);
    }
    problem
}

fn merged(modes: impl Iterator<Item = Mode>) -> Vec<Mode> {
    let mut list = Vec::<Mode>::new();
    for inner in modes.filter(|mode| mode.len != 1) {
        let strides = |mode: &Mode| [mode.a, mode.b, mode.c, mode.d];
        let spans = strides(&inner).map(|stride| stride.wrapping_mul(inner.len as isize));
        match list.last_mut() {
            Some(outer) if strides(outer) == spans && outer.slides.or(inner.slides).is_none() => {
                *outer = Mode { len: outer.len * inner.len, ..inner };
            }
            _ => list.push(inner),
        }
    }
    list
}

/// Picks one tensor's stride from a mode.
pub(super) type Stride = fn(&Mode) -> isize;

/// One of the two tensors that are multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    A,
    B,
}

impl Input {
    pub fn stride(self) -> Stride {
        match self {
            Self::A => |mode| mode.a,
            Self::B => |mode| mode.b,
        }
    }

    pub fn alignment(self, problem: &Problem) -> u8 {
        [problem.alignment.a, problem.alignment.b][self as usize]
    }
}

/// The bytes that an input's elements lie in, counted from the one at coordinate zero.
pub(super) fn input_span(problem: &Problem, input: Input) -> Range<i64> {
    let modes = problem.modes();
    let axes: Vec<_> = match input {
        Input::A => {
            let plain = modes.filter(|mode| mode.slides.is_none()).map(|mode| (mode.len, mode.a));
            plain.chain(problem.padded.iter().map(|axis| (axis.len, axis.stride))).collect()
        }
        Input::B => {
            let groups = problem.groups.map(|groups| (groups.count, groups.b));
            modes.map(|mode| (mode.len, mode.b)).chain(groups).collect()
        }
    };
    let bytes = problem.flavor.inputs[0].bytes() as i64;
    axes.into_iter().fold(0..bytes, |span, (len, stride)| {
        let reach = len.saturating_sub(1) as i64 * stride as i64 * bytes;
        span.start + reach.min(0)..span.end + reach.max(0)
    })
}

/// The stride of a list's innermost mode, without its sign; the most there is, if it has none.
pub(super) fn finest_stride(modes: &[Mode], stride: Stride) -> usize {
    modes.last().map_or(usize::MAX, |mode| stride(mode).unsigned_abs())
}

/// The stride of a list's flat index in one tensor, if it has one.
pub(super) fn flat_stride(modes: &[Mode], stride: Stride) -> Option<isize> {
    let nests =
        |pair: &[Mode]| stride(&pair[0]) == stride(&pair[1]).wrapping_mul(pair[1].len as isize);
    modes.windows(2).all(nests).then(|| modes.last().map_or(0, stride))
}

/// The largest power of two such that, in one tensor, each aligned run of that many flat indices
/// of `along` is contiguous and starts at a multiple of its length, wherever `others` stand. The
/// last run may be cut short.
pub(super) fn longest_run(along: &[Mode], others: &[&[Mode]], stride: Stride) -> usize {
    let mut outer = along;
    let mut contiguous = 1;
    while let [rest @ .., mode] = outer
        && stride(mode) == contiguous
    {
        (outer, contiguous) = (rest, contiguous * mode.len as isize);
    }
    let strides = outer.iter().chain(others.iter().copied().flatten()).map(stride);
    let limits = strides.fold(if outer.is_empty() { 0 } else { contiguous }, |all, one| all | one);
    1 << (limits | 16).trailing_zeros()
}
