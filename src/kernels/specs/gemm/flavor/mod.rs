//! What is fixed when a product's kernels are compiled: its types and its epilogue.

mod epilogues;
mod recipe;

use std::fmt;

pub use recipe::Recipe;
pub(super) use recipe::{BFLOAT16, FLOAT16};

use crate::element::{Scalar, ScalarKind};
use crate::ensure;
use crate::error::Error;

/// How exactly the products are summed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// f32 inputs give f32 accuracy, and fp8 products are summed in f32.
    #[default]
    Full,
    /// f32 inputs are rounded to tf32, and fp8 products are summed in the tensor cores' own
    /// narrower accumulators. Other types are not affected.
    Fast,
}

/// A function applied to each element of the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Activation {
    /// None.
    #[default]
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// GELU in its tanh form.
    Gelu,
}

/// Which epilogue a kernel has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fusion {
    /// `alpha * sum + beta * addend`.
    Linear,
    /// `activation(alpha * row_scale * column_scale * sum + bias) + beta * addend`.
    Affine(Activation),
    /// `silu(alpha * sum) * (alpha * second sum)`.
    SwiGlu,
    /// The epilogue of a user's [`Recipe`].
    Custom,
}

/// The types and the epilogue of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flavor {
    /// The elements of A and of B. They differ only between the two fp8 types.
    pub inputs: [ScalarKind; 2],
    /// The elements of D and of the addend.
    pub output: ScalarKind,
    /// `Full` wherever the inputs make no difference between the two.
    pub precision: Precision,
    /// The epilogue.
    pub fusion: Fusion,
}

impl Flavor {
    /// The [`Fusion::Linear`] product of `A` and `B` into `D`, at full precision.
    pub const fn of<A: Scalar, B: Scalar, D: Scalar>() -> Self {
        Self::linear([A::KIND, B::KIND], D::KIND)
    }

    const fn linear(inputs: [ScalarKind; 2], output: ScalarKind) -> Self {
        Self { inputs, output, precision: Precision::Full, fusion: Fusion::Linear }
    }

    /// The same at this precision, if that makes a difference to its inputs.
    pub const fn with_precision(self, precision: Precision) -> Self {
        match self.inputs[0] {
            ScalarKind::F32 | ScalarKind::F8E4M3 | ScalarKind::F8E5M2 => Self { precision, ..self },
            _ => Self { precision: Precision::Full, ..self },
        }
    }

    /// The same with this epilogue.
    pub const fn with_fusion(self, fusion: Fusion) -> Self {
        Self { fusion, ..self }
    }

    /// The type that products are summed in.
    pub const fn accumulator(&self) -> ScalarKind {
        match self.inputs[0] {
            ScalarKind::F64 => ScalarKind::F64,
            input if input.is_float() => ScalarKind::F32,
            _ => ScalarKind::I32,
        }
    }

    /// The flavor that writes bare sums, for a later kernel to add up and finish.
    pub const fn partial(&self) -> Self {
        Self { output: self.accumulator(), fusion: Fusion::Linear, ..*self }
    }

    /// Refuses types that no kernel can be built for.
    pub fn check(&self) -> Result<(), Error> {
        use ScalarKind::{Bf16, F8E4M3, F8E5M2, F16, F32, F64, I8, I32};
        let has_types = matches!(
            (self.inputs, self.output),
            ([Bf16, Bf16] | [F16, F16] | [F8E4M3 | F8E5M2, F8E4M3 | F8E5M2], Bf16 | F16 | F32)
                | ([F32, F32], F32)
                | ([F64, F64], F64)
                | ([I8, I8], I32)
        );
        ensure!(
            has_types,
            Incompatible,
            format_args!(
                "there is no product {self}: two bf16, two f16 or any two fp8 inputs go to bf16, \
                 f16 or f32, f32 and f64 go to themselves, and i8 goes to i32"
            )
        );
        ensure!(
            self.fusion == Fusion::Linear || self.accumulator() == F32,
            Incompatible,
            format_args!("there is no product {self}: i8 and f64 take only alpha and beta")
        );
        Ok(())
    }
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { inputs: [a, b], output, precision, fusion } = self;
        write!(f, "{} x {} -> {}", a.name(), b.name(), output.name())?;
        if *precision == Precision::Fast {
            f.write_str(" at fast precision")?;
        }
        if *fusion != Fusion::Linear {
            write!(f, " with the epilogue {fusion:?}")?;
        }
        Ok(())
    }
}
