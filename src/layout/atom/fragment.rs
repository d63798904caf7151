//! A matrix tile that lives in the registers of a block's threads.

use crate::error::Error;
use crate::layout::{Layout, Leaves, context};
use crate::{ensure, tri};

/// Which thread holds which element of a `rows` by `columns` tile, and as which of its values.
///
/// ```
/// use tilewright::layout;
/// use tilewright::layout::atom::{MmaAtom, TiledMma};
///
/// // Attention: the scores of one product are the A operand of the next.
/// let mma = TiledMma::new(&MmaAtom::wgmma(64, 2)?, &layout!((2, 1) : (1, 0)))?;
/// let scores = mma.c(128, 64)?;
/// assert_eq!(scores.threads_sharing_a_row()?, layout!(4 : 1));
/// assert_eq!(scores.values_by_row()?.to_string(), "(2,(2,8)):(2,(1,4))");
/// assert_eq!(scores.values_for(&mma.a(128, 64)?)?.coalesce(), layout!(32 : 1));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    partition: Layout,
    rows: i64,
    columns: i64,
}

impl Fragment {
    /// `partition` maps `(thread, value)` to `row + rows * column`.
    pub const fn new(partition: &Layout, rows: i64, columns: i64) -> Result<Self, Error> {
        let (tile, (lowest, highest)) =
            (tri!(Layout::column_major(&[rows, columns])), partition.bounds());
        ensure!(partition.rank() == 2, Invalid, *partition, " needs two modes: thread and value");
        let inside = lowest == 0 && highest < tile.size();
        ensure!(inside, OutOfRange, *partition, " reaches outside a tile of ", *tile.shape());
        Ok(Self { partition: *partition, rows, columns })
    }

    /// `(thread, value)` to `row + rows * column`. A tile's layout composed with it gives offsets.
    pub const fn partition(&self) -> &Layout {
        &self.partition
    }

    /// The tile's rows and columns.
    pub const fn shape(&self) -> [i64; 2] {
        [self.rows, self.columns]
    }

    /// `(thread, value)` to its row.
    pub const fn rows(&self) -> Result<Layout, Error> {
        tri!(Layout::flat(&self.shape(), &[1, 0])).compose(&self.partition)
    }

    /// `(thread, value)` to its column.
    pub const fn columns(&self) -> Result<Layout, Error> {
        tri!(Layout::flat(&self.shape(), &[0, 1])).compose(&self.partition)
    }

    /// The threads that hold parts of the same rows as thread 0; any other such group is this one
    /// moved. `4:1` says that a row is reduced by shuffles over lanes 0, 1, 2 and 3.
    pub const fn threads_sharing_a_row(&self) -> Result<Layout, Error> {
        tri!(self.split_by_direction(0)).mode(1)
    }

    /// A thread's values as a matrix: `(its row, its column)` to the number of the value.
    pub const fn values_by_row(&self) -> Result<Layout, Error> {
        self.split_by_direction(1)
    }

    /// Where this fragment holds what `next` needs: `(thread, value)` of `next` to
    /// `thread + threads * value` here. `next` may be narrower, and then takes the first columns.
    pub const fn sources_for(&self, next: &Self) -> Result<Layout, Error> {
        let fits = next.rows == self.rows && next.columns <= self.columns;
        let (own, wanted) = (self.shape(), next.shape());
        ensure!(
            fits,
            Incompatible,
            "a tile of ",
            own.as_slice(),
            " cannot supply ",
            wanted.as_slice()
        );
        let owners = self.partition.right_inverse();
        let whole = next.partition.cosize() <= owners.size();
        ensure!(whole, Incompatible, self.partition, " does not hold element ", owners.size());
        owners.compose(&next.partition)
    }

    /// The same, where no element changes threads: each value of `next` to its value here. From an
    /// accumulator to an A operand of 16 bits, that is so; with 8 bits it is refused.
    pub const fn values_for(&self, next: &Self) -> Result<Layout, Error> {
        let sources = tri!(self.sources_for(next));
        let threads = tri!(self.partition.mode(0)).size();
        let values = context!(own_values(&sources, threads), next.partition, " needs a shuffle");
        values.upcast(threads)
    }

    /// The indices of a mode, as (those that move along a column, those that stay in the row).
    const fn split_by_direction(&self, mode: usize) -> Result<Layout, Error> {
        let (rows, columns) =
            (tri!(tri!(self.rows()).mode(mode)), tri!(tri!(self.columns()).mode(mode)));
        let (mut halves, mut weight, mut leaf) = ([Leaves::new(), Leaves::new()], 1, 0);
        while leaf < rows.sizes().len() {
            let (size, in_row) = (rows.sizes()[leaf], rows.strides()[leaf] == 0);
            let straight = in_row || columns.strides()[leaf] == 0;
            ensure!(straight, Incompatible, self.partition, " steps along a diagonal");
            halves[in_row as usize].push(size, weight);
            weight *= size;
            leaf += 1;
        }
        Layout::tuple(&[halves[0].to_part(), halves[1].to_part()])
    }
}

/// The value mode of a map to `thread + threads * value`, if the map keeps every thread.
const fn own_values(sources: &Layout, threads: i64) -> Result<Layout, Error> {
    let (holders, values) = (tri!(sources.mode(0)).coalesce(), tri!(sources.mode(1)));
    let same = holders.equals(&tri!(Layout::leaf(threads, 1)));
    ensure!(same, Incompatible, "its threads find their first value at ", holders);
    let mut leaf = 0;
    while leaf < values.sizes().len() {
        let holder = values.strides()[leaf] % threads;
        ensure!(holder == 0, Incompatible, "thread 0 needs an element of thread ", holder);
        leaf += 1;
    }
    Ok(values)
}
