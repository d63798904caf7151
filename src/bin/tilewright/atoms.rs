//! Instruction atoms by name.

use std::sync::LazyLock;

use tilewright::Error;
use tilewright::element::ScalarKind::{self, Bf16, F8E4M3, F8E5M2, F16, F32, F64, I8, I32, U8};
use tilewright::layout::atom::{CopyAtom, Fragment, Major, MmaAtom, SwizzleSpan, wgmma_smem};
use tilewright::layout::hopper::Wgmma;

use crate::expression::choose;
use crate::value::Value;

enum Atom {
    Mma(Box<MmaAtom>),
    Copy(Box<CopyAtom>),
    Shared(Major, SwizzleSpan),
}

/// `ACCUMULATOR_INPUT`, and the two types.
const TYPES: [(&str, ScalarKind, ScalarKind); 11] = [
    ("f16_f16", F16, F16),
    ("f32_f16", F32, F16),
    ("f32_bf16", F32, Bf16),
    ("f32_tf32", F32, F32),
    ("f64_f64", F64, F64),
    ("s32_s8", I32, I8),
    ("s32_u8", I32, U8),
    ("f32_e4m3", F32, F8E4M3),
    ("f32_e5m2", F32, F8E5M2),
    ("f16_e4m3", F16, F8E4M3),
    ("f16_e5m2", F16, F8E5M2),
];

static ATOMS: LazyLock<Vec<(String, Atom)>> =
    LazyLock::new(|| TYPES.into_iter().flat_map(products).chain(copies()).chain(tiles()).collect());

pub fn part(name: &str, part: &str) -> Result<Value, Error> {
    Ok(match choose("atom", name, &ATOMS)? {
        Atom::Mma(atom) => {
            let MmaAtom { m, n, k, a, b, c, .. } = &**atom;
            let parts = [("a", (a, m, k)), ("b", (b, n, k)), ("c", (c, m, n))];
            let (partition, rows, columns) = *choose("part", part, &parts)?;
            Fragment::new(partition, *rows, *columns)?.into()
        }
        Atom::Copy(atom) => {
            (*choose("part", part, &[("src", atom.src), ("dst", atom.dst)])?).into()
        }
        Atom::Shared(major, span) => {
            let widths = [("b8", 1), ("b16", 2), ("b32", 4), ("b64", 8)];
            wgmma_smem(*major, *span, *choose("width", part, &widths)?)?.into()
        }
    })
}

fn products(
    (types, sum, input): (&str, ScalarKind, ScalarKind),
) -> impl Iterator<Item = (String, Atom)> {
    let shapes = [8, 16].into_iter().flat_map(|m| [4, 8, 16, 32].map(|k| (m, k)));
    let of_warps = shapes.filter_map(move |(m, k)| {
        let architecture = match (input, m) {
            (F8E4M3 | F8E5M2, 8) => return None,
            (F8E4M3 | F8E5M2, _) => 89,
            (F64, 16) => 90,
            _ => 80,
        };
        Some((architecture, MmaAtom::mma_sync(m, 8, k, input.bytes() as i64).ok()?))
    });
    let columns = (8..=256).step_by(8);
    let of_warpgroups =
        columns.filter_map(move |n| Some((90, *Wgmma::new(n, [input; 2], sum).ok()?.atom())));
    of_warps.chain(of_warpgroups).map(move |(architecture, atom)| {
        (
            format!("sm{architecture}_{}x{}x{}_{types}", atom.m, atom.n, atom.k),
            Atom::Mma(atom.into()),
        )
    })
}

fn copies() -> Vec<(String, Atom)> {
    let mut atoms = Vec::new();
    for (matrices, transposed) in
        [1, 2, 4].into_iter().flat_map(|count| [(count, false), (count, true)])
    {
        let suffix = if transposed { "_trans" } else { "" };
        let load = ("ld", CopyAtom::ldmatrix(matrices, transposed));
        for (verb, atom) in [load, ("st", CopyAtom::stmatrix(matrices, transposed))] {
            atoms.extend(atom.map(|atom| {
                (format!("{verb}matrix_x{matrices}{suffix}"), Atom::Copy(atom.into()))
            }));
        }
    }
    atoms
}

fn tiles() -> impl Iterator<Item = (String, Atom)> {
    let spans = ["inter", "sw32", "sw64", "sw128"].into_iter().zip(SwizzleSpan::ALL);
    spans.flat_map(|(swizzle, span)| {
        let named =
            |(mode, major)| (format!("sm90_smem_{mode}_{swizzle}"), Atom::Shared(major, span));
        [("k", Major::K), ("mn", Major::Mn)].map(named)
    })
}
