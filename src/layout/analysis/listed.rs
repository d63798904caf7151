//! Bank conflicts of lanes that no layout describes.

use super::access::check_width;
use super::group::{Meter, WARP, phase_lanes};
use crate::error::Error;
use crate::layout::Swizzle;
use crate::{ensure, error, tri};

/// What one instruction of a warp costs in shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conflicts {
    /// That of its worst phase, as [`Access::bank_conflicts`](super::Access::bank_conflicts) has it.
    pub degree: i64,
    /// The sum of the degrees of its phases.
    pub passes: i64,
}

/// The conflicts of an instruction in which each lane moves `bytes` bytes at its address, or is
/// idle. The addresses and the swizzle count bytes. This is quick enough for a planner, whose
/// addresses are run-time values.
///
/// ```
/// use tilewright::layout::Swizzle;
/// use tilewright::layout::analysis::listed_conflicts;
///
/// let lanes = [Some(0), None, Some(128), Some(132), Some(0)];
/// assert_eq!(listed_conflicts(&lanes, 4, Swizzle::NONE)?.degree, 2);
/// assert_eq!(listed_conflicts(&lanes, 4, Swizzle::new(3, 4, 3)?)?.degree, 1);
/// assert!(listed_conflicts(&lanes, 8, Swizzle::NONE).is_err());
/// # Ok::<(), tilewright::Error>(())
/// ```
///
/// # Errors
/// If there are more than 32 lanes, no access has that width, or an address is misaligned.
pub const fn listed_conflicts(
    lanes: &[Option<i64>],
    bytes: i64,
    swizzle: Swizzle,
) -> Result<Conflicts, Error> {
    tri!(check_width(1, bytes));
    ensure!(lanes.len() <= WARP, Invalid, "a warp has 32 lanes, not ", lanes.len());
    let (meter, phase) = (Meter::banks(bytes, swizzle), phase_lanes(bytes));
    let (mut found, mut active, mut lane) = (Conflicts { degree: 0, passes: 0 }, [0; WARP], 0);
    while lane < lanes.len() {
        let (end, mut count) = (lane + phase, 0);
        while lane < end && lane < lanes.len() {
            if let Some(address) = lanes[lane] {
                active[count] = address;
                count += 1;
            }
            lane += 1;
        }
        let degree = match meter.count(active.split_at(count).0, 0) {
            Ok(degree) => degree,
            Err(misaligned) => {
                let at = swizzle.apply(active[misaligned as usize]);
                return Err(error!(
                    Hardware,
                    "an access of ", bytes, " bytes is misaligned at ", at
                ));
            }
        };
        found.passes += degree;
        if degree > found.degree {
            found.degree = degree;
        }
    }
    Ok(found)
}
