use tilewright::layout::analysis::Access;
use tilewright::layout::{Layout, Tiler};
use tilewright::{expect, layout, prove, static_layout};

const A: Layout = layout!((4, 6, 8) : (2, 3, 5));
const COMPOSED: Layout = expect(A.compose(&layout!(6 : 3)));
const OVERFLOWING: Layout = layout!((1_i64 << 32, 1_i64 << 32) : (0, 0));

static_layout!(Tiled = A.tile_to_shape(&[8, 9, 8]));

prove!(Access::new(&layout!((32, 8) : (64, 1)).unswizzled(), 2, 8).conflict_free());

const NESTED: Layout = layout!((12, (4, 8)) : (7, (1, 30)));
const DIVIDED: Layout = expect(NESTED.zipped_divide(Tiler::Whole(&layout!(128 : 1))));

fn main() {}
