//! Makes inputs and checks outputs on the GPU, in f64, with the kernels of oracle.cu.

use std::any::TypeId;
use std::cell::Cell;
use std::sync::Arc;

use cudarc::driver::{
    CudaModule, CudaSlice, CudaStream, DevicePtrMut, DeviceRepr, LaunchConfig, PushKernelArg,
    result,
};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use serde_json::{Value, json};
use tilewright::cuda::Gpu;
use tilewright::float8::{F8E4M3, F8E5M2};
use tilewright::half::{bf16, f16};
use tilewright::layout::Strided;

use crate::Result;

const TYPES: [TypeId; 9] = [
    TypeId::of::<u8>(),
    TypeId::of::<i8>(),
    TypeId::of::<i32>(),
    TypeId::of::<F8E4M3>(),
    TypeId::of::<F8E5M2>(),
    TypeId::of::<f16>(),
    TypeId::of::<bf16>(),
    TypeId::of::<f32>(),
    TypeId::of::<f64>(),
];

const GRID: LaunchConfig =
    LaunchConfig { grid_dim: (528, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };

pub struct Oracle {
    module: Arc<CudaModule>,
    stream: Arc<CudaStream>,
    next_seed: Cell<u64>,
}

impl Oracle {
    pub fn compile(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result<Self> {
        let options = CompileOptions { arch: Some("compute_80"), ..Default::default() };
        let ptx = compile_ptx_with_opts(include_str!("oracle.cu"), options)?;
        let module = gpu.context().load_module(ptx)?;
        Ok(Self { module, stream: stream.clone(), next_seed: Cell::new(1) })
    }

    /// New random elements: standard normal, or uniform for integers.
    pub fn random<T: DeviceRepr + 'static>(&self, len: usize) -> Result<CudaSlice<T>> {
        let mut data = self.poisoned(len)?;
        let (kind, seed) = (type_code::<T>()?, self.next_seed.replace(self.next_seed.get() + 1));
        let kernel = self.module.load_function("randomize")?;
        let mut launch = self.stream.launch_builder(&kernel);
        // SAFETY: the kernel writes `len` elements of this type.
        unsafe { launch.arg(&mut data).arg(&kind).arg(&len).arg(&seed).launch(GRID) }?;
        Ok(data)
    }

    /// Elements with every bit set: NaN, in each floating-point type.
    pub fn poisoned<T: DeviceRepr>(&self, len: usize) -> Result<CudaSlice<T>> {
        // SAFETY: every byte is set below, and any bits are a number.
        let mut data = unsafe { self.stream.alloc::<T>(len) }?;
        let (address, bytes) = (data.device_ptr_mut(&self.stream).0, len * size_of::<T>());
        // SAFETY: these are the allocation's bytes.
        unsafe { result::memset_d8_async(address, 0xFF, bytes, self.stream.cu_stream()) }?;
        Ok(data)
    }

    /// A view's elements as packed, row-major f64.
    pub fn widen<T: 'static>(&self, data: &CudaSlice<T>, view: &Strided) -> Result<CudaSlice<f64>> {
        let (kind, words) = (type_code::<T>()?, view_words(view, data.len())?);
        let mut packed = self.poisoned(view.size())?;
        let kernel = self.module.load_function("widen")?;
        let mut launch = self.stream.launch_builder(&kernel);
        // SAFETY: the view lies inside `data`, and `packed` has its size.
        unsafe { launch.arg(&mut packed).arg(data).arg(&kind).arg(&words).launch(GRID) }?;
        Ok(packed)
    }

    /// `error` and `max_error` of a view, as `score.py` defines them. A NaN gives nulls.
    pub fn errors<T: 'static>(
        &self,
        data: &CudaSlice<T>,
        view: &Strided,
        reference: &CudaSlice<f64>,
    ) -> Result<Value> {
        assert_eq!(reference.len(), view.size());
        let (kind, words) = (type_code::<T>()?, view_words(view, data.len())?);
        let mut totals = self.stream.alloc_zeros::<f64>(3)?;
        let kernel = self.module.load_function("compare")?;
        let mut launch = self.stream.launch_builder(&kernel);
        launch.arg(&mut totals).arg(reference).arg(data).arg(&kind).arg(&words);
        // SAFETY: the view lies inside `data`, and `reference` has its size.
        unsafe { launch.launch(GRID) }?;
        let totals = self.stream.clone_dtoh(&totals)?;
        let norm = totals[1].sqrt().max(f64::MIN_POSITIVE);
        let max_error = totals[2] * (view.size() as f64).sqrt() / norm;
        Ok(json!({"error": totals[0].sqrt() / norm, "max_error": max_error}))
    }
}

fn type_code<T: 'static>() -> Result<i32> {
    let code = TYPES.iter().position(|&id| id == TypeId::of::<T>());
    Ok(code.ok_or("the oracle does not know this type")? as i32)
}

/// oracle.cu's `View`.
fn view_words(view: &Strided, buffer_len: usize) -> Result<[i64; 35]> {
    view.check_buffer(buffer_len)?;
    let mut words = [0; 35];
    words[..3].copy_from_slice(&[view.rank(), view.offset(), view.size()].map(|n| n as i64));
    for (d, (&length, &stride)) in view.lengths().iter().zip(view.strides()).enumerate() {
        (words[3 + d], words[19 + d]) = (length as i64, stride as i64);
    }
    Ok(words)
}
