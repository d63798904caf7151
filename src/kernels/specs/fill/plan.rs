//! What a fill writes, and the launches that write it.
#![cfg_attr(not(feature = "fill"), allow(dead_code, reason = "only the launcher runs a plan"))]

use std::marker::PhantomData;

use super::patterns::{FillKernel, FillParameters, Pattern};
use super::walk_plan::{RANK, Region, VECTOR_BYTES};
use crate::element::Scalar;
use crate::element::random::{Gaussian, Keys, Uniform};
use crate::ensure;
use crate::error::Error;
use crate::layout::Strided;
use crate::trace::{Argument, SliceMut, to_bits};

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
    pattern: Pattern,
    region: Region,
    numbers: [u64; 4],
    v: [u64; RANK],
}

impl Pass {
    fn constant(view: &Strided, bits: u64) -> Result<Self, Error> {
        let (region, numbers) = (Region::merged(&[*view])?, [bits, 0, 0, 0]);
        Ok(Self { pattern: Pattern::Constant, region, numbers, v: [0; RANK] })
    }

    fn linear<T: Scalar>(view: &Strided, v: &[T], s: T) -> Result<Self, Error> {
        let (rank, constant) = (view.rank(), Self::constant(view, to_bits(s))?);
        let count = v.len();
        ensure!(count == rank, Incompatible, *view, " needs ", rank, " coefficients, not ", count);
        if rank == 0 {
            return Ok(constant);
        }
        let v = std::array::from_fn(|d| v.get(d).map_or(0, |&v| to_bits(v)));
        Ok(Self { pattern: Pattern::Linear, region: Region::unmerged(view)?, v, ..constant })
    }

    fn random(
        pattern: Pattern,
        view: &Strided,
        keys: Keys,
        [a, b]: [u64; 2],
    ) -> Result<Self, Error> {
        let [first, second] = keys.0.map(|[low, high]| u64::from(high) << 32 | u64::from(low));
        let region = Region::merged(&[*view, view.positions()])?;
        Ok(Self { pattern, region, numbers: [first, second, a, b], v: [0; RANK] })
    }
}

impl<T: Scalar> FillPlan<T> {
    /// Plans to write `fill` at each coordinate of `view`.
    ///
    /// # Errors
    /// If two coordinates may share an address, or the host's fill would refuse these numbers.
    pub fn new(view: &Strided, fill: Fill<'_, T>) -> Result<Self, Error> {
        let passes = match fill {
            Fill::Constant(value) => vec![Pass::constant(view, to_bits(value))?],
            Fill::Linear { v, s } => vec![Pass::linear(view, v, s)?],
            Fill::Sequential(s) => {
                let next = |v: &mut T, &length: &usize| {
                    Some(std::mem::replace(v, (length as u64).cast::<T>().wrapping_mul(*v)))
                };
                let v: Vec<_> = view.lengths().iter().scan(T::one(), next).collect();
                vec![Pass::linear(view, &v, s)?]
            }
            Fill::Diagonal { diagonal, other } => {
                let (all, line) = (Pass::constant(view, to_bits(other))?, view.diagonal_loop());
                let line = Strided::new(&[line.length], &line.strides, view.offset())?;
                vec![all, Pass::constant(&line, to_bits(diagonal))?]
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
    pub(crate) fn launches(&self, shift: usize, most: usize) -> impl Iterator<Item = Launch<'_>> {
        self.passes.iter().flat_map(move |pass| {
            let kernel = FillKernel { pattern: pass.pattern, element_bytes: size_of::<T>() };
            let pieces = pass.region.clone().shifted(&[shift]).pieces(most);
            pieces.into_iter().map(move |piece| Launch { kernel, pass, piece })
        })
    }
}

pub(crate) struct Launch<'a> {
    pub kernel: FillKernel,
    pass: &'a Pass,
    piece: Region,
}

impl Launch<'_> {
    /// The blocks and the arguments.
    pub fn arguments<T: Scalar, B, Out: Argument<SliceMut<T>, B>>(
        &self,
        out: Out,
    ) -> (u32, impl Argument<FillParameters<T>, B> + use<T, B, Out>) {
        let Self { pass: Pass { pattern, numbers, v, .. }, piece, .. } = self;
        let (blocks, shape) = piece.launch(VECTOR_BYTES / size_of::<T>());
        let format = pattern.format(T::KIND, size_of::<T>()) as u32;
        (
            blocks,
            (out, shape, [0, 1].map(|k| piece.operand(k)), format, *numbers, [*v, piece.origin]),
        )
    }
}
