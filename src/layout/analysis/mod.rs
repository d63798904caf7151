//! What a layout does to memory, worked out without a GPU.
//!
//! Each analysis is a `const fn`, and [`prove!`](crate::prove!) turns its error into a compile
//! error. The error gives a witness, such as two threads and the bank that they share.

mod access;
mod arrangement;
mod banks;
mod cover;
mod group;
mod listed;
mod period;
mod sectors;
mod solve;

pub use access::{Access, Pattern};
pub use arrangement::Allowed;
pub use cover::covers_once;
pub use listed::{Conflicts, listed_conflicts};
pub use solve::{Solution, solve, solve_swizzle};

/// Evaluates a `Result` while the crate is checked. An error becomes a compile error at this line.
///
/// ```
/// use tilewright::layout::analysis::Access;
/// use tilewright::{layout, prove};
///
/// // Each of 32 threads reads one `f32` from its own row. Rows of 32 would not compile.
/// prove!(Access::new(&layout!((32, 32) : (33, 1)).unswizzled(), 4, 1).conflict_free());
/// ```
#[macro_export]
macro_rules! prove {
    ($proof:expr $(,)?) => {
        #[allow(long_running_const_eval)]
        const _: () = {
            $crate::error::expect($proof);
        };
    };
}
