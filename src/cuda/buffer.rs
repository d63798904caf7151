//! The device buffers that operations take.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};

/// A buffer that can be read: cudarc's `CudaSlice`, `CudaView` or `CudaViewMut`, or [`Borrowed`].
///
/// It is sealed because cudarc's own traits are safe to implement with any address, and safe
/// operations trust a buffer's address and length.
pub trait Buffer<T>: DevicePtr<T> + sealed::Sealed {}

/// A buffer that can be written: any [`Buffer`] but `CudaView`.
pub trait BufferMut<T>: Buffer<T> + DevicePtrMut<T> {}

impl<T> Buffer<T> for CudaSlice<T> {}
impl<T> Buffer<T> for CudaView<'_, T> {}
impl<T> Buffer<T> for CudaViewMut<'_, T> {}
impl<T> Buffer<T> for Borrowed<T> {}
impl<T> BufferMut<T> for CudaSlice<T> {}
impl<T> BufferMut<T> for CudaViewMut<'_, T> {}
impl<T> BufferMut<T> for Borrowed<T> {}

/// Device memory that another library owns, such as a PyTorch tensor's. It is never freed here.
///
/// Work on it in any stream comes after its owner's earlier work, and before its owner's later work.
#[derive(Debug)]
pub struct Borrowed<T> {
    stream: Arc<CudaStream>,
    address: u64,
    len: usize,
    element: PhantomData<fn(T) -> T>,
}

impl<T> Borrowed<T> {
    /// Borrows `len` elements at a device address, whose owner works on `stream`.
    ///
    /// # Safety
    /// The memory is in the stream's context and aligned for `T`. Until the work that is launched
    /// on it has finished it stays allocated, and its owner touches it only on `stream`.
    pub unsafe fn new(stream: &Arc<CudaStream>, address: u64, len: usize) -> Self {
        Self { stream: stream.clone(), address, len, element: PhantomData }
    }
}

impl<T> DeviceSlice<T> for Borrowed<T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

/// For cudarc's own calls. In another stream than the owner's, they block until they are done.
impl<T> DevicePtr<T> for Borrowed<T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        let other = Some(stream).filter(|&stream| *stream != *self.stream);
        other.inspect(|other| other.context().record_err(other.join(&self.stream)));
        (self.address, SyncOnDrop::Sync(other))
    }
}

impl<T> DevicePtrMut<T> for Borrowed<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        Self::device_ptr(self, stream)
    }
}

mod sealed {
    pub trait Sealed {
        /// The address of memory that has none of cudarc's events.
        fn foreign_address(&self) -> Option<u64> {
            None
        }
    }

    impl<T> Sealed for super::CudaSlice<T> {}
    impl<T> Sealed for super::CudaView<'_, T> {}
    impl<T> Sealed for super::CudaViewMut<'_, T> {}

    impl<T> Sealed for super::Borrowed<T> {
        fn foreign_address(&self) -> Option<u64> {
            Some(self.address)
        }
    }
}
