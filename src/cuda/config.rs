//! The driver's description of a launch. cudarc's own has no clusters and no dependent launch.

use cudarc::driver::sys::{self, CUlaunchAttributeID as Attribute};

use crate::codegen::LaunchShape;

pub(super) struct Config {
    config: sys::CUlaunchConfig,
    attributes: [sys::CUlaunchAttribute; 2],
}

impl Config {
    /// For a kernel that was declared in one shape, and is to run in another.
    pub fn new(grid: [u32; 3], shape: LaunchShape, declared: LaunchShape, dependent: bool) -> Self {
        // SAFETY: an attribute is plain integers, and its id of zero means "ignore".
        let mut attributes: [sys::CUlaunchAttribute; 2] = unsafe { std::mem::zeroed() };
        let mut count = 0;
        if dependent {
            attributes[count].id = Attribute::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            attributes[count].value.programmaticStreamSerializationAllowed = 1;
            count += 1;
        }
        if shape.cluster != declared.cluster {
            attributes[count].id = Attribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            attributes[count].value.clusterDim.x = shape.cluster;
            attributes[count].value.clusterDim.y = 1;
            attributes[count].value.clusterDim.z = 1;
            count += 1;
        }
        let config = sys::CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: shape.block[0],
            blockDimY: shape.block[1],
            blockDimZ: shape.block[2],
            sharedMemBytes: shape.shared_bytes,
            hStream: std::ptr::null_mut(),
            attrs: std::ptr::null_mut(),
            numAttrs: count as u32,
        };
        Self { config, attributes }
    }

    /// What the driver takes. It points into this value.
    pub fn on(&mut self, stream: sys::CUstream) -> &sys::CUlaunchConfig {
        (self.config.hStream, self.config.attrs) = (stream, self.attributes.as_mut_ptr());
        &self.config
    }
}
