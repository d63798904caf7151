//! A test buffer that shows stray reads and writes.

use core::ops::{Deref, DerefMut, Range};

use super::{View, ViewMut};
use crate::element::Plain;
use crate::error;
use crate::error::Error;
use crate::layout::Strided;

/// All ones is a NaN in every floating-point format.
const NAN_BYTE: u8 = 0xFF;
/// Differs from an input's poison, so that a copy from one margin to the other shows.
const OUTPUT_MARGIN_BYTE: u8 = 0xA5;

/// A buffer between two poisoned margins. It dereferences to the part between them.
///
/// For a kernel, upload [`whole`](Self::whole), hand it the part at [`range`](Self::range),
/// download into [`whole_mut`](Self::whole_mut) and [`check`](Self::check).
///
/// ```
/// use tilewright::layout::Strided;
/// use tilewright::tensor::Guarded;
///
/// let pitched = Strided::new(&[2, 3], &[4, 1], 0)?;
/// let mut output = Guarded::<f32>::output(8);
/// output.view_mut(pitched)?.fill(1.0);
/// output.check_outside(&pitched)?;
///
/// output[3] = 0.0;
/// assert!(output.check_outside(&pitched).is_err());
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Guarded<T> {
    whole: Vec<T>,
    margin_byte: u8,
}

impl<T: Plain> Guarded<T> {
    /// The elements in each margin. On a device, the buffer stays aligned to 256 bytes.
    pub const MARGIN: usize = 1024;

    /// `len` elements of all-ones bits, so that a float which is never written is a NaN.
    pub fn output(len: usize) -> Self {
        Self::poisoned(len, OUTPUT_MARGIN_BYTE)
    }

    /// A copy of `data` between margins of all-ones bits, so that a stray read of a float is a NaN.
    pub fn input(data: &[T]) -> Self {
        let mut buffer = Self::poisoned(data.len(), NAN_BYTE);
        buffer.copy_from_slice(data);
        buffer
    }

    fn poisoned(len: usize, margin_byte: u8) -> Self {
        let whole = vec![T::from_repeated_byte(margin_byte); len.saturating_add(2 * Self::MARGIN)];
        let mut buffer = Self { whole, margin_byte };
        buffer.fill(T::from_repeated_byte(NAN_BYTE));
        buffer
    }

    /// Where the buffer lies in [`whole`](Self::whole).
    pub fn range(&self) -> Range<usize> {
        Self::MARGIN..self.whole.len() - Self::MARGIN
    }

    /// The buffer with its margins.
    pub fn whole(&self) -> &[T] {
        &self.whole
    }

    /// The mutable form of [`whole`](Self::whole).
    pub fn whole_mut(&mut self) -> &mut [T] {
        &mut self.whole
    }

    /// Views the buffer.
    pub fn view(&self, layout: Strided) -> Result<View<'_, T>, Error> {
        View::new(self, layout)
    }

    /// The mutable form of [`view`](Self::view).
    pub fn view_mut(&mut self, layout: Strided) -> Result<ViewMut<'_, T>, Error> {
        ViewMut::new(self, layout)
    }

    /// Succeeds if both margins are untouched.
    ///
    /// # Errors
    /// Counts the changed elements and names the first, relative to the start of the buffer.
    pub fn check(&self) -> Result<(), Error> {
        let Range { start, end } = self.range();
        self.check_poison((0..start).chain(end..self.whole.len()), self.margin_byte, "the margins")
    }

    /// Succeeds if an [`output`](Self::output) is untouched outside `layout`: in the margins, and
    /// in every gap.
    pub fn check_outside(&self, layout: &Strided) -> Result<(), Error> {
        self.check()?;
        let mut reached = vec![false; self.len()];
        ViewMut::new(&mut reached, *layout)?.fill(true);
        let gaps = self.range().zip(reached).filter(|(_, reached)| !reached).map(|(at, _)| at);
        self.check_poison(gaps, NAN_BYTE, "the gaps")
    }

    fn check_poison(
        &self,
        at: impl Iterator<Item = usize>,
        byte: u8,
        place: &str,
    ) -> Result<(), Error> {
        let poison = T::from_repeated_byte(byte);
        let mut changed = at.filter(|&at| self.whole[at].as_bytes() != poison.as_bytes());
        let Some(first) = changed.next() else { return Ok(()) };
        Err(error!(
            OutOfRange,
            format_args!(
                "{} elements were written in {place} of a buffer of {}; the first, at offset {}, holds {:?}",
                changed.count() + 1,
                self.len(),
                first as isize - Self::MARGIN as isize,
                self.whole[first]
            )
        ))
    }
}

impl<T: Plain> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.whole[self.range()]
    }
}

impl<T: Plain> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let range = self.range();
        &mut self.whole[range]
    }
}
