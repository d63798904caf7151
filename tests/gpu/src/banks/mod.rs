//! The bank model, held against a GPU's cycle counts.

#[allow(dead_code, reason = "build.rs uses the rest")]
mod spec;

use std::sync::Arc;

use spec::{BUFFER_BYTES, Instruction, Probe, REPEATS, WARPS};
use tilewright::cuda::{Compiled, Gpu};
use tilewright::cudarc::driver::CudaStream;
use tilewright::include_kernel;
use tilewright::layout::SwizzledLayout;
use tilewright::layout::analysis::Access;

static PROBE: Compiled<Probe> = include_kernel!("probe");

/// The lanes' offsets, the bytes of an element, the elements of a vector, and the model's degree.
type Pattern = (&'static str, i64, i64, i64);

const PATTERNS: [Pattern; 37] = [
    ("32:1", 1, 1, 1),
    ("32:4", 1, 1, 1),
    ("32:8", 1, 1, 2),
    ("32:128", 1, 1, 32),
    ("32:1", 2, 1, 1),
    ("32:66", 2, 1, 1),
    ("32:8", 2, 1, 4),
    ("(2,16):(1,64)", 2, 1, 16),
    ("32:1", 4, 1, 1),
    ("32:0", 4, 1, 1),
    ("32:33", 4, 1, 1),
    ("32:2", 4, 1, 2),
    ("32:12", 4, 1, 4),
    ("32:32", 4, 1, 32),
    ("(16,2):(5,1)", 4, 1, 2),
    ("(4,8):(32,0)", 4, 1, 4),
    ("(4,8):(2,64)", 2, 2, 8),
    ("Sw<5,0,5> o 32:32", 4, 1, 1),
    ("Sw<3,3,3> o (4,8):(2,64)", 2, 2, 1),
    ("32:1", 8, 1, 1),
    ("32:17", 8, 1, 1),
    ("32:2", 8, 1, 2),
    ("32:16", 8, 1, 16),
    ("(2,16):(16,1)", 8, 1, 2),
    ("(4,8):(2,40)", 4, 2, 1),
    ("(4,8):(2,32)", 4, 2, 4),
    ("Sw<3,2,3> o (4,8):(2,32)", 4, 2, 2),
    ("32:8", 2, 8, 1),
    ("32:72", 2, 8, 1),
    ("32:16", 2, 8, 2),
    ("32:96", 2, 8, 4),
    ("32:64", 2, 8, 8),
    ("(4,8):(64,8)", 2, 8, 4),
    ("Sw<3,3,3> o (16,2):(64,8)", 2, 8, 1),
    ("Sw<2,3,3> o (16,2):(64,8)", 2, 8, 2),
    ("Sw<2,3,3> o (16,2):(32,8)", 2, 8, 1),
    ("Sw<2,3,3> o (16,2):(96,8)", 2, 8, 1),
];

/// Wide accesses whose lanes share addresses. Hardware may serve two phases of these at once.
const BROADCASTS: [Pattern; 6] = [
    ("32:0", 8, 1, 1),
    ("(2,16):(0,1)", 8, 1, 1),
    ("(16,2):(1,0)", 8, 1, 1),
    ("32:0", 4, 4, 1),
    ("(4,8):(0,4)", 4, 4, 1),
    ("(8,4):(4,0)", 4, 4, 1),
];

fn instructions(gpu: &Gpu, (_, element_bytes, vector, _): Pattern) -> &'static [Instruction] {
    use Instruction::*;
    match (element_bytes * vector, gpu.properties().capability) {
        (16, 90..) => &[Load, Store, LoadMatrix, StoreMatrix, StoreMatrixTransposed],
        (16, _) => &[Load, Store, LoadMatrix],
        _ => &[Load, Store],
    }
}

/// The cycles that one phase of the instruction takes.
fn measure(gpu: &Gpu, stream: &Arc<CudaStream>, pattern: Pattern, instruction: Instruction) -> f64 {
    let (lanes, element_bytes, vector, degree) = pattern;
    let bytes = (element_bytes * vector) as u32;
    let offsets = lanes.parse::<SwizzledLayout>().unwrap().offsets();
    let offsets: Vec<u32> = offsets.map(|offset| (offset * element_bytes) as u32).collect();
    assert!(offsets.len() == 32 && offsets.iter().all(|offset| *offset < BUFFER_BYTES));
    let (offsets, mut cycles) =
        (stream.clone_htod(&offsets).unwrap(), stream.alloc_zeros(1).unwrap());
    let mut run = || {
        let mut launcher = gpu.on(stream).unwrap();
        let params = Probe {
            byte_offsets: launcher.read(&offsets).unwrap(),
            cycles: launcher.write(&mut cycles).unwrap(),
            bytes,
            instruction: instruction as u32,
            zero: 0,
        };
        // SAFETY: each lane has an offset in the buffer, and `the_model_predicts..` shows it aligned.
        unsafe { launcher.launch(&PROBE, 1, &params) }.unwrap();
        drop(launcher);
        stream.clone_dtoh(&cycles).unwrap()[0]
    };
    // Other tests may share the multiprocessor, which only ever adds cycles.
    let least = (0..5).map(|_| run()).min().unwrap();
    let measured = f64::from(least) / f64::from(WARPS * REPEATS * bytes.div_ceil(4));
    println!(
        "{lanes:28} {bytes:2} B {:21} model {degree:2}, measured {measured:5.2}",
        format!("{instruction:?}")
    );
    measured
}

#[test]
fn the_model_predicts_the_listed_degrees() {
    for (lanes, element_bytes, vector, degree) in PATTERNS.into_iter().chain(BROADCASTS) {
        let access = Access::warp(&lanes.parse().unwrap(), element_bytes, vector);
        assert_eq!(access.bank_conflicts(), Ok(degree), "{lanes}");
    }
}

#[test]
#[cfg_attr(not(feature = "gpu"), ignore = "needs a GPU")]
fn the_gpu_takes_the_predicted_cycles_or_fewer_for_a_broadcast() {
    let (gpu, stream) = crate::open();
    let mut wrong = Vec::new();
    for (patterns, allowed) in [(&PATTERNS[..], 0.95..1.05), (&BROADCASTS[..], 0.0..1.05)] {
        for &pattern in patterns {
            for &instruction in instructions(&gpu, pattern) {
                let measured = measure(&gpu, &stream, pattern, instruction);
                if !allowed.contains(&(measured / pattern.3 as f64)) {
                    wrong.push((pattern, instruction, measured));
                }
            }
        }
    }
    assert_eq!(wrong, []);
}
