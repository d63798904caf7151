//! Every refusal says what is wrong, with the values, and writes nothing.

use std::fmt::Debug;

use tilewright::Error;
use tilewright::element::{F8E4M3, bf16, f16};
use tilewright::kernels::host::{self, Host};
use tilewright::kernels::specs::gemm::Checked;
use tilewright::kernels::{Convolution, Flavor, Fusion, Operands, Product, Recipe};
use tilewright::layout::Strided;
use tilewright::tensor::View;
use tilewright::trace::{Epilogue, EpilogueUses};

use crate::packed;

const F32: Flavor = Flavor::of::<f32, f32, f32>();

#[track_caller]
fn says<T: Debug>(outcome: Result<T, Error>, text: &str) {
    let error = outcome.expect_err(text);
    assert!(error.message().contains(text), "`{error}` does not say `{text}`");
}

#[track_caller]
fn refused(product: Product, flavor: Flavor, text: &str) {
    says(Checked::new(&product, flavor, None).and_then(|checked| checked.lower()), text);
}

fn matmul(a: &[usize], b: &[usize], d: &[usize]) -> Product {
    Product::matmul(packed(a), packed(b), packed(d))
}

fn small() -> Product {
    matmul(&[2, 3], &[3, 4], &[2, 4])
}

#[test]
fn matrices_that_do_not_fit() {
    let rule = "they must be [..,M,K], [..,K,N] and [..,M,N]";
    refused(matmul(&[2, 3], &[4, 5], &[2, 5]), F32, &format!("[2,3] by [4,5] into [2,5]: {rule}"));
    refused(matmul(&[2, 3], &[3, 5], &[5, 2]), F32, "[2,3] by [3,5] into [5,2]");
    refused(matmul(&[3], &[3, 5], &[5]), F32, "[3] by [3,5] into [5]");
    refused(matmul(&[7, 2, 3], &[3, 5], &[6, 2, 5]), F32, "[7,2,3] by [3,5] into [6,2,5]");
    refused(matmul(&[7, 2, 3], &[3, 5], &[2, 5]), F32, "[7,2,3] by [3,5] into [2,5]");
    let grouped = Product::grouped(packed(&[2, 3]), packed(&[3, 4]), packed(&[2, 4]));
    refused(grouped, F32, "they must be [M,K], [G,K,N] and [M,N]");
    refused(small().addend(packed(&[2, 3])), F32, "the addend: cannot broadcast [2,3] to [2,4]");
}

#[test]
fn outputs_that_overlap_or_pass_a_limit() {
    let repeated = Strided::new(&[2, 4], &[0, 1], 0).unwrap();
    refused(Product::matmul(packed(&[2, 3]), packed(&[3, 4]), repeated), F32, "[2,4]:[0,1]");
    refused(matmul(&[1 << 31, 1], &[1, 1], &[1 << 31, 1]), F32, "2147483648 rows, past 2147483647");
    refused(matmul(&[1, 1 << 31], &[1 << 31, 1], &[1, 1]), F32, "2147483648 terms in each sum");
}

#[test]
fn einsum_specs() {
    for (spec, text) in [
        ("iij->ij", "einsum `iij->ij`: it takes two operands, and this names 1"),
        ("ij,jk,kl->il", "this names 3"),
        ("", "this names 1"),
        ("ij,kj->ik", "label `j` has extent 3 in A, but 4 in B"),
        ("ii,jk->jk", "label `i` has both extents 2 and 3 in A"),
        ("ij,jk->ki", "label `k` has extent 4 in the inputs, but 2 in D"),
        ("ij,jk->ijk", "the contraction gives [2,3,4], but the output is [2,4]"),
        ("ij,jk->ii", "label `i` is repeated in the output"),
        ("ij,jk->iz", "no input has label `z`"),
        ("ijl,jk->ik", "A has rank 2, but 3 labels"),
        ("ij,j->i", "B has rank 2, but 1 labels"),
        ("...j,jk->k", "the output needs a `...`"),
        ("...,...", "axis -2 of `...` has extent 2 in A, but 3 in B"),
        ("...i...,jk", "`...i...` has more than one ellipsis"),
        ("i..,jk", "'.' is not a label"),
        ("i1,1k->ik", "'1' is not a label"),
        ("ij,jk→ik", "'→' is not a label"),
        ("ij,jk->i->k", "'-' is not a label"),
        ("ij,jk->i,k", "',' is not a label"),
    ] {
        refused(
            Product::einsum(spec, packed(&[2, 3]), packed(&[3, 4]), packed(&[2, 4])),
            F32,
            text,
        );
    }
    let endless = format!("ij,jk->{}", "i".repeat(1 << 20));
    refused(
        Product::einsum(&endless, packed(&[2, 3]), packed(&[3, 4]), packed(&[2, 4])),
        F32,
        "repeated",
    );
}

#[test]
fn convolutions() {
    let (plain, image, filter) = (Convolution::new(), [1, 5, 5, 3], [2, 3, 3, 3]);
    says(plain.output_lengths(&image, &[2, 3, 3, 4]), "cannot convolve [1,5,5,3] with [2,3,3,4]");
    says(plain.output_lengths(&[1, 5, 5, 5, 3], &[2, 3, 3, 3, 3]), "[N,H,W,C] and [K,R,S,C]");
    says(plain.stride(0).output_lengths(&image, &filter), "along H, the stride 0");
    says(
        plain.dilation(0).output_lengths(&image[1..], &filter[1..]),
        "along W, the stride 1, the dilation 0",
    );
    says(plain.padding(usize::MAX).output_lengths(&image, &filter), "must each be from 1 to");
    says(
        plain.dilation(3).output_lengths(&image, &filter),
        "along H, the filter spans 7 of 5 padded",
    );
    let product =
        Product::convolution(plain, packed(&image), packed(&filter), packed(&[1, 5, 5, 2]));
    refused(product, F32, "the convolution gives [1,3,3,2], but the output is [1,5,5,2]");
}

#[test]
fn types_and_epilogues() {
    refused(small(), Flavor::of::<bf16, f16, f32>(), "there is no product bf16 x f16 -> f32");
    refused(small().bias(), Flavor::of::<i8, i8, i32>(), "take only alpha and beta");
    refused(
        small().swiglu().accumulate(),
        F32,
        "SwiGLU takes no bias, scales, activation or addend",
    );

    let (fp8, one) = (Flavor::of::<F8E4M3, F8E4M3, bf16>(), packed(&[1, 1]));
    refused(small().block_scales(one, one), F32, "block scales need fp8 inputs");
    refused(small().block_scales(one, one), fp8, "must be [[2, 1], [1, 1]], not [[1, 1], [1, 1]]");
    refused(matmul(&[5, 1, 3], &[3, 4], &[5, 1, 4]).block_scales(one, one), fp8, "no batch");

    let uses = EpilogueUses { matrix: true, ..EpilogueUses::default() };
    says(Checked::new(&small(), F32, Some(uses)), "must declare an addend");
    says(Checked::new(&small().bias(), F32, Some(uses)), "a custom epilogue replaces the bias");
    says(Recipe::new([F32.with_fusion(Fusion::Custom)]), "needs `Recipe::custom`");
    says(
        Recipe::default().check(&small(), F32),
        "f32 x f32 -> f32: the bundled kernels have it with the feature `gemm-f32`",
    );
    says(
        Recipe::default().check(&small().bias(), F32),
        "add it to a `Recipe` in your build script",
    );
}

#[test]
fn operands() {
    static DATA: [f32; 12] = [1.0; 12];
    type All<'a> = Operands<'a, f32, f32, f32, Host>;
    let refused = |product: Product, add: fn(All<'_>) -> All<'_>, text: &str| {
        let mut output = [7.0; 8];
        says(host::product(&product, add(Operands::new(&DATA, &DATA, &mut output))), text);
        assert_eq!(output, [7.0; 8]);
    };
    refused(small().bias(), |all| all, "the product needs the operand `bias`");
    refused(small().swiglu(), |all| all, "needs the operand `second`");
    refused(small().addend(packed(&[4])), |all| all, "needs the operand `addend`");
    refused(small().accumulate(), |all| all.addend(&DATA), "does not declare the operand `addend`");
    refused(small(), |all| all.row_scales(&DATA), "does not declare the operand `row_scales`");
    refused(
        small(),
        |all| all.block_scales(&DATA, &DATA),
        "does not declare the operand `block_scales`",
    );
    refused(small(), |all| all.per_row(2, &DATA), "there is no vector 2");
    refused(small(), |all| all.beta(2), "beta is 2, but the product has neither");
    refused(
        small().bias(),
        |all| all.bias(&DATA),
        "`bias` has 12 elements: give 4, one for each column, or 1",
    );
    refused(
        small().addend(packed(&[4])),
        |all| all.addend(&DATA[..3]),
        "`addend`: [4]:[1] needs a buffer of 4",
    );
    refused(matmul(&[2, 7], &[7, 1], &[2, 1]), |all| all, "A: [2,7]:[7,1] needs a buffer of 14");
    refused(matmul(&[3, 3], &[3, 3], &[3, 3]), |all| all, "D: [3,3]:[3,1] needs a buffer of 9");
    let endless = Strided::new(&[1, 1 << 40], &[0, 0], 0).unwrap();
    let dot = Product::einsum("ij,ij->i", endless, endless, packed(&[1]));
    refused(dot, |all| all, "1099511627776 terms in each sum");
    let grouped = Product::grouped(packed(&[2, 3]), packed(&[2, 3, 2]), packed(&[2, 2]));
    refused(grouped.clone(), |all| all, "needs the operand `group_rows`");
    refused(grouped, |all| all.group_rows(&[2]), "B has 2 groups, but `group_rows` has 1 counts");

    let (view, mut output) = (View::from(&DATA[..]), [0_f32; 8]);
    says(
        host::product(&small(), Operands::new(&view, &DATA, &mut output)),
        "A is declared [2,3], not [12]",
    );
    // SAFETY: it is never compiled.
    let in_cuda =
        unsafe { Epilogue::from_cuda("own.cuh", "own", EpilogueUses::default()) }.unwrap();
    says(
        host::product_with(&in_cuda, &small(), Operands::new(&DATA, &DATA, &mut output)),
        "written in CUDA",
    );
    let (bytes, mut output) = ([1_i8; 12], [0_i32; 8]);
    says(
        host::product(&small(), Operands::new(&bytes, &bytes, &mut output).alpha(0.5)),
        "not 0.5 and 0",
    );
}
