//! The sizes of the tiled kernel's tables in shared memory.

/// The sizes of the kernel's `Run` and `Share`.
pub(super) const RUN_BYTES: u32 = 8;
pub(super) const SHARE_BYTES: u32 = 16;

/// A window holds the 16-bit places of up to eight of a chunk's units.
pub(super) const fn window_bytes(chunk: u32) -> u32 {
    2 * if chunk < 8 { chunk } else { 8 }
}

/// This many neighbouring lanes count their positions from the same period's start, so that they
/// read adjacent windows.
pub(super) const fn window_team(chunk: u32) -> u32 {
    32 / if chunk < 2 { 4 } else { window_bytes(chunk) }
}

/// How many windows there are. They go on past the period, for the rest of a chunk and of a team.
pub(super) const fn window_count(chunk: u32, period: u32) -> u32 {
    period + window_team(chunk) * chunk - window_bytes(chunk) / 2
}

/// The table of windows has a row for each unit of a chunk. This is the distance between rows of
/// `length` windows: an odd multiple of what one phase of the threads that fill them puts in each.
pub(super) const fn window_pitch(chunk: u32, length: u32) -> u32 {
    let in_each = 128_u32.div_ceil(window_bytes(chunk) * chunk);
    (length.div_ceil(in_each) | 1) * in_each
}
