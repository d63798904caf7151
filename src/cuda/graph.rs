//! Records operations in a CUDA graph.

use std::cell::RefCell;
use std::sync::Arc;

use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::sys::{
    self, CUgraphInstantiate_flags, CUstreamCaptureMode, CUstreamCaptureStatus,
};
use cudarc::driver::{CudaGraph, CudaStream};

use super::workspace::Allocation;
use super::{Error, Gpu, Result};

/// Modules and workspace are set up on first use, which the stricter modes forbid.
const RELAXED: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;

// cudarc's enum has no value for "no flags"; this one changes nothing where no priority is set.
const FLAGS: CUgraphInstantiate_flags =
    CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;

/// Recorded operations, with the kernels and the workspace that they use.
pub struct Graph {
    /// `None` if nothing was recorded.
    graph: Option<CudaGraph>,
    recorded: Recorded,
}

/// The kernels and the workspace that a graph's nodes point to. Made by [`Gpu::record_into`].
#[must_use = "the graph must not run once this is dropped"]
pub struct Recorded {
    workspace: Vec<Allocation>,
    aside: Arc<Aside>,
    stream: Arc<CudaStream>,
    gpu: Gpu,
}

/// A stream for whatever must stay out of the graph. It is not from cudarc's `new_stream`, which
/// may synchronize the context, and that would ruin a capture.
pub(super) struct Aside(pub Arc<CudaStream>);

thread_local! {
    /// Set while operations are recorded: the proof that a capture has the caller's promise.
    static RECORDING: RefCell<Option<Recorded>> = const { RefCell::new(None) };
}

/// Runs a closure however its scope ends, a panic included.
struct OnExit<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnExit<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Gpu {
    /// Records what `operations` launches on `stream` through this `Gpu`, instead of running it.
    /// The stream must not be the default one, which CUDA cannot capture.
    ///
    /// # Safety
    /// A graph keeps no buffer alive and orders none. Whenever it runs, every buffer that was used
    /// here must be alive, and no other stream may be writing one or reading an output.
    pub unsafe fn record(
        &self,
        stream: &Arc<CudaStream>,
        operations: impl FnOnce() -> Result<()>,
    ) -> Result<Graph> {
        stream.begin_capture(RELAXED)?;
        let abandon = OnExit(|| _ = stream.end_capture(FLAGS));
        let recorded = self.allow_capture(stream, operations)?;
        std::mem::forget(abandon);
        Ok(Graph { graph: stream.end_capture(FLAGS)?, recorded })
    }

    /// [`record`](Self::record) into a capture that another library has begun on `stream`, in any
    /// mode. If there is none, the operations simply run, and the result is `None`.
    ///
    /// # Safety
    /// As for `record`. Besides, the result must outlive the graph's last run, and no two runs may
    /// overlap, as they share its workspace. After an error, the graph must not run.
    pub unsafe fn record_into(
        &self,
        stream: &Arc<CudaStream>,
        operations: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Recorded>> {
        if !is_capturing(stream)? {
            return operations().map(|()| None);
        }
        self.allow_capture(stream, operations).map(Some)
    }

    fn allow_capture(
        &self,
        stream: &Arc<CudaStream>,
        operations: impl FnOnce() -> Result<()>,
    ) -> Result<Recorded> {
        if RECORDING.with_borrow(Option::is_some) {
            return Err(Error::Capturing);
        }
        let before = exchange_mode(RELAXED)?;
        let _withdraw = OnExit(|| {
            RECORDING.take();
            _ = exchange_mode(before);
        });
        let (aside, stream) = (Arc::new(Aside::new(self)?), stream.clone());
        RECORDING.set(Some(Recorded { workspace: Vec::new(), aside, stream, gpu: self.clone() }));
        operations()?;
        let recorded = RECORDING.take().expect("only this call takes the recording");
        recorded.aside.0.synchronize()?;
        Ok(recorded)
    }

    /// The aside stream, if this thread is recording this `Gpu`'s work on `stream`.
    pub(super) fn recording_aside(&self, stream: &Arc<CudaStream>) -> Option<Arc<Aside>> {
        let is_mine = |r: &&Recorded| r.stream == *stream && Arc::ptr_eq(&r.gpu.0, &self.0);
        RECORDING.with_borrow(|recorded| recorded.as_ref().filter(is_mine).map(|r| r.aside.clone()))
    }
}

impl Graph {
    /// Runs the operations, on the stream that they were recorded on.
    pub fn launch(&self) -> Result<()> {
        Ok(self.graph.as_ref().map_or(Ok(()), CudaGraph::launch)?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // The workspace is freed on the stream that allocated it, so that one waits for the runs.
        let Recorded { stream, aside, .. } = &self.recorded;
        stream.context().record_err(aside.0.join(stream));
    }
}

impl Aside {
    fn new(gpu: &Gpu) -> Result<Self> {
        gpu.context().bind_to_thread()?;
        let handle = stream::create(StreamKind::NonBlocking)?;
        // SAFETY: the stream is of this context. Only allocations retain the wrapper, and whatever
        // holds one drops it before this.
        Ok(Self(unsafe { gpu.context().wrap_borrowed_stream(handle) }))
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        // SAFETY: `new` created the stream, and CUDA lets its pending work finish.
        self.0.context().record_err(unsafe { stream::destroy(self.0.cu_stream()) });
    }
}

/// Asking also makes the stream's context current on this thread.
pub(super) fn is_capturing(stream: &CudaStream) -> Result<bool> {
    Ok(stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Sets which calls this thread may make while anything is captured, and gives the old setting.
fn exchange_mode(mut mode: CUstreamCaptureMode) -> Result<CUstreamCaptureMode> {
    // SAFETY: the call reads one mode, and writes another.
    unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result()?;
    Ok(mode)
}

/// An allocation of the graph being recorded. None is freed: earlier nodes point into them.
pub(super) fn take_workspace(aside: &Arc<Aside>, bytes: usize) -> Option<Allocation> {
    with_workspace(aside, |idle| {
        Some(idle.remove(idle.iter().position(|idle| idle.capacity() >= bytes)?))
    })?
}

pub(super) fn keep_workspace(aside: &Arc<Aside>, allocations: &mut Vec<Allocation>) {
    with_workspace(aside, |idle| idle.append(allocations));
}

/// `None` if the recording that `aside` serves has ended.
fn with_workspace<R>(aside: &Arc<Aside>, f: impl FnOnce(&mut Vec<Allocation>) -> R) -> Option<R> {
    RECORDING.with_borrow_mut(|recorded| {
        recorded.as_mut().filter(|r| Arc::ptr_eq(&r.aside, aside)).map(|r| f(&mut r.workspace))
    })
}
