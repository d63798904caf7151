//! The Rust expression that `include_kernel!` and `include_family!` read.

use super::Selection;
use crate::codegen::{Definition, Group, LaunchShape, Unit, fingerprint};

/// An `Image` for a kernel, or an array of them for a family. The including macro names the types.
pub fn rust_source(group: &Group, selection: &Selection, toolkit: &str) -> String {
    let images = group.units.iter().map(|unit| image(unit, selection, toolkit));
    let images = images.collect::<Vec<_>>().join(",\n");
    if group.skipped.is_some() { format!("[{images}]\n") } else { images }
}

fn image(unit: &Unit, selection: &Selection, toolkit: &str) -> String {
    let Unit { name, configuration, definition } = unit;
    let LaunchShape { block, cluster, shared_bytes, dependent } = definition.shape;
    format!(
        "Image {{
    entry_point: {entry_point:?},
    configuration: {configuration:?},
    fatbin: include_bytes!(\"{name}.fatbin\"),
    codes: &{codes:?},
    toolkit: {toolkit:?},
    shape: LaunchShape {{ block: {block:?}, cluster: {cluster}, shared_bytes: {shared_bytes}, dependent: {dependent} }},
    params_fingerprint: {params},
    definition_fingerprint: {whole},
}}",
        entry_point = Definition::entry_point(name),
        configuration = configuration.as_deref().unwrap_or_default(),
        codes = selection.codes(unit),
        params = fingerprint(&definition.params),
        whole = definition.fingerprint(),
    )
}
