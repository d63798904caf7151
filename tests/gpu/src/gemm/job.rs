//! A trial on the device: its buffers, its plans and its expected output.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use tilewright::cuda::{Gpu, Result};
use tilewright::cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use tilewright::kernels::specs::gemm::Readable;
use tilewright::kernels::{Device, GemmKernels, Paths, ProductPlan, host};
use tilewright::tensor::Guarded;
use tilewright::trace::Epilogue;

use super::Element;
use super::trial::data::Storage;
use super::trial::{Inputs, OnHost, Trial};

/// The most candidates of one product that are checked.
const CANDIDATES: usize = 64;

/// Calls `$function::<A, B, D>` for a flavor's types.
macro_rules! with_types {
    ($flavor:expr, $function:ident $arguments:tt) => {
        with_types!(@ $flavor, $function, $arguments,
            (bf16, bf16, bf16) (bf16, bf16, f32) (f16, f16, f16) (f16, f16, f32)
            (F8E4M3, F8E4M3, bf16) (F8E4M3, F8E4M3, f16) (F8E4M3, F8E4M3, f32)
            (F8E4M3, F8E5M2, bf16) (F8E4M3, F8E5M2, f16) (F8E4M3, F8E5M2, f32)
            (F8E5M2, F8E4M3, bf16) (F8E5M2, F8E4M3, f16) (F8E5M2, F8E4M3, f32)
            (F8E5M2, F8E5M2, bf16) (F8E5M2, F8E5M2, f16) (F8E5M2, F8E5M2, f32)
            (i8, i8, i32) (f32, f32, f32) (f64, f64, f64))
    };
    (@ $flavor:expr, $function:ident, $arguments:tt, $(($a:ty, $b:ty, $d:ty))*) => {{
        use tilewright::element::{F8E4M3, F8E5M2, Scalar, bf16, f16};
        match ($flavor.inputs, $flavor.output) {
            $(([<$a>::KIND, <$b>::KIND], <$d>::KIND) => $function::<$a, $b, $d> $arguments,)*
            types => panic!("no test has the types {types:?}"),
        }
    }};
}
pub(super) use with_types;

/// A buffer inside a larger allocation, made as one is from a foreign pointer.
pub struct Placed<T> {
    whole: CudaSlice<T>,
    inner: Option<CudaSlice<T>>,
}

impl<T> Placed<T> {
    pub fn buffer(&mut self) -> &mut CudaSlice<T> {
        self.inner.as_mut().unwrap()
    }
}

impl<T> Drop for Placed<T> {
    fn drop(&mut self) {
        self.inner.take().map(CudaSlice::leak);
    }
}

#[derive(Clone)]
pub struct OnDevice {
    stream: Arc<CudaStream>,
    /// Elements by which each buffer is off its alignment.
    skew: usize,
    margins: bool,
}

impl Storage for OnDevice {
    type Memory = Device;
    type Buffer<T: Element> = Placed<T>;

    fn store<T: Element>(&self, data: Guarded<T>) -> Placed<T> {
        let keeps_margins = self.margins || data.is_empty();
        let (kept, margin) =
            if keeps_margins { (data.whole(), data.range().start) } else { (&data[..], 0) };
        let whole = self.stream.clone_htod(&[&data.whole()[..self.skew], kept].concat()).unwrap();
        let start =
            whole.device_ptr(&self.stream).0 + ((self.skew + margin) * size_of::<T>()) as u64;
        // SAFETY: it lies in `whole`, which outlives it, and it is leaked instead of freed.
        let inner = unsafe { self.stream.upgrade_device_ptr(start, data.len()) };
        Placed { whole, inner: Some(inner) }
    }

    fn read<T: Element>(buffer: &Placed<T>) -> impl Readable<'_, T, Device> {
        buffer.inner.as_ref().unwrap()
    }
}

#[derive(Clone, Copy, Default)]
pub struct Setup<'a> {
    /// Plans the likelier candidates, beside the default and the portable choice.
    pub every_candidate: bool,
    /// Keeps to the candidates whose description has these words.
    pub only: &'a str,
    /// Keeps to so many of those, in place of [`CANDIDATES`].
    pub most: Option<usize>,
    pub skew: usize,
    /// Leaves the inputs no margins, so that compute-sanitizer sees a read outside them.
    pub bare: bool,
    /// A user's kernels, and their epilogue for the host.
    pub custom: Option<(&'static GemmKernels, &'a Epilogue)>,
}

impl Setup<'_> {
    pub fn every_candidate() -> Self {
        Self { every_candidate: true, ..Self::default() }
    }

    pub fn job(&self, gpu: &Gpu, stream: &Arc<CudaStream>, trial: &Trial) -> Box<dyn Job> {
        fn boxed<A: Element, B: Element, D: Element>(
            setup: &Setup<'_>,
            on: (&Gpu, &Arc<CudaStream>),
            trial: &Trial,
        ) -> Box<dyn Job> {
            Box::new(Typed::<A, B, D>::new(setup, on, trial))
        }
        with_types!(trial.flavor, boxed(self, (gpu, stream), trial))
    }

    /// Checks each plan of each trial, and returns what the plans say of themselves.
    pub fn check(&self, trials: impl IntoIterator<Item = Trial>) -> Vec<String> {
        let paths = Mutex::new(Vec::new());
        in_parallel(&Vec::from_iter(trials), |gpu, stream, trial| {
            let mut job = self.job(gpu, stream, trial);
            (0..job.plans()).for_each(|plan| job.check(Way::Plan(plan)));
            paths.lock().unwrap().extend((0..job.plans()).map(|plan| job.path(Way::Plan(plan))));
        });
        paths.into_inner().unwrap()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Way {
    OneCall,
    Plan(usize),
    /// Tunes the first plan.
    Tune,
}

/// A [`Typed`] of any types.
pub trait Job: Send {
    fn plans(&self) -> usize;
    fn path(&self, way: Way) -> String;
    /// Puts back what the output held at first.
    fn reset(&mut self);
    fn launch(&mut self, way: Way);
    fn verify(&self, way: Way);

    fn check(&mut self, way: Way) {
        self.reset();
        self.launch(way);
        self.verify(way);
    }
}

pub struct Typed<A: Element, B: Element, D: Element> {
    pub trial: Trial,
    pub inputs: Inputs<OnDevice, A, B, D>,
    pub expected: Guarded<D>,
    gpu: Gpu,
    place: OnDevice,
    plans: Vec<ProductPlan<A, B, D>>,
    initial: Placed<D>,
    output: Placed<D>,
}

/// The output by the host twin.
pub fn expected<A: Element, B: Element, D: Element>(
    trial: &Trial,
    custom: Option<&Epilogue>,
) -> Guarded<D> {
    let (inputs, mut output) = (Inputs::<_, A, B, D>::new(trial, &OnHost), trial.output());
    let (product, operands) = (trial.product(), inputs.operands(&mut output[..]));
    match custom {
        Some(epilogue) => host::product_with(epilogue, &product, operands).unwrap(),
        None => host::product(&product, operands).unwrap(),
    }
    output
}

impl<A: Element, B: Element, D: Element> Typed<A, B, D> {
    pub fn new(setup: &Setup<'_>, (gpu, stream): (&Gpu, &Arc<CudaStream>), trial: &Trial) -> Self {
        let (product, planner) = (trial.product(), gpu.product_planner());
        let planner = setup.custom.map_or(planner, |(kernels, _)| planner.kernels(kernels));
        let plans = || -> Result<Vec<_>> {
            let planners = [planner, planner.paths(Paths::Portable)];
            let mut plans = vec![planners[0].plan(&product)?, planners[1].plan(&product)?];
            // The portable candidates tend to come last.
            for planner in planners.iter().filter(|_| setup.every_candidate) {
                let all = planner.candidates(&product)?.into_iter();
                plans.extend(
                    all.filter(|plan| plan.to_string().contains(setup.only))
                        .take(setup.most.unwrap_or(CANDIDATES)),
                );
            }
            let mut seen = HashSet::new();
            let is_new = |(at, plan): &(usize, ProductPlan<A, B, D>)| {
                seen.insert(plan.to_string()) || *at < 2
            };
            Ok(plans.into_iter().enumerate().filter(is_new).map(|(_, plan)| plan).collect())
        };
        let place = OnDevice { stream: stream.clone(), skew: setup.skew, margins: true };
        Self {
            trial: trial.clone(),
            plans: plans().unwrap_or_else(|error| {
                panic!("seed {}, {}: {error}\n{product:?}", trial.seed, trial.flavor)
            }),
            inputs: Inputs::new(trial, &OnDevice { margins: !setup.bare, ..place.clone() }),
            expected: expected::<A, B, D>(trial, setup.custom.map(|(_, epilogue)| epilogue)),
            initial: place.store(trial.output()),
            output: place.store(trial.output()),
            gpu: gpu.clone(),
            place,
        }
    }

    #[track_caller]
    fn unwrap<T>(&self, way: Way, outcome: Result<T>) -> T {
        let Trial { seed, flavor, .. } = self.trial;
        outcome.unwrap_or_else(|error| {
            panic!(
                "seed {seed}, {flavor}, by {}: {error}\n{:?}",
                self.path(way),
                self.trial.product()
            )
        })
    }
}

impl<A: Element, B: Element, D: Element> Job for Typed<A, B, D> {
    fn plans(&self) -> usize {
        self.plans.len()
    }

    fn path(&self, way: Way) -> String {
        let plan = &self.plans[if let Way::Plan(plan) = way { plan } else { 0 }];
        format!("{way:?}, buffers off by {}: {plan}", self.place.skew)
    }

    fn reset(&mut self) {
        self.place.stream.memcpy_dtod(&self.initial.whole, &mut self.output.whole).unwrap();
    }

    fn launch(&mut self, way: Way) {
        let (stream, operands) = (&self.place.stream, self.inputs.operands(self.output.buffer()));
        let outcome = match way {
            Way::OneCall => self.gpu.product(stream, &self.trial.product(), operands),
            Way::Plan(plan) => self.plans[plan].run(stream, operands),
            Way::Tune => self.plans[0].tune(stream, operands),
        };
        self.unwrap(way, outcome);
    }

    fn verify(&self, way: Way) {
        let (stream, mut got) = (&self.place.stream, Guarded::output(self.expected.len()));
        let copied =
            stream.memcpy_dtoh(&self.output.whole.slice(self.place.skew..), got.whole_mut());
        self.unwrap(way, copied.and_then(|()| stream.synchronize()).map_err(Into::into));
        self.trial.check(&got, &self.expected, &self.path(way));
    }
}

/// Shares out `items` to threads that each have a stream. The host's reference is the slow part.
pub fn in_parallel<T: Sync>(items: &[T], check: impl Fn(&Gpu, &Arc<CudaStream>, &T) + Sync) {
    let (gpu, next) = (Gpu::new(0).unwrap(), AtomicUsize::new(0));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get().min(8) {
            scope.spawn(|| {
                let stream = gpu.context().new_stream().unwrap();
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    check(&gpu, &stream, item);
                }
            });
        }
    });
}
