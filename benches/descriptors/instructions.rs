//! Counts the instructions of index code, generated and hand-written. Each function reads one
//! element through a map, or gives 0 for padding.

use std::hint::black_box;
use std::process::Command;

use tilewright::codegen::ToCuda;
use tilewright::layout::descriptor::*;
use tilewright::layout::index::Extent;
use tilewright::layout::{Layout, Swizzle};
use tilewright::{Error, MultiIndex, expect, layout, static_descriptor, tri};

const fn im2col(lengths: &[Extent; 4]) -> Result<Descriptor<2>, Error> {
    tri!(Descriptor::<4>::packed(lengths)).im2col(&[Slide::new(3, 1); 2])
}

const fn tiles() -> Result<Descriptor<2>, Error> {
    let matrix: Descriptor<2> = tri!(Descriptor::packed(&[1000, 500]));
    let stage = [right_pad(1000, 24).on(&[0], &[0]), right_pad(500, 12).on(&[1], &[1])];
    let padded: Descriptor<2> = tri!(matrix.transform(&stage));
    let stage = [unmerge(&[8, 128]).on(&[0], &[0, 2]), unmerge(&[8, 64]).on(&[1], &[1, 3])];
    let split: Descriptor<4> = tri!(padded.transform(&stage));
    split.transform(&[merge(&[8, 8]).on(&[0, 1], &[0]), merge(&[128, 64]).on(&[2, 3], &[1])])
}

/// Composable Kernel's K0-M-K1 tile in shared memory.
const fn xored() -> Result<Descriptor<2>, Error> {
    let stored: Descriptor<3> = tri!(Descriptor::packed(&[64, 8, 8]));
    let stage = [xor_with_modulo(64, 8).on(&[0, 1], &[0, 1]), pass_through(8).on(&[2], &[2])];
    let permuted: Descriptor<3> = tri!(stored.transform(&stage));
    permuted.transform(&[pass_through(64).on(&[0], &[0]), merge(&[8, 8]).on(&[1, 2], &[1])])
}

const ACCUMULATOR: Layout = layout!(((4, 8, 4), (2, 2, 16)) : ((128, 1, 16), (64, 8, 512)));
const ROWS: Layout = layout!((128, 64) : (64, 1));
const SWIZZLE: Swizzle = expect(Swizzle::new(3, 3, 3));

static_descriptor!(Im2col: Descriptor<2> = im2col(&tilewright::extents![8, 56, 56, 48]));
static_descriptor!(Tiles: Descriptor<2> = tiles());
static_descriptor!(Xored: Descriptor<2> = xored());
static_descriptor!(Fragment: Descriptor<2> = Descriptor::from_layout(&ACCUMULATOR));
static_descriptor!(Swizzled: Descriptor<2> = Descriptor::from_swizzled(&ROWS.swizzled(SWIZZLE)));

/// For each map, its two functions, which both refuse a coordinate outside the lengths.
macro_rules! pairs {
    ($($map:ident: |$i:ident, $j:ident| $by_hand:block)*) => {
        [$({
            #[unsafe(export_name = concat!("generated_", stringify!($map)))]
            #[inline(never)]
            fn generated(i: i64, j: i64) -> Option<i64> {
                $map::offset(MultiIndex::new([i, j]))
            }

            #[unsafe(export_name = concat!("by_hand_", stringify!($map)))]
            #[inline(never)]
            fn by_hand(i: i64, j: i64) -> Option<i64> {
                let [rows, columns] = const { $map::DESCRIPTOR.lengths().data };
                if !(0..rows).contains(&i) || !(0..columns).contains(&j) {
                    return None;
                }
                let ($i, $j) = (i as u32, j as u32);
                let offset: Option<u32> = $by_hand;
                offset.map(i64::from)
            }

            let functions = [generated as fn(_, _) -> _, by_hand];
            (stringify!($map), functions, $map::DESCRIPTOR.lengths().data)
        }),*]
    };
}

pub fn on_the_cpu() {
    let pairs = pairs! {
        Im2col: |m, k| {
            let h = (m / 56 % 56 + k / 48 / 3).wrapping_sub(1);
            let w = (m % 56 + k / 48 % 3).wrapping_sub(1);
            (h < 56 && w < 56).then(|| ((m / 56 / 56 * 56 + h) * 56 + w) * 48 + k % 48)
        }
        Tiles: |tile, element| {
            let (row, column) = (tile / 8 * 128 + element / 64, tile % 8 * 64 + element % 64);
            (row < 1000 && column < 500).then(|| row * 500 + column)
        }
        Xored: |m, k| { Some(m * 64 + ((k / 8) ^ (m % 8)) * 8 + k % 8) }
        Fragment: |t, v| {
            Some(t % 4 * 128 + t / 4 % 8 + t / 32 * 16 + v % 2 * 64 + v / 2 % 2 * 8 + v / 4 * 512)
        }
        Swizzled: |row, column| { Some(row * 64 + (column ^ (row % 8 * 8))) }
    };
    println!("{:<16}x86-64 instructions: generated, by hand", "static map");
    for (name, functions, [rows, columns]) in pairs {
        let [generated, by_hand] = black_box(functions);
        assert!((0..=rows).all(|i| (0..=columns).all(|j| generated(i, j) == by_hand(i, j))));
        if std::ptr::fn_addr_eq(generated, by_hand) {
            println!("{name:<16}the same code, which the compiler merged");
            continue;
        }
        let counts = ["generated", "by_hand"].map(|side| {
            let mut objdump = Command::new("objdump");
            objdump.args(["--no-show-raw-insn", &format!("--disassemble={side}_{name}")]);
            let listing = output(objdump.arg(std::env::current_exe().unwrap()));
            listing.lines().filter(|line| line.contains(":\t") && !line.contains("nop")).count()
        });
        println!("{name:<16}{counts:?}");
    }
}

pub fn in_sass() {
    let at_launch = expect(im2col(&[8, 56, 56, 48].map(Extent::at_launch)));
    let maps: [(&str, &dyn ToCuda); 6] = [
        ("Im2col", &Im2col),
        ("Tiles", &Tiles),
        ("Xored", &Xored),
        ("Fragment", &ACCUMULATOR),
        ("Swizzled", &Swizzled),
        ("Im2colAtLaunch", &at_launch),
    ];
    let folder = tempfile::tempdir().unwrap();
    let [source, cubin] = ["maps.cu", "maps.cubin"].map(|name| folder.path().join(name));
    let declarations: String = maps.iter().map(|(name, map)| map.to_cuda(name).unwrap()).collect();
    std::fs::write(&source, declarations + include_str!("maps.cu")).unwrap();
    let headers = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/kernels-cu");
    output(
        Command::new("nvcc")
            .args(["-std=c++17", "-arch=sm_90", "-cubin", headers, "-o"])
            .args([&cubin, &source]),
    );
    println!("{:<16}sm_90 instructions: generated, by hand", "map");
    for (name, _) in maps {
        let counts = ["generated", "by_hand"].map(|side| {
            let listing = output(
                Command::new("cuobjdump")
                    .args(["-sass", "-fun", &format!("{side}_{name}")])
                    .arg(&cubin),
            );
            listing.lines().filter(|line| line.contains(';') && !line.contains("NOP")).count()
        });
        println!("{name:<16}{counts:?}");
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
