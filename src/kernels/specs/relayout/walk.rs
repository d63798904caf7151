//! A job's loops, counted in the widest unit that both sides can move.

use super::job::{Element, Job, Operand};
use super::kernels::CAST_CHUNKS;
use super::params::{Cast, Fold, MAX_AXES, MAX_WRAPS, Xor};
use super::tables::window_bytes;
use crate::ensure;
use crate::error::Error;
use crate::layout::strided_detail::check_same_lengths;
use crate::layout::{LoopOrder, LoopPlan};

/// The most bytes that a thread moves in one instruction.
pub(super) const CHUNK_BYTES: u32 = 16;
/// The least that the cache writes without first reading.
pub(crate) const SECTOR_BYTES: u32 = 32;
/// A line of the GPU's caches. Only an address's remainder by this matters to a copy's plan.
pub const LINE_BYTES: u32 = 128;
/// A tile holds rows with a border whole.
const MAX_BORDERED_BYTES: u64 = 16384;
/// The ends of a longer row cost little.
const SHORT_ROW_BYTES: u64 = 2048;
/// The lanes at the end of a chain then fill a phase, and read one share in it.
const LEAST_CHAINED_SECTOR: u32 = 8;
/// The tiled kernel keeps signed offsets in 48 bits.
const MAX_BYTES: u64 = 1 << 46;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Axis {
    pub length: u64,
    pub src: i64,
    pub dst: i64,
}

/// A side of a [`Walk`]. Unit `offset` lies at `base + swizzle(offset) * bytes`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Side {
    pub base: u64,
    pub offset: i64,
    pub bytes: u32,
    pub swizzle: Xor,
    /// The bytes from `base` to the end of the buffer.
    pub end: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Walk {
    axes: [Axis; MAX_AXES],
    rank: usize,
    pub src: Side,
    pub dst: Side,
    /// A unit is moved in words of this size. Only where it is an element can there be several.
    pub word_bytes: u32,
    pub cast: Option<Cast>,
    pub pads: bool,
    /// The units of the first axis that are padding: before the source's, and after them.
    pub border: (u32, u32),
    /// What the source adds to its stride along the first axis, if that stands for several.
    pub fold: Fold,
    /// The last units of the first axis, if they are the first ones of the next step of the second.
    pub overhang: u32,
}

impl Walk {
    pub fn new(job: &Job) -> Result<Self, Error> {
        let (src, dst, pads) = (job.src.as_ref().unwrap_or(&job.dst), &job.dst, job.src.is_none());
        check_same_lengths(dst.layout.lengths(), src.layout.lengths())?;
        let mut elements = LoopPlan::unset();
        elements.set([dst.layout, src.layout], LoopOrder::Memory);
        let (size, cast) = match job.element {
            Element::Cast(cast) if !pads => (cast.to_bytes as usize, Some(cast)),
            element => (element.sizes().1, None),
        };
        let src_size = cast.map_or(size, |cast| cast.from_bytes as usize);
        ensure!(size > 0, Invalid, "cannot copy elements of 0 bytes");
        for (operand, size) in [(src, src_size), (dst, size)] {
            let fits = (operand.len as u64).saturating_mul(size as u64) <= MAX_BYTES;
            ensure!(fits, Limit, *operand.layout, " reaches past 2^46 bytes");
        }
        let bytes = elements.split_elements(size);
        let bytes = bytes.as_ref().map_err(|error| *error)?;
        let bordered = job.border != (0, 0);
        let most = swizzle_vector(src, size).min(swizzle_vector(dst, size));
        let most = if bordered { most.min(size) } else { most };
        let vector = bytes.widest_vector([dst.address, src.address], [1, 1], most);
        // Swizzles and padding act on whole elements.
        let plain = src.swizzle.is_none() && dst.swizzle.is_none() && !pads && !bordered;
        let in_vectors = cast.is_none() && (plain || size.is_power_of_two() && vector >= size);
        let (plan, scale) = if in_vectors { (bytes, vector) } else { (&elements, 1) };
        let side = |index: usize, operand, size| match in_vectors {
            true => Side::new(operand, plan.offsets()[index], size, vector),
            false => Side::new(operand, plan.offsets()[index] * size, size, size),
        };
        let word = alignment(size as u64 | src.address | dst.address, CHUNK_BYTES);
        let mut walk = Self {
            axes: [Axis::default(); MAX_AXES],
            rank: 0,
            src: side(1, src, src_size),
            dst: side(0, dst, size),
            word_bytes: if in_vectors {
                vector as u32
            } else if cast.is_some() {
                size as u32
            } else {
                word
            },
            cast,
            pads,
            border: (0, 0),
            fold: Fold::NONE,
            overhang: 0,
        };
        let shift = scale.ilog2();
        for (depth, level) in plan.loops().iter().rev().enumerate() {
            let (length, [dst, src]) = (level.length as u64, level.strides.map(|s| s as i64));
            walk.axes[walk.rank] = match depth {
                0 => Axis { length: length >> shift, src, dst },
                _ => Axis { length, src: src >> shift, dst: dst >> shift },
            };
            walk.rank += usize::from(walk.axes[walk.rank].length > 1);
        }
        if bordered {
            walk.add_border(job.border)?;
        }
        Ok(walk)
    }

    fn add_border(&mut self, (before, after): (usize, usize)) -> Result<(), Error> {
        // Rows of one element have no loop.
        if self.axes[0].dst != 1 {
            self.axes.rotate_right(1);
            self.axes[0] = Axis { length: 1, src: 0, dst: 1 };
            self.rank += 1;
        }
        self.axes[0].length += (before + after) as u64;
        let bytes = self.axes[0].length * u64::from(self.dst.bytes);
        ensure!(
            bytes <= MAX_BORDERED_BYTES,
            Limit,
            "a padded row of ",
            bytes,
            " bytes is too long"
        );
        self.dst.offset -= before as i64;
        self.border = (before as u32, after as u32);
        Ok(())
    }

    /// From the destination's fastest. Its strides are positive, and no length is 1.
    pub fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    /// This walk with its first few axes as one, if they are contiguous in the destination and are
    /// no part of the source's runs.
    pub fn folded(&self) -> Option<Self> {
        let (axes, bytes) = (self.axes(), i64::from(self.src.bytes));
        let foldable = |least_stride: i64| {
            let mut length = 1;
            let goes_on = |axis: &&Axis| {
                let contiguous = axis.dst as u64 == length;
                // A row that is long already leaves the axes that may lengthen the source's runs.
                let needed = length * u64::from(self.dst.bytes) < 4 * SHORT_ROW_BYTES
                    || axis.src * bytes >= 512;
                length *= axis.length;
                let reach = length.saturating_mul((axes[0].src * bytes) as u64);
                contiguous
                    && needed
                    && axis.src * bytes >= least_stride
                    && length >> 31 == 0
                    && reach <= MAX_BYTES
            };
            axes.iter().take(MAX_WRAPS + 1).take_while(goes_on).count()
        };
        // The source's runs end at the least stride that is folded.
        let count =
            [96, 32].into_iter().map(foldable).find(|&count| count > 1 && self.border == (0, 0))?;
        let mut folded = Self { rank: self.rank + 1 - count, ..*self };
        for (inner, outer) in axes.iter().zip(&axes[1..count]) {
            let jump = (outer.src - inner.src * inner.length as i64) * bytes;
            folded.fold.push(outer.dst as u32, jump);
            folded.axes[0].length *= outer.length;
        }
        folded.axes.copy_within(count..self.rank, 1);
        Some(folded)
    }

    /// This folded walk with each row running on into the next, if the two share a sector.
    pub fn chained(&self) -> Option<Self> {
        let ([row, next], others) = self.axes().split_first_chunk()?;
        let (sector, bytes) = (u64::from(self.sector()), i64::from(self.src.bytes));
        let shares = next.dst as u64 == row.length && !row.length.is_multiple_of(sector);
        let short =
            row.length > sector && row.length * u64::from(self.dst.bytes) <= SHORT_ROW_BYTES;
        // The runs of a tile are numbered from the source's fastest axis.
        let slower = |other: &Axis| other.src == 0 || other.src.unsigned_abs() > next.src as u64;
        let fastest = next.src > 0 && others.iter().all(slower);
        // Runs that a fold shifts take more shared memory, which costs more than a chain saves.
        let fits = self.fold.most_shift() > 0 && (self.fold.rank as usize) < MAX_WRAPS;
        (shares && short && fastest && fits && self.sector() >= LEAST_CHAINED_SECTOR).then(|| {
            let mut chained = Self { overhang: self.sector() - 1, ..*self };
            let end = row.src * bytes * row.length as i64 + self.fold.at(row.length as u32);
            chained.fold.push(row.length as u32, next.src * bytes - end);
            chained.axes[0].length += sector - 1;
            chained
        })
    }

    /// Whether units are stored as they are, side by side.
    pub fn is_plain(&self) -> bool {
        self.cast.is_none() && self.border == (0, 0) && self.dst.swizzle.mask == 0
    }

    pub fn is_folded(&self, axis: usize) -> bool {
        axis == 0 && self.fold.rank > 0
    }

    /// The units that a thread of a tiled kernel stores at once.
    pub fn chunk(&self) -> u32 {
        let [.., most] = CAST_CHUNKS;
        let fitting = CHUNK_BYTES >> self.dst.bytes.trailing_zeros();
        if self.cast.is_some() { fitting.min(most) } else { fitting }
    }

    /// The units in a sector of the destination.
    pub fn sector(&self) -> u32 {
        SECTOR_BYTES >> self.dst.bytes.trailing_zeros()
    }

    pub fn window_bytes(&self) -> u32 {
        window_bytes(self.chunk())
    }

    pub fn units(&self) -> u64 {
        (0..self.rank).map(|d| self.length(d)).product()
    }

    /// The length of an axis, less any overhang.
    pub fn length(&self, d: usize) -> u64 {
        self.axes[d].length - if d == 0 { self.overhang.into() } else { 0 }
    }
}

impl Side {
    /// `first` is in bytes, and `size` is that of the operand's own elements.
    fn new(operand: &Operand, first: usize, size: usize, unit: usize) -> Self {
        let (mut base, mut swizzle) = (operand.address, Xor::default());
        if !operand.swizzle.is_none() {
            let (mask, shift) = (operand.swizzle.source_mask(), operand.swizzle.shift() as i32);
            let mask = mask >> (unit / size).ilog2();
            swizzle = Xor { mask, down: shift.max(0) as u32, up: (-shift).max(0) as u32 };
        } else if unit.is_power_of_two() && (base + first as u64).is_multiple_of(unit as u64) {
            base -= base % u64::from(LINE_BYTES);
        }
        let lead = (operand.address - base) as i64;
        let end = lead + (operand.len * size) as i64;
        Self { base, offset: (lead + first as i64) / unit as i64, bytes: unit as u32, swizzle, end }
    }

    /// Whether aligned stretches of this many bytes are aligned in memory, and stay whole.
    pub fn keeps_whole(&self, bytes: u32) -> bool {
        let changed = self.swizzle.mask >> self.swizzle.down;
        self.base.is_multiple_of(bytes.into())
            && alignment((changed as u64).wrapping_mul(self.bytes.into()), bytes) == bytes
    }
}

/// The widest vector, in bytes, that an operand's swizzle leaves whole and aligned.
fn swizzle_vector(operand: &Operand, size: usize) -> usize {
    if operand.swizzle.is_none() {
        return CHUNK_BYTES as usize;
    }
    alignment((size as u64) << operand.swizzle.base().min(4) | operand.address, CHUNK_BYTES)
        as usize
}

/// The greatest power of two that divides `bits`, up to `most`.
pub(crate) fn alignment(bits: u64, most: u32) -> u32 {
    1 << (bits | u64::from(most)).trailing_zeros()
}
