//! Einsum specs as people write them, and the products that other libraries got wrong.

use tilewright::kernels::{Convolution, Operands, Product, einsum_lengths, host};
use tilewright::layout::Strided;
use tilewright::tensor::{View, ViewMut};

use crate::packed;

/// Both inputs count up from 0.
fn einsum(spec: &str, a: &[usize], b: &[usize]) -> (Vec<usize>, Vec<f32>) {
    let counting: Vec<f32> = (0..1000_u16).map(f32::from).collect();
    let lengths = einsum_lengths(spec, a, b).unwrap();
    let [a, b] = [a, b].map(|lengths| View::new(&counting, packed(lengths)).unwrap());
    let mut output = vec![f32::NAN; lengths.iter().product()];
    host::einsum(spec, &a, &b, &mut ViewMut::row_major(&mut output, &lengths).unwrap()).unwrap();
    (lengths, output)
}

#[test]
fn short_forms_mean_what_they_mean_in_numpy() {
    for (short, explicit, a, b) in [
        ("ij,jk", "ij,jk->ik", &[2, 3][..], &[3, 4][..]),
        ("kj,ji", "kj,ji->ik", &[2, 3], &[3, 4]),
        ("aj,jB", "aj,jB->Ba", &[2, 3], &[3, 4]),
        ("aA,Aa->A", "ij,ji->j", &[2, 3], &[3, 2]),
        ("i,i", "i,i->", &[5], &[5]),
        ("ii,j", "ii,j->j", &[3, 3], &[2]),
        (",i", ",i->i", &[], &[3]),
        (" i j ,\tj k -> k i\r\n", "ij,jk->ki", &[2, 3], &[3, 4]),
        ("...ij,...jk", "abij,bjk->abik", &[5, 6, 2, 3], &[6, 3, 4]),
        ("i...j,j...->...i", "iabj,jab->abi", &[2, 5, 6, 3], &[3, 5, 6]),
        ("i...,i", "ia,i->a", &[2, 3], &[2]),
        ("...ij,jk->ik", "ij,jk->ik", &[2, 3], &[3, 4]),
        ("ij,jk->...ik", "ij,jk->ik", &[2, 3], &[3, 4]),
    ] {
        assert_eq!(einsum(short, a, b), einsum(explicit, a, b), "{short}");
    }
}

#[test]
fn an_extent_of_one_broadcasts() {
    assert_eq!(einsum("ij,j->i", &[2, 1], &[3]), (vec![2], vec![0.0, 3.0]));
    assert_eq!(einsum("...,...", &[2, 1], &[3]), (vec![2, 3], vec![0.0, 0.0, 0.0, 0.0, 1.0, 2.0]));
}

#[test]
fn a_repeated_label_is_a_diagonal() {
    let rows = vec![0.0, 1.0, 2.0, 3.0, 12.0, 13.0, 14.0, 15.0];
    assert_eq!(einsum("iij,k->ij", &[2, 2, 4], &[2]), (vec![2, 4], rows));
}

#[test]
fn a_pointwise_filter_honours_the_stride() {
    let (image, mut output): (Vec<f32>, _) = ((0..16_u8).map(f32::from).collect(), [0_f32; 4]);
    let image = View::row_major(&image, &[1, 4, 4, 1]).unwrap();
    let filter = View::row_major(&[1_f32], &[1; 4]).unwrap();
    let mut view = ViewMut::row_major(&mut output, &[1, 2, 2, 1]).unwrap();
    host::convolve(Convolution::new().stride(2), &image, &filter, &mut view).unwrap();
    assert_eq!(output, [0.0, 2.0, 8.0, 10.0]);
}

#[test]
fn a_view_keeps_its_own_strides() {
    let (data, mut output) = ([1_f32, 2.0, 3.0, 4.0], [0_f32; 4]);
    let (square, turned) = (packed(&[2, 2]), Strided::column_major(&[2, 2]).unwrap());
    let view = View::new(&data, turned).unwrap();
    let product = Product::matmul(square, square, square);
    host::product(&product, Operands::new(&view, &data, &mut output)).unwrap();
    assert_eq!(output, [10.0, 14.0, 14.0, 20.0]);
    host::gemm(&view, &view, &mut ViewMut::new(&mut output, turned).unwrap()).unwrap();
    assert_eq!(output, [7.0, 10.0, 15.0, 22.0]);
}

#[test]
fn integer_products_wrap() {
    let (one, mut output) = (packed(&[1, 1]), [i32::MAX]);
    let operands = Operands::new(&[-128_i8], &[-128_i8], &mut output).alpha(i32::MAX).beta(3);
    host::product(&Product::matmul(one, one, one).accumulate(), operands).unwrap();
    assert_eq!(output, [i32::MAX.wrapping_mul(16384 + 3)]);
}
