//! The Hopper kernel's tiling, acted out by one CPU thread.

use std::time::{Duration, Instant};

use tilewright::element::bf16;
use tilewright::layout::TileOrder;

use crate::{Result, TILES, TILING};

const ROWS: usize = TILING.tile.data[0] as usize;
const COLUMNS: usize = TILING.tile.data[1] as usize;
const DEPTH: usize = TILING.tile.data[2] as usize;

/// `d = a * bᵀ`, for square matrices of whole tiles.
pub fn multiply(a: &[bf16], b: &[bf16], d: &mut [bf16], size: usize) -> Result<Duration> {
    let start = Instant::now();
    let places = accumulator_places();
    let order = TileOrder::new([size / ROWS, size / COLUMNS, 1].map(|tiles| tiles as u32), 2)?;
    for [row, column, _] in (0..order.count()).map(|index| order.tile(index)) {
        let (row, column) = (row as usize * ROWS, column as usize * COLUMNS);
        let mut sums = vec![0_f32; places.len()];
        for k in (0..size).step_by(DEPTH) {
            let left = through_stage::<0>(&a[row * size + k..], size);
            let right = through_stage::<1>(&b[column * size + k..], size);
            for (sum, &[i, j]) in sums.iter_mut().zip(&places) {
                *sum += left[i].iter().zip(&right[j]).map(|(a, b)| a * b).sum::<f32>();
            }
        }
        for (&sum, &[i, j]) in sums.iter().zip(&places) {
            d[(row + i) * size + column + j] = bf16::from_f32(sum);
        }
    }
    Ok(start.elapsed())
}

/// The row and column in the tile of each accumulator of each thread.
fn accumulator_places() -> Vec<[usize; 2]> {
    let atom = TILES.mma.atom();
    let block = |first_row| {
        let place = move |at: i64| [first_row + (at % atom.m) as usize, (at / atom.m) as usize];
        atom.c.offsets().map(place)
    };
    (0..ROWS).step_by(atom.m as usize).flat_map(block).collect()
}

/// Writes a tile of an operand to its swizzled stage as TMA would, and reads its rows as wgmma would.
fn through_stage<const SIDE: usize>(operand: &[bf16], pitch: usize) -> Vec<[f32; DEPTH]> {
    let (layout, rows) = (const { *TILES.stages[SIDE][0].tma.layout() }, [ROWS, COLUMNS][SIDE]);
    let at = |row: usize, k: usize| layout.offset_at(&[row as i64, k as i64]) as usize;
    let mut stage = vec![bf16::NAN; rows * DEPTH];
    for (row, k) in (0..rows).flat_map(|row| (0..DEPTH).map(move |k| (row, k))) {
        stage[at(row, k)] = operand[row * pitch + k];
    }
    (0..rows).map(|row| std::array::from_fn(|k| stage[at(row, k)].to_f32())).collect()
}
