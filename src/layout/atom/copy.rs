//! The fragments of `ldmatrix` and `stmatrix`.

use crate::error::Error;
use crate::layout::Layout;
use crate::{ensure, tri, try_layout};

/// One copy instruction: which part of its data each thread reads, and which it writes.
///
/// Both layouts map `(thread, value)` to a position in the data. Values and positions count
/// **bits**, until [`in_elements`](Self::in_elements).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyAtom {
    /// What each thread reads, or names the address of.
    pub src: Layout,
    /// What each thread writes, or names the address of.
    pub dst: Layout,
}

impl CopyAtom {
    /// `ldmatrix` of 1, 2 or 4 matrices of 8 rows of 16 bytes, with or without `.trans`.
    pub const fn ldmatrix(matrices: i64, transposed: bool) -> Result<Self, Error> {
        let rule = "ldmatrix and stmatrix move 1, 2 or 4 matrices, not ";
        ensure!(matches!(matrices, 1 | 2 | 4), Hardware, rule, matrices);
        let rows = tri!(try_layout!((8 * matrices, 4 / matrices) : (128, 0))).coalesce();
        let (lanes, values) = if transposed {
            (try_layout!((4, 8) : (256, 16)), try_layout!((16, 2, matrices) : (1, 128, 1024)))
        } else {
            (try_layout!(32 : 32), try_layout!((32, matrices) : (1, 1024)))
        };
        Ok(Self {
            src: tri!(Layout::tuple(&[rows, tri!(Layout::leaf(128, 1))])),
            dst: tri!(Layout::tuple(&[tri!(lanes), tri!(values).coalesce()])),
        })
    }

    /// `stmatrix`: the same fragments as [`ldmatrix`](Self::ldmatrix), the other way.
    pub const fn stmatrix(matrices: i64, transposed: bool) -> Result<Self, Error> {
        let load = tri!(Self::ldmatrix(matrices, transposed));
        Ok(Self { src: load.dst, dst: load.src })
    }

    /// The atom with values and positions that count elements of this size.
    pub const fn in_elements(&self, element_bytes: i64) -> Result<Self, Error> {
        let bits = element_bytes.saturating_mul(8);
        let (src, dst) = (tri!(self.src.upcast(bits)), tri!(self.dst.upcast(bits)));
        let whole = tri!(run(&self.src)) % bits == 0 && tri!(run(&self.dst)) % bits == 0;
        ensure!(whole, Hardware, "this copy would split elements of ", element_bytes, " bytes");
        Ok(Self { src, dst })
    }
}

/// How many of a thread's first values are neighbours in the data.
const fn run(side: &Layout) -> Result<i64, Error> {
    Ok(tri!(side.mode(1)).coalesce().sizes()[0])
}
