//! How an operand's words are copied, and how they lie in a stage.

use super::super::CHUNK;
use super::super::banks::{swizzle_of_rows, word_run};
use super::super::lines::LineSwizzle;
use super::super::plain::PlainOperand;
use crate::codegen::In;
use crate::element::ScalarKind;
use crate::kernels::specs::gemm::Problem;
use crate::params;

/// Of a thread, whose places in a stage it keeps in registers.
pub(super) const COPIES_AT_ONCE: u32 = 4;

params! {
    /// A or B. A stage holds it in rows, which run along the lines if `mn_major`, or else along the
    /// depth. Strides are in the bytes of global memory, and steps in those of a stage.
    pub struct WordOperand {
        data: In<u8>,
        line_stride: i64,
        depth_stride: i64,
        /// From one of a thread's copies to its next.
        copy_stride: i64,
        copy_step: u32,
        stage_stride: i64,
        /// Of a copy.
        width: u32,
        /// Of a tile.
        lines: u32,
        /// Its place in a stage.
        at: u32,
        log_pitch: u32,
        line_step: u32,
        depth_step: u32,
        swizzle: LineSwizzle,
        mn_major: bool,
        is_e5m2: bool,
    }
}

/// An operand in global memory, whose depth counts in words.
#[derive(Clone, Copy)]
pub(super) struct WordSource {
    pub plain: PlainOperand,
    pub word_bytes: u32,
    pub mn_major: bool,
    /// Of the widest copy, which is then whole or absent.
    pub width: u32,
    is_e5m2: bool,
}

impl WordSource {
    /// `None` if 8-bit elements do not lie in aligned words.
    pub fn of(problem: &Problem, mut plain: PlainOperand, depth: u32) -> Option<Self> {
        let kind = problem.flavor.inputs[plain.input as usize];
        let (bytes, word_bytes) = (kind.bytes() as i64, kind.bytes().max(4) as u32);
        let mn_major = bytes > 1
            && plain.lines > 1
            && (depth == 1 || plain.line_stride.abs() < plain.depth_stride.abs());
        let has_runs = |run| plain.has_runs(problem, depth, mn_major, run);
        (bytes > 1 || has_runs(word_bytes)).then_some(())?;
        let width = if has_runs(CHUNK) { CHUNK } else { word_bytes };
        plain.depth_stride *= i64::from(word_bytes) / bytes;
        let is_e5m2 = kind == ScalarKind::F8E5M2;
        Some(Self { plain, word_bytes, mn_major, width, is_e5m2 })
    }

    /// The bytes of a stage's row.
    fn pitch(&self, lines: u32, stage_depth: u32) -> u32 {
        self.word_bytes * if self.mn_major { lines } else { stage_depth }
    }

    /// The threads cover whole rows, and the copies that they start at once whole swizzles.
    pub fn fewest_copiers(&self, lines: u32, stage_depth: u32) -> u32 {
        let pitch = self.pitch(lines, stage_depth);
        let rows_in_period = 128 / word_run(self.word_bytes.into(), self.mn_major) as u32;
        pitch.max(pitch * rows_in_period / COPIES_AT_ONCE) / self.width
    }

    /// `copiers` threads copy it to the place `at`.
    pub fn staged(&self, lines: u32, depth: u32, copiers: u32, at: u32) -> Option<WordOperand> {
        let Self { plain, word_bytes, mn_major, width, is_e5m2 } = *self;
        let PlainOperand { line_stride, depth_stride, .. } = plain;
        let pitch = self.pitch(lines, depth);
        let (row_stride, [line_step, depth_step]) = if mn_major {
            (depth_stride, [word_bytes, pitch])
        } else {
            (line_stride, [pitch, word_bytes])
        };
        let swizzle = swizzle_of_rows(pitch.into(), word_run(word_bytes.into(), mn_major)).ok()?;
        Some(WordOperand {
            data: In::NULL,
            line_stride,
            depth_stride,
            copy_stride: row_stride.wrapping_mul((copiers * width / pitch).into()),
            copy_step: copiers * width,
            stage_stride: depth_stride.wrapping_mul(depth.into()),
            width,
            lines,
            at,
            log_pitch: pitch.ilog2(),
            line_step,
            depth_step,
            swizzle: LineSwizzle::new(swizzle, 1),
            mn_major,
            is_e5m2,
        })
    }
}
