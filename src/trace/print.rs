//! Prints a program as a CUDA function.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use super::arithmetic::Number;
use super::program::{
    Action, Id, Indexing, Memory, Program, Role, Site, Space, Statement, Type, WARP,
};
use super::spelling::{literal, operation};
use crate::codegen::declare_type;
use crate::codegen::index::{self, Expression};

/// An expression longer than this gets a name, even if it is used only once.
const LONGEST_INLINE: usize = 56;

pub struct Printer<'a> {
    program: &'a Program,
    /// Spells a [`Role::Argument`].
    argument: &'a dyn Fn(usize, Type) -> String,
    may_fuse: bool,
    /// Whether each node can be printed where it is used instead of where it is made.
    can_inline: Vec<bool>,
    expressions: Vec<Option<Expression>>,
    /// Includes and assertions that the function needs before it.
    preamble: BTreeSet<String>,
    text: String,
    depth: usize,
    names: usize,
    last_site: Option<(&'static str, u32)>,
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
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
            can_inline: inlinable(program),
            expressions: vec![None; program.nodes.len()],
            preamble: BTreeSet::from(["#include <tilewright/trace.cuh>\n".to_owned()]),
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
        self.block(&self.program.body);
        if let [result] = self.program.results[..] {
            let result = self.operand(result);
            self.line(format_args!("return {result};"));
        }
        let preamble: String = self.preamble.into_iter().collect();
        format!("{preamble}\n__device__ __forceinline__ {signature} {{\n{}}}\n", self.text)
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
        self.preamble.insert(declare_type(&ty.cuda()));
        ty.cuda().to_string()
    }

    fn memory(&mut self, Memory { element, space, name, .. }: &Memory) {
        let constness = if space.is_mutable() { "" } else { "const " };
        let element = format!("{constness}{}", self.spell(*element));
        let (data, length, len) = match *space {
            Space::Global { word, .. } => {
                let len = format!("arguments.words[{}]", word + 1);
                // Without `__restrict__` on a local, loads wait for the stores before them.
                self.line(format_args!(
                    "auto* __restrict__ {name}_data = \
                     static_cast<{element}*>(__cvta_global_to_generic(arguments.words[{word}]));"
                ));
                (format!("{name}_data"), "unsigned long long", len)
            }
            Space::Table { word, len } => {
                let data = format!("reinterpret_cast<{element}*>(arguments.words + {word})");
                (data, "unsigned", len.to_string())
            }
            Space::Shared { start, len } => {
                let data = format!("reinterpret_cast<{element}*>(shared + {start})");
                (data, "unsigned", len.to_string())
            }
        };
        self.line(format_args!(
            "[[maybe_unused]] const op::Memory<{element}, {length}> {name}{{{data}, {len}}};"
        ));
    }

    fn operand(&mut self, id: Id) -> Expression {
        let node = self.program.nodes[id];
        self.spell(node.ty);
        let axis = |axis: usize| ['x', 'y', 'z'][axis];
        Expression::atom(match node.role {
            Role::Constant(bits) => literal(node.ty, bits),
            Role::Argument(word) => (self.argument)(word, node.ty),
            Role::Thread => "threadIdx.x".to_owned(),
            Role::Warp => format!("(threadIdx.x / {WARP}u)"),
            Role::Block(k) => format!("blockIdx.{}", axis(k)),
            Role::Grid(k) => format!("gridDim.{}", axis(k)),
            Role::Temporary | Role::Variable => {
                return self.expressions[id].clone().expect("the recorder checks scopes");
            }
        })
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

    fn block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn nested(&mut self, site: Site, head: impl Display, body: &[Statement]) {
        self.traced_line(site, format_args!("{head} {{"));
        self.depth += 1;
        self.block(body);
        self.depth -= 1;
        self.line("}");
    }

    fn statement(&mut self, Statement { action, inputs, outputs, site }: &Statement) {
        let Program { nodes, memories, .. } = self.program;
        let operands: Vec<_> = inputs.iter().map(|&id| self.operand(id)).collect();
        let wanted = |printer: &Self| match printer.constant(inputs[1]) {
            Some(1) => String::new(),
            _ => format!(", {}", operands[1]),
        };
        match action {
            Action::Compute(op) => {
                let types = (nodes[inputs[0]].ty, nodes[outputs[0]].ty);
                let right = inputs.get(1).and_then(|&id| self.constant(id));
                let value = operation(*op, types, &operands, right, self.may_fuse);
                self.define(outputs[0], value, site);
            }
            Action::Assign => {
                let variable = self.operand(outputs[0]);
                self.traced_line(site, format_args!("{variable} = {};", operands[0]));
            }
            Action::Load(memory) => {
                let (memory, count) = (&memories[*memory].name, outputs.len());
                let load = format!("{memory}.load<{count}>({}{})", operands[0], wanted(self));
                if let [output] = outputs[..] {
                    return self.define(output, Expression::atom(load + ".lane[0]"), site);
                }
                let name = self.name("t");
                self.traced_line(site, format_args!("const auto {name} = {load};"));
                for (k, &id) in outputs.iter().enumerate() {
                    self.expressions[id] = Some(Expression::atom(format!("{name}.lane[{k}]")));
                }
            }
            Action::Store(memory) => {
                let (memory, count) = (&memories[*memory].name, inputs.len() - 2);
                let (index, lanes, wanted) = (&operands[0], list(&operands[2..]), wanted(self));
                let store = format!("{memory}.store<{count}>({index}, {{{lanes}}}{wanted});");
                self.traced_line(site, store);
            }
            Action::Locate(indexing, word) => {
                self.locate(indexing, *word, &operands, outputs, site)
            }
            Action::Barrier => self.traced_line(site, "__syncthreads();"),
            Action::Multiply(atom) => {
                self.preamble.insert("#include <tilewright/mma.cuh>\n".to_owned());
                let (element, sum) = (nodes[inputs[0]].ty.cuda(), nodes[outputs[0]].ty.cuda());
                let (a, rest) = operands.split_at(atom.a.size() as usize / WARP);
                let (b, c) = rest.split_at(atom.b.size() as usize / WARP);
                let name = self.name("sum");
                self.traced_line(site, format_args!("{sum} {name}[] = {{{}}};", list(c)));
                let pack = |lanes: &[Expression]| {
                    format!("op::pack<{element}, {}>({{{}}}).lane", lanes.len(), list(lanes))
                };
                let (a, b) = (pack(a), pack(b));
                self.line(format_args!("tw::mma_sync<{element}>({name}, {a}, {b});"));
                let results = c.iter().enumerate().map(|(k, lane)| format!("{lane} = {name}[{k}]"));
                self.line(format_args!("{};", list(results)));
            }
            Action::If(body) => self.nested(site, format_args!("if ({})", operands[0]), body),
            Action::For(body) => {
                let (ty, i) = (self.spell(nodes[outputs[0]].ty), self.name("i"));
                let (start, end) = (&operands[0], &operands[1]);
                let head =
                    format!("for ({ty} {i} = {start}, end_{i} = {end}; {i} < end_{i}; ++{i})");
                self.expressions[outputs[0]] = Some(Expression::atom(i));
                self.nested(site, head, body);
            }
        }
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
            self.preamble.insert("#include <tilewright/divisor.cuh>\n".to_owned());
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
