//! f32 products at f32 accuracy on the tensor cores.
//!
//! An f32 is the exact sum of three bf16s. Of the nine products of such parts, three are below
//! f32's rounding. So each operand is written out as six planes, and the block-scaled bf16 kernel
//! sums their products in f32.

use super::tiles::SPAN_BYTES;
use crate::codegen::{In, Kernel, Out, Target};
use crate::element::ScalarKind;
use crate::kernels::specs::gemm::{BlockScales, Flavor, Mode, Precision, Problem, Recipe};
use crate::layout::Properties;
use crate::layout::index::Divisor;
use crate::params;

const PLANES: usize = 6;
/// The depth of a plane: one step of the kernel, which has one scale.
const PLANE_DEPTH: usize = SPAN_BYTES as usize / 2;
const WARPS: u32 = 8;

params! {
    /// The parameters of the kernel that writes one operand's planes.
    pub struct PlanesParams {
        source: In<f32>,
        planes: Out<u32>,
        /// One for each step.
        scales: Out<f32>,
        batch_stride: i64,
        row_stride: i64,
        depth_stride: i64,
        depth: u32,
        is_right: u32,
        /// Warps in all: one for each block of each row.
        blocks: u32,
        blocks_per_row: Divisor,
        rows: Divisor,
    }
}

impl PlanesParams {
    /// The blocks to launch.
    pub fn grid(&self) -> u32 {
        self.blocks.div_ceil(WARPS)
    }

    /// The bytes of the planes.
    pub fn bytes(&self) -> usize {
        self.blocks as usize * PLANES * SPAN_BYTES as usize
    }
}

/// The planes of a problem's two operands.
#[derive(Clone, Copy)]
pub struct Planes {
    /// Of A and of B, with null addresses.
    pub operands: [PlanesParams; 2],
}

impl Planes {
    /// The flavor that multiplies the planes, if this one is computed by planes.
    pub const fn flavor(of: &Flavor) -> Option<Flavor> {
        match (of.inputs[0], of.precision) {
            (ScalarKind::F32, Precision::Full) => {
                Some(Flavor { inputs: [ScalarKind::Bf16; 2], ..*of })
            }
            _ => None,
        }
    }

    /// The one configuration of their kernel, if the recipe needs it.
    pub fn configurations(recipe: &Recipe) -> Option<()> {
        recipe.flavors().iter().find_map(Self::flavor).map(|_| ())
    }

    pub(super) fn kernel() -> Kernel<PlanesParams> {
        Kernel::new("gemm/hopper/planes.cu", "write_planes")
            .target(Target::Hopper)
            .threads(32 * WARPS)
            .dependent_launch()
            .declare("kPlanes", &(PLANES as u32))
            .declare("kPlaneDepth", &(PLANE_DEPTH as u32))
    }

    /// The planes of an f32 product of matrices, and the problem that multiplies them.
    pub fn new(problem: &Problem) -> Option<(Self, Problem)> {
        let flavor = Self::flavor(&problem.flavor)?;
        let plain = problem.has_plain_inputs();
        if !plain || problem.reads.second || !problem.is_matrix() || problem.batch.len() > 1 {
            return None;
        }
        let only =
            |modes: &[Mode]| modes.first().copied().unwrap_or(Mode { len: 1, ..Mode::default() });
        let [batch, rows, columns, depth] =
            [&problem.batch, &problem.rows, &problem.columns, &problem.depth]
                .map(|modes| only(modes));
        let blocks_per_row = depth.len.div_ceil(PLANE_DEPTH);
        let pitch = i32::try_from(blocks_per_row * PLANES * PLANE_DEPTH).ok()? as isize;
        let operand = |own: Mode, stride: fn(&Mode) -> isize, is_right| {
            let batches = if stride(&batch) == 0 { 1 } else { batch.len };
            Some(PlanesParams {
                source: In::NULL,
                planes: Out::NULL,
                scales: Out::NULL,
                batch_stride: stride(&batch) as i64,
                row_stride: stride(&own) as i64,
                depth_stride: stride(&depth) as i64,
                depth: depth.len as u32,
                is_right,
                blocks: i32::try_from((batches * own.len).checked_mul(blocks_per_row)?).ok()?
                    as u32,
                blocks_per_row: Divisor::new(blocks_per_row as u32).ok()?,
                rows: Divisor::new(own.len as u32).ok()?,
            })
        };
        let operands = [operand(rows, |mode| mode.a, 0)?, operand(columns, |mode| mode.b, 1)?];
        let between =
            |stride: isize, own: Mode| if stride == 0 { 0 } else { pitch * own.len as isize };
        let mut planar = Problem {
            flavor,
            batch: vec![Mode { a: between(batch.a, rows), b: between(batch.b, columns), ..batch }],
            rows: vec![Mode { a: pitch, ..rows }],
            columns: vec![Mode { b: pitch, ..columns }],
            depth: vec![Mode { len: pitch as usize, a: 1, b: 1, ..depth }],
            // B's one scale is A's first, which is 1.
            block_scales: Some(BlockScales { a: [0, 1], b: [0, 0] }),
            ..problem.clone()
        };
        (planar.alignment.a, planar.alignment.b) = (16, 16);
        Some((Self { operands }, planar))
    }

    /// The workspace: A's planes, B's, and the scales.
    pub fn bytes(&self) -> usize {
        let steps = self.operands[0].blocks_per_row.get() as usize * PLANES;
        self.operands[0].bytes() + self.operands[1].bytes() + steps * size_of::<f32>()
    }

    /// What writing them should take.
    pub fn seconds(&self, card: &Properties) -> f64 {
        let seconds = |operand: &PlanesParams| {
            // With any other stride, each element costs a whole sector.
            let read = if operand.depth_stride == 1 { 1.0 / 3.0 } else { 8.0 / 3.0 };
            2e-6 + operand.bytes() as f64 * (1.0 + read)
                / (0.85e9 * f64::from(card.memory_bandwidth))
        };
        self.operands.iter().map(seconds).sum()
    }
}
