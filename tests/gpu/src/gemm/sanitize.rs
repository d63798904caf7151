//! Products that reach each kernel's edges, and are few enough for compute-sanitizer. Their inputs
//! have no margins, so that it sees a read outside them.

use super::BF16;
use super::job::{Setup, Way, in_parallel};
use super::random::{
    ALL_TURNED, E4M3, F32, F64, GELU, I8, NN, NT, SWIGLU, TN, assert_ran, edge_cases, in_place,
    trials,
};
use super::trial::{Addend, Shape, Strides, Trial};

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_shared_work() {
    let setup = Setup { bare: true, ..Setup::every_candidate() };
    let paths = setup.check([in_place(BF16, [200, 296, 1400], NT)]);
    assert_ran(&paths, &["halve each tile", "2x2"]);
}

fn each_way(shapes: &[Shape], ways: [Strides; 2]) -> Vec<(Shape, Strides)> {
    shapes.iter().flat_map(|shape| ways.map(|way| (shape.clone(), way))).collect()
}

/// Checks each trial with the best plan that names each tile.
fn check_named_tiles(tiles: &[&str], trials: &[Trial]) {
    let cases = Vec::from_iter(tiles.iter().flat_map(|tile| trials.iter().map(move |t| (tile, t))));
    in_parallel(&cases, |gpu, stream, (tile, trial)| {
        let setup = Setup { bare: true, only: tile, ..Setup::every_candidate() };
        let mut job = setup.job(gpu, stream, trial);
        let way = (0..job.plans()).map(Way::Plan).find(|&way| job.path(way).contains(**tile));
        job.check(way.unwrap_or_else(|| panic!("no plan said `{tile}`")));
    });
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_the_ends_of_tiles() {
    let tiles = [
        "held pieces",
        "2 consumers, transposed store by 64",
        "3 consumers, transposed store by 32",
        "ping-pong, transposed store by 64",
        "ping-pong, no clusters",
        "ping-pong, transposed store by 16, no clusters",
    ];
    let adding = in_place(BF16, [200, 296, 400], NT);
    let trials = [Trial { addend: Addend::None, beta: 0.0, ..adding.clone() }, adding];
    check_named_tiles(&tiles, &trials);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_stages_over_staging_buffers() {
    let tiles = [
        "128x96x64, 2 consumers, no clusters, 8 stages",
        "64x128x64, ping-pong, no clusters, 9 stages",
        "64x128x64, 1 consumer, pairs share A, 9 stages",
    ];
    let trial = Trial { addend: Addend::None, beta: 0.0, ..in_place(BF16, [120, 168, 1736], NT) };
    check_named_tiles(&tiles, &[trial]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_chosen_plans() {
    let flavors = [GELU, SWIGLU, E4M3, F32, F64];
    let every_third: Vec<_> = edge_cases().into_iter().step_by(3).collect();
    let trials = [trials(&[BF16], &edge_cases()), trials(&flavors, &every_third)];
    Setup { bare: true, ..Setup::default() }.check(trials.concat());
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_bands() {
    let shapes = [[77, 41, 131], [3, 101, 77]].map(|sizes| Shape::matmul(&[3], sizes));
    let cases = each_way(&shapes, [NT, TN]);
    let setup = Setup { bare: true, skew: 1, only: "bands", ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[BF16], &cases)), &["bands"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_tiny_products() {
    let shapes = [[37, 19, 7], [3, 41, 531]].map(|sizes| Shape::matmul(&[2], sizes));
    let cases = each_way(&shapes, [NT, ALL_TURNED]);
    let setup = Setup { bare: true, skew: 1, only: "tiny", ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[BF16, GELU, F32, F64], &cases)), &["tiny"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_word_tiles() {
    let cases = [(Shape::matmul(&[], [37, 35, 276]), NT), (Shape::matmul(&[], [68, 33, 43]), TN)];
    let setup = Setup { bare: true, only: "word tiles", ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[F32, F64, E4M3], &cases)), &["share the depth"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_persistent_word_tiles() {
    let cases = [(Shape::matmul(&[2200], [5, 8, 12]), NT)];
    let setup = Setup { bare: true, only: "persistent", most: Some(1), ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[F32], &cases)), &["persistent"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_shallow_products() {
    let shapes = [[37, 72, 7], [133, 8, 20], [5, 136, 31]].map(|sizes| Shape::matmul(&[2], sizes));
    let cases = each_way(&shapes, [NT, TN]);
    let setup = Setup { bare: true, only: "shallow", ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[BF16], &cases)), &["shallow"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_small_matrices() {
    let shapes =
        [[49, 256, 49], [24, 24, 24], [64, 72, 20]].map(|sizes| Shape::matmul(&[7], sizes));
    let cases = each_way(&shapes, [NN, TN]);
    let setup = Setup { bare: true, only: "small matrices", ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[BF16], &cases)), &["small matrices"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_every_candidate() {
    let cases = [(Shape::matmul(&[], [136, 72, 520]), NT), (Shape::matmul(&[], [9, 67, 261]), NN)];
    Setup { bare: true, ..Setup::every_candidate() }.check(trials(&[BF16], &cases));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_bytes() {
    let cases = [(Shape::matmul(&[], [264, 400, 528]), NT)];
    check_named_tiles(&["128x96x", "128x160x", "256x128x"], &trials(&[E4M3], &cases));
    check_named_tiles(&["128x192x"], &trials(&[I8], &cases));
}
