//! Deals the coordinates of strided views out to threads.
//!
//! A thread makes a few *turns*, and each writes several *lanes* along one dimension, the *row*.
//! Where the output's rows are contiguous, a turn's lanes are one aligned vector. Elsewhere they
//! lie far apart, so that neighbouring threads still write neighbouring elements. Either way a row
//! is a number of *slots*, one for each turn. Turns move along the row if it is long enough, and
//! along another dimension if not.

use super::region::{RANK, Region};
use crate::error::expect;
use crate::layout::Loop;
use crate::layout::index::Divisor;
use crate::trace::{Divisors, Table, Value};

pub const THREADS: u32 = 256;
/// More would not spread the cost of finding a thread's coordinate much further.
const MOST_TURNS: usize = 8;
/// Threads take more than one turn only where that leaves enough of them to fill a large card.
const PLENTY_OF_THREADS: usize = 1 << 17;
const WARP: usize = 32;

/// 1. For each dimension, how many threads lie between its coordinates.
/// 2. For each dimension, how many coordinates the first turns have.
/// 3. The threads, the rank, the row, its length, the step between lanes, and 1 for vectors.
/// 4. The dimension that turns move along, their number, their step, and how many of the first
///    coordinates there take the last turn.
pub type Shape = (Divisors<RANK>, Divisors<RANK>, [Value<u32>; 6], [Value<u32>; 4]);
type ShapeArguments = ([Divisor; RANK], [Divisor; RANK], [u32; 6], [u32; 4]);
/// The offset of coordinate zero, and the strides.
pub type Operand = (Value<u64>, Table<i64, RANK>);
type OperandArguments = (u64, [i64; RANK]);

impl Region {
    /// The arguments for view number `k`.
    pub fn operand(&self, k: usize) -> OperandArguments {
        let stride =
            |d| self.dimensions.get(d).map_or(0, |loop_: &Loop<_>| loop_.strides[k] as i64);
        (self.offsets[k] as u64, std::array::from_fn(stride))
    }

    /// The blocks and the arguments for one of the [`pieces`](Self::pieces), where a turn has
    /// `lanes` and the output's buffer is aligned to as many elements.
    pub fn launch(&self, lanes: usize) -> (u32, ShapeArguments) {
        let (dimensions, order) = (&self.dimensions, self.by_speed());
        let fastest = dimensions[order[0]];
        let is_moving = |&&d: &&usize| dimensions[d].length > 1;
        let row_steps =
            order[1..].iter().filter(is_moving).map(|&d| dimensions[d].strides[0] as usize);
        let are_rows_aligned = row_steps.fold(self.offsets[0], |all, step| all | step) % lanes == 0;
        // The ragged ends of a row go lane by lane, which holds up the whole warp.
        let has_vectors = fastest.strides[0] == 1
            && (fastest.length >= 4 * WARP * lanes
                || (are_rows_aligned && fastest.length % lanes == 0));
        let longest = order.iter().max_by_key(|&&d| dimensions[d].length);
        let row = *longest.filter(|_| !has_vectors).unwrap_or(&order[0]);

        let length = dimensions[row].length;
        let lead_in = if has_vectors && !are_rows_aligned { lanes - 1 } else { 0 };
        let slots = (lead_in + length).div_ceil(lanes);
        let extent = |d: usize| if d == row { slots } else { dimensions[d].length };

        // Each turn of neighbouring threads should write a few whole sectors.
        let least_run = if has_vectors { 8 } else { 4 * WARP };
        let wanted = (self.size() / lanes / PLENTY_OF_THREADS).clamp(1, MOST_TURNS);
        let (mut turned, mut turns, mut faster) = (row, 1, 1);
        for &d in &order {
            faster *= extent(d);
            let allowed = (faster / least_run).min(extent(d)).min(wanted);
            if allowed > turns {
                (turned, turns) = (d, allowed);
            }
        }
        let turn_step = match extent(turned).div_ceil(turns) {
            many if many > 32 * WARP => many.next_multiple_of(WARP),
            few => few,
        };
        let turns = extent(turned).div_ceil(turn_step);
        let turning = [turned, turns, turn_step, extent(turned) - (turns - 1) * turn_step];

        let (mut pitches, mut counts, mut threads) =
            ([Divisor::ONE; RANK], [Divisor::ONE; RANK], 1);
        for d in order {
            let count = if d == turned { turn_step } else { extent(d) };
            [pitches[d], counts[d]] = [threads, count].map(|n| expect(Divisor::new(n as u32)));
            threads *= count;
        }
        let lane_step = if has_vectors { 1 } else { slots };
        let numbers = [threads, dimensions.len(), row, length, lane_step, has_vectors.into()];
        let shape = (pitches, counts, numbers.map(|n| n as u32), turning.map(|n| n as u32));
        ((threads as u32).div_ceil(THREADS), shape)
    }
}
