//! The Hopper kernel's less common ways to reach a tensor, whether or not the planner prefers them.

use tilewright::kernels::Convolution;

use super::BF16;
use super::job::Setup;
use super::random::{BIAS, GELU, NN, NT, SWIGLU, TN, assert_ran, in_place, seeds, trials};
use super::trial::{Shape, Strides, Trial};

fn only(words: &str) -> Setup<'_> {
    Setup { only: words, ..Setup::every_candidate() }
}

fn convolutions() -> Vec<(Shape, Strides)> {
    let same = Convolution::new().padding(1);
    let uneven = Convolution { stride: [2, 3], dilation: [2, 1], padding: [(0, 3), (2, 1)] };
    vec![
        (Shape::convolution(same, &[11, 7, 7, 64], &[136, 3, 3, 64]), NN),
        (Shape::convolution(uneven, &[5, 17, 20, 48], &[72, 2, 5, 48]), NN),
        (Shape::convolution(same.stride(2), &[1, 30, 41, 136], &[64, 3, 3, 136]), NN),
        (Shape::convolution(same, &[300, 1, 1, 64], &[64, 3, 3, 64]), NN),
        (Shape::convolution(same, &[1, 3, 2, 1024], &[64, 1, 3, 1024]), NN),
        (Shape::convolution(same.dilation(120), &[3, 400, 32], &[67, 3, 32]), NN),
    ]
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn runs_of_pixels_cross_rows_and_images() {
    let paths = only("runs of pixels").check(trials(&[BF16, BIAS, GELU, SWIGLU], &convolutions()));
    let runs: Vec<_> = paths.into_iter().filter(|path| path.contains("runs of pixels")).collect();
    assert_ran(&runs, &["swapped", "share B", "share A", "halve", "K split"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn unaligned_rows_start_anywhere_in_a_sector() {
    // Each column count shifts its rows otherwise, and some rows start and end in one chunk.
    let columns = [1, 3, 9, 17, 62, 63, 65, 127, 130, 197, 257, 391];
    let cases = columns.map(|n| (Shape::matmul(&[2], [147, n, 64]), NT));
    for skew in [0, 1, 11] {
        let paths = Setup { skew, ..only("unaligned") }.check(trials(&[BF16, BIAS], &cases));
        assert_ran(&paths, &["ping-pong, unaligned", "2 consumers, unaligned"]);
    }
    let in_place = [BF16, BIAS].map(|flavor| in_place(flavor, [338, 841, 1216], NT));
    assert_ran(&only("unaligned").check(in_place), &["unaligned store, pairs halve"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_gated_pair_can_be_on_the_left() {
    let cases = [NT, NN, TN].map(|strides| (Shape::matmul(&[], [392, 328, 208]), strides));
    assert_ran(&only("swapped").check(trials(&[SWIGLU], &cases)), &["swapped"]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn sanitize_addressing() {
    let bare = |words| Setup { bare: true, ..only(words) };
    let small = Shape::convolution(Convolution::new().padding(1), &[3, 7, 7, 16], &[64, 3, 3, 16]);
    let odd = Trial::new(seeds().next().unwrap(), Shape::matmul(&[], [70, 197, 64]), BF16, NT);
    let paths = [
        bare("runs of pixels").check(trials(&[GELU], &[(small, NN)])),
        bare("unaligned").check([odd, in_place(BF16, [70, 131, 64], NT)]),
        bare("swapped").check(trials(&[SWIGLU], &[(Shape::matmul(&[], [80, 72, 64]), NT)])),
    ];
    assert_ran(&paths.concat(), &["runs of pixels", "unaligned", "swapped"]);
}
