//! Encodes tensor maps.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use cudarc::driver::sys::{self, CUtensorMapDataType as DataType, CUtensorMapSwizzle as Swizzle};

use super::{Buffer, BufferMut, Launcher, Result};
use crate::codegen::{In, TensorMap};
use crate::element::{Scalar, ScalarKind};
use crate::layout::Strided;
use crate::layout::atom::SwizzleSpan;
use crate::layout::hopper::{MAX_MAP_RANK, TensorMapSpec, TmaTile};

impl<'a> Launcher<'a> {
    /// The tensor map by which kernels load tiles of a view of `buffer`. Whatever coordinates they
    /// give it, it reaches nothing outside the view.
    pub fn read_tiles<T: Scalar>(
        &mut self,
        buffer: &'a impl Buffer<T>,
        view: &Strided,
        tile: &TmaTile,
    ) -> Result<TensorMap<T>> {
        view.check_buffer(buffer.len())?;
        let spec = TensorMapSpec::of_tiles(view, T::KIND, tile)?;
        let start = self.read(buffer)?;
        self.tensor_map(&spec, start.offset(view.offset() as isize))
    }

    /// The tensor map by which kernels store, and may load, tiles of a view of `buffer`. The view
    /// must not overlap itself, and its rows must end on 16 bytes.
    pub fn write_tiles<T: Scalar>(
        &mut self,
        buffer: &'a mut impl BufferMut<T>,
        view: &Strided,
        tile: &TmaTile,
    ) -> Result<TensorMap<T>> {
        view.check_buffer(buffer.len())?;
        view.check_no_overlap()?;
        let spec = TensorMapSpec::of_tiles(view, T::KIND, tile)?;
        spec.check_stores()?;
        let start = In::from(self.write(buffer)?);
        self.tensor_map(&spec, start.offset(view.offset() as isize))
    }

    /// The tensor map of any spec at any address, for kernels whose addressing no single view
    /// describes. Nothing checks its bounds.
    pub fn tensor_map<T>(&self, spec: &TensorMapSpec, start: In<T>) -> Result<TensorMap<T>> {
        let past = start.address() % 16;
        if past != 0 {
            let rule = " bytes past a multiple of 16, where a tensor map must start";
            return Err(crate::error!(Hardware, "the tensor starts ", past, rule).into());
        }
        let (mut lengths, mut pitches) = ([0; MAX_MAP_RANK], [0; MAX_MAP_RANK]);
        let (mut sides, mut steps) = ([0; MAX_MAP_RANK], [0; MAX_MAP_RANK]);
        for (i, dimension) in spec.dimensions().iter().enumerate() {
            lengths[i] = dimension.length as u64;
            pitches[i] = dimension.stride as u64 * spec.element().bytes() as u64;
            sides[i] = (dimension.box_length * dimension.step) as u32;
            steps[i] = dimension.step as u32;
        }
        let mut map = MaybeUninit::<sys::CUtensorMap>::uninit();
        // The two encoders differ only in what they are told of a box.
        macro_rules! encode {
            ($encoder:ident, $($of_box:expr),+) => {
                sys::$encoder(
                    map.as_mut_ptr(),
                    data_type(spec),
                    spec.dimensions().len() as u32,
                    start.address() as *mut c_void,
                    lengths.as_ptr(),
                    pitches[1..].as_ptr(),
                    $($of_box),+,
                    steps.as_ptr(),
                    sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle(spec.span()),
                    // Fetching 256 bytes gains nothing on aligned rows, and costs up to 15% on others.
                    sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                )
            };
        }
        // SAFETY: each array has an entry for every dimension (the pitches from the second on, and
        // the corners for W and H), and the driver only records the address. If it succeeds, it
        // has written the map.
        let words = unsafe {
            match spec.windows() {
                None => encode!(cuTensorMapEncodeTiled, sides.as_ptr()),
                Some((corners, pixels)) => {
                    let [lower, upper] = corners.map(|corner| corner.map(i32::from));
                    let (lower, upper) = (lower.as_ptr(), upper.as_ptr());
                    encode!(cuTensorMapEncodeIm2col, lower, upper, sides[0], pixels.into())
                }
            }
            .result()?;
            map.assume_init().opaque
        };
        Ok(TensorMap::from_words(words))
    }
}

/// Copies care only for the size. Reductions need the rest, where the driver has the type.
fn data_type(spec: &TensorMapSpec) -> DataType {
    match spec.element() {
        ScalarKind::F32 if spec.rounds_to_tf32() => DataType::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        ScalarKind::F16 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        ScalarKind::Bf16 => DataType::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        ScalarKind::F32 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        ScalarKind::F64 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        ScalarKind::I32 => DataType::CU_TENSOR_MAP_DATA_TYPE_INT32,
        ScalarKind::U32 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        ScalarKind::I64 => DataType::CU_TENSOR_MAP_DATA_TYPE_INT64,
        ScalarKind::U64 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        ScalarKind::I16 | ScalarKind::U16 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        _ => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
    }
}

fn swizzle(span: SwizzleSpan) -> Swizzle {
    match span {
        SwizzleSpan::None => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
        SwizzleSpan::B32 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        SwizzleSpan::B64 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        SwizzleSpan::B128 => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
    }
}
