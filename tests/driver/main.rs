//! Old drivers, other cards and a full GPU, played by a stand-in library. These need a C compiler.
#![cfg(all(feature = "cuda", target_os = "linux"))]

use std::process::Command;
use std::{env, fs};

use tilewright::codegen::{LaunchShape, fingerprint};
use tilewright::cuda::{Compiled, Gpu, Image};
use tilewright::cudarc::driver::sys::CUresult::{self, *};
use tilewright::element::DeviceType;

static IMAGE: Image = Image {
    entry_point: "tw_scale",
    configuration: "",
    fatbin: &[],
    codes: &["sm_80", "compute_80"],
    toolkit: "12.5",
    shape: LaunchShape { block: [32, 1, 1], cluster: 1, shared_bytes: 0, dependent: false },
    params_fingerprint: fingerprint(&u32::CUDA),
    definition_fingerprint: 0,
};

const STAND_IN: &str = "TILEWRIGHT_TEST_DRIVER";

/// The program, which the other tests run in a process of its own.
#[test]
#[ignore = "the other tests run it"]
fn program() {
    if env::var_os(STAND_IN).is_some() {
        // SAFETY: the stand-in never reads the image.
        let kernel = unsafe { Compiled::<u32>::new(&IMAGE) };
        println!("{:?}", Gpu::new(0).and_then(|gpu| gpu.resources(&kernel)));
    }
}

struct Driver {
    version: u32,
    capability: u32,
    /// What opening a context gives, and what loading a module does.
    open: CUresult,
    load: CUresult,
}

const OLDER: Driver =
    Driver { version: 12040, capability: 80, open: CUDA_SUCCESS, load: CUDA_SUCCESS };

impl Driver {
    #[track_caller]
    fn assert_says(self, parts: &[&str]) {
        let dir = tempfile::tempdir().unwrap();
        let library = dir.path().join("libcuda.so");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "tests/driver/driver.c", "-o"]).arg(&library);
        compiler.arg(format!("-DVERSION={}", self.version));
        compiler.arg(format!("-DCAPABILITY={}", self.capability));
        compiler.arg(format!("-DOPEN={}", self.open as u32));
        compiler.arg(format!("-DLOAD={}", self.load as u32));
        assert!(compiler.status().unwrap().success());
        fs::hard_link(&library, library.with_added_extension("1")).unwrap();

        let mut program = Command::new(env::current_exe().unwrap());
        program.args(["--exact", "program", "--ignored", "--nocapture"]);
        let output =
            program.env(STAND_IN, "1").env("LD_LIBRARY_PATH", dir.path()).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(parts.iter().all(|part| said.contains(part)), "{said}");
    }
}

#[test]
fn machine_code_of_a_newer_toolkit_loads() {
    OLDER.assert_says(&["Ok(Resources"]);
}

#[test]
fn ptx_of_a_newer_toolkit_names_both_versions_and_the_remedy() {
    let driver = Driver { capability: 90, load: CUDA_ERROR_UNSUPPORTED_PTX_VERSION, ..OLDER };
    driver.assert_says(&["CUDA 12.4", "CUDA 12.5", "update the driver", "TILEWRIGHT_ARCHS=90"]);
}

#[test]
fn a_driver_before_12_is_refused() {
    Driver { version: 11080, ..OLDER }.assert_says(&["CUDA 11.8", "12.0", "update the driver"]);
}

#[test]
fn a_card_with_no_kernel_is_named() {
    Driver { capability: 75, ..OLDER }.assert_says(&["`tw_scale`", "sm_75", "sm_80, compute_80"]);
}

#[test]
fn a_full_gpu_says_how_to_make_room() {
    let (full, says) = (CUDA_ERROR_OUT_OF_MEMORY, ["out of memory", "release_workspace"]);
    Driver { open: full, ..OLDER }.assert_says(&says);
    Driver { load: full, ..OLDER }.assert_says(&says);
}
