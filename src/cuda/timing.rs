//! Times alternatives against each other on the GPU.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUresult};
use cudarc::driver::{CudaEvent, CudaStream, DriverError};

use super::gpu::OLDEST_DRIVER;
use super::{Error, Result};

const ROUNDS: usize = 9;
const CALLS: u32 = 4;

/// The median time of one call of `run`, which launches on `stream`, for each candidate.
///
/// The candidates take turns, since a busy card slows as it heats up. Each is run about 45 times.
pub fn time_each<C, E: From<Error>>(
    stream: &Arc<CudaStream>,
    candidates: &[C],
    mut run: impl FnMut(&C) -> Result<(), E>,
) -> Result<Vec<Duration>, E> {
    let mark = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT)).map_err(Error::from);
    let mut samples = vec![Vec::new(); candidates.len()];
    for _ in 0..ROUNDS {
        for (candidate, samples) in candidates.iter().zip(&mut samples) {
            // This call loads the module, and keeps the GPU busy while the others are queued.
            run(candidate)?;
            let start = mark()?;
            (0..CALLS).try_for_each(|_| run(candidate))?;
            samples.push(between(&start, &mark()?)? / CALLS);
        }
    }
    Ok(samples.iter_mut().map(|samples| *samples.select_nth_unstable(ROUNDS / 2).1).collect())
}

/// cudarc's `elapsed_ms`, built for CUDA 13 or with no nvcc on `PATH`, panics on drivers before
/// 12.8. So this asks for the version of the function that every driver has.
fn between(start: &CudaEvent, end: &CudaEvent) -> Result<Duration> {
    type Elapsed = unsafe extern "system" fn(*mut f32, CUevent, CUevent) -> CUresult;
    end.synchronize()?;
    let (name, mut function, mut milliseconds) = (c"cuEventElapsedTime", std::ptr::null_mut(), 0.0);
    // SAFETY: the first call writes null or the address of a function of that type, and the second
    // takes two live events and writes one float.
    unsafe {
        let status = std::ptr::null_mut();
        sys::cuGetProcAddress_v2(name.as_ptr(), &mut function, OLDEST_DRIVER, 0, status)
            .result()?;
        let elapsed = std::mem::transmute::<*mut c_void, Option<Elapsed>>(function);
        let elapsed = elapsed.ok_or(DriverError(CUresult::CUDA_ERROR_NOT_FOUND))?;
        elapsed(&mut milliseconds, start.cu_event(), end.cu_event()).result()?;
    }
    Ok(Duration::from_secs_f32(milliseconds / 1e3))
}
