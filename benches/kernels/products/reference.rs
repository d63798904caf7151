//! A case's expected output, computed in f64 by the kernels of reference.cu.

use std::cell::OnceCell;
use std::sync::Arc;

use cudarc::driver::{CudaModule, CudaSlice, CudaView, CudaViewMut, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use tilewright::layout::Strided;

use super::case::{Case, Extra};
use super::{Element, Inputs};
use crate::{Bench, Result};

thread_local! {
    static MODULE: OnceCell<Arc<CudaModule>> = const { OnceCell::new() };
}

/// The output, packed in the order of `case.d`.
pub(super) fn compute<T: Element, D: Element>(
    bench: &Bench,
    case: &Case,
    inputs: &Inputs<T, D>,
) -> Result<CudaSlice<f64>> {
    let (kernels, oracle, [_, _, n, k]) = (Kernels::load(bench)?, &bench.oracle, case.sizes);
    let (mut a, mut b) = (oracle.widen(&inputs.a, &case.a)?, oracle.widen(&inputs.b, &case.b)?);
    if let (Extra::Scales(views), Some([a_scales, b_scales])) = (&case.extra, &inputs.scales) {
        kernels.update("scale_rows", &mut a, &oracle.widen(a_scales, &views[0])?, k)?;
        kernels.update("scale_blocks", &mut b, &oracle.widen(b_scales, &views[1])?, k)?;
    }
    let mut d = kernels.product(case, &a, &b)?;
    if let Some(second) = &inputs.second {
        let second = kernels.product(case, &a, &oracle.widen(second, &case.b)?)?;
        kernels.update("gate", &mut d, &second, n)?;
    }
    if let Some(bias) = &inputs.bias {
        kernels.update("add_bias", &mut d, &oracle.widen(bias, &Strided::row_major(&[n])?)?, n)?;
    }
    if let Extra::BiasGelu = case.extra {
        kernels.update("gelu", &mut d, &a, n)?;
    }
    if let Some(residual) = &inputs.residual {
        kernels.update("add", &mut d, &oracle.widen(residual, &case.d)?, n)?;
    }
    Ok(d)
}

struct Kernels<'a> {
    bench: &'a Bench,
    module: Arc<CudaModule>,
}

impl<'a> Kernels<'a> {
    fn load(bench: &'a Bench) -> Result<Self> {
        if let Some(module) = MODULE.with(|module| module.get().cloned()) {
            return Ok(Self { bench, module });
        }
        let options = CompileOptions { arch: Some("compute_80"), ..Default::default() };
        let ptx = compile_ptx_with_opts(include_str!("reference.cu"), options)?;
        let module = bench.gpu.context().load_module(ptx)?;
        Ok(Self { bench, module: MODULE.with(|kept| kept.get_or_init(|| module).clone()) })
    }

    fn product(
        &self,
        case: &Case,
        a: &CudaSlice<f64>,
        b: &CudaSlice<f64>,
    ) -> Result<CudaSlice<f64>> {
        let mut d = self.bench.oracle.poisoned(case.d.size())?;
        let [batch, m, n, k] = case.sizes;
        let whole = [m as u32];
        let counts = if let Extra::Groups(counts) = &case.extra { &counts[..] } else { &whole };
        let mut row = 0;
        for (group, rows) in counts.iter().map(|&rows| rows as usize).enumerate() {
            if rows > 0 {
                let inputs = [a.slice(row * k..), b.slice(group * n * k..)];
                self.multiply(d.slice_mut(row * n..), inputs, [batch, rows, n, k], case.window)?;
            }
            row += rows;
        }
        Ok(d)
    }

    fn multiply(
        &self,
        mut d: CudaViewMut<f64>,
        [a, b]: [CudaView<f64>; 2],
        sizes: [usize; 4],
        window: [usize; 8],
    ) -> Result<()> {
        let shape: [usize; 12] = [&sizes[..], &window].concat().try_into().expect("4 and 8");
        let blocks = sizes[0] * sizes[1].div_ceil(64) * sizes[2].div_ceil(64);
        let kernel = self.module.load_function("multiply")?;
        let mut launch = self.bench.stream.launch_builder(&kernel);
        // SAFETY: the buffers hold packed tensors of this shape.
        unsafe { launch.arg(&mut d).arg(&a).arg(&b).arg(&shape).launch(grid(blocks)?) }?;
        Ok(())
    }

    fn update(
        &self,
        name: &str,
        data: &mut CudaSlice<f64>,
        other: &CudaSlice<f64>,
        width: usize,
    ) -> Result<()> {
        let (kernel, size) = (self.module.load_function(name)?, data.len());
        let mut launch = self.bench.stream.launch_builder(&kernel);
        // SAFETY: `other` has the shape that this kernel reads for a matrix of this width.
        unsafe {
            launch.arg(data).arg(other).arg(&size).arg(&width).launch(grid(size.div_ceil(256))?)
        }?;
        Ok(())
    }
}

fn grid(blocks: usize) -> Result<LaunchConfig> {
    Ok(LaunchConfig {
        grid_dim: (blocks.try_into()?, 1, 1),
        block_dim: (256, 1, 1),
        shared_mem_bytes: 0,
    })
}
