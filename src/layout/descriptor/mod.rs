//! Composable Kernel's descriptors: strides with stages of transforms on top, which can pad,
//! overlap, merge and permute dimensions. **The last dimension is the fastest.**
//!
//! ```
//! use tilewright::layout::descriptor::{Descriptor, embed, pad};
//! use tilewright::{MultiIndex, expect};
//!
//! // Every window of 3 over a signal of 5, with one element of padding at each end.
//! const SIGNAL: Descriptor<1> = expect(Descriptor::packed(&[5]));
//! const PADDED: Descriptor<1> = expect(SIGNAL.transform(&[pad(5, 1, 1).on(&[0], &[0])]));
//! const WINDOWS: Descriptor<2> =
//!     expect(PADDED.transform(&[embed(&[5, 3], &[1, 1]).on(&[0], &[0, 1])]));
//!
//! assert_eq!(WINDOWS.lengths(), [5, 3]);
//! assert_eq!(WINDOWS.offset(MultiIndex::new([0, 0])), None);
//! assert_eq!(WINDOWS.offset(MultiIndex::new([2, 2])), Some(3));
//! ```

mod adaptor;
mod batch;
mod bridge;
mod coordinate;
mod curve;
mod declare;
mod distribution;
mod formula;
mod list;
mod map;
mod plan;
mod recipes;
mod scratch;
mod slope;
mod tensor;
mod transform;
mod visit;

pub use adaptor::Adaptor;
pub use coordinate::{Coordinate, CoordinateStep};
pub use curve::Curve;
pub use declare::StaticDescriptor;
pub use distribution::{Distribution, Encoding};
pub use list::IndexList;
pub use recipes::Slide;
pub use tensor::Descriptor;
pub use transform::*;
pub use visit::Run;

#[doc(hidden)]
pub use declare::Declared;
pub(crate) use map::Map;

/// The most dimensions of a descriptor, of each side of an adaptor, or of a curve or a tile.
pub const MAX_RANK: usize = 16;

/// As a rank parameter, and by default: the rank is known only at run time. The methods that take
/// and give slices then stand in for those with arrays, which fail to build.
pub const ANY_RANK: usize = 0;
