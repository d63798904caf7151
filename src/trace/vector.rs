//! Short vectors as traced values.

use super::arithmetic::to_bits;
use super::program::Type;
use super::recorder::{Handle, record};
use super::{IntoPosition, IntoValue, Shared, Slice, SliceMut, Traceable, Value};
use crate::compile_time::Number;
use crate::element::{Scalar, Vector, Width};

impl<T: Scalar, const N: usize> Traceable for Vector<T, N>
where
    Number<N>: Width,
{
    const SHAPE: Option<(Type, usize)> = Some((Type::Scalar(T::KIND), N));
    type Cast<U: Scalar> = Vector<U, N>;

    fn bits(self) -> Vec<u64> {
        self.to_array().map(to_bits).to_vec()
    }
}

impl<T: Scalar, const N: usize> Value<Vector<T, N>>
where
    Number<N>: Width,
{
    /// The vector of these lanes.
    #[track_caller]
    pub fn from_lanes(lanes: [Value<T>; N]) -> Self {
        Self::new(join(&lanes.map(|lane| lane.handle)))
    }

    /// `value` in every lane.
    #[track_caller]
    pub fn splat(value: impl IntoValue<T>) -> Self {
        Self::from_lanes([value.into_value(); N])
    }

    /// The lanes' present values.
    #[track_caller]
    pub fn lanes(self) -> [Value<T>; N] {
        let lanes = split(self.handle);
        std::array::from_fn(|k| Value::new(lanes.get(k).copied().unwrap_or_default()))
    }
}

#[track_caller]
fn join(lanes: &[Handle]) -> Handle {
    record(|recorder| {
        let lanes = lanes.iter().map(|&lane| recorder.scalar(lane).map(|id| recorder.snapshot(id)));
        let lanes = lanes.collect::<Result<_, _>>()?;
        Ok(recorder.value(lanes))
    })
}

#[track_caller]
fn split(vector: Handle) -> Vec<Handle> {
    record(|recorder| {
        let lanes = recorder.lanes(vector)?.into_iter().map(|id| {
            let lane = recorder.snapshot(id);
            recorder.value(vec![lane])
        });
        Ok(lanes.collect())
    })
}

macro_rules! loads {
    ($($name:ident),*) => {$(
        impl<T: Scalar> $name<T> {
            /// [`load_lanes`](Self::load_lanes), as a vector.
            #[track_caller]
            pub fn load_vector<const N: usize>(self, at: impl IntoPosition) -> Value<Vector<T, N>>
            where
                Number<N>: Width,
            {
                let lanes = self.load_lanes(at, N);
                Value::from_lanes(std::array::from_fn(|k| lanes[k]))
            }
        }
    )*};
}
loads!(Slice, SliceMut, Shared);

macro_rules! stores {
    ($($name:ident),*) => {$(
        impl<T: Scalar> $name<T> {
            /// [`store_lanes`](Self::store_lanes), of a vector.
            #[track_caller]
            pub fn store_vector<const N: usize>(self, at: impl IntoPosition, vector: Value<Vector<T, N>>)
            where
                Number<N>: Width,
            {
                self.store_lanes(at, &vector.lanes());
            }
        }
    )*};
}
stores!(SliceMut, Shared);
