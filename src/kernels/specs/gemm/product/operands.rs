//! The data of one run of a product, on the host or on a device.

use crate::element::{Scalar, bf16, f16};

/// Where operands live: on the host, or on a device.
pub trait Memory: 'static {
    #[doc(hidden)]
    type Ref<'a, T: 'a>: Copy;
    #[doc(hidden)]
    type Mut<'a, T: 'a>;
    #[doc(hidden)]
    fn len<T>(data: &Self::Ref<'_, T>) -> usize;
}

/// What a product can read: a reference to a cudarc buffer, or on the host to a slice, an array,
/// a `Vec` or a `View`.
pub trait Readable<'a, T: 'a, M: Memory> {
    #[doc(hidden)]
    fn into_ref(self) -> M::Ref<'a, T>;
}

/// What a product can write: the mutable forms of [`Readable`].
pub trait Writable<'a, T: 'a, M: Memory> {
    #[doc(hidden)]
    fn into_mut(self) -> M::Mut<'a, T>;
}

/// The elements of a bias or of scales: `f32`, `f16` or `bf16`, whatever the product's types.
pub trait VectorElement: Scalar {
    #[doc(hidden)]
    fn vector<M: Memory>(data: M::Ref<'_, Self>) -> Vector<'_, M>;
}

pub enum Vector<'a, M: Memory> {
    F32(M::Ref<'a, f32>),
    F16(M::Ref<'a, f16>),
    Bf16(M::Ref<'a, bf16>),
}

macro_rules! vector_elements {
    ($($element:ty => $variant:ident),*) => {
        $(impl VectorElement for $element {
            fn vector<M: Memory>(data: M::Ref<'_, Self>) -> Vector<'_, M> {
                Vector::$variant(data)
            }
        })*

        impl<M: Memory> Vector<'_, M> {
            pub(crate) fn len(&self) -> usize {
                match self {
                    $(Self::$variant(data) => M::len(data)),*
                }
            }
        }
    };
}
vector_elements!(f32 => F32, f16 => F16, bf16 => Bf16);

/// The data of one run of a [`Product`](super::Product): just what that declares.
///
/// A bias or a list of scales is packed, and has an element for each row or column. One with a
/// single element serves them all.
#[must_use]
pub struct Operands<'a, A: Scalar, B: Scalar, D: Scalar, M: Memory> {
    pub(crate) a: M::Ref<'a, A>,
    pub(crate) b: M::Ref<'a, B>,
    pub(crate) d: M::Mut<'a, D>,
    pub(crate) second: Option<M::Ref<'a, B>>,
    pub(crate) addend: Option<M::Ref<'a, D>>,
    pub(crate) group_rows: Option<M::Ref<'a, u32>>,
    pub(crate) block_scales: Option<[M::Ref<'a, f32>; 2]>,
    /// Two over rows, then two over columns.
    pub(crate) vectors: [Option<Vector<'a, M>>; 4],
    /// The index of a vector that has no place, kept for the error.
    pub(crate) stray_vector: Option<usize>,
    pub(crate) alpha: f64,
    pub(crate) beta: Option<f64>,
}

impl<'a, A: Scalar, B: Scalar, D: Scalar, M: Memory> Operands<'a, A, B, D, M> {
    /// The two inputs and the output.
    pub fn new(
        a: impl Readable<'a, A, M>,
        b: impl Readable<'a, B, M>,
        d: impl Writable<'a, D, M>,
    ) -> Self {
        Self {
            a: a.into_ref(),
            b: b.into_ref(),
            d: d.into_mut(),
            second: None,
            addend: None,
            group_rows: None,
            block_scales: None,
            vectors: [const { None }; 4],
            stray_vector: None,
            alpha: 1.0,
            beta: None,
        }
    }

    /// The factor of the product, 1 by default. A custom epilogue sees it as `scalar(0)`.
    pub fn alpha(self, alpha: impl Into<f64>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// The factor of the addend, 1 by default. At 0 the addend is not read, so its NaNs do no
    /// harm. To a custom epilogue it is `scalar(1)`, and no more.
    pub fn beta(self, beta: impl Into<f64>) -> Self {
        Self { beta: Some(beta.into()), ..self }
    }

    /// The addend. A custom epilogue sees it as `matrix`.
    pub fn addend(self, addend: impl Readable<'a, D, M>) -> Self {
        Self { addend: Some(addend.into_ref()), ..self }
    }

    /// The second weight of a gated pair.
    pub fn second(self, weight: impl Readable<'a, B, M>) -> Self {
        Self { second: Some(weight.into_ref()), ..self }
    }

    /// The number of rows in each group. Rows past the last group are not written, and a group
    /// ends at the last row whatever its count. A GPU reads them when the product runs.
    pub fn group_rows(self, counts: impl Readable<'a, u32, M>) -> Self {
        Self { group_rows: Some(counts.into_ref()), ..self }
    }

    /// The scales of A's blocks and of B's.
    pub fn block_scales(self, a: impl Readable<'a, f32, M>, b: impl Readable<'a, f32, M>) -> Self {
        Self { block_scales: Some([a.into_ref(), b.into_ref()]), ..self }
    }

    /// What is added to each column.
    pub fn bias<V: VectorElement>(self, bias: impl Readable<'a, V, M>) -> Self {
        self.per_column(0, bias)
    }

    /// The factor of each row.
    pub fn row_scales<V: VectorElement>(self, scales: impl Readable<'a, V, M>) -> Self {
        self.per_row(0, scales)
    }

    /// The factor of each column.
    pub fn column_scales<V: VectorElement>(self, scales: impl Readable<'a, V, M>) -> Self {
        self.per_column(1, scales)
    }

    /// What a custom epilogue sees as `per_row(index)`, for an index of 0 or 1.
    pub fn per_row<V: VectorElement>(self, index: usize, vector: impl Readable<'a, V, M>) -> Self {
        self.vector(0, index, V::vector(vector.into_ref()))
    }

    /// What a custom epilogue sees as `per_column(index)`, for an index of 0 or 1.
    pub fn per_column<V: VectorElement>(
        self,
        index: usize,
        vector: impl Readable<'a, V, M>,
    ) -> Self {
        self.vector(2, index, V::vector(vector.into_ref()))
    }

    fn vector(mut self, first_slot: usize, index: usize, vector: Vector<'a, M>) -> Self {
        match index {
            0 | 1 => self.vectors[first_slot + index] = Some(vector),
            _ => self.stray_vector = Some(index),
        }
        self
    }
}
