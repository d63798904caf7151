//! Named kernels and families, on their way to a build.
#![allow(dead_code, reason = "only the builder reads a set")]

use std::fmt::Debug;

use super::params::{FNV_BASIS, mix_text};
use super::{Definition, Kernel};
use crate::element::DeviceType;
use crate::error::Error;

/// Kernels for `Build::kernels`. A module that a crate shares with its build script can fill one
/// without the `build` feature.
#[derive(Debug, Default)]
pub struct KernelSet {
    pub(crate) groups: Vec<Group>,
}

/// What one `include_kernel!` or `include_family!` embeds.
#[derive(Debug)]
pub(crate) struct Group {
    pub name: String,
    pub units: Vec<Unit>,
    /// For a family: the configurations that were left out, each with its reason.
    pub skipped: Option<Vec<String>>,
}

/// One translation unit.
#[derive(Debug)]
pub(crate) struct Unit {
    pub name: String,
    /// For a member of a family: its configuration, as `Debug` prints it.
    pub configuration: Option<String>,
    pub definition: Definition,
}

impl Unit {
    pub fn title(&self) -> String {
        let detail = self.configuration.as_ref().map_or(String::new(), |c| format!(" ({c})"));
        format!("kernel `{}`{detail}", self.name)
    }
}

impl KernelSet {
    /// As `Build::kernel`.
    pub fn kernel<P: DeviceType>(&mut self, name: &str, kernel: Kernel<P>) -> &mut Self {
        let definition = kernel.definition().clone();
        let units = vec![Unit { name: name.to_owned(), configuration: None, definition }];
        self.groups.push(Group { name: name.to_owned(), units, skipped: None });
        self
    }

    /// As `Build::family`.
    pub fn family<C: Debug, P: DeviceType>(
        &mut self,
        name: &str,
        configurations: impl IntoIterator<Item = C>,
        kernel: impl Fn(&C) -> Result<Kernel<P>, Error>,
    ) -> &mut Self {
        let (mut units, mut skipped) = (Vec::new(), Vec::new());
        for configuration in configurations {
            let text = format!("{configuration:?}");
            match kernel(&configuration) {
                Ok(kernel) => units.push(Unit {
                    // Named by content, so that adding a member recompiles no other.
                    name: format!("{name}_{:08x}", mix_text(FNV_BASIS, &text) >> 32),
                    configuration: Some(text),
                    definition: kernel.definition().clone(),
                }),
                Err(reason) => skipped.push(format!("{text}: {reason}")),
            }
        }
        self.groups.push(Group { name: name.to_owned(), units, skipped: Some(skipped) });
        self
    }
}
