//! Composable Kernel's tile window on the host, for all threads at once. It gives the results of
//! `<tilewright/tile_window.cuh>`.

use core::ops::{Deref, DerefMut};

use super::described::{Described, filled};
use crate::error::Error;
use crate::layout::descriptor::{ANY_RANK, Descriptor, Distribution, IndexList};
use crate::{ensure, error};

/// The values that each thread holds of a tile.
#[derive(Clone, Debug, PartialEq)]
pub struct DistributedTile<'a, T, const X: usize = ANY_RANK> {
    distribution: &'a Distribution<X>,
    /// Thread by thread.
    values: Vec<T>,
}

impl<'a, T: Copy, const X: usize> DistributedTile<'a, T, X> {
    /// A tile that holds `value` everywhere, unless it is too large to allocate.
    pub fn new(distribution: &'a Distribution<X>, value: T) -> Result<Self, Error> {
        let len = distribution.threads().saturating_mul(distribution.values());
        Ok(Self { distribution, values: filled(len, value)? })
    }

    /// Its distribution.
    pub fn distribution(&self) -> &'a Distribution<X> {
        self.distribution
    }

    /// Each thread's values.
    pub fn threads(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.values.chunks_exact(self.distribution.values() as usize)
    }

    /// Calls `visit` with each thread, and the tile coordinate of each of its values in turn.
    pub fn sweep(&mut self, mut visit: impl FnMut(i64, &[i64], &mut T)) {
        // A coordinate is the thread's share plus the value's, so each share is found once.
        let share = |thread, value| self.distribution.at(thread, value).expect("both are in range");
        let steps: Vec<_> = (0..self.distribution.values()).map(|value| share(0, value)).collect();
        let mut coordinate = self.distribution.shape().to_vec();
        for (thread, values) in (0..).zip(self.values.chunks_exact_mut(steps.len())) {
            let origin = share(thread, 0);
            for (step, value) in steps.iter().zip(values) {
                let shares = origin.as_slice().iter().zip(step.as_slice());
                coordinate.iter_mut().zip(shares).for_each(|(index, (a, b))| *index = a + b);
                visit(thread, &coordinate, value);
            }
        }
    }

    /// Converts each value.
    pub fn map<U>(&self, convert: impl FnMut(T) -> U) -> DistributedTile<'a, U, X> {
        let values = self.values.iter().copied().map(convert).collect();
        DistributedTile { distribution: self.distribution, values }
    }

    /// Reorders each thread's values for `target`, which may differ only in the order of Y.
    pub fn shuffle<'b>(
        &self,
        target: &'b Distribution<X>,
    ) -> Result<DistributedTile<'b, T, X>, Error> {
        let sources: Vec<_> = self.distribution.shuffle_into(target)?.offsets().collect();
        let values =
            self.threads().flat_map(|values| sources.iter().map(|&from| values[from as usize]));
        Ok(DistributedTile { distribution: target, values: values.collect() })
    }
}

/// A distributed tile's place in a tensor. It may hang over any edge: there, and in the tensor's
/// own padding, a load gives a chosen value and a store does nothing.
///
/// ```
/// use tilewright::layout::descriptor::{Descriptor, Distribution, Encoding};
/// use tilewright::tensor::{Described, TileWindow};
///
/// // Two threads, each with every other element of four.
/// let raked = Distribution::<1>::new(&Encoding {
///     replicas: &[],
///     factors: &[&[2, 2]],
///     thread_majors: &[&[1]],
///     thread_minors: &[&[1]],
///     value_majors: &[1],
///     value_minors: &[0],
/// })?;
/// let (five, mut data) = (Descriptor::packed(&[5])?, [1, 2, 3, 4, 5]);
/// let mut window = TileWindow::new(Described::new(&mut data[..], &five)?, &raked, &[2])?;
///
/// let tile = window.load(0)?;
/// assert!(tile.threads().eq([[3, 5], [4, 0]]));
/// window.move_by(&[-3])?;
/// window.store(&tile.map(|value| 10 * value))?;
/// assert_eq!(data, [40, 50, 0, 4, 5]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Debug)]
pub struct TileWindow<'a, S, const X: usize = ANY_RANK> {
    view: Described<'a, S, X>,
    distribution: &'a Distribution<X>,
    origin: IndexList,
}

impl<'a, T: Copy, S: Deref<Target = [T]>, const X: usize> TileWindow<'a, S, X> {
    /// The window whose first corner is at `origin`. All three must have the same rank.
    pub fn new(
        view: Described<'a, S, X>,
        distribution: &'a Distribution<X>,
        origin: &[i64],
    ) -> Result<Self, Error> {
        let (tile, tensor) = (distribution.shape(), view.descriptor().shape());
        ensure!(
            tile.len() == tensor.len(),
            Incompatible,
            "a tile of ",
            tile,
            " cannot lie in a tensor of ",
            tensor
        );
        let mut window = Self { view, distribution, origin: IndexList::zeros(tile.len()) };
        window.move_by(origin)?;
        Ok(window)
    }

    /// Where its first corner is.
    pub fn origin(&self) -> &[i64] {
        self.origin.as_slice()
    }

    /// Adds a step to the origin.
    pub fn move_by(&mut self, step: &[i64]) -> Result<(), Error> {
        self.view.descriptor().map.top.list.check_rank_of(step)?;
        self.origin = self.origin.plus(step)?;
        Ok(())
    }

    /// Reads the tile, with `padding` wherever there is no element.
    pub fn load(&self, padding: T) -> Result<DistributedTile<'a, T, X>, Error> {
        let values = Described::new(&*self.view.data, &self.by_thread()?)?.to_vec(padding)?;
        Ok(DistributedTile { distribution: self.distribution, values })
    }

    /// The map from (thread, value) to the tensor's memory.
    fn by_thread(&self) -> Result<Descriptor<2>, Error> {
        let tile = self.view.descriptor().window(self.origin(), self.distribution.shape())?;
        tile.adapt(self.distribution.adaptor())
    }
}

impl<T: Copy, S: DerefMut<Target = [T]>, const X: usize> TileWindow<'_, S, X> {
    /// Writes a tile of this window's distribution. Of several replicas, the last one wins.
    pub fn store(&mut self, tile: &DistributedTile<'_, T, X>) -> Result<(), Error> {
        self.update(tile, |element, value| *element = value)
    }

    /// Calls `update` with each element and each value that is held of it, one for each replica.
    pub fn update<U: Copy>(
        &mut self,
        tile: &DistributedTile<'_, U, X>,
        mut update: impl FnMut(&mut T, U),
    ) -> Result<(), Error> {
        if tile.distribution.adaptor() != self.distribution.adaptor() {
            let (theirs, ours) = (tile.distribution.to_layout()?, self.distribution.to_layout()?);
            return Err(error!(
                Incompatible,
                "a tile distributed as ", theirs, " does not fit a window distributed as ", ours
            ));
        }
        let by_thread = self.by_thread()?;
        Described::new(&mut *self.view.data, &by_thread)?
            .update(&tile.values, |element, &value| update(element, value))
    }
}
