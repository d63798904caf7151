//! Puts every shared-memory instruction of a block to the bank-conflict analysis.

use std::collections::BTreeMap;

use tilewright::kernels::specs::relayout::Launch;
use tilewright::layout::Swizzle;
use tilewright::layout::analysis::{Conflicts, listed_conflicts};

use super::block::{Block, Touch, Use, World};

/// The conflicts of a block: for each use, the worst degree and the sum of the passes.
pub struct Ledger {
    pub uses: BTreeMap<Use, Conflicts>,
}

#[derive(Default)]
struct Touches(Vec<Touch>);

impl World for Touches {
    fn read(&self, _: usize) -> u8 {
        0
    }

    fn write(&mut self, _: usize, _: &[u8]) {}

    fn touch(&mut self, touch: Touch) {
        self.0.push(touch);
    }
}

impl Ledger {
    /// Only the tiled kernels have shared memory.
    pub fn of(launch: &Launch, block: u32) -> Self {
        let mut touches = Touches::default();
        Block::run(launch, block, &mut touches);
        let instruction = |touch: &Touch| (touch.what, touch.thread / 32, touch.step);
        touches.0.sort_by_key(instruction);
        let mut ledger = Self { uses: BTreeMap::new() };
        for warp in touches.0.chunk_by(|a, b| instruction(a) == instruction(b)) {
            let (mut lanes, Touch { what, bytes, .. }) = ([None; 32], warp[0]);
            for touch in warp {
                assert!(lanes[touch.thread as usize % 32].replace(touch.place.into()).is_none());
            }
            let found = listed_conflicts(&lanes, bytes.into(), Swizzle::NONE).unwrap();
            let sum = ledger.uses.entry(what).or_default();
            (sum.degree, sum.passes) = (sum.degree.max(found.degree), sum.passes + found.passes);
        }
        ledger
    }
}
