//! The ways to arrange a block's warps, and to share out a product's tiles.

use super::super::residency::Residency;
use super::super::tile::LEAST_SHARED_BYTES;
use super::super::{Blocks, distinct};
use super::{Job, MOST_WARPS, WordKernel};

pub(super) const STAGES: u32 = 4;
/// Of the warps that multiply, and of those that copy.
const MOST_OF_A_KIND: u32 = MOST_WARPS / 2;

/// All counts but those of the depth's splits are powers of two. Depths are in words.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub kernel: WordKernel,
    /// A tile's extents along D's outer index and its inner one.
    pub lines: [u32; 2],
    pub depth_warps: u32,
    pub stage_depth: u32,
    pub copying_warps: u32,
    pub splits: u32,
    pub split_depth: u32,
    /// Whether a block goes on to further tiles.
    pub persistent: bool,
}

/// The powers of two from `least` to `most`, up to the first that holds `needed`.
fn doubling(least: u32, most: u32, needed: u32) -> impl Iterator<Item = u32> + Clone {
    (0..8)
        .map(move |log| least << log)
        .take_while(move |&n| n == least || n <= most && n / 2 < needed)
}

/// At most so many blocks, along a matrix's places and along its batches, that each get few tiles.
fn share_out(places: u32, batches: u32, blocks: u32) -> [u32; 2] {
    let fewest = places.div_ceil(blocks);
    let grids = (fewest..fewest + 8)
        .map(|each| places.div_ceil(each))
        .map(|x| [x, (blocks / x).min(batches)]);
    let most_tiles =
        |&[x, z]: &[u32; 2]| u64::from(places.div_ceil(x)) * u64::from(batches.div_ceil(z));
    grids.min_by_key(most_tiles).unwrap_or([1; 2])
}

impl Shape {
    /// Those in which a block has one tile, and all of its depth.
    pub fn all(job: &Job<'_>, kernel: WordKernel) -> Vec<Self> {
        let side = kernel.side;
        let [outers, inners] =
            job.sources.map(|source| doubling(side, 4 * side, source.plain.lines));
        let mut shapes = Vec::new();
        for lines in outers.flat_map(|outer| inners.clone().map(move |inner| [outer, inner])) {
            let squares = lines[0] * lines[1] / (side * side);
            for depth_warps in doubling(1, MOST_OF_A_KIND / squares, job.depth / 8) {
                let warps = squares * depth_warps;
                for stage_depth in doubling(8 * depth_warps, 32 * depth_warps, job.depth) {
                    let copying = doubling(warps.div_ceil(4), warps.max(2), u32::MAX);
                    shapes.extend(copying.map(|copying_warps| Self {
                        kernel,
                        lines,
                        depth_warps,
                        stage_depth,
                        copying_warps,
                        splits: 1,
                        split_depth: job.depth,
                        persistent: false,
                    }));
                }
            }
        }
        shapes.retain(|shape| shape.fits(job));
        shapes
    }

    /// `None` if the card holds a block for each tile anyway.
    pub fn persistent(self, job: &Job<'_>) -> Option<Self> {
        let shape = Self { persistent: true, ..self };
        (shape.fits(job) && shape.residency(job).on_card(job.card) < shape.tile_count(job))
            .then_some(shape)
    }

    /// With its depth split so that each multiprocessor gets a few whole blocks.
    pub fn split(self, job: &Job<'_>) -> impl Iterator<Item = Self> + use<> {
        let (depth, tiles) = (job.depth, self.tile_count(job));
        let turns = depth.div_ceil(self.stage_depth);
        let counts = [1, 2, 3, 4].map(|each| each * job.card.multiprocessors / tiles);
        let depths =
            counts.map(|count| turns.div_ceil(count.max(1)).max(STAGES) * self.stage_depth);
        let depths = distinct(depths.into_iter().filter(|&own| own < depth)).into_iter();
        depths.map(move |own| Self { splits: depth.div_ceil(own), split_depth: own, ..self })
    }

    fn fits(&self, job: &Job<'_>) -> bool {
        let needed =
            |side: usize| job.sources[side].fewest_copiers(self.lines[side], self.stage_depth);
        self.multiplying_warps() <= MOST_OF_A_KIND
            && needed(0).max(needed(1)) <= 32 * self.copying_warps
            && self.shared_bytes() <= LEAST_SHARED_BYTES
    }

    /// The stages that a tile takes.
    pub fn turns(&self) -> u32 {
        self.split_depth.div_ceil(self.stage_depth)
    }

    pub fn multiplying_warps(&self) -> u32 {
        self.lines[0] * self.lines[1] / self.kernel.side.pow(2) * self.depth_warps
    }

    pub fn stage_bytes(&self) -> u32 {
        (self.lines[0] + self.lines[1]) * self.stage_depth * self.kernel.word_bytes()
    }

    pub fn sums_at(&self) -> u32 {
        if self.persistent { STAGES * self.stage_bytes() } else { 0 }
    }

    fn shared_bytes(&self) -> u32 {
        let sums = self.multiplying_warps() * self.kernel.side.pow(2) * self.kernel.sum_bytes();
        (self.sums_at() + sums).max(self.turns().min(STAGES) * self.stage_bytes())
    }

    /// Along D's outer index, its inner one, and the batch.
    pub fn tiles(&self, job: &Job<'_>) -> [u32; 3] {
        let [down, across] =
            [0, 1].map(|side| job.sources[side].plain.lines.div_ceil(self.lines[side]));
        [down, across, job.output.to.batch.size]
    }

    pub fn tile_count(&self, job: &Job<'_>) -> u32 {
        self.tiles(job).into_iter().fold(1, u32::saturating_mul)
    }

    pub fn residency(&self, job: &Job<'_>) -> Residency {
        let warps = self.multiplying_warps() + self.copying_warps;
        Residency::most(job.card, self.shared_bytes(), self.kernel.resident_warps() / warps)
    }

    /// `None` past the limits of a grid.
    pub fn blocks(&self, job: &Job<'_>) -> Option<Blocks> {
        let (most, tiles) = (self.residency(job), self.tile_count(job));
        let pieces = tiles.saturating_mul(self.splits);
        let even = most.evened(job.card, pieces, most.rounds(job.card, pieces));
        let [down, across, batches] = self.tiles(job);
        let places = i32::try_from(down.checked_mul(across)?).ok()? as u32;
        let [x, z] = if self.persistent {
            share_out(places, batches, even.on_card(job.card))
        } else {
            [places, batches]
        };
        Some(Blocks {
            grid: [x, self.splits, u16::try_from(z).ok()?.into()],
            threads: 32 * (self.multiplying_warps() + self.copying_warps),
            shared_bytes: even.shared_bytes,
        })
    }
}
