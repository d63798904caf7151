//! The paths that the public API takes only on other processors, or on far larger tensors.

use fearless_simd::Level;
use rand::prelude::*;

use super::job::{Conversion, Job};
use crate::element::Plain;
use crate::layout::{LoopOrder, LoopPlan, Strided};
use crate::tensor::{Guarded, View, ViewMut};

fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let between = best.as_avx2().map(Level::Avx2);
    #[cfg(not(target_arch = "x86_64"))]
    let between = None;
    [best, Level::baseline()].into_iter().chain(between).collect()
}

/// Returns how many times the vector code took the copy.
fn check<T: Plain>(to: Strided, from: Strided) -> usize {
    let mut input = vec![T::from_repeated_byte(0); from.span().end];
    // SAFETY: plain data is valid with any bytes.
    let bytes =
        unsafe { core::slice::from_raw_parts_mut(input.as_mut_ptr().cast(), size_of_val(&*input)) };
    ViewMut::<u8>::from(bytes).fill_uniform(1, 0.0, 255.0).unwrap();
    let plan = LoopPlan::new([&to, &from], LoopOrder::Memory).unwrap();
    let mut taken = 0;
    for (level, stream) in levels().into_iter().flat_map(|level| [(level, false), (level, true)]) {
        let mut output = Guarded::<T>::output(to.span().end);
        let job = Job::new(
            output.as_mut_ptr().cast(),
            input.as_ptr().cast(),
            const { &Conversion::keep::<T>() },
        );
        let (job, bytes) = (Job { stream, ..job }, to.size() * size_of::<T>());
        // SAFETY: each buffer holds its layout, and the destination's does not overlap.
        unsafe {
            match job.run_with_vectors(level, &plan, bytes) {
                true => taken += 1,
                false => job.run_here(&plan, bytes),
            }
        }
        super::rows::finish_streaming();
        let result = output.view(to).unwrap().check_identical(&View::new(&input, from).unwrap());
        assert_eq!(result.and(output.check_outside(&to)), Ok(()), "{level:?} {from} to {to}");
    }
    taken
}

#[test]
fn every_instruction_set_copies_alike_with_and_without_streaming() {
    let rng = &mut SmallRng::seed_from_u64(8);
    let mut taken = 0;
    for _ in 0..60 {
        let mut lengths = vec![];
        while lengths.iter().product::<usize>() < 12288 {
            let most = 40_000 / lengths.iter().product::<usize>();
            lengths.push(most.min(*[2, 3, 4, 5, 7, 16, 37, 64, 300].choose(rng).unwrap()));
        }
        let [to, from] = [0, 1].map(|_| {
            let mut axes: Vec<_> = (0..lengths.len()).collect();
            axes.shuffle(rng);
            // One dimension is cut from a longer one, and one may run backwards.
            let [cut, reversed] = [0, 1].map(|_| rng.random_range(0..axes.len()));
            let extra = rng.random_range(0..2);
            let stored: Vec<_> =
                axes.iter().map(|&d| lengths[d] + extra * usize::from(d == cut)).collect();
            let inverse: Vec<_> =
                (0..axes.len()).map(|d| axes.iter().position(|&axis| axis == d).unwrap()).collect();
            let layout = Strided::row_major(&stored).unwrap().permute(&inverse).unwrap();
            let layout = layout.slice(cut, extra..lengths[cut] + extra).unwrap();
            if rng.random_bool(0.3) { layout.reverse(reversed).unwrap() } else { layout }
        });
        taken += [check::<u8>, check::<u16>, check::<[u8; 3]>, check::<u32>, check::<u64>]
            .iter()
            .map(|check| check(to, from))
            .sum::<usize>();
    }
    assert!(taken > 900, "only {taken} copies reached the vector code");
}

/// Streamed rows share lines with their neighbours, unless there is a gap between them.
#[test]
fn shared_rows_of_any_length_are_copied_at_any_alignment() {
    for length in (1..300).chain([511, 1025, 2049, 5000]) {
        let count = 13_000 / length + 2;
        let from = Strided::row_major(&[3, count, length]).unwrap().permute(&[1, 0, 2]).unwrap();
        let pitch = (length + length % 3 / 2 * 5) as isize;
        check::<u8>(
            Strided::new(from.lengths(), &[3 * pitch, pitch, 1], length % 67).unwrap(),
            from,
        );
    }
}

/// Rows that share the sets of a cache take other orders, which depend on where a line starts. A
/// few channels take other loops.
#[test]
fn crowded_rows_and_few_channels_are_copied_at_any_alignment() {
    let cases: [(&[usize], &[usize]); 11] = [
        (&[256, 67], &[1, 0]),
        (&[67, 256], &[1, 0]),
        (&[1024, 37], &[1, 0]),
        (&[1025, 37], &[1, 0]),
        (&[499, 2], &[1, 0]),
        (&[4, 64, 91], &[2, 1, 0]),
        (&[2, 12, 64, 64], &[0, 2, 1, 3]),
        (&[24, 256, 16, 3], &[2, 1, 0, 3]),
        (&[57, 131, 2], &[0, 2, 1]),
        (&[41, 263, 3], &[2, 0, 1]),
        (&[7, 19, 5], &[0, 2, 1]),
    ];
    for (lengths, axes) in cases {
        let from = Strided::row_major(lengths).unwrap().permute(axes).unwrap();
        let packed = Strided::row_major(from.lengths()).unwrap();
        for offset in [0, 1, 4, 7, 15] {
            let to = Strided::new(packed.lengths(), packed.strides(), offset).unwrap();
            for check in [check::<u8>, check::<u16>, check::<u32>, check::<u64>] {
                check(to, from);
            }
        }
    }
}

#[test]
fn many_tiny_dimensions_are_copied() {
    let lengths = [2, 3, 2, 2, 5, 2, 2, 3, 2];
    for axes in [[8, 3, 0, 5, 1, 7, 4, 2, 6], [4, 1, 6, 0, 7, 2, 5, 3, 8]] {
        let from =
            Strided::row_major(&lengths).unwrap().permute(&axes).unwrap().reverse(7).unwrap();
        let to = Strided::row_major(from.lengths()).unwrap();
        check::<u8>(to, from);
        check::<u64>(to, from);
    }
}
