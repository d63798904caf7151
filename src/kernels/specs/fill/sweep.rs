//! The ways to deal a linear fill out to threads.
//!
//! Floats round after each dimension's term, so dimensions cannot merge, and finding a lane's
//! coordinates costs more than storing it. So a thread finds them once, and then takes many *turns*.
//! Its lanes are neighbours in a *row* of the fastest dimensions, and each turn moves them on by
//! whole rows. Only the terms of the *turned* dimensions change then.
//!
//! The terms wait in shared memory, in *stages* that a turn adds up in order. A stage is a vector
//! for each thread, or a *table* with a word for each row that the block's turns reach. Leading
//! terms of either sort are summed into one stage beforehand, and so are all those of integers.

use super::region::{Region, VECTOR_BYTES};
use super::words::Words;
use crate::element::ScalarKind;

pub const THREADS: u32 = 128;
pub const MOST_STAGES: usize = 8;
/// Turns by tables share the loop over the stages, and the loads of those that are vectors.
pub const TURNS_AT_ONCE: usize = 2;
/// The vectors of a cache line.
pub const LINE_VECTORS: usize = 8;

/// The words of a stage.
pub fn entries(words: Words) -> usize {
    THREADS as usize * words.count()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Aligned vectors of a packed region. All dimensions outside the row are turned, by tables.
    Tables,
    /// Aligned vectors, in rows that follow each other along the one turned dimension.
    Packed,
    /// The same, in rows with gaps between them.
    Rows,
    /// Single elements, far apart in the one turned dimension. The row is one element.
    Apart,
}

/// The number of which a dimension's coordinate is a digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A lane's column, for a dimension of the row.
    Column,
    /// A thread's position among the outer dimensions, which are neither that nor turned.
    Position,
    /// The row of a table's entry.
    Row,
}

/// A dimension whose terms are prepared before the turns.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub dimension: usize,
    pub source: Source,
    pub pitch: usize,
    pub stage: usize,
}

/// A region, with its dimensions divided into the row, the turned ones and the outer ones.
#[derive(Debug)]
pub struct Division<'a> {
    pub region: &'a Region,
    pub words: Words,
    /// Of a vector.
    pub lanes: usize,
    pub form: Form,
    /// The fastest turned dimension.
    pub turned: usize,
    /// The length of a row.
    pub row: usize,
    /// The rows along the turned dimensions.
    pub length: usize,
    /// The number of columns: those of a row if rows have gaps, and else of all turned rows.
    pub run: usize,
    /// The number of runs for each turned coordinate.
    outer: usize,
    /// The elements to which the first lane of a run's threads is aligned.
    pub alignment: usize,
    /// The most lanes that may come before a run starts.
    pub lead_in: usize,
    /// In the order of their sum. Stage 1 is left for a dimension that is turned without a table.
    pub terms: Vec<Term>,
}

impl<'a> Division<'a> {
    /// Those that the kernel can do, for one of a region's [`pieces`](Region::pieces) in an aligned
    /// buffer. The last dimension can always be turned.
    pub fn all(region: &'a Region, kind: ScalarKind) -> Vec<Self> {
        let (order, lanes) = (region.by_speed(), VECTOR_BYTES / kind.bytes());
        // The length of the row of each rank.
        let mut rows = vec![1];
        for &d in &order {
            let row = rows[rows.len() - 1];
            if region.stride(d) != row as isize {
                break;
            }
            rows.push(row * region.length(d));
        }
        let contiguous = rows.len() - 1;

        let mut divisions = Vec::new();
        for (speed, &turned) in order.iter().enumerate() {
            let (row, is_contiguous) = (rows[speed.min(contiguous)], speed < contiguous);
            let forms = [
                (
                    Form::Tables,
                    row,
                    is_contiguous && row >= lanes && rows[contiguous] == region.size(),
                ),
                (Form::Packed, row, is_contiguous),
                (Form::Rows, row, !is_contiguous && row >= lanes),
                (Form::Apart, 1, !is_contiguous),
            ];
            let forms = forms.into_iter().filter(|&(.., applies)| applies);
            divisions.extend(
                forms.map(|(form, row, _)| Self::new(region, &order, kind, form, turned, row)),
            );
        }
        divisions.retain(|division| division.stages() <= MOST_STAGES);
        divisions
    }

    fn new(
        region: &'a Region,
        order: &[usize],
        kind: ScalarKind,
        form: Form,
        turned: usize,
        row: usize,
    ) -> Self {
        let (words, lanes, rows) = (Words(kind), VECTOR_BYTES / kind.bytes(), region.size() / row);
        let length = if form == Form::Tables { rows } else { region.length(turned) };
        let run = if form == Form::Rows { row } else { row * length };
        let alignment = match form {
            Form::Apart => 1,
            // Stores of whole cache lines are faster.
            Form::Packed if run >= 64 * LINE_VECTORS * lanes => LINE_VECTORS * lanes,
            _ => lanes,
        };

        let (mut terms, mut pitches) = (Vec::new(), [1, 1, words.lanes()]);
        let mut starts = region.offset() | alignment;
        for &dimension in order {
            let (length, stride) =
                (region.length(dimension), region.stride(dimension).unsigned_abs());
            starts |= if length > 1 && stride >= run { stride } else { 0 };
            let source = match form {
                _ if length > 1 && stride < row => Source::Column,
                Form::Tables => Source::Row,
                _ if dimension == turned => continue,
                _ => Source::Position,
            };
            terms.push(Term { dimension, source, pitch: pitches[source as usize], stage: 0 });
            pitches[source as usize] *= length;
        }
        assign_stages(&mut terms, kind.is_float(), (form != Form::Tables).then_some(turned));
        let (lead_in, outer) = (alignment - (1 << starts.trailing_zeros()), rows / length);
        Self {
            region,
            words,
            lanes,
            form,
            turned,
            row,
            length,
            run,
            outer,
            alignment,
            lead_in,
            terms,
        }
    }

    pub fn stages(&self) -> usize {
        self.terms.last().map_or(0, |term| term.stage).max(1) + 1
    }

    /// What the stages take, which is less than the kernel declares: more blocks hide their start.
    pub fn shared_bytes(&self) -> usize {
        self.stages() * entries(self.words) * self.words.kind().bytes()
    }

    /// Of a run.
    pub fn vectors(&self) -> usize {
        (self.lead_in + self.run).div_ceil(self.lanes)
    }

    /// One for each step that is worth trying.
    pub fn sweeps(&self, most_turns: usize) -> impl Iterator<Item = Sweep<'_>> {
        let aligning = (self.region.stride(self.turned) | self.lanes as isize).trailing_zeros();
        let least = if self.form == Form::Apart { self.lanes } else { self.lanes >> aligning };
        let longer = |&step: &usize| {
            // It gains nothing once a few blocks write whole cache lines.
            let span = step * self.row / self.lanes;
            let is_enough = span >= 4 * THREADS as usize && span.is_multiple_of(LINE_VECTORS);
            (!is_enough && step < self.length).then_some(2 * step)
        };
        std::iter::successors(Some(least), longer)
            .map_while(move |step| self.sweep(step, most_turns))
    }

    /// `None` if a table has no room for such a step.
    pub fn sweep(&self, step: usize, most_turns: usize) -> Option<Sweep<'_>> {
        let (slots, across, all_turns) = match self.form {
            Form::Tables | Form::Packed => {
                let slots = (step * self.row / self.lanes).min(self.vectors());
                (slots, 1, self.vectors().div_ceil(slots))
            }
            Form::Rows => (self.vectors(), step.min(self.length), self.length.div_ceil(step)),
            Form::Apart => (step / self.lanes, 1, self.length.div_ceil(step)),
        };
        // A table also holds the rows before and after a block's.
        let (at_once, room) = match self.form {
            Form::Tables => (TURNS_AT_ONCE, (entries(self.words) - 2) / step),
            _ => (1, most_turns),
        };
        let most_turns = Some(most_turns.min(room - room % at_once)).filter(|&most| most > 0)?;
        let turns = all_turns.div_ceil(all_turns.div_ceil(most_turns)).next_multiple_of(at_once);
        let (threads, windows) = (slots * across * self.outer, all_turns.div_ceil(turns));
        Some(Sweep { division: self, step, slots, threads, turns, windows })
    }
}

/// Puts the terms in the order of their sum. `turned` is the dimension that has no table, if any.
fn assign_stages(terms: &mut [Term], is_float: bool, turned: Option<usize>) {
    // Integers may be added in any order.
    terms.sort_by_key(|term| if is_float { term.dimension } else { term.source as usize });
    let (leading, mut stage) = (terms.first().map(|term| term.source), 0);
    for term in terms {
        stage = match turned {
            Some(turned) if is_float && term.dimension > turned => term.dimension - turned + 1,
            Some(_) => 0,
            None if stage == 0 && Some(term.source) == leading => 0,
            None if is_float => stage + 1,
            None => 1,
        };
        term.stage = stage;
    }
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
    /// Of a thread.
    pub turns: usize,
    pub windows: usize,
}
