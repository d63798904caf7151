//! Products whose rows, columns and depth are one mode each, at any strides.

use super::modes::{Input, ModeTable, Stride, TableBuilder, only_mode};
use super::output::{Destination, sides};
use crate::kernels::specs::gemm::Problem;
use crate::params;
use crate::static_array::StaticallyIndexedArray as Array;

params! {
    /// What strip.cuh takes.
    pub struct PlainOutput {
        /// Bytes by outer index and by inner index.
        c: Array<i64, 2>,
        d: Array<i64, 2>,
        to: Destination,
        table: ModeTable,
    }
}

/// A or B, as lines of the depth. Strides are in bytes.
#[derive(Clone, Copy)]
pub(super) struct PlainOperand {
    pub input: Input,
    pub lines: u32,
    pub line_stride: i64,
    pub depth_stride: i64,
}

impl PlainOperand {
    /// Whether it lies in whole, aligned runs of so many bytes, along its lines or along the depth.
    pub fn has_runs(&self, problem: &Problem, depth: u32, along_lines: bool, run: u32) -> bool {
        let (len, along, across) = if along_lines {
            (self.lines, self.line_stride, self.depth_stride)
        } else {
            (depth, self.depth_stride, self.line_stride)
        };
        let (input, bytes) = (self.input, problem.flavor.inputs[0].bytes() as i64);
        let batches = problem.batch.iter().map(|mode| input.stride()(mode) as i64 * bytes);
        let others = [across, i64::from(len) * bytes, input.alignment(problem).into()];
        along == bytes && batches.chain(others).all(|step| step % i64::from(run) == 0)
    }
}

pub(super) struct Plain {
    /// That of D's outer index, and that of its inner one.
    pub operands: [PlainOperand; 2],
    /// Under 2³⁰, as the kernels count a little past it, with a sign.
    pub depth: u32,
    pub output: PlainOutput,
}

impl Plain {
    /// `None` if the problem, which is simplified, is not of this kind.
    pub fn of(problem: &Problem, transposed: bool) -> Option<Self> {
        problem.has_plain_inputs().then_some(())?;
        let [outer, inner] = sides(problem, transposed).map(only_mode);
        let depth = only_mode(&problem.depth).filter(|depth| depth.len < 1 << 30)?;
        let (modes, mut inputs) = ([outer?, inner?], [Input::A, Input::B]);
        inputs.rotate_left(transposed.into());
        let [input_bytes, output_bytes] =
            [problem.flavor.inputs[0], problem.flavor.output].map(|kind| kind.bytes() as i64);
        let operands = [0, 1].map(|side| {
            let (input, lines) = (inputs[side], modes[side].len as u32);
            let [line_stride, depth_stride] =
                [modes[side], depth].map(|mode| input_bytes * input.stride()(&mode) as i64);
            PlainOperand { input, lines, line_stride, depth_stride }
        });
        let strides = |of: Stride| Array::new(modes.map(|mode| of(&mode) as i64 * output_bytes));
        let mut table = TableBuilder::new(problem);
        let to = Destination::new(problem, Destination::lists(problem, &mut table)?, transposed);
        let (c, d) = (strides(|mode| mode.c), strides(|mode| mode.d));
        let output = PlainOutput { c, d, to, table: table.table };
        Some(Self { operands, depth: depth.len as u32, output })
    }
}
