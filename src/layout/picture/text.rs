//! Pictures for a terminal or a pipe.

use std::fmt;

use super::{Cell, Picture, digits, pastel};

const MOST_ROWS: usize = 64;
const DEFAULT_WIDTH: usize = 160;

impl Picture {
    /// The picture as text, with ANSI colours if `colour`. The middle of the grid is left out where
    /// it would be wider than `width` characters, or taller than 64 rows.
    pub fn text(&self, width: usize, colour: bool) -> String {
        let number = |line: Option<i64>| line.map_or("~".into(), |line| line.to_string());
        let longest = self.cells.iter().map(|cell| cell.text().len()).max().unwrap_or(0);
        let (margin, pitch) = (digits(&self.rows), 1 + longest.max(digits(&self.columns)));
        let part = self.abridged(MOST_ROWS, (width.saturating_sub(margin + 2) / pitch).max(3));

        let headings = part.columns.iter().map(|&column| format!("{:>pitch$}", number(column)));
        let headings = " ".repeat(margin + 2) + &headings.collect::<String>();
        let rows = part.lines().map(|(row, cells)| {
            let cells = cells.iter().map(|cell| match cell.escape().filter(|_| colour) {
                Some(start) => format!("{start}{:>pitch$}\x1b[0m", cell.text()),
                None => format!("{:>pitch$}", cell.text()),
            });
            format!("{:>margin$} |{}", number(row), cells.collect::<String>()).trim_end().to_owned()
        });
        let top = [self.title.clone(), self.caption.clone() + &self.legend(), headings];
        top.into_iter().chain(rows).collect::<Vec<_>>().join("\n")
    }

    fn legend(&self) -> String {
        let has = |is: fn(&Cell) -> bool, note| self.cells.iter().any(is).then_some(note);
        let notes = [
            has(|cell| matches!(cell, Cell::Padding), "; . is padding"),
            has(|cell| matches!(cell, Cell::Conflict(_)), "; * is in conflict"),
        ];
        notes.into_iter().flatten().collect()
    }
}

impl Cell {
    fn text(&self) -> String {
        match self {
            Self::Filled(label, _) => label.clone(),
            Self::Conflict(label) => format!("*{label}"),
            Self::Padding => ".".into(),
            Self::Empty => String::new(),
            Self::LeftOut => "~".into(),
        }
    }

    /// From the palette of 256 colours, which more terminals have than true colour.
    fn escape(&self) -> Option<String> {
        match self {
            Self::Filled(_, hue) => {
                let [red, green, blue] = pastel(*hue).map(|channel| (channel - 75) / 40 + 1);
                Some(format!("\x1b[38;5;16;48;5;{}m", 16 + 36 * red + 6 * green + blue))
            }
            Self::Conflict(_) => Some("\x1b[1;38;5;231;48;5;160m".into()),
            Self::Padding | Self::Empty | Self::LeftOut => None,
        }
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(DEFAULT_WIDTH, false))
    }
}
