//! Transposes a row-major matrix of `f32`, through a swizzled tile in shared memory.

use tilewright::layout::analysis::Access;
use tilewright::layout::{StaticLayout, Swizzle};
use tilewright::trace::{IntoPosition, Locate, Position, Slice, SliceMut, Trace, Value};
use tilewright::{Error, expect, layout, prove, static_layout};

/// The source, the destination, and the source's rows and columns.
pub type Parameters = (Slice<f32>, SliceMut<f32>, [Value<u32>; 2]);

/// A block moves a square of this side.
pub const SIDE: u32 = 64;
const THREADS: u32 = 256;

// Each row's number is xored into its columns, which spreads a column over all 32 banks.
static_layout!(Tile = layout!((64, 64) : (64, 1)).swizzled(expect(Swizzle::new(5, 0, 6))));
prove!(Access::new(&Tile::SWIZZLED, 4, 1).conflict_free());

/// The kernel. Its grid has the source's tile columns in x, and its tile rows in y.
pub fn trace() -> Result<Trace<Parameters>, Error> {
    Trace::new(THREADS, |cx, (src, dst, [rows, columns]): Parameters| {
        let tile = cx.shared::<f32>(Tile::SWIZZLED.size() as usize);
        let [left, top, _] = cx.block().map(|index| index * SIDE);
        // Neighbouring threads take neighbouring elements of a row, in `src` and then in `dst`.
        let (along, first) = (cx.thread() % SIDE, cx.thread() / SIDE);
        let lines = || (0..SIDE).step_by((THREADS / SIDE) as usize).map(|line| first + line);

        // Rust's own loops unroll. Every load is in flight before the first is needed.
        let load = |row| src.load(element([top + row, left + along], [rows, columns]));
        let values: Vec<_> = lines().map(load).collect();
        for (row, value) in lines().zip(values) {
            tile.store(Tile.locate([row, along]), value);
        }
        cx.barrier();
        for column in lines() {
            let value = tile.load(Tile.locate([along, column]));
            dst.store(element([left + column, top + along], [columns, rows]), value);
        }
    })
}

/// An element of a row-major matrix, to be skipped if it lies past an edge.
pub fn element([row, column]: [Value<u32>; 2], [rows, columns]: [Value<u32>; 2]) -> Position {
    let offset = row.cast::<u64>() * columns.cast::<u64>() + column.cast::<u64>();
    offset.only_if(row.lt(rows) & column.lt(columns))
}
