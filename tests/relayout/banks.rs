//! The exact count of a copy's bank conflicts, and the bounds that the docs state.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tilewright::ErrorKind;
use tilewright::kernels::specs::relayout::{
    Block, Element, Instruction, Launch, Observer, Path, Request, SharedAccess,
};
use tilewright::layout::analysis::{Conflicts, listed_conflicts};
use tilewright::layout::{Properties, Strided, Swizzle};

use crate::{cases, elements};

const CARD: &Properties = &Properties::H100;

/// Counts the blocks that it is shown, and holds each instruction to its proved bound.
#[derive(Default)]
struct Ledger {
    accesses: BTreeMap<SharedAccess, Conflicts>,
    /// Of the last block's instructions.
    hash: DefaultHasher,
}

impl Observer for Ledger {
    fn instruction(&mut self, instruction: &Instruction) {
        use SharedAccess::*;
        let &Instruction { access, bytes, ref places, .. } = instruction;
        let most = match (access, bytes) {
            (ReadFoldedRun, _) => 2,
            (ReadShare, _) => 3,
            (WriteTile, _) | (ReadWindow, 16) => 4,
            (ReadWindow, _) => 6,
            (ReadTile, _) => 16,
            _ => 1,
        };
        let found = listed_conflicts(places, bytes.into(), Swizzle::NONE).unwrap();
        assert!(found.degree <= most, "{found:?} in {instruction:?}");
        let sum = self.accesses.entry(access).or_default();
        (sum.degree, sum.passes) = (sum.degree.max(found.degree), sum.passes + found.passes);
        instruction.hash(&mut self.hash);
    }
}

/// Checks the first block, the last and one between, and returns the most passes for 128 bytes.
fn sample(launch: &Launch) -> f64 {
    let Path::Tiled { unit_bytes, units, .. } = launch.path else { return 0.0 };
    let passes = [0, launch.blocks / 3, launch.blocks - 1].map(|index| {
        let mut ledger = Ledger::default();
        Block::locate(launch, index).unwrap().move_tile(&mut ledger);
        ledger.accesses.values().map(|found| found.passes).sum::<i64>()
    });
    passes.into_iter().max().unwrap() as f64 * 128.0 / f64::from(units * unit_bytes)
}

/// Holds the report against a count of every block, and returns how many blocks it spared.
fn check_kinds(request: &Request, multiprocessors: u32) -> usize {
    let (mut card, mut ledger, mut spared) = (*CARD, Ledger::default(), 0);
    card.multiprocessors = multiprocessors;
    for launch in &request.plan(&card).unwrap() {
        let mut kinds = HashMap::new();
        for block in (0..launch.blocks).filter_map(|index| Block::locate(launch, index)) {
            ledger.hash = DefaultHasher::new();
            block.move_tile(&mut ledger);
            if let Some(earlier) = kinds.insert(block.kind(), ledger.hash.finish()) {
                assert_eq!(earlier, ledger.hash.finish(), "blocks of a kind differ: {request:?}");
                spared += 1;
            }
        }
    }
    let report = request.bank_conflicts(&card).unwrap();
    assert_eq!(BTreeMap::from_iter(report.accesses()), ledger.accesses, "{request:?}");
    spared
}

fn permute(lengths: &[usize], axes: &[usize], bytes: usize) -> Request {
    let src = Strided::row_major(lengths).unwrap().permute(axes).unwrap();
    let (src, dst) = (src.into(), Strided::row_major(src.lengths()).unwrap().into());
    Request { src, dst, element: Element::Bytes(bytes), addresses: [0; 2] }
}

/// These have folds, chains and halos.
#[test]
fn kinds_cover_every_block_of_ragged_permutes() {
    let mut spared = 0;
    for (src, dst) in cases::ragged_permutes() {
        for (bytes, addresses) in [(1, [0, 0]), (4, [4, 8])] {
            spared +=
                check_kinds(&Request { src, dst, element: Element::Bytes(bytes), addresses }, 8);
        }
    }
    // Long folds, whose tiles differ in little but their shifts.
    for lengths in [[3, 7, 1001, 128], [5, 3, 997, 130]] {
        let src = Strided::new(&lengths, &[131, 401, 3001, 1], 0).unwrap();
        let dst = Strided::column_major(&lengths).unwrap().into();
        spared += check_kinds(&Request { src: src.into(), dst, ..permute(&[1], &[0], 2) }, 132);
    }
    // A long chain, whose first tile starts as later ones do.
    spared += check_kinds(&permute(&[63, 5, 8192], &[2, 1, 0], 1), 8);
    assert!(spared > 500, "{spared}");
}

/// Wider units take fewer reads, so the planner settles for a few passes in each.
#[test]
fn an_aligned_transpose_conflicts_only_in_its_gathers() {
    for (bytes, most) in [(1, 1), (2, 2), (4, 4), (8, 4), (16, 4)] {
        for rows in [4096, 1 << 16] {
            let report = permute(&[8192, rows], &[1, 0], bytes).bank_conflicts(CARD).unwrap();
            report.at_most(most).unwrap();
            for (access, found) in report.accesses() {
                assert!(found.degree == 1 || access == SharedAccess::ReadTile, "{report:?}");
                if access == SharedAccess::WriteTile {
                    assert_eq!(found.passes as usize, 8192 * rows * bytes / 128);
                }
            }
        }
    }
}

/// Each lane gathers four f32 of one channel, so lanes that are 8 apart are 512 bytes apart.
#[test]
fn a_refusal_names_two_lanes_and_their_bank() {
    let report = permute(&[1 << 24, 4], &[1, 0], 4).bank_conflicts(CARD).unwrap();
    report.at_most(4).unwrap();
    assert_eq!(
        report.at_most(3).unwrap_err().to_string(),
        "4-way bank conflict in gathering from the tile, where 3 is allowed: lanes 0 and 8 of warp 0 \
         both use bank 0 (addresses 1024 and 1536, in a 4-byte access)"
    );
    assert_eq!(report.at_most(0).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_copy_without_a_tile_has_no_access() {
    for lengths in [[4096, 4096], [0, 4096]] {
        let report = permute(&lengths, &[0, 1], 4).bank_conflicts(CARD).unwrap();
        assert_eq!((report.accesses().count(), report.at_most(1).is_ok()), (0, true));
    }
}

#[test]
fn random_permutes_keep_to_their_passes() {
    let rng = &mut SmallRng::seed_from_u64(5);
    for (bytes, most, most_mean) in
        [(1, 24.0, 10.0), (2, 20.0, 8.0), (4, 12.0, 6.0), (8, 12.0, 6.0), (16, 12.0, 6.0)]
    {
        let mut all = Vec::new();
        while all.len() < 100 {
            let mut lengths = Vec::new();
            while lengths.iter().product::<usize>() < 1 << 24 {
                let length = 2_f64.powf(rng.random_range(1.0..10.0)) as usize;
                lengths.push(if rng.random() { length } else { length.next_power_of_two() });
            }
            let mut axes = Vec::from_iter(0..lengths.len());
            axes.shuffle(rng);
            let passes = sample(&permute(&lengths, &axes, bytes).plan(CARD).unwrap()[0]);
            assert!(passes <= most, "{passes} for {lengths:?} {axes:?} of {bytes} bytes");
            all.extend((passes > 0.0).then_some(passes));
        }
        let mean = all.iter().sum::<f64>() / all.len() as f64;
        assert!(mean <= most_mean, "{mean} for {bytes} bytes");
    }
}

proptest! {
    #![proptest_config(cases::config(400))]

    #[test]
    fn any_views_keep_to_their_degrees(
        (src, dst) in prop_oneof![cases::views(1 << 19), cases::views(1 << 25)],
        element in elements(),
    ) {
        for launch in (Request { src, dst, element, addresses: [0; 2] }).plan(CARD).unwrap() {
            sample(&launch);
        }
    }
}

proptest! {
    #![proptest_config(cases::config(150))]

    #[test]
    fn kinds_cover_every_block((src, dst) in cases::views(300_000), element in elements()) {
        check_kinds(&Request { src, dst, element, addresses: [0; 2] }, 132);
    }
}
