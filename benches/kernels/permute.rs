//! The `permute` cases, with the options of benches/relayout_cases.txt.
//!
//! Beside `score.py`'s fields, a row has `copy`, the microseconds of the faster of two plain copies
//! that move as many bytes, and `plan_us`, the host's time to plan.

use std::hint::black_box;
use std::time::Instant;

use cudarc::driver::DeviceRepr;
use serde_json::Value;
use tilewright::element::Scalar;
use tilewright::float8::F8E4M3;
use tilewright::half::{bf16, f16};
use tilewright::kernels::specs::relayout::{Element, Request};
use tilewright::layout::{Format, Strided, Swizzle};

use crate::bench::{input_sets, numbers};
use crate::{Bench, Result};

struct Case {
    input_len: usize,
    /// The elements that are read, with the output's lengths.
    view: Strided,
    /// That view, padded or tiled.
    src: Format,
    dst: Format,
    /// Where the view's elements end up, unless in tiles.
    written: Option<Strided>,
}

impl Case {
    fn new(shape: &str, axes: &str, options: &[&str]) -> Result<Self> {
        let input = Strided::row_major(&numbers(shape, 'x')?)?;
        let (axes, last) = (numbers(axes, ',')?, input.rank() - 1);
        let mut view = input.permute(&axes)?;
        let input_last = axes.iter().position(|&axis| axis == last).unwrap_or(last);
        let mut output = None;
        for option in options {
            let (name, value) = option.split_once('=').ok_or("an option is NAME=NUMBER")?;
            match (name, value.parse()?) {
                ("take", count) => view = view.slice(input_last, 0..count)?,
                ("step", step) => view = view.step_by(input_last, step)?,
                ("reverse", axis) => view = view.reverse(axis)?,
                ("repeat", count) => view = view.broadcast(&[&[count], view.lengths()].concat())?,
                other => output = Some(other),
            }
        }
        let (last, mut lengths) = (view.rank() - 1, view.lengths().to_vec());
        let columns = lengths[last];
        if let Some(("pitch" | "pad", pitch)) = output {
            lengths[last] = pitch;
        }
        let whole = Strided::row_major(&lengths)?;
        let written = whole.slice(last, 0..columns)?;
        let (src, dst, written) = match output {
            None | Some(("pitch", _)) => (view.into(), written.into(), Some(written)),
            Some(("pad", pitch)) => {
                let padding = [vec![(0, 0); last], vec![(0, pitch - columns)]].concat();
                (view.pad(&padding)?, whole.into(), Some(written))
            }
            Some(("tiles", side)) => {
                let src = view.pad_to_tiles(&[side, side])?;
                (src, Strided::row_major(src.lengths())?.swizzled(Swizzle::new(3, 3, 3)?), None)
            }
            Some((name, _)) => return Err(format!("there is no option `{name}`").into()),
        };
        Ok(Self { input_len: input.size(), view, src, dst, written })
    }
}

pub fn measure(bench: &Bench, words: &[&str]) -> Result<Value> {
    let [from, shape, axes, options @ ..] = words else {
        return Err("expected DTYPE SHAPE AXES".into());
    };
    let (casts, options): (Vec<&str>, Vec<&str>) =
        options.iter().partition(|word| word.starts_with("to="));
    let to = casts.last().map_or(*from, |word| &word["to=".len()..]);
    let copy = match (*from, to) {
        ("u8", "u8") => copy::<u8, u8>,
        ("f16", "f16") => copy::<f16, f16>,
        ("bf16", "bf16") => copy::<bf16, bf16>,
        ("f32", "f32") => copy::<f32, f32>,
        ("f64", "f64") => copy::<f64, f64>,
        ("f32", "bf16") => copy::<f32, bf16>,
        ("bf16", "f32") => copy::<bf16, f32>,
        ("bf16", "e4m3") => copy::<bf16, F8E4M3>,
        ("u8", "f16") => copy::<u8, f16>,
        _ => return Err(format!("this benchmark does not copy `{from}` to `{to}`").into()),
    };
    copy(bench, &Case::new(shape, axes, &options)?)
}

fn copy<S: Scalar + DeviceRepr, D: Scalar + DeviceRepr>(
    bench: &Bench,
    case: &Case,
) -> Result<Value> {
    let Bench { gpu, stream, oracle } = bench;
    let read = case.view.size().min(case.input_len) * size_of::<S>();
    let sets = input_sets(read);
    let inputs =
        (0..sets).map(|_| oracle.random::<S>(case.input_len)).collect::<Result<Vec<_>>>()?;
    let mut output = oracle.poisoned::<D>(case.dst.span().end)?;
    let plan = gpu.plan_copy_cast::<S, D>(case.src, case.dst)?;
    // Whole vectors, so that a plain copy is at its best.
    let bytes = (read + case.dst.size() * size_of::<D>()) / 32 * 16;
    let flats = (0..sets).map(|_| oracle.random::<u8>(bytes)).collect::<Result<Vec<_>>>()?;
    let (mut copied, mut cloned) = (oracle.poisoned(bytes)?, oracle.poisoned(bytes)?);
    let flat = Strided::row_major(&[bytes])?;
    let plain = gpu.plan_copy::<u8>(flat, flat)?;
    // Copies do not heat the card, so they need no pause.
    let times = bench.race_warm(
        sets,
        &mut [
            Box::new(|set| plan.run(stream, &inputs[set], &mut output)),
            Box::new(|set| plain.run(stream, &flats[set], &mut copied)),
            Box::new(|set| Ok(stream.memcpy_dtod(&flats[set], &mut cloned)?)),
        ],
    )?;
    let written = match case.written {
        Some(written) => written,
        None => {
            let rows = Strided::row_major(case.view.lengths())?;
            let mut back = oracle.poisoned(rows.size())?;
            let tiles = rows.pad_to_tiles(&case.dst.lengths()[2..])?;
            gpu.copy(stream, (&output, case.dst), (&mut back, tiles))?;
            output = back;
            rows
        }
    };
    let mut row =
        oracle.errors(&output, &written, &oracle.widen(&inputs[sets - 1], &case.view)?)?;
    row["us"] = times[0].into();
    row["copy"] = times[1].min(times[2]).into();
    row["plan_us"] = planning_time(bench, case, Element::cast::<S, D>()).into();
    row["path"] = plan.path().map(|path| format!("{path:?}")).into();
    Ok(row)
}

/// The planner's own microseconds, which the `Gpu`'s store of plans would hide.
fn planning_time(bench: &Bench, case: &Case, element: Element) -> f64 {
    let request = Request { src: case.src, dst: case.dst, element, addresses: [0; 2] };
    let mut times: [_; 101] = std::array::from_fn(|_| {
        let start = Instant::now();
        black_box(black_box(&request).plan(bench.gpu.properties()).is_ok());
        start.elapsed()
    });
    times.select_nth_unstable(50).1.as_nanos() as f64 / 1e3
}
