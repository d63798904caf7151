//! Which Hopper kernel the cost model takes, and why it takes none.

use tilewright::Error;
use tilewright::element::bf16;
use tilewright::kernels::specs::gemm::hopper::*;
use tilewright::kernels::specs::gemm::{Checked, Problem, Tensor};
use tilewright::kernels::{Activation, Convolution, Flavor, Fusion, Product, Recipe};
use tilewright::layout::atom::Major;
use tilewright::layout::hopper::TensorMapSpec;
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

/// The fastest first, before the planner's correction.
fn ranked(problem: &Problem) -> Result<Vec<Choice>, Error> {
    let configs = configurations(&Recipe::new([problem.flavor])?, bundled_tilings);
    let mut all =
        choices(problem, &configs, &Properties::H100, &[132, 66, 30, 15], Output::Callers)?;
    all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(all)
}

fn best(problem: &Problem) -> Result<Choice, Error> {
    Ok(ranked(problem)?.remove(0))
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
        (Tiling { consumers: 3, ..Tiling::new([192, 208, 64], 3, 1) }, "is launched with 128"),
        (Tiling::new([192, 128, 64], 4, 1), "a multiple of 128 rows"),
        (Tiling::new([128, 128, 48], 4, 1), "96 bytes of K"),
        (Tiling { narrower: 16, ..Tiling::new([128, 128, 64], 4, 1) }, "cannot lose 128 columns"),
        (
            Tiling { narrower: 1, form: Form::Grouped, ..Tiling::new([128, 128, 64], 4, 1) },
            "can be narrower",
        ),
        (Tiling { piece_rows: 64, ..Tiling::new([128, 128, 64], 4, 1) }, "16 to 16, not 64"),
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
fn a_launch_takes_more_stages_only_in_room_that_it_leaves_free() {
    let configs = configurations(&Recipe::new(vec![BF16]).unwrap(), bundled_tilings);
    let end =
        |config: &Config, name| Tiles::new(config).unwrap().shared.region(name).unwrap().end();
    let ends = Vec::from_iter(configs.iter().map(|c| [end(c, "Slack"), end(c, "Staging")]));
    let mut over_buffers = 0;
    for sizes in [[120, 168, 1736], [512, 1280, 640], [512, 1280, 8192], [8192, 5000, 4096]] {
        let (problem, resident) = (matmul(sizes), [132, 66, 32, 15]);
        let all = choices(&problem, &configs, &Properties::H100, &resident, Output::Callers);
        for choice in all.unwrap() {
            let place = configs.iter().position(|config| *config == choice.config).unwrap();
            let ([m, _, k], [slack, staging]) = (choice.config.tiling.tile.data, ends[place]);
            let bytes = i64::from(choice.stages * (m + choice.width) * k * 2);
            let is_one_long_wave = sizes[0] <= 512 && sizes[2] > 640;
            assert!(bytes <= if is_one_long_wave { staging } else { slack }, "{choice}");
            over_buffers += usize::from(bytes > slack);
        }
    }
    assert!(over_buffers > 0);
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
    assert!(matches!(tiling.store, Store::Shifted | Store::Scattered), "{tiling}");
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

fn convolution(geometry: Convolution, input: &[usize], filter: &[usize]) -> Problem {
    let output = packed(&geometry.output_lengths(input, filter).unwrap());
    lower(&Product::convolution(geometry, packed(input), packed(filter), output))
}

fn input_map(problem: &Problem) -> TensorMapSpec {
    let maps = Mapping::new(problem, &best(problem).unwrap(), 0, &Properties::H100).unwrap().maps;
    maps.iter().find(|map| map.tensor == Tensor::A).unwrap().spec
}

#[test]
fn small_images_are_taken_in_runs_of_pixels() {
    let geometry = Convolution { stride: [1, 2], dilation: [1, 1], padding: [(1, 1), (2, 0)] };
    let map = input_map(&convolution(geometry, &[128, 7, 14, 512], &[512, 3, 3, 512]));
    // Along W, the last of 7 windows starts at 10, which is 3 before the last pixel.
    assert_eq!(map.windows().unwrap().0, [[-2, -1], [-3, -1]]);
    assert!(map.dimensions().iter().map(|d| (d.length, d.step)).eq([
        (512, 1),
        (14, 2),
        (7, 1),
        (128, 1)
    ]));
}

#[test]
fn taps_that_are_far_apart_are_taken_in_boxes() {
    for geometry in [Convolution::new().dilation(200), Convolution::new().padding(130)] {
        let problem = convolution(geometry, &[128, 500, 512], &[512, 3, 512]);
        assert_eq!(input_map(&problem).windows(), None);
    }
}

#[test]
fn a_kernel_without_clusters_takes_no_runs_of_pixels() {
    let problem = convolution(Convolution::new().padding(1), &[128, 7, 7, 64], &[128, 3, 3, 64]);
    let has_runs = |cluster| {
        let configs = [Config::new(BF16, Tiling::new([128, 128, 64], 4, cluster))];
        let all = choices(&problem, &configs, &Properties::H100, &[132, 66, 0, 0], Output::Callers);
        all.unwrap().iter().any(|choice| choice.to_string().contains("runs of pixels"))
    };
    assert!(has_runs(2) && !has_runs(1));
}

#[test]
fn pairs_can_share_the_rows_that_are_taken_by_phase() {
    let [a, b, d] = [[1001, 1005], [1005, 1003], [1001, 1003]].map(|lengths| packed(&lengths));
    let (problem, _) = lower(&Product::matmul(a, b, d)).repacked(&[Tensor::B], Major::Mn).unwrap();
    let leading = Vec::from_iter(ranked(&problem).unwrap()[..8].iter().map(Choice::to_string));
    let shares = |choice: &String| choice.contains("pairs share A, rows taken by phase");
    assert!(leading.iter().any(shares), "{leading:#?}");
}

#[test]
fn a_gated_pair_swaps_sides_to_fit_its_rows() {
    let (a, weight) = (packed(&[388, 4096]), packed(&[11008, 4096]).transpose().unwrap());
    let problem = lower(&Product::matmul(a, weight, packed(&[388, 11008])).swiglu());
    let choice = best(&problem).unwrap();
    assert!(388_u32.next_multiple_of(choice.width) < 448, "{choice}");
    let maps = Mapping::new(&problem, &choice, 0, &Properties::H100).unwrap().maps;
    let spec = |tensor| maps.iter().find(|map| map.tensor == tensor).unwrap().spec;
    assert_eq!(spec(Tensor::SecondWeight), spec(Tensor::B));
}

#[test]
fn halves_never_differ_by_more_than_a_step() {
    let configs = [Config::new(BF16, Tiling::new([128, 128, 64], 4, 2))];
    let halves = |problem: &Problem| {
        let all = choices(problem, &configs, &Properties::H100, &[132, 66, 0, 0], Output::Callers);
        all.unwrap().iter().any(|choice| choice.waves == Waves::LastHalved)
    };
    let taps =
        |channels| convolution(Convolution::new(), &[1, 20, 20, channels], &[128, 3, 3, channels]);
    assert!(halves(&matmul([256, 256, 3 * 64])) && halves(&taps(4 * 64)));
    assert!(!halves(&taps(3 * 64)));
}
