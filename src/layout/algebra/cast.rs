//! The same memory, in elements of another width.

use super::context;
use super::layout::{Layout, LayoutBuilder};
use crate::error::Error;
use crate::{ensure, error};

impl Layout {
    /// The layout in elements `factor` times wider, with the same nesting.
    ///
    /// **Law:** where the layout is made of whole wide elements, its offsets are exactly the parts
    /// of the result's. Each stride must divide `factor`, or be a multiple of it.
    pub const fn upcast(&self, factor: i64) -> Result<Self, Error> {
        Ok(context!(self.widen(factor), "cannot upcast ", *self, " by ", factor))
    }

    /// The layout in elements `factor` times narrower, with the same nesting.
    ///
    /// **Law:** the result's offsets are exactly the parts of this layout's. Exactly one leaf must
    /// have stride 1, and that leaf grows.
    pub const fn downcast(&self, factor: i64) -> Result<Self, Error> {
        Ok(context!(self.narrow(factor), "cannot downcast ", *self, " by ", factor))
    }

    const fn widen(&self, factor: i64) -> Result<Self, Error> {
        ensure!(factor > 0, Invalid, "the factor must be positive");
        let (mut shape, mut strides, mut leaf) = (self.shape, self.strides, 0);
        while leaf < shape.len {
            let (size, stride) = (shape.values[leaf], strides[leaf]);
            if stride % factor == 0 {
                strides[leaf] = stride / factor;
            } else if size == 1 {
                strides[leaf] = 1;
            } else if factor % stride == 0 {
                shape.values[leaf] = (size - 1) / (factor / stride.abs()) + 1;
                strides[leaf] = stride.signum();
            } else {
                let neither = "neither divides the other of stride ";
                return Err(error!(Incompatible, neither, stride, " and factor ", factor));
            }
            leaf += 1;
        }
        Self::checked(&shape, &strides)
    }

    const fn narrow(&self, factor: i64) -> Result<Self, Error> {
        ensure!(factor > 0, Invalid, "the factor must be positive");
        let (mut builder, mut grown, mut leaf) = (LayoutBuilder::new(), 0_usize, 0);
        while leaf < self.shape.len {
            let (size, stride) = (self.shape.values[leaf] as i128, self.strides[leaf] as i128);
            builder.open_like(self, leaf);
            if stride == 1 && size > 1 {
                builder.push(size * factor as i128, 1);
                grown += 1;
            } else {
                builder.push(size, stride * factor as i128);
            }
            builder.close_like(self, leaf);
            leaf += 1;
        }
        ensure!(grown == 1 || factor == 1, Incompatible, grown, " leaves have stride 1, not one");
        builder.finish()
    }
}
