//! The forms that plan and run in one call.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::binding::Device;
use super::plan::run;
use crate::cuda::{Buffer, BufferMut, Gpu, Result};
use crate::element::Scalar;
use crate::kernels::specs::gemm::{Convolution, Flavor, Operands, Product};
use crate::layout::Strided;

impl Gpu {
    /// [Plans](Self::plan_product) `product` and [runs](super::ProductPlan::run) it. The plan is
    /// kept for the next call.
    pub fn product<A: Scalar, B: Scalar, D: Scalar>(
        &self,
        stream: &Arc<CudaStream>,
        product: &Product,
        operands: Operands<'_, A, B, D, Device>,
    ) -> Result<()> {
        // The cache tells plans apart by their type.
        let typed = self.cached(product, || {
            let prepared = self.product_planner().prepare(product, Flavor::of::<A, B, D>())?;
            Ok((prepared, PhantomData::<(A, B, D)>))
        })?;
        run(self, &typed.0, stream, operands)
    }

    /// Runs [`Product::matmul`]. Each tensor is a buffer and its layout.
    pub fn gemm<A: Scalar, B: Scalar, D: Scalar>(
        &self,
        stream: &Arc<CudaStream>,
        a: (&impl Buffer<A>, Strided),
        b: (&impl Buffer<B>, Strided),
        d: (&mut impl BufferMut<D>, Strided),
    ) -> Result<()> {
        self.product(stream, &Product::matmul(a.1, b.1, d.1), Operands::new(a.0, b.0, d.0))
    }

    /// Runs [`Product::einsum`]. Each tensor is a buffer and its layout.
    pub fn einsum<A: Scalar, B: Scalar, D: Scalar>(
        &self,
        stream: &Arc<CudaStream>,
        spec: &str,
        a: (&impl Buffer<A>, Strided),
        b: (&impl Buffer<B>, Strided),
        d: (&mut impl BufferMut<D>, Strided),
    ) -> Result<()> {
        self.product(stream, &Product::einsum(spec, a.1, b.1, d.1), Operands::new(a.0, b.0, d.0))
    }

    /// Runs [`Product::convolution`]. Each tensor is a buffer and its layout.
    pub fn convolve<A: Scalar, B: Scalar, D: Scalar>(
        &self,
        stream: &Arc<CudaStream>,
        geometry: Convolution,
        input: (&impl Buffer<A>, Strided),
        filter: (&impl Buffer<B>, Strided),
        output: (&mut impl BufferMut<D>, Strided),
    ) -> Result<()> {
        let product = Product::convolution(geometry, input.1, filter.1, output.1);
        self.product(stream, &product, Operands::new(input.0, filter.0, output.0))
    }
}
