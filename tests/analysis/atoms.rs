//! Atoms against the fragment rules of PTX, and tiled copies against a model of the instructions.

use tilewright::layout::Layout;
use tilewright::layout::analysis::{Pattern, covers_once};
use tilewright::layout::atom::{
    CopyAtom, Fragment, Major, MmaAtom, SwizzleSpan, TiledCopy, TiledMma, wgmma_smem,
};
use tilewright::{ErrorKind, layout};

fn counts(fragment: &Fragment) -> [i64; 2] {
    [0, 1].map(|mode| fragment.partition().mode(mode).unwrap().size())
}

fn pairs(fragment: &Fragment) -> impl Iterator<Item = [i64; 2]> + use<> {
    let [threads, values] = counts(fragment);
    (0..threads).flat_map(move |thread| (0..values).map(move |value| [thread, value]))
}

fn place(fragment: &Fragment, pair: [i64; 2]) -> [i64; 2] {
    let (index, rows) = (fragment.partition().offset_at(&pair), fragment.shape()[0]);
    [index % rows, index / rows]
}

fn mma_sync(warps: Layout) -> TiledMma {
    TiledMma::new(&MmaAtom::mma_sync(16, 8, 16, 2).unwrap(), &warps).unwrap()
}

fn wgmma(n: i64, input_bytes: i64) -> TiledMma {
    TiledMma::new(&MmaAtom::wgmma(n, input_bytes).unwrap(), &layout!(2 : 1)).unwrap()
}

#[test]
fn every_wgmma_accumulator_follows_ptx() {
    for n in (8..=256).step_by(8) {
        let c = wgmma(n, 2).c(128, n).unwrap();
        assert_eq!(counts(&c), [256, n / 2]);
        for [t, i] in pairs(&c) {
            let expected =
                [16 * (t / 32) + t % 32 / 4 + 8 * (i / 2 % 2), 8 * (i / 4) + 2 * (t % 4) + i % 2];
            assert_eq!(place(&c, [t, i]), expected);
        }
    }
    assert!([0, 4, 12, 264].iter().all(|&n| MmaAtom::wgmma(n, 2).is_err()));
}

#[test]
fn operands_follow_ptx_for_every_input_size() {
    for (bytes, k, run) in [(1, 32, 4), (2, 16, 2), (4, 8, 1), (8, 16, 1)] {
        let warp =
            TiledMma::new(&MmaAtom::mma_sync(16, 8, k, bytes).unwrap(), &Layout::UNIT).unwrap();
        let warpgroup = (bytes < 8).then(|| wgmma(8, bytes).a(128, k).unwrap());
        for a in [warp.a(16, k).unwrap()].into_iter().chain(warpgroup) {
            for [t, i] in pairs(&a) {
                let (row, column) = (
                    t % 32 / 4 + 8 * (i / run % 2),
                    t % 4 * run + i % run + 4 * run * (i / run / 2),
                );
                assert_eq!(place(&a, [t, i]), [16 * (t / 32) + row, column]);
            }
        }
        let b = warp.b(8, k).unwrap();
        assert!(pairs(&b).all(
            |[t, i]| place(&b, [t, i]) == [t / 4, t % 4 * run + i % run + 4 * run * (i / run)]
        ));
    }
    assert_eq!(MmaAtom::mma_sync(16, 8, 32, 2).unwrap_err().kind(), ErrorKind::Hardware);
}

#[test]
fn shared_atoms_exchange_16_byte_pieces_by_address_bits() {
    for (span, bytes) in
        SwizzleSpan::ALL.into_iter().flat_map(|span| [1, 2, 4].map(|bytes| (span, bytes)))
    {
        let [by_k, by_mn] =
            [Major::K, Major::Mn].map(|major| wgmma_smem(major, span, bytes).unwrap());
        for (row, column) in
            (0..8).flat_map(|row| (0..span.bytes() / bytes).map(move |column| (row, column)))
        {
            let address = row * span.bytes() + column * bytes;
            let expected = (address ^ (address >> 7 << 4 & (span.bytes() - 1))) / bytes;
            assert_eq!(
                [by_k.offset_at(&[row, column]), by_mn.offset_at(&[column, row])],
                [expected; 2]
            );
        }
    }
}

#[test]
fn each_warp_of_a_tiled_mma_holds_the_operands_of_its_own_sums() {
    let mma = mma_sync(layout!((3, 2) : (2, 1)));
    let [a, b, c] = [mma.a(96, 32), mma.b(48, 32), mma.c(96, 48)].map(Result::unwrap);
    covers_once(c.partition(), &[96, 48]).unwrap();
    let lines = |fragment: &Fragment, warp: i64, axis: usize| {
        let own = pairs(fragment).filter(|pair| pair[0] / 32 == warp);
        own.map(|pair| place(fragment, pair)[axis]).collect::<std::collections::BTreeSet<_>>()
    };
    for warp in 0..6 {
        assert_eq!(
            (lines(&a, warp, 0), lines(&b, warp, 0)),
            (lines(&c, warp, 0), lines(&c, warp, 1))
        );
        assert_eq!(place(&c, [32 * warp, 0]), [16 * (warp / 2), 8 * (warp % 2)]);
        assert_eq!((lines(&a, warp, 1).len(), lines(&b, warp, 1).len()), (32, 32));
    }
    assert!(
        mma.c(100, 48).unwrap_err().message().contains("[48,16], which does not divide [100,48]")
    );
    assert!(TiledMma::new(&MmaAtom::wgmma(8, 2).unwrap(), &layout!((2, 2) : (1, 1))).is_err());
}

#[test]
fn a_tiled_copy_gives_each_thread_its_patch() {
    let copy =
        TiledCopy::new(&layout!((16, 12) : (12, 1)), &layout!((1, 8) : (0, 1)), [64, 96]).unwrap();
    covers_once(copy.src.partition(), &[64, 96]).unwrap();
    assert!(
        pairs(&copy.src)
            .all(|[t, v]| place(&copy.src, [t, v]) == [t / 12 + 16 * (v / 8), t % 12 * 8 + v % 8])
    );
    Pattern::new(*copy.src.partition(), 8)
        .on(&layout!((64, 96) : (4096, 1)).unswizzled(), 2)
        .coalesced()
        .unwrap();
}

#[test]
fn matrix_copies_name_the_rows_that_the_instruction_moves() {
    let mma = mma_sync(layout!((2, 2) : (1, 2)));
    let fragments = [mma.a(64, 32), mma.b(32, 32), mma.c(64, 48), wgmma(96, 2).c(128, 96)];
    for (registers, matrices) in
        fragments.map(Result::unwrap).into_iter().flat_map(|f| [(f, 1), (f, 2), (f, 4)])
    {
        for transposed in [false, true] {
            let atom = |make: fn(i64, bool) -> Result<CopyAtom, _>| {
                make(matrices, transposed).unwrap().in_elements(2).unwrap()
            };
            let load = TiledCopy::loading(&atom(CopyAtom::ldmatrix), &registers).unwrap();
            assert_eq!(
                TiledCopy::storing(&atom(CopyAtom::stmatrix), &registers).unwrap().dst,
                load.src
            );
            for [t, v] in pairs(&registers) {
                let (instruction, matrix) = (v / (2 * matrices), v / 2 % matrices);
                let (major, minor) = (t % 32 / 4, t % 4 * 2 + v % 2);
                let (row, column) = if transposed { (minor, major) } else { (major, minor) };
                let named = [t / 32 * 32 + 8 * matrix + row, 8 * instruction + column];
                assert_eq!(place(&load.src, named), place(&registers, [t, v]));
            }
        }
    }
    assert!(CopyAtom::ldmatrix(4, true).unwrap().in_elements(4).is_err());
}

#[test]
fn an_accumulator_becomes_the_next_a_operand() {
    for mma in [mma_sync(layout!(4 : 1)), wgmma(96, 2)] {
        let (c, a) = (mma.c(256, 96).unwrap(), mma.a(256, 96).unwrap());
        let values = c.values_for(&a).unwrap();
        assert!(pairs(&a).all(|[t, v]| place(&c, [t, values.offset(v)]) == place(&a, [t, v])));
    }
    let (c, a) = (wgmma(64, 1).c(128, 64).unwrap(), wgmma(64, 1).a(128, 64).unwrap());
    assert!(c.values_for(&a).unwrap_err().message().contains("needs a shuffle"));
    let sources = c.sources_for(&a).unwrap();
    assert!(pairs(&a).all(
        |pair| c.partition().offset(sources.offset_at(&pair)) == a.partition().offset_at(&pair)
    ));
    let split = mma_sync(layout!((2, 2) : (1, 2)));
    assert!(split.c(64, 64).unwrap().values_for(&split.a(64, 64).unwrap()).is_err());
}

#[test]
fn a_fragment_knows_its_rows_and_who_shares_them() {
    let c = mma_sync(layout!((2, 3) : (1, 2))).c(64, 48).unwrap();
    let (rows, columns) = (c.rows().unwrap(), c.columns().unwrap());
    assert!(
        pairs(&c).all(|pair| [rows.offset_at(&pair), columns.offset_at(&pair)] == place(&c, pair))
    );
    let sharing = (0..192).filter(|&thread| place(&c, [thread, 0])[0] == 0);
    assert!(c.threads_sharing_a_row().unwrap().offsets().eq(sharing));
    let by_row = c.values_by_row().unwrap();
    assert_eq!((by_row.mode(0).unwrap().size(), by_row.right_inverse().size()), (4, 16));
    for (i, j) in (0..4).flat_map(|i| (0..4).map(move |j| (i, j))) {
        let at = |i, j| place(&c, [77, by_row.offset_at(&[i, j])]);
        assert_eq!(at(i, j), [at(i, 0)[0], at(0, j)[1]]);
    }
}
