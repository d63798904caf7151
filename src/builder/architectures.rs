//! The list of GPU architectures to build for.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::BuildError;
use crate::codegen::Target;

const OLDEST: u32 = 80;
const HOPPER: u32 = 90;

/// Compute capabilities, as 80 for 8.0.
#[derive(Debug, PartialEq)]
pub struct Architectures(BTreeSet<u32>);

impl Architectures {
    /// Reads a list as CMake, PyTorch or nvcc write one: `80;90`, `8.0 9.0a+PTX`, `sm_90a`.
    pub fn from_setting(list: Option<OsString>) -> Result<Self, BuildError> {
        let list = list.unwrap_or_default().to_string_lossy().into_owned();
        let entries = list.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
        let listed = entries
            .filter(|entry| !entry.is_empty())
            .map(|entry| {
                let refusal =
                    || BuildError::Architecture { list: list.clone(), entry: entry.into() };
                capability(&entry.to_lowercase()).ok_or_else(refusal)
            })
            .collect::<Result<BTreeSet<_>, _>>()?;
        Ok(Self(if listed.is_empty() { [OLDEST, HOPPER].into() } else { listed }))
    }

    /// The machine code and PTX that a kernel gets, by nvcc's names. There may be none.
    pub fn codes(&self, target: Target) -> Vec<String> {
        match target {
            Target::Hopper => self.0.get(&HOPPER).map(|_| "sm_90a".into()).into_iter().collect(),
            Target::Portable => {
                let ptx = self.0.last().map(|newest| format!("compute_{newest}"));
                self.0.iter().map(|capability| format!("sm_{capability}")).chain(ptx).collect()
            }
        }
    }
}

fn capability(entry: &str) -> Option<u32> {
    let number = entry.trim_start_matches("sm").trim_start_matches("compute");
    let number = number.trim_start_matches('_').trim_end_matches("+ptx").trim_end_matches('a');
    number.replacen('.', "", 1).parse().ok().filter(|number| (OLDEST..1000).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(list: &str) -> Result<Architectures, BuildError> {
        Architectures::from_setting(Some(list.into()))
    }

    #[test]
    fn other_tools_spellings_are_read() {
        for list in ["80,90", " 90a; 80 ", "8.0 9.0a+PTX", "SM_80,sm_90a,compute_90\r\n", " "] {
            assert_eq!(parse(list).unwrap(), Architectures([80, 90].into()), "{list:?}");
        }
    }

    #[test]
    fn a_bad_entry_is_named() {
        for entry in ["native", "75", "9", "90;rm"] {
            let message = parse(&format!("80,{entry}")).unwrap_err().to_string();
            assert!(message.contains(entry), "{message}");
        }
    }

    #[test]
    fn hopper_kernels_are_built_only_for_hopper() {
        let list = parse("86,90").unwrap();
        assert_eq!(list.codes(Target::Hopper), ["sm_90a"]);
        assert_eq!(list.codes(Target::Portable), ["sm_86", "sm_90", "compute_90"]);
        assert!(parse("80,100").unwrap().codes(Target::Hopper).is_empty());
    }
}
