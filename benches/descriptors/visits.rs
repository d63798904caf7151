//! Whole descriptors that are known only at run time, beside nested loops with the same extents.

use std::hint::black_box;

use tilewright::layout::descriptor::*;
use tilewright::layout::{Layout, Swizzle};
use tilewright::tensor::Described;

use crate::support::race;

/// What the hand-written loops do with their innermost loop.
trait Sink {
    fn row(&mut self, row: &[u32]);
    fn padding(&mut self, len: usize);
    fn one(&mut self, element: u32);
}

struct Sum(u32);

impl Sink for Sum {
    #[inline(always)]
    fn row(&mut self, row: &[u32]) {
        row.iter().for_each(|&element| self.one(element));
    }

    #[inline(always)]
    fn padding(&mut self, _: usize) {}

    #[inline(always)]
    fn one(&mut self, element: u32) {
        self.0 = self.0.wrapping_add(element);
    }
}

struct Gather<'a>(&'a mut [u32]);

impl Sink for Gather<'_> {
    #[inline(always)]
    fn row(&mut self, row: &[u32]) {
        self.0.split_off_mut(..row.len()).unwrap().copy_from_slice(row);
    }

    #[inline(always)]
    fn padding(&mut self, len: usize) {
        self.0.split_off_mut(..len).unwrap().fill(0);
    }

    #[inline(always)]
    fn one(&mut self, element: u32) {
        *self.0.split_off_first_mut().unwrap() = element;
    }
}

#[derive(Clone, Copy, Debug)]
enum Case {
    /// Rows, columns.
    Aligned(usize, usize),
    Transposed(usize, usize),
    /// Both lengths are padded to a multiple of 64.
    PaddedToTiles(usize, usize),
    /// 64 x 64 tiles, one after another.
    Tiled(usize, usize),
    /// Rows of 64 elements, whose groups of 8 are swizzled.
    Swizzled(usize),
    /// Rows, and columns that are xored with the row.
    Xor(usize, usize),
    /// Images, side, channels and the filter's side.
    Im2col(usize, usize, usize, usize),
    /// Im2col of one image, with its columns padded to a multiple of 64.
    Im2colTiles(usize, usize, usize),
    /// [`Case::Aligned`] as one dimension, without its first 5 elements.
    Sliced(usize, usize),
}

impl Case {
    fn descriptor(self) -> Result<Descriptor, tilewright::Error> {
        let matrix = |rows, columns| Descriptor::<2>::packed(&[rows as i64, columns as i64]);
        match self {
            Self::Aligned(m, n) => Descriptor::strided(&[m as i64, n as i64], &[n as i64 + 8, 1]),
            Self::Transposed(m, n) => Descriptor::strided(&[m as i64, n as i64], &[1, m as i64]),
            Self::PaddedToTiles(m, n) => {
                let to_tiles = |length: usize, k| {
                    right_pad(length as i64, (length.wrapping_neg() % 64) as i64).on(&[k], &[k])
                };
                matrix(m, n)?.transform(&[to_tiles(m, 0), to_tiles(n, 1)])
            }
            Self::Tiled(m, n) => {
                let split =
                    |length: usize, k| unmerge(&[length as i64 / 64, 64]).on(&[k], &[k, k + 2]);
                matrix(m, n)?.transform(&[split(m, 0), split(n, 1)])
            }
            Self::Swizzled(m) => Descriptor::from_swizzled(
                &Layout::row_major(&[m as i64, 64])?.swizzled(Swizzle::new(3, 3, 3)?),
            ),
            Self::Xor(m, n) => {
                matrix(m, n)?.transform(&[xor_with_modulo(m as i64, n as i64).on(&[0, 1], &[0, 1])])
            }
            Self::Im2col(images, side, channels, taps) => {
                let lengths = [images, side, side, channels].map(|length| length as i64);
                let slide = Slide::new(taps as i64, taps as i64 / 2);
                Descriptor::<4>::packed(&lengths)?.im2col(&[slide; 2])?.with_rank()
            }
            Self::Im2colTiles(side, channels, taps) => {
                let patches = Self::Im2col(1, side, channels, taps).descriptor()?;
                let (rows, columns) = (patches.shape()[0], patches.shape()[1]);
                patches.window(&[0, 0], &[rows, (columns + 63) / 64 * 64])
            }
            Self::Sliced(m, n) => {
                let (rows, size) = (Self::Aligned(m, n).descriptor()?, (m * n) as i64);
                let flat: Descriptor = rows.transform(&[merge(rows.shape()).on(&[0, 1], &[0])])?;
                flat.transform(&[slice(size, 5, size).on(&[0], &[0])])
            }
        }
    }

    #[inline(never)]
    fn by_hand<S: Sink>(self, data: &[u32], mut sink: S) -> S {
        match self {
            Self::Aligned(m, n) => (0..m).for_each(|i| sink.row(&data[i * (n + 8)..][..n])),
            Self::Transposed(m, n) => {
                (0..m).for_each(|i| (0..n).for_each(|j| sink.one(data[i + j * m])))
            }
            Self::PaddedToTiles(m, n) => {
                for i in 0..m {
                    sink.row(&data[i * n..][..n]);
                    sink.padding(n.wrapping_neg() % 64);
                }
                sink.padding(m.wrapping_neg() % 64 * n.next_multiple_of(64));
            }
            Self::Tiled(m, n) => {
                let side = black_box(64);
                for top in (0..m).step_by(side) {
                    for left in (0..n).step_by(side) {
                        (top..top + side).for_each(|i| sink.row(&data[i * n + left..][..side]));
                    }
                }
            }
            Self::Swizzled(m) => {
                let [groups, width] = black_box([8, 8]);
                for i in 0..m {
                    (0..groups).for_each(|j| {
                        sink.row(&data[(i * groups + (j ^ (i % groups))) * width..][..width])
                    });
                }
            }
            Self::Xor(m, n) => {
                (0..m).for_each(|i| (0..n).for_each(|j| sink.one(data[i * n + (j ^ (i % n))])))
            }
            Self::Im2col(images, side, channels, taps) => {
                im2col(data, [images, side, channels, taps], 0, &mut sink)
            }
            Self::Im2colTiles(side, channels, taps) => {
                im2col(
                    data,
                    [1, side, channels, taps],
                    (taps * taps * channels).wrapping_neg() % 64,
                    &mut sink,
                );
            }
            Self::Sliced(m, n) => {
                sink.row(&data[5..n]);
                (1..m).for_each(|i| sink.row(&data[i * (n + 8)..][..n]));
            }
        }
        sink
    }
}

#[inline(always)]
fn im2col(
    data: &[u32],
    [images, side, channels, taps]: [usize; 4],
    extra: usize,
    sink: &mut impl Sink,
) {
    for image in 0..images {
        for y in 0..side {
            for x in 0..side {
                for h in (y..y + taps).map(|h| h.wrapping_sub(taps / 2)) {
                    for w in (x..x + taps).map(|w| w.wrapping_sub(taps / 2)) {
                        if h < side && w < side {
                            sink.row(
                                &data[((image * side + h) * side + w) * channels..][..channels],
                            );
                        } else {
                            sink.padding(channels);
                        }
                    }
                }
                if extra > 0 {
                    sink.padding(extra);
                }
            }
        }
    }
}

#[inline(never)]
fn sum(view: &Described<'_, &[u32]>) -> u32 {
    let mut sum = 0_u32;
    view.for_each(|element| sum = sum.wrapping_add(element.copied().unwrap_or(0)));
    sum
}

pub fn run() {
    use Case::*;
    println!(
        "{:<26}{:>10}  time over hand-written: sum, gather",
        "run-time descriptor", "elements"
    );
    for case in [
        Aligned(64, 64),
        Aligned(1000, 64),
        Aligned(2000, 2001),
        Transposed(300, 200),
        PaddedToTiles(100, 100),
        PaddedToTiles(1000, 70),
        Tiled(256, 256),
        Tiled(2048, 2048),
        Swizzled(128),
        Swizzled(4096),
        Xor(512, 64),
        Im2col(1, 7, 64, 3),
        Im2col(1, 14, 64, 3),
        Im2col(4, 56, 64, 3),
        Im2col(2, 28, 16, 3),
        Im2col(1, 112, 3, 7),
        Im2colTiles(56, 3, 7),
        Im2colTiles(14, 80, 3),
        Sliced(1000, 71),
    ] {
        let descriptor = black_box(case).descriptor().unwrap();
        let data: Vec<u32> = (1..).take(descriptor.element_space_size() as usize).collect();
        let view = Described::new(&data[..], &descriptor).unwrap();
        let mut packed = view.to_vec(0).unwrap();
        let mut theirs = vec![1; packed.len()];
        case.by_hand(&data, Gather(&mut theirs));
        assert!(packed == theirs && sum(&view) == case.by_hand(&data, Sum(0)).0);

        // Both write to one buffer, so that neither is luckier with its alignment.
        let (size, packed) = (packed.len(), std::cell::RefCell::new(&mut packed));
        let seconds = race([
            &mut || _ = black_box(sum(black_box(&view))),
            &mut || _ = black_box(black_box(case).by_hand(&data, Sum(0))),
            &mut || black_box(&view).gather(&mut packed.borrow_mut(), 0).unwrap(),
            &mut || _ = black_box(black_box(case).by_hand(&data, Gather(&mut packed.borrow_mut()))),
        ]);
        let [sums, gathers] = [0, 2]
            .map(|k| format!("{:5.2} ({:8.1} us)", seconds[k] / seconds[k + 1], seconds[k] * 1e6));
        println!("{:<26}{size:>10}  {sums}  {gathers}", format!("{case:?}"));
    }
    let case = Im2col(4, 56, 64, 3);
    let patches = case.descriptor().unwrap();
    let [build, offset] = race([&mut || _ = black_box(black_box(case).descriptor()), &mut || {
        _ = black_box(patches.at(black_box(&[1000, 100])))
    }]);
    println!("im2col: {:.1} us to build, {:.0} ns for one offset", build * 1e6, offset * 1e9);
}
