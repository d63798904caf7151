//! The device buffers that operations take.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};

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

mod sealed {
    pub trait Sealed {}
    impl<T> Sealed for super::CudaSlice<T> {}
    impl<T> Sealed for super::CudaView<'_, T> {}
    impl<T> Sealed for super::CudaViewMut<'_, T> {}
}
