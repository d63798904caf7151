//! What the layout algebra costs: at run time, against hand-written index code, and in `cargo check`.

mod support;

use std::fmt::Write;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use support::race;
use tilewright::layout::{Layout, StaticLayout, Swizzle, Tiler};
use tilewright::{expect, layout, static_layout};

static_layout!(Nested = layout!(((4, 8, 4), (2, 2, 12)) : ((2, 104, 1664), (1, 832, 8))));
static_layout!(
    Swizzled = layout!((128, (64, 2)) : (64, (1, 8192))).swizzled(expect(Swizzle::new(3, 3, 3)))
);

fn main() {
    run_time();
    indexing();
    compile_time();
}

fn run_time() {
    let (a, b) = (layout!((12, 8, 6) : (200, 1, 20)), layout!((6, 4) : (4, 24)));
    let matrix = layout!((4096, 4096) : (4096, 1));
    let seconds = race([&mut || _ = black_box(black_box(&a).compose(black_box(&b))), &mut || {
        _ = black_box(black_box(&matrix).zipped_divide(Tiler::Sizes(&[128, 64])))
    }]);
    println!(
        "run time: compose {:.0} ns, zipped_divide {:.0} ns",
        seconds[0] * 1e9,
        seconds[1] * 1e9
    );
}

#[inline(never)]
fn sum(indices: &[u64], offset: impl Fn(u64) -> i64) -> i64 {
    indices.iter().map(|&index| offset(index)).sum()
}

fn indexing() {
    let indices: Vec<u64> = (0..4096).map(|i| i * 2_654_435_761 % 6144).collect();
    let nested = |i: u64| {
        assert!(i < 6144);
        (i % 4 * 2
            + i / 4 % 8 * 104
            + i / 32 % 4 * 1664
            + i / 128 % 2
            + i / 256 % 2 * 832
            + i / 512 * 8) as i64
    };
    let swizzled = |i: u64| {
        assert!(i < 16384);
        let plain = i % 128 * 64 + i / 128 % 64 + i / 8192 * 8192;
        (plain ^ (plain >> 3 & 56)) as i64
    };
    compare("6 leaves", &indices, |i| Nested::LAYOUT.offset(i as i64), nested);
    compare("swizzled", &indices, |i| Swizzled::SWIZZLED.offset(i as i64), swizzled);
    let at_run_time: Layout = black_box(Nested::LAYOUT);
    compare("6 leaves, not constant", &indices, |i| at_run_time.offset(i as i64), nested);
}

fn compare(name: &str, indices: &[u64], ours: impl Fn(u64) -> i64, by_hand: impl Fn(u64) -> i64) {
    assert_eq!(sum(indices, &ours), sum(indices, &by_hand));
    let seconds = race([&mut || _ = black_box(sum(black_box(indices), &ours)), &mut || {
        _ = black_box(sum(black_box(indices), &by_hand))
    }]);
    let [ours, by_hand] = seconds.map(|seconds| seconds * 1e9 / indices.len() as f64);
    println!("offset, {name}: {ours:.2} ns, by hand {by_hand:.2} ns");
}

const PRELUDE: &str = "#![allow(unused)]
use tilewright::layout::{analysis::*, atom::*, *};
use tilewright::{expect, layout, prove, static_layout};
const A: Layout = layout!((12, 8, 6) : (200, 1, 20));
const B: Layout = layout!((6, 4) : (4, 24));
const fn both(rows: i64, columns: i64, vector: i64) -> [Pattern; 2] {
    let along = layout!(((columns / vector, 8), (vector, rows / 8)) : ((rows * vector, 1), (rows, 8)));
    [Pattern::new(along, vector), Pattern::new(layout!((rows, columns) : (1, rows)), vector)]
}
const fn solved(rows: i64, columns: i64, bytes: i64, vector: i64, allowed: Allowed) -> Solution {
    expect(solve(&layout!((rows, columns) : (columns, 1)), bytes, &both(rows, columns, vector), allowed))
}
const SW: Swizzle = expect(Swizzle::new(2, 3, 3));
const TILE: SwizzledLayout = expect(SwizzleSpan::B128.tile([128, 256], Major::K, 2));
";

/// A name, how many copies are timed, and the item. `#` stands for the copy's number.
const CONSTANTS: [(&str, u32, &str); 12] = [
    ("composition", 2000, "const C#: Layout = expect(A.compose(&B));"),
    ("logical_divide", 500, "const C#: Layout = expect(A.logical_divide(Tiler::Whole(&B)));"),
    ("layout!", 500, "const C#: Layout = layout!((12, 8, 6) : (200 + #, 1, 20));"),
    ("static_layout!", 100, "static_layout!(S# = Layout::leaf(3000 + #, 1));"),
    ("proof, 128x256", 50, "prove!(both(128, 256, 8)[1].on(&TILE, 2).conflict_free());"),
    (
        "proof, 192x96",
        20,
        "prove!(both(192, 96, 8)[0].on(&layout!((192, 96) : (96, 1)).swizzled(SW), 2).conflict_free());",
    ),
    ("solve, 128x64 bf16", 10, "const C#: Solution = solved(128, 64, 2, 8, Allowed::Anything);"),
    (
        "solve, 128x256 bf16, wgmma",
        10,
        "const C#: Solution = solved(128, 256, 2, 8, Allowed::Wgmma);",
    ),
    ("solve, 128x96 bf16", 10, "const C#: Solution = solved(128, 96, 2, 8, Allowed::Anything);"),
    (
        "solve, 64x64 f32 transpose",
        4,
        "const C#: Solution = solved(64, 64, 4, 1, Allowed::Anything);",
    ),
    (
        "solve, 192x96 f32 transpose",
        2,
        "const C#: Solution = solved(192, 96, 4, 1, Allowed::Anything);",
    ),
    (
        "solve, 248x120 u8 transpose",
        2,
        "const C#: Solution = solved(248, 120, 1, 1, Allowed::Anything);",
    ),
];

/// Checks a crate that uses this one, with and without each kind of constant.
fn compile_time() {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("constants");
    let manifest = format!(
        "[workspace]\n[package]\nname = 'constants'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n\
         [dependencies]\ntilewright = {{ path = '{}', default-features = false }}\n",
        env!("CARGO_MANIFEST_DIR")
    );
    std::fs::create_dir_all(&root).unwrap();
    std::fs::write(root.join("Cargo.toml"), manifest).unwrap();
    let check = |source: &str| {
        let once = |_| {
            std::fs::write(root.join("lib.rs"), source).unwrap();
            let (mut cargo, start) = (Command::new(env!("CARGO")), children_seconds());
            cargo.args(["check", "--quiet"]).env("CARGO_INCREMENTAL", "0").current_dir(&root);
            assert!(cargo.status().unwrap().success());
            children_seconds() - start
        };
        (0..3).map(once).fold(f64::INFINITY, f64::min)
    };
    let empty = check(PRELUDE);
    for (name, copies, item) in CONSTANTS {
        let source = (0..copies).fold(PRELUDE.to_owned(), |mut source, copy| {
            writeln!(source, "{}", item.replace('#', &copy.to_string())).unwrap();
            source
        });
        println!(
            "cargo check, {name}: {:.2} ms",
            (check(&source) - empty) * 1e3 / f64::from(copies)
        );
    }
}

/// The CPU time of finished child processes, which other work on the machine hardly changes.
fn children_seconds() -> f64 {
    let status = std::fs::read_to_string("/proc/self/stat").expect("this benchmark needs Linux");
    let user_and_system = status.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}
