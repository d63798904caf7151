//! The launch layer, on a user's own kernel.

mod hopper;
#[allow(dead_code, reason = "build.rs uses the rest")]
mod spec;

use std::ptr;
use std::sync::Arc;

use spec::Scale;
use tilewright::cuda::{Borrowed, Buffer, BufferMut, Compiled, Error, Family, Gpu, Result};
use tilewright::cudarc::driver::sys::{self, CUstreamCaptureMode};
use tilewright::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr};
use tilewright::{include_family, include_kernel};

static SCALE: Compiled<Scale> = include_kernel!("scale");
static SCALES: Family<u32, Scale> = include_family!("scales", spec::BLOCK_SIZES);

fn double(
    (gpu, stream): (&Gpu, &Arc<CudaStream>),
    kernel: &Compiled<Scale>,
    src: &impl Buffer<f32>,
    dst: &mut impl BufferMut<f32>,
) -> Result<()> {
    let len = src.len().min(dst.len()) as u32;
    let mut launcher = gpu.on(stream)?;
    let params = Scale { src: launcher.read(src)?, dst: launcher.write(dst)?, factor: 2.0, len };
    // SAFETY: the kernel stays below `len`.
    unsafe { launcher.launch(kernel, len.div_ceil(kernel.shape().threads()), &params) }
}

/// cudarc's own `new_non_primary` is missing for some CUDA versions.
fn another_context() -> Arc<CudaContext> {
    let (primary, mut context) = (CudaContext::new(0).unwrap(), ptr::null_mut());
    // SAFETY: the context is new, so the result owns it.
    unsafe {
        sys::cuCtxCreate_v4(&mut context, ptr::null_mut(), 0, primary.cu_device())
            .result()
            .unwrap();
        CudaContext::from_raw_context(0, primary.cu_device(), context).unwrap()
    }
}

fn ones_and_zeros(stream: &Arc<CudaStream>, len: usize) -> (CudaSlice<f32>, CudaSlice<f32>) {
    (stream.clone_htod(&vec![1.0; len]).unwrap(), stream.alloc_zeros(len).unwrap())
}

#[test]
fn a_family_holds_its_legal_configurations() {
    let members =
        SCALES.members().iter().map(|(threads, kernel)| (*threads, kernel.shape().threads()));
    assert!(members.eq([(32, 32), (256, 256)]));
    assert!(SCALES.get(&100).is_none());
    assert!(SCALES.get(&32).unwrap().is_built_from(&spec::scale(&32).unwrap()));
    assert!(!SCALE.is_built_from(&spec::scale(&32).unwrap()));
}

#[test]
fn a_missing_gpu_is_an_error() {
    let error = Gpu::new(1000).unwrap_err();
    assert!(matches!(error, Error::NoDriver(_) | Error::NoGpu { ordinal: 1000, .. }), "{error}");
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_kernel_with_much_shared_memory_runs_and_tells_its_occupancy() {
    let (gpu, stream) = crate::open();
    let (src, mut dst) = ones_and_zeros(&stream, 1000);
    double((&gpu, &stream), &SCALE, &src, &mut dst).unwrap();
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [2.0; 1000]);
    let (resources, card) = (gpu.resources(&SCALE).unwrap(), gpu.properties());
    assert_eq!(resources.blocks_per_multiprocessor, card.shared_bytes / 100_000);
    assert!((1..32).contains(&resources.registers) && resources.local_bytes == 0);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn timing_a_family_runs_and_ranks_every_member() {
    let (gpu, stream) = crate::open();
    let (src, mut dst) = ones_and_zeros(&stream, 1 << 20);
    let ranking = SCALES.time(&stream, |_, kernel| double((&gpu, &stream), kernel, &src, &mut dst));
    let ranking = ranking.unwrap();
    assert!(ranking.len() == 2 && ranking[0].1 <= ranking[1].1 && !ranking[0].1.is_zero());
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_buffer_of_another_context_is_refused() {
    let (gpu, stream) = crate::open();
    let other = another_context().default_stream();
    let (src, mut dst) = ones_and_zeros(&other, 8);
    for stream in [&stream, &other] {
        let error = double((&gpu, stream), &SCALE, &src, &mut dst).unwrap_err();
        assert!(matches!(error, Error::OtherContext(_)), "{error}");
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_buffer_dropped_while_other_streams_read_it_outlives_them() {
    let (gpu, home) = crate::open();
    let streams = [home.fork().unwrap(), home.fork().unwrap()];
    let len = 1 << 26;
    let (src, mut slow) = ones_and_zeros(&home, len);
    let mut quick = home.alloc_zeros(1).unwrap();
    for _ in 0..50 {
        double((&gpu, &streams[0]), &SCALE, &src, &mut slow).unwrap();
    }
    double((&gpu, &streams[1]), &SCALE, &src, &mut quick).unwrap();
    drop(src);
    let _takes_its_place = home.alloc_zeros::<f32>(len).unwrap();
    assert!(home.clone_dtoh(&slow).unwrap().iter().all(|&value| value == 2.0));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_graph_is_recorded_only_with_the_callers_promise() {
    // A context of its own: while a stream is captured, no other test could synchronize.
    let gpu = Gpu::from_context(another_context()).unwrap();
    let stream = gpu.context().new_stream().unwrap();
    let (src, mut dst) = ones_and_zeros(&stream, 8);
    // SAFETY: the buffers outlive the graph.
    let graph = unsafe { gpu.record(&stream, || double((&gpu, &stream), &SCALE, &src, &mut dst)) };
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [0.0; 8]);
    graph.unwrap().launch().unwrap();
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [2.0; 8]);

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    assert!(matches!(double((&gpu, &stream), &SCALE, &src, &mut dst), Err(Error::Capturing)));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn work_joins_a_capture_that_another_library_began() {
    let gpu = Gpu::from_context(another_context()).unwrap();
    let stream = gpu.context().new_stream().unwrap();
    let (src, mut dst) = ones_and_zeros(&stream, 8);
    let through_workspace = || {
        let address = gpu.on(&stream)?.workspace(32)?.address();
        // SAFETY: the recording keeps the workspace, and nothing else here takes any.
        let mut middle = unsafe { Borrowed::<f32>::new(&stream, address, 8) };
        double((&gpu, &stream), &SCALE, &src, &mut middle)?;
        double((&gpu, &stream), &SCALE, &middle, &mut dst)
    };
    // On this thread it is as strict as the global mode, which would reach the other tests too.
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    // SAFETY: the buffers and the result outlive the graph's only run.
    let recorded = unsafe { gpu.record_into(&stream, through_workspace) }.unwrap();
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    let graph = stream.end_capture(flags).unwrap().unwrap();
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [0.0; 8]);
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [4.0; 8]);
    assert!(recorded.is_some());
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn borrowed_memory_is_ordered_with_its_owners_stream_and_stays_its_owners() {
    let (gpu, owners) = crate::open();
    let (other, len) = (owners.fork().unwrap(), 1 << 26);
    let (ones, mut owned) = ones_and_zeros(&owners, len);
    let (_, mut slow) = ones_and_zeros(&owners, len);
    for _ in 0..50 {
        double((&gpu, &owners), &SCALE, &ones, &mut slow).unwrap();
    }
    double((&gpu, &owners), &SCALE, &ones, &mut owned).unwrap();
    // SAFETY: both outlive the work, and are otherwise used only on their owner's stream.
    let borrow = |buffer: &CudaSlice<f32>| unsafe {
        Borrowed::<f32>::new(&owners, buffer.device_ptr(&owners).0, 8)
    };
    double((&gpu, &other), &SCALE, &borrow(&owned), &mut borrow(&slow)).unwrap();
    let _would_take_its_place = owners.alloc_zeros::<f32>(len).unwrap();
    assert_eq!(owners.clone_dtoh(&slow.slice(..8)).unwrap(), [4.0; 8]);
    assert_eq!(other.clone_dtoh(&borrow(&slow)).unwrap(), [4.0; 8]);
}
