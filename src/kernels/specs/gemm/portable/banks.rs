//! The bank conflicts of the kernels' accesses to shared memory, but for those of the main loop's
//! tiles. Each layout here mirrors the addresses that a warp computes in CUDA.

use std::array;
use std::sync::LazyLock;

use super::band_operand::{LONGEST_LINE, SLICE_DEPTH, unaligned_pitch};
use super::output::RUN;
use super::small_batch::MOST_THREADS;
use crate::error::{Error, expect};
use crate::layout::Swizzle;
use crate::layout::analysis::{Access, listed_conflicts};
use crate::{ensure, layout, prove, tri, try_layout};

/// Proves that an access has no worse conflicts than `most`.
pub(super) const fn at_most(most: i64, access: &Access) -> Result<(), Error> {
    if most == 1 {
        return access.conflict_free();
    }
    within(most, tri!(access.bank_conflicts()))
}

const fn within(most: i64, found: i64) -> Result<(), Error> {
    ensure!(
        found <= most,
        Hardware,
        "a ",
        found,
        "-way bank conflict, where ",
        most,
        " is allowed"
    );
    Ok(())
}

/// Neighbouring lanes move neighbouring pieces of this size, from any such piece on.
pub(super) const fn contiguous(bytes: i64) -> Access {
    Access::new(&layout!((32, 2) : (1, 1)).unswizzled(), bytes, 1)
}

/// That of output.cuh, on sums of this size.
pub(super) const fn swizzle_of_sums(bytes: i64) -> Result<Swizzle, Error> {
    if bytes == 8 { Swizzle::new(1, 1, 3) } else { Ok(Swizzle::NONE) }
}

/// Proves that neighbouring lanes move neighbouring runs of sums freely, from any run on.
pub(super) const fn runs_of_sums(bytes: i64) -> Result<(), Error> {
    let run = RUN as i64;
    let runs = tri!(try_layout!((32, (run, 8)) : (run, (1, run))));
    Access::new(&runs.swizzled(tri!(swizzle_of_sums(bytes))), bytes, 16 / bytes).conflict_free()
}

// finish.cu has no other access.
prove!(runs_of_sums(4));
prove!(runs_of_sums(8));

/// Proves that neighbouring lanes read a strip's neighbouring sums freely.
const fn single_sums(bytes: i64) -> Result<(), Error> {
    let run = RUN as i64;
    let strip = tri!(try_layout!((32, run) : (1, 32)));
    Access::new(&strip.swizzled(tri!(swizzle_of_sums(bytes))), bytes, 1).conflict_free()
}

// tiny.cu stores runs of sums, and reads them back one by one.
prove!(single_sums(4));
prove!(single_sums(8));

// `copy_part` writes the bytes of chunks that a warp could copy without conflicts. Whichever 8 chunks
// a phase has, they are in different banks as these are, and each phase takes another word.
prove!(Access::new(&layout!(((8, 4), 4) : ((16, 132), 1)).unswizzled(), 1, 1).conflict_free());

// small_batch.cu writes its zeros, and reads its staged outputs, in a row. As it aligns lines, each
// lane reads its neighbour's chunk or the next, which is some of `contiguous(16)`.
prove!(contiguous(4).conflict_free());
prove!(Staged::prove_reads(2));
prove!(Staged::prove_reads(4));
prove!(Staged::prove_reads(16));

// few_channels.cu writes its patches and its tables, and reads its filters, in a row.
prove!(contiguous(2).conflict_free());
prove!(contiguous(8).conflict_free());
prove!(contiguous(16).conflict_free());
// The four lanes of every pixel read the same four gathers, and the same columns' vectors.
prove!(Access::warp(&layout!((4, 8) : (1, 0)).unswizzled(), 16, 1).conflict_free());
// A warp stores two steps of one of two filters.
prove!({
    let filters = layout!(((2, 4, 2, 2), 2) : ((1, 8, 2, 512), 32));
    Access::new(&filters.swizzled(expect(Swizzle::new(1, 5, 4))), 2, 1).conflict_free()
});

/// Proves the accesses that follow a problem's own lengths, for every such length. That is too much
/// work for constants, so a build script does it, once.
pub(super) fn prove_all_pitches() -> Result<(), Error> {
    static PROOF: LazyLock<Result<(), Error>> = LazyLock::new(|| {
        // In small_batch.cu a block's threads cover at least 8 lines, with 16 bytes each.
        prove_lines((2 * MOST_THREADS.max(LONGEST_LINE)).into())?;
        prove_gathers()?;
        prove_unaligned_bands()?;
        prove_staging()
    });
    *PROOF
}

/// Gathers a fragment, `gathered` 16-bit elements at a time. The steps are those between the four
/// lanes of a row, and between its eight rows.
pub(super) fn gather([lane, row]: [i64; 2], gathered: i64) -> Result<Access, Error> {
    let starts = try_layout!(((4, 8), 2) : ((lane, row), gathered))?;
    Ok(Access::starts(&starts.unswizzled(), 2, gathered))
}

/// Rows that are 64 elements further apart meet the same banks.
fn prove_gathers() -> Result<(), Error> {
    for gathered in [1, 2, 4] {
        for row in (0..=128).step_by(gathered as usize) {
            let most = match (gathered, row) {
                (4, ..=16) | (_, ..=8) => 1,
                (4, ..=56) | (_, ..=20) => 2,
                (4, _) | (_, ..=60) => 4,
                _ => 8,
            };
            at_most(most, &gather([gathered.max(2), row], gathered)?)?;
        }
    }
    // Across lines.
    (1..=32).try_for_each(|line| at_most(4, &gather([2 * line, 1], 1)?))
}

/// Those of the gathers of bands.cu from lines of this pitch, which a planner asks for often. A
/// read that starts a whole word further only renames the banks.
pub(super) fn band_gather_conflicts(pitch: u32, mn_major: bool) -> Result<i64, Error> {
    let [lane_step, row_step] = if mn_major { [2 * pitch, 2] } else { [4, pitch] }.map(i64::from);
    let degree = |start| {
        let at =
            |lane: usize| Some(start + lane as i64 % 4 * lane_step + lane as i64 / 4 * row_step);
        Ok::<_, Error>(listed_conflicts(&array::from_fn::<_, 32, _>(at), 2, Swizzle::NONE)?.degree)
    };
    Ok(degree(0)?.max(degree(2)?))
}

/// Proves the copies and the gathers of bands.cu for unaligned lines of any length and stride.
fn prove_unaligned_bands() -> Result<(), Error> {
    let across_lines = (16..=LONGEST_LINE).step_by(16).map(|len| (len, true));
    for (len, mn_major) in across_lines.chain([(SLICE_DEPTH, false)]) {
        for stride in (0..32).step_by(2) {
            let pitch = unaligned_pitch(len, mn_major, stride)?;
            within(2, band_gather_conflicts(pitch, mn_major)?)?;
            // Eight lanes in a row, wherever they start in a line, and it in a chunk.
            let (chunks, pitch) = (i64::from(len / 8 + 1), i64::from(pitch));
            for (first, shift) in (0..8 * chunks).map(|case| (case / 8, case % 8 * 2)) {
                let at = |lane: i64| (shift + lane / chunks * pitch) / 16 * 16 + lane % chunks * 16;
                let lanes: [_; 8] = array::from_fn(|lane| Some(at(first + lane as i64)));
                within(
                    if len == 16 { 3 } else { 2 },
                    listed_conflicts(&lanes, 16, Swizzle::NONE)?.degree,
                )?;
            }
        }
    }
    Ok(())
}

/// Proves the accesses to a warp's sums in bands.cu, which lie in lines of this width and pitch.
pub(super) fn prove_band_sums(along_left: bool, width: i64, pitch: i64) -> Result<(), Error> {
    let (steps, run) = if along_left { ([2 * pitch, 1], 1) } else { ([2, pitch], 2) };
    let stores = try_layout!(((4, 8), 2) : ((steps[0], steps[1]), 8))?;
    Access::starts(&stores.unswizzled(), 4, run).conflict_free()?;
    // A narrow tile has its lanes on several lines.
    for width in (4..=(2 * width - 1).ilog2()).map(|log| 1 << log) {
        for run in [1, RUN as i64] {
            let lanes = (width / run).min(32);
            let reads = try_layout!(((lanes, 32 / lanes), 2) : ((run, pitch), pitch))?;
            at_most(if width == 16 { 2 } else { 1 }, &Access::starts(&reads.unswizzled(), 4, run))?;
        }
    }
    Ok(())
}

/// Longer lines have no bound but their number, as a store has no conflict within a line.
fn prove_staging() -> Result<(), Error> {
    for (bytes, paired) in [(2, false), (2, true), (4, false), (4, true)] {
        for line_len in (1..128).filter(|line_len| !paired || line_len % 2 == 0) {
            let staged = Staged { line_len, bytes, paired };
            // After 512 bytes the swizzle only renames the banks.
            let stores = staged.stores(staged.swizzle()?, 512 / (bytes << paired as u8))?;
            at_most(if bytes == 2 && line_len <= 20 { 2 } else { 4 }, &stores)?;
        }
    }
    Ok(())
}

/// The swizzle, on bytes, of aligned lines of this pitch. It spreads as many lines as
/// would start in the same bank.
pub(super) const fn swizzle_of_lines(pitch: i64) -> Result<Swizzle, Error> {
    let zeros = pitch.trailing_zeros() as i64 - 4;
    if zeros < 3 { Swizzle::new(zeros, 4, 3) } else { Swizzle::new(3, 4, zeros) }
}

/// Proves for each pitch up to `most` that `ldmatrix` reads any 8 lines in a row, and that a warp
/// copies any 32 chunks in a row, without conflicts.
const fn prove_lines(most: i64) -> Result<(), Error> {
    let mut pitch = 16;
    while pitch <= most {
        let swizzle = tri!(swizzle_of_lines(pitch));
        let chunks = swizzle.period() / 16 + 1;
        let reads = tri!(try_layout!((8, chunks) : (pitch, 16)));
        tri!(Access::starts(&reads.swizzled(swizzle), 1, 16).conflict_free());
        let copies = tri!(try_layout!((32, chunks) : (16, 128)));
        tri!(Access::starts(&copies.swizzled(swizzle), 1, 16).conflict_free());
        pitch += 16;
    }
    Ok(())
}

/// The swizzle, on bytes, of rows of a power of two, of which the lanes that are served together
/// touch one run in each.
pub(super) const fn swizzle_of_rows(pitch: i64, run: i64) -> Result<Swizzle, Error> {
    let (row, base) = (pitch.ilog2() as i64, run.ilog2() as i64);
    let (narrower, wider) = if row < 7 { (row, 7) } else { (7, row) };
    Swizzle::new(narrower - base, base, wider - base)
}

/// The bytes that such lanes read of each row of a stage in words.cu.
pub(super) const fn word_run(word_bytes: i64, mn_major: bool) -> i64 {
    if mn_major { 32 } else { 4 * word_bytes }
}

/// Proves the first read and the copies of words.cu for every pitch. Other reads are that one moved
/// by an exclusive or, which only renames the banks.
pub(super) fn prove_word_stages(word: i64) -> Result<(), Error> {
    for (mn_major, least) in [(false, 8), (true, 16)] {
        for pitch in (0..6).map(|log| (least * word) << log) {
            let swizzle = swizzle_of_rows(pitch, word_run(word, mn_major))?;
            let [depth, line] = if mn_major { [pitch, word] } else { [word, pitch] };
            let reads = try_layout!(((4, 8), 1) : ((depth, line), 0))?;
            Access::starts(&reads.swizzled(swizzle), 1, word).conflict_free()?;
            for width in [word, 16] {
                let copies = try_layout!((32, (pitch / width).max(8)) : (width, 32 * width))?;
                Access::starts(&copies.swizzled(swizzle), 1, width).conflict_free()?;
            }
        }
    }
    Ok(())
}

/// Proves that a warp of words.cu stores its square in pairs, and reads it in a row, freely.
pub(super) fn prove_squares_of_sums(side: i64, bytes: i64) -> Result<(), Error> {
    let swizzle = swizzle_of_rows(side * bytes, 8 * bytes)?;
    let stores = try_layout!(((4, 8), side / 8) : ((2 * bytes, side * bytes), 8 * bytes))?;
    Access::starts(&stores.swizzled(swizzle), 1, 2 * bytes).conflict_free()?;
    let reads = try_layout!((32, side / 4) : (bytes, 32 * bytes))?;
    Access::starts(&reads.swizzled(swizzle), 1, bytes).conflict_free()
}

/// The outputs that small_batch.cu stages. They lie packed, as they will in D.
pub(super) struct Staged {
    pub line_len: i64,
    pub bytes: i64,
    /// Whether a lane stores its two neighbours at once.
    pub paired: bool,
}

impl Staged {
    /// Of lines that are not whole chunks of 16-bit elements.
    const fn usual_swizzle(bytes: i64) -> Result<Swizzle, Error> {
        Swizzle::new(3, 4 - bytes.ilog2() as i64, 3)
    }

    /// Neighbouring lanes read neighbouring pieces of this size, in each of the swizzle's 8 rows.
    const fn prove_reads(bytes: i64) -> Result<(), Error> {
        let reads = tri!(try_layout!((32, 32 / bytes) : (1, 32)));
        Access::new(&reads.swizzled(tri!(Self::usual_swizzle(bytes))), bytes, 1).conflict_free()
    }

    /// A warp's store to 8 lines, which starts at any of the first `starts` places that it can.
    fn stores(&self, swizzle: Swizzle, starts: i64) -> Result<Access, Error> {
        let run = 1 + i64::from(self.paired);
        let outputs = try_layout!(((4, 8), starts) : ((2, self.line_len), run))?;
        Ok(Access::starts(&outputs.swizzled(swizzle), self.bytes, run))
    }

    /// On elements. It moves whole chunks.
    pub fn swizzle(&self) -> Result<Swizzle, Error> {
        if self.paired && self.bytes == 2 && self.line_len % 8 == 0 {
            let on_bytes = swizzle_of_lines(2 * self.line_len)?;
            return Swizzle::new(on_bytes.bits(), 3, on_bytes.shift());
        }
        let (usual, conflicts) =
            (Self::usual_swizzle(self.bytes)?, |swizzle| self.stores(swizzle, 1)?.bank_conflicts());
        // Single stores are quicker without a swizzle, so it must save them more.
        let helps = conflicts(Swizzle::NONE)? > conflicts(usual)? + i64::from(!self.paired);
        Ok(if helps { usual } else { Swizzle::NONE })
    }
}
