//! Seeded random products, for the tests on the host and on the GPU.
//!
//! The data is small integers, so every sum is exact in every type and results can be held to
//! equality. Every element outside a layout is a NaN.

pub mod data;
mod shape;

pub use data::{Inputs, OnHost};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
pub use shape::{Form, Kind, Role, Shape};
use tilewright::element::ScalarKind;
use tilewright::kernels::{Activation, Flavor, Fusion, Product};
use tilewright::layout::Strided;
use tilewright::trace::EpilogueUses;

/// How tensors are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strides {
    /// Row-major, but with the last two axes of A, B or the output swapped.
    Packed([bool; 3]),
    /// Axes in any order, with gaps that keep rows aligned.
    Aligned,
    /// Axes in any order, with any gaps and offset.
    Ragged,
    /// As `Ragged`, and axes may be stepped, reversed or, in an input, broadcast.
    Wild,
}

#[derive(Clone, Copy, Debug)]
#[expect(clippy::large_enum_variant, reason = "a trial has one")]
pub enum Addend {
    None,
    Tensor(Strided),
    Output,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub seed: u64,
    pub shape: Shape,
    pub flavor: Flavor,
    /// Of A, B and the output.
    pub layouts: [Strided; 3],
    pub addend: Addend,
    pub block_scales: Option<[Strided; 2]>,
    pub second: bool,
    /// The lengths of two vectors over rows, and two over columns.
    pub vectors: [Option<usize>; 4],
    pub alpha: f64,
    pub beta: f64,
}

impl Trial {
    /// `work` bounds its multiplications.
    pub fn random(seed: u64, kind: Kind, flavor: Flavor, work: usize) -> Self {
        let rng = &mut SmallRng::seed_from_u64(!seed);
        let shape = Shape::random(rng, kind, work);
        let (plain, turned) = (Strides::Packed([false; 3]), Strides::Packed(rng.random()));
        let strides = [plain, turned, Strides::Aligned, Strides::Ragged, Strides::Wild];
        Self::new(seed, shape, flavor, *strides.choose(rng).unwrap())
    }

    /// The seed chooses the layouts, the parts of the epilogue and the data.
    pub fn new(seed: u64, shape: Shape, flavor: Flavor, strides: Strides) -> Self {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let lengths = shape.lengths();
        let layouts = [0, 1, 2].map(|tensor| scatter(rng, &lengths[tensor], strides, tensor));
        let [rows, columns, depth] = [Role::Row, Role::Column, Role::Depth].map(|r| shape.size(r));
        let addend = match rng.random_range(0..6) {
            _ if flavor.fusion == Fusion::SwiGlu => Addend::None,
            0 => Addend::Output,
            1 => Addend::Tensor(scatter(rng, &lengths[2], strides, 2)),
            2 => {
                let kept = &lengths[2][rng.random_range(0..=lengths[2].len())..];
                let kept: Vec<_> =
                    kept.iter().map(|&len| if rng.random() { len } else { 1 }).collect();
                Addend::Tensor(scatter(rng, &kept, strides, 0))
            }
            _ => Addend::None,
        };
        let block_scales = matches!(shape.form, Form::Scaled).then(|| {
            let [k, n] = [depth, columns].map(|len| len.div_ceil(128));
            [scatter(rng, &[rows, k], strides, 0), scatter(rng, &[k, n], strides, 1)]
        });
        let mut vectors = [None; 4];
        if let Fusion::Affine(_) = flavor.fusion {
            let present = rng.random_range(1..8);
            for (bit, (slot, len)) in
                [(0, rows), (2, columns), (3, columns)].into_iter().enumerate()
            {
                let len = if rng.random_ratio(1, 5) { 1 } else { len };
                vectors[slot] = (present >> bit & 1 == 1).then_some(len);
            }
        }
        let has_addend = !matches!(addend, Addend::None);
        let beta = if has_addend { *[0.0, 1.0, 1.0, -2.0].choose(rng).unwrap() } else { 0.0 };
        let (alpha, second) =
            (*[1.0, 1.0, -1.0, 2.0].choose(rng).unwrap(), flavor.fusion == Fusion::SwiGlu);
        let mut trial = Self {
            seed,
            shape,
            flavor,
            layouts,
            addend,
            block_scales,
            second,
            vectors,
            alpha,
            beta,
        };
        if !trial.is_exact() {
            // A curve is tested where it bends: on sums of about 1.
            trial.alpha /= (4 * depth.isqrt()).next_power_of_two() as f64;
        }
        trial
    }

    /// The same product with all that a custom epilogue reads.
    pub fn customised(self, uses: EpilogueUses) -> Self {
        let [rows, columns] = [Role::Row, Role::Column].map(|role| self.shape.size(role));
        let vector = |index, count, len| (index < count).then_some(len);
        let ([r0, r1], [c0, c1]) = (
            [0, 1].map(|index| vector(index, uses.per_row, rows)),
            [0, 1].map(|index| vector(index, uses.per_column, columns)),
        );
        let addend = match self.addend {
            _ if !uses.matrix => Addend::None,
            Addend::None => Addend::Output,
            addend => addend,
        };
        let flavor = self.flavor.with_fusion(Fusion::Custom);
        Self { flavor, addend, second: uses.second, vectors: [r0, r1, c0, c1], ..self }
    }

    pub fn product(&self) -> Product {
        let [a, b, d] = self.layouts;
        let mut product = match &self.shape.form {
            Form::Matmul | Form::Scaled => Product::matmul(a, b, d),
            Form::Grouped(_) => Product::grouped(a, b, d),
            Form::Einsum(spec) => Product::einsum(spec, a, b, d),
            Form::Convolution(geometry) => Product::convolution(*geometry, a, b, d),
        };
        product = match self.addend {
            Addend::None => product,
            Addend::Tensor(layout) => product.addend(layout),
            Addend::Output => product.accumulate(),
        };
        if let Some([a, b]) = self.block_scales {
            product = product.block_scales(a, b);
        }
        product = match self.flavor.fusion {
            Fusion::Affine(activation) => {
                let parts = [
                    (0, Product::row_scales as fn(_) -> _),
                    (2, Product::bias),
                    (3, Product::column_scales),
                ];
                let present = parts.into_iter().filter(|&(slot, _)| self.vectors[slot].is_some());
                present.fold(product.activation(activation), |product, (_, part)| part(product))
            }
            Fusion::SwiGlu => product.swiglu(),
            Fusion::Linear | Fusion::Custom => product,
        };
        product.precision(self.flavor.precision)
    }

    fn is_exact(&self) -> bool {
        !matches!(self.flavor.fusion, Fusion::SwiGlu | Fusion::Affine(Activation::Gelu))
    }

    /// Whether two outputs agree. A GPU's `tanh` is good to 11 bits, and may tip the rounding.
    fn agree(&self, got: f64, expected: f64) -> bool {
        let rounding =
            if self.flavor.output == ScalarKind::Bf16 { 1.0 / 128.0 } else { 1.0 / 512.0 };
        got == expected
            || !self.is_exact() && (got - expected).abs() <= 0.01 + rounding * expected.abs()
    }
}

/// A layout for tensor 0 or 1, the inputs, or 2, the output.
fn scatter(rng: &mut SmallRng, lengths: &[usize], strides: Strides, tensor: usize) -> Strided {
    let rank = lengths.len();
    let mut order: Vec<usize> = (0..rank).rev().collect();
    let (multiple, most_gap) = match strides {
        Strides::Packed(swapped) => {
            if swapped[tensor] && rank >= 2 {
                order.swap(0, 1);
            }
            (1, 0)
        }
        Strides::Aligned => (16, 1),
        Strides::Ragged | Strides::Wild => (1, 3),
    };
    if most_gap > 0 && rng.random() {
        order.shuffle(rng);
    }
    let is_wild = |rng: &mut SmallRng| strides == Strides::Wild && rng.random_ratio(1, 4);
    let gap = |rng: &mut SmallRng| {
        multiple * rng.random_range(0..=most_gap) * usize::from(rng.random::<bool>())
    };
    let (mut steps, mut reach) = (vec![0; rank], if is_wild(rng) { 2 } else { 1 });
    for axis in order {
        if tensor == 2 || !(is_wild(rng) && rng.random()) {
            steps[axis] = reach as isize;
            reach = (reach * lengths[axis].max(1) + gap(rng)).next_multiple_of(multiple);
        }
    }
    let layout = Strided::new(lengths, &steps, gap(rng)).unwrap();
    (0..rank).fold(layout, |layout, axis| match is_wild(rng) && !layout.is_empty() {
        true => layout.reverse(axis).unwrap(),
        false => layout,
    })
}
