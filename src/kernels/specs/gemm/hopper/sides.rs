//! A problem as the kernel sees it: a left and a right operand, whose modes TMA can follow.

use super::choice::Output;
use super::tiling::{Form, Store, Tiling};
use super::windows::Windows;
use crate::element::ScalarKind;
use crate::error::Error;
use crate::kernels::specs::gemm::{Mode, PaddedAxis, Problem, Slide};
use crate::layout::atom::Major;
use crate::{ensure, error};

pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;
/// The digits of the kernel's odometer.
pub(super) const MAX_DEPTH_MODES: usize = 3;
/// Rows of 16-bit elements that are this many apart are equally aligned.
pub const PHASES: usize = 8;
/// Of addresses and strides that TMA takes.
const ALIGNMENT: isize = 16;

/// A [`Mode`], with its operands' strides by side.
#[derive(Clone, Copy, Debug)]
pub(super) struct SideMode {
    pub len: usize,
    pub strides: [isize; 2],
    pub addend: isize,
    pub output: isize,
    pub slides: Option<Slide>,
}

/// How a kernel's results reach memory, as far as that limits the outputs that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// In pieces that are contiguous along this side.
    Staged(usize),
    Shifted,
    Scattered,
}

impl Route {
    pub const ALL: [Self; 4] =
        [Self::Staged(RIGHT), Self::Staged(LEFT), Self::Shifted, Self::Scattered];

    pub fn of(tiling: &Tiling) -> Self {
        match (tiling.store, tiling.form) {
            (Store::Shifted, _) => Self::Shifted,
            (Store::Scattered, _) => Self::Scattered,
            (_, Form::TransposedOutput) => Self::Staged(LEFT),
            _ => Self::Staged(RIGHT),
        }
    }

    /// The side whose innermost mode is dimension 0 of the output.
    pub fn first_side(self) -> usize {
        if self == Self::Staged(LEFT) { LEFT } else { RIGHT }
    }
}

/// Each list of modes is innermost first, and only `batch` may be empty.
#[derive(Clone, Debug)]
pub(super) struct Sides {
    /// Whether B is on the left.
    pub swapped: bool,
    pub route: Route,
    pub inputs: [ScalarKind; 2],
    pub majors: [Major; 2],
    pub modes: [Vec<SideMode>; 2],
    pub depth: Vec<SideMode>,
    pub batch: Vec<SideMode>,
    /// Those of each operand.
    pub padded: [Vec<PaddedAxis>; 2],
    /// The columns that TMA can store, unless it is all of them.
    pub tma_columns: Option<usize>,
    /// Whether the left side's two modes are a phase's rows and the phase.
    pub phased: bool,
    /// If a convolution's pixels are taken in runs.
    pub windows: Option<Windows>,
}

impl Sides {
    /// The problem for kernels whose results take this route, or why they cannot take it as it lies.
    pub fn new(
        problem: &Problem,
        swapped: bool,
        route: Route,
        in_runs: bool,
        output: Output,
    ) -> Result<Self, Error> {
        let tied = problem.groups.is_some() || problem.block_scales.is_some();
        ensure!(!(swapped && tied), Hardware, "its operands cannot change sides");
        let gates_weights = !problem.reads.second || swapped == (route == Route::Staged(LEFT));
        ensure!(gates_weights, Hardware, "its weights are not on the side that is gated");
        let by_side = |modes: &[Mode]| -> Vec<SideMode> {
            let side_mode = |mode: &Mode| SideMode {
                len: mode.len,
                strides: order(swapped, [mode.a, mode.b]),
                addend: mode.c,
                output: mode.d,
                slides: mode.slides,
            };
            modes.iter().rev().filter(|mode| mode.len != 1).map(side_mode).collect()
        };
        let or_unit = |modes: &[Mode]| {
            let unit = SideMode { len: 1, strides: [0; 2], addend: 0, output: 0, slides: None };
            Some(by_side(modes)).filter(|modes| !modes.is_empty()).unwrap_or(vec![unit])
        };
        let mut sides = Self {
            swapped,
            route,
            inputs: order(swapped, problem.flavor.inputs),
            majors: [Major::K; 2],
            modes: order(swapped, [or_unit(&problem.rows), or_unit(&problem.columns)]),
            depth: or_unit(&problem.depth),
            batch: by_side(&problem.batch),
            padded: order(swapped, [problem.padded.clone(), Vec::new()]),
            tma_columns: None,
            phased: false,
            windows: None,
        };
        if let Some(groups) = problem.groups {
            let strides = [0, groups.b];
            sides.batch =
                vec![SideMode { len: groups.count, strides, addend: 0, output: 0, slides: None }];
        }
        sides.split_phases(problem);
        sides.orient_operands(order(swapped, [problem.alignment.a, problem.alignment.b]))?;
        // A group starts at any row, and a box's innermost coordinate only on 16 bytes.
        let can_start = problem.groups.is_none() || sides.majors[LEFT] == Major::K;
        ensure!(can_start, Hardware, "A is not contiguous along K, as groups need");
        if in_runs {
            let side = usize::from(swapped);
            ensure!(sides.majors[side] == Major::K, Hardware, "its channels are not contiguous");
            let (input, pixels) = (sides.inputs[side], &mut sides.modes[side]);
            sides.windows =
                Some(Windows::merge(side, input, pixels, &sides.depth, &problem.padded)?);
        }
        sides.orient_output(problem, output)?;
        Ok(sides)
    }

    /// Regroups the left operand's rows by phase, if their pitch is all that keeps TMA from it.
    fn split_phases(&mut self, problem: &Problem) {
        let ([rows], [depth], [columns]) =
            (&self.modes[LEFT][..], &self.depth[..], &self.modes[RIGHT][..])
        else {
            return;
        };
        let (rows, pitch) = (*rows, rows.strides[LEFT]);
        let reads_row = order(self.swapped, [problem.reads.row, problem.reads.column])[LEFT];
        let plain = !reads_row
            && !problem.reads.addend
            && problem.groups.is_none()
            && problem.padded.is_empty();
        let shiftable = depth.strides[LEFT] == 1
            && depth.strides[RIGHT] != 1
            && depth.len > 1
            && (columns.strides[RIGHT] == 1 || columns.len == 1);
        let uneven = self.inputs[LEFT].bytes() == 2 && pitch > 0 && pitch % PHASES as isize != 0;
        self.phased = plain
            && self.route != Route::Staged(LEFT)
            && shiftable
            && uneven
            && rows.len >= 2 * PHASES;
        if self.phased {
            let times = PHASES as isize;
            let within = SideMode {
                len: rows.len.div_ceil(PHASES),
                strides: [pitch * times, 0],
                output: rows.output * times,
                ..rows
            };
            // Each phase has a map of its own, so no operand's map has this mode.
            self.modes[LEFT] = vec![within, SideMode { len: PHASES, ..rows }];
        }
    }

    /// Those of this side, if it has them.
    pub fn windows_of(&self, side: usize) -> Option<&Windows> {
        self.windows.as_ref().filter(|windows| windows.side == side)
    }

    /// The modes of a side that a tile can span.
    pub fn tiled_modes(&self, side: usize) -> &[SideMode] {
        &self.modes[side][..if self.phased { 1 } else { self.modes[side].len() }]
    }

    /// Finds each operand's contiguous mode, and makes it the innermost of its list.
    fn orient_operands(&mut self, alignments: [u8; 2]) -> Result<(), Error> {
        ensure!(self.depth.len() <= MAX_DEPTH_MODES, Hardware, "it sums over more than 3 modes");
        let bytes = self.inputs[0].bytes() as isize;
        let contiguous = |mode: &SideMode, side: usize| {
            mode.slides.is_none() && (mode.strides[side] == 1 || mode.len == 1)
        };
        let rank = |mode: &SideMode| {
            (
                [LEFT, RIGHT].into_iter().filter(|&side| contiguous(mode, side)).count(),
                mode.slides.is_none(),
                mode.len,
            )
        };
        let inner = (0..self.depth.len()).max_by_key(|&i| rank(&self.depth[i])).unwrap_or(0);
        self.depth[..=inner].rotate_right(1);
        ensure!(self.depth[0].slides.is_none(), Hardware, "it sums over filter taps alone");
        for side in [LEFT, RIGHT] {
            let name = order(self.swapped, ["A", "B"])[side];
            if !contiguous(&self.depth[0], side) {
                let found = self.modes[side].iter().position(|mode| contiguous(mode, side));
                let inner = found.ok_or_else(|| {
                    error!(Hardware, name, " is not contiguous along a mode that a tile spans")
                })?;
                ensure!(
                    bytes == 2,
                    Hardware,
                    name,
                    " is not contiguous along K, as wgmma needs of this type"
                );
                self.modes[side][..=inner].rotate_right(1);
                self.majors[side] = Major::Mn;
            }
            let (own, depth) = (self.tiled_modes(side).iter(), self.depth.iter());
            let (skip_own, skip_depth) =
                if self.majors[side] == Major::K { (0, 1) } else { (1, 0) };
            let tiled =
                own.skip(skip_own).chain(depth.skip(skip_depth)).filter(|mode| mode.len > 1);
            let batch = self.batch.iter().filter(|mode| mode.strides[side] != 0);
            let strides = tiled.chain(batch).map(|mode| mode.strides[side]);
            let mut strides = strides.chain(
                self.padded[side].iter().filter(|axis| axis.len > 1).map(|axis| axis.stride),
            );
            let aligned = strides.all(|stride| stride > 0 && stride * bytes % ALIGNMENT == 0);
            ensure!(
                aligned && alignments[side] as isize == ALIGNMENT,
                Hardware,
                name,
                "'s start and strides are not all positive multiples of 16 bytes"
            );
        }
        Ok(())
    }

    fn orient_output(&mut self, problem: &Problem, output: Output) -> Result<(), Error> {
        let reads = order(self.swapped, [problem.reads.row, problem.reads.column]);
        let is_matrix = [LEFT, RIGHT].iter().all(|&side| self.tiled_modes(side).len() == 1);
        let (along, across) = (self.route.first_side(), 1 - self.route.first_side());
        if self.route == Route::Scattered {
            ensure!(is_matrix, Hardware, "its output has several modes on one side");
            return Ok(());
        }
        let indexed = [LEFT, RIGHT].into_iter().any(|side| {
            reads[side] && (self.swapped != (along == LEFT) || self.modes[side].len() > 1)
        });
        ensure!(!indexed, Hardware, "its epilogue reads an index that a tile does not have");
        let found = self.modes[along].iter().position(|mode| mode.output == 1 || mode.len == 1);
        let inner = found.filter(|&inner| inner == 0 || self.majors[along] == Major::K);
        let inner = inner.ok_or_else(|| {
            error!(Hardware, "the output is not contiguous along a tile's innermost mode")
        })?;
        self.modes[along][..=inner].rotate_right(1);

        let bytes = problem.flavor.output.bytes() as isize;
        let first = self.modes[along][0];
        let addressable = |stride: fn(&SideMode) -> isize, alignment: u8| {
            let mut outer =
                self.modes[along][1..].iter().chain(&self.modes[across]).chain(&self.batch);
            (stride(&first) == 1 || first.len == 1)
                && alignment as isize == ALIGNMENT
                && outer.all(|mode| stride(mode) >= 0 && stride(mode) * bytes % ALIGNMENT == 0)
        };
        let addend = !problem.reads.addend || addressable(|mode| mode.addend, problem.alignment.c);
        let is_read = self.route == Route::Shifted && (first.addend == 1 || first.len == 1);
        ensure!(addend || is_read, Hardware, "TMA cannot address the addend");
        // TMA writes a row's last 16 bytes whole, even where the row ends inside them.
        let whole = first.len - first.len % (ALIGNMENT / bytes) as usize;
        if !addressable(|mode| mode.output, problem.alignment.d) {
            self.tma_columns = Some(0);
        } else if whole < first.len && output == Output::Callers {
            self.tma_columns = Some(whole);
        }
        let by_threads = self.tma_columns.is_some() || self.route == Route::Shifted;
        ensure!(is_matrix || !by_threads, Hardware, "TMA cannot address the output");
        let suits_tma = addend && self.tma_columns.is_none() && !self.phased;
        ensure!(!(suits_tma && self.route == Route::Shifted), Hardware, "TMA stores it faster");
        Ok(())
    }

    /// The length of a tile along each of a side's modes, and how many tiles that makes.
    ///
    /// The lengths multiply to `total`. All but the last are powers of two, and the first is at
    /// least `least_inner`. Of those splits, this is the one with the fewest tiles.
    pub fn split(
        &self,
        side: usize,
        total: usize,
        least_inner: usize,
        most_inner: usize,
    ) -> Option<Split> {
        fn search(
            modes: &[SideMode],
            rest: usize,
            inner: [usize; 2],
            lengths: &mut Vec<usize>,
            best: &mut Option<Split>,
            tiles: usize,
        ) {
            let Some((mode, outer)) = modes.split_first() else {
                if rest == 1 && best.as_ref().is_none_or(|best| tiles < best.tiles) {
                    *best = Some(Split { lengths: lengths.clone(), tiles });
                }
                return;
            };
            let powers = (0..=rest.trailing_zeros()).rev().map(|power| 1 << power);
            let parts =
                powers.filter(|length| *length < rest && (inner[0]..=inner[1]).contains(length));
            for length in [rest].into_iter().chain(parts.filter(|_| !outer.is_empty())) {
                if length * mode.slides.map_or(1, |slide| slide.step) <= 256 {
                    lengths.push(length);
                    search(
                        outer,
                        rest / length,
                        [1, usize::MAX],
                        lengths,
                        best,
                        tiles * mode.len.div_ceil(length),
                    );
                    lengths.pop();
                }
            }
        }
        let mut best = None;
        // A map has no room for more, beside depth.
        if self.modes[side].len() <= 4 {
            search(
                self.tiled_modes(side),
                total,
                [least_inner, most_inner],
                &mut Vec::new(),
                &mut best,
                1,
            );
        }
        if let Some(split) = best.as_mut().filter(|_| self.phased && side == LEFT) {
            split.lengths.push(1);
            split.tiles *= PHASES;
        }
        best
    }
}

/// How tiles cover one side.
#[derive(Clone, Debug)]
pub(super) struct Split {
    pub lengths: Vec<usize>,
    pub tiles: usize,
}

/// `[A's, B's]` as `[left, right]`.
pub(super) fn order<T>(swapped: bool, mut pair: [T; 2]) -> [T; 2] {
    if swapped {
        pair.reverse();
    }
    pair
}
