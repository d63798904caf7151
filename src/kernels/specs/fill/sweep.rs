//! The ways to deal a linear fill out to threads.
//!
//! Floats round after each dimension's term, so dimensions cannot merge, and finding a lane's
//! coordinates costs more than storing it. So a thread finds them once, and then takes many *turns*.
//! Its lanes are neighbours in a *row* of the fastest dimensions, and each turn moves them on by
//! whole rows. Only the terms of the *turned* dimensions change then.
//!
//! The terms wait in shared memory, in *stages* that a turn adds up in order. A stage has an entry
//! for each thread, or is a *table* with one for each turn. Leading terms of either sort are summed
//! into one stage beforehand, and so are all those of integers.
//!
//! A *quick* dimension has a stride shorter than a vector. All others move at most once within a
//! vector, and in the same lane. So until a quick dimension's term is added, a vector is known from
//! its two *ends*, and only they are summed.

use std::cmp::Reverse;

use super::region::{Region, VECTOR_BYTES};
use super::words::Words;
use crate::element::ScalarKind;

pub const THREADS: u32 = 128;
pub const MOST_TURNS: usize = 64;
/// The vectors of a sector. Memory is slower if two warps share one.
pub const SECTOR_VECTORS: usize = 2;
/// The vectors of a cache line.
pub const LINE_VECTORS: usize = 8;

/// A *shelf* of shared memory has a word for each thread. This many make 32 KiB.
pub fn most_shelves(words: Words) -> usize {
    16 * words.stored()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Aligned vectors, in a list of rows: all those of some dimensions, the last in the sum.
    Listed,
    /// The same for rows of any alignment, if no table comes between the threads' own stages. Each
    /// turn takes the lanes of those stages which make its vector aligned.
    ShiftedTerms,
    /// The same for any stages. Threads pass on the lanes of their sums.
    ShiftedSums,
    /// Aligned vectors, in rows that follow each other along the one turned dimension.
    Packed,
    /// The same, in rows with gaps between them.
    Rows,
    /// Single elements, far apart in the one turned dimension. The row is one element.
    Apart,
}

impl Form {
    pub fn has_list(self) -> bool {
        self == Self::Listed || self.shifts()
    }

    pub fn shifts(self) -> bool {
        matches!(self, Self::ShiftedTerms | Self::ShiftedSums)
    }

    /// How many threads at a block's start only repeat the previous block's last lanes.
    pub fn overlap(self) -> usize {
        if self.shifts() { SECTOR_VECTORS } else { 0 }
    }
}

/// The number of which a dimension's coordinate is a digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A thread's position among the outer dimensions, which are neither turned nor of the row.
    Position,
    /// A lane's column, for a dimension of the row.
    Column,
    /// The same, for a quick dimension.
    Quick,
    /// A row's place in the list.
    Row,
}

/// A dimension whose terms are prepared before the turns.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub dimension: usize,
    pub source: Source,
    pub pitch: usize,
}

/// Terms that are summed before the turns.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    pub terms: Vec<Term>,
    /// Whether its sum starts from the value at coordinate zero.
    pub has_start: bool,
    /// Whether its entries are whole vectors, or else their ends.
    pub is_wide: bool,
    /// Whether other threads take lanes of those vectors.
    pub is_offered: bool,
}

impl Stage {
    pub fn has(&self, source: Source) -> bool {
        self.terms.iter().any(|term| term.source == source)
    }

    /// Whether it is just the ends of one dimension of the row.
    pub fn is_apart(&self) -> bool {
        !self.is_wide && !self.has_start && self.has(Source::Column)
    }

    pub fn shelves(&self, words: Words) -> usize {
        if self.is_wide { words.count() << usize::from(self.is_offered) } else { words.ends() }
    }
}

/// A region, with its dimensions divided into the row, the turned ones and the outer ones.
#[derive(Debug)]
pub struct Division<'a> {
    pub region: &'a Region,
    pub words: Words,
    /// Of a vector.
    pub lanes: usize,
    pub form: Form,
    /// The turned dimension. With a list, all later ones outside the row are turned too.
    pub turned: usize,
    /// The length of a row.
    pub row: usize,
    /// The rows along the turned dimensions.
    pub length: usize,
    /// The number of columns: those of all turned rows if lanes cross them, and else of one.
    pub run: usize,
    /// The number of runs for each turned coordinate.
    outer: usize,
    /// The elements to which a run's first store is aligned.
    pub alignment: usize,
    /// The most lanes that may come before a run starts.
    pub lead_in: usize,
    /// In the order of their sum. Without a list, the turned dimension's term follows the first.
    pub stages: Vec<Stage>,
}

impl<'a> Division<'a> {
    /// Those that the kernel can do, for one of a region's [`pieces`](Region::pieces) in an aligned
    /// buffer. The last dimension can always be turned.
    pub fn all(region: &'a Region, kind: ScalarKind) -> Vec<Self> {
        let (order, lanes) = (region.by_speed(), VECTOR_BYTES / kind.bytes());
        let moving = order.iter().take_while(|&&d| region.length(d) > 1).count();
        // The length of the row of each rank.
        let mut rows = vec![1];
        for &d in &order[..moving] {
            let row = rows[rows.len() - 1];
            if region.stride(d) != row as isize {
                break;
            }
            rows.push(row * region.length(d));
        }
        let contiguous = rows.len() - 1;

        let mut divisions = Vec::new();
        let mut add = |form, turned, row| {
            divisions.extend(Self::new(region, &order, kind, form, turned, row))
        };
        for (speed, &d) in order.iter().enumerate() {
            let row = rows[speed.min(contiguous)];
            if speed < contiguous {
                add(Form::Packed, d, row);
            } else {
                add(Form::Apart, d, 1);
            }
            // No row has the slowest dimension, the only one that a piece may start within.
            if speed >= moving || row < lanes {
                continue;
            }
            if speed >= contiguous {
                add(Form::Rows, d, row);
            }
            // Unless `d` is turned, it had better be in the row.
            let is_useful =
                |&&first: &&usize| speed == contiguous || (speed < contiguous && first <= d);
            for &first in order[speed..].iter().filter(is_useful) {
                for form in [Form::Listed, Form::ShiftedTerms, Form::ShiftedSums] {
                    add(form, first, row);
                }
            }
        }
        divisions
    }

    fn new(
        region: &'a Region,
        order: &[usize],
        kind: ScalarKind,
        form: Form,
        turned: usize,
        row: usize,
    ) -> Option<Self> {
        let (words, lanes) = (Words(kind), VECTOR_BYTES / kind.bytes());
        let stride =
            |d: usize| if region.length(d) > 1 { region.stride(d).unsigned_abs() } else { 0 };
        let is_in_row = |d: usize| (1..row).contains(&stride(d));
        let is_turned = |d: usize| d == turned || (form.has_list() && d > turned && !is_in_row(d));
        let all_turned = || order.iter().copied().filter(|&d| is_turned(d));
        let length: usize = all_turned().map(|d| region.length(d)).product();
        let run = if matches!(form, Form::Packed | Form::Apart) { row * length } else { row };
        let (sector, turns) =
            (SECTOR_VECTORS * lanes, all_turned().fold(0, |bits, d| bits | stride(d)));
        let alignment = match form {
            Form::Listed if !turns.is_multiple_of(lanes) => return None,
            Form::ShiftedSums if turns.is_multiple_of(sector) => return None,
            Form::Listed if turns.is_multiple_of(sector) => sector,
            Form::ShiftedTerms | Form::ShiftedSums => sector,
            Form::Apart => 1,
            // Stores of whole cache lines are faster.
            Form::Packed if run >= 64 * LINE_VECTORS * lanes => LINE_VECTORS * lanes,
            _ => lanes,
        };
        let between_runs = order.iter().map(|&d| stride(d)).filter(|&stride| stride >= run);
        let starts = between_runs.fold(region.offset() | alignment, |bits, stride| bits | stride);

        let (mut terms, mut pitches, mut order) = (Vec::new(), [1; 3], order.to_vec());
        if words.is_widened() {
            // The longer the list's fastest dimension, the more rows repeat.
            order.sort_by_key(|&d| is_turned(d).then(|| Reverse(region.length(d))));
        }
        for dimension in order {
            let (source, pitch) = match &mut pitches {
                [pitch, ..] if is_in_row(dimension) && *pitch < lanes => (Source::Quick, pitch),
                [pitch, ..] if is_in_row(dimension) => (Source::Column, pitch),
                [_, pitch, _] if !is_turned(dimension) => (Source::Position, pitch),
                [.., pitch] if form.has_list() => (Source::Row, pitch),
                _ => continue,
            };
            terms.push(Term { dimension, source, pitch: *pitch });
            *pitch *= region.length(dimension);
        }
        let division = Self {
            region,
            words,
            lanes,
            form,
            turned,
            row,
            length,
            run,
            outer: region.size() / row / length,
            alignment,
            lead_in: alignment - (1 << starts.trailing_zeros()),
            stages: stages(terms, kind.is_float(), form, turned),
        };
        let is_possible = division.stages[1..][..division.offered()].iter().all(|it| it.is_offered);
        (is_possible && division.shelves() <= most_shelves(words)).then_some(division)
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.stages.iter().flat_map(|stage| &stage.terms)
    }

    /// The stages before the first wide one.
    pub fn leading(&self) -> &[Stage] {
        &self.stages[..self.stages.iter().take_while(|stage| !stage.is_wide).count()]
    }

    /// How many stages are offered. They follow the first.
    pub fn offered(&self) -> usize {
        self.stages.iter().filter(|stage| stage.is_offered).count()
    }

    /// Whether the sum of the leading ones may differ within a vector.
    pub fn ends_differ(&self) -> bool {
        self.leading().iter().any(|stage| stage.has(Source::Column))
    }

    fn shelves(&self) -> usize {
        let exchange = usize::from(self.form == Form::ShiftedSums) * 2 * 2 * self.words.stored();
        self.stages.iter().map(|stage| stage.shelves(self.words)).sum::<usize>() + exchange
    }

    /// What the list and the shelves take, which is less than the kernel declares: more blocks
    /// hide their start.
    pub fn shared_bytes(&self) -> usize {
        MOST_TURNS * size_of::<[u32; 4]>()
            + THREADS as usize * self.shelves() * self.words.kind().bytes()
    }

    /// Of a run.
    pub fn vectors(&self) -> usize {
        (self.lead_in + self.run).div_ceil(self.lanes)
    }

    /// One for each step that is worth trying.
    pub fn sweeps(&self, most_turns: usize) -> impl Iterator<Item = Sweep<'_>> {
        let aligning = (self.region.stride(self.turned) | self.lanes as isize).trailing_zeros();
        let least = match self.form {
            Form::Listed | Form::ShiftedTerms | Form::ShiftedSums => 1,
            Form::Packed | Form::Rows => self.lanes >> aligning,
            Form::Apart => self.lanes,
        };
        let longer = |&step: &usize| {
            // It gains nothing once a few blocks write whole cache lines.
            let span = step * self.row / self.lanes;
            let is_enough = span >= 4 * THREADS as usize && span.is_multiple_of(LINE_VECTORS);
            (!self.form.has_list() && !is_enough && step < self.length).then_some(2 * step)
        };
        std::iter::successors(Some(least), longer).map(move |step| self.sweep(step, most_turns))
    }

    /// `most_turns` is at most [`MOST_TURNS`].
    pub fn sweep(&self, step: usize, most_turns: usize) -> Sweep<'_> {
        let (slots, across, all_turns) = match self.form {
            Form::Listed => {
                (self.vectors().next_multiple_of(self.alignment / self.lanes), 1, self.length)
            }
            Form::ShiftedTerms | Form::ShiftedSums => (
                self.vectors().next_multiple_of(THREADS as usize - self.form.overlap()),
                1,
                self.length,
            ),
            Form::Packed => {
                let slots = (step * self.row / self.lanes).min(self.vectors());
                (slots, 1, self.vectors().div_ceil(slots))
            }
            Form::Rows => (self.vectors(), step.min(self.length), self.length.div_ceil(step)),
            Form::Apart => (step / self.lanes, 1, self.length.div_ceil(step)),
        };
        let (threads, windows) =
            (slots * across * self.outer, Windows::even(all_turns, most_turns));
        Sweep { division: self, step, slots, threads, windows }
    }
}

/// Groups the terms, in the order of their sum.
fn stages(mut terms: Vec<Term>, is_float: bool, form: Form, turned: usize) -> Vec<Stage> {
    // With a list, the turned dimension has a table.
    let (turned, offers) = ((!form.has_list()).then_some(turned), form == Form::ShiftedTerms);
    // Integers may be added in any order.
    terms.sort_by_key(|term| if is_float { term.dimension } else { term.source as usize });
    let is_table = |term: &Term| term.source == Source::Row;
    let is_leading = |term: &&Term| match turned {
        Some(turned) => !is_float || term.dimension < turned,
        None => is_table(term) == is_table(&terms[0]),
    };
    let (leading, later) = terms.split_at(terms.iter().take_while(is_leading).count());
    let groups = [leading].into_iter().chain(later.chunks(if is_float { 1 } else { usize::MAX }));
    let mut is_spread = turned.is_some() || offers;
    let stage = |(k, terms): (usize, &[Term])| {
        is_spread |= terms.iter().any(|term| term.source == Source::Quick);
        let is_wide = is_spread && !terms.iter().any(is_table);
        Stage { terms: terms.to_vec(), has_start: k == 0, is_wide, is_offered: is_wide && offers }
    };
    let mut stages = Vec::from_iter(groups.enumerate().map(stage));
    // A listed turn starts with ends. The first addition commutes.
    if turned.is_none() && stages[0].is_wide {
        stages.swap(0, 1);
    }
    stages
}

/// One way to cover a region.
#[derive(Clone, Copy, Debug)]
pub struct Sweep<'a> {
    pub division: &'a Division<'a>,
    /// The rows that a turn moves by.
    pub step: usize,
    /// The threads whose lanes are neighbours in each turn.
    pub slots: usize,
    /// The threads of a *window*, which take the same turns.
    pub threads: usize,
    pub windows: Windows,
}

/// How the turns are divided among windows.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    /// Of all windows together.
    pub turns: usize,
    /// Of each but the last.
    pub each: usize,
}

impl Windows {
    fn even(turns: usize, most: usize) -> Self {
        Self { turns, each: turns.div_ceil(turns.div_ceil(most)) }
    }

    pub fn count(self) -> usize {
        self.turns.div_ceil(self.each)
    }
}

impl Sweep<'_> {
    /// Of a window.
    pub fn blocks(&self) -> usize {
        self.threads.div_ceil(THREADS as usize - self.division.form.overlap())
    }
}
