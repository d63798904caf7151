//! The products, through their public API, against their host twin.

mod addressing;
mod custom;
mod job;
mod numerics;
mod pitfalls;
mod plans;
mod random;
mod sanitize;
#[allow(dead_code, reason = "build.rs uses the rest")]
mod spec;
mod streams;
#[allow(dead_code, reason = "the tests on the host use the rest")]
#[path = "../../../products/trial/mod.rs"]
mod trial;

use tilewright::cudarc::driver::DeviceRepr;
use tilewright::element::{Scalar, bf16};
use tilewright::kernels::Flavor;
use tilewright::layout::Strided;

const BF16: Flavor = Flavor::of::<bf16, bf16, bf16>();

pub trait Element: Scalar + DeviceRepr {}
impl<T: Scalar + DeviceRepr> Element for T {}

fn packed(lengths: &[usize]) -> Strided {
    Strided::row_major(lengths).unwrap()
}
