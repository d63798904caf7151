//! Packed copies of the tensors that a kernel cannot reach as they lie.

use std::fmt;

use super::{Addresses, Mode, Problem};
use crate::error::Error;
use crate::kernels::specs::relayout;
use crate::layout::atom::Major;
use crate::layout::{Properties, Strided};

const LINE_BYTES: usize = relayout::LINE_BYTES as usize;

/// What a copy adds to a product, however small.
const COPY_SECONDS: f64 = 1.16e-6;
/// The share of memory's peak bandwidth that it gets, and how much longer a transposing one takes.
const COPY_EFFICIENCY: f64 = 0.952;
const TURNING_COST: f64 = 0.188;

/// A tensor of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in `Problem`")]
pub enum Tensor {
    A,
    B,
    SecondWeight,
    Addend,
    Output,
}

impl Tensor {
    /// One for each stride of a mode.
    const ALL: [Self; 4] = [Self::A, Self::B, Self::Addend, Self::Output];

    fn stride(self, mode: &mut Mode) -> &mut isize {
        match self {
            Self::A => &mut mode.a,
            Self::B | Self::SecondWeight => &mut mode.b,
            Self::Addend => &mut mode.c,
            Self::Output => &mut mode.d,
        }
    }

    fn stride_of(self, mut mode: Mode) -> isize {
        *self.stride(&mut mode)
    }

    /// Its address.
    pub fn address(self, addresses: &mut Addresses) -> &mut u64 {
        match self {
            Self::A => &mut addresses.a,
            Self::B => &mut addresses.b,
            Self::SecondWeight => &mut addresses.second,
            Self::Addend => &mut addresses.c,
            Self::Output => &mut addresses.d,
        }
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["A", "B", "the second weight", "the addend", "the output"][*self as usize])
    }
}

/// The copy of a tensor in workspace.
#[derive(Clone, Debug)]
pub struct Repack {
    /// Which tensor.
    pub tensor: Tensor,
    /// The caller's layout. Its offset is that of coordinate zero from its lowest address.
    pub given: Strided,
    /// The copy's layout.
    pub packed: Strided,
    /// The bytes of an element.
    pub element_bytes: usize,
}

impl Repack {
    /// The workspace that it takes, rounded so that the next part is aligned.
    pub fn bytes(&self) -> usize {
        (self.packed.span().end * self.element_bytes).next_multiple_of(256)
    }

    /// Whether the tensor is contiguous along another mode than its copy.
    pub fn turns(&self) -> bool {
        self.given.strides().first().is_some_and(|&stride| stride != 1)
    }

    /// Whether the copy lies as the tensor does.
    pub fn keeps_strides(&self) -> bool {
        self.given.strides() == self.packed.strides()
    }

    /// What the copy should take.
    pub fn seconds(&self, card: &Properties) -> f64 {
        let moved = 2.0 * self.bytes() as f64 * (1.0 + TURNING_COST * f64::from(self.turns()));
        COPY_SECONDS + moved / (COPY_EFFICIENCY * 1e9 * f64::from(card.memory_bandwidth))
    }
}

impl Problem {
    /// The elements of A, B, the addend and the output that are read or written.
    pub fn footprints(&self) -> [usize; 4] {
        let [a, b, c, d] = Tensor::ALL.map(|tensor| {
            let slides = |mode: &Mode| tensor == Tensor::A && mode.slides.is_some();
            let own = self.modes().filter(|mode| tensor.stride_of(**mode) != 0 && !slides(mode));
            own.map(|mode| mode.len).product::<usize>()
        });
        let pixels: usize = self.padded.iter().map(|axis| axis.len).product();
        let groups = self.groups.map_or(1, |groups| groups.count.min(self.sizes()[1]));
        [a * pixels, b * groups, if self.reads.addend { c } else { 0 }, d]
    }

    /// Whether rows, columns and depth each have one mode at most.
    pub fn is_matrix(&self) -> bool {
        [&self.rows, &self.columns, &self.depth].iter().all(|modes| modes.len() <= 1)
    }

    /// Whether it has no padded axes, groups or block scales.
    pub(super) fn has_plain_inputs(&self) -> bool {
        self.padded.is_empty() && self.groups.is_none() && self.block_scales.is_none()
    }

    /// Whether every row of both operands starts as its first does in a cache line.
    pub fn has_even_rows(&self) -> bool {
        let line = LINE_BYTES / self.flavor.inputs[0].bytes();
        let modes = [&self.rows, &self.columns, &self.depth].into_iter().flatten();
        let mut strides = modes.flat_map(|mode| [mode.a, mode.b]).map(isize::unsigned_abs);
        strides.all(|stride| stride == 1 || stride.is_multiple_of(line))
    }

    /// Each set of tensors that could be repacked, but the empty one.
    pub fn repack_options(&self) -> impl Iterator<Item = Vec<Tensor>> + use<> {
        // A copy has no padded axes, no groups, and would write the rows past the last group.
        let (has_work, whole) = (self.sizes()[3] > 0, self.groups.is_none());
        let allowed =
            [self.padded.is_empty(), whole, self.reads.addend, whole].map(|may| may && has_work);
        let has = |set: usize, i: usize| set >> i & 1 == 1;
        let sets = (1..1 << Tensor::ALL.len())
            .filter(move |&set| (0..4).all(|i| allowed[i] || !has(set, i)));
        sets.map(move |set| (0..4).filter(|&i| has(set, i)).map(|i| Tensor::ALL[i]).collect())
    }

    /// The problem on packed copies of these tensors: the operands in this orientation, and the
    /// others with columns innermost. Modes then merge wherever the remaining tensors allow.
    pub fn repacked(&self, tensors: &[Tensor], major: Major) -> Result<(Self, Vec<Repack>), Error> {
        let mut problem = self.clone();
        let kept: Vec<Tensor> =
            Tensor::ALL.into_iter().filter(|tensor| !tensors.contains(tensor)).collect();
        if let Some(operand) = kept.iter().find(|tensor| matches!(tensor, Tensor::A | Tensor::B)) {
            problem.depth.sort_by_key(|mode| std::cmp::Reverse(operand.stride_of(*mode).abs()));
        }
        let repacks = tensors.iter().map(|&tensor| problem.pack(tensor, &kept, major));
        let mut repacks = repacks.collect::<Result<Vec<_>, _>>()?;
        if let Some(b) =
            repacks.iter().find(|repack| repack.tensor == Tensor::B && self.reads.second)
        {
            repacks.push(Repack { tensor: Tensor::SecondWeight, ..b.clone() });
        }
        for modes in
            [&mut problem.batch, &mut problem.rows, &mut problem.columns, &mut problem.depth]
        {
            modes.dedup_by(|inner, outer| {
                let merges = continues(outer, inner, &Tensor::ALL);
                if merges {
                    *outer = Mode { len: outer.len * inner.len, ..*inner };
                }
                merges
            });
        }
        Ok((problem, repacks))
    }

    fn pack(&mut self, tensor: Tensor, kept: &[Tensor], major: Major) -> Result<Repack, Error> {
        let Self { flavor, batch, rows, columns, depth, alignment, .. } = self;
        let (mut lists, kind, alignment) = match tensor {
            Tensor::A => ([depth, rows, batch], flavor.inputs[0], &mut alignment.a),
            Tensor::B | Tensor::SecondWeight => {
                ([depth, columns, batch], flavor.inputs[1], &mut alignment.b)
            }
            Tensor::Addend => ([columns, rows, batch], flavor.output, &mut alignment.c),
            Tensor::Output => ([columns, rows, batch], flavor.output, &mut alignment.d),
        };
        *alignment = 16;
        if major == Major::Mn && matches!(tensor, Tensor::A | Tensor::B) {
            lists.swap(0, 1);
        }
        let element_bytes = kind.bytes();
        let (mut lengths, mut given, mut packed, mut stride) =
            (Vec::new(), Vec::new(), Vec::new(), 1_usize);
        for (list, modes) in lists.into_iter().enumerate() {
            for i in (0..modes.len()).rev() {
                let stays_broadcast = list == 2 && tensor.stride_of(modes[i]) == 0;
                if stays_broadcast {
                    continue;
                }
                let is_first = list == 0 && i + 1 == modes.len();
                if !is_first
                    && !modes.get(i + 1).is_some_and(|inner| continues(&modes[i], inner, kept))
                {
                    // Long rows start on a cache line, so that a box's row touches only one. So do
                    // the taps of a filter, which every tile reads.
                    let long =
                        if modes[i].slides.is_some() { LINE_BYTES / 2 } else { 4 * LINE_BYTES };
                    let multiple = if stride * element_bytes > long { LINE_BYTES } else { 16 };
                    stride = stride.next_multiple_of(multiple / element_bytes);
                }
                lengths.push(modes[i].len);
                given.push(std::mem::replace(tensor.stride(&mut modes[i]), stride as isize));
                packed.push(stride as isize);
                stride = stride.saturating_mul(modes[i].len).min(isize::MAX as usize / 16);
            }
        }
        let below = lengths
            .iter()
            .zip(&given)
            .map(|(&len, &stride)| (len - 1) * stride.min(0).unsigned_abs());
        let given = Strided::new(&lengths, &given, below.sum())?;
        Ok(Repack { tensor, given, packed: Strided::new(&lengths, &packed, 0)?, element_bytes })
    }

    /// The problem whose output is the first of the parts that `finish` adds up, in rows of `pitch`.
    pub fn partial(&self, pitch: usize) -> Self {
        let mut problem =
            Self { flavor: self.flavor.partial(), reads: Default::default(), ..self.clone() };
        problem.alignment.d = 16;
        let number = |modes: &mut [Mode], mut stride: usize| {
            for mode in modes.iter_mut().rev() {
                (mode.c, mode.d) = (0, stride as isize);
                stride *= mode.len;
            }
            stride
        };
        number(&mut problem.columns, 1);
        let matrix = number(&mut problem.rows, pitch);
        number(&mut problem.batch, matrix);
        problem
    }
}

/// Whether two modes are one in each of these tensors.
fn continues(outer: &Mode, inner: &Mode, tensors: &[Tensor]) -> bool {
    let follows = |tensor: &Tensor| {
        tensor.stride_of(*inner).checked_mul(inner.len as isize) == Some(tensor.stride_of(*outer))
    };
    outer.slides.is_none() && inner.slides.is_none() && tensors.iter().all(follows)
}
