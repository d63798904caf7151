//! The bundled epilogues, traced as a user's own are.

use std::sync::LazyLock;

use super::{Activation, Fusion};
use crate::codegen::ToCuda;
use crate::element::ScalarKind;
use crate::error::Error;
use crate::trace::{Epilogue, EpilogueValues, Value, gelu, relu, silu};

fn linear(x: EpilogueValues) -> Value<f32> {
    x.scalar(0) * x.accumulator() + x.scalar(1) * x.matrix()
}

fn affine(x: EpilogueValues, activation: fn(Value<f32>) -> Value<f32>) -> Value<f32> {
    // The first factor is the same along a row, so it costs nothing for each element.
    let scaled = (x.scalar(0) * x.per_row(0)) * x.accumulator();
    activation(scaled * x.per_column(1) + x.per_column(0)) + x.scalar(1) * x.matrix()
}

fn swiglu(x: EpilogueValues) -> Value<f32> {
    silu(x.scalar(0) * x.accumulator()) * (x.scalar(0) * x.second())
}

impl Fusion {
    /// Whether it is known to take no more than a few multiplications and additions.
    pub(crate) fn is_light(self) -> bool {
        matches!(self, Self::Linear | Self::Affine(Activation::Identity | Activation::Relu))
    }

    /// Its function on f32 sums, unless it is custom.
    pub fn epilogue(self) -> Option<&'static Epilogue> {
        macro_rules! traced {
            ($function:expr) => {{
                static TRACED: LazyLock<Epilogue> =
                    LazyLock::new(|| Epilogue::new($function).expect("a bundled epilogue traces"));
                Some(&*TRACED)
            }};
        }
        match self {
            Self::Linear => traced!(linear),
            Self::Affine(Activation::Identity) => traced!(|x| affine(x, |value| value)),
            Self::Affine(Activation::Relu) => traced!(|x| affine(x, relu)),
            Self::Affine(Activation::Gelu) => traced!(|x| affine(x, gelu)),
            Self::SwiGlu => traced!(swiglu),
            Self::Custom => None,
        }
    }
}

/// [`Fusion::Linear`] on sums in i32 or f64, which a traced epilogue cannot take.
pub(super) struct UntracedLinear(pub ScalarKind);

impl ToCuda for UntracedLinear {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        // Unsigned arithmetic wraps, where signed overflow is undefined.
        let cast = if self.0.is_float() { "" } else { "(unsigned)" };
        Ok(format!(
            "#include <tilewright/epilogue.cuh>\n\
             __device__ __forceinline__ Accumulator \
             {name}(const tw::EpilogueInputOf<Accumulator>& in) {{\n    \
             return {cast}in.scalar[0] * in.accumulator + {cast}in.scalar[1] * in.matrix;\n}}\n"
        ))
    }
}
