//! candle custom operations that run tilewright's kernels on candle's own CUDA tensors.
//!
//! Both crates are built on cudarc, so a candle storage is already a tilewright buffer, and a
//! candle layout is a `Strided`. Nothing is copied, and the kernels run in candle's stream.

use candle_core::backend::BackendStorage;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, CustomOp2, CustomOp3, Device, Error, Layout, Result, Shape,
    Tensor, bail,
};
use tilewright::cuda::Gpu;
use tilewright::cudarc::driver::{CudaSlice, CudaView};
use tilewright::half::bf16;
use tilewright::kernels::{Activation, Operands, Product};
use tilewright::layout::Strided;

/// The operations, for the bf16 tensors of one device. Keep it: it holds the loaded kernels and
/// the plans. The results have no gradient.
#[derive(Clone)]
pub struct Tilewright(Gpu);

impl Tilewright {
    /// Works in the CUDA context of `device`.
    pub fn new(device: &Device) -> Result<Self> {
        let context = device.as_cuda_device()?.cuda_stream().context().clone();
        Gpu::from_context(context).map(Self).map_err(Error::wrap)
    }

    /// `x · weightᵀ`, for an `x` of `[.., M, K]` and a `weight` of `[N, K]`, with any strides.
    pub fn project(&self, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
        let op = Linear { gpu: &self.0, activation: Activation::Identity };
        x.apply_op2_no_bwd(&weight.t()?, &op)
    }

    /// `activation(x · weightᵀ + bias)`, with the bias and the activation fused into the product.
    pub fn linear(
        &self,
        x: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        activation: Activation,
    ) -> Result<Tensor> {
        x.apply_op3_no_bwd(&weight.t()?, bias, &Linear { gpu: &self.0, activation })
    }

    /// A row-major copy of `x`.
    pub fn contiguous(&self, x: &Tensor) -> Result<Tensor> {
        x.apply_op1_no_bwd(&Contiguous(&self.0))
    }
}

type Input<'a> = (&'a CudaStorage, &'a Layout);
type Output = Result<(CudaStorage, Shape)>;

struct Linear<'a> {
    gpu: &'a Gpu,
    activation: Activation,
}

impl Linear<'_> {
    fn run(&self, x: Input, weight: Input, bias: Option<Input>) -> Output {
        let ([rows @ .., _], &[_, columns]) = (x.1.dims(), weight.1.dims()) else {
            bail!("cannot multiply {:?} by {:?}", x.1.shape(), weight.1.shape())
        };
        let bias = bias.map(|bias| packed_vector(bias, columns)).transpose()?;
        let ((a, a_layout), (b, b_layout)) = (view(x)?, view(weight)?);
        new_tensor(x.0, &[rows, &[columns]].concat(), |d, d_layout| {
            let mut product = Product::matmul(a_layout, b_layout, d_layout);
            let mut operands = Operands::new(a, b, d);
            if let Some(bias) = &bias {
                product = product.bias().activation(self.activation);
                operands = operands.bias(bias);
            }
            self.gpu.product(&x.0.device().cuda_stream(), &product, operands)
        })
    }
}

impl CustomOp2 for Linear<'_> {
    fn name(&self) -> &'static str {
        "tilewright-project"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        bail!("`project` takes CUDA tensors")
    }

    fn cuda_fwd(&self, x: &CudaStorage, xl: &Layout, w: &CudaStorage, wl: &Layout) -> Output {
        self.run((x, xl), (w, wl), None)
    }
}

impl CustomOp3 for Linear<'_> {
    fn name(&self) -> &'static str {
        "tilewright-linear"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        bail!("`linear` takes CUDA tensors")
    }

    fn cuda_fwd(
        &self,
        x: &CudaStorage,
        x_layout: &Layout,
        weight: &CudaStorage,
        weight_layout: &Layout,
        bias: &CudaStorage,
        bias_layout: &Layout,
    ) -> Output {
        self.run((x, x_layout), (weight, weight_layout), Some((bias, bias_layout)))
    }
}

struct Contiguous<'a>(&'a Gpu);

impl CustomOp1 for Contiguous<'_> {
    fn name(&self) -> &'static str {
        "tilewright-contiguous"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        bail!("`contiguous` takes a CUDA tensor")
    }

    fn cuda_fwd(&self, x: &CudaStorage, layout: &Layout) -> Output {
        let source = view((x, layout))?;
        new_tensor(x, layout.dims(), |buffer, packed| {
            self.0.copy(&x.device().cuda_stream(), source, (buffer, packed))
        })
    }
}

/// candle's buffer, and where the tensor lies in it.
fn view<'a>((storage, layout): Input<'a>) -> Result<(&'a CudaSlice<bf16>, Strided)> {
    let strided = Strided::from_integers(layout.dims(), layout.stride(), layout.start_offset());
    Ok((storage.as_cuda_slice()?, strided.map_err(Error::wrap)?))
}

fn packed_vector<'a>((storage, layout): Input<'a>, len: usize) -> Result<CudaView<'a, bf16>> {
    match layout.contiguous_offsets() {
        Some((start, end)) if layout.dims() == [len] => {
            Ok(storage.as_cuda_slice()?.slice(start..end))
        }
        _ => bail!("the bias must be a contiguous vector of {len}, and is {layout:?}"),
    }
}

/// A row-major tensor on the device of `beside`. `fill` must write all of it.
fn new_tensor(
    beside: &CudaStorage,
    lengths: &[usize],
    fill: impl FnOnce(&mut CudaSlice<bf16>, Strided) -> tilewright::cuda::Result<()>,
) -> Output {
    let (device, layout) = (beside.device(), Strided::row_major(lengths).map_err(Error::wrap)?);
    // SAFETY: any bits are a bf16, and the buffer is returned only after `fill` has written it.
    let mut buffer = unsafe { device.alloc(layout.size()) }?;
    fill(&mut buffer, layout).map_err(Error::wrap)?;
    Ok((CudaStorage::wrap_cuda_slice(buffer, device.clone()), lengths.into()))
}
