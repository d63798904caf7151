//! The tilings that are compiled for each flavor.

use super::Planes;
use super::cluster::MOST_BLOCKS;
use super::sides::RIGHT;
use super::tiles::{BLOCK_ROWS, SPAN_BYTES, WARP_ROWS};
use super::tiling::{Config, Form, Store, Tiling, WIDTH_STEP, is_fp8};
use crate::element::ScalarKind;
use crate::kernels::specs::gemm::{Activation, Flavor, Fusion, Precision, Recipe};

/// Each kernel of a recipe once, but for those whose work another does as well.
pub fn configurations(recipe: &Recipe, tilings: fn(&Flavor) -> Vec<Tiling>) -> Vec<Config> {
    let mut configs: Vec<Config> = Vec::new();
    for flavor in recipe.flavors() {
        let computed = Planes::flavor(flavor).unwrap_or(*flavor);
        let gated = recipe.uses(flavor).second;
        for tiling in tilings(flavor) {
            let mut new = Config { gated, ..Config::new(computed, tiling) };
            // A gated pair's weights lie side by side, so their tile has one width.
            if new.weights(RIGHT) > 1 {
                new.tiling.narrower = 0;
            }
            let replaces = |a: &Config, b: &Config| a.tiling == b.tiling && a.computes(&b.flavor);
            if !configs.iter().any(|old| replaces(old, &new)) {
                configs.retain(|old| !replaces(&new, old));
                configs.push(new);
            }
        }
    }
    configs
}

/// The tilings of the bundled kernels. Each costs a core one or two seconds to compile.
pub fn bundled_tilings(flavor: &Flavor) -> Vec<Tiling> {
    let computed = Planes::flavor(flavor).unwrap_or(*flavor);
    let (input, narrow_output) = (computed.inputs[0], flavor.output.bytes() == 2);
    let tile = |m: u32, n: u32| Tiling {
        consumers: if m > 192 { 2 } else { m / BLOCK_ROWS },
        ..Tiling::new([m, n, SPAN_BYTES / input.bytes() as u32], 0, MOST_BLOCKS).buffering(1)
    };
    let is_linear = flavor.fusion == Fusion::Linear;
    let is_plain = is_linear || Config::new(computed, tile(64, 64)).serves_linear();
    let scaled = |m, n| tile(m, n).with(Form::BlockScaled);
    let tilings = match (flavor.inputs[0], flavor.precision) {
        (ScalarKind::F64, _) => Vec::new(),
        (ScalarKind::F32, Precision::Full) => vec![scaled(256, 128), scaled(128, 64)],
        (_, Precision::Full) if is_fp8(flavor) => {
            let mut tilings = vec![tile(256, 128), tile(64, 64)];
            if is_plain && flavor.output == ScalarKind::Bf16 {
                tilings.extend([
                    tile(128, 128),
                    tile(128, 192),
                    tile(128, 160),
                    tile(128, 96),
                    tile(128, 64),
                    tile(64, 32).deep(2),
                ]);
                tilings.extend([scaled(64, 64), scaled(128, 128)]);
            }
            tilings.extend(is_plain.then(|| scaled(256, 128)));
            tilings
        }
        _ if is_plain && input.bytes() == 2 && narrow_output => plain_16_bit(tile),
        _ if is_plain && input.bytes() == 2 => vec![
            tile(128, 256).down_to(136),
            tile(128, 128).down_to(72),
            tile(128, 208).down_to(72).transposed(),
            tile(64, 128).down_to(72).deep(2),
            tile(64, 64).down_to(40).deep(2),
            tile(128, 128).with(Form::Phased),
            tile(64, 128).deep(2).with(Form::Phased),
            tile(64, 32).scattered().deep(4).with(Form::Phased),
        ],
        _ if is_plain && input == ScalarKind::F32 => vec![
            tile(128, 256).down_to(136),
            tile(128, 128).down_to(72),
            tile(64, 128).down_to(40).deep(2),
            tile(64, 32).deep(2),
        ],
        _ if is_plain => {
            vec![
                tile(128, 256),
                tile(128, 192),
                tile(128, 128),
                tile(64, 128).deep(2),
                tile(64, 32).deep(2),
            ]
        }
        _ if flavor.fusion == Fusion::SwiGlu => vec![
            tile(128, 256),
            tile(128, 192).in_turns(),
            tile(128, 192).down_to(136).in_turns().transposed(),
            tile(64, 64).deep(2),
        ],
        _ if narrow_output => {
            let mut tilings = vec![
                tile(128, 256).down_to(136),
                tile(128, 128).in_turns(),
                tile(64, 128).down_to(72).deep(2),
            ];
            if flavor.fusion != Fusion::Affine(Activation::Relu) {
                tilings.push(tile(128, 192).down_to(136).in_turns());
            }
            // A transformer's layers run on any number of tokens.
            if flavor.fusion == Fusion::Affine(Activation::Gelu) {
                tilings.push(tile(128, 128).down_to(72));
                tilings.extend([tile(64, 64).down_to(24).deep(2), tile(64, 32).deep(4)]);
            } else {
                // For convolutions with few filters.
                tilings.push(tile(256, 64).in_turns());
            }
            tilings
        }
        _ => vec![tile(128, 128).in_turns(), tile(64, 128).deep(2)],
    };
    let fitting = tilings.into_iter().filter(|tiling| is_linear || !tiling.is_short_of_registers());
    fitting.map(|tiling| tiling.filling_shared_memory(computed)).collect()
}

/// The commonest products have the most tilings, so that one fills the last wave of any shape.
fn plain_16_bit(tile: impl Fn(u32, u32) -> Tiling) -> Vec<Tiling> {
    let (widest, turns, small) = (tile(128, 256), tile(128, 192).in_turns(), tile(64, 128).deep(2));
    let either_way = [
        tile(192, 192).down_to(136),
        tile(128, 208).down_to(136),
        turns.down_to(136),
        tile(192, 128).down_to(72),
        tile(64, 96).down_to(72).deep(2),
        tile(64, 64).down_to(24).deep(2),
    ];
    let others = [
        widest.down_to(216).holding(2),
        widest.down_to(216).transposed(),
        tile(256, 160).down_to(136),
        tile(256, 128).down_to(72).transposed(),
        tile(128, 128).down_to(40),
        tile(64, 160).down_to(72),
        // For outputs whose runs are short.
        tile(128, 128).down_to(72).with(Form::TransposedOutput),
        turns.down_to(136).with(Form::TransposedOutput),
        // For depths of up to 16.
        tile(128, 256).shallow(4).buffering(4),
        tile(128, 128).down_to(72).in_turns(),
        tile(256, 64).in_turns(),
        tile(64, 256).in_turns().buffering(4),
        tile(64, 32).down_to(24).deep(4),
        tile(64, 16).scattered().deep(4),
        tile(64, 32).scattered().deep(4).with(Form::Phased),
        widest.holding(2).with(Form::Grouped),
        turns.with(Form::Grouped),
    ];
    let transposed = either_way.map(|tiling| tiling.transposed());
    let unaligned =
        [widest.down_to(136), turns.down_to(136), small.down_to(72)].map(Tiling::shifted);
    let phased = [widest, turns, small].map(|tiling| tiling.shifted().with(Form::Phased));
    // The code for clusters costs each launch a twentieth of these tiles' time.
    let smallest = tile(64, 64).down_to(24).deep(2);
    let lone = [
        tile(128, 128).down_to(72),
        tile(128, 64).down_to(40),
        smallest,
        smallest.with(Form::TransposedOutput),
        // For a few shallow tiles to a block, as in attention on short sequences.
        tile(64, 64).down_to(24).in_turns(),
        tile(64, 128).down_to(72).in_turns(),
        tile(64, 192).down_to(136).in_turns(),
        tile(64, 128).down_to(72).in_turns().with(Form::TransposedOutput),
        tile(64, 208).down_to(136).in_turns().with(Form::TransposedOutput),
    ]
    .map(|tiling| Tiling { cluster: 1, ..tiling });
    [&either_way, &transposed, &others[..], &unaligned, &phased, &lone].concat()
}

impl Tiling {
    fn with(self, form: Form) -> Self {
        Self { form, ..self }
    }

    /// With the longest pieces that still let a pair halve the tile. A narrow tile of an odd number
    /// of consumers stores too little to gain from them.
    fn transposed(self) -> Self {
        let piece_rows = match (self.consumers, self.tile.data[1]) {
            (2, _) => BLOCK_ROWS,
            (_, ..=64) => WARP_ROWS,
            _ => BLOCK_ROWS / 2,
        };
        Self { piece_rows, ..self.with(Form::TransposedOutput) }
    }

    fn in_turns(self) -> Self {
        Self { consumers: 2, ping_pong: true, ..self }
    }

    fn holding(self, held: u32) -> Self {
        Self { store: Store::Staged { buffers: 1, held }, ..self }
    }

    /// With this many staging buffers or more, whatever stages they cost.
    fn buffering(self, buffers: u32) -> Self {
        Self { store: Store::Staged { buffers, held: 0 }, ..self }
    }

    /// With every width from this one up.
    fn down_to(self, narrowest: u32) -> Self {
        Self { narrower: (self.tile.data[1] - narrowest) / WIDTH_STEP, ..self }
    }

    fn shifted(self) -> Self {
        Self { store: Store::Shifted, ..self }
    }

    fn scattered(self) -> Self {
        Self { store: Store::Scattered, ..self }
    }

    /// A step costs some hundreds of clocks whatever it holds, so small tiles take deeper ones.
    fn deep(mut self, slabs: u32) -> Self {
        *self.tile.at_mut::<2>() *= slabs;
        self
    }

    /// For products whose whole depth is less than a usual step.
    fn shallow(mut self, parts: u32) -> Self {
        *self.tile.at_mut::<2>() /= parts;
        self
    }

    /// Whether the vectors of an epilogue would spill.
    fn is_short_of_registers(&self) -> bool {
        let is_plain = matches!(self.form, Form::Dense | Form::TransposedOutput);
        (!is_plain || self.store == Store::Shifted) && (self.ping_pong || self.held() > 0)
    }
}
