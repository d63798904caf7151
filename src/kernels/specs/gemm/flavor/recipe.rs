//! The flavors that a build compiles, and the epilogue hook of each.

use super::epilogues::UntracedLinear;
use super::{Activation, Flavor, Fusion, Precision};
use crate::codegen::{Kernel, TypeAlias};
use crate::element::{CudaForm, CudaType, DeviceType, F8E4M3, F8E5M2, ScalarKind, bf16};
use crate::error::Error;
use crate::kernels::specs::gemm::{Checked, Product};
use crate::trace::{Epilogue, EpilogueUses};
use crate::{ensure, error};

/// The flavors that a build compiles kernels for.
///
/// ```
/// use tilewright::half::bf16;
/// use tilewright::kernels::{Flavor, Recipe};
/// use tilewright::trace::Epilogue;
///
/// let soft_cap = Epilogue::new(|x| (x.accumulator() / x.scalar(0)).tanh() * x.scalar(0))?;
/// let recipe = Recipe::custom([Flavor::of::<bf16, bf16, bf16>()], soft_cap)?;
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    flavors: Vec<Flavor>,
    custom: Option<Epilogue>,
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
        Self::default().with(flavors)
    }

    /// The types and precisions of these flavors, each with `epilogue` in place of its own.
    ///
    /// # Errors
    /// If no kernel can be built for one of them.
    pub fn custom(
        flavors: impl IntoIterator<Item = Flavor>,
        epilogue: Epilogue,
    ) -> Result<Self, Error> {
        let recipe = Self { custom: Some(epilogue), ..Self::default() };
        recipe.with(flavors.into_iter().map(|flavor| flavor.with_fusion(Fusion::Custom)))
    }

    fn with(mut self, flavors: impl IntoIterator<Item = Flavor>) -> Result<Self, Error> {
        for flavor in flavors {
            flavor.check()?;
            let has_epilogue = flavor.fusion != Fusion::Custom || self.custom.is_some();
            ensure!(has_epilogue, Invalid, "a custom flavor needs `Recipe::custom`");
            self.add(flavor);
        }
        Ok(self)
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
        self.epilogue(flavor).uses()
    }

    fn epilogue(&self, flavor: &Flavor) -> &Epilogue {
        flavor.fusion.epilogue().or(self.custom.as_ref()).expect("the flavor is of this recipe")
    }

    /// Checks `product` for the element types of `types`, and finds it a flavor among these.
    ///
    /// # Errors
    /// Those of [`Checked::new`]; or there is no such flavor, and the error says how to build it.
    pub fn check(&self, product: &Product, types: Flavor) -> Result<Checked, Error> {
        let mut checked = Checked::new(product, types, self.custom.as_ref().map(Epilogue::uses))?;
        let wanted = checked.flavor;
        // Fast precision is a permission, not a demand.
        let choices = [wanted, wanted.with_precision(Precision::Full)];
        checked.flavor =
            choices.into_iter().find(|flavor| self.flavors.contains(flavor)).ok_or_else(|| {
                let remedy = match choices.iter().find_map(Flavor::feature) {
                    Some(feature) => {
                        &format!("the bundled kernels have it with the feature `{feature}`")
                    }
                    None => "add it to a `Recipe` in your build script",
                };
                error!(Hardware, format_args!("no kernel was built for {wanted}: {remedy}"))
            })?;
        Ok(checked)
    }

    /// Declares, in `kernel`, the flavor's types `Accumulator` and `Output`, and its hook:
    /// `Accumulator epilogue(const tw::EpilogueInputOf<Accumulator>&)`, with the constants
    /// `kUsesSecond`, `kUsesMatrix`, `kUsesCoordinates`, `kRowVectors` and `kColumnVectors` for
    /// what that reads. A 16-bit `Output` is a type of `<tilewright/float16.cuh>`.
    pub fn declare<P: DeviceType>(&self, flavor: &Flavor, kernel: Kernel<P>) -> Kernel<P> {
        let uses = self.uses(flavor);
        let kernel = kernel
            .declare("Accumulator", &TypeAlias(cuda_type(flavor.accumulator())))
            .declare("Output", &TypeAlias(cuda_type(flavor.output)))
            .declare("kUsesSecond", &uses.second)
            .declare("kUsesMatrix", &uses.matrix)
            .declare("kUsesCoordinates", &uses.coordinates)
            .declare("kRowVectors", &uses.per_row)
            .declare("kColumnVectors", &uses.per_column);
        match flavor.accumulator() {
            ScalarKind::F32 => kernel.declare("epilogue", self.epilogue(flavor)),
            kind => kernel.declare("epilogue", &UntracedLinear(kind)),
        }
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
    fn feature(&self) -> Option<&'static str> {
        bundled_flavors().find(|(_, flavor)| flavor == self).map(|(feature, _)| feature.name)
    }
}

/// The 16-bit floats of float16.cuh, which compile sooner than CUDA's own.
pub(crate) const FLOAT16: CudaType = float16("tw::Float16");
pub(crate) const BFLOAT16: CudaType = float16("tw::BFloat16");

const fn float16(name: &'static str) -> CudaType {
    let form = CudaForm::Named { name, header: Some("tilewright/float16.cuh") };
    CudaType { form, size: 2, align: 2 }
}

/// The twin of a type that [`Flavor::check`] accepts.
fn cuda_type(kind: ScalarKind) -> CudaType {
    match kind {
        ScalarKind::I8 => i8::CUDA,
        ScalarKind::I32 => i32::CUDA,
        ScalarKind::F8E4M3 => F8E4M3::CUDA,
        ScalarKind::F8E5M2 => F8E5M2::CUDA,
        ScalarKind::F16 => FLOAT16,
        ScalarKind::Bf16 => BFLOAT16,
        ScalarKind::F32 => f32::CUDA,
        ScalarKind::F64 => f64::CUDA,
        _ => unreachable!("no product has elements of {kind:?}"),
    }
}
