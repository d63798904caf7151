//! Checks and times the bundled kernels on a file of cases, one JSON line each, for `score.py`.
//!
//! `cargo bench --features kernels --bench kernels -- FILE [FAMILY...]`

mod bench;
#[cfg(feature = "fill")]
mod fill;
mod oracle;
#[cfg(feature = "relayout")]
mod permute;
#[cfg(feature = "gemm-core")]
mod products;

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use bench::Bench;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    // cargo passes `--bench`.
    let arguments: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let outcome = match arguments.split_first() {
        Some((file, families)) => run(file, families),
        None => Err("usage: bench FILE [FAMILY...], where FILE is like benches/cases.txt".into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(file: &str, families: &[String]) -> Result<()> {
    let cases = fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
    let bench = Bench::open()?;
    for line in cases.trim_start_matches('\u{feff}').lines() {
        let words: Vec<&str> = line.split('#').next().unwrap_or("").split_whitespace().collect();
        let Some(family) = words.first() else { continue };
        if families.is_empty() || families.iter().any(|wanted| wanted == family) {
            let unsupported = |reason: Box<dyn Error>| json!({"unsupported": reason.to_string()});
            let mut row = measure(&bench, &words).unwrap_or_else(unsupported);
            row["case"] = words.join(" ").into();
            println!("{row}");
            // A device fault spoils the context, and so every later figure.
            bench.stream.synchronize()?;
        }
    }
    Ok(())
}

fn measure(bench: &Bench, words: &[&str]) -> Result<Value> {
    match words {
        #[cfg(feature = "fill")]
        ["fill", case @ ..] => fill::measure(bench, case),
        #[cfg(feature = "relayout")]
        ["permute", case @ ..] => permute::measure(bench, case),
        #[cfg(feature = "gemm-core")]
        [family, case @ ..] if products::FAMILIES.contains(family) => {
            products::measure(bench, family, case)
        }
        _ => Err(format!("this build has no `{}` family", words[0]).into()),
    }
}
