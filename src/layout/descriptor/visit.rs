//! Visits every coordinate of a descriptor that is known only at run time.

use super::Descriptor;
use super::batch::{Batch, Batches, Walk};
use crate::layout::index::Width;

/// Coordinates that follow each other, row-major, and are all padding or evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The offset of the first, or `None` if they are padding.
    pub start: Option<i64>,
    /// What each further one adds to the offset.
    pub stride: i64,
    /// How many there are: at least one.
    pub len: usize,
}

impl<const N: usize> Descriptor<N> {
    /// Calls `visit` with the offset of every coordinate, row-major; `None` is padding.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Option<i64>)) {
        self.for_each_run(
            #[inline(always)]
            |run| match run.start {
                Some(start) => {
                    (0..run.len as i64).for_each(|k| visit(Some(start + k * run.stride)))
                }
                None => (0..run.len).for_each(|_| visit(None)),
            },
        );
    }

    /// [`for_each`](Self::for_each), a run at a time, so that `visit` can work on slices.
    ///
    /// ```
    /// use tilewright::layout::descriptor::{Descriptor, right_pad};
    ///
    /// let padded: Descriptor<1> =
    ///     Descriptor::<1>::packed(&[100])?.transform(&[right_pad(100, 28).on(&[0], &[0])])?;
    /// let mut runs = Vec::new();
    /// padded.for_each_run(|run| runs.push((run.start, run.len)));
    /// assert_eq!(runs, [(Some(0), 100), (None, 28)]);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    #[inline]
    pub fn for_each_run(&self, visit: impl FnMut(Run)) {
        self.for_each_run_from(0, visit);
    }

    /// [`for_each_run`](Self::for_each_run), with offsets that count from `origin`.
    #[inline]
    pub(crate) fn for_each_run_from(&self, origin: i64, mut visit: impl FnMut(Run)) {
        let (mut narrow, mut wide);
        let batches: &mut dyn Batches = if self.program().width() == Width::Narrow {
            narrow = Walk::<u32>::new(&self.map, origin);
            &mut narrow
        } else {
            wide = Walk::<u64>::new(&self.map, origin);
            &mut wide
        };
        let (len, stride) = batches.start();
        if len == 1 && !self.may_pad() {
            // With a constant length, the caller's loop over the run disappears.
            while let Some(Batch { starts, .. }) = batches.next() {
                starts
                    .iter()
                    .for_each(|&start| visit(Run { start: Some(start), stride: 0, len: 1 }));
            }
            return;
        }
        while let Some(Batch { starts, parts: [befores, valids, afters] }) = batches.next() {
            if valids.is_empty() {
                starts.iter().for_each(|&start| visit(Run { start: Some(start), stride, len }));
            }
            for ((&start, &before), (&valid, &after)) in
                starts.iter().zip(befores).zip(valids.iter().zip(afters))
            {
                if before > 0 {
                    visit(Run { start: None, stride, len: before });
                }
                if valid > 0 {
                    visit(Run { start: Some(start), stride, len: valid });
                }
                if after > 0 {
                    visit(Run { start: None, stride, len: after });
                }
            }
        }
    }
}
