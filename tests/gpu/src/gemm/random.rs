//! Random products of every kind, and every kernel on products that reach its edges.
//!
//! `TILEWRIGHT_SEED=n` draws other products.

use std::env;

use tilewright::element::{F8E4M3, ScalarKind, bf16, f16};
use tilewright::kernels::Precision::Fast;
use tilewright::kernels::specs::gemm::hopper::Form::TransposedOutput;
use tilewright::kernels::specs::gemm::hopper::{Store, Tiling, bundled_tilings};
use tilewright::kernels::{Activation, Convolution, Flavor, Fusion, Recipe};

use super::BF16;
use super::job::{Setup, Way, in_parallel};
use super::trial::{Addend, Form, Kind, Shape, Strides, Trial};

const WORK: usize = 20_000_000;
pub const NT: Strides = Strides::Packed([false, true, false]);
pub const NN: Strides = Strides::Packed([false; 3]);
pub const TN: Strides = Strides::Packed([true, false, false]);
pub const ALL_TURNED: Strides = Strides::Packed([true; 3]);

pub fn seeds() -> impl Iterator<Item = u64> {
    env::var("TILEWRIGHT_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() << 32)..
}

fn takes_block_scales(flavor: &Flavor) -> bool {
    matches!(flavor.inputs[0], ScalarKind::F8E4M3 | ScalarKind::F8E5M2)
}

fn check_random(kind: Kind, count: usize) {
    let mut flavors = Recipe::bundled().flavors().to_vec();
    flavors.retain(|flavor| !matches!(kind, Kind::Scaled) || takes_block_scales(flavor));
    let trial = |(seed, &flavor)| Trial::random(seed, kind, flavor, WORK);
    let mut trials = seeds().zip(flavors.iter().cycle()).map(trial);
    Setup::default().check(trials.by_ref().take(count));
    Setup { skew: 1, ..Setup::default() }.check(trials.by_ref().take(count / 8));
    Setup { skew: 4, ..Setup::default() }.check(trials.by_ref().take(count / 8));
    Setup::every_candidate().check(trials.take(count / 16));
}

/// Each has more than one tile and stage of the kernels that it is for, and a ragged edge.
pub fn edge_cases() -> Vec<(Shape, Strides)> {
    let same = Convolution::new().padding(1);
    vec![
        (Shape::matmul(&[], [272, 304, 592]), NT),
        (Shape::matmul(&[], [144, 272, 208]), NN),
        (Shape::matmul(&[], [144, 272, 208]), TN),
        (Shape::matmul(&[], [272, 144, 208]), ALL_TURNED),
        (Shape::matmul(&[], [131, 141, 301]), NT),
        (Shape::matmul(&[], [131, 141, 301]), TN),
        (Shape::matmul(&[], [275, 144, 301]), NN),
        (Shape::matmul(&[], [1, 528, 2064]), NT),
        (Shape::matmul(&[], [1, 528, 2064]), NN),
        (Shape::matmul(&[], [13, 271, 1027]), NT),
        (Shape::matmul(&[], [48, 80, 8208]), NT),
        (Shape::matmul(&[], [70, 136, 3003]), NN),
        (Shape::matmul(&[333], [8, 8, 8]), NN),
        (Shape::matmul(&[21], [49, 49, 32]), NT),
        (Shape::einsum("bac,dcb->abd", &[80, 3, 48, 144]), NN),
        (Shape::einsum("acd,bcd->abd", &[40, 24, 48, 32]), NN),
        (Shape::einsum("aebf,dfce->abcd", &[6, 16, 8, 32, 16, 16]), NN),
        (Shape::convolution(same, &[2, 13, 11, 64], &[80, 3, 3, 64]), NN),
        (Shape::convolution(same.stride(2).padding(3), &[2, 32, 40, 3], &[64, 7, 7, 3]), NN),
        (Shape::grouped(&[0, 130, 1, 0, 64, 70], [272, 144, 208]), NT),
        (Shape::scaled([136, 272, 400]), NT),
        (Shape::matmul(&[3], [197, 72, 197]), NN),
        (Shape::matmul(&[5], [3, 300, 136]), NT),
    ]
}

pub fn trials(flavors: &[Flavor], cases: &[(Shape, Strides)]) -> Vec<Trial> {
    let pairs = flavors.iter().flat_map(|flavor| cases.iter().map(move |case| (flavor, case)));
    pairs
        .filter(|(flavor, (shape, _))| {
            !matches!(shape.form, Form::Scaled) || takes_block_scales(flavor)
        })
        .zip(seeds())
        .flat_map(|((&flavor, (shape, strides)), seed)| {
            // Some kernels take no addend, so each case also runs without one.
            let trial = Trial::new(seed, shape.clone(), flavor, *strides);
            let bare = Trial { addend: Addend::None, beta: 0.0, ..trial.clone() };
            [bare].into_iter().chain(trial.reads_addend().then_some(trial))
        })
        .collect()
}

pub const E4M3: Flavor = Flavor::of::<F8E4M3, F8E4M3, bf16>();
pub const I8: Flavor = Flavor::of::<i8, i8, i32>();
pub const F32: Flavor = Flavor::of::<f32, f32, f32>();
pub const F64: Flavor = Flavor::of::<f64, f64, f64>();
pub const BIAS: Flavor = BF16.with_fusion(Fusion::Affine(Activation::Identity));
pub const GELU: Flavor = BF16.with_fusion(Fusion::Affine(Activation::Gelu));
pub const SWIGLU: Flavor = BF16.with_fusion(Fusion::SwiGlu);

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_matrices() {
    check_random(Kind::Matmul, 320);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_batches() {
    check_random(Kind::Batched, 240);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_bands() {
    let flavors = [BF16, BF16, Flavor::of::<f16, f16, f16>(), BF16.partial(), GELU];
    let trial = |(seed, &flavor)| Trial::random(seed, Kind::Batched, flavor, WORK);
    let mut trials = seeds().zip(flavors.iter().cycle()).map(trial);
    for skew in [0, 0, 1, 4] {
        let setup = Setup { skew, only: "bands", ..Setup::every_candidate() };
        assert_ran(&setup.check(trials.by_ref().take(60)), &["bands", "gathered"]);
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_tiny_products() {
    let flavors = [BF16, BF16, Flavor::of::<f16, f16, f16>(), BF16.partial(), GELU, F32, F64];
    let kinds = [Kind::Matmul, Kind::Batched, Kind::Einsum].into_iter().cycle();
    let trial = |((seed, &flavor), kind)| Trial::random(seed, kind, flavor, WORK / 20);
    let mut trials = seeds().zip(flavors.iter().cycle()).zip(kinds).map(trial);
    for skew in [0, 1] {
        let setup = Setup { skew, only: "tiny", ..Setup::every_candidate() };
        let paths = setup.check(trials.by_ref().take(336));
        assert_ran(&paths, &["16x16x16", "16x16x32", "32x16x16", "16x32x16", "share the depth"]);
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_word_tiles() {
    let mut flavors = Recipe::bundled().flavors().to_vec();
    flavors.retain(|flavor| flavor.inputs[0].bytes() == 1);
    flavors.extend([F32, F64, F32.with_precision(Fast), F32, F64].repeat(4));
    let kinds = [Kind::Matmul, Kind::Batched, Kind::Einsum, Kind::Batched].into_iter().cycle();
    let trial = |((seed, &flavor), kind)| Trial::random(seed, kind, flavor, WORK / 4);
    let mut trials = seeds().zip(flavors.iter().cycle()).zip(kinds).map(trial);
    for skew in [0, 1] {
        let setup = Setup { skew, only: "word tiles", ..Setup::every_candidate() };
        let paths = setup.check(trials.by_ref().take(200));
        assert_ran(&paths, &["squares of 16", "squares of 32", "share the depth", "depth split"]);
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn blocks_go_through_many_word_tiles() {
    let shapes = [(9001, [8, 8, 8]), (3001, [7, 19, 36]), (150, [130, 100, 12])];
    let cases =
        shapes.map(|(batch, sizes)| [NT, TN].map(|way| (Shape::matmul(&[batch], sizes), way)));
    let setup = Setup { only: "persistent", ..Setup::every_candidate() };
    for flavor in [F32, F64, E4M3, I8] {
        assert_ran(&setup.check(trials(&[flavor], cases.as_flattened())), &["persistent"]);
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn shallow_products_of_every_depth() {
    let ways = [NT, NN, TN, Strides::Packed([true, true, false]), ALL_TURNED];
    let cases = (1..=32).flat_map(|depth| {
        let (long, chunks) = (37 * depth % 200 + 2, 8 * (7 * depth % 23 + 1));
        ways.map(|way| {
            let [m, n] = if matches!(way, Strides::Packed([.., true])) {
                [chunks, long]
            } else {
                [long, chunks]
            };
            (Shape::matmul(&[1 + depth % 3], [m, n, depth]), way)
        })
    });
    let cases = Vec::from_iter(cases);
    for (flavor, skew) in [(BF16, 0), (Flavor::of::<f16, f16, f16>(), 8)] {
        let setup = Setup { skew, only: "shallow", ..Setup::every_candidate() };
        assert_ran(
            &setup.check(trials(&[flavor], &cases)),
            &["shallow tiles of 16x64", "of 64x32"],
        );
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn unaligned_weights_are_split_by_phase() {
    let cases =
        [(Shape::matmul(&[], [107, 531, 4099]), NT), (Shape::matmul(&[2], [41, 600, 3002]), NT)];
    let setup = Setup { only: "swapped, rows taken by phase, K split", ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[BF16, BIAS], &cases)), &["64x128x128", "128x128x64"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn small_matrices_that_take_many_copies() {
    let shapes = [[49, 128, 49], [95, 95, 95], [33, 33, 33]].map(|s| Shape::matmul(&[300], s));
    let cases = shapes.into_iter().flat_map(|shape| [NT, TN].map(|way| (shape.clone(), way)));
    let setup = Setup { only: "small matrices", ..Setup::every_candidate() };
    assert_ran(&setup.check(trials(&[BF16], &Vec::from_iter(cases))), &["small matrices"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_block_scales() {
    check_random(Kind::Scaled, 100);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_groups() {
    check_random(Kind::Grouped, 160);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_einsums() {
    check_random(Kind::Einsum, 320);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_convolutions() {
    check_random(Kind::Convolution, 240);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn every_candidate_of_every_flavor() {
    Setup::every_candidate().check(trials(Recipe::bundled().flavors(), &edge_cases()));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn every_candidate_with_several_tiles_for_each_block() {
    let cases = [
        (Shape::matmul(&[], [2320, 2064, 144]), NT),
        // Deep enough for consumers to take turns, and as shallow as one wgmma.
        (Shape::matmul(&[], [2320, 2064, 400]), TN),
        (Shape::matmul(&[], [2320, 2064, 16]), NT),
        (Shape::matmul(&[], [2321, 2064, 141]), NN),
        (Shape::matmul(&[], [2320, 2061, 144]), NT),
        (Shape::matmul(&[290], [72, 136, 80]), NN),
        (Shape::grouped(&[5000, 0, 9, 7000, 6000], [18100, 144, 80]), NT),
        (
            Shape::grouped(
                &[64, 65, 128, 129, 192, 193, 256, 257, 320, 384].repeat(6),
                [12000, 712, 80],
            ),
            NT,
        ),
        (Shape::convolution(Convolution::new().padding(1), &[9, 70, 66, 32], &[40, 3, 3, 32]), NN),
    ];
    let others = [GELU, SWIGLU, E4M3, F32];
    let scaled = trials(&[E4M3], &[(Shape::scaled([2320, 2064, 272]), NT)]);
    Setup::every_candidate()
        .check([trials(&[BF16], &cases), trials(&others, &cases[..1]), scaled].concat());
}

/// The last tiles of both sides step back, and no element may get its addend twice.
pub fn in_place(flavor: Flavor, sizes: [usize; 3], strides: Strides) -> Trial {
    let trial = Trial::new(seeds().next().unwrap(), Shape::matmul(&[], sizes), flavor, strides);
    Trial { addend: Addend::Output, beta: 1.0, ..trial }
}

pub fn assert_ran(paths: &[String], ways: &[&str]) {
    for way in ways {
        assert!(paths.iter().any(|path| path.contains(way)), "no plan said `{way}`");
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn every_way_in_which_blocks_share_work() {
    let shapes = [([338, 840, 1216], NT), ([450, 264, 712], ALL_TURNED), ([2120, 2184, 320], NN)];
    let flavors = [BF16, GELU, E4M3, I8];
    let trials = flavors
        .into_iter()
        .flat_map(|flavor| shapes.map(|(sizes, strides)| in_place(flavor, sizes, strides)));
    let paths = Setup::every_candidate().check(trials);
    assert_ran(
        &paths,
        &["halve each tile", "halve the last tiles", "in order", "2x2", "4x1", "1x4", "4x2", "2x4"],
    );
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn long_tiles_lay_stages_over_their_staging_buffers() {
    let flavors = [BF16, BIAS, GELU, SWIGLU, BF16.partial(), F32.with_precision(Fast), E4M3, I8];
    let shape = Shape::matmul(&[], [176, 304, 4880]);
    let all = [
        trials(&flavors, &[(shape.clone(), NT)]),
        trials(&[BF16], &[(shape, TN)]),
        trials(&[E4M3], &[(Shape::scaled([176, 304, 4880]), NT)]),
    ];
    let setup = Setup { only: "wgmma", most: Some(usize::MAX), ..Setup::every_candidate() };
    assert_ran(&setup.check(all.concat()), &["64x128x64, ping-pong, no clusters, 9 stages"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn every_width_of_every_tile() {
    let mut cases = Vec::new();
    let tf32 = F32.with_precision(Fast);
    for flavor in [BF16, BIAS, GELU, SWIGLU, BF16.partial(), tf32] {
        // The kernels with a bias also serve plain products.
        let is_own = |tiling: &Tiling| flavor != BF16 || !bundled_tilings(&BIAS).contains(tiling);
        for tiling in bundled_tilings(&flavor).into_iter().filter(|t| t.narrower > 0 && is_own(t)) {
            let ([m, widest, k], turned) = (tiling.tile.data, tiling.form == TransposedOutput);
            for width in (0..=tiling.narrower).map(|i| widest - 8 * i) {
                let seed = seeds().nth(cases.len()).unwrap();
                // Half a wave of tiles, which any narrower ones would overfill. The last step back.
                let left = 3 * m as usize / (1 + usize::from(flavor == SWIGLU)) - 8;
                let right = 22 * width as usize - 8 - usize::from(tiling.store == Store::Shifted);
                // Some go round the longest ring.
                let depth = if seed % 4 == 0 { 13 * k as usize + 8 } else { 136 };
                let sizes = if turned { [right, left, depth] } else { [left, right, depth] };
                let may_turn = flavor.inputs[0].bytes() == 2;
                let has_left = turned || width <= 128 || width % 16 == 0;
                let left_turns = may_turn && has_left && seed % 3 == 0;
                let overhangs = turned && width % 16 == 0 && width <= widest / 32 * 32;
                let has_spans = overhangs || width % 32 == 0;
                let right_turns = may_turn && has_spans && seed % 5 < 2;
                let [a, b] =
                    if turned { [right_turns, left_turns] } else { [left_turns, right_turns] };
                let strides = Strides::Packed([a, !b, false]);
                let flavor = if flavor == BIAS && seed % 2 == 0 { BF16 } else { flavor };
                let mut trial = Trial::new(seed, Shape::matmul(&[], sizes), flavor, strides);
                if let Addend::Tensor(layout) = &mut trial.addend {
                    *layout = trial.layouts[2];
                }
                cases.push((Tiling { tile: [m, width, k].into(), ..tiling }.to_string(), trial));
            }
        }
    }
    in_parallel(&cases, |gpu, stream, (tile, trial)| {
        let mut job = Setup { only: tile, ..Setup::every_candidate() }.job(gpu, stream, trial);
        assert!(job.path(Way::Plan(job.plans() - 1)).contains(tile), "no plan said `{tile}`");
        (0..job.plans()).for_each(|plan| job.check(Way::Plan(plan)));
    });
}
