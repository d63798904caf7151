//! A C library that runs tilewright on PyTorch's own bf16 tensors and streams. check.py calls it.

use std::ffi::{CString, c_char};
use std::sync::Arc;
use std::{ptr, slice};

use tilewright::cuda::{Borrowed, Gpu, Recorded, Result};
use tilewright::cudarc::driver::{CudaStream, sys::CUstream};
use tilewright::element::bf16;
use tilewright::layout::Strided;

/// One GPU, and what PyTorch's graphs need of it.
pub struct Library {
    gpu: Gpu,
    recorded: Vec<Recorded>,
    message: CString,
}

/// `data_ptr()`, `dim()`, `shape` and `stride()`.
#[repr(C)]
pub struct Tensor {
    address: u64,
    rank: usize,
    lengths: *const i64,
    strides: *const i64,
}

impl Tensor {
    /// # Safety
    /// It describes a live tensor of bf16, which PyTorch uses in `stream`.
    unsafe fn borrow(&self, stream: &Arc<CudaStream>) -> Result<(Borrowed<bf16>, Strided)> {
        // SAFETY: each list has an entry for each dimension.
        let list = |start| unsafe { slice::from_raw_parts(start, self.rank) };
        let layout = Strided::from_integers(list(self.lengths), list(self.strides), 0)?;
        // SAFETY: the tensor's storage holds its span, and PyTorch frees it in the stream's order.
        let buffer = unsafe { Borrowed::new(stream, self.address, layout.span().end) };
        Ok((buffer, layout))
    }
}

impl Library {
    /// Gives null, or an error's text, which lasts until the next call.
    ///
    /// # Safety
    /// As for [`copy`].
    unsafe fn run(
        &mut self,
        stream: CUstream,
        operation: impl FnOnce(&Gpu, &Arc<CudaStream>) -> Result<()>,
    ) -> *const c_char {
        // SAFETY: PyTorch's streams are of the primary context, and it never destroys them.
        let stream = unsafe { self.gpu.context().wrap_borrowed_stream(stream) };
        // SAFETY: a graph's tensors are the caller's to keep, and the result is never dropped.
        let outcome = unsafe { self.gpu.record_into(&stream, || operation(&self.gpu, &stream)) };
        let Err(error) = outcome.map(|recorded| self.recorded.extend(recorded)) else {
            return ptr::null();
        };
        self.message = CString::new(error.to_string()).unwrap_or_default();
        self.message.as_ptr()
    }
}

/// Opens a GPU for the rest of the process, or prints why it cannot and gives null.
#[unsafe(export_name = "tilewright_open")]
pub extern "C" fn open(ordinal: usize) -> Option<&'static mut Library> {
    let gpu = Gpu::new(ordinal).inspect_err(|error| eprintln!("{error}")).ok()?;
    Some(Box::leak(Box::new(Library { gpu, recorded: Vec::new(), message: CString::default() })))
}

/// `dst.copy_(src)`.
///
/// # Safety
/// The stream and the tensors are PyTorch's, on the library's GPU, and PyTorch uses the tensors in
/// that stream. If it is being captured, they outlive the graph's runs, and those do not overlap.
#[unsafe(export_name = "tilewright_copy")]
pub unsafe extern "C" fn copy(
    library: &mut Library,
    stream: CUstream,
    src: &Tensor,
    dst: &Tensor,
) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe {
        library.run(stream, |gpu, stream| {
            let (src, mut dst) = (src.borrow(stream)?, dst.borrow(stream)?);
            gpu.copy(stream, (&src.0, src.1), (&mut dst.0, dst.1))
        })
    }
}

/// `torch.matmul(a, b, out=d)`.
///
/// # Safety
/// As for [`copy`].
#[unsafe(export_name = "tilewright_matmul")]
pub unsafe extern "C" fn matmul(
    library: &mut Library,
    stream: CUstream,
    a: &Tensor,
    b: &Tensor,
    d: &Tensor,
) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe {
        library.run(stream, |gpu, stream| {
            let (a, b, mut d) = (a.borrow(stream)?, b.borrow(stream)?, d.borrow(stream)?);
            gpu.gemm(stream, (&a.0, a.1), (&b.0, b.1), (&mut d.0, d.1))
        })
    }
}
