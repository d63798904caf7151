//! Layouts and descriptors as plain `Copy` values with `const fn`s.
//!
//! Two orders meet here. In a CuTe-style layout the first mode is fastest; in a CK-style
//! descriptor and in a strided view's layout the last dimension is.

mod algebra;
pub mod analysis;
pub mod atom;
mod card;
pub mod descriptor;
pub mod hopper;
pub mod index;
pub mod picture;
mod strided;
mod tile_order;

pub use algebra::*;
pub use card::Properties;
pub use strided::*;
pub use tile_order::TileOrder;
