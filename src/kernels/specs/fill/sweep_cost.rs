//! Chooses the sweep of a linear fill, by counting instructions. The counts start from the SASS, and
//! are fitted to sweeps that were timed one by one on an H100.

use super::region::RANK;
use super::sweep::{Division, Form, SECTOR_VECTORS, Source, Stage, Sweep, THREADS};

/// About as many threads as a large card runs at once.
const CARD_THREADS: f64 = 135e3;
/// The instructions that a thread can execute for a vector while memory takes it.
const FREE_INSTRUCTIONS: f64 = 135.0;
const TURNS: [usize; 9] = [1, 2, 4, 6, 8, 12, 16, 24, 32];
/// How many sweeps are tried with each number of turns.
const FINALISTS: usize = 6;

/// For each dimension, the coordinate from which its terms saturate.
pub type Reach = [f64; RANK];

impl<'a> Sweep<'a> {
    /// The cheapest, of [all](Division::all) the divisions of a region.
    pub fn best(divisions: &'a [Division<'a>], reach: &Reach) -> Self {
        let costed = |sweep: Self| (sweep.cost(reach), sweep);
        let waves = (divisions[0].region.size() / divisions[0].lanes) as f64 / CARD_THREADS;
        // Blocks that do not fill the card crowd on a part of it, so they should be short.
        let few = if waves < 2.0 { 2.0 } else { 4.0 };
        let most_turns = (waves.max((2.0 * waves).min(few)).round() as usize).max(1);
        let sweeps = divisions.iter().flat_map(|division| division.sweeps(most_turns.min(16)));
        let mut sweeps = Vec::from_iter(sweeps.map(costed));
        sweeps.sort_by(|one, other| one.0.total_cmp(&other.0));
        let finals = sweeps.iter().take(FINALISTS).flat_map(|(_, sweep)| {
            let turns = TURNS.into_iter().take_while(|&turns| turns <= most_turns);
            turns.map(|turns| sweep.division.sweep(sweep.step, turns))
        });
        let least = finals.map(costed).min_by(|one, other| one.0.total_cmp(&other.0));
        least.expect("the last dimension can always be turned").1
    }

    /// In proportion to the eighth power of the time.
    fn cost(&self, reach: &Reach) -> f64 {
        let Division { region, lanes, alignment, .. } = *self.division;
        let (vectors, windows) = (region.size() as f64 / lanes as f64, self.windows);
        let threads = (self.blocks() * THREADS as usize) as f64;
        let turns = windows.turns as f64 / windows.count() as f64;
        // The share of the time that the last blocks take. They leave part of the card idle.
        let tail = (CARD_THREADS * windows.each as f64 / (threads * windows.turns as f64)).min(1.0);
        // A short launch lasts as long as its blocks in which nothing repeats.
        let fresh = (self.changes(reach) + 1.0 / turns).max(tail * tail).min(1.0);
        let each = self.starting() / turns + self.computing(fresh) + self.storing();
        let instructions = threads * windows.turns as f64 * each / vectors;
        // Memory is slower the longer a sector waits for its other half.
        let splits_sectors = alignment == lanes || !self.slots.is_multiple_of(SECTOR_VECTORS);
        let memory =
            FREE_INSTRUCTIONS * (1.0 + turns * if splits_sectors { 0.0035 } else { 0.0003 });
        (instructions.powi(8) + memory.powi(8)) * (1.0 + 0.33 * tail).powi(8)
    }

    /// The instructions of a thread before its first turn.
    fn starting(&self) -> f64 {
        let Division { words, lanes, form, ref stages, .. } = *self.division;
        let adding = words.count() as f64 * if words.is_widened() { 3.0 } else { 1.0 };
        let of_stage = |stage: &Stage| {
            let each = stage.terms.iter().map(|term| match term.source {
                Source::Row => 18.0,
                Source::Quick => 10.0 + 7.0 * lanes as f64 + 2.4 * adding,
                Source::Position => 90.0,
                Source::Column => 54.0,
            });
            let wide = stage.terms.iter().skip_while(|term| term.source != Source::Quick).count();
            if stage.is_apart() {
                45.0
            } else {
                11.0 + each.sum::<f64>() + 0.9 * adding * wide as f64
            }
        };
        stages.iter().map(of_stage).sum::<f64>() + if form.has_list() { 110.0 } else { 70.0 }
    }

    /// Those that give a turn its vector, if the share `fresh` of all turns sum it anew.
    fn computing(&self, fresh: f64) -> f64 {
        let Division { words, lanes, form, row, lead_in, ref stages, .. } = *self.division;
        let leading = self.division.leading().len();
        let wide = if words.is_widened() { 24.0 } else { 10.0 };
        let adding = wide * (stages.len() - leading) as f64 + 9.0 * leading as f64;
        match form {
            Form::ShiftedTerms => {
                let taking = words.count() * words.lanes().min(2) * (self.division.offered() - 1);
                adding + taking as f64 + if words.is_widened() { 29.0 } else { 15.0 }
            }
            Form::ShiftedSums => 41.0 + fresh * (adding + 14.0),
            Form::Listed => fresh * adding + if lanes == 2 { 26.0 } else { 14.0 },
            Form::Packed | Form::Rows | Form::Apart => {
                let is_level = (lead_in | row).is_multiple_of(lanes);
                let uneven = if is_level { 0.0 } else { share_of_warps(lanes as f64 / row as f64) };
                11.0 + fresh * (32.0 + adding + uneven * 4.0 * lanes as f64)
            }
        }
    }

    /// About the share of turns whose vector must be summed anew. A narrow float has few values for
    /// coordinates to round to, and sums of them have fewer still.
    fn changes(&self, reach: &Reach) -> f64 {
        let Division { region, words, length, ref stages, .. } = *self.division;
        let listed = self.division.terms().filter(|term| term.source == Source::Row);
        match (listed.min_by_key(|term| term.pitch), words.0.bytes()) {
            (Some(fastest), _) if words.is_widened() => {
                let longest = region.length(fastest.dimension) as f64;
                let rising = longest.min(reach[fastest.dimension] + 1.0);
                let levels = rising.min(10.0) + 5.0 * (rising / 12.0).log2().max(0.0);
                levels / longest * if stages[0].terms.len() > 1 { 0.7 } else { 1.0 }
            }
            (None, _) if !words.0.is_float() => 0.0,
            (None, 1) => 60.0 * self.step as f64 / length as f64,
            (None, 2) => 4000.0 * self.step as f64 / length as f64,
            _ => 1.0,
        }
    }

    /// Those that store it, or what takes as long.
    fn storing(&self) -> f64 {
        let Division { region, lanes, form, turned, run, lead_in, .. } = *self.division;
        let (singly, slots) = (13.0 * lanes as f64, self.slots as f64);
        19.0 + match form {
            Form::Apart if region.stride(turned).unsigned_abs() > region.finest_stride() => {
                1.25 * singly
            }
            Form::Apart => singly * (1.0 + 8.0 / slots.min(32.0)),
            _ => {
                let is_ragged = !lead_in.is_multiple_of(lanes);
                let ends = f64::from(is_ragged) + f64::from(!run.is_multiple_of(lanes));
                let of_end = if form == Form::ShiftedSums { 20.0 } else { singly };
                of_end * share_of_warps(ends / self.division.vectors() as f64)
                    + 1000.0 / slots.max(8.0)
            }
        }
    }
}

/// One thread that does more holds up its whole warp.
fn share_of_warps(share_of_threads: f64) -> f64 {
    (32.0 * share_of_threads).min(1.0)
}
