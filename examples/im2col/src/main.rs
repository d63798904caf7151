//! Im2col from one descriptor, on the host and on a GPU: `cargo run --release -p im2col`.

mod spec;

use spec::{CHANNELS, Im2col, patches};
use tilewright::codegen::index::Bound;
use tilewright::cuda::{Compiled, Gpu};
use tilewright::tensor::Described;
use tilewright::{MultiIndex, include_kernel};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

static KERNEL: Compiled<Im2col> = include_kernel!("im2col");

fn on_the_gpu(gpu: &Gpu, view: &Described<'_, Vec<f32>, 2>) -> Result<Vec<f32>> {
    let (patches, stream) = (view.descriptor(), gpu.context().default_stream());
    let images = stream.clone_htod(view.data())?;
    let mut matrix = stream.alloc_zeros(usize::try_from(patches.size()?)?)?;
    let mut launcher = gpu.on(&stream)?;
    let params = Im2col {
        images: launcher.read(&images)?,
        matrix: launcher.write(&mut matrix)?,
        patches: Bound::new(patches)?,
    };
    let rows = u32::try_from(*patches.lengths().at::<0>())?;
    // SAFETY: the view has checked that the images fit the descriptor, and each thread writes its
    // own entries of a matrix of the descriptor's size.
    unsafe { launcher.launch(&KERNEL, rows, &params)? };
    drop(launcher);
    Ok(stream.clone_dtoh(&matrix)?)
}

fn main() -> Result<()> {
    let gpu = Gpu::new(0).inspect_err(|error| println!("running on the host alone: {error}"));
    for nhwc in [[2, 28, 28, CHANNELS], [3, 17, 45, CHANNELS]].map(MultiIndex::new) {
        let patches = patches(nhwc)?;
        let images = (1..=patches.element_space_size()).map(|number| number as f32).collect();
        let view = Described::new(images, &patches)?;
        let matrix = view.to_vec(0.0)?;
        let padding = matrix.iter().filter(|&&entry| entry == 0.0).count();
        println!("{nhwc:?} -> {:?}, of which {padding} entries are padding", patches.lengths());
        if let Ok(gpu) = &gpu {
            assert!(on_the_gpu(gpu, &view)? == matrix, "the GPU and the host differ");
            println!("the GPU gives the same matrix");
        }
    }
    Ok(())
}
