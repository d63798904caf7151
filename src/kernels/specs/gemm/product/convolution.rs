//! The geometry of a forward convolution.

use super::indices::{Index, Indices, Role};
use crate::error::Error;
use crate::kernels::specs::gemm::{PaddedAxis, Slide};
use crate::layout::Strided;
use crate::layout::descriptor::{self, ANY_RANK, Descriptor};
use crate::{ensure, error};

/// The stride, dilation and zero padding of a convolution. As in neural networks, the filter is
/// not flipped.
///
/// ```
/// use tilewright::kernels::Convolution;
///
/// let stem = Convolution::new().stride(2).padding(3);
/// assert_eq!(stem.output_lengths(&[8, 224, 224, 3], &[64, 7, 7, 3])?, [8, 112, 112, 64]);
///
/// let causal = Convolution { padding: [(0, 0), (2, 0)], ..Convolution::new() };
/// assert_eq!(causal.output_lengths(&[1, 100, 16], &[32, 3, 16])?, [1, 100, 32]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Convolution {
    /// How far the filter moves between outputs, along H and along W. One dimension is W alone.
    pub stride: [usize; 2],
    /// How far apart the filter's taps are, along H and along W.
    pub dilation: [usize; 2],
    /// The zeros before and after the input, along H and along W.
    pub padding: [(usize, usize); 2],
}

impl Default for Convolution {
    fn default() -> Self {
        Self::new()
    }
}

/// One spatial axis of a convolution.
struct Axis {
    slide: descriptor::Slide,
    outputs: usize,
}

impl Axis {
    /// Whether its windows neither overlap nor leave the input.
    fn is_tiling(&self) -> bool {
        let descriptor::Slide { taps, stride, dilation, padding } = self.slide;
        padding == [0; 2] && (taps - 1) * dilation < stride
    }
}

impl Convolution {
    /// The most that a stride, a dilation or a padded length can be.
    const LIMIT: usize = i32::MAX as usize;

    /// Stride 1, dilation 1 and no padding.
    pub const fn new() -> Self {
        Self { stride: [1; 2], dilation: [1; 2], padding: [(0, 0); 2] }
    }

    /// Sets the stride of every axis.
    pub const fn stride(self, stride: usize) -> Self {
        Self { stride: [stride; 2], ..self }
    }

    /// Sets the dilation of every axis.
    pub const fn dilation(self, dilation: usize) -> Self {
        Self { dilation: [dilation; 2], ..self }
    }

    /// Sets the padding on every side.
    pub const fn padding(self, padding: usize) -> Self {
        Self { padding: [(padding, padding); 2], ..self }
    }

    /// The lengths of the output, for an input and a filter of these lengths.
    ///
    /// # Errors
    /// If they do not fit together, or a stride or a dilation is 0.
    pub fn output_lengths(&self, input: &[usize], filter: &[usize]) -> Result<Vec<usize>, Error> {
        let pixels = self.axes(input, filter)?.into_iter().map(|axis| axis.outputs);
        Ok([input[0]].into_iter().chain(pixels).chain([filter[0]]).collect())
    }

    /// The input as the matrix that the filters multiply.
    pub(crate) fn im2col(&self, input: &Strided, filter: &[usize]) -> Result<Descriptor<2>, Error> {
        let slides: Vec<_> =
            self.axes(input.lengths(), filter)?.iter().map(|axis| axis.slide).collect();
        Descriptor::<ANY_RANK>::from_strided(input)?.im2col(&slides)
    }

    fn axes(&self, input: &[usize], filter: &[usize]) -> Result<Vec<Axis>, Error> {
        let refuse = |reason: std::fmt::Arguments<'_>| {
            error!(Incompatible, "cannot convolve ", input, " with ", filter, ": ", reason)
        };
        let rank = input.len();
        if !(3..=4).contains(&rank) || filter.len() != rank || input.last() != filter.last() {
            let rule = "[N,H,W,C] and [K,R,S,C], or [N,W,C] and [K,S,C]";
            return Err(refuse(format_args!("they must be {rule}")));
        }
        let axis = |dimension: usize| {
            let at = dimension + 3 - rank;
            let (name, len, taps) = (["H", "W"][at], input[dimension], filter[dimension]);
            let (stride, dilation, padding) =
                (self.stride[at], self.dilation[at], self.padding[at]);
            let padded = len.saturating_add(padding.0).saturating_add(padding.1);
            if ![stride, dilation, taps, padded].iter().all(|n| (1..=Self::LIMIT).contains(n)) {
                return Err(refuse(format_args!(
                    "along {name}, the stride {stride}, the dilation {dilation}, the filter's \
                     {taps} and the padded length {padded} must each be from 1 to {}",
                    Self::LIMIT
                )));
            }
            let [taps, stride, dilation, before, after] =
                [taps, stride, dilation, padding.0, padding.1].map(|number| number as i64);
            let slide = descriptor::Slide { taps, stride, dilation, padding: [before, after] };
            let places = slide.places(padded as i64);
            let places = places.map_err(|reason| refuse(format_args!("along {name}, {reason}")))?;
            Ok(Axis { slide, outputs: places as usize })
        };
        (1..rank - 1).map(axis).collect()
    }
}

impl Indices {
    pub fn convolution(
        geometry: &Convolution,
        input: &Strided,
        filter: &Strided,
        output: &Strided,
    ) -> Result<Self, Error> {
        let axes = geometry.axes(input.lengths(), filter.lengths())?;
        // Such a convolution is an ordinary contraction.
        let is_tiling = axes.iter().all(Axis::is_tiling);
        let (a, b, last) = (input.strides(), filter.strides(), input.rank() - 1);
        let (mut pixels, mut taps, mut padded) = (Vec::new(), Vec::new(), Vec::new());
        for (at, Axis { slide, outputs }) in axes.iter().enumerate() {
            let (len, stride) = (input.lengths()[at + 1], a[at + 1]);
            let sliding = |role, len, step: i64, b| {
                let a = stride.checked_mul(step as isize).or((len == 1).then_some(0));
                ensure!(a.is_some(), Overflow, "a step of ", step, " in ", *input, " overflows");
                let slides = (!is_tiling).then_some(Slide { axis: at, step: step as usize });
                Ok(Index { role, len, a: a.unwrap_or(0), b, slides })
            };
            pixels.push(sliding(Role::Row, *outputs, slide.stride, 0)?);
            taps.push(sliding(Role::Depth, slide.taps as usize, slide.dilation, b[at + 1])?);
            if !is_tiling {
                padded.push(PaddedAxis { len, stride, before: slide.padding[0] as usize });
            }
        }
        let images = [Index::new(Role::Row, input.lengths()[0], a[0], 0)];
        let filters = [Index::new(Role::Column, filter.lengths()[0], 0, b[0])];
        let channels = [Index::new(Role::Depth, input.lengths()[last], a[last], b[last])];
        let all = [&images[..], &pixels, &filters, &taps, &channels].concat();
        let indices = Self { all, padded, groups: None };
        indices.check_output("convolution", output)?;
        Ok(indices)
    }
}
