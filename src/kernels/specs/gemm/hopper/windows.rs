//! A convolution's pixels as one mode, which TMA's im2col mode follows across rows and images.
//!
//! A tile is then any run of pixels, where a box of them would overhang a small image.

use super::params;
use super::sides::SideMode;
use crate::element::ScalarKind;
use crate::ensure;
use crate::error::Error;
use crate::kernels::specs::gemm::PaddedAxis;
use crate::layout::atom::SwizzleSpan;
use crate::layout::hopper::{MapDimension, MapWindows, TensorMapSpec};
use crate::layout::index::Divisor;
use crate::static_array::StaticallyIndexedArray as Array;

/// A tap's offset along each axis has 8 bits.
const MOST_TAP_OFFSET: usize = 255;

/// The input's pixels. Each pair is along W and along H.
#[derive(Clone, Debug)]
pub(super) struct Windows {
    /// The side that has them.
    pub side: usize,
    /// The input's W, H and images.
    dimensions: [MapDimension; 3],
    /// Where the first window starts, and how many there are.
    first: [isize; 2],
    counts: [usize; 2],
    /// How each digit of depth moves the tap: along W in the low 16 bits, and along H in the high.
    pub per_digit: [i32; 3],
}

impl Windows {
    /// Merges the `pixels` of this side into one mode, or says why TMA cannot follow them so.
    pub fn merge(
        side: usize,
        input: ScalarKind,
        pixels: &mut Vec<SideMode>,
        depth: &[SideMode],
        padded: &[PaddedAxis],
    ) -> Result<Self, Error> {
        let unit = MapDimension::UNIT;
        let mut windows =
            Self { side, dimensions: [unit; 3], first: [0; 2], counts: [1; 2], per_digit: [0; 3] };
        let inward = |axis: usize| padded.len() - 1 - axis;
        for (d, axis) in padded.iter().rev().enumerate() {
            windows.dimensions[d] = MapDimension { length: axis.len, stride: axis.stride, ..unit };
            windows.first[d] = -(axis.before as isize);
        }
        for (digit, mode) in depth.iter().enumerate().skip(1) {
            let near = mode.slides.filter(|slide| (mode.len - 1) * slide.step <= MOST_TAP_OFFSET);
            let Some(slide) = near else {
                return Err(crate::error!(Hardware, "its filter is too large for runs of pixels"));
            };
            windows.per_digit[digit] = (slide.step as i32) << (16 * inward(slide.axis));
        }
        let (mut merged, mut next) = (SideMode { len: 1, slides: None, ..pixels[0] }, 0);
        for mode in pixels.iter() {
            let d = mode.slides.map_or(2, |slide| inward(slide.axis));
            let follows =
                |first: isize, stride| first.checked_mul(merged.len as isize) == Some(stride);
            let continues =
                follows(merged.output, mode.output) && follows(merged.addend, mode.addend);
            ensure!(d >= next && continues, Hardware, "its output's pixels are not evenly spaced");
            match mode.slides {
                Some(slide) => {
                    (windows.counts[d], windows.dimensions[d].step) = (mode.len, slide.step)
                }
                None => {
                    windows.dimensions[d] =
                        MapDimension { length: mode.len, stride: mode.strides[side], ..unit };
                }
            }
            (merged.len, next) = (merged.len * mode.len, d + 1);
        }
        // What a map cannot say of one chunk of one pixel, it cannot say of more.
        let chunk = MapDimension { box_length: 16 / input.bytes(), ..unit };
        windows.map(&TensorMapSpec::new(input, &[chunk], SwizzleSpan::None)?, 1)?;
        *pixels = vec![merged];
        Ok(windows)
    }

    /// The map whose boxes have these channels of this many pixels.
    pub fn map(&self, channels: &TensorMapSpec, pixels: usize) -> Result<TensorMapSpec, Error> {
        let ([w, h, images], first) = (self.dimensions, channels.dimensions()[0]);
        TensorMapSpec::new(channels.element(), &[first, w, h, images], channels.span())?
            .of_windows(MapWindows { first: self.first, counts: self.counts, pixels })
    }

    /// What the kernel is told of them.
    pub fn params(&self) -> Result<params::Windows, Error> {
        Ok(params::Windows {
            counts: Array::new([
                Divisor::new(self.counts[0] as u32)?,
                Divisor::new(self.counts[1] as u32)?,
            ]),
            first: Array::new(self.first.map(|first| first as i32)),
            steps: Array::from_fn(|d| self.dimensions[d].step as u32),
        })
    }
}

impl params::Windows {
    /// Of a launch in which no side has any.
    pub(super) const NONE: Self = Self {
        counts: Array::new([Divisor::ONE; 2]),
        first: Array::new([0; 2]),
        steps: Array::new([0; 2]),
    };
}
