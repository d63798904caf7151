#![allow(clippy::undocumented_unsafe_blocks)]
use crate::{Bench, Result};
use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaSlice, DevicePtr};
use serde_json::{Value, json};
use tilewright::kernels::specs::relayout::*;
use tilewright::layout::Format;

fn variants() -> Vec<(String, Tuning)> {
    let text = std::fs::read_to_string(std::env::var("SWEEP").unwrap()).unwrap();
    text.lines()
        .map(|line| {
            let mut t = Tuning::DEFAULT;
            for word in line.split_whitespace() {
                let (k, v) = word.split_once('=').unwrap();
                let v: u32 = v.parse().unwrap();
                match k {
                    "force" => t.force = v,
                    "block" => t.block = v as usize,
                    "volume" => t.volume = v,
                    "run" => t.run = v,
                    "halo" => t.halo = v,
                    "order" => t.order = v,
                    "granule" => t.granule = v,
                    "sector" => t.sector = v,
                    "hint" => t.hint = v,
                    "group" => t.group = v,
                    _ => panic!("{k}"),
                }
            }
            (line.to_owned(), t)
        })
        .collect()
}

pub fn run<T, D>(
    bench: &Bench,
    inputs: &[CudaSlice<T>],
    out: &mut CudaSlice<D>,
    src: Format,
    dst: Format,
    element: Element,
) -> Result<Value> {
    let Bench { gpu, stream, .. } = bench;
    let request = Request { src, dst, element, addresses: [0; 2] };
    let to = out.device_ptr(stream).0;
    let from: Vec<u64> = inputs.iter().map(|i| i.device_ptr(stream).0).collect();
    let mark = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
    let mut launcher = gpu.on(stream)?;
    let (mut marks, mut turn) = (Vec::new(), 0);
    let mut last = None;
    for (_, tuning) in variants() {
        TUNING.set(tuning);
        let launch = request.plan(gpu.properties())?[0];
        let mut go = || {
            turn += 1;
            unsafe {
                tilewright::kernels::sweep_launch(
                    &mut launcher,
                    &launch.bind([from[turn % from.len()], to], &[0]),
                )
            }
        };
        go()?;
        let start = mark()?;
        for _ in 0..5 {
            go()?;
        }
        marks.push((start, mark()?, launch.path));
        last = Some(launch);
    }
    TUNING.set(Tuning::DEFAULT);
    unsafe {
        tilewright::kernels::sweep_launch(&mut launcher, &last.unwrap().bind([from[0], to], &[0]))
    }?;
    let mut rows = Vec::new();
    for (start, end, path) in marks {
        let us = (f64::from(start.elapsed_ms(&end)?) * 2e4).round() / 100.0;
        rows.push(match path {
            Path::Tiled {
                unit_bytes,
                units,
                src_run_bytes,
                dst_run_bytes,
                bank_passes,
                sweep: s,
            } => json!([
                us,
                unit_bytes,
                units,
                src_run_bytes,
                dst_run_bytes,
                bank_passes,
                s[0],
                s[1],
                s[2],
                s[3],
                s[4]
            ]),
            _ => json!([us]),
        });
    }
    Ok(rows.into())
}
