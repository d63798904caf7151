//! Products as users describe them.

mod checked;
mod convolution;
mod einsum;
mod indices;
mod lower;
mod operands;

use std::hash::{Hash, Hasher};

pub use checked::Checked;
pub use convolution::Convolution;
pub use einsum::einsum_lengths;
pub(crate) use indices::{Indices, Role};
pub use lower::Lowered;
pub(crate) use operands::Vector;
pub use operands::{Memory, Operands, Readable, VectorElement, Writable};

use super::{Activation, Precision};
use crate::layout::Strided;

/// What to compute, and how each tensor is laid out. The data comes later, as [`Operands`].
///
/// In full, it is
/// `D = activation(alpha * row_scale * column_scale * A·B + bias) + beta * addend`.
/// Whatever does not fit together is refused when the product is planned or run.
///
/// ```
/// use tilewright::kernels::{Activation, Operands, Product, host};
/// use tilewright::layout::Strided;
///
/// let square = Strided::row_major(&[2, 2])?;
/// let layer = Product::matmul(square, square.transpose()?, square);
/// let layer = layer.bias().activation(Activation::Relu);
///
/// let (x, weights, bias) = ([1_f32, 2.0, 3.0, 4.0], [1_f32, 0.0, 1.0, 1.0], [-2_f32, 1.0]);
/// let mut y = [0_f32; 4];
/// host::product(&layer, Operands::new(&x, &weights, &mut y).bias(&bias))?;
/// assert_eq!(y, [0.0, 4.0, 1.0, 8.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Product {
    pub(crate) form: Form,
    pub(crate) a: Strided,
    pub(crate) b: Strided,
    pub(crate) d: Strided,
    pub(crate) addend: Option<Addend>,
    pub(crate) block_scales: Option<Box<[Strided; 2]>>,
    fused: Fused,
    precision: Precision,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Matmul,
    Grouped,
    Einsum(String),
    Convolution(Convolution),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Addend {
    Tensor(Box<Strided>),
    Output,
}

/// The parts of the bundled epilogues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Fused {
    bias: bool,
    row_scales: bool,
    column_scales: bool,
    activation: Activation,
    swiglu: bool,
}

impl Product {
    fn new(form: Form, a: Strided, b: Strided, d: Strided) -> Self {
        let (addend, block_scales, fused, precision) = Default::default();
        Self { form, a, b, d, addend, block_scales, fused, precision }
    }

    /// `d[.., M, N] = a[.., M, K] · b[.., K, N]`, with any strides. The leading dimensions of `a`
    /// and `b` broadcast to those of `d`.
    pub fn matmul(a: Strided, b: Strided, d: Strided) -> Self {
        Self::new(Form::Matmul, a, b, d)
    }

    /// The contraction that `spec` names in NumPy's notation, such as `"bshd,bthd->bhst"`.
    ///
    /// Its rows are the output's labels that only `a` has, and its columns those that only `b`
    /// has. Each kind is numbered in the output's order, last label fastest.
    pub fn einsum(spec: &str, a: Strided, b: Strided, d: Strided) -> Self {
        Self::new(Form::Einsum(spec.to_owned()), a, b, d)
    }

    /// The forward convolution of `input[N, H, W, C]` with `filter[K, R, S, C]` into
    /// `output[N, P, Q, K]`, or of `[N, W, C]` with `[K, S, C]` into `[N, Q, K]`.
    ///
    /// Its rows are the output's pixels, and its columns the `K` filters.
    pub fn convolution(
        geometry: Convolution,
        input: Strided,
        filter: Strided,
        output: Strided,
    ) -> Self {
        Self::new(Form::Convolution(geometry), input, filter, output)
    }

    /// Multiplies consecutive runs of the rows of `a[M, K]` by the matrices of `b[G, K, N]`, into
    /// `d[M, N]`. [`Operands::group_rows`] gives the length of each run.
    pub fn grouped(a: Strided, b: Strided, d: Strided) -> Self {
        Self::new(Form::Grouped, a, b, d)
    }

    /// Adds `beta` times a tensor of this layout, which broadcasts to the output's lengths.
    pub fn addend(self, layout: Strided) -> Self {
        Self { addend: Some(Addend::Tensor(Box::new(layout))), ..self }
    }

    /// Adds `beta` times what the output held before.
    pub fn accumulate(self) -> Self {
        Self { addend: Some(Addend::Output), ..self }
    }

    /// Adds a number to each column.
    pub fn bias(mut self) -> Self {
        self.fused.bias = true;
        self
    }

    /// Multiplies each row by a number.
    pub fn row_scales(mut self) -> Self {
        self.fused.row_scales = true;
        self
    }

    /// Multiplies each column by a number.
    pub fn column_scales(mut self) -> Self {
        self.fused.column_scales = true;
        self
    }

    /// Applies a function after the bias, and before the addend.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.fused.activation = activation;
        self
    }

    /// Computes `silu(alpha * A·B) * (alpha * A·second)` for a second weight laid out like B. It
    /// takes no other part of the epilogue.
    pub fn swiglu(mut self) -> Self {
        self.fused.swiglu = true;
        self
    }

    /// For a [`matmul`](Self::matmul) of two fp8 matrices: scales each 1x128 of A by an element
    /// of `a[M, ⌈K/128⌉]`, and each 128x128 of B by one of `b[⌈K/128⌉, ⌈N/128⌉]`.
    pub fn block_scales(self, a: Strided, b: Strided) -> Self {
        Self { block_scales: Some(Box::new([a, b])), ..self }
    }

    /// Allows less exact sums, where they are faster.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }
}

// The one-call forms hash a product on every call, and most of a `Strided` is unused room.
impl Hash for Product {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for layout in [&self.a, &self.b, &self.d] {
            (layout.lengths(), layout.strides(), layout.offset()).hash(state);
        }
        (&self.form, &self.addend, &self.block_scales, self.fused, self.precision).hash(state);
    }
}
