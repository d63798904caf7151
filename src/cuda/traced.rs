//! The safe launch of a traced kernel.

use std::sync::{Arc, OnceLock};

use cudarc::driver::CudaStream;

use super::{Buffer, BufferMut, Compiled, Error, Gpu, Grid, Launcher, Result};
use crate::element::Scalar;
use crate::ensure;
use crate::error::Error as Refusal;
use crate::trace::{Argument, Bound, Packed, Parameter, Params, Slice, SliceMut, Trace};

/// A [`Trace`] that a build script compiled.
///
/// ```ignore
/// static GEMM: Traced<gemm::Parameters> = Traced::new(include_kernel!("gemm"), gemm::trace);
///
/// GEMM.launch(gpu, stream, grid, (&a, &b, &mut sums, lengths))?;
/// ```
///
/// Launching is safe, as no trace can fault or hang: accesses are bounded by their buffers, loops
/// are counted, and barriers are proved not to diverge. A race can still give wrong numbers, which
/// [`Trace::interpret`] is there to find.
pub struct Traced<P: Parameter> {
    compiled: Compiled<Params<P>>,
    record: fn() -> Result<Trace<P>, Refusal>,
    checked: OnceLock<Result<Trace<P>, Refusal>>,
}

impl<P: Parameter> Traced<P> {
    /// Pairs a kernel with the function that the build script traced. The first launch calls that
    /// again, to check that they match.
    pub const fn new(
        compiled: Compiled<Params<P>>,
        record: fn() -> Result<Trace<P>, Refusal>,
    ) -> Self {
        Self { compiled, record, checked: OnceLock::new() }
    }

    /// The trace that the kernel was compiled from.
    ///
    /// # Errors
    /// If it was compiled from something else.
    pub fn trace(&self) -> Result<&Trace<P>> {
        let check =
            || (self.record)().and_then(|trace| self.compiled.check(&trace).map(|()| trace));
        Ok(self.checked.get_or_init(check).as_ref().map_err(|refusal| *refusal)?)
    }

    /// Launches `grid` blocks on `stream`.
    ///
    /// # Errors
    /// As [`trace`](Self::trace), or if a buffer is not aligned for the kernel's vectors, or a
    /// descriptor does not fit the traced one.
    pub fn launch<'a>(
        &self,
        gpu: &'a Gpu,
        stream: &'a Arc<CudaStream>,
        grid: impl Into<Grid>,
        arguments: impl Argument<P, DeviceBuffers<'a>>,
    ) -> Result<()> {
        let trace = self.trace()?;
        let buffers = DeviceBuffers { launcher: gpu.on(stream)?, first_error: None };
        let Bound { words, mut buffers, .. } = trace.bind(arguments, buffers)?;
        buffers.first_error.map_or(Ok(()), Err)?;
        trace.check_alignment(&words)?;
        // SAFETY: the kernel is this trace, which ends and stays within the aligned buffers that
        // the launcher holds. A race in it only chooses among values, and any bits are a scalar.
        unsafe { buffers.launcher.launch(&self.compiled, grid, &Packed::new(&words)) }
    }
}

impl<W: Copy + Send + Sync + 'static> Compiled<Packed<W>> {
    pub(crate) fn check<P: Parameter<Words = W>>(&self, trace: &Trace<P>) -> Result<(), Refusal> {
        ensure!(
            self.is_built_from(&trace.kernel()?),
            Incompatible,
            "the build script did not compile `",
            self.image.entry_point,
            "` from this trace: both must call the same function, and it must always record the same"
        );
        Ok(())
    }
}

impl<P: Parameter> std::fmt::Debug for Traced<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Traced").field(&self.compiled).finish()
    }
}

/// The buffers of a launch on the device.
pub struct DeviceBuffers<'a> {
    launcher: Launcher<'a>,
    first_error: Option<Error>,
}

impl Bound<DeviceBuffers<'_>> {
    fn push_device_buffer(&mut self, address: Result<u64>, len: usize) {
        let address = address.map_err(|error| self.buffers.first_error.get_or_insert(error));
        self.words.extend([address.unwrap_or(0), len as u64]);
    }
}

impl<'a, T: Scalar, S: Buffer<T>> Argument<Slice<T>, DeviceBuffers<'a>> for &'a S {
    fn bind(self, bound: &mut Bound<DeviceBuffers<'a>>) {
        let start = bound.buffers.launcher.read(self);
        bound.push_device_buffer(start.map(|start| start.address()), self.len());
    }
}

impl<'a, T: Scalar, S: BufferMut<T>> Argument<SliceMut<T>, DeviceBuffers<'a>> for &'a mut S {
    fn bind(self, bound: &mut Bound<DeviceBuffers<'a>>) {
        let len = self.len();
        let start = bound.buffers.launcher.write(self);
        bound.push_device_buffer(start.map(|start| start.address()), len);
    }
}
