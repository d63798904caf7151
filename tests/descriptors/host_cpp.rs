//! Compiles printed CUDA for the host, and holds what it computes against Rust's answers.

use std::fmt::{Display, Write};
use std::process::Command;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

const CASES_IN_A_PROGRAM: u32 = 1000;

/// A C++ program in the making. It prints numbers, a line for each case.
#[derive(Default)]
pub struct HostProgram {
    declarations: String,
    calls: String,
    expected: Vec<(String, String)>,
}

impl HostProgram {
    /// Adds a case: its declarations, statements that call `put`, and the numbers that they put.
    pub fn case(
        &mut self,
        declarations: &str,
        body: &str,
        expected: impl IntoIterator<Item = i64>,
    ) {
        let space = format!("case{}", self.expected.len());
        _ = writeln!(
            self.declarations,
            "namespace {space} {{\n{declarations}void run() {{ {body} }}\n}}"
        );
        _ = writeln!(self.calls, "{space}::run(); puts(\"\");");
        let numbers = expected.into_iter().map(|number| format!("{number} ")).collect();
        self.expected.push((declarations.to_owned(), numbers));
    }

    pub fn check(self) {
        let folder = tempfile::tempdir().unwrap();
        let (source, program) = (folder.path().join("cases.cpp"), folder.path().join("cases"));
        let text = format!(
            "#define __host__\n#define __device__\n#define __forceinline__ inline\n\
             #include <stdio.h>\n\
             #include <tilewright/divisor.cuh>\n#include <tilewright/tile_window.cuh>\n\
             void put(long long number) {{ printf(\"%lld \", number); }}\n{}int main() {{\n{}}}\n",
            self.declarations, self.calls
        );
        std::fs::write(&source, text).unwrap();
        let compiled = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()))
            .args(["-std=c++17", "-Wall", "-Wextra", "-Werror", "-I"])
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels-cu"))
            .args([&source, &"-o".into(), &program])
            .output()
            .expect("a C++ compiler");
        assert!(compiled.status.success(), "{:.4000}", String::from_utf8_lossy(&compiled.stderr));
        let output = String::from_utf8(Command::new(program).output().unwrap().stdout).unwrap();
        assert_eq!(output.lines().count(), self.expected.len());
        for (line, (declarations, numbers)) in output.lines().zip(&self.expected) {
            assert_eq!(line, numbers, "{declarations}");
        }
    }
}

/// Lets `add` turn this many random values into cases, and checks them all.
pub fn check_random<S: Strategy>(
    mut cases: u32,
    values: S,
    add: impl Fn(&mut HostProgram, S::Value),
) {
    let mut runner = TestRunner::new(crate::config(cases));
    while cases > 0 {
        let mut program = HostProgram::default();
        for _ in 0..cases.min(CASES_IN_A_PROGRAM) {
            add(&mut program, values.new_tree(&mut runner).unwrap().current());
        }
        program.check();
        cases = cases.saturating_sub(CASES_IN_A_PROGRAM);
    }
}

pub fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// A loop that runs `body` with the array `c` at each of the points.
pub fn for_points(points: &[Vec<i64>], body: &str) -> String {
    let rows = commas(points.iter().map(|point| format!("{{{}}}", commas(point))));
    format!(
        "static const long long points[][{}] = {{{rows}}}; for (auto& c : points) {{ {body} }}",
        points[0].len()
    )
}

/// `c[first], c[first + 1], ..`, `count` of them.
pub fn arguments(first: usize, count: usize) -> String {
    commas((first..first + count).map(|k| format!("c[{k}]")))
}
