//! The shape of lowered problems, on which the planners' fast paths depend.

use tilewright::element::{F8E4M3, ScalarKind, bf16};
use tilewright::kernels::specs::gemm::{Checked, Lowered, Mode};
use tilewright::kernels::{Activation, Convolution, Flavor, Fusion, Precision, Product, Recipe};
use tilewright::layout::Strided;

use crate::packed;

const BF16: Flavor = Flavor::of::<bf16, bf16, bf16>();

fn lower(product: &Product) -> Lowered {
    Checked::new(product, BF16, None).unwrap().lower().unwrap().unwrap()
}

/// Of the modes of batch, rows, columns and depth.
fn lengths(product: &Product) -> [Vec<usize>; 4] {
    let problem = lower(product).problem;
    [problem.batch, problem.rows, problem.columns, problem.depth]
        .map(|modes| modes.iter().map(|mode| mode.len).collect())
}

#[test]
fn a_batch_that_shares_a_weight_is_one_product_unless_the_epilogue_reads_rows() {
    let layer = Product::matmul(packed(&[2, 3, 5, 7]), packed(&[7, 11]), packed(&[2, 3, 5, 11]));
    assert_eq!(lengths(&layer.clone().bias()), [vec![], vec![30], vec![11], vec![7]]);
    assert_eq!(lengths(&layer.row_scales()), [vec![6], vec![5], vec![11], vec![7]]);
}

#[test]
fn modes_are_ordered_by_the_output_and_merged_where_every_tensor_allows() {
    let einsum = Product::einsum(
        "bhsd,hde->bse",
        packed(&[2, 3, 5, 7]),
        packed(&[3, 7, 11]),
        packed(&[2, 5, 11]),
    );
    assert_eq!(lengths(&einsum), [vec![], vec![2, 5], vec![11], vec![3, 7]]);
    let einsum = Product::einsum(
        "abcd,cde->abe",
        packed(&[2, 3, 5, 7]),
        packed(&[5, 7, 1]),
        packed(&[2, 3, 1]),
    );
    assert_eq!(lengths(&einsum), [vec![], vec![6], vec![], vec![35]]);
}

#[test]
fn axes_that_are_reversed_together_are_walked_forwards() {
    let backwards = packed(&[4, 8]).reverse(0).unwrap();
    let Lowered { problem, origins } =
        lower(&Product::matmul(backwards, packed(&[8, 8]), backwards));
    assert_eq!(problem.rows, [Mode { len: 4, a: 8, d: 8, ..Mode::default() }]);
    assert_eq!(origins, [0; 4]);
}

#[test]
fn offsets_set_the_alignment() {
    let at = |offset| Strided::new(&[8, 8], &[8, 1], offset).unwrap();
    let found = lower(&Product::matmul(at(1), at(4), at(24)).addend(at(2))).problem.alignment;
    assert_eq!([found.a, found.b, found.c, found.d], [2, 8, 4, 16]);
}

#[test]
fn windows_that_neither_overlap_nor_pad_need_no_padded_axis() {
    let convolution = |geometry: Convolution, filter: [usize; 4]| {
        let output = geometry.output_lengths(&[2, 8, 8, 3], &filter).unwrap();
        Product::convolution(geometry, packed(&[2, 8, 8, 3]), packed(&filter), packed(&output))
    };
    let pointwise = convolution(Convolution::new(), [5, 1, 1, 3]);
    assert_eq!(lengths(&pointwise), [vec![], vec![128], vec![5], vec![3]]);
    let patches = convolution(Convolution::new().stride(4), [5, 4, 4, 3]);
    assert_eq!(lengths(&patches), [vec![], vec![4, 2], vec![5], vec![4, 12]]);
    assert!([pointwise, patches].iter().all(|product| lower(product).problem.padded.is_empty()));
    assert_eq!(
        lower(&convolution(Convolution::new().padding(1), [5, 1, 1, 3])).problem.padded.len(),
        2
    );
}

#[test]
fn rows_that_would_pass_the_limit_stay_in_the_batch() {
    let tall = packed(&[1 << 20, 1 << 20, 1]);
    let product = Product::matmul(tall, packed(&[1, 1]), tall);
    assert_eq!(lengths(&product), [vec![1 << 20], vec![1 << 20], vec![], vec![]]);
}

#[test]
fn a_recipe_brings_partial_flavors_and_falls_back_to_full_precision() {
    let gelu = Flavor::of::<F8E4M3, F8E4M3, bf16>().with_fusion(Fusion::Affine(Activation::Gelu));
    let recipe = Recipe::new([gelu, gelu]).unwrap();
    assert_eq!(recipe.flavors(), [gelu, gelu.partial()]);
    assert_eq!(gelu.partial().output, ScalarKind::F32);

    let square = packed(&[4, 4]);
    let fast = Product::matmul(square, square, square)
        .activation(Activation::Gelu)
        .precision(Precision::Fast);
    assert_eq!(recipe.check(&fast, gelu).unwrap().lower().unwrap().unwrap().problem.flavor, gelu);
}
