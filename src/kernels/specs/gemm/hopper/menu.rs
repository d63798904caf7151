//! The tilings that are compiled for each flavor.

use super::Planes;
use super::cluster::MOST_BLOCKS;
use super::tiles::{BLOCK_ROWS, SPAN_BYTES, piece_columns, scale_bytes};
use super::tiling::{Config, Form, Store, Tiling, is_fp8};
use crate::element::ScalarKind;
use crate::kernels::specs::gemm::{Activation, Flavor, Fusion, Precision, Recipe};
use crate::layout::Properties;

/// Room for the barriers.
const RESERVED_BYTES: u32 = 1024;

/// Each kernel of a recipe once.
pub fn configurations(recipe: &Recipe, tilings: fn(&Flavor) -> Vec<Tiling>) -> Vec<Config> {
    let mut configs = Vec::new();
    for flavor in recipe.flavors() {
        let computed = Planes::flavor(flavor).unwrap_or(*flavor);
        let gated = recipe.uses(flavor).second;
        for config in tilings(flavor)
            .into_iter()
            .map(|tiling| Config { gated, ..Config::new(computed, tiling) })
        {
            if !configs.contains(&config) {
                configs.push(config);
            }
        }
    }
    configs
}

/// The tilings of the bundled kernels. Plain 16-bit products have the most, so that some tile
/// fills the last wave of nearly any shape. Each costs a core a second to compile.
pub fn bundled_tilings(flavor: &Flavor) -> Vec<Tiling> {
    let input = Planes::flavor(flavor).unwrap_or(*flavor).inputs[0];
    let tile = |m: u32, n: u32| Tiling {
        consumers: if m > 192 { 2 } else { m / BLOCK_ROWS },
        ..Tiling::new([m, n, SPAN_BYTES / input.bytes() as u32], 0, MOST_BLOCKS)
    };
    let (is_plain, narrow_output) = (flavor.fusion == Fusion::Linear, flavor.output.bytes() == 2);
    let scaled =
        |tilings: &[Tiling]| tilings.iter().map(|tiling| tiling.with(Form::BlockScaled)).collect();
    let tilings = match (flavor.inputs[0], flavor.precision) {
        (ScalarKind::F64, _) => Vec::new(),
        (ScalarKind::F32, Precision::Full) => scaled(&[tile(256, 128).lean(), tile(128, 64)]),
        (_, Precision::Full) if is_fp8(flavor) => {
            let common = [tile(256, 128), tile(64, 64).lean()];
            let more = [tile(128, 128), tile(128, 192), tile(128, 64), tile(64, 32).lean().deep(2)];
            match flavor.output {
                ScalarKind::Bf16 if is_plain => {
                    [&common[..], &more, &scaled(&[common[0].lean(), common[1], more[0]])].concat()
                }
                _ if is_plain => [&common[..], &scaled(&[common[0].lean()])].concat(),
                _ => common.into(),
            }
        }
        _ if input.bytes() == 2 && is_plain && narrow_output => vec![
            tile(128, 256).holding(2),
            tile(256, 160).lean(),
            tile(256, 144).lean(),
            tile(192, 192).lean(),
            tile(192, 128),
            tile(128, 224),
            tile(128, 128),
            tile(128, 112),
            tile(128, 96),
            tile(128, 80),
            tile(128, 64).lean(),
            tile(128, 192).lean().in_turns(),
            tile(128, 160).in_turns(),
            tile(128, 128).in_turns(),
            tile(256, 64).lean().in_turns(),
            tile(64, 128).deep(2),
            tile(64, 96).deep(2),
            tile(64, 64).lean().deep(2),
            tile(64, 48).lean().deep(2),
            tile(64, 32).lean().deep(4),
            tile(64, 16).scattered().deep(4),
            tile(256, 160).lean().with(Form::TransposedOutput),
            tile(128, 240).with(Form::TransposedOutput),
            tile(128, 224).with(Form::TransposedOutput),
            tile(128, 144).with(Form::TransposedOutput),
            tile(128, 96).with(Form::TransposedOutput),
            tile(128, 160).in_turns().with(Form::TransposedOutput),
            tile(64, 160).with(Form::TransposedOutput),
            tile(64, 112).deep(2).with(Form::TransposedOutput),
            tile(64, 96).deep(2).with(Form::TransposedOutput),
            tile(128, 256).with(Form::UnalignedOutput),
            tile(128, 192).lean().in_turns().with(Form::UnalignedOutput),
            tile(64, 128).deep(2).with(Form::UnalignedOutput),
            tile(128, 256).with(Form::Phased),
            tile(128, 192).lean().in_turns().with(Form::Phased),
            tile(64, 128).deep(2).with(Form::Phased),
            tile(64, 32).scattered().deep(4).with(Form::Phased),
            tile(128, 256).holding(2).with(Form::Grouped),
            tile(128, 192).lean().in_turns().with(Form::Grouped),
        ],
        _ if is_plain && input.bytes() == 2 => vec![
            tile(128, 256),
            tile(128, 128),
            tile(64, 256),
            tile(64, 128).deep(2),
            tile(64, 64).deep(2),
        ],
        _ if is_plain => {
            vec![tile(128, 256), tile(128, 128), tile(64, 128).deep(2), tile(64, 32).deep(2)]
        }
        _ if flavor.fusion == Fusion::SwiGlu => {
            vec![
                tile(128, 256),
                tile(128, 192).in_turns(),
                tile(64, 128).deep(2),
                tile(64, 64).lean().deep(2),
            ]
        }
        _ if narrow_output => {
            let common = [
                tile(128, 256),
                tile(128, 128).in_turns(),
                tile(256, 64).in_turns(),
                tile(64, 128).deep(2),
            ];
            let wide = [tile(128, 192).lean().in_turns()];
            // A transformer's layers run on any number of tokens, and its projections are narrow.
            let for_layers = [
                tile(128, 96),
                tile(64, 96).deep(2),
                tile(64, 64).lean().deep(2),
                tile(64, 32).lean().deep(4),
            ];
            let for_projections = [
                tile(128, 224),
                tile(128, 160),
                tile(128, 128),
                tile(64, 16).scattered().deep(4),
                tile(128, 240).with(Form::TransposedOutput),
                tile(128, 144).with(Form::TransposedOutput),
                tile(128, 96).with(Form::TransposedOutput),
                tile(128, 160).in_turns().with(Form::TransposedOutput),
            ];
            match flavor.fusion {
                Fusion::Affine(Activation::Identity) if input.bytes() == 2 => {
                    [&common[..], &wide, &for_layers, &for_projections].concat()
                }
                Fusion::Affine(Activation::Gelu) => [&common[..], &wide, &for_layers].concat(),
                Fusion::Affine(Activation::Relu) => common.into(),
                _ => [&common[..], &wide].concat(),
            }
        }
        _ => vec![tile(128, 128).in_turns(), tile(64, 128).deep(2)],
    };
    let finish = |tiling: Tiling| tiling.with_most_stages(input).with_most_buffers(flavor);
    tilings.into_iter().map(finish).collect()
}

impl Tiling {
    fn with(self, form: Form) -> Self {
        Self { form, ..self }
    }

    fn in_turns(self) -> Self {
        Self { consumers: 2, ping_pong: true, ..self }
    }

    /// One staging buffer a warp, where that makes room for another stage.
    fn lean(self) -> Self {
        Self { store: Store::Staged { buffers: 1, held: 0 }, ..self }
    }

    fn holding(self, held: u32) -> Self {
        let Store::Staged { buffers, .. } = self.store else { return self };
        Self { store: Store::Staged { buffers, held }, ..self }
    }

    fn scattered(self) -> Self {
        Self { store: Store::Scattered, ..self }
    }

    /// A step costs some hundreds of clocks whatever it holds, so small tiles take deeper ones.
    fn deep(mut self, slabs: u32) -> Self {
        *self.tile.at_mut::<2>() *= slabs;
        self
    }

    /// Narrow pieces get more buffers, in the room that was left for the widest.
    fn with_most_buffers(self, flavor: &Flavor) -> Self {
        let Store::Staged { buffers, held } = self.store else { return self };
        let columns = piece_columns(&Config::new(*flavor, self));
        let bytes = columns.map_or(SPAN_BYTES, |columns| columns * flavor.output.bytes() as u32);
        Self { store: Store::Staged { buffers: buffers * SPAN_BYTES / bytes, held }, ..self }
    }

    fn with_most_stages(self, input: ScalarKind) -> Self {
        let staging = match self.store {
            Store::Staged { buffers, .. } => self.consumers * buffers * BLOCK_ROWS * SPAN_BYTES,
            Store::Scattered => 0,
        };
        let [m, n, k] = self.tile.data;
        let room = Properties::H100.shared_bytes - RESERVED_BYTES - staging;
        Self { stages: room / ((m + n) * k * input.bytes() as u32 + scale_bytes(&self)), ..self }
    }
}
