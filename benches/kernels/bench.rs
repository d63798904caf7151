//! Timing, by the method of `peers.py`: interleaved graph replays over rotating inputs, and medians.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUevent_flags;
use tilewright::cuda::{self, Gpu};

use crate::Result;
use crate::oracle::Oracle;

/// Four times an H100's L2 cache.
const ROTATE_BYTES: usize = 200_000_000;
/// Those that warm up, and those that count.
const ROUNDS: [usize; 2] = [2, 9];
const BRIEF_ROUNDS: [usize; 2] = [1, 5];
/// The card throttles after a heavy case.
const COOL_DOWN: Duration = Duration::from_millis(500);

pub struct Bench {
    pub gpu: Gpu,
    pub stream: Arc<CudaStream>,
    pub oracle: Oracle,
}

/// Launches one call on the input set with this index.
pub type Entrant<'a> = Box<dyn FnMut(usize) -> cuda::Result<()> + 'a>;

impl Bench {
    pub fn open() -> Result<Self> {
        let gpu = Gpu::new(0)?;
        // SAFETY: all work is on one stream. The peers' calls could not be captured otherwise.
        unsafe { gpu.context().disable_event_tracking() };
        let stream = gpu.context().new_stream()?;
        Ok(Self { oracle: Oracle::compile(&gpu, &stream)?, gpu, stream })
    }

    /// Microseconds for one call of each entrant.
    pub fn race(&self, sets: usize, entrants: &mut [Entrant<'_>]) -> Result<Vec<f64>> {
        sleep(COOL_DOWN);
        self.race_warm(sets, entrants)
    }

    /// [`Self::race`] without its pause.
    pub fn race_warm(&self, sets: usize, entrants: &mut [Entrant<'_>]) -> Result<Vec<f64>> {
        self.replay(sets, entrants, ROUNDS)
    }

    /// [`Self::race_warm`] with fewer rounds, for sweeps.
    pub fn race_briefly(&self, sets: usize, entrants: &mut [Entrant<'_>]) -> Result<Vec<f64>> {
        self.replay(sets, entrants, BRIEF_ROUNDS)
    }

    fn replay(
        &self,
        sets: usize,
        entrants: &mut [Entrant<'_>],
        [warm_up, rounds]: [usize; 2],
    ) -> Result<Vec<f64>> {
        let calls = sets * (4 / sets).max(1);
        let mut graphs = Vec::new();
        for entrant in entrants {
            let replay = || (0..calls).try_for_each(|call| entrant(call % sets));
            // SAFETY: the entrants borrow their buffers for longer than the graphs live.
            graphs.push(unsafe { self.gpu.record(&self.stream, replay) }?);
        }
        let mark = || self.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let mut samples = vec![Vec::new(); graphs.len()];
        for _ in 0..warm_up + rounds {
            for (graph, samples) in graphs.iter().zip(&mut samples) {
                let start = mark()?;
                graph.launch()?;
                samples.push(f64::from(start.elapsed_ms(&mark()?)?) * 1e3 / calls as f64);
            }
        }
        Ok(samples.iter_mut().map(|samples| median(&mut samples[warm_up..])).collect())
    }
}

/// How many sets of inputs of this size it takes to keep them out of the L2 cache.
pub fn input_sets(bytes: usize) -> usize {
    1 + (ROTATE_BYTES / bytes.max(1)).min(63)
}

/// The numbers of `64x128x32`, or of `0,2,1`.
pub fn numbers(text: &str, separator: char) -> Result<Vec<usize>> {
    let number = |word: &str| word.parse().map_err(|_| format!("`{word}` in `{text}` is no size"));
    Ok(text.to_lowercase().split(separator).map(number).collect::<std::result::Result<_, _>>()?)
}

fn median(samples: &mut [f64]) -> f64 {
    let median = *samples.select_nth_unstable_by(samples.len() / 2, f64::total_cmp).1;
    (median * 100.0).round() / 100.0
}
