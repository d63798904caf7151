//! Vectors, arrays and pickers against their CUDA twins.

#[allow(dead_code, reason = "build.rs uses the rest")]
mod spec;

use spec::{Fragment, Lengths, Pick, RoundTrip, with_vectors};
use tilewright::cuda::Compiled;
use tilewright::element::*;
use tilewright::tensor::Guarded;
use tilewright::{Number, include_kernel, picks, static_for};

static PICK: Compiled<Pick> = include_kernel!("pick");
static ROUND_TRIP: Compiled<RoundTrip> = include_kernel!("round_trip");

const THREADS: usize = 32;
const BYTES_PER_TYPE: usize = 4096;

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn pickers_do_on_the_device_what_they_do_here_and_stay_in_registers() {
    let (gpu, stream) = crate::open();
    let lengths = Lengths::new([1, 20, 300]);
    let mut fragments: Vec<_> =
        (0..THREADS).map(|t| Fragment::from_fn(|i| (t * i) as f32)).collect();
    let src = stream.clone_htod(&fragments).unwrap();
    let (mut picked, mut dst) =
        (stream.alloc_zeros(1).unwrap(), stream.alloc_zeros(THREADS).unwrap());
    let mut launcher = gpu.on(&stream).unwrap();
    let params = Pick {
        lengths,
        picked: launcher.write(&mut picked).unwrap(),
        src: launcher.read(&src).unwrap(),
        dst: launcher.write(&mut dst).unwrap(),
    };
    // SAFETY: each thread of the one block has its fragment.
    unsafe { launcher.launch(&PICK, 1, &params) }.unwrap();
    drop(launcher);

    assert_eq!(stream.clone_dtoh(&picked).unwrap(), [Lengths::new([9, 309, 280])]);
    for fragment in &mut fragments {
        static_for!(I in (31, 0, -1) => { fragment[Number::<{ I - 1 }>] += fragment[Number::<I>] });
        let middle = fragment.pick(picks![5, 6]).gather();
        let mut ends = fragment.pick_mut(picks![0, 31]);
        ends -= middle;
    }
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), fragments);
    assert_eq!(gpu.resources(&PICK).unwrap().local_bytes, 0);
}

/// Appends one type's input, and the output expected of it.
fn add_case<T: Scalar, const N: usize>(_: Vector<T, N>, [input, expected]: &mut [Vec<u8>; 2])
where
    Number<N>: Width,
{
    for thread in 0..THREADS {
        let mut vector =
            Vector::<T, N>::new(std::array::from_fn(|lane| (3 * thread + lane).cast()));
        input.extend(vector.as_bytes());
        vector.data.reverse();
        expected.extend((vector + T::one()).as_bytes());
    }
    for bytes in [input, expected] {
        bytes.resize(bytes.len().next_multiple_of(BYTES_PER_TYPE), 0xFF);
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn every_vector_passes_through_a_kernel_and_back() {
    let mut cases = [Vec::new(), Vec::new()];
    macro_rules! add_cases {
        ($($Vector:ident)*) => { $(add_case($Vector::default(), &mut cases);)* };
    }
    with_vectors! { add_cases }
    let [input, expected] = cases;

    let (gpu, stream) = crate::open();
    let mut output = Guarded::<u8>::output(expected.len());
    let src = stream.clone_htod(&input).unwrap();
    let mut whole = stream.clone_htod(output.whole()).unwrap();
    let mut dst = whole.slice_mut(output.range());
    let mut launcher = gpu.on(&stream).unwrap();
    let params =
        RoundTrip { src: launcher.read(&src).unwrap(), dst: launcher.write(&mut dst).unwrap() };
    // SAFETY: each block stays within its own bytes.
    unsafe { launcher.launch(&ROUND_TRIP, (input.len() / BYTES_PER_TYPE) as u32, &params) }
        .unwrap();
    drop(launcher);
    stream.memcpy_dtoh(&whole, output.whole_mut()).unwrap();

    output.check().unwrap();
    assert_eq!(expected.len(), 72 * BYTES_PER_TYPE);
    for (case, (got, expected)) in
        output.chunks(BYTES_PER_TYPE).zip(expected.chunks(BYTES_PER_TYPE)).enumerate()
    {
        assert!(got == expected, "vector type number {case}");
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn cudarc_holds_vectors() {
    let (_, stream) = crate::open();
    let vectors = [Float3::new([1.0, 2.0, 3.0]), Float3::splat(4.0)];
    assert_eq!(stream.clone_dtoh(&stream.clone_htod(&vectors).unwrap()).unwrap(), vectors);
    assert_eq!(
        stream.clone_dtoh(&stream.alloc_zeros::<Half8>(1).unwrap()).unwrap(),
        [Half8::default()]
    );
}
