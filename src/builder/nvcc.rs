//! Finds nvcc and runs it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::error::{BuildError, at_path};
use super::setting;

/// The first toolkit with tensor maps and `sm_90a`.
const OLDEST_RELEASE: u32 = 12;

/// nvcc always includes `<cmath>`. The guard leaves out libstdc++'s special functions, which no
/// kernel can call, and which are a quarter of an empty one's time.
const ARGUMENTS: [&str; 2] = ["-std=c++17", "-D_GLIBCXX_BITS_SPECFUN_H"];

/// A compiler and its arguments.
pub struct Nvcc {
    path: PathBuf,
    /// As `13.0`.
    pub release: String,
    arguments: Vec<OsString>,
    /// All that its output depends on, beside the source, the files included and the architectures.
    pub identity: String,
    /// The folders that included files come from. Where they lie has no effect on the output.
    pub roots: Vec<PathBuf>,
}

/// What one compilation gave.
#[derive(Default)]
pub struct Output {
    pub image: Vec<u8>,
    /// Warnings, and ptxas's report.
    pub log: String,
    /// Every file that the generated source included, the host compiler's headers apart.
    pub inputs: Vec<PathBuf>,
}

impl Nvcc {
    pub fn find(include_dirs: Vec<PathBuf>, flags: &[OsString]) -> Result<Self, BuildError> {
        include_dirs.iter().try_for_each(|dir| check_folder(dir))?;
        let path = locate()?;
        let version = Command::new(&path).arg("--version").output().map_err(at_path(&path))?;
        let said = String::from_utf8_lossy(&[version.stdout, version.stderr].concat()).into_owned();
        let Some(release) = usable_release(&said) else {
            return Err(BuildError::UnusableNvcc { path, said });
        };
        let mut arguments = ARGUMENTS.map(OsString::from).to_vec();
        arguments.extend(include_dirs.iter().flat_map(|dir| ["-I".into(), dir.into()]));
        arguments.extend_from_slice(flags);
        let variables = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"].map(setting);
        let mut identity = format!("{said}{ARGUMENTS:?}{variables:?}{}", include_dirs.len());
        // A flag such as `--generate-line-info` puts paths into the image.
        if !flags.is_empty() || variables.iter().any(Option::is_some) {
            identity += &format!("{arguments:?}");
        }
        let roots = include_dirs.into_iter().chain(path.parent().map(PathBuf::from)).collect();
        Ok(Self { release: release.to_owned(), path, arguments, identity, roots })
    }

    pub fn compile(
        &self,
        title: &str,
        source: &Path,
        gencode: &[String],
    ) -> Result<Output, BuildError> {
        let (image, rule) = (source.with_extension("partial"), source.with_extension("d"));
        let mut command = self.command(gencode, source, &image);
        command.args(["-fatbin", "-Xptxas=-v"]);
        // To list what was included nvcc preprocesses once more, which is a tenth of its time.
        // GCC and Clang can do it on the way.
        let (rules, log) = if cfg!(windows) {
            let log = run(title, command.args(["-MMD", "-MT", "image", "-MF"]).arg(&rule))?.1;
            (fs::read_to_string(&rule).map_err(at_path(&rule))?, log)
        } else {
            run(title, command.arg("-Xcompiler=-MMD,-MF,-"))?
        };
        Ok(Output {
            image: fs::read(&image).map_err(at_path(&image))?,
            log,
            inputs: prerequisites(&rules).into_iter().filter(|path| path != source).collect(),
        })
    }

    /// Leaves the source, its PTX for the newest architecture, and the SASS of `image` in `dir`.
    pub fn keep_assembly(
        &self,
        source: &Path,
        gencode: &[String],
        image: &[u8],
        dir: &Path,
    ) -> Result<(), BuildError> {
        check_folder(dir)?;
        let kept = dir.join(source.file_prefix().unwrap_or_default());
        let [ptx, fatbin, sass] = ["ptx", "fatbin", "sass"].map(|kind| kept.with_extension(kind));
        fs::create_dir_all(dir)
            .and_then(|()| fs::copy(source, kept.with_extension("generated.cu")))
            .map_err(at_path(dir))?;
        run("its PTX", self.command(&gencode[gencode.len() - 1..], source, &ptx).arg("-ptx"))?;
        fs::write(&fatbin, image).map_err(at_path(&fatbin))?;
        let cuobjdump = which::which(self.path.with_file_name("cuobjdump"));
        let cuobjdump = cuobjdump.unwrap_or_else(|_| "cuobjdump".into());
        let listing = run("its SASS", Command::new(cuobjdump).arg("-sass").arg(&fatbin))?.0;
        fs::write(&sass, listing).map_err(at_path(&sass))
    }

    fn command(&self, gencode: &[String], source: &Path, output: &Path) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).args(gencode).arg(source).arg("-o").arg(output);
        command
    }
}

/// nvcc splits its arguments at commas, and hands them to a shell without escaping these others.
pub fn check_folder(path: &Path) -> Result<(), BuildError> {
    match path.to_string_lossy().chars().find(|&c| ",'\"$`".contains(c)) {
        Some(character) => Err(BuildError::UnusablePath { path: path.to_owned(), character }),
        None => Ok(()),
    }
}

fn locate() -> Result<PathBuf, BuildError> {
    if let Some(named) = setting("NVCC") {
        let missing = |_| BuildError::NoNvcc(format!("NVCC is {named:?}, which is no program"));
        return which::which(&named).map_err(missing);
    }
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].map(setting).into_iter().flatten();
    let candidates = toolkits.map(|toolkit| Path::new(&toolkit).join("bin").join("nvcc"));
    candidates.chain(["nvcc".into()]).find_map(|path| which::which(path).ok()).ok_or_else(|| {
        BuildError::NoNvcc("NVCC is not set, and CUDA_HOME, CUDA_PATH and PATH have none".into())
    })
}

fn usable_release(version: &str) -> Option<&str> {
    let release = version.split_once("release ")?.1.split(',').next()?;
    (release.split('.').next()?.parse::<u32>().ok()? >= OLDEST_RELEASE).then_some(release)
}

/// Standard output and standard error of a command that succeeded.
fn run(what: &str, command: &mut Command) -> Result<(String, String), BuildError> {
    let output = command.output().map_err(at_path(Path::new(command.get_program())))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    if !output.status.success() {
        let command = format!("{command:?}");
        return Err(BuildError::Compiler { what: what.to_owned(), message: stderr, command });
    }
    Ok((stdout, stderr))
}

/// The files that some make rules depend on.
fn prerequisites(rules: &str) -> BTreeSet<PathBuf> {
    let rules = rules.replace("\\ ", "\0").replace("\\#", "#");
    let files = rules.lines().map(|line| line.split_once(": ").map_or(line, |(_, files)| files));
    let words = files.flat_map(str::split_ascii_whitespace).filter(|word| *word != "\\");
    words.map(|word| word.replace('\0', " ").into()).collect()
}
