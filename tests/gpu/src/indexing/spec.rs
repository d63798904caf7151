//! The kernels of these tests.

use tilewright::codegen::index::{Bound, LaunchDescriptor};
use tilewright::codegen::{In, Kernel, KernelSet, Out};
use tilewright::half::f16;
use tilewright::layout::Swizzle;
use tilewright::layout::descriptor::{Descriptor, Distribution, Encoding, Slide};
use tilewright::layout::index::{Divisor, Extent, WideDivisor};
use tilewright::{Error, expect, launch_descriptor, layout, params, tri};

const fn at_launch<const N: usize>(numbers: [i64; N]) -> [Extent; N] {
    let (mut extents, mut k) = ([Extent::fixed(0); N], 0);
    while k < N {
        extents[k] = Extent::at_launch(numbers[k]);
        k += 1;
    }
    extents
}

const SLIDES: [Slide; 2] =
    [Slide::new(3, 1), Slide { taps: 2, stride: 2, dilation: 3, padding: [2, 1] }];

pub const fn patches(nhwc: [i64; 4]) -> Result<Descriptor<2>, Error> {
    tri!(Descriptor::<4>::packed(&at_launch(nhwc))).im2col(&SLIDES)
}

pub const fn matrix(lengths: [i64; 2], strides: [i64; 2]) -> Result<Descriptor<2>, Error> {
    Descriptor::strided(&at_launch(lengths), &at_launch(strides))
}

pub const FIXED: Descriptor<2> =
    expect(expect(Descriptor::<4>::packed(&[3, 17, 45, 6])).im2col(&SLIDES));
launch_descriptor!(pub Narrow = patches([1, 1, 1, 1]));
launch_descriptor!(pub Wide = expect(patches([1, 1, 1, 1])).wide());
launch_descriptor!(pub Matrix = matrix([1, 1], [1, 1]));

pub const BACKWARDS: Descriptor<2> = expect(Descriptor::from_swizzled(
    &layout!(((3, 8), (8, 5)) : ((-512, 64), (1, -8))).swizzled(expect(Swizzle::new(3, 3, 3))),
));

/// A tile of 64 x 32, of which each of 32 threads holds 8 x 8, with these majors for Y.
pub const fn blocks(value_majors: &[usize]) -> Distribution<2> {
    expect(Distribution::new(&Encoding {
        replicas: &[],
        factors: &[&[8, 8], &[4, 8]],
        thread_majors: &[&[1, 2]],
        thread_minors: &[&[0, 0]],
        value_majors,
        value_minors: &[1, 1],
    }))
}

params! {
    pub struct Divide { dividends: In<u64>, results: Out<u64>, narrow: Divisor, wide: WideDivisor }
    pub struct Locate<B> { points: In<u64>, offsets: Out<i64>, bound: B }
    pub struct Move {
        src: In<f16>,
        dst: Out<f16>,
        sums: Out<f32>,
        from: Bound<Matrix>,
        to: Bound<Matrix>,
        shift: i32,
    }
}

fn locate<D: LaunchDescriptor>() -> Kernel<Locate<Bound<D>>> {
    Kernel::new("src/indexing/locate.cu", "locate").declare("Map", &D::EXAMPLE)
}

pub fn add_to(kernels: &mut KernelSet) {
    kernels.kernel("divide", Kernel::<Divide>::new("src/indexing/divide.cu", "divide"));
    let fixed = |map: &Descriptor<2>| {
        Kernel::<Locate<u32>>::new("src/indexing/locate.cu", "locate").declare("Map", map)
    };
    kernels.kernel("locate_fixed", fixed(&FIXED));
    kernels.kernel("locate_backwards", fixed(&BACKWARDS));
    kernels.kernel("locate_narrow", locate::<Narrow>());
    kernels.kernel("locate_wide", locate::<Wide>());
    let tiles = Kernel::<Move>::new("src/indexing/move_tiles.cu", "move_tiles").threads(32);
    let tiles = tiles.declare("ByRows", &blocks(&[1, 2])).declare("ByColumns", &blocks(&[2, 1]));
    kernels.kernel("move_tiles", tiles.declare("Matrix", &Matrix));
}
