//! The products on the host, with the arguments that they take on a GPU.
//!
//! They sum in f64 and apply the same epilogues, so they are the reference for a GPU's results.
//! Every pair of types that a kernel can be built for is taken, whatever the cargo features.
//!
//! ```
//! use tilewright::kernels::host;
//! use tilewright::tensor::{View, ViewMut};
//!
//! let a = View::row_major(&[1_f32, 2.0, 3.0, 4.0], &[2, 2])?;
//! let mut diagonal = [0_f32; 2];
//! host::einsum("ij,ji->i", &a, &a, &mut ViewMut::row_major(&mut diagonal, &[2])?)?;
//! assert_eq!(diagonal, [7.0, 22.0]);
//! # Ok::<(), tilewright::Error>(())
//! ```

mod compute;
mod memory;

pub use memory::Host;

use self::compute::Computation;
use super::specs::gemm::{Checked, Convolution, Flavor, Operands, Product};
use crate::element::Scalar;
use crate::error::Error;
use crate::tensor::{View, ViewMut};
use crate::trace::Epilogue;

/// Computes `product`. A slice is seen through the product's layout; a view needs only its lengths.
///
/// # Errors
/// If the product's parts do not fit together, or an operand is missing, undeclared or too short.
/// Nothing is written then.
pub fn product<A: Scalar, B: Scalar, D: Scalar>(
    product: &Product,
    operands: Operands<'_, A, B, D, Host>,
) -> Result<(), Error> {
    run(product, None, operands)
}

/// [`product`] with a custom epilogue.
///
/// # Errors
/// Those of [`product`], and if the epilogue is written in CUDA.
pub fn product_with<A: Scalar, B: Scalar, D: Scalar>(
    epilogue: &Epilogue,
    product: &Product,
    operands: Operands<'_, A, B, D, Host>,
) -> Result<(), Error> {
    run(product, Some(epilogue), operands)
}

/// Computes [`Product::matmul`].
pub fn gemm<A: Scalar, B: Scalar, D: Scalar>(
    a: &View<A>,
    b: &View<B>,
    d: &mut ViewMut<D>,
) -> Result<(), Error> {
    product(&Product::matmul(*a.layout(), *b.layout(), *d.layout()), Operands::new(a, b, d))
}

/// Computes [`Product::einsum`].
pub fn einsum<A: Scalar, B: Scalar, D: Scalar>(
    spec: &str,
    a: &View<A>,
    b: &View<B>,
    d: &mut ViewMut<D>,
) -> Result<(), Error> {
    product(&Product::einsum(spec, *a.layout(), *b.layout(), *d.layout()), Operands::new(a, b, d))
}

/// Computes [`Product::convolution`].
pub fn convolve<A: Scalar, B: Scalar, D: Scalar>(
    geometry: Convolution,
    input: &View<A>,
    filter: &View<B>,
    output: &mut ViewMut<D>,
) -> Result<(), Error> {
    let layer = Product::convolution(geometry, *input.layout(), *filter.layout(), *output.layout());
    product(&layer, Operands::new(input, filter, output))
}

fn run<A: Scalar, B: Scalar, D: Scalar>(
    product: &Product,
    custom: Option<&Epilogue>,
    operands: Operands<'_, A, B, D, Host>,
) -> Result<(), Error> {
    let checked = Checked::new(product, Flavor::of::<A, B, D>(), custom.map(Epilogue::uses))?;
    // A GPU's limits hold here too, before a broadcast input is copied at its full size.
    checked.lower()?;
    let scalars = checked.check_operands(&operands)?;
    let mut output = operands.d.view(&product.d)?;
    let addend = match operands.addend.zip(checked.addend_tensor()) {
        Some((addend, layout)) => addend.view("`addend`", layout)?.broadcast(output.lengths())?,
        None => output.as_view(),
    };
    let second = operands.second.map(|second| second.widen("`second`", &product.b));
    let block_scales = match (operands.block_scales, &product.block_scales) {
        (Some([a, b]), Some(layouts)) => Some([
            a.widen("A's block scales", &layouts[0])?,
            b.widen("B's block scales", &layouts[1])?,
        ]),
        _ => None,
    };
    let computation = Computation {
        checked: &checked,
        a: operands.a.widen("A", &product.a)?,
        b: operands.b.widen("B", &product.b)?,
        second: second.transpose()?,
        addend: checked.reads_addend(scalars[1]).then(|| memory::widen(&addend)),
        block_scales,
        group_rows: operands.group_rows.map(|counts| counts.elements()),
        vectors: operands.vectors.each_ref().map(|vector| vector.as_ref().map(|v| v.elements())),
        scalars,
    };
    // Rows past the last group keep what they hold.
    let mut packed = output.as_view().to_vec();
    let epilogue = custom.or(checked.flavor.fusion.epilogue()).expect("it is custom or bundled");
    computation.run(epilogue, &mut |at, value| packed[at] = D::from_f64(value))?;
    output.zip(&View::row_major(&packed, product.d.lengths())?, |element, value| *element = *value)
}
