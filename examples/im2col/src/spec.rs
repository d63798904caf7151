//! What build.rs and the program share: the descriptor, and the kernel's parameters.

use tilewright::codegen::index::Bound;
use tilewright::codegen::{In, Out};
use tilewright::layout::descriptor::{Descriptor, embed, merge, pad, pass_through};
use tilewright::layout::index::Extent;
use tilewright::{Error, MultiIndex, extents, launch_descriptor, params, picks, tri};

/// The 3 x 3 patches of NHWC images, one in each row, with a border of padding. The channels are
/// compiled into the kernel; the other lengths come with each launch.
///
/// `Descriptor::im2col` does the same for any filter.
pub const fn patches(nhwc: MultiIndex<4>) -> Result<Descriptor<2>, Error> {
    let (pixels, c) = (nhwc.pick(picks![0, 1, 2]).gather(), *nhwc.at::<3>());
    let [n, h, w] = pixels.data;
    let [n, h, w] = [Extent::at_launch(n), Extent::at_launch(h), Extent::at_launch(w)];

    let images: Descriptor<4> = tri!(Descriptor::packed(&extents![n, h, w, c]));
    let padded: Descriptor<4> = tri!(images.transform(&[
        pass_through(n).on(&[0], &[0]),
        pad(h, 1, 1).on(&[1], &[1]),
        pad(w, 1, 1).on(&[2], &[2]),
        pass_through(c).on(&[3], &[3]),
    ]));
    // A padded row is an output row plus a filter row, and likewise for columns.
    let windows: Descriptor<6> = tri!(padded.transform(&[
        pass_through(n).on(&[0], &[0]),
        embed(&extents![h, 3], &[1, 1]).on(&[1], &[1, 3]),
        embed(&extents![w, 3], &[1, 1]).on(&[2], &[2, 4]),
        pass_through(c).on(&[3], &[5]),
    ]));
    windows.transform(&[
        merge(pixels.as_slice()).on(&[0, 1, 2], &[0]),
        merge(&[3, 3, c]).on(&[3, 4, 5], &[1]),
    ])
}

pub const CHANNELS: i64 = 16;

launch_descriptor!(pub Patches = patches(MultiIndex::new([1, 1, 1, CHANNELS])));

params! {
    pub struct Im2col { images: In<f32>, matrix: Out<f32>, patches: Bound<Patches> }
}
