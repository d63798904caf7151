use tilewright::layout::hopper::*;
use tilewright::layout::{Properties, analysis::Access, atom::Major};
use tilewright::{expect, layout, prove};

const A: TmaTile = expect(TmaTile::new(&expect(swizzled_tile([128, 64], Major::K, 2)), 2));
const STAGES: SharedPlanner = SharedPlan::planner().tiles("A", &A, 8).tiles("B", &A, 8);
const PLAN: SharedPlan = expect(STAGES.finish(Properties::H100.shared_bytes));

const PADDED: WgmmaOperand = expect(WgmmaOperand::new(&layout!((64, 16) : (72, 1)).unswizzled(), 2));

const REGISTERS: RegisterSplit = expect(RegisterSplit::new([1, 2], [40, 240]));

prove!(Access::starts(&layout!(((16, 2), 4) : ((64, 8), 16)).unswizzled(), 2, 8).conflict_free());

fn main() {}
