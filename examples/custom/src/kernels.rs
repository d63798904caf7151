//! A traced kernel and a map, for both build.rs and the program.

use tilewright::Error;
use tilewright::half::bf16;
use tilewright::kernels::Map;
use tilewright::trace::{Init, Slice, SliceMut, Trace, Value};

pub type RowSums = (Slice<f32>, SliceMut<f32>, Value<u32>);

pub fn row_sums() -> Result<Trace<RowSums>, Error> {
    Trace::new(128, |cx, (matrix, sums, columns): RowSums| {
        let row = (cx.block()[0] * 128 + cx.thread()).cast::<u64>();
        cx.when(row.lt(sums.len()), |cx| {
            let mut sum = Value::constant(0.0).init(cx);
            cx.repeat(columns, |_, column| {
                sum += matrix.load(row * columns.cast::<u64>() + column.cast::<u64>());
            });
            sums.store(row, sum);
        });
    })
}

pub fn add() -> Result<Map<f32, bf16, 2>, Error> {
    Map::new(|[x, bias]| (x + bias).cast::<bf16>())
}
