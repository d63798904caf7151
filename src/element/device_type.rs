//! How a Rust type is spelled in CUDA C++.

use core::fmt;

/// A type that has a twin in CUDA C++, so that a kernel can take it as a parameter.
///
/// # Safety
/// The type that `CUDA` describes gives every byte the meaning that `Self` gives it. Generated
/// code asserts sizes, alignments and field offsets, but cannot check more.
pub unsafe trait DeviceType: Copy + Send + Sync + 'static {
    /// The twin.
    const CUDA: CudaType;
}

/// A CUDA C++ type, with the size and alignment that Rust expects of it. `Display` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CudaType {
    /// How the type is written.
    pub form: CudaForm,
    /// Its size in bytes.
    pub size: usize,
    /// Its alignment in bytes.
    pub align: usize,
}

/// How a CUDA C++ type is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CudaForm {
    /// A plain name, such as `float` or `__nv_bfloat16`.
    Named {
        /// The name.
        name: &'static str,
        /// The header that declares it, unless it is built in.
        header: Option<&'static str>,
    },
    /// `name<element, len>`.
    Template {
        /// The template's name.
        name: &'static str,
        /// The header that declares it.
        header: &'static str,
        /// Its first argument.
        element: &'static CudaType,
        /// Its second argument.
        len: usize,
    },
    /// A pointer to device memory.
    Pointer {
        /// What it points to.
        element: &'static CudaType,
        /// Whether the kernel may write through it.
        mutable: bool,
    },
    /// A struct that generated code declares.
    Struct {
        /// Its name.
        name: &'static str,
        /// Its fields, in order.
        fields: &'static [CudaField],
    },
}

/// A field of a [`CudaForm::Struct`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CudaField {
    /// Its name.
    pub name: &'static str,
    /// Its type.
    pub ty: CudaType,
    /// Its offset in bytes.
    pub offset: usize,
}

impl CudaType {
    /// The twin of `T`, written as `form`.
    pub const fn of<T>(form: CudaForm) -> Self {
        Self { form, size: size_of::<T>(), align: align_of::<T>() }
    }
}

impl fmt::Display for CudaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form {
            CudaForm::Named { name, .. } | CudaForm::Struct { name, .. } => f.write_str(name),
            CudaForm::Template { name, element, len, .. } => write!(f, "{name}<{element}, {len}>"),
            CudaForm::Pointer { element, mutable: true } => write!(f, "{element}*"),
            CudaForm::Pointer { element, mutable: false } => write!(f, "{element} const*"),
        }
    }
}

macro_rules! named_types {
    ($($rust:ty => $name:literal in $header:expr;)*) => {$(
        // SAFETY: both sides use the same integer or floating-point format.
        unsafe impl DeviceType for $rust {
            const CUDA: CudaType =
                CudaType::of::<Self>(CudaForm::Named { name: $name, header: $header });
        }
    )*};
}

named_types! {
    bool => "bool" in None;
    i8 => "signed char" in None;
    u8 => "unsigned char" in None;
    i16 => "short" in None;
    u16 => "unsigned short" in None;
    i32 => "int" in None;
    u32 => "unsigned" in None;
    i64 => "long long" in None;
    u64 => "unsigned long long" in None;
    f32 => "float" in None;
    f64 => "double" in None;
    half::f16 => "__half" in Some("cuda_fp16.h");
    half::bf16 => "__nv_bfloat16" in Some("cuda_bf16.h");
    float8::F8E4M3 => "__nv_fp8_e4m3" in Some("cuda_fp8.h");
    float8::F8E5M2 => "__nv_fp8_e5m2" in Some("cuda_fp8.h");
}

#[cfg(target_pointer_width = "64")]
named_types! {
    isize => "long long" in None;
    usize => "unsigned long long" in None;
}
