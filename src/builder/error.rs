//! What can go wrong in a build script.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::error::Error;

const HOW_TO_GET_NVCC: &str = "Install the CUDA toolkit, version 12 or later, or the compiler \
    alone with `pip install --target DIR nvidia-cuda-nvcc nvidia-cuda-runtime nvidia-cuda-cccl` \
    and CUDA_HOME=DIR/nvidia/cu13. No GPU is needed to build.";

/// Why [`Build::compile`](super::Build::compile) failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum BuildError {
    #[error("nvcc was not found: {0}.\n{HOW_TO_GET_NVCC}")]
    NoNvcc(String),
    #[error("{} is not a usable nvcc; `--version` gave:\n{said}\n{HOW_TO_GET_NVCC}", path.display())]
    UnusableNvcc { path: PathBuf, said: String },
    #[error(
        "TILEWRIGHT_ARCHS is {list:?}, in which {entry:?} is not a compute capability of 8.0 or \
         later. Write a list such as `80,90`."
    )]
    Architecture { list: String, entry: String },
    #[error(
        "nvcc cannot use the folder {}, whose name holds {character:?}: build in a folder without it",
        path.display()
    )]
    UnusablePath { path: PathBuf, character: char },
    #[error("{what} is refused: {reason}")]
    Refused { what: String, reason: Box<Error> },
    #[error("{0} is added to the build twice")]
    Duplicate(String),
    #[error("no configuration of `{family}` is legal:\n{reasons}")]
    NoLegalConfiguration { family: String, reasons: String },
    #[error("{what} does not compile:\n{message}\ncommand: {command}")]
    Compiler { what: String, message: String, command: String },
    #[error("{kernel} compiles to slow code:\n{findings}")]
    SlowCode { kernel: String, findings: String },
    #[error("{0} is not set: kernels are compiled from a build script, which cargo runs")]
    NotInBuildScript(&'static str),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl BuildError {
    pub(super) fn refused(what: &str) -> impl FnOnce(Error) -> Self {
        move |reason| Self::Refused { what: what.to_owned(), reason: Box::new(reason) }
    }
}

impl From<Error> for BuildError {
    fn from(reason: Error) -> Self {
        Self::refused("a kernel's declaration")(reason)
    }
}

// A build script's `main` prints this form.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn at_path(path: &Path) -> impl FnOnce(io::Error) -> BuildError {
    move |source| BuildError::Io { path: path.to_owned(), source }
}
