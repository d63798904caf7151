//! The fragments of `mma.sync` and `wgmma`.

use crate::error::Error;
use crate::layout::Layout;
use crate::{ensure, tri, try_layout};

/// One matrix instruction: who holds which element of `C += A * B`.
///
/// ```
/// use tilewright::layout::atom::MmaAtom;
///
/// let atom = MmaAtom::wgmma(256, 2)?;
/// // Value 2 of thread 5 is row 9, column 2 of the 64 by 256 accumulator.
/// assert_eq!(atom.c.offset_at(&[5, 2]), 9 + 64 * 2);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MmaAtom {
    /// The rows of A and C.
    pub m: i64,
    /// The columns of B and C.
    pub n: i64,
    /// The length of the sum.
    pub k: i64,
    /// `(thread, value)` to `m + M * k`. For wgmma, this is A when it comes from registers.
    pub a: Layout,
    /// `(thread, value)` to `n + N * k`. wgmma reads B from shared memory, so every thread has all.
    pub b: Layout,
    /// `(thread, value)` to `m + M * n`.
    pub c: Layout,
}

impl MmaAtom {
    /// `mma.sync` of this shape, for a warp, on inputs of 1, 2, 4 (tf32) or 8 bytes.
    pub const fn mma_sync(m: i64, n: i64, k: i64, input_bytes: i64) -> Result<Self, Error> {
        let exists = matches!(
            (input_bytes, m, n, k),
            (1, 8, 8, 16)
                | (1, 16, 8, 16 | 32)
                | (2, 16, 8, 8 | 16)
                | (4, 16, 8, 4 | 8)
                | (8, 8, 8, 4)
                | (8, 16, 8, 4 | 8 | 16)
        );
        let shape = [m, n, k];
        let inputs = "-byte inputs";
        ensure!(exists, Hardware, "no mma.sync is ", shape.as_slice(), " on ", input_bytes, inputs);
        let run = if input_bytes == 8 { 1 } else { 4 / input_bytes };
        let (a, b) = (tri!(warp_fragment(m, k, run)), tri!(warp_fragment(n, k, run)));
        Ok(Self { m, n, k, a, b, c: tri!(warp_fragment(m, n, 2)) })
    }

    /// `wgmma` with 64 rows and `n` columns, for a warpgroup, on inputs of 1, 2 or 4 (tf32) bytes.
    pub const fn wgmma(n: i64, input_bytes: i64) -> Result<Self, Error> {
        let rule = "wgmma's N is a multiple of 8 from 8 to 256, not ";
        ensure!(n % 8 == 0 && 8 <= n && n <= 256, Hardware, rule, n);
        let rule = "wgmma's inputs have 1, 2 or 4 bytes, not ";
        ensure!(matches!(input_bytes, 1 | 2 | 4), Hardware, rule, input_bytes);
        let (k, run) = (32 / input_bytes, 4 / input_bytes);
        let threads = tri!(try_layout!((4, 8, 4) : (64 * run, 1, 16)));
        let values = tri!(try_layout!((run, 2, 2) : (64, 8, 256 * run))).coalesce();
        let a = tri!(Layout::tuple(&[threads, values]));
        let b = tri!(try_layout!((128, (n, k)) : (0, (1, n))));
        let c = tri!(try_layout!(((4, 8, 4), (2, 2, n / 8)) : ((128, 1, 16), (64, 8, 512))));
        Ok(Self { m: 64, n, k, a, b, c })
    }
}

/// Four lanes share a row and each holds `run` neighbouring columns; eight such groups make a warp.
const fn warp_fragment(rows: i64, columns: i64, run: i64) -> Result<Layout, Error> {
    let threads = tri!(try_layout!((4, 8) : (rows * run, 1)));
    let values =
        tri!(try_layout!((run, rows / 8, columns / (4 * run)) : (rows, 8, 4 * rows * run)));
    Layout::tuple(&[threads, values.coalesce()])
}
