//! Traces, their interpreter and their printed form. None of this needs CUDA.

mod epilogue;
mod hazards;
mod init;
mod language;
mod mistakes;

use tilewright::codegen::ToCuda;
use tilewright::trace::{Context, Parameter, SliceMut, Trace};

const ONE_BLOCK: [u32; 3] = [1, 1, 1];

/// What one thread leaves in `N` zeros.
fn run<const N: usize>(kernel: impl FnOnce(&mut Context, SliceMut<u32>)) -> [u32; N] {
    let mut out = [0; N];
    Trace::new(1, kernel).unwrap().interpret(ONE_BLOCK, &mut out).unwrap();
    out
}

fn cuda<P: Parameter>(trace: &Trace<P>) -> String {
    trace.kernel().unwrap().to_cuda("test").unwrap()
}

/// Checks that `error` starts with this line of the calling file, and holds each of `parts`.
#[track_caller]
fn assert_names(error: tilewright::Error, line: u32, parts: &[&str]) {
    let (file, message) = (std::panic::Location::caller().file(), error.message());
    assert!(message.starts_with(&format!("{file}:{line}: ")), "not line {line}: {message}");
    parts.iter().for_each(|part| assert!(message.contains(part), "no `{part}` in: {message}"));
}
