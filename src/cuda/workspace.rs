//! Scratch memory on the device, kept for each stream so that a launch allocates nothing.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::{Error, Gpu, Launcher, Result, graph};
use crate::codegen::Out;

pub(super) struct Allocation {
    memory: CudaSlice<u8>,
    address: u64,
    /// The per-thread stream has one handle, but is another stream on each thread.
    thread: Option<ThreadId>,
}

/// The allocations that no launcher holds.
pub(super) type Workspaces = Mutex<Vec<Allocation>>;

impl Allocation {
    fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        // Whole megabytes, so that sizes which creep upward seldom allocate.
        let len = bytes.max(1).checked_next_multiple_of(1 << 20);
        // SAFETY: the memory is never read on the host.
        let memory = unsafe { stream.alloc::<u8>(len.unwrap_or(usize::MAX)) };
        let memory = memory.map_err(|source| Error::Workspace { bytes, source })?;
        let address = memory.device_ptr(stream).0;
        Ok(Self { memory, address, thread: owning_thread(stream) })
    }

    pub fn capacity(&self) -> usize {
        self.memory.len()
    }
}

fn owning_thread(stream: &CudaStream) -> Option<ThreadId> {
    const PER_THREAD_HANDLE: usize = 2;
    (stream.cu_stream().addr() == PER_THREAD_HANDLE).then(|| thread::current().id())
}

impl Gpu {
    /// Frees the workspace that is kept between operations. It grows again on demand.
    ///
    /// A workspace is freed in its stream, so call this before a borrowed stream is destroyed.
    pub fn release_workspace(&self) {
        self.idle_workspaces().clear();
    }

    fn idle_workspaces(&self) -> MutexGuard<'_, Vec<Allocation>> {
        self.0.workspaces.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Launcher<'_> {
    /// Scratch memory with any contents, aligned to 256 bytes, that is this launcher's alone until
    /// it is dropped. Each call gives other memory.
    pub fn workspace(&mut self, bytes: usize) -> Result<Out<u8>> {
        let allocation = match &self.aside {
            Some(aside) => graph::take_workspace(aside, bytes)
                .map_or_else(|| Allocation::new(&aside.0, bytes), Ok),
            None => self.take_idle(bytes).map_or_else(|| Allocation::new(self.stream, bytes), Ok),
        }?;
        let start = Out::from_address(allocation.address);
        self.workspace.push(allocation);
        Ok(start)
    }

    /// This stream's idle allocation if it is large enough. One that is too small is freed, in
    /// stream order.
    fn take_idle(&self, bytes: usize) -> Option<Allocation> {
        let mut idle = self.gpu.idle_workspaces();
        let thread = owning_thread(self.stream);
        let is_mine =
            |idle: &Allocation| idle.memory.stream() == self.stream && idle.thread == thread;
        let Some(index) = idle.iter().position(is_mine) else {
            // A new stream: forget those that only their workspace keeps alive.
            idle.retain(|idle| Arc::strong_count(idle.memory.stream()) > 1);
            return None;
        };
        Some(idle.remove(index)).filter(|allocation| allocation.capacity() >= bytes)
    }

    pub(super) fn return_workspace(&mut self) {
        match &self.aside {
            _ if self.workspace.is_empty() => {}
            Some(aside) => graph::keep_workspace(aside, &mut self.workspace),
            None => self.gpu.idle_workspaces().append(&mut self.workspace),
        }
    }
}
