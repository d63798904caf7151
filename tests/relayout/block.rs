//! The bytes that one block of the tiled kernel moves, as the library's `Block` follows it.

use std::collections::BTreeSet;

use tilewright::kernels::specs::relayout::{
    Block, Instruction, Launch, Observer, Params, SharedAccess, THREADS, TileParams,
};

use super::model::{Memory, aligned, resize, swizzled};

/// Where a block's own shared memory starts.
const FIRST_PLACE: u32 = 1024;

struct Mover<'a, 'b> {
    p: &'a TileParams,
    memory: &'a mut Memory<'b>,
    /// The bytes of a unit on each side.
    from: usize,
    to: usize,
    tile: Vec<Option<u8>>,
    windows: BTreeSet<i64>,
}

pub fn run(launch: &Launch, index: u32, memory: &mut Memory) {
    let Params::Tiled { params: ref p, variant, shared_bytes } = launch.params else {
        panic!("{:?}", launch.path)
    };
    assert!(p.location + 32 <= shared_bytes.min((1 << 16) - FIRST_PLACE));
    assert!([p.loaders, p.storers].iter().all(|team| team.lanes.value * team.at_once <= THREADS));
    assert!(p.group_step < p.groups.value);
    let sizes = if launch.casts { [p.cast.from_bytes, p.cast.to_bytes] } else { [variant; 2] };
    let [from, to] = sizes.map(|bytes| bytes as usize);
    let tile = vec![None; (FIRST_PLACE + p.share_table) as usize];
    let mut mover = Mover { p, memory, from, to, tile, windows: BTreeSet::new() };
    Block::locate(launch, index).unwrap().move_tile(&mut mover);
}

impl Observer for Mover<'_, '_> {
    fn instruction(&mut self, &Instruction { access, bytes, ref places, .. }: &Instruction) {
        use SharedAccess::*;
        let p = self.p;
        let [start, end] = match access {
            WriteTile | ReadTile => [0, p.share_table],
            WriteShare | ReadShare => [p.share_table, p.window_table],
            WriteWindow | ReadWindow => [p.window_table, p.run_table],
            _ => [p.run_table, p.location],
        };
        for &place in places.iter().flatten() {
            let own = aligned(place as usize, bytes as usize) as u32 - FIRST_PLACE;
            assert!(start <= own && own + bytes <= end, "{access:?} leaves its table");
            match access {
                WriteWindow => assert!(self.windows.insert(place), "a race"),
                ReadWindow => assert!(self.windows.contains(&place), "an empty window"),
                _ => {}
            }
        }
    }

    fn load(&mut self, offset: i64, place: u32) {
        let offset = swizzled(offset, self.p.src_swizzle);
        let address = aligned((self.p.src.address() as i64 + offset) as usize, 16);
        for i in 0..(self.p.src_end - offset).clamp(0, 16) as usize {
            let byte = self.memory.src[address + i];
            assert!(self.tile[place as usize + i].replace(byte).is_none(), "a race");
        }
    }

    fn store(&mut self, offset: i64, places: &[Option<u32>]) {
        let (p, bytes) = (self.p, places.len() * self.to);
        let address = p.dst.address() as usize + swizzled(offset, p.dst_swizzle) as usize * self.to;
        let chunk = &mut self.memory.dst[aligned(address, bytes)..][..bytes];
        for (unit, place) in chunk.chunks_mut(self.to).zip(places) {
            match place.map(|place| &self.tile[place as usize..][..self.from]) {
                Some(bytes) => resize(bytes.iter().map(|byte| byte.unwrap()), unit),
                None => unit.copy_from_slice(&p.padding.as_slice()[..self.to]),
            }
        }
    }
}
