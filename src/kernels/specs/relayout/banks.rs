//! Chooses the lanes and the swizzle with which a tile is read from shared memory.

use super::params::{Count, TileParams};

const LANES: usize = 32;
/// The system keeps the start of a block's shared memory for itself.
const FIRST_PLACE: i64 = 1024;
/// The swizzles to choose from, as a shift and a mask. Bits 4 to 6 of a place say which chunk of
/// the banks it is in. No shift is less than 3: `cp.async` slows down unless all the chunks of a
/// row of the banks move alike.
const SWIZZLES: [(u32, u32); 10] = [
    (0, 0),
    (3, 0x10),
    (3, 0x30),
    (3, 0x70),
    (4, 0x70),
    (5, 0x70),
    (6, 0x70),
    (7, 0x70),
    (8, 0x70),
    (9, 0x70),
];

/// The words that the lanes of a warp read with one instruction, by their places.
struct Sample {
    /// `IDLE` for a lane that reads nothing, or what an earlier one does.
    places: [u16; LANES],
    lanes: usize,
    /// How many lanes shared memory serves at once.
    phase: usize,
}

const IDLE: u16 = u16::MAX;

/// How a tile's chunks are dealt to lanes: the fields of [`TileParams`] of the same names.
#[derive(Clone, Copy)]
struct Deal {
    group: Count,
    groups: Count,
    group_stride: u32,
}

impl Deal {
    /// Groups of `lanes`, with the first stride from `stride` on that reaches each of them.
    fn new(p: &TileParams, lanes: u32, stride: u32) -> Self {
        let groups = p.dst_runs.count.value * p.group.value.div_ceil(lanes);
        let coprime = |&stride: &u32| gcd(groups, stride) == 1;
        let group_stride = (stride..).find(coprime).unwrap_or(1);
        Self { group: Count::new(lanes), groups: Count::new(groups), group_stride }
    }

    /// What `lanes` lanes read for one element of their chunks, from group `turn` on.
    fn sample(&self, p: &TileParams, bytes: u32, chunk: u32, turn: u32, lanes: usize) -> Sample {
        let phase = LANES * 4 / bytes.max(4) as usize;
        let mut sample = Sample { places: [IDLE; LANES], lanes, phase };
        let (element, group) = ((turn + 3) & (chunk - 1), self.group.value);
        // A bit for each word of shared memory.
        let mut seen = [0_u64; 256];
        let origin = FIRST_PLACE + (p.src_offset & i64::from(p.place_mask));
        for (turn, first_lane) in (turn..).zip((0..lanes).step_by(group as usize)) {
            let (_, number) = self.groups.div_rem(turn * self.group_stride);
            let (lap, run) = p.dst_runs.count.div_rem(number);
            let run = p.dst_runs.at(run);
            let head = (-(p.dst_offset + (run >> 16)) as i32 & p.sector_mask) as u32;
            let slots = lap * group..p.group.value.min((lap + 1) * group);
            for (lane, slot) in (first_lane..lanes).zip(slots) {
                let position = head + slot * chunk + element;
                let place = origin + run + p.places.at(position) + (p.fold.at(position) & 15);
                let word = place as u16 & !3;
                let (set, bit) = (&mut seen[usize::from(word >> 8)], 1 << (word >> 2 & 63));
                sample.places[lane] = if *set & bit == 0 { word } else { IDLE };
                *set |= bit;
            }
        }
        sample
    }
}

impl Sample {
    /// The passes that shared memory takes.
    fn passes(&self, (shift, mask): (u32, u32)) -> u32 {
        let phase = |places: &[u16]| {
            let mut depths = [0_u8; 32];
            for &place in places {
                let bank = usize::from(place ^ (place >> shift & mask as u16)) / 4 % 32;
                depths[bank] += u8::from(place != IDLE);
            }
            u32::from(depths.into_iter().fold(0, u8::max))
        };
        self.places[..self.lanes].chunks(self.phase).map(phase).sum()
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Sets the swizzle and the deal, and returns the passes that a read then takes. `p` comes with
/// one group for each run.
pub(super) fn arrange(p: &mut TileParams, bytes: u32, chunk: u32) -> u32 {
    let swizzle = choose_swizzle(p, bytes, chunk);
    let (deal, passes) = choose_deal(p, bytes, chunk, swizzle);
    (p.group, p.groups, p.group_stride) = (deal.group, deal.groups, deal.group_stride);
    (p.bank_shift, p.bank_mask) = (swizzle.0, swizzle.1 * 0x1_0001);
    passes
}

/// The swizzle spreads the lanes of one run over the eight chunks of the banks.
fn choose_swizzle(p: &TileParams, bytes: u32, chunk: u32) -> (u32, u32) {
    let deal = Deal::new(p, p.group.value.min(8), 1);
    let samples =
        [0, 1, 2].map(|i| deal.sample(p, bytes, chunk, i * (deal.groups.value / 3 + 1), 8));
    let mut best = (u32::MAX, SWIZZLES[0]);
    for swizzle in SWIZZLES {
        best = best.min((samples.iter().map(|sample| sample.passes(swizzle)).sum(), swizzle));
        if best.0 as usize <= samples.len() {
            break;
        }
    }
    best.1
}

/// The deal spreads a warp's groups over the four words of each chunk. Neighbouring runs often lie
/// in one word, and runs that are five apart in different ones. Within one long run, so do periods.
fn choose_deal(p: &TileParams, bytes: u32, chunk: u32, swizzle: (u32, u32)) -> (Deal, u32) {
    let (chunks, runs) = (p.group.value, p.dst_runs.count.value);
    let apart = if runs == 1 { 5 * p.period.value / (8 * chunk) } else { 5 };
    // Wider elements take fewer reads, so each may take more passes.
    let affordable = if bytes == 1 { 1 } else { bytes + 1 };
    let mut best = (u32::MAX, Deal::new(p, chunks, 1), 0);
    for (lanes, stride) in [(chunks, 1), (8, 1), (8, apart), (4, 1), (4, apart), (chunks, apart)] {
        if lanes > chunks || stride == 0 || lanes >= LANES as u32 && stride > 1 {
            continue;
        }
        let deal = Deal::new(p, lanes, stride);
        // A warp starts at such a turn. The third keeps clear of the regular start of the tile.
        let turn = (deal.groups.value / 3) & !7;
        let passes = deal.sample(p, bytes, chunk, turn, LANES).passes(swizzle);
        // Beside the reads, a warp spends passes on its tables and on each line that it stores.
        let items = deal.groups.value * lanes;
        let cost = (passes * chunk + 24 + 32 / lanes.min(8)) * items;
        if cost < best.0 {
            best = (cost, deal, passes);
        }
        if passes <= affordable && items == chunks * runs {
            break;
        }
    }
    (best.1, best.2)
}
