//! Epilogues on the host, and their text.

use tilewright::codegen::ToCuda;
use tilewright::trace::{Epilogue, EpilogueInput, EpilogueUses, EpilogueValues, Value};
use tilewright::trace::{gelu, relu, silu};

fn of(function: fn(Value<f32>) -> Value<f32>) -> impl Fn(f32) -> f32 {
    let epilogue = Epilogue::new(|x| function(x.accumulator())).unwrap();
    move |accumulator| {
        epilogue.evaluate(&EpilogueInput { accumulator, ..Default::default() }).unwrap()
    }
}

#[test]
fn each_input_is_read_reported_and_printed() {
    let input = EpilogueInput {
        accumulator: 1.0,
        second: 2.0,
        row: 3,
        column: 4,
        batch: 5,
        scalar: [6.0, 7.0],
        per_row: [8.0, 9.0],
        per_column: [10.0, 11.0],
        matrix: 12.0,
    };
    let none = EpilogueUses::default();
    let coordinates = EpilogueUses { coordinates: true, ..none };
    type Read = fn(EpilogueValues) -> Value<f32>;
    let cases: [(Read, _, _); 12] = [
        (|x| x.accumulator(), "accumulator", none),
        (|x| x.second(), "second", EpilogueUses { second: true, ..none }),
        (|x| x.row().cast::<f32>(), "row", coordinates),
        (|x| x.column().cast::<f32>(), "column", coordinates),
        (|x| x.batch().cast::<f32>(), "batch", coordinates),
        (|x| x.scalar(0), "scalar[0]", EpilogueUses { scalars: 1, ..none }),
        (|x| x.scalar(1), "scalar[1]", EpilogueUses { scalars: 2, ..none }),
        (|x| x.per_row(0), "per_row[0]", EpilogueUses { per_row: 1, ..none }),
        (|x| x.per_row(1), "per_row[1]", EpilogueUses { per_row: 2, ..none }),
        (|x| x.per_column(0), "per_column[0]", EpilogueUses { per_column: 1, ..none }),
        (|x| x.per_column(1), "per_column[1]", EpilogueUses { per_column: 2, ..none }),
        (|x| x.matrix(), "matrix", EpilogueUses { matrix: true, ..none }),
    ];
    for (expected, (read, field, uses)) in (1_u8..).zip(cases) {
        let epilogue = Epilogue::new(|x| {
            let _never_used = x.matrix() + x.scalar(1);
            read(x)
        });
        let epilogue = epilogue.unwrap();
        assert_eq!((epilogue.evaluate(&input), epilogue.uses()), (Some(expected.into()), uses));
        assert!(epilogue.to_cuda("f").unwrap().contains(&format!("in.{field}")));
    }
}

#[test]
fn multiplies_and_adds_are_free_to_fuse() {
    let epilogue = Epilogue::new(|x| x.scalar(0) * x.accumulator() + x.scalar(1) * x.matrix());
    let text = epilogue.unwrap().to_cuda("axpby").unwrap();
    assert!(text.contains("float axpby("), "{text}");
    assert!(text.contains("return in.scalar[0] * in.accumulator + in.scalar[1] * in.matrix;"));
}

#[test]
fn activations_follow_their_definitions() {
    let (relu, gelu, silu, erf) = (of(relu), of(gelu), of(silu), of(Value::erf));
    for x in (-80..80).map(|tenths| f64::from(tenths) / 10.0) {
        let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
        assert!((f64::from(gelu(x as f32)) - 0.5 * x * (1.0 + inner.tanh())).abs() < 2e-6);
        assert!((f64::from(silu(x as f32)) - x / (1.0 + (-x).exp())).abs() < 2e-6);
        assert_eq!(relu(x as f32), x.max(0.0) as f32);
    }
    assert!(relu(f32::NAN).is_nan() && erf(f32::NAN).is_nan());
    assert_eq!([0.0, 0.5, -2.0, 7.0].map(erf), [0.0, 0.520_499_9, -0.995_322_3, 1.0]);
}

#[test]
fn a_third_vector_is_refused() {
    let (line, epilogue) = (line!(), Epilogue::new(|x| x.per_row(2)));
    crate::assert_names(epilogue.unwrap_err(), line, &["no per_row[2]"]);
}

#[test]
fn a_cuda_function_is_called_and_its_names_stay_text() {
    // SAFETY: none of these is compiled.
    let from_cuda = |header, function, uses| unsafe { Epilogue::from_cuda(header, function, uses) };
    let uses = EpilogueUses { per_row: 1, ..Default::default() };
    let epilogue = from_cuda("mine.cuh", "mine::clamp", uses).unwrap();
    let text = epilogue.to_cuda("hook").unwrap();
    assert!(text.contains("#include \"mine.cuh\"") && text.contains("return mine::clamp(in);"));
    assert_eq!((epilogue.uses(), epilogue.evaluate(&Default::default())), (uses, None));
    assert!(from_cuda("a\"\n#error", "f", uses).is_err());
    assert!(from_cuda("mine.cuh", "f(); g", uses).is_err());
    assert!(from_cuda("mine.cuh", "f", EpilogueUses { scalars: 3, ..uses }).is_err());
}
