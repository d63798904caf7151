//! Checks that a product's parts fit together, and that its operands are the ones it declares.

use super::indices::{Indices, Role};
use super::{Addend, Form, Fused, Memory, Operands, Product};
use crate::element::{Scalar, ScalarKind};
use crate::ensure;
use crate::error::Error;
use crate::kernels::specs::gemm::{Activation, BlockScales, Flavor, Fusion, Precision, Reads};
use crate::layout::{Strided, context};
use crate::trace::EpilogueUses;

/// A [`Product`] whose layouts, types and epilogue fit together.
#[derive(Clone, Debug)]
pub struct Checked {
    pub(crate) product: Product,
    pub(crate) flavor: Flavor,
    pub(crate) indices: Indices,
    /// The addend's layout, broadcast to the output's lengths.
    pub(crate) addend: Option<Strided>,
    pub(crate) reads: Reads,
    /// Whether it takes each vector: two over rows, then two over columns.
    vectors: [bool; 4],
}

impl Product {
    /// The indices, if the inputs had these layouts.
    pub(crate) fn indices(&self, a: &Strided, b: &Strided) -> Result<Indices, Error> {
        match &self.form {
            Form::Matmul => Indices::matmul(a, b, &self.d),
            Form::Grouped => Indices::grouped(a, b, &self.d),
            Form::Einsum(spec) => Indices::einsum(spec, a, b, Some(&self.d)),
            Form::Convolution(geometry) => Indices::convolution(geometry, a, b, &self.d),
        }
    }

    fn check_block_scales(&self, scales: &[Strided; 2], flavor: &Flavor) -> Result<(), Error> {
        let is_fp8 = |kind| matches!(kind, ScalarKind::F8E4M3 | ScalarKind::F8E5M2);
        ensure!(
            flavor.inputs.into_iter().all(is_fp8),
            Incompatible,
            format_args!("block scales need fp8 inputs, and this is {flavor}")
        );
        ensure!(
            self.form == Form::Matmul && self.d.rank() == 2 && !self.fused.swiglu,
            Incompatible,
            "block scales need a matmul of two matrices, with no batch and no SwiGLU"
        );
        let (a, b) = (self.a.lengths(), self.b.lengths());
        let [k, n] = [b[0], b[1]].map(|len| len.div_ceil(BlockScales::BLOCK));
        let (needed, given) = ([[a[0], k], [k, n]], scales.each_ref().map(Strided::lengths));
        ensure!(
            given == needed,
            Incompatible,
            format_args!("the block scales of {a:?} x {b:?} must be {needed:?}, not {given:?}")
        );
        Ok(())
    }

    /// The epilogue, and what it reads.
    fn fusion(&self, custom: Option<EpilogueUses>) -> Result<(Fusion, Reads, [bool; 4]), Error> {
        let Fused { bias, row_scales, column_scales, activation, swiglu } = self.fused;
        let is_affine = bias || row_scales || column_scales || activation != Activation::Identity;
        let addend = self.addend.is_some();
        let Some(uses) = custom else {
            ensure!(
                !(swiglu && (is_affine || addend)),
                Incompatible,
                "SwiGLU takes no bias, scales, activation or addend: trace an epilogue that does"
            );
            let affine = if is_affine { Fusion::Affine(activation) } else { Fusion::Linear };
            let (row, column) = (row_scales, bias || column_scales);
            let reads = Reads { second: swiglu, addend, batch: false, row, column };
            let fusion = if swiglu { Fusion::SwiGlu } else { affine };
            return Ok((fusion, reads, [row_scales, false, bias, column_scales]));
        };
        ensure!(
            !is_affine && !swiglu,
            Incompatible,
            "a custom epilogue replaces the bias, scales, activation and SwiGLU, so declare none"
        );
        ensure!(
            uses.matrix == addend,
            Incompatible,
            "the product must declare an addend just if its custom epilogue reads `matrix`"
        );
        let EpilogueUses { second, coordinates, per_row, per_column, .. } = uses;
        let (row, column) = (coordinates || per_row > 0, coordinates || per_column > 0);
        let reads = Reads { second, addend, batch: coordinates, row, column };
        Ok((Fusion::Custom, reads, [per_row > 0, per_row > 1, per_column > 0, per_column > 1]))
    }
}

impl Checked {
    /// Checks `product` for the element types of `types`, and for a custom epilogue if any.
    ///
    /// # Errors
    /// Shows what does not fit together, or an output that may overlap itself.
    pub fn new(
        product: &Product,
        types: Flavor,
        custom: Option<EpilogueUses>,
    ) -> Result<Self, Error> {
        let indices = product.indices(&product.a, &product.b)?;
        product.d.check_no_overlap()?;
        let (fusion, reads, vectors) = product.fusion(custom)?;
        let mut flavor = types.with_fusion(fusion).with_precision(product.precision);
        flavor.check()?;
        if let Some(scales) = &product.block_scales {
            product.check_block_scales(scales, &flavor)?;
            // Each block's sum is scaled and added in f32.
            flavor.precision = Precision::Full;
        }
        let addend = match &product.addend {
            None => None,
            Some(Addend::Output) => Some(product.d),
            Some(Addend::Tensor(layout)) => {
                Some(context!(layout.broadcast(product.d.lengths()), "the addend"))
            }
        };
        Ok(Self { product: product.clone(), flavor, indices, addend, reads, vectors })
    }

    /// Whether the addend is the output.
    pub fn accumulates(&self) -> bool {
        self.product.addend == Some(Addend::Output)
    }

    /// The layout of an addend that is not the output.
    pub(crate) fn addend_tensor(&self) -> Option<&Strided> {
        match &self.product.addend {
            Some(Addend::Tensor(layout)) => Some(layout),
            _ => None,
        }
    }

    /// Whether a run with this beta reads the addend.
    pub(crate) fn reads_addend(&self, beta: f64) -> bool {
        self.reads.addend && (beta != 0.0 || self.flavor.fusion == Fusion::Custom)
    }

    pub(crate) fn vector_name(&self, slot: usize) -> &'static str {
        match self.flavor.fusion {
            Fusion::Custom => {
                ["`per_row(0)`", "`per_row(1)`", "`per_column(0)`", "`per_column(1)`"][slot]
            }
            _ => ["`row_scales`", "`per_row(1)`", "`bias`", "`column_scales`"][slot],
        }
    }

    /// What every element of a vector is when it is absent.
    pub(crate) fn absent_vector(&self, slot: usize) -> f32 {
        [1.0, 0.0, 0.0, 1.0][slot]
    }

    /// Refuses operands other than the declared ones, and gives alpha and beta.
    pub(crate) fn check_operands<A: Scalar, B: Scalar, D: Scalar, M: Memory>(
        &self,
        operands: &Operands<'_, A, B, D, M>,
    ) -> Result<[f64; 2], Error> {
        let product = &self.product;
        check_presence("`second`", self.reads.second, operands.second.is_some())?;
        check_presence("`addend`", self.addend_tensor().is_some(), operands.addend.is_some())?;
        let has_scales = operands.block_scales.is_some();
        check_presence("`block_scales`", product.block_scales.is_some(), has_scales)?;
        self.check_groups(operands.group_rows.as_ref().map(M::len))?;
        self.check_vectors(operands.vectors.each_ref().map(|v| v.as_ref().map(|v| v.len())))?;
        if let Some(index) = operands.stray_vector {
            return Err(crate::error!(Limit, "there is no vector ", index, ": use 0 and 1"));
        }
        self.scalars(operands.alpha, operands.beta)
    }

    fn check_groups(&self, counts: Option<usize>) -> Result<(), Error> {
        check_presence("`group_rows`", self.indices.groups.is_some(), counts.is_some())?;
        if let (Some(groups), Some(counts)) = (self.indices.groups, counts) {
            ensure!(
                counts == groups.count,
                Incompatible,
                format_args!("B has {} groups, but `group_rows` has {counts} counts", groups.count)
            );
        }
        Ok(())
    }

    fn check_vectors(&self, lengths: [Option<usize>; 4]) -> Result<(), Error> {
        for (slot, len) in lengths.into_iter().enumerate() {
            let name = self.vector_name(slot);
            check_presence(name, self.vectors[slot], len.is_some())?;
            let Some(len) = len else { continue };
            let (role, each) = if slot < 2 { (Role::Row, "row") } else { (Role::Column, "column") };
            let size = self.indices.size(role);
            ensure!(
                len == size || len == 1,
                Incompatible,
                format_args!("{name} has {len} elements: give {size}, one for each {each}, or 1")
            );
        }
        Ok(())
    }

    fn scalars(&self, alpha: f64, beta: Option<f64>) -> Result<[f64; 2], Error> {
        let takes_beta = self.reads.addend || self.flavor.fusion == Fusion::Custom;
        let beta = beta.unwrap_or(takes_beta.into());
        ensure!(
            takes_beta || beta == 0.0,
            Incompatible,
            format_args!("beta is {beta}, but the product has neither `addend` nor `accumulate`")
        );
        let is_i32 = |scalar: f64| f64::from(scalar as i32) == scalar;
        ensure!(
            self.flavor.accumulator().is_float() || (is_i32(alpha) && is_i32(beta)),
            Invalid,
            format_args!("an integer product needs alpha and beta in i32, not {alpha} and {beta}")
        );
        Ok([alpha, beta])
    }
}

fn check_presence(name: &str, declared: bool, given: bool) -> Result<(), Error> {
    ensure!(given || !declared, Incompatible, "the product needs the operand ", name);
    ensure!(declared || !given, Incompatible, "the product does not declare the operand ", name);
    Ok(())
}
