//! Turns a run's buffers into checked device addresses.

use std::ops::Range;

use crate::codegen::{In, Out};
use crate::cuda::{Buffer, BufferMut, Launcher, Result};
use crate::element::{Scalar, ScalarKind};
use crate::ensure;
use crate::kernels::specs::gemm::{
    Addresses, Checked, HookOperands, HookVector, Memory, Operands, Readable, Vector, Writable,
};
use crate::layout::{Strided, context};

/// The [`Memory`] of cudarc's buffers.
#[derive(Debug)]
pub enum Device {}

/// A [`Buffer`] of any type.
pub trait Source<T> {
    fn size(&self) -> usize;
    fn read<'a>(&'a self, launcher: &mut Launcher<'a>) -> Result<In<T>>;
}

/// A [`BufferMut`] of any type.
pub trait Sink<T>: Source<T> {
    fn write<'a>(&'a mut self, launcher: &mut Launcher<'a>) -> Result<Out<T>>;
}

impl<T, S: Buffer<T>> Source<T> for S {
    fn size(&self) -> usize {
        self.len()
    }

    fn read<'a>(&'a self, launcher: &mut Launcher<'a>) -> Result<In<T>> {
        launcher.read(self)
    }
}

impl<T, S: BufferMut<T>> Sink<T> for S {
    fn write<'a>(&'a mut self, launcher: &mut Launcher<'a>) -> Result<Out<T>> {
        launcher.write(self)
    }
}

impl Memory for Device {
    type Ref<'a, T: 'a> = &'a dyn Source<T>;
    type Mut<'a, T: 'a> = &'a mut dyn Sink<T>;

    fn len<T>(data: &Self::Ref<'_, T>) -> usize {
        data.size()
    }
}

impl<'a, T: 'a, S: Buffer<T>> Readable<'a, T, Device> for &'a S {
    fn into_ref(self) -> &'a dyn Source<T> {
        self
    }
}

impl<'a, T: 'a, S: BufferMut<T>> Writable<'a, T, Device> for &'a mut S {
    fn into_mut(self) -> &'a mut dyn Sink<T> {
        self
    }
}

/// Where one run's buffers start. Each is long enough, and the output overlaps no other.
#[derive(Clone)]
pub(super) struct Binding {
    /// `c` is `d` where the product accumulates.
    pub starts: Addresses,
    pub hook: HookOperands,
    pub reads_addend: bool,
}

impl Binding {
    /// Checks `operands`, and leaves their buffers borrowed by `launcher`.
    pub fn new<'l, 'a: 'l, A: Scalar, B: Scalar, D: Scalar>(
        checked: &Checked,
        launcher: &mut Launcher<'l>,
        operands: Operands<'a, A, B, D, Device>,
    ) -> Result<Self> {
        let [alpha, beta] = checked.check_operands(&operands)?;
        let (product, reads_addend) = (&checked.product, checked.reads_addend(beta));
        check_length("D", &product.d, operands.d.size())?;
        let d = operands.d.write(launcher)?.address();
        let mut inputs = Inputs { launcher, output: bytes::<D>(d, product.d.span()) };
        let mut starts = Addresses { d, ..Addresses::default() };
        starts.a = inputs.tensor("A", operands.a, &product.a)?;
        starts.b = inputs.tensor("B", operands.b, &product.b)?;
        if let Some(second) = operands.second {
            starts.second = inputs.tensor("`second`", second, &product.b)?;
        }
        starts.c = match operands.addend.zip(checked.addend_tensor()) {
            Some((addend, layout)) => inputs.tensor("`addend`", addend, layout)?,
            None => d,
        };
        if let Some(counts) = operands.group_rows {
            starts.group_rows = inputs.read("`group_rows`", counts, 0..counts.size())?;
        }
        if let (Some([a, b]), Some(layouts)) = (operands.block_scales, &product.block_scales) {
            starts.a_scales = inputs.tensor("A's block scales", a, &layouts[0])?;
            starts.b_scales = inputs.tensor("B's block scales", b, &layouts[1])?;
        }
        let mut vector = |slot: usize| match operands.vectors[slot] {
            None => Ok(HookVector::constant(checked.absent_vector(slot))),
            Some(Vector::F32(data)) => inputs.vector(checked.vector_name(slot), data),
            Some(Vector::F16(data)) => inputs.vector(checked.vector_name(slot), data),
            Some(Vector::Bf16(data)) => inputs.vector(checked.vector_name(slot), data),
        };
        let bits = |scalar: f64| match checked.flavor.accumulator() {
            ScalarKind::F64 => scalar.to_bits(),
            ScalarKind::F32 => (scalar as f32).to_bits().into(),
            _ => (scalar as i32).cast_unsigned().into(),
        };
        let hook = HookOperands {
            scalar0: bits(alpha),
            scalar1: bits(beta),
            row0: vector(0)?,
            row1: vector(1)?,
            column0: vector(2)?,
            column1: vector(3)?,
        };
        Ok(Self { starts, hook, reads_addend })
    }

    /// Where each tensor's coordinate zero lies, given its offset in its buffer.
    pub fn addresses(&self, offsets: &Addresses) -> Addresses {
        let at = |start: u64, offset| if start == 0 { 0 } else { start.wrapping_add(offset) };
        let starts = &self.starts;
        Addresses {
            a: at(starts.a, offsets.a),
            b: at(starts.b, offsets.b),
            second: at(starts.second, offsets.second),
            c: if self.reads_addend { at(starts.c, offsets.c) } else { 0 },
            d: at(starts.d, offsets.d),
            group_rows: starts.group_rows,
            a_scales: at(starts.a_scales, offsets.a_scales),
            b_scales: at(starts.b_scales, offsets.b_scales),
        }
    }
}

struct Inputs<'b, 'l> {
    launcher: &'b mut Launcher<'l>,
    output: Range<u64>,
}

impl<'l> Inputs<'_, 'l> {
    fn tensor<T>(&mut self, name: &str, data: &'l dyn Source<T>, layout: &Strided) -> Result<u64> {
        check_length(name, layout, data.size())?;
        self.read(name, data, layout.span())
    }

    fn vector<T: Scalar>(&mut self, name: &str, data: &'l dyn Source<T>) -> Result<HookVector> {
        let start = In::from_address(self.read(name, data, 0..data.size())?);
        Ok(HookVector::new(start, T::KIND, data.size() == 1).expect("a vector holds floats"))
    }

    /// Borrowing keeps cudarc's own buffers apart, but not those made from foreign pointers.
    fn read<T>(&mut self, name: &str, data: &'l dyn Source<T>, span: Range<usize>) -> Result<u64> {
        let start = data.read(self.launcher)?.address();
        check_apart(name, &bytes::<T>(start, span), &self.output)?;
        Ok(start)
    }
}

fn bytes<T>(start: u64, span: Range<usize>) -> Range<u64> {
    let address = |offset: usize| start + (offset * size_of::<T>()) as u64;
    address(span.start)..address(span.end)
}

fn check_length(name: &str, layout: &Strided, len: usize) -> Result<(), crate::Error> {
    context!(layout.check_buffer(len), name);
    Ok(())
}

fn check_apart(name: &str, input: &Range<u64>, output: &Range<u64>) -> Result<(), crate::Error> {
    ensure!(
        input.start.max(output.start) >= input.end.min(output.end),
        Overlap,
        format_args!(
            "the output, at {output:#x?}, overlaps {name}, at {input:#x?}; to add to the output, \
             use `Product::accumulate`"
        )
    );
    Ok(())
}
