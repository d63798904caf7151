//! The order in which blocks take their tiles: in bands of left units, each column by column.
//!
//! The L2 cache answers neighbouring multiprocessors once for what they read together, so the order
//! decides how much it sends.

use super::choice::{Choice, Waves};
use super::cluster::GROUP_BLOCKS;
use super::sides::{LEFT, RIGHT};
use super::tiling::Form;

/// The side of a square group. Taller bands straddle groups, and are up to a sixth slower.
const GROUP_SIDE: usize = GROUP_BLOCKS.isqrt() as usize;
/// The most units of a side that neighbours should cross first.
const SHORT_SIDE: usize = 6;

impl Choice {
    /// The left units of a band.
    pub(super) fn band(&self) -> usize {
        self.band_of_one_wave().unwrap_or_else(|| self.squarest_band())
    }

    /// One wave reads the same from memory in any order, so only neighbours count.
    fn band_of_one_wave(&self) -> Option<usize> {
        let [left, right] = self.unit_counts();
        let batches = self.sides.batch.iter().map(|mode| mode.len);
        let units = batches.chain([left, right, self.splits]).fold(1, usize::saturating_mul);
        if units > self.slots as usize || self.config.tiling.form == Form::Grouped {
            return None;
        }
        if self.waves == Waves::InOrder {
            // A last band of one unit would share nothing, and two bands are better even.
            let divides = left > 2 * GROUP_SIDE && left % GROUP_SIDE != 1;
            return divides.then(|| self.squarest_band().min(GROUP_SIDE));
        }
        match self.cluster.shifts() {
            // Neighbouring clusters share the operand that their blocks do not.
            [(1..), 0] => Some(1),
            [0, (1..)] => Some(left),
            _ if self.cluster.blocks() > 1 || left.min(right) > SHORT_SIDE => None,
            _ => Some(if self.extent(LEFT) < self.extent(RIGHT) { left } else { 1 }),
        }
    }

    /// What runs together reads the least when it is square: a wave, or else a group.
    fn squarest_band(&self) -> usize {
        let (tile, shifts) = (self.tile(), self.cluster.shifts());
        let [m, n] = [LEFT, RIGHT].map(|side| f64::from(tile[side] << shifts[side]));
        let [left, right] = self.unit_counts();
        // One wave has the same reads in any order, and most start on an empty card unasked.
        let by_groups = self.waves == Waves::InOrder
            || self.cluster.blocks() == 1 && left * right <= self.slots as usize;
        let side = match by_groups {
            true => (f64::from(GROUP_BLOCKS) * n / m).sqrt().round().max(1.0),
            false => (f64::from(self.slots) * n / m).sqrt().ceil(),
        };
        // Bands are made even.
        left.div_ceil(left.div_ceil(side as usize))
    }
}
