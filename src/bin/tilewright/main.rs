//! `tilewright`: evaluates, draws and prints as CUDA the layouts of CuTe and the descriptors of
//! Composable Kernel.

mod analyses;
mod arguments;
mod atoms;
mod descriptors;
mod expression;
mod layouts;
mod value;

use std::error::Error;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use expression::{LONGEST_LINE, evaluate};

/// Evaluates, draws and prints as CUDA the layouts of CuTe and the descriptors of Composable Kernel.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Prints one line for each expression. Exits with 1 if any is an error.
    #[command(after_help = expression::function_list())]
    Eval {
        /// Such as 'composition((10,2):(16,4), (3,4):(1,5))'. With none, each line of standard
        /// input is one.
        expressions: Vec<String>,
    },
    /// Prints a layout or a descriptor as CUDA C++.
    Emit {
        /// Such as 'Sw<3,3,3> o (128,64):(64,1)'.
        expression: String,
        /// The name of the struct.
        #[arg(long, default_value = "Tile")]
        name: String,
    },
    /// Draws offsets, owning threads, or banks as a grid.
    Show {
        /// A layout or a descriptor, for offsets; atom(..), owners(..) or distribution(..), for
        /// threads; bank_conflicts(..), for banks.
        expression: String,
        /// Writes an SVG file instead.
        #[arg(long, value_name = "FILE")]
        svg: Option<PathBuf>,
        /// The most characters in a line [default: the terminal's width, or 160 in a pipe].
        #[arg(long, conflicts_with = "svg")]
        width: Option<usize>,
    },
}

type Outcome = Result<ExitCode, Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Eval { expressions } => eval(&expressions),
        Command::Emit { expression, name } => emit(&expression, &name),
        Command::Show { expression, svg, width } => show(&expression, svg.as_deref(), width),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn eval(expressions: &[String]) -> Outcome {
    let (mut output, mut failed) = (BufWriter::new(io::stdout().lock()), false);
    let mut answer = |line: &str, output: &mut dyn Write| match expression::answer(line) {
        Ok(answer) => writeln!(output, "{answer}"),
        Err(error) => {
            failed = true;
            writeln!(output, "error: {error}")
        }
    };
    for expression in expressions {
        answer(expression, &mut output)?;
    }
    let (mut input, mut line) = (BufReader::new(io::stdin()), Vec::new());
    while expressions.is_empty() && read_line(&mut input, &mut line)? {
        answer(&String::from_utf8_lossy(&line), &mut output)?;
        // Whoever is typing, or a program at the other end, waits for this answer.
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
    }
    output.flush()?;
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// False at the end of the input. Of a line past the limit, only enough to refuse it is kept.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let read = input.take(LONGEST_LINE as u64 + 2).read_until(b'\n', line)?;
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    } else if read > LONGEST_LINE {
        input.skip_until(b'\n')?;
    }
    Ok(read > 0)
}

fn emit(expression: &str, name: &str) -> Outcome {
    io::stdout().write_all(evaluate(expression)?.to_cuda(name)?.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn show(expression: &str, svg: Option<&Path>, width: Option<usize>) -> Outcome {
    let picture = evaluate(expression)?.picture()?;
    if let Some(path) = svg {
        let written = std::fs::write(path, picture.svg());
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    } else {
        let terminal = io::stdout().is_terminal().then(terminal_size::terminal_size).flatten();
        let width = width.or(terminal.map(|(width, _)| width.0.into())).unwrap_or(160);
        // anstream drops the colours in a pipe, and under NO_COLOR.
        writeln!(anstream::stdout(), "{}", picture.text(width, true))?;
    }
    Ok(ExitCode::SUCCESS)
}
