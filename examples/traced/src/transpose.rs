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
/// The elements in a sector of memory.
pub const SECTOR: u32 = 8;

// Each row's number is xored into its columns, which spreads a column over all 32 banks.
static_layout!(Tile = layout!((72, 64) : (64, 1)).swizzled(expect(Swizzle::new(5, 0, 6))));
prove!(Access::new(&Tile::SWIZZLED, 4, 1).conflict_free());

/// The kernel. Its grid has the destination's tile columns in x, and its tile rows in y.
///
/// Writing part of a sector is slow, so a block writes each row of `dst` from the start of the
/// sector that its square begins in. For that the tile holds a few source rows above the square,
/// and the grid covers `SECTOR - 1` more columns.
pub fn trace() -> Result<Trace<Parameters>, Error> {
    Trace::new(THREADS, |cx, (src, dst, [rows, columns]): Parameters| {
        let tile = cx.shared::<f32>(Tile::SWIZZLED.size() as usize);
        let [top, left, _] = cx.block().map(|index| index * SIDE);
        // Neighbouring threads take neighbouring elements of a row, in `src` and then in `dst`.
        let (along, first) = (cx.thread() % SIDE, cx.thread() / SIDE);
        let lines = |count| (0..count).step_by((THREADS / SIDE) as usize).map(|line| first + line);

        // Rust's own loops unroll. Every load is in flight before the first is needed.
        let load = |line: Value<u32>| {
            let at = element([top + line - SECTOR, left + along], [rows, columns]);
            src.load(at.only_if(line.ge(SECTOR) | (rows % SECTOR).ne(0)))
        };
        let values: Vec<_> = lines(SECTOR + SIDE).map(load).collect();
        for (line, value) in lines(SECTOR + SIDE).zip(values) {
            tile.store(Tile.locate([line, along]), value);
        }
        cx.barrier();
        for column in lines(SIDE) {
            let line = SECTOR + along - (left + column) * rows % SECTOR;
            let at = element([left + column, top + line - SECTOR], [columns, rows]);
            dst.store(at, tile.load(Tile.locate([line, column])));
        }
    })
}

/// An element of a row-major matrix, to be skipped if it lies past an edge.
pub fn element([row, column]: [Value<u32>; 2], [rows, columns]: [Value<u32>; 2]) -> Position {
    let offset = row.cast::<u64>() * columns.cast::<u64>() + column.cast::<u64>();
    offset.only_if(row.lt(rows) & column.lt(columns))
}
