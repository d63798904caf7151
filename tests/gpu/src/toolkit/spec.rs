//! The kernels of these tests.

use tilewright::codegen::{In, Kernel, KernelSet, Out, Target, TensorMap};
use tilewright::element::{ScalarKind, bf16, f16};
use tilewright::kernels::hopper::{Store, Tiling};
use tilewright::kernels::{Flavor, Recipe};
use tilewright::layout::atom::{Major, SwizzleSpan};
use tilewright::layout::hopper::{SharedPlan, TmaTile, Wgmma, WgmmaOperand};
use tilewright::layout::{Layout, Properties};
use tilewright::{Error, ensure, params};

params! {
    pub struct Scale { src: In<f32>, dst: Out<f32>, factor: f32, len: u32 }

    pub struct OneTile { a: TensorMap<u8>, b: TensorMap<u8>, d: Out<f32> }

    pub struct AddTile { src: TensorMap<f32>, dst: TensorMap<f32> }
}

/// The last is illegal, and is skipped.
pub const BLOCK_SIZES: [u32; 3] = [32, 256, 100];

pub fn scale(threads: &u32) -> Result<Kernel<Scale>, Error> {
    ensure!(threads.is_multiple_of(32), Invalid, *threads, " threads are not whole warps");
    Ok(Kernel::new("src/toolkit/scale.cu", "scale").threads(*threads))
}

/// One wgmma tile of 64 rows and 128 bytes of K.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub n: i64,
    pub inputs: [ScalarKind; 2],
    pub sums: ScalarKind,
    pub major: Major,
    pub span: SwizzleSpan,
    pub a_in_registers: bool,
}

/// Every orientation with every swizzle, and every type with A in either place.
pub fn instructions() -> impl Iterator<Item = Instruction> {
    use ScalarKind::{Bf16, F8E4M3, F8E5M2, F16, F32, I8, I32, U8};
    let (major, span) = (Major::K, SwizzleSpan::B128);
    let usual =
        Instruction { n: 64, inputs: [Bf16; 2], sums: F32, major, span, a_in_registers: false };
    let layouts = [Major::K, Major::Mn]
        .map(|major| SwizzleSpan::ALL.map(|span| Instruction { major, span, ..usual }));
    let types = [
        (8, [F16; 2], F16),
        (200, [F32; 2], F32),
        (24, [I8, U8], I32),
        (40, [F8E5M2, F8E4M3], F32),
    ];
    let types = types.map(|(n, inputs, sums)| {
        [false, true].map(|a_in_registers| Instruction { n, inputs, sums, a_in_registers, ..usual })
    });
    layouts.into_iter().flatten().chain(types.into_iter().flatten())
}

impl Instruction {
    pub fn tiles(&self) -> Result<[TmaTile; 2], Error> {
        let bytes = self.inputs[0].bytes() as i64;
        let tile =
            |rows| TmaTile::new(&self.span.tile([rows, 128 / bytes], self.major, bytes)?, bytes);
        Ok([tile(64)?, tile(self.n)?])
    }

    fn kernel(&self) -> Result<Kernel<OneTile>, Error> {
        let ([a, b], mma) = (self.tiles()?, Wgmma::new(self.n, self.inputs, self.sums)?);
        let shared =
            SharedPlan::planner().tiles("A", &a, 1).tiles("B", &b, 1).barriers("Full", 1, 1);
        let shared = shared.finish(Properties::H100.shared_bytes)?;
        Ok(Kernel::new("src/toolkit/one_tile.cu", "one_tile")
            .target(Target::Hopper)
            .threads(128)
            .shared_bytes(shared.bytes())
            .declare("Smem", &shared)
            .declare("TileA", &a)
            .declare("TileB", &b)
            .declare("LayoutA", a.layout())
            .declare("A", &WgmmaOperand::new(a.layout(), a.element_bytes())?)
            .declare("B", &WgmmaOperand::new(b.layout(), b.element_bytes())?)
            .declare("Mma", &mma)
            .declare("FragmentA", &mma.atom().a)
            .declare("Sums", &mma.atom().c)
            .declare("kInRegisters", &self.a_in_registers))
    }
}

/// Three modes, the middle one contiguous, in two boxes.
pub fn long_tile() -> TmaTile {
    TmaTile::new(&Layout::flat(&[264, 8, 1], &[8, 1, 0]).unwrap().unswizzled(), 4).unwrap()
}

pub fn own_recipe() -> Recipe {
    Recipe::new([Flavor::of::<bf16, bf16, bf16>(), Flavor::of::<f16, f16, f32>()]).unwrap()
}

/// Tiles, stages and clusters that no bundled kernel has.
pub fn own_tilings(flavor: &Flavor) -> Vec<Tiling> {
    let three = Tiling {
        consumers: 3,
        store: Store::Staged { buffers: 3, held: 0 },
        ..Tiling::new([192, 48, 16], 7, 2)
    };
    match (flavor.inputs[0], flavor.output) {
        (_, ScalarKind::Bf16) => vec![Tiling::new([128, 208, 32], 2, 1), three],
        (ScalarKind::F16, _) => vec![Tiling::new([256, 80, 64], 3, 2)],
        _ => Vec::new(),
    }
}

pub fn add_to(kernels: &mut KernelSet) {
    kernels.kernel("scale", scale(&128).unwrap().shared_bytes(100_000));
    kernels.family("scales", BLOCK_SIZES, scale);
    kernels.family("one_tile", instructions(), Instruction::kernel);
    let shared = SharedPlan::planner().tiles("Tile", &long_tile(), 1).barriers("Full", 1, 1);
    let shared = shared.finish(Properties::H100.shared_bytes).unwrap();
    let add = Kernel::<AddTile>::new("src/toolkit/add_tile.cu", "add_tile").target(Target::Hopper);
    let add = add.threads(1).cluster(2).shared_bytes(shared.bytes());
    kernels.kernel("add_tile", add.declare("Smem", &shared).declare("Tile", &long_tile()));
    own_recipe().add_tilings_to(kernels, "own", own_tilings);
}
