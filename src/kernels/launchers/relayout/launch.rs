//! Embeds the relayout kernels, and launches them on addresses.

use crate::codegen::{In, Out};
use crate::cuda::{Compiled, Family, Launcher, Result};
use crate::kernels::specs::relayout::{
    CAST_CHUNKS, DirectParams, Element, Job, Launch, Operand, Params, RowParams, TileParams,
    UNIT_SIZES,
};
use crate::layout::Strided;
use crate::{error, include_family, include_kernel};

static COPY_DIRECT: Compiled<DirectParams> = include_kernel!("copy_direct");
static CAST_DIRECT: Compiled<DirectParams> = include_kernel!("cast_direct");
static COPY_ROWS: Compiled<RowParams> = include_kernel!("copy_rows");
static COPY_TILE: Family<u32, TileParams> = include_family!("copy_tile", UNIT_SIZES);
static CAST_TILE: Family<u32, TileParams> = include_family!("cast_tile", CAST_CHUNKS);

/// # Safety
/// `launch` was planned for a job whose operands lie in memory that `launcher` holds, and whose
/// destination overlaps neither itself nor the source.
pub(super) unsafe fn enqueue(launcher: &mut Launcher, launch: &Launch) -> Result<()> {
    match &launch.params {
        Params::Direct(params) => {
            let kernel = if launch.casts { &CAST_DIRECT } else { &COPY_DIRECT };
            // SAFETY: the kernel touches the job's elements and no others.
            unsafe { launcher.launch(kernel, launch.blocks, params) }
        }
        // SAFETY: the kernel writes the job's elements and no others, and reads as the tiled one does.
        Params::Rows(params) => unsafe { launcher.launch(&COPY_ROWS, launch.blocks, params) },
        Params::Tiled { params, variant, shared_bytes } => {
            let family = if launch.casts { &CAST_TILE } else { &COPY_TILE };
            let missing = || error!(Invalid, "no tiled copy was built for ", *variant);
            let kernel = family.get(variant).ok_or_else(missing)?;
            let mut shape = kernel.shape();
            shape.shared_bytes = *shared_bytes;
            // SAFETY: the kernel writes the job's elements and no others; tiles that overlap write
            // the same bytes. It reads aligned chunks, which start within the source's allocation
            // and are cut at the end of its buffer. The shared memory holds the tile and its tables.
            unsafe { launcher.launch_as(kernel, launch.blocks, shape, params) }
        }
    }
}

/// Copies elements of `element_bytes` bytes between two layouts of the same lengths, at any
/// alignment. The layouts count elements from `src` and from `dst`.
///
/// # Safety
/// Both spans lie in memory that `launcher` holds, and the destination overlaps neither itself nor
/// the source.
#[allow(dead_code, reason = "only the GEMM repacks")]
pub(crate) unsafe fn repack(
    launcher: &mut Launcher,
    (src, src_layout): (In<u8>, &Strided),
    (dst, dst_layout): (Out<u8>, &Strided),
    element_bytes: usize,
) -> Result<()> {
    if dst_layout.is_empty() {
        return Ok(());
    }
    let job = Job {
        src: Some(Operand::plain(src_layout, src.address())),
        dst: Operand::plain(dst_layout, dst.address()),
        element: Element::Bytes(element_bytes),
        border: (0, 0),
    };
    let launch = Launch::plan(&job, launcher.gpu().properties())?;
    // SAFETY: the caller's promise.
    unsafe { enqueue(launcher, &launch) }
}
