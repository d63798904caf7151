//! What can go wrong between a plan and a launch.

use std::fmt;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

const MAKE_ROOM: &str = "drop buffers, call `Gpu::release_workspace`, or end other programs on it";

/// The result of a call that reaches the GPU.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call that reaches the GPU failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("no NVIDIA driver was found ({0}): install one, or give this container the GPU")]
    NoDriver(String),
    #[error("there is no GPU number {ordinal}: the driver sees {count}")]
    NoGpu { ordinal: usize, count: usize },
    #[error("the NVIDIA driver is for CUDA {driver}, and {needed} is needed: update the driver")]
    OldDriver { driver: String, needed: String },
    #[error(
        "no kernel `{kernel}` was built for this GPU, which is sm_{capability}; it was built for \
         [{built}]. Unless it needs another GPU, build with TILEWRIGHT_ARCHS={capability}, and \
         without TILEWRIGHT_SKIP."
    )]
    NotBuilt { kernel: String, capability: u32, built: String },
    #[error(
        "the driver (CUDA {driver}) cannot load `{kernel}` from a newer toolkit (CUDA {toolkit}): \
         update the driver, or build with TILEWRIGHT_ARCHS={capability} and a toolkit of the \
         driver's major version"
    )]
    NewerToolkit { kernel: String, capability: u32, driver: String, toolkit: String },
    #[error(
        "{0} belongs to another CUDA context than this `Gpu`: copy the data over, or open that \
         context with `Gpu::from_context`"
    )]
    OtherContext(&'static str),
    #[error(
        "the stream is being captured, and a graph keeps no buffer alive: launch inside one \
         call of this `Gpu`'s `record` or `record_into`"
    )]
    Capturing,
    #[error("cannot allocate {bytes} bytes of workspace on the GPU ({source}): {MAKE_ROOM}")]
    Workspace { bytes: usize, source: DriverError },
    #[error("the GPU is out of memory: {MAKE_ROOM}")]
    OutOfMemory,
    #[error(transparent)]
    Refused(Box<crate::error::Error>),
    #[error(transparent)]
    Driver(DriverError),
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            _ => Self::Driver(error),
        }
    }
}

impl From<crate::error::Error> for Error {
    fn from(reason: crate::error::Error) -> Self {
        Self::Refused(Box::new(reason))
    }
}

// `unwrap` and `main` print this form, and people read both.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
