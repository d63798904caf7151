//! Printed descriptors, magic division and tile windows give the host's answers on a GPU.

#[allow(dead_code, reason = "build.rs uses the rest")]
mod spec;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use spec::{Divide, Locate, Move, matrix, patches};
use tilewright::codegen::index::Bound;
use tilewright::cuda::Compiled;
use tilewright::element::DeviceType;
use tilewright::half::f16;
use tilewright::include_kernel;
use tilewright::layout::descriptor::Descriptor;
use tilewright::layout::index::{Divisor, WideDivisor};
use tilewright::tensor::Described;

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn magic_division_is_exact() {
    static DIVIDE: Compiled<Divide> = include_kernel!("divide");
    let ((gpu, stream), mut random) = (crate::open(), SmallRng::seed_from_u64(1));
    let mut word = |k: u32| if k < 64 { u64::MAX >> k } else { random.random::<u64>() >> (k % 64) };
    let dividends: Vec<_> = (0..256).map(&mut word).collect();
    let on_device = stream.clone_htod(&dividends).unwrap();
    for divisor in (0..256).map(word) {
        let (narrow, wide) = (
            Divisor::new((divisor as u32).max(1)).unwrap(),
            WideDivisor::new(divisor.max(1)).unwrap(),
        );
        let mut results = stream.alloc_zeros(4 * 256).unwrap();
        let mut launcher = gpu.on(&stream).unwrap();
        let params = Divide {
            dividends: launcher.read(&on_device).unwrap(),
            results: launcher.write(&mut results).unwrap(),
            narrow,
            wide,
        };
        // SAFETY: each of the 256 threads has a dividend and four results.
        unsafe { launcher.launch(&DIVIDE, 1, &params) }.unwrap();
        drop(launcher);
        let (a, b) = (u64::from(narrow.get()), wide.get());
        let expected = dividends
            .iter()
            .flat_map(|&n| [u64::from(n as u32) / a, u64::from(n as u32) % a, n / b, n % b]);
        assert!(expected.eq(stream.clone_dtoh(&results).unwrap()), "by {divisor}");
    }
}

fn check_offsets<B: DeviceType>(
    kernel: &Compiled<Locate<B>>,
    bound: B,
    descriptor: &Descriptor<2>,
) {
    const BLOCKS: u32 = 64;
    let ((gpu, stream), mut random) = (crate::open(), SmallRng::seed_from_u64(1));
    // Half of the indices lie near an end, on either side of it.
    let mut index = |length: i64| match random.random_range(0..4) {
        0 => random.random_range(0..4),
        1 => length + random.random_range(-3..2),
        _ => random.random_range(0..length),
    };
    let points: Vec<_> = (0..BLOCKS * 256).map(|_| descriptor.lengths().map(&mut index)).collect();
    let flat: Vec<_> = points.iter().flatten().map(|&index| index as u64).collect();
    let (flat, mut offsets) =
        (stream.clone_htod(&flat).unwrap(), stream.alloc_zeros(points.len()).unwrap());
    let mut launcher = gpu.on(&stream).unwrap();
    let params = Locate {
        points: launcher.read(&flat).unwrap(),
        offsets: launcher.write(&mut offsets).unwrap(),
        bound,
    };
    // SAFETY: each thread has a point and an offset.
    unsafe { launcher.launch(kernel, BLOCKS, &params) }.unwrap();
    drop(launcher);
    for (point, offset) in points.into_iter().zip(stream.clone_dtoh(&offsets).unwrap()) {
        assert_eq!(
            offset,
            descriptor.offset(point).unwrap_or(i64::MIN),
            "{descriptor} at {point:?}"
        );
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn descriptors_give_the_hosts_offsets() {
    static FIXED: Compiled<Locate<u32>> = include_kernel!("locate_fixed");
    static BACKWARDS: Compiled<Locate<u32>> = include_kernel!("locate_backwards");
    static NARROW: Compiled<Locate<Bound<spec::Narrow>>> = include_kernel!("locate_narrow");
    static WIDE: Compiled<Locate<Bound<spec::Wide>>> = include_kernel!("locate_wide");
    check_offsets(&FIXED, 0, &spec::FIXED);
    check_offsets(&BACKWARDS, 0, &spec::BACKWARDS);
    for lengths in [[3, 17, 45, 6], [1023, 256, 256, 64], [1, 65535, 65535, 1]] {
        let patches = patches(lengths).unwrap();
        check_offsets(&NARROW, Bound::new(&patches).unwrap(), &patches);
    }
    for lengths in [[3, 17, 45, 6], [1025, 256, 256, 64], [100_000, 999, 777, 5_000]] {
        let patches = patches(lengths).unwrap();
        check_offsets(&WIDE, Bound::new(&patches).unwrap(), &patches);
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn windows_transpose_and_mask_with_and_without_vectors() {
    static MOVE: Compiled<Move> = include_kernel!("move_tiles");
    let (gpu, stream) = crate::open();
    for ([rows, columns], shift) in
        [([136, 72], 0), ([136, 72], -8), ([136, 72], 3), ([131, 45], -8)]
    {
        // The target is column-major, with gaps that must stay as they are.
        let from = matrix([rows, columns], [columns, 1]).unwrap();
        let to = matrix([rows, columns], [1, rows + 8]).unwrap();
        let source: Vec<_> =
            (0..rows * columns).map(|i| f16::from_f32((i % 2039) as f32)).collect();
        let len = to.element_space_size() as usize;
        let src = stream.clone_htod(&source).unwrap();
        let (mut dst, mut sums) =
            (stream.alloc_zeros(len).unwrap(), stream.alloc_zeros(len).unwrap());
        let mut launcher = gpu.on(&stream).unwrap();
        let params = Move {
            src: launcher.read(&src).unwrap(),
            dst: launcher.write(&mut dst).unwrap(),
            sums: launcher.write(&mut sums).unwrap(),
            from: Bound::new(&from).unwrap(),
            to: Bound::new(&to).unwrap(),
            shift,
        };
        let grid = [(rows as u32).div_ceil(64), (columns as u32).div_ceil(32), 1];
        // SAFETY: the windows stay within their descriptors, which the buffers fit.
        unsafe { launcher.launch(&MOVE, grid, &params) }.unwrap();
        drop(launcher);

        let shifted = from.window(&[shift.into(); 2], &[rows, columns]).unwrap();
        let moved = Described::new(source, &shifted).unwrap().to_vec(f16::NEG_ONE).unwrap();
        let mut expected = Described::new(vec![f16::ZERO; len], &to).unwrap();
        expected.scatter(&moved).unwrap();
        assert!(stream.clone_dtoh(&dst).unwrap() == expected.data());
        let addends: Vec<_> =
            (0..).zip(moved).map(|(i, value)| value.to_f32() + (i / columns % 64) as f32).collect();
        let mut expected = Described::new(vec![0.0; len], &to).unwrap();
        expected.scatter(&addends).unwrap();
        assert!(stream.clone_dtoh(&sums).unwrap() == expected.data());
    }
}
