//! Plan, then run.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaStream;

use super::super::schedule::{BUNDLED, GemmKernels, Paths, Schedule};
use super::binding::{Binding, Device};
use super::prepared::Prepared;
use crate::cuda::{Gpu, Result};
use crate::element::Scalar;
use crate::kernels::specs::gemm::{Flavor, Operands, Problem, Product};

impl Gpu {
    /// Checks `product`, and chooses its kernels by the cost model.
    ///
    /// # Errors
    /// If its parts do not fit together, or no kernel was built for its types and epilogue.
    pub fn plan_product<A: Scalar, B: Scalar, D: Scalar>(
        &self,
        product: &Product,
    ) -> Result<ProductPlan<A, B, D>> {
        self.product_planner().plan(product)
    }

    /// [`plan_product`](Self::plan_product) with options.
    pub fn product_planner(&self) -> ProductPlanner<'_> {
        ProductPlanner { gpu: self, kernels: &BUNDLED, paths: Paths::All }
    }
}

/// Plans products with other kernels than all the bundled ones.
#[derive(Clone, Copy)]
#[must_use]
pub struct ProductPlanner<'a> {
    gpu: &'a Gpu,
    kernels: &'static GemmKernels,
    paths: Paths,
}

impl ProductPlanner<'_> {
    /// Chooses only among these paths.
    pub fn paths(self, paths: Paths) -> Self {
        Self { paths, ..self }
    }

    /// Takes the kernels that your build script compiled. If their recipe has a custom epilogue,
    /// the plans apply it.
    pub fn kernels(self, kernels: &'static GemmKernels) -> Self {
        Self { kernels, ..self }
    }

    /// As [`Gpu::plan_product`].
    pub fn plan<A: Scalar, B: Scalar, D: Scalar>(
        &self,
        product: &Product,
    ) -> Result<ProductPlan<A, B, D>> {
        Ok(self.typed(self.prepare(product, Flavor::of::<A, B, D>())?))
    }

    /// A plan for each way of computing `product`, the fastest by the cost model first.
    pub fn candidates<A: Scalar, B: Scalar, D: Scalar>(
        &self,
        product: &Product,
    ) -> Result<Vec<ProductPlan<A, B, D>>> {
        let Self { gpu, kernels, paths } = *self;
        let all =
            |problem: &Problem| Schedule::candidates(gpu, kernels, problem, paths, usize::MAX);
        let each = Prepared::each(kernels, paths, product, Flavor::of::<A, B, D>(), all)?;
        Ok(each.into_iter().map(|prepared| self.typed(prepared)).collect())
    }

    pub(super) fn prepare(&self, product: &Product, types: Flavor) -> Result<Prepared> {
        let Self { gpu, kernels, paths } = *self;
        let best = |problem: &Problem| Ok(vec![Schedule::choose(gpu, kernels, problem, paths)?]);
        Ok(Prepared::each(kernels, paths, product, types, best)?.swap_remove(0))
    }

    fn typed<A, B, D>(&self, prepared: Prepared) -> ProductPlan<A, B, D> {
        ProductPlan { gpu: self.gpu.clone(), prepared, types: PhantomData }
    }
}

/// A checked [`Product`] of `A` and `B` into `D`, and the kernels that compute it. Any thread may
/// run it on any stream, and each run on the same data gives the same bits.
///
/// `Display` explains the choice in a line.
///
/// ```no_run
/// use tilewright::cuda::Gpu;
/// use tilewright::half::bf16;
/// use tilewright::kernels::{Operands, Product};
/// use tilewright::layout::Strided;
///
/// let gpu = Gpu::new(0)?;
/// let stream = gpu.context().default_stream();
/// let square = Strided::row_major(&[1024, 1024])?;
/// let plan = gpu.plan_product(&Product::matmul(square, square.transpose()?, square))?;
/// println!("{plan}");
///
/// let a = stream.alloc_zeros::<bf16>(square.size())?;
/// let mut d = stream.alloc_zeros::<f32>(square.size())?;
/// plan.run(&stream, Operands::new(&a, &a, &mut d).alpha(0.5))?;
/// # Ok::<(), tilewright::cuda::Error>(())
/// ```
#[derive(Clone)]
pub struct ProductPlan<A, B = A, D = A> {
    gpu: Gpu,
    prepared: Prepared,
    types: PhantomData<(A, B, D)>,
}

impl<A: Scalar, B: Scalar, D: Scalar> ProductPlan<A, B, D> {
    /// Launches the product on `stream`, and returns without waiting for it.
    ///
    /// A plan expects buffers that start at a multiple of 16 bytes, as cudarc's allocations do.
    /// For other buffers, and for a beta of 0, the run chooses kernels of its own.
    ///
    /// # Errors
    /// If an operand is missing, undeclared or too short, if the output overlaps an input, or if
    /// the workspace cannot be allocated. Nothing is written then.
    pub fn run(
        &self,
        stream: &Arc<CudaStream>,
        operands: Operands<'_, A, B, D, Device>,
    ) -> Result<()> {
        run(&self.gpu, &self.prepared, stream, operands)
    }

    /// Times the best candidates on these operands, and keeps the fastest. The output ends as one
    /// [`run`](Self::run) leaves it, even if it is also the addend.
    ///
    /// It waits for some hundreds of runs. Which kernel wins may vary, and with it the last bits.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), and while a graph is being recorded.
    pub fn tune(
        &mut self,
        stream: &Arc<CudaStream>,
        operands: Operands<'_, A, B, D, Device>,
    ) -> Result<()> {
        let mut launcher = self.gpu.on(stream)?;
        let binding = Binding::new(&self.prepared.checked, &mut launcher, operands)?;
        // SAFETY: the binding is of this product and this launcher.
        unsafe {
            self.prepared.tune(&self.gpu, stream, &binding)?;
            self.prepared.launch(&mut launcher, &binding)
        }
    }

    /// The scratch memory that a run takes on the GPU. The [`Gpu`] allocates and keeps it.
    pub fn workspace_bytes(&self) -> usize {
        self.prepared.work.as_ref().map_or(0, |work| work.schedule.workspace_bytes())
    }

    /// How long the cost model expects a run to take on the GPU.
    pub fn predicted_time(&self) -> Duration {
        let seconds = self.prepared.work.as_ref().map_or(0.0, |work| work.schedule.seconds());
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }

    /// What the learned part of the cost model was told, for `benches/fit_costs.py`.
    #[doc(hidden)]
    pub fn cost_features(&self) -> Option<&[f32]> {
        Some(self.prepared.work.as_ref()?.schedule.features.as_ref()?)
    }
}

pub(super) fn run<A: Scalar, B: Scalar, D: Scalar>(
    gpu: &Gpu,
    prepared: &Prepared,
    stream: &Arc<CudaStream>,
    operands: Operands<'_, A, B, D, Device>,
) -> Result<()> {
    let mut launcher = gpu.on(stream)?;
    let binding = Binding::new(&prepared.checked, &mut launcher, operands)?;
    // SAFETY: the binding is of this product and this launcher.
    unsafe { prepared.launch(&mut launcher, &binding) }
}

impl<A, B, D> fmt::Display for ProductPlan<A, B, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.prepared.work {
            Some(work) => work.schedule.fmt(f),
            None => f.write_str("nothing to write"),
        }
    }
}

impl<A, B, D> fmt::Debug for ProductPlan<A, B, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ProductPlan({}: {self})", self.prepared.checked.flavor)
    }
}
