//! `C[m, n] = Σ A[m, k] * B[n, k]` on the tensor cores, for row-major matrices of any size.

use std::array::from_fn;

use tilewright::half::bf16;
use tilewright::layout::{StaticLayout, Swizzle};
use tilewright::trace::{Locate, Matrix, Slice, SliceMut, Trace, Value};
use tilewright::{Error, expect, layout, static_layout};

use crate::transpose::element;

/// A, B, C, and the lengths M, N and K.
pub type Parameters = (Slice<bf16>, Slice<bf16>, SliceMut<f32>, [Value<u32>; 3]);

/// A block sums a square of C of this side, taking as much of K at each step.
pub const SIDE: u32 = 64;
const THREADS: u32 = 128;

// The swizzle moves runs of 16 bytes, so that a fragment's eight rows lie in different banks.
static_layout!(Tile = layout!((64, 64) : (64, 1)).swizzled(expect(Swizzle::new(3, 3, 3))));

/// The kernel. Its grid has C's tile columns in x, and its tile rows in y.
pub fn trace() -> Result<Trace<Parameters>, Error> {
    Trace::new(THREADS, |cx, (a, b, c, [m, n, k]): Parameters| {
        let [a_tile, b_tile] = from_fn(|_| cx.shared::<bf16>(Tile::SWIZZLED.size() as usize));
        let [left, top, _] = cx.block().map(|index| index * SIDE);
        // Each of the four warps has a quarter of the square, as 2 by 4 fragments of 16 by 8.
        let (warp_top, warp_left) = (cx.warp() / 2 * 32, cx.warp() % 2 * 32);
        let sums: [[_; 4]; 2] = from_fn(|_| from_fn(|_| cx.fragment::<f32>(Matrix::C)));

        cx.repeat((k + (SIDE - 1)) / SIDE, |cx, step| {
            cx.repeat(SIDE * SIDE / THREADS, |cx, turn| {
                let index = turn * THREADS + cx.thread();
                let (row, column) = (index / SIDE, index % SIDE);
                let (at, depth) = (Tile.locate([row, column]), step * SIDE + column);
                a_tile.store(at, a.load(element([top + row, depth], [m, k])));
                b_tile.store(at, b.load(element([left + row, depth], [n, k])));
            });
            cx.barrier();
            cx.repeat(SIDE / 16, |cx, slice| {
                let a_parts = [0, 16].map(|first| {
                    let part = cx.fragment(Matrix::A);
                    part.fill(|i, d| {
                        a_tile.load(Tile.locate([warp_top + first + i, slice * 16 + d]))
                    });
                    part
                });
                for (column, first) in [0, 8, 16, 24].into_iter().enumerate() {
                    let part = cx.fragment(Matrix::B);
                    part.fill(|d, j| {
                        b_tile.load(Tile.locate([warp_left + first + j, slice * 16 + d]))
                    });
                    (0..2).for_each(|row| sums[row][column].add_product(a_parts[row], part));
                }
            });
            cx.barrier();
        });

        for (row, sums) in (0..).zip(sums) {
            for (column, sum) in (0..).zip(sums) {
                let (top, left) = (top + warp_top + 16 * row, left + warp_left + 8 * column);
                sum.for_each(|i, j, value| c.store(element([top + i, left + j], [m, n]), value));
            }
        }
    })
}
