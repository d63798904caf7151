//! The flavors that a build compiles, and the epilogue hook of each.

use super::{Activation, Flavor, Fusion, Precision};
use crate::codegen::{Kernel, ToCuda, TypeAlias};
use crate::element::{CudaType, DeviceType, F8E4M3, F8E5M2, ScalarKind, bf16, f16};
use crate::error::Error;

/// Which inputs an epilogue reads besides the accumulator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct EpilogueUses {
    pub second: bool,
    pub coordinates: bool,
    pub scalars: u32,
    pub per_row: u32,
    pub per_column: u32,
    pub matrix: bool,
}

/// The flavors that a build compiles kernels for.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    flavors: Vec<Flavor>,
}

impl Recipe {
    /// The flavors that this crate's features ask for.
    pub fn bundled() -> Self {
        let mut recipe = Self::default();
        for (_, flavor) in bundled_flavors().filter(|(feature, _)| feature.enabled) {
            recipe.add(flavor);
        }
        recipe
    }

    /// Just these flavors.
    ///
    /// # Errors
    /// If no kernel can be built for one of them.
    pub fn new(flavors: impl IntoIterator<Item = Flavor>) -> Result<Self, Error> {
        let mut recipe = Self::default();
        for flavor in flavors {
            flavor.check()?;
            recipe.add(flavor);
        }
        Ok(recipe)
    }

    fn add(&mut self, flavor: Flavor) {
        let flavor = flavor.with_precision(flavor.precision);
        for flavor in [flavor, flavor.partial()] {
            if !self.flavors.contains(&flavor) {
                self.flavors.push(flavor);
            }
        }
    }

    /// Each flavor once. With any flavor comes its [`Flavor::partial`].
    pub fn flavors(&self) -> &[Flavor] {
        &self.flavors
    }

    /// What the flavor's hook can read. A launch may read less, as its `Reads` says.
    pub fn uses(&self, flavor: &Flavor) -> EpilogueUses {
        let linear = EpilogueUses { scalars: 2, matrix: true, ..EpilogueUses::default() };
        match flavor.fusion {
            Fusion::Affine(_) => EpilogueUses { per_row: 1, per_column: 2, ..linear },
            Fusion::SwiGlu => EpilogueUses { second: true, scalars: 1, matrix: false, ..linear },
            _ => linear,
        }
    }

    /// Declares, in `kernel`, the flavor's types `Accumulator` and `Output`, and its hook:
    /// `Accumulator epilogue(const tw::EpilogueInputOf<Accumulator>&)`, with the constants
    /// `kUsesSecond`, `kUsesMatrix`, `kUsesCoordinates`, `kRowVectors` and `kColumnVectors` for
    /// what that reads.
    pub fn declare<P: DeviceType>(&self, flavor: &Flavor, kernel: Kernel<P>) -> Kernel<P> {
        let uses = self.uses(flavor);
        kernel
            .declare("Accumulator", &TypeAlias(cuda_type(flavor.accumulator())))
            .declare("Output", &TypeAlias(cuda_type(flavor.output)))
            .declare("kUsesSecond", &uses.second)
            .declare("kUsesMatrix", &uses.matrix)
            .declare("kUsesCoordinates", &uses.coordinates)
            .declare("kRowVectors", &uses.per_row)
            .declare("kColumnVectors", &uses.per_column)
            .declare("epilogue", &Hook(flavor.fusion))
    }
}

struct Hook(Fusion);

impl ToCuda for Hook {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        let affine = "float x = in.accumulator * (in.scalar[0] * in.per_row[0]) * in.per_column[1] + in.per_column[0];";
        let tanh = "asm(\"tanh.approx.f32 %0, %0;\" : \"+f\"(t));";
        let rest = "+ in.scalar[1] * in.matrix;";
        let body = match self.0 {
            Fusion::Affine(Activation::Identity) => format!("{affine} return x {rest}"),
            Fusion::Affine(Activation::Relu) => format!("{affine} return (x < 0 ? 0 : x) {rest}"),
            Fusion::Affine(Activation::Gelu) => format!(
                "{affine} float t = x * (x * x * 0.035677408f + 0.7978845608f); {tanh} \
                 return x * 0.5f * t + x * 0.5f {rest}"
            ),
            Fusion::SwiGlu => format!(
                "float h = in.accumulator * (in.scalar[0] * 0.5f), t = h; {tanh} \
                 return (h * t + h) * (in.scalar[0] * in.second);"
            ),
            _ => format!("return in.scalar[0] * in.accumulator {rest}"),
        };
        Ok(format!(
            "#include <tilewright/epilogue.cuh>\n__device__ __forceinline__ Accumulator \
             {name}(const tw::EpilogueInputOf<Accumulator>& in) {{\n    {body}\n}}\n"
        ))
    }
}

/// A cargo feature of this crate.
#[derive(Clone, Copy)]
struct Feature {
    name: &'static str,
    enabled: bool,
}

macro_rules! feature {
    ($name:literal) => {
        Feature { name: $name, enabled: cfg!(feature = $name) }
    };
}

/// Every flavor that can be bundled, with the feature that does it.
fn bundled_flavors() -> impl Iterator<Item = (Feature, Flavor)> {
    use ScalarKind::{Bf16, F8E4M3 as E4M3, F8E5M2 as E5M2, F16, F32};
    let sixteen_bit = |kind| {
        let flavor = Flavor::linear([kind; 2], kind);
        let affine = [Activation::Identity, Activation::Relu, Activation::Gelu].map(Fusion::Affine);
        let fusions = [Fusion::Linear].into_iter().chain(affine).chain([Fusion::SwiGlu]);
        fusions.map(|fusion| flavor.with_fusion(fusion)).chain([flavor.partial()]).collect()
    };
    let fp8_pairs = [[E4M3, E4M3], [E4M3, E5M2], [E5M2, E4M3], [E5M2, E5M2]].into_iter();
    let fp8 = fp8_pairs.flat_map(|pair| [Bf16, F16, F32].map(|to| Flavor::linear(pair, to)));
    let (e4m3, f32) = (Flavor::of::<F8E4M3, F8E4M3, bf16>(), Flavor::of::<f32, f32, f32>());
    let fast = e4m3.with_precision(Precision::Fast);
    let scaled = e4m3.with_fusion(Fusion::Affine(Activation::Identity));
    [
        (feature!("gemm-bf16"), sixteen_bit(Bf16)),
        (feature!("gemm-f16"), sixteen_bit(F16)),
        (feature!("gemm-fp8"), fp8.chain([fast, fast.partial(), scaled]).collect()),
        (feature!("gemm-i8"), vec![Flavor::of::<i8, i8, i32>()]),
        (feature!("gemm-f32"), vec![f32, f32.with_precision(Precision::Fast)]),
        (feature!("gemm-f64"), vec![Flavor::of::<f64, f64, f64>()]),
    ]
    .into_iter()
    .flat_map(|(feature, flavors)| flavors.into_iter().map(move |flavor| (feature, flavor)))
}

impl Flavor {
    /// The cargo feature that bundles this flavor, if one does.
    pub fn feature(&self) -> Option<&'static str> {
        bundled_flavors().find(|(_, flavor)| flavor == self).map(|(feature, _)| feature.name)
    }

    /// The CUDA types of A's and B's elements.
    pub fn cuda_inputs(&self) -> [CudaType; 2] {
        self.inputs.map(cuda_type)
    }
}

/// The twin of a type that [`Flavor::check`] accepts.
fn cuda_type(kind: ScalarKind) -> CudaType {
    match kind {
        ScalarKind::I8 => i8::CUDA,
        ScalarKind::I32 => i32::CUDA,
        ScalarKind::F8E4M3 => F8E4M3::CUDA,
        ScalarKind::F8E5M2 => F8E5M2::CUDA,
        ScalarKind::F16 => f16::CUDA,
        ScalarKind::Bf16 => bf16::CUDA,
        ScalarKind::F32 => f32::CUDA,
        ScalarKind::F64 => f64::CUDA,
        _ => unreachable!("no product has elements of {kind:?}"),
    }
}
