//! What descriptors and adaptors share: a program between lengths, on which stages are stacked.

use super::MAX_RANK;
use super::formula::Values;
use super::list::{Extents, IndexList, require_rank};
use super::transform::{Kind, Transform};
use crate::error::Error;
use crate::layout::context;
use crate::layout::index::{Builder, Op, Program, Value, Width, each};
use crate::{ensure, tri};

/// A map from top indices to bottom indices. A stage is not kept: it is compiled into the program
/// at once, so a long chain of stages costs only what is left of it after simplification.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Map {
    pub program: Program,
    pub top: Extents,
    pub bottom: Extents,
    /// Where the bottom indices start: 0, unless a layout has negative offsets.
    pub lowest: i64,
    /// Whether 64 bits were asked for.
    pub is_wide: bool,
    pads: Pads,
}

/// Bits for the top dimensions that the last stage made with `pad`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Pads {
    all: u32,
    /// Those that pad by nothing, and so have left no guard.
    empty: u32,
}

impl Pads {
    const NONE: Self = Self { all: 0, empty: 0 };
}

/// A builder with one input for each length.
pub(super) const fn inputs(builder: &mut Builder, lengths: &Extents) -> Values {
    let mut inputs = [Builder::ZERO; MAX_RANK];
    each!(for k in 0..lengths.len() {
        inputs[k] = builder.input(k, lengths.get(k))
    });
    inputs
}

impl Map {
    pub const fn from_program(
        program: &Program,
        top: &Extents,
        bottom: &Extents,
        lowest: i64,
    ) -> Self {
        Self {
            program: *program,
            top: *top,
            bottom: *bottom,
            lowest,
            is_wide: false,
            pads: Pads::NONE,
        }
    }

    /// The map whose bottom indices are the first of `outputs`.
    pub const fn finish(
        builder: &mut Builder,
        outputs: &[Value],
        (top, bottom): (&Extents, &Extents),
        lowest: i64,
    ) -> Result<Self, Error> {
        each!(for k in 0..bottom.len() {
            builder.output(outputs[k], lowest, lowest + (bottom.get(k).get() - 1))
        });
        Ok(Self::from_program(&tri!(builder.finish()), top, bottom, lowest))
    }

    /// The words that its printed code computes in.
    pub const fn width(&self) -> Width {
        if self.is_wide { Width::Wide } else { self.program.width() }
    }

    /// This map under a new top, whose inputs `builder` has turned into `indices`.
    const fn under(
        &self,
        builder: &mut Builder,
        indices: &Values,
        top: &Extents,
        pads: Pads,
    ) -> Result<Self, Error> {
        let outputs = builder.call(&self.program, indices);
        let map = tri!(Self::finish(builder, &outputs, (top, &self.bottom), self.lowest));
        Ok(Self { is_wide: self.is_wide, pads, ..map })
    }

    /// This map after `upper`.
    pub const fn chain(&self, upper: &Self) -> Result<Self, Error> {
        let (given, taken) = (upper.bottom.values(), self.top.values());
        let mut fits = given.len() == taken.len();
        each!(for k in 0..given.len() {
            fits = fits && given[k] == taken[k]
        });
        ensure!(
            fits,
            Incompatible,
            "an adaptor onto lengths ",
            given,
            " cannot stand on lengths ",
            taken
        );
        let mut builder = Builder::new();
        let inputs = inputs(&mut builder, &upper.top);
        let indices = builder.call(&upper.program, &inputs);
        let map = tri!(self.under(&mut builder, &indices, &upper.top, upper.pads));
        Ok(Self { is_wide: self.is_wide || upper.is_wide, ..map })
    }

    /// This map after one stage of transforms, which must make `rank` dimensions.
    pub const fn transform(&self, stage: &[Transform], rank: usize) -> Result<Self, Error> {
        let lengths = self.top.values();
        let (mut top, mut pads) = (Extents::EMPTY, Pads::NONE);
        let (mut taken, mut made) = (0, 0);
        each!(for i in 0..stage.len() {
            let transform = &stage[i];
            let checked = self.check(transform, &mut taken, &mut made);
            let (numbers, upper) =
                context!(checked, "cannot apply ", *transform, " to lengths ", lengths);
            let dimensions = transform.upper.as_slice();
            each!(for k in 0..upper.len() {
                top.set(dimensions[k] as usize, upper.get(k))
            });
            if let Kind::Pad = transform.kind {
                let is_empty = numbers.at_launch == 0 && upper.get(0).get() == numbers.get(0).get();
                pads.all |= 1 << dimensions[0];
                pads.empty |= (is_empty as u32) << dimensions[0];
            }
        });
        context!(
            check_covered(taken, lengths.len(), "takes"),
            "cannot transform lengths ",
            lengths
        );
        context!(check_covered(made, top.len(), "makes"), "cannot transform lengths ", lengths);
        context!(top.list.check_lengths(rank), "cannot transform lengths ", lengths);

        let mut builder = Builder::new();
        let inputs = inputs(&mut builder, &top);
        let mut indices = [Builder::ZERO; MAX_RANK];
        each!(for i in 0..stage.len() {
            tri!(self.lower(&stage[i], &mut builder, &inputs, &mut indices))
        });
        Ok(context!(
            self.under(&mut builder, &indices, &top, pads),
            "cannot transform lengths ",
            lengths
        ))
    }

    /// Gives a transform's resolved numbers and its upper lengths, and marks its dimensions.
    const fn check(
        &self,
        transform: &Transform,
        taken: &mut u32,
        made: &mut u32,
    ) -> Result<(Extents, Extents), Error> {
        tri!(transform.check_wiring());
        tri!(mark(taken, &transform.lower, self.top.len(), "lower"));
        tri!(mark(made, &transform.upper, MAX_RANK, "upper"));
        let real = self.lower_lengths(transform);
        let numbers = tri!(transform.resolve(&real));
        let is_padded = self.pads.all >> transform.lower.values[0] & 1 == 1;
        Ok((numbers, tri!(transform.upper_lengths(&numbers, real.list.values[0], is_padded))))
    }

    const fn lower_lengths(&self, transform: &Transform) -> Extents {
        let mut lengths = Extents::EMPTY;
        each!(for k in 0..transform.lower.len() {
            lengths.set(k, self.top.get(transform.lower.values[k] as usize))
        });
        lengths
    }

    /// Sets the entries of `indices` that a checked transform computes from `inputs`.
    const fn lower(
        &self,
        transform: &Transform,
        builder: &mut Builder,
        inputs: &Values,
        indices: &mut Values,
    ) -> Result<(), Error> {
        let real = self.lower_lengths(transform);
        let mut upper = [Builder::ZERO; MAX_RANK];
        each!(for k in 0..transform.upper.len() {
            upper[k] = inputs[transform.upper.values[k] as usize]
        });
        let mut lower = transform.lower_indices(&tri!(transform.resolve(&real)), &upper, builder);
        if matches!(transform.kind, Kind::Embed)
            && self.pads.empty >> transform.lower.values[0] & 1 == 1
        {
            lower[0] = builder.apply_extent(Op::Guard, lower[0], real.get(0));
        }
        each!(for k in 0..transform.lower.len() {
            indices[transform.lower.values[k] as usize] = lower[k]
        });
        Ok(())
    }

    /// The bottom index of `index`, which has the top's rank; `None` outside or in padding.
    pub const fn bottom_index(&self, index: &[i64]) -> Option<IndexList> {
        let mut registers = [0; Program::MAX_STEPS];
        if !self.top.list.contains(index) || !self.program.run(index, &mut registers) {
            return None;
        }
        let mut bottom = IndexList::zeros(self.bottom.len());
        each!(for k in 0..self.bottom.len() {
            bottom.values[k] = registers[self.program.outputs()[k].index()]
        });
        Some(bottom)
    }

    /// [`Self::bottom_index`] of an array.
    pub const fn bottom_of_array<const N: usize>(&self, index: &[i64; N]) -> Option<IndexList> {
        const { require_rank(N) };
        self.bottom_index(index)
    }
}

const fn mark(
    seen: &mut u32,
    dimensions: &IndexList,
    rank: usize,
    side: &str,
) -> Result<(), Error> {
    each!(for k in 0..dimensions.len() {
        let dimension = dimensions.values[k] as usize;
        ensure!(
            dimension < rank,
            OutOfRange,
            side,
            " dimension ",
            dimension,
            " is not below ",
            rank
        );
        ensure!(
            *seen >> dimension & 1 == 0,
            Invalid,
            side,
            " dimension ",
            dimension,
            " is named twice"
        );
        *seen |= 1 << dimension;
    });
    Ok(())
}

const fn check_covered(seen: u32, rank: usize, verb: &str) -> Result<(), Error> {
    let missing = seen.trailing_ones() as usize;
    ensure!(missing == rank, Invalid, "no transform ", verb, " dimension ", missing);
    Ok(())
}

impl Map {
    /// `Debug`, for the type that wraps it.
    pub fn describe(&self, f: &mut core::fmt::Formatter<'_>, name: &str) -> core::fmt::Result {
        f.debug_struct(name)
            .field("top", &self.top.list)
            .field("bottom", &self.bottom.list)
            .field("program", &self.program)
            .finish()
    }
}
