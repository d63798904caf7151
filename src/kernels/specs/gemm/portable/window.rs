//! A problem, read back as a convolution over two axes.

use super::modes::{UNIT_MODE, only_mode};
use crate::kernels::specs::gemm::{Mode, PaddedAxis, Problem, Slide};

/// One spatial axis. A missing mode has length 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub input: PaddedAxis,
    pub outputs: Mode,
    pub taps: Mode,
}

impl Axis {
    const UNIT: Self = Self {
        input: PaddedAxis { len: 1, stride: 0, before: 0 },
        outputs: UNIT_MODE,
        taps: UNIT_MODE,
    };

    pub fn step(&self) -> usize {
        self.outputs.slides.map_or(1, |slide| slide.step)
    }

    pub fn dilation(&self) -> usize {
        self.taps.slides.map_or(1, |slide| slide.step)
    }

    /// The input positions that this many neighbouring outputs cover.
    pub fn reach(&self, outputs: usize) -> usize {
        (outputs - 1) * self.step() + (self.taps.len - 1) * self.dilation() + 1
    }

    /// Takes the modes that slide on a padded axis from the lists.
    fn padded(
        problem: &Problem,
        index: usize,
        rows: &mut Vec<Mode>,
        depth: &mut Vec<Mode>,
    ) -> Self {
        let slides = |mode: &Mode| mode.slides.is_some_and(|slide| slide.axis == index);
        Self {
            input: problem.padded[index],
            outputs: rows.pop_if(|mode| slides(mode)).unwrap_or(UNIT_MODE),
            taps: take(depth, slides).unwrap_or(UNIT_MODE),
        }
    }

    /// Takes the innermost row mode, and the depth mode that fills the gaps between its steps.
    fn tiling(rows: &mut Vec<Mode>, depth: &mut Vec<Mode>) -> Self {
        let Some(outputs) = rows.pop() else { return Self::UNIT };
        let fills = |taps: &Mode| taps.a.wrapping_mul(taps.len as isize) == outputs.a;
        let taps = take(depth, fills).unwrap_or(Mode { a: outputs.a, ..UNIT_MODE });
        Self {
            input: PaddedAxis { len: outputs.len * taps.len, stride: taps.a, before: 0 },
            outputs: Mode { slides: Some(Slide { axis: 0, step: taps.len }), ..outputs },
            taps,
        }
    }
}

fn take(modes: &mut Vec<Mode>, wanted: impl Fn(&Mode) -> bool) -> Option<Mode> {
    modes.iter().position(wanted).map(|index| modes.remove(index))
}

/// Windows that slide over images. The flat row index is that of `[image, y, x]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Windows {
    pub images: Mode,
    pub y: Axis,
    pub x: Axis,
    pub channels: Mode,
    pub filters: Mode,
}

impl Windows {
    /// `None` unless the simplified problem has this form.
    pub fn of(problem: &Problem) -> Option<Self> {
        let (mut rows, mut depth) = (problem.rows.clone(), problem.depth.clone());
        let mut axis = |from_last: usize| match problem.padded.len() {
            0 => Axis::tiling(&mut rows, &mut depth),
            axes if from_last < axes => {
                Axis::padded(problem, axes - 1 - from_last, &mut rows, &mut depth)
            }
            _ => Axis::UNIT,
        };
        let (x, y) = (axis(0), axis(1));
        let (images, channels) = (only_mode(&rows)?, only_mode(&depth)?);
        let is_plain =
            problem.batch.is_empty() && problem.groups.is_none() && problem.block_scales.is_none();
        (is_plain && images.slides.or(channels.slides).is_none()).then_some(())?;
        Some(Self { images, y, x, channels, filters: only_mode(&problem.columns)? })
    }
}
