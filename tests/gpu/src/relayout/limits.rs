//! Bad input, empty tensors, and tensors of more than 2³² elements.

use tilewright::cudarc::driver::{CudaSlice, DevicePtr};
use tilewright::layout::Strided;

use super::transposed;

fn strided(lengths: &[usize], strides: &[isize], offset: usize) -> Strided {
    Strided::new(lengths, strides, offset).unwrap()
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn bad_input_is_refused_before_anything_is_written() {
    let (gpu, stream) = crate::open();
    let src = stream.clone_htod(&[1.0_f32; 10]).unwrap();
    let mut dst = stream.alloc_zeros::<f32>(10).unwrap();
    let ten = strided(&[10], &[1], 0);
    for (from, to, reason) in [
        (ten, strided(&[9], &[1], 0), "different lengths"),
        (
            strided(&[3, 2, 1], &[1, 3, 6], 0),
            strided(&[1, 3, 2], &[6, 2, 1], 0),
            "different lengths",
        ),
        (ten, strided(&[10], &[0], 0), "share an address"),
        (strided(&[10], &[1], 1), ten, "needs a buffer of 11"),
        (ten, strided(&[10], &[2], 0), "needs a buffer of 19"),
    ] {
        let error = gpu.copy(&stream, (&src, from), (&mut dst, to)).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [0.0; 10]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn one_buffer_serves_both_sides_only_where_they_are_apart() {
    let (gpu, stream) = crate::open();
    let mut buffer = stream.clone_htod(&[1, 2, 3, 4, 5, 6, 7, 8]).unwrap();
    // SAFETY: the address is of 8 elements, and the alias is leaked, not freed.
    let alias: CudaSlice<i32> =
        unsafe { stream.upgrade_device_ptr(buffer.device_ptr(&stream).0, 8) };
    let half = |offset| strided(&[2, 2], &[4, 1], offset);
    let meeting = gpu.copy(&stream, (&alias, half(0)), (&mut buffer, half(1)));
    let apart = gpu.copy(&stream, (&alias, half(0)), (&mut buffer, half(2)));
    alias.leak();
    assert!(meeting.unwrap_err().to_string().contains("may share memory"));
    apart.unwrap();
    assert_eq!(stream.clone_dtoh(&buffer).unwrap(), [1, 2, 1, 2, 5, 6, 5, 6]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn an_empty_tensor_succeeds_and_a_scalar_is_copied() {
    let (gpu, stream) = crate::open();
    let (src, mut dst) = (stream.clone_htod(&[5]).unwrap(), stream.alloc_zeros::<i32>(1).unwrap());
    let (columns, rows) = transposed(0, 7);
    let plan = gpu.plan_copy(columns, rows).unwrap();
    assert_eq!((plan.path(), plan.launches()), (None, 0));
    plan.run(&stream, &src.slice(..0), &mut dst.slice_mut(..0)).unwrap();
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [0]);
    gpu.copy(&stream, (&src, Strided::SCALAR), (&mut dst, Strided::SCALAR)).unwrap();
    assert_eq!(stream.clone_dtoh(&dst).unwrap(), [5]);
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn huge_tensors_reach_their_last_element() {
    const ROWS: usize = 65539;
    const COLUMNS: usize = 65537;
    let (gpu, stream) = crate::open();
    let seeds = Vec::from_iter((0..ROWS + 3 * COLUMNS).map(|i| ((i * i) >> 5) as u8));
    let seed_layout = strided(&[ROWS, COLUMNS], &[1, 3], 0);
    let (columns, rows) = transposed(ROWS, COLUMNS);
    let check = |buffer: &CudaSlice<u8>, step: usize| {
        for row in [0, 1, 32767, 32768, 65534, 65535, 65536, ROWS - 1] {
            let found = buffer.slice(row * COLUMNS * step..(row + 1) * COLUMNS * step);
            let found = stream.clone_dtoh(&found).unwrap().into_iter().step_by(step);
            assert!(found.eq((0..COLUMNS).map(|column| seeds[row + 3 * column])), "row {row}");
        }
    };
    let mut first = stream.alloc_zeros::<u8>(ROWS * COLUMNS).unwrap();
    let mut second = stream.alloc_zeros::<u8>(2 * ROWS * COLUMNS).unwrap();
    gpu.copy(&stream, (&stream.clone_htod(&seeds).unwrap(), seed_layout), (&mut first, columns))
        .unwrap();
    gpu.copy(&stream, (&first, columns), (&mut second, rows)).unwrap();
    check(&second, 1);
    gpu.copy(&stream, (&second, rows), (&mut first, rows)).unwrap();
    check(&first, 1);
    // Every other byte: the direct kernel, with more units than 32 bits count.
    let spaced = strided(&[ROWS, COLUMNS], &[2 * COLUMNS as isize, 2], 0);
    gpu.copy(&stream, (&first, rows), (&mut second, spaced)).unwrap();
    check(&second, 2);
}
