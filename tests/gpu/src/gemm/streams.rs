//! Threads, streams, graphs, and a long run.

use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use tilewright::cuda::Gpu;
use tilewright::cudarc::driver::sys::{self, CUmemPool_attribute};
use tilewright::cudarc::driver::{CudaSlice, CudaStream};
use tilewright::element::bf16;
use tilewright::kernels::{Fill, Operands, Product, Recipe};
use tilewright::layout::Strided;
use tilewright::tensor::ViewMut;

use super::job::{Job, Setup, Typed, Way, expected};
use super::random::edge_cases;
use super::trial::{Form, Kind, Shape, Strides, Trial};
use super::{BF16, packed};

/// The bytes that this process holds on the device and on the host, once it is idle.
fn memory_in_use(gpu: &Gpu) -> [u64; 2] {
    gpu.context().synchronize().unwrap();
    let (mut pool, mut device) = (std::ptr::null_mut(), 0_u64);
    // SAFETY: each call writes one value of the type that it is given.
    unsafe {
        sys::cuDeviceGetDefaultMemPool(&mut pool, gpu.context().cu_device()).result().unwrap();
        let used = CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT;
        sys::cuMemPoolGetAttribute(pool, used, (&raw mut device).cast()).result().unwrap();
    }
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.split_whitespace().skip_while(|&word| word != "VmRSS:").nth(1);
    [device, resident.unwrap().parse::<u64>().unwrap() << 10]
}

/// Whether the calling test has its process to itself. If not, this runs it in one that it has.
///
/// Other tests would disturb a count of memory, and their synchronizing would end a capture.
fn is_alone() -> bool {
    const MARK: &str = "TILEWRIGHT_TEST_ALONE";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let mut test = Command::new(env::current_exe().unwrap());
    let output =
        test.args(["--exact", thread::current().name().unwrap()]).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn one_plan_serves_many_threads_and_streams_at_once() {
    let (gpu, stream) = crate::open();
    // Deep and ragged, so that its plans want a workspace.
    let (size, depth) = (40, 20_001);
    let (input, output) = (packed(&[size, depth]), packed(&[size, size]));
    let product = Product::matmul(input, input.transpose().unwrap(), output).accumulate();
    let ones = stream.clone_htod(&vec![bf16::ONE; input.size()]).unwrap();
    let plan = gpu.plan_product(&product).unwrap();
    thread::scope(|scope| {
        for number in 1..=6_u8 {
            let (gpu, plan, ones, shared) = (&gpu, &plan, &ones, &stream);
            scope.spawn(move || {
                let stream = if number > 2 { &gpu.context().new_stream().unwrap() } else { shared };
                let a = stream.clone_htod(&vec![bf16::from(number); input.size()]).unwrap();
                let mut d = stream.alloc_zeros::<f32>(output.size()).unwrap();
                (0..50).for_each(|_| plan.run(stream, Operands::new(&a, ones, &mut d)).unwrap());
                let total = (50 * depth) as f32 * f32::from(number);
                assert_eq!(stream.clone_dtoh(&d).unwrap(), vec![total; output.size()], "{plan}");
            });
        }
    });
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_graph_replays_products_of_every_kind() {
    if !is_alone() {
        return;
    }
    let (gpu, stream) = crate::open();
    let cases = edge_cases().into_iter().filter(|(shape, _)| !matches!(shape.form, Form::Scaled));
    let trials =
        cases.zip(0..).map(|((shape, strides), seed)| Trial::new(seed, shape, BF16, strides));
    let mut jobs: Vec<_> =
        trials.map(|trial| Setup::default().job(&gpu, &stream, &trial)).collect();
    for way in [Way::OneCall, Way::Plan(1)] {
        let launch_all = || {
            jobs.iter_mut().for_each(|job| job.launch(way));
            Ok(())
        };
        // SAFETY: the jobs outlive the graph, and only this stream uses them.
        let graph = unsafe { gpu.record(&stream, launch_all) }.unwrap();
        for _ in 0..3 {
            jobs.iter_mut().for_each(|job| job.reset());
            graph.launch().unwrap();
            jobs.iter().for_each(|job| job.verify(way));
        }
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_graph_follows_the_groups_as_they_change() {
    if !is_alone() {
        return;
    }
    let (gpu, stream) = crate::open();
    let shape = Shape::grouped(&[100; 4], [400, 136, 72]);
    let trial = Trial::new(0, shape, BF16, Strides::Packed([false, true, false]));
    let mut job = Typed::<bf16, bf16, bf16>::new(&Setup::default(), (&gpu, &stream), &trial);
    for way in [Way::Plan(0), Way::Plan(1)] {
        let launch = || {
            job.launch(way);
            Ok(())
        };
        // SAFETY: the job outlives the graph, and only this stream uses it.
        let graph = unsafe { gpu.record(&stream, launch) }.unwrap();
        for counts in [[0, 399, 0, 1], [0; 4], [129, 1, 200, 3], [5, u32::MAX, 5, 5]] {
            stream.memcpy_htod(&counts, job.inputs.group_rows.as_mut().unwrap().buffer()).unwrap();
            job.trial.shape.form = Form::Grouped(counts.to_vec());
            job.expected = expected::<bf16, bf16, bf16>(&job.trial, None);
            job.reset();
            graph.launch().unwrap();
            job.verify(way);
        }
    }
}

/// In a graph, many such launches start before the first has ended.
#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn each_tiny_product_reads_what_the_last_wrote() {
    if !is_alone() {
        return;
    }
    let ((gpu, stream), size) = (crate::open(), 67);
    let matrix = |element: &dyn Fn(usize, usize) -> usize| {
        Vec::from_iter((0..size * size).map(|i| bf16::from(element(i / size, i % size) as u8)))
    };
    let rotated = |by: usize| matrix(&|row, column| (row + by) % size + 2 * column);
    let rotation = matrix(&|row, column| usize::from(column == (row + 1) % size));
    let [rotation, mut even, mut odd] =
        [rotation, rotated(0), rotated(0)].map(|values| stream.clone_htod(&values).unwrap());
    let square = packed(&[size, size]);
    let plan = gpu.plan_product(&Product::matmul(square, square, square)).unwrap();
    assert!(plan.to_string().contains("tiny"), "{plan}");
    let rotate = || {
        (0..100).try_for_each(|_| {
            plan.run(&stream, Operands::new(&rotation, &even, &mut odd))?;
            plan.run(&stream, Operands::new(&rotation, &odd, &mut even))
        })
    };
    // SAFETY: the buffers outlive the graph, and only this stream uses them.
    let graph = unsafe { gpu.record(&stream, rotate) }.unwrap();
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&even).unwrap(), rotated(200));
}

/// A fill, a copy of that into another order, and a cast of that. Each reads what the last wrote.
struct Chain {
    layouts: [Strided; 3],
    filled: CudaSlice<f32>,
    copied: CudaSlice<f32>,
    cast: CudaSlice<bf16>,
}

impl Chain {
    fn new(stream: &Arc<CudaStream>, lengths: &[usize]) -> Self {
        let layouts = [packed(lengths), Strided::column_major(lengths).unwrap(), packed(lengths)];
        let size = layouts[0].size();
        let [filled, copied] = [(); 2].map(|()| stream.alloc_zeros(size).unwrap());
        Self { layouts, filled, copied, cast: stream.alloc_zeros(size).unwrap() }
    }

    /// Each round has other values, so that none can pass on those of the one before.
    fn launch(&mut self, gpu: &Gpu, round: u64) {
        let (stream, [first, second, third]) = (&self.filled.stream().clone(), self.layouts);
        let fill = match round % 2 {
            0 => Fill::Sequential(round as f32),
            _ => Fill::Uniform { seed: round, low: -1.0, high: 1.0 },
        };
        gpu.fill(stream, (&mut self.filled, &first), fill).unwrap();
        gpu.copy(stream, (&self.filled, first), (&mut self.copied, second)).unwrap();
        gpu.copy_cast(stream, (&self.copied, second), (&mut self.cast, third)).unwrap();
    }

    fn verify(&self, round: u64) {
        let mut expected = vec![0.0_f32; self.cast.len()];
        let mut view = ViewMut::new(&mut expected, self.layouts[2]).unwrap();
        match round % 2 {
            0 => view.fill_sequential(round as f32),
            _ => view.fill_uniform(round, -1.0, 1.0).unwrap(),
        }
        let actual = self.cast.stream().clone_dtoh(&self.cast).unwrap();
        let is_right = actual.into_iter().eq(expected.into_iter().map(bf16::from_f32));
        assert!(is_right, "{} in round {round}", self.layouts[0]);
    }
}

/// A round has 100 products, 20 fills and 40 copies.
#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn ten_thousand_mixed_operations_on_four_streams_are_right_and_leak_nothing() {
    if !is_alone() {
        return;
    }
    let (gpu, recipe) = (Gpu::new(0).unwrap(), Recipe::bundled());
    let kinds = [Kind::Matmul, Kind::Batched, Kind::Grouped, Kind::Einsum, Kind::Convolution];
    let mut trials = ((0..).zip(kinds.iter().cycle()).zip(recipe.flavors().iter().cycle()))
        .map(|((seed, &kind), &flavor)| Trial::random(seed, kind, flavor, 3_000_000));
    let mut lanes = [(); 4].map(|()| {
        let stream = gpu.context().new_stream().unwrap();
        let jobs =
            trials.by_ref().take(25).map(|trial| Setup::default().job(&gpu, &stream, &trial));
        let shapes: [&[usize]; 5] = [&[1000], &[96, 128], &[67, 131], &[5, 33, 17, 3], &[3; 8]];
        (jobs.collect::<Vec<_>>(), shapes.map(|lengths| Chain::new(&stream, lengths)))
    });
    let mut run = |rounds: u64| {
        thread::scope(|scope| {
            for (jobs, chains) in &mut lanes {
                let (gpu, ways) = (&gpu, [Way::OneCall, Way::Plan(0), Way::Plan(1)]);
                scope.spawn(move || {
                    for (round, way) in (0..rounds).zip(ways.into_iter().cycle()) {
                        jobs.iter_mut().for_each(|job| job.reset());
                        for (jobs, chain) in jobs.chunks_mut(5).zip(chains.iter_mut()) {
                            jobs.iter_mut().for_each(|job| job.launch(way));
                            chain.launch(gpu, round);
                        }
                        jobs.iter().for_each(|job| job.verify(way));
                        chains.iter().for_each(|chain| chain.verify(round));
                    }
                });
            }
        });
        memory_in_use(&gpu)
    };
    let ([device, host], [device_after, host_after]) = (run(9), run(63));
    assert_eq!(device_after, device);
    assert!(host_after < host + (4 << 20), "the host's {host} bytes grew to {host_after}");
}
