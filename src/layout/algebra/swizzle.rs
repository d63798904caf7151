//! XOR swizzles, and layouts that end in one.

use super::int_tuple::IntTuple;
use super::layout::Layout;
use super::tile::Tiler;
use crate::error::Error;
use crate::{ensure, error, tri};

/// CuTe's `Swizzle<B,M,S>`: XORs `B` bits of an offset into the `B` bits that lie `S` places lower
/// (higher, if `S` is negative). The lowest `M` bits take no part.
///
/// **Law:** applied twice, it gives the offset back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzle {
    bits: u8,
    base: u8,
    shift: i8,
}

impl Swizzle {
    /// The swizzle that changes nothing.
    pub const NONE: Self = Self { bits: 0, base: 0, shift: 0 };

    /// `Swizzle<bits, base, shift>`. Every swizzle of 0 bits is [`NONE`](Self::NONE).
    pub const fn new(bits: i64, base: i64, shift: i64) -> Result<Self, Error> {
        let distance = (shift as i128).abs();
        let reason = if bits < 0 || base < 0 {
            "its bits and its base cannot be negative"
        } else if distance < bits as i128 {
            "the bits that it reads overlap those that it changes"
        } else if bits as i128 + base as i128 + distance > 62 {
            "it reaches past bit 61"
        } else if bits == 0 {
            return Ok(Self::NONE);
        } else {
            return Ok(Self { bits: bits as u8, base: base as u8, shift: shift as i8 });
        };
        Err(error!(Invalid, "Sw<", bits, ",", base, ",", shift, "> is not a swizzle: ", reason))
    }

    /// `B`: how many bits change.
    pub const fn bits(&self) -> i64 {
        self.bits as i64
    }

    /// `M`: how many low bits take no part.
    pub const fn base(&self) -> i64 {
        self.base as i64
    }

    /// `S`: how far the bits that are read lie above those that change.
    pub const fn shift(&self) -> i64 {
        self.shift as i64
    }

    /// Whether it changes nothing.
    pub const fn is_none(&self) -> bool {
        self.bits == 0
    }

    /// The bits that are read.
    #[inline(always)]
    pub const fn source_mask(&self) -> i64 {
        ((1 << self.bits) - 1) << (self.base + if self.shift > 0 { self.shift as u8 } else { 0 })
    }

    /// The number of offsets after which the pattern repeats: a power of two.
    pub const fn period(&self) -> i64 {
        1 << (self.bits + self.base + self.shift.unsigned_abs())
    }

    /// The swizzled offset.
    #[inline(always)]
    pub const fn apply(&self, offset: i64) -> i64 {
        offset ^ self.moved(offset & self.source_mask())
    }

    #[inline(always)]
    const fn moved(&self, bits: i64) -> i64 {
        if self.shift < 0 { bits << -self.shift } else { bits >> self.shift }
    }

    /// The same swizzle, for offsets that count elements `2^log2` times wider.
    pub(super) const fn widened(&self, log2: i64) -> Result<Self, Error> {
        if self.is_none() {
            return Ok(*self);
        }
        ensure!(log2 <= self.base(), Incompatible, *self, " would split the wider elements");
        Self::new(self.bits(), self.base() - log2, self.shift())
    }
}

/// A layout, then a constant start, then a swizzle: `swizzle(start + layout(i))`.
/// It prints as CuTe's does: `Sw<3,3,3> o 0 o (8,64):(64,1)`.
///
/// ```
/// use tilewright::layout::{Swizzle, SwizzledLayout};
/// use tilewright::{expect, layout};
///
/// const ATOM: SwizzledLayout = layout!((8, 64) : (64, 1)).swizzled(expect(Swizzle::new(3, 3, 3)));
/// const TILE: SwizzledLayout = expect(ATOM.tile_to_shape(&[128, 64]));
/// assert_eq!(TILE.offset_at(&[1, 0]), 72);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SwizzledLayout {
    swizzle: Swizzle,
    start: i64,
    layout: Layout,
}

impl Layout {
    /// This layout, followed by `swizzle`.
    pub const fn swizzled(&self, swizzle: Swizzle) -> SwizzledLayout {
        SwizzledLayout { swizzle, start: 0, layout: *self }
    }

    /// This layout, for a function that takes swizzled ones.
    pub const fn unswizzled(&self) -> SwizzledLayout {
        self.swizzled(Swizzle::NONE)
    }
}

impl From<Layout> for SwizzledLayout {
    fn from(layout: Layout) -> Self {
        layout.unswizzled()
    }
}

/// Operations that rearrange indices, and so pass under the swizzle.
macro_rules! under_the_swizzle {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("[`Layout::", stringify!($name), "`], under the same swizzle.")]
        pub const fn $name(&self, $($argument: $type),*) -> Result<Self, Error> {
            Self::new(self.swizzle, self.start, &tri!(self.layout.$name($($argument),*)))
        }
    )*};
}

impl SwizzledLayout {
    /// `swizzle(start + layout(i))`.
    pub const fn new(swizzle: Swizzle, start: i64, layout: &Layout) -> Result<Self, Error> {
        let (lowest, highest) = layout.bounds();
        let fits = start.checked_add(lowest).is_some() && start.checked_add(highest).is_some();
        ensure!(fits, Overflow, "the offsets of ", *layout, " from ", start, " overflow i64");
        Ok(Self { swizzle, start, layout: *layout })
    }

    /// The swizzle.
    pub const fn swizzle(&self) -> Swizzle {
        self.swizzle
    }

    /// What is added before the swizzle. Slicing leaves its offset here.
    pub const fn start(&self) -> i64 {
        self.start
    }

    /// The layout under the swizzle.
    pub const fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The plain layout with the same offsets, or an error if there is a swizzle or a start.
    pub const fn to_plain(&self) -> Result<Layout, Error> {
        let plain = self.swizzle.is_none() && self.start == 0;
        ensure!(plain, Incompatible, *self, " is not a plain layout");
        Ok(self.layout)
    }

    /// The number of indices.
    pub const fn size(&self) -> i64 {
        self.layout.size()
    }

    /// Bounds that hold every offset. They are exact without a swizzle, and where the layout fills
    /// whole groups of the offsets that the swizzle exchanges.
    pub const fn bounds(&self) -> (i64, i64) {
        let (lowest, highest) = self.layout.bounds();
        let (lowest, highest) = (self.start + lowest, self.start + highest);
        let source = self.swizzle.source_mask();
        let read = if lowest < 0 { source } else { source & fill_down(highest) };
        let group = fill_down(self.swizzle.moved(read));
        (lowest & !group, highest | group)
    }

    /// [`Layout::offset`], swizzled.
    #[inline(always)]
    #[track_caller]
    pub const fn offset(&self, index: i64) -> i64 {
        self.finish(self.layout.offset(index))
    }

    /// [`Layout::offset_at`], swizzled.
    #[inline(always)]
    #[track_caller]
    pub const fn offset_at(&self, coordinate: &[i64]) -> i64 {
        self.finish(self.layout.offset_at(coordinate))
    }

    /// [`Layout::at`], swizzled.
    pub const fn at(&self, coordinate: &IntTuple) -> Result<i64, Error> {
        Ok(self.finish(tri!(self.layout.at(coordinate))))
    }

    /// Every offset, in the order of the indices.
    pub fn offsets(&self) -> impl Iterator<Item = i64> + use<> {
        let (swizzle, start) = (self.swizzle, self.start);
        self.layout.offsets().map(move |offset| swizzle.apply(start + offset))
    }

    /// [`Layout::slice`]. The offset goes into [`start`](Self::start), as it is swizzled too.
    pub const fn slice(&self, coordinate: &IntTuple) -> Result<Self, Error> {
        self.part(&tri!(self.layout.slice(coordinate)))
    }

    /// [`Layout::local_tile`], with the offset in [`start`](Self::start).
    pub const fn local_tile(&self, tiler: Tiler<'_>, block: &IntTuple) -> Result<Self, Error> {
        self.part(&tri!(self.layout.local_tile(tiler, block)))
    }

    /// [`Layout::local_partition`], with the offset in [`start`](Self::start).
    pub const fn local_partition(&self, threads: &Layout, thread: i64) -> Result<Self, Error> {
        self.part(&tri!(self.layout.local_partition(threads, thread)))
    }

    under_the_swizzle! {
        mode(mode: usize);
        select(modes: &[usize]);
        group(start: usize, end: usize);
        compose(inner: &Layout);
        compose_by(tiler: Tiler<'_>);
        logical_divide(tiler: Tiler<'_>);
        zipped_divide(tiler: Tiler<'_>);
        tiled_divide(tiler: Tiler<'_>);
        flat_divide(tiler: Tiler<'_>);
        blocked_product(grid: &Layout);
        tile_to_shape(sizes: &[i64]);
    }

    /// [`Layout::upcast`]. Under a swizzle, the factor is a power of two that it leaves whole.
    pub const fn upcast(&self, factor: i64) -> Result<Self, Error> {
        let layout = tri!(self.layout.upcast(factor));
        let whole = self.start % factor == 0;
        ensure!(
            whole,
            Incompatible,
            "cannot upcast ",
            *self,
            " by ",
            factor,
            ": its start is split"
        );
        Self::new(tri!(self.swizzle.widened(tri!(self.log2(factor)))), self.start / factor, &layout)
    }

    /// [`Layout::downcast`]. Under a swizzle, the factor is a power of two.
    pub const fn downcast(&self, factor: i64) -> Result<Self, Error> {
        let layout = tri!(self.layout.downcast(factor));
        let Some(start) = self.start.checked_mul(factor) else {
            return Err(error!(Overflow, "the start of ", *self, " * ", factor, " overflows i64"));
        };
        Self::new(tri!(self.swizzle.widened(-tri!(self.log2(factor)))), start, &layout)
    }

    /// Takes an offset of the inner layout the rest of the way.
    #[inline(always)]
    pub(crate) const fn finish(&self, offset: i64) -> i64 {
        self.swizzle.apply(self.start + offset)
    }

    const fn part(&self, (layout, offset): &(Layout, i64)) -> Result<Self, Error> {
        match self.start.checked_add(*offset) {
            Some(start) => Self::new(self.swizzle, start, layout),
            None => Err(error!(Overflow, "offset ", *offset, " of ", *self, " overflows i64")),
        }
    }

    const fn log2(&self, factor: i64) -> Result<i64, Error> {
        let fits = self.swizzle.is_none() || factor.count_ones() == 1;
        ensure!(fits, Incompatible, "cannot cast ", *self, " by ", factor, ": not a power of two");
        Ok(factor.ilog2() as i64)
    }
}

/// Sets every bit below the highest one of a number that is not negative.
const fn fill_down(bits: i64) -> i64 {
    if bits == 0 { 0 } else { (u64::MAX >> bits.leading_zeros()) as i64 }
}
