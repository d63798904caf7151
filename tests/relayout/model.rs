//! The kernels of kernels-cu/relayout, followed on the host. It panics at any access that is
//! misaligned, out of bounds, or reads what nothing wrote.

use tilewright::kernels::specs::relayout::{DirectParams, Launch, Params, RowParams, Xor};

use super::block;

/// Device memory, by address. A cast is modelled as a cut or a zero extension of the bytes.
pub struct Memory<'a> {
    pub src: &'a [u8],
    pub dst: &'a mut [u8],
}

/// The offsets of each unit in the source and in the destination.
fn locate(p: &DirectParams, launch: &Launch) -> impl Iterator<Item = (i64, i64)> {
    assert!(p.units <= u64::from(launch.blocks) * 512);
    (0..p.units as u32).map(|mut rest| {
        let (mut src, mut dst) = (p.src_offset, p.dst_offset);
        for axis in &p.axes.as_slice()[..p.rank as usize] {
            let (outer, coordinate) = axis.divisor.div_rem(rest);
            src += i64::from(coordinate) * axis.src_stride;
            dst += i64::from(coordinate) * axis.dst_stride;
            rest = outer;
        }
        (src, dst)
    })
}

impl Memory<'_> {
    pub fn run(&mut self, launch: &Launch) {
        match &launch.params {
            Params::Direct(params) => self.direct(params, launch),
            Params::Rows(params) => self.rows(params, launch),
            Params::Tiled { .. } => {
                (0..launch.blocks).for_each(|at| block::run(launch, at, self));
            }
        }
    }

    fn rows(&mut self, p: &RowParams, launch: &Launch) {
        let alongs = (0..p.chunks.axes.as_slice()[0].length as i64).map(|chunk| 16 * chunk);
        let bases = [p.chunks.src.address(), p.chunks.dst.address()];
        let [from, to] = bases.map(|base| aligned(base as usize, 16) as i64);
        for ((src, dst), along) in locate(&p.chunks, launch).zip(alongs.cycle()) {
            let lead = (dst - along) & 31;
            aligned((to + dst - lead) as usize, 16);
            for byte in (lead - along).max(0)..(p.row_bytes + lead - along).min(16) {
                assert!(src - lead + byte < p.chunks.src_end);
                self.dst[(to + dst - lead + byte) as usize] =
                    self.src[(from + src - lead + byte) as usize];
            }
        }
    }

    fn direct(&mut self, p: &DirectParams, launch: &Launch) {
        let (word, pieces) = (p.word_bytes as usize, p.pieces as usize);
        let from = if launch.casts { p.cast.from_bytes as usize } else { word };
        for (src, dst) in locate(p, launch) {
            for piece in 0..pieces {
                let at = |base: u64, offset: i64, bytes: usize| {
                    aligned(base as usize + (offset as usize * pieces + piece) * bytes, bytes)
                };
                let value = match p.pads {
                    true => &p.padding.as_slice()[piece * word % 16..][..word],
                    false => {
                        &self.src[at(p.src.address(), swizzled(src, p.src_swizzle), from)..][..from]
                    }
                };
                let to = at(p.dst.address(), swizzled(dst, p.dst_swizzle), word);
                resize(value.iter().copied(), &mut self.dst[to..][..word]);
            }
        }
    }
}

pub fn resize(from: impl Iterator<Item = u8>, to: &mut [u8]) {
    to.iter_mut().zip(from.chain(std::iter::repeat(0))).for_each(|(to, from)| *to = from);
}

pub fn aligned(address: usize, bytes: usize) -> usize {
    assert_eq!(address % bytes, 0, "a misaligned access");
    address
}

pub fn swizzled(offset: i64, swizzle: Xor) -> i64 {
    offset ^ ((offset & swizzle.mask) >> swizzle.down << swizzle.up)
}
