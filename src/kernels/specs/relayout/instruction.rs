//! One warp's access to the tiled kernel's shared memory, and its bank conflicts.

use super::tile::BANK_ROW_BYTES;
use crate::error::Error;
use crate::layout::Swizzle;
use crate::layout::analysis::{Conflicts, listed_conflicts};
use crate::{error, tri};

pub(super) const WARP: u32 = 32;
pub(super) const LANES: usize = WARP as usize;

/// What the tiled copy does in shared memory. It loads a tile of the source's *runs*, and gathers
/// its *share* of each run of the destination. *Windows* say where that run's elements lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SharedAccess {
    /// Lists the source's runs.
    WriteRun,
    /// Reads that list, to load the runs.
    ReadRun,
    /// Stores what is loaded.
    WriteTile,
    /// Lists the shares.
    WriteShare,
    /// Reads the list of runs, to fill windows where several dimensions are cut as one.
    ReadFoldedRun,
    /// Fills the windows.
    WriteWindow,
    /// Reads a share.
    ReadShare,
    /// Reads a window.
    ReadWindow,
    /// Gathers elements.
    ReadTile,
}

impl SharedAccess {
    const fn doing(self) -> &'static str {
        match self {
            Self::WriteRun => "listing runs",
            Self::ReadRun | Self::ReadFoldedRun => "reading runs",
            Self::WriteTile => "writing the tile",
            Self::WriteShare => "listing shares",
            Self::WriteWindow => "filling windows",
            Self::ReadShare => "reading shares",
            Self::ReadWindow => "reading windows",
            Self::ReadTile => "gathering from the tile",
        }
    }
}

/// One instruction of one warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What it is for.
    pub access: SharedAccess,
    /// The warp's number in its block.
    pub warp: u32,
    /// How much each lane moves.
    pub bytes: u32,
    /// The address of each lane that is not idle.
    pub places: [Option<i64>; LANES],
}

impl Instruction {
    pub(super) const fn conflicts(&self) -> Result<Conflicts, Error> {
        listed_conflicts(&self.places, self.bytes as i64, Swizzle::NONE)
    }

    /// Proves that the degree is at most `allowed`, which is 1 or more. The error names two lanes
    /// and their bank.
    pub(super) const fn keeps_to(&self, allowed: i64) -> Result<(), Error> {
        let degree = tri!(self.conflicts()).degree;
        if degree <= allowed {
            return Ok(());
        }
        // Without each lane that the degree does not need, only lanes on the worst bank are left.
        let (mut needed, mut lane, mut pair) = (*self, LANES, [(0, 0); 2]);
        while lane > 0 {
            lane -= 1;
            if let Some(place) = needed.places[lane].take()
                && tri!(needed.conflicts()).degree < degree
            {
                (needed.places[lane], pair) = (Some(place), [(lane, place), pair[0]]);
            }
        }
        let ([(lane, place), (other, other_place)], doing) = (pair, self.access.doing());
        let bank = place % BANK_ROW_BYTES as i64 / 4;
        Err(error!(
            Hardware,
            degree,
            "-way bank conflict in ",
            doing,
            ", where ",
            allowed,
            " is allowed: lanes ",
            lane,
            " and ",
            other,
            " of warp ",
            self.warp,
            " both use bank ",
            bank,
            " (addresses ",
            place,
            " and ",
            other_place,
            ", in a ",
            self.bytes,
            "-byte access)"
        ))
    }
}
