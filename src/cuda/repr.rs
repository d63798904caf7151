//! Lets cudarc hold this crate's element types in device buffers.
