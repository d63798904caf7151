//! The bounds that docs/relayout.md states for the tiled kernel's shared memory, proved for each
//! of many plans by the bank-conflict analysis.

use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tilewright::kernels::specs::relayout::{Element, Launch, Path};
use tilewright::layout::Strided;

use crate::block::Use;
use crate::choices::plan;
use crate::ledger::Ledger;
use crate::{cases, elements};

fn most_degree(what: Use) -> i64 {
    match what {
        Use::WriteRun | Use::ReadRun | Use::WriteShare | Use::WriteWindow => 1,
        Use::ReadFoldedRun => 2,
        Use::ReadShare => 3,
        Use::WriteTile => 4,
        Use::ReadWindow => 6,
        Use::ReadTile => 16,
    }
}

/// Checks the first block, the last and one between, and returns the most passes for 128 bytes.
fn check(launch: &Launch) -> f64 {
    let Path::Tiled { unit_bytes, units, .. } = launch.path else { return 0.0 };
    let passes = [0, launch.blocks / 3, launch.blocks - 1].map(|block| {
        let ledger = Ledger::of(launch, block);
        for (&what, found) in &ledger.uses {
            assert!(found.degree <= most_degree(what), "{what:?}: {found:?} in {:?}", launch.path);
        }
        ledger.uses.values().map(|found| found.passes).sum::<i64>()
    });
    passes.into_iter().max().unwrap() as f64 * 128.0 / f64::from(units * unit_bytes)
}

fn plan_permute(lengths: &[usize], axes: &[usize], bytes: usize) -> Launch {
    let src = Strided::row_major(lengths).unwrap().permute(axes).unwrap();
    plan(src, Strided::row_major(src.lengths()).unwrap(), Element::Bytes(bytes))[0]
}

/// Wider units take fewer reads, so the planner settles for a few passes in each.
#[test]
fn an_aligned_transpose_conflicts_only_in_its_gathers() {
    for (bytes, most) in [(1, 1), (2, 2), (4, 4), (8, 4), (16, 4)] {
        for rows in [4096, 1 << 16] {
            let launch = plan_permute(&[8192, rows], &[1, 0], bytes);
            for (what, found) in Ledger::of(&launch, launch.blocks / 3).uses {
                let most = if what == Use::ReadTile { most } else { 1 };
                assert!(found.degree <= most, "{what:?}: {found:?} in {:?}", launch.path);
            }
        }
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
            let passes = check(&plan_permute(&lengths, &axes, bytes));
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
        for launch in plan(src, dst, element) {
            check(&launch);
        }
    }
}
