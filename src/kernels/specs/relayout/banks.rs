//! Chooses the lanes and the swizzle with which a tile is read from shared memory.

use super::params::{Count, TileParams};

const LANES: usize = 32;
/// The system keeps the start of a block's shared memory for itself.
const FIRST_PLACE: i64 = 1024;
/// Bits 4 to 6 of a place say which 16 bytes of the banks it is in.
const CHUNK_BITS: u32 = 0x70;

/// The places that a warp reads with one instruction; `None` for a lane that is idle.
fn sample(p: &TileParams, chunk: u32) -> [Option<u32>; LANES] {
    let first = p.store_items / 2 / LANES as u32 * LANES as u32;
    std::array::from_fn(|lane| {
        let (group, lane) = p.group.div_rem(first + lane as u32);
        let (lap, run) = p.dst_runs.count.div_rem(group);
        let run = p.dst_runs.at(run);
        let lead = ((p.dst_offset + (run >> 16)) as i32 & p.sector_mask) as u32;
        let position = ((lap * p.group.value + lane) * chunk).checked_sub(lead)?;
        let place = (run + FIRST_PLACE + (p.src_offset & 15) + p.places.at(position)) as u16;
        (position + chunk <= p.dst_run_length as u32).then_some(place.into())
    })
}

/// The passes that shared memory takes to serve these places.
fn passes(places: &[Option<u32>; LANES], bytes: u32, shift: u32, mask: u32) -> u32 {
    let phase = |places: &[Option<u32>]| {
        // For each bank, a hashed set of the rows that are read in it.
        let mut rows = [0_u64; 32];
        for place in places.iter().flatten() {
            let word = (place ^ (place >> shift & mask)) / 4;
            rows[word as usize % 32] |= 1 << ((word / 32) % 61);
        }
        rows.iter().map(|rows| rows.count_ones()).max().unwrap_or(0)
    };
    places.chunks(LANES * 4 / bytes.max(4) as usize).map(phase).sum()
}

/// Sets the group and the swizzle, and returns the passes that a read then takes.
pub(super) fn arrange(p: &mut TileParams, bytes: u32, chunk: u32, forced: u32) -> u32 {
    let (chunks, runs) = (p.group.value, p.dst_runs.count.value);
    let mut best = (u32::MAX, 0, chunks, 0);
    let set_group = |p: &mut TileParams, group: u32| {
        p.group = Count::new(group);
        p.store_items = runs * chunks.next_multiple_of(group);
    };
    'search: for group in [chunks, 8] {
        let group = if forced > 0 && forced < chunks { forced } else { group };
        if group > chunks {
            break;
        }
        set_group(p, group);
        let places = sample(p, chunk);
        for shift in [0, 3, 4, 5, 6, 7, 8, 9] {
            let passes = passes(&places, bytes, shift, if shift == 0 { 0 } else { CHUNK_BITS });
            let cost = (2 * passes + 3) * p.store_items;
            if cost < best.0 {
                best = (cost, passes, group, shift);
            }
            if passes <= bytes.min(2).max(bytes / 2) {
                break 'search;
            }
        }
    }
    let (_, passes, group, shift) = best;
    set_group(p, group);
    (p.bank_shift, p.bank_mask) = (shift, if shift == 0 { 0 } else { CHUNK_BITS * 0x1_0001 });
    passes
}
