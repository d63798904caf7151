//! A recorded kernel, and its two back ends.

use std::marker::PhantomData;

use super::interpreter::{HostBuffers, interpret};
use super::print::Printer;
use super::program::{Action, Indexing, Program, Space, Type, visit_all};
use super::recorder::capture;
use super::signature::{Bound, Declared};
use super::spelling::type_name;
use super::{Argument, Context, Parameter, Params, convergence};
use crate::codegen::Kernel;
use crate::element::DeviceType;
use crate::ensure;
use crate::error::Error;

/// The most bytes of parameters that every CUDA 12 driver takes.
const MOST_PARAMETERS: usize = 4096;

/// A kernel that was recorded from a Rust closure, with parameters `P`.
///
/// ```
/// use tilewright::trace::{Slice, SliceMut, Trace, Value};
///
/// let scale = Trace::new(128, |cx, (src, dst, factor): (Slice<f32>, SliceMut<f32>, Value<f32>)| {
///     let i = cx.block()[0].cast::<u64>() * 128 + cx.thread().cast::<u64>();
///     cx.when(i.lt(dst.len()), |_| dst.store(i, src.load(i) * factor));
/// })?;
///
/// let mut doubled = [0.0; 3];
/// scale.interpret([1, 1, 1], (&[1.0, 2.0, 3.0], &mut doubled, 2.0))?;
/// assert_eq!(doubled, [2.0, 4.0, 6.0]);
///
/// let for_build_script = scale.kernel()?;
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Trace<P> {
    recorded: Recorded,
    parameters: PhantomData<fn(P)>,
}

#[derive(Clone, Debug)]
struct Recorded {
    program: Program,
    /// Each use of launch-time extents: their first word, and the descriptor that was traced.
    extents: Vec<(usize, Indexing)>,
}

impl<P: Parameter> Trace<P> {
    /// Records what `kernel` does in each of the `threads` of a block.
    ///
    /// # Errors
    /// The first mistake in it, with its line.
    #[track_caller]
    pub fn new(threads: u32, kernel: impl FnOnce(&mut Context, P)) -> Result<Self, Error> {
        check_limits(threads, size_of::<P::Words>())?;
        let program = capture(threads, || {
            kernel(&mut Context::new(threads), P::declare(&mut Declared::default()));
        });
        Ok(Self { recorded: Recorded::new(program?), parameters: PhantomData })
    }

    /// Runs on the host, with this many blocks in x, y and z.
    ///
    /// # Errors
    /// The first access out of bounds, read of unwritten shared memory, race, divergent barrier or
    /// integer division by zero, with its thread and its line. Earlier stores stay written.
    pub fn interpret<'a>(
        &self,
        grid: [u32; 3],
        arguments: impl Argument<P, HostBuffers<'a>>,
    ) -> Result<(), Error> {
        let bound = self.bind(arguments, HostBuffers::default())?;
        interpret(&self.recorded.program, grid, bound)
    }

    /// The kernel in CUDA, for `Build::kernel`.
    ///
    /// # Errors
    /// If some threads might miss a barrier or a tensor-core multiply that others reach.
    pub fn kernel(&self) -> Result<Kernel<Params<P>>, Error> {
        let program = &self.recorded.program;
        let text = print(program, &Params::<P>::CUDA.to_string())?;
        let kernel = Kernel::from_text(&text, "traced").threads(program.threads);
        let kernel = kernel.shared_bytes(program.shared_bytes as u32);
        Ok(if program.starts_early() { kernel.dependent_launch() } else { kernel })
    }

    pub(crate) fn bind<B>(
        &self,
        arguments: impl Argument<P, B>,
        buffers: B,
    ) -> Result<Bound<B>, Error> {
        let mut bound = Bound::of(arguments, buffers);
        for (word, traced) in &self.recorded.extents {
            bound.bind_extents(*word, traced)?;
        }
        Ok(bound)
    }

    /// Refuses arguments with a buffer that is not aligned for the kernel's widest access to it.
    #[allow(dead_code, reason = "only a launch has addresses")]
    pub(crate) fn check_alignment(&self, words: &[u64]) -> Result<(), Error> {
        for memory in &self.recorded.program.memories {
            let Space::Global { word, .. } = memory.space else { continue };
            let excess = words[word] % memory.alignment as u64;
            ensure!(
                excess == 0,
                Hardware,
                "the kernel accesses ",
                memory.name.as_str(),
                " in vectors of ",
                memory.alignment,
                " bytes, but that buffer starts ",
                excess,
                " bytes past a multiple of it"
            );
        }
        Ok(())
    }
}

impl Recorded {
    fn new(program: Program) -> Self {
        let mut extents = Vec::new();
        visit_all(&program.body, &mut |statement| {
            if let Action::Locate(traced, Some(word)) = &statement.action
                && !extents.contains(&(*word, (**traced).clone()))
            {
                extents.push((*word, (**traced).clone()));
            }
        });
        Self { program, extents }
    }
}

fn check_limits(threads: u32, parameter_bytes: usize) -> Result<(), Error> {
    ensure!(
        (1..=1024).contains(&threads),
        Hardware,
        "a block has 1 to 1024 threads, not ",
        threads
    );
    ensure!(
        (1..=MOST_PARAMETERS).contains(&parameter_bytes),
        Hardware,
        "a kernel has 1 to ",
        MOST_PARAMETERS,
        " bytes of parameters, not ",
        parameter_bytes
    );
    Ok(())
}

fn print(program: &Program, arguments: &str) -> Result<String, Error> {
    convergence::check(program)?;
    let argument = |word: usize, ty: Type| match ty {
        Type::U64 => format!("arguments.words[{word}]"),
        _ => format!("op::from_bits<{}>(arguments.words[{word}])", type_name(ty)),
    };
    let signature = format!("void traced(const {arguments}& arguments)");
    Ok(Printer::new(program, &argument, false).function(&signature))
}
