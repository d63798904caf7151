//! Compiles kernels from a build script.

mod architectures;
mod cache;
mod embed;
mod error;
mod jobs;
mod nvcc;
mod report;
mod selection;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::{env, fs};

use architectures::Architectures;
use cache::Cache;
pub use error::BuildError;
use error::at_path;
use nvcc::Nvcc;
use selection::Selection;

use crate::codegen::{Group, Kernel, KernelSet, ToCuda, Unit, check_identifier};
use crate::element::DeviceType;
use crate::error::Error;

/// Collects kernels in a build script and compiles them with nvcc, for the crate to embed with
/// `include_kernel!` and `include_family!`. It never looks for a GPU.
///
/// | variable | meaning |
/// |---|---|
/// | `NVCC`, `CUDA_HOME`, `CUDA_PATH`, `PATH` | Where nvcc is looked for, in this order. |
/// | `TILEWRIGHT_ARCHS` | Compute capabilities to build for. The default is `80,90`. |
/// | `TILEWRIGHT_CACHE` | A folder for compiled kernels, which profiles and checkouts can share. |
/// | `TILEWRIGHT_KEEP` | A folder, as for [`keep_assembly`](Self::keep_assembly). |
/// | `TILEWRIGHT_SKIP` | Words. A kernel with one in its name or configuration is left out. |
/// | `TILEWRIGHT_STRICT` | `1` acts as [`deny_slow_code`](Self::deny_slow_code). |
/// | `DOCS_RS` | If set, nothing is compiled and nvcc is not needed. |
///
/// ```no_run
/// use tilewright::Build;
/// use tilewright::codegen::{Kernel, Out};
///
/// tilewright::params! { struct Fill { dst: Out<f32>, value: f32 } }
///
/// Build::new().kernel("fill", Kernel::<Fill>::new("fill.cu", "fill")).compile()?;
/// # Ok::<(), tilewright::BuildError>(())
/// ```
#[derive(Debug, Default)]
pub struct Build {
    kernels: KernelSet,
    flags: Vec<OsString>,
    include_dirs: Vec<PathBuf>,
    keep: Option<PathBuf>,
    deny_slow_code: bool,
}

impl Build {
    /// A build with no kernels.
    pub fn new() -> Self {
        Self::default()
    }

    /// The folder of the header library, for other build systems. `Build` passes it itself.
    pub fn header_dir() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels-cu")
    }

    /// Adds a kernel, to be embedded by `include_kernel!(name)`.
    pub fn kernel<P: DeviceType>(&mut self, name: &str, kernel: Kernel<P>) -> &mut Self {
        self.kernels.kernel(name, kernel);
        self
    }

    /// Adds a kernel for each configuration, to be embedded by `include_family!(name, ..)`.
    /// A configuration that `kernel` refuses is left out, with a warning that gives the reason.
    pub fn family<C: Debug, P: DeviceType>(
        &mut self,
        name: &str,
        configurations: impl IntoIterator<Item = C>,
        kernel: impl Fn(&C) -> Result<Kernel<P>, Error>,
    ) -> &mut Self {
        self.kernels.family(name, configurations, kernel);
        self
    }

    /// Adds kernels that were collected elsewhere.
    pub fn kernels(&mut self, kernels: KernelSet) -> &mut Self {
        self.kernels.groups.extend(kernels.groups);
        self
    }

    /// Passes one more argument to nvcc.
    pub fn flag(&mut self, flag: impl Into<OsString>) -> &mut Self {
        self.flags.push(flag.into());
        self
    }

    /// Adds a folder to the include path. A relative one starts at the crate's root.
    pub fn include_dir(&mut self, dir: impl Into<PathBuf>) -> &mut Self {
        self.include_dirs.push(dir.into());
        self
    }

    /// Records source lines for profilers and compute-sanitizer. The code stays the same.
    pub fn line_info(&mut self) -> &mut Self {
        self.flag("--generate-line-info")
    }

    /// Leaves each kernel's generated source, PTX and SASS in this folder.
    pub fn keep_assembly(&mut self, dir: impl Into<PathBuf>) -> &mut Self {
        self.keep = Some(dir.into());
        self
    }

    /// Makes register spills, local memory and serialised wgmma errors instead of warnings.
    pub fn deny_slow_code(&mut self) -> &mut Self {
        self.deny_slow_code = true;
        self
    }

    /// Compiles every kernel whose generated source, included files, flags or compiler changed.
    pub fn compile(&self) -> Result<(), BuildError> {
        self.check_groups()?;
        let out_dir = cargo_dir("OUT_DIR")?.join("tilewright");
        fs::create_dir_all(&out_dir).map_err(at_path(&out_dir))?;
        let units: Vec<&Unit> = self.kernels.groups.iter().flat_map(|group| &group.units).collect();
        let architectures = Architectures::from_setting(setting("TILEWRIGHT_ARCHS"))?;
        let selection = Selection::new(architectures, setting("TILEWRIGHT_SKIP"));
        let (images, toolkit) = if setting("DOCS_RS").is_some() {
            (vec![Vec::new(); units.len()], String::new())
        } else {
            let root = cargo_dir("CARGO_MANIFEST_DIR")?;
            let listed = self.include_dirs.iter().map(|dir| root.join(dir));
            let include_dirs = [root.clone()].into_iter().chain(listed).chain([Self::header_dir()]);
            let nvcc = Nvcc::find(include_dirs.collect(), &self.flags)?;
            (self.compile_units(&units, &nvcc, &selection, &out_dir)?, nvcc.release)
        };
        for (unit, image) in units.iter().zip(images) {
            write_if_changed(&out_dir.join(&unit.name).with_extension("fatbin"), image)?;
        }
        for group in &self.kernels.groups {
            let path = out_dir.join(&group.name).with_extension("rs");
            write_if_changed(&path, embed::rust_source(group, &selection, &toolkit))?;
        }
        Ok(())
    }

    fn check_groups(&self) -> Result<(), BuildError> {
        let (mut group_names, mut unit_names) = (BTreeSet::new(), BTreeSet::new());
        for Group { name, units, skipped } in &self.kernels.groups {
            check_identifier(name).map_err(BuildError::refused("a kernel's name"))?;
            if !group_names.insert(name) {
                return Err(BuildError::Duplicate(format!("the name `{name}`")));
            }
            if let Some(unit) = units.iter().find(|unit| !unit_names.insert(&unit.name)) {
                return Err(BuildError::Duplicate(unit.title()));
            }
            let skipped = skipped.as_deref().unwrap_or_default();
            if units.is_empty() && !skipped.is_empty() {
                let reasons = skipped.join("\n");
                return Err(BuildError::NoLegalConfiguration { family: name.clone(), reasons });
            }
            skipped.iter().for_each(|reason| warn(&format!("`{name}` skips {reason}")));
        }
        Ok(())
    }

    fn compile_units(
        &self,
        units: &[&Unit],
        nvcc: &Nvcc,
        selection: &Selection,
        out_dir: &Path,
    ) -> Result<Vec<Vec<u8>>, BuildError> {
        nvcc::check_folder(out_dir)?;
        let cache_dir = setting("TILEWRIGHT_CACHE").map_or(out_dir.join("cache"), PathBuf::from);
        let cache = Cache::open(cache_dir, &nvcc.roots)?;
        let keep = self.keep.clone().or(setting("TILEWRIGHT_KEEP").map(PathBuf::from));
        let strict = setting("TILEWRIGHT_STRICT").is_some_and(|value| value == "1");

        let compiled = jobs::try_map(units, |unit| {
            let Unit { name, definition, .. } = unit;
            let source = definition.to_cuda(name).map_err(BuildError::refused(&unit.title()))?;
            let gencode = selection.gencode(unit);
            if gencode.is_empty() {
                return Ok(nvcc::Output::default());
            }
            // Not `NAME.cu`: a source of that name would then include itself.
            let path = out_dir.join(name).with_extension("generated.cu");
            write_if_changed(&path, &source)?;
            let key = format!("{}{gencode:?}{source}", nvcc.identity);
            let output =
                cache.get_or(name, &key, || nvcc.compile(&unit.title(), &path, &gencode))?;
            if let Some(dir) = &keep {
                nvcc.keep_assembly(&path, &gencode, &output.image, dir)?;
            }
            Ok(output)
        })?;

        let inputs: BTreeSet<_> = compiled.iter().flat_map(|output| &output.inputs).collect();
        inputs.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
        for (unit, output) in units.iter().zip(&compiled) {
            let slow_code = report::slow_code(&output.log).join("\n");
            if !slow_code.is_empty() && (self.deny_slow_code || strict) {
                return Err(BuildError::SlowCode { kernel: unit.title(), findings: slow_code });
            }
            for line in slow_code.lines().chain(report::warnings(&output.log)) {
                warn(&format!("{}: {line}", unit.title()));
            }
        }
        Ok(compiled.into_iter().map(|output| output.image).collect())
    }
}

/// A variable that the user may set. Changing it runs the build script again.
fn setting(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

fn cargo_dir(name: &'static str) -> Result<PathBuf, BuildError> {
    env::var_os(name).map(PathBuf::from).ok_or(BuildError::NotInBuildScript(name))
}

fn warn(text: &str) {
    text.lines().for_each(|line| println!("cargo::warning={line}"));
}

/// An untouched file keeps its time stamp, and so spares whatever depends on it.
fn write_if_changed(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), BuildError> {
    if fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        return Ok(());
    }
    fs::write(path, contents).map_err(at_path(path))
}
