//! TMA's boxes, wgmma's descriptors and the shared-memory plan.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tilewright::element::ScalarKind;
use tilewright::layout::atom::{Major, SwizzleSpan};
use tilewright::layout::hopper::*;
use tilewright::layout::{Layout, Strided, SwizzledLayout, TileOrder};
use tilewright::{Error, layout};

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, reason: &str) {
    let error = result.err().expect("it should be refused");
    assert!(error.message().contains(reason), "{error}");
}

fn parse(text: &str) -> SwizzledLayout {
    text.parse().unwrap()
}

/// The PTX manual's fields for a tile of 128 rows and 64 of K, as (swizzle code, leading, stride).
#[test]
fn descriptors_have_the_documented_fields() {
    let k_major = [(0, 16 * 128, 128), (3, 16, 256), (2, 16, 512), (1, 16, 1024)];
    let mn_major = [(0, 128, 16 * 64), (3, 32 * 64, 256), (2, 64 * 64, 512), (1, 128 * 64, 1024)];
    for (major, fields) in [(Major::K, k_major), (Major::Mn, mn_major)] {
        for (span, (code, leading, stride)) in SwizzleSpan::ALL.into_iter().zip(fields) {
            let operand = WgmmaOperand::new(&span.tile([128, 64], major, 2).unwrap(), 2).unwrap();
            let expected: u64 = code << 62 | (stride / 16) << 32 | (leading / 16) << 16;
            assert_eq!(operand.descriptor_bits(), expected, "{major:?} {span:?}");
        }
    }
}

#[test]
fn wgmma_names_the_rule_that_a_layout_breaks() {
    let operand = |text, bytes| WgmmaOperand::new(&parse(text), bytes);
    assert_refused(operand("Sw<3,3,3> o 0 o (128,64):(72,1)", 2), "1152 bytes apart");
    assert_refused(operand("(128,64):(64,1)", 2), "row 1 is at byte 128, but is read from 16");
    assert_refused(operand("Sw<3,2,3> o 0 o (128,64):(64,1)", 2), "Sw<B,3,3>");
    assert_refused(operand("Sw<3,2,3> o 0 o (32,8):(1,32)", 4), "only 16-bit elements");
    assert_refused(operand("(64,8):(8,1)", 2), "K of 8 is no multiple of 16");
    assert_refused(Wgmma::new(40, [ScalarKind::I8; 2], ScalarKind::I32), "multiple of 16, not 40");
    assert_refused(Wgmma::new(8, [ScalarKind::Bf16; 2], ScalarKind::F16), "bf16 by bf16 into f16");
}

#[test]
fn tma_names_the_rule_that_a_tile_or_a_view_breaks() {
    let tile = |text| TmaTile::new(&parse(text), 2);
    assert_refused(tile("(8,64):(72,1)"), "144 bytes apart");
    assert_refused(tile("(8,4):(4,1)"), "rows have 8 bytes");
    assert_refused(tile("(8,64):(128,2)"), "no mode starts with stride 1");
    assert_refused(tile("Sw<3,3,3> o 0 o (8,32):(32,1)"), "its swizzle spans 128");
    assert_refused(tile("((2,2),64):((128,128),1)"), "boxes overlap");

    let map = |lengths: [usize; 2], strides: [isize; 2]| {
        let view = Strided::new(&lengths, &strides, 1000)?;
        TensorMapSpec::of_tiles(&view, ScalarKind::Bf16, &tile("(8,64):(64,1)")?)
    };
    assert_refused(map([9, 100], [100, 1]), "200 bytes is no multiple of 16");
    assert_refused(map([9, 100], [1, 16]), "has stride 16, not 1");
    assert_refused(map([9, 100], [-104, 1]), "-208 bytes is not from 0");
    assert_refused(map([9, 100], [104, 1]).unwrap().check_stores(), "rows of 200 bytes");
    assert!(map([1, 104], [3, 1]).unwrap().check_stores().is_ok());
}

#[test]
fn windows_start_and_end_near_the_edges_of_their_map() {
    let dimension = |length, stride| MapDimension { length, stride, ..MapDimension::UNIT };
    let channels = MapDimension { box_length: 64, ..dimension(64, 1) };
    let all = [channels, dimension(200, 64), dimension(9, 12800), dimension(2, 115_200)];
    let map = |rank: usize, first, counts, pixels| {
        TensorMapSpec::new(ScalarKind::F16, &all[..rank], SwizzleSpan::B128)?
            .of_windows(MapWindows { first, counts, pixels })
    };
    assert_eq!(map(4, [-1, 0], [200, 7], 96).unwrap().windows(), Some(([[-1, 0], [-1, -2]], 96)));
    assert_refused(map(3, [0, 0], [200, 9], 96), "4 dimensions, not 3");
    assert_refused(map(4, [0, 0], [200, 9], 1025), "not 1025");
    assert_refused(map(4, [0, 0], [200, 0], 96), "needs one along each axis");
    assert_refused(map(4, [-129, 0], [300, 9], 96), "300 windows from -129");
    assert_refused(map(4, [0, 0], [71, 9], 96), "a length of 200");
}

#[test]
fn a_plan_places_its_regions_and_counts_a_stage() {
    let tile = TmaTile::new(&swizzled_tile([64, 64], Major::K, 2).unwrap(), 2).unwrap();
    let start = SharedPlan::planner().buffers("Scales", 260, 4, 3).tiles("A", &tile, 3);
    let plan = start.ring("Ring", &["A", "Scales"], 2, 4).finish(1 << 16).unwrap();
    assert_eq!(plan.region("A").unwrap().offset, 1024);
    let ring = RegionKind::Ring { producers: 2, consumer_warps: 4, stage_bytes: 8192 + 260 };
    assert_eq!((plan.region("Ring").unwrap().kind, plan.bytes()), (ring, 1024 + 3 * 8192 + 48));

    assert_refused(start.finish(20_000), "(Scales 3 x 260, A 3 x 8192) needs 25600 bytes");
    assert_refused(start.ring("Ring", &["B"], 1, 4).finish(1 << 16), "no region `B`");
    let output = start.buffers("Output", 30_000, 128, 1);
    assert_refused(output.over(&["A"]).finish(1 << 16), "lies over only 24576");
    assert_refused(output.over(&["A", "Scales"]).finish(1 << 16), "does not follow");
    assert_refused(start.barriers("Done", 1, 1).over(&["A"]).finish(1 << 16), "share no memory");
}

#[test]
fn a_register_split_fits_the_registers_of_the_launch() {
    assert!(RegisterSplit::new([1, 2], [24, 240]).is_ok());
    assert_refused(RegisterSplit::new([1, 2], [32, 240]), "want 65536 registers");
    assert_refused(RegisterSplit::new([1, 2], [44, 224]), "multiples of 8");
    assert_eq!(RegisterSplit::most_for_consumers([1, 3], 32).unwrap().registers(), [32, 160]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// A box fills shared memory densely in its map's order, which must be where the layout looks.
    #[test]
    fn boxes_put_every_element_where_the_layout_has_it(
        inner in prop::sample::select(vec![8_i64, 24, 64, 512]),
        [rows, slabs, pad] in [1..40_i64, 1..4_i64, 0..3_i64],
        transposed in any::<bool>(),
    ) {
        let modes = [layout!((inner, slabs) : (1, inner * rows + 64 * pad)), layout!(rows : inner)];
        let layout = Layout::tuple(&modes).unwrap().select(&[transposed.into(), (!transposed).into()]).unwrap();
        let Ok(tile) = TmaTile::new(&layout.unswizzled(), 2) else {
            prop_assert!(inner * rows % 64 != 0, "{} is refused", layout);
            return Ok(());
        };
        let ([first, second], sides) = ([tile.order()[0], tile.order()[1]], tile.box_lengths());
        prop_assert_eq!(tile.boxes() * sides[0] * sides[1], layout.size());
        for (index, position) in (0..tile.boxes()).flat_map(|i| (0..sides[0] * sides[1]).map(move |p| (i, p))) {
            let mut at = tile.box_start(index);
            at[first] += position % sides[first];
            at[second] += position / sides[first];
            prop_assert_eq!(2 * layout.offset_at(&at[..2]), tile.box_offset(index) + 2 * position);
        }
    }

    #[test]
    fn an_order_visits_each_tile_once(tiles in [1..20_u32, 1..20, 1..4], band in 1..25_u32) {
        let order = TileOrder::new(tiles, band).unwrap();
        let mut visited: Vec<_> = (0..order.count()).map(|index| order.tile(index)).collect();
        visited.sort_unstable();
        let [rows, columns, batches] = tiles;
        let all = (0..rows * columns * batches).map(|i| [i / batches / columns, i / batches % columns, i % batches]);
        prop_assert!(all.eq(visited));
    }
}
