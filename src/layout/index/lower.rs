//! The formulas of a CuTe-style layout.

use super::{Builder, Extent, Op, Program, Value, each};
use crate::error::Error;
use crate::layout::{Layout, SwizzledLayout};
use crate::{error, tri};

impl Program {
    /// The program of a layout whose one input is the flat index, first leaf fastest.
    pub const fn by_index(layout: &SwizzledLayout) -> Result<Self, Error> {
        let mut builder = Builder::new();
        let index = builder.input(0, Extent::fixed(layout.size()));
        let offset = builder.leaves(&layout.layout().coalesce(), index);
        builder.finish_layout(layout, offset)
    }

    /// The program of a layout with one input for each mode.
    pub const fn by_mode(layout: &SwizzledLayout) -> Result<Self, Error> {
        let mut builder = Builder::new();
        let mut offset = Builder::ZERO;
        each!(for k in 0..layout.layout().rank() {
            let mode = tri!(layout.layout().mode(k));
            let index = builder.input(k, Extent::fixed(mode.size()));
            let part = builder.leaves(&mode.coalesce(), index);
            offset = builder.add(offset, part);
        });
        builder.finish_layout(layout, offset)
    }
}

impl Builder {
    const fn leaves(&mut self, layout: &Layout, mut index: Value) -> Value {
        let mut offset = Self::ZERO;
        each!(for leaf in 0..layout.sizes().len() {
            let digit = self.divide(Op::Rem, index, layout.sizes()[leaf]);
            index = self.divide(Op::Div, index, layout.sizes()[leaf]);
            offset = self.add_multiple(offset, digit, layout.strides()[leaf]);
        });
        offset
    }

    const fn finish_layout(
        &mut self,
        layout: &SwizzledLayout,
        offset: Value,
    ) -> Result<Program, Error> {
        let start = self.constant(layout.start());
        let mut offset = self.add(offset, start);
        let (swizzle, (lowest, highest)) = (layout.swizzle(), layout.bounds());
        if !swizzle.is_none() {
            // The bits are read as a digit, so that the rules for division apply. That takes a
            // number that is not negative; adding whole periods changes none of the bits.
            let periods = if lowest < 0 { lowest.div_euclid(swizzle.period()) } else { 0 };
            let lift = -(periods as i128) * swizzle.period() as i128;
            if lift + highest as i128 > i64::MAX as i128 || lift > i64::MAX as i128 {
                return Err(error!(
                    Overflow,
                    "the offsets of ", *layout, " span more than i64 holds"
                ));
            }
            let lift = self.constant(lift as i64);
            let lifted = self.add(offset, lift);
            let first_read = swizzle.source_mask().trailing_zeros() as i64;
            let above = self.divide(Op::Div, lifted, 1 << first_read);
            let bits = self.divide(Op::Rem, above, 1 << swizzle.bits());
            let flips = self.add_multiple(Self::ZERO, bits, 1 << (first_read - swizzle.shift()));
            offset = self.apply(Op::Xor, offset, flips);
        }
        self.output(offset, lowest, highest);
        self.finish()
    }
}
