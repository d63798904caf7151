//! Searches for the arrangement of a shared-memory tile that has the fewest bank conflicts.

use super::access::Pattern;
use super::arrangement::{Allowed, Arrangement, Arrangements, MOST_ARRANGEMENTS};
use super::group::{Measure, max};
use super::period::{BUDGET, Period};
use crate::error::Error;
use crate::layout::{Layout, SwizzledLayout, context};
use crate::{ensure, tri};

const MOST_PATTERNS: usize = 8;
/// What it costs to put a pattern on a new layout, in the unit of [`BUDGET`].
const NEW_LAYOUT: i64 = 200;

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
/// static_layout!(Tile = layout!((32, 32) : (32, 1)));
/// static_layout!(Smem = solve_swizzle(&Tile::LAYOUT, 4, &[STORE, LOAD], Allowed::Anything));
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
    Ok(context!(search(tile, element_bytes, patterns, allowed), "cannot arrange ", *tile))
}

/// Best first. Each arrangement has a lower bound on its sum, and only one whose bound is the
/// lowest is looked at further, until it rises or proves exact. So few are ever counted in full.
const fn search(
    tile: &Layout,
    element_bytes: i64,
    patterns: &[Pattern],
    allowed: Allowed,
) -> Result<Solution, Error> {
    let (count, limit) = (patterns.len(), " patterns, not ");
    ensure!(
        0 < count && count <= MOST_PATTERNS,
        Limit,
        "it takes 1 to ",
        MOST_PATTERNS,
        limit,
        count
    );
    let periods = [const { None }; MOST_PATTERNS];
    let mut search = Search { tile, element_bytes, patterns, periods, hardest: 0, budget: BUDGET };
    let (mut vector, mut i) = (1, 0);
    while i < count {
        search.periods[i] = Some(tri!(search.period(tile, i)));
        vector = max(vector, patterns[i].vector);
        i += 1;
    }
    let arrangements = tri!(Arrangements::new(tile, element_bytes, vector, allowed));
    let unknown =
        Bound { sum: count as i64, degrees: [1; MOST_PATTERNS], passes: [0; MOST_PATTERNS] };
    let (mut bounds, mut level, mut refusal) = ([unknown; MOST_ARRANGEMENTS], unknown.sum, None);
    loop {
        let (mut next_level, mut i) = (i64::MAX, 0);
        while i < arrangements.len {
            let (arrangement, bound) = (arrangements.list[i], &mut bounds[i]);
            if bound.sum == level {
                match search.refine(arrangement, bound) {
                    Ok(()) if bound.sum == level => {
                        let layout = tri!(arrangement.of(tile, element_bytes));
                        return Ok(Solution { layout, degrees: bound.degrees, patterns: count });
                    }
                    Ok(()) => {}
                    Err(error) if search.budget < 0 => return Err(error),
                    // It breaks a pattern's vectors, or cannot be proved.
                    Err(error) => {
                        bound.sum = i64::MAX;
                        refusal = if refusal.is_none() { Some(error) } else { refusal };
                    }
                }
            }
            next_level = if bound.sum < next_level { bound.sum } else { next_level };
            i += 1;
        }
        if let (i64::MAX, Some(error)) = (next_level, refusal) {
            return Err(error);
        }
        level = next_level;
    }
}

/// The least that an arrangement's conflicts can be.
#[derive(Clone, Copy)]
struct Bound {
    sum: i64,
    degrees: [i64; MOST_PATTERNS],
    /// For each pattern: 1 once its first instruction is counted, and 2 once all are.
    passes: [u8; MOST_PATTERNS],
}

struct Search<'a> {
    tile: &'a Layout,
    element_bytes: i64,
    patterns: &'a [Pattern],
    /// Each pattern on the tile as it is, ready for any swizzle.
    periods: [Option<Period>; MOST_PATTERNS],
    /// The pattern that raised a bound last. It is likely to raise the next one too.
    hardest: usize,
    budget: i64,
}

impl Search<'_> {
    /// Raises the bound, or else leaves it exact.
    const fn refine(&mut self, arrangement: Arrangement, bound: &mut Bound) -> Result<(), Error> {
        let (layout, count) =
            (tri!(arrangement.of(self.tile, self.element_bytes)), self.patterns.len());
        let mut turn = 0;
        while turn < 2 * count {
            let (pass, i) = (1 + (turn / count) as u8, (self.hardest + turn) % count);
            turn += 1;
            if bound.passes[i] >= pass {
                continue;
            }
            let (swizzle, enough) =
                (layout.swizzle(), if pass == 1 { 0 } else { bound.degrees[i] + 1 });
            let worst = match (arrangement, &self.periods[i]) {
                (Arrangement::Swizzled(_), Some(period)) => {
                    period.worst(swizzle, enough, &mut self.budget)
                }
                _ => tri!(self.period(layout.layout(), i)).worst(swizzle, enough, &mut self.budget),
            };
            let rise = tri!(worst).count - bound.degrees[i];
            bound.passes[i] = if rise == 0 { pass } else { 1 };
            if rise > 0 {
                bound.degrees[i] += rise;
                bound.sum += rise;
                self.hardest = i;
                break;
            }
        }
        Ok(())
    }

    const fn period(&mut self, layout: &Layout, pattern: usize) -> Result<Period, Error> {
        self.budget -= NEW_LAYOUT;
        let access = self.patterns[pattern].on(&layout.unswizzled(), self.element_bytes);
        Period::new(&tri!(access.0), Measure::BankDepth)
    }
}
