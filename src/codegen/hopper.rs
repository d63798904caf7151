//! Prints Hopper's tiles, instructions and plans for the headers that take them.

use std::fmt::Display;
use std::ops::Range;

use super::declaration::joined;
use super::{ToCuda, check_identifier};
use crate::element::ScalarKind;
use crate::error::Error;
use crate::layout::atom::Major;
use crate::layout::hopper::{
    Region, RegionKind, RegisterSplit, SharedPlan, TmaTile, Wgmma, WgmmaOperand,
};

const FUNCTION: &str = "static constexpr __host__ __device__";

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    joined(items, ", ")
}

/// A function body that looks `index` up. With a constant index it compiles to nothing.
fn table<T: Display>(values: impl IntoIterator<Item = T>, index: &str) -> String {
    format!("{{ constexpr int values[] = {{{}}}; return values[{index}]; }}", list(values))
}

impl ToCuda for TmaTile {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        let (order, boxes) = (self.order(), 0..self.boxes());
        let starts =
            boxes.clone().flat_map(|i| order.iter().map(move |&mode| self.box_start(i)[mode]));
        Ok(format!(
            "#include <tilewright/tma.cuh>
// {layout}
struct {name} {{
    static constexpr int rank = {rank}, boxes = {count};
    static constexpr unsigned bytes = {bytes};
    {FUNCTION} int mode(int dimension) {modes}
    {FUNCTION} int start(int box, int dimension) {starts}
    {FUNCTION} unsigned offset(int box) {offsets}
}};
",
            layout = self.layout(),
            rank = order.len(),
            count = self.boxes(),
            bytes = self.bytes(),
            modes = table(order, "dimension"),
            starts = table(starts, "box * rank + dimension"),
            offsets = table(boxes.map(|i| self.box_offset(i)), "box"),
        ))
    }
}

impl ToCuda for WgmmaOperand {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        Ok(format!(
            "struct {name} {{
    static constexpr bool transposed = {transposed};
    static constexpr int rows = {rows}, steps = {steps};
    // For the first instruction on the tile at `address`, from `row` on.
    {FUNCTION} unsigned long long descriptor(unsigned address, unsigned row) {{
        return {bits:#x}ull | (address + row * {pitch}u) % 0x40000u / 16u;
    }}
    {FUNCTION} unsigned offset(int step) {offsets}
    // No carry leaves the address field, so only the low word changes.
    {FUNCTION} unsigned long long advance(unsigned long long first, int step) {{
        return first >> 32 << 32 | static_cast<unsigned>(first) + offset(step) / 16u;
    }}
}};
",
            transposed = self.major() == Major::Mn,
            rows = self.rows(),
            steps = self.steps(),
            bits = self.descriptor_bits(),
            pitch = self.row_pitch(),
            offsets = table((0..self.steps()).map(|step| self.step_offset(step)), "step"),
        ))
    }
}

impl ToCuda for Wgmma {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        let (n, k) = (self.atom().n, self.atom().k);
        // f16 sums come two to a register.
        let (accumulator, values) = match self.accumulator() {
            ScalarKind::F32 => ("float", n / 2),
            ScalarKind::I32 => ("int", n / 2),
            _ => ("unsigned", n / 4),
        };
        Ok(format!(
            "#include <tilewright/wgmma.cuh>
struct {name} {{
    using Accumulator = {accumulator};
    static constexpr int m = 64, n = {n}, k = {k}, values = {values};
{}{}}};
",
            issue(self, values, false),
            issue(self, values, true),
        ))
    }
}

impl Wgmma {
    /// The instruction in PTX, on these operands of an `asm` as its sums. `transposes` has one for
    /// each operand that is in shared memory, and only 16-bit inputs heed them.
    pub(crate) fn ptx(
        &self,
        sums: Range<i64>,
        [a, b]: [&str; 2],
        add: &str,
        transposes: &[String],
    ) -> String {
        let [a_type, b_type] = self.inputs().map(|kind| match kind {
            ScalarKind::F32 => "tf32",
            ScalarKind::I8 => "s8",
            other => other.name(),
        });
        let (sum_type, modifiers) = match (self.accumulator(), self.inputs()[0].bytes()) {
            (ScalarKind::I32, _) => ("s32", String::new()),
            (sum, 2) => (sum.name(), format!(", 1, 1, {}", list(transposes))),
            (sum, _) => (sum.name(), ", 1, 1".into()),
        };
        let (n, k, sums) = (self.atom().n, self.atom().k, list(sums.map(|i| format!("%{i}"))));
        format!(
            "wgmma.mma_async.sync.aligned.m64n{n}k{k}.{sum_type}.{a_type}.{b_type} \
             {{{sums}}}, {a}, {b}, {add}{modifiers};"
        )
    }
}

/// The member function that issues the instruction. Its operands are the sums, then B, the flag
/// to add, the two transposes, and A.
fn issue(mma: &Wgmma, values: i64, a_in_registers: bool) -> String {
    let operand = |index: i64| format!("%{}", values + index);
    let (a_parameter, a, a_inputs) = if a_in_registers {
        let inputs = list((0..4).map(|i| format!("\"r\"(a[{i}])")));
        ("const unsigned (&a)[4]", format!("{{{}}}", list((4..8).map(operand))), inputs)
    } else {
        ("unsigned long long a", operand(4), "\"l\"(a)".into())
    };
    let may_transpose = match (mma.inputs()[0].bytes(), a_in_registers) {
        (2, true) => "!kTransposeA",
        (2, false) => "true",
        _ => "!kTransposeA && !kTransposeB",
    };
    let transposes = &[operand(2), operand(3)][usize::from(a_in_registers)..];
    let constraint = if mma.accumulator() == ScalarKind::F32 { 'f' } else { 'r' };
    format!(
        "    template <bool kTransposeA = false, bool kTransposeB = false>
    static __device__ __forceinline__ void issue(Accumulator (&d)[values], {a_parameter}, unsigned long long b, bool add) {{
        static_assert({may_transpose}, \"only 16-bit operands in shared memory can be transposed\");
        asm volatile(\"{{ .reg .pred add; setp.ne.u32 add, {add}, 0; \"
            \"{instruction} }}\"
            : {outputs}
            : \"l\"(b), \"r\"(unsigned{{add}}), \"n\"(int{{kTransposeA}}), \"n\"(int{{kTransposeB}}), {a_inputs});
    }}
",
        instruction = mma.ptx(0..values, [&a, &operand(0)], "add", transposes),
        outputs = list((0..values).map(|i| format!("\"+{constraint}\"(d[{i}])"))),
        add = operand(1),
    )
}

impl ToCuda for SharedPlan {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        let mut text = format!("#include <tilewright/ring.cuh>\nstruct {name} {{\n");
        for region @ Region { name, offset, bytes, count, alignment, .. } in self.regions() {
            check_identifier(name)?;
            let ty = match region.kind {
                RegionKind::Buffers { .. } => {
                    format!("Region<{offset}, {bytes}, {}, {count}, {alignment}>", region.stride())
                }
                RegionKind::Barriers { arrivals } => {
                    format!("Barriers<{offset}, {count}, {arrivals}>")
                }
                RegionKind::Ring { producers, consumer_warps, stage_bytes } => {
                    format!("Ring<{offset}, {count}, {producers}, {consumer_warps}, {stage_bytes}>")
                }
            };
            text += &format!("    using {name} = tw::{ty};\n");
        }
        Ok(text + "};\n")
    }
}

impl ToCuda for RegisterSplit {
    fn to_cuda(&self, name: &str) -> Result<String, Error> {
        let ([producer, consumer], moves) = (self.registers(), self.moves());
        Ok(format!(
            "struct {name} {{
    static constexpr int producer = {producer}, consumer = {consumer};
    static constexpr bool moves = {moves};
}};
"
        ))
    }
}
