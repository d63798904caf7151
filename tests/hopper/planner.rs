//! Which Hopper kernel the cost model takes, and why it takes none.

use tilewright::Error;
use tilewright::element::bf16;
use tilewright::kernels::specs::gemm::hopper::*;
use tilewright::kernels::specs::gemm::{Checked, Problem, Tensor};
use tilewright::kernels::{Activation, Flavor, Fusion, Product, Recipe};
use tilewright::layout::atom::Major;
use tilewright::layout::{Properties, Strided};

const BF16: Flavor = Flavor::of::<bf16, bf16, bf16>();

fn packed(lengths: &[usize]) -> Strided {
    Strided::row_major(lengths).unwrap()
}

fn lower(product: &Product) -> Problem {
    Checked::new(product, BF16, None).unwrap().lower().unwrap().unwrap().problem
}

fn matmul([m, n, k]: [usize; 3]) -> Problem {
    lower(&Product::matmul(packed(&[m, k]), packed(&[n, k]).transpose().unwrap(), packed(&[m, n])))
}

fn best(problem: &Problem) -> Result<Choice, Error> {
    let configs = configurations(&Recipe::new([BF16])?, bundled_tilings);
    let all = choices(problem, &configs, &Properties::H100, &[132, 66, 30, 15], Output::Callers)?;
    Ok(all.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap())
}

#[test]
fn every_bundled_tiling_is_legal() {
    let recipe = Recipe::new([BF16, Flavor::of::<f32, f32, f32>(), Flavor::of::<i8, i8, i32>()]);
    for recipe in [recipe.unwrap(), Recipe::bundled()] {
        for config in configurations(&recipe, bundled_tilings) {
            Tiles::new(&config).unwrap_or_else(|error| panic!("{config:?}: {error}"));
        }
    }
}

#[test]
fn a_tiling_that_cannot_work_says_why() {
    for (tiling, reason) in [
        (Tiling::new([128, 256, 64], 5, 2), "bytes of shared memory"),
        (Tiling::new([256, 256, 32], 3, 1), "needs 288 registers"),
        (Tiling::new([192, 128, 64], 4, 1), "a multiple of 128 rows"),
        (Tiling::new([128, 128, 48], 4, 1), "96 bytes of K"),
        (Tiling { narrower: 16, ..Tiling::new([128, 128, 64], 4, 1) }, "cannot lose 128 columns"),
        (
            Tiling { narrower: 1, form: Form::Grouped, ..Tiling::new([128, 128, 64], 4, 1) },
            "can be narrower",
        ),
    ] {
        let error = Tiles::new(&Config::new(BF16, tiling)).unwrap_err();
        assert!(error.message().contains(reason), "{error}");
    }
}

#[test]
fn the_chosen_tile_keeps_most_of_the_card_busy() {
    for sizes in [[4096; 3], [1024; 3], [800, 9728, 896], [16, 14336, 4096], [5000, 704, 512]] {
        let (problem, card) = (matmul(sizes), Properties::H100);
        let choice = best(&problem).unwrap();
        let grid = Mapping::new(&problem, &choice, 0, &card).unwrap().grid;
        assert!((100..=card.multiprocessors).contains(&grid), "{sizes:?}: {grid} of {choice}");
    }
}

#[test]
fn a_tile_is_narrowed_to_fill_its_wave_and_stores_its_last_piece_by_another_map() {
    let problem = matmul([128 * 6, 168 * 22, 4096]);
    let tiling = Tiling { narrower: 9, ..Tiling::new([128, 208, 64], 4, 1) };
    let (configs, card) = ([Config::new(BF16, tiling)], Properties::H100);
    let all = choices(&problem, &configs, &card, &[132, 0, 0, 0], Output::Callers).unwrap();
    let choice = all.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap();
    assert_eq!(choice.width, 168, "{choice}");
    let maps = Mapping::new(&problem, &choice, 0, &card).unwrap().maps;
    let outputs = maps.iter().filter(|map| map.tensor == Tensor::Output);
    assert!(outputs.map(|map| map.spec.dimensions()[0].box_length).eq([64, 168 % 64]));
}

#[test]
fn a_kernel_with_a_bias_replaces_the_plain_one_of_its_tile() {
    let bias = BF16.with_fusion(Fusion::Affine(Activation::Identity));
    let count = |flavors: &[Flavor]| {
        configurations(&Recipe::new(flavors.to_vec()).unwrap(), bundled_tilings).len()
    };
    assert_eq!([count(&[BF16, bias]), count(&[bias, BF16])], [count(&[BF16]); 2]);
}

#[test]
fn odd_rows_are_taken_by_phase_once_the_other_operand_is_transposed() {
    let problem = matmul([4095; 3]);
    assert!(best(&problem).unwrap_err().message().contains("multiples of 16 bytes"));
    let (problem, _) = problem.repacked(&[Tensor::B], Major::Mn).unwrap();
    let choice = best(&problem).unwrap();
    let mapping = Mapping::new(&problem, &choice, 0, &Properties::H100).unwrap();
    let phases = mapping.maps.iter().filter(|map| map.tensor == Tensor::A);
    let ends = phases.map(|map| {
        let [depth, rows, ..] = map.spec.dimensions() else { unreachable!() };
        assert_eq!(map.offset % 16, 0);
        map.offset as usize / 2 + (rows.length - 1) * rows.stride as usize + depth.length
    });
    // Each phase ends with one of the last eight rows, and so none reads past the buffer.
    let mut ends: Vec<usize> = ends.collect();
    ends.sort_unstable();
    assert!(ends.into_iter().eq((4088..=4095).map(|rows| rows * 4095)));
}

#[test]
fn tma_never_stores_a_row_that_ends_inside_16_bytes() {
    let d = Strided::new(&[512, 1001], &[1008, 1], 0).unwrap();
    let product = Product::matmul(packed(&[512, 64]), packed(&[1001, 64]).transpose().unwrap(), d);
    let tiling = best(&lower(&product)).unwrap().config.tiling;
    assert!(tiling.form == Form::UnalignedOutput || tiling.store == Store::Scattered, "{tiling}");
}

#[test]
fn groups_are_not_cut_along_a_contiguous_mode() {
    let a = Strided::column_major(&[256, 64]).unwrap();
    let product = Product::grouped(a, packed(&[6, 64, 256]), packed(&[256, 256]));
    assert!(best(&lower(&product)).unwrap_err().message().contains("as groups need"));
}

#[test]
fn repacked_operands_merge_their_depth() {
    let (a, b) = (packed(&[64, 32, 64, 32]), packed(&[64, 32, 64, 32]));
    let problem = lower(&Product::einsum("aebf,dfce->abcd", a, b, packed(&[64; 4])));
    let (packed, repacks) = problem.repacked(&[Tensor::A, Tensor::B], Major::K).unwrap();
    assert!(!problem.is_matrix() && packed.is_matrix());
    assert!(repacks.iter().all(|repack| repack.packed.is_dense()));
}

#[test]
fn a_launch_never_has_more_clusters_than_the_card_runs_at_once() {
    let configs = configurations(&Recipe::new([BF16]).unwrap(), bundled_tilings);
    let (card, resident) = (Properties::H100, [132, 66, 28, 0]);
    for sizes in [[512, 896, 4864], [6153, 1024, 4096], [70, 300, 640]] {
        let problem = matmul(sizes);
        for choice in choices(&problem, &configs, &card, &resident, Output::Callers).unwrap() {
            let (grid, blocks) =
                (Mapping::new(&problem, &choice, 0, &card).unwrap().grid, choice.cluster.blocks());
            assert!(grid / blocks <= resident[blocks.ilog2() as usize], "{grid} of {choice}");
        }
    }
}

#[test]
fn a_last_wave_that_is_half_empty_is_halved_and_stores_nothing_twice() {
    let (problem, card) = (matmul([128 * 18 - 50, 256 * 11, 16384]), Properties::H100);
    let configs = [Config::new(BF16, Tiling::new([128, 256, 64], 4, 2))];
    let all = choices(&problem, &configs, &card, &[132, 66, 30, 15], Output::Callers).unwrap();
    let choice = all.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap();
    assert_eq!(choice.waves, Waves::LastHalved, "{choice}");
    let maps = Mapping::new(&problem, &choice, 0, &card).unwrap().maps;
    let outputs = maps.iter().filter(|map| map.tensor == Tensor::Output);
    // The last row of tiles has the first map, and the others stop where it starts.
    assert!(outputs.map(|map| map.spec.dimensions()[1].length).eq([128 * 18 - 50, 128 * 17 - 50]));
}
