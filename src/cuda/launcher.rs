//! Turns buffers into kernel parameters, and launches kernels on a stream.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop, sys};

use super::config::Config;
use super::graph::{Aside, is_capturing};
use super::workspace::Allocation;
use super::{Buffer, BufferMut, Compiled, Error, Gpu, Result};
use crate::codegen::{In, LaunchShape, Out};
use crate::element::DeviceType;

/// Blocks of a launch in x, y and z. A single number counts blocks along x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid(pub [u32; 3]);

impl From<u32> for Grid {
    fn from(blocks: u32) -> Self {
        Self([blocks, 1, 1])
    }
}

impl From<[u32; 3]> for Grid {
    fn from(blocks: [u32; 3]) -> Self {
        Self(blocks)
    }
}

/// Launches kernels on one stream, and borrows every buffer that it was shown.
///
/// Its launches come after earlier work on those buffers, on whichever stream; and once it is
/// dropped, later work on them, or freeing them, comes after its launches.
pub struct Launcher<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) stream: &'a Arc<CudaStream>,
    pub(super) workspace: Vec<Allocation>,
    /// Set while a graph is being recorded. It outlives the workspace, which may be freed on it.
    pub(super) aside: Option<Arc<Aside>>,
    guards: Vec<SyncOnDrop<'a>>,
    /// The buffers' own streams, where they differ from this one.
    homes: Vec<Arc<CudaStream>>,
}

impl Gpu {
    /// A launcher on `stream`. A stream that is being captured is refused, except inside
    /// [`record`](Self::record) and [`record_into`](Self::record_into).
    pub fn on<'a>(&'a self, stream: &'a Arc<CudaStream>) -> Result<Launcher<'a>> {
        if stream.context() != self.context() {
            return Err(Error::OtherContext("the stream"));
        }
        let aside = match is_capturing(stream)? {
            true => Some(self.recording_aside(stream).ok_or(Error::Capturing)?),
            false => None,
        };
        let (workspace, guards, homes) = Default::default();
        Ok(Launcher { gpu: self, stream, aside, workspace, guards, homes })
    }
}

impl<'a> Launcher<'a> {
    /// The GPU that it launches on.
    pub fn gpu(&self) -> &'a Gpu {
        self.gpu
    }

    /// The start of a buffer that kernels will read.
    pub fn read<T>(&mut self, buffer: &'a impl Buffer<T>) -> Result<In<T>> {
        let foreign = self.follow(buffer)?;
        Ok(In::from_address(match (foreign, &self.aside) {
            (Some(address), _) => address,
            (None, Some(aside)) => unguarded(buffer.device_ptr(&aside.0)),
            (None, None) => self.hold(buffer.device_ptr(self.stream)),
        }))
    }

    /// The start of a buffer that kernels will write, and may read.
    pub fn write<T>(&mut self, buffer: &'a mut impl BufferMut<T>) -> Result<Out<T>> {
        let foreign = self.follow(buffer)?;
        Ok(Out::from_address(match (foreign, &self.aside) {
            (Some(address), _) => address,
            (None, Some(aside)) => unguarded(buffer.device_ptr_mut(&aside.0)),
            (None, None) => self.hold(buffer.device_ptr_mut(self.stream)),
        }))
    }

    /// Launches `grid` blocks of a kernel, with the block, cluster and shared memory that it was
    /// compiled for. An empty grid does nothing.
    ///
    /// # Safety
    /// With this grid and these parameters, the kernel has no data race, ends, and touches only
    /// memory that this launcher gave out or that the caller keeps alive and ordered.
    pub unsafe fn launch<P: DeviceType>(
        &mut self,
        kernel: &Compiled<P>,
        grid: impl Into<Grid>,
        params: &P,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_as(kernel, grid, kernel.shape(), params) }
    }

    /// [`launch`](Self::launch), in another shape: with fewer threads or less shared memory than
    /// the kernel was declared with, or in clusters where it declared none.
    ///
    /// # Safety
    /// As for `launch`.
    pub unsafe fn launch_as<P: DeviceType>(
        &mut self,
        kernel: &Compiled<P>,
        grid: impl Into<Grid>,
        shape: LaunchShape,
        params: &P,
    ) -> Result<()> {
        let (Grid(grid), cluster) = (grid.into(), shape.cluster);
        let loaded = self.gpu.load(kernel.image)?;
        if grid.contains(&0) {
            return Ok(());
        }
        check_grid(grid, cluster)?;
        let dependent = shape.dependent && loaded.dependent;
        let mut config = Config::new(grid, shape, kernel.shape(), dependent);
        let mut arguments = [ptr::from_ref(params).cast_mut().cast()];
        self.gpu.context().bind_to_thread()?;
        // SAFETY: the entry point takes one `P`, which the driver copies and never writes; what
        // the kernel does with it is the caller's promise.
        let launched = unsafe {
            let function = loaded.function.cu_function();
            sys::cuLaunchKernelEx(
                config.on(self.stream.cu_stream()),
                function,
                arguments.as_mut_ptr(),
                ptr::null_mut(),
            )
        };
        Ok(launched.result()?)
    }

    fn hold(&mut self, (address, guard): (u64, SyncOnDrop<'a>)) -> u64 {
        self.guards.push(guard);
        address
    }

    /// Orders this stream with a buffer's own, and gives its address if it is foreign memory.
    ///
    /// cudarc's events fall short in three ways: foreign memory has none, they are off until a
    /// stream is created, and a second reader hides the first from the buffer's drop.
    fn follow<T>(&mut self, buffer: &impl Buffer<T>) -> Result<Option<u64>> {
        let (home, foreign) = (buffer.stream(), buffer.foreign_address());
        if home.context() != self.gpu.context() {
            return Err(Error::OtherContext("a buffer"));
        }
        let callers_duty = self.aside.is_some() || !home.context().is_event_tracking();
        if home == self.stream || callers_duty {
            return Ok(foreign);
        }
        let tracks = |stream: &CudaStream| stream.context().is_managing_stream_synchronization();
        if foreign.is_some() || !tracks(home) || !tracks(self.stream) {
            self.stream.join(home)?;
        }
        if !self.homes.contains(home) {
            self.homes.push(home.clone());
        }
        Ok(foreign)
    }
}

/// The guard would record an event outside the capture, for which no stream inside it may wait.
fn unguarded((address, guard): (u64, SyncOnDrop<'_>)) -> u64 {
    std::mem::forget(guard);
    address
}

impl Drop for Launcher<'_> {
    fn drop(&mut self) {
        for home in &self.homes {
            self.gpu.context().record_err(home.join(self.stream));
        }
        self.return_workspace();
    }
}

fn check_grid(grid: [u32; 3], cluster: u32) -> Result<(), crate::error::Error> {
    crate::ensure!(
        grid[0] <= i32::MAX as u32
            && grid[1].max(grid[2]) <= 65535
            && grid[0].is_multiple_of(cluster),
        Hardware,
        "a grid of ",
        grid.as_slice(),
        " blocks cannot be launched: x must be below 2^31 and a multiple of the cluster's ",
        cluster,
        ", and y and z at most 65535"
    );
    Ok(())
}
