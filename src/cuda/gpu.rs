//! The handle for one CUDA context.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError};

use super::module::Modules;
use super::plans::Plans;
use super::workspace::Workspaces;
use super::{Error, Result};
use crate::layout::Properties;

/// `cuLaunchKernelEx` and tensor maps came with CUDA 12.0.
pub(super) const OLDEST_DRIVER: i32 = 12000;

/// One CUDA context, with the kernels that are loaded into it and its workspace. Clones share
/// them, and any thread may use one. Nothing is global: a process can hold several.
#[derive(Clone)]
pub struct Gpu(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub context: Arc<CudaContext>,
    pub properties: Properties,
    pub driver_version: i32,
    pub modules: Modules,
    pub workspaces: Workspaces,
    pub plans: Plans,
}

impl Gpu {
    /// Opens the primary context of a GPU. Without a driver or that GPU, the error says so.
    pub fn new(ordinal: usize) -> Result<Self> {
        // cudarc panics if the driver's library is missing, so look first.
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        // SAFETY: NVIDIA's driver library is made to be loaded this way.
        let library = unsafe { libloading::Library::new(name) };
        let _library = library.map_err(|_| Error::NoDriver(format!("{name} cannot be loaded")))?;
        let count = match CudaContext::device_count() {
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
            Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
                return Err(Error::NoDriver(format!("{name} is the toolkit's stub")));
            }
            count => count? as usize,
        };
        if ordinal >= count {
            return Err(Error::NoGpu { ordinal, count });
        }
        Self::from_context(CudaContext::new(ordinal)?)
    }

    /// Works in a context that the program already has.
    pub fn from_context(context: Arc<CudaContext>) -> Result<Self> {
        let mut driver_version = 0;
        // SAFETY: the call writes one integer.
        unsafe { sys::cuDriverGetVersion(&mut driver_version) }.result()?;
        if driver_version < OLDEST_DRIVER {
            let (driver, needed) = (version_text(driver_version), version_text(OLDEST_DRIVER));
            return Err(Error::OldDriver { driver, needed });
        }
        let properties = Properties::of(&context)?;
        let (modules, workspaces, plans) = Default::default();
        Ok(Self(Arc::new(Shared {
            context,
            properties,
            driver_version,
            modules,
            workspaces,
            plans,
        })))
    }

    /// cudarc's context, for streams and buffers.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.0.context
    }

    /// The card's properties.
    pub fn properties(&self) -> &Properties {
        &self.0.properties
    }
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Gpu").field(&self.context().ordinal()).field(self.properties()).finish()
    }
}

impl Properties {
    fn of(context: &CudaContext) -> Result<Self> {
        let read = |attribute| context.attribute(attribute).map(i32::unsigned_abs);
        let (major, minor) = context.compute_capability()?;
        let memory_megahertz = read(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000;
        let bus_bytes = read(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8;
        Ok(Self {
            capability: (major * 10 + minor).unsigned_abs(),
            multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            l2_bytes: read(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            // Memory transfers on both edges of its clock.
            memory_bandwidth: 2 * memory_megahertz * bus_bytes / 1000,
            megahertz: read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
        })
    }
}

/// `12.4` for the driver's 12040.
pub(super) fn version_text(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}
