//! Slices and views as a product's operands.

use crate::element::Scalar;
use crate::ensure;
use crate::error::Error;
use crate::kernels::specs::gemm::{Memory, Readable, Vector, Writable};
use crate::layout::{Strided, context};
use crate::tensor::{View, ViewMut};

/// The [`Memory`] of slices and views.
#[derive(Debug)]
pub enum Host {}

pub enum Source<'a, T> {
    Slice(&'a [T]),
    View(&'a View<'a, T>),
}

impl<T> Clone for Source<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Source<'_, T> {}

#[expect(clippy::large_enum_variant, reason = "a run has only one")]
pub enum Sink<'a, T> {
    Slice(&'a mut [T]),
    View(ViewMut<'a, T>),
}

impl Memory for Host {
    type Ref<'a, T: 'a> = Source<'a, T>;
    type Mut<'a, T: 'a> = Sink<'a, T>;

    fn len<T>(data: &Source<'_, T>) -> usize {
        match data {
            Source::Slice(slice) => slice.len(),
            Source::View(view) => view.size(),
        }
    }
}

macro_rules! slices {
    ($($Slice:ty $(where $N:ident)?),*) => {$(
        impl<'a, T $(, const $N: usize)?> Readable<'a, T, Host> for &'a $Slice {
            fn into_ref(self) -> Source<'a, T> {
                Source::Slice(self)
            }
        }

        impl<'a, T $(, const $N: usize)?> Writable<'a, T, Host> for &'a mut $Slice {
            fn into_mut(self) -> Sink<'a, T> {
                Sink::Slice(self)
            }
        }
    )*};
}
slices!([T], Vec<T>, [T; N] where N);

impl<'a, T> Readable<'a, T, Host> for &'a View<'_, T> {
    fn into_ref(self) -> Source<'a, T> {
        Source::View(self)
    }
}

impl<'a, T> Writable<'a, T, Host> for &'a mut ViewMut<'_, T> {
    fn into_mut(self) -> Sink<'a, T> {
        Sink::View(self.reborrow())
    }
}

impl<'a, T: Scalar> Source<'a, T> {
    pub(super) fn view(self, name: &str, layout: &Strided) -> Result<View<'a, T>, Error> {
        match self {
            Self::Slice(slice) => Ok(context!(View::new(slice, *layout), name)),
            Self::View(view) => check_lengths(name, view.lengths(), layout).map(|()| *view),
        }
    }

    pub(super) fn widen(self, name: &str, layout: &Strided) -> Result<Vec<f64>, Error> {
        Ok(widen(&self.view(name, layout)?))
    }

    pub(super) fn elements<U: Scalar>(self) -> Vec<U> {
        match self {
            Self::Slice(slice) => slice.iter().map(|element| element.cast()).collect(),
            Self::View(view) => view.iter().map(|element| element.cast()).collect(),
        }
    }
}

impl<'a, T> Sink<'a, T> {
    pub(super) fn view(self, layout: &Strided) -> Result<ViewMut<'a, T>, Error> {
        match self {
            Self::Slice(slice) => Ok(context!(ViewMut::new(slice, *layout), "D")),
            Self::View(view) => {
                check_lengths("D", view.lengths(), layout)?;
                view.layout().check_no_overlap().map(|()| view)
            }
        }
    }
}

impl Vector<'_, Host> {
    pub(super) fn elements(&self) -> Vec<f32> {
        match self {
            Self::F32(data) => data.elements(),
            Self::F16(data) => data.elements(),
            Self::Bf16(data) => data.elements(),
        }
    }
}

/// The elements in row-major order.
pub(super) fn widen<T: Scalar>(view: &View<T>) -> Vec<f64> {
    view.iter().map(|element| element.to_f64()).collect()
}

fn check_lengths(name: &str, lengths: &[usize], layout: &Strided) -> Result<(), Error> {
    let declared = layout.lengths();
    ensure!(lengths == declared, Incompatible, name, " is declared ", declared, ", not ", lengths);
    Ok(())
}
