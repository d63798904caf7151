//! The patch of the input in few_channels.cu: how it lies, and how fragments are gathered from it.

use super::CHUNK;
use super::window::Windows;
use crate::kernels::specs::gemm::Problem;
use crate::layout::Swizzle;
use crate::layout::analysis::listed_conflicts;

/// The depth of one `mma.sync`.
pub(super) const STEP_SLOTS: u32 = 16;
/// A pitch that is longer by this many chunks meets the same banks.
const PERIOD: usize = 8;

/// The largest power of two up to 16 that divides the address of each row of the input. `None`
/// unless rows are contiguous.
fn row_alignment(problem: &Problem, windows: &Windows) -> Option<u32> {
    let Windows { images, y, x, channels, .. } = windows;
    let is_contiguous =
        (channels.len == 1 || channels.a == 1) && x.input.stride == channels.len as isize;
    let starts = (2 * images.a) | (2 * y.input.stride) | isize::from(problem.alignment.a);
    is_contiguous.then_some(1 << starts.trailing_zeros())
}

/// What a patch's pitch has beyond whole chunks: contiguous rows are aligned as in the input.
fn pitch_remainder(problem: &Problem, windows: &Windows) -> u32 {
    row_alignment(problem, windows).map_or(0, |_| (2 * windows.y.input.stride) as u32 % CHUNK)
}

/// The elements from the last multiple of `elements` to the first window's start.
fn lateness(windows: &Windows, elements: u32) -> u32 {
    ((windows.x.input.before * windows.channels.len) as u32).wrapping_neg() % elements
}

/// The part of the input that a tile's windows cover. Sizes are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub contiguous: bool,
    pub has_ragged_edges: bool,
    pub row_bytes: u32,
    pub pitch: u32,
    pub bytes: u32,
    /// Through shared memory, on average, to gather one register.
    pub passes: f64,
}

impl Patch {
    /// `None` if a gather's 16 bits cannot hold its offsets.
    pub fn new(
        problem: &Problem,
        windows: &Windows,
        gathering: &Gathering,
        tile: [u32; 2],
    ) -> Option<Self> {
        let Windows { y, x, channels, .. } = windows;
        let row_bytes =
            u32::from(u16::try_from(2 * x.reach(tile[1] as usize) * channels.len).ok()?);
        let alignment = row_alignment(problem, windows);
        // No two rows share a chunk.
        let latest_start = match alignment {
            None => 0,
            Some(CHUNK) => 2 * lateness(windows, CHUNK / 2),
            Some(_) => CHUNK - 2,
        };
        let least = latest_start + row_bytes;
        let pitch = least + pitch_remainder(problem, windows).wrapping_sub(least) % CHUNK;
        let passes = gathering.passes[(pitch / CHUNK) as usize % PERIOD];
        let passes = f64::from(passes) / f64::from(gathering.slots / 8);
        let bytes = u16::try_from(pitch as usize * y.reach(tile[0] as usize)).ok()?.into();

        let has_ragged_edges = alignment.is_some_and(|alignment| {
            let passes_the_end = x.reach(x.outputs.len) > x.input.before + x.input.len;
            let ends_in_a_chunk =
                alignment < CHUNK || !(x.input.len * channels.len).is_multiple_of(8);
            (x.input.before > 0 && alignment < CHUNK) || (passes_the_end && ends_in_a_chunk)
        });
        Some(Self {
            contiguous: alignment.is_some(),
            has_ragged_edges,
            row_bytes,
            pitch,
            bytes,
            passes,
        })
    }
}

/// How a window's elements become the depth of fragments. `FewChannelsParams` explains the fields.
#[derive(Clone, Copy)]
pub(super) struct Gathering {
    pub gathered: u32,
    pub shift: u32,
    pub run_len: u32,
    pub run_slots: u32,
    pub runs_in_row: u32,
    pub slots: u32,
    /// The passes through shared memory of one segment's gathers, by the whole chunks of the pitch.
    passes: [u32; PERIOD],
}

impl Gathering {
    /// The widest reads that are aligned in every window. Those of four must add no step.
    pub fn of(problem: &Problem, windows: &Windows) -> Option<Self> {
        let [one, two, four] = [1, 2, 4].map(|gathered| Self::new(problem, windows, gathered));
        let four = four.filter(|four| two.is_some_and(|two| four.slots <= two.slots));
        let mut widest = four.or(two).or(one)?;
        for chunks in 0..PERIOD {
            // Long enough that no two rows of the patch overlap.
            let pitch = (1 << 20) + chunks as u32 * CHUNK + pitch_remainder(problem, windows);
            widest.passes[chunks] = widest.count_passes(windows, pitch.into())?;
        }
        Some(widest)
    }

    /// The bytes from a window's first pixel to a slot, as `slot_at` has them in the kernel.
    fn offset(&self, Windows { y, x, channels, .. }: &Windows, pitch: i64, slot: u32) -> i64 {
        let (run, in_run) = (slot / self.run_slots, slot % self.run_slots);
        let [tap_y, tap_x] =
            [run / self.runs_in_row, run % self.runs_in_row].map(|tap| tap as usize);
        let start = self.shift as usize + tap_x * x.dilation() * channels.len;
        let element = start - start % self.gathered as usize + in_run as usize;
        if tap_y < y.taps.len {
            (tap_y * y.dilation()) as i64 * pitch + 2 * element as i64
        } else {
            0
        }
    }

    /// Those of every read that gathers the windows of 8 neighbouring pixels.
    fn count_passes(&self, windows: &Windows, pitch: i64) -> Option<u32> {
        let (each, window) =
            (self.gathered.max(2), 2 * (windows.x.step() * windows.channels.len) as i64);
        let is_first = |slot: &u32| slot % (4 * each) < each / self.gathered;
        let passes = (0..self.slots).filter(is_first).map(|first| {
            let offsets = [0, 1, 2, 3].map(|lane| self.offset(windows, pitch, first + lane * each));
            let lanes: [_; 32] =
                std::array::from_fn(|lane| Some(offsets[lane % 4] + lane as i64 / 4 * window));
            Some(
                listed_conflicts(&lanes, 2 * i64::from(self.gathered), Swizzle::NONE).ok()?.passes
                    as u32,
            )
        });
        passes.sum()
    }

    fn new(problem: &Problem, windows: &Windows, gathered: u32) -> Option<Self> {
        let Windows { y, x, channels, .. } = windows;
        let (depth, alignment) = (channels.len as u32, row_alignment(problem, windows));
        let window_step = x.step() as u32 * depth;
        let is_aligned = alignment.is_none_or(|bytes| bytes >= 2 * gathered);
        (is_aligned && window_step.is_multiple_of(gathered)).then_some(())?;

        let shift = alignment.map_or(0, |_| lateness(windows, gathered));
        let [runs_in_row, run_taps] =
            if x.dilation() == 1 { [1, x.taps.len as u32] } else { [x.taps.len as u32, 1] };
        let start = |run: u32| (shift + run * x.dilation() as u32 * depth) % gathered;
        let latest_start = (0..runs_in_row.min(gathered)).map(start).max()?;
        let run_len = run_taps * depth;
        let run_slots = (latest_start + run_len).next_multiple_of(gathered);
        let slots = (y.taps.len as u32 * runs_in_row * run_slots).next_multiple_of(STEP_SLOTS);
        Some(Self { gathered, shift, run_len, run_slots, runs_in_row, slots, passes: [0; PERIOD] })
    }
}
