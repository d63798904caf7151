//! Launches the fills and the elementwise map.

use std::sync::{Arc, OnceLock};

use cudarc::driver::CudaStream;

use crate::codegen::LaunchShape;
use crate::cuda::{Buffer, BufferMut, Compiled, Family, Gpu, Launcher, Result};
use crate::element::Scalar;
use crate::error::Error as Refusal;
use crate::include_family;
use crate::kernels::specs::fill::linear::LinearParameters;
use crate::kernels::specs::fill::patterns::{Pattern, PatternParameters};
use crate::kernels::specs::fill::plan::Work;
use crate::kernels::specs::fill::region::{LAUNCH_ELEMENTS, VECTOR_BYTES};
use crate::kernels::specs::fill::{ELEMENT_BYTES, MapParameters, pattern_kernels};
pub use crate::kernels::specs::fill::{Fill, FillPlan, Map};
use crate::layout::Strided;
use crate::trace::{Argument, Bound, Packed, Params, Slice, SliceMut};

static PATTERNS: Family<(Pattern, usize), Params<PatternParameters<u8>>> =
    include_family!("fill", pattern_kernels());
static LINEAR: Family<usize, Params<LinearParameters<u8>>> =
    include_family!("fill_linear", ELEMENT_BYTES);

impl Gpu {
    /// Writes `fill` at each coordinate of a view: [`FillPlan::new`], then [`FillPlan::run`].
    ///
    /// ```no_run
    /// use tilewright::{cuda::Gpu, kernels::Fill, layout::Strided};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let stream = gpu.context().new_stream()?;
    /// let mut matrix = stream.alloc_zeros::<f32>(64 * 48)?;
    /// let noise = Fill::Uniform { seed: 1, low: -1.0, high: 1.0 };
    /// gpu.fill(&stream, (&mut matrix, &Strided::row_major(&[64, 48])?), noise)?;
    /// # Ok::<(), tilewright::cuda::Error>(())
    /// ```
    pub fn fill<T: Scalar>(
        &self,
        stream: &Arc<CudaStream>,
        (buffer, view): (&mut impl BufferMut<T>, &Strided),
        fill: Fill<'_, T>,
    ) -> Result<()> {
        FillPlan::new(view, fill)?.run(self, stream, buffer)
    }
}

impl<T: Scalar> FillPlan<T> {
    /// Fills the view in `buffer`, in the order of `stream`. The buffer may start anywhere.
    ///
    /// # Errors
    /// If the view leaves the buffer.
    pub fn run(
        &self,
        gpu: &Gpu,
        stream: &Arc<CudaStream>,
        buffer: &mut impl BufferMut<T>,
    ) -> Result<()> {
        let len = buffer.len();
        self.view.check_buffer(len)?;
        let mut launcher = gpu.on(stream)?;
        let out = Widened::new::<T>(launcher.write(buffer)?.address(), len)?;
        let (bytes, built) = (size_of::<T>(), "every fill kernel is built");
        for (work, piece) in self.launches(out.shift, LAUNCH_ELEMENTS) {
            // SAFETY: a fill writes each element of its view once and nothing else, and the
            // launcher holds the buffer that the view lies in. A linear fill uses only the
            // shared memory that its plan gives.
            unsafe {
                match work {
                    Work::Pattern(pattern, numbers) => {
                        let launch = Self::pattern_launch(&piece, pattern, numbers, out);
                        let kernel = PATTERNS.get(&(pattern, bytes)).expect(built);
                        enqueue(&mut launcher, kernel, kernel.shape(), launch)
                    }
                    Work::Linear { v, s } => {
                        let (shared_bytes, launch) = Self::linear_launch(&piece, &v, s, out);
                        let kernel = LINEAR.get(&bytes).expect(built);
                        let shape = LaunchShape { shared_bytes, ..kernel.shape() };
                        enqueue(&mut launcher, kernel, shape, launch)
                    }
                }
            }?;
        }
        Ok(())
    }
}

/// A [`Map`] that a build script compiled.
///
/// ```ignore
/// static ADD: CompiledMap<f32, bf16, 2> = CompiledMap::new(include_kernel!("add"), add);
///
/// ADD.run(&gpu, &stream, [(&x, &matrix), (&bias, &each_row)], (&mut sum, &matrix))?;
/// ```
pub struct CompiledMap<T: Scalar, U: Scalar, const N: usize> {
    compiled: Compiled<Params<MapParameters<T, U, N>>>,
    record: fn() -> Result<Map<T, U, N>, Refusal>,
    checked: OnceLock<Result<(), Refusal>>,
}

impl<T: Scalar, U: Scalar, const N: usize> CompiledMap<T, U, N> {
    /// Pairs a kernel with the function that the build script called. The first run calls that
    /// again, to check that they match.
    pub const fn new(
        compiled: Compiled<Params<MapParameters<T, U, N>>>,
        record: fn() -> Result<Map<T, U, N>, Refusal>,
    ) -> Self {
        Self { compiled, record, checked: OnceLock::new() }
    }

    /// Maps `inputs` to the output, in the order of `stream`. The buffers may start anywhere.
    ///
    /// # Errors
    /// As [`Map::interpret`], or if the kernel was compiled from something else.
    pub fn run(
        &self,
        gpu: &Gpu,
        stream: &Arc<CudaStream>,
        inputs: [(&impl Buffer<T>, &Strided); N],
        (out, out_view): (&mut impl BufferMut<U>, &Strided),
    ) -> Result<()> {
        (*self.checked.get_or_init(|| self.compiled.check(&(self.record)()?.trace)))?;
        let (len, views) = (out.len(), inputs.map(|(buffer, view)| (buffer.len(), view)));
        let region = Map::<T, U, N>::region(views, (len, out_view))?;
        let mut launcher = gpu.on(stream)?;
        let mut buffers = vec![Widened::new::<U>(launcher.write(out)?.address(), len)?];
        for (input, _) in inputs {
            buffers.push(Widened::new::<T>(launcher.read(input)?.address(), input.len())?);
        }
        let shifts: Vec<_> = buffers.iter().map(|buffer| buffer.shift).collect();
        for piece in region.shifted(&shifts).pieces(LAUNCH_ELEMENTS) {
            let inputs = std::array::from_fn(|k| buffers[k + 1]);
            let launch = Map::<T, U, N>::arguments(&piece, inputs, buffers[0]);
            // SAFETY: the kernel is a map, which touches only its views, each element of the output
            // from one thread. The launcher holds the buffers that they lie in.
            unsafe { enqueue(&mut launcher, &self.compiled, self.compiled.shape(), launch) }?;
        }
        Ok(())
    }
}

/// A buffer, extended back to the last address at which a vector is aligned.
#[derive(Clone, Copy)]
struct Widened {
    words: [u64; 2],
    /// How many elements were added.
    shift: usize,
}

impl Widened {
    fn new<T>(address: u64, len: usize) -> Result<Self, Refusal> {
        let (excess, size) = (address as usize % VECTOR_BYTES, size_of::<T>());
        let is_aligned = excess.is_multiple_of(size);
        crate::ensure!(
            is_aligned,
            Hardware,
            "a buffer is not aligned to its elements of ",
            size,
            " bytes"
        );
        let shift = excess / size;
        Ok(Self { words: [address - excess as u64, (len + shift) as u64], shift })
    }
}

impl<T> Argument<Slice<T>, ()> for Widened {
    fn bind(self, bound: &mut Bound<()>) {
        bound.words.extend(self.words);
    }
}

impl<T> Argument<SliceMut<T>, ()> for Widened {
    fn bind(self, bound: &mut Bound<()>) {
        bound.words.extend(self.words);
    }
}

/// # Safety
/// As [`Launcher::launch_as`].
unsafe fn enqueue<P, W: Copy + Send + Sync + 'static>(
    launcher: &mut Launcher<'_>,
    kernel: &Compiled<Packed<W>>,
    shape: LaunchShape,
    (blocks, arguments): (u32, impl Argument<P, ()>),
) -> Result<()> {
    let parameters = Packed::new(&Bound::of(arguments, ()).words);
    // SAFETY: the caller's promise.
    unsafe { launcher.launch_as(kernel, blocks, shape, &parameters) }
}
