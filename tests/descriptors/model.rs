//! Random chains of transforms, and what they mean: each formula and rule again, in the plainest
//! way, with no index program.

use std::fmt;

use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tilewright::Error;
use tilewright::layout::descriptor::{self as ck, Descriptor};
use tilewright::layout::index::Extent;

#[derive(Clone, Debug)]
pub struct Transform {
    name: &'static str,
    numbers: Vec<i64>,
    coefficients: Vec<i64>,
    lower: Vec<usize>,
    upper: Vec<usize>,
}

#[derive(Clone)]
pub struct Chain {
    lengths: Vec<i64>,
    strides: Vec<i64>,
    stages: Vec<Vec<Transform>>,
}

pub fn digits(mut number: i64, radices: &[i64]) -> Vec<i64> {
    let mut digits = vec![0; radices.len()];
    for (digit, radix) in digits.iter_mut().zip(radices).rev() {
        (*digit, number) = (number % radix, number / radix);
    }
    digits
}

pub fn number(digits: &[i64], radices: &[i64]) -> i64 {
    digits.iter().zip(radices).fold(0, |number, (digit, radix)| number * radix + digit)
}

pub fn product(lengths: &[i64]) -> Option<i64> {
    lengths.iter().try_fold(1_i64, |product, &length| product.checked_mul(length))
}

fn dot(indices: &[i64], factors: &[i64]) -> i64 {
    indices.iter().zip(factors).map(|(index, factor)| index * factor).sum()
}

/// The least and the greatest value of `dot`, unless they overflow.
fn reach(lengths: &[i64], factors: &[i64]) -> Option<(i64, i64)> {
    lengths.iter().zip(factors).try_fold((0_i64, 0_i64), |(low, high), (length, &factor)| {
        let end = (length - 1).checked_mul(factor)?;
        Some((low.checked_add(end.min(0))?, high.checked_add(end.max(0))?))
    })
}

impl Transform {
    /// `None` if a rule is broken.
    fn upper_lengths(&self, real: &[i64], is_padded: bool) -> Option<Vec<i64>> {
        let (n, length) = (self.numbers.as_slice(), real.first().copied().unwrap_or(0));
        let divides = |x: i64, b: i64| x > 0 && b % (x as u64).next_power_of_two() as i64 == 0;
        let (holds, lengths) = match (self.name, n) {
            ("pass_through", _) => (n == real, n.to_vec()),
            ("pad", &[n, a, b]) => (n == length && a >= 0 && b >= 0, vec![n + a + b]),
            ("left_pad" | "right_pad", &[n, a]) => (n == length && a >= 0, vec![n + a]),
            ("embed", _) => {
                let (low, high) = reach(n, &self.coefficients)?;
                (is_padded || (low >= 0 && high < length), n.to_vec())
            }
            ("merge", _) => (n == real, vec![product(n)?]),
            ("unmerge", _) => (product(n)? == length, n.to_vec()),
            ("freeze", &[i]) => ((0..length).contains(&i), vec![]),
            ("insert" | "replicate", _) => (true, n.to_vec()),
            ("slice", &[n, b, e]) => (n == length && 0 <= b && e <= n, vec![e - b]),
            ("offset", &[n, d]) => (d >= 0 && n + d <= length, vec![n]),
            ("vectorize", &[v, n]) => (v >= 1 && v * n <= length, vec![n]),
            ("modulo", &[m, n]) => ((1..=length).contains(&m), vec![n]),
            ("xor", &[a, b]) => (n == real && divides(a, b), n.to_vec()),
            ("xor_with_modulo", &[a, b]) => (n == real && divides(a.min(b), b), n.to_vec()),
            _ => unreachable!(),
        };
        (holds && lengths.iter().all(|&length| length >= 1)).then_some(lengths)
    }

    /// `None` for padding.
    fn lower_indices(&self, u: &[i64]) -> Option<Vec<i64>> {
        let n = self.numbers.as_slice();
        Some(match self.name {
            "pass_through" => vec![u[0]],
            "pad" => (0..n[0]).contains(&(u[0] - n[1])).then(|| vec![u[0] - n[1]])?,
            "left_pad" => (u[0] >= n[1]).then(|| vec![u[0] - n[1]])?,
            "right_pad" => (u[0] < n[0]).then(|| vec![u[0]])?,
            "embed" => vec![dot(u, &self.coefficients)],
            "merge" => digits(u[0], n),
            "unmerge" => vec![number(u, n)],
            "freeze" => vec![n[0]],
            "slice" | "offset" => vec![u[0] + n[1]],
            "vectorize" => vec![u[0] * n[0]],
            "modulo" => vec![u[0] % n[0]],
            "xor" => vec![u[0], u[1] ^ u[0]],
            "xor_with_modulo" => vec![u[0], u[1] ^ (u[0] % n[1])],
            _ => vec![],
        })
    }

    fn build(&self, extent: &mut impl FnMut(&i64) -> Extent) -> ck::Transform {
        let n: Vec<_> = self.numbers.iter().map(&mut *extent).collect();
        let transform = match self.name {
            "pass_through" => ck::pass_through(n[0]),
            "pad" => ck::pad(n[0], n[1], n[2]),
            "left_pad" => ck::left_pad(n[0], n[1]),
            "right_pad" => ck::right_pad(n[0], n[1]),
            "embed" => ck::embed(&n, &self.coefficients.iter().map(extent).collect::<Vec<_>>()),
            "merge" => ck::merge(&n),
            "unmerge" => ck::unmerge(&n),
            "freeze" => ck::freeze(n[0]),
            "insert" => ck::insert(n[0]),
            "replicate" => ck::replicate(&n),
            "slice" => ck::slice(n[0], n[1], n[2]),
            "offset" => ck::offset(n[0], n[1]),
            "vectorize" => ck::vectorize(n[0], n[1]),
            "modulo" => ck::modulo(n[0], n[1]),
            "xor" => ck::xor(n[0], n[1]),
            _ => ck::xor_with_modulo(n[0], n[1]),
        };
        transform.on(&self.lower, &self.upper)
    }
}

impl Chain {
    /// The lengths at the top, or `None` if a rule is broken.
    pub fn lengths(&self) -> Option<Vec<i64>> {
        let (mut lengths, mut padded) = (self.lengths.clone(), vec![]);
        reach(&lengths, &self.strides)?.1.checked_add(1)?;
        for stage in &self.stages {
            let mut upper = vec![0; stage.iter().map(|transform| transform.upper.len()).sum()];
            for transform in stage {
                let real: Vec<_> = transform.lower.iter().map(|&k| lengths[k]).collect();
                let is_padded = transform.lower.first().is_some_and(|k| padded.contains(k));
                let made = transform.upper_lengths(&real, is_padded)?;
                transform.upper.iter().zip(made).for_each(|(&k, length)| upper[k] = length);
            }
            padded = stage.iter().filter(|t| t.name == "pad").map(|t| t.upper[0]).collect();
            lengths = (!upper.is_empty()).then_some(upper)?;
        }
        Some(lengths)
    }

    pub fn element_space_size(&self) -> i64 {
        reach(&self.lengths, &self.strides).unwrap().1 + 1
    }

    /// The offset of a coordinate within the lengths.
    pub fn offset(&self, coordinate: &[i64]) -> Option<i64> {
        let mut upper = coordinate.to_vec();
        for stage in self.stages.iter().rev() {
            let mut lower = vec![0; stage.iter().map(|transform| transform.lower.len()).sum()];
            for transform in stage {
                let u: Vec<_> = transform.upper.iter().map(|&k| upper[k]).collect();
                let l = transform.lower_indices(&u)?;
                transform.lower.iter().zip(l).for_each(|(&k, index)| lower[k] = index);
            }
            upper = lower;
        }
        Some(dot(&upper, &self.strides))
    }

    /// The descriptor, where the bits of `at_launch`, used in rotation, mark the launch parameters.
    pub fn build(&self, mut at_launch: u64) -> Result<Descriptor, Error> {
        let mut extent = |&number: &i64| {
            at_launch = at_launch.rotate_right(1);
            if at_launch & 1 == 1 { Extent::at_launch(number) } else { Extent::fixed(number) }
        };
        let lengths: Vec<_> = self.lengths.iter().map(&mut extent).collect();
        let strides: Vec<_> = self.strides.iter().map(&mut extent).collect();
        self.stages.iter().try_fold(
            Descriptor::strided(&lengths, &strides)?,
            |below: Descriptor, stage| {
                below.transform(&stage.iter().map(|t| t.build(&mut extent)).collect::<Vec<_>>())
            },
        )
    }

    /// A chain whose transforms and wiring depend only on `form`, and its numbers on `numbers`.
    /// Now and then one of them breaks a rule.
    pub fn random(form: u64, numbers: u64) -> Self {
        let mut dice = Dice {
            form: SmallRng::seed_from_u64(form),
            numbers: SmallRng::seed_from_u64(numbers),
            style: form % 8,
        };
        let lengths: Vec<_> = (0..dice.form.random_range(1..=3)).map(|_| dice.length()).collect();
        let mut strides = vec![0; lengths.len()];
        let mut packed = 1_i64;
        for (stride, &length) in strides.iter_mut().zip(&lengths).rev() {
            *stride = if dice.numbers.random_ratio(2, 3) {
                packed
            } else {
                dice.length() * dice.up_to(9)
            };
            packed = (*stride).max(1).saturating_mul(length);
        }
        let mut chain = Self { lengths, strides, stages: vec![] };
        for _ in 0..dice.form.random_range(0..=5) {
            let Some(lengths) = chain.lengths().filter(|all| all.iter().all(|&n| n < 1 << 40))
            else {
                break;
            };
            let stage = dice.stage(&lengths, chain.stages.last().map_or(&[], Vec::as_slice));
            chain.stages.push(stage);
        }
        chain
    }

    /// Whether the two differ only in their numbers.
    pub fn has_form_of(&self, other: &Self) -> bool {
        self.stages.len() == other.stages.len()
    }
}

struct Dice {
    form: SmallRng,
    numbers: SmallRng,
    /// 0 makes lengths that straddle 32 bits together, and 1 to 3 make powers of two.
    style: u64,
}

impl Dice {
    fn up_to(&mut self, most: i64) -> i64 {
        self.numbers.random_range(0..=most)
    }

    fn length(&mut self) -> i64 {
        match self.style {
            0 => ((1 << [2, 16, 16, 31, 32][self.up_to(4) as usize]) + self.up_to(2)) - 1,
            1..=3 => 1 << self.up_to(4),
            _ => 1 + self.up_to(6),
        }
    }

    fn stage(&mut self, lengths: &[i64], below: &[Transform]) -> Vec<Transform> {
        let mut free: Vec<_> = (0..lengths.len()).collect();
        free.shuffle(&mut self.form);
        let (mut stage, mut rank) = (Vec::new(), 0);
        while !free.is_empty() {
            let is_padded = below.iter().any(|t| t.name == "pad" && t.upper.first() == free.last());
            let (name, lower, upper) = self.kind(free.len(), rank + free.len(), is_padded);
            let lower: Vec<_> = (0..lower).map(|_| free.pop().unwrap()).collect();
            let real: Vec<_> = lower.iter().map(|&k| lengths[k]).collect();
            let (mut numbers, coefficients) = self.numbers(name, &real, upper, is_padded);
            if self.numbers.random_ratio(1, 40) {
                let k = self.numbers.random_range(0..numbers.len());
                numbers[k] += self.up_to(4) - 2;
            }
            stage.push(Transform {
                name,
                numbers,
                coefficients,
                lower,
                upper: (rank..rank + upper).collect(),
            });
            rank += upper;
        }
        let mut order: Vec<_> = (0..rank).collect();
        order.shuffle(&mut self.form);
        stage.iter_mut().flat_map(|transform| &mut transform.upper).for_each(|k| *k = order[*k]);
        stage
    }

    /// A transform's name, and its numbers of lower and upper dimensions.
    fn kind(&mut self, free: usize, rank: usize, is_padded: bool) -> (&'static str, usize, usize) {
        const PLAIN: [&str; 9] = [
            "pass_through",
            "pad",
            "pad",
            "left_pad",
            "right_pad",
            "slice",
            "offset",
            "vectorize",
            "modulo",
        ];
        let (several, may_grow) = (self.form.random_range(1..=3), rank < 5);
        match self.form.random_range(0..24) {
            0..12 if is_padded => ("embed", 1, several.min(2)),
            0..5 => ("merge", free.min(several + 1), 1),
            5..9 if may_grow => ("unmerge", 1, several),
            9..11 if may_grow => ("embed", 1, several),
            11 if rank > 1 => ("freeze", 1, 0),
            12 if may_grow => {
                (if several == 1 { "insert" } else { "replicate" }, 0, several.min(2))
            }
            13..17 if free > 1 && (1..=3).contains(&self.style) => {
                (if several == 1 { "xor" } else { "xor_with_modulo" }, 2, 2)
            }
            _ => (PLAIN[self.form.random_range(0..PLAIN.len())], 1, 1),
        }
    }

    fn numbers(
        &mut self,
        name: &str,
        real: &[i64],
        upper: usize,
        is_padded: bool,
    ) -> (Vec<i64>, Vec<i64>) {
        let length = real.first().copied().unwrap_or(1);
        let below = self.up_to(length - 1);
        let numbers = match name {
            "pad" => vec![length, self.up_to(2), self.up_to(2)],
            "left_pad" | "right_pad" => vec![length, self.length() - 1],
            "slice" => vec![length, below, below + 1 + self.up_to(length - below - 1)],
            "offset" => vec![1 + self.up_to(length - below - 1), below],
            "vectorize" => vec![below / 4 + 1, length / (below / 4 + 1)],
            "modulo" => vec![below + 1, self.length() * 2],
            "freeze" => vec![below],
            "insert" | "replicate" => (0..upper).map(|_| 1 + self.up_to(2)).collect(),
            "unmerge" => {
                let mut factors = vec![length];
                for _ in 1..upper {
                    let factor =
                        (1..=2 + self.up_to(6)).rfind(|factor| factors[0] % factor == 0).unwrap();
                    factors[0] /= factor;
                    factors.push(factor);
                }
                factors.shuffle(&mut self.numbers);
                factors
            }
            "embed" => {
                let mut room = length - 1;
                let mut one = |_| {
                    let step = self.up_to(3);
                    if is_padded {
                        return (self.length(), step * (2 * self.up_to(1) - 1));
                    }
                    let last = self.up_to(if step == 0 { 2 } else { room / step });
                    room -= last * step;
                    (last + 1, step)
                };
                return (0..upper).map(&mut one).unzip();
            }
            _ => real.to_vec(),
        };
        (numbers, vec![])
    }
}

/// As `tilewright eval` reads it.
impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}strided({:?},{:?})",
            "transform(".repeat(self.stages.len()),
            self.lengths,
            self.strides
        )?;
        for stage in &self.stages {
            for transform in stage {
                write!(f, ", {}", transform.build(&mut |&number| Extent::fixed(number)))?;
            }
            write!(f, ")")?;
        }
        Ok(())
    }
}

pub fn any_chain() -> impl Strategy<Value = Chain> {
    any::<(u64, u64)>().no_shrink().prop_map(|(form, numbers)| Chain::random(form, numbers))
}

/// Chains that break no rule and have at most `size` coordinates.
pub fn valid_chain(size: i64) -> impl Strategy<Value = Chain> {
    let fits = move |chain: &Chain| {
        chain.lengths().and_then(|all| product(&all)).is_some_and(|n| n <= size)
    };
    any::<u64>().no_shrink().prop_map(move |seed| {
        (0..).map(|k| Chain::random(seed.wrapping_add(k), seed)).find(fits).unwrap()
    })
}

/// No launch parameters, or a random choice of them.
pub fn launch_bits() -> impl Strategy<Value = u64> {
    let few = any::<[u64; 3]>().prop_map(|[a, b, c]| a & b & c);
    prop_oneof![2 => Just(0), 1 => any::<u64>(), 1 => few]
}

/// Every coordinate, row-major, if there are at most `count`; or else that many, most near an end.
pub fn some_coordinates(lengths: &[i64], count: i64) -> Vec<Vec<i64>> {
    if let Some(size) = product(lengths).filter(|&size| size <= count) {
        return (0..size).map(|index| digits(index, lengths)).collect();
    }
    let mut random = SmallRng::seed_from_u64(0);
    let mut index = |&length: &i64| match random.random_range(0..3) {
        0 => random.random_range(0..length.min(4)),
        1 => length - 1 - random.random_range(0..length.min(4)),
        _ => random.random_range(0..length),
    };
    (0..count).map(|_| lengths.iter().map(&mut index).collect()).collect()
}
