//! The indices of a product, in the order of its output: what every form is first reduced to.

use crate::error::Error;
use crate::kernels::specs::gemm::{Groups, PaddedAxis, Slide};
use crate::layout::Strided;
use crate::{ensure, error};

/// The list that an index belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Batch,
    Row,
    Column,
    Depth,
}

/// One index, with its stride in each input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Index {
    pub role: Role,
    pub len: usize,
    pub a: isize,
    pub b: isize,
    pub slides: Option<Slide>,
}

impl Index {
    pub fn new(role: Role, len: usize, a: isize, b: isize) -> Self {
        Self { role, len, a, b, slides: None }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Indices {
    /// One for each axis of the output, and then those that are summed.
    pub all: Vec<Index>,
    pub padded: Vec<PaddedAxis>,
    pub groups: Option<Groups>,
}

impl Indices {
    pub fn matmul(a: &Strided, b: &Strided, d: &Strided) -> Result<Self, Error> {
        let misfit = || misfit(a, b, d, "[..,M,K], [..,K,N] and [..,M,N]");
        let (&[.., m, k], &[.., b_k, n], [batch @ .., d_m, d_n]) =
            (a.lengths(), b.lengths(), d.lengths())
        else {
            return Err(misfit());
        };
        if (k, m, n) != (b_k, *d_m, *d_n) {
            return Err(misfit());
        }
        let broadcast = |input: &Strided, matrix: [usize; 2]| {
            input.broadcast(&[batch, &matrix].concat()).map_err(|_| misfit())
        };
        let (a, b) = (broadcast(a, [m, k])?, broadcast(b, [k, n])?);
        let (a, b, rank) = (a.strides(), b.strides(), batch.len());
        let batches = (0..rank).map(|axis| Index::new(Role::Batch, batch[axis], a[axis], b[axis]));
        let all = batches.chain(matrix([m, n, k], &a[rank..], &b[rank..])).collect();
        Ok(Self { all, ..Self::default() })
    }

    pub fn grouped(a: &Strided, b: &Strided, d: &Strided) -> Result<Self, Error> {
        match (a.lengths(), b.lengths()) {
            (&[m, k], &[count, b_k, n]) if k == b_k && d.lengths() == [m, n] => Ok(Self {
                all: matrix([m, n, k], a.strides(), &b.strides()[1..]).to_vec(),
                groups: Some(Groups { count, b: b.strides()[0] }),
                padded: Vec::new(),
            }),
            _ => Err(misfit(a, b, d, "[M,K], [G,K,N] and [M,N]")),
        }
    }

    /// The indices of one role, each with its place in the whole list.
    pub fn of(&self, role: Role) -> impl Iterator<Item = (usize, &Index)> {
        self.all.iter().enumerate().filter(move |(_, index)| index.role == role)
    }

    /// The number of values that the indices of one role take together.
    pub fn size(&self, role: Role) -> usize {
        self.of(role).fold(1, |size, (_, index)| size.saturating_mul(index.len))
    }

    pub fn output_lengths(&self) -> Vec<usize> {
        self.all.iter().filter(|index| index.role != Role::Depth).map(|index| index.len).collect()
    }

    pub fn check_output(&self, operation: &str, d: &Strided) -> Result<(), Error> {
        let lengths = self.output_lengths();
        ensure!(
            lengths == d.lengths(),
            Incompatible,
            "the ",
            operation,
            " gives ",
            lengths.as_slice(),
            ", but the output is ",
            d.lengths()
        );
        Ok(())
    }
}

fn matrix([m, n, k]: [usize; 3], a: &[isize], b: &[isize]) -> [Index; 3] {
    [
        Index::new(Role::Row, m, a[0], 0),
        Index::new(Role::Column, n, 0, b[1]),
        Index::new(Role::Depth, k, a[1], b[0]),
    ]
}

fn misfit(a: &Strided, b: &Strided, d: &Strided, rule: &str) -> Error {
    let [a, b, d] = [a, b, d].map(Strided::lengths);
    error!(Incompatible, "cannot multiply ", a, " by ", b, " into ", d, ": they must be ", rule)
}
