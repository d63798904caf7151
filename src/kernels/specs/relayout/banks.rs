//! Chooses the lanes and the swizzle with which a tile is read from shared memory. The
//! bank-conflict analysis counts the passes of each choice.

use super::kernels::SYSTEM_BYTES;
use super::params::{Count, Team, TileParams};
use super::tile::Tile;
use super::walk::CHUNK_BYTES;
use crate::error::expect;
use crate::layout::Swizzle;
use crate::layout::analysis::listed_conflicts;
use crate::layout::index::gcd;

const LANES: usize = 32;
/// Limits the time to plan: how many reads of a warp are counted.
const MOST_SAMPLES: u32 = 7;
/// The swizzles to choose from. Bits 4 to 6 of a place say which chunk of the banks it is in. No
/// shift is less than 3: `cp.async` slows down unless all the chunks of a row move alike.
const SWIZZLES: [Swizzle; 10] = [
    Swizzle::NONE,
    of_chunks(1, 3),
    of_chunks(2, 3),
    of_chunks(3, 3),
    of_chunks(3, 4),
    of_chunks(3, 5),
    of_chunks(3, 6),
    of_chunks(3, 7),
    of_chunks(3, 8),
    of_chunks(3, 9),
];

const fn of_chunks(bits: i64, shift: i64) -> Swizzle {
    expect(Swizzle::new(bits, 4, shift))
}

/// How a tile's chunks are dealt to lanes, as in [`TileParams`].
#[derive(Clone, Copy)]
struct Deal {
    lanes: u32,
    groups: Count,
    stride: u32,
}

/// The reads of a tile.
struct Gather<'a> {
    p: &'a TileParams,
    /// The bytes in a unit, the units in a chunk, and the chunks in a run.
    bytes: u32,
    chunk: u32,
    chunks: u32,
    /// The distance along a run at which its places come back to the next word, if they do.
    next_word: Option<u32>,
}

impl Gather<'_> {
    /// Groups of `lanes`, with the first stride from `stride` on that reaches each of them.
    fn deal(&self, lanes: u32, stride: u32) -> Deal {
        let groups = self.p.dst_runs.count.value * self.chunks.div_ceil(lanes);
        let stride = (stride..).find(|&stride| gcd(stride.into(), groups.into()) == 1).unwrap_or(1);
        Deal { lanes, groups: Count::new(groups), stride: stride % groups }
    }

    /// Where `N` lanes read one unit of their chunks, from group `turn` on.
    fn sample<const N: usize>(&self, deal: Deal, turn: u32) -> [Option<i64>; N] {
        let (p, mut places, unit) = (self.p, [None; N], (turn + 3) & (self.chunk - 1));
        let origin = i64::from(SYSTEM_BYTES) + (p.src_offset & i64::from(p.place_mask));
        let shifts = p.fold.most_shift() > 0;
        let mut group = turn * deal.stride % deal.groups.value;
        for places in places.chunks_mut(deal.lanes as usize) {
            let (lap, run) = p.dst_runs.count.div_rem(group);
            group = deal.groups.div_rem(group + deal.stride).1;
            let run = p.dst_runs.at(run);
            let head = (-(p.dst_offset + (run >> 16)) as i32 & p.sector_mask) as u32;
            for (place, slot) in places.iter_mut().zip(lap * deal.lanes..self.chunks) {
                let position = head + slot * self.chunk + unit;
                let along =
                    p.places.at(position) + if shifts { p.fold.at(position) & 15 } else { 0 };
                *place = Some((origin + run + along) & 0xFFFF);
            }
        }
        places
    }

    fn passes(&self, places: &[Option<i64>], swizzle: Swizzle) -> u32 {
        let conflicts = listed_conflicts(places, self.bytes.into(), swizzle);
        conflicts.expect("units are aligned in shared memory").passes.max(1) as u32
    }

    /// The swizzle spreads the lanes of one run over the eight chunks of the banks.
    fn choose_swizzle(&self) -> Swizzle {
        let deal = self.deal(self.chunks.min(8), 1);
        let samples = [0, 1, 2].map(|i| self.sample::<8>(deal, i * (deal.groups.value / 3 + 1)));
        let mut best = (u32::MAX, Swizzle::NONE);
        for swizzle in SWIZZLES {
            // The passes beyond one for each sample, unless they are too many to win.
            let extra = samples.iter().try_fold(0, |extra, places| {
                Some(extra + self.passes(places, swizzle) - 1).filter(|&extra| extra < best.0)
            });
            match extra {
                Some(0) => return swizzle,
                Some(extra) => best = (extra, swizzle),
                None => {}
            }
        }
        best.1
    }

    /// The deal spreads a warp's groups over the four words of each chunk. Neighbouring runs often
    /// lie in one word, and runs that are five apart in different ones.
    fn choose_deal(&self, swizzle: Swizzle) -> (Deal, u32) {
        let (chunks, runs) = (self.chunks, self.p.dst_runs.count.value);
        let across = (runs > 1).then_some(5);
        let along = |lanes: u32| {
            self.next_word.map(|units| units.div_ceil(lanes * self.chunk) * runs + runs.min(2) - 1)
        };
        let whole = if chunks <= 128 { chunks } else { LANES as u32 };
        let short = if whole < LANES as u32 { across } else { None };
        let deals = [
            (whole, Some(1)),
            (8, Some(1)),
            (8, across),
            (8, along(8)),
            (4, Some(1)),
            (4, across.or(along(4))),
            (whole, short),
        ];
        // Wider units take fewer reads, so each may take more passes, and matters less.
        let (affordable, samples) = if self.bytes == 1 { (1, 2) } else { (self.bytes + 1, 1) };
        let mut best = (u32::MAX, self.deal(whole, 1), 0);
        let mut budget = MOST_SAMPLES;
        'deals: for (index, (lanes, stride)) in deals.into_iter().enumerate() {
            let fresh =
                budget >= samples && lanes <= chunks && !deals[..index].contains(&(lanes, stride));
            let Some(deal) = stride.filter(|_| fresh).map(|stride| self.deal(lanes, stride)) else {
                continue;
            };
            // Beside the reads, a warp spends passes on its tables and on each line that it stores.
            let items = deal.groups.value * lanes;
            let (mut passes, mut cost) = (0, 0);
            for sample in 1..=samples {
                // Clear of the regular start of the tile, and at another unit each time.
                let turn = deal.groups.value * sample / 3 / 8 * 8 + 4 * (sample - 1);
                passes += self.passes(&self.sample::<LANES>(deal, turn), swizzle);
                budget -= 1;
                cost = (passes * self.chunk / sample + 24 + 32 / lanes.min(8)) * items;
                if cost >= best.0 {
                    continue 'deals;
                }
            }
            best = (cost, deal, passes.div_ceil(samples));
            if passes <= affordable * samples && items == chunks * runs {
                break;
            }
        }
        (best.1, best.2)
    }
}

/// Sets the swizzle and the deal of `tile`'s parameters, and returns the passes of a sample read.
pub(super) fn arrange(p: &mut TileParams, tile: &Tile) -> u32 {
    let walk = tile.walk();
    let next_word = (1..=tile.dst.axis).find_map(|d| {
        let pitch = tile.src.pitches[d];
        (1..CHUNK_BYTES).contains(&pitch).then(|| walk.axes()[d].dst as u32 * 4_u32.div_ceil(pitch))
    });
    let (bytes, chunk, chunks) = (walk.src.bytes, walk.chunk(), tile.dst_chunks());
    let gather = Gather { p, bytes, chunk, chunks, next_word };
    let swizzle = gather.choose_swizzle();
    let (deal, passes) = gather.choose_deal(swizzle);
    (p.storers, p.groups, p.group_stride) = (Team::new(deal.lanes), deal.groups, deal.stride);
    p.group_step = p.storers.at_once * deal.stride % deal.groups.value;
    p.bank_shift = swizzle.shift() as u32;
    p.bank_mask = (swizzle.source_mask() >> p.bank_shift) as u32 * 0x1_0001;
    passes
}
