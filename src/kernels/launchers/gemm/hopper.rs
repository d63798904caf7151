//! Launches the Hopper kernel.

use crate::codegen::{In, LaunchShape, Out};
use crate::cuda::{Compiled, Launcher, Result};
use crate::kernels::specs::gemm::hopper::{
    Choice, HopperParams, Mapping, Planes, PlanesParams, Waves,
};
use crate::kernels::specs::gemm::{Addresses, HookOperands};

pub(super) struct HopperPlan {
    pub kernel: Compiled<HopperParams>,
    pub choice: Choice,
    pub mapping: Mapping,
    /// For f32 operands: the planes that are multiplied in their place.
    pub planes: Option<(Compiled<PlanesParams>, Planes)>,
}

impl HopperPlan {
    /// # Safety
    /// As for `Schedule::launch`, of the problem that was mapped. `workspace` has room for the
    /// planes.
    pub unsafe fn launch(
        &self,
        launcher: &mut Launcher<'_>,
        mut at: Addresses,
        hook: &HookOperands,
        workspace: Out<u8>,
    ) -> Result<()> {
        let Self { kernel, choice, mapping, planes } = self;
        if let Some((kernel, Planes { operands: [a, b] })) = planes {
            let b_planes = workspace.offset(a.bytes() as isize);
            let scales = b_planes.offset(b.bytes() as isize).cast();
            for (params, address, planes) in [(a, &mut at.a, workspace), (b, &mut at.b, b_planes)] {
                let source = In::from_address(std::mem::replace(address, planes.address()));
                let params = PlanesParams { source, planes: planes.cast(), scales, ..*params };
                // SAFETY: it reads the operand's elements and writes its part of the workspace.
                unsafe { launcher.launch(kernel, params.grid(), &params) }?;
            }
            (at.a_scales, at.b_scales) = (scales.address(), scales.address());
        }
        let mut params = mapping.params(&at, hook);
        for map in &mapping.maps {
            let start = In::from_address(*map.tensor.address(&mut at) + map.offset);
            params.maps.data[map.index] = launcher.tensor_map(&map.spec, start)?;
        }
        let (cluster, dependent) = (choice.cluster.blocks(), choice.waves != Waves::InOrder);
        let shape = LaunchShape { cluster, dependent, ..kernel.shape() };
        // SAFETY: TMA stays inside the maps, which describe the problem's tensors, and the threads
        // keep their own accesses to the same lengths.
        unsafe { launcher.launch_as(kernel, mapping.grid, shape, &params) }
    }
}
