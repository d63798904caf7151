//! Pictures for documents.

use std::fmt::{self, Write};

use super::{Axis, Cell, Picture, digits, pastel};

/// The width of a character at the font's size of 11.
const CHARACTER: usize = 7;
const MARGIN: usize = 12;
/// The height of the title and the caption, and of a row of column numbers.
const HEADING: usize = 46;
const NUMBERS: usize = 20;
const LABEL_HEIGHT: usize = 18;
/// The most that is drawn with labels.
const WIDEST: usize = 1400;
const MOST_ROWS: usize = 64;

/// A picture's cells, at one size.
struct Grid<'a> {
    picture: &'a Picture,
    cell_width: usize,
    cell_height: usize,
    labelled: bool,
}

impl Picture {
    /// The picture as an SVG document. Of a large grid, the corners are drawn with their labels,
    /// and below them the whole in small cells that show only their colour.
    pub fn svg(&self) -> String {
        let longest = self.cells.iter().map(|cell| cell.label().len()).max().unwrap_or(0);
        let cell_width = CHARACTER * (longest.max(2) + 1);
        let fits = self.rows.len() <= MOST_ROWS && self.columns.len() * cell_width <= WIDEST;
        let corners = if fits { self } else { &self.abridged(MOST_ROWS / 2, WIDEST / cell_width) };
        let side = (WIDEST / self.columns.len().max(2 * self.rows.len())).clamp(3, 16);
        let grids = [
            Grid { picture: corners, cell_width, cell_height: LABEL_HEIGHT, labelled: true },
            Grid { picture: self, cell_width: side, cell_height: side, labelled: false },
        ];
        fmt::from_fn(|svg| self.write_svg(svg, &grids[..if fits { 1 } else { 2 }])).to_string()
    }

    fn write_svg(&self, svg: &mut impl Write, grids: &[Grid<'_>]) -> fmt::Result {
        let left = MARGIN + CHARACTER * (digits(&self.rows) + 1);
        let texts = MARGIN + (self.title.len() * 8).max(self.caption.len() * CHARACTER);
        let width = grids.iter().map(|grid| left + grid.width()).fold(texts, usize::max) + MARGIN;
        let height = HEADING + grids.iter().map(Grid::height).sum::<usize>();
        let [title, caption] = [&self.title, &self.caption].map(|text| escape(text));
        writeln!(
            svg,
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"
 viewBox="0 0 {width} {height}" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="11">
<defs><pattern id="padding" width="5" height="5" patternUnits="userSpaceOnUse"
 patternTransform="rotate(45)"><rect width="2" height="5" fill="#bbb"/></pattern></defs>
<rect width="{width}" height="{height}" fill="#fff"/>
<text x="{MARGIN}" y="22" font-size="13" font-weight="bold">{title}</text>
<text x="{MARGIN}" y="39" fill="#555">{caption}</text>"##
        )?;
        let mut top = HEADING + NUMBERS;
        for grid in grids {
            writeln!(svg, r#"<g transform="translate({left} {top})" text-anchor="middle">"#)?;
            grid.write_numbers(svg)?;
            for (row, (_, cells)) in grid.picture.lines().enumerate() {
                grid.write_row(svg, cells, row * grid.cell_height)?;
            }
            writeln!(svg, "</g>")?;
            top += grid.height();
        }
        writeln!(svg, "</svg>")
    }
}

impl Grid<'_> {
    fn width(&self) -> usize {
        self.picture.columns.len() * self.cell_width
    }

    fn height(&self) -> usize {
        NUMBERS + self.picture.rows.len() * self.cell_height + MARGIN
    }

    fn write_numbers(&self, svg: &mut impl Write) -> fmt::Result {
        let Picture { rows, columns, .. } = self.picture;
        writeln!(svg, r##"<g fill="#777">"##)?;
        for (x, number) in ticks(columns, self.cell_width, CHARACTER * digits(columns) + 4) {
            write!(svg, r#"<text x="{x}" y="-5">{number}</text>"#)?;
        }
        for (y, number) in ticks(rows, self.cell_height, 14) {
            write!(svg, r#"<text x="-5" y="{}" text-anchor="end">{number}</text>"#, y + 4)?;
        }
        writeln!(svg, "</g>")
    }

    fn write_row(&self, svg: &mut impl Write, cells: &[Cell], y: usize) -> fmt::Result {
        let (mut x, gap) = (0, usize::from(self.labelled));
        // Without labels, neighbours of one colour are one rectangle, which keeps the file small.
        for run in cells.chunk_by(|a, b| !self.labelled && a.fill() == b.fill()) {
            let (width, height) = (run.len() * self.cell_width - gap, self.cell_height - gap);
            let (fill, label) = (run[0].fill(), run[0].label());
            write!(
                svg,
                r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}"/>"#
            )?;
            if self.labelled && !label.is_empty() {
                let ink =
                    if matches!(run[0], Cell::Conflict(_)) { r##" fill="#fff""## } else { "" };
                write!(svg, r#"<text x="{}" y="{}"{ink}>{label}</text>"#, x + width / 2, y + 13)?;
            }
            x += width + gap;
        }
        writeln!(svg)
    }
}

impl Cell {
    fn label(&self) -> &str {
        match self {
            Self::Filled(label, _) | Self::Conflict(label) => label,
            Self::LeftOut => "~",
            Self::Padding | Self::Empty => "",
        }
    }

    fn fill(&self) -> String {
        match self {
            Self::Filled(_, hue) => {
                let [red, green, blue] = pastel(*hue);
                format!("#{red:02x}{green:02x}{blue:02x}")
            }
            Self::Conflict(_) => "#c62828".into(),
            Self::Padding => "url(#padding)".into(),
            Self::Empty => "#f3f3f3".into(),
            Self::LeftOut => "#fff".into(),
        }
    }
}

/// The middles and the numbers of lines `pitch` apart, thinned so that each number has `room`.
fn ticks(axis: &Axis, pitch: usize, room: usize) -> impl Iterator<Item = (usize, i64)> {
    let every = room.div_ceil(pitch).next_power_of_two();
    axis.iter()
        .enumerate()
        .step_by(every)
        .filter_map(move |(place, number)| Some((place * pitch + pitch / 2, (*number)?)))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
