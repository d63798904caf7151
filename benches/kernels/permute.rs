//! The `permute` cases.

use serde_json::Value;

use crate::{Bench, Result};

pub fn measure(_bench: &Bench, _case: &[&str]) -> Result<Value> {
    Err("not built yet".into())
}
