//! The cases that are products: GEMM in its forms, einsum and convolution.

use serde_json::Value;

use crate::{Bench, Result};

pub const FAMILIES: [&str; 8] =
    ["gemm", "scaled", "grouped", "ragged", "batched", "fused", "einsum", "conv"];

pub fn measure(_bench: &Bench, _family: &str, _case: &[&str]) -> Result<Value> {
    Err("not built yet".into())
}
