//! The Hopper headers, on layouts that the bundled kernels do not use.

use tilewright::codegen::In;
use tilewright::cuda::{Compiled, Family};
use tilewright::cudarc::driver::DeviceRepr;
use tilewright::element::{F8E4M3, F8E5M2, Plain, Scalar, ScalarKind, bf16, f16};
use tilewright::kernels::{GemmKernels, Operands, Product};
use tilewright::layout::Strided;
use tilewright::layout::atom::Major;
use tilewright::layout::hopper::TensorMapSpec;
use tilewright::tensor::{View, ViewMut, reference_gemm};
use tilewright::{include_family, include_gemm_kernels, include_kernel};

use super::spec::{self, AddTile, Instruction, OneTile};

static ONE_TILE: Family<Instruction, OneTile> = include_family!("one_tile", spec::instructions());
static ADD_TILE: Compiled<AddTile> = include_kernel!("add_tile");
static OWN: GemmKernels = include_gemm_kernels!("own", spec::own_recipe(), spec::own_tilings);

/// Integers from 0 to 4, which every type holds and sums exactly.
fn small_integers<T: Scalar>(layout: &Strided, seed: u64) -> Vec<T> {
    let mut data = vec![0_u8; layout.span().end];
    ViewMut::new(&mut data, *layout).unwrap().fill_uniform(seed, 0.0, 4.0).unwrap();
    data.into_iter().map(Scalar::cast).collect()
}

/// `a * b`, column by column.
fn product<T: Scalar>(a: View<T>, b: View<T>) -> Vec<f32> {
    let layout = Strided::column_major(&[a.lengths()[0], b.lengths()[1]]).unwrap();
    let mut sums = vec![0.0; layout.size()];
    reference_gemm(1_f32, &a, &b, 0.0, &mut ViewMut::new(&mut sums, layout).unwrap()).unwrap();
    sums
}

fn encode(values: &[f32], kind: ScalarKind) -> Vec<u8> {
    fn bytes<T: Scalar + Plain>(values: &[f32]) -> Vec<u8> {
        values.iter().flat_map(|&value| T::from_f32(value).as_bytes().to_vec()).collect()
    }
    match kind {
        ScalarKind::Bf16 => bytes::<bf16>(values),
        ScalarKind::F16 => bytes::<f16>(values),
        ScalarKind::F32 => bytes::<f32>(values),
        ScalarKind::F8E4M3 => bytes::<F8E4M3>(values),
        ScalarKind::F8E5M2 => bytes::<F8E5M2>(values),
        _ => bytes::<u8>(values),
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn wgmma_reads_what_tma_wrote_in_every_layout_and_type() {
    let (gpu, stream) = crate::open();
    assert_eq!(ONE_TILE.members().len(), spec::instructions().count());
    for (instruction, kernel) in ONE_TILE.members() {
        let Instruction { n, inputs, major, .. } = *instruction;
        let arrange = if major == Major::K { Strided::row_major } else { Strided::column_major };
        let views = [64, n as usize].map(|rows| arrange(&[rows, 128 / inputs[0].bytes()]).unwrap());
        let values = [0, 1].map(|side| small_integers::<f32>(&views[side], side as u64));
        let buffers = [0, 1].map(|i| stream.clone_htod(&encode(&values[i], inputs[i])).unwrap());
        let mut d = stream.alloc_zeros::<f32>(64 * n as usize).unwrap();

        let (mut launcher, tiles) = (gpu.on(&stream).unwrap(), instruction.tiles().unwrap());
        let [a, b] = [0, 1].map(|i| {
            let start: In<u8> = launcher.read(&buffers[i]).unwrap();
            let spec = TensorMapSpec::of_tiles(&views[i], inputs[i], &tiles[i]).unwrap();
            launcher.tensor_map(&spec, start).unwrap()
        });
        let params = OneTile { a, b, d: launcher.write(&mut d).unwrap() };
        // SAFETY: it reads through the maps, and writes the 64 by n elements of `d`.
        unsafe { launcher.launch(kernel, 1, &params) }.unwrap();
        drop(launcher);

        let [a, b] = [0, 1].map(|i| View::new(&values[i], views[i]).unwrap());
        let expected = product(a, b.transpose().unwrap());
        assert!(stream.clone_dtoh(&d).unwrap() == expected, "{instruction:?}");
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn a_multicast_tile_is_reduced_into_its_view_and_nowhere_else() {
    let (gpu, stream) = crate::open();
    let (view, tile) = (Strided::new(&[250, 4, 3], &[12, 1, 3000], 4).unwrap(), spec::long_tile());
    let values: Vec<f32> = (0..9004_u16).map(f32::from).collect();
    let (src, mut dst) = (stream.clone_htod(&values).unwrap(), stream.clone_htod(&values).unwrap());

    let mut launcher = gpu.on(&stream).unwrap();
    let src = launcher.read_tiles(&src, &view, &tile).unwrap();
    let params = AddTile { src, dst: launcher.write_tiles(&mut dst, &view, &tile).unwrap() };
    // SAFETY: it reaches memory only through the maps.
    unsafe { launcher.launch(&ADD_TILE, [2, 3, 1], &params) }.unwrap();
    drop(launcher);

    let mut factors = vec![1.0; values.len()];
    ViewMut::new(&mut factors, view).unwrap().fill(3.0);
    let expected: Vec<f32> =
        values.iter().zip(factors).map(|(value, factor)| value * factor).collect();
    assert!(stream.clone_dtoh(&dst).unwrap() == expected);
}

fn check_own_kernels<T: Scalar + DeviceRepr, D: Scalar + DeviceRepr>(tile: &str) {
    let (gpu, stream) = crate::open();
    let (a_view, d_view) =
        (Strided::row_major(&[4099, 72]).unwrap(), Strided::row_major(&[4099, 1000]).unwrap());
    let b_view = Strided::column_major(&[72, 1000]).unwrap();
    let (a, b) = (small_integers::<T>(&a_view, 1), small_integers::<T>(&b_view, 2));
    let transposed = |data, view| View::new(data, view).unwrap().transpose().unwrap();
    let expected = product(transposed(&b, b_view), transposed(&a, a_view));
    let expected: Vec<D> = expected.into_iter().map(D::from_f32).collect();
    let (a, b) = (stream.clone_htod(&a).unwrap(), stream.clone_htod(&b).unwrap());

    let plans =
        gpu.product_planner().kernels(&OWN).candidates(&Product::matmul(a_view, b_view, d_view));
    let plans: Vec<_> =
        plans.unwrap().into_iter().filter(|plan| plan.to_string().contains(tile)).collect();
    assert!(!plans.is_empty(), "no plan has the tile {tile}");
    for plan in plans {
        let mut d = stream.clone_htod(&vec![D::from_f32(f32::NAN); d_view.size()]).unwrap();
        plan.run(&stream, Operands::new(&a, &b, &mut d)).unwrap();
        assert!(stream.clone_dtoh(&d).unwrap() == expected, "{plan}");
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn another_configuration_in_rust_is_another_correct_kernel() {
    check_own_kernels::<bf16, bf16>("128x208x32");
    check_own_kernels::<bf16, bf16>("192x48x16");
    check_own_kernels::<f16, f32>("256x80x64");
}
