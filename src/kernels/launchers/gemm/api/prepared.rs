//! A product with its schedule: all of a plan but its GPU and its element types.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUstreamCaptureStatus;

use super::super::schedule::{GemmKernels, Paths, Schedule};
use super::binding::Binding;
use crate::cuda::{Error, Gpu, Launcher, Result, time_each};
use crate::kernels::specs::gemm::{Addresses, Alignment, Checked, Flavor, Problem, Product};

/// How many of the cost model's best are timed by `tune`.
const TUNED_CANDIDATES: usize = 24;

#[derive(Clone)]
pub(super) struct Prepared {
    pub checked: Checked,
    /// `None` if there is nothing to write.
    pub work: Option<Work>,
}

#[derive(Clone)]
pub(super) struct Work {
    kernels: &'static GemmKernels,
    paths: Paths,
    problem: Problem,
    offsets: Addresses,
    pub schedule: Arc<Schedule>,
    /// What the schedule was made for.
    run: RunKind,
}

/// What differs between runs of one plan, and may call for another schedule.
#[derive(Clone, Copy)]
struct RunKind {
    alignment: Alignment,
    reads_addend: bool,
}

impl RunKind {
    fn of(problem: &Problem) -> Self {
        Self { alignment: problem.alignment, reads_addend: problem.reads.addend }
    }

    fn serves(&self, run: &Self) -> bool {
        let bytes = |Alignment { a, b, c, d }| [a, b, c, d].into_iter();
        self.reads_addend == run.reads_addend
            && bytes(self.alignment).zip(bytes(run.alignment)).all(|(needs, has)| needs <= has)
    }
}

impl Prepared {
    /// One for each schedule that `schedules` gives, or just one if there is nothing to write.
    pub fn each(
        kernels: &'static GemmKernels,
        paths: Paths,
        product: &Product,
        types: Flavor,
        schedules: impl FnOnce(&Problem) -> Result<Vec<Schedule>>,
    ) -> Result<Vec<Self>> {
        let checked = kernels.recipe().check(product, types)?;
        let Some(lowered) = checked.lower()? else { return Ok(vec![Self { checked, work: None }]) };
        let (offsets, problem) = (checked.offsets(lowered.origins), lowered.problem);
        let prepare = |schedule| {
            let (schedule, run) = (Arc::new(schedule), RunKind::of(&problem));
            let work = Work { kernels, paths, problem: problem.clone(), offsets, schedule, run };
            Self { checked: checked.clone(), work: Some(work) }
        };
        Ok(schedules(&problem)?.into_iter().map(prepare).collect())
    }

    /// # Safety
    /// `binding` was made from this product and `launcher`.
    pub unsafe fn launch(&self, launcher: &mut Launcher<'_>, binding: &Binding) -> Result<()> {
        let Some(work) = &self.work else { return Ok(()) };
        let (addresses, run) = work.locate(binding);
        let other = (!work.run.serves(&run)).then(|| work.schedule_for(launcher.gpu(), run));
        let other = other.transpose()?;
        let schedule = other.as_ref().unwrap_or(&work.schedule);
        // SAFETY: the schedule suits the addresses, and a binding has checked their buffers.
        unsafe { schedule.launch(launcher, &addresses, &binding.hook) }
    }

    /// Keeps the candidate that is fastest on these buffers. An output that is the addend is only
    /// read.
    ///
    /// # Safety
    /// `binding` was made from this product and a launcher on `stream` that is still alive.
    pub unsafe fn tune(
        &mut self,
        gpu: &Gpu,
        stream: &Arc<CudaStream>,
        binding: &Binding,
    ) -> Result<()> {
        let Some(work) = &mut self.work else { return Ok(()) };
        if stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Err(crate::error!(Invalid, "a plan cannot be tuned inside a graph").into());
        }
        let (mut addresses, run) = work.locate(binding);
        let mut candidates = Schedule::candidates(
            gpu,
            work.kernels,
            &work.problem_for(run),
            work.paths,
            TUNED_CANDIDATES,
        )?;

        let (mut stand_in, mut holder) = (None, gpu.on(stream)?);
        if self.checked.accumulates() {
            let element = self.checked.flavor.output.bytes();
            let span = self.checked.product.d.span();
            // The stand-in starts at the same place in a cache line as the output.
            let first = binding.starts.d + (span.start * element) as u64;
            let bytes = span.len() * element + first as usize % 256;
            // SAFETY: the memory is only written.
            let memory = unsafe { stream.alloc::<u8>(bytes) };
            let memory = memory.map_err(|source| Error::Workspace { bytes, source })?;
            let start = holder.write(stand_in.insert(memory))?.address();
            addresses.d = start + first % 256 + (addresses.d - first);
        }
        // SAFETY: as in `launch`; the outer launchers hold the buffers. Each run has a launcher of
        // its own, so that all share one workspace.
        let launch = |schedule: &Schedule| unsafe {
            schedule.launch(&mut gpu.on(stream)?, &addresses, &binding.hook)
        };
        candidates.retain(|schedule| !matches!(launch(schedule), Err(Error::Workspace { .. })));
        let times = time_each(stream, &candidates, launch)?;
        if let Some((_, fastest)) = times.into_iter().zip(candidates).min_by_key(|(time, _)| *time)
        {
            (work.schedule, work.run) = (Arc::new(fastest), run);
        }
        Ok(())
    }
}

impl Work {
    fn locate(&self, binding: &Binding) -> (Addresses, RunKind) {
        let addresses = binding.addresses(&self.offsets);
        (
            addresses,
            RunKind { alignment: addresses.alignment(), reads_addend: binding.reads_addend },
        )
    }

    fn problem_for(&self, run: RunKind) -> Problem {
        let mut problem = Problem { alignment: run.alignment, ..self.problem.clone() };
        if !run.reads_addend {
            problem.reads.addend = false;
            let lists = [&mut problem.batch, &mut problem.rows, &mut problem.columns];
            lists.into_iter().flatten().for_each(|mode| mode.c = 0);
        }
        problem
    }

    fn schedule_for(&self, gpu: &Gpu, run: RunKind) -> Result<Arc<Schedule>> {
        let key = (self.problem_for(run), self.paths, ptr::from_ref(self.kernels).addr());
        gpu.cached(&key, || Schedule::choose(gpu, self.kernels, &key.0, self.paths))
    }
}
