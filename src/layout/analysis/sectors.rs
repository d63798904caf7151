//! The 32-byte sectors that a warp's global access touches.

use super::access::Access;
use super::group::Measure;
use crate::error::Error;
use crate::{ensure, tri};

impl Access {
    /// The most 32-byte sectors that one instruction of one warp touches. A misaligned access is an
    /// error.
    pub const fn sectors(&self) -> Result<i64, Error> {
        Ok(tri!(tri!(self.0).worst(Measure::Sectors)).count)
    }

    /// Proves that each instruction of each warp touches no more sectors than its bytes need. The
    /// error names the warp and the elements at its two ends.
    pub const fn coalesced(&self) -> Result<(), Error> {
        let vectors = tri!(self.0);
        let worst = tri!(vectors.worst(Measure::SpareSectors));
        ensure!(
            worst.count == 0,
            Hardware,
            vectors.given,
            " is not coalesced: warp ",
            worst.first_thread / 32,
            " touches more sectors than it needs, by ",
            worst.count,
            " (from element ",
            vectors.offset(worst.first_thread, worst.step),
            " to ",
            vectors.offset(worst.end_thread - 1, worst.step),
            ", in its ",
            vectors.bytes(),
            "-byte access number ",
            worst.step,
            ")"
        );
        Ok(())
    }
}
