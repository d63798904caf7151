//! The planners' choices and the tiles' proofs, without a GPU.

use super::*;
use crate::codegen::{Out, ToCuda};
use crate::element::{F8E4M3, ScalarKind, bf16, f16};
use crate::kernels::specs::gemm::{
    Addresses, Checked, Convolution, Flavor, HookOperands, Mode, Precision, Problem, Product,
};
use crate::layout::analysis::listed_conflicts;
use crate::layout::{Strided, Swizzle};

const CARD: Properties = Properties::H100;
const BF16: Flavor = Flavor::of::<bf16, bf16, bf16>();
const F32: Flavor = Flavor::of::<f32, f32, f32>();
const F64: Flavor = Flavor::of::<f64, f64, f64>();

fn packed(lengths: &[usize]) -> Strided {
    Strided::row_major(lengths).unwrap()
}

fn lowered(flavor: Flavor, product: &Product) -> Problem {
    Checked::new(product, flavor, None).unwrap().lower().unwrap().unwrap().problem
}

fn batched(batch: usize, sizes: [usize; 3]) -> Problem {
    batched_as(BF16, batch, sizes)
}

fn batched_as(flavor: Flavor, batch: usize, [m, n, k]: [usize; 3]) -> Problem {
    let [a, b, d] = [[m, k], [k, n], [m, n]].map(|[rows, columns]| packed(&[batch, rows, columns]));
    lowered(flavor, &Product::matmul(a, b, d))
}

fn convolution(geometry: Convolution, input: [usize; 4], filter: [usize; 4]) -> Problem {
    let output = packed(&geometry.output_lengths(&input, &filter).unwrap());
    lowered(BF16, &Product::convolution(geometry, packed(&input), packed(&filter), output))
}

fn best_tiled(problem: &Problem) -> Tiled {
    let plans = Tiled::plans(&CARD, problem).into_iter();
    plans.min_by(|one, other| one.seconds.total_cmp(&other.seconds)).unwrap()
}

fn loop_params(problem: &Problem) -> LoopParams {
    let hook = HookOperands::identity(ScalarKind::F32);
    best_tiled(problem).bind(&Addresses::default(), &hook, Out::NULL).next().unwrap()
}

#[test]
fn every_tile_fits_the_smallest_card_and_is_free_of_bank_conflicts() {
    let recipe = Recipe::new([
        BF16,
        Flavor::of::<f16, f16, f16>(),
        Flavor::of::<F8E4M3, F8E4M3, bf16>(),
        Flavor::of::<i8, i8, i32>(),
        F32,
        F32.with_precision(Precision::Fast),
        F64,
    ])
    .unwrap();
    let kernels = LoopKernel::all(&recipe);
    assert!(kernels.len() >= recipe.flavors().len());
    for kernel in kernels {
        let declared =
            kernel.declare(&recipe).unwrap_or_else(|error| panic!("{kernel:?}: {error}"));
        declared.definition().to_cuda("kernel").unwrap();
    }
    for kernel in WordKernel::all(&recipe) {
        kernel.declare(&recipe).unwrap().definition().to_cuda("kernel").unwrap();
    }
}

#[test]
fn copies_are_as_wide_as_strides_and_addresses_allow() {
    let copies = |problem: &Problem| {
        let LoopParams { a, b, .. } = loop_params(problem);
        [(a.width, a.mn_major), (b.width, b.mn_major)]
    };
    let mut aligned = batched(1, [256, 256, 256]);
    assert_eq!(copies(&aligned), [(16, false), (16, true)]);
    assert_eq!(copies(&batched(1, [256, 255, 258])), [(4, false), (2, true)]);
    aligned.alignment.b = 8;
    assert_eq!(copies(&aligned), [(16, false), (4, true)]);
}

#[test]
fn no_copy_straddles_the_padding() {
    let same = Convolution::new().padding(1);
    // Two pixels of 4 channels are contiguous and aligned, but only one may be inside.
    let params = loop_params(&convolution(same, [2, 16, 16, 4], [64, 2, 2, 4]));
    assert_eq!(params.a.width, 4);
    assert_eq!(params.padding.start, -2 * (16 * 4 + 4));
    assert_eq!(loop_params(&convolution(same, [2, 16, 16, 8], [64, 3, 3, 8])).a.width, 16);
}

#[test]
fn an_input_ends_after_its_highest_element() {
    let ends = |problem: &Problem| {
        let LoopParams { a, b, .. } = loop_params(problem);
        [a.end, b.end]
    };
    assert_eq!(ends(&batched(3, [5, 7, 9])), [2 * 3 * 5 * 9, 2 * 3 * 9 * 7]);
    let padded = convolution(Convolution::new().padding(2), [2, 9, 7, 3], [5, 3, 3, 3]);
    assert_eq!(ends(&padded), [2 * 2 * 9 * 7 * 3, 2 * 5 * 3 * 3 * 3]);
    let mut reversed = batched(1, [5, 7, 9]);
    reversed.rows[0].a *= -1;
    assert_eq!(ends(&reversed)[0], 2 * 9);
}

#[test]
fn only_a_small_output_has_its_depth_split() {
    let deep = best_tiled(&batched(1, [128, 126, 65536]));
    assert!(deep.grid[1] > 16, "{deep}");
    assert_eq!(deep.workspace_bytes, deep.grid[1] as usize * 128 * 128 * 4);
    assert_eq!(best_tiled(&batched(1, [4096; 3])).workspace_bytes, 0);
}

#[test]
fn f32_gains_from_whole_tiles_that_need_no_transposing() {
    let seconds = |size: usize, transposed: bool| {
        let (rows, columns) = (packed(&[size, size]), packed(&[size, size]).transpose().unwrap());
        let product = Product::matmul(if transposed { columns } else { rows }, rows, rows);
        best_tiled(&lowered(F32, &product)).seconds
    };
    assert!(seconds(4096, true) < seconds(4096, false));
    assert_eq!(seconds(4100, true), seconds(4100, false));
}

#[test]
fn many_splits_of_a_small_output_are_spread_over_threads() {
    let grid = |splits| Finish::plan(&CARD, &batched(1, [1, 4096, 8]), splits, false).unwrap().grid;
    assert_eq!([0, 1, 132].map(grid), [4, 4, 128]);
}

#[test]
fn more_modes_than_the_table_holds_are_refused() {
    let with_depth_modes = |count: usize| {
        let mut problem = batched(1, [8, 8, 8]);
        problem.depth = vec![Mode { len: 2, a: 1, b: 1, ..Mode::default() }; count];
        Tiled::plans(&CARD, &problem)
    };
    assert!(!with_depth_modes(21).is_empty());
    assert!(with_depth_modes(22).is_empty());
}

#[test]
fn small_matrices_share_a_block() {
    for size in 8..=96 {
        let problem = batched(10_000, [size; 3]);
        let small = &SmallBatch::plans(&CARD, &problem)[0];
        assert!(small.seconds < best_tiled(&problem).seconds, "{size}: {small}");
    }
    assert!(SmallBatch::plans(&CARD, &batched(100, [256; 3])).is_empty());
}

#[test]
fn tiny_tiles_take_any_strides_but_little_work() {
    let mut strided = batched(2, [118, 52, 104]);
    (strided.rows[0].a, strided.depth[0].a, strided.depth[0].b) = (-3, 354, 0);
    for problem in [batched(1, [1; 3]), batched(1, [63; 3]), strided] {
        let tiny = &Tiny::plans(&CARD, &problem)[0];
        assert!(tiny.seconds < best_tiled(&problem).seconds, "{tiny}");
    }
    for (batch, sizes) in [(1, [1024; 3]), (100_000, [8; 3]), (1, [16, 16, 1 << 20])] {
        assert!(Tiny::plans(&CARD, &batched(batch, sizes)).is_empty(), "{batch} of {sizes:?}");
    }
    let mut far = batched(1, [8; 3]);
    far.depth[0].b = 1 << 30;
    assert!(Tiny::plans(&CARD, &far).is_empty());
}

#[test]
fn word_tiles_take_wide_types_at_any_strides_and_bytes_in_whole_words() {
    let copies = |problem: &Problem| {
        let description = Words::plans(&CARD, problem).first()?.to_string();
        Some(description.split_once("copy ")?.1.split_once(" bytes")?.0.to_owned())
    };
    let mut strided = batched_as(F64, 2, [118, 52, 104]);
    assert_eq!(copies(&strided).unwrap(), "16 and 16");
    (strided.rows[0].a, strided.depth[0].a) = (-3, 354);
    assert_eq!(copies(&strided).unwrap(), "8 and 16");
    assert_eq!(copies(&batched_as(F32, 1, [64, 66, 64])).unwrap(), "16 and 4");
    assert_eq!(copies(&batched(1, [64; 3])), None);

    let bytes = |depth, b: Strided| {
        let product = Product::matmul(packed(&[32, depth]), b, packed(&[32, 32]));
        copies(&lowered(Flavor::of::<i8, i8, i32>(), &product))
    };
    let along_depth = |depth| bytes(depth, packed(&[32, depth]).transpose().unwrap());
    assert_eq!([48, 44].map(along_depth).map(Option::unwrap), ["16 and 16", "4 and 4"]);
    assert_eq!([along_depth(46), bytes(48, packed(&[48, 32]))], [None, None]);
}

#[test]
fn word_tiles_fit_a_grid_and_share_blocks_among_small_matrices() {
    for flavor in [F32, F64] {
        for (batch, sizes) in [(200_000, [8; 3]), (70_000, [33, 5, 70]), (1, [1 << 24, 9, 3])] {
            let problem = batched_as(flavor, batch, sizes);
            let plans = Words::plans(&CARD, &problem);
            assert!(plans[0].seconds < best_tiled(&problem).seconds, "{}", plans[0]);
            assert!(batch == 1 || plans[0].to_string().contains("persistent"), "{}", plans[0]);
            assert!(plans.iter().all(|plan| plan.blocks.grid[1..].iter().all(|&n| n < 1 << 16)));
        }
        let deep = &Words::plans(&CARD, &batched_as(flavor, 1, [32, 30, 1 << 18]))[0];
        let splits = deep.blocks.grid[1] as usize;
        assert!(splits > 16, "{deep}");
        assert_eq!(deep.workspace_bytes(), splits * 32 * 32 * flavor.output.bytes());
    }
}

#[test]
fn f32_stays_off_the_tensor_cores_where_f64_is_slow() {
    let (card, problem) = (Properties { capability: 89, ..CARD }, batched_as(F32, 1, [512; 3]));
    let words = &Words::plans(&card, &problem)[0];
    assert!(Tiled::plans(&card, &problem).iter().all(|tiled| tiled.seconds < words.seconds));
}

#[test]
fn shallow_tiles_need_whole_chunks_of_output_and_spread_evenly() {
    for sizes in [[2683, 1024, 33], [2683, 1020, 32]] {
        assert!(Shallow::plans(&CARD, &batched(1, sizes)).is_empty(), "{sizes:?}");
    }
    let mut skewed = batched(1, [2683, 1024, 31]);
    assert_eq!(Shallow::plans(&CARD, &skewed)[0].blocks.grid, [CARD.multiprocessors, 1, 1]);
    skewed.alignment.d = 8;
    assert!(Shallow::plans(&CARD, &skewed).is_empty());
}

#[test]
fn a_single_wave_leaves_no_room_for_more_than_a_fair_part() {
    for batch in [300, 500, 600] {
        let problem = batched(batch, [40, 48, 32]);
        let small = SmallBatch::plans(&CARD, &problem)[0].blocks;
        for blocks in [small, Bands::plans(&CARD, &problem)[0].blocks] {
            let held = residency::Residency::most(&CARD, blocks.shared_bytes, u32::MAX).blocks;
            assert_eq!(held, blocks.grid[0].div_ceil(CARD.multiprocessors), "{blocks:?}");
        }
    }
}

#[test]
fn bands_take_few_rows_and_odd_depths_but_no_large_product() {
    let ratio = |batch, sizes| {
        let problem = batched(batch, sizes);
        let small = SmallBatch::plans(&CARD, &problem).into_iter().map(|plan| plan.seconds);
        Bands::plans(&CARD, &problem)[0].seconds
            / small.fold(best_tiled(&problem).seconds, f64::min)
    };
    for tokens in [197, 257, 577, 1025] {
        for head in [32, 64, 80, 128] {
            assert!(ratio(512, [tokens, head, tokens]) < 1.0, "{tokens} tokens, heads of {head}");
            assert!(ratio(512, [4, 4 * tokens, head]) < 1.0, "4 rows, {tokens} by {head}");
        }
    }
    assert!(ratio(1, [4096; 3]) > 1.0);
    assert!(ratio(100_000, [9; 3]) > 1.0);
}

#[test]
fn bands_need_contiguous_lines_that_ascend() {
    let with = |change: fn(&mut Problem)| {
        let mut problem = batched(8, [197, 64, 197]);
        change(&mut problem);
        Bands::plans(&CARD, &problem).len()
    };
    assert!(with(|problem| problem.batch[0].a *= -1) > 0);
    assert_eq!(with(|problem| problem.rows[0].a *= -1), 0);
    assert_eq!(with(|problem| problem.depth[0].a = 2), 0);
    assert_eq!(with(|problem| problem.rows[0].a = 1 << 30), 0);
}

#[test]
fn first_layers_gather_from_patches() {
    for (channels, taps, stride, padding) in
        [(3, 7, 2, 3), (3, 3, 1, 1), (3, 4, 4, 0), (1, 5, 1, 2), (8, 7, 2, 3)]
    {
        let geometry = Convolution::new().stride(stride).padding(padding);
        let problem = convolution(geometry, [32, 224, 224, channels], [64, taps, taps, channels]);
        let patches = &FewChannels::plans(&CARD, &problem)[0];
        assert!(patches.seconds < best_tiled(&problem).seconds, "{geometry:?}: {patches}");
    }
}

#[test]
fn conflicts_are_bounded_for_every_pitch() {
    banks::prove_all_pitches().unwrap();
}

#[test]
fn unaligned_lines_are_read_without_conflicts() {
    for (line_bytes, start) in
        (2..=512_i64).step_by(2).flat_map(|bytes| (0..8).map(move |i| (bytes, 2 * i)))
    {
        let chunks = (line_bytes + 15) / 16;
        let address = |chunk: i64| {
            Some((start + chunk / chunks * line_bytes + chunk % chunks * 16) / 16 * 16)
        };
        for first in 0..chunks {
            let phase = Vec::from_iter((first..first + 8).map(address));
            assert_eq!(listed_conflicts(&phase, 16, Swizzle::NONE).unwrap().degree, 1);
        }
    }
}

#[test]
fn only_gathers_from_two_rows_of_a_window_conflict() {
    let passes = |channels, taps| {
        let geometry = Convolution::new().stride(2).padding(2);
        let problem = &convolution(geometry, [8, 224, 224, channels], [64, taps, taps, channels]);
        let windows = &window::Windows::of(&modes::simplified(problem)).unwrap();
        let gathering = &patch::Gathering::of(problem, windows).unwrap();
        patch::Patch::new(problem, windows, gathering, [16, 16]).unwrap().passes
    };
    // A read takes 16 elements of each window, which are two rows only in the first.
    assert_eq!([passes(2, 4), passes(4, 4), passes(8, 6)], [2.0, 1.0, 1.0]);
    let stem = passes(3, 7);
    assert!(1.0 < stem && stem <= 1.35, "{stem}");
}
