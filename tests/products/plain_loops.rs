//! Random products by plain loops, against the host twin and against their lowered problem.

use tilewright::element::{F8E4M3, F8E5M2, Scalar, bf16};
use tilewright::kernels::specs::gemm::{Checked, Lowered, Mode};
use tilewright::kernels::{Activation, Flavor, Fusion, host};
use tilewright::layout::Strided;
use tilewright::tensor::Guarded;
use tilewright::trace::Epilogue;

use crate::trial::data::Vector;
use crate::trial::{Addend, Form, Inputs, Kind, OnHost, Role, Trial};

const SEEDS: u64 = 240;
const WORK: usize = 20_000;

/// One element of the output, before its epilogue.
struct Element {
    sums: [f64; 2],
    /// Batch, row and column.
    coordinate: [usize; 3],
    addend: f64,
}

struct Loops<'a, A: Scalar, B: Scalar, D: Scalar> {
    trial: &'a Trial,
    inputs: Inputs<OnHost, A, B, D>,
    before: Guarded<D>,
}

/// It reads all that an epilogue can.
fn custom_epilogue() -> Epilogue {
    let epilogue = Epilogue::new(|x| {
        let place = (x.batch() * 5 + x.row() * 3 + x.column()).cast::<f32>();
        let vectors = x.per_row(0) * x.per_column(1) - x.per_row(1) * x.per_column(0);
        x.scalar(0) * x.accumulator() - x.second() + x.scalar(1) + x.matrix() + place + vectors
    });
    epilogue.unwrap()
}

/// The row-major digits of `number`.
fn digits(mut number: usize, lengths: &[usize]) -> Vec<usize> {
    let mut digits = lengths.to_vec();
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (number % *digit, number / *digit);
    }
    digits
}

impl<A: Scalar, B: Scalar, D: Scalar> Loops<'_, A, B, D> {
    fn finish(&self, Element { sums: [sum, second], coordinate, addend }: Element) -> D {
        let ([batch, row, column], Trial { alpha, beta, .. }) = (coordinate, self.trial);
        let vector = |slot: usize, absent| {
            let at = |len| if len == 1 { 0 } else { coordinate[1 + slot / 2] };
            match &self.inputs.vectors[slot] {
                None => absent,
                Some(Vector::F32(data)) => data[at(data.len())].to_f64(),
                Some(Vector::F16(data)) => data[at(data.len())].to_f64(),
                Some(Vector::Bf16(data)) => data[at(data.len())].to_f64(),
            }
        };
        let [r0, r1, c0, c1] = [vector(0, 1.0), vector(1, 0.0), vector(2, 0.0), vector(3, 1.0)];
        let x = alpha * r0 * c1 * sum + c0;
        let residual = if *beta == 0.0 { 0.0 } else { beta * addend };
        D::from_f64(match self.trial.flavor.fusion {
            Fusion::Linear | Fusion::Affine(Activation::Identity) => x + residual,
            Fusion::Affine(Activation::Relu) => x.max(0.0) + residual,
            Fusion::Affine(Activation::Gelu) => {
                x / 2.0 * (1.0 + (0.797_884_56 * (x + 0.044715 * x.powi(3))).tanh()) + residual
            }
            Fusion::SwiGlu => x / (1.0 + (-x).exp()) * alpha * second,
            Fusion::Custom => {
                let place = (batch * 5 + row * 3 + column) as f64;
                alpha * sum - second + beta + addend + place + r0 * c1 - r1 * c0
            }
        })
    }

    /// One term of each of the two sums.
    fn add_term(&self, sums: &mut [f64; 2], [a, b]: [usize; 2], scales: impl Fn() -> [usize; 2]) {
        let scale = self
            .inputs
            .block_scales
            .as_ref()
            .map_or(1.0, |all| all[0][scales()[0]] * all[1][scales()[1]]);
        let a = self.inputs.a[a].to_f64() * f64::from(scale);
        sums[0] += a * self.inputs.b[b].to_f64();
        sums[1] += self.inputs.second.as_ref().map_or(0.0, |second| a * second[b].to_f64());
    }

    /// `None` past the last group.
    fn group_of(&self, row: usize) -> Option<usize> {
        let Form::Grouped(counts) = &self.trial.shape.form else { return Some(0) };
        (0..counts.len())
            .find(|&group| counts[..=group].iter().map(|&c| c as usize).sum::<usize>() > row)
    }

    fn addend(&self) -> &[D] {
        self.inputs.addend.as_ref().unwrap_or(&self.before)
    }

    fn by_definition(&self) -> Guarded<D> {
        let Trial { shape, layouts, .. } = self.trial;
        let lengths: Vec<usize> = shape.indices.iter().map(|index| index.1).collect();
        let (output, rank, depth) = (layouts[2], layouts[2].rank(), shape.size(Role::Depth));
        let addend = match self.trial.addend {
            Addend::Tensor(layout) => layout.broadcast(output.lengths()).unwrap(),
            _ => output,
        };
        let mut result = self.before.clone();
        for at in (0..output.size()).map(|number| digits(number, output.lengths())) {
            let coordinate = [Role::Batch, Role::Row, Role::Column].map(|role| {
                let of_role = (0..rank).filter(|&i| shape.indices[i].0 == role);
                of_role.fold(0, |flat, i| flat * lengths[i] + at[i])
            });
            let Some(group) = self.group_of(coordinate[1]) else { continue };
            let mut sums = [0.0; 2];
            for term in 0..depth {
                let index = [at.clone(), digits(term, &lengths[rank..])].concat();
                let offset = |tensor: usize| {
                    let position = shape.inputs[tensor].iter().map(|axis| match axis.terms.len() {
                        0 => group,
                        _ => (axis.terms.iter().map(|&(i, step)| index[i] * step).sum::<usize>())
                            .wrapping_sub(axis.before),
                    });
                    layouts[tensor].offset_of(&position.collect::<Vec<_>>())
                };
                let scales = || {
                    let [a, b] = self.trial.block_scales.unwrap();
                    [a.offset_of(&[at[0], term / 128]), b.offset_of(&[term / 128, at[1] / 128])]
                        .map(Option::unwrap)
                };
                if let Some(a) = offset(0) {
                    self.add_term(&mut sums, [a, offset(1).unwrap()], scales);
                }
            }
            let addend = self.addend()[addend.offset_of(&at).unwrap()].to_f64();
            result[output.offset_of(&at).unwrap()] =
                self.finish(Element { sums, coordinate, addend });
        }
        result
    }

    /// What a kernel must do with the problem.
    fn by_problem(&self, Lowered { problem, origins }: &Lowered) -> Guarded<D> {
        let [batches, rows, columns, depth] = problem.sizes();
        let lists = [&problem.batch, &problem.rows, &problem.columns, &problem.depth];
        let values = |list: usize, flat| {
            let lengths: Vec<usize> = lists[list].iter().map(|mode| mode.len).collect();
            lists[list].iter().copied().zip(digits(flat, &lengths)).collect::<Vec<_>>()
        };
        let offset = |tensor: usize, values: &[(Mode, usize)]| {
            let steps = values.iter().map(|(m, i)| [m.a, m.b, m.c, m.d][tensor] * *i as isize);
            origins[tensor] as isize + steps.sum::<isize>()
        };
        let mut result = self.before.clone();
        for flat in
            (0..batches * rows * columns).map(|number| digits(number, &[batches, rows, columns]))
        {
            let Some(group) = self.group_of(flat[1]) else { continue };
            let at: Vec<_> = (0..3).flat_map(|list| values(list, flat[list])).collect();
            let mut sums = [0.0; 2];
            for term in 0..depth {
                let index = [at.clone(), values(3, term)].concat();
                let (mut a, mut is_inside) = (offset(0, &index), true);
                for (number, axis) in problem.padded.iter().enumerate() {
                    let slide = |(mode, i): &(Mode, usize)| {
                        Some(mode.slides.filter(|s| s.axis == number)?.step * i)
                    };
                    is_inside &=
                        index.iter().filter_map(slide).sum::<usize>().wrapping_sub(axis.before)
                            < axis.len;
                    a -= axis.before as isize * axis.stride;
                }
                let b = offset(1, &index)
                    + problem.groups.map_or(0, |groups| groups.b * group as isize);
                let scales = || {
                    let (strides, layouts) =
                        (problem.block_scales.unwrap(), self.trial.block_scales.unwrap());
                    let at = |layout: Strided, [line, block]: [isize; 2], index: usize| {
                        layout.offset().wrapping_add_signed(
                            line * index as isize + block * (term / 128) as isize,
                        )
                    };
                    [at(layouts[0], strides.a, flat[1]), at(layouts[1], strides.b, flat[2] / 128)]
                };
                if is_inside {
                    self.add_term(&mut sums, [a as usize, b as usize], scales);
                }
            }
            let reads = [problem.reads.batch, problem.reads.row, problem.reads.column];
            let coordinate =
                [0, 1, 2].map(|list| if reads[list] { flat[list] } else { usize::MAX });
            let addend = if problem.reads.addend {
                self.addend()[offset(2, &at) as usize].to_f64()
            } else {
                0.0
            };
            result[offset(3, &at) as usize] = self.finish(Element { sums, coordinate, addend });
        }
        result
    }
}

fn check<A: Scalar, B: Scalar, D: Scalar>(kind: Kind, fusions: &[Fusion]) {
    let epilogue = custom_epilogue();
    for (seed, &fusion) in (0..SEEDS).zip(fusions.iter().cycle()) {
        let custom = (fusion == Fusion::Custom).then(|| epilogue.uses());
        let trial = Trial::random(seed, kind, Flavor::of::<A, B, D>().with_fusion(fusion), WORK);
        let trial = &custom.into_iter().fold(trial, Trial::customised);
        let loops =
            Loops::<A, B, D> { trial, inputs: Inputs::new(trial, &OnHost), before: trial.output() };
        let (product, expected, mut got) = (trial.product(), loops.by_definition(), trial.output());

        let operands = loops.inputs.operands(&mut got[..]);
        let outcome = match custom {
            Some(_) => host::product_with(&epilogue, &product, operands),
            None => host::product(&product, operands),
        };
        outcome.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        trial.check(&got, &expected, &"the host twin");

        let lowered = Checked::new(&product, trial.flavor, custom).unwrap().lower().unwrap();
        let got =
            lowered.as_ref().map_or_else(|| trial.output(), |lowered| loops.by_problem(lowered));
        trial.check(&got, &expected, &format!("{lowered:?}"));
    }
}

const FUSIONS: [Fusion; 7] = [
    Fusion::Linear,
    Fusion::Affine(Activation::Identity),
    Fusion::Affine(Activation::Relu),
    Fusion::Linear,
    Fusion::Affine(Activation::Gelu),
    Fusion::SwiGlu,
    Fusion::Custom,
];

#[test]
fn matrices() {
    check::<f32, f32, f32>(Kind::Matmul, &FUSIONS);
}

#[test]
fn batches() {
    check::<f32, f32, f32>(Kind::Batched, &FUSIONS);
}

#[test]
fn groups() {
    check::<f32, f32, f32>(Kind::Grouped, &FUSIONS);
}

#[test]
fn einsums() {
    check::<f32, f32, f32>(Kind::Einsum, &FUSIONS);
}

#[test]
fn convolutions() {
    check::<f32, f32, f32>(Kind::Convolution, &FUSIONS);
}

#[test]
fn block_scales() {
    check::<F8E4M3, F8E5M2, bf16>(Kind::Scaled, &FUSIONS[..3]);
}

#[test]
fn integers_and_doubles() {
    check::<i8, i8, i32>(Kind::Batched, &[Fusion::Linear]);
    check::<f64, f64, f64>(Kind::Einsum, &[Fusion::Linear]);
}
