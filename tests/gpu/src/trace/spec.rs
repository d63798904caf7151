//! The kernels of these tests.

#[path = "random.rs"]
pub mod random;

use tilewright::codegen::KernelSet;
use tilewright::element::{Float4, Scalar, bf16, f16};
use tilewright::kernels::specs::fill::Map;
use tilewright::layout::descriptor::{Descriptor, Slide};
use tilewright::layout::index::Extent;
use tilewright::trace::{Extents, Locate, Matrix, Slice, SliceMut, Trace, Value};
use tilewright::{Error, extents};

pub fn scale_and_add() -> Result<Map<f32, bf16, 2>, Error> {
    Map::update(|old, [a, b]| (a * b + old.cast::<f32>()).cast::<bf16>())
}

pub type InOut<T> = (Slice<T>, SliceMut<T>);
type Function = fn(Value<f32>) -> Value<f32>;

/// Each function, with the error that is allowed beside a result of 1.
pub const FUNCTIONS: [(Function, f32); 17] = [
    (Value::sin, 1e-6),
    (Value::cos, 1e-6),
    (Value::exp, 1e-6),
    (Value::exp2, 1e-6),
    (Value::ln, 1e-6),
    (Value::log2, 1e-6),
    (Value::tanh, 1e-6),
    (Value::erf, 1e-6),
    (|x| x.powf(1.7), 1e-6),
    (Value::tanh_approx, 5e-4),
    (Value::exp2_approx, 1e-6),
    (Value::log2_approx, 1e-6),
    (Value::recip_approx, 1e-6),
    (Value::sqrt_approx, 1e-6),
    (Value::rsqrt_approx, 1e-6),
    (Value::sin_approx, 1e-6),
    (Value::cos_approx, 1e-6),
];

pub fn functions() -> Result<Trace<InOut<f32>>, Error> {
    Trace::new(256, |cx, (src, dst): InOut<f32>| {
        let (thread, x) = (cx.thread(), src.load(cx.thread()));
        // From here up, CUDA's sine and cosine use a stack frame, which a strict build refuses.
        cx.when(!x.abs().ge(105_615.0), |_| {
            for (k, (function, _)) in (0..).zip(FUNCTIONS) {
                dst.store(thread + k * 256, function(x));
            }
        });
    })
}

/// Goes wherever its first buffer says, in global and in shared memory.
pub type Wild = (Slice<u64>, Slice<f32>, SliceMut<f32>);

pub fn wild() -> Result<Trace<Wild>, Error> {
    Trace::new(32, |cx, (indices, src, dst): Wild| {
        let (index, shared) = (indices.load(cx.thread()), cx.shared::<f32>(8));
        shared.store_vector(index, src.load_vector(index) + Float4::splat(1.0));
        dst.store_vector(index, shared.load_vector::<4>(index));
    })
}

/// Every window of 3 by 3 over an image of two channels.
pub fn windows(height: i64, width: i64) -> Result<Descriptor<2>, Error> {
    let lengths = extents![1, Extent::at_launch(height), Extent::at_launch(width), 2];
    Descriptor::<4>::packed(&lengths)?.im2col(&[Slide::new(3, 1); 2])
}

pub type Gather = (Slice<u32>, SliceMut<u32>, Extents);

pub fn gather() -> Result<Trace<Gather>, Error> {
    let windows = windows(8, 8)?;
    Trace::new(18, |cx, (src, dst, extents): Gather| {
        let (row, column) = (cx.block()[0], cx.thread());
        dst.store(row * 18 + column, src.load(windows.locate_in(extents, [row, column])));
    })
}

/// One product for each input type, on small whole numbers.
pub fn products() -> Result<Trace<InOut<f32>>, Error> {
    fn product<T: Scalar, Sum: Scalar>(
        cx: &mut tilewright::trace::Context,
        (src, dst): InOut<f32>,
        first: u32,
    ) {
        let [a, b] = [Matrix::A, Matrix::B].map(|matrix| cx.fragment::<T>(matrix));
        let c = cx.fragment::<Sum>(Matrix::C);
        a.fill(|i, k| src.load(i * 32 + k).cast::<T>());
        b.fill(|k, j| src.load(512 + k * 8 + j).cast::<T>());
        c.fill(|i, j| (i + j).cast::<Sum>());
        c.add_product(a, b);
        c.for_each(|i, j, sum| dst.store(first + i * 8 + j, sum.cast::<f32>()));
    }
    Trace::new(32, |cx, buffers: InOut<f32>| {
        product::<f16, f32>(cx, buffers, 0);
        product::<bf16, f32>(cx, buffers, 128);
        product::<i8, i32>(cx, buffers, 256);
        product::<u8, i32>(cx, buffers, 384);
    })
}

pub fn add_to(kernels: &mut KernelSet) {
    kernels.family("random_traces", random::SEEDS, |&seed| random::trace(seed)?.kernel());
    kernels.kernel("traced_map", scale_and_add().unwrap().kernel().unwrap());
    kernels.kernel("traced_functions", functions().unwrap().kernel().unwrap());
    kernels.kernel("traced_wild", wild().unwrap().kernel().unwrap());
    kernels.kernel("traced_gather", gather().unwrap().kernel().unwrap());
    kernels.kernel("traced_products", products().unwrap().kernel().unwrap());
}
