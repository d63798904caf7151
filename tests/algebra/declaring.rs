//! The declaring macros, and constants against run time.

use std::hint::black_box;

use tilewright::layout::{Layout, StaticLayout, Swizzle, Tiler};
use tilewright::typenum::Unsigned;
use tilewright::{Error, ErrorKind, expect, layout, static_layout, tri, try_layout};

const ROWS: usize = 49;

static_layout!(Padded = layout!((ROWS, ROWS) : (ROWS + 1, 1)));
static_layout!(Reversed = Layout::leaf(5, -2));
static_layout!(Huge = layout!((65538, 65536) : (65536, 1)));
static_layout!(Swizzled = layout!((8, 64) : (64, 1)).swizzled(expect(Swizzle::new(3, 3, 3))));

fn counts<L: StaticLayout>() -> (u64, u64) {
    (L::Size::U64, L::Cosize::U64)
}

#[test]
fn a_static_layout_knows_its_size_and_its_storage() {
    assert_eq!(counts::<Padded>(), (2401, 2449));
    assert_eq!(counts::<Reversed>(), (5, 9));
    assert_eq!(counts::<Huge>(), (4_295_098_368, 4_295_098_368));
    assert_eq!(counts::<Swizzled>(), (512, 512));
    assert_eq!((size_of::<Padded>(), Swizzled::SWIZZLED.offset(1)), (0, 72));
}

#[test]
fn entries_are_expressions_of_any_integer_type() {
    let (n, wide) = (6_u8, u64::MAX);
    assert_eq!(layout!(n * 2 : -1).to_string(), "12:-1");
    assert_eq!(layout!(((n / 2) * 3, (n),) : (i64::BITS, (0))).to_string(), "(9,(6)):(64,(0))");
    assert_eq!(try_layout!(2 : wide).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(try_layout!((n, n) : 1).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_constant_equals_the_same_call_at_run_time() {
    const fn tiles(rows: i64) -> Result<Layout, Error> {
        let atom = tri!(try_layout!((8, (8, 2)) : (8, (1, 64))));
        tri!(atom.tile_to_shape(&[rows, 64])).zipped_divide(Tiler::Sizes(&[16, 16]))
    }
    const RESULTS: [Result<Layout, Error>; 3] = [tiles(128), tiles(100), tiles(1 << 60)];
    assert_eq!(RESULTS, black_box([128, 100, 1 << 60]).map(tiles));
    assert_eq!(RESULTS.map(|result| result.is_ok()), [true, false, false]);
}
