//! What goes into the cells.

use std::collections::{BTreeMap, BTreeSet};

use super::{Axis, Cell, MOST_LINES, Picture, abridge};
use crate::ensure;
use crate::error::Error;
use crate::layout::analysis::Access;
use crate::layout::atom::Fragment;
use crate::layout::descriptor::Descriptor;
use crate::layout::{Layout, SwizzledLayout};

/// The most `(thread, value)` pairs whose owners are looked up.
const MOST_VALUES: i64 = 1 << 22;
/// A wider gap between rows belongs to a larger matrix, and is not drawn as padding.
const WIDEST_PADDING: i64 = 32;

impl Picture {
    /// The offset of each coordinate. Mode 0 runs down and the other modes across; a layout of one
    /// mode is a row. Unused offsets after each row of a padded matrix are drawn too.
    /// Colours follow the offset or, under a swizzle, the bits that it changes.
    pub fn offsets(layout: &SwizzledLayout) -> Self {
        let plain = layout.layout();
        let rows = if plain.rank() == 1 { 1 } else { plain.mode(0).map_or(1, |mode| mode.size()) };
        let (columns, (below, beside)) = (plain.size() / rows, padding(layout).unwrap_or((0, 0)));
        let (swizzle, (lowest, highest)) = (layout.swizzle(), layout.bounds());
        let axes = axes(rows.saturating_add(below), columns.saturating_add(beside));
        Self::new([layout.to_string(), "offsets".into()], axes, |row, column| {
            if row >= rows || column >= columns {
                return Cell::Padding;
            }
            let offset = layout.finish(plain.offset_in_loop(row + rows * column));
            let hue = match swizzle.is_none() {
                true => gradient(offset, lowest, highest),
                false => category(
                    (offset >> (swizzle.base() - swizzle.shift().min(0)))
                        & ((1 << swizzle.bits()) - 1),
                ),
            };
            Cell::Filled(offset.to_string(), hue)
        })
    }

    /// The offset of each coordinate, or that it is padding. The last dimension runs across and the
    /// others down, last fastest.
    pub fn descriptor<const N: usize>(descriptor: &Descriptor<N>) -> Result<Self, Error> {
        let (lengths, (lowest, highest)) = (descriptor.shape(), descriptor.bounds());
        let columns = lengths[lengths.len() - 1];
        let texts = [descriptor.to_string(), "offsets".into()];
        Ok(Self::new(texts, axes(descriptor.size()? / columns, columns), |row, column| {
            let (mut coordinate, mut rest) = (lengths.to_vec(), row * columns + column);
            for entry in coordinate.iter_mut().rev() {
                (*entry, rest) = (rest % *entry, rest / *entry);
            }
            match descriptor.at(&coordinate) {
                Ok(Some(offset)) => {
                    Cell::Filled(offset.to_string(), gradient(offset, lowest, highest))
                }
                _ => Cell::Padding,
            }
        }))
    }

    /// The thread that holds each element, and as which value: `T5V2`. A `+` says that other
    /// threads or values hold it too.
    pub fn owners(fragment: &Fragment) -> Result<Self, Error> {
        let (partition, [rows, columns]) = (fragment.partition(), fragment.shape());
        let (threads, count) = (partition.mode(0)?.size(), partition.size());
        ensure!(
            count <= MOST_VALUES,
            Limit,
            "cannot draw ",
            count,
            " values: the limit is ",
            MOST_VALUES
        );
        let axes = axes(rows, columns);
        let drawn = [&axes.0, &axes.1].map(|axis| axis.iter().flatten().collect::<BTreeSet<_>>());
        let mut owners = BTreeMap::new();
        for (i, element) in (0..).zip(partition.offsets()) {
            let ((row, column), owner) =
                ((element % rows, element / rows), (i % threads, i / threads));
            if drawn[0].contains(&row) && drawn[1].contains(&column) {
                let share = |(first, more): &mut (_, _)| (*first, *more) = (owner.min(*first), "+");
                owners.entry((row, column)).and_modify(share).or_insert((owner, ""));
            }
        }
        // Where there are several warps, they matter more than the lanes.
        let colour = |thread: i64| match threads {
            ..=32 => category(thread),
            _ => category(thread / 32) + (thread % 4) as f32 / 32.0,
        };
        let caption =
            format!("the thread and the value that hold each element of {rows} x {columns}");
        Ok(Self::new([partition.to_string(), caption], axes, |row, column| {
            match owners.get(&(row, column)) {
                Some(((thread, value), more)) => {
                    Cell::Filled(format!("T{thread}V{value}{more}"), colour(*thread))
                }
                None => Cell::Empty,
            }
        }))
    }

    /// The banks in the worst instruction of an access. Each row is a line of 128 bytes, each cell
    /// names the first lane that uses that word, and words in conflict are marked. The others
    /// have one colour for each phase.
    pub fn banks(access: &Access) -> Result<Self, Error> {
        let (title, degree, uses) = access.worst_instruction()?;
        let mut words = BTreeMap::new();
        for used in &uses {
            let in_conflict = uses.iter().any(|other| {
                (other.phase, other.bank) == (used.phase, used.bank) && other.line != used.line
            });
            let word = words.entry((used.line, used.bank)).or_insert((used, false));
            word.1 |= in_conflict;
        }
        let lines: BTreeSet<_> = uses.iter().map(|used| Some(used.line)).collect();
        let verdict =
            if degree == 1 { "no conflict".into() } else { format!("{degree}-way conflict") };
        let caption = format!("{verdict}: lanes, by 128-byte line (down) and bank (across)");
        let axes = (lines.into_iter().collect(), abridge(32, MOST_LINES));
        Ok(Self::new([title.to_string(), caption], axes, |line, bank| {
            match words.get(&(line, bank)) {
                None => Cell::Empty,
                Some((used, true)) => Cell::Conflict(used.lane.to_string()),
                Some((used, false)) => Cell::Filled(used.lane.to_string(), category(used.phase)),
            }
        }))
    }
}

fn axes(rows: i64, columns: i64) -> (Axis, Axis) {
    (abridge(rows, MOST_LINES), abridge(columns, MOST_LINES))
}

/// The unused offsets below each column, or beside each row, of a matrix.
fn padding(layout: &SwizzledLayout) -> Option<(i64, i64)> {
    let plain = layout.to_plain().ok().filter(|plain| plain.rank() == 2)?;
    let leaf = |mode: Layout| (mode.sizes().len() == 1).then(|| (mode.size(), mode.strides()[0]));
    let gap = |length: i64, pitch: i64| {
        Some(pitch.checked_sub(length)?).filter(|gap| (1..=WIDEST_PADDING).contains(gap))
    };
    match (leaf(plain.mode(0).ok()?.coalesce())?, leaf(plain.mode(1).ok()?.coalesce())?) {
        ((_, pitch), (length, 1)) => Some((0, gap(length, pitch)?)),
        ((length, 1), (_, pitch)) => Some((gap(length, pitch)?, 0)),
        _ => None,
    }
}

/// Stops short of a full turn, so that the two ends differ.
fn gradient(value: i64, lowest: i64, highest: i64) -> f32 {
    0.75 * value.abs_diff(lowest) as f32 / highest.abs_diff(lowest).max(1) as f32
}

/// Eight colours, with neighbours far apart.
fn category(number: i64) -> f32 {
    (number % 8 * 3 % 8) as f32 / 8.0
}
