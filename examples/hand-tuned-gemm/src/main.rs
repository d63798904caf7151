//! Checks and times every configuration of a hand-written GEMM.

mod spec;

use spec::{Config, DEPTH, PIECE, Params, ROWS, stage};
use tilewright::cuda::{Compiled, Family, Gpu, Result};
use tilewright::cudarc::driver::CudaSlice;
use tilewright::layout::{Strided, TileOrder};
use tilewright::tensor::{Guarded, View, ViewMut, reference_gemm};
use tilewright::{element::bf16, include_family};

static GEMMS: Family<Config, Params> = include_family!("gemm", spec::configurations());
const SIZE: u32 = 4096;

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let (stream, matrix) = (gpu.context().default_stream(), Strided::row_major(&[SIZE as _; 2])?);
    let (mut a, mut b) = (vec![bf16::ZERO; matrix.size()], vec![bf16::ZERO; matrix.size()]);
    ViewMut::new(&mut a, matrix)?.fill_gaussian(1, 0.0, 1.0)?;
    ViewMut::new(&mut b, matrix)?.fill_gaussian(2, 0.0, 1.0)?;
    let (mut expected, b_t) = (vec![0_f32; matrix.size()], View::new(&b, matrix)?.transpose()?);
    let mut sums = ViewMut::new(&mut expected, matrix)?;
    reference_gemm(1_f32, &View::new(&a, matrix)?, &b_t, 0.0, &mut sums)?;
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut result = Guarded::<bf16>::output(matrix.size());
    let (mut d, inside) = (stream.clone_htod(result.whole())?, result.range());

    let run = |config: &Config, kernel: &Compiled<Params>, d: &mut CudaSlice<bf16>| {
        let tiles = [SIZE.div_ceil(ROWS * config.cluster), SIZE.div_ceil(config.columns), 1];
        let (mut d, mut launcher) = (d.slice_mut(inside.clone()), gpu.on(&stream)?);
        let params = Params {
            a: launcher.read_tiles(&a, &matrix, &stage(ROWS)?)?,
            b: launcher.read_tiles(&b, &matrix, &stage(config.columns / config.cluster)?)?,
            d: launcher.write_tiles(&mut d, &matrix, &PIECE)?,
            order: TileOrder::new(tiles, 16 / config.cluster)?,
            steps: SIZE.div_ceil(DEPTH),
        };
        // SAFETY: the kernel reaches global memory only through the tensor maps.
        unsafe { launcher.launch(kernel, gpu.resources(kernel)?.resident_blocks, &params) }
    };
    for (config, kernel) in GEMMS.members() {
        stream.memcpy_htod(Guarded::output(matrix.size()).whole(), &mut d)?;
        run(config, kernel, &mut d)?;
        stream.memcpy_dtoh(&d, result.whole_mut())?;
        result.check()?;
        result.view(matrix)?.check_close(&sums.as_view(), 0.01, 1.0 / 256.0)?;
    }
    let ranking = GEMMS.time(&stream, |config, kernel| run(config, kernel, &mut d))?;
    ranking.iter().for_each(|(config, time)| println!("{config:?}: right, {time:.1?}"));

    #[cfg(feature = "compare")]
    {
        let (best, kernel) = (ranking[0].0, GEMMS.get(ranking[0].0).expect("it was timed"));
        let times = tilewright::cuda::time_each(&stream, &[true, false], |&ours| match ours {
            true => run(best, kernel, &mut d),
            false => gpu.gemm(&stream, (&a, matrix), (&b, matrix.transpose()?), (&mut d, matrix)),
        })?;
        println!("the best: {:.1?}; tilewright's own: {:.1?}", times[0], times[1]);
    }
    Ok(())
}
