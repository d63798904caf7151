//! Any product of packed f64 tensors, as reference GEMMs on gathered matrices.

use std::array;
use std::iter::repeat;
use std::ops::Range;

use crate::element::ScalarKind;
use crate::error;
use crate::error::Error;
use crate::kernels::specs::gemm::{BlockScales, Checked, Form, Indices, Role};
use crate::layout::Strided;
use crate::layout::descriptor::Descriptor;
use crate::tensor::{Described, View, ViewMut, reference_gemm};
use crate::trace::{Epilogue, EpilogueInput};

/// The rows that are gathered at once: enough to pay for `reference_gemm`'s packing of B.
const ROW_BLOCK: usize = 256;
/// The terms of a sum that are gathered at once.
const STRIP: usize = 16;
/// Up to this many multiplications, plain loops finish before `reference_gemm` has set up.
const MOST_BY_LOOPS: usize = 2048;

/// A product's operands, each packed with its last dimension fastest.
pub(super) struct Computation<'a> {
    pub checked: &'a Checked,
    pub a: Vec<f64>,
    pub b: Vec<f64>,
    pub second: Option<Vec<f64>>,
    /// With the output's lengths.
    pub addend: Option<Vec<f64>>,
    pub block_scales: Option<[Vec<f64>; 2]>,
    pub group_rows: Option<Vec<u32>>,
    pub vectors: [Option<Vec<f32>>; 4],
    pub scalars: [f64; 2],
}

/// The offsets of one value of a flat index.
#[derive(Clone, Copy, Default)]
struct Offsets {
    a: usize,
    b: usize,
    d: usize,
}

/// Rows of one batch that share their B.
struct Part {
    batch: usize,
    rows: Range<usize>,
    start: Offsets,
}

impl Computation<'_> {
    /// Gives `store` each element that is written, with its row-major number in the output.
    pub fn run(
        mut self,
        epilogue: &Epilogue,
        store: &mut dyn FnMut(usize, f64),
    ) -> Result<(), Error> {
        let in_cuda =
            || error!(Invalid, "an epilogue that is written in CUDA cannot run on the host");
        let mut evaluate = epilogue.evaluator().ok_or_else(in_cuda)?;
        let product = &self.checked.product;
        if product.d.is_empty() {
            return Ok(());
        }
        self.apply_block_scales();
        let [a, b, d] =
            [&product.a, &product.b, &product.d].map(|t| Strided::row_major(t.lengths()));
        let (a, d) = (a?, d?);
        let indices = product.indices(&a, &b?)?;
        let [batches, rows, columns] =
            [Role::Batch, Role::Row, Role::Column].map(|role| offsets(&indices, role, &d));
        let is_zero = self.a.is_empty() || self.b.is_empty();
        let depth = if is_zero { Vec::new() } else { offsets(&indices, Role::Depth, &d) };
        let patches = match &product.form {
            Form::Convolution(geometry) if !is_zero => {
                Some(geometry.im2col(&a, product.b.lengths())?)
            }
            _ => None,
        };

        let (n, k) = (columns.len(), depth.len());
        for part in self.parts(&indices, &batches, rows.len()) {
            let gathered =
                |weight: &Vec<f64>| gather(weight, part.start.b, &columns, &depth, |at| at.b);
            let (weight, second) = (gathered(&self.b), self.second.as_ref().map(gathered));
            for first in part.rows.clone().step_by(ROW_BLOCK) {
                let block = first..part.rows.end.min(first + ROW_BLOCK);
                let tile = match &patches {
                    Some(patches) => gather_patches(&self.a, patches, &block)?,
                    None => gather(&self.a, part.start.a, &rows[block.clone()], &depth, |at| at.a),
                };
                let sums = |weight: &Vec<f64>| multiply(&tile, weight, [block.len(), n, k]);
                let seconds = second.as_ref().map(sums).transpose()?.unwrap_or_default();
                let sums = sums(&weight)?.into_iter().zip(seconds.into_iter().chain(repeat(0.0)));
                let coordinates =
                    block.clone().flat_map(|row| (0..n).map(move |column| (row, column)));
                for ((row, column), sums) in coordinates.zip(sums) {
                    let at = part.start.d + rows[row].d + columns[column].d;
                    store(at, self.finish(&mut evaluate, sums, [part.batch, row, column], at));
                }
            }
        }
        Ok(())
    }

    fn apply_block_scales(&mut self) {
        const BLOCK: usize = BlockScales::BLOCK;
        let Some([a_scales, b_scales]) = &self.block_scales else { return };
        let lengths = self.checked.product.b.lengths();
        let (k, n) = (lengths[0], lengths[1]);
        for (at, element) in self.a.iter_mut().enumerate() {
            *element *= a_scales[at / k * k.div_ceil(BLOCK) + at % k / BLOCK];
        }
        for (at, element) in self.b.iter_mut().enumerate() {
            *element *= b_scales[at / n / BLOCK * n.div_ceil(BLOCK) + at % n / BLOCK];
        }
    }

    fn parts(&self, indices: &Indices, batches: &[Offsets], rows: usize) -> Vec<Part> {
        let (Some(groups), Some(counts)) = (indices.groups, &self.group_rows) else {
            let part = |(batch, &start)| Part { batch, rows: 0..rows, start };
            return batches.iter().enumerate().map(part).collect();
        };
        let mut end = 0;
        let parts = counts.iter().enumerate().map(|(group, &count)| {
            let first = end;
            end = rows.min(first + count as usize);
            let start = Offsets { b: group * groups.b as usize, ..Offsets::default() };
            Part { batch: 0, rows: first..end, start }
        });
        parts.filter(|part| !part.rows.is_empty()).collect()
    }

    /// The output's element number `at`.
    fn finish(
        &self,
        evaluate: &mut impl FnMut(&EpilogueInput) -> f32,
        (sum, second): (f64, f64),
        [batch, row, column]: [usize; 3],
        at: usize,
    ) -> f64 {
        let ([alpha, beta], addend) = (self.scalars, self.addend.as_ref().map_or(0.0, |c| c[at]));
        let wrapped = |value: f64| std::num::Wrapping(value as i64 as i32);
        let vector = |slot: usize, index: usize| match &self.vectors[slot] {
            Some(vector) => vector[index.min(vector.len() - 1)],
            None => self.checked.absent_vector(slot),
        };
        match self.checked.flavor.accumulator() {
            ScalarKind::F64 => alpha * sum + beta * addend,
            ScalarKind::I32 => {
                (wrapped(alpha) * wrapped(sum) + wrapped(beta) * wrapped(addend)).0.into()
            }
            _ => evaluate(&EpilogueInput {
                accumulator: sum as f32,
                second: second as f32,
                row: row as u32,
                column: column as u32,
                batch: batch as u32,
                scalar: [alpha as f32, beta as f32],
                per_row: array::from_fn(|slot| vector(slot, row)),
                per_column: array::from_fn(|slot| vector(2 + slot, column)),
                matrix: addend as f32,
            })
            .into(),
        }
    }
}

/// Those of each value of one role's flat index. Packed layouts have no negative stride.
fn offsets(indices: &Indices, role: Role, d: &Strided) -> Vec<Offsets> {
    indices.of(role).fold(vec![Offsets::default()], |outer, (axis, index)| {
        let d = d.strides().get(axis).copied().unwrap_or(0);
        let [a, b, d] = [index.a, index.b, d].map(isize::unsigned_abs);
        let inner = |at: Offsets| {
            (0..index.len).map(move |i| Offsets {
                a: at.a + i * a,
                b: at.b + i * b,
                d: at.d + i * d,
            })
        };
        outer.into_iter().flat_map(inner).collect()
    })
}

/// The packed matrix of `lines` by `depth`.
fn gather(
    data: &[f64],
    start: usize,
    lines: &[Offsets],
    depth: &[Offsets],
    offset: impl Fn(&Offsets) -> usize,
) -> Vec<f64> {
    let mut matrix = vec![0.0; lines.len() * depth.len()];
    // In strips, so that a transposed tensor stays in cache from one line to the next.
    for (strip, steps) in depth.chunks(STRIP).enumerate() {
        for (line, gathered) in lines.iter().zip(matrix.chunks_mut(depth.len())) {
            for (element, step) in gathered[strip * STRIP..].iter_mut().zip(steps) {
                *element = data[start + offset(line) + offset(step)];
            }
        }
    }
    matrix
}

/// Some rows of a convolution's im2col matrix.
fn gather_patches(
    input: &[f64],
    patches: &Descriptor<2>,
    rows: &Range<usize>,
) -> Result<Vec<f64>, Error> {
    let depth = patches.shape()[1];
    let block = patches.window(&[rows.start as i64, 0], &[rows.len() as i64, depth])?;
    let mut matrix = vec![0.0; rows.len() * depth as usize];
    Described::new(input, &block)?.gather(&mut matrix, 0.0)?;
    Ok(matrix)
}

/// `a[m, k]` times the transpose of `b[n, k]`.
fn multiply(a: &[f64], b: &[f64], [m, n, k]: [usize; 3]) -> Result<Vec<f64>, Error> {
    let mut sums = vec![0.0; m * n];
    if m.min(n) == 1 || m * n * k <= MOST_BY_LOOPS {
        let pairs = a.chunks(k.max(1)).flat_map(|row| b.chunks(k).map(move |column| (row, column)));
        for (sum, (row, column)) in sums.iter_mut().zip(pairs) {
            *sum = row.iter().zip(column).fold(0.0, |sum, (a, b)| sum + a * b);
        }
    } else {
        let (a, b) = (View::row_major(a, &[m, k])?, View::row_major(b, &[n, k])?.transpose()?);
        reference_gemm(1.0, &a, &b, 0.0, &mut ViewMut::row_major(&mut sums, &[m, n])?)?;
    }
    Ok(sums)
}
