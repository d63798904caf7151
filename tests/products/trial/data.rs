//! The buffers of a trial, wherever they are kept.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tilewright::element::{Scalar, bf16, f16};
use tilewright::kernels::host::Host;
use tilewright::kernels::specs::gemm::{Memory, Readable, Writable};
use tilewright::kernels::{Fusion, Operands};
use tilewright::layout::Strided;
use tilewright::tensor::Guarded;

use super::super::Element;
use super::{Addend, Form, Trial};

/// Where a trial's inputs are kept.
pub trait Storage {
    type Memory: Memory;
    type Buffer<T: Element>;

    fn store<T: Element>(&self, data: Guarded<T>) -> Self::Buffer<T>;
    fn read<T: Element>(buffer: &Self::Buffer<T>) -> impl Readable<'_, T, Self::Memory>;
}

pub struct OnHost;

impl Storage for OnHost {
    type Memory = Host;
    type Buffer<T: Element> = Guarded<T>;

    fn store<T: Element>(&self, data: Guarded<T>) -> Guarded<T> {
        data
    }

    fn read<T: Element>(buffer: &Guarded<T>) -> impl Readable<'_, T, Host> {
        &buffer[..]
    }
}

pub enum Vector<S: Storage> {
    F32(S::Buffer<f32>),
    F16(S::Buffer<f16>),
    Bf16(S::Buffer<bf16>),
}

pub struct Inputs<S: Storage, A: Element, B: Element, D: Element> {
    pub a: S::Buffer<A>,
    pub b: S::Buffer<B>,
    pub second: Option<S::Buffer<B>>,
    pub addend: Option<S::Buffer<D>>,
    pub block_scales: Option<[S::Buffer<f32>; 2]>,
    pub group_rows: Option<S::Buffer<u32>>,
    pub vectors: [Option<Vector<S>>; 4],
    scalars: [f64; 2],
}

impl<S: Storage, A: Element, B: Element, D: Element> Inputs<S, A, B, D> {
    /// The same values in every storage.
    pub fn new(trial: &Trial, storage: &S) -> Self {
        let (rng, [a, b, _]) = (&mut SmallRng::seed_from_u64(trial.seed), &trial.layouts);
        Self {
            a: storage.store(integers(rng, a)),
            b: storage.store(integers(rng, b)),
            second: trial.second.then(|| storage.store(integers(rng, b))),
            addend: match &trial.addend {
                Addend::Tensor(layout) => Some(storage.store(trial.addend_values(layout))),
                _ => None,
            },
            block_scales: trial
                .block_scales
                .map(|all| all.map(|s| storage.store(integers(rng, &s)))),
            group_rows: match &trial.shape.form {
                Form::Grouped(counts) => Some(storage.store(Guarded::input(counts))),
                _ => None,
            },
            vectors: trial.vectors.map(|len| {
                let layout = Strided::row_major(&[len?]).unwrap();
                Some(match rng.random_range(0..3) {
                    0 => Vector::F32(storage.store(integers(rng, &layout))),
                    1 => Vector::F16(storage.store(integers(rng, &layout))),
                    _ => Vector::Bf16(storage.store(integers(rng, &layout))),
                })
            }),
            scalars: [trial.alpha, trial.beta],
        }
    }

    pub fn operands<'a>(
        &'a self,
        d: impl Writable<'a, D, S::Memory>,
    ) -> Operands<'a, A, B, D, S::Memory> {
        let [alpha, beta] = self.scalars;
        let mut all = Operands::new(S::read(&self.a), S::read(&self.b), d).alpha(alpha).beta(beta);
        if let Some(second) = &self.second {
            all = all.second(S::read(second));
        }
        if let Some(addend) = &self.addend {
            all = all.addend(S::read(addend));
        }
        if let Some([a, b]) = &self.block_scales {
            all = all.block_scales(S::read(a), S::read(b));
        }
        if let Some(counts) = &self.group_rows {
            all = all.group_rows(S::read(counts));
        }
        for (slot, vector) in self.vectors.iter().enumerate() {
            all = match (slot, vector) {
                (_, None) => all,
                (0 | 1, Some(Vector::F32(data))) => all.per_row(slot, S::read(data)),
                (0 | 1, Some(Vector::F16(data))) => all.per_row(slot, S::read(data)),
                (0 | 1, Some(Vector::Bf16(data))) => all.per_row(slot, S::read(data)),
                (_, Some(Vector::F32(data))) => all.per_column(slot - 2, S::read(data)),
                (_, Some(Vector::F16(data))) => all.per_column(slot - 2, S::read(data)),
                (_, Some(Vector::Bf16(data))) => all.per_column(slot - 2, S::read(data)),
            };
        }
        all
    }
}

impl Trial {
    /// The output before the run: NaNs, unless it is read.
    pub fn output<D: Scalar>(&self) -> Guarded<D> {
        let mut output = Guarded::output(self.layouts[2].span().end);
        if let Addend::Output = self.addend {
            output.copy_from_slice(&self.addend_values(&self.layouts[2]));
        }
        output
    }

    pub fn reads_addend(&self) -> bool {
        self.beta != 0.0 || self.flavor.fusion == Fusion::Custom
    }

    fn addend_values<D: Scalar>(&self, layout: &Strided) -> Guarded<D> {
        match self.reads_addend() {
            true => integers(&mut SmallRng::seed_from_u64(self.seed ^ 0xADD), layout),
            false => poisoned(layout),
        }
    }

    /// Fails on the first element that differs, or that was written outside the output.
    pub fn check<D: Scalar>(
        &self,
        got: &Guarded<D>,
        expected: &Guarded<D>,
        path: &dyn std::fmt::Display,
    ) {
        let is_same = |got: &D, expected: &D| got.as_bytes() == expected.as_bytes();
        if got.whole().iter().zip(expected.whole()).all(|(got, expected)| is_same(got, expected)) {
            return;
        }
        let layout = self.layouts[2];
        let agree = |x: &D, y: &D| is_same(x, y) || self.agree(x.to_f64(), y.to_f64());
        let outcome = got.view(layout).unwrap().check_each(&expected.view(layout).unwrap(), agree);
        if let Err(error) = outcome.and_then(|()| got.check_outside(&layout)) {
            panic!(
                "seed {}, {}, by {path}:\n{error}\n{:?}",
                self.seed,
                self.flavor,
                self.product()
            );
        }
    }
}

fn poisoned<T: Scalar>(layout: &Strided) -> Guarded<T> {
    Guarded::input(&vec![T::from_repeated_byte(0xFF); layout.span().end])
}

/// From -3 to 3, which even e5m2 holds.
fn integers<T: Scalar>(rng: &mut SmallRng, layout: &Strided) -> Guarded<T> {
    let (mut buffer, values) = (poisoned(layout), [-3, -2, -1, 0, 1, 2, 3].map(T::from_i64));
    buffer.view_mut(*layout).unwrap().for_each(|element| *element = values[rng.random_range(0..7)]);
    buffer
}
