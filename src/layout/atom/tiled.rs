//! Atoms repeated over the warps of a block, and then over a tile.

use super::{CopyAtom, Fragment, MmaAtom};
use crate::error::Error;
use crate::layout::{Layout, Tiler, context};
use crate::{ensure, tri, try_layout};

/// An [`MmaAtom`] for each warp (or warpgroup) of a block.
///
/// Its fragments map `((lane, warp), (value, row repeat, column repeat))` to an index of the tile.
///
/// ```
/// use tilewright::layout;
/// use tilewright::layout::analysis::covers_once;
/// use tilewright::layout::atom::{MmaAtom, TiledMma};
///
/// let mma = TiledMma::new(&MmaAtom::mma_sync(16, 8, 16, 2)?, &layout!((2, 4) : (1, 2)))?;
/// assert_eq!(mma.threads(), 256);
/// covers_once(mma.c(128, 128)?.partition(), &[128, 128])?;
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TiledMma {
    atom: MmaAtom,
    /// The warps along M, N and K.
    counts: [i64; 3],
    /// A warp's number to its index in that grid.
    positions: Layout,
    threads: i64,
}

impl TiledMma {
    /// `warps` maps a position along `(M, N)` or `(M, N, K)` to the number of the warp there.
    pub const fn new(atom: &MmaAtom, warps: &Layout) -> Result<Self, Error> {
        ensure!(warps.rank() <= 3, Invalid, *warps, " has more modes than M, N and K");
        let threads = warps.size().saturating_mul(tri!(atom.c.mode(0)).size());
        ensure!(threads <= 1024, Hardware, *warps, " takes more than the 1024 threads of a block");
        let (mut counts, mut mode) = ([1; 3], 0);
        while mode < warps.rank() {
            counts[mode] = tri!(warps.mode(mode)).size();
            mode += 1;
        }
        Ok(Self { atom: *atom, counts, positions: tri!(positions(warps)), threads })
    }

    /// The threads of the block.
    pub const fn threads(&self) -> i64 {
        self.threads
    }

    /// Who holds an `m` by `k` tile of A. Warps that differ only along N hold the same elements.
    pub const fn a(&self, m: i64, k: i64) -> Result<Fragment, Error> {
        self.fragment(&self.atom.a, [0, 2], [m, k])
    }

    /// Who holds an `n` by `k` tile of B. Warps that differ only along M hold the same elements.
    pub const fn b(&self, n: i64, k: i64) -> Result<Fragment, Error> {
        self.fragment(&self.atom.b, [1, 2], [n, k])
    }

    /// Who holds an `m` by `n` tile of C.
    pub const fn c(&self, m: i64, n: i64) -> Result<Fragment, Error> {
        self.fragment(&self.atom.c, [0, 1], [m, n])
    }

    /// `axes` says which of M, N and K the rows and the columns are.
    const fn fragment(
        &self,
        own: &Layout,
        axes: [usize; 2],
        tile: [i64; 2],
    ) -> Result<Fragment, Error> {
        let (sizes, [down, across]) = ([self.atom.m, self.atom.n, self.atom.k], axes);
        let repeats = tri!(repeats(
            [sizes[down] * self.counts[down], sizes[across] * self.counts[across]],
            tile
        ));
        let mut steps = [0; 3];
        (steps[down], steps[across]) = (sizes[down], sizes[across] * tile[0]);
        let warps = tri!(tri!(Layout::flat(&self.counts, &steps)).compose(&self.positions));
        let own = tri!(tri!(try_layout!((sizes[down], sizes[across]) : (1, tile[0]))).compose(own));
        let threads = tri!(Layout::tuple(&[tri!(own.mode(0)), warps]));
        let values = tri!(Layout::tuple(&[tri!(own.mode(1)), repeats[0], repeats[1]]));
        Fragment::new(&tri!(Layout::tuple(&[threads, values])), tile[0], tile[1])
    }
}

/// A block's copy of a tile: what each thread reads, and what it writes.
///
/// ```
/// use tilewright::layout;
/// use tilewright::layout::analysis::Pattern;
/// use tilewright::layout::atom::*;
///
/// // An epilogue: stmatrix takes the accumulator to a swizzled tile without bank conflicts.
/// let accumulator = TiledMma::new(&MmaAtom::wgmma(256, 2)?, &layout!(2 : 1))?.c(128, 256)?;
/// let copy = TiledCopy::storing(&CopyAtom::stmatrix(4, false)?.in_elements(2)?, &accumulator)?;
/// let tile = wgmma_smem(Major::K, SwizzleSpan::B128, 2)?.tile_to_shape(&[128, 256])?;
/// Pattern::new(*copy.dst.partition(), 8).on(&tile, 2).conflict_free()?;
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TiledCopy {
    /// What each thread reads, or names the address of.
    pub src: Fragment,
    /// What each thread writes, or names the address of.
    pub dst: Fragment,
}

impl TiledCopy {
    /// Ordinary loads and stores. `threads` maps a position in a grid to a thread's number, and
    /// `values` a position in the thread's own patch to the number of a value. The grid of patches
    /// is repeated over the tile.
    pub const fn new(threads: &Layout, values: &Layout, tile: [i64; 2]) -> Result<Self, Error> {
        let planar = threads.rank() == 2 && values.rank() == 2;
        ensure!(planar, Invalid, *threads, " and ", *values, " need two modes each");
        tri!(positions(threads));
        tri!(positions(values));
        let owners = tri!(threads.raked_product(values));
        let block = [tri!(owners.mode(0)).size(), tri!(owners.mode(1)).size()];
        let repeats = tri!(repeats(block, tile));
        let numbers = tri!(Layout::column_major(&[threads.size(), values.size()]));
        let own = tri!(owners.right_inverse().compose(&numbers));
        let own = tri!(tri!(Layout::flat(&block, &[1, tile[0]])).compose(&own));
        let values = tri!(Layout::tuple(&[tri!(own.mode(1)), repeats[0], repeats[1]]));
        let partition = tri!(Layout::tuple(&[tri!(own.mode(0)), values]));
        let fragment = tri!(Fragment::new(&partition, tile[0], tile[1]));
        Ok(Self { src: fragment, dst: fragment })
    }

    /// The copy that fills `dst` with `atom`, which counts elements: `ldmatrix` into an operand.
    pub const fn loading(atom: &CopyAtom, dst: &Fragment) -> Result<Self, Error> {
        let src = context!(other_side(dst, &atom.dst, &atom.src), "cannot load ", *dst.partition());
        Ok(Self { src, dst: *dst })
    }

    /// The copy that empties `src` with `atom`, which counts elements: `stmatrix` of an accumulator.
    pub const fn storing(atom: &CopyAtom, src: &Fragment) -> Result<Self, Error> {
        let dst =
            context!(other_side(src, &atom.src, &atom.dst), "cannot store ", *src.partition());
        Ok(Self { src: *src, dst })
    }
}

/// The inverse of a layout that numbers its positions 0, 1, 2, ..
const fn positions(numbers: &Layout) -> Result<Layout, Error> {
    let inverse = numbers.right_inverse();
    ensure!(inverse.size() == numbers.size(), Invalid, *numbers, " lacks number ", inverse.size());
    Ok(inverse)
}

/// The steps that repeat a block down and across a tile.
const fn repeats(block: [i64; 2], tile: [i64; 2]) -> Result<[Layout; 2], Error> {
    tri!(Layout::column_major(&tile));
    let divides = tile[0] % block[0] == 0 && tile[1] % block[1] == 0;
    let (block_sizes, tile_sizes) = (block.as_slice(), tile.as_slice());
    ensure!(
        divides,
        Incompatible,
        "the threads cover ",
        block_sizes,
        ", which does not divide ",
        tile_sizes
    );
    let down = tri!(Layout::leaf(tile[0] / block[0], block[0]));
    Ok([down, tri!(Layout::leaf(tile[1] / block[1], block[1] * tile[0]))])
}

/// `fragment` is made of instructions whose side is `known`. Gives their side `wanted`.
const fn other_side(
    fragment: &Fragment,
    known: &Layout,
    wanted: &Layout,
) -> Result<Fragment, Error> {
    let (partition, [rows, columns]) = (fragment.partition(), fragment.shape());
    let sizes = [tri!(known.mode(0)).size(), tri!(known.mode(1)).size()];
    let whole = tri!(partition.mode(0)).size() % sizes[0] == 0
        && tri!(partition.mode(1)).size() % sizes[1] == 0;
    ensure!(
        whole,
        Incompatible,
        "one instruction has ",
        sizes[0],
        " threads of ",
        sizes[1],
        " values"
    );
    let divided = tri!(partition.zipped_divide(Tiler::Sizes(&sizes)));
    let one = tri!(tri!(divided.mode(0)).compose(&tri!(tri!(positions(known)).compose(wanted))));
    let others = tri!(divided.mode(1));
    let threads = tri!(Layout::tuple(&[tri!(one.mode(0)), tri!(others.mode(0))]));
    let values = tri!(Layout::tuple(&[tri!(one.mode(1)), tri!(others.mode(1))]));
    Fragment::new(&tri!(Layout::tuple(&[threads, values])), rows, columns)
}
