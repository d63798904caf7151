//! Places a block's buffers and barriers in shared memory.

use super::TmaTile;
use crate::error::{Error, Message, Piece};
use crate::{ensure, error, tri};

const MAX_REGIONS: usize = 16;
const BARRIER_BYTES: i64 = 8;
/// `tw::Barriers::init` is unrolled.
const MAX_BARRIERS: i64 = 128;
/// An mbarrier counts arrivals and bytes in 20 bits each.
const MAX_COUNT: i64 = (1 << 20) - 1;
/// That of `tw::shared_base()`.
const MAX_ALIGNMENT: i64 = 1024;

/// What a [`Region`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegionKind {
    /// Data: `tw::Region`.
    Buffers {
        /// The bytes that a copy into one buffer moves.
        filled_bytes: i64,
    },
    /// mbarriers: `tw::Barriers`.
    Barriers {
        /// The arrivals that end a phase.
        arrivals: i64,
    },
    /// A full and an empty barrier for each stage: `tw::Ring`.
    Ring {
        /// The threads that announce bytes for a stage.
        producers: i64,
        /// The warps of each block that release a stage.
        consumer_warps: i64,
        /// The bytes that fill a stage.
        stage_bytes: i64,
    },
}

/// `count` equal parts of shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// Its name in CUDA.
    pub name: &'static str,
    /// What it holds.
    pub kind: RegionKind,
    /// Where the first part starts.
    pub offset: i64,
    /// The bytes of a part.
    pub bytes: i64,
    /// The bytes to which each part is aligned.
    pub alignment: i64,
    /// The number of parts.
    pub count: i64,
}

impl Region {
    /// The bytes from one part to the next.
    pub const fn stride(&self) -> i64 {
        round_up(self.bytes, self.alignment)
    }

    /// Where it ends.
    pub const fn end(&self) -> i64 {
        self.offset + self.stride() * self.count
    }
}

/// The layout of a block's dynamic shared memory. Declared in a kernel, it is a struct with a
/// member type for each region.
///
/// ```
/// use tilewright::layout::hopper::{SharedPlan, TmaTile, swizzled_tile};
/// use tilewright::layout::{Properties, atom::Major};
///
/// let tile = TmaTile::new(&swizzled_tile([128, 64], Major::K, 2)?, 2)?;
/// let plan = SharedPlan::planner()
///     .tiles("A", &tile, 4)
///     .tiles("B", &tile, 4)
///     .ring("Ring", &["A", "B"], 1, 8)
///     .buffers("Output", 32768, 1024, 1)
///     .over(&["A"])
///     .finish(Properties::H100.shared_bytes)?;
/// assert_eq!(plan.bytes(), 8 * 16384 + 8 * 8);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SharedPlan {
    regions: [Region; MAX_REGIONS],
    len: usize,
}

impl SharedPlan {
    /// Starts an empty plan. Regions are placed in the order in which they are added.
    pub const fn planner() -> SharedPlanner {
        let kind = RegionKind::Barriers { arrivals: 0 };
        let unused = Region { name: "", kind, offset: 0, bytes: 0, alignment: 1, count: 0 };
        SharedPlanner(Ok(Self { regions: [unused; MAX_REGIONS], len: 0 }))
    }

    /// The regions, in the order in which they were added.
    pub const fn regions(&self) -> &[Region] {
        self.regions.split_at(self.len).0
    }

    /// The region of this name.
    pub const fn region(&self, name: &str) -> Result<Region, Error> {
        let mut regions = self.regions();
        while let [region, rest @ ..] = regions {
            if same_text(region.name.as_bytes(), name.as_bytes()) {
                return Ok(*region);
            }
            regions = rest;
        }
        Err(error!(Invalid, "the shared-memory plan has no region `", name, "` yet"))
    }

    /// The dynamic shared memory to launch with.
    pub const fn bytes(&self) -> u32 {
        self.end() as u32
    }

    const fn end(&self) -> i64 {
        let (mut regions, mut end) = (self.regions(), 0);
        while let [region, rest @ ..] = regions {
            end = if region.end() > end { region.end() } else { end };
            regions = rest;
        }
        end
    }

    const fn add(
        mut self,
        name: &'static str,
        kind: RegionKind,
        [bytes, alignment, count]: [i64; 3],
    ) -> Result<Self, Error> {
        ensure!(self.len < MAX_REGIONS, Limit, "a shared-memory plan has at most 16 regions");
        ensure!(self.region(name).is_err(), Invalid, "two regions are named `", name, "`");
        let aligns = 0 < alignment && alignment <= MAX_ALIGNMENT && alignment.count_ones() == 1;
        ensure!(
            aligns,
            Invalid,
            "`",
            name,
            "` is aligned to ",
            alignment,
            " bytes, which is no power of two up to 1024"
        );
        let sized = 0 <= bytes && bytes <= MAX_COUNT && 0 <= count && count <= MAX_COUNT;
        ensure!(sized, Hardware, "`", name, "` cannot be ", count, " parts of ", bytes, " bytes");
        let offset = round_up(self.end(), alignment);
        self.regions[self.len] = Region { name, kind, offset, bytes, alignment, count };
        self.len += 1;
        Ok(self)
    }

    const fn add_barriers(
        self,
        name: &'static str,
        kind: RegionKind,
        each: i64,
        count: i64,
        arrivals: i64,
    ) -> Result<Self, Error> {
        ensure!(
            1 <= count && count <= MAX_BARRIERS,
            Hardware,
            "`",
            name,
            "` has ",
            count,
            " barriers or stages, not 1 to 128"
        );
        ensure!(
            1 <= arrivals && arrivals <= MAX_COUNT,
            Hardware,
            "`",
            name,
            "` waits for ",
            arrivals,
            " arrivals, not 1 to 2^20 - 1"
        );
        self.add(name, kind, [each * BARRIER_BYTES, BARRIER_BYTES, count])
    }

    const fn add_ring(
        self,
        name: &'static str,
        mut filled: &[&str],
        producers: i64,
        consumer_warps: i64,
    ) -> Result<Self, Error> {
        let (mut stages, mut stage_bytes) = (0, 0);
        while let [first, rest @ ..] = filled {
            let Region { kind: RegionKind::Buffers { filled_bytes }, count, .. } =
                tri!(self.region(first))
            else {
                return Err(error!(
                    Invalid,
                    "the ring `", name, "` cannot fill the barriers `", *first, "`"
                ));
            };
            let same = stages == 0 || stages == count;
            ensure!(
                same,
                Incompatible,
                "the ring `",
                name,
                "` has ",
                stages,
                " stages, but `",
                *first,
                "` has ",
                count
            );
            (stages, stage_bytes, filled) = (count, stage_bytes + filled_bytes, rest);
        }
        let fewest = if producers < consumer_warps { producers } else { consumer_warps };
        self.add_barriers(
            name,
            RegionKind::Ring { producers, consumer_warps, stage_bytes },
            2,
            stages,
            fewest,
        )
    }

    const fn alias_last(mut self, hosts: &[&str]) -> Result<Self, Error> {
        ensure!(
            self.len > 0 && !hosts.is_empty(),
            Invalid,
            "`over` needs a region, and some to lay it over"
        );
        self.len -= 1;
        let mut guest = self.regions[self.len];
        let mut end = tri!(self.region(hosts[0])).offset;
        guest.offset = round_up(end, guest.alignment);
        let mut i = 0;
        while i < hosts.len() {
            let host = tri!(self.region(hosts[i]));
            let data = matches!(
                (guest.kind, host.kind),
                (RegionKind::Buffers { .. }, RegionKind::Buffers { .. })
            );
            ensure!(
                data,
                Overlap,
                "`",
                guest.name,
                "` cannot lie over `",
                host.name,
                "`: barriers share no memory"
            );
            let adjacent = host.offset == round_up(end, host.alignment)
                && !self.starts_between(end, host.offset);
            ensure!(
                adjacent,
                Invalid,
                "`",
                host.name,
                "` does not follow the region named before it"
            );
            (end, i) = (host.end(), i + 1);
        }
        let (wanted, room) = (guest.end() - guest.offset, end - guest.offset);
        ensure!(
            wanted <= room,
            Overlap,
            "`",
            guest.name,
            "` needs ",
            wanted,
            " bytes, but lies over only ",
            room
        );
        self.regions[self.len] = guest;
        self.len += 1;
        Ok(self)
    }

    const fn starts_between(&self, from: i64, to: i64) -> bool {
        let mut regions = self.regions();
        while let [region, rest @ ..] = regions {
            if from <= region.offset && region.offset < to {
                return true;
            }
            regions = rest;
        }
        false
    }
}

impl Piece<'_, SharedPlan> {
    pub const fn write(self, message: &mut Message) {
        let mut regions = self.0.regions();
        while let [region, rest @ ..] = regions {
            message.push_str(region.name);
            message.push_str(" ");
            message.push_int(region.count as i128);
            message.push_str(" x ");
            message.push_int(region.stride() as i128);
            message.push_str(if rest.is_empty() { "" } else { ", " });
            regions = rest;
        }
    }
}

/// A [`SharedPlan`] in the making. [`finish`](Self::finish) reports its first mistake.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SharedPlanner(Result<SharedPlan, Error>);

macro_rules! then {
    ($planner:expr, $($step:tt)+) => {
        SharedPlanner(match $planner.0 {
            Ok(plan) => plan.$($step)+,
            failed => failed,
        })
    };
}

impl SharedPlanner {
    /// Adds `count` tiles, aligned for their swizzle.
    pub const fn tiles(self, name: &'static str, tile: &TmaTile, count: i64) -> Self {
        let kind = RegionKind::Buffers { filled_bytes: tile.bytes() };
        then!(self, add(name, kind, [tile.footprint(), tile.alignment(), count]))
    }

    /// Adds `count` buffers of any other kind, such as scales.
    pub const fn buffers(self, name: &'static str, bytes: i64, alignment: i64, count: i64) -> Self {
        then!(
            self,
            add(name, RegionKind::Buffers { filled_bytes: bytes }, [bytes, alignment, count])
        )
    }

    /// Lays the buffers that were added last over these adjacent regions. The kernel must not use
    /// both at once.
    pub const fn over(self, regions: &[&str]) -> Self {
        then!(self, alias_last(regions))
    }

    /// Adds `count` mbarriers that each wait for this many arrivals.
    pub const fn barriers(self, name: &'static str, count: i64, arrivals: i64) -> Self {
        then!(self, add_barriers(name, RegionKind::Barriers { arrivals }, 1, count, arrivals))
    }

    /// Adds the barriers of a ring whose stage `i` is part `i` of each region in `filled`.
    pub const fn ring(
        self,
        name: &'static str,
        filled: &[&str],
        producers: i64,
        consumer_warps: i64,
    ) -> Self {
        then!(self, add_ring(name, filled, producers, consumer_warps))
    }

    /// The plan, if it fits in `limit` bytes, such as `Properties::H100.shared_bytes`.
    pub const fn finish(self, limit: u32) -> Result<SharedPlan, Error> {
        let plan = tri!(self.0);
        let has = " bytes of shared memory, and a block can have ";
        ensure!(
            plan.end() <= limit as i64,
            Hardware,
            "the plan (",
            plan,
            ") needs ",
            plan.end(),
            has,
            limit
        );
        Ok(plan)
    }
}

const fn round_up(value: i64, multiple: i64) -> i64 {
    (value + multiple - 1) / multiple * multiple
}

const fn same_text(a: &[u8], b: &[u8]) -> bool {
    match (a, b) {
        ([x, a @ ..], [y, b @ ..]) => *x == *y && same_text(a, b),
        _ => a.is_empty() && b.is_empty(),
    }
}
