//! The solver finds the known answers, and nothing that it tries beats what it returns.

use proptest::prelude::*;
use tilewright::layout::analysis::{Allowed, Pattern, solve, solve_swizzle};
use tilewright::layout::hopper::WgmmaOperand;
use tilewright::layout::{Layout, StaticLayout, Swizzle, SwizzledLayout};
use tilewright::{ErrorKind, layout, prove, static_layout};

use crate::accesses::counted_conflicts;
use crate::random::config;

/// Consecutive threads take consecutive vectors of a row.
const fn along_rows(rows: i64, columns: i64, vector: i64) -> Pattern {
    let partition =
        layout!(((columns / vector, 8), (vector, rows / 8)) : ((rows * vector, 1), (rows, 8)));
    Pattern::new(partition, vector)
}

/// Consecutive threads take one vector from consecutive rows, as the lanes of ldmatrix do.
const fn down_columns(rows: i64, columns: i64, vector: i64) -> Pattern {
    Pattern::new(layout!((rows, columns) : (1, rows)), vector)
}

const fn both(rows: i64, columns: i64, vector: i64) -> [Pattern; 2] {
    [along_rows(rows, columns, vector), down_columns(rows, columns, vector)]
}

fn solved([rows, columns]: [i64; 2], bytes: i64, vector: i64, allowed: Allowed) -> SwizzledLayout {
    let tile = layout!((rows, columns) : (columns, 1));
    solve_swizzle(&tile, bytes, &both(rows, columns, vector), allowed).unwrap()
}

static_layout!(
    Smem = solve_swizzle(&layout!((128, 96) : (96, 1)), 2, &both(128, 96, 8), Allowed::Anything)
);
prove!(down_columns(128, 96, 8).on(&Smem::SWIZZLED, 2).conflict_free());

#[test]
fn the_known_answers_are_found() {
    for (tile, bytes, vector, expected) in [
        ([128, 64], 2, 8, "Sw<3,3,3> o 0 o (128,64):(64,1)"),
        ([128, 32], 2, 8, "Sw<2,3,3> o 0 o (128,32):(32,1)"),
        ([128, 16], 2, 8, "Sw<1,3,3> o 0 o (128,16):(16,1)"),
        ([64, 128], 2, 8, "Sw<3,3,4> o 0 o (64,128):(128,1)"),
        ([128, 128], 1, 16, "Sw<3,4,3> o 0 o (128,128):(128,1)"),
        ([128, 32], 4, 4, "Sw<3,2,3> o 0 o (128,32):(32,1)"),
        ([32, 32], 4, 1, "Sw<5,0,5> o 0 o (32,32):(32,1)"),
        ([64, 64], 4, 1, "Sw<5,0,6> o 0 o (64,64):(64,1)"),
        ([64, 64], 2, 1, "Sw<5,1,5> o 0 o (64,64):(64,1)"),
        ([64, 72], 2, 8, "(64,72):(72,1)"),
        ([128, 96], 2, 8, "Sw<2,3,3> o 0 o (128,96):(96,1)"),
    ] {
        assert_eq!(solved(tile, bytes, vector, Allowed::Anything).to_string(), expected);
    }
    assert_eq!(Smem::SWIZZLED, solved([128, 96], 2, 8, Allowed::Anything));
}

#[test]
fn it_pads_by_the_least_where_no_swizzle_helps() {
    // A warp reads 16 neighbours from each of two rows, so the rows must be 16 banks apart.
    let patterns = [Pattern::new(layout!(((2, 16)) : ((1, 32))), 1)];
    let solution = solve_swizzle(&layout!((32, 40) : (40, 1)), 4, &patterns, Allowed::Anything);
    assert_eq!(solution, Ok(layout!((32, 40) : (48, 1)).unswizzled()));
}

#[test]
fn it_can_be_held_to_the_hardware() {
    let wide = solved([64, 128], 2, 8, Allowed::Wgmma);
    assert_eq!(wide.to_string(), "Sw<3,3,3> o 0 o (64,(64,2)):(64,(1,4096))");
    let load = [down_columns(64, 72, 8)];
    let tile = layout!((64, 72) : (72, 1));
    assert_eq!(solve_swizzle(&tile, 2, &load, Allowed::Tma), Ok(tile.unswizzled()));
    assert!(
        solve(&tile, 2, &load, Allowed::Wgmma)
            .unwrap_err()
            .message()
            .contains("wgmma cannot address")
    );
    let odd =
        solve_swizzle(&layout!((64, 96) : (96, 1)), 2, &[down_columns(64, 96, 8)], Allowed::Wgmma);
    assert_eq!(odd.unwrap().swizzle().bits(), 2);
    WgmmaOperand::new(&odd.unwrap(), 2).unwrap();
}

#[test]
fn what_remains_is_reported() {
    let (tile, patterns) = (layout!((32, 32) : (32, 1)), both(32, 32, 1));
    assert_eq!(solve(&tile, 4, &patterns, Allowed::Tma).unwrap().conflicts(), [1, 4]);
    let error = solve_swizzle(&tile, 4, &patterns, Allowed::Tma).unwrap_err();
    assert!(error.message().contains("fails pattern 1: 4-way bank conflict"), "{error}");
    let pairs = [Pattern::new(layout!((32, 2) : (1, 32)), 2)];
    let odd = solve(&layout!((32, 33) : (33, 1)), 4, &pairs, Allowed::Anything).unwrap_err();
    assert!(
        odd.message().contains("(32,2):(33,1): thread 1 starts a vector at element 33"),
        "{odd}"
    );
    assert_eq!(solve(&tile, 4, &[], Allowed::Anything).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(
        solve(&tile, 4, &both(64, 32, 1), Allowed::Anything).unwrap_err().kind(),
        ErrorKind::OutOfRange
    );
}

fn counted(tile: &SwizzledLayout, bytes: i64, patterns: &[Pattern]) -> Vec<i64> {
    let count = |pattern: &Pattern| {
        let offsets = tile.compose(&pattern.partition).unwrap();
        let [threads, values] = [0, 1].map(|mode| offsets.mode(mode).unwrap().size());
        let firsts = layout!((threads, values / pattern.vector) : (1, threads * pattern.vector));
        counted_conflicts(&offsets.compose(&firsts).unwrap(), bytes, pattern.vector).unwrap()
    };
    patterns.iter().map(count).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: config().cases / 20, ..config() })]

    #[test]
    fn no_swizzle_or_padding_beats_the_solution(
        (rows, vectors) in (1..7_i64, 1..14_i64),
        (bytes, vector) in prop::sample::select(&[(2, 8), (2, 2), (2, 1), (4, 1), (4, 2), (8, 1)][..]),
        rivals in prop::collection::vec((1..6_i64, 0..3_i64, 0..4_i64, 1..9_i64), 8),
    ) {
        let (rows, columns) = (8 * rows, vectors * vector);
        let (tile, patterns) = (Layout::row_major(&[rows, columns])?, both(rows, columns, vector));
        let solution = solve(&tile, bytes, &patterns, Allowed::Anything)?;
        prop_assert_eq!(solution.conflicts(), counted(&solution.layout, bytes, &patterns));
        prop_assert_eq!(solution.layout.offsets().collect::<std::collections::BTreeSet<_>>().len() as i64, tile.size());
        for (bits, base, gap, padding) in rivals {
            let swizzle = Swizzle::new(bits, base + i64::from((vector.max(4 / bytes)).ilog2()), bits + gap)?;
            let padded = layout!((rows, columns) : (columns + padding * vector, 1));
            for rival in [tile.swizzled(swizzle), padded.unswizzled()] {
                let sum = |degrees: &[i64]| degrees.iter().sum::<i64>();
                prop_assert!(sum(solution.conflicts()) <= sum(&counted(&rival, bytes, &patterns)), "{rival}");
            }
        }
    }
}
