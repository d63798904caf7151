//! The bank conflicts of the kernels' accesses to shared memory, but for those of the main loop's
//! tiles. Each layout here mirrors the addresses that a warp computes in CUDA.

use super::output::RUN;
use crate::error::{Error, expect};
use crate::layout::Swizzle;
use crate::layout::analysis::Access;
use crate::{ensure, layout, prove, tri, try_layout};

/// Proves that an access has no worse conflicts than `most`.
pub(super) const fn at_most(most: i64, access: &Access) -> Result<(), Error> {
    if most == 1 {
        return access.conflict_free();
    }
    let found = tri!(access.bank_conflicts());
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

// few_channels.cu writes its patches and its tables, and reads its filters, in a row. Its gathers
// are counted when it is planned, in patch.rs.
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

/// The conflicts of gathering a fragment, `gathered` 16-bit elements at a time. `steps` are those
/// between the four lanes of a row, and between its eight rows.
pub(super) const fn gather_conflicts([lane, row]: [i64; 2], gathered: i64) -> Result<i64, Error> {
    let starts = tri!(try_layout!(((4, 8), 2) : ((lane, row), gathered)));
    Access::starts(&starts.unswizzled(), 2, gathered).bank_conflicts()
}

/// The swizzle, on bytes, of small_batch.cu's lines of this pitch. It spreads as many lines as
/// would start in the same bank.
pub(super) const fn swizzle_of_lines(pitch: i64) -> Result<Swizzle, Error> {
    let zeros = pitch.trailing_zeros() as i64 - 4;
    if zeros < 3 { Swizzle::new(zeros, 4, 3) } else { Swizzle::new(3, 4, zeros) }
}

/// Proves for each pitch up to `most` that `ldmatrix` reads any 8 lines in a row, and that a warp
/// copies any 32 chunks in a row, without conflicts.
pub(super) const fn prove_lines(most: i64) -> Result<(), Error> {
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

/// The outputs that small_batch.cu stages. They lie packed, as they will in D.
pub(super) struct Staged {
    pub line_len: i64,
    pub bytes: i64,
    /// Whether a lane stores its two neighbours at once.
    pub paired: bool,
}

impl Staged {
    /// Of a warp's store to 8 lines, which starts at any of the first `starts` places that it can.
    pub const fn conflicts(&self, swizzled: bool, starts: i64) -> Result<i64, Error> {
        let (run, chunk_bit) = (1 + self.paired as i64, 4 - self.bytes.ilog2() as i64);
        let swizzle = tri!(Swizzle::new(if swizzled { 3 } else { 0 }, chunk_bit, 3));
        let outputs = tri!(try_layout!(((4, 8), starts) : ((2, self.line_len), run)));
        Access::starts(&outputs.swizzled(swizzle), self.bytes, run).bank_conflicts()
    }

    /// Single stores are quicker without a swizzle, so it must save them more.
    pub const fn wants_swizzle(&self) -> Result<bool, Error> {
        Ok(tri!(self.conflicts(false, 1)) > tri!(self.conflicts(true, 1)) + !self.paired as i64)
    }
}
