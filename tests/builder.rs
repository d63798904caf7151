//! `Build`, as a build script runs it. These need nvcc, but no GPU.
#![cfg(all(feature = "build", unix))]

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use tilewright::codegen::{Kernel, Out, Target, ToCuda};
use tilewright::{Build, params};

params! { struct Fill { dst: Out<f32>, index: u32 } }

const FILL: &str = "__device__ void fill(const Fill& p) { p.dst[threadIdx.x] = kValue; }\n";
const SCRIPT: &str = "TILEWRIGHT_TEST_VALUE";
const PORTABLE: &str = "TILEWRIGHT_TEST_PORTABLE";

/// The build script, which the other tests run in a process of its own.
#[test]
#[ignore = "the other tests run it"]
fn build_script() {
    let Ok(value) = env::var(SCRIPT) else { return };
    let target = if env::var_os(PORTABLE).is_some() { Target::Portable } else { Target::Hopper };
    let kernel = |source, value: i32| {
        Kernel::<Fill>::new(source, "fill").target(target).declare("kValue", &value)
    };
    let mut build = Build::new();
    build
        .kernel("one", kernel("one.cu", value.parse().unwrap()))
        .kernel("two", kernel("two.cu", 2));
    if let Err(error) = build.compile() {
        println!("error: {error}");
    }
}

/// A crate in a folder whose name make would misread, and an nvcc that logs its calls.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::Builder::new().prefix("my crate #1: ").tempdir().unwrap());
        project.write("one.cu", FILL);
        project.write("two.cu", "#include \"a header.cuh\"\n");
        project.write("a header.cuh", FILL);
        project.nvcc("echo \"$@\" >> \"$CARGO_MANIFEST_DIR/calls\"; exec nvcc \"$@\"");
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn nvcc(&self, script: &str) {
        self.write("compiler", &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path("compiler"), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// What the script printed.
    fn build(&self, settings: &[(&str, &str)]) -> String {
        let mut script = Command::new(env::current_exe().unwrap());
        script.args(["--exact", "build_script", "--ignored", "--nocapture"]).env(SCRIPT, "1");
        script.env("CARGO_MANIFEST_DIR", self.0.path()).env("OUT_DIR", self.path("out"));
        script.env("NVCC", self.path("compiler")).env("TILEWRIGHT_ARCHS", "90");
        for name in
            ["TILEWRIGHT_CACHE", "TILEWRIGHT_STRICT", "CUDA_HOME", "CUDA_PATH", "CARGO_MAKEFLAGS"]
        {
            script.env_remove(name);
        }
        self.write("calls", "");
        String::from_utf8(script.envs(settings.iter().copied()).output().unwrap().stdout).unwrap()
    }

    /// The kernels that a successful build compiled.
    fn compiled(&self, settings: &[(&str, &str)]) -> Vec<&str> {
        let said = self.build(settings);
        assert!(!said.contains("error: "), "{said}");
        let calls = fs::read_to_string(self.path("calls")).unwrap();
        ["one", "two"]
            .into_iter()
            .filter(|name| calls.contains(&format!("/{name}.generated.cu")))
            .collect()
    }
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| said.contains(part)), "{said}");
}

#[test]
fn an_edit_recompiles_only_what_it_reaches() {
    let project = Project::new();
    assert_eq!(project.compiled(&[]), ["one", "two"]);
    project.write("one.cu", FILL);
    assert!(project.compiled(&[]).is_empty(), "the same contents were compiled again");
    project.write("a header.cuh", &format!("// edited\n{FILL}"));
    assert_eq!(project.compiled(&[]), ["two"]);
    assert_eq!(project.compiled(&[(SCRIPT, "7")]), ["one"]);
    assert_says(&project.build(&[]), &["cargo::rerun-if-changed=", "a header.cuh\n"]);
}

#[test]
fn a_header_that_only_one_architecture_includes_is_watched() {
    let (project, both) = (Project::new(), [("TILEWRIGHT_ARCHS", "80,90"), (PORTABLE, "1")]);
    project.write("old.cuh", "");
    project
        .write("one.cu", &format!("#if __CUDA_ARCH__ < 900\n#include \"old.cuh\"\n#endif\n{FILL}"));
    project.compiled(&both);
    project.write("old.cuh", "// edited");
    assert_eq!(project.compiled(&both), ["one"]);
}

#[test]
fn checkouts_share_a_cache_without_mixing_their_edits() {
    let (first, second, cache) = (Project::new(), Project::new(), TempDir::new().unwrap());
    let shared = [("TILEWRIGHT_CACHE", cache.path().to_str().unwrap())];
    assert_eq!(first.compiled(&shared), ["one", "two"]);
    assert!(second.compiled(&shared).is_empty());
    assert_says(&second.build(&shared), &[second.path("a header.cuh").to_str().unwrap()]);

    second.write("a header.cuh", &FILL.replace("kValue", "-kValue"));
    assert_eq!(second.compiled(&shared), ["two"]);
    assert!(first.compiled(&shared).is_empty());
    let image = |project: &Project| fs::read(project.path("out/tilewright/two.fatbin")).unwrap();
    assert_ne!(image(&first), image(&second));
}

#[test]
fn an_interrupted_build_leaves_nothing_that_the_next_believes() {
    let project = Project::new();
    project.nvcc("[ \"$1\" = --version ] || { nvcc \"$@\"; echo half > \"$OUT_DIR/tilewright/one.generated.partial\"; kill -9 $PPID; }; nvcc --version");
    project.build(&[]);
    project.nvcc("echo \"$@\" >> \"$CARGO_MANIFEST_DIR/calls\"; exec nvcc \"$@\"");
    assert_eq!(project.compiled(&[]), ["one", "two"]);
    assert!(fs::read(project.path("out/tilewright/one.fatbin")).unwrap().len() > 1000);
}

#[test]
fn a_mistake_in_the_cuda_shows_its_file_and_line() {
    let project = Project::new();
    project.write("one.cu", &format!("\n\n{}", FILL.replace("p.dst", "p.out")));
    assert_says(&project.build(&[]), &["kernel `one` does not compile", "one.cu(3)", "\"out\""]);
    project.write("one.cu", "struct Other { float* dst; };\n__device__ void fill(const Other&) {}");
    assert_says(&project.build(&[]), &["does not compile", "Fill"]);
}

#[test]
fn local_memory_is_a_warning_or_an_error() {
    let project = Project::new();
    let body = "volatile float values[64]; values[p.index] = 1; p.dst[0] = values[threadIdx.x];";
    project.write("one.cu", &format!("__device__ void fill(const Fill& p) {{ {body} }}"));
    assert_says(&project.build(&[]), &["cargo::warning=kernel `one`: 256 bytes stack frame"]);
    assert_says(&project.build(&[("TILEWRIGHT_STRICT", "1")]), &["`one` compiles to slow code"]);
}

#[test]
fn assembly_is_kept_on_request() {
    let project = Project::new();
    project.compiled(&[("TILEWRIGHT_KEEP", project.path("kept").to_str().unwrap())]);
    assert_says(&fs::read_to_string(project.path("kept/one.ptx")).unwrap(), &[".entry tw_one"]);
    assert_says(&fs::read_to_string(project.path("kept/one.sass")).unwrap(), &["STG"]);
}

#[test]
fn a_missing_or_old_nvcc_says_how_to_get_one() {
    let (project, none) = (Project::new(), [("NVCC", ""), ("PATH", "")]);
    assert_says(&project.build(&none), &["nvcc was not found", "pip install"]);
    assert_says(&project.build(&[("NVCC", "/no/nvcc")]), &["\"/no/nvcc\", which is no program"]);
    assert!(project.compiled(&[none[0], none[1], ("DOCS_RS", "1")]).is_empty());
    project.nvcc("echo 'Cuda compilation tools, release 11.8, V11.8.89'");
    assert_says(&project.build(&[]), &["not a usable nvcc", "11.8", "version 12 or later"]);
}

#[test]
fn a_folder_that_nvcc_would_misread_is_refused() {
    let project = Project::new();
    for (name, character) in [("a,b", "','"), ("$(exit)", "'$'")] {
        let said = project.build(&[("OUT_DIR", project.path(name).to_str().unwrap())]);
        assert_says(&said, &[name, character, "build in a folder without it"]);
    }
}

#[test]
fn with_no_list_and_no_gpu_the_default_cards_are_built_for() {
    let project = Project::new();
    project.compiled(&[("TILEWRIGHT_ARCHS", ""), (PORTABLE, "1")]);
    let embedded = fs::read_to_string(project.path("out/tilewright/one.rs")).unwrap();
    assert_says(&embedded, &[r#"["sm_80", "sm_90", "compute_90"]"#]);
}

#[test]
fn a_kernel_for_no_listed_card_is_left_out() {
    assert!(Project::new().compiled(&[("TILEWRIGHT_ARCHS", "8.6")]).is_empty());
}

#[test]
fn a_kernel_with_a_skipped_word_is_left_out() {
    let project = Project::new();
    assert_eq!(project.compiled(&[("TILEWRIGHT_SKIP", " TWO, on\r\n")]), ["one"]);
    let embedded = fs::read_to_string(project.path("out/tilewright/two.rs")).unwrap();
    assert_says(&embedded, &["codes: &[]"]);
    assert_eq!(project.compiled(&[("TILEWRIGHT_SKIP", "")]), ["two"]);
}

#[test]
fn names_and_paths_cannot_become_code() {
    let refusal = |kernel: Kernel<Fill>| kernel.to_cuda("k").unwrap_err().to_string();
    assert_says(&refusal(Kernel::new("a.cu", "f(); g")), &["\"f(); g\" is not an identifier"]);
    assert_says(&refusal(Kernel::new("a.cu\"\n#error", "f")), &["cannot include"]);
    assert_says(&refusal(Kernel::new("a.cu", "f").declare("a b", &1)), &["not an identifier"]);
    assert_says(&refusal(Kernel::new("a.cu", "f").threads(2048)), &["[2048,1,1]"]);
}

#[test]
fn each_public_header_compiles_alone() {
    let (project, headers) = (Project::new(), Build::header_dir().join("tilewright"));
    let headers: Vec<_> = fs::read_dir(headers).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(headers.len() > 10);
    for header in headers {
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-std=c++17", "-arch=compute_90a", "-ptx", "-Werror=all-warnings", "-x", "cu"]);
        nvcc.arg("-I").arg(Build::header_dir()).arg("-include").arg(&header).arg("/dev/null");
        let output = nvcc.arg("-o").arg(project.path("header.ptx")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
