//! The coordinates that one launch covers.

use crate::error::Error;
use crate::layout::{Loop, LoopOrder, LoopPlan, Strided};

pub const VECTOR_BYTES: usize = 16;
pub const RANK: usize = Strided::MAX_RANK;
/// The output and the inputs.
pub const MOST_OPERANDS: usize = 8;
/// The most elements of one launch. Within it, 32 bits hold every index but the offsets.
pub const LAUNCH_ELEMENTS: usize = 1 << 30;

/// A box of coordinates in views of the same lengths. The first view is the output.
#[derive(Clone, Debug)]
pub struct Region {
    pub(super) dimensions: Vec<Loop<MOST_OPERANDS>>,
    pub(super) offsets: [usize; MOST_OPERANDS],
    /// Where the box starts in each dimension.
    pub origin: [u64; RANK],
}

impl Region {
    /// In as few dimensions as possible, for a kernel that needs no coordinates.
    pub fn merged(views: &[Strided]) -> Result<Self, Error> {
        views[0].check_no_overlap()?;
        let views = std::array::from_fn(|k| views.get(k).unwrap_or(&views[0]));
        let plan = LoopPlan::new(views, LoopOrder::Memory)?;
        Ok(Self { dimensions: plan.loops().to_vec(), offsets: plan.offsets(), origin: [0; RANK] })
    }

    /// In these dimensions of the view, of which there must be one at least.
    pub fn unmerged(view: &Strided, axes: &[usize]) -> Result<Self, Error> {
        view.check_no_overlap()?;
        let dimension = |&axis: &usize| Loop {
            length: view.lengths()[axis],
            strides: [view.strides()[axis]; _],
            axis,
        };
        let dimensions = axes.iter().map(dimension).collect();
        Ok(Self { dimensions, offsets: [view.offset(); _], origin: [0; RANK] })
    }

    /// The same elements, in buffers that start this many elements earlier.
    pub fn shifted(mut self, shifts: &[usize]) -> Self {
        self.offsets.iter_mut().zip(shifts).for_each(|(offset, shift)| *offset += shift);
        self
    }

    pub fn length(&self, d: usize) -> usize {
        self.dimensions[d].length
    }

    /// In the output.
    pub fn stride(&self, d: usize) -> isize {
        self.dimensions[d].strides[0]
    }

    /// The least in the output, without its sign.
    pub fn finest_stride(&self) -> usize {
        let moving = self.dimensions.iter().filter(|dimension| dimension.length > 1);
        moving.map(|dimension| dimension.strides[0].unsigned_abs()).min().unwrap_or(0)
    }

    /// Of the output's first coordinate.
    pub fn offset(&self) -> usize {
        self.offsets[0]
    }

    pub fn size(&self) -> usize {
        self.dimensions.iter().map(|dimension| dimension.length).product()
    }

    /// The dimensions from the output's fastest to its slowest. Those of length 1 come last.
    pub fn by_speed(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.dimensions.len()).collect();
        let key = |Loop { length, strides, .. }: Loop<_>| (length == 1, strides[0].unsigned_abs());
        order.sort_by_key(|&d| key(self.dimensions[d]));
        order
    }

    /// Boxes of at most `most` elements that together are this one. None is empty.
    pub fn pieces(self, most: usize) -> Vec<Self> {
        if self.size() <= most {
            return Vec::from_iter((self.size() > 0).then_some(self));
        }
        let slowest = self.by_speed().into_iter().rfind(|&d| self.dimensions[d].length > 1);
        let d = slowest.unwrap_or(0);
        let Loop { length, strides, .. } = self.dimensions[d];
        // A cut at a power of two keeps the alignment.
        let cut = length.next_power_of_two() / 2;
        let (mut low, mut high) = (self.clone(), self);
        (low.dimensions[d].length, high.dimensions[d].length) = (cut, length - cut);
        high.offsets = crate::layout::strided_detail::moved(high.offsets, strides, cut as isize);
        high.origin[d] += cut as u64;
        [low, high].into_iter().flat_map(|half| half.pieces(most)).collect()
    }
}
