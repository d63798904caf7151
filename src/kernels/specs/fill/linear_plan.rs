//! The parameters of the linear fill's kernel, and their arguments for a [`Sweep`].

use super::region::RANK;
use super::sweep::{Division, Form, Source, Sweep, THREADS};
use crate::error::expect;
use crate::layout::index::Divisor;
use crate::trace::{Divisors, Table, Value};

/// The digits of a thread's number, lowest first:
/// 1. The base of each.
/// 2. What each adds to the offset.
/// 3. What each adds to the position among the outer dimensions, the column and the coordinate.
/// 4. The blocks that take the same turns.
/// 5. The first offset.
/// 6. The number of digits, that of the threads that take the same turns, and the elements
///    to which a run's first lane is aligned.
pub type Digits = (
    Divisors<RANK>,
    Table<u64, RANK>,
    [Table<u32, RANK>; 3],
    Divisors<1>,
    Value<u64>,
    [Value<u32>; 3],
);
/// The dimensions whose terms are prepared, in the order of their sum:
/// 1. The pitch of each in its source, and its length.
/// 2. Its coefficient and its first coordinate.
/// 3. A byte each for its [`Source`], its stage, and whether it is the first and the last of that.
/// 4. The value at coordinate zero.
/// 5. Their number, and what keeps a column and a row positive without changing a coordinate.
/// 6. The number of stages, and a bit for each that is a table.
pub type Dimensions = (
    [Divisors<RANK>; 2],
    [Table<u64, RANK>; 2],
    Table<u32, RANK>,
    Value<u64>,
    [Value<u32>; 3],
    [Value<u32>; 2],
);
/// What columns count along:
/// 1. The length of a row.
/// 2. The stride from lane to lane.
/// 3. That length again; the end of the columns, and of those that start a whole vector; and the
///    columns from lane to lane.
pub type Run = (Divisors<1>, Value<u64>, [Value<u32>; 4]);
/// 1. The coefficient and the first coordinate of the fastest turned dimension.
/// 2. The stride of a turn.
/// 3. The turns of a thread; what each adds to the row, the column and the coordinate; and the end
///    of the coordinates.
pub type Turns = ([Value<u64>; 2], Value<u64>, [Value<u32>; 5]);
pub type Plan = (Digits, Dimensions, Run, Turns);

type Arguments = (
    ([Divisor; RANK], [u64; RANK], [[u32; RANK]; 3], [Divisor; 1], u64, [u32; 3]),
    ([[Divisor; RANK]; 2], [[u64; RANK]; 2], [u32; RANK], u64, [u32; 3], [u32; 2]),
    ([Divisor; 1], u64, [u32; 4]),
    ([u64; 2], u64, [u32; 5]),
);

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
        let Division { region, lanes, form, turned, length, ref terms, .. } = *self.division;
        let none = Digit::default();
        let outer = terms.iter().filter(|term| term.source == Source::Position).map(|term| Digit {
            base: region.length(term.dimension),
            offset: region.stride(term.dimension),
            position: term.pitch,
            ..none
        });
        let (mut digits, offset) = (Vec::from_iter(outer), region.stride(turned));
        let (base, rows) = (self.slots, self.step.min(length));
        let vectors = Digit { base, offset: lanes as isize, column: lanes, ..none };
        digits.extend_from_slice(&match form {
            Form::Tables | Form::Packed => [vectors, none],
            Form::Rows => [vectors, Digit { base: rows, offset, coordinate: 1, ..none }],
            Form::Apart => [Digit { base, offset, column: 1, ..none }, none],
        });
        digits.retain(|digit| digit.base > 1);
        digits.sort_by_key(|digit| digit.offset.unsigned_abs());
        digits
    }

    /// The blocks, and the arguments for the numbers with the bits `v` and `s`.
    pub fn launch(&self, v: &[u64; RANK], s: u64) -> (u32, Arguments) {
        let Self { division, step, slots, threads, turns, windows } = *self;
        let Division { region, words, lanes, form, turned, row, length, run, alignment, .. } =
            *division;
        let (v, terms) = (&v.map(|bits| words.splat(bits)), &division.terms);
        let divisor = |n: usize| expect(Divisor::new(n.max(1) as u32));
        let (digits, blocks) = (self.digits(), threads.div_ceil(THREADS as usize));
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
            [digits.len(), threads, alignment].map(|n| n as u32),
        );

        let roles = terms.iter().enumerate().map(|(k, term)| {
            // The value at coordinate zero starts stage 0.
            let before = k.checked_sub(1).map_or(0, |k| terms[k].stage);
            let is_last = terms.get(k + 1).is_none_or(|next| next.stage != term.stage);
            [term.source as u8, term.stage as u8, (before != term.stage).into(), is_last.into()]
        });
        let tables = terms.iter().filter(|term| term.source == Source::Row);
        let dimensions = (
            [table(terms, |term| term.pitch), table(terms, |term| region.length(term.dimension))]
                .map(|numbers| numbers.map(divisor)),
            [v, &region.origin].map(|numbers| table(terms, |term| numbers[term.dimension])),
            table(&Vec::from_iter(roles), |&bytes| u32::from_le_bytes(bytes)),
            words.splat(s),
            [terms.len(), alignment.next_multiple_of(row), length - 1].map(|n| n as u32),
            [division.stages() as u32, tables.fold(0, |bits, term| bits | 1 << term.stage)],
        );

        let stride = |rows: usize| (region.stride(turned) as u64).wrapping_mul(rows as u64);
        let (lane_stride, lane_step, vector_end) = match form {
            Form::Apart => (stride(slots), slots, 0),
            _ => (1, 1, run.saturating_sub(lanes - 1)),
        };
        let run =
            ([divisor(row)], lane_stride, [row, run, vector_end, lane_step].map(|n| n as u32));
        let (column_step, coordinate_step) =
            if form == Form::Rows { (0, step) } else { (slots * lanes, 0) };
        let numbers = [turns, step, column_step, coordinate_step, length].map(|n| n as u32);
        let turns = ([v[turned], region.origin[turned]], stride(step), numbers);
        ((blocks * windows) as u32, (digits, dimensions, run, turns))
    }
}

/// A number for each item, and then zeros.
fn table<T, N: Default>(items: &[T], number: impl Fn(&T) -> N) -> [N; RANK] {
    std::array::from_fn(|k| items.get(k).map(&number).unwrap_or_default())
}
