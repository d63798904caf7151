//! Draws layouts, descriptors, fragments and bank conflicts as grids.
#![cfg(feature = "std")]

mod grids;
mod svg;
mod text;

/// The most rows or columns that a picture holds. The middle of a larger grid is left out.
const MOST_LINES: usize = 256;

/// A grid of labelled cells. `Display` prints it as plain text.
///
/// ```
/// use tilewright::{layout, layout::picture::Picture};
///
/// let picture = Picture::offsets(&layout!((2, 3) : (4, 1)).unswizzled());
/// assert!(picture.to_string().contains("1 | 4 5 6 ."));
/// assert!(picture.svg().starts_with("<svg"));
/// ```
#[derive(Clone, Debug)]
pub struct Picture {
    title: String,
    caption: String,
    rows: Axis,
    columns: Axis,
    /// Row by row.
    cells: Vec<Cell>,
}

/// The number of each row or column that is drawn. `None` stands for those left out.
type Axis = Vec<Option<i64>>;

#[derive(Clone, Debug)]
enum Cell {
    /// A label, on a colour from 0 to 1 around the colour wheel.
    Filled(String, f32),
    Conflict(String),
    Padding,
    Empty,
    LeftOut,
}

impl Picture {
    fn new(
        [title, caption]: [String; 2],
        (rows, columns): (Axis, Axis),
        mut cell: impl FnMut(i64, i64) -> Cell,
    ) -> Self {
        let places = rows.iter().flat_map(|row| columns.iter().map(|column| row.zip(*column)));
        let cells = places.map(|at| at.map_or(Cell::LeftOut, |(row, column)| cell(row, column)));
        let cells = cells.collect();
        Self { title, caption, rows, columns, cells }
    }

    fn lines(&self) -> impl Iterator<Item = (Option<i64>, &[Cell])> {
        self.rows.iter().copied().zip(self.cells.chunks(self.columns.len()))
    }

    /// The picture with at most this many rows and columns.
    fn abridged(&self, rows: usize, columns: usize) -> Self {
        let places =
            (abridge(self.rows.len() as i64, rows), abridge(self.columns.len() as i64, columns));
        let texts = [self.title.clone(), self.caption.clone()];
        let cell =
            |row, column| self.cells[row as usize * self.columns.len() + column as usize].clone();
        let part = Self::new(texts, places, cell);
        let numbers = |places: &Axis, all: &Axis| {
            places.iter().map(|place| all[(*place)? as usize]).collect()
        };
        Self {
            rows: numbers(&part.rows, &self.rows),
            columns: numbers(&part.columns, &self.columns),
            ..part
        }
    }
}

/// The characters in the longest number of an axis.
fn digits(axis: &Axis) -> usize {
    axis.iter().flatten().map(|number| number.to_string().len()).max().unwrap_or(1)
}

/// The numbers below `count`, or the first and the last few if there are more than `most`.
fn abridge(count: i64, most: usize) -> Axis {
    let most = most as i64;
    if count <= most {
        return (0..count).map(Some).collect();
    }
    let last = (most / 8).max(1);
    (0..most - last - 1).map(Some).chain([None]).chain((count - last..count).map(Some)).collect()
}

/// A light colour, on which black text can be read.
fn pastel(hue: f32) -> [u8; 3] {
    let angle = |turn: f32| (hue + 0.58 - turn) * std::f32::consts::TAU;
    [0.0, 1.0, 2.0].map(|third| (212.0 + 43.0 * angle(third / 3.0).cos()) as u8)
}
