//! One kernel compiled in several configurations, and the race between them.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cudarc::driver::CudaStream;

use super::{Compiled, Image, Result, time_each};
use crate::element::DeviceType;

/// The legal configurations `C` of a kernel whose parameters are `P`, each with its compiled
/// code. Made by [`include_family!`](crate::include_family).
pub struct Family<C, P> {
    images: &'static [Image],
    configurations: fn() -> Vec<C>,
    members: OnceLock<Vec<(C, Compiled<P>)>>,
}

impl<C: Debug, P: DeviceType> Family<C, P> {
    /// # Safety
    /// `images` are as `Build` wrote them.
    #[doc(hidden)]
    #[track_caller]
    pub const unsafe fn new(images: &'static [Image], configurations: fn() -> Vec<C>) -> Self {
        if let [first, ..] = images {
            // SAFETY: the caller's promise. The call fails the build if `P` is wrong.
            let _ = unsafe { Compiled::<P>::new(first) };
        }
        Self { images, configurations, members: OnceLock::new() }
    }

    /// The configurations that were compiled, in their listed order.
    pub fn members(&self) -> &[(C, Compiled<P>)] {
        self.members.get_or_init(|| {
            let member = |configuration: C| {
                let text = format!("{configuration:?}");
                let image = self.images.iter().find(|image| image.configuration == text)?;
                // SAFETY: `new` was promised this.
                Some((configuration, unsafe { Compiled::new(image) }))
            };
            (self.configurations)().into_iter().filter_map(member).collect()
        })
    }

    /// The kernel of this configuration, if it was compiled.
    pub fn get(&self, configuration: &C) -> Option<&Compiled<P>>
    where
        C: PartialEq,
    {
        self.members().iter().find(|(c, _)| c == configuration).map(|(_, kernel)| kernel)
    }

    /// Times `run`, which launches one member on `stream`, for every member; the fastest is first.
    pub fn time(
        &self,
        stream: &Arc<CudaStream>,
        mut run: impl FnMut(&C, &Compiled<P>) -> Result<()>,
    ) -> Result<Vec<(&C, Duration)>> {
        let members = self.members();
        let times =
            time_each(stream, members, |(configuration, kernel)| run(configuration, kernel));
        let mut ranking: Vec<_> = members.iter().map(|(c, _)| c).zip(times?).collect();
        ranking.sort_by_key(|&(_, time)| time);
        Ok(ranking)
    }
}

/// Embeds the kernels that the build script added with `Build::family(name, configurations, ..)`.
/// Give it the same configurations.
///
/// ```ignore
/// static SCALES: Family<u32, Scale> = include_family!("scales", spec::BLOCK_SIZES);
/// ```
#[macro_export]
macro_rules! include_family {
    ($name:expr, $configurations:expr) => {{
        static IMAGES: &[$crate::cuda::Image] = &$crate::include_built!($name);
        let configurations = || ::core::iter::IntoIterator::into_iter($configurations).collect();
        // SAFETY: `Build` wrote the images.
        unsafe { $crate::cuda::Family::new(IMAGES, configurations) }
    }};
}
