//! Scalars and short vectors, each with its CUDA spelling, size and alignment.

mod device_type;

pub use device_type::{CudaField, CudaForm, CudaType, DeviceType};
pub use half::{bf16, f16};
