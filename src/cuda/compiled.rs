//! A kernel that a build script compiled, embedded in the program.

use std::marker::PhantomData;

use crate::codegen::{Kernel, LaunchShape, fingerprint};
use crate::element::DeviceType;

/// What `Build` writes for one kernel.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Image {
    pub entry_point: &'static str,
    pub configuration: &'static str,
    pub fatbin: &'static [u8],
    pub codes: &'static [&'static str],
    pub toolkit: &'static str,
    pub shape: LaunchShape,
    pub params_fingerprint: u64,
    pub definition_fingerprint: u64,
}

/// A compiled kernel whose parameters are `P`. Made by [`include_kernel!`](crate::include_kernel).
pub struct Compiled<P> {
    pub(super) image: &'static Image,
    params: PhantomData<fn(P)>,
}

impl<P: DeviceType> Compiled<P> {
    /// # Safety
    /// `image` is as `Build` wrote it.
    #[doc(hidden)]
    #[track_caller]
    pub const unsafe fn new(image: &'static Image) -> Self {
        assert!(
            image.params_fingerprint == fingerprint(&P::CUDA),
            "the build script compiled this kernel with another parameter struct"
        );
        Self { image, params: PhantomData }
    }

    /// Its block, cluster and shared memory.
    pub const fn shape(&self) -> LaunchShape {
        self.image.shape
    }

    /// Whether it was compiled from this declaration.
    pub fn is_built_from(&self, kernel: &Kernel<P>) -> bool {
        self.image.definition_fingerprint == kernel.definition().fingerprint()
    }
}

impl<P> Clone for Compiled<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Compiled<P> {}

impl<P> std::fmt::Debug for Compiled<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Compiled").field(&self.image.entry_point).finish()
    }
}

/// Embeds the kernel that the build script added with `Build::kernel(name, ..)`.
///
/// ```ignore
/// static SCALE: Compiled<Scale> = include_kernel!("scale");
/// ```
///
/// If it was compiled with another parameter struct, the `static` does not compile.
#[macro_export]
macro_rules! include_kernel {
    ($name:expr) => {{
        static IMAGE: $crate::cuda::Image = $crate::include_built!($name);
        // SAFETY: `Build` wrote the image.
        unsafe { $crate::cuda::Compiled::new(&IMAGE) }
    }};
}

/// The expression that `Build` wrote for `name`.
#[doc(hidden)]
#[macro_export]
macro_rules! include_built {
    ($name:expr) => {{
        #[allow(unused_imports)]
        use $crate::{codegen::LaunchShape, cuda::Image};
        include!(concat!(env!("OUT_DIR"), "/tilewright/", $name, ".rs"))
    }};
}
