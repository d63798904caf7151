//! Copies on a GPU, held against a plain loop on the host.

#[path = "../../../relayout/cases.rs"]
mod cases;
mod casts;
mod limits;

use std::sync::Arc;

use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tilewright::cuda::Gpu;
use tilewright::cudarc::driver::{CudaStream, CudaView, CudaViewMut};
use tilewright::element::Plain;
use tilewright::kernels::CopyPlan;
use tilewright::layout::{Format, Strided};

/// Bytes before and after the destination.
const GUARD: usize = 256;

/// A copy between buffers that start `leads` bytes into their allocations.
struct Trial {
    gpu: Gpu,
    stream: Arc<CudaStream>,
    src: Format,
    dst: Format,
    leads: [usize; 2],
}

type Run<'a> = &'a dyn Fn(CudaView<u8>, CudaViewMut<u8>);
/// Writes the element that the source's bytes become, or padding; it is shown what the GPU wrote.
type Expect<'a> = &'a dyn Fn(Option<&[u8]>, &[u8], &mut [u8]);

impl Trial {
    fn new(src: impl Into<Format>, dst: impl Into<Format>, leads: [usize; 2]) -> Self {
        thread_local!(static OPEN: (Gpu, Arc<CudaStream>) = crate::open());
        let (gpu, stream) = OPEN.with(Clone::clone);
        Self { gpu, stream, src: src.into(), dst: dst.into(), leads }
    }

    /// Compares every byte of the destination's allocation: elements, gaps and guard bands. The
    /// source's allocation ends with its view, so that a sanitizer sees any read past it.
    fn check(&self, [from, to]: [usize; 2], first_bytes: &[u8], run: Run, expect: Expect) {
        let (src_start, dst_start) = (self.leads[0], GUARD + self.leads[1]);
        let dst_end = dst_start + self.dst.span().end * to;
        let mut src = vec![0; src_start + self.src.span().end * from];
        SmallRng::seed_from_u64(1).fill_bytes(&mut src);
        src[src_start..].iter_mut().zip(first_bytes).for_each(|(slot, byte)| *slot = *byte);
        let mut expected = vec![0xA5; dst_end + GUARD];
        let src_device = self.stream.clone_htod(&src).unwrap();
        let mut dst_device = self.stream.clone_htod(&expected).unwrap();
        run(src_device.slice(src_start..), dst_device.slice_mut(dst_start..dst_end));
        let found = self.stream.clone_dtoh(&dst_device).unwrap();
        cases::plain_loop(&self.src, &self.dst, |read, written| {
            let element = dst_start + written * to..dst_start + (written + 1) * to;
            let value = read.map(|offset| &src[src_start + offset * from..][..from]);
            expect(value, &found[element.clone()], &mut expected[element]);
        });
        if let Some(at) = found.iter().zip(&expected).position(|(a, b)| a != b) {
            let (src, dst, found, expected) = (self.src, self.dst, found[at], expected[at]);
            panic!("{src} to {dst}: byte {at} is {found:#x}, not {expected:#x}");
        }
    }

    fn run<S: Plain, D: Plain>(
        &self,
        plan: &CopyPlan<S, D>,
        src: CudaView<u8>,
        mut dst: CudaViewMut<u8>,
    ) {
        let lens = (src.len() / size_of::<S>(), dst.len() / size_of::<D>());
        // SAFETY: any bytes are valid `Plain` elements, and the leads keep their alignment.
        let (src, dst) = unsafe { (src.transmute(lens.0), dst.transmute_mut(lens.1)) };
        plan.run(&self.stream, &src.unwrap(), &mut dst.unwrap()).unwrap();
    }

    fn copy<const N: usize>(&self) {
        let padding: [u8; N] = std::array::from_fn(|i| i as u8 + 1);
        let plan = self.gpu.plan_copy(self.src, self.dst).unwrap().with_padding(padding);
        self.check([N, N], &[], &|src, dst| self.run(&plan, src, dst), &|value, _, element| {
            element.copy_from_slice(value.unwrap_or(&padding));
        });
    }
}

const COPIES: [fn(&Trial); 9] = [
    Trial::copy::<1>,
    Trial::copy::<2>,
    Trial::copy::<3>,
    Trial::copy::<4>,
    Trial::copy::<6>,
    Trial::copy::<8>,
    Trial::copy::<12>,
    Trial::copy::<13>,
    Trial::copy::<16>,
];

fn transposed(rows: usize, columns: usize) -> (Strided, Strided) {
    (
        Strided::column_major(&[rows, columns]).unwrap(),
        Strided::row_major(&[rows, columns]).unwrap(),
    )
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_plan_counts_its_bank_conflicts() {
    let (src, dst) = transposed(4096, 4096);
    let report = crate::open().0.plan_copy::<u8>(src, dst).unwrap().bank_conflicts();
    // Listing runs and shares, reading both, writing the tile and gathering from it.
    assert_eq!(report.accesses().count(), 6, "{report:?}");
    report.at_most(1).unwrap();
}

proptest! {
    #![proptest_config(cases::config(300))]

    #[test]
    #[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
    fn any_views_agree_with_a_plain_loop(
        (src, dst) in prop_oneof![1 => cases::views(500), 8 => cases::views(100_000)],
        element in 0..COPIES.len(),
        leads in prop_oneof![Just([0, 0]), [0..40_usize, 0..40_usize]],
    ) {
        COPIES[element](&Trial::new(src, dst, leads));
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn whole_tiles_agree_with_a_plain_loop() {
    let (src, dst) = transposed(4099, 4301);
    Trial::new(src, dst, [0, 0]).copy::<1>();
    for (src, dst) in cases::ragged_permutes() {
        Trial::new(src, dst, [0, 0]).copy::<1>();
        Trial::new(src, dst, [2, 6]).copy::<2>();
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn odd_rows_go_to_another_pitch_and_back() {
    // The last are too many and too short to do without a tile.
    for (rows, length, pitch) in
        [(600, 4095, 4096), (1005, 1003, 1024), (500, 65, 67), (70001, 37, 40)]
    {
        let [packed, pitched] = [length as isize, pitch]
            .map(|pitch| Strided::new(&[rows, length], &[pitch, 1], 0).unwrap());
        Trial::new(packed, pitched, [0, 0]).copy::<2>();
        Trial::new(pitched, packed, [0, 2]).copy::<2>();
        Trial::new(packed.reverse(0).unwrap(), pitched, [5, 27]).copy::<1>();
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_ragged_matrix_goes_into_swizzled_tiles_and_back() {
    let tiles = Strided::row_major(&[500, 333]).unwrap().pad_to_tiles(&[64, 64]).unwrap();
    let stored =
        Strided::row_major(tiles.lengths()).unwrap().swizzled("Sw<3,3,3>".parse().unwrap());
    Trial::new(tiles, stored, [0, 0]).copy::<2>();
    Trial::new(stored, tiles, [0, 0]).copy::<2>();
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn each_copy_of_a_chain_sees_the_one_before() {
    let (gpu, stream) = crate::open();
    let values = Vec::from_iter(0..1021 * 1021_u32);
    let (columns, rows) = transposed(1021, 1021);
    let (mut a, mut b) =
        (stream.clone_htod(&values).unwrap(), stream.alloc_zeros(values.len()).unwrap());
    // A quarter turn, a hundred times.
    for _ in 0..100 {
        gpu.copy(&stream, (&a, columns.reverse(0).unwrap()), (&mut b, rows)).unwrap();
        std::mem::swap(&mut a, &mut b);
    }
    assert!(stream.clone_dtoh(&a).unwrap() == values);
}
