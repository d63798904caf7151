//! Which code the user's settings ask for, for each kernel.

use std::ffi::OsString;

use super::architectures::Architectures;
use crate::codegen::Unit;

pub struct Selection {
    architectures: Architectures,
    /// Kernels whose title has one of these words get no code.
    skipped: Vec<String>,
}

impl Selection {
    pub fn new(architectures: Architectures, skipped: Option<OsString>) -> Self {
        Self { architectures, skipped: words(&skipped.unwrap_or_default().to_string_lossy()) }
    }

    /// The machine code and PTX that a kernel gets, by nvcc's names. There may be none.
    pub fn codes(&self, unit: &Unit) -> Vec<String> {
        if words(&unit.title()).iter().any(|word| self.skipped.contains(word)) {
            return Vec::new();
        }
        self.architectures.codes(unit.definition.target)
    }

    /// The nvcc arguments that ask for [`Self::codes`].
    pub fn gencode(&self, unit: &Unit) -> Vec<String> {
        let flag = |code: &String| {
            format!("-gencode=arch={},code={code}", code.replace("sm_", "compute_"))
        };
        self.codes(unit).iter().map(flag).collect()
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}
