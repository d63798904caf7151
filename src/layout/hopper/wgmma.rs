//! The wgmma instruction, and the descriptors by which it reads shared memory.

use super::{span_of, tile_alignment};
use crate::element::ScalarKind;
use crate::error::Error;
use crate::layout::atom::{Major, MmaAtom, SwizzleSpan};
use crate::layout::{Layout, SwizzledLayout, context};
use crate::{ensure, tri};

/// The bytes of K that one instruction takes.
const STEP_BYTES: i64 = 32;
/// No tile is larger than shared memory, which is also all that a descriptor can address.
const MAX_BYTES: i64 = 1 << 18;

/// One wgmma instruction of 64 rows. Declared in a kernel, it is a struct with `Accumulator`, `m`,
/// `n`, `k`, `values` and `issue`, which takes A as a descriptor or as four registers.
#[derive(Clone, Copy, Debug)]
pub struct Wgmma {
    atom: MmaAtom,
    inputs: [ScalarKind; 2],
    accumulator: ScalarKind,
}

impl Wgmma {
    /// The instruction with `n` columns. f32 inputs are read as tf32.
    pub const fn new(
        n: i64,
        inputs: [ScalarKind; 2],
        accumulator: ScalarKind,
    ) -> Result<Self, Error> {
        use ScalarKind::{Bf16, F8E4M3, F8E5M2, F16, F32, I8, I32, U8};
        let exists = matches!(
            (inputs, accumulator),
            ([F16, F16] | [F8E4M3 | F8E5M2, F8E4M3 | F8E5M2], F16 | F32)
                | ([Bf16, Bf16] | [F32, F32], F32)
                | ([I8 | U8, I8 | U8], I32)
        );
        let ([a, b], sum) = ([inputs[0].name(), inputs[1].name()], accumulator.name());
        ensure!(exists, Hardware, "no wgmma multiplies ", a, " by ", b, " into ", sum);
        let rule = "past 24, an integer wgmma's N is a multiple of 16, not ";
        ensure!(inputs[0].is_float() || n <= 24 || n % 16 == 0, Hardware, rule, n);
        Ok(Self { atom: tri!(MmaAtom::wgmma(n, inputs[0].bytes() as i64)), inputs, accumulator })
    }

    /// Its shape, and which thread holds which element.
    pub const fn atom(&self) -> &MmaAtom {
        &self.atom
    }

    /// The elements of A and B.
    pub const fn inputs(&self) -> [ScalarKind; 2] {
        self.inputs
    }

    /// The elements of the sums.
    pub const fn accumulator(&self) -> ScalarKind {
        self.accumulator
    }
}

/// An `(mn, k)` tile that wgmma can read, with the fields of its descriptor.
///
/// ```
/// use tilewright::layout::{atom::Major, hopper::{WgmmaOperand, swizzled_tile}};
///
/// let operand = WgmmaOperand::new(&swizzled_tile([128, 64], Major::K, 2)?, 2)?;
/// assert_eq!(operand.descriptor_bits(), 1 << 62 | 1024 / 16 << 32 | 1 << 16);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct WgmmaOperand {
    major: Major,
    span: SwizzleSpan,
    /// The two modes, with offsets in elements.
    modes: [Layout; 2],
    element_bytes: i64,
    /// Along each mode: the elements that the hardware's own pattern covers.
    group: [i64; 2],
    /// Along each mode: the bytes from one group to the next.
    pitch: [i64; 2],
}

impl WgmmaOperand {
    /// Derives the descriptor, or says which of wgmma's rules the layout breaks.
    pub const fn new(layout: &SwizzledLayout, element_bytes: i64) -> Result<Self, Error> {
        Ok(context!(Self::derive(layout, element_bytes), "wgmma cannot address ", *layout))
    }

    const fn derive(tile: &SwizzledLayout, element_bytes: i64) -> Result<Self, Error> {
        ensure!(
            matches!(element_bytes, 1 | 2 | 4),
            Hardware,
            "its elements must have 1, 2 or 4 bytes"
        );
        let (span, layout) = (tri!(span_of(tile, element_bytes)), tile.layout());
        ensure!(layout.rank() == 2, Hardware, "it must have two modes, (mn, k)");
        let fits = layout.size() <= MAX_BYTES && layout.cosize() <= MAX_BYTES / element_bytes;
        ensure!(fits, Hardware, "it is larger than shared memory");
        let modes = [tri!(layout.mode(0)).coalesce(), tri!(layout.mode(1)).coalesce()];
        let (row, step) = (span.bytes() / element_bytes, STEP_BYTES / element_bytes);
        let (major, group) = match (modes[0].strides()[0], modes[1].strides()[0]) {
            (_, 1) => (Major::K, [8, if row < step { row } else { step }]),
            (1, _) => (Major::Mn, [row, 8]),
            _ => return Err(crate::error!(Hardware, "neither mode starts with stride 1")),
        };
        let rule = "only 16-bit elements may be contiguous along M or N";
        ensure!(matches!(major, Major::K) || element_bytes == 2, Hardware, rule);
        let (rows, depth) = (modes[0].size(), modes[1].size());
        ensure!(
            rows % group[0] == 0,
            Hardware,
            "its ",
            rows,
            " rows are no multiple of ",
            group[0]
        );
        ensure!(depth % step == 0, Hardware, "its K of ", depth, " is no multiple of ", step);
        let pitch = [
            if rows > group[0] { modes[0].offset(group[0]) * element_bytes } else { 0 },
            if step > group[1] { modes[1].offset(group[1]) * element_bytes } else { 0 },
        ];
        let operand = Self { major, span, modes, element_bytes, group, pitch };
        tri!(operand.check_run(0, 0, rows));
        let mut first = 0;
        while first < depth {
            tri!(operand.check_run(1, first, step));
            first += step;
        }
        Ok(operand)
    }

    /// Holds `count` elements of a mode, which one descriptor covers, against where the hardware
    /// will look for them.
    const fn check_run(&self, mode: usize, first: i64, count: i64) -> Result<(), Error> {
        let (name, span) = (["row ", "k = "][mode], self.span.bytes());
        let contiguous = mode == matches!(self.major, Major::K) as usize;
        let inside = if contiguous { self.element_bytes } else { span };
        let start = self.modes[mode].offset(first) * self.element_bytes;
        let pattern =
            if matches!(self.span, SwizzleSpan::None) { 16 } else { tile_alignment(self.span) };
        // Only a K-major step may start inside the pattern, and then in its first row.
        let room = if contiguous && span >= STEP_BYTES { span - STEP_BYTES } else { 0 };
        let (pitch, rule) = (self.pitch[mode], " bytes apart, which is no multiple of ");
        ensure!(
            pitch >= 0 && pitch % pattern == 0,
            Hardware,
            "its groups of rows are ",
            pitch,
            rule,
            pattern
        );
        let aligned = start >= 0 && start % 16 == 0 && start % pattern <= room;
        ensure!(
            aligned,
            Hardware,
            name,
            first,
            " starts at byte ",
            start,
            ", inside the swizzle's pattern"
        );
        let mut i = 0;
        while i < count {
            let wanted = start + i / self.group[mode] * pitch + i % self.group[mode] * inside;
            let found = self.modes[mode].offset(first + i) * self.element_bytes;
            ensure!(
                found == wanted,
                Hardware,
                name,
                first + i,
                " is at byte ",
                found,
                ", but is read from ",
                wanted
            );
            i += 1;
        }
        Ok(())
    }

    /// Which mode is contiguous.
    pub const fn major(&self) -> Major {
        self.major
    }

    /// Its length along M or N.
    pub const fn rows(&self) -> i64 {
        self.modes[0].size()
    }

    /// The instructions that cover its K.
    pub const fn steps(&self) -> i64 {
        self.modes[1].size() * self.element_bytes / STEP_BYTES
    }

    /// The bytes from one row to the next, for rows that can start an instruction.
    pub const fn row_pitch(&self) -> i64 {
        self.pitch[0] / self.group[0]
    }

    /// The bytes from the tile's start to that of an instruction's K.
    pub const fn step_offset(&self, step: i64) -> i64 {
        self.modes[1].offset(step * STEP_BYTES / self.element_bytes) * self.element_bytes
    }

    /// The descriptor, but for its start address.
    pub const fn descriptor_bits(&self) -> u64 {
        let [along_rows, along_k] = self.pitch;
        let (leading, stride) = match (self.span, self.major) {
            (SwizzleSpan::None, _) => (along_k, along_rows),
            (_, Major::K) => (16, along_rows),
            (_, Major::Mn) => (along_rows, along_k),
        };
        // Unlike a tensor map, a descriptor numbers the spans downward.
        let swizzle = (4 - self.span as u64) % 4;
        swizzle << 62 | (stride as u64 / 16) << 32 | (leading as u64 / 16) << 16
    }
}
