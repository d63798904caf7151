//! The analyses look at one period. Here they are held against a count of every instruction.

use std::collections::BTreeSet;

use proptest::prelude::*;
use tilewright::layout::analysis::{Access, covers_once};
use tilewright::layout::{Layout, Swizzle, SwizzledLayout};
use tilewright::{ErrorKind, layout};

use crate::random::{self, config};

/// The bytes of each group of `group` threads in each instruction, or `None` if one is misaligned.
fn groups(
    starts: &SwizzledLayout,
    element: i64,
    vector: i64,
    group: i64,
) -> Option<Vec<BTreeSet<i64>>> {
    let offsets: Vec<_> = starts.offsets().collect();
    let bytes = |&offset: &i64| offset * element..(offset + vector) * element;
    let instructions = offsets.chunks(starts.mode(0).unwrap().size() as usize);
    let groups = instructions.flat_map(|threads| threads.chunks(group as usize));
    let aligned = offsets.iter().all(|offset| offset % vector == 0);
    aligned.then(|| groups.map(|group| group.iter().flat_map(bytes).collect()).collect())
}

fn units(bytes: &BTreeSet<i64>, unit: i64) -> BTreeSet<i64> {
    bytes.iter().map(|byte| byte.div_euclid(unit)).collect()
}

pub fn counted_conflicts(starts: &SwizzledLayout, element: i64, vector: i64) -> Option<i64> {
    let phases = groups(starts, element, vector, (128 / (element * vector)).min(32))?;
    let depth = |bytes| {
        let mut banks = [0; 32];
        units(bytes, 4).iter().for_each(|word| banks[word.rem_euclid(32) as usize] += 1);
        banks.into_iter().max()
    };
    phases.iter().filter_map(depth).max()
}

prop_compose! {
    fn access()(
        leaves in random::layout(1024, -8..40),
        threads in 1..6_usize,
        (element, vector) in (0..5_u32, 0..5_u32).prop_map(|(e, v)| (1_i64 << e, 1_i64 << v.min(4 - e))),
        (bits, base, gap, left) in (0..4_i64, 0..5_i64, 0..3_i64, prop::bool::weighted(0.2)),
        start in prop_oneof![Just(0), -9..200_i64],
        aligned in prop::bool::weighted(0.9),
    ) -> (SwizzledLayout, i64, i64) {
        let scale = if aligned { vector } else { 1 };
        let strides: Vec<_> = leaves.strides().iter().map(|stride| stride * scale).collect();
        let flat = Layout::flat(leaves.sizes(), &strides).unwrap();
        let layout = flat.group(0, threads.min(flat.rank())).unwrap();
        let swizzle = Swizzle::new(bits, base, if left { -bits - gap } else { bits + gap }).unwrap();
        (SwizzledLayout::new(swizzle, start * scale, &layout).unwrap(), element, vector)
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn bank_conflicts_match_a_full_count((starts, element, vector) in access()) {
        let access = Access::starts(&starts, element, vector);
        let expected = counted_conflicts(&starts, element, vector);
        prop_assert_eq!(access.bank_conflicts().ok(), expected);
        prop_assert_eq!(access.conflict_free().is_ok(), expected == Some(1));
    }

    #[test]
    fn sectors_match_a_full_count((starts, element, vector) in access()) {
        let (access, warps) = (Access::starts(&starts, element, vector), groups(&starts, element, vector, 32));
        let most = warps.iter().flatten().map(|bytes| units(bytes, 32).len() as i64).max();
        prop_assert_eq!(access.sectors().ok(), most);
        let is_tight = |bytes: &BTreeSet<i64>| units(bytes, 32).len() == bytes.len().div_ceil(32);
        prop_assert_eq!(access.coalesced().is_ok(), warps.is_some_and(|all| all.iter().all(is_tight)));
    }

    #[test]
    fn the_widest_vector_is_contiguous_and_aligned(values in random::layout(64, -3..9), pitch in 0..33_i64) {
        let offsets = Layout::tuple(&[layout!(4 : pitch), values])?;
        let is_legal = |&vector: &i64| (0..4).all(|thread| {
            let own: Vec<_> = values.offsets().map(|offset| thread * pitch + offset).collect();
            let is_run = |run: &[i64]| run[0] % vector == 0 && run.iter().copied().eq(run[0]..run[0] + vector);
            own.chunks(vector as usize).all(is_run)
        });
        let widest = [8, 4, 2, 1].into_iter().find(is_legal);
        prop_assert_eq!(Access::widest_vector(&offsets.unswizzled(), 2).ok(), widest);
    }

    #[test]
    fn coverage_matches_a_full_count(partition in random::layout(200, -1..9), spare in 0..2_i64) {
        let size = partition.size() + spare;
        let mut offsets: Vec<_> = partition.offsets().collect();
        offsets.sort_unstable();
        prop_assert_eq!(covers_once(&partition, &[size]).is_ok(), offsets.into_iter().eq(0..size));
    }
}

#[test]
fn a_failed_proof_gives_a_witness() {
    let message = |result: Result<(), tilewright::Error>| result.unwrap_err().to_string();
    let rows = layout!((64, 16) : (64, 1)).unswizzled();
    assert_eq!(
        message(Access::new(&rows, 2, 8).conflict_free()),
        "8-way bank conflict in (64,16):(64,1): lanes 0 and 1 of warp 0 both use bank 0 \
         (elements 0 and 64, in their 16-byte access number 0)"
    );
    let odd = layout!((32, 4) : (6, 1)).unswizzled();
    assert!(
        message(Access::new(&odd, 4, 4).conflict_free())
            .contains("thread 1 starts a vector at element 6")
    );
    assert!(
        message(Access::new(&rows, 2, 8).coalesced())
            .contains("warp 0 touches more sectors than it needs, by 16")
    );
    let shared = message(covers_once(&layout!((4, 4) : (1, 2)), &[4, 4]));
    assert!(
        shared.ends_with("element (2,0) is both value 0 of thread 2 and value 1 of thread 0"),
        "{shared}"
    );
    assert!(
        message(covers_once(&layout!((4, 2) : (1, 8)), &[4, 4])).ends_with("no thread has (0,1)")
    );
}

#[test]
fn impossible_accesses_are_refused() {
    let rows = layout!((32, 8) : (64, 1));
    let split = rows.swizzled(Swizzle::new(3, 2, 3).unwrap());
    for access in [
        Access::new(&rows.unswizzled(), 4, 8),
        Access::new(&rows.unswizzled(), 4, 3),
        Access::new(&rows.unswizzled(), -4, -1),
        Access::new(&layout!((32, 8) : (1, 32)).unswizzled(), 2, 8),
        Access::new(&split, 2, 8),
        Access::new(&layout!(2048 : 1).unswizzled(), 4, 1),
    ] {
        assert_eq!(access.bank_conflicts().unwrap_err().kind(), ErrorKind::Hardware);
    }
    assert_eq!(Access::widest_vector(&split, 2), Ok(4));
}

#[test]
fn the_work_does_not_grow_with_the_tile() {
    let starts = layout!((1024, 1_i64 << 40) : (96, 8)).swizzled(Swizzle::new(2, 3, 3).unwrap());
    assert_eq!(Access::starts(&starts, 2, 8).bank_conflicts(), Ok(1));
}
