//! What users call to run a product on a GPU.

mod binding;
mod one_call;
mod plan;
mod prepared;

pub use binding::Device;
pub use plan::{ProductPlan, ProductPlanner};
