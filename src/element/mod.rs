//! Scalars and short vectors, each with its CUDA spelling, size and alignment.

mod device_type;
mod message;
mod narrow;
pub mod random;
mod scalar;
mod vector;
mod width;

pub use device_type::{CudaField, CudaForm, CudaType, DeviceType};
pub use float8::{F8E4M3, F8E5M2};
pub use half::{bf16, f16};
pub use scalar::{Numeric, Plain, Scalar, ScalarKind};
pub use vector::*;
pub use width::Width;
