//! Host copies beside ndarray's, strided-perm's and `memcpy`, on one thread. With the `rayon`
//! feature they use every core, and run beside the same copy on one thread and on four.
//!
//! `cargo bench --bench host_relayout -- [FILE [BYTES...]]` takes the `permute` lines of FILE and
//! scales each to about each number of bytes. `FILE conflicts` times the count of their bank conflicts
//! on a GPU instead, which is work for the host too.

mod support;

use std::hint::black_box;

use ndarray::{Dimension, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};
use support::race;
use tilewright::Error;
use tilewright::element::{Scalar, bf16};
use tilewright::kernels::specs::relayout::{Element, Request};
use tilewright::layout::{Properties, Strided, Swizzle};
use tilewright::tensor::{View, ViewMut, copy, copy_cast};

const PAGE: usize = 4096;
const SIZES: [f64; 4] = [64e6, 1e6, 32e3, 1e3];

const RIVALS: [&str; 2] =
    if cfg!(feature = "rayon") { ["1 thread", "4 threads"] } else { ["ndarray", "strided-perm"] };

type Timer = fn(&[usize], &[usize]) -> [f64; 4];

/// Shrinks the longest dimension, by halves and then by ones, until the size is near `elements`.
fn scaled(mut shape: Vec<usize>, elements: f64) -> Vec<usize> {
    while shape.iter().product::<usize>() as f64 > 1.1 * elements {
        let excess = shape.iter().product::<usize>() as f64 / elements;
        let longest = shape.iter_mut().rev().max_by_key(|length| **length).unwrap();
        let shorter = if excess > 1.8 { *longest / 2 } else { (*longest as f64 / excess) as usize };
        *longest = shorter.max(1);
    }
    shape
}

/// Starts 16 bytes into a page, as a large `Vec` does, so that no entrant is luckier in alignment.
fn placed<T>(buffer: &mut [T], len: usize) -> &mut [T] {
    let start = 16_usize.wrapping_sub(buffer.as_ptr().addr()) % PAGE / size_of::<T>();
    &mut buffer[start..][..len]
}

/// ndarray's copy and strided-perm's, each to an output of its own.
#[cfg(not(feature = "rayon"))]
fn rivals<'a, T: Scalar, D: Dimension + 'a>(
    (input, shape, axes): (&'a [T], &[usize], &[usize]),
    [src, dst]: [Strided; 2],
    [ndarrays, perms]: [&'a mut [T]; 2],
) -> (impl FnMut() + use<'a, T, D>, impl FnMut() + use<'a, T, D>) {
    use ndarray::{ArrayView, ArrayViewMut};
    use strided_view::{StridedView, StridedViewMut};
    let nd_src = ArrayView::from_shape(shape, input).unwrap().permuted_axes(axes);
    let nd_src = nd_src.into_dimensionality::<D>().unwrap();
    let mut nd_dst = ArrayViewMut::from_shape(nd_src.raw_dim(), ndarrays).unwrap();
    let perm_src = StridedView::new(input, src.lengths(), src.strides(), 0).unwrap();
    let mut perm_dst = StridedViewMut::new(perms, dst.lengths(), dst.strides(), 0).unwrap();
    let perm = move || {
        let serial = threadteam::Exec::serial();
        strided_perm::copy_into(black_box(&mut perm_dst), black_box(&perm_src), serial).unwrap()
    };
    (move || black_box(&mut nd_dst).assign(black_box(&nd_src)), perm)
}

/// The copy on one thread and on four, each to an output of its own.
#[cfg(feature = "rayon")]
#[expect(clippy::extra_unused_type_parameters, reason = "only ndarray needs the rank")]
fn rivals<'a, T: Scalar, D: Dimension + 'a>(
    (input, ..): (&'a [T], &[usize], &[usize]),
    [src, dst]: [Strided; 2],
    [first, second]: [&'a mut [T]; 2],
) -> (impl FnMut() + use<'a, T, D>, impl FnMut() + use<'a, T, D>) {
    let on = move |threads, output: &'a mut [T]| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (src, mut dst) = (View::new(input, src).unwrap(), ViewMut::new(output, dst).unwrap());
        move || pool.install(|| copy(&src, black_box(&mut dst)).unwrap())
    };
    (on(1, first), on(4, second))
}

/// Seconds for tilewright, its two rivals and `memcpy`. All views are made beforehand.
fn time<T: Scalar, D: Dimension>(shape: &[usize], axes: &[usize]) -> [f64; 4] {
    let len = shape.iter().product();
    let mut storage = [(); 5].map(|()| vec![T::one(); len + PAGE]);
    let [input, ours, first, second, plain] = storage.each_mut().map(|buffer| placed(buffer, len));
    ViewMut::from(&mut *input).fill_uniform(1, 0.0, 200.0).unwrap();
    let input: &[T] = input;

    let src = View::row_major(input, shape).unwrap().permute(axes).unwrap();
    let mut dst = ViewMut::row_major(ours, src.lengths()).unwrap();
    let layouts = [*src.layout(), *dst.layout()];
    let seconds = {
        let (mut one, mut other) = rivals::<T, D>((input, shape, axes), layouts, [first, second]);
        race([
            &mut || copy(black_box(&src), black_box(&mut dst)).unwrap(),
            &mut one,
            &mut other,
            &mut || black_box(&mut plain[..]).copy_from_slice(black_box(input)),
        ])
    };
    assert!(ours == first && ours == second);
    seconds
}

/// ndarray is quicker where it knows the rank.
fn time_at_rank<T: Scalar>(shape: &[usize], axes: &[usize]) -> [f64; 4] {
    match shape.len() {
        2 => time::<T, Ix2>(shape, axes),
        3 => time::<T, Ix3>(shape, axes),
        4 => time::<T, Ix4>(shape, axes),
        5 => time::<T, Ix5>(shape, axes),
        6 => time::<T, Ix6>(shape, axes),
        _ => time::<T, IxDyn>(shape, axes),
    }
}

/// What the peers do not do, as a share of `memcpy`'s speed on the source's bytes.
fn formats() -> Result<(), Error> {
    const N: usize = 4096;
    let (input, mut plain) = (vec![1.5_f32; N * N], vec![0.0; N * N]);
    let (mut wide, mut narrow) = (vec![0.0; (N + 2) * (N + 2)], vec![bf16::ZERO; N * N]);
    let matrix = View::row_major(&input, &[N, N])?;
    let ragged = matrix.slice(0, 0..N - 5)?.slice(1, 0..N - 5)?.pad_to_tiles(&[64, 32])?;
    let swizzled = Strided::row_major(ragged.lengths())?.swizzled(Swizzle::new(3, 2, 3)?);
    let mut report = |name: &str, run: &mut dyn FnMut() -> Result<(), Error>| {
        let [ours, memcpy] =
            race([&mut || run().unwrap(), &mut || black_box(&mut plain).copy_from_slice(&input)]);
        println!("{name:<52} {:>10.3} {:>10.2}", ours * 1e6, memcpy / ours);
    };
    println!("\n{:<52} {:>10}  of memcpy", "f32 [4096x4096]", "µs");
    for (name, src) in
        [("cast to bf16", matrix), ("transpose and cast to bf16", matrix.transpose()?)]
    {
        report(name, &mut || copy_cast(&src, &mut ViewMut::row_major(&mut narrow, &[N, N])?));
    }
    report("pad", &mut || {
        copy(&matrix.pad(&[(1, 1); 2])?, &mut ViewMut::row_major(&mut wide, &[N + 2; 2])?)
    });
    report("reverse rows", &mut || {
        copy(&matrix.reverse(1)?, &mut ViewMut::row_major(&mut wide[..N * N], &[N, N])?)
    });
    report("ragged matrix to swizzled tiles", &mut || {
        copy(&ragged, &mut ViewMut::new(&mut wide, swizzled)?)
    });
    Ok(())
}

/// The element type, the lengths and the axes of each `permute` line.
fn permutes(cases: &str) -> impl Iterator<Item = (&str, Vec<usize>, Vec<usize>)> {
    let list = |text: &str| text.split(['x', ',']).map(|n| n.parse().unwrap()).collect();
    cases.lines().filter_map(move |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["permute", dtype, shape, axes] => Some((dtype, list(shape), list(axes))),
        _ => None,
    })
}

fn element_bytes(dtype: &str) -> usize {
    match dtype {
        "u8" => 1,
        "bf16" | "f16" => 2,
        "f32" => 4,
        "f64" => 8,
        _ => panic!("unknown element type `{dtype}`"),
    }
}

fn name(dtype: &str, shape: &[usize], axes: &[usize]) -> String {
    let shape = format!("{shape:?}").replace(", ", "x");
    format!("{dtype} {shape} {}", format!("{axes:?}").replace([' ', '[', ']'], ""))
}

/// The host's time to count the bank conflicts of each permute on an H100, and their worst degree.
fn conflicts(cases: &str) -> Result<(), Error> {
    println!("{:<52} {:>10} {:>10}", "", "ms", "degree");
    for (dtype, shape, axes) in permutes(cases) {
        let src = Strided::row_major(&shape)?.permute(&axes)?;
        let (src, dst) = (src.into(), Strided::row_major(src.lengths())?.into());
        let element = Element::Bytes(element_bytes(dtype));
        let request = Request { src, dst, element, addresses: [0; 2] };
        let count = || black_box(&request).bank_conflicts(&Properties::H100);
        let degree = count()?.accesses().map(|(_, found)| found.degree).max().unwrap_or(0);
        let [seconds] = race([&mut || drop(black_box(count()))]);
        println!("{:<52.52} {:>10.2} {degree:>10}", name(dtype, &shape, &axes), seconds * 1e3);
    }
    Ok(())
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let cases = std::fs::read_to_string(arguments.first().map_or("benches/cases.txt", |file| file))
        .unwrap();
    if arguments.get(1).is_some_and(|word| word == "conflicts") {
        return conflicts(&cases).unwrap();
    }
    let sizes: Vec<f64> = arguments.iter().skip(1).map(|bytes| bytes.parse().unwrap()).collect();
    if arguments.is_empty() {
        formats().unwrap();
    }
    for bytes in if sizes.is_empty() { &SIZES[..] } else { &sizes } {
        println!(
            "\n{:<52} {:>10}  of memcpy {:>12} {:>15}",
            format!("{bytes:e} bytes"),
            "µs",
            format!("x {}", RIVALS[0]),
            format!("x {}", RIVALS[1]),
        );
        let (mut leads, mut shares) = (Vec::new(), Vec::new());
        for (dtype, shape, axes) in permutes(&cases) {
            let size = element_bytes(dtype);
            let time: Timer = match size {
                1 => time_at_rank::<u8>,
                2 => time_at_rank::<bf16>,
                4 => time_at_rank::<f32>,
                _ => time_at_rank::<f64>,
            };
            let shape = scaled(shape, bytes / size as f64);
            let [ours, one, other, memcpy] = time(&shape, &axes);
            let name = name(dtype, &shape, &axes);
            let [share, one, other] = [memcpy, one, other].map(|seconds| seconds / ours);
            println!("{name:<52.52} {:>10.3} {share:>10.2} {one:>12.2} {other:>15.2}", ours * 1e6);
            leads.push(one.min(other));
            shares.push(share);
        }
        let mean = |all: &[f64]| (all.iter().map(|x| x.ln()).sum::<f64>() / all.len() as f64).exp();
        let least = leads.iter().copied().fold(f64::INFINITY, f64::min);
        println!(
            "geometric mean: {:.2} of memcpy, {:.2}x the faster rival (least {least:.2}x)",
            mean(&shares),
            mean(&leads)
        );
    }
}
