//! Lets cudarc hold this crate's element types in device buffers.

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use crate::compile_time::Number;
use crate::element::{Scalar, Vector, Width};
use crate::static_array::StaticallyIndexedArray;

// SAFETY: it has the layout of its CUDA twin.
unsafe impl<T: Scalar, const N: usize> DeviceRepr for Vector<T, N> where Number<N>: Width {}
// SAFETY: every bit pattern is a valid vector.
unsafe impl<T: Scalar, const N: usize> ValidAsZeroBits for Vector<T, N> where Number<N>: Width {}

// SAFETY: a transparent wrapper of an array of such elements.
unsafe impl<T: DeviceRepr, const N: usize> DeviceRepr for StaticallyIndexedArray<T, N> {}
// SAFETY: as above.
unsafe impl<T: ValidAsZeroBits, const N: usize> ValidAsZeroBits for StaticallyIndexedArray<T, N> {}
