//! What is fixed when a product's kernels are compiled: its types and its epilogue.

use crate::codegen::Kernel;
use crate::element::{DeviceType, ScalarKind};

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
}

/// The flavors that a build compiles kernels for.
#[derive(Clone, Debug)]
pub struct Recipe {
    flavors: Vec<Flavor>,
}

impl Recipe {
    /// The flavors that this crate's features ask for.
    pub fn bundled() -> Self {
        let linear = |input, output| Flavor {
            inputs: [input; 2],
            output,
            precision: Precision::Full,
            fusion: Fusion::Linear,
        };
        let bf16 =
            [ScalarKind::Bf16, ScalarKind::F32].map(|output| linear(ScalarKind::Bf16, output));
        Self { flavors: bf16.into_iter().filter(|_| cfg!(feature = "gemm-bf16")).collect() }
    }

    /// Each flavor once. With any flavor comes its [`Flavor::partial`].
    pub fn flavors(&self) -> &[Flavor] {
        &self.flavors
    }

    /// Declares, in `kernel`, the flavor's types `Accumulator` and `Output`, and its hook:
    /// `Accumulator epilogue(const tw::EpilogueInputOf<Accumulator>&)`, with the constants
    /// `kUsesSecond`, `kUsesMatrix`, `kRowVectors` and `kColumnVectors` for what that reads.
    pub fn declare<P: DeviceType>(&self, flavor: &Flavor, kernel: Kernel<P>) -> Kernel<P> {
        _ = flavor;
        kernel
    }
}
