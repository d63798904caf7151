//! Launches the products that run on sm_80 and later.

use std::fmt;

use crate::codegen::{In, LaunchShape, Out};
use crate::cuda::{Compiled, Family, Gpu, Launcher, Result};
use crate::element::DeviceType;
use crate::kernels::specs::gemm::portable::{
    BandKernel, BandParams, Bands, Blocks, Ending, FewChannels, FewChannelsKernel,
    FewChannelsParams, Finish, FinishParams, LoopKernel, LoopParams, Shallow, ShallowKernel,
    ShallowParams, SmallBatch, SmallKernel, SmallParams, Tiled, Tiny, TinyKernel, TinyParams,
    WordKernel, WordParams, Words,
};
use crate::kernels::specs::gemm::{Addresses, HookOperands, Problem};

/// The compiled portable kernels of one `Recipe`.
#[doc(hidden)]
pub struct PortableKernels {
    pub loops: Family<LoopKernel, LoopParams>,
    pub tiny: Family<TinyKernel, TinyParams>,
    pub words: Family<WordKernel, WordParams>,
    pub shallow: Family<ShallowKernel, ShallowParams>,
    pub small: Family<SmallKernel, SmallParams>,
    pub bands: Family<BandKernel, BandParams>,
    pub few_channels: Family<FewChannelsKernel, FewChannelsParams>,
    pub finishes: Family<Ending, FinishParams>,
}

/// Embeds the kernels that `specs::gemm::portable::add_to` added under this name for this recipe.
#[doc(hidden)]
#[macro_export]
macro_rules! include_portable_kernels {
    ($name:expr, $recipe:expr) => {{
        use $crate::kernels::specs::gemm::portable as specs;
        $crate::kernels::PortableKernels {
            loops: $crate::include_family!(
                concat!($name, "_loop"),
                specs::LoopKernel::all(&$recipe)
            ),
            tiny: $crate::include_family!(
                concat!($name, "_tiny"),
                specs::TinyKernel::all(&$recipe)
            ),
            words: $crate::include_family!(
                concat!($name, "_words"),
                specs::WordKernel::all(&$recipe)
            ),
            shallow: $crate::include_family!(
                concat!($name, "_shallow"),
                specs::ShallowKernel::all(&$recipe)
            ),
            small: $crate::include_family!(
                concat!($name, "_small"),
                specs::SmallKernel::all(&$recipe)
            ),
            bands: $crate::include_family!(
                concat!($name, "_bands"),
                specs::BandKernel::all(&$recipe)
            ),
            few_channels: $crate::include_family!(
                concat!($name, "_few_channels"),
                specs::FewChannelsKernel::all(&$recipe)
            ),
            finishes: $crate::include_family!(
                concat!($name, "_finish"),
                specs::Ending::all(&$recipe)
            ),
        }
    }};
}

/// A family's kernel, if it was built and this GPU can run it.
fn runnable<C: fmt::Debug + PartialEq, P: DeviceType>(
    gpu: &Gpu,
    family: &Family<C, P>,
    configuration: &C,
) -> Option<Compiled<P>> {
    family.get(configuration).copied().filter(|kernel| gpu.can_run(kernel))
}

/// A launch of the kernel that adds partial results, applies the hook and writes D.
#[derive(Clone)]
pub(super) struct FinishPlan {
    kernel: Compiled<FinishParams>,
    finish: Finish,
    reads_addend: bool,
}

impl FinishPlan {
    /// That of [`Finish::plan`], if its kernel was built.
    pub fn new(
        gpu: &Gpu,
        kernels: &PortableKernels,
        problem: &Problem,
        splits: usize,
        transposed: bool,
    ) -> Option<Self> {
        Self::of(
            gpu,
            kernels,
            problem,
            Finish::plan(gpu.properties(), problem, splits, transposed)?,
        )
    }

    fn of(gpu: &Gpu, kernels: &PortableKernels, problem: &Problem, finish: Finish) -> Option<Self> {
        let kernel = runnable(gpu, &kernels.finishes, &finish.kernel)?;
        Some(Self { kernel, finish, reads_addend: problem.reads.addend })
    }

    /// What the cost model expects it to take.
    pub fn seconds(&self) -> f64 {
        self.finish.seconds
    }

    /// The elements of one partial result.
    pub fn plane(&self) -> usize {
        self.finish.plane()
    }

    /// # Safety
    /// As for [`PortablePlan::launch`]; `partials` is aligned to 16 bytes and holds them all.
    pub unsafe fn launch(
        &self,
        launcher: &mut Launcher<'_>,
        addresses: &Addresses,
        hook: &HookOperands,
        partials: In<u8>,
    ) -> Result<()> {
        let params = self.finish.bind(&only_read(addresses, self.reads_addend), hook, partials);
        // SAFETY: the caller's promise.
        unsafe { launcher.launch(&self.kernel, self.finish.grid, &params) }
    }
}

/// # Safety
/// As for [`Launcher::launch_as`].
unsafe fn launch_blocks<P: DeviceType>(
    launcher: &mut Launcher<'_>,
    kernel: &Compiled<P>,
    &Blocks { grid, threads, shared_bytes }: &Blocks,
    params: &P,
) -> Result<()> {
    let shape = LaunchShape { block: [threads, 1, 1], shared_bytes, ..kernel.shape() };
    // SAFETY: the caller's promise.
    unsafe { launcher.launch_as(kernel, grid, shape, params) }
}

/// The kernels take a null addend to mean that it is not read.
fn only_read(addresses: &Addresses, reads_addend: bool) -> Addresses {
    Addresses { c: if reads_addend { addresses.c } else { 0 }, ..*addresses }
}

#[derive(Clone)]
enum Route {
    /// A sum of no products.
    Empty(Box<FinishPlan>),
    Tiled(Box<Tiled>, Compiled<LoopParams>, Option<Box<FinishPlan>>),
    Tiny(Box<Tiny>, Compiled<TinyParams>),
    Words(Box<Words>, Compiled<WordParams>, Option<Box<FinishPlan>>),
    Shallow(Box<Shallow>, Compiled<ShallowParams>),
    Small(Box<SmallBatch>, Compiled<SmallParams>),
    Bands(Box<Bands>, Compiled<BandParams>),
    FewChannels(Box<FewChannels>, Compiled<FewChannelsParams>),
}

/// The main loop counts as two: with a finish, and without.
const ROUTES: usize = 8;

/// The features of a route's own kernel. Those of the others are zeros.
#[derive(Default)]
struct Own {
    tiled: [f64; 6],
    /// Shared by the kernels that have little to tell.
    brief: [f64; 3],
    words: [f64; Words::FEATURES],
}

impl Own {
    fn brief(brief: [f64; 3]) -> Self {
        Self { brief, ..Self::default() }
    }
}

/// One way to compute a problem without Hopper's instructions.
#[derive(Clone)]
pub(super) struct PortablePlan {
    route: Route,
    seconds: f64,
    reads_addend: bool,
}

impl PortablePlan {
    pub const FEATURES: usize = ROUTES + 3 + size_of::<Own>() / size_of::<f64>();

    /// The fastest by the cost model first. Empty if no kernel that was built takes the problem.
    pub fn candidates(gpu: &Gpu, kernels: &PortableKernels, problem: &Problem) -> Vec<Self> {
        let (card, reads_addend) = (gpu.properties(), problem.reads.addend);
        let plan = |seconds, route| Self { route, seconds, reads_addend };
        if problem.sizes()[3] == 0 {
            let finish = FinishPlan::new(gpu, kernels, problem, 0, false).map(Box::new);
            return Vec::from_iter(finish.map(|f| plan(f.seconds(), Route::Empty(f))));
        }
        // `None` if there is a finish, and its kernel was not built.
        let finishing = |finish: &Option<Finish>| match finish.clone() {
            Some(finish) => Some(Some(Box::new(FinishPlan::of(gpu, kernels, problem, finish)?))),
            None => Some(None),
        };
        let tiled = Tiled::plans(card, problem).into_iter().filter_map(|tiled| {
            let kernel = runnable(gpu, &kernels.loops, &tiled.kernel)?;
            let finish = finishing(&tiled.finish)?;
            Some(plan(tiled.seconds, Route::Tiled(Box::new(tiled), kernel, finish)))
        });
        let tiny = Tiny::plans(card, problem).into_iter().filter_map(|tiny| {
            let kernel = runnable(gpu, &kernels.tiny, &tiny.kernel)?;
            Some(plan(tiny.seconds, Route::Tiny(Box::new(tiny), kernel)))
        });
        let words = Words::plans(card, problem).into_iter().filter_map(|words| {
            let kernel = runnable(gpu, &kernels.words, &words.kernel)?;
            let finish = finishing(&words.finish)?;
            Some(plan(words.seconds, Route::Words(Box::new(words), kernel, finish)))
        });
        let shallow = Shallow::plans(card, problem).into_iter().filter_map(|shallow| {
            let kernel = runnable(gpu, &kernels.shallow, &shallow.kernel)?;
            Some(plan(shallow.seconds, Route::Shallow(Box::new(shallow), kernel)))
        });
        let small = SmallBatch::plans(card, problem).into_iter().filter_map(|small| {
            let kernel = runnable(gpu, &kernels.small, &small.kernel)?;
            Some(plan(small.seconds, Route::Small(Box::new(small), kernel)))
        });
        let bands = Bands::plans(card, problem).into_iter().filter_map(|bands| {
            let kernel = runnable(gpu, &kernels.bands, &bands.kernel)?;
            Some(plan(bands.seconds, Route::Bands(Box::new(bands), kernel)))
        });
        let few_channels = FewChannels::plans(card, problem).into_iter().filter_map(|few| {
            let kernel = runnable(gpu, &kernels.few_channels, &few.kernel)?;
            Some(plan(few.seconds, Route::FewChannels(Box::new(few), kernel)))
        });
        let mut plans: Vec<_> = tiled
            .chain(tiny)
            .chain(words)
            .chain(shallow)
            .chain(small)
            .chain(bands)
            .chain(few_channels)
            .collect();
        plans.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        plans
    }

    /// What the cost model expects it to take, launches included.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Numbers that describe it to the learned correction: its route, and the shape of its launch.
    pub fn features(&self) -> [f64; Self::FEATURES] {
        let (route, Blocks { grid, threads, shared_bytes }, own) = match &self.route {
            Route::Empty(_) => return [0.0; Self::FEATURES],
            Route::Tiled(tiled, kernel, finish) => {
                let own = Own { tiled: tiled.features(), ..Own::default() };
                let (shape, grid) = (kernel.shape(), tiled.grid);
                let blocks =
                    Blocks { grid, threads: shape.threads(), shared_bytes: shape.shared_bytes };
                (usize::from(finish.is_some()), blocks, own)
            }
            Route::Small(small, _) => (2, small.blocks, Own::brief(small.features())),
            Route::Bands(bands, _) => (3, bands.blocks, Own::brief(bands.features())),
            Route::FewChannels(few, _) => (4, few.blocks, Own::default()),
            Route::Tiny(tiny, _) => (5, tiny.blocks, Own::brief(tiny.features())),
            Route::Shallow(shallow, _) => (7, shallow.blocks, Own::brief(shallow.features())),
            Route::Words(words, ..) => {
                (6, words.blocks, Own { words: words.features(), ..Own::default() })
            }
        };
        let blocks: f64 = grid.into_iter().map(f64::from).product();
        let launch = [blocks.ln(), f64::from(threads / 32), f64::from(shared_bytes >> 10).ln_1p()];
        let routes = (0..ROUTES).map(|other| f64::from(other == route));
        let mut all = routes.chain(launch).chain(own.tiled).chain(own.brief).chain(own.words);
        std::array::from_fn(|_| all.next().unwrap_or_default())
    }

    /// The scratch memory that it needs.
    pub fn workspace_bytes(&self) -> usize {
        match &self.route {
            Route::Tiled(tiled, ..) => tiled.workspace_bytes,
            Route::Words(words, ..) => words.workspace_bytes(),
            _ => 0,
        }
    }

    /// # Safety
    /// The addresses have the problem's alignment or better, and are 0 for groups and scales that
    /// it does not have. All that the problem reaches from them, the hook's vectors, and
    /// [`Self::workspace_bytes`] from `workspace`, a multiple of 16, lie in buffers that `launcher`
    /// holds. The output overlaps neither itself nor anything else, but for an addend that is it.
    pub unsafe fn launch(
        &self,
        launcher: &mut Launcher<'_>,
        addresses: &Addresses,
        hook: &HookOperands,
        workspace: Out<u8>,
    ) -> Result<()> {
        let addresses = &only_read(addresses, self.reads_addend);
        // SAFETY: each kernel touches only what its problem reaches, which the caller vouches for.
        unsafe {
            match &self.route {
                Route::Empty(finish) => finish.launch(launcher, addresses, hook, In::NULL),
                Route::Tiny(tiny, kernel) => {
                    launch_blocks(launcher, kernel, &tiny.blocks, &tiny.bind(addresses, hook))
                }
                Route::Shallow(shallow, kernel) => {
                    launch_blocks(launcher, kernel, &shallow.blocks, &shallow.bind(addresses, hook))
                }
                Route::Small(small, kernel) => {
                    launch_blocks(launcher, kernel, &small.blocks, &small.bind(addresses, hook))
                }
                Route::Bands(bands, kernel) => {
                    launch_blocks(launcher, kernel, &bands.blocks, &bands.bind(addresses, hook))
                }
                Route::FewChannels(few, kernel) => {
                    launch_blocks(launcher, kernel, &few.blocks, &few.bind(addresses, hook))
                }
                Route::Words(words, kernel, finish) => {
                    let params = words.bind(addresses, hook, workspace);
                    launch_blocks(launcher, kernel, &words.blocks, &params)?;
                    let Some(finish) = finish else { return Ok(()) };
                    finish.launch(launcher, addresses, hook, workspace.into())
                }
                Route::Tiled(tiled, kernel, finish) => {
                    for params in tiled.bind(addresses, hook, workspace) {
                        launcher.launch(kernel, tiled.grid, &params)?;
                    }
                    let Some(finish) = finish else { return Ok(()) };
                    finish.launch(launcher, addresses, hook, workspace.into())
                }
            }
        }
    }
}

impl fmt::Display for PortablePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.route {
            Route::Empty(_) => f.write_str("the epilogue alone"),
            Route::Tiled(tiled, ..) => tiled.fmt(f),
            Route::Tiny(tiny, _) => tiny.fmt(f),
            Route::Words(words, ..) => words.fmt(f),
            Route::Shallow(shallow, _) => shallow.fmt(f),
            Route::Small(small, _) => small.fmt(f),
            Route::Bands(bands, _) => bands.fmt(f),
            Route::FewChannels(few, _) => few.fmt(f),
        }
    }
}
