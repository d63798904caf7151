//! The parameters of the linear fill's kernel, and their arguments for a [`Sweep`].

use super::region::RANK;
use super::sweep::{Division, Form, Source, Stage, Sweep, THREADS, Term};
use crate::error::expect;
use crate::layout::index::Divisor;
use crate::trace::{Divisors, Table, Value};

/// The digits of a thread's number, lowest first:
/// 1. The base of each.
/// 2. What each adds to the offset.
/// 3. What each adds to the position among the outer dimensions, the column and the coordinate.
/// 4. The blocks that take the same turns.
/// 5. The first offset.
/// 6. The number of digits, that of the threads that take the same turns, the elements to which
///    a run's first lane is aligned, and the [`overlap`](Form::overlap).
pub type Digits = (
    Divisors<RANK>,
    Table<u64, RANK>,
    [Table<u32, RANK>; 3],
    Divisors<1>,
    Value<u64>,
    [Value<u32>; 4],
);
/// The dimensions whose terms are prepared. First come those of the row that have a narrow stage to
/// themselves, and last those of tables.
/// 1. The pitch of each in its source, and its length.
/// 2. Its coefficient, its first coordinate and its stride.
/// 3. Its [`role`].
/// 4. What the sum of the first other stage starts from, and that of the first table.
/// 5. The columns after which the quick dimensions repeat.
/// 6. Where each of those three groups ends; what keeps a column positive without
///    changing a coordinate; and 1 if the first stage has no terms.
/// 7. The number of stages, and a bit for each that is a table.
pub type Dimensions = (
    [Divisors<RANK>; 2],
    [Table<u64, RANK>; 3],
    Table<u32, RANK>,
    [Value<u64>; 2],
    Divisors<1>,
    [Value<u32>; 5],
    [Value<u32>; 2],
);
/// What columns count along:
/// 1. The length of a row.
/// 2. The stride from lane to lane.
/// 3. That length again; the end of the columns, and of those that start a whole vector; the
///    columns from lane to lane; and at how many columns a vector may start whose thread stores
///    its lanes one by one.
pub type Run = (Divisors<1>, Value<u64>, [Value<u32>; 5]);
/// 1. The coefficient and the first coordinate of the turned dimension.
/// 2. The stride of a turn.
/// 3. What each adds to the row, the column and the coordinate; and the end of the coordinates.
/// 4. The turns of all windows, and of each.
pub type Turns = ([Value<u64>; 2], Value<u64>, [Value<u32>; 4], [Value<u32>; 2]);
/// 1. The stages before the first wide one.
/// 2. 1 if the two ends of their sum may differ.
/// 3. The first word after the stages.
/// 4. The bits of a row's offset by which its lanes are shifted.
/// 5. The stages that are offered, if terms are shifted and not sums.
pub type List = [Value<u32>; 5];
pub type Plan = (Digits, Dimensions, Run, Turns, List);

type DimensionArguments = (
    [[Divisor; RANK]; 2],
    [[u64; RANK]; 3],
    [u32; RANK],
    [u64; 2],
    [Divisor; 1],
    [u32; 5],
    [u32; 2],
);
type Arguments = (
    ([Divisor; RANK], [u64; RANK], [[u32; RANK]; 3], [Divisor; 1], u64, [u32; 4]),
    DimensionArguments,
    ([Divisor; 1], u64, [u32; 5]),
    ([u64; 2], u64, [u32; 4], [u32; 2]),
    [u32; 5],
);

/// The bits that say what to do with a dimension's terms.
pub mod role {
    use crate::trace::Value;

    pub const OUTER: u32 = 1;
    pub const QUICK: u32 = 2;
    /// It is not quick, but an earlier one of its stage is.
    pub const FOLLOWS_QUICK: u32 = 4;
    /// Its stage is.
    pub const WIDE: u32 = 8;
    /// After it, the sum goes on as a whole vector.
    pub const SPREADS: u32 = 16;
    pub const ENDS_STAGE: u32 = 32;
    /// Other threads take lanes of its stage.
    pub const OFFERED: u32 = 64;
    /// From this bit on: the first shelf of its stage.
    pub const SHELF: u32 = 8;
    /// From this bit on: a one for each lane that is a multiple of its pitch.
    pub const MOVES: u32 = 16;

    pub fn shelf(role: Value<u32>) -> Value<u32> {
        role >> SHELF & 0xFF
    }
}

impl Stage {
    /// Each term with its [`role`].
    fn roles(&self, shelf: usize) -> impl Iterator<Item = (Term, u32)> {
        let slow = self.terms.iter().take_while(|term| term.source != Source::Quick).count();
        self.terms.iter().enumerate().map(move |(k, &term)| {
            let (is_quick, is_last) = (term.source == Source::Quick, k + 1 == self.terms.len());
            let flags = [
                (role::OUTER, term.source == Source::Position),
                (role::QUICK, is_quick),
                (role::FOLLOWS_QUICK, !is_quick && k > slow),
                (role::WIDE, self.is_wide),
                (role::SPREADS, self.is_wide && k + 1 == slow),
                (role::ENDS_STAGE, is_last),
                (role::OFFERED, self.is_offered),
            ];
            let flags: u32 = flags.iter().map(|&(flag, is_set)| flag * u32::from(is_set)).sum();
            let moves: u32 = (0..16).step_by(term.pitch).map(|lane| 1 << lane).sum();
            (term, flags | (shelf as u32) << role::SHELF | moves << role::MOVES)
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Digit {
    base: usize,
    offset: isize,
    position: usize,
    column: usize,
    coordinate: usize,
}

impl Sweep<'_> {
    /// In the order of memory, so that neighbouring threads write neighbouring elements.
    fn digits(&self) -> Vec<Digit> {
        let Division { region, lanes, form, turned, length, .. } = *self.division;
        let none = Digit::default();
        let outer =
            self.division.terms().filter(|term| term.source == Source::Position).map(|term| {
                Digit {
                    base: region.length(term.dimension),
                    offset: region.stride(term.dimension),
                    position: term.pitch,
                    ..none
                }
            });
        let offset = region.stride(turned);
        let (base, rows) = (self.slots, self.step.min(length));
        let vectors = Digit { base, offset: lanes as isize, column: lanes, ..none };
        let inner = match form {
            Form::Listed | Form::ShiftedTerms | Form::ShiftedSums | Form::Packed => [vectors, none],
            Form::Rows => [vectors, Digit { base: rows, offset, coordinate: 1, ..none }],
            Form::Apart => [Digit { base, offset, column: 1, ..none }, none],
        };
        let mut digits =
            Vec::from_iter(inner.into_iter().chain(outer).filter(|digit| digit.base > 1));
        digits.sort_by_key(|digit| digit.offset.unsigned_abs());
        digits
    }

    /// The arguments for the prepared terms, and the shelves that they take.
    fn dimensions(&self, v: &[u64; RANK], s: u64) -> (DimensionArguments, usize) {
        let Division { region, words, row, alignment, ref stages, .. } = *self.division;
        let (mut roles, mut shelves, mut tables) = (Vec::new(), 0, 0);
        for (k, stage) in stages.iter().enumerate() {
            let group = if stage.has(Source::Row) { 2 } else { usize::from(!stage.is_apart()) };
            roles.extend(stage.roles(shelves).map(|role| (group, role)));
            shelves += stage.shelves(words);
            tables |= u32::from(stage.has(Source::Row)) << k;
        }
        roles.sort_by_key(|&(group, _)| group);
        let [apart, own] = [1, 2].map(|end| roles.partition_point(|&(group, _)| group < end));
        let (terms, roles): (Vec<_>, Vec<_>) = roles.into_iter().map(|(_, role)| role).unzip();
        let quick = terms.iter().filter(|term| term.source == Source::Quick);
        let table_starts = stages.iter().any(|stage| stage.has_start && stage.has(Source::Row));
        let arguments = (
            [table(&terms, |term| term.pitch), table(&terms, |term| region.length(term.dimension))]
                .map(|numbers| numbers.map(divisor)),
            [
                table(&terms, |term| v[term.dimension]),
                table(&terms, |term| region.origin[term.dimension]),
                table(&terms, |term| region.stride(term.dimension) as u64),
            ],
            table(&roles, |&role| role),
            if table_starts { [words.nothing(), s] } else { [s, words.nothing()] },
            [divisor(quick.map(|term| region.length(term.dimension)).product())],
            [
                apart,
                own,
                terms.len(),
                alignment.next_multiple_of(row),
                stages[0].terms.is_empty().into(),
            ]
            .map(|n| n as u32),
            [stages.len() as u32, tables],
        );
        (arguments, shelves)
    }

    /// The blocks, and the arguments for the numbers with the bits `v` and `s`.
    pub fn launch(&self, v: &[u64; RANK], s: u64) -> (u32, Arguments) {
        let Self { division, step, slots, threads, windows } = *self;
        let Division { region, words, lanes, form, turned, row, length, run, alignment, .. } =
            *division;
        let (v, digits, blocks) = (v.map(|bits| words.splat(bits)), self.digits(), self.blocks());
        let (fixed, shifts) = if form.shifts() { (1, alignment - 1) } else { (alignment, 0) };
        let digits = (
            table(&digits, |digit| digit.base).map(divisor),
            table(&digits, |digit| digit.offset as u64),
            [
                table(&digits, |digit| digit.position as u32),
                table(&digits, |digit| digit.column as u32),
                table(&digits, |digit| digit.coordinate as u32),
            ],
            [divisor(blocks)],
            region.offset() as u64,
            [digits.len(), threads, fixed, form.overlap()].map(|n| n as u32),
        );

        let (dimensions, shelves) = self.dimensions(&v, words.splat(s));
        let list = [
            division.leading().len(),
            division.ends_differ().into(),
            shelves * THREADS as usize,
            shifts,
            division.offered(),
        ]
        .map(|n| n as u32);

        let stride = |rows: usize| (region.stride(turned) as u64).wrapping_mul(rows as u64);
        let (lane_stride, lane_step, vector_end) = match form {
            Form::Apart => (stride(slots), slots, 0),
            _ => (1, 1, run.saturating_sub(lanes - 1)),
        };
        let partial = if form == Form::ShiftedSums { 0 } else { run + lanes };
        let columns = [row, run, vector_end, lane_step, partial].map(|n| n as u32);
        let run = ([divisor(row)], lane_stride, columns);
        let (turn_stride, column_step, coordinate_step) = match form {
            Form::Listed | Form::ShiftedTerms | Form::ShiftedSums => (0, 0, 0),
            Form::Rows => (stride(step), 0, step),
            Form::Packed | Form::Apart => (stride(step), slots * lanes, 0),
        };
        let steps = [step, column_step, coordinate_step, length].map(|n| n as u32);
        let counts = [windows.turns, windows.each].map(|n| n as u32);
        let turns = ([v[turned], region.origin[turned]], turn_stride, steps, counts);
        ((blocks * windows.count()) as u32, (digits, dimensions, run, turns, list))
    }
}

fn divisor(n: usize) -> Divisor {
    expect(Divisor::new(n.max(1) as u32))
}

/// A number for each item, and then zeros.
fn table<T, N: Default>(items: &[T], number: impl Fn(&T) -> N) -> [N; RANK] {
    std::array::from_fn(|k| items.get(k).map(&number).unwrap_or_default())
}
