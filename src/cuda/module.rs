//! Loads compiled kernels into a context, each on its first use.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUresult};
use cudarc::driver::{CudaFunction, DriverError};
use cudarc::nvrtc::Ptx;

use super::config::Config;
use super::gpu::version_text;
use super::{Compiled, Error, Gpu, Image, Result};
use crate::codegen::LaunchShape;

/// What a kernel takes of a GPU, and how much of it fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// Registers of each thread, at launch.
    pub registers: u32,
    /// Bytes of local memory of each thread: spills and stack.
    pub local_bytes: u32,
    /// Blocks that one multiprocessor holds at once.
    pub blocks_per_multiprocessor: u32,
    /// Blocks that the whole GPU holds at once, in whole clusters: a persistent kernel's grid.
    pub resident_blocks: u32,
}

pub(super) struct Loaded {
    pub function: CudaFunction,
    /// Whether to launch it as a dependent of the stream's previous kernel.
    pub dependent: bool,
    resources: Resources,
}

/// By the address of each kernel's `static` image.
pub(super) type Modules = RwLock<HashMap<usize, Arc<Loaded>>>;

impl Gpu {
    /// Loads the kernel if need be, and tells its registers and occupancy.
    pub fn resources<P>(&self, kernel: &Compiled<P>) -> Result<Resources> {
        Ok(self.load(kernel.image)?.resources)
    }

    /// How many clusters of this many blocks of a Hopper kernel the GPU holds at once.
    pub fn resident_clusters<P>(&self, kernel: &Compiled<P>, blocks: u32) -> Result<u32> {
        let shape = LaunchShape { cluster: blocks, ..kernel.image.shape };
        self.count_clusters(&self.load(kernel.image)?.function, shape, kernel.image.shape)
    }

    /// Whether the kernel was built for this GPU.
    pub fn can_run<P>(&self, kernel: &Compiled<P>) -> bool {
        kernel.image.codes.iter().any(|code| runs_on(code, self.properties().capability))
    }

    pub(super) fn load(&self, image: &'static Image) -> Result<Arc<Loaded>> {
        let (modules, key) = (&self.0.modules, std::ptr::from_ref(image).addr());
        if let Some(loaded) = modules.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(loaded.clone());
        }
        let loaded = Arc::new(self.load_anew(image)?);
        let mut modules = modules.write().unwrap_or_else(PoisonError::into_inner);
        Ok(modules.entry(key).or_insert(loaded).clone())
    }

    fn load_anew(&self, image: &Image) -> Result<Loaded> {
        let (kernel, capability) = (image.entry_point.to_owned(), self.properties().capability);
        if !image.codes.iter().any(|code| runs_on(code, capability)) {
            return Err(Error::NotBuilt { kernel, capability, built: image.codes.join(", ") });
        }
        let (driver, toolkit) = (version_text(self.0.driver_version), image.toolkit.to_owned());
        let numbers =
            |version: &str| -> Vec<u32> { version.split('.').flat_map(str::parse).collect() };
        let module = match self.context().load_module(Ptx::from_binary(image.fatbin.to_vec())) {
            Err(DriverError(
                CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION | CUresult::CUDA_ERROR_INVALID_IMAGE,
            )) if numbers(&toolkit) > numbers(&driver) => {
                return Err(Error::NewerToolkit { kernel, capability, driver, toolkit });
            }
            module => module?,
        };
        let function = module.load_function(image.entry_point)?;
        let (wanted, most) = (image.shape.shared_bytes, self.properties().shared_bytes);
        if wanted > most {
            let need = format!("`{kernel}` needs {wanted} bytes of shared memory");
            return Err(crate::error!(Hardware, need.as_str(), ", and this GPU has ", most).into());
        }
        let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        function.set_attribute(limit, wanted as i32)?;
        // Code for older cards has no instruction to wait with, even when a newer one runs it.
        let dependent = image.shape.dependent && function.ptx_version()? >= 90;
        Ok(Loaded { resources: self.measure(&function, image)?, dependent, function })
    }

    fn count_clusters(
        &self,
        function: &CudaFunction,
        shape: LaunchShape,
        declared: LaunchShape,
    ) -> Result<u32> {
        let (mut config, mut count) =
            (Config::new([shape.cluster, 1, 1], shape, declared, false), 0);
        self.context().bind_to_thread()?;
        // SAFETY: the call reads the configuration and writes one integer.
        unsafe {
            sys::cuOccupancyMaxActiveClusters(
                &mut count,
                function.cu_function(),
                config.on(std::ptr::null_mut()),
            )
        }
        .result()?;
        Ok(count.unsigned_abs())
    }

    fn measure(&self, function: &CudaFunction, image: &Image) -> Result<Resources> {
        let shape = image.shape;
        let blocks_per_multiprocessor = function.occupancy_max_active_blocks_per_multiprocessor(
            shape.threads(),
            shape.shared_bytes as usize,
            None,
        )?;
        let resident_blocks = if shape.cluster == 1 {
            blocks_per_multiprocessor * self.properties().multiprocessors
        } else {
            shape.cluster * self.count_clusters(function, shape, image.shape)?
        };
        Ok(Resources {
            registers: function.num_regs()?.unsigned_abs(),
            local_bytes: function.local_size_bytes()?.unsigned_abs(),
            blocks_per_multiprocessor,
            resident_blocks,
        })
    }
}

/// Machine code runs on later cards of its major version, PTX on every later card, and an `a`
/// target on its own card alone.
fn runs_on(code: &str, capability: u32) -> bool {
    let Some((kind, version)) = code.split_once('_') else { return false };
    let Ok(built) = version.trim_end_matches('a').parse::<u32>() else { return false };
    match kind {
        _ if version.ends_with('a') => built == capability,
        "sm" => built <= capability && built / 10 == capability / 10,
        _ => built <= capability,
    }
}

#[cfg(test)]
mod tests {
    use super::runs_on;

    #[test]
    fn code_runs_where_cuda_promises() {
        let cards = |code| [75, 80, 86, 90, 120].into_iter().filter(move |&c| runs_on(code, c));
        assert!(cards("sm_80").eq([80, 86]));
        assert!(cards("sm_90a").eq([90]));
        assert!(cards("compute_86").eq([86, 90, 120]));
    }
}
