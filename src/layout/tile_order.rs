//! The order in which a persistent kernel visits its tiles.

use crate::element::{CudaForm, CudaType, DeviceType};
use crate::error::Error;
use crate::layout::index::Divisor;
use crate::{ensure, tri};

/// Numbers a grid of tiles so that those in flight together share operands in the L2 cache: bands
/// of rows, each walked column by column, and every other one backward. As a kernel parameter it
/// is `tw::TileOrder`.
///
/// ```
/// let order = tilewright::layout::TileOrder::new([3, 2, 1], 2)?;
/// let tiles: Vec<_> = (0..order.count()).map(|index| order.tile(index)).collect();
/// assert_eq!(tiles, [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [2, 1, 0], [2, 0, 0]]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TileOrder {
    count: u32,
    columns: u32,
    whole_bands: u32,
    per_batch: Divisor,
    per_band: Divisor,
    band_rows: Divisor,
    last_band_rows: Divisor,
}

// SAFETY: tile_order.cuh declares the same fields in the same order.
unsafe impl DeviceType for TileOrder {
    const CUDA: CudaType = CudaType::of::<Self>(CudaForm::Named {
        name: "tw::TileOrder",
        header: Some("tilewright/tile_order.cuh"),
    });
}

impl TileOrder {
    /// The order for `[rows, columns, batches]` tiles, from 1 to 2³¹ in all, in bands of
    /// `band_rows` rows.
    pub const fn new(tiles: [u32; 3], band_rows: u32) -> Result<Self, Error> {
        let [rows, columns, batches] = tiles;
        let count = rows as u128 * columns as u128 * batches as u128;
        let rule = " tiles cannot be ordered: there must be 1 to 2^31";
        ensure!(1 <= count && count <= 1 << 31, Limit, tiles.as_slice(), rule);
        let band = if band_rows < rows { band_rows } else { rows };
        let band_rows = tri!(Divisor::new(band));
        Ok(Self {
            count: count as u32,
            columns,
            whole_bands: rows / band,
            per_batch: tri!(Divisor::new(rows * columns)),
            per_band: tri!(Divisor::new(band * columns)),
            band_rows,
            last_band_rows: tri!(Divisor::new((rows - 1) % band + 1)),
        })
    }

    /// The number of tiles.
    pub const fn count(&self) -> u32 {
        self.count
    }

    /// The `[row, column, batch]` of the tile with this index, which is below the count.
    pub const fn tile(&self, index: u32) -> [u32; 3] {
        let (batch, in_batch) = self.per_batch.div_rem(index);
        let (band, in_band) = self.per_band.div_rem(in_batch);
        let rows = if band < self.whole_bands { self.band_rows } else { self.last_band_rows };
        let (column, row) = rows.div_rem(in_band);
        let column = if band % 2 == 1 { self.columns - 1 - column } else { column };
        [band * self.band_rows.get() + row, column, batch]
    }
}
