//! Prints a program as a CUDA function.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use super::arithmetic::Number;
use super::program::{
    Action, Id, Indexing, Memory, Node, Op, Program, Role, Site, Space, Statement, Type, WARP,
    visit_all,
};
use super::spelling::{list, literal, operation, type_name};
use crate::codegen::index::{self, Expression};

/// An expression longer than this gets a name, even if it is used only once.
const LONGEST_INLINE: usize = 56;

pub struct Printer<'a> {
    program: &'a Program,
    /// Spells a [`Role::Argument`].
    argument: &'a dyn Fn(usize, Type) -> String,
    may_fuse: bool,
    /// Whether the stream's previous kernel may still be running at this point.
    is_early: bool,
    /// Whether each node can be printed where it is used instead of where it is made.
    can_inline: Vec<bool>,
    expressions: Vec<Option<Expression>>,
    headers: BTreeSet<&'static str>,
    text: String,
    depth: usize,
    names: usize,
    last_site: Option<(&'static str, u32)>,
}

impl<'a> Printer<'a> {
    pub fn new(
        program: &'a Program,
        argument: &'a dyn Fn(usize, Type) -> String,
        may_fuse: bool,
    ) -> Self {
        Self {
            program,
            argument,
            may_fuse,
            is_early: program.starts_early(),
            can_inline: inlinable(program),
            expressions: vec![None; program.nodes.len()],
            headers: BTreeSet::from(["trace"]),
            text: String::new(),
            depth: 1,
            names: 0,
            last_site: None,
        }
    }

    /// The whole function.
    pub fn function(mut self, signature: &str) -> String {
        self.line("namespace op = tw::op;");
        if self.program.threads > 1 {
            self.line("__builtin_assume(threadIdx.x < kThreads);");
        }
        if self.program.shared_bytes > 0 {
            self.line("extern __shared__ __align__(16) unsigned char shared[];");
        }
        self.program.memories.iter().for_each(|memory| self.memory(memory));
        self.name_arguments();
        if self.is_early {
            self.headers.insert("grid");
            self.line("tw::allow_next_grid();");
        }
        self.block(&self.program.body);
        // Even if nothing was stored, this kernel must not end before the previous one.
        self.wait_if_early();
        if let [result] = self.program.results[..] {
            let result = self.operand(result);
            self.line(format_args!("return {result};"));
        }
        let include = |header| format!("#include <tilewright/{header}.cuh>\n");
        let includes: String = self.headers.into_iter().map(include).collect();
        // The warnings are of unused names, and of comparing an unsigned number with 0.
        format!(
            "{includes}
#pragma nv_diagnostic push
#pragma nv_diag_suppress 177, 186
__device__ __forceinline__ {signature} {{
{}}}
#pragma nv_diagnostic pop
",
            self.text
        )
    }

    fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "{:indent$}{line}", "", indent = 4 * self.depth);
    }

    /// A line with the place in Rust that it comes from. That leaves out the folder, which differs
    /// between a crate and its build script.
    fn traced_line(&mut self, site: Site, line: impl Display) {
        let place = (site.file(), site.line());
        if self.last_site.replace(place) == Some(place) {
            return self.line(line);
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let file = site.file().rsplit(|c| !is_plain(c)).next().unwrap_or_default();
        self.line(format_args!("{line}  // {file}:{}", site.line()));
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn spell(&mut self, ty: Type) -> String {
        if ty.is_float() && ty.size() == 1 {
            self.headers.insert("trace_fp8");
        }
        type_name(ty)
    }

    fn memory(&mut self, Memory { element, space, name, .. }: &Memory) {
        let element = self.spell(*element);
        let (data, length, len) = match *space {
            // Given `__cvta_global_to_generic` for this address, nvcc 13.0 may never finish.
            Space::Global { word, .. } => (
                format!("arguments.words[{word}]"),
                "unsigned long long",
                format!("arguments.words[{}]", word + 1),
            ),
            Space::Shared { start, len } => {
                (format!("shared + {start}"), "unsigned", len.to_string())
            }
            Space::Table { word, len } => {
                return self.line(format_args!(
                    "const op::Table<{element}, {len}> {name}{{arguments.words + {word}}};"
                ));
            }
        };
        let element = if space.is_mutable() { element } else { format!("const {element}") };
        let data = format!("reinterpret_cast<{element}*>({data})");
        self.line(format_args!("const op::Memory<{element}, {length}> {name}{{{data}, {len}}};"));
    }

    /// Declares the arguments that are used and take more than a name to spell.
    fn name_arguments(&mut self) {
        for (id, uses) in self.program.uses().into_iter().enumerate() {
            let Node { ty, role: Role::Argument(word), .. } = self.program.nodes[id] else {
                continue;
            };
            let value = (self.argument)(word, ty);
            if uses > 0 && value.contains('(') {
                let (ty, name) = (self.spell(ty), self.name("a"));
                self.line(format_args!("const {ty} {name} = {value};"));
                self.expressions[id] = Some(Expression::atom(name));
            }
        }
    }

    fn operand(&mut self, id: Id) -> Expression {
        let node = self.program.nodes[id];
        self.spell(node.ty);
        let axis = |axis: usize| ['x', 'y', 'z'][axis];
        Expression::atom(match node.role {
            Role::Constant(bits) => literal(node.ty, bits),
            Role::Argument(word) if self.expressions[id].is_none() => {
                (self.argument)(word, node.ty)
            }
            Role::Thread => "threadIdx.x".to_owned(),
            Role::Warp => format!("(threadIdx.x / {WARP}u)"),
            Role::Block(k) => format!("blockIdx.{}", axis(k)),
            Role::Grid(k) => format!("gridDim.{}", axis(k)),
            Role::Argument(_) | Role::Temporary | Role::Variable => return self.defined(id),
        })
    }

    fn defined(&self, id: Id) -> Expression {
        self.expressions[id].clone().expect("the recorder checks scopes")
    }

    fn constant(&self, id: Id) -> Option<i128> {
        let node = self.program.nodes[id];
        let Role::Constant(bits) = node.role else { return None };
        Some(Number::decode(node.ty, bits).integer())
    }

    fn define(&mut self, id: Id, mut value: Expression, site: Site) {
        let node = self.program.nodes[id];
        let ty = self.spell(node.ty);
        if !self.can_inline[id] || value.to_string().len() > LONGEST_INLINE {
            let (qualifier, prefix) =
                if node.role == Role::Variable { ("", "v") } else { ("const ", "t") };
            let name = self.name(prefix);
            self.traced_line(site, format_args!("{qualifier}{ty} {name} = {value};"));
            value = Expression::atom(name);
        }
        self.expressions[id] = Some(value);
    }

    fn wait_if_early(&mut self) {
        if std::mem::take(&mut self.is_early) {
            self.line("tw::wait_for_previous_grid();");
        }
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            let mut stores = false;
            visit_all(std::slice::from_ref(statement), &mut |inner| {
                stores |= matches!(inner.action, Action::Store(to) if self.program.is_global(to));
            });
            // A branch waits inside, as late as it can. A loop waits once, before it starts.
            if stores && !matches!(statement.action, Action::If(_)) {
                self.wait_if_early();
            }
            self.statement(statement);
        }
    }

    fn nested(&mut self, site: Site, head: impl Display, body: &[Statement]) {
        self.traced_line(site, format_args!("{head} {{"));
        self.depth += 1;
        let was_early = self.is_early;
        self.block(body);
        self.is_early = was_early;
        self.depth -= 1;
        self.line("}");
    }

    fn statement(&mut self, Statement { action, inputs, outputs, site }: &Statement) {
        let Program { nodes, memories, .. } = self.program;
        let operands: Vec<_> = inputs.iter().map(|&id| self.operand(id)).collect();
        match action {
            Action::Compute(op) => {
                if let Op::Pair(pair) = op {
                    self.spell(pair.format());
                }
                let types = (nodes[inputs[0]].ty, nodes[outputs[0]].ty);
                let right = inputs.get(1).and_then(|&id| self.constant(id));
                let value = operation(*op, types, &operands, right, self.may_fuse);
                self.define(outputs[0], value, site);
            }
            Action::Assign => {
                let variable = self.defined(outputs[0]);
                self.traced_line(site, format_args!("{variable} = {};", operands[0]));
            }
            Action::Load(memory) | Action::Store(memory) => {
                let is_masked = self.constant(inputs[1]) != Some(1);
                self.access(&memories[*memory], &operands, is_masked, outputs, site);
            }
            Action::Locate(indexing, word) => {
                self.locate(indexing, *word, &operands, outputs, site)
            }
            Action::Barrier => self.traced_line(site, "__syncthreads();"),
            Action::Multiply(atom) => {
                let (a, rest) = operands.split_at(atom.a.size() as usize / WARP);
                let (b, c) = rest.split_at(atom.b.size() as usize / WARP);
                self.multiply([nodes[inputs[0]].ty, nodes[outputs[0]].ty], [a, b, c], site);
            }
            Action::If(body) => self.nested(site, format_args!("if ({})", operands[0]), body),
            Action::For(body) => {
                let (ty, i) = (self.spell(nodes[outputs[0]].ty), self.name("i"));
                let (start, end) = (&operands[0], &operands[1]);
                let head =
                    format!("for ({ty} {i} = {start}, end_{i} = {end}; {i} < end_{i}; ++{i})");
                self.expressions[outputs[0]] = Some(Expression::atom(i));
                if inputs.iter().any(|&bound| self.constant(bound).is_none()) {
                    self.line("#pragma unroll 1");
                }
                self.nested(site, head, body);
            }
        }
    }

    fn access(
        &mut self,
        Memory { element, name: memory, .. }: &Memory,
        operands: &[Expression],
        is_masked: bool,
        outputs: &[Id],
        site: Site,
    ) {
        let index = &operands[0];
        let mask = if is_masked { format!(", {}", operands[1]) } else { String::new() };
        match (outputs, &operands[2..]) {
            ([], [value]) => {
                self.traced_line(site, format_args!("{memory}.store({index}, {value}{mask});"))
            }
            ([], _) => {
                self.traced_line(site, format_args!("{memory}.store_lanes({});", list(operands)))
            }
            (&[id], _) => {
                self.define(id, Expression::atom(format!("{memory}.load({index}{mask})")), site)
            }
            _ => {
                let (name, element, count) = (self.name("t"), self.spell(*element), outputs.len());
                let load = format!("{memory}.load_lanes<{count}>({index}{mask})");
                self.traced_line(site, format_args!("const uint4 {name} = {load};"));
                for (k, &id) in outputs.iter().enumerate() {
                    let lane = format!("op::lane<{element}, {k}>({name})");
                    self.expressions[id] = Some(Expression::atom(lane));
                }
            }
        }
    }

    fn multiply(&mut self, [input, sum]: [Type; 2], [a, b, c]: [&[Expression]; 3], site: Site) {
        self.headers.insert("mma");
        let pack = |lanes| format!("op::pack({})", list(lanes));
        let [a, b] = [a, b].map(|lanes| list(lanes.chunks(4 / input.size()).map(pack)));
        let (input, sum, name) = (input.cuda(), sum.cuda(), self.name("sum"));
        self.traced_line(site, format_args!("{sum} {name}[] = {{{}}};", list(c)));
        self.line(format_args!("tw::mma_sync<{input}>({name}, {{{a}}}, {{{b}}});"));
        let results = c.iter().enumerate().map(|(k, lane)| format!("{lane} = {name}[{k}]"));
        self.line(format_args!("{};", list(results)));
    }

    fn locate(
        &mut self,
        Indexing { program, .. }: &Indexing,
        word: Option<usize>,
        inputs: &[Expression],
        outputs: &[Id],
        site: Site,
    ) {
        let (width, prefix) = (program.width(), self.name("t") + "_");
        let words = word.map(|word| {
            format!("reinterpret_cast<const {}*>(arguments.words + {word})", width.unsigned())
        });
        let printer =
            index::Printer { program, width, inputs, prefix: &prefix, words: words.as_deref() };
        let mut code = printer.print(program.outputs(), true);
        code.statements.iter().for_each(|line| self.traced_line(site, line));
        let values = [code.outputs.swap_remove(0), code.valid.unwrap_or(Expression::atom("true"))];
        outputs.iter().zip(values).for_each(|(&id, value)| self.define(id, value, site));
    }
}

/// The temporaries that are used once, with no assignment, branch or loop between the making and
/// the use, so that the expression has the same value in both places.
fn inlinable(program: &Program) -> Vec<bool> {
    struct Scan {
        stretch: usize,
        made_in: Vec<Option<usize>>,
        inline: Vec<bool>,
    }

    impl Scan {
        fn uses(&mut self, ids: &[Id], is_printed_once: bool) {
            for &id in ids {
                // A second use finds nothing left to take.
                self.inline[id] = self.made_in[id].take() == Some(self.stretch) && is_printed_once;
            }
        }

        fn block(&mut self, program: &Program, block: &[Statement]) {
            for statement @ Statement { action, inputs, outputs, .. } in block {
                self.uses(inputs, !matches!(action, Action::Locate(..)));
                if matches!(action, Action::Compute(_) | Action::Locate(..)) {
                    for &id in
                        outputs.iter().filter(|&&id| program.nodes[id].role != Role::Variable)
                    {
                        (self.made_in[id], self.inline[id]) = (Some(self.stretch), true);
                    }
                }
                self.stretch += usize::from(matches!(action, Action::Assign | Action::Multiply(_)));
                if let Some(body) = statement.body() {
                    self.stretch += 1;
                    self.block(program, body);
                    self.stretch += 1;
                }
            }
        }
    }

    let count = program.nodes.len();
    let mut scan = Scan { stretch: 0, made_in: vec![None; count], inline: vec![false; count] };
    scan.block(program, &program.body);
    scan.uses(&program.results, true);
    scan.inline
}
