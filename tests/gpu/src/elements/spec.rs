//! The kernels of these tests.

use tilewright::codegen::{In, Kernel, KernelSet, Out};
use tilewright::element::*;
use tilewright::{StaticallyIndexedArray, params};

pub type Lengths = StaticallyIndexedArray<i32, 3>;
pub type Fragment = StaticallyIndexedArray<f32, 32>;

params! {
    pub struct Pick { lengths: Lengths, picked: Out<Lengths>, src: In<Fragment>, dst: Out<Fragment> }
}

/// Calls `$then!` with the name of every vector.
macro_rules! with_vectors {
    ($then:ident) => {
        $then! {
            Char Char2 Char3 Char4 Char8 Char16
            Uchar Uchar2 Uchar3 Uchar4 Uchar8 Uchar16
            Short Short2 Short3 Short4 Short8 Short16
            Ushort Ushort2 Ushort3 Ushort4 Ushort8 Ushort16
            Int Int2 Int3 Int4 Int8 Int16
            Uint Uint2 Uint3 Uint4 Uint8 Uint16
            Long Long2 Long3 Long4 Long8 Long16
            Ulong Ulong2 Ulong3 Ulong4 Ulong8 Ulong16
            Float Float2 Float3 Float4 Float8 Float16
            Double Double2 Double3 Double4 Double8 Double16
            Half Half2 Half3 Half4 Half8 Half16
            Bfloat Bfloat2 Bfloat3 Bfloat4 Bfloat8 Bfloat16
        }
    };
}
#[allow(unused_imports, reason = "build.rs does not use it")]
pub(crate) use with_vectors;

params! {
    pub struct RoundTrip { src: In<u8>, dst: Out<u8> }
}

/// One kernel that holds a case for every type, which spares 71 runs of nvcc.
fn round_trip() -> Kernel<RoundTrip> {
    let mut text = include_str!("round_trip.cu").to_string();
    text += "__device__ void round_trip(const RoundTrip& p) { each<";
    macro_rules! declare {
        ($($Vector:ident)*) => {
            text += &[$(stringify!($Vector)),*].join(", ");
            text += ">(p); }";
            Kernel::from_text(&text, "round_trip")$(.alias::<$Vector>(stringify!($Vector)))*
        };
    }
    with_vectors! { declare }
}

pub fn add_to(kernels: &mut KernelSet) {
    kernels.kernel("pick", Kernel::<Pick>::new("src/elements/pick.cu", "pick").threads(32));
    kernels.kernel("round_trip", round_trip().threads(32));
}
