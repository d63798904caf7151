//! A warp's tensor-core multiply.

use super::program::{Action, Role, Type, WARP};
use super::recorder::{Handle, mistake, record};
use super::{Context, Init, IntoValue, Locate, Value};
use crate::element::{Scalar, ScalarKind};
use crate::error::{Error, expect};
use crate::layout::atom::MmaAtom;

/// Which matrix of `C += A * B` a [`Fragment`] is. `K` is 16 for `f16` and `bf16`, and 32 for `i8`
/// and `u8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    /// 16 rows and `K` columns.
    A,
    /// `K` rows and 8 columns.
    B,
    /// 16 rows and 8 columns, of `f32` or `i32`.
    C,
}

/// A small matrix that is spread over the registers of a warp, as `mma.sync` wants it. Every copy
/// of it names the same registers.
#[derive(Debug)]
pub struct Fragment<T> {
    matrix: Matrix,
    /// This thread's elements, as the lanes of one variable.
    registers: Value<T>,
}

impl<T> Clone for Fragment<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Fragment<T> {}

/// The instruction for inputs of this size. Accumulators are the same for all.
fn atom(element_bytes: usize) -> MmaAtom {
    let bytes = element_bytes.min(2) as i64;
    expect(MmaAtom::mma_sync(16, 8, 32 / bytes, bytes))
}

impl Context {
    /// A fragment of zeros.
    #[track_caller]
    pub fn fragment<T: Scalar>(&mut self, matrix: Matrix) -> Fragment<T> {
        let zeros = Value::new(zeros(Type::Scalar(T::KIND), matrix));
        Fragment { matrix, registers: zeros.init(self) }
    }
}

impl<T: Scalar> Fragment<T> {
    /// Sets each element to `element(row, column)`.
    #[track_caller]
    pub fn fill<R: IntoValue<T>>(self, mut element: impl FnMut(Value<u32>, Value<u32>) -> R) {
        for (row, column, register) in elements(self.registers.handle, size_of::<T>(), self.matrix)
        {
            Value::<T>::new(register).assign(element(row, column));
        }
    }

    /// Calls `visit(row, column, element)` on each element that this thread holds. The element is
    /// a variable.
    #[track_caller]
    pub fn for_each(self, mut visit: impl FnMut(Value<u32>, Value<u32>, Value<T>)) {
        for (row, column, register) in elements(self.registers.handle, size_of::<T>(), self.matrix)
        {
            visit(row, column, Value::new(register));
        }
    }

    /// `self += a * b`. Every thread of the warp must take part. The interpreter rounds each sum
    /// once, so floats may differ from the device's in their last places.
    #[track_caller]
    pub fn add_product<I: Scalar>(self, a: Fragment<I>, b: Fragment<I>) {
        let registers = [a.registers.handle, b.registers.handle, self.registers.handle];
        multiply([a.matrix, b.matrix, self.matrix], registers);
    }
}

#[track_caller]
fn zeros(ty: Type, matrix: Matrix) -> Handle {
    use ScalarKind::*;
    record(|recorder| {
        let MmaAtom { a, b, c, .. } = atom(ty.size());
        let layout = match (matrix, ty) {
            (Matrix::A, Type::Scalar(F16 | Bf16 | I8 | U8)) => a,
            (Matrix::B, Type::Scalar(F16 | Bf16 | I8 | U8)) => b,
            (Matrix::C, Type::Scalar(F32 | I32)) => c,
            _ => {
                let rule = "A and B hold f16, bf16, i8 or u8, and C holds f32 or i32";
                return Err(mistake!(Hardware, "fragment {matrix:?} cannot hold {ty}: {rule}"));
            }
        };
        whole_warps(recorder.program.threads)?;
        let zero = recorder.node(ty, Role::Constant(0));
        Ok(recorder.value(vec![zero; layout.size() as usize / WARP]))
    })
}

fn whole_warps(threads: u32) -> Result<(), Error> {
    let is_whole = (threads as usize).is_multiple_of(WARP);
    crate::ensure!(is_whole, Hardware, "fragments need whole warps, not ", threads, " threads");
    Ok(())
}

/// The row, column and variable of each element that this thread holds.
#[track_caller]
fn elements(
    registers: Handle,
    bytes: usize,
    matrix: Matrix,
) -> Vec<(Value<u32>, Value<u32>, Handle)> {
    let registers: Vec<_> = record(|recorder| {
        Ok(recorder.lanes(registers)?.into_iter().map(|id| recorder.value(vec![id])).collect())
    });
    let MmaAtom { m, n, a, b, c, .. } = atom(bytes);
    let lane = Value::<u32>::leaf(Type::U32, Role::Thread) % WARP as u32;
    let mut elements = Vec::new();
    for (k, register) in registers.into_iter().enumerate() {
        let layout = [a, b, c][matrix as usize];
        let flat = layout.locate([lane, Value::constant(k as u32)]).offset.typed::<u32>();
        elements.push(match matrix {
            Matrix::A | Matrix::C => (flat % m as u32, flat / m as u32, register),
            Matrix::B => (flat / n as u32, flat % n as u32, register),
        });
    }
    elements
}

#[track_caller]
fn multiply(matrices: [Matrix; 3], [a, b, c]: [Handle; 3]) {
    record(|recorder| {
        if matrices != [Matrix::A, Matrix::B, Matrix::C] {
            let [a, b, c] = matrices;
            return Err(mistake!(Incompatible, "C += A * B is needed, not {c:?} += {a:?} * {b:?}"));
        }
        let (a, b, c) = (recorder.lanes(a)?, recorder.lanes(b)?, recorder.lanes(c)?);
        let input = recorder.ty(a[0]);
        let sum = if input.is_float() { ScalarKind::F32 } else { ScalarKind::I32 };
        recorder.expect_type(c[0], Type::Scalar(sum))?;
        recorder.push(
            Action::Multiply(Box::new(atom(input.size()))),
            [a, b, c.clone()].concat(),
            c,
        );
        Ok(())
    });
}
