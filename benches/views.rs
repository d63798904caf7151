//! Loops and fills over views beside ndarray's, and static indexing beside hand-written code.

mod support;

use std::hint::black_box;
use std::time::Instant;

use ndarray::{ArrayView2, ArrayViewMut2, Zip};
use rand::prelude::*;
use support::race;
use tilewright::element::bf16;
use tilewright::layout::{Strided, Swizzle};
use tilewright::tensor::{Tile, View, ViewMut, reference_gemm};
use tilewright::{
    Number, StaticallyIndexedArray, expect, layout, picks, static_for, static_layout,
};

fn report(name: &str, [ours, theirs]: [f64; 2]) {
    println!("{name:<44} {:>14.1} {:>14.1} {:>7.2}", ours * 1e9, theirs * 1e9, theirs / ours);
}

/// Each side gets the same memory, so that neither is luckier in its pages.
fn loops(kind: &str, layout: Strided) {
    let mut data = vec![1.0_f32; layout.span().end];
    let input = data.clone();
    let src = View::new(&input, layout).unwrap();
    let nd_src = ArrayView2::from_shape(shape(&layout), &input).unwrap();
    let base = data.as_mut_ptr();
    macro_rules! writing {
        ($name:literal, |$view:ident| $ours:expr, |$array:ident| $theirs:expr) => {{
            // SAFETY: the layout fits the data, and the entrants take turns.
            let (mut view, mut array) = unsafe {
                (
                    ViewMut::from_raw(base, layout),
                    ArrayViewMut2::from_shape_ptr(shape(&layout), base),
                )
            };
            let mut ours = || {
                let $view = black_box(&mut view);
                $ours
            };
            let mut theirs = || {
                let $array = black_box(&mut array);
                $theirs
            };
            report(&format!("{kind} {}", $name), race([&mut ours, &mut theirs]));
        }};
    }
    macro_rules! reading {
        ($name:literal, |$view:ident| $ours:expr, |$array:ident| $theirs:expr) => {{
            let mut ours = || {
                let $view = black_box(&src);
                black_box($ours);
            };
            let mut theirs = || {
                let $array = black_box(&nd_src);
                black_box($theirs);
            };
            report(&format!("{kind} {}", $name), race([&mut ours, &mut theirs]));
        }};
    }
    let (value, [a, b]) = black_box((2.0_f32, [3.0_f32, 0.5]));
    writing!("fill", |view| view.fill(value), |array| array.fill(value));
    writing!("identity", |view| view.fill_identity(), |array| {
        array.fill(0.0);
        array.diag_mut().fill(1.0);
    });
    writing!("linear", |view| view.fill_linear(&[a, b], value).unwrap(), |array| {
        Zip::indexed(array).for_each(|(i, j), x| *x = value + i as f32 * a + j as f32 * b);
    });
    writing!("uniform", |view| view.fill_uniform(black_box(7), -1.0, 1.0).unwrap(), |array| {
        let mut rng = SmallRng::seed_from_u64(black_box(7));
        array.map_inplace(|x| *x = rng.random::<f32>() * 2.0 - 1.0);
    });
    writing!("for_each", |view| view.for_each(|x| *x += value), |array| array
        .map_inplace(|x| *x += value));
    writing!("zip", |view| view.zip(black_box(&src), |y, x| *y += a * x).unwrap(), |array| {
        array.zip_mut_with(black_box(&nd_src), |y, x| *y += a * x);
    });
    reading!("sum", |view| view.sum::<f32>(), |array| array.sum());
    reading!("fold", |view| view.fold(0.0, |all, x| all + x), |array| array
        .iter()
        .fold(0.0, |all, x| all + x));
    reading!("equal", |view| view == black_box(&src), |array| array == black_box(&nd_src));
}

fn shape(layout: &Strided) -> ndarray::StrideShape<ndarray::Ix2> {
    let ([rows, columns], [a, b]) = (layout.lengths(), layout.strides()) else {
        panic!("{layout} is no matrix")
    };
    ndarray::ShapeBuilder::strides((*rows, *columns), (*a as usize, *b as usize))
}

static_layout!(Padded = layout!((64, 32) : (1, 72)));
static_layout!(Swizzled = layout!((8, 64) : (64, 1)).swizzled(expect(Swizzle::new(3, 3, 3))));

#[derive(Default)]
struct State {
    array: StaticallyIndexedArray<u32, 8>,
    x: Tile<f32, Padded>,
    y: Tile<f32, Padded>,
    swizzled: Tile<f32, Swizzled>,
    at: [usize; 2],
    out: f32,
}

/// Pairs of functions with unmangled names, so that a disassembler can compare them.
macro_rules! twins {
    ($($ours:ident, $by_hand:ident: |$state:ident| $a:block $b:block)*) => {
        $(
            #[unsafe(no_mangle)]
            #[inline(never)]
            fn $ours($state: &mut State) $a

            #[unsafe(no_mangle)]
            #[inline(never)]
            fn $by_hand($state: &mut State) $b
        )*

        fn static_indexing() {
            let state = std::cell::RefCell::new(Box::<State>::default());
            $(
                let [mut ours, mut by_hand] = [$ours, $by_hand].map(|f| {
                    let (f, state) = (black_box(f), &state);
                    move || f(&mut state.borrow_mut())
                });
                // The compiler merges functions of the same code.
                let same = std::ptr::eq($ours as *const (), black_box($by_hand as *const ()));
                let name = format!("{}{}", stringify!($ours), if same { " (the same code)" } else { "" });
                report(&name, race([&mut ours, &mut by_hand]));
            )*
        }
    };
}

twins! {
    static_index, static_index_by_hand: |s| {
        s.array[Number::<1>] = s.array.at::<5>() ^ s.array.at::<7>();
    } {
        s.array.data[1] = s.array.data[5] ^ s.array.data[7];
    }
    picker, picker_by_hand: |s| {
        let picked = s.array.pick(picks![7, 5, 6]).pick(picks![2, 0]).gather();
        s.array.pick_mut(picks![3, 0]).assign(picked);
    } {
        let picked = [s.array.data[6], s.array.data[7]];
        [s.array.data[3], s.array.data[0]] = picked;
    }
    static_loop, static_loop_by_hand: |s| {
        static_for!(I in 1..4 => { s.array[Number::<I>] ^= s.array[Number::<{ I - 1 }>] });
    } {
        (1..4).for_each(|i| s.array.data[i] ^= s.array.data[i - 1]);
    }
    tile_index, tile_index_by_hand: |s| {
        s.out = s.x[[s.at[0] % 64, s.at[1] % 32]];
    } {
        s.out = s.x.as_slice()[s.at[0] % 64 + s.at[1] % 32 * 72];
    }
    swizzled_index, swizzled_index_by_hand: |s| {
        s.out = s.swizzled[[s.at[0] % 8, s.at[1] % 64]];
    } {
        let offset = s.at[0] % 8 * 64 + s.at[1] % 64;
        s.out = s.swizzled.as_slice()[offset ^ (offset & 0x1C0) >> 3];
    }
    tile_axpy, tile_axpy_by_hand: |s| {
        s.y.zip(&s.x, |y, x| *y += 2.0 * x);
    } {
        let (y, x) = (s.y.as_mut_slice(), s.x.as_slice());
        for column in 0..32 {
            (0..64).for_each(|row| y[column * 72 + row] += 2.0 * x[column * 72 + row]);
        }
    }
}

fn gemm(n: usize) {
    let (mut a, mut c) = (vec![bf16::ZERO; n * n], vec![bf16::ZERO; n * n]);
    ViewMut::from(&mut a[..]).fill_uniform(1, -1.0, 1.0).unwrap();
    let (a, mut c) =
        (View::row_major(&a, &[n, n]).unwrap(), ViewMut::row_major(&mut c, &[n, n]).unwrap());
    let start = Instant::now();
    reference_gemm(1_f32, &a, &a.transpose().unwrap(), 0.0, &mut c).unwrap();
    let single = start.elapsed();
    reference_gemm(1_f64, &a, &a.transpose().unwrap(), 0.0, &mut c).unwrap();
    println!(
        "\nreference GEMM, bf16, {n}³: {single:.2?} in f32, {:.2?} in f64",
        start.elapsed() - single
    );
}

/// Any arguments are the matrix sizes.
fn main() {
    let sizes: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    println!("{:<44} {:>14} {:>14} {:>7}", "", "ns", "ndarray", "lead");
    for &n in if sizes.is_empty() { &[4, 64, 4096][..] } else { &sizes } {
        loops(&format!("{n}x{n} packed"), Strided::row_major(&[n, n]).unwrap());
        loops(&format!("{n}x{n} transposed"), Strided::column_major(&[n, n]).unwrap());
        loops(&format!("{n}x{n} padded"), Strided::new(&[n, n], &[n as isize + 3, 1], 0).unwrap());
    }
    println!("\n{:<44} {:>14} {:>14} {:>7}", "", "ns", "by hand", "lead");
    static_indexing();
    if sizes.is_empty() {
        gemm(2048);
    }
}
