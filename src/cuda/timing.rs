//! Times alternatives against each other on the GPU.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUevent_flags;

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
            let milliseconds = start.elapsed_ms(&mark()?).map_err(Error::from)?;
            samples.push(Duration::from_secs_f32(milliseconds / 1e3) / CALLS);
        }
    }
    Ok(samples.iter_mut().map(|samples| *samples.select_nth_unstable(ROUNDS / 2).1).collect())
}
