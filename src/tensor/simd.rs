//! Compiles a loop for several instruction sets and chooses among them at run time.

/// Runs `body`, a loop of about `steps` simple steps, with the widest vectors that this processor has. The
/// closure, and all that it calls, must be inlined.
#[inline(always)]
pub(super) fn vectorized<R>(steps: usize, body: impl FnOnce() -> R) -> R {
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    if steps >= 64 {
        use fearless_simd::{Level, Simd};
        // Each level is another copy of the loop, so the older ones share the baseline's.
        match Level::new() {
            Level::Avx512(simd) => return simd.vectorize(body),
            Level::Avx2(simd) => return simd.vectorize(body),
            _ => {}
        }
    }
    let _ = steps;
    body()
}
