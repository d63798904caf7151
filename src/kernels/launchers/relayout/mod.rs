//! Launches the relayout kernels.

mod launch;
mod plan;

#[allow(unused_imports, reason = "only the GEMM repacks")]
pub(crate) use launch::repack;
pub use plan::CopyPlan;

pub use crate::kernels::specs::relayout::{DirectReason, Path as CopyPath};
