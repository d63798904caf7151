//! Records operations as a CUDA graph.

use std::cell::RefCell;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};

use super::workspace::Allocation;
use super::{Error, Gpu, Result};

/// Recorded operations, with the kernels and the workspace that they use.
pub struct Graph {
    /// `None` if nothing was recorded.
    graph: Option<CudaGraph>,
    recording: Recording,
    _modules: Gpu,
}

struct Recording {
    stream: Arc<CudaStream>,
    aside: Arc<CudaStream>,
    workspace: Vec<Allocation>,
}

thread_local! {
    /// Set for the length of `Gpu::record`: the proof that a capture has the caller's promise.
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Withdraws the promise even if the recorded closure panics.
struct EndRecording;

impl Drop for EndRecording {
    fn drop(&mut self) {
        if let Some(abandoned) = RECORDING.take() {
            _ = abandoned.stream.end_capture(FLAGS);
        }
    }
}

// cudarc's enum has no value for "no flags"; this one changes nothing where no priority is set.
const FLAGS: CUgraphInstantiate_flags =
    CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;

impl Gpu {
    /// Records what `operations` launches on `stream`, instead of running it. The stream must not
    /// be the default one, which CUDA cannot capture.
    ///
    /// # Safety
    /// A graph keeps no buffer alive and orders none. Whenever it runs, every buffer that was used
    /// here must be alive, and no other stream may be writing one or reading an output.
    pub unsafe fn record(
        &self,
        stream: &Arc<CudaStream>,
        operations: impl FnOnce() -> Result<()>,
    ) -> Result<Graph> {
        if RECORDING.with_borrow(Option::is_some) {
            return Err(Error::Capturing);
        }
        let aside = stream.context().new_stream()?;
        // Relaxed, because modules and workspace are set up on first use.
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        RECORDING.set(Some(Recording { stream: stream.clone(), aside, workspace: Vec::new() }));
        let _end = EndRecording;
        operations()?;
        let recording = RECORDING.take().expect("only this call takes the recording");
        let graph = stream.end_capture(FLAGS)?;
        recording.aside.synchronize()?;
        Ok(Graph { graph, recording, _modules: self.clone() })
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
        let Recording { stream, aside, .. } = &self.recording;
        stream.context().record_err(aside.join(stream));
    }
}

pub(super) fn aside_stream(stream: &Arc<CudaStream>) -> Option<Arc<CudaStream>> {
    RECORDING.with_borrow(|recording| {
        recording.as_ref().filter(|r| r.stream == *stream).map(|r| r.aside.clone())
    })
}

/// An allocation of the graph being recorded. None is freed: earlier nodes point into them.
pub(super) fn take_workspace(bytes: usize) -> Option<Allocation> {
    RECORDING.with_borrow_mut(|recording| {
        let workspace = &mut recording.as_mut()?.workspace;
        Some(workspace.remove(workspace.iter().position(|idle| idle.capacity() >= bytes)?))
    })
}

pub(super) fn keep_workspace(allocations: &mut Vec<Allocation>) {
    RECORDING.with_borrow_mut(|recording| {
        if let Some(recording) = recording {
            recording.workspace.append(allocations);
        }
    });
}
