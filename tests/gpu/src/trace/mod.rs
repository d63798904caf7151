//! Compiled traces, beside the interpreter.

mod fill;
#[allow(dead_code, reason = "build.rs uses the rest")]
mod spec;

use spec::random::{self, INPUTS, OUTPUTS, SEEDS, THREADS};
use spec::{FUNCTIONS, InOut};
use tilewright::cuda::{Family, Traced};
use tilewright::element::random::Uniform;
use tilewright::element::{bf16, f16};
use tilewright::tensor::Guarded;
use tilewright::trace::{Params, Trace};
use tilewright::{include_family, include_kernel};

static RANDOM: Family<u64, Params<random::Parameters>> = include_family!("random_traces", SEEDS);
static MATHS: Traced<InOut<f32>> =
    Traced::new(include_kernel!("traced_functions"), spec::functions);
static WILD: Traced<spec::Wild> = Traced::new(include_kernel!("traced_wild"), spec::wild);
static GATHER: Traced<spec::Gather> = Traced::new(include_kernel!("traced_gather"), spec::gather);
static PRODUCTS: Traced<InOut<f32>> =
    Traced::new(include_kernel!("traced_products"), spec::products);

const BLOCKS: u32 = 64;

/// Random words, most of them with an awkward number of some type in their low bytes.
fn awkward_words() -> Vec<u64> {
    let mut edges = vec![0, 1, u64::MAX, 0x7F, 0x80, 0x8000, 1 << 31, 1 << 63, (1 << 63) - 1];
    for x in
        [0.0, 0.5, 1.0, 2.5, 127.5, 256.0, 65504.0, 2e9, 2147483648.0, 4294967296.0, 1e19, 1e-40]
    {
        for x in [x, -x, x / 0.0] {
            let halves = [f16::from_f64(x).to_bits(), bf16::from_f64(x).to_bits()];
            edges.extend([
                x.to_bits(),
                (x as f32).to_bits().into(),
                halves[0].into(),
                halves[1].into(),
            ]);
        }
    }
    let dice = Uniform::<u64>::new(1, 0.0, u64::MAX as f64).unwrap();
    let word = |i: u32| {
        let word = dice.sample(i.into());
        edges.get((word >> 40) as usize % (2 * edges.len())).copied().unwrap_or(word)
    };
    (0..BLOCKS * THREADS * INPUTS).map(word).collect()
}

fn interpreted(trace: &Trace<random::Parameters>, inputs: &[u64], blocks: u32) -> Vec<u64> {
    let mut outputs = vec![0; (blocks * THREADS * OUTPUTS) as usize];
    trace.interpret([blocks, 1, 1], (inputs, &mut outputs)).unwrap();
    outputs
}

/// `Traced` takes a plain function, so the seed is part of its type.
fn random_kernel<const SEED: u64>() -> Traced<random::Parameters> {
    Traced::new(*RANDOM.get(&SEED).unwrap(), || random::trace(SEED))
}

fn random_kernels() -> [Traced<random::Parameters>; SEEDS.end as usize] {
    macro_rules! kernels {
        ($($seed:literal)*) => { [$(random_kernel::<$seed>()),*] };
    }
    kernels!(0 1 2 3 4 5 6 7 8)
}

#[test]
fn random_traces_compile_and_run_without_hazards() {
    let inputs = awkward_words();
    for kernel in random_kernels() {
        let outputs = interpreted(kernel.trace().unwrap(), &inputs, 1);
        assert!(outputs.iter().filter(|&&word| word != 0).count() > 1000);
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn random_traces_agree_with_the_interpreter() {
    let (gpu, stream) = crate::open();
    let inputs = awkward_words();
    let on_device = stream.clone_htod(&inputs).unwrap();
    let mut differences = std::collections::BTreeMap::new();
    for (seed, kernel) in random_kernels().iter().enumerate() {
        let expected = interpreted(kernel.trace().unwrap(), &inputs, BLOCKS);
        let mut outputs = stream.alloc_zeros(expected.len()).unwrap();
        kernel.launch(&gpu, &stream, BLOCKS, (&on_device, &mut outputs)).unwrap();
        let pairs = stream.clone_dtoh(&outputs).unwrap().into_iter().zip(expected);
        for (i, (actual, expected)) in pairs.enumerate().filter(|(_, (a, b))| a != b) {
            let words = &inputs[i / OUTPUTS as usize * INPUTS as usize..][..INPUTS as usize];
            let text = || format!("{actual:x}, not {expected:x}, from {words:x?}");
            differences.entry((seed, i % OUTPUTS as usize)).or_insert_with(text);
        }
    }
    assert!(differences.is_empty(), "by seed and output: {differences:?}");
}

/// The output of one block, from the GPU and from the interpreter.
fn run_both(kernel: &Traced<InOut<f32>>, src: &[f32], len: usize) -> [Vec<f32>; 2] {
    let (gpu, stream) = crate::open();
    let mut expected = vec![f32::NAN; len];
    let (input, mut output) =
        (stream.clone_htod(src).unwrap(), stream.clone_htod(&expected).unwrap());
    kernel.launch(&gpu, &stream, 1, (&input, &mut output)).unwrap();
    kernel.trace().unwrap().interpret([1, 1, 1], (src, &mut expected)).unwrap();
    [stream.clone_dtoh(&output).unwrap(), expected]
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn maths_functions_are_near_the_interpreters() {
    let src: Vec<_> = (1..=256).map(|i| i as f32 / 83.0).collect();
    let [actual, expected] = run_both(&MATHS, &src, 256 * FUNCTIONS.len());
    for (i, (actual, expected)) in actual.into_iter().zip(expected).enumerate() {
        let allowed = FUNCTIONS[i / 256].1 * expected.abs().max(1.0);
        assert!((actual - expected).abs() <= allowed, "{i}: {actual}, not {expected}");
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn each_tensor_core_multiply_equals_the_interpreters() {
    let src: Vec<_> = (0..768).map(|i| (i * i % 23 - 9) as f32).collect();
    let [actual, expected] = run_both(&PRODUCTS, &src, 512);
    assert_eq!(actual, expected);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_descriptor_takes_its_extents_at_launch() {
    let (gpu, stream) = crate::open();
    let (windows, image) = (spec::windows(7, 13).unwrap(), Vec::from_iter(1..=7 * 13 * 2));
    let (src, mut dst) = (stream.clone_htod(&image).unwrap(), stream.alloc_zeros(91 * 18).unwrap());
    GATHER.launch(&gpu, &stream, 91, (&src, &mut dst, &windows)).unwrap();
    let element =
        |i: i64| windows.at(&[i / 18, i % 18]).unwrap().map_or(0, |at| image[at as usize]);
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), Vec::from_iter((0..91 * 18).map(element)));
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn wild_and_misaligned_indices_touch_nothing() {
    let (gpu, stream) = crate::open();
    let mut indices = vec![1, 2, 3, 5, 8, 12, 1 << 32, (1 << 62) + 4, u64::MAX - 3, u64::MAX];
    indices.resize(31, 1 << 40);
    indices.push(4);
    let (indices, src) =
        (stream.clone_htod(&indices).unwrap(), stream.clone_htod(&[5.0; 10]).unwrap());
    let mut host = Guarded::<f32>::output(10);
    let mut dst = stream.clone_htod(host.whole()).unwrap();
    let range = host.range();
    WILD.launch(&gpu, &stream, 1, (&indices, &src, &mut dst.slice_mut(range.clone()))).unwrap();

    let mut shifted = dst.slice_mut(range.start + 1..range.end);
    let error = WILD.launch(&gpu, &stream, 1, (&indices, &src, &mut shifted)).unwrap_err();
    assert!(error.to_string().contains("argument2 in vectors of 16 bytes"), "{error}");

    stream.memcpy_dtoh(&dst, host.whole_mut()).unwrap();
    assert_eq!(host[4..8], [6.0; 4]);
    host.check_outside(&tilewright::layout::Strided::new(&[4], &[1], 4).unwrap()).unwrap();
}

#[test]
fn a_kernel_is_refused_with_another_trace() {
    let mixed_up = Traced::new(include_kernel!("traced_functions"), spec::products);
    let error = mixed_up.trace().unwrap_err();
    assert!(error.to_string().contains("did not compile `tw_traced_functions` from this trace"));
    assert!(MATHS.trace().is_ok() && WILD.trace().is_ok() && GATHER.trace().is_ok());
}
