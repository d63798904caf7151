//! The CUDA twins of the magic divisors.

use crate::element::{CudaForm, CudaType, DeviceType};
use crate::layout::index::{Divisor, WideDivisor};

const HEADER: Option<&str> = Some("tilewright/divisor.cuh");

// SAFETY: both sides hold the same four words in the same order.
unsafe impl DeviceType for Divisor {
    const CUDA: CudaType =
        CudaType::of::<Self>(CudaForm::Named { name: "tw::Divisor", header: HEADER });
}

// SAFETY: as for `Divisor`.
unsafe impl DeviceType for WideDivisor {
    const CUDA: CudaType =
        CudaType::of::<Self>(CudaForm::Named { name: "tw::WideDivisor", header: HEADER });
}
