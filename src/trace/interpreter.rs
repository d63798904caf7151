//! Runs a program on the host, one block after another. The threads of a block go in step, each
//! statement for all that reach it; [`Shadow`] finds what another order would have changed.

use std::borrow::Cow;

use super::arithmetic::{Number, apply, operands, read_bits};
use super::program::{
    Action, Id, Indexing, Memory, Op, Program, Role, Site, Space, Statement, Type, WARP,
};
use super::recorder::{at, mistake, place};
use super::shadow::{Access, Hazard, Shadow};
use super::signature::Bound;
use super::{Argument, Slice, SliceMut};
use crate::element::Scalar;
use crate::error::Error;
use crate::layout::Layout;
use crate::layout::atom::MmaAtom;

/// The buffers of an interpreted launch.
#[derive(Default)]
pub struct HostBuffers<'a>(Vec<Bytes<'a>>);

enum Bytes<'a> {
    Read(Cow<'a, [u8]>),
    Write(&'a mut [u8]),
}

impl<'a> Bound<HostBuffers<'a>> {
    /// A buffer's "address" is its position in the list.
    fn push_buffer(&mut self, len: usize, bytes: Bytes<'a>) {
        self.words.extend([self.buffers.0.len() as u64, len as u64]);
        self.buffers.0.push(bytes);
    }
}

impl<'a, T: Scalar, S: AsRef<[T]> + ?Sized> Argument<Slice<T>, HostBuffers<'a>> for &'a S {
    fn bind(self, bound: &mut Bound<HostBuffers<'a>>) {
        let slice = self.as_ref();
        // SAFETY: scalars have no padding.
        let bytes =
            unsafe { std::slice::from_raw_parts(slice.as_ptr().cast(), size_of_val(slice)) };
        bound.push_buffer(slice.len(), Bytes::Read(Cow::Borrowed(bytes)));
    }
}

impl<'a, T: Scalar, S: AsMut<[T]> + ?Sized> Argument<SliceMut<T>, HostBuffers<'a>> for &'a mut S {
    fn bind(self, bound: &mut Bound<HostBuffers<'a>>) {
        let slice = self.as_mut();
        let (len, size) = (slice.len(), size_of_val(slice));
        // SAFETY: scalars have no padding, and any bytes make one.
        let bytes = unsafe { std::slice::from_raw_parts_mut(slice.as_mut_ptr().cast(), size) };
        bound.push_buffer(len, Bytes::Write(bytes));
    }
}

pub fn interpret(
    program: &Program,
    grid: [u32; 3],
    mut arguments: Bound<HostBuffers<'_>>,
) -> Result<(), Error> {
    let mut shared = vec![0; program.shared_bytes];
    let mut buffers = std::mem::take(&mut arguments.buffers.0).into_iter();
    let (mut unclaimed, mut claimed) = (shared.as_mut_slice(), 0);
    let mut open = |memory: &Memory| match memory.space {
        Space::Global { .. } => buffers.next().expect("arguments fill their parameters"),
        Space::Table { word, len } => {
            let bytes = arguments.words[word..].iter().flat_map(|word| word.to_le_bytes());
            Bytes::Read(bytes.take(len * memory.element.size()).collect())
        }
        Space::Shared { start, len } => {
            let (gap, end) = (start - claimed, start + len * memory.element.size());
            let (mine, rest) = std::mem::take(&mut unclaimed).split_at_mut(end - claimed);
            (unclaimed, claimed) = (rest, end);
            Bytes::Write(&mut mine[gap..])
        }
    };
    let memories =
        program.memories.iter().map(|memory| (open(memory), Shadow::default())).collect();
    let threads = program.threads as usize;
    let registers = vec![0; program.nodes.len() * threads];
    let arguments = &arguments;
    let mut machine =
        Machine { program, arguments, grid, threads, registers, memories, block: 0, barriers: 0 };
    let everyone: Vec<_> = (0..threads).collect();
    for block in 0..grid.iter().fold(1, |count: u64, &blocks| count.saturating_mul(blocks.into())) {
        machine.start(block);
        machine.run(&program.body, &everyone)?;
    }
    Ok(())
}

struct Machine<'a, 'b> {
    program: &'a Program,
    arguments: &'a Bound<HostBuffers<'b>>,
    grid: [u32; 3],
    threads: usize,
    /// Each node's value in each thread.
    registers: Vec<u64>,
    memories: Vec<(Bytes<'a>, Shadow)>,
    block: u64,
    barriers: u32,
}

impl Machine<'_, '_> {
    fn get(&self, id: Id, thread: usize) -> u64 {
        self.registers[id * self.threads + thread]
    }

    fn set(&mut self, id: Id, thread: usize, bits: u64) {
        self.registers[id * self.threads + thread] = bits;
    }

    fn number(&self, id: Id, thread: usize) -> Number {
        Number::decode(self.program.nodes[id].ty, self.get(id, thread))
    }

    fn coordinates(&self, block: u64) -> [u64; 3] {
        let [x, y, _] = self.grid.map(u64::from);
        [block % x, block / x % y, block / x / y]
    }

    fn start(&mut self, block: u64) {
        (self.block, self.barriers) = (block, 0);
        let coordinates = self.coordinates(block);
        let columns = self.registers.chunks_mut(self.threads);
        for (node, column) in self.program.nodes.iter().zip(columns) {
            match node.role {
                Role::Block(axis) => column.fill(coordinates[axis]),
                _ if block > 0 => {}
                Role::Constant(bits) => column.fill(bits),
                Role::Argument(word) => column.fill(self.arguments.words[word]),
                Role::Grid(axis) => column.fill(self.grid[axis].into()),
                Role::Thread => (0..).zip(column).for_each(|(thread, bits)| *bits = thread),
                Role::Warp => {
                    (0..).zip(column).for_each(|(thread, bits)| *bits = thread / WARP as u64)
                }
                Role::Temporary | Role::Variable => {}
            }
        }
        for (memory, (_, shadow)) in self.program.memories.iter().zip(&mut self.memories) {
            if let Space::Shared { .. } = memory.space {
                *shadow = Shadow::default();
            }
        }
    }

    fn who(&self, thread: usize) -> String {
        format!("thread {thread} of block {:?}", self.coordinates(self.block))
    }

    fn run(&mut self, block: &[Statement], active: &[usize]) -> Result<(), Error> {
        if active.is_empty() {
            return Ok(());
        }
        for statement @ Statement { action, inputs, outputs, site } in block {
            let done = match action {
                Action::If(body) => {
                    let is_taken = |&thread: &usize| self.get(inputs[0], thread) != 0;
                    let taken: Vec<_> = active.iter().copied().filter(is_taken).collect();
                    self.run(body, &taken)?;
                    continue;
                }
                Action::For(body) => {
                    self.run_loop(inputs, outputs[0], body, active)?;
                    continue;
                }
                Action::Compute(op) => self.compute(*op, inputs, outputs[0], active),
                Action::Assign => self.compute(Op::Copy, inputs, outputs[0], active),
                Action::Load(memory) | Action::Store(memory) => {
                    active.iter().try_for_each(|&thread| self.access(*memory, statement, thread))
                }
                Action::Locate(traced, word) => {
                    let indexing =
                        word.map_or(Ok(&**traced), |word| self.arguments.descriptor(word))?;
                    active.iter().try_for_each(|&thread| self.locate(indexing, statement, thread))
                }
                Action::Barrier => {
                    self.barriers += 1;
                    self.check_together(active, self.threads, "barrier")
                }
                Action::Multiply(atom) => self.check_together(active, WARP, "multiply").map(|()| {
                    active.chunks(WARP).for_each(|warp| self.multiply(atom, inputs, warp[0]));
                }),
            };
            done.map_err(|error| at(site, error))?;
        }
        Ok(())
    }

    fn run_loop(
        &mut self,
        bounds: &[Id],
        counter: Id,
        body: &[Statement],
        active: &[usize],
    ) -> Result<(), Error> {
        let bound = |k: usize, thread| self.number(bounds[k], thread).integer();
        let mut ranges: Vec<_> = active.iter().map(|&t| (t, bound(0, t)..bound(1, t))).collect();
        let (ty, mut looping) = (self.program.nodes[counter].ty, Vec::new());
        while !ranges.is_empty() {
            looping.clear();
            ranges.retain_mut(|(thread, range)| {
                let Some(next) = range.next() else { return false };
                self.set(counter, *thread, Number::Integer(next).encode(ty));
                looping.push(*thread);
                true
            });
            self.run(body, &looping)?;
        }
        Ok(())
    }

    fn compute(
        &mut self,
        op: Op,
        inputs: &[Id],
        output: Id,
        active: &[usize],
    ) -> Result<(), Error> {
        let (ty, result) = (self.program.nodes[inputs[0]].ty, self.program.nodes[output].ty);
        let divides = matches!(op, Op::Div | Op::Rem) && ty.is_integer();
        let [a, b, c] = operands(inputs);
        for &thread in active {
            let operands = [self.get(a, thread), self.get(b, thread), self.get(c, thread)];
            if divides && operands[1] == 0 {
                return Err(mistake!(Invalid, "{} divides by zero", self.who(thread)));
            }
            self.set(output, thread, apply(op, ty, result, operands));
        }
        Ok(())
    }

    fn locate(
        &mut self,
        indexing: &Indexing,
        statement: &Statement,
        thread: usize,
    ) -> Result<(), Error> {
        let Indexing { program, lengths } = indexing;
        let coordinate: Vec<_> =
            statement.inputs.iter().map(|&id| self.get(id, thread) as i64).collect();
        if coordinate.iter().zip(lengths).any(|(index, length)| index >= length) {
            let who = self.who(thread);
            return Err(mistake!(OutOfRange, "{who} locates {coordinate:?}, outside {lengths:?}"));
        }
        let offset = program.offset(&coordinate);
        let values = [offset.unwrap_or(0).into(), offset.is_some().into()];
        for (&id, value) in statement.outputs.iter().zip(values) {
            self.set(id, thread, Number::Integer(value).encode(self.program.nodes[id].ty));
        }
        Ok(())
    }

    fn access(&mut self, memory: usize, statement: &Statement, thread: usize) -> Result<(), Error> {
        let Statement { inputs, outputs, site, .. } = statement;
        if self.get(inputs[1], thread) == 0 {
            outputs.iter().for_each(|&id| self.set(id, thread, 0));
            return Ok(());
        }
        let is_store = outputs.is_empty();
        let (verb, lanes) =
            if is_store { ("writes", &inputs[2..]) } else { ("reads", &outputs[..]) };
        let Memory { element, space, ref name, .. } = self.program.memories[memory];
        let (first, count, size) =
            (self.get(inputs[0], thread), lanes.len() as u64, element.size());
        let len = (self.memories[memory].0.as_slice().len() / size) as u64;
        let what = |machine: &Self| match count {
            1 => format!("{} {verb} {name}[{first}]", machine.who(thread)),
            _ => format!("{} {verb} {count} elements at {name}[{first}]", machine.who(thread)),
        };
        if first.saturating_add(count) > len {
            return Err(mistake!(
                OutOfRange,
                "{}, out of bounds: it has {len} elements",
                what(self)
            ));
        }
        if !first.is_multiple_of(count) {
            return Err(mistake!(Hardware, "{}, which is not a multiple of {count}", what(self)));
        }
        let access = self.witness(thread, site);
        for (index, &lane) in (first as usize..).zip(lanes) {
            let register = &mut self.registers[lane * self.threads + thread];
            let (bytes, shadow) = &mut self.memories[memory];
            let span = index * size..(index + 1) * size;
            let checked = match bytes {
                Bytes::Write(_) if !is_store => {
                    shadow.read(index, access, !matches!(space, Space::Shared { .. }))
                }
                Bytes::Write(bytes) => shadow.write(index, access).map(|()| {
                    bytes[span.clone()].copy_from_slice(&register.to_le_bytes()[..size]);
                }),
                Bytes::Read(_) => Ok(()),
            };
            *register = read_bits(&bytes.as_slice()[span]);
            checked.map_err(|hazard| self.describe(hazard, &what(self)))?;
        }
        Ok(())
    }

    fn witness(&self, thread: usize, site: Site) -> Access {
        Access { block: self.block, barriers: self.barriers, thread: thread as u32, site }
    }

    fn describe(&self, hazard: Hazard, what: &str) -> Error {
        match hazard {
            Hazard::Unwritten => mistake!(Invalid, "{what}, which nothing has written"),
            Hazard::Race(Access { block, thread, site, .. }, verb) => mistake!(
                Overlap,
                "{what}, in a race with thread {thread} of block {:?}, which {verb} it at {}",
                self.coordinates(block),
                place(site)
            ),
        }
    }

    /// Checks that each `group` of threads is either all active or not at all.
    fn check_together(&self, active: &[usize], group: usize, what: &str) -> Result<(), Error> {
        for members in active.chunk_by(|a, b| a / group == b / group) {
            let first = members[0] / group * group;
            if let Some(absent) = (first..first + group).find(|t| members.binary_search(t).is_err())
            {
                let who = self.who(members[0]);
                let reason = format!("{who} reaches it, and thread {absent} does not");
                return Err(mistake!(Hardware, "divergent {what}: {reason}"));
            }
        }
        Ok(())
    }

    fn multiply(&mut self, atom: &MmaAtom, inputs: &[Id], first_thread: usize) {
        let (a, rest) = inputs.split_at(atom.a.size() as usize / WARP);
        let (b, c) = rest.split_at(atom.b.size() as usize / WARP);
        // A fragment's layout takes a thread and a register, the thread fastest.
        let holders = |layout: Layout, registers: &[Id]| {
            let holder = |i: usize| (registers[i / WARP], first_thread + i % WARP);
            (0..registers.len() * WARP)
                .map(|i| (layout.offset(i as i64) as usize, holder(i)))
                .collect()
        };
        let gather = |holders: Vec<(usize, (Id, usize))>| {
            let mut matrix = vec![0.0; holders.len()];
            holders
                .iter()
                .for_each(|&(at, (id, thread))| matrix[at] = self.number(id, thread).float());
            matrix
        };
        let (a, b) = (gather(holders(atom.a, a)), gather(holders(atom.b, b)));
        let (m, n) = (atom.m as usize, atom.n as usize);
        for (at, (id, thread)) in holders(atom.c, c) {
            let terms = (0..atom.k as usize).map(|k| a[at % m + m * k] * b[at / m + n * k]);
            let sum = terms.sum::<f64>() + self.number(id, thread).float();
            // An `f64` holds an integer sum exactly, and it then wraps.
            let bits = match self.program.nodes[id].ty {
                Type::F32 => Number::Float(sum).encode(Type::F32),
                ty => Number::Integer(sum as i128).encode(ty),
            };
            self.set(id, thread, bits);
        }
    }
}

impl Bytes<'_> {
    fn as_slice(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Write(bytes) => bytes,
        }
    }
}
