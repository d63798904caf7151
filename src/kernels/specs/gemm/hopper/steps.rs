//! The wgmmas of one step, in each case that a kernel takes.
//!
//! The cases of a main loop are one piece of PTX that branches among them. Written in C++, each
//! would take three times as long to compile.

use super::Tiles;
use super::sides::{LEFT, RIGHT};
use super::tiles::{BLOCK_ROWS, Stage};
use super::tiling::{Config, Form, is_fp8};
use crate::codegen::{ToCuda, joined};
use crate::element::ScalarKind::{self, F8E4M3, F8E5M2};
use crate::error::Error;
use crate::layout::atom::Major;
use crate::layout::hopper::{Wgmma, WgmmaOperand};

const ORIENTATIONS: [[Major; 2]; 4] =
    [[Major::K, Major::K], [Major::Mn, Major::K], [Major::K, Major::Mn], [Major::Mn, Major::Mn]];

/// What a launch may choose of a kernel's instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Case {
    pub inputs: [ScalarKind; 2],
    pub majors: [Major; 2],
    /// The columns of a tile.
    pub width: u32,
}

impl Config {
    /// All that it takes. A launch names its case by the place in this list.
    pub(super) fn cases(&self) -> Vec<Case> {
        let (inputs, tiling) = (self.flavor.inputs, &self.tiling);
        let types = if is_fp8(&self.flavor) { &[F8E4M3, F8E5M2][..] } else { &inputs[..1] };
        let mut cases = Vec::new();
        for width in tiling.widths() {
            for majors in ORIENTATIONS.into_iter().filter(|&majors| self.takes(majors, width)) {
                let pairs = types.iter().flat_map(|&b| types.iter().map(move |&a| [a, b]));
                cases.extend(pairs.map(|inputs| Case { inputs, majors, width }));
            }
        }
        cases
    }

    /// Whether the left and the right operand may lie this way in a tile of this width.
    pub(super) fn takes(&self, majors: [Major; 2], width: u32) -> bool {
        let tiling = &self.tiling;
        // Planes are always K-major.
        let can_turn = self.flavor.inputs[0].bytes() == 2 && !self.promotes();
        let left_turns = can_turn && tiling.form != Form::Grouped;
        let right_turns = can_turn && tiling.turned_rows(width).is_some();
        match majors {
            _ if tiling.form == Form::Phased => majors == [Major::K, Major::Mn],
            [Major::K, Major::K] => true,
            [Major::Mn, Major::K] => left_turns && tiling.turns_left_alone(width),
            [Major::K, Major::Mn] => right_turns,
            [Major::Mn, Major::Mn] => left_turns && right_turns,
        }
    }

    /// The cases for each main loop. Where sums are promoted, a step has no time for a branch.
    pub(super) fn cases_in_loop(&self) -> usize {
        if self.promotes() { 1 } else { self.cases().len() }
    }
}

/// Prints `Name<loop>::issue`, which issues and commits the wgmmas on the stages at `left`, from
/// `row` on, and at `right`, whose slabs lie `slab` bytes apart if it is K-major. In a grouped kernel, the cases come again with each lesser number of
/// blocks.
///
/// Promoted sums are one block's. For others it first waits for the stage's barrier: after the
/// branch, whose time that hides.
pub(super) struct Steps<'a>(pub &'a Tiles);

impl ToCuda for Steps<'_> {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        let Tiles { config, mma, .. } = self.0;
        let constraint = if mma.accumulator() == ScalarKind::F32 { 'f' } else { 'r' };
        let values = mma.atom().n / 2;
        let sum = |i: i64| match config.promotes() {
            true => format!("\"+{constraint}\"(sums[{i}])"),
            false => format!("\"+{constraint}\"(sums[{}][{}])", i / values, i % values),
        };
        let sums = joined((0..self.sums()).map(sum), ", ");
        let mut text = format!("template <int> struct {name};\n");
        for (index, cases) in config.cases().chunks(config.cases_in_loop()).enumerate() {
            let lines = self.branches(cases)?.into_iter();
            let ptx = joined(lines.map(|line| format!("            \"{line}\\n\"")), "\n");
            text += &format!(
                "template <> struct {name}<{index}> {{
    template <class Sums>
    static __device__ __forceinline__ void issue(Sums& sums, unsigned variant, unsigned left, unsigned row, unsigned right, unsigned slab, bool add, unsigned barrier = 0, unsigned parity = 0) {{
        asm volatile(
{ptx}
            \"DONE: }}\"
            : {sums}
            : \"r\"(variant), \"r\"(left % 0x40000u / 16u), \"r\"(row), \"r\"(right % 0x40000u / 16u), \"r\"(slab / 16u), \"r\"(unsigned{{add}}), \"r\"(barrier), \"r\"(parity)
            : \"memory\");
    }}
}};
"
            );
        }
        Ok(text)
    }
}

impl Steps<'_> {
    fn blocks(&self) -> u32 {
        if self.0.config.promotes() { 1 } else { self.0.blocks }
    }

    /// Of a block, from its consumer's first. A second weight's are the stage's second half.
    fn first_row(&self, block: i64) -> i64 {
        let config = &self.0.config;
        let of_weight = i64::from(self.0.blocks / config.weights(LEFT));
        let rows = i64::from(config.outputs(0)[LEFT]);
        block / of_weight * rows + block % of_weight * i64::from(BLOCK_ROWS)
    }

    /// They are the first operands of the `asm`.
    fn sums(&self) -> i64 {
        i64::from(self.blocks()) * self.0.mma.atom().n / 2
    }

    /// The PTX of one main loop's step, up to its last label.
    fn branches(&self, cases: &[Case]) -> Result<Vec<String>, Error> {
        let config = &self.0.config;
        let [variant, left, row, right, slab, add, barrier, parity] =
            std::array::from_fn(|i| self.sums() + i as i64);
        let fewest = if config.tiling.form == Form::Grouped { 0 } else { self.blocks() };
        let each_case = |blocks| cases.iter().map(move |case| (case, blocks));
        let branches: Vec<_> = (fewest..=self.blocks()).rev().flat_map(each_case).collect();
        let mut lines = vec![
            "{ .reg .pred add, full; .reg .b32 rows, columns, low; .reg .b64 a, b;".into(),
            format!("setp.ne.u32 add, %{add}, 0;"),
        ];
        if branches.len() > 1 {
            let labels = joined((0..branches.len()).map(|i| format!("CASE{i}")), ", ");
            lines.push(format!("CASES: .branchtargets {labels}; brx.idx.uni %{variant}, CASES;"));
        }
        for (i, (case, blocks)) in branches.into_iter().enumerate() {
            lines.push(format!("CASE{i}:"));
            if !config.promotes() {
                lines.push(format!(
                    "mbarrier.try_wait.parity.shared::cta.b64 full, [%{barrier}], %{parity}; \
                     @!full bra CASE{i};"
                ));
            }
            lines.push("wgmma.fence.sync.aligned;".into());
            lines.extend(self.group(case, blocks, [left, row, right, slab])?);
            lines.push("wgmma.commit_group.sync.aligned; bra.uni DONE;".into());
        }
        Ok(lines)
    }

    /// One slab of a case's right stage. An MN-major stage is all one.
    fn right_slab(&self, case: &Case) -> Result<WgmmaOperand, Error> {
        let (config, major) = (&self.0.config, case.majors[RIGHT]);
        let lengths = match config.tiling.turned_rows(case.width) {
            Some(rows) if major == Major::Mn => [rows, config.tiling.tile.data[2]],
            _ => [case.width, config.slab_depth()],
        };
        Ok(Stage::new(lengths, major, case.inputs[RIGHT].bytes() as i64)?.wgmma)
    }

    /// The wgmmas of one case. The last argument has the numbers of their operands in the `asm`.
    fn group(
        &self,
        case: &Case,
        blocks: u32,
        [left, row, right, slab]: [i64; 4],
    ) -> Result<Vec<String>, Error> {
        let Tiles { stages, mma, .. } = self.0;
        let a = &stages[LEFT][usize::from(case.majors[LEFT] == Major::Mn)].wgmma;
        let b = &self.right_slab(case)?;
        let narrowed = Wgmma::new(case.width.into(), case.inputs, mma.accumulator())?;
        let transposes = case.majors.map(|major| u32::from(major == Major::Mn).to_string());
        let mut lines = vec![format!("mad.lo.u32 rows, %{row}, {}, %{left};", a.row_pitch() / 16)];
        for block in 0..i64::from(blocks) {
            let first = block * mma.atom().n / 2;
            let sums = first..first + narrowed.atom().n / 2;
            for step in 0..a.steps() {
                let rows = self.first_row(block) * a.row_pitch();
                lines.push(descriptor("a", "rows", a, rows + a.step_offset(step)));
                let (slabs, in_slab) = (step / b.steps(), step % b.steps());
                if in_slab == 0 {
                    lines.push(format!("mad.lo.u32 columns, %{slab}, {slabs}, %{right};"));
                }
                lines.push(descriptor("b", "columns", b, b.step_offset(in_slab)));
                let add = if step == 0 { "add" } else { "1" };
                lines.push(narrowed.ptx(sums.clone(), ["a", "b"], add, &transposes));
            }
        }
        Ok(lines)
    }
}

/// Sets `name` to the descriptor of what lies `bytes` past `start`. No carry leaves the address.
fn descriptor(name: &str, start: &str, operand: &WgmmaOperand, bytes: i64) -> String {
    let bits = operand.descriptor_bits();
    let (low, high) = (bits as u32 + bytes as u32 / 16, bits >> 32);
    format!("add.u32 low, {start}, {low:#x}; mov.b64 {name}, {{low, {high:#x}}};")
}
