//! Chooses the lanes and the swizzle with which a tile is read from shared memory. The
//! bank-conflict analysis counts the passes of each choice.

use super::instruction::LANES;
use super::kernels::SYSTEM_BYTES;
use super::params::{Count, Team, TileParams};
use super::tile::Tile;
use super::walk::CHUNK_BYTES;
use crate::error::expect;
use crate::layout::Swizzle;
use crate::layout::analysis::listed_conflicts;
use crate::layout::index::gcd;

/// Limit the time to plan: how many reads of a warp are counted, of single bytes and of wider units.
const MOST_SAMPLES: (u32, u32) = (7, 4);
/// Groups of fewer lanes take the runs in order, so that they read their shares in few passes.
pub(super) const LEAST_STRIDED_LANES: u32 = 4;
/// No group has more.
pub(super) const MOST_LANES: u32 = 128;
/// The swizzles to choose from. Bits 4 to 6 of a place say which chunk of the banks it is in. No
/// shift is less than 3: `cp.async` slows down unless all the chunks of a row move alike.
pub(super) const SWIZZLES: [Swizzle; 10] = [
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
    flip: u32,
}

/// A deal, with the passes of one of its reads and an estimate of all its passes.
struct Rated {
    deal: Deal,
    passes: u32,
    cost: u32,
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
    may_flip: bool,
}

impl Gather<'_> {
    /// Groups of `lanes`, with the first stride from `stride` on that reaches each of them.
    fn deal(&self, lanes: u32, stride: u32) -> Deal {
        let groups = self.p.dst_runs.count.value * self.chunks.div_ceil(lanes);
        let stride = (stride..).find(|&stride| gcd(stride.into(), groups.into()) == 1).unwrap_or(1);
        Deal { lanes, groups: Count::new(groups), stride: stride % groups, flip: 0 }
    }

    /// Where `N` lanes read one unit of their chunks, from group `turn` on.
    fn sample<const N: usize>(&self, deal: Deal, turn: u32) -> [Option<i64>; N] {
        let (p, mut places, unit) = (self.p, [None; N], (turn + 3) & (self.chunk - 1));
        let origin = i64::from(SYSTEM_BYTES) + (p.src_offset & i64::from(p.place_mask));
        let shifts = p.fold.most_shift() > 0;
        let mut group = turn * deal.stride % deal.groups.value;
        // Most groups start at the same position as the one before, and so have the same `along`.
        let (mut known, mut along) = (None, [0; N]);
        for (first, places) in
            (0..).step_by(deal.lanes as usize).zip(places.chunks_mut(deal.lanes as usize))
        {
            let (lap, run) = p.dst_runs.count.div_rem(group);
            group = deal.groups.div_rem(group + deal.stride).1;
            let (run, slot) = (p.dst_runs.at(run), lap * deal.lanes);
            let head = (-(p.dst_offset + (run >> 16)) as i32 & p.sector_mask) as u32;
            let active = places.len().min((self.chunks - slot) as usize);
            if known.replace((head, slot)) != Some((head, slot)) || deal.flip > 0 {
                for (lane, along) in (0..).zip(&mut along[..active]) {
                    let position =
                        head + (slot + lane) * self.chunk + (unit ^ (first + lane) & deal.flip);
                    *along =
                        p.places.at(position) + if shifts { p.fold.at(position) & 15 } else { 0 };
                }
            }
            for (place, along) in places.iter_mut().zip(&along[..active]) {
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
    fn choose_deal(&self, swizzle: Swizzle) -> Rated {
        let (chunks, runs) = (self.chunks, self.p.dst_runs.count.value);
        let across = (runs > 1).then_some(5);
        let along = |lanes: u32| {
            self.next_word.map(|units| units.div_ceil(lanes * self.chunk) * runs + runs.min(2) - 1)
        };
        let whole = if chunks <= MOST_LANES { chunks } else { LANES as u32 };
        let short = across.filter(|_| (LEAST_STRIDED_LANES..LANES as u32).contains(&whole));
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
        let affordable = if self.bytes == 1 { 1 } else { self.bytes + 1 };
        let mut best = Rated { deal: self.deal(whole, 1), cost: u32::MAX, passes: 0 };
        let mut budget = if self.bytes == 1 { MOST_SAMPLES.0 } else { MOST_SAMPLES.1 };
        for (index, (lanes, stride)) in deals.into_iter().enumerate() {
            let fresh = budget >= self.samples()
                && lanes <= chunks
                && !deals[..index].contains(&(lanes, stride));
            if let Some(stride) = stride.filter(|_| fresh) {
                budget -= self.improve(&mut best, self.deal(lanes, stride), swizzle);
                if best.passes <= affordable
                    && best.deal.groups.value * best.deal.lanes == chunks * runs
                {
                    break;
                }
            }
        }
        // Lanes that are 128 bytes apart in one row of the source share a bank, whatever the deal.
        if self.may_flip && best.passes > 2 {
            let flipped = Deal { flip: 8, ..best.deal };
            self.improve(&mut best, flipped, swizzle);
        }
        best
    }

    fn samples(&self) -> u32 {
        if self.bytes == 1 { 2 } else { 1 }
    }

    /// Replaces `best` if `deal` costs less, and returns how many samples that took.
    fn improve(&self, best: &mut Rated, deal: Deal, swizzle: Swizzle) -> u32 {
        // Beside the reads, a warp spends passes on its tables and on each line that it stores.
        let others = 24 + 32 / deal.lanes.min(8);
        let cost_of = |passes: u32, samples: u32| {
            (passes * self.chunk / samples + others) * deal.groups.value * deal.lanes
        };
        if cost_of(self.bytes.div_ceil(4), 1) >= best.cost {
            return 0;
        }
        let (mut passes, mut cost) = (0, 0);
        for sample in 1..=self.samples() {
            // Clear of the regular start of the tile, and at another unit each time.
            let turn = deal.groups.value * sample / 3 / 8 * 8 + 4 * (sample - 1);
            passes += self.passes(&self.sample::<LANES>(deal, turn), swizzle);
            cost = cost_of(passes, sample);
            if cost >= best.cost {
                return sample;
            }
        }
        *best = Rated { deal, cost, passes: passes.div_ceil(self.samples()) };
        self.samples()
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
    let gather =
        Gather { p, bytes, chunk, chunks, next_word, may_flip: chunk == 16 && walk.is_plain() };
    let swizzle = gather.choose_swizzle();
    let Rated { deal, passes, .. } = gather.choose_deal(swizzle);
    (p.storers, p.groups, p.group_stride) = (Team::new(deal.lanes), deal.groups, deal.stride);
    p.flip = deal.flip;
    p.group_step = p.storers.at_once * deal.stride % deal.groups.value;
    p.bank_shift = swizzle.shift() as u32;
    p.bank_mask = (swizzle.source_mask() >> p.bank_shift) as u32 * 0x1_0001;
    passes
}
