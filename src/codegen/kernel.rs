//! A kernel's declaration, and the translation unit that is printed from it.

use std::marker::PhantomData;

use super::params::{FNV_BASIS, mix_text};
use super::{ToCuda, TypeAlias, check_identifier, declare_type};
use crate::element::{CudaType, DeviceType};
use crate::ensure;
use crate::error::Error;

/// The GPUs whose instructions a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Any architecture in the build's list, with PTX for newer cards.
    Portable,
    /// `sm_90a` alone: wgmma and `setmaxnreg`.
    Hopper,
}

/// How a kernel is launched. The same numbers are compiled into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchShape {
    /// Threads of a block, in x, y and z.
    pub block: [u32; 3],
    /// Blocks of a cluster, along x.
    pub cluster: u32,
    /// Bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// Whether it may start before the stream's previous kernel has finished.
    pub dependent: bool,
}

impl LaunchShape {
    /// Threads of a block.
    pub const fn threads(&self) -> u32 {
        self.block[0].saturating_mul(self.block[1]).saturating_mul(self.block[2])
    }
}

/// Declares a kernel whose parameters are `P`, a struct from [`params!`](crate::params).
///
/// Its author writes a `__device__` function that takes `const P&`. Before that source stand the
/// struct, the constants `kThreads`, `kClusterSize` and `kSharedBytes`, and whatever was declared
/// here; after it stands the `__global__` entry point.
///
/// ```
/// use tilewright::codegen::{Kernel, Out, ToCuda};
///
/// tilewright::params! { struct Fill { dst: Out<f32>, value: f32 } }
///
/// let kernel = Kernel::<Fill>::new("fill.cu", "fill").threads(128).declare("kUnroll", &4_u32);
/// let cuda = kernel.to_cuda("fill")?;
/// assert!(cuda.contains("constexpr unsigned kUnroll = 4u;"));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernel<P> {
    definition: Definition,
    params: PhantomData<P>,
}

impl<P: DeviceType> Kernel<P> {
    /// The kernel that runs `function` from the file `source`, which is looked for in the crate's
    /// root and then along the include path. It has 256 threads until told otherwise.
    pub fn new(source: &str, function: &str) -> Self {
        let mut kernel = Self::from_text("", function);
        kernel.definition.body = kernel.accept(include_line(source));
        kernel
    }

    /// The kernel that runs `function` from this CUDA source text.
    pub fn from_text(text: &str, function: &str) -> Self {
        let definition = Definition {
            params: P::CUDA,
            function: function.to_owned(),
            declarations: String::new(),
            body: text.to_owned(),
            shape: LaunchShape {
                block: [256, 1, 1],
                cluster: 1,
                shared_bytes: 0,
                dependent: false,
            },
            resident_blocks: None,
            target: Target::Portable,
            first_error: check_identifier(function).err(),
        };
        Self { definition, params: PhantomData }
    }

    /// Threads of a block, along x.
    pub fn threads(self, threads: u32) -> Self {
        self.block([threads, 1, 1])
    }

    /// Threads of a block, in x, y and z.
    pub fn block(mut self, block: [u32; 3]) -> Self {
        self.definition.shape.block = block;
        self
    }

    /// Blocks of a cluster, along x. Needs [`Target::Hopper`].
    pub fn cluster(mut self, blocks: u32) -> Self {
        self.definition.shape.cluster = blocks;
        self
    }

    /// Bytes of dynamic shared memory. The launcher raises the 48 KB limit where needed.
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.definition.shape.shared_bytes = bytes;
        self
    }

    /// Caps the registers so that this many blocks fit a multiprocessor. `setmaxnreg` needs a cap.
    pub fn resident_blocks(mut self, blocks: u32) -> Self {
        self.definition.resident_blocks = Some(blocks);
        self
    }

    /// The GPUs that it is compiled for.
    pub fn target(mut self, target: Target) -> Self {
        self.definition.target = target;
        self
    }

    /// Lets it start while the stream's previous kernel is still running, on Hopper and later.
    /// It must then call `tw::wait_for_previous_grid()` before it touches global memory.
    pub fn dependent_launch(mut self) -> Self {
        self.definition.shape.dependent = true;
        self
    }

    /// Declares a layout, a descriptor, an integer or any other [`ToCuda`] value as `name`.
    pub fn declare(mut self, name: &str, value: &(impl ToCuda + ?Sized)) -> Self {
        let text = self.accept(check_identifier(name).and_then(|()| value.to_cuda(name)));
        self.definition.declarations += &text;
        self
    }

    /// Declares `name` as the CUDA twin of `T`.
    pub fn alias<T: DeviceType>(self, name: &str) -> Self {
        self.declare(name, &TypeAlias(T::CUDA))
    }

    /// Includes a header here, among the declarations.
    pub fn include(mut self, header: &str) -> Self {
        let text = self.accept(include_line(header));
        self.definition.declarations += &text;
        self
    }

    /// The declaration without its Rust type.
    pub(crate) fn definition(&self) -> &Definition {
        &self.definition
    }

    /// Keeps the first error for `Definition::to_cuda`, so that calls can be chained.
    fn accept(&mut self, text: Result<String, Error>) -> String {
        text.unwrap_or_else(|error| {
            self.definition.first_error.get_or_insert(error);
            String::new()
        })
    }
}

/// The whole translation unit, for other build systems. Its entry point is `tw_` and the name.
impl<P> ToCuda for Kernel<P> {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        self.definition.to_cuda(name)
    }
}

fn include_line(path: &str) -> Result<String, Error> {
    ensure!(
        !path.is_empty() && !path.contains(|c: char| c == '"' || c.is_control()),
        Syntax,
        "cannot include ",
        format!("{path:?}").as_str(),
        ": the path is empty, or holds a quote or a control character"
    );
    Ok(format!("#include \"{path}\"\n"))
}

/// All that is compiled and launched for one [`Kernel`].
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    /// The parameter struct.
    pub params: CudaType,
    /// How it is launched.
    pub shape: LaunchShape,
    /// The GPUs that it is compiled for.
    pub target: Target,
    function: String,
    declarations: String,
    body: String,
    resident_blocks: Option<u32>,
    first_error: Option<Error>,
}

impl Definition {
    /// The name of the `__global__` function of the kernel that is built as `name`.
    pub fn entry_point(name: &str) -> String {
        format!("tw_{name}")
    }

    /// A hash of the whole declaration, though not of the files that it includes.
    #[allow(dead_code, reason = "only the builder and the launch layer compare them")]
    pub fn fingerprint(&self) -> u64 {
        mix_text(FNV_BASIS, &format!("{self:?}"))
    }

    fn check(&self) -> Result<(), Error> {
        self.first_error.map_or(Ok(()), Err)?;
        let LaunchShape { block, cluster, .. } = self.shape;
        ensure!(
            (1..=1024).contains(&self.shape.threads()) && block[2] <= 64,
            Hardware,
            "a block of ",
            block.as_slice(),
            " threads cannot be launched: it takes 1 to 1024 in all, and at most 64 along z"
        );
        ensure!(
            cluster == 1 || (self.target == Target::Hopper && (2..=8).contains(&cluster)),
            Hardware,
            "a cluster of ",
            cluster,
            " blocks cannot be launched: it takes 1 to 8, and more than 1 needs Target::Hopper"
        );
        Ok(())
    }
}

impl ToCuda for Definition {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        check_identifier(name)?;
        self.check()?;
        let Self { params, function, declarations, body, .. } = self;
        let LaunchShape { cluster, shared_bytes, .. } = self.shape;
        let threads = self.shape.threads();
        let types = declare_type(params);
        let entry = Self::entry_point(name);
        let cap = self.resident_blocks.map_or(String::new(), |blocks| format!(", {blocks}"));
        let clusters = if cluster > 1 { " __cluster_dims__(kClusterSize, 1, 1)" } else { "" };
        Ok(format!(
            "// Generated by tilewright.
#include <stddef.h>
{types}
[[maybe_unused]] constexpr unsigned kThreads = {threads};
[[maybe_unused]] constexpr unsigned kClusterSize = {cluster};
[[maybe_unused]] constexpr unsigned kSharedBytes = {shared_bytes};

{declarations}
{body}

extern \"C\" __global__ void __launch_bounds__(kThreads{cap}){clusters}
{entry}(const __grid_constant__ {params} params) {{
    {function}(params);
}}
"
        ))
    }
}
