//! The launches that compute one problem.

use std::fmt;
use std::sync::Arc;

use super::correction::Features;
use super::hopper::HopperPlan;
pub(super) use super::kernels::{BUNDLED, GemmKernels};
use super::portable::{FinishPlan, PortablePlan};
pub(super) use super::search::Paths;
use super::search::Search;
use crate::codegen::{In, Out};
use crate::cuda::{Gpu, Launcher, Result};
use crate::kernels::launchers::relayout::repack;
use crate::kernels::specs::gemm::{Addresses, HookOperands, Problem, Repack, Tensor};

/// The kernel that multiplies.
pub(super) enum Multiply {
    Hopper(Box<HopperPlan>),
    Portable(PortablePlan),
}

/// Parts of the sum that lie in workspace, and the kernel that adds them up.
pub(super) struct Finish {
    pub plan: Arc<FinishPlan>,
    pub bytes: usize,
    /// The hook's operands for a bare sum.
    pub bare: HookOperands,
}

/// One way to compute a problem. `Display` explains it in a line.
pub(super) struct Schedule {
    pub(super) repacks: Vec<Repack>,
    pub(super) multiply: Multiply,
    pub(super) finish: Option<Finish>,
    pub(super) seconds: f64,
    /// What corrected `seconds`, if anything did.
    pub(super) features: Option<Features>,
    /// Why wgmma cannot take the tensors as they lie.
    pub(super) obstacle: Option<String>,
}

impl Schedule {
    /// The fastest by the cost model.
    pub fn choose(
        gpu: &Gpu,
        kernels: &'static GemmKernels,
        problem: &Problem,
        paths: Paths,
    ) -> Result<Self> {
        Ok(Search::run(gpu, kernels, problem, paths, 1)?.swap_remove(0))
    }

    /// From one to `count`, the fastest by the cost model first.
    pub fn candidates(
        gpu: &Gpu,
        kernels: &'static GemmKernels,
        problem: &Problem,
        paths: Paths,
        count: usize,
    ) -> Result<Vec<Self>> {
        Search::run(gpu, kernels, problem, paths, count)
    }

    /// What the cost model expects it to take.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The scratch memory that it needs.
    pub fn workspace_bytes(&self) -> usize {
        let own = match &self.multiply {
            Multiply::Hopper(plan) => match (&self.finish, &plan.planes) {
                (Some(finish), _) => finish.bytes,
                (None, planes) => planes.map_or(0, |(_, planes)| planes.bytes()),
            },
            Multiply::Portable(plan) => plan.workspace_bytes(),
        };
        self.repacks.iter().map(Repack::bytes).fold(own, usize::saturating_add)
    }

    /// Launches it. If its workspace cannot be allocated, nothing is written.
    ///
    /// # Safety
    /// The addresses have the problem's alignment or better. All that the problem reaches from
    /// them, and the hook's vectors, lie in buffers that `launcher` holds. The output overlaps
    /// neither itself nor anything else, but for an addend that is the output.
    pub unsafe fn launch(
        &self,
        launcher: &mut Launcher<'_>,
        addresses: &Addresses,
        hook: &HookOperands,
    ) -> Result<()> {
        let bytes = self.workspace_bytes();
        let mut free = if bytes > 0 { launcher.workspace(bytes)? } else { Out::NULL };
        let (mut at, mut unpack) = (*addresses, None);
        for copy in &self.repacks {
            let address = copy.tensor.address(&mut at);
            let lowest = *address - (copy.given.offset() * copy.element_bytes) as u64;
            *address = free.address();
            if copy.tensor == Tensor::Output {
                unpack = Some((copy, In::from(free), Out::from_address(lowest)));
            } else {
                let (given, packed) =
                    ((In::from_address(lowest), &copy.given), (free, &copy.packed));
                // SAFETY: the caller vouches for the tensor, and its copy has workspace of its own.
                unsafe { repack(launcher, given, packed, copy.element_bytes) }?;
            }
            free = free.offset(copy.bytes() as isize);
        }
        // SAFETY: each plan was made for the problem on the copies, and `free` is the rest of the
        // workspace, which is the plans' own.
        unsafe {
            match (&self.multiply, &self.finish) {
                (Multiply::Portable(plan), _) => plan.launch(launcher, &at, hook, free)?,
                (Multiply::Hopper(plan), None) => plan.launch(launcher, at, hook, free)?,
                (Multiply::Hopper(plan), Some(finish)) => {
                    plan.launch(
                        launcher,
                        Addresses { d: free.address(), ..at },
                        &finish.bare,
                        Out::NULL,
                    )?;
                    finish.plan.launch(launcher, &at, hook, free.into())?;
                }
            }
        }
        let Some((copy, packed, given)) = unpack else { return Ok(()) };
        // SAFETY: as for the other copies.
        unsafe {
            repack(launcher, (packed, &copy.packed), (given, &copy.given), copy.element_bytes)
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.multiply {
            Multiply::Hopper(plan) => plan.choice.fmt(f)?,
            Multiply::Portable(plan) => plan.fmt(f)?,
        }
        if matches!(&self.multiply, Multiply::Hopper(plan) if plan.planes.is_some()) {
            f.write_str(", on six planes of bf16")?;
        }
        if self.finish.is_some() {
            f.write_str("; a second kernel finishes")?;
        }
        for (i, copy) in self.repacks.iter().enumerate() {
            write!(f, "{} {}", if i == 0 { "; repacks" } else { "," }, copy.tensor)?;
        }
        self.obstacle.iter().try_for_each(|why| write!(f, " (no direct wgmma: {why})"))
    }
}
