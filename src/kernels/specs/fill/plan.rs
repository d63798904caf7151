//! What a fill writes, and the launches that write it.
#![cfg_attr(not(feature = "fill"), allow(dead_code, reason = "only the launcher runs a plan"))]

use std::marker::PhantomData;

use super::element::Element;
use super::linear::LinearParameters;
use super::patterns::{Pattern, PatternParameters};
use super::region::{RANK, Region, VECTOR_BYTES};
use super::sweep::{Division, Sweep};
use crate::element::Scalar;
use crate::element::random::{Gaussian, Keys, Uniform};
use crate::ensure;
use crate::error::Error;
use crate::layout::Strided;
use crate::trace::{Argument, SliceMut, from_bits, to_bits};

/// What a fill writes. Each but `Gaussian` gives the same bits as the host's fill of that name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill<'a, T> {
    /// This value everywhere.
    Constant(T),
    /// `s + Σ T(coordinate[d]) * v[d]`, added from `d = 0` up in the element type.
    Linear {
        /// One coefficient for each dimension.
        v: &'a [T],
        /// The value at coordinate zero.
        s: T,
    },
    /// Counts up from this value, along dimension **0** first.
    Sequential(T),
    /// One value where all coordinates are equal, and another elsewhere.
    Diagonal {
        /// The value on the diagonal.
        diagonal: T,
        /// The value elsewhere.
        other: T,
    },
    /// Draws from `low..=high`. A value depends only on the seed, the lengths and the coordinate.
    Uniform {
        /// The seed.
        seed: u64,
        /// The low bound.
        low: f64,
        /// The high bound.
        high: f64,
    },
    /// Draws from a normal distribution. Before rounding to `T`, a value is within 0.001
    /// deviations of the host's.
    Gaussian {
        /// The seed.
        seed: u64,
        /// The mean.
        mean: f64,
        /// The standard deviation.
        deviation: f64,
    },
}

/// A checked fill of one view of `T`. With the feature `fill`, it has a method `run`.
#[derive(Clone, Debug)]
pub struct FillPlan<T> {
    pub(crate) view: Strided,
    passes: Vec<Pass>,
    element: PhantomData<T>,
}

#[derive(Clone, Debug)]
struct Pass {
    region: Region,
    work: Work,
}

/// Which kernel a launch runs, with the bits of its numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    Pattern(Pattern, [u64; 4]),
    Linear { v: [u64; RANK], s: u64 },
}

impl Pass {
    fn constant<T: Scalar>(view: &Strided, value: T) -> Result<Self, Error> {
        let work = Work::Pattern(Pattern::Constant, [to_bits(value), 0, 0, 0]);
        Ok(Self { region: Region::merged(&[*view])?, work })
    }

    fn linear<T: Scalar>(view: &Strided, v: &[T], mut s: T) -> Result<Self, Error> {
        let (rank, count) = (view.rank(), v.len());
        ensure!(count == rank, Incompatible, *view, " needs ", rank, " coefficients, not ", count);
        // A dimension of length 1 adds a zero, which has the same effect wherever it is added.
        let mut axes = Vec::new();
        for (d, &coefficient) in v.iter().enumerate() {
            let is_finite = s.to_f64().is_finite() && coefficient.to_f64().is_finite();
            if view.lengths()[d] == 1 && is_finite {
                s = s.wrapping_add(T::zero().wrapping_mul(coefficient));
            } else {
                axes.push(d);
            }
        }
        if axes.is_empty() {
            return Self::constant(view, s);
        }
        let v = std::array::from_fn(|k| axes.get(k).map_or(0, |&d| to_bits(v[d])));
        Ok(Self { region: Region::unmerged(view, &axes)?, work: Work::Linear { v, s: to_bits(s) } })
    }

    fn random(
        pattern: Pattern,
        view: &Strided,
        keys: Keys,
        [a, b]: [u64; 2],
    ) -> Result<Self, Error> {
        let [first, second] = keys.0.map(|[low, high]| u64::from(high) << 32 | u64::from(low));
        let region = Region::merged(&[*view, view.positions()])?;
        Ok(Self { region, work: Work::Pattern(pattern, [first, second, a, b]) })
    }
}

impl<T: Scalar> FillPlan<T> {
    /// Plans to write `fill` at each coordinate of `view`.
    ///
    /// # Errors
    /// If two coordinates may share an address, or the host's fill would refuse these numbers.
    pub fn new(view: &Strided, fill: Fill<'_, T>) -> Result<Self, Error> {
        let passes = match fill {
            Fill::Constant(value) => vec![Pass::constant(view, value)?],
            Fill::Linear { v, s } => vec![Pass::linear(view, v, s)?],
            Fill::Sequential(s) => {
                let next = |v: &mut T, &length: &usize| {
                    Some(std::mem::replace(v, (length as u64).cast::<T>().wrapping_mul(*v)))
                };
                let v: Vec<_> = view.lengths().iter().scan(T::one(), next).collect();
                vec![Pass::linear(view, &v, s)?]
            }
            Fill::Diagonal { diagonal, other } => {
                let (all, line) = (Pass::constant(view, other)?, view.diagonal_loop());
                let line = Strided::new(&[line.length], &line.strides, view.offset())?;
                vec![all, Pass::constant(&line, diagonal)?]
            }
            Fill::Uniform { seed, low, high } => {
                let Uniform { keys, low, scale, first, extra, .. } =
                    Uniform::<T>::new(seed, low, high)?;
                let numbers =
                    if T::KIND.is_float() { [low, scale].map(to_bits) } else { [first, extra] };
                vec![Pass::random(Pattern::Uniform, view, keys, numbers)?]
            }
            Fill::Gaussian { seed, mean, deviation } => {
                let keys = Gaussian::<T>::new(seed, mean, deviation)?.keys;
                vec![Pass::random(Pattern::Gaussian, view, keys, [mean, deviation].map(to_bits))?]
            }
        };
        Ok(Self { view: *view, passes, element: PhantomData })
    }

    /// The launches, each of at most `most` elements, for a buffer that starts `shift` elements
    /// past a multiple of [`VECTOR_BYTES`]. They address it from that multiple.
    pub(crate) fn launches(
        &self,
        shift: usize,
        most: usize,
    ) -> impl Iterator<Item = (Work, Region)> {
        self.passes.iter().flat_map(move |pass| {
            let pieces = pass.region.clone().shifted(&[shift]).pieces(most);
            pieces.into_iter().map(|piece| (pass.work, piece))
        })
    }

    /// The blocks and the arguments of a [`Work::Pattern`].
    pub(crate) fn pattern_launch<B>(
        piece: &Region,
        pattern: Pattern,
        numbers: [u64; 4],
        out: impl Argument<SliceMut<T>, B>,
    ) -> (u32, impl Argument<PatternParameters<T>, B>) {
        let (blocks, shape) = piece.launch(VECTOR_BYTES / size_of::<T>());
        let format = Element::format(T::KIND, pattern.saturates()) as u32;
        (blocks, (out, shape, [0, 1].map(|k| piece.operand(k)), format, numbers))
    }

    /// Those of a [`Work::Linear`], after the bytes of shared memory that it uses.
    pub(crate) fn linear_launch<B>(
        piece: &Region,
        v: &[u64; RANK],
        s: u64,
        out: impl Argument<SliceMut<T>, B>,
    ) -> (u32, (u32, impl Argument<LinearParameters<T>, B>)) {
        let divisions = Division::all(piece, T::KIND);
        let reach = v.map(|bits| T::RANGE.1 / from_bits::<T>(bits).to_f64().abs());
        let sweep = Sweep::best(&divisions, &reach);
        let ((blocks, plan), format) = (sweep.launch(v, s), Element::format(T::KIND, false) as u32);
        (sweep.division.shared_bytes() as u32, (blocks, (out, format, plan)))
    }
}
