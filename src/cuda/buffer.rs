//! The device buffers that operations take.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};

/// A cudarc buffer that can be read: `CudaSlice`, `CudaView` or `CudaViewMut`.
///
/// It is sealed because cudarc's own traits are safe to implement with any address, and safe
/// operations trust a buffer's address and length.
pub trait Buffer<T>: DevicePtr<T> + sealed::Sealed {}

/// A cudarc buffer that can be written: `CudaSlice` or `CudaViewMut`.
pub trait BufferMut<T>: Buffer<T> + DevicePtrMut<T> {}

impl<T> Buffer<T> for CudaSlice<T> {}
impl<T> Buffer<T> for CudaView<'_, T> {}
impl<T> Buffer<T> for CudaViewMut<'_, T> {}
impl<T> BufferMut<T> for CudaSlice<T> {}
impl<T> BufferMut<T> for CudaViewMut<'_, T> {}

/// Device memory that another library owns, such as a PyTorch tensor's. It is never freed here.
pub struct Borrowed<T>(ManuallyDrop<CudaSlice<T>>);

impl<T> Borrowed<T> {
    /// Borrows `len` elements at a device address, whose owner works on `stream`.
    ///
    /// # Safety
    /// The memory is in the stream's context and aligned for `T`. Until the work that is launched
    /// on it has finished it stays allocated, and its owner touches it only on `stream`.
    pub unsafe fn new(stream: &Arc<CudaStream>, address: u64, len: usize) -> Self {
        // SAFETY: the caller vouches for the memory, and `drop` leaks it.
        Self(ManuallyDrop::new(unsafe { stream.upgrade_device_ptr(address, len) }))
    }

    /// The memory as a [`Buffer`].
    pub fn view(&self) -> CudaView<'_, T> {
        self.0.as_view()
    }

    /// The memory as a [`BufferMut`].
    pub fn view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.0.as_view_mut()
    }
}

impl<T> Drop for Borrowed<T> {
    fn drop(&mut self) {
        // SAFETY: the slice is not used again.
        unsafe { ManuallyDrop::take(&mut self.0) }.leak();
    }
}

mod sealed {
    pub trait Sealed {}
    impl<T> Sealed for super::CudaSlice<T> {}
    impl<T> Sealed for super::CudaView<'_, T> {}
    impl<T> Sealed for super::CudaViewMut<'_, T> {}
}
