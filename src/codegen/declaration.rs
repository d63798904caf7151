//! Constants and types as declarations in a kernel's generated source.

use std::fmt::{Display, Write};

use crate::element::{CudaForm, CudaType, DeviceType};
use crate::ensure;
use crate::error::Error;

/// A value that a kernel's generated source can declare.
pub trait ToCuda {
    /// CUDA C++ that declares this value at namespace scope under `name`, which `Kernel::declare`
    /// has checked to be an identifier.
    /// The text includes whatever headers it needs.
    fn to_cuda(&self, name: &str) -> Result<String, Error>;
}

/// Refuses a name that would not stay one identifier in generated code or in a file name.
pub fn check_identifier(name: &str) -> Result<(), Error> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    ensure!(
        starts_well && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        Syntax,
        format!("{name:?}").as_str(),
        " is not an identifier: use ASCII letters, digits and `_`, and no digit first"
    );
    Ok(())
}

pub(crate) fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

macro_rules! constants {
    ($($ty:ty => $suffix:literal),*) => {$(
        impl ToCuda for $ty {
            fn to_cuda(&self, name: &str) -> Result<String, Error> {
                Ok(format!("[[maybe_unused]] constexpr {} {name} = {self}{};\n", Self::CUDA, $suffix))
            }
        }
    )*};
}
constants!(bool => "", i32 => "", u32 => "u", i64 => "ll", u64 => "ull");

/// A type under another name: `using NAME = float;`.
#[derive(Clone, Copy, Debug)]
pub struct TypeAlias(pub CudaType);

impl ToCuda for TypeAlias {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        Ok(format!("{}using {name} = {};\n", declare_type(&self.0), self.0))
    }
}

/// The includes and struct definitions that `ty` needs, with assertions that CUDA lays each type
/// out as Rust does. The text may stand more than once in a translation unit.
pub fn declare_type(ty: &CudaType) -> String {
    let mut parts = Vec::new();
    collect_parts(ty, &mut parts);
    parts.concat()
}

fn collect_parts(ty: &CudaType, parts: &mut Vec<String>) {
    let mut text = String::new();
    match ty.form {
        CudaForm::Named { header: None, .. } => return,
        CudaForm::Pointer { element, .. } => return collect_parts(element, parts),
        CudaForm::Named { header: Some(header), .. } => text += &format!("#include <{header}>\n"),
        CudaForm::Template { header, element, .. } => {
            collect_parts(element, parts);
            text += &format!("#include <{header}>\n");
        }
        CudaForm::Struct { name, fields } => {
            // Two different structs of one name get different guards, so they clash loudly.
            let guard = format!("TW_DECLARED_{name}_{:X}", super::fingerprint(ty));
            text += &format!("#ifndef {guard}\n#define {guard}\nstruct {name} {{\n");
            let mut offsets = String::new();
            for field in fields {
                collect_parts(&field.ty, parts);
                _ = writeln!(text, "    {} {};", field.ty, field.name);
                let (field, offset) = (field.name, field.offset);
                _ = writeln!(offsets, "static_assert(offsetof({name}, {field}) == {offset});");
            }
            text += &format!("}};\n{offsets}#endif\n");
        }
    }
    let CudaType { size, align, .. } = ty;
    _ = writeln!(text, "static_assert(sizeof({ty}) == {size} && alignof({ty}) == {align});");
    if !parts.contains(&text) {
        parts.push(text);
    }
}
