//! The run-time layout of a view.

use core::fmt;
use core::ops::Range;

use crate::error::{Error, Message, Piece};
use crate::layout::Layout;
use crate::{ensure, error, tri};

pub(super) const MAX_RANK: usize = Strided::MAX_RANK;

/// Lengths, signed strides and an offset, all in elements. Coordinate `c` lies at
/// `offset + Σ c[d] * strides[d]`. Where order matters, the **last** dimension is fastest.
///
/// Its size and every offset that it reaches lie in `0..isize::MAX`, so arithmetic on them cannot
/// overflow. It prints as `[lengths]:[strides]+offset`.
///
/// ```
/// use tilewright::layout::Strided;
///
/// let nchw = Strided::row_major(&[2, 3, 4, 5])?;
/// let nhwc = nchw.permute(&[0, 2, 3, 1])?.slice(0, 1..2)?;
/// assert_eq!(nhwc.to_string(), "[1,4,5,3]:[60,5,1,20]+60");
/// assert_eq!(nhwc.span(), 60..120);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Strided {
    // Entries past the rank are zero, so that the derived comparisons hold.
    pub(super) lengths: [usize; MAX_RANK],
    pub(super) strides: [isize; MAX_RANK],
    pub(super) offset: usize,
    pub(super) rank: u8,
    // What `checked` derives from the above, so that a loop over a small view starts at once.
    row_major: bool,
    may_overlap: bool,
    dense: bool,
    size: usize,
    start: usize,
    end: usize,
}

impl Strided {
    /// The most dimensions that a layout has.
    pub const MAX_RANK: usize = 16;

    /// The layout of rank 0, which has one element.
    pub const SCALAR: Self = Self {
        lengths: [0; MAX_RANK],
        strides: [0; MAX_RANK],
        offset: 0,
        rank: 0,
        row_major: true,
        may_overlap: false,
        dense: true,
        size: 1,
        start: 0,
        end: 1,
    };

    /// A layout whose coordinate zero lies at `offset`. Lengths and strides may be zero.
    ///
    /// # Errors
    /// If the lists differ in length or pass [`MAX_RANK`](Self::MAX_RANK), if an offset would be
    /// negative, or if the size or an offset overflows.
    #[inline]
    pub const fn new(lengths: &[usize], strides: &[isize], offset: usize) -> Result<Self, Error> {
        ensure!(
            lengths.len() == strides.len(),
            Invalid,
            "lengths ",
            lengths,
            " and strides ",
            strides,
            " differ in rank"
        );
        let mut layout = tri!(Self::with_lengths(lengths));
        layout.strides.split_at_mut(strides.len()).0.copy_from_slice(strides);
        layout.offset = offset;
        layout.checked()
    }

    /// [`new`](Self::new) from lists of any integer types, such as candle's `usize` strides or
    /// PyTorch's `i64` lengths.
    ///
    /// ```
    /// use tilewright::layout::Strided;
    ///
    /// let layout = Strided::from_integers(&[2_i64, 3], &[1_usize, 2], 0)?;
    /// assert_eq!(layout, Strided::column_major(&[2, 3])?);
    /// assert!(Strided::from_integers(&[-1], &[1], 0).is_err());
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn from_integers<L, S>(lengths: &[L], strides: &[S], offset: usize) -> Result<Self, Error>
    where
        L: Copy + fmt::Display + TryInto<usize>,
        S: Copy + fmt::Display + TryInto<isize>,
    {
        let (converted, steps) = (convert(lengths, "length")?, convert(strides, "stride")?);
        Self::new(&converted[..lengths.len()], &steps[..strides.len()], offset)
    }

    /// The packed layout whose last dimension is fastest.
    #[inline]
    pub const fn row_major(lengths: &[usize]) -> Result<Self, Error> {
        Self::packed(lengths, true)
    }

    /// The packed layout whose first dimension is fastest.
    #[inline]
    pub const fn column_major(lengths: &[usize]) -> Result<Self, Error> {
        Self::packed(lengths, false)
    }

    /// A CuTe-style layout whose index 0 lies at `offset`. Mode `i` becomes dimension `i`; a nested
    /// mode becomes one dimension for each leaf, slowest first.
    pub const fn from_layout(layout: &Layout, offset: usize) -> Result<Self, Error> {
        let leaves = layout.sizes().len();
        ensure!(leaves <= MAX_RANK, Limit, *layout, " has more than ", MAX_RANK, " leaves");
        let mut result = Self { offset, ..Self::SCALAR };
        let mut mode = 0;
        while mode < layout.rank() {
            let part = tri!(layout.mode(mode));
            let mut leaf = part.sizes().len();
            while leaf > 0 {
                leaf -= 1;
                let (length, stride) = (part.sizes()[leaf], part.strides()[leaf]);
                let fits = length as isize as i64 == length && stride as isize as i64 == stride;
                ensure!(fits, Overflow, *layout, " overflows this machine's addresses");
                result.lengths[result.rank()] = length as usize;
                result.strides[result.rank()] = stride as isize;
                result.rank += 1;
            }
            mode += 1;
        }
        result.checked()
    }

    const fn packed(lengths: &[usize], last_fastest: bool) -> Result<Self, Error> {
        let mut layout = tri!(Self::with_lengths(lengths));
        let (mut stride, mut i) = (1_isize, 0);
        while i < lengths.len() {
            let d = if last_fastest { lengths.len() - 1 - i } else { i };
            layout.strides[d] = stride;
            // `checked` refuses the size wherever this saturates.
            stride = stride.saturating_mul(if lengths[d] == 0 { 1 } else { lengths[d] as isize });
            i += 1;
        }
        layout.checked()
    }

    /// The layout that gives each coordinate's row-major position.
    #[inline]
    pub const fn positions(&self) -> Self {
        let (lengths, rank, size) = (self.lengths, self.rank, self.size);
        let mut layout = Self { lengths, rank, size, end: size, ..Self::SCALAR };
        let (mut stride, mut d) = (1, self.rank());
        while d > 0 {
            d -= 1;
            layout.strides[d] = stride as isize;
            stride *= if self.lengths[d] == 0 { 1 } else { self.lengths[d] };
        }
        layout
    }

    /// A draft with zero strides, to be finished by [`checked`](Self::checked).
    #[inline]
    pub(super) const fn with_lengths(lengths: &[usize]) -> Result<Self, Error> {
        let rank = lengths.len();
        tri!(check_rank(rank));
        let mut layout = Self::SCALAR;
        layout.lengths.split_at_mut(rank).0.copy_from_slice(lengths);
        layout.rank = rank as u8;
        Ok(layout)
    }

    /// Checks a draft and derives its other fields.
    pub(super) const fn checked(mut self) -> Result<Self, Error> {
        tri!(self.check());
        Ok(self)
    }

    /// [`checked`](Self::checked), in place.
    pub(super) const fn check(&mut self) -> Result<(), Error> {
        const LIMIT: u128 = isize::MAX as u128;
        // As in ndarray, an empty layout's other lengths must have a product that fits too.
        let (mut product, mut empty) = (1_u128, false);
        let (mut low, mut high) = (self.offset as i128, self.offset as i128);
        self.row_major = true;
        let mut d = self.rank();
        while d > 0 {
            d -= 1;
            let (length, stride) = (self.lengths[d], self.strides[d] as i128);
            empty |= length == 0;
            if length > 1 {
                self.row_major &= stride == product as i128;
                product = product as usize as u128 * length as u128;
                ensure!(product <= LIMIT, Overflow, "the size of ", self.lengths(), " overflows");
                let reach = stride * (length - 1) as i128;
                if reach < 0 { low += reach } else { high += reach }
            }
        }
        ensure!(high - low < LIMIT as i128, Overflow, "the span of ", *self, " overflows");
        ensure!(high < LIMIT as i128, Overflow, "the offsets of ", *self, " overflow");
        if empty {
            (self.size, self.start, self.end) = (0, 0, 0);
            self.row_major = true;
        } else {
            ensure!(low >= 0, OutOfRange, *self, " reaches offset ", low, ", before its buffer");
            (self.size, self.start, self.end) = (product as usize, low as usize, high as usize + 1);
        }
        self.may_overlap = !self.row_major && !self.strides_nest();
        self.dense = !self.may_overlap && self.end - self.start == self.size;
        Ok(())
    }

    /// Whether each stride steps over everything that the smaller ones reach together.
    const fn strides_nest(&self) -> bool {
        let mut d = 0;
        while d < self.rank() {
            let stride = self.strides[d].unsigned_abs();
            let (mut reach, mut other) = (0, 0);
            while other < self.rank() {
                let smaller = self.strides[other].unsigned_abs();
                if other != d && smaller <= stride {
                    reach += smaller * (self.lengths[other] - 1);
                }
                other += 1;
            }
            if self.lengths[d] > 1 && reach >= stride {
                return false;
            }
            d += 1;
        }
        true
    }

    /// The number of dimensions.
    #[inline]
    pub const fn rank(&self) -> usize {
        // The bound always holds; saying so removes a check from every slice of the lists.
        if self.rank as usize <= MAX_RANK { self.rank as usize } else { MAX_RANK }
    }

    /// The length of each dimension.
    #[inline]
    pub const fn lengths(&self) -> &[usize] {
        self.lengths.split_at(self.rank()).0
    }

    /// The stride of each dimension.
    #[inline]
    pub const fn strides(&self) -> &[isize] {
        self.strides.split_at(self.rank()).0
    }

    /// Where coordinate zero lies.
    #[inline]
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// The number of coordinates.
    #[inline]
    pub const fn size(&self) -> usize {
        self.size
    }

    /// Whether some length is zero.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// From the least offset reached to one past the greatest; `0..0` if the layout is empty.
    #[inline]
    pub const fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// Whether the coordinates, last dimension fastest, lie at consecutive offsets.
    #[inline]
    pub const fn is_row_major(&self) -> bool {
        self.row_major
    }

    /// Whether each offset of the span is reached exactly once, in whatever order.
    #[inline]
    pub const fn is_dense(&self) -> bool {
        self.dense
    }

    /// False if no two coordinates share an offset. The test is conservative: it is also true of
    /// dimensions that interleave without meeting, such as `[2,3]:[3,2]`.
    #[inline]
    pub const fn may_overlap(&self) -> bool {
        self.may_overlap
    }

    /// Refuses a layout that [may overlap](Self::may_overlap) as the target of parallel writes.
    #[inline]
    pub const fn check_no_overlap(&self) -> Result<(), Error> {
        ensure!(
            !self.may_overlap,
            Overlap,
            "cannot write to ",
            *self,
            ": two of its coordinates may share an address"
        );
        Ok(())
    }

    /// Refuses a layout that reaches past a buffer of `len` elements.
    #[inline]
    pub const fn check_buffer(&self, len: usize) -> Result<(), Error> {
        if self.end <= len { Ok(()) } else { Err(past_buffer(self, self.end, len)) }
    }

    /// Where a coordinate lies, unless it is out of range or of another rank.
    #[inline]
    pub const fn offset_of(&self, coordinate: &[usize]) -> Option<usize> {
        if coordinate.len() != self.rank() {
            return None;
        }
        let (mut offset, mut d) = (self.offset, 0);
        while d < coordinate.len() {
            if coordinate[d] >= self.lengths[d] {
                return None;
            }
            offset = offset.wrapping_add_signed(coordinate[d] as isize * self.strides[d]);
            d += 1;
        }
        Some(offset)
    }
}

fn convert<T, U>(numbers: &[T], what: &str) -> Result<[U; MAX_RANK], Error>
where
    T: Copy + fmt::Display + TryInto<U>,
    U: Copy + Default,
{
    check_rank(numbers.len())?;
    let mut converted = [U::default(); MAX_RANK];
    for (to, &number) in converted.iter_mut().zip(numbers) {
        let unfit = |_| error!(OutOfRange, format_args!("{number} cannot be a {what}"));
        *to = number.try_into().map_err(unfit)?;
    }
    Ok(converted)
}

#[inline]
pub(super) const fn check_rank(rank: usize) -> Result<(), Error> {
    ensure!(rank <= MAX_RANK, Limit, "rank ", rank, " is past the limit of ", MAX_RANK);
    Ok(())
}

#[cold]
pub(super) const fn past_buffer(layout: &Strided, needed: usize, len: usize) -> Error {
    error!(OutOfRange, *layout, " needs a buffer of ", needed, " elements, but has one of ", len)
}

impl Piece<'_, Strided> {
    pub const fn write(self, message: &mut Message) {
        Piece::<&[usize]>(&self.0.lengths()).write(message);
        message.push_str(":");
        Piece::<&[isize]>(&self.0.strides()).write(message);
        if self.0.offset != 0 {
            message.push_str("+");
            message.push_int(self.0.offset as i128);
        }
    }
}
