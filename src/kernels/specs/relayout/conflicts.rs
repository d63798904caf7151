//! The exact bank conflicts of one copy. No planner calls this: it takes milliseconds.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::block::{Block, Observer};
use super::instruction::{Instruction, SharedAccess};
use super::launch::Launch;
use super::request::Request;
use crate::ensure;
use crate::error::{Error, expect};
use crate::layout::Properties;
use crate::layout::analysis::Conflicts;

/// The bank conflicts of every instruction of every block of one copy. Made by
/// [`Request::bank_conflicts`], or by the method of that name of a `CopyPlan`.
#[derive(Clone, Default)]
pub struct BankReport {
    /// Each with the first instruction that has its degree.
    accesses: BTreeMap<SharedAccess, (Conflicts, Instruction)>,
}

impl Request {
    /// Plans the copy for `card`, and counts its bank conflicts. This needs no GPU, so a build
    /// script can prove a bound for the shapes that it knows.
    ///
    /// ```
    /// use tilewright::kernels::specs::relayout::{Element, Request};
    /// use tilewright::layout::{Properties, Strided};
    ///
    /// let rows = Strided::row_major(&[4096, 4096])?;
    /// let (src, dst) = (rows.transpose()?.into(), rows.into());
    /// let request = Request { src, dst, element: Element::Bytes(1), addresses: [0; 2] };
    /// request.bank_conflicts(&Properties::H100)?.at_most(1)?;
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, or the destination may overlap itself.
    pub fn bank_conflicts(&self, card: &Properties) -> Result<BankReport, Error> {
        Ok(BankReport::of(&self.plan(card)?))
    }
}

impl BankReport {
    /// Locates every block, and follows the first of each [`Kind`](super::block::Kind).
    pub(crate) fn of(launches: &[Launch]) -> Self {
        let mut report = Self::default();
        for launch in launches {
            let (mut kinds, mut firsts) = (HashMap::new(), Vec::new());
            for block in (0..launch.blocks).map_while(|index| Block::locate(launch, index)) {
                let at = *kinds.entry(block.kind()).or_insert_with(|| {
                    firsts.push((block, 0));
                    firsts.len() - 1
                });
                firsts[at].1 += 1;
            }
            for (block, blocks) in firsts {
                block.move_tile(&mut Tally { report: &mut report, blocks });
            }
        }
        report
    }

    /// Each access that the copy makes, with its worst degree and its passes in all blocks
    /// together. A copy without a tile makes none.
    pub fn accesses(&self) -> impl Iterator<Item = (SharedAccess, Conflicts)> {
        self.accesses.iter().map(|(&access, &(conflicts, _))| (access, conflicts))
    }

    /// Proves that no instruction has a degree above `degree`. 1 means no conflict.
    ///
    /// # Errors
    /// If one has: the error names two lanes of the worst, and their bank. Or if `degree` is under 1.
    pub fn at_most(&self, degree: i64) -> Result<(), Error> {
        ensure!(degree >= 1, Invalid, "the least degree is 1, for no conflict, not ", degree);
        let worst = self.accesses.values().max_by_key(|(conflicts, _)| conflicts.degree);
        worst.map_or(Ok(()), |(_, instruction)| instruction.keeps_to(degree))
    }
}

impl fmt::Debug for BankReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.accesses()).finish()
    }
}

/// Adds a block that stands for `blocks` of them.
struct Tally<'a> {
    report: &'a mut BankReport,
    blocks: i64,
}

impl Observer for Tally<'_> {
    fn instruction(&mut self, instruction: &Instruction) {
        // Only a misaligned place is an error, and the planner makes none.
        let found = expect(instruction.conflicts());
        let entry = self.report.accesses.entry(instruction.access);
        let (sum, worst) = entry.or_insert_with(|| (Conflicts::default(), *instruction));
        sum.passes += found.passes * self.blocks;
        if found.degree > sum.degree {
            (sum.degree, *worst) = (found.degree, *instruction);
        }
    }
}
