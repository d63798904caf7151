//! Chooses the sweep of a linear fill, by counting instructions.

use super::sweep::{Division, Form, LINE_VECTORS, Source, Sweep, THREADS, entries};

/// About as many threads as a large card runs at once.
const CARD_THREADS: f64 = 2e5;
/// The instructions that a thread can execute for a vector while memory takes it.
const FREE_INSTRUCTIONS: f64 = 165.0;
const TURNS: [usize; 9] = [1, 2, 4, 8, 12, 16, 24, 32, 64];
/// How many sweeps are tried with each number of turns.
const FINALISTS: usize = 6;

impl<'a> Sweep<'a> {
    /// The cheapest, of [all](Division::all) the divisions of a region.
    pub fn best(divisions: &'a [Division<'a>]) -> Self {
        let costed = |sweep: Self| (sweep.cost(), sweep);
        let vectors = divisions[0].region.size() / divisions[0].lanes;
        let likely_turns = (vectors / CARD_THREADS as usize).clamp(1, 16);
        let sweeps = divisions.iter().flat_map(|division| division.sweeps(likely_turns));
        let mut sweeps = Vec::from_iter(sweeps.map(costed));
        sweeps.sort_by(|one, other| one.0.total_cmp(&other.0));
        let finals = sweeps.iter().take(FINALISTS).flat_map(|(_, sweep)| {
            TURNS.into_iter().filter_map(|turns| sweep.division.sweep(sweep.step, turns))
        });
        let least = finals.map(costed).min_by(|one, other| one.0.total_cmp(&other.0));
        least.expect("the last dimension can always be turned").1
    }

    /// In proportion to the eighth power of the time.
    fn cost(&self) -> f64 {
        let vectors = self.division.region.size() as f64 / self.division.lanes as f64;
        let all = |group: usize| (self.threads.next_multiple_of(group) * self.windows) as f64;
        let (in_warps, in_blocks, turns) = (all(32), all(THREADS as usize), self.turns as f64);
        // Warps without a turn still take the room of others.
        let turning = (in_warps + in_blocks) / 2.0 * turns * (self.computing() + self.storing());
        // Fewer threads than this take as long.
        let idling = (CARD_THREADS / 4.0 / in_blocks).max(1.0);
        let instructions = idling * (in_blocks * self.starting() + turning) / vectors;
        // Memory is slower the more the card's stores are scattered, and the last threads to start
        // leave part of the card idle.
        let scattering = if self.slots.is_multiple_of(LINE_VECTORS) { 0.002 } else { 0.003 };
        let slowing = (scattering + 0.05 * CARD_THREADS / vectors) * turns;
        (instructions.powi(8) + FREE_INSTRUCTIONS.powi(8)) * (1.0 + slowing).powi(8)
    }

    /// The instructions of a thread before its first turn.
    fn starting(&self) -> f64 {
        let Division { words, lanes, form, terms, .. } = self.division;
        // Warps wait for those that make the tables, and conversions issue at half the rate.
        let waiting = if *form == Form::Tables { 150.0 } else { 0.0 };
        let slowness = if words.is_widened() { 1.2 } else { 1.0 };
        let table_share =
            ((self.turns * self.step) as f64 / entries(*words) as f64 + 0.13).min(1.0);
        let (words, lanes) = (words.count() as f64, *lanes as f64);
        let each = terms.iter().map(|term| {
            let changing = match (term.source, term.pitch as f64) {
                (Source::Position, _) => 0.0,
                (_, pitch) if pitch < lanes => 7.5 * lanes,
                (_, pitch) => share_of_warps(lanes / pitch) * (15.0 + 4.0 * words),
            };
            let share = if term.source == Source::Row { table_share } else { 1.0 };
            15.0 + share * (40.0 + 4.5 * words + changing)
        });
        waiting + slowness * (150.0 + each.sum::<f64>())
    }

    /// Those that give a turn its vector.
    fn computing(&self) -> f64 {
        let Division { words, lanes, form, row, length, lead_in, .. } = *self.division;
        let adding = self.division.stages() as f64 * if words.is_widened() { 36.0 } else { 14.0 };
        if form == Form::Tables {
            return adding;
        }
        let is_level = (lead_in | row).is_multiple_of(lanes);
        let uneven = if is_level { 0.0 } else { share_of_warps(lanes as f64 / row as f64) };
        // About how many values the turned coordinate rounds to.
        let levels = match words.0.bytes() {
            _ if !words.0.is_float() => 0.0,
            1 => 60.0,
            2 => 4000.0,
            _ => f64::INFINITY,
        };
        let stale = (levels * self.step as f64 / length as f64 + 1.0 / self.turns as f64).min(1.0);
        12.0 + stale * (15.0 + 0.7 * adding + uneven * 5.0 * lanes as f64)
    }

    /// Those that store it, or what takes as long.
    fn storing(&self) -> f64 {
        let Division { region, lanes, form, turned, run, alignment, lead_in, .. } = *self.division;
        let (singly, slots) = (12.0 * lanes as f64, self.slots as f64);
        25.0 + match form {
            Form::Apart if region.stride(turned).unsigned_abs() > region.finest_stride() => {
                1.25 * singly
            }
            Form::Apart => singly * (1.0 + 8.0 / slots.min(32.0)),
            _ => {
                let is_ragged = !lead_in.is_multiple_of(lanes);
                let ends = f64::from(is_ragged) + f64::from(!run.is_multiple_of(lanes));
                let splits_sectors = (is_ragged && alignment == lanes) || self.slots % 2 == 1;
                singly * share_of_warps(ends / self.division.vectors() as f64)
                    + 1000.0 / slots.max(8.0)
                    + if splits_sectors { 30.0 } else { 0.0 }
            }
        }
    }
}

/// One thread that does more holds up its whole warp.
fn share_of_warps(share_of_threads: f64) -> f64 {
    (32.0 * share_of_threads).min(1.0)
}
