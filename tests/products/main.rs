//! Products without a GPU: their lowering, their host twin and their refusals.

mod lowering;
mod notation;
mod plain_loops;
mod refusals;
mod trial;

use tilewright::element::Scalar as Element;
use tilewright::layout::Strided;

fn packed(lengths: &[usize]) -> Strided {
    Strided::row_major(lengths).unwrap()
}
