//! What the planner chooses, and what it refuses.

use tilewright::ErrorKind;
use tilewright::half::bf16;
use tilewright::kernels::specs::relayout::{DirectReason, Element, Launch, Params, Path, Request};
use tilewright::layout::{Format, Properties, Strided};

fn request(src: impl Into<Format>, dst: impl Into<Format>, element: Element) -> Request {
    Request { src: src.into(), dst: dst.into(), element, addresses: [0; 2] }
}

pub fn plan(src: impl Into<Format>, dst: impl Into<Format>, element: Element) -> Vec<Launch> {
    request(src, dst, element).plan(&Properties::H100).unwrap()
}

fn rows(lengths: &[usize]) -> Strided {
    Strided::row_major(lengths).unwrap()
}

#[test]
fn a_direct_copy_says_why() {
    let matrix = rows(&[1024, 1024]);
    let heads = rows(&[64, 32, 512]).permute(&[1, 0, 2]).unwrap();
    let spaced = rows(&[1024, 2048]).step_by(1, 2).unwrap();
    for (src, dst, vector_bytes, reason) in [
        (heads, rows(heads.lengths()).into(), 16, DirectReason::AlignedRows),
        (rows(&[5, 7]).transpose().unwrap(), rows(&[7, 5]).into(), 2, DirectReason::Small),
        (matrix, spaced.into(), 2, DirectReason::Gaps),
        (matrix, matrix.swizzled("Sw<3,1,3>".parse().unwrap()), 4, DirectReason::FineSwizzle),
    ] {
        let dst: Format = dst;
        assert_eq!(
            plan(src, dst, Element::Bytes(2))[0].path,
            Path::Direct { vector_bytes, reason }
        );
    }
}

#[test]
fn hard_copies_are_tiled_with_long_runs() {
    let permuted = |lengths: &[usize], axes: &[usize]| rows(lengths).permute(axes).unwrap();
    for (src, element) in [
        (permuted(&[8191, 12289], &[1, 0]), Element::Bytes(2)),
        (permuted(&[256, 512, 512, 3], &[0, 3, 1, 2]), Element::Bytes(1)),
        (permuted(&[2_000_000, 5, 7], &[0, 2, 1]), Element::Bytes(4)),
        (
            permuted(&[3; 16], &[15, 3, 9, 0, 12, 6, 1, 14, 8, 4, 11, 2, 13, 7, 10, 5]),
            Element::Bytes(4),
        ),
        (permuted(&[4, 2, 8, 3, 72, 4, 2048], &[4, 1, 0, 5, 3, 2, 6]), Element::Bytes(2)),
        (rows(&[1 << 20, 104]).slice(1, 0..101).unwrap(), Element::Bytes(2)),
        (rows(&[8192, 8192]).reverse(1).unwrap(), Element::cast::<f32, bf16>()),
        (permuted(&[65539, 65537], &[1, 0]), Element::Bytes(1)),
    ] {
        let path = plan(src, rows(src.lengths()), element)[0].path;
        let Path::Tiled { src_run_bytes, dst_run_bytes, .. } = path else {
            panic!("{src}: {path:?}")
        };
        assert!(src_run_bytes.min(dst_run_bytes) >= 64, "{src}: {path:?}");
    }
}

#[test]
fn odd_rows_need_no_tile_if_they_are_long_or_few() {
    for [count, length] in [[1 << 20, 50257], [1005, 1003], [1000, 37]] {
        let pitched = rows(&[count, 65536]).slice(1, 0..length).unwrap();
        assert_eq!(plan(rows(&[count, length]), pitched, Element::Bytes(2))[0].path, Path::Rows);
    }
}

#[test]
fn short_rows_are_folded_into_whole_sectors() {
    let src = rows(&[4, 67, 1280, 490]).permute(&[3, 2, 1, 0]).unwrap();
    let Params::Tiled { params, .. } = plan(src, rows(src.lengths()), Element::Bytes(1))[0].params
    else {
        panic!("not tiled")
    };
    assert!(params.fold.rank > 0 && !params.ragged_seams && !params.ragged_ends);
}

#[test]
fn odd_rows_that_continue_each_other_meet_at_a_sector_s_edge() {
    for lengths in [[63, 19, 26817], [5, 169, 48987]] {
        let src = rows(&lengths).permute(&[2, 1, 0]).unwrap();
        let launch = plan(src, rows(src.lengths()), Element::Bytes(1))[0];
        let Params::Tiled { params, .. } = launch.params else { panic!("{:?}", launch.path) };
        assert!(params.chain.value > 1 && !params.ragged_seams, "{lengths:?}");
    }
}

/// A transpose can write whole rows. A tile that feeds 47 distant planes scatters its writes anyway.
#[test]
fn tiles_follow_the_source_where_their_writes_are_scattered() {
    for (lengths, axes, by_source) in
        [(&[8192, 8192][..], &[1, 0][..], false), (&[75, 96, 80, 47], &[3, 1, 0, 2], true)]
    {
        let src = rows(lengths).permute(axes).unwrap();
        let launch = plan(src, rows(src.lengths()), Element::Bytes(8))[0];
        let Params::Tiled { params, .. } = launch.params else { panic!("{:?}", launch.path) };
        let grid = &params.grid.as_slice()[..params.grid_rank as usize];
        assert_eq!(grid.is_sorted_by_key(|axis| axis.src_step), by_source, "{grid:?}");
    }
}

#[test]
fn padded_channels_take_one_launch() {
    let nchw = rows(&[64, 3, 224, 224]);
    let padded =
        nchw.pad(&[(0, 0), (2, 3), (0, 0), (0, 0)]).unwrap().permute(&[0, 2, 3, 1]).unwrap();
    assert_eq!(plan(padded, rows(padded.lengths()), Element::Bytes(2)).len(), 1);
}

#[test]
fn rows_that_lie_terabytes_apart_are_tiled() {
    let src = Strided::column_major(&[2, 4096, 512]).unwrap();
    let dst = Strided::new(src.lengths(), &[1 << 45, 512, 1], 0).unwrap();
    let launch = plan(src, dst, Element::Bytes(1))[0];
    let Params::Tiled { params, .. } = launch.params else { panic!("{:?}", launch.path) };
    assert_eq!(params.dst_runs.at(5) >> 16, (1 << 45) + 2 * 512);
}

#[test]
fn an_empty_copy_has_no_launch() {
    assert!(plan(rows(&[3, 0]), rows(&[3, 0]), Element::Bytes(4)).is_empty());
}

#[test]
fn bad_requests_are_refused() {
    let (ten, vast) = (rows(&[10]), rows(&[1 << 30, 1 << 30]));
    for (src, dst, bytes, kind) in [
        (ten, rows(&[2, 5]), 4, ErrorKind::Incompatible),
        (ten, Strided::new(&[10], &[0], 0).unwrap(), 4, ErrorKind::Overlap),
        (ten, ten, 0, ErrorKind::Invalid),
        (vast.transpose().unwrap(), vast, 16, ErrorKind::Limit),
    ] {
        let error = request(src, dst, Element::Bytes(bytes)).plan(&Properties::H100).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
}
