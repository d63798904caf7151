//! cuBLASLt on the same product, with the same types and accumulation.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::{
    self, cublasComputeType_t as Compute, cublasLtMatmulDescAttributes_t as Matmul,
    cublasLtMatmulPreferenceAttributes_t as Preference, cublasLtMatrixLayoutAttribute_t as Matrix,
    cudaDataType_t as DataType,
};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use tilewright::cuda;
use tilewright::element::ScalarKind;

use super::Element;
use super::case::Case;
use crate::Result;

const WORKSPACE_BYTES: usize = 64 << 20;

thread_local! {
    /// Making one takes long, so it lasts as long as the process.
    static HANDLE: sys::cublasLtHandle_t = lt::create_handle().expect("cuBLASLt starts");
}

/// cuBLASLt is column-major, so it computes the output's transpose, from B and then A.
pub(super) struct Library<T, D> {
    stream: Arc<CudaStream>,
    matmul: sys::cublasLtMatmulDesc_t,
    /// Of B, A and D.
    matrices: [sys::cublasLtMatrixLayout_t; 3],
    algorithms: Vec<sys::cublasLtMatmulAlgo_t>,
    workspace: CudaSlice<u8>,
    /// The bits of 1 in the accumulator's type.
    one: u64,
    types: PhantomData<(T, D)>,
}

impl<T: Element, D: Element> Library<T, D> {
    /// With its `most` top heuristics, if it can run the case.
    pub fn new(stream: &Arc<CudaStream>, case: &Case, most: usize) -> Result<Option<Self>> {
        let Some([a_transposed, b_transposed]) = case.transposed else { return Ok(None) };
        let [batch, m, n, k] = case.sizes;
        let (compute, scalar, one) = match T::KIND {
            ScalarKind::I8 => (Compute::CUBLAS_COMPUTE_32I, DataType::CUDA_R_32I, 1),
            ScalarKind::F64 => (Compute::CUBLAS_COMPUTE_64F, DataType::CUDA_R_64F, 1_f64.to_bits()),
            _ => (Compute::CUBLAS_COMPUTE_32F, DataType::CUDA_R_32F, 1_f32.to_bits().into()),
        };
        let compute = if case.is_tf32 { Compute::CUBLAS_COMPUTE_32F_FAST_TF32 } else { compute };
        let matrices = [
            matrix(T::KIND, batch, if b_transposed { [k, n] } else { [n, k] })?,
            matrix(T::KIND, batch, if a_transposed { [m, k] } else { [k, m] })?,
            matrix(D::KIND, batch, [n, m])?,
        ];
        let (matmul, preference) =
            (lt::create_matmul_desc(compute, scalar)?, lt::create_matmul_pref()?);
        // SAFETY: the descriptors are alive, each value has its attribute's type, and the results
        // are plain integers.
        let algorithms = unsafe {
            let flags = [b_transposed, a_transposed].map(i32::from);
            for (flag, name) in flags
                .iter()
                .zip([Matmul::CUBLASLT_MATMUL_DESC_TRANSA, Matmul::CUBLASLT_MATMUL_DESC_TRANSB])
            {
                lt::set_matmul_desc_attribute(matmul, name, untyped(flag), 4)?;
            }
            let name = Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
            lt::set_matmul_pref_attribute(preference, name, untyped(&WORKSPACE_BYTES), 8)?;
            let mut found = vec![std::mem::zeroed::<sys::cublasLtMatmulHeuristicResult_t>(); most];
            let (handle, [b, a, d], mut count) = (HANDLE.with(|handle| *handle), matrices, 0);
            // A product that it does not support leaves the count at 0.
            sys::cublasLtMatmulAlgoGetHeuristic(
                handle,
                matmul,
                b,
                a,
                d,
                d,
                preference,
                most as i32,
                found.as_mut_ptr(),
                &mut count,
            );
            lt::destroy_matmul_pref(preference)?;
            found[..count as usize].iter().map(|result| result.algo).collect()
        };
        let (stream, workspace) = (stream.clone(), stream.alloc_zeros(WORKSPACE_BYTES)?);
        let library =
            Self { stream, matmul, matrices, algorithms, workspace, one, types: PhantomData };
        Ok(Some(library).filter(|library| library.algorithms() > 0))
    }

    pub fn algorithms(&self) -> usize {
        self.algorithms.len()
    }

    /// The buffers are those of the case.
    pub fn run(
        &self,
        algorithm: usize,
        a: &CudaSlice<T>,
        b: &CudaSlice<T>,
        d: &mut CudaSlice<D>,
    ) -> cuda::Result<()> {
        let stream = &self.stream;
        let [a, b, d, workspace] = [
            a.device_ptr(stream).0,
            b.device_ptr(stream).0,
            d.device_ptr_mut(stream).0,
            self.workspace.device_ptr(stream).0,
        ]
        .map(|address| address as *mut c_void);
        let [b_layout, a_layout, d_layout] = self.matrices;
        // SAFETY: the layouts describe the buffers, and all work is on one stream.
        let status = unsafe {
            lt::matmul(
                HANDLE.with(|handle| *handle),
                self.matmul,
                untyped(&self.one),
                untyped(&0_u64),
                b,
                b_layout,
                a,
                a_layout,
                d,
                d_layout,
                d,
                d_layout,
                &self.algorithms[algorithm],
                workspace,
                WORKSPACE_BYTES,
                stream.cu_stream().cast(),
            )
        };
        Ok(status
            .map_err(|status| tilewright::error!(Hardware, format_args!("cuBLASLt: {status}")))?)
    }
}

impl<T, D> Drop for Library<T, D> {
    fn drop(&mut self) {
        // SAFETY: each was made by `new`, and is destroyed once.
        unsafe {
            _ = lt::destroy_matmul_desc(self.matmul);
            _ = self.matrices.map(|matrix| lt::destroy_matrix_layout(matrix));
        }
    }
}

/// A batch of packed column-major matrices.
fn matrix(
    kind: ScalarKind,
    batch: usize,
    [rows, columns]: [usize; 2],
) -> Result<sys::cublasLtMatrixLayout_t> {
    let data_type = match kind {
        ScalarKind::I8 => DataType::CUDA_R_8I,
        ScalarKind::I32 => DataType::CUDA_R_32I,
        ScalarKind::F8E4M3 => DataType::CUDA_R_8F_E4M3,
        ScalarKind::F8E5M2 => DataType::CUDA_R_8F_E5M2,
        ScalarKind::F16 => DataType::CUDA_R_16F,
        ScalarKind::Bf16 => DataType::CUDA_R_16BF,
        ScalarKind::F32 => DataType::CUDA_R_32F,
        _ => DataType::CUDA_R_64F,
    };
    let layout = lt::create_matrix_layout(data_type, rows as u64, columns as u64, rows as i64)?;
    if batch > 1 {
        let (count, stride) = (i32::try_from(batch)?, rows * columns);
        // SAFETY: the layout is alive, and each value has its attribute's type.
        unsafe {
            lt::set_matrix_layout_attribute(
                layout,
                Matrix::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                untyped(&count),
                4,
            )?;
            let name = Matrix::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET;
            lt::set_matrix_layout_attribute(layout, name, untyped(&stride), 8)?;
        }
    }
    Ok(layout)
}

fn untyped<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}
