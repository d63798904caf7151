//! Threads, streams, graphs, and a long run.

use std::process::Command;
use std::{env, fs, thread};

use tilewright::cuda::Gpu;
use tilewright::cudarc::driver::sys::{self, CUmemPool_attribute};
use tilewright::element::bf16;
use tilewright::kernels::{Operands, Product, Recipe};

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

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn ten_thousand_mixed_products_on_four_streams_are_right_and_leak_nothing() {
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
        jobs.collect::<Vec<_>>()
    });
    let mut run = |rounds: usize| {
        thread::scope(|scope| {
            for jobs in &mut lanes {
                scope.spawn(move || {
                    for way in
                        [Way::OneCall, Way::Plan(0), Way::Plan(1)].into_iter().cycle().take(rounds)
                    {
                        jobs.iter_mut().for_each(|job| job.reset());
                        jobs.iter_mut().for_each(|job| job.launch(way));
                        jobs.iter().for_each(|job| job.verify(way));
                    }
                });
            }
        });
        memory_in_use(&gpu)
    };
    let ([device, host], [device_after, host_after]) = (run(9), run(100));
    assert_eq!(device_after, device);
    assert!(host_after < host + (4 << 20), "the host's {host} bytes grew to {host_after}");
}
