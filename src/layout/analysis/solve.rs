//! Searches for the arrangement of a shared-memory tile that has the fewest bank conflicts.

use super::access::Pattern;
use super::period::{BANK_BYTES, BANKS, Measure, Period, max};
use crate::error::{Error, ErrorKind};
use crate::layout::atom::{Major, SwizzleSpan};
use crate::layout::hopper::{TmaTile, WgmmaOperand};
use crate::layout::{Layout, Swizzle, SwizzledLayout, context};
use crate::{ensure, error, tri};

const MOST_PATTERNS: usize = 8;
/// The most threads that a whole search visits.
const MOST_VISITS: i64 = 1 << 17;

/// The arrangements that [`solve`] may choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allowed {
    /// The tile as it is; or else under a swizzle, of the fewest bits; or else with its rows
    /// padded, by the least.
    Anything,
    /// What TMA can load and store: the tile as it is, or else cut into boxes of one swizzle span,
    /// the widest first.
    Tma,
    /// Those of [`Tma`](Self::Tma) that wgmma can read.
    Wgmma,
}

/// The best arrangement of a tile, and the conflicts that remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Solution {
    /// The tile's coordinates to offsets.
    pub layout: SwizzledLayout,
    degrees: [i64; MOST_PATTERNS],
    patterns: usize,
}

impl Solution {
    /// The [`bank_conflicts`](super::Access::bank_conflicts) of each pattern: 1 means none.
    pub const fn conflicts(&self) -> &[i64] {
        self.degrees.split_at(self.patterns).0
    }
}

/// [`solve`], for a tile that must have no conflict. The error gives the best arrangement there
/// is, and a conflict that remains.
///
/// ```
/// use tilewright::layout::StaticLayout;
/// use tilewright::layout::analysis::{Allowed, Pattern, solve_swizzle};
/// use tilewright::{layout, static_layout};
///
/// // A transpose of `f32`: warps write along rows and read along columns.
/// const STORE: Pattern = Pattern::new(layout!(((32, 8), 4) : ((32, 1), 8)), 1);
/// const LOAD: Pattern = Pattern::new(layout!((256, 4) : (1, 256)), 1);
/// static_layout!(Smem = solve_swizzle(&layout!((32, 32) : (32, 1)), 4, &[STORE, LOAD], Allowed::Anything));
/// assert_eq!(Smem::SWIZZLED.swizzle().to_string(), "Sw<5,0,5>");
/// ```
pub const fn solve_swizzle(
    tile: &Layout,
    element_bytes: i64,
    patterns: &[Pattern],
    allowed: Allowed,
) -> Result<SwizzledLayout, Error> {
    let best = tri!(solve(tile, element_bytes, patterns, allowed));
    let mut i = 0;
    while i < patterns.len() {
        if best.degrees[i] > 1 {
            let proof = patterns[i].on(&best.layout, element_bytes).conflict_free();
            context!(proof, "the best arrangement, ", best.layout, ", fails pattern ", i);
        }
        i += 1;
    }
    Ok(best.layout)
}

/// The arrangement of `tile` whose patterns have the least sum of bank conflicts. Among equals it
/// is the first in the order that [`Allowed`] gives. There may be 1 to 8 patterns, and each one's
/// vectors stay contiguous and aligned.
pub const fn solve(
    tile: &Layout,
    element_bytes: i64,
    patterns: &[Pattern],
    allowed: Allowed,
) -> Result<Solution, Error> {
    let mut search = Search { element_bytes, patterns, best: None, least: i64::MAX, visits: 0 };
    Ok(context!(search.run(tile, allowed), "cannot arrange ", *tile))
}

struct Search<'a> {
    element_bytes: i64,
    patterns: &'a [Pattern],
    best: Option<Solution>,
    /// The sum of the best's conflicts.
    least: i64,
    visits: i64,
}

/// Each pattern on one layout, ready for any swizzle.
type Periods = [Option<Period>; MOST_PATTERNS];

impl Search<'_> {
    const fn run(&mut self, tile: &Layout, allowed: Allowed) -> Result<Solution, Error> {
        let count = self.patterns.len();
        ensure!(
            0 < count && count <= MOST_PATTERNS,
            Limit,
            "it takes 1 to ",
            MOST_PATTERNS,
            " patterns, not ",
            count
        );
        // This also shows that the patterns fit the tile.
        let periods = tri!(self.periods(tile));
        if let Allowed::Anything = allowed {
            tri!(self.consider(tile, Swizzle::NONE, &periods));
            tri!(self.try_swizzles(tile, &periods));
            tri!(self.try_paddings(tile));
        } else {
            tri!(self.try_boxes(tile, allowed));
        }
        match self.best {
            Some(best) => Ok(best),
            None => Err(error!(Hardware, "no arrangement that is allowed can be analysed")),
        }
    }

    const fn is_done(&self) -> bool {
        self.least == self.patterns.len() as i64
    }

    const fn widest_vector(&self) -> i64 {
        let (mut widest, mut i) = (1, 0);
        while i < self.patterns.len() {
            widest = max(widest, self.patterns[i].vector);
            i += 1;
        }
        widest
    }

    /// Every swizzle that changes only bits which choose a bank, and splits no vector.
    const fn try_swizzles(&mut self, tile: &Layout, periods: &Periods) -> Result<(), Error> {
        let lowest = max(self.widest_vector(), BANK_BYTES / self.element_bytes).ilog2() as i64;
        let line = (BANKS * BANK_BYTES / self.element_bytes).ilog2() as i64;
        let used = max(tile.bounds().1, 1).ilog2() as i64 + 1;
        let mut bits = 1;
        while lowest + bits <= line {
            let mut base = line - bits;
            while base >= lowest {
                let mut shift = bits;
                while base + shift + bits <= used && !self.is_done() {
                    tri!(self.consider(tile, tri!(Swizzle::new(bits, base, shift)), periods));
                    shift += 1;
                }
                base -= 1;
            }
            bits += 1;
        }
        Ok(())
    }

    const fn try_paddings(&mut self, tile: &Layout) -> Result<(), Error> {
        let step = self.widest_vector();
        let mut padding = step;
        while padding * self.element_bytes < BANKS * BANK_BYTES && !self.is_done() {
            if let Ok(padded) = pad(tile, padding) {
                tri!(self.consider_new(&padded.unswizzled()));
            }
            padding += step;
        }
        Ok(())
    }

    const fn try_boxes(&mut self, tile: &Layout, allowed: Allowed) -> Result<(), Error> {
        let (mut candidate, mut spans) = (Ok(tile.unswizzled()), SwizzleSpan::ALL.as_slice());
        let mut refusal = None;
        while !self.is_done() {
            match candidate {
                Ok(layout) => match allowed.check(&layout, self.element_bytes) {
                    Ok(()) => tri!(self.consider_new(&layout)),
                    Err(error) => refusal = Some(error),
                },
                Err(error) => refusal = Some(error),
            }
            let [narrower @ .., span] = spans else { break };
            (candidate, spans) = (boxes(tile, *span, self.element_bytes), narrower);
        }
        match (&self.best, refusal) {
            (None, Some(error)) => Err(error),
            _ => Ok(()),
        }
    }

    const fn periods(&self, tile: &Layout) -> Result<Periods, Error> {
        let (mut periods, mut i) = ([const { None }; MOST_PATTERNS], 0);
        while i < self.patterns.len() {
            let vectors = tri!(self.patterns[i].on(&tile.unswizzled(), self.element_bytes).0);
            periods[i] = Some(tri!(Period::new(&vectors, Measure::BankDepth)));
            i += 1;
        }
        Ok(periods)
    }

    /// A layout that breaks a pattern's vectors is no candidate.
    const fn consider_new(&mut self, layout: &SwizzledLayout) -> Result<(), Error> {
        match self.periods(layout.layout()) {
            Ok(periods) => self.consider(layout.layout(), layout.swizzle(), &periods),
            Err(_) => Ok(()),
        }
    }

    const fn consider(
        &mut self,
        layout: &Layout,
        swizzle: Swizzle,
        periods: &Periods,
    ) -> Result<(), Error> {
        let patterns = self.patterns.len();
        // Each pattern adds at least 1, and a candidate is dropped as soon as it cannot win.
        let (mut degrees, mut sum, mut i) = ([1; MOST_PATTERNS], patterns as i64, 0);
        while i < patterns
            && let Some(period) = &periods[i]
        {
            let (found, visits) = period.worst(swizzle, self.least - sum + 1);
            self.visits += visits;
            ensure!(
                self.visits <= MOST_VISITS,
                Limit,
                "the search passes its limit of ",
                MOST_VISITS,
                " accesses"
            );
            degrees[i] = match found {
                Ok(worst) => worst.count,
                // A swizzle whose period is too long to prove is of no use.
                Err(error) if matches!(error.kind(), ErrorKind::Limit) => return Ok(()),
                Err(error) => return Err(error),
            };
            sum += degrees[i] - 1;
            if sum >= self.least {
                return Ok(());
            }
            i += 1;
        }
        self.least = sum;
        self.best = Some(Solution { layout: layout.swizzled(swizzle), degrees, patterns });
        Ok(())
    }
}

impl Allowed {
    const fn check(self, layout: &SwizzledLayout, element_bytes: i64) -> Result<(), Error> {
        tri!(TmaTile::new(layout, element_bytes));
        if let Self::Wgmma = self {
            tri!(WgmmaOperand::new(layout, element_bytes));
        }
        Ok(())
    }
}

/// The mode that starts with stride 1, and how many of its elements are contiguous.
const fn contiguous_mode(tile: &Layout) -> Result<(usize, i64), Error> {
    let mut mode = 0;
    while let Ok(leaves) = tile.mode(mode) {
        if leaves.coalesce().strides()[0] == 1 {
            return Ok((mode, leaves.coalesce().sizes()[0]));
        }
        mode += 1;
    }
    Err(error!(Incompatible, "no mode has stride 1"))
}

/// The tile with `padding` more elements after each contiguous row.
const fn pad(tile: &Layout, padding: i64) -> Result<Layout, Error> {
    let (row, sizes, strides) = (tri!(contiguous_mode(tile)).1, tile.sizes(), tile.strides());
    let (mut pitch, mut leaf) = (i64::MAX, 0);
    while leaf < sizes.len() {
        if sizes[leaf] > 1 && row <= strides[leaf] && strides[leaf] < pitch {
            pitch = strides[leaf];
        }
        leaf += 1;
    }
    let mut padded = [0; Layout::MAX_LEAVES];
    while leaf > 0 {
        leaf -= 1;
        let stride = if sizes[leaf] > 1 { strides[leaf] } else { 0 };
        ensure!(
            0 <= stride && (stride < row || stride % pitch == 0),
            Incompatible,
            "its rows are uneven"
        );
        padded[leaf] = stride.saturating_add((stride / pitch).saturating_mul(padding));
    }
    tile.with_strides(&padded)
}

/// The matrix as boxes of one span, with the same contiguous mode.
const fn boxes(
    tile: &Layout,
    span: SwizzleSpan,
    element_bytes: i64,
) -> Result<SwizzledLayout, Error> {
    ensure!(tile.rank() == 2, Incompatible, "only a matrix is cut into boxes");
    let major = if tri!(contiguous_mode(tile)).0 == 1 { Major::K } else { Major::Mn };
    span.tile([tri!(tile.mode(0)).size(), tri!(tile.mode(1)).size()], major, element_bytes)
}
