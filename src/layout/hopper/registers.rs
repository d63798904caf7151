//! The division of a block's registers between producer and consumer warpgroups.

use crate::ensure;
use crate::error::Error;

const REGISTERS_PER_MULTIPROCESSOR: u32 = 65536;
const WARPGROUP_THREADS: u32 = 128;
const STEP: u32 = 8;
const LEAST: u32 = 24;
const MOST: u32 = 256;

/// The registers of each thread after `setmaxnreg`, in a block that has a multiprocessor to
/// itself. Its kernel is declared with `threads(split.threads())` and `resident_blocks(1)`.
///
/// ```
/// use tilewright::layout::hopper::RegisterSplit;
///
/// assert_eq!(RegisterSplit::most_for_consumers([1, 2], 40)?.registers(), [40, 232]);
/// assert!(RegisterSplit::new([1, 2], [40, 240]).unwrap_err().message().contains("hang"));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterSplit {
    warpgroups: [u32; 2],
    registers: [u32; 2],
}

impl RegisterSplit {
    /// Checks a split. Both arguments are `[producer, consumer]`.
    pub const fn new(warpgroups: [u32; 2], registers: [u32; 2]) -> Result<Self, Error> {
        let (split, [producer, consumer]) = (Self { warpgroups, registers }, registers);
        let at_launch = crate::tri!(at_launch(warpgroups));
        ensure!(
            producer.is_multiple_of(STEP)
                && consumer.is_multiple_of(STEP)
                && LEAST <= producer
                && producer <= at_launch
                && at_launch <= consumer
                && consumer <= MOST,
            Hardware,
            "setmaxnreg cannot go from ",
            at_launch,
            " registers to ",
            registers.as_slice(),
            ": producers go down and consumers up, to multiples of 8 from 24 to 256"
        );
        let wanted = (warpgroups[0] * producer + warpgroups[1] * consumer) * WARPGROUP_THREADS;
        let pool = at_launch * split.threads();
        ensure!(
            wanted <= pool,
            Hardware,
            warpgroups.as_slice(),
            " warpgroups with ",
            registers.as_slice(),
            " registers a thread would hang in setmaxnreg: they want ",
            wanted,
            " registers, and the block is launched with ",
            pool
        );
        Ok(split)
    }

    /// The split that leaves producers this many registers, and gives consumers the rest.
    pub const fn most_for_consumers(warpgroups: [u32; 2], producer: u32) -> Result<Self, Error> {
        let pool = crate::tri!(at_launch(warpgroups)) * (warpgroups[0] + warpgroups[1]);
        let rest = pool.saturating_sub(warpgroups[0].saturating_mul(producer)) / warpgroups[1];
        Self::new(warpgroups, [producer, if rest < MOST { rest / STEP * STEP } else { MOST }])
    }

    /// The threads of the block.
    pub const fn threads(&self) -> u32 {
        (self.warpgroups[0] + self.warpgroups[1]) * WARPGROUP_THREADS
    }

    /// The registers of a `[producer, consumer]` thread.
    pub const fn registers(&self) -> [u32; 2] {
        self.registers
    }

    /// The registers of every thread before `setmaxnreg`. ptxas holds each instruction to these.
    pub const fn at_launch(&self) -> u32 {
        crate::error::expect(at_launch(self.warpgroups))
    }

    /// Whether `setmaxnreg` is needed: two warpgroups are launched with all they can use.
    pub const fn moves(&self) -> bool {
        self.threads() * MOST > REGISTERS_PER_MULTIPROCESSOR
    }
}

const fn at_launch([producers, consumers]: [u32; 2]) -> Result<u32, Error> {
    let all = producers.saturating_add(consumers);
    ensure!(
        producers >= 1 && consumers >= 1 && all <= 8,
        Hardware,
        "a block cannot have ",
        producers,
        " producer and ",
        consumers,
        " consumer warpgroups: it needs one of each, and holds 8"
    );
    Ok(REGISTERS_PER_MULTIPROCESSOR / (all * WARPGROUP_THREADS) / STEP * STEP)
}
