//! The reference matrix product.

use super::{View, ViewMut, copy_cast};
use crate::element::Scalar;
use crate::ensure;
use crate::error::Error;
use crate::layout::strided_detail::for_each_offset;
use crate::layout::{LoopOrder, Strided};

/// The type in which [`reference_gemm`] accumulates: `f32` or `f64`.
pub trait Accumulator: Scalar {
    /// `c = a * b` for packed row-major matrices, none of them empty.
    #[doc(hidden)]
    fn multiply(a: &[Self], b: &[Self], c: &mut [Self], k: usize);
}

macro_rules! accumulators {
    ($($ty:ty => $gemm:ident),*) => {$(
        impl Accumulator for $ty {
            fn multiply(a: &[Self], b: &[Self], c: &mut [Self], k: usize) {
                let (m, n) = (a.len() / k, b.len() / k);
                assert_eq!(Some(c.len()), m.checked_mul(n));
                let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
                let (ld_a, ld) = (k as isize, n as isize);
                // SAFETY: the slices hold packed matrices of these sizes.
                unsafe { matrixmultiply::$gemm(m, k, n, 1.0, a, ld_a, 1, b, ld, 1, 0.0, c, ld, 1) };
            }
        }
    )*};
}
accumulators!(f32 => sgemm, f64 => dgemm);

/// `c = alpha * a * b + beta * c`, for `a[.., M, K]`, `b[.., K, N]` and `c[.., M, N]` of any layouts
/// and element types. Leading dimensions are batches, to which those of `a` and `b` broadcast.
///
/// It accumulates in the type of `alpha` and rounds once to `c`'s. Integer operands always
/// accumulate in `f64`, which is exact below 2⁵³. With `beta = 0` the old `c` has no effect, and
/// with `alpha = 0` neither have `a` and `b`. With the `rayon` feature it uses every core.
///
/// ```
/// use tilewright::tensor::{View, ViewMut, reference_gemm};
///
/// let a = View::row_major(&[1_i8, 2, 3, 4], &[2, 2])?;
/// let mut c = [0_i32; 4];
/// reference_gemm(1.0, &a, &a.transpose()?, 0.0, &mut ViewMut::row_major(&mut c, &[2, 2])?)?;
/// assert_eq!(c, [5, 11, 11, 25]);
/// # Ok::<(), tilewright::Error>(())
/// ```
///
/// # Errors
/// If the lengths do not fit together, or `c` may overlap itself. Nothing is written then.
pub fn reference_gemm<S: Accumulator, A: Scalar, B: Scalar, C: Scalar>(
    alpha: S,
    a: &View<A>,
    b: &View<B>,
    beta: S,
    c: &mut ViewMut<C>,
) -> Result<(), Error> {
    let operands = Operands::new(a.layout(), b.layout(), c.layout())?;
    if const { A::KIND.is_float() || B::KIND.is_float() } {
        operands.run(alpha, a, b, beta, c)
    } else {
        operands.run(alpha.to_f64(), a, b, beta.to_f64(), c)
    }
}

/// Each operand's layout, cut into its batch dimensions and its matrix.
struct Operands {
    batches: [Strided; 3],
    matrices: [Strided; 3],
}

impl Operands {
    fn new(a: &Strided, b: &Strided, c: &Strided) -> Result<Self, Error> {
        let fits = match (a.lengths(), b.lengths(), c.lengths()) {
            ([.., m, k], [.., b_k, n], [.., c_m, c_n]) => (k, m, n) == (b_k, c_m, c_n),
            _ => false,
        };
        ensure!(
            fits,
            Incompatible,
            "cannot multiply ",
            a.lengths(),
            " by ",
            b.lengths(),
            " into ",
            c.lengths(),
            ": they must be [..,M,K], [..,K,N] and [..,M,N]"
        );
        c.check_no_overlap()?;
        let mut operands = Self { batches: [*c; 3], matrices: [*c; 3] };
        for (i, layout) in [a, b, c].into_iter().enumerate() {
            let (lengths, strides, at) = (layout.lengths(), layout.strides(), layout.rank() - 2);
            // An empty operand is never read, and its strides may lead anywhere.
            let strides =
                if layout.is_empty() { &[0; Strided::MAX_RANK][..at + 2] } else { strides };
            operands.batches[i] = Strided::new(&lengths[..at], &strides[..at], layout.offset())?
                .broadcast(&c.lengths()[..c.rank() - 2])?;
            operands.matrices[i] = Strided::new(&lengths[at..], &strides[at..], layout.offset())?;
        }
        Ok(operands)
    }

    fn run<S: Accumulator, A: Scalar, B: Scalar, C: Scalar>(
        &self,
        alpha: S,
        a: &View<A>,
        b: &View<B>,
        beta: S,
        c: &mut ViewMut<C>,
    ) -> Result<(), Error> {
        if c.size() == 0 {
            return Ok(());
        }
        let [mut a_packed, mut b_packed, mut product] =
            self.matrices.map(|matrix| vec![S::zero(); matrix.size()]);
        let k = self.matrices[0].lengths()[1];
        // An operand that is broadcast over the batch is packed once.
        let mut packed_from = [None; 2];
        let mut batch = |offsets: [usize; 3]| {
            let matrix = |i: usize| {
                Strided::new(self.matrices[i].lengths(), self.matrices[i].strides(), offsets[i])
            };
            if k > 0 && !alpha.is_zero() {
                if packed_from[0].replace(offsets[0]) != Some(offsets[0]) {
                    pack(&a.narrowed(matrix(0)?), &mut a_packed)?;
                }
                if packed_from[1].replace(offsets[1]) != Some(offsets[1]) {
                    pack(&b.narrowed(matrix(1)?), &mut b_packed)?;
                }
                multiply(&a_packed, &b_packed, &mut product, k);
            }
            let product = View::row_major(&product, self.matrices[2].lengths())?;
            c.reborrow().narrowed(matrix(2)?).zip(&product, |c, &product| {
                let scaled = alpha * product;
                *c = if beta.is_zero() { scaled } else { scaled + beta * c.cast() }.cast();
            })
        };
        let mut result = Ok(());
        for_each_offset(self.batches.each_ref(), LoopOrder::Logical, |offsets| {
            if result.is_ok() {
                result = batch(offsets);
            }
        });
        result
    }
}

fn pack<T: Scalar, S: Scalar>(matrix: &View<T>, packed: &mut [S]) -> Result<(), Error> {
    copy_cast(matrix, &mut ViewMut::row_major(packed, matrix.lengths())?)
}

fn multiply<S: Accumulator>(a: &[S], b: &[S], c: &mut [S], k: usize) {
    #[cfg(feature = "rayon")]
    {
        use rayon::prelude::*;
        // Each task packs all of `b` again, which this many rows pay for.
        const LEAST_ROWS: usize = 128;
        let rows = (a.len() / k).div_ceil(rayon::current_num_threads()).max(LEAST_ROWS);
        let tasks = a.par_chunks(rows * k).zip(c.par_chunks_mut(rows * (b.len() / k)));
        tasks.for_each(|(a, c)| S::multiply(a, b, c, k));
    }
    #[cfg(not(feature = "rayon"))]
    S::multiply(a, b, c, k);
}
