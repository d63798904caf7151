//! A kernel's parameter struct, declared once for both languages, and the fields that stand for
//! device memory in it.

use std::marker::PhantomData;

use crate::element::{CudaForm, CudaType, DeviceType};

/// Declares a struct that Rust fills in and a kernel receives. The CUDA struct of the same name
/// is generated from it.
///
/// Fields are any [`DeviceType`]: scalars, vectors, static arrays, [`In`], [`Out`], [`TensorMap`]
/// and other such structs. All are public.
///
/// ```
/// use tilewright::codegen::{In, Out};
///
/// tilewright::params! {
///     /// What the `scale` kernel takes.
///     pub struct Scale { src: In<f32>, dst: Out<f32>, factor: f32, len: u32 }
/// }
/// assert_eq!(size_of::<Scale>(), 24);
/// ```
#[macro_export]
macro_rules! params {
    ($(
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$($generic:ident),+>)? {
            $($(#[$field_meta:meta])* $field:ident: $ty:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        #[allow(missing_docs)]
        $vis struct $name $(<$($generic),+>)? {
            $($(#[$field_meta])* pub $field: $ty),+
        }

        // SAFETY: the twin is generated field by field from this `repr(C)` struct.
        unsafe impl $(<$($generic: $crate::element::DeviceType),+>)? $crate::element::DeviceType
            for $name $(<$($generic),+>)?
        {
            const CUDA: $crate::element::CudaType =
                $crate::element::CudaType::of::<Self>($crate::element::CudaForm::Struct {
                    name: stringify!($name),
                    fields: &[$($crate::element::CudaField {
                        name: stringify!($field),
                        ty: <$ty as $crate::element::DeviceType>::CUDA,
                        offset: ::core::mem::offset_of!(Self, $field),
                    }),+],
                });
        }
    )+};
}

macro_rules! pointers {
    ($($(#[$meta:meta])* $name:ident, mutable: $mutable:literal;)*) => {$(
        $(#[$meta])*
        #[repr(transparent)]
        #[derive(Debug, PartialEq, Eq)]
        pub struct $name<T>(u64, PhantomData<T>);

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> $name<T> {
            /// The null pointer, for an operand that is absent.
            pub const NULL: Self = Self::from_address(0);

            /// A pointer to this device address. Nothing checks it before the `unsafe` launch.
            pub const fn from_address(address: u64) -> Self {
                Self(address, PhantomData)
            }

            /// The device address.
            pub const fn address(self) -> u64 {
                self.0
            }

            /// The pointer `elements` further on.
            pub const fn offset(self, elements: isize) -> Self {
                let bytes = (elements as i64).wrapping_mul(size_of::<T>() as i64);
                Self::from_address(self.0.wrapping_add_signed(bytes))
            }

            /// The same address, seen as another element type.
            pub const fn cast<U>(self) -> $name<U> {
                $name::from_address(self.0)
            }
        }

        // SAFETY: a device pointer is a 64-bit address.
        unsafe impl<T: DeviceType> DeviceType for $name<T> {
            const CUDA: CudaType =
                CudaType::of::<Self>(CudaForm::Pointer { element: &T::CUDA, mutable: $mutable });
        }
    )*};
}

pointers! {
    /// Device memory that a kernel reads: `T const*`. `Launcher::read` makes one from a buffer.
    In, mutable: false;
    /// Device memory that a kernel may write: `T*`. `Launcher::write` makes one from a buffer.
    Out, mutable: true;
}

impl<T> From<Out<T>> for In<T> {
    fn from(pointer: Out<T>) -> Self {
        Self::from_address(pointer.address())
    }
}

/// Tells Hopper's copy engine where a tensor of `T` lies and how its tiles are laid out in shared
/// memory: `tw::TensorMap`. `Launcher::read_tiles` and `Launcher::write_tiles` make one.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug)]
pub struct TensorMap<T> {
    words: [u64; 16],
    element: PhantomData<T>,
}

impl<T> TensorMap<T> {
    /// A map that the kernel must not use, for an operand that is absent.
    pub const NULL: Self = Self::from_words([0; 16]);

    /// The map that the driver encoded as these words.
    pub const fn from_words(words: [u64; 16]) -> Self {
        Self { words, element: PhantomData }
    }
}

// SAFETY: both sides hold the driver's 128 opaque bytes.
unsafe impl<T: DeviceType> DeviceType for TensorMap<T> {
    const CUDA: CudaType = CudaType::of::<Self>(CudaForm::Named {
        name: "tw::TensorMap",
        header: Some("tilewright/tensor_map.cuh"),
    });
}

/// A hash of a type's names, sizes and offsets. A compiled kernel carries that of its parameters,
/// so embedding it under another struct fails the build.
pub const fn fingerprint(ty: &CudaType) -> u64 {
    let hash = mix(mix(FNV_BASIS, ty.size as u64), ty.align as u64);
    match ty.form {
        CudaForm::Named { name, .. } => mix_text(hash, name),
        CudaForm::Template { name, element, .. } => mix(mix_text(hash, name), fingerprint(element)),
        CudaForm::Pointer { element, mutable } => {
            mix(mix(hash, mutable as u64), fingerprint(element))
        }
        CudaForm::Struct { name, mut fields } => {
            let mut hash = mix_text(hash, name);
            while let [field, rest @ ..] = fields {
                hash = mix(mix_text(hash, field.name), fingerprint(&field.ty));
                fields = rest;
            }
            hash
        }
    }
}

pub(super) const FNV_BASIS: u64 = 0xcbf2_9ce4_8422_2325;

const fn mix(hash: u64, value: u64) -> u64 {
    (hash ^ value).wrapping_mul(0x0100_0000_01b3)
}

pub(super) const fn mix_text(mut hash: u64, text: &str) -> u64 {
    let mut bytes = text.as_bytes();
    while let [byte, rest @ ..] = bytes {
        hash = mix(hash, *byte as u64);
        bytes = rest;
    }
    hash
}
