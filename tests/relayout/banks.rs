//! The tiled kernel's use of shared memory, held against the bank-conflict analysis.

use tilewright::kernels::specs::relayout::{Element, Params, Path, TileParams};
use tilewright::layout::analysis::Access;
use tilewright::layout::{Strided, SwizzledLayout};

use crate::choices::plan;

/// A transpose of aligned rows, whose tile is a matrix in shared memory too.
fn transpose(bytes: usize, rows: usize) -> (TileParams, Path) {
    let lengths = [rows, 8192];
    let (src, dst) = (Strided::column_major(&lengths), Strided::row_major(&lengths));
    let launch = plan(src.unwrap(), dst.unwrap(), Element::Bytes(bytes))[0];
    let Params::Tiled(params, _) = launch.params else { panic!("{:?}", launch.path) };
    assert_eq!((params.period.value, params.dst_runs.rank, params.src_runs.rank), (1, 0, 0));
    (params, launch.path)
}

/// The layout that `text` gives in elements of `bytes` bytes, under the tile's swizzle.
fn swizzled(p: &TileParams, bytes: usize, text: String) -> SwizzledLayout {
    let (bits, base) = (p.bank_mask.count_ones() / 2, 4 - bytes.ilog2());
    format!("Sw<{bits},{base},{}> o 0 o {text}", p.bank_shift).parse().unwrap()
}

#[test]
fn loads_into_a_transposed_tile_have_no_conflicts() {
    for bytes in [1, 2, 4, 8, 16] {
        let (p, _) = transpose(bytes, 4096);
        let (chunks, runs, pitch) = (p.src_chunks.value, p.src_runs.count.value, p.period_step);
        let places = swizzled(&p, 1, format!("({chunks},{runs}):(16,{pitch})"));
        Access::starts(&places, 1, 16).conflict_free().unwrap();
    }
}

/// Wider elements take fewer reads, so a read may take one pass for each of its bytes.
#[test]
fn gathers_take_the_passes_that_the_plan_says() {
    for (bytes, rows) in [1, 2, 4, 8, 16].into_iter().flat_map(|b| [(b, 4096), (b, 1 << 16)]) {
        let (p, Path::Tiled { bank_passes, .. }) = transpose(bytes, rows) else { unreachable!() };
        let (chunk, pitch) = (16 / bytes, p.period_step as usize / bytes);
        let (lanes, runs) = (p.group.value as usize, p.dst_runs.count.value as usize);
        let (groups, apart) = (32_usize.div_ceil(lanes), p.group_stride as usize);
        // The lanes of a warp; then the elements of a chunk, and the first run of each warp.
        let shape = format!("(({lanes},{groups}),({chunk},{}))", runs / groups / apart);
        let strides = format!("(({},{apart}),({pitch},{}))", chunk * pitch, groups * apart);
        let places = swizzled(&p, bytes, format!("{shape}:{strides}"));
        let depth = Access::starts(&places, bytes as i64, 1).bank_conflicts().unwrap();
        let phases = bytes.div_ceil(4);
        assert_eq!(depth as usize * phases, bank_passes as usize, "{places}");
        assert!(bank_passes as usize <= bytes, "{places}");
    }
}
