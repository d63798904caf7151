//! A whole copy, and its cut into launches.

use super::job::{Element, Job, Operand};
use super::launch::{Launch, SMALL_BYTES};
use crate::error::Error;
use crate::layout::{CopyPiece, Format, Properties, Strided, for_each_copy_piece};

/// All that decides how a copy is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// Where the elements are.
    pub src: Format,
    /// Where they go.
    pub dst: Format,
    /// What happens on the way.
    pub element: Element,
    /// The addresses of the source's buffer and of the destination's. Only their remainders by 128
    /// matter, and those of whole allocations are 0.
    pub addresses: [u64; 2],
}

impl Request {
    /// The launches that write each element of the destination. An empty copy has none.
    ///
    /// # Errors
    /// If the lengths differ, or the destination may overlap itself.
    #[doc(hidden)]
    pub fn plan(&self, card: &Properties) -> Result<Vec<Launch>, Error> {
        self.dst.stored().check_no_overlap()?;
        let mut pieces = Vec::with_capacity(8);
        for_each_copy_piece(&self.src, &self.dst, |piece| {
            pieces.push(*piece);
            Ok::<_, Error>(())
        })?;
        let (mut launches, mut rest) = (Vec::with_capacity(pieces.len()), &pieces[..]);
        while let [piece, ..] = rest {
            let mut count = 1;
            match self.with_border(rest) {
                Some((job, together)) if let Ok(launch) = &Launch::plan(&job, card) => {
                    launches.push(*launch);
                    count = together;
                }
                _ => match &Launch::plan(&self.job(piece, (0, 0)), card) {
                    Ok(launch) => launches.push(*launch),
                    Err(error) => return Err(*error),
                },
            }
            rest = &rest[count..];
        }
        Ok(launches)
    }

    /// One job for the first few pieces, and their number, if they are rows with the padding at
    /// their ends. Apart, each would write a part of every sector.
    fn with_border<'a>(&self, pieces: &'a [CopyPiece]) -> Option<(Job<'a>, usize)> {
        let middle = usize::from(pieces[0].src.is_none());
        let rows = pieces.get(middle).filter(|piece| piece.src.is_some())?;
        let before = if middle == 0 { 0 } else { adjoining(&pieces[0].dst, &rows.dst)?.0 };
        let next = pieces.get(middle + 1).filter(|piece| piece.src.is_none());
        let after = next.and_then(|next| adjoining(&rows.dst, &next.dst)).map_or(0, |both| both.1);
        let count = middle + 1 + usize::from(after > 0);
        let elements: usize = pieces[..count].iter().map(|piece| piece.dst.size()).sum();
        let (from, to) = self.element.sizes();
        let small = elements.saturating_mul(from.max(to)) < SMALL_BYTES as usize;
        (count > 1 && !small).then(|| (self.job(rows, (before, after)), count))
    }

    fn job<'a>(&self, piece: &'a CopyPiece, border: (usize, usize)) -> Job<'a> {
        let operand = |layout, format: &Format, address| Operand {
            layout,
            swizzle: format.swizzle(),
            address,
            len: format.span().end,
        };
        Job {
            src: piece.src.as_ref().map(|layout| operand(layout, &self.src, self.addresses[0])),
            dst: operand(&piece.dst, &self.dst, self.addresses[1]),
            element: self.element,
            border,
        }
    }
}

/// The lengths of the contiguous rows of two pieces, if each row of `second` goes on from one of
/// `first`.
fn adjoining(first: &Strided, second: &Strided) -> Option<(usize, usize)> {
    let (lengths, others) = (first.lengths(), second.lengths());
    let along = (0..first.rank()).find(|&axis| {
        first.strides()[axis] == 1
            && second.offset() == first.offset() + lengths[axis]
            && (0..first.rank()).all(|d| d == axis || lengths[d] == others[d])
    })?;
    Some((lengths[along], others[along]))
}
